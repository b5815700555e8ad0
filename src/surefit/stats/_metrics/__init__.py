"""The registry of metrics."""

from collections.abc import Sequence

from surefit._utils.errors import SurefitError, did_you_mean
from surefit.stats._metrics.auc import Auc
from surefit.stats._metrics.base import CustomLoss, LossFunction, Metric
from surefit.stats._metrics.classification import (
    F1,
    NPV,
    PRECISION,
    SENSITIVITY,
    SPECIFICITY,
    BalancedError,
    Brier,
    Cost,
    Error,
    LogLoss,
)
from surefit.stats._metrics.regression import (
    AbsoluteError,
    PoissonDeviance,
    RootSquaredError,
    RSquared,
)
from surefit.stats._outcomes import Outcomes

__all__ = ["METRICS", "Metric", "applicable_metrics", "custom_metric", "get_metric"]

METRICS: dict[str, Metric] = {
    metric.name: metric
    for metric in (
        LogLoss(),
        Error(),
        BalancedError(),
        Brier(),
        Auc(),
        F1(),
        Cost(),
        SENSITIVITY,
        SPECIFICITY,
        PRECISION,
        NPV,
        RootSquaredError(),
        AbsoluteError(),
        PoissonDeviance(),
        RSquared(),
    )
}

# What other tools call the nearest thing.
_KNOWN_AS = {
    "accuracy": "error",
    "balanced_accuracy": "balanced_error",
    "mse": "rmse",
    "recall": "sensitivity",
    "roc_auc": "auc",
}


def get_metric(name: str) -> Metric:
    if isinstance(name, str) and name in METRICS:
        return METRICS[name]
    nearest = _KNOWN_AS.get(str(name).casefold(), name)
    raise SurefitError(f'There is no metric "{name}". {did_you_mean(nearest, METRICS)}')


def custom_metric(
    function: LossFunction,
    task: str,
    classes: Sequence[object] = (),
    loss_range: Sequence[float] | None = None,
) -> Metric:
    """`function(truth, predicted)` gets labels and probabilities, or two vectors of numbers."""
    name = getattr(function, "__name__", "")
    if not name.isidentifier():
        name = "custom"
    elif name in METRICS:
        name = f"custom_{name}"
    return CustomLoss(name, function, task, classes, loss_range)


def applicable_metrics(outcomes: Outcomes) -> list[Metric]:
    """The named metrics that suit the task and are defined on these rows."""
    return [metric for metric in METRICS.values() if metric.applies(outcomes)]
