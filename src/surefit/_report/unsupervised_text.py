"""Clusters, projections and anomaly scores in words."""

from collections.abc import Iterator
from functools import singledispatch

import numpy as np

from surefit._finding import abridged
from surefit._record.unsupervised import (
    AnomalyRun,
    ClusterCandidate,
    ClusterRun,
    ReductionRun,
    UnsupervisedRun,
)
from surefit._report.summary import Line
from surefit._utils.formatting import counted, format_estimate, percent, visible

NAMES = {
    "kmeans": "k-means",
    "mixture": "a Gaussian mixture",
    "hierarchical": "Ward's hierarchical clustering",
    "density": "density (HDBSCAN)",
    "pca": "principal components",
    "kernel_pca": "kernel principal components",
    "autoencoder": "an autoencoder",
    "tsne": "t-SNE",
    "lda": "discriminant projection",
}
MOST_NAMED, MOST_DIMENSIONS = 4, 5
LEVELS = (0.01, 0.05, 0.1)


def headline(run: UnsupervisedRun) -> str:
    table = run.table
    sampled = f" (a random {table.rows_used:,} used)" if table.rows_used < table.rows else ""
    columns = counted(len(table.columns), "usable column")
    return visible(f"{table.source}: {table.rows:,} rows{sampled}, {columns}")


def lines(run: UnsupervisedRun) -> list[Line]:
    noticed = "\n".join(finding.message for finding in abridged(run.table.findings))
    return [*verdict(run), *details(run), *[("Noticed", noticed)] * bool(noticed)]


@singledispatch
def verdict(run: UnsupervisedRun) -> Iterator[Line]:
    """What was found, and how far to trust it."""
    raise NotImplementedError


@singledispatch
def details(run: UnsupervisedRun) -> Iterator[Line]:
    """What the report shows as a table or a picture."""
    raise NotImplementedError


@verdict.register
def _cluster_verdict(run: ClusterRun) -> Iterator[Line]:
    chosen = run.chosen
    if chosen is None:
        yield (
            "Found",
            "No cluster structure. No way of dividing the rows was both stable and had a gap "
            "between its clusters on held-out rows. To cut them into segments anyway, give k.",
        )
        return
    yield "Found", f"{chosen.k} clusters, by {NAMES[chosen.method]}"
    yield (
        "Stability",
        f"{chosen.stability:.2f}: the agreement of held-out rows' own clusters with those learnt "
        "from other rows (1 is perfect, 0 is chance)",
    )
    yield "Gaps" if chosen.is_real else "Caution", _reading(chosen)


def _reading(chosen: ClusterCandidate) -> str:
    if chosen.is_real:
        return (
            f"Held-out rows thin out between every two clusters, by {chosen.separation:.1f} "
            "standard errors or more"
        )
    return (
        "These clusters were not shown to be both stable and apart. They may be no more than a "
        "way to cut up the rows."
    )


@details.register
def _cluster_details(run: ClusterRun) -> Iterator[Line]:
    for label, share in enumerate(run.shares if run.chosen else ()):
        yield f"Cluster {label}", f"{percent(share)} of rows: {description(run, label)}"


def description(run: ClusterRun, label: int) -> str:
    return "; ".join(run.traits[label]) or "near the average"


@verdict.register
def _reduction_verdict(run: ReductionRun) -> Iterator[Line]:
    features, dimensions = run.loadings.shape
    aim = f' for "{run.target}"' if run.method == "lda" else ""
    sizes = f"{counted(features, 'feature')} to {counted(dimensions, 'dimension')}"
    yield "Reduced", f"{sizes}, by {NAMES[run.method]}{aim}"
    error, interval = format_estimate(*run.error, is_share=True)
    against = "" if run.method == "pca" else f". PCA loses {percent(run.pca_error)}"
    yield (
        "Lost",
        f"{error} of the variance of {run.held_out:,} held-out rows, rebuilt from their "
        f"coordinates (95% interval {interval}){against}",
    )
    if run.method == "tsne":
        yield "Caution", "t-SNE keeps neighbours near. Sizes and distances of groups mean little."


@details.register
def _reduction_details(run: ReductionRun) -> Iterator[Line]:
    kind, features = "weights" if run.is_linear else "correlations", run.transform.features
    for place, loadings in enumerate(run.loadings.T[:MOST_DIMENSIONS], 1):
        largest = np.argsort(-np.abs(loadings), kind="stable")[:MOST_NAMED]
        named = ", ".join(f"{features[j].name} {loadings[j]:+.2f}" for j in largest)
        yield f"Dimension {place}", f"largest {kind}: {named}"


@verdict.register
def _anomaly_verdict(run: AnomalyRun) -> Iterator[Line]:
    from scipy.special import betaincinv

    count = len(run.novelty.calibration)
    yield "Score", "How far a row lies from its like, and how rare its levels and gaps are"
    yield "P-values", f"Conformal, from {count:,} held-out rows. The least is {1 / (count + 1):.2g}"
    level = next(each for each in LEVELS if each * (count + 1) >= 1)
    # Given these held-out rows, the share that is flagged has a beta distribution (Vovk, 2012).
    rank = int(level * (count + 1))
    low, high = betaincinv(rank, count + 1 - rank, [0.025, 0.975])
    yield (
        "Flagging",
        f"p ≤ {level:g} flags at most {level:.0%} of new rows like these, on average; for this "
        f"fit, {percent(low)} to {percent(high)} (95% interval), or fewer where rows repeat. "
        "Anomalies in the table are taken for normal.",
    )


@details.register
def _anomaly_details(run: AnomalyRun) -> Iterator[Line]:
    named = ", ".join(f"{name} {share:.0%}" for name, share in blamed(run)[:MOST_NAMED])
    yield "Oddest", f"What makes the {run.oddest:,} oddest held-out rows odd: {named}"


def blamed(run: AnomalyRun) -> list[tuple[str, float]]:
    order = np.argsort(-run.blame, kind="stable")
    return [(run.table.columns[j].name, float(run.blame[j])) for j in order]
