"""Typing columns by their training rows alone. The other rows are read as new rows would be."""

import dataclasses
from collections.abc import Collection, Mapping

import numpy as np
import polars as pl

from surefit.arrays import Ints
from surefit.options.reading import ReadOptions
from surefit.tables import dates
from surefit.tables.guessing import guess_column, read_alike
from surefit.tables.loading import Table, _count_infinities
from surefit.tables.notes import ReadLog
from surefit.tables.parsing import ColumnParser


def settle_types(
    table: Table,
    names: Collection[str],
    training: Ints,
    reading: ReadOptions,
    types: Mapping[str, str],
) -> Table:
    """The table with its columns `names`, which `load_table` left as written, in their types."""
    is_training = np.zeros(table.frame.height, dtype=bool)
    is_training[training] = True
    own, other = np.flatnonzero(is_training), np.flatnonzero(~is_training)
    back = pl.Series(np.argsort(np.concatenate([own, other]), kind="stable"), dtype=pl.UInt32)
    in_file = np.arange(len(back)) if table.positions is None else table.positions
    places = in_file[own], in_file[other]
    picks = pl.Series(own, dtype=pl.UInt32), pl.Series(other, dtype=pl.UInt32)
    read_log = ReadLog(table.name)
    parser = ColumnParser(reading, table.delimiter, read_log)
    parser.begin(table.frame)
    columns, spellings = table.frame.to_dict(), dict(table.spellings)
    for name in names:
        written = columns[name]
        cells, rest = map(written.gather, picks)
        read_log.positions, parser.other_cells = places[0], rest
        values, spellings[name] = guess_column(cells, parser, types.get(name), verbatim=False)
        if written.dtype == values.dtype != pl.String and not reading.missing:
            continue
        read_log.positions = places[1]
        others = read_alike(rest, values, spellings[name], parser.restarted(read_log))
        both = pl.concat([values.to_frame(name), others.to_frame(name)], how="vertical_relaxed")
        columns[name] = dates.narrowed(both.to_series().gather(back))
        if written.dtype == pl.String and columns[name].dtype.is_float():
            read_log.positions = in_file
            _count_infinities(columns[name], read_log)
    notes = (*table.notes, *read_log.report())
    return dataclasses.replace(table, frame=pl.DataFrame(columns), spellings=spellings, notes=notes)
