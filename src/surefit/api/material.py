"""What is learnt from the training rows before any method is tried: columns, shape and folds."""

import dataclasses
from dataclasses import dataclass

import numpy as np

from surefit.api.labelled import LabelledRows, Labels
from surefit.api.study import Problem
from surefit.errors import SurefitError, warn
from surefit.execution.dataset import Dataset
from surefit.execution.journal import Journal
from surefit.execution.limits import usable_cores
from surefit.features.embedding import Embedder, embed, plan_embedders
from surefit.features.survey import survey
from surefit.findings.finding import Finding
from surefit.methods.devices import resolve_device
from surefit.methods.shape import ProblemShape, Task
from surefit.search.plan import fold_counts
from surefit.tables.columns import FEWEST_SHARING, Column
from surefit.tables.encoding import to_rows
from surefit.tables.notes import Note
from surefit.tables.roles import infer_columns
from surefit.tables.rows import Rows
from surefit.validation.folds import make_folds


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
    findings = tuple(Finding(note.kind, note.column, note.message) for note in notes)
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


def _check_columns(problem: Problem, columns: tuple[Column, ...], notes: tuple[Note, ...]) -> None:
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
