"""Metrics and risks in words. A metric of the user's own is known only by its name."""

import math

from surefit._record.run import Run
from surefit._utils.formatting import counted, format_figure
from surefit.stats._metrics import describe_metric
from surefit.stats._outcomes import LATER
from surefit.stats._risk import Risk


def label(metric: str) -> str:
    return describe_metric(metric).label


def in_sentence(metric: str) -> str:
    return describe_metric(metric).in_sentence


def value(metric: str, number: float | None, width: float = math.inf) -> str:
    is_share = describe_metric(metric).is_share
    return "" if number is None else format_figure(number, is_share, width)


def span(metric: str, low: float | None, high: float | None) -> str:
    if low is None or high is None or math.isnan(high - low):
        return ""
    return f"{value(metric, low, high - low)} to {value(metric, high, high - low)}"


def estimate(risk: Risk) -> str:
    return value(risk.metric, risk.estimate, risk.high - risk.low)


def interval(risk: Risk) -> str:
    return span(risk.metric, risk.low, risk.high)


def with_interval(risk: Risk) -> str:
    return f"{estimate(risk)} ({interval(risk)})"


def level(share: float) -> str:
    return f"{100 * share:g}%"


def duration(seconds: float | None) -> str:
    if seconds is None:
        return ""
    if seconds < 1:
        return f"{float(f'{1000 * seconds:.2g}'):g} ms"
    return f"{seconds:.1f} s" if seconds < 10 else f"{seconds:,.0f} s"


def measured_on(run: Run, risk: Risk) -> str:
    """Where a figure among the run's `risks` comes from."""
    rows = counted(risk.rows, "row")
    if run.updates:
        return f"on {rows}, each scored before it was learnt"
    if found := run.found_use:
        unseen = "the latest period" if found.use == LATER else "groups"
        return (
            f'on {rows} from {unseen} of "{found.column}", which a sibling of this model never saw'
        )
    return {
        "holdout": f"on {rows} that played no part in any choice",
        "refit": f"for a sibling of this model, on {rows} that it never saw",
        "bbc": f"by bias-corrected cross-validation on {rows}",
    }[run.split.protocol]


def baseline_value(run: Run, risk: Risk) -> str:
    """The baseline's figure, to the digits of the model's own; empty if it has none."""
    baseline = run.baseline_risks.get(risk.metric)
    return value(risk.metric, baseline.estimate, risk.high - risk.low) if baseline else ""


def baseline_rule(run: Run) -> str:
    outputs, costs = run.baseline_outputs, run.framing.costs
    if run.quantiles:
        return "always guessing the same quantiles"
    if run.framing.exposure:
        return f'always guessing {format_figure(float(outputs[0]))} × "{run.framing.exposure}"'
    if not run.target.classes:
        return f"always guessing {format_figure(float(outputs[0]))}"
    if run.metric().tunes_decision:
        return "always guessing alike"
    code = outputs.argmax() if costs is None else (outputs @ costs).argmin()
    return f'always guessing "{run.target.classes[code]}"'


def shares_under(run: Run) -> str:
    """Empty for a model without quantiles."""
    pairs = zip(run.framing.quantiles, run.shares_under, strict=True)
    shares = ", ".join(f"{share:.1%} for {quantile}" for quantile, share in pairs)
    return shares and f"the share of {scored_row(run)}s at or under each quantile: {shares}"


def scored_row(run: Run) -> str:
    """The noun for a row that `risks` and the pictures of the test rest on."""
    return "held-out row" if run.found_use else "test row"


def threshold_caution(run: Run) -> str:
    """Empty unless the threshold has been moved since the test."""
    if run.tested_decision is None or run.decision is None:
        return ""
    return (
        f"The threshold in use, {run.decision.threshold:.3g}, is not the one that was tested, so "
        "the figures for decisions do not describe it. Evaluate it on labelled rows."
    )


def gain(run: Run) -> str:
    """How the model compares with the baseline on the same rows; empty if that is not known."""
    paired = run.gain
    if paired is None or math.isnan(paired.estimate) or set(run.search.shares()) == {"baseline"}:
        return ""
    middle = value(run.risk.metric, paired.estimate, paired.high - paired.low)
    ends = span(run.risk.metric, paired.low, paired.high)
    verdict = "not shown to be better"
    if paired.low > 0 or paired.high < 0:
        verdict = f"clearly {'better' if paired.low > 0 else 'worse'}"
    metric = in_sentence(run.risk.metric)
    return f"{verdict} than the baseline: it gains {middle} in {metric} ({ends})"
