"""All the checks for what would make a result mislead."""

import re
import unicodedata
from collections.abc import Iterator, Sequence

import numpy as np

from surefit._checks.dependence import find_subject, find_time
from surefit._checks.leaks import find_leaks
from surefit._checks.statistics import by_column, draw, is_kind
from surefit._finding import Finding
from surefit._schema.columns import TEXT_KINDS, Column, Rows, Target
from surefit._utils.arrays import Bools, Floats, Ints, Values

LEAST_SHARE = 0.02
LEAST_REPEATS = 3
_CHUNK_CELLS = 32_768
_MIXER = np.uint64(0x9E3779B97F4A7C15)
# Among more levels than this, names that differ by a letter are to be expected.
MOST_LEVELS = 300
MOST_LETTERS = 40
MOST_SHOWN = 3
# A slip of the hand is much rarer than the word that was meant.
LEAST_RATIO = 8
_KEYS = "qwertyuiop asdfghjkl zxcvbnm"
FEW_ROWS = 10
MOST_CLASSES_NAMED = 5
MOST_SPELLING_COLUMNS = 200


def repeats_earlier(rows: Rows, earlier_rows: Rows) -> Bools:
    """Which of `rows` have the same inputs as one of `earlier_rows`. Missing equals missing."""
    if not len(earlier_rows) or not rows.values.shape[1]:
        return np.zeros(len(rows), dtype=bool)
    keys, earlier = _row_keys(rows), np.sort(_row_keys(earlier_rows))
    places = np.minimum(np.searchsorted(earlier, keys), len(earlier) - 1)
    return np.asarray(earlier[places] == keys)


def find_repeats(columns: Sequence[Column], rows: Rows, y: Values | None) -> Iterator[Finding]:
    """Whole rows, target included, that recur more often than coincidence explains."""
    keys = _row_keys(rows)
    if y is not None:
        keys += _mixed(np.asarray(y, dtype=np.float64))
    keys.sort()
    repeats = int(np.count_nonzero(keys[1:] == keys[:-1]))
    share = repeats / len(rows)
    if repeats < LEAST_REPEATS or share < LEAST_SHARE or share < 2 * _chance_share(columns, rows):
        return
    yield Finding(
        "repeats",
        None,
        f"{repeats:,} of {len(rows):,} rows ({share:.0%}) repeat another row exactly. A model can "
        "score well on them by memory. If they are copies by accident, remove them; if new rows "
        "will repeat old ones as often, leave them.",
    )


def _chance_share(columns: Sequence[Column], rows: Rows) -> float:
    """About what share of rows would repeat another if the columns were unrelated."""
    if rows.texts:
        return 0.0
    values = by_column(columns, rows, draw(len(rows), 1000))
    values = np.nan_to_num(values[~is_kind(columns, *TEXT_KINDS)], nan=np.inf)
    values.sort(axis=1)
    starts = np.ones(values.shape, dtype=bool)
    starts[:, 1:] = values[:, 1:] != values[:, :-1]
    firsts = np.flatnonzero(starts)
    shares = np.diff(firsts, append=starts.size) / values.shape[1]
    typical_row_chance = np.exp(shares @ np.log(shares))
    return float(-np.expm1(-len(rows) / 2 * typical_row_chance))


def _row_keys(rows: Rows) -> Ints:
    """A 64-bit hash of each row, comparable within one process."""
    count, width = rows.values.shape
    factors = np.random.default_rng(0).integers(2**63, size=width, dtype=np.uint64) * 2 + 1
    keys = np.empty(count, dtype=np.uint64)
    step = max(1, _CHUNK_CELLS // max(width, 1))
    for start in range(0, count, step):
        keys[start : start + step] = _mixed(rows.values[start : start + step]) @ factors
    for name in sorted(rows.texts):
        keys *= _MIXER
        keys += np.fromiter(map(hash, rows.texts[name]), np.int64, count).view(np.uint64)
    return keys


def _mixed(values: Floats) -> Ints:
    """The bits of each value, stirred: small whole numbers differ only in their top bits."""
    canonical = np.add(values, 0.0, dtype=np.float64)  # Adding zero turns -0.0 into 0.0.
    canonical[np.isnan(canonical)] = np.nan
    bits = canonical.view(np.uint64)
    bits ^= bits >> np.uint64(32)
    bits *= _MIXER
    bits ^= bits >> np.uint64(29)
    return bits


def find_misspellings(name: str, levels: Sequence[str], codes: Ints) -> Iterator[Finding]:
    """`codes` are positions in `levels`, one for each row that has a value."""
    if len(levels) > MOST_LEVELS:
        return
    counts = np.bincount(codes, minlength=len(levels))
    pairs = list(_alike(levels, counts))
    if not pairs:
        return
    shown = "; ".join(
        f'"{levels[rare]}" ({_rows(counts[rare])}) and "{levels[common]}" ({counts[common]:,})'
        for rare, common in pairs[:MOST_SHOWN]
    )
    rest = f"; and {len(pairs) - MOST_SHOWN} more" if len(pairs) > MOST_SHOWN else ""
    yield Finding(
        "misspelling",
        name,
        f'"{name}" has values that look like spellings of one: {shown}{rest}. They count as '
        "different values. If they mean the same, correct them in the table.",
    )


def _rows(count: int) -> str:
    return "1 row" if count == 1 else f"{count:,} rows"


def _alike(levels: Sequence[str], counts: Ints) -> Iterator[tuple[int, int]]:
    """Pairs of (rarer, commoner) levels. Words one slip apart share a word with a letter cut."""
    folded = [_fold(level) for level in levels]
    by_text: dict[str, int] = {}
    by_stub: dict[str, list[int]] = {}
    for index in np.argsort(-counts, kind="stable").tolist():
        text = folded[index]
        if not counts[index] or len(text) > MOST_LETTERS or not re.search(r"[^\W\d_]", text):
            continue
        if (twin := by_text.setdefault(text.replace(" ", ""), index)) != index:
            yield index, twin
            continue
        stubs = [text, *(text[:cut] + text[cut + 1 :] for cut in range(1, len(text)))]
        near = (other for stub in stubs for other in by_stub.get(stub, ()))
        for other in near:
            if counts[other] >= LEAST_RATIO * counts[index] and _is_slip(text, folded[other]):
                yield index, other
                break
        for stub in stubs:
            by_stub.setdefault(stub, []).append(index)


def _fold(level: str) -> str:
    """Without case, accents or the marks between words. Signs stay: "A+" is not "A-"."""
    letters = unicodedata.normalize("NFKD", level.casefold())
    bare = re.sub("[\u0300-\u036f]", "", letters)
    return " ".join(re.sub(r"(?<=[a-z])[-_.](?=[a-z])|(?<=[a-z])\.$", " ", bare).split())


def _is_slip(typed: str, meant: str) -> bool:
    """Whether one word differs, by a letter dropped, added, swapped or struck amiss."""
    if len(typed.split()) != len(meant.split()):
        return False
    changed = [(a, b) for a, b in zip(typed.split(), meant.split(), strict=True) if a != b]
    if len(changed) != 1:
        return False
    word, original = changed[0]
    if not (word + original).isalpha() or word[0] != original[0] or len(original) < 4:
        return False
    if len(word) != len(original):
        return len(original) >= 5
    places = [i for i, (a, b) in enumerate(zip(word, original, strict=True)) if a != b]
    if len(places) == 1:
        # A last letter often tells kinds apart, as in "gradeA" and "gradeB".
        letters = word[places[0]] + original[places[0]]
        is_likely = set(letters) <= set("aeiouy") or letters in _KEYS or letters[::-1] in _KEYS
        return is_likely and len(original) >= 6 and places[0] < len(original) - 1
    return len(places) == 2 and places[1] == places[0] + 1 and sorted(word) == sorted(original)


def find_problems(
    columns: Sequence[Column],
    rows: Rows,
    target: Target | None,
    y: Values | None,
    *,
    grouped: bool = False,
    ordered: bool = False,
) -> tuple[Finding, ...]:
    """What is suspect in the training rows, gravest first. `y` holds class codes or numbers."""
    found: list[Finding] = []
    if len(columns) and len(rows) > 1:
        if target is not None and y is not None:
            found += find_leaks(columns, rows, target, y)
        times = list(find_time(columns, rows))
        if not grouped:
            explained = {finding.column or "" for finding in (*found, *times)}
            found += find_subject(columns, rows, target, y, skip=explained)
        if not ordered:
            found += times
        found += find_repeats(columns, rows, y)
    if target is not None and y is not None and target.classes and len(y):
        found += _rare_classes(target, y)
        found += find_misspellings(target.name, [*map(str, target.classes)], y.astype(np.intp))
    found += _misspelt_levels(columns, rows)
    return tuple(found)


def _rare_classes(target: Target, y: Values) -> Iterator[Finding]:
    counts = np.bincount(y.astype(np.intp), minlength=len(target.classes))
    even = len(y) / len(counts)
    few = (counts < FEW_ROWS) & (counts < even / 2)
    rare = np.flatnonzero(few | (counts < even / 20))
    if not len(rare):
        return
    rare = rare[np.argsort(counts[rare], kind="stable")]
    named = ", ".join(f'"{target.classes[k]}" has {counts[k]:,}' for k in rare[:MOST_CLASSES_NAMED])
    unnamed = len(rare) - MOST_CLASSES_NAMED
    rest = f"; {unnamed:,} more classes are rare too" if unnamed > 0 else ""
    remedy = (
        "That is too few to learn or to test: collect more, or merge rare classes."
        if few.any()
        else "A low error rate can hide missing them all: judge by balanced_error, or give costs."
    )
    opening = "A class is rare" if len(rare) == 1 else "Some classes are rare"
    yield Finding(
        "rare_class", target.name, f"{opening}: of {len(y):,} rows, {named}{rest}. {remedy}"
    )


def _misspelt_levels(columns: Sequence[Column], rows: Rows) -> Iterator[Finding]:
    # Codes written as digits cannot be misspelt, and counting their rows is most of the work.
    worded = [
        index
        for index, column in enumerate(columns)
        if 1 < len(column.levels) <= MOST_LEVELS and not "".join(column.levels).isdecimal()
    ]
    for index in worded[:MOST_SPELLING_COLUMNS]:
        codes = rows.values[:, index]
        column = columns[index]
        yield from find_misspellings(column.name, column.levels, codes[codes >= 0].astype(np.intp))
