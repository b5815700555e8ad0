"""Intervals, tests and bounds that are useful alone: arrays in, numbers out.

The names in ``__all__`` are public; the sub-modules are private.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from surefit.stats._ab_test import ABTest, ab_test
    from surefit.stats._bandit import Bandit
    from surefit.stats._bounds.bayes import (
        bayes_risk,
        excess_risk,
        nearest_neighbour_bound,
        plug_in_bound,
        surrogate_bound,
    )
    from surefit.stats._bounds.concentration import (
        chernoff_bound,
        chernoff_tail,
        gaussian_kl,
        hoeffding_bound,
        hoeffding_tail,
        kl,
        kl_inverse,
        mcdiarmid_tail,
    )
    from surefit.stats._bounds.uniform import (
        countable_class_bound,
        finite_class_bound,
        massart_bound,
        rademacher_bound,
        rademacher_complexity,
        sauer_bound,
        vc_bound,
        vc_excess_bound,
    )
    from surefit.stats._given_losses import compare_losses, loss_risk
    from surefit.stats._monitoring import LossMonitor
    from surefit.stats._penalties import penalised_loss
    from surefit.stats._planning import rows_needed
    from surefit.stats._risk import Risk
    from surefit.stats._shift import shift_weights

__all__ = [
    "ABTest",
    "Bandit",
    "LossMonitor",
    "Risk",
    "ab_test",
    "bayes_risk",
    "chernoff_bound",
    "chernoff_tail",
    "compare_losses",
    "countable_class_bound",
    "excess_risk",
    "finite_class_bound",
    "gaussian_kl",
    "hoeffding_bound",
    "hoeffding_tail",
    "kl",
    "kl_inverse",
    "loss_risk",
    "massart_bound",
    "mcdiarmid_tail",
    "nearest_neighbour_bound",
    "penalised_loss",
    "plug_in_bound",
    "rademacher_bound",
    "rademacher_complexity",
    "rows_needed",
    "sauer_bound",
    "shift_weights",
    "surrogate_bound",
    "vc_bound",
    "vc_excess_bound",
]

# Imported on first use, so that loading a model loads only the parts that it holds.
_HOMES = (
    "_risk",
    "_ab_test",
    "_bandit",
    "_bounds.bayes",
    "_bounds.concentration",
    "_bounds.uniform",
    "_given_losses",
    "_monitoring",
    "_penalties",
    "_planning",
    "_shift",
)


def __getattr__(name: str) -> Any:
    for home in _HOMES if name in __all__ else ():
        module = import_module(f"{__name__}.{home}")
        if hasattr(module, name):
            return getattr(module, name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
