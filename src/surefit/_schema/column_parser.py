"""Reading a column as numbers or dates, and settling what its cells leave open.

A cell such as 1,234 or 01/02/2024 is settled by the first of these that speaks: the user's option,
the rest of its column, the rest of the file, the training file, custom. Custom is reported.
"""

import dataclasses
from dataclasses import dataclass, field
from functools import cached_property

import polars as pl

from surefit._io.read_log import ReadLog
from surefit._options.groups import ReadOptions
from surefit._parsing import dates
from surefit._parsing.cells import as_text, blank, even_sample, first_rows, tidy, without
from surefit._parsing.numbers import Numerals, is_sign, looks_like_number, split_numerals
from surefit._parsing.words import MISSING_VALUE, truth_of
from surefit._schema.columns import Spelling
from surefit._utils.errors import SurefitError

_EVIDENCE_CELLS = 50_000


@dataclass(frozen=True)
class ParsedColumn:
    """`text` is what `values` were read from, less the `spelt` missing. `doubt` is a guess made."""

    values: pl.Series
    text: pl.Series
    spelling: Spelling
    spelt: dict[str, int] = field(default_factory=dict)
    doubt: str = ""

    @property
    def strays(self) -> pl.Series:
        return self.values.is_null() & self.text.is_not_null()


class FormatHints:
    """What the first rows of all the columns show of a file's habits."""

    def __init__(self, frame: pl.DataFrame, delimiter: str | None) -> None:
        self._head = frame.head(max(5, min(500, _EVIDENCE_CELLS // max(frame.width, 1))))
        self._from_text = delimiter is not None

    @cached_property
    def _cells(self) -> pl.Series:
        columns = [
            series.cast(pl.String)
            for series in self._head
            if series.dtype == pl.String or (self._from_text and series.dtype.is_float())
        ]
        return pl.concat([pl.Series(dtype=pl.String), *columns]).str.strip_chars().drop_nulls()

    @cached_property
    def mark(self) -> str | None:
        return split_numerals(self._cells).proven_mark()

    @cached_property
    def day_first(self) -> bool | None:
        cells = self._cells.filter(self._cells.str.contains(r"^\d\d?[-/.]\d\d?[-/.]\d\d"))
        return dates.proven_order(dates.parse_dates(cells))


class ColumnParser:
    """Reads the columns of one table, chunk after chunk, and keeps to the choices it has made."""

    def __init__(self, reading: ReadOptions, delimiter: str | None, read_log: ReadLog) -> None:
        self.reading, self.delimiter, self.read_log = reading, delimiter, read_log
        self.offset = self._rows_seen = 0
        self._evidence = FormatHints(pl.DataFrame(), delimiter)
        # The cells of the next column that are not being read. They speak only where its own
        # cells leave the decimal mark or the order of day and month open.
        self.other_cells = pl.Series(dtype=pl.String)
        self._marks: dict[str, str] = {}
        self._orders: dict[str, bool] = {}

    def begin(self, frame: pl.DataFrame) -> None:
        """Call with each chunk before reading its columns."""
        if not self._rows_seen:
            self._evidence = FormatHints(frame, self.delimiter)
        self.offset, self._rows_seen = self._rows_seen, self._rows_seen + frame.height

    def restarted(self, read_log: ReadLog) -> "ColumnParser":
        """A parser for whole columns of the same table, with the same evidence."""
        parser = ColumnParser(self.reading, self.delimiter, read_log)
        parser._evidence, parser.other_cells = self._evidence, self.other_cells
        return parser

    def _other_evidence(self) -> FormatHints:
        return FormatHints(even_sample(self.other_cells, 500).to_frame("cells"), None)

    def own_missing(self, known: Spelling | None) -> tuple[str, ...] | None:
        """The user's own spellings of missing, given now or in training."""
        given = self.reading.missing
        return known.missing if given is None and known else given

    def points_are_decimal(self) -> bool:
        """Whether 1.234 can be taken at face value, without a look at its column."""
        if self.reading.decimal:
            return self.reading.decimal == "."
        mark = self._evidence.mark
        return mark == "." or (mark is None and self.delimiter != ";")

    def accept(self, parsed: ParsedColumn, kind: str) -> pl.Series:
        """Count what a reading turned into missing values, and give the values."""
        name, strays = parsed.values.name, parsed.strays
        self.read_log.spelt_missing(name, parsed.spelt)
        if count := int(strays.sum()):
            examples = first_rows(parsed.text, strays, self.offset)
            self.read_log.cells(f"non_{kind}s", name, count, examples)
        if parsed.doubt:
            self.read_log.note(f"ambiguous_{kind}s", name, parsed.doubt)
        return parsed.values

    def _cells(self, series: pl.Series, known: Spelling | None) -> tuple[pl.Series, dict[str, int]]:
        own = self.own_missing(known)
        return without(tidy(as_text(series)), MISSING_VALUE if own is None else own)

    def without_own_missing(self, series: pl.Series, known: Spelling | None) -> pl.Series:
        """Stored numbers without those, such as -999, that the user says mean missing."""
        own = self.own_missing(known)
        if not own or not series.dtype.is_numeric():
            return series
        codes = pl.Series(own).cast(pl.Float64, strict=False).drop_nulls().to_list()
        where = series.cast(pl.Float64).is_in(codes)
        self.read_log.spelt_missing(series.name, without(as_text(series.filter(where)), own)[1])
        return blank(series, where)

    def numbers(self, series: pl.Series, known: Spelling | None = None) -> ParsedColumn:
        """`known` is how training wrote this column."""
        text, spelt = self._cells(series, known)
        numerals = split_numerals(text)
        mark, doubt = self._decimal_mark(numerals, known)
        values = numerals.values(mark, only=self.reading.decimal is not None)
        unit = _unit(numerals, known, text.count())
        values = blank(values, numerals.units != unit)
        if values.null_count() > text.null_count():
            values = _with_words(values, text, truths=known is not None)
        grouping = f"[{'.' if mark == ',' else ','}]"
        grouped = numerals.digits.filter(numerals.valid[mark]).str.contains(grouping).any()
        spelling = Spelling(mark, bool(grouped), unit, missing=self.reading.missing)
        return ParsedColumn(values, text, spelling, spelt, doubt)

    def _decimal_mark(self, numerals: Numerals, known: Spelling | None) -> tuple[str, str]:
        name, doubtful = numerals.digits.name, numerals.doubtful()
        if self.reading.decimal:
            return self.reading.decimal, ""
        if proven := numerals.proven_mark():
            self._keep_to(self._marks.get(name, proven) == proven, name, "decimal")
        if not len(doubtful):
            return proven or self._marks.get(name, "."), ""
        mark = proven or self._marks.get(name) or self._other_evidence().mark
        mark, doubt = mark or self._evidence.mark, ""
        seen = "," if "," in doubtful[0] else "."
        if mark is None and known and (known.grouped or known.decimal == seen):
            mark = "." if seen == "." and self.delimiter == "," else known.decimal
        if mark is None:
            mark = self._customary_mark(seen, len(doubtful), numerals)
            if seen == "," or (self.delimiter == ";" and known is None):
                value = doubtful[0].replace(seen, "." if seen == mark else "")
                doubt = (
                    f'in "{name}", nothing shows what the mark in "{doubtful[0]}" is. It was read '
                    f"as {float(value.replace(' ', '')):g}. Set `decimal` to settle it."
                )
        self._marks[name] = mark
        return mark, doubt

    def _customary_mark(self, seen: str, doubtful: int, numerals: Numerals) -> str:
        if self.delimiter != ";":
            return "."
        # Semicolons go with decimal commas. Beside 682, though, 26,772 and 26.772 are thousands.
        plain = int(numerals.digits.str.contains(r"^-?[1-9][0-9]{1,2}$").sum())
        is_grouping = plain > 0 and doubtful >= 5
        return {".": ",", ",": "."}[seen] if is_grouping else seen

    def _keep_to(self, consistent: bool, name: str, option: str) -> None:
        if not consistent:
            raise SurefitError(
                f'{self.read_log.name}: after row {self.offset:,}, "{name}" proves to be written '
                f"another way than the rows before were read. Set `{option}` and run again."
            )

    def dates(self, series: pl.Series, known: Spelling | None = None) -> ParsedColumn:
        """Moments, or times of day if that is what the cells hold."""
        text, spelt = self._cells(series, known)
        format = self.reading.date_format or (known.date_format if known else None)
        by_format = dates.parse_with(text, format) if format else None
        left = text if by_format is None else blank(text, by_format.is_not_null())
        parsed = dates.parse_dates(left)
        order, doubt = self._day_order(parsed, left, known)
        values = parsed[bool(order)]
        if by_format is not None:
            values = by_format.fill_null(values)
        spelling = Spelling(day_first=order, date_format=format, missing=self.reading.missing)
        return ParsedColumn(values, text, spelling, spelt, doubt)

    def dates_or_day_numbers(
        self, series: pl.Series, known: Spelling | None = None
    ) -> ParsedColumn:
        """For a column that must hold dates: plain numbers are taken for dates too."""
        parsed = self.dates(series, known)
        left = blank(parsed.text, parsed.values.is_not_null())
        if not any(map(looks_like_number, even_sample(left, 20))):
            return parsed
        moments, form = dates.dates_from_numbers(split_numerals(left).values(".", only=False))
        if moments.count() and form != "year, month and day":
            self.read_log.remark(f'the numbers in "{series.name}" were read as {form}.')
        return dataclasses.replace(parsed, values=parsed.values.fill_null(moments))

    def _day_order(
        self, parsed: dict[bool, pl.Series], text: pl.Series, known: Spelling | None
    ) -> tuple[bool | None, str]:
        name = text.name
        if self.reading.day_first is not None:
            return self.reading.day_first, ""
        if (proven := dates.proven_order(parsed)) is not None:
            self._keep_to(self._orders.get(name, proven) == proven, name, "day_first")
        differing = text.filter(parsed[True] != parsed[False])
        if proven is None and len(differing) and name not in self._orders:
            proven = self._other_evidence().day_first
        if proven is not None or name in self._orders or not len(differing):
            order = self._orders.get(name, proven)
            if len(differing) and order is not None:
                self._orders[name] = order
            return order, ""
        order, doubt = self._evidence.day_first, ""
        if order is None and known:
            order = known.day_first
        is_guess = order is None or known is None
        if order is None:
            order = self._customary_order(parsed, differing[0])
        if is_guess:
            doubt = (
                f'the dates in "{name}" do not show whether the day or the month comes first. '
                f'"{differing[0]}" was read with the {"day" if order else "month"} first. '
                "Set `day_first` to settle it."
            )
        self._orders[name] = order
        return order, doubt

    def _customary_order(self, parsed: dict[bool, pl.Series], example: str) -> bool:
        for order, moments in parsed.items():
            # Monthly figures are dated on the first of each month.
            if moments.n_unique() > 2 and (moments.dt.day() == 1).all():
                return order
        return "/" not in example or self.delimiter == ";"


def _unit(numerals: Numerals, known: Spelling | None, cells: int) -> str:
    """The one unit that may stand beside the numbers. Numbers with another are not comparable."""
    if known and known.unit:
        return known.unit
    unit, count = numerals.commonest_unit()
    if is_sign(unit):
        return unit
    # "12k" among plain numbers, or where training had none, is a multiple and not a unit.
    is_multiple = unit.lower() in ("k", "bn", "mn", "mio", "million", "thousand") or unit == "M"
    return unit if count >= 0.8 * cells and not (is_multiple and (known or count < cells)) else ""


def _with_words(values: pl.Series, text: pl.Series, truths: bool) -> pl.Series:
    """Fill in infinities and, for a column that training knew as numbers, true and false."""
    words = {"inf": float("inf"), "infinity": float("inf"), "∞": float("inf")}
    found = {}
    for word in text.filter(values.is_null()).drop_nulls().unique().head(1000):
        if (size := words.get(word.lower().lstrip("+-"))) is not None:
            found[word] = -size if word.startswith("-") else size
        elif truths and len(word) > 1 and (truth := truth_of(word)) is not None:
            found[word] = float(truth)
    if not found:
        return values
    return values.cast(pl.Float64).fill_null(text.replace_strict(found, default=None))
