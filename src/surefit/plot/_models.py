"""Pictures of a predictor itself: its decision regions, or its tree."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import ListedColormap
from matplotlib.patches import Patch
from numpy.typing import ArrayLike

from surefit._utils.arrays import Floats, Values
from surefit._utils.errors import SurefitError
from surefit._utils.formatting import counted, shortened
from surefit.plot import _style
from surefit.plot._inputs import classes_of, codes, numbers, same_length, some
from surefit.plot._style import MAIN, axis, literal

if TYPE_CHECKING:
    from surefit._models.trees.rules import Node

MOST_CLASSES = 30
_STEP = 0.03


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
    same_length(X=points, y=points if truth is None else truth)
    shown = some(len(points))
    ax = _style.axis(ax)
    seen = [predicted] if truth is None else [predicted, truth]
    if predicted.dtype.kind == "f" and len(np.unique(np.concatenate(seen))) > MOST_CLASSES:
        scale = {"vmin": min(map(np.nanmin, seen)), "vmax": max(map(np.nanmax, seen))}
        shade: dict[str, Any] = {"cmap": "viridis", **scale}
    else:
        classes = classes_of(*seen)
        predicted = codes(predicted, classes)
        truth = None if truth is None else codes(truth, classes)
        colours = _style.colours(len(classes))
        shade = {"cmap": ListedColormap(colours), "vmin": -0.5, "vmax": len(classes) - 0.5}
        _style.legend(ax, [Patch(color=colour) for colour in colours], classes, loc="upper right")
    cells = predicted.reshape(resolution, resolution)
    ax.pcolormesh(across, up, cells, alpha=0.25, rasterized=True, **shade)
    fill: dict[str, Any] = (
        {"color": _style.MUTED} if truth is None else {"c": truth[shown], **shade}
    )
    ax.scatter(points[shown, 0], points[shown, 1], s=16, edgecolors="white", linewidths=0.4, **fill)
    return _style.name_axes(ax, *(names or ("", "")))


def draw_regions(
    across: Floats,
    up: Floats,
    outputs: Floats,
    names: Sequence[str],
    target: str,
    classes: Sequence[object],
    ax: Axes,
) -> Axes:
    """The likeliest class, or the value, from `outputs` (up, across, classes or 1); no rows."""
    ax = axis(ax)
    if classes:
        shown, cells = np.unique(outputs.argmax(axis=-1), return_inverse=True)
        colours = _style.colours(len(shown))
        shade: dict[str, Any] = {"cmap": ListedColormap(colours), "vmin": -0.5}
        cells = cells.reshape(outputs.shape[:2])
        ax.pcolormesh(across, up, cells, vmax=len(shown) - 0.5, rasterized=True, **shade)
        patches = [Patch(color=colour) for colour in colours]
        _style.legend_beside(ax, patches, [classes[code] for code in shown])
    else:
        mesh = ax.pcolormesh(across, up, outputs[..., 0], cmap="viridis", rasterized=True)
        ax.figure.colorbar(mesh, ax=ax, label=literal(target))
    return _style.name_axes(ax, *names)


def _plane(X: Any) -> tuple[Floats, list[str] | None]:
    keys = list(X) if isinstance(X, Mapping) else list(getattr(X, "columns", ()))
    points = numbers(np.column_stack([X[key] for key in keys]) if keys else X, "X")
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


def tree(model: Any, *, depth: int = 4, ax: Axes | None = None) -> Axes:
    """Draw the first `depth` levels of a model that is one tree, a line to each node.

    Examples
    --------
    >>> import surefit
    >>> table = {"age": [i % 80 for i in range(240)]}
    >>> table["retired"] = [age > 54 or i % 13 == 0 for i, age in enumerate(table["age"])]
    >>> model = surefit.fit(table, "retired", methods=["tree"], trials=1, jobs=1)
    >>> surefit.plot.tree(model).texts[2].get_text()
    'age <= 54...'
    """
    from surefit._explain.tree_rules import tree_nodes

    nodes = tree_nodes(model._run) if hasattr(model, "_run") else None
    if not nodes:
        raise SurefitError('This is not a model of one tree. Fit one with methods=["tree"].')
    return draw_nodes(nodes, depth, ax)


def draw_nodes(nodes: Sequence["Node"], depth: int, ax: Axes | None) -> Axes:
    shown = [node for node in nodes if node.depth <= depth]
    ax, latest = axis(ax), {}
    for line, node in enumerate(shown):
        x, latest[node.depth] = _STEP * node.depth, line
        if node.depth:
            ax.plot([x - _STEP, x - _STEP, x], [latest[node.depth - 1], line, line], c="#b8c0c9")
        is_end = not node.children or node.depth == depth
        face = MAIN if not node.children else "white"
        ax.plot(x, line, "o", color=MAIN, markerfacecolor=face, markersize=6, zorder=3)
        condition = literal(node.condition or "All rows", 62 - 3 * node.depth)
        ax.text(x + 0.015, line, condition, va="center", size="small")
        outcome = counted(node.rows, "row")
        if is_end:
            outcome = (
                f"{shortened(node.prediction, 24)}, {outcome}{', splits on' * bool(node.children)}"
            )
        colour = MAIN if is_end else "#56616e"
        ax.text(1, line, literal(outcome, 60), ha="right", va="center", size="small", c=colour)
    ax.set(xlim=(-0.015, 1), ylim=(len(shown) - 0.5, -0.5))
    ax.set_axis_off()
    return ax
