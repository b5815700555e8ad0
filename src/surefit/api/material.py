"""What is learnt from the training rows before any method is tried: columns, shape and folds."""

import dataclasses
from dataclasses import dataclass

import numpy as np

from surefit.api.labelled import Labelled, Labels
from surefit.api.study import Study
from surefit.errors import SurefitError, warn
from surefit.execution.dataset import Dataset
from surefit.execution.journal import Journal
from surefit.execution.limits import usable_cores
from surefit.features.embedding import Embedder, embed, plan_embedders
from surefit.features.survey import survey
from surefit.findings.finding import Finding
from surefit.methods.devices import resolve_device
from surefit.methods.shape import Shape, Task
from surefit.search.plan import fold_counts
from surefit.tables.columns import FEWEST_SHARING, Column
from surefit.tables.encoding import to_rows
from surefit.tables.notes import Note
from surefit.tables.roles import infer_columns
from surefit.tables.rows import Rows
from surefit.validation.folds import make_folds


@dataclass(frozen=True, eq=False)
class Material:
    columns: tuple[Column, ...]
    embedders: tuple[Embedder, ...]
    train: Labelled
    dataset: Dataset
    findings: tuple[Finding, ...]


def prepare(study: Study, train: Labels, journal: Journal | None = None) -> Material:
    request = study.request
    fewest = 1 if request.search.keep_rows else FEWEST_SHARING
    columns, notes = infer_columns(study.table, study.inputs, train.positions, study.types, fewest)
    _check_columns(study, columns, notes)
    embedders = plan_embedders(columns, request.media)
    rows = embed(to_rows(study.table, columns, train.positions), columns, embedders)
    shape = _shape(study, columns, rows, train)
    count, used = request.validation.folds, None
    if count is None:
        budget = float("inf") if request.search.trials else request.search.budget
        counts = fold_counts(shape, budget * (request.compute.jobs or usable_cores()))
        count, used = journal.remember("folds", counts) if journal else counts
    if (request.validation.repeats or 1) > 1 or request.choose in ("one_se", "quantile"):
        # These compare or average whole rounds of folds.
        used = None
    folds = make_folds(train.y, train.structure, count, request.validation.seed, used)
    dataset = Dataset(
        columns=columns,
        rows=rows,
        y=train.y,
        weight=train.weight,
        folds=folds,
        shape=dataclasses.replace(shape, rows=len(folds.train(0)), positive=study.framing.positive),
        priors=study.framing.priors,
        # Methods count the second class as the one that rises.
        monotone={
            name: way if study.framing.positive else -way for name, way in study.monotone.items()
        },
        resample=request.validation.resample,
        device=resolve_device(request.compute.device),
        may_stop_early=request.validation.protocol != "bbc",
        fewest_sharing=fewest,
    )
    if journal:
        journal.bind(dataset)
    findings = tuple(Finding(note.kind, note.column, note.message) for note in notes)
    return Material(columns, embedders, Labelled(rows, train), dataset, findings)


def _shape(study: Study, columns: tuple[Column, ...], rows: Rows, train: Labels) -> Shape:
    classes, y = len(study.target.classes), train.y
    task: Task = "regression" if not classes else "binary" if classes == 2 else "multiclass"
    with np.errstate(all="ignore"):
        skew = 0.0 if classes else np.nan_to_num(np.mean(((y - y.mean()) / y.std()) ** 3))
    return Shape(
        task=task,
        rows=len(y),
        classes=classes,
        metric=study.metric.name,
        target_nonnegative=bool(not classes and y.min() >= 0),
        target_skew=float(skew),
        **survey(columns, rows, study.request.media),
    )


def _check_columns(study: Study, columns: tuple[Column, ...], notes: tuple[Note, ...]) -> None:
    kinds = {column.name: column.kind for column in columns}
    for name in study.monotone:
        if kinds.get(name) not in ("number", "date"):
            state = f"a {kinds[name]} column" if name in kinds else "not among the model's inputs"
            raise SurefitError(
                f'monotone needs a number or a date, and "{name}" is {state}. Take it out of '
                "monotone, or set its type with types."
            )
    if study.monotone and len(study.target.classes) > 2:
        raise SurefitError("monotone has no meaning with more than two classes. Leave it out.")
    if not study.target.classes and study.request.validation.resample not in ("auto", "none"):
        raise SurefitError("resample balances classes, and this is a regression. Leave it out.")
    if not columns:
        rare = next((note.message for note in notes if note.kind == "rare_levels"), None)
        if rare:
            warn(f"No column can be used, so the model is only the baseline. {rare}")
        else:
            warn("No column varies in the training rows, so the model is only the baseline.")
