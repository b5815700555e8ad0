"""The test: every risk, the pictures behind them, and where the model does worst."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from surefit import plot
from surefit._checks.segments import Segment
from surefit._explain.fairness import FEWEST_IN_RATE, Gap, GroupEvaluation, group_name
from surefit._record.pooled_test import Groups, PooledTest, pool_test
from surefit._record.run import Run
from surefit._report import metric_words
from surefit._report.html import (
    HEIGHT,
    Block,
    Cell,
    Gallery,
    Heading,
    Picture,
    Table,
    Text,
    picture,
)
from surefit._utils import formatting
from surefit._utils.arrays import Floats
from surefit._utils.formatting import counted, format_figure, shortened
from surefit._utils.privacy import FEWEST_SHARING
from surefit.plot._predictions import (
    MOST_CLASSES,
    Ranked,
    draw_calibration,
    draw_precision_recall,
    draw_roc,
    draw_spread,
)
from surefit.plot._style import MOST_POINTS
from surefit.stats._metrics import Metric, describe_metric
from surefit.stats._risk import Risk

MOST_GROUPS = 60
TOO_SMALL = "too small to judge"


# The pictures of the test, from its rows if the model keeps them, and else from groups of them.


def outcome_pictures(run: Run) -> Iterator[Block]:
    test, tested = run.pooled_test, run.tested
    if tested is not None:
        test = pool_test(run.outcomes(tested.truth, tested.outputs, tested.weight), fewest=1)
    if test is None:
        reason = "No rows were" if run.split.protocol == "bbc" else "Too few rows were"
        yield Text(f"{reason} set aside, so there are no test predictions to draw.")
        return
    if test.rows < run.risk.rows:
        yield Text(f"The pictures use {test.rows:,} of the {run.risk.rows:,} test rows.")
    if tested is None:
        yield Text("Test rows with like predictions are drawn together, five or more at a time.")
    if run.target.classes:
        yield Gallery(list(_class_pictures(run, test)))
    elif tested is None:
        groups = test.overall
        yield Gallery(list(_number_pictures(groups.observed, groups.predicted, groups.spread)))
    else:
        yield Gallery(list(_number_pictures(tested.truth, tested.outputs[:, 0], None)))


def _number_pictures(truth: Floats, predicted: Floats, spread: Floats | None) -> Iterator[Picture]:
    def draw(ax: Axes, as_errors: bool) -> None:
        (plot.residuals if as_errors else plot.predicted_against_actual)(truth, predicted, ax=ax)
        if spread is not None:
            draw_spread(predicted, truth - as_errors * predicted, spread, ax)

    some = f" {MOST_POINTS:,} rows are drawn." if len(truth) > MOST_POINTS else ""
    if spread is not None:
        some = " Each dot is a group's mean, with a standard deviation of its errors either side."
    yield picture(
        "Predicted against actual",
        f"A perfect prediction lies on the dashed line.{some}",
        lambda ax: draw(ax, as_errors=False),
    )
    yield picture(
        "Residuals",
        "A bend shows a bias; a funnel, that some predictions are less sure than others.",
        lambda ax: draw(ax, as_errors=True),
    )


def _class_pictures(run: Run, test: PooledTest) -> Iterator[Picture]:
    assert test.confusion is not None
    classes, overall = np.array(run.target.classes, dtype=object), test.overall
    truth, decided = np.repeat(test.confusion[:, :2], test.confusion[:, 2], axis=0).T
    is_binary, is_large = len(classes) == 2, len(classes) > 10
    yield picture(
        "Confusion matrix",
        "Counts of test rows, shaded by their share of the true class.",
        lambda ax: plot.confusion(classes[truth], classes[decided], classes=list(classes), ax=ax),
        height=2 + 0.16 * min(len(classes), MOST_CLASSES)
        if is_large
        else HEIGHT + 0.5 * (len(classes) > 5),
        is_wide=is_large,
    )
    positive = run.framing.positive
    subject = f'Finding "{classes[positive]}"' if is_binary else "Each class against the rest"
    rankings = [_ranked(classes[code], groups) for code, groups in enumerate(test.by_class)]
    rankings += [_ranked(classes[positive], overall)] if is_binary else []
    if rankings and len(np.unique(truth)) > 1:
        yield picture(
            "ROC curve",
            f"{subject}, at every threshold. The dashed line is chance.",
            lambda ax: draw_roc(rankings, ax),
        )
        yield picture(
            "Precision against recall",
            f"{subject}: how many calls are right, as more of the class is found.",
            lambda ax: draw_precision_recall(rankings, ax),
        )
    parts = (overall.predicted, overall.observed, overall.share, overall.squares)
    yield picture(
        "Calibration",
        f'Of "{classes[positive]}". ' * is_binary
        + "Probabilities that mean what they say have bars that cross the dashed line.",
        lambda ax: draw_calibration(
            *parts, rows=test.rows, of_one=is_binary, level=run.framing.level, ax=ax
        ),
    )
    if is_binary and run.decision:
        _, is_positive, stated, weight = rankings[0]
        order, costs, threshold = (
            [1 - positive, positive],
            run.framing.costs,
            run.decision.threshold,
        )
        costs = None if costs is None else costs[np.ix_(order, order)]
        yield picture(
            f"{'Error' if costs is None else 'Cost'} against threshold",
            "A threshold picked from this curve would no longer be covered by the intervals.",
            lambda ax: plot.cost_curve(
                is_positive, stated, costs=costs, threshold=threshold, weight=weight, ax=ax
            ),
        )


def _ranked(label: object, groups: Groups) -> Ranked:
    """Each group as two weighted rows: one of the class, and one of the rest."""
    weight = np.array([groups.observed, np.maximum(1 - groups.observed, 0)])
    is_class = np.repeat([True, False], len(groups.share))
    return label, is_class, np.tile(groups.predicted, 2), (weight * groups.share).ravel()


def results(run: Run) -> Iterator[Block]:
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
    if (bound := run.training_bound) and bound.bound < 1:
        yield Text(
            f"From the {bound.rows:,} training rows alone, the VC bound puts the error at no more "
            f"than {formatting.percent(bound.bound)}."
        )


def _risk_row(run: Run, risk: Risk) -> tuple[str | Cell, ...]:
    baseline = run.baseline_risks.get(risk.metric)
    meaning = describe_metric(risk.metric).meaning
    return (
        Cell(
            metric_words.label(risk.metric),
            f"{meaning}; {'higher' if risk.higher_is_better else 'lower'} is better",
        ),
        metric_words.estimate(risk),
        Cell(metric_words.interval(risk), "exact" if risk.exact else "approximate"),
        metric_words.value(risk.metric, risk.bound, risk.high - risk.low),
        metric_words.value(risk.metric, baseline.estimate, risk.high - risk.low)
        if baseline
        else "",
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
    is_weighted = run.framing.weight is not None or run.framing.priors is not None
    yield Text(text + " Here every row counts alike, whatever its weight." * is_weighted)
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


# The risk for each group of the user's rows, and the gaps between groups.


def risk_by_group(found: GroupEvaluation) -> Iterator[Block]:
    named = [value for value, rows in found.rows.items() if rows >= FEWEST_SHARING]
    largest = set(sorted(named, key=lambda value: -found.rows[value])[:MOST_GROUPS])
    some = f" The {len(largest)} largest groups are shown." * (len(largest) < len(named))
    if tiny := len(found.rows) - len(named):
        some += f" Not shown: {counted(tiny, 'group')} of fewer than five rows."
    yield Text(
        f'By "{found.column}", on the {counted(sum(found.rows.values()), "row")} given for this '
        f"report, with {metric_words.level(found.level)} intervals. The figures are fair only if "
        "the "
        f"model never saw those rows.{some}"
    )
    headers = (shortened(found.column, 60), *(metric.label for metric in found.headlines))
    rows = [_group_row(found, value) for value in found.groups if value in largest]
    yield Table(headers, rows, range(1, len(headers)))
    gaps = [(m, found.gaps[m.name]) for m in found.headlines if m.name in found.gaps]
    if gaps:
        yield Heading("The widest gaps")
        yield Text("Each interval allows for the two groups having been picked as the extremes.")
        headers = ("Metric", "Highest", "Lowest", "Gap", "Reading")
        yield Table(headers, [_gap_row(metric, gap) for metric, gap in gaps], (3,))


def _group_row(found: GroupEvaluation, value: Any) -> list[str | Cell]:
    size = counted(found.rows[value], "row") + f"; {TOO_SMALL}" * (value in found.small)
    cells: list[str | Cell] = [Cell(shortened(group_name(value), 80), size)]
    for metric in found.headlines:
        risk = found.groups[value].get(metric.name)
        is_thin = risk is not None and risk.rows < FEWEST_IN_RATE and value not in found.small
        cells.append(_figures(metric, risk, f"; {TOO_SMALL}" * is_thin) if risk else "undefined")
    return cells


def _gap_row(metric: Metric, gap: Gap) -> list[str | Cell]:
    pair = (shortened(group_name(value), 80) for value in (gap.highest, gap.lowest))
    reading = "a real difference" if gap.low > 0 else "chance could explain it"
    return [metric.label, *pair, _figures(metric, gap), reading]


def _figures(metric: Metric, found: Risk | Gap, remark: str = "") -> Cell:
    numbers = (found.estimate, found.low, found.high)
    estimate, low, high = (
        format_figure(n, metric.is_share, found.high - found.low) for n in numbers
    )
    return Cell(estimate, f"{low} to {high}{remark}")
