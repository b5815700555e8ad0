"""What `inspect` prints."""

import textwrap
from collections.abc import Sequence
from typing import Any

import numpy as np

from surefit._checks.profile import Distributions, Profile
from surefit._finding import Finding, abridged
from surefit._utils import formatting
from surefit._utils.formatting import counted, finite_or_none

_QUANTILE_NAMES = ("min", "q1", "median", "q3", "max")
# Below this, the closest other column is not worth a reader's attention.
LEAST_LINK = 0.3
MOST_COLUMNS = 100
_BULLET = textwrap.TextWrapper(100, "- ", "  ", break_long_words=False, break_on_hyphens=False)


def typical_values(columns: Distributions, index: int) -> str:
    kind = columns.kinds[index]
    if kind == "category":
        common = zip(columns.labels[index][:2], columns.bars[index], strict=False)
        listed = (
            f"{formatting.shortened(label, 24)} ({formatting.percent(s)})" for label, s in common
        )
        count = int(columns.distinct[index])
        if not (named := len(columns.labels[index][:2])):
            return counted(count, "rare value")
        return f"{counted(count, 'value')}: {', '.join(listed)}{', …' * (count > named)}"
    if kind in ("image", "tags", "vector"):
        return {"image": "images", "tags": "sets of items", "vector": "vectors"}[kind]
    as_text = formatting.date if kind == "date" else formatting.number
    low, _, median, _, high = (as_text(value) for value in columns.quantiles[index].tolist())
    if not median:
        return "too few to summarise"
    return f"{low} to {high}{' letters' if kind == 'text' else ''}, median {median}"


def telling_reason(columns: Distributions, index: int) -> str:
    """Why a column has its type, unless the type and the values already say it."""
    reason = columns.reasons[index]
    return "" if reason.startswith("its values are") or "different label" in reason else reason


def closest_columns(profile: Profile) -> dict[int, str]:
    return {
        index: f"{formatting.shortened(profile.columns.names[other], 40)} {strength:.2f}"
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
        described |= {name: formatting.date(days) for name, days in figures.items()}
    elif kind == "text":
        described["length"] = {name: finite_or_none(value) for name, value in figures.items()}
    elif kind == "number":
        described |= {name: finite_or_none(value) for name, value in figures.items()}
        described["outliers"] = float(columns.outliers[index])
    return described


def profile_text(headline: str, profile: Profile, findings: Sequence[Finding]) -> str:
    parts = [headline, *_column_lines(profile)]
    if profile.target:
        parts.append(f"Target: {typical_values(profile.target, 0)}")
    lines = [_BULLET.fill(finding.message) for finding in abridged(findings)]
    parts.append("\n".join(["Findings", *lines]) if lines else "Findings: none")
    return formatting.visible("\n\n".join(parts))


def _column_lines(profile: Profile) -> list[str]:
    columns = profile.columns
    if not len(columns):
        return ["No column is usable as an input."]
    shown = range(min(len(columns), MOST_COLUMNS))
    links = profile.association
    fields = {
        "Column": [formatting.shortened(columns.names[i], 40) for i in shown],
        "Type": [columns.kinds[i] for i in shown],
        "Missing": [formatting.percent(columns.missing[i] or np.nan) for i in shown],
        "Outliers": [formatting.percent(columns.outliers[i] or np.nan) for i in shown],
        "Link": ["" if np.isnan(links[i]) else f"{links[i]:.2f}" for i in shown],
        "Values": [typical_values(columns, i) for i in shown],
    }
    filled = {header: cells for header, cells in fields.items() if any(cells)}
    figures = [i for i, header in enumerate(filled) if header in ("Missing", "Outliers", "Link")]
    lines = [formatting.text_table([list(filled), *zip(*filled.values(), strict=True)], figures)]
    if len(columns) > MOST_COLUMNS:
        lines.append(f"and {len(columns) - MOST_COLUMNS:,} more columns, which --json lists")
    if any(fields["Link"]):
        lines.append("(Link: how closely a column alone goes with the target, from 0 to 1.)")
    reasons = [
        f'"{columns.names[i]}" is typed as {columns.kinds[i]}: {reason}.'
        for i in shown
        if (reason := telling_reason(columns, i))
    ]
    return ["\n".join(part) for part in (lines, reasons) if part]
