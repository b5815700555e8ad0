"""Predictions as the table that `surefit predict` writes, a batch at a time."""

import csv
import tempfile
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import polars as pl

from surefit._api.model import Model
from surefit._api.multi_target import MultiTargetModel
from surefit._api.unsupervised_results import Unsupervised
from surefit._explain.batch_check import BatchCheck
from surefit._io.column_names import unique_names
from surefit._options.fields import fraction
from surefit._options.groups import ReadOptions
from surefit._schema.columns import Rows, Target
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
    model: Model | MultiTargetModel,
    data: Any,
    reading: ReadOptions,
    keep: Sequence[str],
    proba: bool,
    interval: str | None,
    as_text: bool,
    allow_broken: bool = False,
    reasons: int = 0,
) -> Iterator[pl.DataFrame]:
    """The kept columns, then `prediction`, `proba_<label>` or `quantile_<level>`, and the rest.

    The rest are `low`, `high` and `reason_<n>`.
    Of several targets, each has these in turn: `<target>`, `<target>_proba_<label>` and so on.
    With `as_text`, Boolean labels are spelt as the training file spelt them. A broken batch is
    refused only after its last frame, since a part of a sound one can look broken.
    """
    models = [model] if isinstance(model, Model) else [model[name] for name in model]
    level, targets = _level(interval), [each._run.target for each in models]
    named = quoted([target.name for target in targets])
    if proba and not any(target.classes for target in targets):
        raise SurefitError(f"--proba is for classes, and {named} is a number. Use --interval.")
    if level is not None and all(target.classes for target in targets):
        raise SurefitError(f"--interval is for numbers, and {named} has classes. Use --proba.")
    inputs, names = list(model.columns) if reasons else [], []
    for each, target in zip(models, targets, strict=True):
        own = [f"proba_{label}" for label in _spelt(target) if proba]
        own += [f"quantile_{quantile}" for quantile in each.quantiles or ()]
        own += [] if level is None or target.classes else ["low", "high"]
        own += [f"reason_{place + 1}" for place in range(min(reasons, len(inputs)))]
        if isinstance(model, Model):
            names += ["prediction", *own]
        else:
            names += [target.name, *(f"{target.name}_{name}" for name in own)]
    _refuse_clashes(keep, names)
    # One target may be called what another's added column is.
    names = unique_names(names) if len(set(names)) < len(names) else names
    labels = [pl.Series(_spelt(target) if as_text else target.classes) for target in targets]
    checks = [BatchCheck(each._expected) for each in models]
    for batch in stream_rows(data, models[0]._run.columns, reading, extra=[*keep, *inputs]):
        columns = []
        for each, check, spelt in zip(models, checks, labels, strict=True):
            check.add(batch.rows)
            outputs, quantiles = each._outputs_and_quantiles(batch.rows)
            own_columns = _columns(each, batch.rows, outputs, spelt, proba, level)
            own_columns[1:1] = map(pl.Series, np.ascontiguousarray(quantiles.T))
            columns += own_columns
            if reasons:
                from surefit._explain.reasons import reason_phrases

                columns += reason_phrases(each._run, batch.rows, outputs, batch.extra, reasons)
        added = [series.alias(name) for series, name in zip(columns, names, strict=True)]
        yield pl.DataFrame([*(batch.extra[name] for name in keep), *added])
    for check in checks:
        check.conclude(allow_broken)


def unsupervised_frames(
    result: Unsupervised[Any], data: Any, reading: ReadOptions, keep: Sequence[str]
) -> Iterator[pl.DataFrame]:
    """The kept columns, then each row's cluster, or coordinates, or score and p-value."""
    for batch in stream_rows(data, result._run.table.columns, reading, extra=keep):
        added = result._frame(batch.rows)
        _refuse_clashes(keep, added.columns)
        yield pl.DataFrame([*(batch.extra[name] for name in keep), *added])


def _refuse_clashes(keep: Sequence[str], names: Sequence[str]) -> None:
    if clashing := [name for name in keep if name in names]:
        raise SurefitError(
            f"{quoted(clashing)} cannot be kept, as the output has that name. Rename it."
        )


def _spelt(target: Target) -> Sequence[str]:
    plain = [str(c).lower() if isinstance(c, bool) else str(c) for c in target.classes]
    return target.written or plain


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
