"""Reading the rows that a user gives to be scored, explained, grouped or monitored."""

import dataclasses
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from surefit._evaluation.labelled import Labels, read_labels
from surefit._evaluation.overlap import untrained
from surefit._options.fields import build_groups
from surefit._options.groups import ReadOptions
from surefit._record.run import Framing, Run
from surefit._schema.columns import UNSEEN, Rows, cell_texts
from surefit._schema.new_rows import Batch, read_rows
from surefit._utils.arrays import Floats, Ints
from surefit._utils.errors import SurefitError
from surefit.stats._outcomes import LATER, NEW_GROUPS


@dataclass(frozen=True)
class BatchLabels:
    """The labels of the rows at `positions`."""

    positions: Ints
    y: Floats
    weight: Floats | None = None


@dataclass(frozen=True, eq=False)
class GivenRows:
    """Rows, with the spelling of the levels that the model's codes cannot hold."""

    run: Run
    batch: Batch

    @classmethod
    def read(cls, run: Run, source: Any, reading: Mapping[str, Any]) -> "GivenRows":
        batch = read_rows(
            source, run.columns, _reading(reading), extra=_categories(run), every_row=True
        )
        return cls(run, batch)

    @classmethod
    def one(cls, run: Run, source: Any, purpose: str) -> "GivenRows":
        given = cls.read(run, source, {})
        if len(given.rows) != 1:
            raise SurefitError(
                f"{purpose} takes one row, and was given {len(given.rows):,}. Give a dict, or a "
                "table of one row."
            )
        return given

    def take(self, positions: Ints) -> "GivenRows":
        extra = self.batch.extra
        return GivenRows(
            self.run, Batch(self.rows.take(positions), extra[positions] if extra.width else extra)
        )

    @property
    def rows(self) -> Rows:
        return self.batch.rows

    def unseen(self, position: int) -> dict[int, str]:
        """By row, the values of one column that are not among its levels."""
        column = self.run.columns[position]
        unlisted = UNSEEN if column.pool is None else column.pool
        rows = np.flatnonzero(self.rows.values[:, position] == unlisted)
        if column.kind != "category" or not len(rows):
            return {}
        written = self.batch.extra[column.name].gather(rows).cast(pl.String)
        return dict(zip(rows.tolist(), written, strict=True))

    def texts(self) -> list[list[str | None]]:
        """Every cell as text, column by column."""
        found = []
        for position in range(len(self.run.columns)):
            texts = cell_texts(self.run.columns, self.rows, position)
            for row, level in self.unseen(position).items():
                texts[row] = level
            found.append(texts)
        return found


def read_background(run: Run, source: Any, reading: Mapping[str, Any] = {}) -> Rows | None:
    if source is None:
        return None
    rows = read_rows(source, run.columns, _reading(reading)).rows
    if not len(rows):
        raise SurefitError("The background has no rows. Give some usual rows, or leave it out.")
    return rows


def read_with_labels(
    run: Run, source: Any, reading: Mapping[str, Any], *extra: str
) -> tuple[Batch, Labels]:
    """The rows, and the labels of those that the model may be measured on."""
    return read_to_score(run, source, reading, *extra)[:2]


def read_to_score(
    run: Run, source: Any, reading: Mapping[str, Any], *extra: str
) -> tuple[Batch, Labels, str]:
    """As `read_with_labels`, with what a claim about those rows must add."""
    framing, options = _framing_of_new_rows(run), _reading(reading)
    found = [role for role in ("group", "order_by") if not getattr(run.framing, role)]
    batch, labels = read_labels(source, run.columns, run.target, framing, options, extra, found)
    assert labels is not None
    labels, caveat = untrained(run, source, options, batch.rows, labels)
    if not caveat and not run.framing.group and labels.structure.group is not None:
        caveat = (
            f'it holds only if the model was trained on none of these groups of "{framing.group}"'
        )
    return batch, labels, caveat


def _framing_of_new_rows(run: Run) -> Framing:
    """With the time that the risk is stated for, or else a subject that was found to matter."""
    found = run.found_use
    if found and found.use == LATER:
        return dataclasses.replace(run.framing, order_by=found.column)
    return dataclasses.replace(run.framing, group=run.column_for(NEW_GROUPS))


def read_to_monitor(
    run: Run, source: Any, reading: Mapping[str, Any]
) -> tuple[GivenRows, BatchLabels | None]:
    """The rows, and the labels of those that have one."""
    framing = dataclasses.replace(run.framing, group=run.column_for(NEW_GROUPS), order_by=None)
    batch, labels = read_labels(
        source,
        run.columns,
        run.target,
        framing,
        _reading(reading),
        _categories(run),
        need="nothing",
    )
    found = None if labels is None else BatchLabels(labels.positions, labels.y, labels.weight)
    return GivenRows(run, batch), found


def _categories(run: Run) -> list[str]:
    return [column.name for column in run.columns if column.kind == "category"]


def _reading(given: Mapping[str, Any]) -> ReadOptions:
    reading: ReadOptions = build_groups([ReadOptions], dict(given))[0]
    return reading
