"""Predictions as the table that `surefit predict` writes, a batch at a time."""

import csv
import tempfile
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import polars as pl

from surefit._api.model import Model
from surefit._explain.batch_check import BatchCheck
from surefit._options.fields import fraction
from surefit._options.groups import ReadOptions
from surefit._schema.columns import Rows
from surefit._schema.new_rows import stream_rows
from surefit._utils.arrays import Floats
from surefit._utils.errors import SurefitError, quoted
from surefit._utils.formatting import visible

_MOST_HELD_BYTES = 2**23


def kept_names(lists: Sequence[str]) -> list[str]:
    """Comma-separated names. One that has a comma of its own goes in double quotes."""
    rows = csv.reader([" ".join(text.splitlines()) for text in lists], skipinitialspace=True)
    return list(dict.fromkeys(name.strip() for row in rows for name in row if name.strip()))


def prediction_frames(
    model: Model,
    data: Any,
    reading: ReadOptions,
    keep: Sequence[str],
    proba: bool,
    interval: str | None,
    as_text: bool,
    allow_broken: bool = False,
    reasons: int = 0,
) -> Iterator[pl.DataFrame]:
    """The kept columns, then `prediction`, `proba_<label>`, `low`, `high` and `reason_<n>`.

    With `as_text`, Boolean labels are spelt as the training file spelt them. A broken batch is
    refused only after its last frame, since a part of a sound one can look broken.
    """
    target, level = model._run.target, _level(interval)
    if proba and not target.classes:
        raise SurefitError(
            f'--proba is for classes, and "{target.name}" is a number. Use --interval.'
        )
    if level is not None and target.classes:
        raise SurefitError(
            f'--interval is for numbers, and "{target.name}" has classes. Use --proba.'
        )
    spelt = target.written or [
        str(c).lower() if isinstance(c, bool) else str(c) for c in target.classes
    ]
    names = ["prediction", *(f"proba_{label}" for label in spelt if proba)]
    names += [] if level is None else ["low", "high"]
    inputs = list(model.columns) if reasons else []
    names += [f"reason_{place + 1}" for place in range(min(reasons, len(inputs)))]
    if clashing := [name for name in keep if name in names]:
        raise SurefitError(
            f"{quoted(clashing)} cannot be kept, as the output has that name. Rename it."
        )
    labels = pl.Series(spelt if as_text else target.classes)
    check = BatchCheck(model._expected)
    for batch in stream_rows(data, model._run.columns, reading, extra=[*keep, *inputs]):
        check.add(batch.rows)
        outputs = model._outputs(batch.rows)
        columns = _columns(model, batch.rows, outputs, labels, proba, level)
        if reasons:
            from surefit._explain.reasons import reason_phrases

            columns += reason_phrases(model._run, batch.rows, outputs, batch.extra, reasons)
        added = [series.alias(name) for series, name in zip(columns, names, strict=True)]
        yield pl.DataFrame([*(batch.extra[name] for name in keep), *added])
    check.conclude(allow_broken)


def once_complete(frames: Iterator[pl.DataFrame]) -> Iterator[pl.DataFrame]:
    """The same frames, parked on disk until all are made: what is printed cannot be taken back."""
    with tempfile.SpooledTemporaryFile(_MOST_HELD_BYTES, prefix="surefit-") as file:
        sizes = [
            file.write(frame.write_ipc(None, compression="lz4").getvalue()) for frame in frames
        ]
        file.seek(0)
        for size in sizes:
            yield pl.read_ipc(file.read(size))


def for_terminal(frame: pl.DataFrame) -> pl.DataFrame:
    """With the control characters in its names and cells written out."""
    return frame.with_columns(pl.col(pl.String).map_batches(_visible_cells, pl.String)).rename(
        visible
    )


def _visible_cells(cells: pl.Series) -> pl.Series:
    return pl.Series([cell and visible(cell) for cell in cells], dtype=pl.String)


def _level(interval: str | None) -> float | None:
    try:
        return None if interval is None else fraction(interval)
    except ValueError as error:
        raise SurefitError(f"--interval cannot be {interval}. {error}") from None


def _columns(
    model: Model, rows: Rows, outputs: Floats, labels: pl.Series, proba: bool, level: float | None
) -> list[pl.Series]:
    decision = model._run.decision
    if decision is None:
        ends = () if level is None else model._intervals(rows, outputs, level).T
        return [pl.Series(np.ascontiguousarray(values)) for values in (outputs[:, 0], *ends)]
    chances = [pl.Series(np.ascontiguousarray(values)) for values in outputs.T if proba]
    return [labels.gather(decision.decide(outputs)), *chances]
