"""What a model has only straight after its fit, since it is code, or is about single rows."""

from dataclasses import dataclass, field
from typing import Any

from surefit._utils.arrays import Floats, Ints
from surefit.stats._metrics import Metric


@dataclass(frozen=True, eq=False)
class OutOfFold:
    # Of every training row, in the input.
    positions: Ints
    # The training rows that cross-validation predicted, with their folds and outputs.
    scored: Ints
    folds: Ints
    outputs: Floats


@dataclass(frozen=True, eq=False)
class Unsaved:
    out_of_fold: OutOfFold | None = None
    # A function of the user's: as a metric, and as it was given.
    own_metric: Metric | None = None
    own_loss: Any = None
    # The user's own, unfitted, by name.
    estimators: dict[str, Any] = field(default_factory=dict)
