"""Gathering what a finished run leaves."""

import dataclasses
import platform
from datetime import UTC, datetime
from functools import cache
from importlib.metadata import PackageNotFoundError, version

import numpy as np

from surefit import __version__
from surefit._checks.privacy import without_cells
from surefit._checks.segments import Segment, worst_segments
from surefit._checks.statistics import draw, sample_size
from surefit._evaluation.labelled import LabelledRows
from surefit._evaluation.overlap import remembering
from surefit._models.predictors import ErrorScale
from surefit._models.unsupervised.predictors import Novelty
from surefit._models.unsupervised.solvers.novelty import fit_novelty
from surefit._models.unsupervised.solvers.space import width_of
from surefit._pipeline.assess import Assessment
from surefit._pipeline.check import DataSummary
from surefit._pipeline.importance import held_out_importance
from surefit._pipeline.inference import infer_coefficients
from surefit._pipeline.margins import rademacher_bound, support_rows
from surefit._pipeline.measure import Measurement, training_bound
from surefit._pipeline.read import Problem, Source
from surefit._pipeline.select import SelectedModel
from surefit._pipeline.split import TrainingData
from surefit._pipeline.target_range import interval_range
from surefit._record.cutoffs import tabulate_cutoffs
from surefit._record.pooled_test import pool_test
from surefit._record.reference import summarise_reference
from surefit._record.run import (
    HeldOutPredictions,
    Provenance,
    RowSample,
    Run,
    Split,
    UseRisk,
)
from surefit._record.unsaved import OutOfFold
from surefit._schema.columns import Rows
from surefit._search.error_scale import fit_error_scale
from surefit._utils.arrays import Ints
from surefit.stats._conformal import Conformal, calibrate_intervals, calibrate_sets
from surefit.stats._metrics import default_metric, get_metric
from surefit.stats._outcomes import NEW_GROUPS, Outcomes

LIBRARIES = ("numpy", "scipy", "scikit-learn", "polars", "lightgbm", "xgboost", "xgboost-cpu")
OPTIONAL_LIBRARIES = ("catboost", "torch")
MOST_SAMPLED_ROWS = 1_000
MOST_SAMPLED_CELLS = 500_000
MOST_TESTED_CELLS = 200_000
NOVELTY_ROWS, NOVELTY_CELLS = 2_000, 3_000


def record_run(
    source: Source,
    problem: Problem,
    training_data: TrainingData,
    description: DataSummary,
    selected: SelectedModel,
    assessment: Assessment,
) -> Run:
    config, measurement, stated = problem.config, assessment.tested, assessment.stated
    outcomes, dataset = stated.outcomes, training_data.dataset
    is_tested = config.validation.protocol != "bbc"
    is_holdout = config.validation.protocol == "holdout"
    error_scale = None
    if not problem.target.classes:
        # Out of fold, errors are small wherever the subject is known, which no new subject is.
        on_new_subjects = stated is not measurement and stated is assessment.by_use.get(NEW_GROUPS)
        by_columns = is_tested and not on_new_subjects
        error_scale = fit_error_scale(
            dataset, selected.scored, selected.outputs, selected.plan.seed, by_columns
        )
    kept = np.sort(draw(len(outcomes), MOST_TESTED_CELLS // outcomes.predicted.shape[1]))
    some = outcomes.take(kept)
    reading = dataclasses.asdict(dataclasses.replace(config.reading, table=None, query=None))
    keeps_rows, findings = config.search.keep_rows, (*description.findings, *assessment.findings)
    out_of_fold = problem.outcomes(
        training_data.train.labels.take(selected.scored), selected.outputs
    )
    by_group = assessment.by_use[NEW_GROUPS].on if NEW_GROUPS in assessment.columns else None
    group = (by_group or training_data.train).labels.structure.group
    threshold = selected.decision.threshold if selected.decision else None
    has_bounds, level = not (assessment.columns or assessment.refitted), problem.framing.level
    run = Run(
        target=problem.target,
        columns=training_data.columns,
        embedders=training_data.embedders,
        predictor=selected.predictor,
        decision=selected.decision,
        framing=problem.framing,
        risks=stated.risks,
        baseline_risks=stated.baseline_risks,
        gain=stated.gain,
        uses=tuple(
            UseRisk(use, assessment.columns.get(use), each.risks[problem.metric.name])
            for use, each in assessment.by_use.items()
        ),
        baseline_outputs=measurement.baseline_outputs,
        split=_split(problem, training_data, assessment, source.rows),
        search=selected.log,
        findings=findings if keeps_rows else without_cells(findings),
        profile=description.profile,
        reference=summarise_reference(
            training_data.columns,
            training_data.train.rows,
            measurement.outcomes.predicted,
            group,
            None if stated is measurement else outcomes.predicted,
        ),
        conformal=_conformal(problem, selected, stated, error_scale),
        spread=error_scale,
        tested=HeldOutPredictions(some.truth, some.predicted, some.weight)
        if is_tested and keeps_rows
        else None,
        pooled_test=pool_test(some) if is_tested and not keeps_rows else None,
        marginals=description.marginals,
        novel_risk=measurement.novel_risk,
        segments=_segments(problem, training_data, selected, out_of_fold, measurement),
        cutoffs=tabulate_cutoffs(out_of_fold, threshold),
        sample=_sample(training_data.train) if keeps_rows else None,
        held_out=_sample(measurement.on) if keeps_rows and is_holdout else None,
        training_bound=training_bound(dataset, selected, level) if has_bounds else None,
        margin_bound=rademacher_bound(dataset, selected, level) if has_bounds else None,
        support=None
        if assessment.refitted
        else support_rows(dataset, selected, _input_positions(problem, training_data)),
        quantiles=assessment.quantiles,
        shares_under=_shares_under(outcomes),
        novelty=_novelty(training_data, measurement.on.rows if is_tested else None),
        reading={name: value for name, value in reading.items() if value is not None},
        provenance=Provenance(
            source=problem.table.name,
            rows=source.rows,
            columns=source.columns,
            fingerprint=source.fingerprint,
            options=config.given,
            seed=config.validation.seed,
            versions=_versions(),
            created=datetime.now(UTC).isoformat(timespec="seconds"),
            seconds=0.0,
            targets=problem.targets if len(problem.targets) > 1 else (),
        ),
    )
    test = measurement.on if is_tested else None
    importance = held_out_importance(run, training_data, selected, test)
    run = dataclasses.replace(
        run,
        predictor=assessment.refitted or selected.predictor,
        importance=importance,
        inference=infer_coefficients(run, training_data.train, selected, assessment),
        provenance=dataclasses.replace(run.provenance, seconds=selected.plan.elapsed()),
    )
    return remembering(run, training_data.train, *[measurement.on] * bool(assessment.refitted))


def out_of_fold(
    problem: Problem, training_data: TrainingData, selected: SelectedModel
) -> OutOfFold:
    folds = training_data.dataset.folds.assignment(0)[selected.scored]
    return OutOfFold(
        _input_positions(problem, training_data), selected.scored, folds, selected.outputs
    )


def _input_positions(problem: Problem, training_data: TrainingData) -> Ints:
    positions, in_input = training_data.train.labels.positions, problem.table.positions
    return positions if in_input is None else in_input[positions]


@cache
def _versions() -> dict[str, str]:
    versions = {"surefit": __version__, "python": platform.python_version()}
    for library in (*LIBRARIES, *OPTIONAL_LIBRARIES):
        try:
            versions[library] = version(library)
        except PackageNotFoundError:
            continue
    return versions


def _split(
    problem: Problem, training_data: TrainingData, assessment: Assessment, rows: int
) -> Split:
    validation, folds = problem.config.validation, training_data.dataset.folds
    from_the_table = validation.protocol != "bbc" and isinstance(validation.test, float | None)
    test_rows = np.sort(assessment.tested.on.labels.positions[: None if from_the_table else 0])
    train_rows = len(training_data.train.labels)
    missed_refit = validation.protocol == "refit" and assessment.refitted is None
    return Split(
        protocol="holdout" if missed_refit else validation.protocol,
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


def _shares_under(outcomes: Outcomes) -> tuple[float, ...]:
    if outcomes.quantile_gaps is None:
        return ()
    residuals = outcomes.truth[:, np.newaxis] - outcomes.predicted
    return tuple((outcomes.row_shares() @ (residuals <= outcomes.quantile_gaps)).tolist())


def _novelty(training_data: TrainingData, test: Rows | None) -> Novelty | None:
    """Calibrated on the test rows or, without any, on training rows that did not shape it."""
    columns, train = training_data.columns, training_data.train.rows
    train, most = Rows(train.values, train.texts), sample_size(width_of(columns), NOVELTY_ROWS)
    if test is None:
        shaping, held = map(train.take, np.array_split(draw(len(train), 2 * most), 2))
    else:
        shaping, held = train.take(draw(len(train), most)), test.take(draw(len(test), most))
    return fit_novelty(columns, shaping, held, NOVELTY_CELLS)


def _segments(
    problem: Problem,
    training_data: TrainingData,
    selected: SelectedModel,
    out_of_fold: Outcomes,
    measurement: Measurement,
) -> tuple[Segment, ...]:
    metric = get_metric("mae") if problem.framing.quantiles else problem.metric
    if problem.framing.custom_metric:
        metric = default_metric(bool(problem.target.classes))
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
    kept = np.sort(draw(len(rows), most))
    weight = None if labels.weight is None else labels.weight[kept]
    return RowSample(Rows(rows.values, rows.texts).take(kept), labels.y[kept], weight)
