"""A linear model's coefficients, beside what the run inferred about them."""

from typing import Any

import polars as pl

from surefit._models.linear.predictors import coefficients_of
from surefit._record.inside import INFERENCE_KEYS, CoefficientInference
from surefit._record.run import Run

_NOT_KEPT = CoefficientInference("There are no standard errors: only `fit` and `refit` give them.")


def coefficient_lines(run: Run) -> tuple[list[dict[str, Any]], str] | None:
    """A line for each term, and a note on their standard errors; None unless it is linear."""
    lines = coefficients_of(run.predictor, run.target.classes, run.columns, run.framing.positive)
    if lines is None:
        return None
    inference = run.inference or _NOT_KEPT
    return [line | inference.of_term(place) for place, line in enumerate(lines)], inference.note


def coefficient_frame(lines: list[dict[str, Any]]) -> pl.DataFrame:
    types = dict.fromkeys(INFERENCE_KEYS, pl.Float64)
    return pl.DataFrame(lines, infer_schema_length=None, schema_overrides=types)
