"""Numbers as people write them: 1,234.5, 1.234,5, $12, (3), 45%, 7 kg."""

import re
from collections import Counter
from dataclasses import dataclass

import polars as pl

from surefit._parsing.cells import blank

_CURRENCY = (
    r"(?:[A-Z]{1,2}\$|[$€£¥₹₩₽₺₪฿₫]|USD|EUR|GBP|CHF|JPY|CNY|INR|CAD|AUD|SEK|NOK|DKK|Rs\.?|kr\.?)"
)
_EXPONENT = r"(?:[eE][-+]?[0-9]+)?"
_UNIT = r"(?:[%‰°℃℉]|[A-Za-zµμΩ])[A-Za-zµμłč°/²³. ]{0,11}"
# These patterns are for both Python and polars.
_DRESSED = (
    rf"^(?P<bracket>\()?(?P<sign>[-+])? ?(?P<before>{_CURRENCY})? ?(?P<inner>[-+(])?"
    rf"(?P<digits>(?:[0-9](?:[0-9.,' ]*[0-9])?[.,]?|[.,][0-9]+){_EXPONENT})(?P<minus>-)?"
    rf" ?(?P<after>{_CURRENCY}|{_UNIT})?(?P<close>\))?$"
)
_BARE = rf"^[-+]?[0-9.,]+{_EXPONENT}$"
_DRESSED_PATTERN = re.compile(_DRESSED)
_SIGN = re.compile(rf"{_CURRENCY}|%")
_TYPOGRAPHY = {
    **dict.fromkeys("−–－", "-"),
    **dict.fromkeys("\xa0\u2009\u202f", " "),
    **dict(zip("０１２３４５６７８９．，＋％￥’", "0123456789.,+%¥'", strict=True)),
}
_TRANSLATION = str.maketrans(_TYPOGRAPHY)
OTHER_MARK = {".": ",", ",": "."}


def _valid_with(mark: str) -> str:
    group, point = f"[{OTHER_MARK[mark]} ']", f"[{mark}]"
    indian = rf"[1-9][0-9]?(?:{group}[0-9]{{2}})+{group}[0-9]{{3}}"
    whole = rf"(?:[0-9]+|[1-9][0-9]{{0,2}}(?:{group}[0-9]{{3}})+|{indian})"
    return rf"^[-+]?(?:{whole}(?:{point}[0-9]*)?|{point}[0-9]+){_EXPONENT}$"


_VALID = {mark: _valid_with(mark) for mark in OTHER_MARK}
_VALID_PATTERN = re.compile("|".join(_VALID.values()))


def looks_like_number(cell: str) -> bool:
    if len(cell) > 60:
        return False
    found = _DRESSED_PATTERN.match(cell if cell.isascii() else cell.translate(_TRANSLATION))
    if found is None:
        return cell.lower().lstrip("+-") in ("inf", "infinity")
    # "2nd floor" and "3D" are more often names and labels than numbers.
    after = found["after"] or ""
    is_glued_word = not _SIGN.match(after) and re.match(r"(st|nd|rd|th)\b|[A-Z]$", after)
    return _VALID_PATTERN.match(found["digits"]) is not None and not is_glued_word


def is_sign(unit: str) -> bool:
    """Whether a unit is a currency or percent sign, which people often leave off."""
    return _SIGN.fullmatch(unit) is not None


@dataclass(frozen=True)
class Numerals:
    """A column split into signed `digits`, with their marks, and `units` (null if it has none).

    `valid` says for each decimal mark which cells make sense under it.
    """

    digits: pl.Series
    units: pl.Series
    valid: dict[str, pl.Series]

    def proven_mark(self) -> str | None:
        """The decimal mark, if most cells that can have only one agree."""
        points = int((self.valid["."] & ~self.valid[","]).sum())
        commas = int((self.valid[","] & ~self.valid["."]).sum())
        return "." if points > 3 * commas else "," if commas > 3 * points else None

    def doubtful(self) -> pl.Series:
        """The cells such as 1,234, which are a thousand times larger under one mark."""
        either = self.digits.filter(self.valid["."] & self.valid[","])
        return either.filter(either.str.contains("[.,]"))

    def commonest_unit(self) -> tuple[str, int]:
        units = Counter(self.units.drop_nulls().head(10_000).to_list())
        unit = max(sorted(units), key=units.__getitem__, default="")
        return unit, int((self.units == unit).sum()) if unit else 0

    def values(self, mark: str, only: bool) -> pl.Series:
        """The numbers under a decimal mark. Unless `only`, those that need the other get it."""
        text = blank(_undressed(self.digits, mark), ~self.valid[mark])
        others = self.valid[OTHER_MARK[mark]] & ~self.valid[mark]
        if not only and others.any():
            text = _undressed(self.digits, OTHER_MARK[mark]).zip_with(others, text)
        whole = text.cast(pl.Int64, strict=False)
        if whole.null_count() == text.null_count():
            return whole
        return text.cast(pl.Float64, strict=False)


def _undressed(digits: pl.Series, mark: str) -> pl.Series:
    return digits.str.replace_many([OTHER_MARK[mark], " ", "'", mark], ["", "", "", "."])


def split_numerals(text: pl.Series) -> Numerals:
    digits, units = text, pl.Series([None], dtype=pl.String).new_from_index(0, len(text))
    dressed = ~text.str.contains(_BARE).fill_null(True)
    if dressed.any():
        rows = dressed.arg_true()
        parts = _take_apart(text.gather(rows))
        digits, units = (
            text.clone().scatter(rows, parts["digits"]),
            units.scatter(rows, parts["unit"]),
        )
    valid = {mark: digits.str.contains(_VALID[mark]).fill_null(False) for mark in _VALID}
    return Numerals(digits, units, valid)


def _take_apart(text: pl.Series) -> pl.DataFrame:
    plain = text.str.replace_many(list(_TYPOGRAPHY), list(_TYPOGRAPHY.values()))
    parts = plain.str.extract_groups(_DRESSED).struct.unnest()
    sign, inner = pl.col("sign").fill_null(""), pl.col("inner").fill_null("")
    opened = pl.col("bracket").is_not_null() | (inner == "(")
    negative = opened | (sign == "-") | (inner == "-") | pl.col("minus").is_not_null()
    sound = opened == pl.col("close").is_not_null()
    signed = pl.when(negative).then(pl.lit("-") + pl.col("digits")).otherwise("digits")
    unit = pl.concat_str("before", pl.col("after").str.strip_chars(), ignore_nulls=True)
    return parts.select(digits=pl.when(sound).then(signed), unit=pl.when(unit != "").then(unit))


def has_leading_zeros(text: pl.Series) -> bool:
    """Whether these are codes such as 007."""
    suspects = text.filter(text.str.starts_with("0") & (text.str.len_bytes() > 1))
    return bool(suspects.str.contains(r"^0[0-9]+$").any())
