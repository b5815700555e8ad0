from dataclasses import dataclass
from typing import Any

import polars as pl

from surefit.options.reading import Reading
from surefit.tables.encoding import to_rows
from surefit.tables.loading import find_column, load_table
from surefit.tables.rows import Rows
from surefit.tables.targets import encode_target


@dataclass(frozen=True)
class Batch:
    rows: Rows
    extra: pl.DataFrame
    y: Any = None


def read_rows(source, columns, reading=Reading(), *, extra=(), target=None):
    table = load_table(source, reading)
    for column in columns:
        find_column(column.name, table.frame.columns, "the model")
    y = None if target is None else encode_target(table.frame[find_column(target.name, table.frame.columns, "the target")], target)
    return Batch(to_rows(table, columns), table.frame.select([table.frame[e] for e in extra]), y)


def stream_rows(source, columns, reading=Reading(), *, extra=(), target=None):
    yield read_rows(source, columns, reading, extra=extra, target=target)
