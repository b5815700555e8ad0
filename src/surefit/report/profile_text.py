"""What `inspect` prints."""

import textwrap
from collections.abc import Sequence

import numpy as np

from surefit.findings import wording
from surefit.findings.finding import Finding, abridged
from surefit.findings.profile import Profile
from surefit.report.profile_rows import telling_reason, typical_values

MOST_COLUMNS = 100
_BULLET = textwrap.TextWrapper(100, "- ", "  ", break_long_words=False, break_on_hyphens=False)


def profile_text(headline: str, profile: Profile, findings: Sequence[Finding]) -> str:
    parts = [headline, *_column_lines(profile)]
    if profile.target:
        parts.append(f"Target: {typical_values(profile.target, 0)}")
    lines = [_BULLET.fill(finding.message) for finding in abridged(findings)]
    parts.append("\n".join(["Findings", *lines]) if lines else "Findings: none")
    return "\n\n".join(parts)


def _column_lines(profile: Profile) -> list[str]:
    columns = profile.columns
    if not len(columns):
        return ["No column is usable as an input."]
    shown = range(min(len(columns), MOST_COLUMNS))
    links = profile.association
    fields = {
        "Column": [wording.shortened(columns.names[i], 40) for i in shown],
        "Type": [columns.kinds[i] for i in shown],
        "Missing": [wording.percent(columns.missing[i] or np.nan) for i in shown],
        "Outliers": [wording.percent(columns.outliers[i] or np.nan) for i in shown],
        "Link": ["" if np.isnan(links[i]) else f"{links[i]:.2f}" for i in shown],
        "Values": [typical_values(columns, i) for i in shown],
    }
    padded = [
        _padded([header, *cells], is_figure=header in ("Missing", "Outliers", "Link"))
        for header, cells in fields.items()
        if any(cells)
    ]
    lines = ["  ".join(row).rstrip() for row in zip(*padded, strict=True)]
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


def _padded(cells: Sequence[str], is_figure: bool) -> list[str]:
    width = max(map(len, cells))
    return [cell.rjust(width) if is_figure else cell.ljust(width) for cell in cells]
