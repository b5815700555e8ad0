"""The candidates to try first on a table, in order. They are data.

candidates.json gives each one's method, settings, most share of the budget, and the ranges that a
table's `ProblemShape` must meet. orders.json, which benchmarks/portfolio.py learns, orders them
for each kind of table. A candidate with a "place" is not learnt: it goes there in every order.

The kind rests on the table's shape, and on the first scores of the methods marked as a "gauge".
"""

import json
import math
from collections.abc import Mapping, Sequence
from functools import cache
from importlib.resources import files
from typing import Any

from surefit._models.base import ProblemShape
from surefit._search.strategies.base import SearchContext

# The most rows in a training fold, for each size of table.
SIZES = {"small": 2_000, "medium": 9_000, "large": float("inf")}
MOSTLY_CODED = 0.3
# A signal is simple where the flexible gauge's loss is at least this share of the rigid one's.
SIMPLE_FROM = 0.8


@cache
def candidates() -> dict[str, dict[str, Any]]:
    return _read("candidates.json")


@cache
def orders() -> dict[str, list[str]]:
    return _read("orders.json")


def kind_of(shape: ProblemShape, losses: Mapping[str, float]) -> str:
    """`losses` are those known so far, by method. Until they tell, a signal is taken as complex."""
    size = next(name for name, most in SIZES.items() if shape.rows <= most)
    columns = "coded" if shape.coded > MOSTLY_CODED * shape.columns else "numeric"
    gauges = {e["gauge"]: e["method"] for e in candidates().values() if "gauge" in e}
    flexible, rigid = (losses.get(gauges[role], math.nan) for role in ("flexible", "rigid"))
    is_simple = flexible >= SIMPLE_FROM * rigid
    return f"{shape.task} {size} {columns} {'simple' if is_simple else 'complex'}"


def applies(entry: dict[str, Any], shape: ProblemShape) -> bool:
    return all(
        (low is None or low <= getattr(shape, name))
        and (high is None or getattr(shape, name) <= high)
        for name, (low, high) in entry.get("when", {}).items()
    )


def with_placed(learnt: Sequence[str], shape: ProblemShape) -> list[str]:
    """The whole order for a table: what applies of a learnt order, and of the placed candidates."""
    entries = {name: entry for name, entry in candidates().items() if applies(entry, shape)}
    places = {name: entry["place"] for name, entry in entries.items() if "place" in entry}
    places |= {name: 1.5 + rank for rank, name in enumerate(n for n in learnt if n in entries)}
    return sorted(places, key=places.__getitem__)


def order_for(context: SearchContext) -> list[str]:
    scored = [] if context.plan.fixed_list else [a for a in context.board.attempts if a.usable]
    firsts = {attempt.candidate.method: attempt.scored.guide for attempt in reversed(scored)}
    return with_placed(orders()[kind_of(context.shape, firsts)], context.shape)


def _read(name: str) -> dict[str, Any]:
    content: dict[str, Any] = json.loads(files(__package__).joinpath(name).read_bytes())
    return content
