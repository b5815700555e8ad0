"""Reading the rows that a user gives to be scored, explained, grouped or monitored."""

import dataclasses
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from surefit._evaluation.labelled import IF_ABSENT, Labels, make_labels
from surefit._evaluation.overlap import untrained
from surefit._options.fields import build_groups
from surefit._options.groups import ReadOptions
from surefit._record.run import Framing, Run
from surefit._schema.columns import UNSEEN, Rows, cell_texts
from surefit._schema.new_rows import Batch, read_rows
from surefit._utils.arrays import Floats, Ints
from surefit._utils.errors import SurefitError, warn
from surefit.stats._outcomes import LATER, NEW_GROUPS


@dataclass(frozen=True)
class BatchLabels:
    """The labels of the rows at `positions`."""

    positions: Ints
    y: Floats
    weight: Floats | None = None


# Reading the rows that a user gives to be explained, grouped or monitored.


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
    framing = _framing_of_new_rows(run)
    named = (getattr(framing, role) for role in IF_ABSENT)
    special = [name for name in dict.fromkeys(named) if name is not None and name not in extra]
    batch = read_rows(
        source, run.columns, _reading(reading), extra=extra, optional=special, target=run.target
    )
    labels, remarks = _labels(run, batch, framing)
    for remark in remarks:
        warn(remark)
    labels, caveat = untrained(run, source, _reading(reading), batch.rows, labels)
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
    batch = read_rows(
        source,
        run.columns,
        _reading(reading),
        extra=_categories(run),
        optional=[
            name
            for name in (run.target.name, run.framing.weight, run.column_for(NEW_GROUPS))
            if name is not None
        ],
        target=run.target,
    )
    if batch.y is None or not np.isfinite(batch.y).any():
        return GivenRows(run, batch), None
    labels, _ = _labels(run, batch, dataclasses.replace(run.framing, group=None, order_by=None))
    return GivenRows(run, batch), BatchLabels(labels.positions, labels.y, labels.weight)


def _labels(run: Run, batch: Batch, framing: Framing) -> tuple[Labels, list[str]]:
    for role, consequence in IF_ABSENT.items():
        name = getattr(framing, role)
        if name is None:
            continue
        values, is_found = (
            batch.extra.get_column(name, default=None),
            not getattr(run.framing, role),
        )
        if values is None:
            warn(f'These rows lack the {role} column "{name}", so {consequence}.')
        elif is_found and not _can_serve(values, role):
            # Nobody asked for this column, so its faults are no reason to refuse the rows.
            warn(f'"{name}" has gaps or is of the wrong type in these rows, so {consequence}.')
        else:
            continue
        absent: dict[str, Any] = {role: None}
        framing = dataclasses.replace(framing, **absent)
    assert batch.y is not None
    return make_labels(batch.y, batch.extra, run.target, framing)


def _can_serve(values: pl.Series, role: str) -> bool:
    if values.has_nulls() or (values.dtype.is_float() and not values.is_finite().all()):
        return False
    return role == "group" or values.dtype.is_numeric() or values.dtype in (pl.Date, pl.Datetime)


def _categories(run: Run) -> list[str]:
    return [column.name for column in run.columns if column.kind == "category"]


def _reading(given: Mapping[str, Any]) -> ReadOptions:
    reading: ReadOptions = build_groups([ReadOptions], dict(given))[0]
    return reading
