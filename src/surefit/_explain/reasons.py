"""Each row's main reasons, as short phrases."""

from collections.abc import Iterator

import numpy as np
import polars as pl

from surefit._explain.contributions import contributions
from surefit._record.run import Run
from surefit._schema.columns import Rows
from surefit._utils.arrays import Floats
from surefit._utils.formatting import number, shortened

MOST_LETTERS = 60


def reason_phrases(
    run: Run, rows: Rows, outputs: Floats, written: pl.DataFrame, count: int
) -> Iterator[pl.Series]:
    """The first reason of every row, then the second, and so on; null where a row has no more.

    They are the columns that do most for the decided class, or move a number furthest. `written`
    has the model's columns as the table has them.
    """
    shares = contributions(run, rows).shares
    if run.decision is None:
        strengths = np.abs(shares)
    else:
        # Of two classes, the shares are those of the positive one, whichever was decided.
        is_against = (len(run.target.classes) == 2) & (
            run.decision.decide(outputs) != run.framing.positive
        )
        strengths = np.where(is_against[:, np.newaxis], -shares, shares)
    cells = [written[column.name].to_list() for column in run.columns]

    def phrase(row: int, position: int) -> str | None:
        if not strengths[row, position] > 0:
            return None
        cell, share = cells[position][row], shares[row, position]
        value = "missing" if cell in (None, "") or cell != cell else shortened(cell, MOST_LETTERS)
        effect = "" if run.decision else f" ({'+' * bool(share > 0)}{number(share, 3)})"
        return f"{run.columns[position].name} is {value}{effect}"

    for positions in np.argsort(-strengths, axis=1, kind="stable").T[:count]:
        yield pl.Series([phrase(*place) for place in enumerate(positions)], dtype=pl.String)
