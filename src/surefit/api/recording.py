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
from surefit.api.labelled import LabelledRows
from surefit.api.material import TrainingData
from surefit.api.study import Problem
from surefit.api.target_range import interval_range
from surefit.api.testing import Measurement
from surefit.api.training import SelectedModel
from surefit.api.training_bound import training_bound
from surefit.arrays import Ints
from surefit.explain.importance import FEWEST_HELD_OUT
from surefit.findings.checks import find_problems
from surefit.findings.discretion import without_cells
from surefit.findings.finding import Finding
from surefit.findings.profile import Profile, profile_table
from surefit.findings.segments import Segment, worst_segments
from surefit.predictors.spread import ErrorScale
from surefit.record.marginals import Marginals, summarise_rows
from surefit.record.pooled_test import pool_test
from surefit.record.reference import summarise_reference
from surefit.record.run import HeldOutPredictions, Provenance, RowSample, Run, Split
from surefit.stats.conformal import Conformal, calibrate_intervals, calibrate_sets
from surefit.stats.metrics import get_metric
from surefit.tables.rows import Rows

LIBRARIES = ("numpy", "scipy", "scikit-learn", "polars", "lightgbm", "xgboost", "xgboost-cpu")
OPTIONAL_LIBRARIES = ("catboost", "torch")
MOST_SAMPLED_ROWS = 1_000
MOST_SAMPLED_CELLS = 500_000
MOST_TESTED_CELLS = 200_000


@dataclass(frozen=True, eq=False)
class DataSummary:
    """What can be said of the data before the search, while the workers start."""

    findings: tuple[Finding, ...]
    profile: Profile
    # None where the model keeps rows.
    marginals: Marginals | None
    versions: dict[str, str]
    # Of the table as it was read.
    rows: int
    columns: int


def describe_data(problem: Problem, training_data: TrainingData) -> DataSummary:
    columns, rows, y = training_data.columns, training_data.train.rows, training_data.train.labels.y
    grouped, ordered = problem.framing.group is not None, problem.framing.order_by is not None
    problems = find_problems(columns, rows, problem.target, y, grouped=grouped, ordered=ordered)
    findings = (*problems, *training_data.findings, *problem.findings)
    keeps_rows = problem.config.search.keep_rows
    profile = profile_table(columns, rows, problem.target, y, rounded=not keeps_rows)
    marginals = None if keeps_rows else summarise_rows(columns, rows, profile)
    return DataSummary(findings, profile, marginals, _versions(), *problem.table.frame.shape)


def record_run(
    problem: Problem,
    training_data: TrainingData,
    description: DataSummary,
    selected: SelectedModel,
    error_scale: ErrorScale | None,
    measurement: Measurement,
    data_fingerprint: str,
) -> Run:
    config, outcomes = problem.config, measurement.outcomes
    is_tested = config.validation.protocol != "bbc"
    is_holdout = config.validation.protocol == "holdout"
    kept = _drawn(len(outcomes), MOST_TESTED_CELLS // outcomes.predicted.shape[1])
    some = outcomes.take(kept)
    reading = dataclasses.asdict(config.reading)
    keeps_rows, findings = config.search.keep_rows, (*description.findings, *measurement.findings)
    run = Run(
        target=problem.target,
        columns=training_data.columns,
        embedders=training_data.embedders,
        predictor=selected.predictor,
        decision=selected.decision,
        framing=problem.framing,
        risks=measurement.risks,
        baseline_risks=measurement.baseline_risks,
        baseline_outputs=measurement.baseline_outputs,
        split=_split(problem, training_data, measurement, description.rows),
        search=selected.log,
        findings=findings if keeps_rows else without_cells(findings, problem.target.name),
        profile=description.profile,
        reference=summarise_reference(
            training_data.columns, training_data.train.rows, outcomes.predicted
        ),
        conformal=_conformal(problem, selected, measurement, error_scale),
        spread=error_scale,
        tested=HeldOutPredictions(some.truth, some.predicted, some.weight)
        if is_tested and keeps_rows
        else None,
        pooled_test=pool_test(some) if is_tested and not keeps_rows else None,
        marginals=description.marginals,
        novel_risk=measurement.novel_risk,
        segments=_segments(problem, training_data, selected, measurement),
        sample=_sample(training_data.train) if keeps_rows else None,
        held_out=_sample(measurement.on) if keeps_rows and is_holdout else None,
        training_bound=training_bound(training_data.dataset, selected, problem.framing.level),
        reading={name: value for name, value in reading.items() if value is not None},
        provenance=Provenance(
            source=problem.table.name,
            rows=description.rows,
            columns=description.columns,
            fingerprint=data_fingerprint,
            options=config.given,
            seed=config.validation.seed,
            versions=description.versions,
            created=datetime.now(UTC).isoformat(timespec="seconds"),
            seconds=selected.plan.elapsed(),
        ),
    )
    if run.held_out is not None and len(run.held_out.y) >= FEWEST_HELD_OUT:
        return run
    importance = held_out_importance(
        run, training_data, selected, measurement.on if is_tested else None
    )
    provenance = dataclasses.replace(run.provenance, seconds=selected.plan.elapsed())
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


def _split(
    problem: Problem, training_data: TrainingData, measurement: Measurement, rows: int
) -> Split:
    validation, folds = problem.config.validation, training_data.dataset.folds
    from_the_table = validation.protocol != "bbc" and isinstance(validation.test, float | None)
    test_rows = np.sort(measurement.on.labels.positions[: None if from_the_table else 0])
    train_rows = len(training_data.train.labels)
    return Split(
        protocol=validation.protocol,
        train_rows=train_rows,
        test_rows=test_rows
        if problem.table.positions is None
        else problem.table.positions[test_rows],
        gap_rows=len(problem.labels) - train_rows - len(test_rows),
        unused_rows=rows - len(problem.labels),
        folds=folds.count,
        folds_used=folds.used,
    )


def _conformal(
    problem: Problem,
    selected: SelectedModel,
    measurement: Measurement,
    error_scale: ErrorScale | None,
) -> Conformal:
    outcomes = measurement.outcomes
    if outcomes.classes:
        return calibrate_sets(outcomes.truth, outcomes.predicted, outcomes.row_weights())
    widths = error_scale.widths(measurement.on.rows, outcomes.predicted) if error_scale else None
    is_given = problem.config.problem.bounds is not None
    bounds = interval_range(selected.selection.clip, outcomes.truth, is_given)
    return calibrate_intervals(
        outcomes.truth, outcomes.predicted, widths, outcomes.row_weights(), bounds
    )


def _segments(
    problem: Problem, training_data: TrainingData, selected: SelectedModel, measurement: Measurement
) -> tuple[Segment, ...]:
    metric = problem.metric
    if problem.framing.custom_metric:
        metric = get_metric("log_loss" if problem.target.classes else "rmse")
    out_of_fold = problem.outcomes(
        training_data.train.labels.take(selected.scored), selected.outputs
    )
    losses = np.full(len(training_data.train.rows), np.nan)
    losses[selected.scored] = metric.losses(
        selected.decision.applied(out_of_fold) if selected.decision else out_of_fold
    )
    is_tested, outcomes = problem.config.validation.protocol != "bbc", measurement.outcomes
    return worst_segments(
        training_data.columns,
        training_data.train.rows,
        losses,
        measurement.on.rows if is_tested else None,
        metric.losses(outcomes) if is_tested else None,
        problem.framing.level,
        test_group=outcomes.units if is_tested else None,
        train_weight=training_data.train.labels.weight,
        test_weight=outcomes.weight if is_tested else None,
    )


def _sample(labelled: LabelledRows) -> RowSample:
    rows, labels = labelled.rows, labelled.labels
    most = min(MOST_SAMPLED_ROWS, max(100, MOST_SAMPLED_CELLS // max(1, rows.values.shape[1])))
    kept = _drawn(len(rows), most)
    weight = None if labels.weight is None else labels.weight[kept]
    return RowSample(Rows(rows.values, rows.texts).take(kept), labels.y[kept], weight)
