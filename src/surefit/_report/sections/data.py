"""The table: its target, its columns and what was noticed in them."""

from collections.abc import Iterator, Sequence

import numpy as np

from surefit import plot
from surefit._checks.profile import BARS, Distributions, Profile
from surefit._finding import Finding, abridged
from surefit._report.html import (
    Block,
    Cell,
    Checks,
    Gallery,
    Heading,
    Picture,
    Table,
    Text,
    picture,
    rows_height,
)
from surefit._report.profile_text import closest_columns, telling_reason, typical_values
from surefit._utils import formatting
from surefit._utils.formatting import counted

MOST_OPEN_COLUMNS = 15
MOST_COLUMNS = 300
MOST_IN_MATRIX = 14
MOST_LETTERS = 600
# Findings of these kinds bear on whether the stated risk can be believed.
GRAVE = {
    "leak": "Possible leak",
    "group": "Related rows",
    "time": "Time order",
    "repeats": "Repeated rows",
    "repeated_test_rows": "On unseen rows",
    "rare_class": "Rare class",
    "shared_groups": "Shared groups",
    "few_test_rows": "Thin test",
}


def finding_blocks(findings: Sequence[Finding]) -> Iterator[Block]:
    for is_grave in (True, False):
        items = [
            (_label(finding.kind), formatting.shortened(finding.message, MOST_LETTERS))
            for finding in abridged(findings)
            if (finding.kind in GRAVE) == is_grave
        ]
        if items:
            yield Checks(items, is_grave)


def _label(kind: str) -> str:
    return GRAVE.get(kind, kind.replace("_", " ").capitalize())


def profile_blocks(profile: Profile) -> Iterator[Block]:
    pictures = [_target_picture(profile.target)] if profile.target else []
    if len(profile.paired) > 1:
        pictures.append(_matrix_picture(profile))
    if pictures:
        yield Gallery(pictures)
    if not len(profile.columns):
        return
    yield Heading("Columns")
    yield Text(_how_to_read(profile))
    order = _by_association(profile)[:MOST_COLUMNS]
    yield _column_table(profile, order[:MOST_OPEN_COLUMNS])
    if rest := order[MOST_OPEN_COLUMNS:]:
        unlisted = len(profile.columns) - len(order)
        words = counted(len(rest), "more column")
        yield _column_table(
            profile, rest, words + f" ({unlisted:,} others not listed)" * bool(unlisted)
        )


def _how_to_read(profile: Profile) -> str:
    text = (
        "A link runs from 0 (none) to 1 (one fixes the other), and looks at one column at a time. "
        "Outliers lie more than three interquartile ranges beyond a quartile."
    )
    if profile.columns.rounded:
        text += " Ranges leave out the four least and four greatest values, and are rounded."
    if profile.sampled < profile.rows:
        text += f" Distributions are of a random {profile.sampled:,} of the {profile.rows:,} rows."
    return text


def _by_association(profile: Profile) -> list[int]:
    """Text has no association, and is too important to fold away."""
    strengths = np.nan_to_num(profile.association, nan=1.0)
    return [int(index) for index in np.argsort(-strengths, kind="stable")]


def _column_table(profile: Profile, positions: Sequence[int], folded: str = "") -> Table:
    columns, closest = profile.columns, closest_columns(profile)
    headers = [
        "Column",
        "Distribution",
        "Values",
        "Missing",
        "Outliers",
        "Link to target",
        "Closest column",
    ]
    rows: list[list[str | Cell]] = []
    for index in positions:
        bars = columns.bars[index][: len(columns.labels[index]) or BARS]
        kind, reason = columns.kinds[index], telling_reason(columns, index)
        association = profile.association[index]
        rows.append(
            [
                Cell(
                    formatting.shortened(columns.names[index], 120),
                    f"{kind}: {reason}" if reason else kind,
                ),
                Cell(bars=() if kind == "image" else (bars / (bars.max() or 1)).tolist()),
                typical_values(columns, index),
                formatting.percent(columns.missing[index] or np.nan),
                formatting.percent(columns.outliers[index] or np.nan),
                "" if np.isnan(association) else f"{association:.2f}",
                closest.get(index, ""),
            ]
        )
    return Table(headers, rows, (3, 4, 5), folded=folded)


def _target_picture(target: Distributions) -> Picture:
    name, labels, shares = target.names[0], target.labels[0], target.bars[0]
    if labels:
        count = int(target.distinct[0])
        caption = (
            f"The {len(labels)} commonest of {count} classes."
            if count > len(labels)
            else f"{count} classes."
        )
        return picture(
            "The target",
            caption,
            lambda ax: plot.distribution(labels, name=name, shares=shares[: len(labels)], ax=ax),
            height=rows_height(len(labels)) * (0.8 if len(labels) > 12 else 1.2),
        )
    low, high = target.spans[0]
    edges = np.linspace(low, high if high > low else low + 1, BARS + 1)
    is_cut = target.rounded or (target.spans[0] != target.quantiles[0, [0, -1]]).any()
    return picture(
        "The target",
        f"From {'about ' * target.rounded}{typical_values(target, 0)}."
        + " The outer bars take in the far values." * bool(is_cut),
        lambda ax: plot.distribution(edges[:-1], name=name, shares=shares, bins=edges, ax=ax),
    )


def _matrix_picture(profile: Profile) -> Picture:
    if profile.target:
        strengths, which = profile.association[profile.paired], "most linked to the target"
    else:
        strengths, which = (profile.pairs**2).sum(axis=1), "most linked to others"
    places = np.argsort(-strengths, kind="stable")[:MOST_IN_MATRIX]
    shown = profile.paired[places]
    names = [profile.columns.names[index] for index in shown]
    some = f" The {len(shown)} columns {which}." if len(shown) < len(profile.columns) else ""
    return picture(
        "Links between columns",
        "Rank correlation without its sign, or its like for categories." + some,
        lambda ax: plot.associations(profile.pairs[np.ix_(places, places)], names, ax=ax),
        height=3.9 if len(shown) > 5 else 3.0,
    )
