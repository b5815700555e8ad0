"""A model's risk on new labelled rows."""

from collections.abc import Mapping, Sequence
from typing import Any

from surefit._evaluation.given_rows import read_to_score
from surefit._evaluation.labelled import outcomes_of
from surefit._evaluation.overlap import qualified
from surefit._record.run import Run
from surefit._utils.errors import warn
from surefit.stats._metrics import Metric, applicable_metrics
from surefit.stats._outcomes import Outcomes, cautions
from surefit.stats._risk import Risk, estimate_risk


def metrics_for(outcomes: Outcomes, chosen: Metric | None) -> list[Metric]:
    """The chosen metric first, then every other that applies."""
    others = [m for m in applicable_metrics(outcomes) if chosen is None or m.name != chosen.name]
    return [chosen, *others] if chosen else others


def risks_of(outcomes: Outcomes, metrics: Sequence[Metric], level: float) -> dict[str, Risk]:
    return {metric.name: estimate_risk(metric, outcomes, level) for metric in metrics}


def evaluate(
    run: Run, source: Any, reading: Mapping[str, Any], own_metric: Metric | None
) -> dict[str, Risk]:
    batch, labels, caveat = read_to_score(run, source, reading)
    outcomes = outcomes_of(labels, run.outputs(batch.rows.take(labels.positions)), run.framing)
    outcomes = run.decision.applied(outcomes) if run.decision else outcomes
    for remark in cautions(outcomes, run.target.classes, "labelled"):
        warn(remark)
    chosen = own_metric if run.framing.custom_metric else run.metric()
    return qualified(risks_of(outcomes, metrics_for(outcomes, chosen), run.framing.level), caveat)
