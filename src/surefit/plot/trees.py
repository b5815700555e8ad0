"""A decision tree, drawn as an outline so that long conditions have room."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from matplotlib.axes import Axes

from surefit.errors import SurefitError
from surefit.findings.wording import shortened
from surefit.phrasing import counted
from surefit.plot import style

if TYPE_CHECKING:
    from surefit.predictors.tree_rules import Node

_STEP = 0.03


def tree(model: Any, *, depth: int = 4, ax: Axes | None = None) -> Axes:
    """Draw the first `depth` levels of a model that is one tree, a line to each node.

    Examples
    --------
    >>> import surefit
    >>> table = {"age": [i % 80 for i in range(240)]}
    >>> table["retired"] = ["yes" if age > 64 else "no" for age in table["age"]]
    >>> model = surefit.fit(table, "retired", methods=["tree"], trials=1, jobs=1)
    >>> surefit.plot.tree(model).texts[2].get_text()
    'age <= 64...'
    """
    from surefit.explain.structure import tree_nodes

    nodes = tree_nodes(model._run) if hasattr(model, "_run") else None
    if not nodes:
        raise SurefitError('This is not a model of one tree. Fit one with methods=["tree"].')
    return draw_nodes(nodes, depth, ax)


def draw_nodes(nodes: Sequence["Node"], depth: int, ax: Axes | None) -> Axes:
    shown = [node for node in nodes if node.depth <= depth]
    ax, latest = style.axis(ax), {}
    for line, node in enumerate(shown):
        x, latest[node.depth] = _STEP * node.depth, line
        if node.depth:
            ax.plot([x - _STEP, x - _STEP, x], [latest[node.depth - 1], line, line], c="#b8c0c9")
        is_end = not node.children or node.depth == depth
        face = style.MAIN if not node.children else "white"
        ax.plot(x, line, "o", color=style.MAIN, markerfacecolor=face, markersize=6, zorder=3)
        condition = style.literal(node.condition or "All rows", 62 - 3 * node.depth)
        ax.text(x + 0.015, line, condition, va="center", size="small")
        outcome = counted(node.rows, "row")
        if is_end:
            outcome = (
                f"{shortened(node.prediction, 24)}, {outcome}{', splits on' * bool(node.children)}"
            )
        colour = style.MAIN if is_end else "#56616e"
        ax.text(
            1, line, style.literal(outcome, 60), ha="right", va="center", size="small", c=colour
        )
    ax.set(xlim=(-0.015, 1), ylim=(len(shown) - 0.5, -0.5))
    ax.set_axis_off()
    return ax
