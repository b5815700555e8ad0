"""The candidates to try first on a table, in order. They are data.

candidates.json gives each one's method, settings, most share of the budget, and the ranges that a
table's `ProblemShape` must meet. orders.json, which benchmarks/portfolio.py learns, orders them
for each size of table. A candidate with a "place" is not learnt: it goes there in every order.
"""

import json
from collections.abc import Sequence
from functools import cache
from importlib.resources import files
from typing import Any

from surefit._models.base import ProblemShape

# The most rows in a training fold, for each size of table.
SIZES = {"small": 2_000, "medium": 9_000, "large": float("inf")}


@cache
def candidates() -> dict[str, dict[str, Any]]:
    return _read("candidates.json")


@cache
def orders() -> dict[str, list[str]]:
    return _read("orders.json")


def size_of(shape: ProblemShape) -> str:
    return next(name for name, most in SIZES.items() if shape.rows <= most)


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


def order_for(shape: ProblemShape) -> list[str]:
    return with_placed(orders()[size_of(shape)], shape)


def _read(name: str) -> dict[str, Any]:
    content: dict[str, Any] = json.loads(files(__package__).joinpath(name).read_bytes())
    return content
