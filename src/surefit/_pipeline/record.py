"""Gathering what a finished run leaves."""

import dataclasses
import math
import platform
import time
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cache
from importlib.metadata import PackageNotFoundError, version

import numpy as np

from surefit import __version__
from surefit._checks.privacy import without_cells
from surefit._checks.problems import find_problems
from surefit._checks.profile import Profile, profile_table
from surefit._checks.segments import Segment, worst_segments
from surefit._checks.statistics import draw
from surefit._evaluation.labelled import LabelledRows
from surefit._explain.importance import FEWEST_HELD_OUT, FEWEST_ROWS, Evidence, measure_importance
from surefit._explain.probing import Probe
from surefit._finding import Finding
from surefit._models.predictors import ErrorScale, Predictor, RowPredictor
from surefit._pipeline.measure import Measurement, training_bound
from surefit._pipeline.read import Problem
from surefit._pipeline.select import SelectedModel
from surefit._pipeline.split import TrainingData, interval_range
from surefit._record.reference import summarise_reference
from surefit._record.run import HeldOutPredictions, Importance, Provenance, RowSample, Run, Split
from surefit._record.summaries import Marginals, pool_test, summarise_rows
from surefit._schema.columns import Rows
from surefit._search.budget import SearchPlan
from surefit._utils.arrays import Floats, Ints
from surefit.stats._conformal import Conformal, calibrate_intervals, calibrate_sets
from surefit.stats._metrics import get_metric

# Of the budget: what it may take, and how far past the end it may run.
SHARE, OVERRUN = 0.03, 0.02
MOST_SECONDS, SECONDS_UNDER_TRIALS = 5.0, 1.0
MOST_ROWS, FEWEST_TEST_ROWS = 1_000, 10
# Shuffles stop at this many predictions for a column: more would hardly narrow its interval.
MOST_PREDICTIONS = 2_000
# The block that carries each row's fold through the shuffles.
_FOLD = "fold"
LIBRARIES = ("numpy", "scipy", "scikit-learn", "polars", "lightgbm", "xgboost", "xgboost-cpu")
OPTIONAL_LIBRARIES = ("catboost", "torch")
MOST_SAMPLED_ROWS = 1_000
MOST_SAMPLED_CELLS = 500_000
MOST_TESTED_CELLS = 200_000


# Importance, measured at the end of a fit, while rows that the model never saw are at hand.


def held_out_importance(
    run: Run, training_data: TrainingData, selected: SelectedModel, test: LabelledRows | None
) -> Importance | None:
    """On the test rows or, where they are few, out of fold. None if time does not allow it."""
    plan, folds = selected.plan, training_data.dataset.folds
    seconds = _seconds(plan)
    if seconds <= 0 or not run.columns:
        return None
    deadline = math.inf if plan.trials else time.monotonic() + seconds
    tested = len(test.labels) if test else 0
    # Under leave-one-out no fold's model is kept.
    if tested < min(FEWEST_HELD_OUT, len(selected.scored)) and not folds.leave_one_out:
        by_fold = _ByFold(tuple(_fold_predictors(selected, folds.used)))
        probe, evidence = Probe(run, by_fold), _out_of_fold(training_data, selected)
        models = dict.fromkeys(selected.selection.weights, 1)
    elif test and tested >= FEWEST_TEST_ROWS:
        is_twin = run.split.protocol == "refit"
        remark = "It is that of the model trained without them." if is_twin else ""
        probe, evidence = Probe.of(run), _evidence(test, "test row", remark)
        models = {attempt: len(each) for attempt, each in selected.selection.models.items()}
    else:
        return None
    if not plan.trials:
        timed = sum(count * attempt.batch_seconds for attempt, count in models.items())
        probe = dataclasses.replace(probe, least_row_seconds=timed)
        if probe.affordable_rows(seconds) < FEWEST_ROWS * (1 + min(len(run.columns), 5)):
            return None
    # A quarter of the time is for scoring the predictions.
    found = measure_importance(probe, evidence, 0.75 * seconds, deadline, MOST_PREDICTIONS)
    return found if found.table else None


def _seconds(plan: SearchPlan) -> float:
    if plan.trials:
        return SECONDS_UNDER_TRIALS
    spare = plan.left() + OVERRUN * plan.budget + 0.3
    return min(SHARE * plan.budget + 0.2, MOST_SECONDS, spare)


def _evidence(labelled: LabelledRows, noun: str, remark: str) -> Evidence:
    some = draw(len(labelled.labels), MOST_ROWS)
    labels = labelled.labels.take(some)
    sample = RowSample(labelled.rows.take(some), labels.y, labels.weight)
    return Evidence(sample, noun, labels.structure.group, remark, is_prepared=True)


def _out_of_fold(training_data: TrainingData, selected: SelectedModel) -> Evidence:
    train, some = training_data.train, selected.scored[draw(len(selected.scored), MOST_ROWS)]
    rows = train.rows.take(some)
    blocks = {**rows.blocks, _FOLD: training_data.dataset.folds.assignment(0)[some]}
    labelled = LabelledRows(Rows(rows.values, rows.texts, blocks), train.labels.take(some))
    remark = "Each was predicted by the models of cross-validation that had not trained on it."
    return _evidence(labelled, "out-of-fold row", remark)


def _fold_predictors(selected: SelectedModel, folds: int) -> Iterator[RowPredictor]:
    for fold in range(folds):
        selection = dataclasses.replace(selected.selection)
        selection.models = {each: [each.scored.predictors[fold]] for each in selection.weights}
        yield selection.predictor()


@dataclass(frozen=True)
class _ByFold(RowPredictor):
    """Gives each row to the predictor of its own fold."""

    predictors: tuple[RowPredictor, ...]

    def predict(self, rows: Rows) -> Floats:
        folds = rows.blocks[_FOLD]
        places = [np.flatnonzero(folds == fold) for fold in np.unique(folds)]
        parts = [self.predictors[folds[own[0]]].predict(rows.take(own)) for own in places]
        return np.concatenate(parts)[np.argsort(np.concatenate(places))]

    def cores(self) -> Iterator[Predictor]:
        return self.predictors[0].cores()

    def compact(self) -> RowPredictor:
        return self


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
