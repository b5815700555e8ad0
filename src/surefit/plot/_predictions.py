"""How predicted classes, probabilities and numbers turn out."""

from collections.abc import Iterable, Mapping, Sequence
from statistics import NormalDist
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from numpy.typing import ArrayLike

from surefit._utils.arrays import Bools, Floats
from surefit._utils.errors import SurefitError
from surefit.plot._inputs import (
    classes_of,
    codes,
    counts_above,
    numbers,
    one_against_rest,
    same_length,
    some,
    weights,
)
from surefit.plot._style import (
    ACCENT,
    MAIN,
    MUTED,
    PALETTE,
    SHADES,
    axis,
    colours,
    diagonal,
    label_grid,
    legend,
    name_axes,
    plain_ticks,
)

MOST_CLASSES = 30
# A class, which rows are of it, and their scores for it and their weights.
Ranked = tuple[Any, Bools, Floats, Floats]


def confusion(
    truth: ArrayLike,
    predicted: ArrayLike,
    *,
    classes: Sequence[Any] | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Draw the counts of each true class by predicted class, shaded by the share of the row.

    Of more than 30 classes, the 29 with the most mistakes are shown, and the rest as one.

    Examples
    --------
    >>> from surefit import plot
    >>> ax = plot.confusion(["a", "a", "b"], ["a", "b", "b"])
    >>> [text.get_text() for text in ax.texts]
    ['1', '1', '0', '1']
    """
    names = list(classes_of(truth, predicted) if classes is None else classes)
    actual, decided = codes(truth, names), codes(predicted, names)
    same_length(truth=actual, predicted=decided)
    if len(names) > MOST_CLASSES:
        mistakes = np.bincount(actual[actual != decided], minlength=len(names))
        shown = np.sort(np.argsort(-mistakes, kind="stable")[: MOST_CLASSES - 1])
        places = np.full(len(names), len(shown))
        places[shown] = np.arange(len(shown))
        names = [*(names[code] for code in shown), "(the rest)"]
        actual, decided = places[actual], places[decided]
    size = len(names)
    counts = np.bincount(actual * size + decided, minlength=size**2).reshape(size, size)
    shares = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)
    ax = axis(ax)
    ax.imshow(shares, cmap=SHADES, vmin=0, vmax=1, aspect="auto", interpolation="nearest")
    font = "medium" if size <= 5 else "small" if size <= 12 else "x-small"
    for (row, column), count in np.ndenumerate(counts):
        if count or size <= 5:
            colour = "white" if shares[row, column] > 0.7 else "black"
            ax.text(column, row, f"{count:,}", ha="center", va="center", color=colour, size=font)
    label_grid(ax, names)
    return name_axes(ax, "Predicted", "True")


def calibration(
    truth: ArrayLike,
    probability: ArrayLike,
    *,
    classes: Sequence[Any] | None = None,
    positive: Any = None,
    weight: ArrayLike | None = None,
    level: float = 0.95,
    ax: Axes | None = None,
) -> Axes:
    """Draw how often a class occurred against its predicted probability, with Wilson intervals.

    The parameters are those of `roc`. For more than two classes it shows the likeliest class.

    Examples
    --------
    >>> from surefit import plot
    >>> plot.calibration([0, 1, 1, 0], [0.2, 0.9, 0.7, 0.4]).get_ylabel()
    'Observed share'
    """
    each = one_against_rest(truth, probability, classes, positive)
    occurred, stated = (np.array([one[part] for one in each]) for part in (1, 2))
    if stated.min() < 0 or stated.max() > 1 + 1e-6:
        raise SurefitError("Probabilities must lie between 0 and 1.")
    likeliest = (stated.argmax(axis=0), np.arange(stated.shape[1]))
    occurred, stated = occurred[likeliest], stated[likeliest]
    row_weights = weights(weight, stated)
    parts = (stated, occurred, row_weights, row_weights**2)
    return draw_calibration(*parts, rows=len(stated), of_one=len(each) == 1, level=level, ax=ax)


def draw_calibration(
    stated: Floats,
    occurred: Floats,
    weight: Floats,
    squared_weight: Floats,
    *,
    rows: int,
    of_one: bool,
    level: float,
    ax: Axes | None,
) -> Axes:
    """From single rows, or from groups of them with their means and sums of weights."""
    count = int(np.clip(rows // 30, 3, 10))
    bins = np.minimum(stated * count, count - 1).astype(np.intp)
    totals, squares, predicted, observed = (
        np.bincount(bins, summed, minlength=count)
        for summed in (weight, squared_weight, weight * stated, weight * occurred)
    )
    used = totals > 0
    x, y = predicted[used] / totals[used], observed[used] / totals[used]
    ax = axis(ax)
    diagonal(ax)
    ax.vlines(x, *_wilson(y, totals[used] ** 2 / squares[used], level), color=MAIN, alpha=0.4)
    ax.plot(x, y, "o", color=MAIN, markersize=5)
    ax.set(xlim=(-0.03, 1.03), ylim=(-0.03, 1.03))
    subject = "Predicted probability" if of_one else "Probability of the likeliest class"
    return name_axes(ax, subject, "Observed share")


def cost_curve(
    truth: ArrayLike,
    probability: ArrayLike,
    *,
    costs: ArrayLike | None = None,
    threshold: float | None = None,
    classes: Sequence[Any] | None = None,
    positive: Any = None,
    weight: ArrayLike | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Draw the mean cost of deciding for the positive class from each threshold up.

    Parameters
    ----------
    truth, probability, classes, positive, weight, ax
        As for `roc`.
    costs : 2 by 2 array, optional
        ``costs[true][predicted]``, the negative class first. Default: the error rate.
    threshold : float, optional
        The threshold in use, to be marked.

    Examples
    --------
    >>> from surefit import plot
    >>> plot.cost_curve([0, 1, 1], [0.2, 0.4, 0.9], costs=[[0, 1], [5, 0]]).get_ylabel()
    'Mean cost'
    """
    each = one_against_rest(truth, probability, classes, positive)
    matrix = 1 - np.eye(2) if costs is None else numbers(costs, "costs")
    if len(each) > 1 or matrix.shape != (2, 2):
        raise SurefitError("A cost curve needs one positive class, and 2 by 2 costs.")
    _, is_positive, stated = each[0]
    row_weights = weights(weight, stated)
    kept_cost, flagged_cost = matrix[is_positive.astype(np.intp)].T
    cuts = np.linspace(0, 1, 201)
    means = [
        np.average(np.where(stated >= c, flagged_cost, kept_cost), None, row_weights) for c in cuts
    ]
    ax = axis(ax)
    ax.plot(cuts, means, color=MAIN, linewidth=1.6)
    if threshold is not None:
        mark = ax.axvline(threshold, color=ACCENT, linewidth=1.2)
        legend(ax, [mark], [f"in use: {threshold:.3g}"])
    ax.set_ylim(bottom=min(0, min(means)))
    return name_axes(ax, "Threshold", "Error rate" if costs is None else "Mean cost")


def _wilson(share: Floats, rows: Floats, level: float) -> tuple[Floats, Floats]:
    pull = NormalDist().inv_cdf((1 + level) / 2) ** 2 / rows
    reach = np.sqrt(np.maximum(pull * share * (1 - share), 0) + pull**2 / 4)
    return (share + pull / 2 - reach) / (1 + pull), (share + pull / 2 + reach) / (1 + pull)


def roc(
    truth: ArrayLike,
    score: ArrayLike,
    *,
    classes: Sequence[Any] | None = None,
    positive: Any = None,
    weight: ArrayLike | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Draw the ROC curve or, for more than two classes, that of each against the rest.

    Parameters
    ----------
    truth : array
        The true labels.
    score : array
        The positive class's scores, or a column for each class.
    classes : sequence, optional
        The classes in the order of the columns. Default: the sorted labels.
    positive : label, optional
        The class to draw. Default: the last of two, or all of more.
    weight : array, optional
        Each row's weight.
    ax : matplotlib axis, optional

    Examples
    --------
    >>> from surefit import plot
    >>> plot.roc(["no", "no", "yes"], [0.1, 0.4, 0.8]).get_xlabel()
    'False positive rate'
    """
    each = one_against_rest(truth, score, classes, positive)
    return draw_roc([(*one, weights(weight, one[2])) for one in each], ax)


def draw_roc(rankings: Iterable[Ranked], ax: Axes | None) -> Axes:
    curves = {}
    for label, is_class, own, weight in rankings:
        _, hits, alarms = counts_above(is_class, own, weight)
        if hits[-1] and alarms[-1]:
            curves[label] = (np.append(0, alarms / alarms[-1]), np.append(0, hits / hits[-1]))
    ax = _draw(curves, axis(ax), "default", "lower right")
    diagonal(ax)
    return name_axes(ax, "False positive rate", "True positive rate")


def precision_recall(
    truth: ArrayLike,
    score: ArrayLike,
    *,
    classes: Sequence[Any] | None = None,
    positive: Any = None,
    weight: ArrayLike | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Draw precision against recall. The parameters are those of `roc`.

    Examples
    --------
    >>> from surefit import plot
    >>> plot.precision_recall([0, 0, 1], [0.1, 0.4, 0.8]).get_ylabel()
    'Precision'
    """
    each = one_against_rest(truth, score, classes, positive)
    return draw_precision_recall([(*one, weights(weight, one[2])) for one in each], ax)


def draw_precision_recall(rankings: Iterable[Ranked], ax: Axes | None) -> Axes:
    curves = {}
    for label, is_class, own, weight in rankings:
        _, hits, alarms = counts_above(is_class, own, weight)
        if hits[-1]:
            flagged = hits + alarms > 0
            precision = hits[flagged] / (hits + alarms)[flagged]
            curves[label] = (np.append(0, hits[flagged] / hits[-1]), np.r_[precision[0], precision])
    ax = _draw(curves, axis(ax), "steps-pre", "lower left")
    if len(curves) == 1:
        class_share = next(iter(curves.values()))[1][-1]
        ax.axhline(class_share, color=MUTED, linestyle="--", linewidth=1)
    return name_axes(ax, "Recall", "Precision")


def _draw(curves: Mapping[Any, tuple[Floats, Floats]], ax: Axes, joins: str, corner: str) -> Axes:
    # Past a few classes no legend helps, and the spread of the curves is what there is to see.
    is_crowded = len(curves) > len(PALETTE)
    lines = []
    for (x, y), colour in zip(curves.values(), colours(len(curves)), strict=True):
        (line,) = ax.plot(x, y, color=colour, drawstyle=joins, linewidth=1.6)
        if is_crowded:
            line.set(color=MAIN, linewidth=0.9, alpha=0.45)
        lines.append(line)
    if len(curves) > 1 and not is_crowded:
        legend(ax, lines, list(curves), loc=corner)
    ax.set(xlim=(-0.02, 1.02), ylim=(-0.02, 1.02))
    return ax


def predicted_against_actual(
    truth: ArrayLike, predicted: ArrayLike, *, ax: Axes | None = None
) -> Axes:
    """Draw each row's true value against its prediction. Of many rows, 1,500 are drawn at random.

    Examples
    --------
    >>> from surefit import plot
    >>> plot.predicted_against_actual([1, 2, 3], [1.2, 1.9, 3.3]).get_ylabel()
    'Actual'
    """
    actual, stated = _pairs(truth, predicted)
    ax = _scatter(stated, actual, ax)
    diagonal(ax, float(np.nanmin([actual, stated])), float(np.nanmax([actual, stated])))
    return name_axes(ax, "Predicted", "Actual")


def residuals(truth: ArrayLike, predicted: ArrayLike, *, ax: Axes | None = None) -> Axes:
    """Draw each row's error against its prediction. Of many rows, 1,500 are drawn at random.

    Examples
    --------
    >>> from surefit import plot
    >>> plot.residuals([1, 2], [1.5, 1.0]).lines[0].get_ydata().tolist()
    [-0.5, 1.0]
    """
    actual, stated = _pairs(truth, predicted)
    ax = _scatter(stated, actual - stated, ax)
    ax.axhline(0, color=MUTED, linestyle="--", linewidth=1, zorder=1)
    return name_axes(ax, "Predicted", "Actual minus predicted")


def draw_spread(x: Floats, y: Floats, spread: Floats, ax: Axes) -> None:
    """Bars that reach `spread` either side of points that stand for groups of rows."""
    ax.vlines(x, y - spread, y + spread, color=MAIN, alpha=0.35)


def _pairs(truth: ArrayLike, predicted: ArrayLike) -> tuple[Floats, Floats]:
    actual, stated = numbers(truth, "truth"), numbers(predicted, "predicted")
    same_length(truth=actual, predicted=stated)
    shown = some(len(actual))
    return actual[shown], stated[shown]


def _scatter(x: Floats, y: Floats, ax: Axes | None) -> Axes:
    ax = axis(ax)
    opacity = 0.7 if len(x) < 200 else 0.4
    ax.plot(x, y, "o", color=MAIN, alpha=opacity, markersize=3.5, markeredgewidth=0)
    plain_ticks(ax, "x", "y")
    return ax
