"""The two sides of the split: the training data with its folds, and the sealed test rows."""

import dataclasses
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
import polars as pl

from surefit._evaluation.labelled import LabelledRows, Labels, make_labels, read_labelled
from surefit._execution.journal import Journal
from surefit._execution.limits import usable_cores
from surefit._execution.trial import Dataset
from surefit._export.columns import why_unreadable
from surefit._features.embedding import Embedder, embed, plan_embedders
from surefit._features.survey import survey
from surefit._finding import Finding
from surefit._models.base import ProblemShape, Task
from surefit._models.devices import resolve_device
from surefit._options.converters import OwnFolds
from surefit._pipeline.own_folds import own_folds
from surefit._pipeline.read import Problem
from surefit._schema.columns import Column, Rows
from surefit._schema.encoding import to_rows
from surefit._schema.kinds import infer_columns
from surefit._search.budget import fold_counts
from surefit._splits import (
    FEWEST_TEST_ROWS,
    FEWEST_TRAINING_ROWS,
    Folds,
    default_test_size,
    make_folds,
    set_aside,
)
from surefit._utils.arrays import Ints
from surefit._utils.errors import SurefitError, quoted, warn
from surefit._utils.privacy import FEWEST_SHARING


@dataclass(frozen=True, eq=False)
class TrainingData:
    columns: tuple[Column, ...]
    embedders: tuple[Embedder, ...]
    train: LabelledRows
    dataset: Dataset
    findings: tuple[Finding, ...]


@dataclass(frozen=True, eq=False)
class Inputs:
    """The training rows' input columns, typed and encoded."""

    columns: tuple[Column, ...]
    embedders: tuple[Embedder, ...]
    positions: Ints
    rows: Rows
    notes: tuple[Finding, ...]
    fewest_sharing: int


def split_rows(*problems: Problem) -> tuple[Labels, Labels | None]:
    """The training rows, and the test rows where they come from this table.

    Several targets get one split of the rows that have any of them, at the largest share that any
    would ask for. Its labels only place the rows: `labelled_among` gives each target's own.
    """
    validation, labels = problems[0].config.validation, _with_any_target(problems)
    if validation.protocol == "bbc" or not isinstance(validation.test, float | None):
        return labels, None
    size = round((validation.test or max(map(_default_share, problems))) * len(labels))
    train, test = set_aside(len(labels), size, labels.structure, validation.seed)
    return labels.take(train), labels.take(test)


def _default_share(problem: Problem) -> float:
    labels = problem.labels
    counts = np.bincount(labels.y) if problem.target.classes else np.empty(0, dtype=int)
    return default_test_size(len(labels), counts, labels.structure) / len(labels)


def _with_any_target(problems: Sequence[Problem]) -> Labels:
    first, *others = problems
    if not others:
        return first.labels
    marks = np.full(first.table.frame.height, np.nan)
    for problem in problems:
        marks[problem.labels.positions] = 0
    gap = first.labels.structure.gap
    return make_labels(marks, first.table.frame, first.target, first.framing, gap)[0]


def labelled_among(problem: Problem, rows: Labels, side: Literal["training", "test"]) -> Labels:
    """Those rows of one side of the split that have this target."""
    own = problem.labels.take(np.flatnonzero(np.isin(problem.labels.positions, rows.positions)))
    fewest = FEWEST_TEST_ROWS if side == "test" else FEWEST_TRAINING_ROWS
    if len(own) < fewest:
        raise SurefitError(
            f"Only {len(own)} of the {len(rows):,} {side} rows have a value of it, and at least "
            f"{fewest} are needed. Fit it by itself, or fill in more of its values."
        )
    return own


def _exportable(columns: Sequence[Column]) -> tuple[tuple[Column, ...], tuple[Finding, ...]]:
    notes = [
        Finding("not_exportable", column.name, f"{why}, so it was left out.")
        for column in columns
        if (why := why_unreadable(column))
    ]
    for note in notes:
        warn(note.message)
    return tuple(column for column in columns if not why_unreadable(column)), tuple(notes)


def encode_inputs(problem: Problem, positions: Ints) -> Inputs:
    fewest = 1 if problem.config.search.keep_rows else FEWEST_SHARING
    columns, notes = infer_columns(problem.table, problem.inputs, positions, problem.types, fewest)
    if problem.config.search.export:
        columns, left_out = _exportable(columns)
        notes += left_out
    if name := problem.framing.exposure:
        columns += (Column(name, "number", (), "the exposure", problem.table.spellings[name]),)
    embedders = plan_embedders(columns, problem.config.media)
    rows = embed(to_rows(problem.table, columns, positions), columns, embedders)
    return Inputs(columns, embedders, positions, rows, tuple(notes), fewest)


def prepare_training_data(
    problem: Problem, train: Labels, journal: Journal | None = None, inputs: Inputs | None = None
) -> TrainingData:
    """`inputs` are those that several targets share, of at least the rows of `train`."""
    config, inputs = problem.config, inputs or encode_inputs(problem, train.positions)
    columns, rows = inputs.columns, inputs.rows
    if len(train) < len(rows):
        rows = rows.take(np.flatnonzero(np.isin(inputs.positions, train.positions)))
    features = columns[: -1 if problem.framing.exposure else None]
    _check_columns(problem, features, inputs.notes)
    of_features = dataclasses.replace(rows, values=rows.values[:, : len(features)])
    shape = _shape(problem, features, of_features, train)
    folds = _folds(problem, train, shape, journal)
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
        fewest_sharing=inputs.fewest_sharing,
        estimators=config.search.estimators,
        has_exposure=bool(problem.framing.exposure),
    )
    if journal:
        journal.bind(dataset)
    return TrainingData(columns, inputs.embedders, LabelledRows(rows, train), dataset, inputs.notes)


def _folds(problem: Problem, train: Labels, shape: ProblemShape, journal: Journal | None) -> Folds:
    config = problem.config
    count, used = config.validation.folds, None
    if isinstance(count, OwnFolds):
        return own_folds(problem, train, count)
    if count is None:
        budget = float("inf") if config.search.trials else config.search.budget
        # Each quantile's search has only a part of the time.
        budget /= 3 if problem.framing.quantiles else 1
        counts = fold_counts(shape, budget * (config.compute.jobs or usable_cores()))
        count, used = journal.remember("folds", counts) if journal else counts
    if (config.validation.repeats or 1) > 1 or config.choose in ("one_se", "quantile"):
        # These compare or average whole rounds of folds.
        used = None
    return make_folds(train.y, train.structure, count, config.validation.seed, used)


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
        loss=problem.metric.training_loss,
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
