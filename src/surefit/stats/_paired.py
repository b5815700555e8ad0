"""Differences between predictors that were scored on the same rows.

References: Holm (1979); Westfall and Young (1993) for the step-down max-T permutation test.
"""

import dataclasses
import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from surefit._utils.arrays import Floats, Ints
from surefit._utils.errors import warn
from surefit.stats._arguments import check_fraction, finite_array, group_codes, row_weights
from surefit.stats._intervals import (
    Interval,
    LinearisedEstimate,
    binomial_ends,
    hull,
    step_correlation,
    stretch,
)
from surefit.stats._metrics import Metric
from surefit.stats._metrics.auc import Auc
from surefit.stats._metrics.base import CustomLoss, MeanLoss, absent_classes, mean_interval
from surefit.stats._metrics.classification import BalancedError, Error
from surefit.stats._outcomes import Outcomes, cautions, population, shares_of, unit_sums, units_of
from surefit.stats._risk import Risk, estimate_risk
from surefit.stats._selection import could_be_best

PERMUTATIONS = 1999
# More units than this are pooled at random and flipped together, which keeps the test valid.
_MOST_FLIPPED = 2000


def gain_over_baseline(
    metric: Metric, outcomes: Outcomes, baseline: Outcomes, level: float
) -> Risk:
    """How much better than a constant a predictor is on the same rows, on the metric's scale.

    Above zero favours the predictor, whichever way the metric runs.
    """
    if _is_known_in_advance(metric, baseline):
        own, known = estimate_risk(metric, outcomes, level), metric.value(baseline)
        gain = replace(
            own,
            estimate=own.estimate - known,
            low=own.low - known,
            high=own.high - known,
            bound=None if own.bound is None else own.bound - known,
        )
    else:
        gain = difference_risk(metric, outcomes, baseline, level)
    if not metric.higher_is_better:
        gain = replace(
            gain,
            estimate=0.0 - gain.estimate,
            low=0.0 - gain.high,
            high=0.0 - gain.low,
            bound=None if gain.bound is None else 0.0 - gain.bound,
        )
    claim = (
        f"{'Interval' if gain.exact else 'Approximate interval'} for this predictor's gain in "
        f"{metric.name} over the baseline, on {population(outcomes)}; above zero favours it."
    )
    return replace(gain, higher_is_better=True, claim=claim)


def _is_known_in_advance(metric: Metric, baseline: Outcomes) -> bool:
    """Whether a constant scores the same on any rows, as with its AUC of a half."""
    if not baseline.classes or absent_classes(baseline):
        return False
    by_class = baseline.priors is not None or isinstance(metric, Auc | BalancedError)
    return by_class and math.isfinite(metric.value(baseline))


def difference_risk(metric: Metric, outcomes: Outcomes, other: Outcomes, level: float) -> Risk:
    """The metric of `outcomes` less that of `other`, on the metric's own scale."""
    estimate = metric.value(outcomes) - metric.value(other)
    least, most = metric.limits(outcomes)
    span = most - least
    interval = Interval(-span, span)
    if math.isfinite(estimate):
        interval = _difference_interval(metric, outcomes, other, level, span)
    low, high = float(np.fmin(interval.low, estimate)), float(np.fmax(interval.high, estimate))
    exact = interval.bounds is not None
    return Risk(
        metric=metric.name,
        estimate=estimate,
        low=max(low, -span),
        high=min(high, span),
        level=level,
        exact=exact,
        bound=interval.bounds[not metric.higher_is_better] if interval.bounds else None,
        higher_is_better=metric.higher_is_better,
        rows=len(outcomes),
        claim=(
            f"{'Interval' if exact else 'Approximate interval'} for the difference in "
            f"{metric.name}, this predictor's less the other's, on {population(outcomes)}; "
            f"{'above' if metric.higher_is_better else 'below'} zero favours this one."
        ),
    )


def _difference_interval(
    metric: Metric, outcomes: Outcomes, other: Outcomes, level: float, span: float
) -> Interval:
    if isinstance(metric, BalancedError):
        priors = np.full(outcomes.classes, 1 / outcomes.classes)
        metric, outcomes, other = Error(), *(replace(o, priors=priors) for o in (outcomes, other))
    if isinstance(metric, MeanLoss) and span < math.inf and outcomes.independent:
        gaps = metric.losses(outcomes) - metric.losses(other)
        return mean_interval(gaps, outcomes, level, (-span, span))
    linearised = _difference_spread(metric, [outcomes], [other])
    estimate, (low, high, _) = linearised.estimate, hull(linearised, level)
    if outcomes.ordered:
        gaps = metric.influence(outcomes) - metric.influence(other)
        factor = stretch(step_correlation(gaps), level)
        low, high = (estimate + factor * (end - estimate) for end in (low, high))
    if span == math.inf or (linearised.error > 0 and not metric.uses_decisions):
        return Interval(low, high)
    # Predictors that seldom differ here may yet differ on rows too rare to have been seen.
    rows = min(linearised.count, metric.rows(outcomes), metric.rows(other))
    unseen = span * binomial_ends(0, rows, (1 - level) / 2)[1]
    return Interval(min(low, estimate - unseen), max(high, estimate + unseen))


def _difference_spread(
    metric: Metric, rounds: Sequence[Outcomes], others: Sequence[Outcomes]
) -> LinearisedEstimate:
    pairs = list(zip(rounds, others, strict=True))
    estimate = np.mean([metric.value(one) - metric.value(other) for one, other in pairs])
    influence = np.mean([metric.influence(a) - metric.influence(b) for a, b in pairs], axis=0)
    return LinearisedEstimate.of(
        float(estimate), influence, rounds[0].row_shares(), rounds[0].units
    )


def repeated_difference(
    metric: Metric, rounds: Sequence[Outcomes], others: Sequence[Outcomes], level: float
) -> tuple[float, float, float]:
    """The mean difference over rounds of cross-validation, and its approximate interval."""
    if not all(math.isfinite(metric.value(each)) for each in (*rounds, *others)):
        return math.nan, -math.inf, math.inf
    linearised = _difference_spread(metric, rounds, others)
    return linearised.estimate, *hull(linearised, level)[:2]


@dataclass(frozen=True)
class PairedTest:
    """The mean loss of column `first` less that of column `second`."""

    first: int
    second: int
    difference: float
    # For this pair alone.
    low: float
    high: float
    # Two-sided, and corrected for testing every pair.
    p_student: float
    p_permutation: float


def paired_tests(
    losses: Floats,
    weight: Floats | None = None,
    group: Ints | None = None,
    ordered: bool = False,
    level: float = 0.95,
    seed: int = 0,
) -> list[PairedTest]:
    """Test every pair of columns of losses (rows, predictors) for a difference in their means."""
    rows, columns = losses.shape
    shares, units = shares_of(rows, weight), units_of(rows, group, ordered)
    pairs = [(j, k) for j in range(columns) for k in range(j + 1, columns)]
    if not pairs:
        return []
    spreads = []
    for j, k in pairs:
        gaps = losses[:, j] - losses[:, k]
        mean = float(shares @ gaps)
        spreads.append(LinearisedEstimate.of(mean, shares * (gaps - mean), shares, units))
    student = holm([_student_p_value(linearised) for linearised in spreads])
    totals = unit_sums(shares[:, np.newaxis] * losses, units)
    permutation = _sign_flip_p_values(totals, pairs, np.random.default_rng(seed))
    return [
        PairedTest(*pair, linearised.estimate, *hull(linearised, level)[:2], float(p), float(q))
        for pair, linearised, p, q in zip(pairs, spreads, student, permutation, strict=True)
    ]


def holm(p_values: ArrayLike) -> Floats:
    """P-values corrected so that the chance of any false finding is at most the level used."""
    values = np.asarray(p_values, dtype=float)
    order = np.argsort(values)
    corrected = np.empty_like(values)
    corrected[order] = np.maximum.accumulate(values[order] * np.arange(len(values), 0, -1))
    return np.asarray(np.minimum(corrected, 1))


def _student_p_value(linearised: LinearisedEstimate) -> float:
    from scipy.special import stdtr

    if linearised.count < 2 or linearised.estimate == 0:
        return 1.0
    ratio = abs(linearised.estimate) / linearised.error if linearised.error else math.inf
    return float(2 * stdtr(linearised.count - 1, -ratio))


def _sign_flip_p_values(
    totals: Floats, pairs: list[tuple[int, int]], rng: np.random.Generator
) -> Floats:
    """Swap the two predictors' losses within units at random, in all the pairs at once."""
    if len(totals) > _MOST_FLIPPED:
        totals = unit_sums(totals, rng.permutation(len(totals)) % _MOST_FLIPPED)
    first, second = np.array(pairs).T
    gaps = totals[:, first] - totals[:, second]
    sizes = np.linalg.norm(gaps, axis=0)
    gaps /= np.where(sizes > 0, sizes, 1)
    observed = np.abs(gaps.sum(axis=0))
    signs = 2.0 * rng.integers(2, size=(PERMUTATIONS, len(gaps))) - 1
    order = np.argsort(observed)
    # Each pair is held against the largest of itself and the pairs with weaker evidence.
    largest = np.maximum.accumulate(np.abs(signs @ gaps[:, order]), axis=1)
    raw = (1 + (largest >= observed[order] - 1e-9).sum(axis=0)) / (1 + PERMUTATIONS)
    corrected = np.empty(len(pairs))
    corrected[order] = np.maximum.accumulate(raw[::-1])[::-1]
    return corrected


# Intervals and comparisons for losses that the user has already worked out.


def _outcomes(losses: Any, weight: Any, group: Any, ordered: bool, level: float) -> Outcomes:
    check_fraction("level", level)
    rows = len(losses)
    outcomes = Outcomes(
        losses,
        np.zeros((rows, 1)),
        weight=row_weights(weight, rows),
        group=group_codes(group, rows),
        ordered=ordered,
    )
    for caution in cautions(outcomes, rows="scored"):
        warn(caution)
    return outcomes


def loss_risk(
    losses: ArrayLike,
    limits: Sequence[float] | None = None,
    *,
    weight: ArrayLike | None = None,
    group: ArrayLike | None = None,
    ordered: bool = False,
    level: float = 0.95,
) -> Risk:
    """The mean of one predictor's losses on held-out rows, with its interval.

    Parameters
    ----------
    losses : array of shape (rows,)
    limits : (least, most), optional
        What the loss can ever be, known before the rows were seen. With it, and without `weight`,
        `group` or `ordered`, the interval is exact.
    weight, group : arrays of shape (rows,), optional
        The importance of each row; the rows that belong together.
    ordered : bool
        Whether the rows are in time order, so that neighbours may be alike.
    level : float

    Examples
    --------
    >>> from surefit.stats import loss_risk
    >>> risk = loss_risk([0.1, 0.3, 0.2, 0.0] * 50, limits=(0, 1))
    >>> risk.exact, risk.low < 0.15 < risk.bound < risk.high
    (True, True)
    """
    outcomes = _outcomes(finite_array("losses", losses), weight, group, ordered, level)
    metric = CustomLoss("loss", lambda given, _: given, "regression", (), limits)
    return estimate_risk(metric, outcomes, level)


def compare_losses(
    losses: ArrayLike,
    *,
    weight: ArrayLike | None = None,
    group: ArrayLike | None = None,
    ordered: bool = False,
    level: float = 0.95,
    seed: int = 0,
) -> dict[str, list[Any]]:
    """Compare predictors by their losses on the same held-out rows. All results are approximate.

    Parameters
    ----------
    losses : array of shape (rows, predictors)
    weight, group, ordered, level
        As in `loss_risk`.
    seed : int

    Returns
    -------
    A dict. ``could_be_best`` says of each predictor whether it was not shown to be worse than
    another. ``pairs`` has a dict for each pair: the positions ``first`` and ``second``, the
    ``difference`` of their mean losses with ``low`` and ``high`` for that pair alone, and
    ``p_student`` and ``p_permutation``, which are corrected for the number of pairs.

    Examples
    --------
    >>> import numpy as np
    >>> from surefit.stats import compare_losses
    >>> losses = np.random.default_rng(1).exponential([1.0, 1.0, 2.0], size=(400, 3))
    >>> compare_losses(losses)["could_be_best"]
    [True, True, False]
    """
    matrix = finite_array("losses", losses, (2,))
    outcomes = _outcomes(matrix[:, 0], weight, group, ordered, level)
    arguments = (matrix, outcomes.weight, outcomes.group, ordered, level, seed)
    return {
        "could_be_best": could_be_best(*arguments).tolist(),
        "pairs": [dataclasses.asdict(pair) for pair in paired_tests(*arguments)],
    }
