"""One more batch: score it, learn it, and bring along all that describes the model."""

import dataclasses
from collections.abc import Mapping
from typing import Any

import numpy as np

from surefit._evaluation.given_rows import read_to_score
from surefit._evaluation.labelled import outcomes_of
from surefit._evaluation.risks import metrics_for
from surefit._explain.background import usual_rows
from surefit._explain.batch_check import Expectations
from surefit._features.embedding import embed
from surefit._models.registry import METHOD_NAMES
from surefit._models.updating import UPDATABLE, NewRows, updated
from surefit._record.reference import (
    DriftReference,
    Histograms,
    column_quantities,
    output_quantities,
)
from surefit._record.run import Run
from surefit._record.sketch import row_keys, sketch_of
from surefit._record.updates import Updates
from surefit._schema.columns import Rows
from surefit._utils.arrays import Floats, Ints
from surefit._utils.errors import SurefitError, quoted
from surefit._utils.formatting import counted
from surefit._utils.privacy import FEWEST_SHARING
from surefit.stats._conformal import Conformal, calibrate_intervals, calibrate_sets
from surefit.stats._decisions import plug_in_decision
from surefit.stats._metrics import Metric
from surefit.stats._outcomes import Outcomes
from surefit.stats._risk import Risk
from surefit.stats._running import RunningTotal

REMEMBERED_BATCHES = 100
# Older conformal scores are thinned to make up this number, so that the latest count the most.
CONFORMAL_SCORES = 2_000
_REFIT = "Use refit on all the rows."
_OF_THE_FIT = "It was measured by the fit, before the model was updated."


def update(run: Run, source: Any, reading: Mapping[str, Any], allow_broken: bool) -> Run:
    _check_updatable(run)
    history = run.updates or _no_updates(run)
    batch, labels, caveat = read_to_score(run, source, reading)
    plain = batch.rows.take(labels.positions)
    keys = row_keys(run.columns, plain, labels.y)
    _check_batch(run, history, keys)
    Expectations(run).check(plain, allow_broken)

    rows = embed(plain, run.columns, run.embedders)
    outcomes = outcomes_of(labels, run.predictor.predict(rows), run.framing)
    outcomes = run.decision.applied(outcomes) if run.decision else outcomes
    weight = run.metric().training_loss.weights(labels.y, outcomes.row_weights())
    new = NewRows(
        rows,
        labels.y,
        np.ones(len(labels)) if weight is None else weight,
        embed(usual_rows(run), run.columns, run.embedders),
        history.fitted_rows + history.rows,
    )
    predictor = updated(run.predictor, new)
    history = _recorded(history, run, rows, outcomes, keys, caveat)
    risks = _running_risks(run, history, history.totals, outcomes)
    found, importance = run.found_use, run.importance
    if importance and not run.updates:
        importance = dataclasses.replace(importance, note=f"{importance.note} {_OF_THE_FIT}")
    return dataclasses.replace(
        run,
        predictor=predictor,
        updates=history,
        split=dataclasses.replace(run.split, protocol="updated"),
        risks=risks,
        baseline_risks=_running_risks(run, history, history.baseline_totals, outcomes),
        uses=(dataclasses.replace(found, risk=risks[run.framing.metric]),) if found else (),
        conformal=_recalibrated(run, rows, outcomes),
        reference=_reference(run, plain, predictor.predict(rows), new.earlier),
        importance=importance,
        # These described the predictor that was tested.
        tested_decision=None,
        gain=None,
        novel_risk=None,
        tested=None,
        pooled_test=None,
        held_out=None,
        segments=(),
        cutoffs=None,
        training_bound=None,
        margin_bound=None,
        inference=None,
        support=None,
    )


def _check_updatable(run: Run) -> None:
    methods, metric = list(run.search.shares()), run.metric()
    if not set(methods) & set(UPDATABLE):
        raise SurefitError(
            f"{quoted(methods)} cannot learn more without the old rows. {_REFIT} Linear models, "
            "naive Bayes, the perceptron, networks and boosters can be updated."
        )
    is_unfit = run.framing.custom_metric or metric.training_loss.level is not None
    obstacles = {
        "fairness": run.fairness,
        "an estimator of your own": set(methods) - set(METHOD_NAMES),
        "monotone": run.provenance.options.get("monotone"),
        f'the metric "{run.framing.metric}"': is_unfit,
    }
    for name in (name for name, applies in obstacles.items() if applies):
        raise SurefitError(
            f"The model was fitted with {name}, which update would not keep to. {_REFIT}"
        )


def _no_updates(run: Run) -> Updates:
    split = run.split
    learnt = split.train_rows + (run.test_risk.rows if split.protocol == "refit" else 0)
    unchanged = tuple(method for method in run.search.shares() if method not in UPDATABLE)
    return Updates(run.risk, learnt, unchanged)


def _check_batch(run: Run, history: Updates, keys: Ints) -> None:
    if len(keys) < FEWEST_SHARING and run.sample is None:
        raise SurefitError(
            f"With {counted(len(keys), 'labelled row')}, the model would give them away. Gather "
            f"{FEWEST_SHARING} or more, or fit with keep_rows=True."
        )
    if _checksum(keys) in history.checksums:
        raise SurefitError("The model has learnt this batch already. Give only new rows.")


def _checksum(keys: Ints) -> int:
    return int(keys.sum() >> np.uint64(32))


def _metrics(run: Run, outcomes: Outcomes) -> list[Metric]:
    """The chosen one, and those that can be summed over the rows of all batches."""
    chosen, *others = metrics_for(outcomes, run.metric())
    summed = [each for each in others if _is_summed(each) and each.name in run.risks]
    return list({each.name: each for each in (chosen, *summed, chosen.monitored)}.values())


def _is_summed(metric: Metric) -> bool:
    """Whether it is a mean of losses that each depend on one row alone."""
    return metric.monitored.name == metric.name


def _recorded(
    history: Updates, run: Run, rows: Rows, outcomes: Outcomes, keys: Ints, caveat: str
) -> Updates:
    exposure = rows.values[:, -1:] if run.framing.exposure else np.ones((len(rows), 1))
    constant = exposure * run.baseline_outputs
    baseline = dataclasses.replace(outcomes, predicted=constant, decided=None)
    baseline = plug_in_decision(baseline, run.metric()).applied(baseline)

    def added(totals: dict[str, RunningTotal], scored: Outcomes) -> dict[str, RunningTotal]:
        return {
            metric.name: totals.get(metric.name, RunningTotal()).add(metric, scored)
            for metric in _metrics(run, outcomes)
        }

    return dataclasses.replace(
        history,
        batches=history.batches + 1,
        rows=history.rows + len(outcomes),
        totals=added(history.totals, outcomes),
        baseline_totals=added(history.baseline_totals, baseline),
        caveats=tuple(dict.fromkeys(filter(None, (*history.caveats, caveat)))),
        checksums=(*history.checksums, _checksum(keys))[-REMEMBERED_BATCHES:],
        sketches=(*history.sketches, sketch_of(keys))[-REMEMBERED_BATCHES:],
    )


def _running_risks(
    run: Run, history: Updates, totals: dict[str, RunningTotal], outcomes: Outcomes
) -> dict[str, Risk]:
    whose = "the baseline's" if totals is history.baseline_totals else "the earlier predictors'"
    running = (
        f"Approximate interval for a running figure: {whose} mean risk on the batches so far, each "
        "scored before it was learnt; this predictor is itself untested"
    )
    risks = {}
    for metric in _metrics(run, outcomes):
        averaged = () if _is_summed(metric) else ("it is the mean of each batch's own figure",)
        claim = "; ".join([running, *averaged, *history.caveats]) + "."
        limits = metric.limits(outcomes)
        risks[metric.name] = totals[metric.name].risk(metric, limits, run.framing.level, claim)
    return risks


def _recalibrated(run: Run, rows: Rows, outcomes: Outcomes) -> Conformal:
    """With the batch's scores from before it was learnt."""
    old, weight = run.conformal, outcomes.row_weights()
    if outcomes.classes:
        new = calibrate_sets(outcomes.truth, outcomes.predicted, weight)
    else:
        widths = run.spread.widths(rows, outcomes.predicted) if run.spread else None
        bounds = (old.low, old.high)
        new = calibrate_intervals(outcomes.truth, outcomes.predicted, widths, weight, bounds)
    count = min(len(old.scores), max(0, CONFORMAL_SCORES - len(new.scores)))
    # Seeded anew each time: evenly spaced picks would keep the extremes for ever, or never.
    rng = np.random.default_rng(new.scores.view(np.uint64)[:8].tolist())
    kept = rng.permutation(len(old.scores))[:count]
    scores = np.append(old.scores[kept], new.scores)
    weights = np.append(_weights(old)[kept], _weights(new))
    order = np.lexsort((weights, scores))
    is_weighted = old.weights is not None or new.weights is not None
    return dataclasses.replace(
        old, scores=scores[order], weights=weights[order] if is_weighted else None
    )


def _weights(conformal: Conformal) -> Floats:
    return np.ones(len(conformal.scores)) if conformal.weights is None else conformal.weights


def _reference(run: Run, rows: Rows, outputs: Floats, earlier: float) -> DriftReference:
    """The batch joins what the monitor takes for usual, in the share that it has of all rows."""

    def joined(old: Histograms, quantities: list[tuple[Floats, bool]]) -> Histograms:
        new = np.reshape(
            [old.bincount(i, v) for i, (v, _) in enumerate(quantities)], old.counts.shape
        )
        # The old counts may be of a sample, and neither part may count for more rows than it has.
        rate = np.minimum(old.counts.sum(axis=1, keepdims=True) / earlier, 1)
        # Rounding at random keeps a small batch from vanishing.
        jitter = np.random.default_rng(int(earlier)).random(new.shape)
        return dataclasses.replace(old, counts=old.counts + (rate * new + jitter).astype(np.int32))

    reference, of_outputs = run.reference, list(output_quantities(outputs))
    return dataclasses.replace(
        reference,
        columns=joined(reference.columns, list(column_quantities(run.columns, rows))),
        outputs=joined(reference.outputs, of_outputs),
        stated_outputs=reference.stated_outputs and joined(reference.stated_outputs, of_outputs),
    )
