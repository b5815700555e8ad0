"""How a classifier's decisions and probabilities turn out."""

from collections.abc import Sequence
from statistics import NormalDist
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from numpy.typing import ArrayLike

from surefit.arrays import Floats
from surefit.errors import SurefitError
from surefit.plot import inputs, style
from surefit.plot.grid import label_grid

MOST_CLASSES = 30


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
    names = list(inputs.classes_of(truth, predicted) if classes is None else classes)
    actual, decided = inputs.codes(truth, names), inputs.codes(predicted, names)
    inputs.same_length(truth=actual, predicted=decided)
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
    ax = style.axis(ax)
    ax.imshow(shares, cmap=style.SHADES, vmin=0, vmax=1, aspect="auto", interpolation="nearest")
    font = "medium" if size <= 5 else "small" if size <= 12 else "x-small"
    for (row, column), count in np.ndenumerate(counts):
        if count or size <= 5:
            colour = "white" if shares[row, column] > 0.7 else "black"
            ax.text(column, row, f"{count:,}", ha="center", va="center", color=colour, size=font)
    label_grid(ax, names)
    return style.name_axes(ax, "Predicted", "True")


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
    each = inputs.one_against_rest(truth, probability, classes, positive)
    occurred, stated = (np.array([one[part] for one in each]) for part in (1, 2))
    if stated.min() < 0 or stated.max() > 1 + 1e-6:
        raise SurefitError("Probabilities must lie between 0 and 1.")
    likeliest = (stated.argmax(axis=0), np.arange(stated.shape[1]))
    occurred, stated = occurred[likeliest], stated[likeliest]
    row_weights = inputs.weights(weight, stated)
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
    ax = style.axis(ax)
    style.diagonal(ax)
    ax.vlines(x, *_wilson(y, totals[used] ** 2 / squares[used], level), color=style.MAIN, alpha=0.4)
    ax.plot(x, y, "o", color=style.MAIN, markersize=5)
    ax.set(xlim=(-0.03, 1.03), ylim=(-0.03, 1.03))
    subject = "Predicted probability" if of_one else "Probability of the likeliest class"
    return style.name_axes(ax, subject, "Observed share")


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
    each = inputs.one_against_rest(truth, probability, classes, positive)
    matrix = 1 - np.eye(2) if costs is None else inputs.numbers(costs, "costs")
    if len(each) > 1 or matrix.shape != (2, 2):
        raise SurefitError("A cost curve needs one positive class, and 2 by 2 costs.")
    _, is_positive, stated = each[0]
    row_weights = inputs.weights(weight, stated)
    kept_cost, flagged_cost = matrix[is_positive.astype(np.intp)].T
    cuts = np.linspace(0, 1, 201)
    means = [
        np.average(np.where(stated >= c, flagged_cost, kept_cost), None, row_weights) for c in cuts
    ]
    ax = style.axis(ax)
    ax.plot(cuts, means, color=style.MAIN, linewidth=1.6)
    if threshold is not None:
        mark = ax.axvline(threshold, color=style.ACCENT, linewidth=1.2)
        style.legend(ax, [mark], [f"in use: {threshold:.3g}"])
    ax.set_ylim(bottom=min(0, min(means)))
    return style.name_axes(ax, "Threshold", "Error rate" if costs is None else "Mean cost")


def _wilson(share: Floats, rows: Floats, level: float) -> tuple[Floats, Floats]:
    pull = NormalDist().inv_cdf((1 + level) / 2) ** 2 / rows
    reach = np.sqrt(np.maximum(pull * share * (1 - share), 0) + pull**2 / 4)
    return (share + pull / 2 - reach) / (1 + pull), (share + pull / 2 + reach) / (1 + pull)
