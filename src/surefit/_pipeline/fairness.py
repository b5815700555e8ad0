"""Holding the gap between groups' rates: learning the groups, tilting the rule, measuring it."""

import dataclasses
import itertools
import math
from dataclasses import dataclass
from statistics import NormalDist

import numpy as np

from surefit._evaluation.labelled import LabelledRows
from surefit._execution.trial import Candidate, Trial
from surefit._explain.fairness import FEWEST_IN_RATE, FEWEST_ROWS, SelectionRate, widest_gap
from surefit._models.fairness.solvers import fit_tilt
from surefit._models.predictors import RowPredictor, average
from surefit._options.converters import FAIRNESS_CRITERIA, Fairness
from surefit._pipeline.measure import Measurement
from surefit._pipeline.read import Problem
from surefit._pipeline.select import SelectedModel
from surefit._pipeline.session import Session
from surefit._pipeline.split import TrainingData
from surefit._record.fairness import FairnessResult
from surefit._schema.encoding import to_rows
from surefit._schema.kinds import infer_columns
from surefit._schema.new_rows import read_rows
from surefit._search.refit import run_trials
from surefit._splits import Structure, make_folds
from surefit._utils.arrays import Bools, Floats, Ints
from surefit._utils.errors import SurefitError, warn
from surefit._utils.privacy import FEWEST_SHARING
from surefit.stats._metrics import get_metric
from surefit.stats._outcomes import Outcomes, shares_of, unit_sums
from surefit.stats._paired import difference_risk
from surefit.stats._training_loss import TrainingLoss

MOST_GROUPS = 8
FOLDS = 3
# The groups are learnt from no more rows than this, which bounds the time that it takes.
MOST_ROWS = 60_000
# Without them there is no model, so they are waited for even under a small budget.
LEAST_SECONDS = 30.0
# However few the rows, the aim is this share of the gap or more: at 0, only a constant may be left.
LEAST_AIM = 0.1
_GROUP_MODEL = Candidate("lightgbm", {"learning_rate": 0.15, "leaves": 16})


@dataclass(frozen=True, eq=False)
class ProtectedGroups:
    """Each row's group, numbered from 0. It is -1 where it is missing, or too small to judge."""

    wanted: Fairness
    train: Ints
    test: Ints


@dataclass(frozen=True, eq=False)
class GroupModel:
    """The chance that a row is in each group, from the model's inputs."""

    groups: ProtectedGroups
    predictor: RowPredictor
    # Out of fold, for each training row.
    outputs: Floats


def read_groups(
    problem: Problem, training: TrainingData, test: LabelledRows | None
) -> ProtectedGroups | None:
    wanted, table, positions = problem.fairness, problem.table, training.train.labels.positions
    if wanted is None or test is None:
        return None
    name, source = wanted.column, problem.config.validation.test
    columns, _ = infer_columns(table, [name], positions, {name: "category"}, FEWEST_SHARING)
    if not columns or len(columns[0].levels) > 4 * MOST_GROUPS:
        raise _wrong_groups(name)
    train = to_rows(table, columns, positions).values[:, 0]
    if isinstance(source, float | None):
        tested = to_rows(table, columns, test.labels.positions)
    else:
        tested = read_rows(source, columns, problem.config.reading).rows.take(test.labels.positions)
    levels, counts = np.unique(train[train >= 0], return_counts=True)
    levels = levels[counts >= FEWEST_ROWS]
    if not 2 <= len(levels) <= MOST_GROUPS:
        raise _wrong_groups(name)
    codes, test_codes = (
        np.where(np.isin(each, levels), np.searchsorted(levels, each), -1)
        for each in (train, tested.values[:, 0])
    )
    if left_out := np.count_nonzero(codes < 0):
        warn(
            f'In {left_out:,} training rows "{name}" is missing, or names a group of fewer than '
            f"{FEWEST_ROWS}. The gap is neither held nor measured for such rows."
        )
    is_positive = training.train.labels.y == problem.framing.positive
    for counted in _rate_rows(wanted, is_positive):
        if np.bincount(codes[counted & (codes >= 0)], minlength=len(levels)).min() < FEWEST_IN_RATE:
            raise SurefitError(
                f'A group of "{name}" has fewer than {FEWEST_IN_RATE} training rows of a class, '
                f"too few for {wanted.criterion}. Merge it with another, or give more rows."
            )
    return ProtectedGroups(wanted, codes, test_codes)


def _wrong_groups(name: str) -> SurefitError:
    return SurefitError(
        f'fairness needs "{name}" to hold 2 to {MOST_GROUPS} groups with {FEWEST_ROWS} or more '
        "training rows each. Merge its values into a few groups, such as bands of age."
    )


def learn_groups(groups: ProtectedGroups, training: TrainingData, session: Session) -> GroupModel:
    """Before the search, so that the budget counts it."""
    dataset, seed = training.dataset, session.config.validation.seed
    known, count = np.flatnonzero(groups.train >= 0), int(groups.train.max()) + 1
    y = groups.train[known]
    folds = make_folds(y, Structure(dataset.folds.structure.take(known).group), FOLDS, seed)
    shape = dataclasses.replace(
        dataset.shape,
        task="binary" if count == 2 else "multiclass",
        classes=count,
        loss=TrainingLoss("log"),
    )
    of_groups = dataclasses.replace(
        dataset,
        rows=dataset.rows.take(known),
        y=y,
        weight=None,
        folds=folds,
        shape=shape,
        priors=None,
        monotone={},
        resample="none",
    )
    share = min(1.0, MOST_ROWS / len(y))
    trials = [Trial(_GROUP_MODEL, (fold,), share, seed=seed) for fold in range(folds.count)]
    search = session.config.search
    seconds = math.inf if search.trials else max(search.budget, LEAST_SECONDS)
    with session.executor(of_groups, journalled=False) as executor:
        fits = run_trials(trials, executor, seconds)
    if len(fits) < len(trials):
        raise SurefitError(
            f'"{groups.wanted.column}" could not be modelled from the inputs, so the gap cannot be '
            "held. Check that there are inputs, or give a larger budget."
        )
    outputs, members = np.empty((len(groups.train), count)), []
    for fold, trial in enumerate(trials):
        fit, valid = fits[trial.key], folds.valid(fold)
        chances = fit.predictions[:, np.arange(len(valid)), y[valid]]
        point = int(np.log(np.maximum(chances, 1e-12)).sum(axis=1).argmax())
        outputs[known[valid]] = fit.predictions[point]
        members.append(fit.predictors[point].compact())
    predictor, unknown = average(members), np.flatnonzero(groups.train < 0)
    if len(unknown):
        outputs[unknown] = predictor.predict(dataset.rows.take(unknown))
    return GroupModel(groups, predictor, outputs)


def constrain(
    problem: Problem, training: TrainingData, selected: SelectedModel, model: GroupModel
) -> SelectedModel:
    """The selected model under a tilt that is chosen out of fold."""
    assert selected.decision is not None
    wanted, scored, threshold = model.groups.wanted, selected.scored, selected.decision.threshold
    if threshold is None or not 0 < threshold < 1:
        raise SurefitError("Under these options one class is always best. Leave fairness out.")
    plain = problem.outcomes(training.train.labels.take(scored), selected.outputs.astype(float))
    plain = selected.decision.applied(plain)
    contrasts, errors = _contrasts(wanted, plain, model.groups.train[scored])
    margins = NormalDist().inv_cdf(problem.framing.level) * errors
    if margins.max() > wanted.gap:
        warn(
            f'The training rows fix the gap between the groups of "{wanted.column}" only to within '
            f"{margins.max():.3f}, so the true gap may be over {wanted.gap:g}. Give more rows."
        )
    aims = np.maximum(wanted.gap - margins, LEAST_AIM * wanted.gap)
    chances = np.hstack([plain.predicted, model.outputs[scored]])
    tilt = fit_tilt(chances, plain.row_shares(), contrasts, aims, threshold, plain.positive)
    outputs = tilt.predict(chances)
    reached = np.abs(contrasts @ (selected.decision.decide(outputs) == plain.positive)).max()
    if reached > wanted.gap:
        raise SurefitError(
            f'No rule was found that brings the gap between the groups of "{wanted.column}" down '
            f"to {wanted.gap:g}; the nearest had {reached:.3f}. Allow a wider gap, or add "
            '"use_column": true to fairness.'
        )
    return dataclasses.replace(
        selected,
        predictor=tilt.over(selected.predictor, model.predictor),
        outputs=outputs,
        constrained=lambda predictor: tilt.over(predictor, model.predictor),
    )


def _rate_rows(wanted: Fairness, is_positive: Bools) -> list[Bools]:
    """For each rate that must be alike, the rows that it is taken over."""
    rows = {"all": np.ones_like(is_positive), "positive": is_positive, "negative": ~is_positive}
    return [rows[kind] for kind in FAIRNESS_CRITERIA[wanted.criterion]]


def _contrasts(wanted: Fairness, outcomes: Outcomes, codes: Ints) -> tuple[Floats, Floats]:
    """For each rate and pair of groups, weights on the decisions that give the rates' difference,
    and its standard error."""
    shares, selected = outcomes.row_shares(), outcomes.decisions == outcomes.positive
    contrasts, errors = [], []
    for counted in _rate_rows(wanted, outcomes.codes == outcomes.positive):
        # Once the rates are alike, each is near the overall one.
        spread = selected - shares_of(len(shares), shares * counted) @ selected
        cells = (counted & (codes == code) for code in np.unique(codes[counted & (codes >= 0)]))
        means = [shares_of(len(shares), shares * cell) for cell in cells]
        for first, second in itertools.combinations(means, 2):
            contrasts.append(first - second)
            errors.append(np.linalg.norm(unit_sums((first - second) * spread, outcomes.units)))
    if not contrasts:
        raise SurefitError(f'The folds score only one group of "{wanted.column}". Give more rows.')
    return np.array(contrasts), np.array(errors)


def measure_fairness(
    problem: Problem, groups: ProtectedGroups, plain: SelectedModel, tested: Measurement
) -> FairnessResult:
    """`tested` is of the constrained model."""
    assert plain.decision is not None
    wanted, level, test, fair = groups.wanted, problem.framing.level, tested.on, tested.outcomes
    before = plain.decision.applied(
        problem.outcomes(test.labels, plain.predictor.predict(test.rows))
    )
    gap, low, high = _gap(groups, fair, level)
    if low > wanted.gap:
        warn(
            f'On the test rows the gap between the groups of "{wanted.column}" is {gap:.3f}, '
            f"clearly over the {wanted.gap:g} that was asked for."
        )
    is_own = problem.metric.uses_decisions and not problem.framing.custom_metric
    cost = difference_risk(problem.metric if is_own else get_metric("error"), fair, before, level)
    asked = (wanted.column, wanted.criterion, wanted.gap, wanted.use_column)
    return FairnessResult(*asked, gap, low, high, _gap(groups, before, level)[0], cost)


def _gap(groups: ProtectedGroups, outcomes: Outcomes, level: float) -> tuple[float, float, float]:
    """The widest over the criterion's rates, and its interval."""
    outcomes = dataclasses.replace(outcomes, weight=outcomes.row_weights(), priors=None)
    rates, found = _rate_rows(groups.wanted, outcomes.codes == outcomes.positive), []
    for counted in rates:
        codes = range(groups.train.max() + 1)
        parts = {code: outcomes.take(counted & (groups.test == code)) for code in codes}
        gap = widest_gap(SelectionRate(), parts, 1 - (1 - level) / len(rates))
        if gap is None:
            return math.nan, 0.0, 1.0
        # A group with too few test rows could lie anywhere.
        is_whole = min(map(len, parts.values())) >= FEWEST_IN_RATE
        found.append((gap.estimate, gap.low, gap.high if is_whole else 1.0))
    estimate, low, high = np.max(found, axis=0).tolist()
    return estimate, low, high
