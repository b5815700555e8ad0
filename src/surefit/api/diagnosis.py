"""What `diagnose` returns."""

import copy
import math
import textwrap
from typing import Any

import numpy as np
import polars as pl

from surefit.api.estimates_text import WIDTH, estimate_with_interval, heading
from surefit.phrasing import text_table
from surefit.stats.risk import format_figure

MOST_PRINTED_POINTS = 9


class Diagnosis:
    """One method's fit, examined. In each frame, `value` is that of its path setting."""

    def __init__(self, findings: dict[str, Any]) -> None:
        self._findings = findings

    @property
    def learning_curve(self) -> pl.DataFrame:
        """The metric by the number of training rows, each at the point that `fit` would choose."""
        return pl.DataFrame(self._findings["learning_curve"], infer_schema_length=None)

    @property
    def path(self) -> pl.DataFrame:
        """The training and the validation metric, from the simplest fit to the most flexible."""
        return pl.DataFrame(self._findings["path"], infer_schema_length=None)

    @property
    def bias_variance(self) -> pl.DataFrame:
        """The squared error or Brier score along the path: `bias_and_noise` plus `variance`."""
        return pl.DataFrame(self._findings["bias_variance"])

    def to_dict(self) -> dict[str, Any]:
        """Everything, fit for JSON."""
        return copy.deepcopy(self._findings)

    def __str__(self) -> str:
        about = self._findings
        validation = f"Validation ({100 * about['level']:g}% interval)"
        curve = [["Rows", "Training", validation]]
        curve += [[f"{each['rows']:,}", *self._scores(each)] for each in about["learning_curve"]]
        path = [[about["setting"] or "", "Training", validation, "Bias² + noise", "Variance", ""]]
        path += [self._point(position) for position in self._printed_points()]
        loss = "the Brier score" if about["task"] == "classification" else "the squared error"
        return "\n".join(
            [
                heading(about),
                f"\n{about['label']} of {about['method']} by the number of training rows",
                text_table(curve),
                textwrap.fill(self._on_more_rows(), WIDTH),
                f"\n{about['label']} from the simplest fit to the most flexible",
                text_table(path),
                textwrap.fill(
                    f"The last two columns split {loss} of models trained on bootstrap samples. "
                    "More rows, a simpler fit or averaging cut the variance. A more flexible fit "
                    "may cut the bias, but only better columns cut the noise, and these two cannot "
                    "be told apart.",
                    WIDTH,
                ),
            ]
        )

    __repr__ = __str__

    def _scores(self, scores: dict[str, Any]) -> list[str]:
        is_share = self._findings["is_share"]
        training = math.nan if scores["training"] is None else scores["training"]
        validation = [scores[name] for name in ("validation", "low", "high")]
        return [format_figure(training, is_share), estimate_with_interval(validation, is_share)]

    def _printed_points(self) -> list[int]:
        spaced = np.linspace(0, len(self._findings["path"]) - 1, MOST_PRINTED_POINTS).round()
        return sorted({self._findings["best_point"], *spaced.astype(int).tolist()})

    def _point(self, position: int) -> list[str]:
        about = self._findings
        scores, parts = about["path"][position], about["bias_variance"][position]
        value = math.inf if scores["value"] is None else scores["value"]
        return [
            f"{value:.4g}" if about["setting"] else "",
            *self._scores(scores),
            *(format_figure(parts[name]) for name in ("bias_and_noise", "variance")),
            "chosen" if position == about["best_point"] and about["setting"] else "",
        ]

    def _on_more_rows(self) -> str:
        about = self._findings
        gain = about["last_doubling"]
        if gain is None or None in gain.values():
            return "There are too few rows to tell whether more would help."
        change = estimate_with_interval(list(gain.values()), about["is_share"])
        worst, best = (gain["low"], gain["high"])
        if not about["higher_is_better"]:
            worst, best = -best, -worst
        verdict = "More rows may help, but that is not shown"
        if worst > 0:
            verdict = "More rows would probably help"
        elif best < 0:
            verdict = "More rows of this kind did harm, as old ones can where the source drifts"
        return f"{verdict}: the last doubling changed the metric by {change}."
