"""Confidence intervals, a method to a module. These names serve all of them."""

from surefit.stats._intervals.approximate import (
    LinearisedEstimate,
    effective_count,
    hull,
    share_hull,
    student_quantile,
)
from surefit.stats._intervals.exact import Interval, binomial_ends

__all__ = [
    "Interval",
    "LinearisedEstimate",
    "binomial_ends",
    "effective_count",
    "hull",
    "share_hull",
    "student_quantile",
]
