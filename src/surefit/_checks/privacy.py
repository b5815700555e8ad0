"""Saying what a table is like without giving a value that fewer than five of its rows share."""

import math
import re
from collections.abc import Iterable

import numpy as np

from surefit._finding import Finding
from surefit._utils.arrays import Floats

FEWEST_SHARING = 5
# These kinds of finding quote cells. Each is said afresh, so that no wording can let one through.
_UNQUOTED = {
    "non_numbers": '"{column}" holds numbers, but {values} could not be read as one and became '
    "missing. Correct the data, or give the column another type with `types`.",
    "non_dates": '"{column}" holds dates, but {values} could not be read as one and became '
    "missing. Correct the data, or set `date_format` or `day_first`.",
    "mixed_dates": '"{column}" looks like dates, but {values} did not fit, so it was kept as text. '
    "Write all its dates one way, or set `day_first`, `date_format` or `types`.",
    "infinite_values": '"{column}" has {values} that a model cannot use, being infinite. It takes '
    "each as the largest or smallest finite value of the column.",
    "ambiguous_numbers": 'Nothing shows whether the mark in the numbers of "{column}" is a decimal '
    "one, so that was guessed. Set `decimal` to settle it.",
    "ambiguous_dates": 'The dates in "{column}" do not show whether the day or the month comes '
    "first, so that was guessed. Set `day_first` to settle it.",
    "misspelling": '"{column}" has rare values that look like spellings of others. If they mean '
    "the same, correct them in the table.",
}


def without_cells(findings: Iterable[Finding], target: str) -> tuple[Finding, ...]:
    """The findings, less the cells that they quote. A model names the target's classes anyway."""
    return tuple(_unquoted(f) if _quotes_cells(f, target) else f for f in findings)


def _quotes_cells(finding: Finding, target: str) -> bool:
    if finding.kind == "misspelling":
        counts = re.findall(r"\(([\d,]+) rows?\)", finding.message)
        rarest = min((int(count.replace(",", "") or 0) for count in counts), default=0)
        return finding.column != target and rarest < FEWEST_SHARING
    return finding.kind in _UNQUOTED


def _unquoted(finding: Finding) -> Finding:
    count = re.search(r" (?:but|has) ([\d,]+ values?) ", finding.message)
    values = count[1] if count else "some values"
    message = _UNQUOTED[finding.kind].format(column=finding.column, values=values)
    return Finding(finding.kind, finding.column, f"{message} `inspect` shows examples.")


def rounded_values(ordered: Floats, places: Floats) -> Floats:
    """The values at `places` in each sorted row of `ordered`, in which NaN comes last.

    A value that five share stays as it is. Any other is rounded to a step as wide as five
    neighbouring values span. The four least and four greatest stand at the fifth, and with fewer
    than five values all are NaN.

    >>> rounded_values(np.array([[7, 7, 7, 7, 7, 31.4, 33.3, 35.9, 36.2, 38.1, 42.7, 9e5]]),
    ...                np.array([[0, 11]]))
    array([[ 7., 40.]])
    """
    reach = FEWEST_SHARING - 1
    present = np.count_nonzero(~np.isnan(ordered), axis=1, keepdims=True)
    edge = np.minimum(reach, np.maximum(present - 1, 0) // 2)
    at = np.clip(np.rint(places).astype(np.intp), edge, np.maximum(present - 1 - edge, 0))
    padded = np.pad(ordered, ((0, 0), (reach, reach)), constant_values=np.nan)
    near = [np.take_along_axis(padded, at + shift, axis=1) for shift in range(2 * reach + 1)]
    with np.errstate(all="ignore"):
        span = np.fmin.reduce([near[first + reach] - near[first] for first in range(reach + 1)])
        rounded = np.where(span == 0, near[reach], _to_step(near[reach], span))
    # Steps differ from place to place, which can put two neighbours out of order.
    return np.maximum.accumulate(np.where(np.isfinite(rounded), rounded, np.nan), axis=1)


def _to_step(values: Floats, least: Floats) -> Floats:
    """To a multiple of the first of ..., 0.5, 1, 2, 5, 10, ... that is at least `least`."""
    exponent = np.floor(np.log10(least))
    leading = np.array([1, 2, 5, 10])[np.digitize(least / 10**exponent, [1, 2, 5], right=True)]
    units = np.rint(values / (leading * 10**exponent)) * leading
    # Dividing by a power of ten gives 0.3, where multiplying by 0.1 gives 0.30000000000000004.
    return np.where(exponent < 0, units / 10**-exponent, units * 10**exponent) + 0.0


# Cut points near quantiles that give away no row's value.


def round_cuts(rising: Floats, shares: Iterable[float]) -> Floats:
    """For each share, a value that several rows have, or else a round number among its neighbours.

    >>> round_cuts(np.sqrt(np.arange(100.0)), [0.25, 0.9]).tolist()
    [5.0, 9.5]
    """
    if len(rising) < FEWEST_SHARING:
        return np.empty(0)
    reach, cuts = max(FEWEST_SHARING // 2, len(rising) // 200), []
    for share in shares:
        place = int(share * len(rising) + 1e-9)
        value = rising[place]
        first, after = rising.searchsorted(value), rising.searchsorted(value, "right")
        if after - first >= FEWEST_SHARING:
            cuts.append(float(value))
        else:
            start = min(max(place - reach, 0), len(rising) - 2 * reach - 1)
            cuts.append(_roundest(float(rising[start]), float(rising[start + 2 * reach])))
    return np.array(cuts)


def _roundest(low: float, high: float) -> float:
    """The number with the fewest digits that lies strictly between the two."""
    middle = low / 2 + high / 2
    if not 0 < high - low < math.inf:
        return middle if math.isfinite(middle) else 0.0
    digits = -math.ceil(math.log10(high - low))
    rounded = (round(middle, digits + more) for more in range(3))
    return next((cut + 0.0 for cut in rounded if low < cut < high), middle)
