"""What the predictions rely on: importance, partial dependence, coefficients or a tree."""

from collections.abc import Iterator

import numpy as np

from surefit import plot
from surefit._explain.dependence import Dependence, partial_dependence
from surefit._explain.importance import Evidence, permutation_importance
from surefit._explain.tree_rules import tree_nodes
from surefit._models.trees.rules import outline
from surefit._record.run import Importance, Run
from surefit._report.explanation_text import CAUTION
from surefit._report.html import (
    HEIGHT,
    Block,
    Code,
    Gallery,
    Heading,
    Picture,
    Text,
    picture,
    rows_height,
)
from surefit._report.sections.coefficients import coefficients
from surefit._schema.columns import TEXT_KINDS
from surefit._utils import formatting
from surefit._utils.errors import SurefitError
from surefit._utils.formatting import counted
from surefit.plot._models import draw_nodes
from surefit.stats._metrics.base import lowered

# A rough cap on the work, which keeps the whole report to a few seconds.
DEPENDENCE_SECONDS = 0.3
MOST_IMPORTANT = 15
MOST_DEPENDENCES = 3
MOST_CLASSES = 5
MOST_NODES = 40
MOST_RULES_LETTERS = 60_000


def explanations(run: Run, given: Evidence | None) -> Iterator[Block]:
    if not run.columns or set(run.search.shares()) == {"baseline"}:
        yield Text("Nothing: the baseline uses no column.")
        return
    yield Text(CAUTION)
    yield from _measured(run, given)
    yield from coefficients(run)
    yield from _tree(run)


def _measured(run: Run, given: Evidence | None) -> Iterator[Block]:
    try:
        found = permutation_importance(run, given)
        dependences = list(_dependences(run, given, found))
    except SurefitError as error:
        # Such as images that have moved, or a missing extra: the rest of the report still stands.
        yield Text(f"Importance could not be measured. {error}")
        return
    yield Text(f"{found.note} Columns that stand in for each other can all seem unimportant.")
    yield Gallery([_importance_picture(found), *(_dependence_picture(run, d) for d in dependences)])


def _dependences(run: Run, given: Evidence | None, found: Importance) -> Iterator[Dependence]:
    kinds = {column.name: column.kind for column in run.columns}
    useful = [line.column for line in found.table if (line.importance or 0) > 0]
    for name in [name for name in useful if kinds[name] not in TEXT_KINDS][:MOST_DEPENDENCES]:
        rows = given.sample.rows if given else None
        yield partial_dependence(run, name, rows, seconds=DEPENDENCE_SECONDS)


def _importance_picture(found: Importance) -> Picture:
    lines = [line for line in found.table if line.importance is not None][:MOST_IMPORTANT]
    fields = ("column", "importance", "low", "high")
    table = {field: [getattr(line, field) for line in lines] for field in fields}
    some = f" The first {len(lines)} of {len(found.table):,}." * (len(lines) < len(found.table))
    return picture(
        "Importance",
        f"Filled: the interval is above zero.{some}",
        lambda ax: plot.importance(table, metric=lowered(found.metric), ax=ax),
        height=max(0.9 * rows_height(len(lines)), HEIGHT if len(lines) > 4 else 1.4),
    )


def _dependence_picture(run: Run, found: Dependence) -> Picture:
    classes, kind = run.target.classes, found.column.kind
    caption = "The mean prediction when every row is given the same value."
    if len(classes) == 2:
        shown = [run.framing.positive]
        label = f'Probability of "{formatting.shortened(classes[shown[0]], 20)}"'
    else:
        shown = sorted(np.argsort(-np.ptp(found.outputs, axis=0))[:MOST_CLASSES].tolist())
        label = "Probability" if classes else "Mean prediction"
        caption += f" The {len(shown)} classes that move most." * (len(shown) < len(classes))
    values = np.array(found.labels, dtype=object) if kind == "category" else found.values
    if kind == "date":
        values = (found.values * 86_400).astype("datetime64[s]")
    if found.left_out:
        caption += f" Of {len(values) + found.left_out:,} levels, the commonest and most extreme."
    names = [classes[code] for code in shown] if classes else None
    return picture(
        f"Dependence on {formatting.shortened(found.column.name, 80)}",
        caption,
        lambda ax: plot.partial_dependence(
            values,
            found.outputs[:, shown],
            column=found.column.name,
            outputs=names,
            label=label,
            ax=ax,
        ),
        height=max(HEIGHT, 0.7 + 0.15 * len(values)) if kind == "category" else HEIGHT,
    )


def _tree(run: Run) -> Iterator[Block]:
    nodes = tree_nodes(run)
    if not nodes:
        return
    depths = sorted(node.depth for node in nodes)
    depth = depths[-1] if len(nodes) <= MOST_NODES else depths[MOST_NODES] - 1
    drawn = sum(each <= depth for each in depths)
    leaves = counted(sum(not node.children for node in nodes), "leaf", "leaves")
    some = f" Its first {depth} levels are drawn." * (drawn < len(nodes))
    yield Heading("The tree")
    yield Gallery(
        [
            picture(
                f"A tree with {leaves}",
                f"Follow the conditions that hold for a row, down to a filled dot.{some}",
                lambda ax: draw_nodes(nodes, depth, ax),
                height=0.3 + 0.21 * max(drawn, 2),
                is_wide=True,
            )
        ]
    )
    rules = outline(nodes)
    if len(rules) <= MOST_RULES_LETTERS:
        yield Code(rules, folded="Every rule in full")
    else:
        yield Text("The rules are too many for this page. Model.rules() gives them all.")
