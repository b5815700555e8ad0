"""The two sides of the split: the training data with its folds, and the sealed test rows."""

import dataclasses
import math
from dataclasses import dataclass

import numpy as np
import polars as pl

from surefit._evaluation.labelled import LabelledRows, Labels, read_labelled
from surefit._execution.journal import Journal
from surefit._execution.limits import usable_cores
from surefit._execution.trial import Dataset
from surefit._features.embedding import Embedder, embed, plan_embedders
from surefit._features.fitting import survey
from surefit._finding import Finding
from surefit._models.base import ProblemShape, Task
from surefit._models.devices import resolve_device
from surefit._models.predictors import Clip
from surefit._pipeline.read import Problem
from surefit._schema.columns import FEWEST_SHARING, Column, Rows, Target
from surefit._schema.encoding import to_rows
from surefit._schema.kinds import infer_columns, words_in
from surefit._search.budget import fold_counts
from surefit._splits import make_folds
from surefit._utils.arrays import Floats, Values
from surefit._utils.errors import SurefitError, quoted, warn
from surefit.stats._conformal import OPEN

Bounds = tuple[float, float]
PERCENT_WORDS = {"pct", "perc", "percent", "percentage", "percentile"}
SHARE_WORDS = {"share", "fraction", "proportion", "probability", "prob"}
# Fewer rows than this may lie between 0 and 1 by chance.
FEWEST_IN_A_SHARE = 30
# A ceiling shows in this many rows that lie on it, or that are missing beyond it.
ROWS_AT_A_CEILING = 3
# The correlation with time from which a target may just not have passed a ceiling yet.
RISING = 0.7


# What is learnt from the training rows before any method is tried: columns, shape and folds.


@dataclass(frozen=True, eq=False)
class TrainingData:
    columns: tuple[Column, ...]
    embedders: tuple[Embedder, ...]
    train: LabelledRows
    dataset: Dataset
    findings: tuple[Finding, ...]


def prepare_training_data(
    problem: Problem, train: Labels, journal: Journal | None = None
) -> TrainingData:
    config = problem.config
    fewest = 1 if config.search.keep_rows else FEWEST_SHARING
    columns, notes = infer_columns(
        problem.table, problem.inputs, train.positions, problem.types, fewest
    )
    _check_columns(problem, columns, notes)
    embedders = plan_embedders(columns, config.media)
    rows = embed(to_rows(problem.table, columns, train.positions), columns, embedders)
    shape = _shape(problem, columns, rows, train)
    count, used = config.validation.folds, None
    if count is None:
        budget = float("inf") if config.search.trials else config.search.budget
        counts = fold_counts(shape, budget * (config.compute.jobs or usable_cores()))
        count, used = journal.remember("folds", counts) if journal else counts
    if (config.validation.repeats or 1) > 1 or config.choose in ("one_se", "quantile"):
        # These compare or average whole rounds of folds.
        used = None
    folds = make_folds(train.y, train.structure, count, config.validation.seed, used)
    dataset = Dataset(
        columns=columns,
        rows=rows,
        y=train.y,
        weight=train.weight,
        folds=folds,
        shape=dataclasses.replace(
            shape, rows=len(folds.train(0)), positive=problem.framing.positive
        ),
        priors=problem.framing.priors,
        # Methods count the second class as the one that rises.
        monotone={
            name: way if problem.framing.positive else -way
            for name, way in problem.monotone.items()
        },
        resample=config.validation.resample,
        device=resolve_device(config.compute.device),
        may_stop_early=config.validation.protocol != "bbc",
        fewest_sharing=fewest,
    )
    if journal:
        journal.bind(dataset)
    findings = tuple(notes)
    return TrainingData(columns, embedders, LabelledRows(rows, train), dataset, findings)


def _shape(
    problem: Problem, columns: tuple[Column, ...], rows: Rows, train: Labels
) -> ProblemShape:
    classes, y = len(problem.target.classes), train.y
    task: Task = "regression" if not classes else "binary" if classes == 2 else "multiclass"
    with np.errstate(all="ignore"):
        skew = 0.0 if classes else np.nan_to_num(np.mean(((y - y.mean()) / y.std()) ** 3))
    return ProblemShape(
        task=task,
        rows=len(y),
        classes=classes,
        metric=problem.metric.name,
        target_nonnegative=bool(not classes and y.min() >= 0),
        target_skew=float(skew),
        **survey(columns, rows, problem.config.media),
    )


def _check_columns(
    problem: Problem, columns: tuple[Column, ...], notes: tuple[Finding, ...]
) -> None:
    kinds = {column.name: column.kind for column in columns}
    for name in problem.monotone:
        if kinds.get(name) not in ("number", "date"):
            state = f"a {kinds[name]} column" if name in kinds else "not among the model's inputs"
            raise SurefitError(
                f'monotone needs a number or a date, and "{name}" is {state}. Take it out of '
                "monotone, or set its type with types."
            )
    if problem.monotone and len(problem.target.classes) > 2:
        raise SurefitError("monotone has no meaning with more than two classes. Leave it out.")
    if not problem.target.classes and problem.config.validation.resample not in ("auto", "none"):
        raise SurefitError("resample balances classes, and this is a regression. Leave it out.")
    if not columns:
        rare = next((note.message for note in notes if note.kind == "rare_levels"), None)
        if rare:
            warn(f"No column can be used, so the model is only the baseline. {rare}")
        else:
            warn("No column varies in the training rows, so the model is only the baseline.")


# The test rows: reading them, and checking that they are apart from the training rows.


def read_test_rows(
    problem: Problem, training_data: TrainingData, test: Labels | None
) -> LabelledRows | None:
    """Read before the search, so that a fault in a separate table of them costs no time."""
    config, columns = problem.config, training_data.columns
    if config.validation.protocol == "bbc":
        return None
    if test is None:
        source = config.validation.test
        read = read_labelled(source, columns, problem.target, problem.framing, config.reading)
        _check_apart(problem, training_data.train.labels, read)
    else:
        read = LabelledRows(to_rows(problem.table, columns, test.positions), test)
    return LabelledRows(
        embed(read.rows, columns, training_data.embedders), read.labels, read.group_names
    )


def shared_groups(
    problem: Problem, train: Labels, test: LabelledRows | None
) -> tuple[Finding, ...]:
    """Where time has decided the split, groups may be on both sides of it."""
    if test is None or problem.framing.group is None or problem.framing.order_by is None:
        return ()
    shared, tested = _groups_in_both(problem, train, test)
    message = (
        f'{len(shared):,} of the {tested:,} groups of "{problem.framing.group}" in the test period '
        "also have training rows. Time decided the split, so the risk is for later rows of such "
        "groups. For the risk on new groups, leave order_by out."
    )
    return (Finding("shared_groups", problem.framing.group, message),) if shared else ()


def _check_apart(problem: Problem, train: Labels, test: LabelledRows) -> None:
    times, test_times = train.structure.time, test.labels.structure.time
    if times is not None and test_times is not None:
        late = len(train) - len(train.structure.before(test_times.min()))
        if late:
            raise SurefitError(
                f'By "{problem.framing.order_by}", {late:,} training rows are not before the test '
                "rows (and the gap), so the model would train on the future. Remove them, or leave "
                "test out."
            )
    elif problem.framing.group and (shared := _groups_in_both(problem, train, test)[0]):
        raise SurefitError(
            f'The groups {quoted(shared, most=3)} of "{problem.framing.group}" have both training '
            "and test rows, so the test would not be of new groups. Keep each on one side, or "
            "leave test out."
        )


def _groups_in_both(problem: Problem, train: Labels, test: LabelledRows) -> tuple[list[str], int]:
    """Their names, and the number of groups among the test rows."""
    assert problem.framing.group is not None
    column = problem.table.frame[problem.framing.group]
    tested = column.gather(test.labels.positions) if test.group_names is None else test.group_names
    sides = [column.gather(train.positions).unique(), tested.unique()]
    if all(side.dtype.is_numeric() for side in sides) and sides[0].dtype != sides[1].dtype:
        sides = [side.cast(pl.Float64) for side in sides]
    trained, names = (set(side.cast(pl.String)) for side in sides)
    return sorted(trained & names), len(names)


# The range that a regression's predictions and intervals keep to.


def target_range(target: Target, train: Labels, given: Bounds | None) -> Clip | None:
    """The last step of the predictor: the bounds given, or those that the training rows show."""
    if target.classes:
        return None
    if given is not None:
        _check(target.name, train.y, given)
        return None if given == OPEN else Clip(*given)
    if train.y.min() < 0:
        return None
    return Clip(0.0, _ceiling(target.name, train.y, train.structure.time))


def interval_range(clip: Clip | None, truth: Values, is_given: bool) -> Bounds:
    """A bound that was only inferred does not bind the intervals if a test row lies beyond it."""
    if clip is None:
        return OPEN
    return (
        clip.least if is_given or np.all(truth >= clip.least) else -math.inf,
        clip.most if is_given or np.all(truth <= clip.most) else math.inf,
    )


def _check(name: str, y: Values, bounds: Bounds) -> None:
    low, high = bounds
    outside = int(np.count_nonzero((y < low) | (y > high)))
    where = f"the bounds {low:g} to {high:g}"
    if outside == len(y):
        raise SurefitError(
            f'"{name}" runs from {y.min():g} to {y.max():g}, and no row of it is within {where}. '
            "Give bounds in the target's own units."
        )
    if outside:
        warn(
            f'"{name}" is outside {where} in {outside:,} of {len(y):,} training rows. No '
            "prediction or interval can reach such values, and the risk counts them as errors. "
            "Widen the bounds, or correct those rows."
        )


def _ceiling(name: str, y: Values, time: Floats | None) -> float:
    """1 for a share, 100 for a percentage, and otherwise none."""
    words = set(words_in(name))
    has_settled = len(y) >= FEWEST_IN_A_SHARE and (time is None or not _is_rising(y, time))
    if y.max() <= 1 and (has_settled or words & SHARE_WORDS or _pile_up(y, 1)):
        return 1.0
    # Many things stay under 100. Were there no wall, the last two tenths would go on thinning.
    before, last = np.histogram(y, [80, 90, 100])[0]
    is_cut_off = has_settled and last * min(last / max(before, 1), 1) >= ROWS_AT_A_CEILING
    if y.max() <= 100 and (is_cut_off or "%" in name or words & PERCENT_WORDS or _pile_up(y, 100)):
        return 100.0
    return math.inf


def _pile_up(y: Values, ceiling: float) -> bool:
    return np.count_nonzero(y == ceiling) >= ROWS_AT_A_CEILING


def _is_rising(y: Values, time: Floats) -> bool:
    y, time = y - y.mean(), time - time.mean()
    return bool(y @ time > RISING * np.linalg.norm(y) * np.linalg.norm(time))
