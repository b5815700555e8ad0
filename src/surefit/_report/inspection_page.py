"""The report on a table alone."""

from collections.abc import Iterator, Sequence

import numpy as np

from surefit import plot
from surefit._checks.clusters import Clustering
from surefit._checks.profile import Profile
from surefit._finding import Finding
from surefit._report.html import (
    Block,
    Gallery,
    Section,
    Table,
    Text,
    picture,
    write_document,
)
from surefit._report.sections.data import finding_blocks, profile_blocks
from surefit._utils import formatting
from surefit._utils.files import PathLike

# Kaufman and Rousseeuw's reading of a mean silhouette.
_STRUCTURES = (
    (0.7, "are clearly apart"),
    (0.5, "are fairly well apart"),
    (0.25, "overlap, and may be no more than a way to cut up one cloud"),
    (-np.inf, "are hardly apart: the rows show no real grouping"),
)


def write_inspection_report(
    path: PathLike,
    source: str,
    headline: str,
    profile: Profile,
    findings: Sequence[Finding],
    clustering: Clustering | None,
) -> None:
    noticed = list(finding_blocks(findings)) or [Text("None of the checks found anything.")]
    sections = [
        Section("Findings", noticed),
        Section("The data", list(profile_blocks(profile))),
        Section("A map of the rows", list(_map(clustering))),
    ]
    write_document(path, f"A first look at {source}", headline, sections)


def _map(clustering: Clustering | None) -> Iterator[Block]:
    if clustering is None:
        yield Text("A map needs ten rows, and two columns of numbers, dates or categories.")
        return
    clusters, silhouettes = clustering.clusters, clustering.silhouettes
    count = len(clustering.traits)
    best = max(silhouettes.values())
    reading = next(words for least, words in _STRUCTURES if best > least)
    yield Text(
        f"Of the numbers of k-means clusters tried, {count} fit best. They {reading} (mean "
        f"silhouette {best:.2f}). This uses {len(clusters):,} rows, without the target or any text."
    )
    yield Gallery(
        [
            picture(
                "Rows on the first two principal components",
                "Coloured by cluster. Clusters are found on up to ten components.",
                lambda ax: plot.cluster_map(
                    clustering.points, clusters + 1, explained=clustering.explained, ax=ax
                ),
            ),
            picture(
                "How well each number of clusters fits",
                "Near 1, rows are far closer to their own cluster than to the next.",
                lambda ax: plot.path_curve(
                    list(silhouettes),
                    list(silhouettes.values()),
                    setting="Clusters",
                    metric="Mean silhouette",
                    chosen=count,
                    ax=ax,
                ).set_xticks(list(silhouettes)),
            ),
        ]
    )
    rows = [
        (
            str(k + 1),
            formatting.percent(float(np.mean(clusters == k))),
            "; ".join(traits) or "near the average",
        )
        for k, traits in enumerate(clustering.traits)
    ]
    yield Table(("Cluster", "Rows", "What sets it apart"), rows, figures=(1,))
