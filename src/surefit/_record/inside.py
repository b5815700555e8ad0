"""What a run keeps about the inside of a lone model, and the coefficients with their errors."""

import math
from typing import Any

from surefit._storage.codec import require, storable
from surefit._utils.arrays import Floats, Ints, Values
from surefit._utils.formatting import finite_or_none

INFERENCE_KEYS = ("estimate", "std_error", "low", "high", "odds_ratio")


@storable("coefficient_inference")
class CoefficientInference:
    """Unpenalised estimates of a linear model's terms, in the order of its coefficients."""

    # What the figures describe, or why there are none.
    note: str
    # NaN where a term has none.
    estimates: Floats | None = None
    std_errors: Floats | None = None
    # Standard errors from an estimate to each end of its interval.
    quantile: float = 0.0
    is_logistic: bool = False

    def of_term(self, position: int) -> dict[str, Any]:
        if self.estimates is None or self.std_errors is None:
            return dict.fromkeys(INFERENCE_KEYS)
        estimate, error = float(self.estimates[position]), float(self.std_errors[position])
        has_ratio = self.is_logistic and position > 0 and abs(estimate) < 700
        reach, ratio = self.quantile * error, math.exp(estimate) if has_ratio else math.nan
        figures = estimate, error, estimate - reach, estimate + reach, ratio
        return dict(zip(INFERENCE_KEYS, map(finite_or_none, figures), strict=True))

    def check(self) -> None:
        shapes = {
            None if each is None else each.shape for each in (self.estimates, self.std_errors)
        }
        require(len(shapes) == 1, "an estimate needs a standard error")


@storable("support_rows")
class SupportRows:
    """The training rows behind an SVM's centres, in their order, without their texts."""

    # In the input.
    positions: Ints
    values: Floats
    y: Values

    def check(self) -> None:
        fits = self.values.ndim == 2 and self.positions.shape == self.y.shape == (len(self.values),)
        require(fits, "uneven support vectors")


@storable("margin_bound")
class MarginBound:
    """The Rademacher bound on the error, from the training rows alone."""

    training_error: float
    # At which it is tightest, for the function scaled to a norm of 1.
    margin: float
    rows: int
    bound: float
