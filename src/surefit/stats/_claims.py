"""The words that go with an interval: what it covers, and when it rests on little."""

from collections.abc import Sequence

import numpy as np

from surefit._utils.errors import quoted
from surefit.stats._outcomes import Outcomes

FEW_OF_A_CLASS = 10
FEW_GROUPS = 30


def population(outcomes: Outcomes) -> str:
    """The rows that a risk is about, as words that follow "on"."""
    if outcomes.ordered:
        rows = "later rows from the same source (assuming no drift)"
    elif outcomes.group is not None:
        rows = "rows of new groups from the same source"
    else:
        rows = "new rows from the same source"
    if outcomes.weight is not None:
        rows += ", weighted as these were"
    if outcomes.priors is not None:
        rows += ", with the classes in the given shares"
    return rows


def held_out_claim(outcomes: Outcomes, exact: bool, caveat: str = "") -> str:
    return (
        f"{'Interval' if exact else 'Approximate interval'} for this predictor's risk on "
        f"{population(outcomes)}, void if any choice is made after seeing it, a rerun with other "
        f"options included{f'; {caveat}' if caveat else ''}."
    )


def cautions(outcomes: Outcomes, classes: Sequence[object] = (), rows: str = "test") -> list[str]:
    """What the user should be told, once, about all the intervals from these rows."""
    grouped = outcomes.group is not None and not outcomes.ordered
    units = outcomes.units if grouped else None
    counted = np.ones(len(outcomes), bool) if outcomes.weight is None else outcomes.weight > 0
    found = []
    if units is not None and (groups := len(np.unique(units[counted]))) < FEW_GROUPS:
        found.append(
            f"The {rows} rows come from only {groups} group{'s' * (groups != 1)}. With fewer than "
            f"{FEW_GROUPS} the intervals are rough and may be too narrow; more groups would help."
        )
    if not outcomes.classes:
        if (count := int(counted.sum())) < FEW_OF_A_CLASS:
            found.append(f"With {count} {rows} row{'s' * (count != 1)} the intervals are rough.")
        return found
    codes = outcomes.codes[counted]
    if units is not None:
        codes = np.unique(units[counted] * outcomes.classes + codes) % outcomes.classes
    counts = np.bincount(codes, minlength=outcomes.classes)
    scarce = np.flatnonzero(counts < FEW_OF_A_CLASS)
    if len(scarce):
        names = quoted(classes[code] if len(classes) else code for code in scarce.tolist())
        noun = "groups" if grouped else "rows"
        held = f"Class {names} has" if len(scarce) == 1 else f"Classes {names} have"
        found.append(
            f"{held} fewer than {FEW_OF_A_CLASS} {rows} {noun} (as few as {counts.min()}), so "
            "figures that depend on them say little, and approximate intervals may be too narrow."
        )
    return found
