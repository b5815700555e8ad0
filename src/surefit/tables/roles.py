"""What each column is to a model, judged by the training rows alone."""

import os
import re
from collections.abc import Iterable, Mapping
from typing import cast

import numpy as np
import polars as pl

from surefit.arrays import Ints
from surefit.phrasing import counted
from surefit.tables.cells import as_text, spread
from surefit.tables.columns import Column, Kind, Spelling
from surefit.tables.identifiers import why_identifier
from surefit.tables.images import are_image_paths, located
from surefit.tables.loading import NO_TYPES, Table
from surefit.tables.names import match_names
from surefit.tables.notes import Note
from surefit.tables.numerals import has_leading_zeros

# A word, or two characters of a script that puts no spaces between words.
_WORD = re.compile(r"[\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff]{2}|(?<!\S)[^\w\s]*[^\W\d_]\S*")


def infer_columns(
    table: Table,
    names: Iterable[str],
    positions: Ints | None,
    types: Mapping[str, str] = NO_TYPES,
) -> tuple[tuple[Column, ...], tuple[Note, ...]]:
    """The usable columns among `names`, and a note on each that is left out."""
    names = list(names)
    given = {str(name): kind for name, kind in types.items()}
    told = {found: given[name] for name, found in match_names(given, table.frame.columns).items()}
    order = np.arange(table.frame.height) if positions is None else np.sort(positions)
    picker = pl.Series(order, dtype=pl.UInt32)
    columns, notes = [], []
    for name in names:
        series = table.frame.get_column(name)
        series = series if positions is None else series.gather(picker)
        note = _why_useless(series)
        if note is None and name not in told and (why := why_identifier(series, order, len(names))):
            note = None if _is_prose_or_image(series, table) else _identifier_note(series, why)
        if note:
            notes.append(note)
        else:
            columns.append(_column(series, table, told.get(name)))
    return tuple(columns), tuple(notes)


def _why_useless(series: pl.Series) -> Note | None:
    name = series.name
    if not series.count():
        return Note("empty", name, f'"{name}" is empty, so it was left out.')
    # One value and some gaps is not constant: being missing may itself tell something.
    cells = series.to_physical()
    if not cells.has_nulls() and cells[0] == cells[-1] and (cells == cells[:1]).all():
        return Note("constant", name, f'"{name}" always has the same value, so it was left out.')
    return None


def _identifier_note(series: pl.Series, why: str) -> Note:
    kind = "text" if series.dtype == pl.String else "number"
    return Note(
        "identifier",
        series.name,
        f'"{series.name}" looks like an identifier ({why}), so it was left out. '
        f'To use it, give it a type, such as "{kind}", with `types`.',
    )


def _is_prose_or_image(series: pl.Series, table: Table) -> bool:
    return series.dtype == pl.String and _kind_of_text(series, table)[0] != "category"


def _column(series: pl.Series, table: Table, told: str | None) -> Column:
    kind, reason = (cast(Kind, told), "set by `types`") if told else _kind_of(series, table)
    levels = tuple(sorted(as_text(series.drop_nulls().unique()))) if kind == "category" else ()
    return Column(series.name, kind, levels, reason, table.spellings.get(series.name, Spelling()))


def _kind_of(series: pl.Series, table: Table) -> tuple[Kind, str]:
    if series.dtype == pl.String:
        return _kind_of_text(series, table)
    if series.dtype == pl.Boolean:
        return "category", "true or false"
    if series.dtype == pl.Time:
        return "number", "times of day, as seconds since midnight"
    if series.dtype.is_temporal():
        return "date", "its values are dates"
    if series.name in table.categories:
        return "category", "the source declares it a category"
    return "number", "its values are numbers"


def _kind_of_text(series: pl.Series, table: Table) -> tuple[Kind, str]:
    sample = spread(series, 200).to_list()
    distinct, cells = series.drop_nulls().n_unique(), series.count()
    if are_image_paths(sample) and any(os.path.isfile(located(p, table.folder)) for p in sample):
        return "image", "its values are the paths of image files"
    words = sum(len(_WORD.findall(cell[:500])) for cell in sample) / len(sample)
    is_varied = distinct >= 10 and distinct >= cells / 2
    if (words >= 1.8 and is_varied) or (words >= 4 and distinct > max(50, cells / 50)):
        return "text", f"mostly different phrases, of about {counted(round(words), 'word')} each"
    if has_leading_zeros(series):
        return "category", f"{counted(distinct, 'code')}, some with leading zeros"
    return "category", counted(distinct, "different label")
