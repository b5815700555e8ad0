"""From a table to a tested predictor, with a true statement of its risk.

The names in ``__all__`` are public. Everything else in the package is private.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

# It must be there to see a fork.
from surefit._utils import fork as _fork  # noqa: F401
from surefit._utils.errors import SurefitError, SurefitWarning

if TYPE_CHECKING:
    from surefit import estimators, plot, stats
    from surefit._api.certify import certify
    from surefit._api.compare import compare
    from surefit._api.diagnose import diagnose
    from surefit._api.fit import fit
    from surefit._api.inspect import inspect, read
    from surefit._api.loading import load
    from surefit._api.model import Model
    from surefit._api.multi_target import MultiTargetModel
    from surefit._api.shift import shift_weights
    from surefit._api.unsupervised import anomalies, cluster, reduce
    from surefit._api.unsupervised_results import Anomalies, Clustering, Reduction
    from surefit._api.wrappers import AutoClassifier, AutoRegressor
    from surefit.stats._risk import Risk

__version__ = "0.2.0"

__all__ = [
    "Anomalies",
    "AutoClassifier",
    "AutoRegressor",
    "Clustering",
    "Model",
    "MultiTargetModel",
    "Reduction",
    "Risk",
    "SurefitError",
    "SurefitWarning",
    "anomalies",
    "certify",
    "cluster",
    "compare",
    "diagnose",
    "estimators",
    "fit",
    "inspect",
    "load",
    "plot",
    "read",
    "reduce",
    "shift_weights",
    "stats",
]

# Imported on first use, so that `surefit --help` loads no numerical library.
_HOMES = {
    "Anomalies": "_api.unsupervised_results",
    "AutoClassifier": "_api.wrappers",
    "AutoRegressor": "_api.wrappers",
    "Clustering": "_api.unsupervised_results",
    "Model": "_api.model",
    "MultiTargetModel": "_api.multi_target",
    "Reduction": "_api.unsupervised_results",
    "Risk": "stats._risk",
    "anomalies": "_api.unsupervised",
    "certify": "_api.certify",
    "cluster": "_api.unsupervised",
    "compare": "_api.compare",
    "diagnose": "_api.diagnose",
    "fit": "_api.fit",
    "inspect": "_api.inspect",
    "load": "_api.loading",
    "read": "_api.inspect",
    "reduce": "_api.unsupervised",
    "shift_weights": "_api.shift",
}


def __getattr__(name: str) -> Any:
    if name in _HOMES:
        return getattr(import_module(f"surefit.{_HOMES[name]}"), name)
    if name in __all__:
        return import_module(f"surefit.{name}")
    raise AttributeError(f"module 'surefit' has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
