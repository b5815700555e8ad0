"""The plain text that comparisons and diagnoses share."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

from surefit.stats.risk import format_figure

WIDTH = 100


def heading(about: Mapping[str, Any]) -> str:
    repeats = f", repeated {about['repeats']} times" if about.get("repeats", 1) > 1 else ""
    return (
        f'{about["source"]}: {about["rows"]:,} rows; predicting "{about["target"]}"; '
        f"{about['folds']:,} folds{repeats}"
    )


def estimate_with_interval(figures: Sequence[float | None], is_share: bool) -> str:
    """From an estimate and its two ends, where None is undefined or infinite."""
    blanks = (math.nan, -math.inf, math.inf)
    values = [blank if each is None else each for each, blank in zip(figures, blanks, strict=True)]
    estimate, low, high = (
        format_figure(value, is_share, values[2] - values[1]) for value in values
    )
    return f"{estimate} ({low} to {high})"
