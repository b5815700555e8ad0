"""What `compare` returns."""

import copy
import math
import os
import textwrap
from typing import Any

import polars as pl

from surefit.api.estimates_text import WIDTH, estimate_with_interval, heading
from surefit.phrasing import text_table

_NUMBERS = ("cv", "low", "high", "difference", "difference_low", "difference_high")
_P_VALUES = {"p_student": pl.Float64, "p_permutation": pl.Float64}


class Comparison:
    """Candidates cross-validated on shared folds, best first. Print it to read it."""

    def __init__(self, standings: dict[str, Any]) -> None:
        self._standings = standings

    @property
    def table(self) -> pl.DataFrame:
        """A row for each candidate. Differences and p-values are against the first row."""
        schema: dict[str, Any] = {"method": pl.String, **dict.fromkeys(_NUMBERS, pl.Float64)}
        schema |= {**_P_VALUES, "could_be_best": pl.Boolean, "seconds": pl.Float64}
        return pl.DataFrame(self._standings["methods"], schema={**schema, "status": pl.String})

    @property
    def pairs(self) -> pl.DataFrame:
        """A row for each pair: the metric of `first` less that of `second`, and the tests."""
        schema: dict[str, Any] = {"first": pl.String, "second": pl.String}
        schema |= {**dict.fromkeys(("difference", "low", "high"), pl.Float64), **_P_VALUES}
        return pl.DataFrame(self._standings["pairs"], schema=schema)

    def to_dict(self) -> dict[str, Any]:
        """Everything, fit for JSON."""
        return copy.deepcopy(self._standings)

    def report(self, path: str | os.PathLike[str]) -> None:
        """Write it as one HTML file."""
        from surefit.report.comparison import write_comparison_report

        write_comparison_report(self.to_dict(), path)

    def __str__(self) -> str:
        about = self._standings
        level = f"{100 * about['level']:g}%"
        header = ["Candidate", f"{about['label']} ({level} interval)", "Difference from the first"]
        rows = [[*header, "p Student", "p permuted", "Could be best"]]
        rows += [self._row(entry) for entry in about["methods"] if entry["status"] == "ok"]
        failures = [f"{e['method']} {e['status']}" for e in about["methods"] if e["status"] != "ok"]
        notes = [textwrap.fill(note, WIDTH) for note in (*failures, *about["notes"])]
        return "\n".join([heading(about), "", text_table(rows), "", *notes])

    __repr__ = __str__

    def _row(self, entry: dict[str, Any]) -> list[str]:
        is_share, is_first = self._standings["is_share"], entry["p_student"] is None
        own, difference = (
            [entry[name] for name in names] for names in (_NUMBERS[:3], _NUMBERS[3:])
        )
        return [
            entry["method"],
            estimate_with_interval(own, is_share),
            "" if is_first else estimate_with_interval(difference, is_share),
            *("" if is_first else _p_value(entry[name]) for name in _P_VALUES),
            "yes" if entry["could_be_best"] else "no",
        ]


def _p_value(p: float | None) -> str:
    return "<0.001" if p is not None and p < 0.001 else f"{math.nan if p is None else p:.3f}"
