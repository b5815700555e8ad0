"""Deciding from its cells whether a column holds numbers, dates, Booleans, lists or text."""

import dataclasses
import datetime
import re
from collections import Counter

import polars as pl

from surefit._io.read_log import ReadLog, excerpt
from surefit._parsing import dates
from surefit._parsing.cells import (
    Distinct,
    as_text,
    blank,
    even_sample,
    has_leading_zeros,
    tidy,
    value_counts,
    without,
)
from surefit._parsing.numbers import looks_like_number
from surefit._parsing.words import (
    BOOLEANS,
    MISSING,
    MISSING_VALUE,
    are_places,
    level_key,
    listed,
    truth_of,
    truths_of,
    usual_spellings,
    words_in,
)
from surefit._schema.column_parser import BIRTH_WORDS, ColumnParser, ParsedColumn
from surefit._schema.columns import Spelling, are_image_paths
from surefit._utils.errors import SurefitError

Typed = tuple[pl.Series, Spelling]
_DATE_NAME = re.compile(r"(?<![a-z])([Dd]at(e|um)|[Ff]echa)|Date|DATE|(^|_)(day|dt|dob|at|on)$")
# Many amounts have the size of a spreadsheet's day numbers, so these need a surer name.
_DAY_NUMBER_NAME = re.compile(
    r"(^| )(\w*(?<!up)(?<!vali)(?<!candi)(?<!man)date|\w*datum|fecha|dt)( |$)"
)
_EVENT_NAME = re.compile(
    r"(ed|due|sold|paid|sent) (at|on)$|^(day|timestamp|datetime)$"
    r"|^(joined|hired|created|updated|modified|signed up|signup|expiry|expires|deadline)$"
    r"|^(last|first) (login|seen|visit|contact)$|^(member|customer) since$|^valid (from|until)$"
)
_NO_DATE_WORDS = listed("to id key count days amount total rate weight rank diff")
_DURATION_WORDS = listed("duration runtime length elapsed finish pace lap split spent taken")
_HEAT_WORDS = listed("temp temperature kelvin")
# What laboratories write for a value beyond a limit that they do not give.
_UNDETECTED = re.compile(r"[<>] ?(l?lo[dq]|uloq|m?dl|rl)|n\.?d\.?|b[dq]l|blq|not detected", re.I)
_BOOLEAN_WORDS = {word for pair in BOOLEANS for word in pair}
_FEW_LABELS, _FEW_AMOUNTS = 20, 5
_MOST_LEVELS = 50_000


def guess_column(
    series: pl.Series, parser: ColumnParser, kind: str | None, verbatim: bool
) -> Typed:
    """The column in its proper type, or as the user's `kind`, and how it was written."""
    series = _without_codes(series, parser, None)
    if kind in ("number", "date"):
        return _as_told(series, parser, kind)
    if series.dtype != pl.String:
        if kind is None and not verbatim and series.dtype.is_numeric():
            return _dates_among_numbers(series, parser) or (series, parser.plain)
        return dates.narrowed(series), parser.plain
    if kind == "image" or (kind is None and are_image_paths(even_sample(series, 50).to_list())):
        # A file's name must keep its bytes.
        return _labels(series.str.strip_chars().replace("", None), parser), parser.plain
    text = tidy(series)
    if kind is None and (found := _values(text, parser, verbatim)):
        return found
    labels = _labels(text, parser)
    return (_respelt(labels) if kind in (None, "category") else labels), parser.plain


def read_alike(
    cells: pl.Series, model: pl.Series, known: Spelling, parser: ColumnParser
) -> pl.Series:
    """More cells of a column that `guess_column` made into `model`. They change nothing in it."""
    cells, name = _without_codes(cells, parser, known), cells.name
    if model.dtype in (pl.Date, pl.Datetime) and not cells.dtype.is_temporal():
        return _moments(parser.accept(parser.dates(name, cells, known), "date"))
    if model.dtype == pl.Time and cells.dtype == pl.String:
        return _times(parser.accept(parser.numbers(name, cells, known), "number"))
    if model.dtype.is_numeric() and not cells.dtype.is_numeric():
        numbers = parser.accept(parser.numbers(name, cells, known), "number").series()
        # A fraction would make floats of the whole column, which cannot hold long codes.
        is_long = model.dtype.is_integer() and (model.abs() >= 2**53).any()
        numbers = numbers.cast(model.dtype, strict=False) if is_long else numbers
        return _without_codes(numbers, parser, None)
    if cells.dtype != pl.String:
        return cells
    levels = model.drop_nulls().unique().head(_MOST_LEVELS).cast(pl.String).to_list()
    truths = truths_of(levels) if len(levels) <= 2 else {}
    is_image = are_image_paths(levels[:50])
    text = cells.str.strip_chars().replace("", None) if is_image else tidy(cells)
    missing = MISSING_VALUE if truths else MISSING - ({"NA"} & set(levels))
    text, spelt = without(text, missing if known.missing is None else known.missing)
    parser.read_log.spelt_missing(name, spelt)
    if not truths:
        return text if is_image or not _are_levels(model) else _spelt_as(text, levels)
    found = {word: truth_of(word) for word in text.drop_nulls().unique()}
    if model.dtype == pl.Boolean:
        return text.replace_strict(found, default=None, return_dtype=pl.Boolean)
    usual: dict[bool | None, str] = {truth: word for word, truth in truths.items()}
    return text.replace({word: usual.get(truth, word) for word, truth in found.items()})


def _without_codes(series: pl.Series, parser: ColumnParser, known: Spelling | None) -> pl.Series:
    if not parser.own_missing(known) or not series.dtype.is_numeric():
        return series
    where = parser.missing_codes(series.name, series.cast(pl.Float64).to_numpy(), known)
    return blank(series, pl.Series(where))


def _moments(parsed: ParsedColumn) -> pl.Series:
    return dates.narrowed(parsed.series().cast(pl.Datetime("us")))


def _times(parsed: ParsedColumn) -> pl.Series:
    nanoseconds = (parsed.series().cast(pl.Float64) * 1e9).round()
    return nanoseconds.cast(pl.Int64, strict=False).cast(pl.Time, strict=False)


def _as_told(series: pl.Series, parser: ColumnParser, kind: str) -> Typed:
    name, is_date = series.name, series.dtype in (pl.Date, pl.Datetime)
    if series.dtype != pl.String and is_date == (kind == "date"):
        return dates.narrowed(series), parser.plain
    parsed = parser.dates(name, series) if kind == "date" else parser.numbers(name, series)
    if kind == "number" and parsed.series().count() < len(parsed.strays):
        # Words for true and false are numbers, and any word is a unit, only if the user says so.
        parsed = parser.numbers(name, series, parser.plain)
    if parsed.strays and not parsed.series().count():
        remedy = "Set `date_format`, or give" if kind == "date" else "Give"
        raise SurefitError(
            f'{parser.read_log.name}: "{name}" is given the type {kind}, but no value in it is '
            f'one; the first is "{excerpt(parsed.cells.values[min(parsed.strays)])}". {remedy} it '
            "another type."
        )
    parser.accept(parsed, kind)
    return _moments(parsed) if kind == "date" else parsed.series(), parsed.spelling


def _values(text: pl.Series, parser: ColumnParser, verbatim: bool) -> Typed | None:
    """The column as dates, numbers or Booleans, if it is one of those."""
    own, name = parser.reading.missing, text.name
    present, spelt = without(text, MISSING_VALUE if own is None else own)
    sample = list(dict.fromkeys(even_sample(present)))
    if not sample:
        return None
    if (truths := _truths(present, sample, spelt)) is not None:
        parser.read_log.spelt_missing(name, spelt)
        return truths, parser.plain
    sample = sample[:: max(1, len(sample) // 40)]
    if all(map(dates.looks_like_clock, sample)) and (found := _clocks(text, parser, verbatim)):
        return found
    if not verbatim and (found := _dates(text, sample, parser)):
        return found
    if sum(map(looks_like_number, sample)) < len(sample) / 2 or _are_codes(present):
        return None
    is_kelvin = sample[0].endswith("K") and not _HEAT_WORDS.isdisjoint(words_in(name))
    kelvins = dataclasses.replace(parser.plain, unit="K") if is_kelvin else None
    parsed = parser.numbers(name, text, kelvins)
    numbers = parsed.series()
    if not _few_strays(parsed, numbers) or _are_labels(parsed, numbers, verbatim):
        return None
    parser.accept(parsed, "number")
    numbers = _without_codes(numbers, parser, None)
    is_plain = not (verbatim or parsed.spelling.is_dressed)
    return (is_plain and _dates_among_numbers(numbers, parser)) or (numbers, parsed.spelling)


def _truths(present: pl.Series, sample: list[str], spelt: dict[str, int]) -> pl.Series | None:
    """Booleans for true and false. Yes and no keep their words, in one spelling each."""
    if len(sample) > 12 or not truths_of(sample) or spelt.keys() & {"None", "none", "NONE"}:
        return None
    counts = value_counts(present)
    if not (truths := truths_of(counts)):
        return None
    words = {word.casefold() for word in truths}
    if words <= _BOOLEAN_WORDS and (len(words) > 1 or words <= set(BOOLEANS[0])):
        return present.replace_strict(truths, default=None, return_dtype=pl.Boolean)
    usual = {truths[word]: word for word in sorted(counts, key=lambda w: (counts[w], w))}
    return present.replace({word: usual[truth] for word, truth in truths.items()})


def _clocks(text: pl.Series, parser: ColumnParser, verbatim: bool) -> Typed | None:
    """Times of day, unless these are a target, or lengths of time by their name or size."""
    if verbatim or _DURATION_WORDS.intersection(words_in(text.name)):
        return None
    parsed = parser.numbers(text.name, text, dataclasses.replace(parser.plain, unit="s"))
    times = _times(parsed)
    if times.count() < parsed.series().count() or not _few_strays(parsed, times):
        return None
    return times, parser.accept(parsed, "number").spelling


def _dates(text: pl.Series, sample: list[str], parser: ColumnParser) -> Typed | None:
    format, name = parser.reading.date_format, text.name
    numbers_too = _may_hold_day_numbers(name)
    fitting = sum(dates.parse_date(cell, format) is not None for cell in sample)
    day_numbers = sum(bool(re.fullmatch(r"[2-5][0-9]{4}", cell)) for cell in sample) * numbers_too
    if not fitting or fitting + day_numbers < len(sample) / 2:
        return None
    parsed = parser.dates(name, text, numbers_too=numbers_too)
    moments, strays = _moments(parsed), parsed.counts(parsed.strays)
    if _few_strays(parsed, moments):
        return moments, parser.accept(parsed, "date").spelling
    if moments.count() >= strays.total():
        parser.read_log.note(
            "mixed_dates",
            name,
            f'"{name}" looks like dates, but {strays.total():,} values do not fit, such as '
            f'"{excerpt(next(iter(strays)))}", so it was kept as text. '
            "Write all its dates one way, or set `day_first`, `date_format` or `types`.",
        )
    return None


def may_hold_dates(name: str) -> bool:
    """Whether numbers under this name could be dates."""
    return bool(_DATE_NAME.search(name)) or _may_hold_day_numbers(name)


def _may_hold_day_numbers(name: str) -> bool:
    words = words_in(name)
    is_date = _DAY_NUMBER_NAME.search(" ".join(words)) or _EVENT_NAME.search(" ".join(words))
    return bool(is_date or BIRTH_WORDS.intersection(words[-1:])) and _NO_DATE_WORDS.isdisjoint(
        words
    )


def _dates_among_numbers(numbers: pl.Series, parser: ColumnParser) -> Typed | None:
    """Numbers such as 20240131 or 45322, if the name or `date_format` says that they are dates."""
    given, name = parser.reading.date_format, numbers.name
    if not (given or may_hold_dates(name)) or not numbers.count():
        return None
    format, known = given or "%Y%m%d", None
    digits = len(datetime.date(2000, 1, 1).strftime(format))
    # 1954 to 2064, and from 1919 for births.
    earliest = 7000 if BIRTH_WORDS.intersection(words_in(name)) else 20_000
    sample = as_text(even_sample(numbers, 50))
    found = [len(cell) == digits and dates.parse_with(cell, format) for cell in sample]
    if all(date and (1800 <= date.year <= 2200 or date.year < 100) for date in found):
        known = dataclasses.replace(parser.plain, date_format=format)
    elif not _may_hold_day_numbers(name) or not numbers.is_between(earliest, 60_000).all():
        return None
    parsed = parser.restarted(ReadLog("")).dates(name, numbers, known, numbers_too=known is None)
    return None if parsed.strays else (_moments(parsed), parsed.spelling)


def _are_codes(text: pl.Series) -> bool:
    """Digits with leading zeros, or too many for a whole number."""
    longest = text.str.len_bytes().max()
    is_long = isinstance(longest, int) and longest > 18 and text.str.contains("^[0-9]{19,}$").any()
    if is_long and text.cast(pl.Int64, strict=False).null_count() > text.null_count():
        return not text.str.contains("[.,]").any()
    return has_leading_zeros(text) and not text.str.contains(r"[.,][0-9]*[1-9]").any()


def _few_strays(parsed: ParsedColumn, values: pl.Series) -> bool:
    strays = parsed.counts(parsed.strays)
    cells = values.count() + strays.total()
    if strays and all(map(_UNDETECTED.fullmatch, strays)) and values.n_unique() > _FEW_AMOUNTS:
        return True
    if strays.total() <= max(0.05 * cells, min(3, 0.25 * cells)):
        return True
    # A word or two, such as "not measured", may be frequent among many different values.
    return len(strays) <= 3 and values.n_unique() > 30


def _are_labels(parsed: ParsedColumn, numbers: pl.Series, verbatim: bool) -> bool:
    """Whether these are a few labels that happen to read as numbers, such as 1, 2 and "3+"."""
    distinct, strays = numbers.drop_nulls().n_unique(), parsed.counts(parsed.strays)
    if distinct > _FEW_LABELS:
        return False
    read = parsed.counts(i for i, value in enumerate(parsed.found) if value is not None)
    limits = [cell for cell in read if re.match("[<>≤≥]|under|over|less|more|up", cell, re.I)]
    is_count = all(re.fullmatch(r"[0-9]{1,2}\+?", cell) for cell in read)
    if limits and len(read) - len(limits) < 2:
        return True  # Bands, such as "<=50K" and ">50K".
    if is_count and parsed.spelling.censored and distinct <= _FEW_LABELS / 2:
        return True
    if verbatim:
        is_dressed = any(re.search(r"[^-0-9.,eE ]", cell) for cell in read)
        most = _FEW_LABELS if strays else _FEW_AMOUNTS * is_dressed
        return distinct <= min(most, (numbers.count() + strays.total()) / 3)
    repeated = (cell for cell, count in strays.items() if count > 1)
    return distinct <= _FEW_LABELS / 2 and any(re.search("[0-9]", cell) for cell in repeated)


def _labels(text: pl.Series, parser: ColumnParser) -> pl.Series:
    own = parser.reading.missing
    labels, spelt = without(text, MISSING if own is None else own)
    if own is None and "NA" in spelt and are_places(labels.drop_nulls().unique().to_list()):
        labels, spelt = without(text, MISSING - {"NA"})
    parser.read_log.spelt_missing(text.name, spelt)
    return labels


def _are_levels(labels: pl.Series) -> bool:
    """Whether values repeat, unlike those of prose or of an identifier."""
    return labels.n_unique() <= min(_MOST_LEVELS, max(_FEW_LABELS, labels.count() / 2))


def _respelt(labels: pl.Series) -> pl.Series:
    """Each level under its commonest spelling."""
    usual = usual_spellings(value_counts(labels)) if _are_levels(labels) else {}
    return labels.replace(usual) if usual else labels


def _spelt_as(text: pl.Series, levels: list[str]) -> pl.Series:
    exact, keys = set(levels), Counter(map(level_key, levels))
    usual = {key: level for level in levels if keys[key := level_key(level)] == 1}
    others = (cell for cell in Distinct(text).values if cell is not None and cell not in exact)
    found = {cell: usual[key] for cell in others if (key := level_key(cell)) in usual}
    return text.replace(found) if found else text
