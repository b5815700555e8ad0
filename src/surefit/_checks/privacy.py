"""Findings as a model keeps them: without the cells that they quote."""

import re
from collections.abc import Iterable

from surefit._finding import Finding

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
}


def without_cells(findings: Iterable[Finding]) -> tuple[Finding, ...]:
    """The findings, less the cells that they quote."""
    return tuple(_unquoted(found) if found.kind in _UNQUOTED else found for found in findings)


def _unquoted(finding: Finding) -> Finding:
    count = re.search(r" (?:but|has) ([\d,]+ values?) ", finding.message)
    values = count[1] if count else "some values"
    message = _UNQUOTED[finding.kind].format(column=finding.column, values=values)
    return Finding(finding.kind, finding.column, f"{message} `inspect` shows examples.")
