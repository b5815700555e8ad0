"""Reading a column as numbers or dates: the one way, for training and for new rows alike."""

import dataclasses
import datetime
from collections import Counter
from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass, field
from decimal import Decimal
from itertools import islice
from typing import Any

import numpy as np
import polars as pl

from surefit._io.read_log import ReadLog, excerpt
from surefit._options.groups import ReadOptions
from surefit._parsing import dates, numbers
from surefit._parsing.cells import Cells, Distinct, blank, even_sample
from surefit._parsing.numbers import OTHER_MARK, Quantity
from surefit._parsing.words import (
    MISSING_VALUE,
    is_absent,
    is_past_floats,
    listed,
    text_of,
    tidy_text,
    truth_of,
    words_in,
)
from surefit._schema import bulk
from surefit._schema.columns import PERCENT, PLAIN, Spelling
from surefit._schema.conventions import Conventions, Hints
from surefit._utils.arrays import Bools, Floats
from surefit._utils.errors import SurefitError

_HINT_CELLS = 50_000
_SAMPLE_CELLS = 2000
_NUMBER = int | float | Decimal | np.number | np.bool_
BIRTH_WORDS = listed(
    """birth birthday birthdate dateofbirth dob born bday geburtsdatum geburtstag geboren
    geboortedatum nacimiento nascimento nascita naissance"""
)


@dataclass
class ParsedColumn:
    """What was `found` for each distinct value: a number, a moment, or None.

    `strays` are the positions of those that could not be read, and `spelt` of those that spell
    missing. `doubt` says what could not be settled. Rows `cast` in bulk are empty in `cells`.
    """

    name: str
    cells: Distinct
    found: list[Any] = field(default_factory=list)
    strays: list[int] = field(default_factory=list)
    spelt: list[int] = field(default_factory=list)
    spelling: Spelling = PLAIN
    doubt: str = ""
    cast: pl.Series | None = None

    def floats(self) -> Floats:
        floats: Floats = self.cells.expand(self.found)
        if self.cast is None:
            return floats
        return np.where(np.isnan(floats), self.cast.cast(pl.Float64).to_numpy(), floats)

    def series(self) -> pl.Series:
        """Whole numbers if they all are, so that long ones stay exact."""
        is_whole = all(type(v) is int and abs(v) < 2**63 for v in self.found if v is not None)
        if not is_whole or (self.cast is not None and self.cast.dtype.is_float()):
            return pl.Series(self.name, self.floats(), nan_to_null=True)
        values = pl.Series(self.name, self.found, dtype=pl.Int64)
        values = values if self.cells.codes is None else values.gather(self.cells.codes)
        return values if self.cast is None else values.fill_null(self.cast)

    def counts(self, positions: Iterable[int]) -> Counter[str]:
        """How often the text of each of these values occurs."""
        counts, found = self.cells.counts(), Counter[str]()
        for position in positions:
            found[tidy_text(text_of(self.cells.values[position]))] += counts[position]
        return found


class ColumnParser:
    """Reads the columns of one table, chunk after chunk, and counts what it could not read."""

    def __init__(self, reading: ReadOptions, delimiter: str | None, read_log: ReadLog) -> None:
        self.reading, self.read_log = reading, read_log
        self.conventions = Conventions(reading, delimiter, read_log.name)
        self.offset = self._rows_seen = 0

    def begin(self, columns: Collection[Cells], height: int) -> None:
        """Call with each chunk before reading its columns."""
        if not self._rows_seen:
            self.conventions.file = Hints(lambda: self._first_cells(columns))
        self.offset, self._rows_seen = self._rows_seen, self._rows_seen + height

    def _first_cells(self, columns: Collection[Cells]) -> Iterable[Any]:
        rows = max(5, min(500, _HINT_CELLS // max(len(columns), 1)))
        # Fractions that were cast from a text file show its decimal mark too.
        kinds = (str, float) if self.conventions.delimiter else str
        some = islice(columns, _HINT_CELLS // rows)
        heads = [Distinct(cells[:rows]).values for cells in some]
        tops = (head[row] for row in range(rows) for head in heads if row < len(head))
        return (text_of(cell) for cell in tops if isinstance(cell, kinds))

    def restarted(self, read_log: ReadLog) -> "ColumnParser":
        """A parser for whole columns of the same table, with the same hints."""
        parser = ColumnParser(self.reading, self.conventions.delimiter, read_log)
        parser.conventions.file = self.conventions.file
        return parser

    @property
    def plain(self) -> Spelling:
        """The spelling of a column that needed no parsing."""
        return Spelling(missing=self.reading.missing, percent=PERCENT)

    def own_missing(self, known: Spelling | None) -> tuple[str, ...] | None:
        """The user's own spellings of missing, given now or in training."""
        given = self.reading.missing
        return known.missing if given is None and known else given

    def missing_codes(self, name: str, values: Floats, known: Spelling | None) -> Bools:
        """Which numbers, such as -999, the user says mean missing."""
        where = np.zeros(len(values), dtype=bool)
        for text in self.own_missing(known) or ():
            code = numbers.parse_quantity(text)
            if code and (same := values == code.value(code.marks[0], "")).any():
                self.read_log.spelt_missing(name, {text: int((same & ~where).sum())})
                where |= same
        return where

    def accept(self, parsed: ParsedColumn, kind: str) -> ParsedColumn:
        """Refuse a reading that rests on a guess, and count what it turned into missing values."""
        if parsed.doubt:
            raise SurefitError(f"{self.read_log.name}: {parsed.doubt}")
        if parsed.spelt:
            self.read_log.spelt_missing(parsed.name, parsed.counts(parsed.spelt))
        if parsed.strays:
            found = parsed.cells.find(parsed.strays, self.offset)
            self.read_log.cells(f"non_{kind}s", parsed.name, *found)
        return parsed

    def texts(
        self, name: str, cells: Cells, known: Spelling | None, usual: Collection[str]
    ) -> tuple[ParsedColumn, dict[int, str]]:
        """A reading in which nothing is found yet, and the tidy text of each value to be read."""
        distinct, own = Distinct(cells), self.own_missing(known)
        parsed = ParsedColumn(name, distinct, [None] * len(distinct.values))
        texts = {}
        for position, value in enumerate(distinct.values):
            if type(value) is not str and is_absent(value):
                continue
            if (text := tidy_text(text_of(value))) in (usual if own is None else own):
                parsed.spelt += [position] * bool(text)
            elif text:
                texts[position] = text
        return parsed, texts

    def numbers(self, name: str, cells: Cells, known: Spelling | None = None) -> ParsedColumn:
        """`known` is how training wrote this column."""
        return self._with_bulk(self._numbers, bulk.cast_numbers, name, cells, known)

    def dates(
        self, name: str, cells: Cells, known: Spelling | None = None, *, numbers_too: bool = True
    ) -> ParsedColumn:
        """Moments. With `numbers_too`, plain numbers are taken for dates, each by its size."""

        def parse(name: str, cells: Cells, known: Spelling | None) -> ParsedColumn:
            return self._dates(name, cells, known, numbers_too)

        return self._with_bulk(parse, bulk.cast_dates, name, cells, known)

    def _with_bulk(
        self,
        parse: Callable[[str, Cells, Spelling | None], ParsedColumn],
        cast: Callable[[pl.Series, pl.Series, pl.Series, Spelling], pl.Series | None],
        name: str,
        cells: Cells,
        known: Spelling | None,
    ) -> ParsedColumn:
        """In a long column, the cells of the usual form are cast at once, as a sample was read."""
        if not isinstance(cells, pl.Series) or not bulk.is_long_and_varied(cells):
            return parse(name, cells, known)
        sample = even_sample(cells, _SAMPLE_CELLS)
        trial = parse(name, sample, known)
        done = None if trial.doubt else cast(cells, sample, trial.series(), trial.spelling)
        if done is None:
            return parse(name, cells, known)
        rest = parse(name, blank(cells, done.is_not_null()), trial.spelling)
        return dataclasses.replace(rest, spelling=trial.spelling, cast=done)

    def _numbers(self, name: str, cells: Cells, known: Spelling | None) -> ParsedColumn:
        parsed, texts = self.texts(name, cells, known, MISSING_VALUE)
        values, counts = parsed.cells.values, parsed.cells.counts()
        given, written, quantities = {}, {}, Counter[Quantity]()
        for position, text in texts.items():
            value = values[position]
            if isinstance(value, datetime.timedelta):
                text = f"{value.total_seconds():.6f} s"
            if isinstance(value, _NUMBER) and not is_past_floats(value):
                parsed.found[position] = given[position] = float(value)
            elif quantity := numbers.parse_quantity(text):
                written[position] = quantity
                quantities[quantity] += counts[position]
            elif known and len(text) > 1 and (truth := truth_of(text)) is not None:
                parsed.found[position] = int(truth)
            else:
                parsed.strays.append(position)
        mark = self.conventions.decimal_mark(name, quantities, known)
        if mark is None:
            example = next(texts[i] for i, quantity in written.items() if quantity.doubtful_mark)
            parsed.doubt = (
                f'in "{name}", nothing shows whether the mark in "{excerpt(example)}" is decimal '
                'or stands between thousands. Set `decimal` to "." or ",".'
            )
        parsed.spelling = spelling = self._spelling(quantities, mark or ".", known)
        # Beside 29%, a bare 30 has only lost its sign, while a bare 0.3 is a fraction already.
        bare = [q.value(q.marks[0], "") for q in quantities if not q.terms[0][1]]
        bare += given.values()
        has_percent = any(quantity.terms[0][1] == "%" for quantity in quantities)
        bare_are_points = has_percent and any(abs(value or 0) > 1 for value in bare)
        for position in given if bare_are_points and spelling.percent != 1 else ():
            parsed.found[position] = numbers.rounded(given[position] * spelling.percent)
        for position, quantity in written.items():
            parsed.found[position] = value = self._amount(quantity, spelling, bare_are_points)
            if value is None:
                parsed.strays.append(position)
        return parsed

    def _spelling(self, found: Counter[Quantity], mark: str, known: Spelling | None) -> Spelling:
        if known and known.unit:
            return dataclasses.replace(known, decimal=mark)
        unit, multiples = numbers.shared_unit(found, any_word=known is not None)
        if known:
            multiples |= known.multiples
            unit = "" if known.multiples and unit == "m" else unit
            return dataclasses.replace(known, decimal=mark, unit=unit, multiples=multiples)
        clocks = {quantity.clock for quantity in found}
        sides = {quantity.side for quantity in found}
        is_long = any(each.clock == 2 and int(each.terms[0][0]) > 24 for each in found)
        return Spelling(
            mark,
            grouped=any(OTHER_MARK[mark] in q.terms[0][0] and mark in q.marks for q in found),
            unit=unit,
            missing=self.reading.missing,
            percent=PERCENT,
            multiples=multiples,
            minutes_first=is_long or {2, 3} <= clocks,
            censored=len(sides) > 1,
            open_ended=sides == {1},
        )

    def _amount(
        self, quantity: Quantity, spelling: Spelling, bare_are_points: bool
    ) -> float | None:
        mark, unit = spelling.decimal, quantity.terms[0][1]
        if mark not in quantity.marks:
            if self.reading.decimal:
                return None
            mark = OTHER_MARK[mark]
        value = quantity.value(mark, spelling.unit, spelling.multiples)
        if value is None:
            return None
        if quantity.clock == 2 and spelling.minutes_first:
            value /= 60
        if spelling.percent != 1 and (unit == "%" or (bare_are_points and not unit)):
            value = numbers.rounded(value * spelling.percent)
        return (
            numbers.beyond(value, quantity.side) if quantity.side and spelling.censored else value
        )

    def _dates(
        self, name: str, cells: Cells, known: Spelling | None, numbers_too: bool
    ) -> ParsedColumn:
        parsed, texts = self.texts(name, cells, known, MISSING_VALUE)
        format = self.reading.date_format or (known.date_format if known else None)
        written, forms = {}, Counter[str]()
        for position, text in texts.items():
            if isinstance(value := parsed.cells.values[position], datetime.date):
                parsed.found[position] = dates.moment_of(value)
            elif date := dates.parse_date(text, format):
                written[position] = date
            elif numbers_too and (quantity := numbers.parse_quantity(text)):
                number = quantity.value(quantity.marks[0], "") or 0
                parsed.found[position], form = dates.date_from_number(number)
                forms[form] += 1
        order, is_open = self.conventions.day_first(name, list(written.values()), known)
        if is_open:
            example = next(texts[i] for i, d in written.items() if d.mark and d.day != d.month)
            parsed.doubt = (
                f'the dates in "{name}", such as "{excerpt(example)}", do not show whether the '
                "day or the month comes first. Set `day_first` to true or false."
            )
        past = known.past if known else _are_past(name, written.values())
        for position, date in written.items():
            parsed.found[position] = date.moment(bool(order), past)
        parsed.strays = [position for position in texts if parsed.found[position] is None]
        del forms[""]
        form = forms.most_common(1)[0][0] if forms else ""
        if form and known and form != known.unit:
            self.read_log.remark(f'the numbers in "{name}" were read as {form}.')
        parsed.spelling = Spelling(
            unit=form, day_first=order, date_format=format, missing=self.reading.missing, past=past
        )
        return parsed


def _are_past(name: str, written: Iterable[dates.WrittenDate]) -> bool:
    """Whether two-digit years are of births, or run on from the sixties into the seventies."""
    decades = {date.year // 10 for date in written}
    return {6, 7} <= decades or not BIRTH_WORDS.isdisjoint(words_in(name))
