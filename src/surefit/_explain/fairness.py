"""Risk and decision rates for each group of rows, and the gaps between groups."""

import dataclasses
import itertools
import math
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from surefit._record.run import Run
from surefit._utils.arrays import Floats, Ints
from surefit._utils.errors import SurefitError
from surefit._utils.formatting import counted, finite_or_none, format_estimate, text_table, visible
from surefit._utils.privacy import rounded_values
from surefit.stats._metrics import Metric, applicable_metrics
from surefit.stats._metrics.mean_loss import MeanLoss
from surefit.stats._outcomes import Outcomes
from surefit.stats._risk import Risk, estimate_risk

if TYPE_CHECKING:
    import polars as pl

# A group with fewer rows is too small to judge, and so is a rate that rests on fewer.
FEWEST_ROWS, FEWEST_IN_RATE = 30, 10
# A number or date with more values than this is cut into bands.
MOST_NUMBERS, BANDS = 20, 5
MOST_GROUPS, MOST_SHOWN = 500, 30
HEADLINES = ("error", "selection_rate", "sensitivity", "specificity", "precision", "mae", "bias")


class SelectionRate(MeanLoss):
    """The share of rows that are given the positive class."""

    name, label = "selection_rate", "Selection rate"
    binary_only = uses_decisions = is_share = True

    def losses(self, outcomes: Outcomes) -> Floats:
        selected: Floats = (outcomes.decisions == outcomes.positive).astype(float)
        return selected

    def limits(self, outcomes: Outcomes) -> tuple[float, float]:
        return 0.0, 1.0

    def possible_losses(self, outcomes: Outcomes) -> Floats:
        return np.tile(np.eye(2)[outcomes.positive], (2, 1))


class Bias(MeanLoss):
    """The mean of prediction less truth."""

    name, label, task = "bias", "Mean overestimate", "regression"

    def losses(self, outcomes: Outcomes) -> Floats:
        excess: Floats = outcomes.predicted[:, 0] - outcomes.truth
        return excess

    def limits(self, outcomes: Outcomes) -> tuple[float, float]:
        return -math.inf, math.inf


def group_metrics(outcomes: Outcomes) -> list[Metric]:
    extra = [metric for metric in (SelectionRate(), Bias()) if metric.applies(outcomes)]
    return [*applicable_metrics(outcomes), *extra]


@dataclass(frozen=True)
class Gap:
    """How far the `highest` group's figure is above the `lowest` group's.

    `low` to `high` is an approximate interval for the widest true gap between any two of the
    groups judged. It allows for these two having been picked as the extremes.
    """

    metric: str
    highest: Any
    lowest: Any
    estimate: float
    low: float
    high: float
    level: float


@dataclass(frozen=True, repr=False)
class GroupEvaluation:
    """What `Model.evaluate_by` returns.

    Attributes
    ----------
    column : str
        The column whose values make the groups.
    groups : dict
        From each value (None for missing) to a dict of metric name and `Risk`.
    rows : dict
        From each value to its number of rows.
    small : tuple
        The values of groups that are too small to judge. They play no part in `gaps`.
    gaps : dict
        From a metric's name to its widest gap: `highest`, `lowest`, `estimate`, `low` and `high`.
    """

    column: str
    groups: dict[Any, dict[str, Risk]]
    rows: dict[Any, int]
    small: tuple[Any, ...]
    gaps: dict[str, Gap]
    level: float
    # The metrics that are printed.
    headlines: tuple[Metric, ...]

    def to_dict(self) -> dict[str, Any]:
        """Everything, fit for JSON. Groups are keyed by the text of their values."""
        groups = {
            group_name(value): {name: risk.to_dict() for name, risk in risks.items()}
            for value, risks in self.groups.items()
        }
        gaps = {
            name: {key: finite_or_none(value) for key, value in dataclasses.asdict(gap).items()}
            | {"highest": group_name(gap.highest), "lowest": group_name(gap.lowest)}
            for name, gap in self.gaps.items()
        }
        return {
            "column": self.column,
            "groups": groups,
            "rows": {group_name(value): rows for value, rows in self.rows.items()},
            "small": [group_name(value) for value in self.small],
            "gaps": gaps,
        }

    def __repr__(self) -> str:
        largest = set(sorted(self.rows, key=lambda value: -self.rows[value])[:MOST_SHOWN])
        title = f'By "{self.column}", with {100 * self.level:g}% intervals'
        if len(largest) < len(self.rows):
            title += f" (the largest {len(largest)} of {counted(len(self.rows), 'group')})"
        shown = [value for value in self.groups if value in largest]
        sections = (self._section(metric, shown) for metric in self.headlines)
        return visible("\n\n".join([title, *sections]))

    def _section(self, metric: Metric, values: list[Any]) -> str:
        def figures(found: Risk | Gap) -> tuple[str, str]:
            return format_estimate(found.estimate, found.low, found.high, metric.is_share)

        lines = []
        for value in values:
            risk = self.groups[value].get(metric.name)
            cells = [f"{risk.rows:,}", *figures(risk)] if risk else ["0", "undefined", ""]
            judged = risk and value not in self.small and risk.rows >= FEWEST_IN_RATE
            lines.append([f"  {group_name(value)}", *cells, "" if judged else "too small to judge"])
        table = text_table([[metric.label, "rows", "estimate", "interval", ""], *lines], (1, 2, 3))
        if not (gap := self.gaps.get(metric.name)):
            return table
        # The pair that is shown to differ need not be the one that looks furthest apart.
        verdict = "Some groups do differ" if gap.low > 0 else "Chance could explain it"
        pair = f'"{group_name(gap.highest)}" above "{group_name(gap.lowest)}"'
        return "{}\n  Widest gap {} ({}): {}. {}.".format(table, *figures(gap), pair, verdict)


def group_name(value: Any) -> str:
    return "(missing)" if value is None else str(value)


def compare_groups(
    run: Run,
    outcomes: Outcomes,
    values: "pl.Series",
    column: str,
    own_metric: Metric | None = None,
    *,
    rounded: bool = False,
) -> GroupEvaluation:
    """`values` says which group each row is in. If `rounded`, no band ends at one row's value."""
    # Priors are shares of the whole population. Each group has class shares of its own.
    whole = outcomes
    outcomes = dataclasses.replace(outcomes, weight=outcomes.row_weights(), priors=None)
    members = {
        value: outcomes.take(rows) for value, rows in _groups(values, column, rounded).items()
    }
    chosen = own_metric if run.framing.custom_metric else run.metric()
    metrics = [*([chosen] if chosen and not chosen.is_routine else []), *group_metrics(whole)]
    level = run.framing.level
    groups = {
        value: {
            metric.name: estimate_risk(metric, part, level)
            for metric in metrics
            if metric.applies(part)
        }
        for value, part in members.items()
    }
    small = tuple(value for value, part in members.items() if len(part) < FEWEST_ROWS)
    judged = {value: part for value, part in members.items() if value not in small}
    gaps = {metric.name: gap for metric in metrics if (gap := widest_gap(metric, judged, level))}
    by_name = {metric.name: metric for metric in metrics}
    wanted = dict.fromkeys((run.framing.metric, *HEADLINES))
    headlines = tuple(by_name[name] for name in wanted if name in by_name)
    rows = {value: len(part) for value, part in members.items()}
    return GroupEvaluation(column, groups, rows, small, gaps, level, headlines)


def _groups(values: "pl.Series", column: str, rounded: bool) -> dict[Any, Ints]:
    """The positions of each value's rows, in the order of the values, with missing last."""
    import polars as pl

    values = values.fill_nan(None) if values.dtype.is_float() else values
    names: list[Any] | None = None
    if (
        values.dtype.is_numeric() or values.dtype.is_temporal()
    ) and values.n_unique() > MOST_NUMBERS:
        known = values.drop_nulls().sort()
        places = [len(known) * band // BANDS for band in range(1, BANDS)]
        tops = known[places]
        if rounded:
            known = known.cast(pl.Float64) if known.dtype.is_decimal() else known
            numbers = known.to_physical().cast(pl.Float64).to_numpy()[np.newaxis]
            ends = pl.Series(rounded_values(numbers, np.array([places]))[0])
            ends = ends.cast(known.to_physical().dtype, strict=False).cast(tops.dtype, strict=False)
            tops = ends.fill_null(tops)
        tops = tops.unique().sort()
        keys = tops.search_sorted(values, side="left").cast(pl.Int64).set(values.is_null(), None)
        names = [f"up to {tops[0]}", *(f"over {a} to {b}" for a, b in itertools.pairwise(tops))]
        values, names = keys, [*names, f"over {tops[-1]}"]
    if (count := values.n_unique()) > MOST_GROUPS:
        raise SurefitError(
            f'"{column}" has {count:,} different values, too many to compare. Choose a column with '
            f"at most {MOST_GROUPS}, or merge these into larger groups."
        )
    frame = pl.DataFrame({"value": values}).with_row_index("row")
    found = frame.group_by("value").agg("row").sort("value", nulls_last=True).iter_rows()
    return {(names[v] if names and v is not None else v): np.array(rows) for v, rows in found}


def widest_gap(metric: Metric, groups: dict[Any, Outcomes], level: float) -> Gap | None:
    """Every pair gets an interval at once (Bonferroni), each built from its groups' own intervals
    by squaring and adding their margins (Zou and Donner, 2008)."""
    judged = {
        value: part
        for value, part in groups.items()
        if metric.applies(part) and metric.rows(part) >= FEWEST_IN_RATE
    }
    if len(judged) < 2:
        return None
    strict = 1 - (1 - level) / math.comb(len(judged), 2)
    risks = [estimate_risk(metric, part, strict) for part in judged.values()]
    estimates: Floats = np.array([risk.estimate for risk in risks])
    down = estimates - [risk.low for risk in risks]
    up = [risk.high for risk in risks] - estimates
    differences = np.subtract.outer(estimates, estimates)
    pairs = ~np.eye(len(risks), dtype=bool)
    low = (differences - np.hypot.outer(down, up))[pairs].max()
    high = (differences + np.hypot.outer(up, down))[pairs].max()
    names, order = list(judged), np.argsort(estimates, kind="stable")
    widest = float(differences.max())
    highest, lowest = names[order[-1]], names[order[0]]
    return Gap(metric.name, highest, lowest, widest, max(0.0, float(low)), float(high), level)
