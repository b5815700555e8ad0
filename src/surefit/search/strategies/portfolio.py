"""The candidates to try first on a table, in order. They are data: see portfolio.json."""

import json
from collections.abc import Iterator
from functools import cache
from importlib.resources import files
from typing import Any

from surefit.methods.shape import Shape
from surefit.search.attempt import Proposal
from surefit.search.strategies.context import Context


@cache
def entries() -> list[dict[str, Any]]:
    """Each has a method, settings, a most share of the budget, and ranges for the `Shape`."""
    listed: list[dict[str, Any]] = json.loads(
        files(__package__).joinpath("portfolio.json").read_text(encoding="utf-8")
    )
    return listed


def applies(entry: dict[str, Any], shape: Shape) -> bool:
    return all(
        (low is None or low <= getattr(shape, name))
        and (high is None or getattr(shape, name) <= high)
        for name, (low, high) in entry.get("when", {}).items()
    )


def portfolio(context: Context) -> Iterator[Proposal]:
    arms = {arm.method.name: arm for arm in context.arms}
    for entry in entries():
        if entry["method"] in arms and applies(entry, context.shape):
            arm = arms[entry["method"]]
            start = arm.method.starts(context.shape)[0] if "settings" not in entry else {}
            yield arm.propose(
                {**start, **entry.get("settings", {})},
                budget_share=entry.get("budget_share", 0.1),
                insisted=entry.get("insisted", False),
            )
