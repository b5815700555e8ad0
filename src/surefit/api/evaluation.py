"""A model's risk on new labelled rows."""

from collections.abc import Sequence
from typing import Any

from surefit.api.labelled import outcomes_of, read_labelled
from surefit.errors import warn
from surefit.options.reading import Reading
from surefit.record.run import Run
from surefit.stats.claims import cautions
from surefit.stats.metrics import Metric, applicable_metrics
from surefit.stats.outcomes import Outcomes
from surefit.stats.risk import Risk


def metrics_for(outcomes: Outcomes, chosen: Metric | None) -> list[Metric]:
    """The chosen metric first, then every other that applies."""
    others = [m for m in applicable_metrics(outcomes) if chosen is None or m.name != chosen.name]
    return [chosen, *others] if chosen else others


def risks_of(outcomes: Outcomes, metrics: Sequence[Metric], level: float) -> dict[str, Risk]:
    return {metric.name: metric.risk(outcomes, level) for metric in metrics}


def evaluate(run: Run, source: Any, reading: Reading, own_metric: Metric | None) -> dict[str, Risk]:
    new = read_labelled(source, run.columns, run.target, run.framing, reading, lenient=True)
    outcomes = outcomes_of(new.labels, run.outputs(new.rows), run.framing)
    outcomes = run.decision.applied(outcomes) if run.decision else outcomes
    for remark in cautions(outcomes, run.target.classes, "labelled"):
        warn(remark)
    chosen = own_metric if run.framing.custom_metric else run.metric()
    return risks_of(outcomes, metrics_for(outcomes, chosen), run.framing.level)
