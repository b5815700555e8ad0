"""What a predictor of two columns says everywhere in their plane."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import ListedColormap
from matplotlib.patches import Patch
from numpy.typing import ArrayLike

from surefit.arrays import Floats, Values
from surefit.errors import SurefitError
from surefit.plot import inputs, style

MOST_CLASSES = 30


def decision_regions(
    model: Any,
    X: Any,
    y: ArrayLike | None = None,
    *,
    names: Sequence[str] | None = None,
    resolution: int = 200,
    ax: Axes | None = None,
) -> Axes:
    """Colour the plane by the predicted class, or by the predicted number, under the rows.

    Parameters
    ----------
    model : object or function
        A surefit model, anything with a ``predict`` method, or a function of an (m, 2) array.
    X : array, frame or dict
        Two columns of numbers.
    y : array, optional
        The rows' true labels or values.
    names : pair of str, optional
        The two columns' names, where `X` has none.
    resolution : int
        The points of the grid along each axis.
    ax : matplotlib axis, optional

    Examples
    --------
    >>> from surefit import plot
    >>> X = {"height": [0, 1, 2], "width": [2, 0, 1]}
    >>> plot.decision_regions(lambda xy: xy[:, 0] > 0.5, X, [False, True, True]).get_xlabel()
    'height'
    """
    points, own_names = _plane(X)
    names = own_names or names
    low, high = np.nanmin(points, axis=0), np.nanmax(points, axis=0)
    margin = np.where(high > low, 0.05 * (high - low), 0.5)
    across, up = np.linspace(low - margin, high + margin, resolution).T
    grid = np.column_stack([axis.ravel() for axis in np.meshgrid(across, up)])
    predicted = _predict(model, grid, names)
    truth = None if y is None else np.asarray(y)
    inputs.same_length(X=points, y=points if truth is None else truth)
    shown = inputs.some(len(points))
    ax = style.axis(ax)
    seen = [predicted] if truth is None else [predicted, truth]
    if predicted.dtype.kind == "f" and len(np.unique(np.concatenate(seen))) > MOST_CLASSES:
        scale = {"vmin": min(map(np.nanmin, seen)), "vmax": max(map(np.nanmax, seen))}
        shade: dict[str, Any] = {"cmap": "viridis", **scale}
    else:
        classes = inputs.classes_of(*seen)
        predicted = inputs.codes(predicted, classes)
        truth = None if truth is None else inputs.codes(truth, classes)
        colours = style.colours(len(classes))
        shade = {"cmap": ListedColormap(colours), "vmin": -0.5, "vmax": len(classes) - 0.5}
        style.legend(ax, [Patch(color=colour) for colour in colours], classes, loc="upper right")
    cells = predicted.reshape(resolution, resolution)
    ax.pcolormesh(across, up, cells, alpha=0.25, rasterized=True, **shade)
    fill: dict[str, Any] = {"color": style.MUTED} if truth is None else {"c": truth[shown], **shade}
    ax.scatter(points[shown, 0], points[shown, 1], s=16, edgecolors="white", linewidths=0.4, **fill)
    return style.name_axes(ax, *(names or ("", "")))


def _plane(X: Any) -> tuple[Floats, list[str] | None]:
    keys = list(X) if isinstance(X, Mapping) else list(getattr(X, "columns", ()))
    points = inputs.numbers(np.column_stack([X[key] for key in keys]) if keys else X, "X")
    if points.ndim != 2 or points.shape[1] != 2 or not len(points):
        raise SurefitError("Decision regions need rows with exactly two columns of numbers.")
    return points, [str(key) for key in keys] or None


def _predict(model: Any, grid: Floats, names: Sequence[str] | None) -> Values:
    """Ask in the form that the model was trained on: surefit's models take columns by name."""
    if hasattr(model, "columns") and hasattr(model, "leaderboard"):
        if names is None:
            raise SurefitError("Give X as a frame or a dict, or name its columns in names.")
        return np.asarray(model.predict(dict(zip(names, grid.T, strict=True))))
    if names is not None and hasattr(model, "feature_names_in_"):
        import polars as pl

        return np.asarray(model.predict(pl.DataFrame(dict(zip(names, grid.T, strict=True)))))
    return np.asarray(getattr(model, "predict", model)(grid)).ravel()
