"""A profile as words and as JSON, one column at a time."""

from typing import Any

from surefit.findings import wording
from surefit.findings.distributions import Distributions
from surefit.findings.profile import Profile
from surefit.phrasing import counted
from surefit.stats.risk import finite_or_none

_QUANTILE_NAMES = ("min", "q1", "median", "q3", "max")
# Below this, the closest other column is not worth a reader's attention.
LEAST_LINK = 0.3


def typical_values(columns: Distributions, index: int) -> str:
    kind = columns.kinds[index]
    if kind == "category":
        common = zip(columns.labels[index][:2], columns.bars[index], strict=False)
        listed = (f"{wording.shortened(label, 24)} ({wording.percent(s)})" for label, s in common)
        count = int(columns.distinct[index])
        if not (named := len(columns.labels[index][:2])):
            return counted(count, "rare value")
        return f"{counted(count, 'value')}: {', '.join(listed)}{', …' * (count > named)}"
    if kind == "image":
        return "images"
    low, _, median, _, high = (wording.value_of(kind, value) for value in columns.quantiles[index])
    if not median:
        return "too few to summarise"
    return f"{low} to {high}{' letters' if kind == 'text' else ''}, median {median}"


def telling_reason(columns: Distributions, index: int) -> str:
    """Why a column has its type, unless the type and the values already say it."""
    reason = columns.reasons[index]
    return "" if reason.startswith("its values are") or "different label" in reason else reason


def closest_columns(profile: Profile) -> dict[int, str]:
    return {
        index: f"{wording.shortened(profile.columns.names[other], 40)} {strength:.2f}"
        for index, (other, strength) in profile.closest().items()
        if strength >= LEAST_LINK
    }


def column_dicts(profile: Profile) -> list[dict[str, Any]]:
    names = profile.columns.names
    closest = {
        index: {"column": names[other], "association": strength}
        for index, (other, strength) in profile.closest().items()
    }
    return [
        {
            **column_dict(profile.columns, index),
            "association": finite_or_none(float(profile.association[index])),
            "closest": closest.get(index),
        }
        for index in range(len(names))
    ]


def column_dict(columns: Distributions, index: int) -> dict[str, Any]:
    kind = columns.kinds[index]
    described: dict[str, Any] = {
        "name": columns.names[index],
        "type": kind,
        "reason": columns.reasons[index],
        "missing": float(columns.missing[index]),
    }
    figures = dict(zip(_QUANTILE_NAMES, columns.quantiles[index].tolist(), strict=True))
    figures["mean"] = float(columns.mean[index])
    if kind in ("number", "category", "date"):
        described["distinct"] = int(columns.distinct[index])
    if kind == "category":
        shares = (round(share, 7) for share in columns.bars[index].tolist())
        described["levels"] = dict(zip(columns.labels[index], shares, strict=False))
    elif kind == "date":
        described |= {name: wording.date(days) for name, days in figures.items()}
    elif kind == "text":
        described["length"] = {name: finite_or_none(value) for name, value in figures.items()}
    elif kind == "number":
        described |= {name: finite_or_none(value) for name, value in figures.items()}
        described["outliers"] = float(columns.outliers[index])
    return described
