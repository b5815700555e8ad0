"""The registry of metrics."""

from collections.abc import Mapping, Sequence

from surefit._utils.errors import SurefitError, did_you_mean, quoted
from surefit.stats._metrics import (
    auc,
    average_precision,
    classification,
    confusion,
    rates,
    regression,
)
from surefit.stats._metrics.base import Metric
from surefit.stats._metrics.custom import CustomLoss, LossFunction
from surefit.stats._outcomes import Outcomes

__all__ = ["METRICS", "Metric"]

METRICS: dict[str, Metric] = {
    metric.name: metric
    for metric in (
        classification.LogLoss(),
        classification.Error(),
        classification.BalancedError(),
        classification.Brier(),
        auc.Auc(),
        average_precision.AveragePrecision(),
        confusion.F1(),
        confusion.FBeta(),
        confusion.MacroF1(),
        confusion.MatthewsCorrelation(),
        confusion.Kappa(),
        confusion.QuadraticKappa(),
        classification.Cost(),
        rates.Sensitivity(),
        rates.Specificity(),
        rates.Precision(),
        rates.NegativePredictiveValue(),
        regression.RootSquaredError(),
        regression.AbsoluteError(),
        regression.PoissonDeviance(),
        regression.RSquared(),
        regression.PercentageError(),
        regression.RootSquaredLogError(),
        regression.PinballLoss(),
        regression.TweedieDeviance(),
        regression.GammaDeviance(),
    )
}


def get_metric(name: str, options: Mapping[str, float] | None = None) -> Metric:
    """By its name or scikit-learn's. `options` may hold the one that sets its parameter."""
    known = {each: m for m in METRICS.values() for each in (m.name, *m.aliases)}
    if not isinstance(name, str) or name not in known:
        hint = did_you_mean(name, known)
        hint = hint if hint.endswith("?") else f"Choose from {quoted(METRICS, len(METRICS))}."
        raise SurefitError(f'There is no metric "{name}". {hint}')
    metric, given = known[name], dict(options or {})
    check_options(metric.option, given)
    return metric.with_parameter(given.get(metric.option or ""))


def check_options(taken: str | None, options: Mapping[str, float]) -> None:
    """Refuses the parameter of another metric than the chosen one, whose own is `taken`."""
    for option in (option for option in options if option != taken):
        takers = quoted(m.name for m in METRICS.values() if m.option == option)
        raise SurefitError(f"{option} is for the metric {takers}. Choose that, or leave it out.")


def default_metric(has_classes: bool) -> Metric:
    return METRICS["log_loss" if has_classes else "rmse"]


def describe_metric(name: str) -> Metric:
    """For its words and its format. A loss of the user's is known afterwards only by its name."""
    return METRICS.get(name) or CustomLoss(name, lambda *_: None, "regression", (), None)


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
    """The routine metrics that suit the task and are defined on these rows."""
    return [m for m in METRICS.values() if m.is_routine and m.applies(outcomes)]
