"""From any source to a typed table."""

import os
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from surefit.errors import SurefitError, did_you_mean
from surefit.options.reading import Reading


@dataclass(frozen=True)
class Note:
    kind: str
    column: str | None
    message: str


@dataclass(frozen=True)
class Table:
    frame: pl.DataFrame
    name: str
    notes: tuple[Note, ...] = ()
    positions: Any = None


def load_table(
    source: Any,
    reading: Reading = Reading(),
    *,
    types: Mapping[str, str] = {},
    verbatim: Collection[str] = (),
    memory: int | None = None,
) -> Table:
    if isinstance(source, Table):
        return source
    if isinstance(source, str | os.PathLike):
        if not Path(source).exists():
            raise SurefitError(f"{source} does not exist.")
        return Table(pl.read_csv(source, infer_schema_length=None, try_parse_dates=True), Path(source).name)
    if isinstance(source, np.ndarray):
        frame = pl.DataFrame(source, schema=[f"x{i}" for i in range(source.shape[1])], orient="row")
    elif isinstance(source, Mapping) and not any(isinstance(v, list | tuple | np.ndarray) for v in source.values()):
        frame = pl.DataFrame([source])
    else:
        frame = pl.DataFrame(source, strict=False)
    frame = frame.with_columns(pl.col(pl.Float32, pl.Float64).fill_nan(None), pl.col(pl.Categorical, pl.Enum).cast(pl.String))
    return Table(frame, "the table")


def find_column(name: object, available: Sequence[str], purpose: str) -> str:
    if str(name) in available:
        return str(name)
    raise SurefitError(f'There is no column "{name}" for {purpose}. {did_you_mean(name, available)}')
