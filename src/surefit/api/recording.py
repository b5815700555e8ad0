"""Gathering what a finished run leaves."""

import dataclasses
import platform
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cache
from importlib.metadata import PackageNotFoundError, version

import numpy as np

from surefit import __version__
from surefit.api.held_out_importance import held_out_importance
from surefit.api.labelled import Labelled
from surefit.api.material import Material
from surefit.api.study import Study
from surefit.api.target_range import interval_range
from surefit.api.testing import Measurement
from surefit.api.training import Frozen
from surefit.api.training_bound import training_bound
from surefit.arrays import Ints
from surefit.explain.importance import FEWEST_HELD_OUT
from surefit.findings.checks import find_problems
from surefit.findings.discretion import without_cells
from surefit.findings.finding import Finding
from surefit.findings.profile import Profile, profile_table
from surefit.findings.segments import Segment, worst_segments
from surefit.predictors.spread import Spread
from surefit.record.marginals import Marginals, summarise_rows
from surefit.record.pooled_test import pool_test
from surefit.record.reference import summarise_reference
from surefit.record.run import Provenance, Run, Sample, Split, Tested
from surefit.stats.conformal import Conformal, calibrate_intervals, calibrate_sets
from surefit.stats.metrics import get_metric
from surefit.tables.rows import Rows

LIBRARIES = ("numpy", "scipy", "scikit-learn", "polars", "lightgbm", "xgboost", "xgboost-cpu")
OPTIONAL_LIBRARIES = ("catboost", "torch")
MOST_SAMPLED_ROWS = 1_000
MOST_SAMPLED_CELLS = 500_000
MOST_TESTED_CELLS = 200_000


@dataclass(frozen=True, eq=False)
class Description:
    """What can be said of the data before the search, while the workers start."""

    findings: tuple[Finding, ...]
    profile: Profile
    # None where the model keeps rows.
    marginals: Marginals | None
    versions: dict[str, str]
    # Of the table as it was read.
    rows: int
    columns: int


def describe(study: Study, material: Material) -> Description:
    columns, rows, y = material.columns, material.train.rows, material.train.labels.y
    grouped, ordered = study.framing.group is not None, study.framing.order_by is not None
    problems = find_problems(columns, rows, study.target, y, grouped=grouped, ordered=ordered)
    findings = (*problems, *material.findings, *study.findings)
    keeps_rows = study.request.search.keep_rows
    profile = profile_table(columns, rows, study.target, y, rounded=not keeps_rows)
    marginals = None if keeps_rows else summarise_rows(columns, rows, profile)
    return Description(findings, profile, marginals, _versions(), *study.table.frame.shape)


def record(
    study: Study,
    material: Material,
    description: Description,
    frozen: Frozen,
    spread: Spread | None,
    measurement: Measurement,
    data_fingerprint: str,
) -> Run:
    request, outcomes = study.request, measurement.outcomes
    is_tested = request.validation.protocol != "bbc"
    is_holdout = request.validation.protocol == "holdout"
    kept = _drawn(len(outcomes), MOST_TESTED_CELLS // outcomes.predicted.shape[1])
    some = outcomes.take(kept)
    reading = dataclasses.asdict(request.reading)
    keeps_rows, findings = request.search.keep_rows, (*description.findings, *measurement.findings)
    run = Run(
        target=study.target,
        columns=material.columns,
        embedders=material.embedders,
        predictor=frozen.predictor,
        decision=frozen.decision,
        framing=study.framing,
        risks=measurement.risks,
        baseline_risks=measurement.baseline_risks,
        baseline_outputs=measurement.baseline_outputs,
        split=_split(study, material, measurement, description.rows),
        search=frozen.log,
        findings=findings if keeps_rows else without_cells(findings, study.target.name),
        profile=description.profile,
        reference=summarise_reference(material.columns, material.train.rows, outcomes.predicted),
        conformal=_conformal(study, frozen, measurement, spread),
        spread=spread,
        tested=Tested(some.truth, some.predicted, some.weight)
        if is_tested and keeps_rows
        else None,
        pooled_test=pool_test(some) if is_tested and not keeps_rows else None,
        marginals=description.marginals,
        novel_risk=measurement.novel_risk,
        segments=_segments(study, material, frozen, measurement),
        sample=_sample(material.train) if keeps_rows else None,
        held_out=_sample(measurement.on) if keeps_rows and is_holdout else None,
        training_bound=training_bound(material.dataset, frozen, study.framing.level),
        reading={name: value for name, value in reading.items() if value is not None},
        provenance=Provenance(
            source=study.table.name,
            rows=description.rows,
            columns=description.columns,
            fingerprint=data_fingerprint,
            options=request.given,
            seed=request.validation.seed,
            versions=description.versions,
            created=datetime.now(UTC).isoformat(timespec="seconds"),
            seconds=frozen.plan.elapsed(),
        ),
    )
    if run.held_out is not None and len(run.held_out.y) >= FEWEST_HELD_OUT:
        return run
    importance = held_out_importance(run, material, frozen, measurement.on if is_tested else None)
    provenance = dataclasses.replace(run.provenance, seconds=frozen.plan.elapsed())
    return dataclasses.replace(run, importance=importance, provenance=provenance)


@cache
def _versions() -> dict[str, str]:
    versions = {"surefit": __version__, "python": platform.python_version()}
    for library in (*LIBRARIES, *OPTIONAL_LIBRARIES):
        try:
            versions[library] = version(library)
        except PackageNotFoundError:
            continue
    return versions


def _drawn(rows: int, most: int) -> Ints:
    return np.sort(np.random.default_rng(0).choice(rows, min(rows, most), replace=False))


def _split(study: Study, material: Material, measurement: Measurement, rows: int) -> Split:
    validation, folds = study.request.validation, material.dataset.folds
    from_the_table = validation.protocol != "bbc" and isinstance(validation.test, float | None)
    test_rows = np.sort(measurement.on.labels.positions[: None if from_the_table else 0])
    train_rows = len(material.train.labels)
    return Split(
        protocol=validation.protocol,
        train_rows=train_rows,
        test_rows=test_rows if study.table.positions is None else study.table.positions[test_rows],
        gap_rows=len(study.labels) - train_rows - len(test_rows),
        unused_rows=rows - len(study.labels),
        folds=folds.count,
        folds_used=folds.used,
    )


def _conformal(
    study: Study, frozen: Frozen, measurement: Measurement, spread: Spread | None
) -> Conformal:
    outcomes = measurement.outcomes
    if outcomes.classes:
        return calibrate_sets(outcomes.truth, outcomes.predicted, outcomes.row_weights())
    widths = spread.widths(measurement.on.rows, outcomes.predicted) if spread else None
    is_given = study.request.problem.bounds is not None
    bounds = interval_range(frozen.selection.clip, outcomes.truth, is_given)
    return calibrate_intervals(
        outcomes.truth, outcomes.predicted, widths, outcomes.row_weights(), bounds
    )


def _segments(
    study: Study, material: Material, frozen: Frozen, measurement: Measurement
) -> tuple[Segment, ...]:
    metric = study.metric
    if study.framing.custom_metric:
        metric = get_metric("log_loss" if study.target.classes else "rmse")
    out_of_fold = study.outcomes(material.train.labels.take(frozen.scored), frozen.outputs)
    losses = np.full(len(material.train.rows), np.nan)
    losses[frozen.scored] = metric.losses(
        frozen.decision.applied(out_of_fold) if frozen.decision else out_of_fold
    )
    is_tested, outcomes = study.request.validation.protocol != "bbc", measurement.outcomes
    return worst_segments(
        material.columns,
        material.train.rows,
        losses,
        measurement.on.rows if is_tested else None,
        metric.losses(outcomes) if is_tested else None,
        study.framing.level,
        test_group=outcomes.units if is_tested else None,
        train_weight=material.train.labels.weight,
        test_weight=outcomes.weight if is_tested else None,
    )


def _sample(labelled: Labelled) -> Sample:
    rows, labels = labelled.rows, labelled.labels
    most = min(MOST_SAMPLED_ROWS, max(100, MOST_SAMPLED_CELLS // max(1, rows.values.shape[1])))
    kept = _drawn(len(rows), most)
    weight = None if labels.weight is None else labels.weight[kept]
    return Sample(Rows(rows.values, rows.texts).take(kept), labels.y[kept], weight)
