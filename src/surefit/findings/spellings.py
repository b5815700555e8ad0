"""Levels of a category that look like misspellings of each other."""

import re
import unicodedata
from collections.abc import Iterator, Sequence

import numpy as np

from surefit.arrays import Ints
from surefit.findings.finding import Finding

# Among more levels than this, names that differ by a letter are to be expected.
MOST_LEVELS = 300
MOST_LETTERS = 40
MOST_SHOWN = 3
# A slip of the hand is much rarer than the word that was meant.
LEAST_RATIO = 8
_KEYS = "qwertyuiop asdfghjkl zxcvbnm"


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
