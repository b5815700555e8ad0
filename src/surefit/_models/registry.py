"""Every method by name."""

from functools import cache
from importlib import import_module

from surefit._models.base import Method
from surefit._options.converters import UserEstimator
from surefit._utils.errors import SurefitError, did_you_mean

BASELINE = "baseline"
# Among named methods, it stands for those that are tried unasked.
AUTO = "auto"
# Where each class lies under `surefit._models`. It is imported on first use.
_CLASSES = {
    BASELINE: "baseline.Baseline",
    "linear": "linear.methods.ridge.LinearMethod",
    "lasso": "linear.methods.sparse.Lasso",
    "elastic_net": "linear.methods.sparse.ElasticNet",
    "subset": "linear.methods.sparse.Subset",
    "polynomial": "linear.methods.polynomial.PolynomialMethod",
    "probit": "linear.methods.ridge.ProbitMethod",
    "cloglog": "linear.methods.ridge.CloglogMethod",
    "poisson": "linear.methods.ridge.PoissonMethod",
    "lda": "bayes.methods.Lda",
    "qda": "bayes.methods.Qda",
    "naive_bayes": "bayes.methods.NaiveBayesMethod",
    "kde_bayes": "bayes.methods.KdeBayes",
    "tan": "bayes.tan.TreeAugmentedBayes",
    "knn": "neighbours.methods.NearestNeighbours",
    "nadaraya_watson": "neighbours.methods.NadarayaWatsonMethod",
    "loess": "neighbours.methods.LoessMethod",
    "gaussian_process": "kernel.methods.ridge.GaussianProcess",
    "linear_svm": "linear.methods.margins.LinearSvm",
    "svm": "kernel.methods.margins.SupportVectorMachine",
    "kernel_ridge": "kernel.methods.ridge.KernelRidge",
    "kernel_logistic": "kernel.methods.margins.KernelLogistic",
    "perceptron": "linear.methods.margins.Perceptron",
    "tree": "trees.methods.DecisionTree",
    "chaid": "trees.chaid.Chaid",
    "bagging": "trees.methods.Bagging",
    "random_forest": "trees.methods.RandomForest",
    "extra_trees": "trees.methods.ExtraTrees",
    "adaboost": "boosting.methods.adaboost.AdaBoost",
    "lightgbm": "boosting.methods.lightgbm.LightGBM",
    "xgboost": "boosting.methods.xgboost.XGBoost",
    "catboost": "boosting.methods.catboost.CatBoost",
    "mlp": "neural.methods.MultilayerPerceptron",
    "deep": "neural.methods.Deep",
    "convnet": "neural.methods.Convnet",
}
METHOD_NAMES = tuple(_CLASSES)


@cache
def get_method(name: str) -> Method:
    if name not in METHOD_NAMES:
        raise SurefitError(f'There is no method "{name}". {did_you_mean(name, METHOD_NAMES)}')
    module, _, class_name = _CLASSES[name].rpartition(".")
    method: Method = getattr(import_module(f"surefit._models.{module}"), class_name)()
    return method


def method_of(name: str, estimator: UserEstimator | None = None) -> Method:
    """For a name that has been accepted: one that is not built in is the user's estimator."""
    if name in METHOD_NAMES:
        return get_method(name)
    from surefit._models.own.methods import OwnEstimator

    return OwnEstimator(name, estimator)


def all_methods() -> list[Method]:
    return [get_method(name) for name in METHOD_NAMES]
