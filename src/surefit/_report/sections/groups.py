"""The risk for each group of the user's rows, and the gaps between groups."""

from collections.abc import Iterator
from typing import Any

from surefit._explain.fairness import FEWEST_IN_RATE, Gap, GroupEvaluation, group_name
from surefit._report import metric_words
from surefit._report.html import (
    Block,
    Cell,
    Heading,
    Table,
    Text,
)
from surefit._utils.formatting import counted, format_estimate, shortened
from surefit._utils.privacy import FEWEST_SHARING
from surefit.stats._metrics import Metric
from surefit.stats._risk import Risk

MOST_GROUPS = 60
TOO_SMALL = "too small to judge"


def risk_by_group(found: GroupEvaluation) -> Iterator[Block]:
    named = [value for value, rows in found.rows.items() if rows >= FEWEST_SHARING]
    largest = set(sorted(named, key=lambda value: -found.rows[value])[:MOST_GROUPS])
    some = f" The {len(largest)} largest groups are shown." * (len(largest) < len(named))
    if tiny := len(found.rows) - len(named):
        some += f" Not shown: {counted(tiny, 'group')} of fewer than five rows."
    yield Text(
        f'By "{found.column}", on the {counted(sum(found.rows.values()), "row")} given for this '
        f"report, with {metric_words.level(found.level)} intervals. The figures are fair only if "
        f"the model never saw those rows.{some}"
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
    estimate, ends = format_estimate(found.estimate, found.low, found.high, metric.is_share)
    return Cell(estimate, ends + remark)
