"""Choosing among candidates: which could be best, the risk of the choice, and penalties."""

import math
import warnings
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from surefit._utils.arrays import Bools, Floats, Ints
from surefit._utils.errors import SurefitError, SurefitWarning, did_you_mean
from surefit.stats._arguments import check_between, check_count, check_fraction
from surefit.stats._decisions import ThresholdOption, choose_decision, plug_in_decision
from surefit.stats._intervals import (
    LinearisedEstimate,
    binomial_ends,
    effective_count,
    resample_counts,
    student_quantile,
)
from surefit.stats._metrics import Metric
from surefit.stats._outcomes import Outcomes, population, shares_of, unit_sums, units_of
from surefit.stats._risk import Risk, estimate_risk
from surefit.stats.bounds import vc_complexity

_DRAWS = 1000
_RACE_ROWS = 100
# The normal quantile for this is 2.576.
_RACE_CONFIDENCE = 0.995
RESAMPLES = 500
_BATCH = 50
# Fewer than for the delivered threshold, for speed. A noisier cut only errs on the safe side.
_BAGS = 3
RULES = ("cp", "aic", "bic", "srm")


# Which candidates could be the best, and which need not finish their folds.
#
# Reference: Lei (2020), "Cross-validation with confidence".


def could_be_best(
    losses: Floats,
    weight: Floats | None = None,
    group: Ints | None = None,
    ordered: bool = False,
    level: float = 0.95,
    seed: int = 0,
) -> Bools:
    """The columns of out-of-fold losses that a paired max-T test does not show to be worse.

    A column with a loss that is not finite is never kept.
    """
    finite = np.asarray(np.isfinite(losses).all(axis=0))
    kept = finite.copy()
    if finite.any():
        p_values = best_p_values(losses[:, finite], weight, group, ordered, seed)
        kept[finite] = p_values > 1 - level
    return kept


def best_p_values(
    losses: Floats, weight: Floats | None, group: Ints | None, ordered: bool, seed: int
) -> Floats:
    """For each column, the p-value of the hypothesis that no other has a smaller risk."""
    rows, columns = losses.shape
    shares, units = shares_of(rows, weight), units_of(rows, group, ordered)
    count = np.count_nonzero(unit_sums(shares, units))
    if count < 2 or columns < 2:
        return np.ones(columns)
    # Only differences matter, and taking out what the columns share keeps the small ones precise.
    losses = losses - losses[:, [np.argmin(shares @ losses)]].astype(float)
    losses /= np.abs(losses).max() or 1.0
    means = shares @ losses
    influence = unit_sums(shares[:, np.newaxis] * (losses - means), units)
    covariance = influence.T @ influence * count / (count - 1)
    variances = np.diag(covariance)
    errors = np.sqrt(np.maximum(variances[:, np.newaxis] + variances - 2 * covariance, 0))
    rng = np.random.default_rng(seed)
    values, vectors = np.linalg.eigh(covariance)
    draws = rng.standard_normal((_DRAWS, columns)) @ (vectors * np.sqrt(np.maximum(values, 0))).T
    # The standard errors are estimates too, which matters with few groups or ten blocks of time.
    draws /= np.sqrt(rng.chisquare(count - 1, (_DRAWS, 1)) / (count - 1))
    return np.array([_p_value(j, means, errors[j], draws) for j in range(columns)])


def _p_value(column: int, means: Floats, errors: Floats, draws: Floats) -> float:
    gaps = means[column] - means
    varies = errors > 1e-12
    if np.any(gaps[~varies] > 1e-12):
        return 0.0
    if not np.any(gaps[varies] > 0):
        return 1.0
    observed = np.max(gaps[varies] / errors[varies])
    simulated = ((draws[:, [column]] - draws[:, varies]) / errors[varies]).max(axis=1)
    return float(np.mean(simulated >= observed))


def is_beaten(
    losses: Floats,
    leader_losses: Floats,
    weight: Floats | None = None,
    group: Ints | None = None,
    ordered: bool = False,
) -> bool:
    """Whether a candidate is so far behind on the rows scored that it can stop. A heuristic."""
    rows = len(losses)
    if rows < _RACE_ROWS:
        return False
    if not np.isfinite(losses).all():
        return bool(np.isfinite(leader_losses).all())
    shares, gaps = shares_of(rows, weight), losses - leader_losses
    gap = float(shares @ gaps)
    linearised = LinearisedEstimate.of(
        gap, shares * (gaps - gap), shares, units_of(rows, group, ordered)
    )
    return gap > student_quantile(linearised.count - 1, _RACE_CONFIDENCE) * linearised.error


# Bootstrap bias-corrected cross-validation: the risk of selecting, without a test set.
#
# Reference: Tsamardinos, Greasidou and Borboudakis (2018).


def bbc_risks(
    predictions: Floats | Sequence[Floats],
    outcomes: Outcomes,
    metric: Metric,
    metrics: Sequence[Metric],
    level: float = 0.95,
    seed: int = 0,
    threshold: ThresholdOption = "auto",
) -> dict[str, Risk]:
    """Pick the best column by `metric` on resampled rows, and record `metrics` on the undrawn.

    `predictions` are out of fold, (columns, rows, outputs), for a list of candidates fixed before
    any score was seen. A threshold that is tuned is tuned on the drawn rows too.
    """
    columns = [replace(outcomes, predicted=column, decided=None) for column in predictions]
    weight = np.ones(len(outcomes)) if outcomes.weight is None else outcomes.weight
    records, wins = [], np.zeros(len(columns))
    with warnings.catch_warnings():
        # The delivered threshold warns once if its goal is out of reach.
        warnings.simplefilter("ignore", SurefitWarning)
        for winner, counts in _winners(columns, metric, threshold, seed):
            wins[winner] += 1
            drawn = replace(columns[winner], weight=weight * counts)
            undrawn = columns[winner].take(counts == 0)
            if outcomes.classes:
                undrawn = choose_decision(drawn, metric, threshold, _BAGS).applied(undrawn)
            records.append([each.value(undrawn) for each in metrics])
    table = np.array(records).reshape(len(records), len(metrics))
    usual = columns[int(wins.argmax())]
    return {
        each.name: _widened(_risk(each, table[:, j], outcomes, level), each, usual)
        for j, each in enumerate(metrics)
    }


def _widened(risk: Risk, metric: Metric, winner: Outcomes) -> Risk:
    """Resampling cannot find unseen large losses. The winner's own interval allows for them."""
    least, most = metric.limits(winner)
    if math.isfinite(most - least) or not math.isfinite(risk.estimate):
        return risk
    own = estimate_risk(metric, winner, risk.level)
    if metric.higher_is_better:
        return replace(risk, low=float(np.fmin(risk.low, risk.estimate + own.low - own.estimate)))
    return replace(risk, high=float(np.fmax(risk.high, risk.estimate + own.high - own.estimate)))


def _winners(
    columns: list[Outcomes], metric: Metric, threshold: ThresholdOption, seed: int
) -> Iterator[tuple[int, Floats]]:
    """For each resample that leaves a row undrawn: the best column, and each row's draws.

    A column's score on a resample comes from its influence. That ranks unweighted mean losses
    exactly and the other metrics to first order, in one matrix product.
    """
    units = columns[0].units
    scores, influences = zip(*(_scored(each, metric, threshold) for each in columns), strict=True)
    influence = unit_sums(np.column_stack(influences), units)
    shares = unit_sums(columns[0].row_shares(), units)
    rng = np.random.default_rng(seed)
    for _ in range(RESAMPLES // _BATCH):
        counts = resample_counts(len(shares), _BATCH, rng)
        counts = counts[(counts == 0).any(axis=1) & (counts @ shares > 0)]
        resampled = np.array(scores) + counts @ influence / (counts @ shares)[:, np.newaxis]
        for winner, draws in zip(resampled.argmin(axis=1), counts, strict=True):
            yield int(winner), draws if units is None else draws[units]


def _scored(column: Outcomes, metric: Metric, threshold: ThresholdOption) -> tuple[float, Floats]:
    """The score, signed so that less is better, and its influence."""
    if metric.uses_decisions and isinstance(threshold, str | None):
        column = plug_in_decision(column, metric).applied(column)
    elif metric.uses_decisions:
        column = choose_decision(column, metric, threshold).applied(column)
    value = metric.value(column)
    if not math.isfinite(value):
        return math.inf, np.zeros(len(column))
    if metric.loss_power == 2:
        # The square root would make the ranking only approximate.
        return value**2, 2 * value * metric.influence(column)
    sign = -1 if metric.higher_is_better else 1
    return sign * value, sign * metric.influence(column)


def _risk(metric: Metric, records: Floats, outcomes: Outcomes, level: float) -> Risk:
    records, tail = records[np.isfinite(records)], (1 - level) / 2
    least, most = metric.limits(outcomes)
    estimate, low, high = math.nan, least, most
    if len(records):
        estimate = float(records.mean())
        low, high = map(float, np.quantile(records, [tail, 1 - tail]))
    if len(records) and 0 < most - least < math.inf:
        # Records that never vary, as when no row is wrong, do not make the risk certain.
        units = effective_count(unit_sums(_counted_shares(metric, outcomes), outcomes.units))
        unseen = binomial_ends(0, units, tail)[1] * (most - least)
        low, high = min(low, most - unseen), max(high, least + unseen)
    return Risk(
        metric=metric.name,
        estimate=estimate,
        low=float(np.fmin(low, estimate)),
        high=float(np.fmax(high, estimate)),
        level=level,
        exact=False,
        bound=None,
        higher_is_better=metric.higher_is_better,
        rows=len(outcomes),
        claim=(
            "Approximate interval for the procedure that selects a candidate and then fits it, on "
            f"{population(outcomes)}; the delivered predictor itself is untested."
        ),
    )


def _counted_shares(metric: Metric, outcomes: Outcomes) -> Floats:
    """For a score that turns on each class, the rows as it counts them: the rare ones more."""
    if metric.higher_is_better or metric.tunes_decision:
        outcomes = replace(outcomes, priors=np.full(outcomes.classes, 1 / outcomes.classes))
    return outcomes.row_shares()


# Choice by a penalty on the training loss, in place of cross-validation.


def penalised_loss(
    rule: str,
    training_loss: float,
    size: float,
    rows: int,
    *,
    classification: bool,
    noise_variance: float | None = None,
    rank: int = 0,
    level: float = 0.95,
) -> float:
    """The training loss plus a penalty for the size of the model. Smaller is better.

    Parameters
    ----------
    rule : {"cp", "aic", "bic", "srm"}
        Mallows' Cp, for regression; Akaike's or Schwarz's criterion, per row and on the scale of
        the negative log-likelihood; or structural risk minimisation, for two classes.
    training_loss : float
        Mean squared error for regression, where AIC and BIC assume Gaussian noise. For classes,
        the mean negative log-likelihood, or under "srm" the share of errors.
    size : float
        The number of free parameters, or under "srm" the VC dimension.
    rows : int
        The number of training rows.
    classification : bool
        Whether the target is a class.
    noise_variance : float, optional
        Needed by "cp": the residual variance of a model large enough to have little bias.
    rank : int
        Under "srm", the position of the model's class in a list fixed in advance. It gets the
        prior weight ``1 / ((rank + 1) (rank + 2))``, so no two classes may share a rank.
    level : float
        Under "srm", the result bounds the error of every model of every class at once with this
        probability.

    Examples
    --------
    >>> from surefit.stats import penalised_loss
    >>> round(penalised_loss("aic", 0.40, 5, 100, classification=True), 3)
    0.45
    >>> round(penalised_loss("cp", 2.0, 5, 100, classification=False, noise_variance=2.0), 3)
    2.2
    """
    if rule not in RULES:
        raise SurefitError(f'There is no penalty "{rule}". {did_you_mean(rule, RULES)}')
    check_between("training_loss", training_loss, 0)
    check_between("size", size, 0)
    check_count("rows", rows)
    if rule == "srm":
        check_count("rank", rank, 0)
        check_fraction("level", level)
        if not classification:
            raise SurefitError('"srm" is for two classes. For numbers use "cp", "aic" or "bic".')
        prior = math.sqrt(math.log((rank + 1) * (rank + 2)) / (2 * rows))
        chance = math.sqrt(-math.log(1 - level) / (2 * rows))
        return training_loss + vc_complexity(size, rows) + prior + chance
    if rule == "cp":
        if classification:
            raise SurefitError('"cp" is for a numeric target. For classes use "aic" or "bic".')
        if noise_variance is None:
            raise SurefitError('"cp" needs noise_variance: that of the largest model\'s residuals.')
        return training_loss + 2 * size * noise_variance / rows
    if not classification:
        # A fit that can pass through every row has an unbounded likelihood, and proves nothing.
        if size >= rows:
            return math.inf
        training_loss = (math.log(2 * math.pi * max(training_loss, 1e-300)) + 1) / 2
    return training_loss + size / rows * (1 if rule == "aic" else math.log(rows) / 2)
