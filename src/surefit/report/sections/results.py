"""The test: every risk, the pictures behind them, and where the model does worst."""

import math
from collections.abc import Iterator

from surefit.findings import wording
from surefit.findings.segments import Segment
from surefit.phrasing import counted
from surefit.record.run import Run
from surefit.report import metric_words as words
from surefit.report.blocks import Block, Cell, Heading, Table, Text
from surefit.report.sections.outcomes import outcome_pictures
from surefit.stats.risk import Risk


def results(run: Run) -> Iterator[Block]:
    yield from _risk_table(run)
    yield from outcome_pictures(run)
    yield from _segments(run)


def _risk_table(run: Run) -> Iterator[Block]:
    risks = [run.risk, *(risk for risk in run.risks.values() if risk is not run.risk)]
    level = words.level(run.framing.level)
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
    if (bound := run.training_bound) and bound.bound < 1:
        yield Text(
            f"From the {bound.rows:,} training rows alone, the VC bound puts the error at no more "
            f"than {wording.percent(bound.bound)}."
        )


def _risk_row(run: Run, risk: Risk) -> tuple[str | Cell, ...]:
    baseline = run.baseline_risks.get(risk.metric)
    meaning = words.MEANINGS.get(risk.metric, "a loss of the user's own")
    return (
        Cell(
            words.label(risk.metric),
            f"{meaning}; {'higher' if risk.higher_is_better else 'lower'} is better",
        ),
        words.estimate(risk),
        Cell(words.interval(risk), "exact" if risk.exact else "approximate"),
        words.value(risk.metric, risk.bound, risk.high - risk.low),
        words.value(risk.metric, baseline.estimate, risk.high - risk.low) if baseline else "",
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
        f"makes them look worse than they are. {sequel} {words.in_sentence(metric)} is {overall}."
    )
    is_weighted = run.framing.weight is not None or run.framing.priors is not None
    yield Text(text + " Here every row counts alike, whatever its weight." * is_weighted)
    headers = ("Segment", "Share of rows", "In training", "In the test", "Worse than overall?")
    rows = [_segment_row(metric, segment) for segment in run.segments]
    width = len(headers) if is_tested else 3
    yield Table(headers[:width], [row[:width] for row in rows], (1, 2, 3))


def _segment_row(metric: str, segment: Segment) -> tuple[str | Cell, ...]:
    rows = counted(segment.test_rows, "row")
    if math.isnan(segment.low):
        detail, answer = rows, "too few rows to judge"
    else:
        detail = f"{_loss(metric, segment.low)} to {_loss(metric, segment.high)}; {rows}"
        answer = "yes" if segment.low > segment.test_overall else "not confirmed"
    return (
        wording.shortened(" and ".join(segment.conditions), 300),
        wording.percent(segment.share),
        _loss(metric, segment.train_loss),
        Cell(_loss(metric, segment.test_loss) if segment.test_rows else "", detail),
        answer,
    )


def _loss(metric: str, mean_loss: float) -> str:
    """The losses behind RMSE are squared errors."""
    return words.value(metric, math.sqrt(max(mean_loss, 0)) if metric == "rmse" else mean_loss)
