"""What each column is to a model, judged by the training rows alone."""

import dataclasses
import os
import re
from collections import Counter
from collections.abc import Iterable, Mapping
from typing import cast

import numpy as np
import polars as pl

from surefit._finding import Finding
from surefit._io.column_names import match_names
from surefit._parsing import lists
from surefit._parsing.cells import as_text, even_sample, has_leading_zeros, value_counts
from surefit._parsing.words import listed, words_in
from surefit._schema.columns import (
    PLAIN,
    RARE,
    Column,
    Kind,
    Levels,
    Spelling,
    are_image_paths,
    located,
)
from surefit._schema.table import NO_TYPES, Table
from surefit._utils.arrays import Ints
from surefit._utils.errors import SurefitError
from surefit._utils.formatting import counted
from surefit._utils.privacy import FEWEST_SHARING

_FEWEST_ROWS = 10
_UNIT_NAMES = {"s": "seconds", "min": "minutes", "h": "hours", "in": "inches", "m": "metres"}
_UNIQUE_SHARE = 0.95
_LAST_WORDS = listed("id uuid guid key no nr num number numero nummer serial rowid rownames")
_WHOLE_NAMES = listed("index idx row order obs pid uid instant record sno rownum")
# Things that may well go 1, 2, 3, ... and still explain the target.
_MEASURES = listed(
    """x t n time day days week month quarter year age hour minute second step period epoch dose
    size level rank trend feature f a b column num number numeric value amount price income score"""
)
# A word, or two characters of a script that puts no spaces between words.
_WORD = re.compile(r"[\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff]{2}|(?<!\S)[^\w\s]*[^\W\d_]\S*")


def _is_named_so(name: str) -> bool:
    words = words_in(name)
    if not words:
        return name == "#"
    whole = "".join(words)
    if whole in _MEASURES:
        return False
    if words[-1] in _LAST_WORDS or words[0] in ("id", "unnamed") or whole in _WHOLE_NAMES:
        return True
    return (
        re.search(r"(user|customer|client|patient|passenger|order|item|row)id$", whole) is not None
    )


def why_identifier(series: pl.Series, positions: Ints, columns: int) -> str | None:
    """`series` holds the rows at these ascending `positions`, in a table of so many `columns`."""
    if series.count() < _FEWEST_ROWS:
        return None
    if series.dtype == pl.String:
        return "nearly every row has its own value" if _is_unique(series) else None
    if not series.dtype.is_numeric():
        return None
    if _is_named_so(series.name):
        if (series == series.floor()).all() and _is_unique(series) and not _is_amount(series):
            return "by its name, and nearly every row has its own whole number"
    elif columns > 1 and _counts_rows(series, positions):
        return "it numbers the rows"
    return None


def _is_amount(series: pl.Series) -> bool:
    """A Reynolds number, unlike an invoice number, is scattered over magnitudes."""
    values = series.drop_nulls().to_numpy()
    is_scattered = values.max() > 10 * float(values.min()) and values.max() > 100 * len(values)
    return words_in(series.name)[-1:] == ["number"] and bool(is_scattered)


def _is_unique(series: pl.Series) -> bool:
    return series.drop_nulls().n_unique() >= _UNIQUE_SHARE * series.count()


def _counts_rows(series: pl.Series, positions: Ints) -> bool:
    if series.has_nulls() or series[0] - int(positions[0]) not in (0, 1):
        return False
    # An unnamed first column is how pandas and R write their row numbers.
    if set(words_in(series.name)) & _MEASURES and series.name != "column_1":
        return False
    return bool(np.ptp(series.cast(pl.Float64).to_numpy() - positions) == 0)


def infer_columns(
    table: Table,
    names: Iterable[str],
    positions: Ints | None,
    types: Mapping[str, str] = NO_TYPES,
    fewest: int = 1,
) -> tuple[tuple[Column, ...], tuple[Finding, ...]]:
    """The usable columns among `names`, and a note on each that is left out.

    Levels that fewer than `fewest` of the rows share are pooled.
    """
    names = list(names)
    given = {str(name): kind for name, kind in types.items()}
    told = {found: given[name] for name, found in match_names(given, table.frame.columns).items()}
    order = np.arange(table.frame.height) if positions is None else np.sort(positions)
    picker = pl.Series(order, dtype=pl.UInt32)
    columns, notes = [], []
    for name in names:
        series = table.frame.get_column(name)
        series = series if positions is None else series[picker]
        note = _why_useless(series)
        if note is None and name not in told and (why := why_identifier(series, order, len(names))):
            note = None if _is_more_than_labels(series, table) else _identifier_note(series, why)
        if note:
            notes.append(note)
            continue
        column = _pooled(_column(series, table, told.get(name)), series, fewest)
        is_all_rare = column.rare_share > 0 and column.levels == (RARE,)
        if is_all_rare:
            notes.append(_all_rare_note(series, fewest))
        if not is_all_rare or series.has_nulls():
            columns.append(column)
    return tuple(columns), tuple(notes)


def _why_useless(series: pl.Series) -> Finding | None:
    name = series.name
    if not series.count():
        return Finding("empty", name, f'"{name}" is empty, so it was left out.')
    # One value and some gaps is not constant: being missing may itself tell something.
    if not series.has_nulls() and series[0] == series[-1] and series.min() == series.max():
        return Finding("constant", name, f'"{name}" always has the same value, so it was left out.')
    return None


def _identifier_note(series: pl.Series, why: str) -> Finding:
    kind = "text" if series.dtype == pl.String else "number"
    return Finding(
        "identifier",
        series.name,
        f'"{series.name}" looks like an identifier ({why}), so it was left out. '
        f'To use it, give it a type, such as "{kind}", with `types`.',
    )


def _all_rare_note(series: pl.Series, fewest: int) -> Finding:
    result = "only whether it is missing is used" if series.has_nulls() else "it was left out"
    return Finding(
        "rare_levels",
        series.name,
        f'No value of "{series.name}" occurs in {fewest} or more training rows. A model holds no '
        f"rarer value, so {result}. To learn from its values, set keep_rows=True.",
    )


def _pooled(column: Column, series: pl.Series, fewest: int) -> Column:
    if series.count() < fewest and column.spelling.unit:
        # The word beside so few numbers is a rare word.
        spelling = dataclasses.replace(column.spelling, unit="")
        return dataclasses.replace(column, spelling=spelling, reason="")
    if column.kind != "category" or fewest == 1:
        return column
    counts = value_counts(as_text(series))
    common = tuple(level for level in column.levels if counts[level] >= fewest)
    if len(common) == len(counts):
        return column
    # A rare spelling of a common level, such as "london", is read as that level.
    lookup = Levels(common)
    pooled = sum(n for level, n in counts.items() if n < fewest and lookup.find(level) is None)
    # Good and Turing: a new row's level is as a training row's is among the other training rows.
    share = sum(n for n in counts.values() if n <= fewest) / len(series)
    if pooled >= fewest or not common:
        common = (*(level for level in common if level != RARE), RARE)
    return dataclasses.replace(column, levels=common, rare_share=share)


def _is_more_than_labels(series: pl.Series, table: Table) -> bool:
    return series.dtype == pl.String and _kind_of_text(series, table)[0] != "category"


def _column(series: pl.Series, table: Table, told: str | None) -> Column:
    kind, reason = (cast(Kind, told), "set by `types`") if told else _kind_of(series, table)
    levels = tuple(sorted(as_text(series.drop_nulls().unique()))) if kind == "category" else ()
    spelling = table.spellings.get(series.name, PLAIN)
    if kind == "tags":
        separator = lists.tag_separator(_distinct_sample(as_text(series))) or ""
        spelling = dataclasses.replace(spelling, separator=separator)
    if kind == "vector":
        spelling = dataclasses.replace(spelling, length=_vector_length(as_text(series)))
        if not spelling.length:
            raise SurefitError(
                f'"{series.name}" is given the type vector, but it does not hold lists of numbers '
                "of one length. Give it another type."
            )
    return Column(series.name, kind, levels, reason, spelling)


def amounts_text(spelling: Spelling) -> str:
    """What a column of numbers holds, with its unit."""
    unit = _UNIT_NAMES.get(spelling.unit, spelling.unit)
    text = "percentages, as fractions" if unit == "%" else f"in {unit}" if unit else ""
    if spelling.censored:
        return f"{text and text + '; '}some values are marked as beyond a limit"
    return text or "its values are numbers"


def _distinct_sample(series: pl.Series) -> list[str]:
    return list(dict.fromkeys(even_sample(series, 1000).str.slice(0, 2000)))


def _vector_length(series: pl.Series) -> int:
    """The length that nearly all the cells have as lists of numbers, or 0."""
    lengths = Counter(lists.vector_form(lists.packed(c))[1] for c in even_sample(series, 50))
    length, count = lengths.most_common(1)[0]
    return length if count >= 0.9 * lengths.total() else 0


def _kind_of(series: pl.Series, table: Table) -> tuple[Kind, str]:
    if series.dtype == pl.String:
        return _kind_of_text(series, table)
    if series.dtype == pl.Boolean:
        return "category", "true or false"
    if series.dtype == pl.Time:
        return "number", "times of day, as seconds since midnight"
    if series.dtype.is_temporal():
        form = table.spellings.get(series.name, PLAIN).unit
        return "date", f"from {form}" if form else "its values are dates"
    if series.name in table.categories:
        return "category", "the source declares it a category"
    if _are_long_codes(series):
        return "category", "codes with too many digits to compute with"
    return "number", amounts_text(table.spellings.get(series.name, PLAIN))


def _are_long_codes(series: pl.Series) -> bool:
    """Whole numbers that repeat, and that double precision cannot tell apart."""
    if not series.dtype.is_integer() or np.nanmax(np.abs(series.to_numpy())) < 2.0**53:
        return False
    floats = series.cast(pl.Float64)
    return floats.n_unique() < series.n_unique() <= series.count() / 2


def _kind_of_text(series: pl.Series, table: Table) -> tuple[Kind, str]:
    sample = even_sample(series, 200).to_list()
    distinct, cells = series.drop_nulls().n_unique(), series.count()
    if are_image_paths(sample) and any(os.path.isfile(located(p, table.folder)) for p in sample):
        return "image", "its values are the paths of image files"
    are_lists = sum(map(lists.is_list, sample)) >= 0.9 * len(sample)
    is_packed = lists.vector_form(sample[0])[1]
    if is_packed or (are_lists and _vector_length(series) > 1):
        return "vector", f"lists of {counted(_vector_length(series), 'number')}"
    if are_lists and not any("{" in cell[1:] for cell in sample):
        return "tags", "lists of items"
    if separator := lists.tag_separator(_distinct_sample(series)):
        return "tags", f'items joined by "{separator}"'
    words = sum(len(_WORD.findall(cell[:500])) for cell in sample) / len(sample)
    # As a category, names that each fill few rows would be pooled; as text, their words count.
    is_varied = distinct >= min(max(10, cells / 2), max(100, cells / FEWEST_SHARING))
    if (words >= 1.8 and is_varied) or (words >= 4 and distinct > max(50, cells / 50)):
        return "text", f"mostly different phrases, of about {counted(round(words), 'word')} each"
    if has_leading_zeros(series):
        return "category", f"{counted(distinct, 'code')}, some with leading zeros"
    return "category", counted(distinct, "different label")
