"""The risk of any predictor, from its predictions for held-out rows."""

import dataclasses
import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from surefit._evaluation.framing import (
    check_scorable,
    cost_matrix,
    positive_code,
    prior_shares,
    warn_if_unordered,
)
from surefit._evaluation.predictions import GivenArray, class_outputs, codes_of, find_classes
from surefit._options.converters import UserLoss, own_loss
from surefit._options.fields import build_groups, names
from surefit._options.groups import ProblemOptions, ReadOptions
from surefit._schema.columns import Target
from surefit._schema.table import find_column, load_table
from surefit._utils.arrays import Bools, Floats, Ints
from surefit._utils.errors import SurefitError, warn
from surefit.stats._arguments import check_fraction, group_codes, row_weights
from surefit.stats._claims import cautions
from surefit.stats._decisions import Decision, bayes_decision
from surefit.stats._metrics import Metric, check_options, custom_metric, get_metric
from surefit.stats._outcomes import Outcomes
from surefit.stats._paired import difference_risk
from surefit.stats._risk import Risk, estimate_risk


def certify(
    y_true: Any,
    y_pred: Any,
    metric: str | Callable[..., Any] | tuple[Callable[..., Any], Sequence[float]],
    *,
    beta: float | None = None,
    quantile: float | None = None,
    power: float | None = None,
    classes: Sequence[Any] | None = None,
    positive: Any = None,
    threshold: float | None = None,
    costs: Mapping[Any, Any] | str | None = None,
    priors: Mapping[Any, float] | str | None = None,
    group: Any = None,
    order_by: Any = None,
    weight: Any = None,
    versus: Any = None,
    level: float = 0.95,
) -> Risk:
    """State the risk of any model from any tool, with an interval.

    The rows must have played no part in training the model or in choosing it.

    Parameters
    ----------
    y_true : array
        The true labels, of any type, or the true numbers.
    y_pred : array
        Numbers; labels; the probability of the class named in `positive`, or else of the last; or a
        column of probabilities for each class, in the order of `classes`. Columns named after the
        classes, or ``proba_<label>``, are matched by name. For "auc" and "average_precision" any
        score that ranks the rows will do.
    metric : str, function or (function, (least, most))
        As in `fit`, and also "sensitivity", "specificity", "precision" or "npv".
    beta, quantile, power : float, optional
        As in `fit`: the parameter of "fbeta", "pinball" or "tweedie".
    classes : list, optional
        By default, all that occur, sorted.
    positive : label, optional
        By default the class that `costs` make dearer to miss, or else the last of `classes`.
    threshold : float, optional
        The probability from which a row is called positive. By default the decision is the one of
        least expected cost, or without `costs` the most probable class.
    costs, priors : dict, optional
        As in `fit`. Priors reweigh the rows; the probabilities are scored as they are.
    group, order_by, weight : arrays, optional
        For each row: the rows that it belongs with, its time, its importance.
    versus : array, optional
        Another model's predictions for the same rows. The result is then the difference in the
        metric: that of `y_pred` less that of `versus`.
    level : float

    Examples
    --------
    >>> import surefit
    >>> truth = ["no"] * 150 + ["yes"] * 50
    >>> predicted = ["no"] * 140 + ["yes"] * 55 + ["no"] * 5
    >>> risk = surefit.certify(truth, predicted, "sensitivity")
    >>> risk.estimate, risk.rows, round(risk.bound, 3)
    (0.9, 50, 0.801)
    >>> surefit.certify(truth, predicted, "error", versus=["no"] * 200).high < 0
    True
    """
    check_fraction("level", level)
    options = {"beta": beta, "quantile": quantile, "power": power, "costs": costs, "priors": priors}
    (problem,) = build_groups([ProblemOptions], options)
    problem = dataclasses.replace(problem, positive=positive, threshold=_fixed(threshold))
    truth = GivenArray.of("y_true", y_true)
    rows = len(truth.vector())
    given = [GivenArray.of("y_pred", y_pred, rows)]
    given += [] if versus is None else [GivenArray.of("versus", versus, rows)]
    scorer, labels = _metric_and_classes(metric, problem, truth, given, classes)
    if classes is None:
        warn_if_unordered(scorer, labels)
    if labels:
        scored = _class_outcomes(truth, given, labels, scorer, problem)
    else:
        scored = _number_outcomes(truth, given, scorer, problem)
    if weight is not None:
        weight = row_weights(GivenArray.of("weight", weight, rows).numbers("numbers"), rows)
    if group is not None:
        group = group_codes(GivenArray.of("group", group, rows).vector(), rows)
    scored = [dataclasses.replace(outcomes, weight=weight, group=group) for outcomes in scored]
    if order_by is not None:
        order = _time_order(GivenArray.of("order_by", order_by, rows))
        scored = [dataclasses.replace(outcomes.take(order), ordered=True) for outcomes in scored]
    return _stated(scorer, scored, labels, level)


def certify_table(data: Any, flags: Mapping[str, Any]) -> Risk:
    """`certify` for the command line, where each array is one or more columns of a table."""
    options = dict(flags)
    ways = {
        f.name: options.pop(f.name) for f in dataclasses.fields(ReadOptions) if f.name in options
    }
    (reading,) = build_groups([ReadOptions], ways)
    roles = ("truth", "prediction", "versus", "group", "order_by", "weight")
    labelled = tuple(options[role] for role in roles[:3] if role in options)
    frame = load_table(data, reading, verbatim=labelled).frame
    for role in (role for role in roles if role in options):
        wanted = options[role]
        listed = [wanted] if wanted in frame.columns else names(wanted) or [wanted]
        found = [find_column(name, frame.columns, f"--{role.replace('_', '-')}") for name in listed]
        options[role] = frame.select(dict.fromkeys(found).keys())
    if "classes" in options:
        options["classes"] = names(options["classes"])
    return certify(options.pop("truth"), options.pop("prediction"), **options)


def _fixed(threshold: Any) -> str | float:
    if threshold is None or threshold == "auto":
        return "auto"
    if isinstance(threshold, Mapping):
        raise SurefitError(
            "A threshold tuned on these rows would void the interval. Tune it on other rows, and "
            "give it here as a probability."
        )
    check_fraction("threshold", threshold)
    return float(threshold)


def _metric_and_classes(
    metric: Any, problem: ProblemOptions, truth: GivenArray, given: list[GivenArray], classes: Any
) -> tuple[Metric, list[Any]]:
    try:
        own: UserLoss | None = own_loss(metric)
    except ValueError as error:
        raise SurefitError(f"metric cannot be {metric!r}. {error}") from None
    if own is None:
        scorer = get_metric(metric, problem.metric_options)
        return scorer, [] if scorer.task == "regression" else find_classes(truth, given, classes)
    check_options(None, problem.metric_options)
    has_text = any(isinstance(label, str) for label in truth.labels())
    if classes is None and given[0].values.ndim == 1 and not has_text:
        return custom_metric(own.function, "regression", (), own.loss_range), []
    labels = find_classes(truth, given, classes)
    return custom_metric(own.function, "classification", labels, own.loss_range), labels


def _number_outcomes(
    truth: GivenArray, given: list[GivenArray], metric: Metric, problem: ProblemOptions
) -> list[Outcomes]:
    for name in ("costs", "priors", "positive", "threshold"):
        if getattr(problem, name) not in (None, "auto"):
            raise SurefitError(f'{name} is for classes, but "{metric.name}" scores numbers.')
    values = truth.numbers("numbers")
    scored = [
        Outcomes(values, each.numbers("numbers").reshape(len(each.vector()), 1)) for each in given
    ]
    check_scorable(metric, values, "y_true")
    if metric.training_loss.power is not None and not all(map(metric.applies, scored)):
        raise SurefitError(
            f'The metric "{metric.name}" needs predictions above 0. Use "rmse" or "mae".'
        )
    return scored


def _class_outcomes(
    truth: GivenArray,
    given: list[GivenArray],
    classes: list[Any],
    metric: Metric,
    problem: ProblemOptions,
) -> list[Outcomes]:
    target, codes = Target("y_true", tuple(classes)), codes_of(truth, classes)
    if len(classes) > 2 and (metric.binary_only or problem.threshold != "auto"):
        what = f'The metric "{metric.name}"' if metric.binary_only else "A threshold"
        raise SurefitError(f"{what} needs two classes, but there are {len(classes)}.")
    # A lone column is as a rule the last of `predict_proba`, whatever the costs are.
    column = positive = len(classes) - 1
    if problem.positive is not None:
        column = positive = positive_code(problem, target)
    elif len(classes) == 2:
        positive = positive_code(problem, target)
    costs, priors = cost_matrix(problem.costs, target), prior_shares(problem.priors, target)
    decision = _decision(problem.threshold, len(classes), positive, costs)
    scored = []
    for each in given:
        outputs, decided = class_outputs(each, classes, column, metric)
        if column != positive and decided is None and each.values.ndim == 1:
            _warn_if_reversed(each, outputs[:, column], codes == column, classes)
        decided = decision.decide(outputs) if decided is None else decided
        scored.append(Outcomes(codes, outputs, decided, None, None, False, priors, costs, positive))
    return scored


def _warn_if_reversed(
    given: GivenArray, of_last: Floats, is_last: Bools, classes: list[Any]
) -> None:
    if 0 < is_last.mean() < 1 and of_last[is_last].mean() < of_last[~is_last].mean():
        warn(
            f'{given} ranks the classes backwards. If it is the probability of "{classes[0]}", '
            "name that class in positive."
        )


def _decision(threshold: Any, classes: int, positive: int, costs: Floats | None) -> Decision:
    if threshold != "auto":
        return Decision(threshold, positive)
    if costs is not None:
        return bayes_decision(costs, positive)
    return Decision(0.5 if classes == 2 else None, positive)


def _time_order(times: GivenArray) -> Ints:
    values = times.vector()
    try:
        if isinstance(values[0], str):
            # Text sorts by time only in this one spelling, and would be misread in any other.
            values = values.astype("datetime64[us]")
        return np.argsort(values, kind="stable")
    except (TypeError, ValueError):
        raise SurefitError(f"{times} must hold numbers, dates, or text like 2024-01-31.") from None


def _stated(metric: Metric, scored: list[Outcomes], classes: list[Any], level: float) -> Risk:
    if len(scored) == 1:
        risk = estimate_risk(metric, scored[0], level)
    else:
        risk = difference_risk(metric, scored[0], scored[1], level)
    if math.isnan(risk.estimate):
        cause = "a class is never true, or never predicted" if classes else "y_true never varies"
        raise SurefitError(
            f'The metric "{metric.name}" is undefined on these rows, since {cause}. Give more '
            "rows, or another metric."
        )
    for caution in cautions(scored[0], classes):
        warn(caution)
    return risk
