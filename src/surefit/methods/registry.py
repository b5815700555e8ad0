"""Every method by name. The module `surefit.methods.<name>` holds it as `METHOD`."""

from functools import cache
from importlib import import_module

from surefit.errors import SurefitError, did_you_mean
from surefit.methods.base import Method

BASELINE = "baseline"
METHOD_NAMES = (
    BASELINE,
    "linear",
    "lasso",
    "elastic_net",
    "subset",
    "polynomial",
    "probit",
    "cloglog",
    "poisson",
    "lda",
    "qda",
    "naive_bayes",
    "kde_bayes",
    "knn",
    "nadaraya_watson",
    "loess",
    "gaussian_process",
    "linear_svm",
    "svm",
    "kernel_ridge",
    "kernel_logistic",
    "perceptron",
    "tree",
    "bagging",
    "random_forest",
    "extra_trees",
    "adaboost",
    "lightgbm",
    "xgboost",
    "catboost",
    "mlp",
    "deep",
    "convnet",
)


@cache
def get_method(name: str) -> Method:
    if name not in METHOD_NAMES:
        raise SurefitError(f'There is no method "{name}". {did_you_mean(name, METHOD_NAMES)}')
    method: Method = import_module(f"surefit.methods.{name}").METHOD
    return method


def all_methods() -> list[Method]:
    return [get_method(name) for name in METHOD_NAMES]
