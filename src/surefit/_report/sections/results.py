"""The test: every risk, the pictures behind them, and where the model does worst."""

import math
from collections.abc import Iterator

from surefit._checks.segments import Segment
from surefit._record.run import Run
from surefit._report import metric_words
from surefit._report.html import (
    Block,
    Cell,
    Heading,
    Table,
    Text,
)
from surefit._report.sections.outcomes import outcome_pictures
from surefit._report.summary import bound_phrases
from surefit._utils import formatting
from surefit._utils.formatting import counted, format_figure
from surefit.stats._metrics import Metric, describe_metric
from surefit.stats._risk import Risk


def results(run: Run) -> Iterator[Block]:
    if run.found_use:
        yield Text(
            f"These figures and pictures were measured {metric_words.measured_on(run, run.risk)}. "
            "That use is less favourable than the one that the test rows stand for."
        )
    yield from _risk_table(run)
    yield from outcome_pictures(run)
    yield from _segments(run)


def _risk_table(run: Run) -> Iterator[Block]:
    risks = [run.risk, *(risk for risk in run.risks.values() if risk is not run.risk)]
    level = metric_words.level(run.framing.level)
    headers = ("Metric", "Estimate", f"{level} interval", "At worst", "Baseline")
    yield Table(headers, [_risk_row(run, risk) for risk in risks], (1, 2, 3, 4), marked=[0])
    notes = (
        "An exact interval holds at every sample size; an approximate one needs enough rows, and "
        f'no rare, huge errors. "At worst" is a one-sided {level} bound, where an exact one '
        "exists. Each interval holds on its own, not all of them at once."
    )
    if len(run.target.classes) == 2:
        notes += f' The positive class is "{run.target.classes[run.framing.positive]}".'
    yield Text(notes)
    for phrase in bound_phrases(run):
        yield Text(f"By a bound {phrase}.")


def _risk_row(run: Run, risk: Risk) -> tuple[str | Cell, ...]:
    meaning = describe_metric(risk.metric).meaning
    return (
        Cell(
            metric_words.label(risk.metric),
            f"{meaning}; {'higher' if risk.higher_is_better else 'lower'} is better",
        ),
        metric_words.estimate(risk),
        Cell(metric_words.interval(risk), "exact" if risk.exact else "approximate"),
        metric_words.value(risk.metric, risk.bound, risk.high - risk.low),
        metric_words.baseline_value(run, risk),
    )


def _segments(run: Run) -> Iterator[Block]:
    yield Heading("Where the model does worst")
    if not run.segments:
        yield Text("No segment of the training rows stood out. With few rows, one can go unseen.")
        return
    metric, first = run.metric().surrogate, run.segments[0]
    is_tested = not math.isnan(first.test_overall)
    overall = _loss(metric, first.test_overall if is_tested else first.train_overall)
    sequel = (
        "They were then measured on the test rows, over all of which"
        if is_tested
        else "There are no test rows to confirm them. Over all rows,"
    )
    text = (
        "These segments were found by cross-validation on the training rows, where the search "
        f"makes them look worse than they are. {sequel} {metric.in_sentence} is "
        f"{overall}."
    )
    if run.found_use:
        text += (
            f' None of this is for values of "{run.found_use.column}" that are new to the model.'
        )
    yield Text(
        text + " The class shares in use play no part here." * (run.framing.priors is not None)
    )
    headers = ("Segment", "Share of rows", "In training", "In the test", "Worse than overall?")
    rows = [_segment_row(metric, segment) for segment in run.segments]
    width = len(headers) if is_tested else 3
    yield Table(headers[:width], [row[:width] for row in rows], (1, 2, 3))


def _segment_row(metric: Metric, segment: Segment) -> tuple[str | Cell, ...]:
    rows = counted(segment.test_rows, "row")
    if math.isnan(segment.low):
        detail, answer = rows, "too few rows to judge"
    else:
        detail = f"{_loss(metric, segment.low)} to {_loss(metric, segment.high)}; {rows}"
        answer = "yes" if segment.low > segment.test_overall else "not confirmed"
    return (
        formatting.shortened(" and ".join(segment.conditions), 300),
        formatting.percent(segment.share),
        _loss(metric, segment.train_loss),
        Cell(_loss(metric, segment.test_loss) if segment.test_rows else "", detail),
        answer,
    )


def _loss(metric: Metric, mean_loss: float) -> str:
    return format_figure(metric.from_mean_loss(mean_loss), metric.is_share)
