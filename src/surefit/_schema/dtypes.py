"""Deciding from its cells whether a column holds numbers, dates, Booleans or text."""

import datetime
import re

import polars as pl

from surefit._io.layout import is_value
from surefit._io.read_log import ReadLog, excerpt
from surefit._parsing import dates
from surefit._parsing.cells import as_text, distinct_if_few, even_sample, tidy, without
from surefit._parsing.numbers import has_leading_zeros, looks_like_number
from surefit._parsing.words import BOOLEANS, MISSING, MISSING_VALUE, are_places, truth_of, truths_of
from surefit._schema.column_parser import ColumnParser, ParsedColumn
from surefit._schema.columns import Spelling, are_image_paths
from surefit._utils.errors import SurefitError

_DATE_NAME = re.compile(r"(?<![a-z])([Dd]at(e|um)|[Ff]echa)|Date|DATE|(^|_)(day|dt|dob|at|on)$")
_BOOLEAN_WORDS = {word for pair in BOOLEANS for word in pair}
_FEW_LABELS = 20


def guess_column(
    series: pl.Series, parser: ColumnParser, kind: str | None, verbatim: bool
) -> tuple[pl.Series, Spelling]:
    """The column in its proper type, or as the user's `kind`, and how it was written."""
    plain = Spelling(missing=parser.reading.missing)
    series = parser.without_own_missing(series, None)
    if kind in ("number", "date"):
        return _as_told(series, parser, kind)
    if series.dtype != pl.String:
        if kind is None and not verbatim and series.dtype.is_numeric():
            return _dates_among_numbers(series, parser) or (series, plain)
        return dates.narrowed(series), plain
    if kind is None and (found := _by_distinct_values(series, parser, verbatim)):
        return found
    return _from_text(series, parser, kind, verbatim)


def read_alike(
    cells: pl.Series, model: pl.Series, known: Spelling, parser: ColumnParser
) -> pl.Series:
    """More cells of a column that `guess_column` made into `model`. They change nothing in it."""
    cells = parser.without_own_missing(cells, known)
    if model.dtype in (pl.Date, pl.Datetime) and not cells.dtype.is_temporal():
        return parser.accept(parser.dates_or_day_numbers(cells, known), "date")
    if model.dtype.is_numeric() and not cells.dtype.is_numeric():
        numbers = parser.accept(parser.numbers(cells, known), "number")
        # A fraction would make floats of the whole column, which cannot hold long codes.
        is_long = model.dtype.is_integer() and (model.abs() >= 2**53).any()
        numbers = numbers.cast(model.dtype, strict=False) if is_long else numbers
        return parser.without_own_missing(numbers, None)
    if cells.dtype != pl.String:
        return cells
    text = tidy(cells)
    words = even_sample(model).cast(pl.String).unique().to_list()
    truths = truths_of(words) if len(words) <= 2 and model.drop_nulls().n_unique() <= 2 else {}
    if model.dtype == pl.Time or truths:
        text, spelt = without(text, MISSING_VALUE if known.missing is None else known.missing)
        if model.dtype == pl.Time:
            return parser.accept(ParsedColumn(dates.parse_clocks(text), text, known, spelt), "date")
        parser.read_log.spelt_missing(text.name, spelt)
        found = {word: truth_of(word) for word in text.drop_nulls().unique()}
        if model.dtype == pl.Boolean:
            return text.replace_strict(found, default=None, return_dtype=pl.Boolean)
        usual: dict[bool | None, str] = {truth: word for word, truth in truths.items()}
        return text.replace({word: usual.get(truth, word) for word, truth in found.items()})
    if are_image_paths(words[:50]):
        text = cells.str.strip_chars().replace("", None)
    missing = MISSING - {"NA"} if (model == "NA").any() else MISSING
    labels, spelt = without(text, missing if known.missing is None else known.missing)
    parser.read_log.spelt_missing(text.name, spelt)
    return labels


def _by_distinct_values(
    series: pl.Series, parser: ColumnParser, verbatim: bool
) -> tuple[pl.Series, Spelling] | None:
    """A shortcut for a long column of few values, where their frequencies cannot matter."""
    distinct = distinct_if_few(series)
    if len(distinct) >= len(series) / 2:
        return None
    distinct = distinct.drop_nulls()
    trial = parser.restarted(ReadLog(""))
    values, spelling = _from_text(distinct, trial, None, verbatim)
    if not trial.read_log.is_silent() or spelling.unit:
        return None
    if values.dtype != pl.String:
        return series.replace_strict(distinct, values, default=None), spelling
    # Where some values look like numbers or dates, it matters how many cells hold them.
    is_plain = values.equals(distinct) and not any(map(is_value, even_sample(distinct, 50)))
    return (series, spelling) if is_plain else None


def _from_text(
    series: pl.Series, parser: ColumnParser, kind: str | None, verbatim: bool
) -> tuple[pl.Series, Spelling]:
    plain, text = Spelling(missing=parser.reading.missing), tidy(series)
    if kind == "image" or (kind is None and are_image_paths(even_sample(text, 50).to_list())):
        # A file's name must keep its bytes.
        return _labels(series.str.strip_chars().replace("", None), parser), plain
    if kind is None and (found := _values(text, parser, verbatim)):
        return found
    return _labels(text, parser), plain


def _as_told(series: pl.Series, parser: ColumnParser, kind: str) -> tuple[pl.Series, Spelling]:
    plain = Spelling(missing=parser.reading.missing)
    is_date = series.dtype in (pl.Date, pl.Datetime)
    if series.dtype != pl.String and is_date == (kind == "date"):
        return dates.narrowed(series), plain
    if kind == "number":
        parsed = parser.numbers(series)
        if not parsed.values.count():
            # Words for true and false are numbers only when the user says so.
            parsed = parser.numbers(series, plain)
    else:
        parsed = parser.dates_or_day_numbers(series)
    if parsed.text.count() and not parsed.values.count():
        remedy = "Set `date_format`, or give" if kind == "date" else "Give"
        raise SurefitError(
            f'{parser.read_log.name}: "{series.name}" is given the type {kind}, but no value in '
            "it is "
            f'one; the first is "{excerpt(parsed.text.drop_nulls()[0])}". {remedy} it another type.'
        )
    return dates.narrowed(parser.accept(parsed, kind)), parsed.spelling


def _values(
    text: pl.Series, parser: ColumnParser, verbatim: bool
) -> tuple[pl.Series, Spelling] | None:
    """The column as dates, numbers or Booleans, if it is one of those."""
    own = parser.reading.missing
    present, spelt = without(text, MISSING_VALUE if own is None else own)
    sample = even_sample(present).unique(maintain_order=True).to_list()
    if not sample:
        return None
    plain = Spelling(missing=own)
    if (truths := _truths(present, sample, spelt)) is not None:
        parser.read_log.spelt_missing(text.name, spelt)
        return truths, plain
    sample = sample[:: max(1, len(sample) // 40)]
    if all(map(dates.looks_like_clock, sample)):
        parsed = ParsedColumn(dates.parse_clocks(present), present, plain, spelt)
        return (parser.accept(parsed, "date"), plain) if _few_strays(parsed) else None
    if not verbatim and (found := _dates(text, sample, parser)):
        return found
    if sum(map(looks_like_number, sample)) < len(sample) / 2 or _are_codes(present):
        return None
    parsed = parser.numbers(text)
    if not _few_strays(parsed) or _are_labels(parsed, verbatim):
        return None
    numbers = parser.without_own_missing(parser.accept(parsed, "number"), None)
    return (not verbatim and _dates_among_numbers(numbers, parser)) or (numbers, parsed.spelling)


def _truths(present: pl.Series, sample: list[str], spelt: dict[str, int]) -> pl.Series | None:
    """Booleans for true and false. Yes and no keep their words, in one spelling each."""
    if len(sample) > 12 or not truths_of(sample) or spelt.keys() & {"None", "none", "NONE"}:
        return None
    counts = dict(present.drop_nulls().alias("word").value_counts().iter_rows())
    if not (truths := truths_of(counts)):
        return None
    words = {word.casefold() for word in truths}
    if words <= _BOOLEAN_WORDS and (len(words) > 1 or words <= set(BOOLEANS[0])):
        return present.replace_strict(truths, default=None, return_dtype=pl.Boolean)
    usual = {truths[word]: word for word in sorted(counts, key=lambda w: (counts[w], w))}
    return present.replace({word: usual[truth] for word, truth in truths.items()})


def _dates(
    text: pl.Series, sample: list[str], parser: ColumnParser
) -> tuple[pl.Series, Spelling] | None:
    format = parser.reading.date_format
    fitting = dates.parse_with(pl.Series(sample), format).count() if format else 0
    if max(fitting, sum(map(dates.looks_like_date, sample))) < len(sample) / 2:
        return None
    parsed = parser.dates(text)
    if _few_strays(parsed):
        return dates.narrowed(parser.accept(parsed, "date")), parsed.spelling
    if parsed.values.count() >= parsed.text.count() / 2:
        parser.read_log.note(
            "mixed_dates",
            text.name,
            f'"{text.name}" looks like dates, but {parsed.strays.sum():,} values do not fit, '
            f'such as "{excerpt(parsed.text.filter(parsed.strays)[0])}", so it was kept as text. '
            "Write all its dates one way, or set `day_first`, `date_format` or `types`.",
        )
    return None


def _dates_among_numbers(
    numbers: pl.Series, parser: ColumnParser
) -> tuple[pl.Series, Spelling] | None:
    """Numbers such as 20240131, if the name or `date_format` says that they are dates."""
    given, name = parser.reading.date_format, numbers.name
    if not (given or _DATE_NAME.search(name)) or not numbers.count():
        return None
    format, sample = given or "%Y%m%d", as_text(even_sample(numbers, 50))
    digits = len(datetime.date(2000, 1, 1).strftime(format))
    if (sample.str.len_bytes() == digits).all() and not dates.parse_with(
        sample, format
    ).has_nulls():
        moments = dates.parse_with(as_text(numbers), format)
        years = moments.dt.year()
        if moments.null_count() == numbers.null_count() and years.is_between(1800, 2200).all():
            spelling = Spelling(date_format=format, missing=parser.reading.missing)
            return dates.narrowed(moments), spelling
    if _DATE_NAME.search(name) and numbers.is_between(20_000, 60_000).all():
        parser.read_log.note(
            "day_numbers",
            name,
            f'"{name}" was read as numbers, but they may be a spreadsheet\'s dates. '
            'If so, give it the type "date" with `types`.',
        )
    return None


def _are_codes(text: pl.Series) -> bool:
    """Digits with leading zeros, or too many for a whole number."""
    longest = text.str.len_bytes().max()
    is_long = isinstance(longest, int) and longest > 18 and text.str.contains("^[0-9]{19,}$").any()
    if is_long and text.cast(pl.Int64, strict=False).null_count() > text.null_count():
        return not text.str.contains("[.,]").any()
    return has_leading_zeros(text) and not text.str.contains(r"[.,][0-9]*[1-9]").any()


def _few_strays(parsed: ParsedColumn) -> bool:
    strays, cells = parsed.text.filter(parsed.strays), parsed.text.count()
    if len(strays) <= 0.05 * cells or len(strays) <= min(3, 0.25 * cells):
        return True
    # A word or two, such as "not measured", may be frequent among many different values.
    return strays.n_unique() <= 3 and parsed.values.n_unique() > 30


def _are_labels(parsed: ParsedColumn, verbatim: bool) -> bool:
    """Whether these are a few labels of which most happen to be numbers, such as 1, 2 and "3+"."""
    strays = parsed.text.filter(parsed.strays)
    if not len(strays) and not parsed.spelling.unit:
        return False
    distinct = parsed.values.drop_nulls().n_unique()
    if verbatim:
        return distinct <= min(_FEW_LABELS, parsed.text.count() / 3)
    repeated = strays.filter(strays.is_duplicated())
    return distinct <= _FEW_LABELS / 2 and bool(repeated.str.contains("[0-9]").any())


def _labels(text: pl.Series, parser: ColumnParser) -> pl.Series:
    own = parser.reading.missing
    labels, spelt = without(text, MISSING if own is None else own)
    if own is None and "NA" in spelt and are_places(labels.drop_nulls().unique().to_list()):
        labels, spelt = without(text, MISSING - {"NA"})
    parser.read_log.spelt_missing(text.name, spelt)
    return labels
