"""From the options on metric, costs and classes to their values for this target."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from surefit._options.converters import UserLoss
from surefit._options.groups import ProblemOptions
from surefit._schema.columns import Target
from surefit._schema.targets import class_code
from surefit._utils.arrays import Floats, Values
from surefit._utils.errors import SurefitError, quoted, warn
from surefit.stats._metrics import (
    METRICS,
    Metric,
    check_options,
    custom_metric,
    default_metric,
    get_metric,
)
from surefit.stats._metrics.regression import MeanPinballLoss

ROUNDING_OF_SHARES = 0.011


def named_metric(problem: ProblemOptions) -> Metric | None:
    """The metric that was asked for by name, with its parameter."""
    if problem.quantiles:
        return _of_quantiles(problem, problem.quantiles)
    if problem.exposure:
        return _of_counts(problem)
    if not isinstance(problem.metric, str):
        check_options(None, problem.metric_options)
        return None
    metric = get_metric(problem.metric, problem.metric_options)
    if not metric.can_choose:
        raise SurefitError(
            f'metric cannot be "{problem.metric}", which can be had by guessing alike for nearly '
            f'all rows. Give a rate to reach, such as threshold={{"{metric.name}": 0.9}}, or a '
            'metric that weighs both kinds of mistake, such as "f1".'
        )
    if metric.needs_costs and problem.costs is None:
        raise SurefitError(f'metric="{metric.name}" needs costs, such as {{"bad": 5, "good": 1}}.')
    return metric


def _of_quantiles(problem: ProblemOptions, levels: Sequence[float]) -> Metric:
    metric = MeanPinballLoss(levels)
    if problem.metric not in (None, metric.name) or problem.metric_options or problem.exposure:
        raise SurefitError(
            "quantiles are judged by their mean pinball loss, so they go with no other metric, no "
            "quantile and no exposure. Leave one of them out."
        )
    return metric


def _of_counts(problem: ProblemOptions) -> Metric:
    of_means = [
        name
        for name, each in METRICS.items()
        if each.task == "regression"
        and each.training_loss.level is None
        and not each.training_loss.on_logs
    ]
    name = problem.metric or "poisson"
    if not isinstance(name, str) or get_metric(name).name not in of_means:
        raise SurefitError(
            "With exposure a prediction is an expected count, so metric must be one of "
            f"{quoted(of_means)}. Choose one, or leave it out."
        )
    return get_metric(name, problem.metric_options)


def implied_task(problem: ProblemOptions) -> str | None:
    """The task that was given, or that other options leave no doubt about."""
    if problem.task:
        return problem.task
    if metric := named_metric(problem):
        return metric.task
    return "classification" if _class_options(problem) else None


def resolve_metric(problem: ProblemOptions, target: Target) -> Metric:
    if not target.classes and (given := _class_options(problem)):
        raise SurefitError(
            f'{given[0]} is for classes, and "{target.name}" is predicted as a number. Leave it '
            'out, or set task="classification".'
        )
    for name in ("bounds", "quantiles", "exposure"):
        if target.classes and getattr(problem, name) is not None:
            raise SurefitError(
                f'{name} is for a number, and "{target.name}" is predicted as classes. Leave it '
                'out, or set task="regression".'
            )
    if len(target.classes) > 2 and (given := _class_options(problem, binary_only=True)):
        raise SurefitError(
            f'{given[0]} is for two classes, and "{target.name}" has {len(target.classes)}. Leave '
            "it out; costs can shift the decisions among more classes."
        )
    if isinstance(own := problem.metric, UserLoss):
        return custom_metric(own.function, target.task, target.classes, own.loss_range)
    default = get_metric("cost") if problem.costs else default_metric(bool(target.classes))
    metric = named_metric(problem) or default
    if metric.task != target.task:
        raise SurefitError(
            f'The metric "{metric.name}" is for {metric.task}, and the task is {target.task}. '
            "Change one of them."
        )
    warn_if_unordered(metric, target.classes)
    return metric


def warn_if_unordered(metric: Metric, classes: Sequence[object]) -> None:
    """Words sort by their spelling, which is seldom the order that they mean."""
    if metric.uses_class_order and len(classes) > 2 and isinstance(classes[0], str):
        warn(
            f'The metric "{metric.name}" takes the classes in the order {quoted(classes)}. If '
            "that is not their order, number them."
        )


def check_scorable(metric: Metric, truth: Values, name: str) -> None:
    if values := metric.unscorable(truth):
        raise SurefitError(
            f'{name} has {values}, which the metric "{metric.name}" cannot score. Use "rmse" or '
            '"mae".'
        )


def positive_code(problem: ProblemOptions, target: Target) -> int:
    """The class that was named; else, of two, the one that is dearer to miss; else the second."""
    if problem.positive is not None:
        return class_code(target, problem.positive, "positive")
    costs = cost_matrix(problem.costs, target)
    if costs is None or len(costs) != 2 or costs[0, 1] - costs[0, 0] <= costs[1, 0] - costs[1, 1]:
        return 1
    # Directions and cuts that were meant for the other class would act in reverse.
    given = {"monotone": bool(problem.monotone), "threshold": isinstance(problem.threshold, float)}
    if signed := " and ".join(name for name, is_given in given.items() if is_given):
        warn(
            f'The probability meant by {signed} is that of "{target.classes[0]}", which the costs '
            "make the positive class. Name a class in positive to confirm or change that."
        )
    return 0


def cost_matrix(costs: Mapping[Any, Any] | None, target: Target) -> Floats | None:
    """By (true, predicted) class."""
    if costs is None:
        return None
    count = len(target.classes)
    matrix = np.where(np.eye(count), 0.0, np.nan)
    for true, cell in _by_code(costs, target, "costs").items():
        if isinstance(cell, Mapping):
            for predicted, cost in _by_code(cell, target, "costs").items():
                matrix[true, predicted] = cost
        else:
            matrix[true, np.arange(count) != true] = cell
    for true, predicted in np.argwhere(np.isnan(matrix)):
        raise SurefitError(
            f'costs do not say what it costs to predict "{target.classes[predicted]}" when the '
            f'truth is "{target.classes[true]}". Give a cost for every kind of mistake.'
        )
    if not np.ptp(matrix, axis=1).any():
        raise SurefitError("Under these costs every decision is as good as any. Make one dearer.")
    return matrix


def prior_shares(priors: Mapping[Any, float] | None, target: Target) -> Floats | None:
    """With two classes, one share is enough."""
    if priors is None:
        return None
    shares = _by_code(priors, target, "priors")
    absent = [code for code in range(len(target.classes)) if code not in shares]
    if len(target.classes) == 2 and len(absent) == 1 and sum(shares.values()) < 1:
        shares[absent.pop()] = 1 - sum(shares.values())
    if absent:
        labels = quoted(target.classes[code] for code in absent)
        raise SurefitError(f"priors give no share for {labels}. Give one for every class.")
    if abs((total := sum(shares.values())) - 1) > ROUNDING_OF_SHARES:
        raise SurefitError(f"priors add up to {total:g}. Give shares that add up to 1.")
    return np.array([shares[code] / total for code in range(len(shares))])


def _by_code(by_label: Mapping[Any, Any], target: Target, option: str) -> dict[int, Any]:
    by_code = {class_code(target, label, option): value for label, value in by_label.items()}
    if len(by_code) < len(by_label):
        raise SurefitError(f"{option} name one class twice, in {quoted(by_label)}. Name it once.")
    return by_code


def _class_options(problem: ProblemOptions, binary_only: bool = False) -> list[str]:
    given = {"positive": problem.positive is not None, "threshold": problem.threshold != "auto"}
    given["fairness"] = problem.fairness is not None
    if not binary_only:
        given |= {"costs": problem.costs is not None, "priors": problem.priors is not None}
    return [name for name, is_given in given.items() if is_given]
