"""One thing that was noticed in a table."""

from collections.abc import Iterable

from surefit._storage.codec import require, storable
from surefit._utils.errors import quoted, warn
from surefit._utils.formatting import visible

MOST_OF_A_KIND = 6
IDLE = ("constant", "empty")
# The kinds that bear on whether the stated risk is the one that matters.
UNDERMINING = ("leak", "group", "time", "shared_groups", "few_test_rows")


@storable("finding", eq=True)
class Finding:
    """Something in the data that could make the result mislead, and what to do about it.

    Attributes
    ----------
    kind : str
        A fixed word for programs to match on, such as ``"leak"`` or ``"repeats"``.
    column : str or None
        The column that it is about, if it is about one.
    message : str
        What was seen, and the remedy.
    """

    kind: str
    column: str | None
    message: str

    def __str__(self) -> str:
        return visible(self.message)

    def to_dict(self) -> dict[str, str | None]:
        """Its three fields, as in JSON."""
        return {"kind": self.kind, "column": self.column, "message": self.message}

    def check(self) -> None:
        texts = (self.kind, self.column or "", self.message)
        require(all(isinstance(text, str) for text in texts), "a finding is not text")


def warn_of(findings: Iterable[Finding]) -> None:
    for finding in abridged(each for each in findings if each.kind in UNDERMINING):
        warn(finding.message)


def abridged(findings: Iterable[Finding]) -> list[Finding]:
    """For people: a few of each kind, a line for the rest of it, and one for the idle columns."""
    by_kind: dict[str, list[Finding]] = {}
    for finding in findings:
        by_kind.setdefault(finding.kind, []).append(finding)
    shown, gathered = [], []
    if sum(len(by_kind.get(kind, ())) for kind in IDLE) > 2:
        idle = [finding.column for kind in IDLE for finding in by_kind.pop(kind, ())]
        message = f"{len(idle):,} columns are empty or never vary, so they were left out"
        gathered.append(Finding(IDLE[0], None, f"{message}: {quoted(idle)}."))
    for kind, alike in by_kind.items():
        shown += alike[:MOST_OF_A_KIND]
        if rest := alike[MOST_OF_A_KIND:]:
            names = quoted(finding.column for finding in rest if finding.column is not None)
            message = f"And {len(rest):,} more of this kind{': ' * bool(names)}{names}."
            shown.append(Finding(kind, None, message))
    return shown + gathered
