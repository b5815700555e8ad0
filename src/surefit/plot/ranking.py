"""How well scores rank the rows of a class above the others."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from numpy.typing import ArrayLike

from surefit.arrays import Bools, Floats
from surefit.plot import inputs, style

# A class, which rows are of it, and their scores for it and their weights.
Ranked = tuple[Any, Bools, Floats, Floats]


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
    each = inputs.one_against_rest(truth, score, classes, positive)
    return draw_roc([(*one, inputs.weights(weight, one[2])) for one in each], ax)


def draw_roc(rankings: Iterable[Ranked], ax: Axes | None) -> Axes:
    curves = {}
    for label, is_class, own, weight in rankings:
        _, hits, alarms = inputs.counts_above(is_class, own, weight)
        if hits[-1] and alarms[-1]:
            curves[label] = (np.append(0, alarms / alarms[-1]), np.append(0, hits / hits[-1]))
    ax = _draw(curves, style.axis(ax), "default", "lower right")
    style.diagonal(ax)
    return style.name_axes(ax, "False positive rate", "True positive rate")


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
    each = inputs.one_against_rest(truth, score, classes, positive)
    return draw_precision_recall([(*one, inputs.weights(weight, one[2])) for one in each], ax)


def draw_precision_recall(rankings: Iterable[Ranked], ax: Axes | None) -> Axes:
    curves = {}
    for label, is_class, own, weight in rankings:
        _, hits, alarms = inputs.counts_above(is_class, own, weight)
        if hits[-1]:
            flagged = hits + alarms > 0
            precision = hits[flagged] / (hits + alarms)[flagged]
            curves[label] = (np.append(0, hits[flagged] / hits[-1]), np.r_[precision[0], precision])
    ax = _draw(curves, style.axis(ax), "steps-pre", "lower left")
    if len(curves) == 1:
        class_share = next(iter(curves.values()))[1][-1]
        ax.axhline(class_share, color=style.MUTED, linestyle="--", linewidth=1)
    return style.name_axes(ax, "Recall", "Precision")


def _draw(curves: Mapping[Any, tuple[Floats, Floats]], ax: Axes, joins: str, corner: str) -> Axes:
    # Past a few classes no legend helps, and the spread of the curves is what there is to see.
    is_crowded = len(curves) > len(style.PALETTE)
    lines = []
    for (x, y), colour in zip(curves.values(), style.colours(len(curves)), strict=True):
        (line,) = ax.plot(x, y, color=colour, drawstyle=joins, linewidth=1.6)
        if is_crowded:
            line.set(color=style.MAIN, linewidth=0.9, alpha=0.45)
        lines.append(line)
    if len(curves) > 1 and not is_crowded:
        style.legend(ax, lines, list(curves), loc=corner)
    ax.set(xlim=(-0.02, 1.02), ylim=(-0.02, 1.02))
    return ax
