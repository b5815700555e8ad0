"""The reports on clusters, projections and anomaly scores."""

from collections.abc import Iterator
from functools import singledispatch

import numpy as np

from surefit import plot
from surefit._record.unsupervised import (
    AnomalyRun,
    ClusterRun,
    ReductionRun,
    RowMap,
    UnsupervisedRun,
)
from surefit._report import unsupervised_text as words
from surefit._report.html import (
    Block,
    Facts,
    Gallery,
    Picture,
    Section,
    Table,
    picture,
    rows_height,
    write_document,
)
from surefit._report.sections.data import finding_blocks
from surefit._utils.arrays import Floats
from surefit._utils.files import PathLike
from surefit._utils.formatting import percent

MOST_BARS = 12
_TITLES: dict[type, str] = {
    ClusterRun: "Clusters in {}",
    ReductionRun: "{} in fewer dimensions",
    AnomalyRun: "Odd rows in {}",
}


def write_unsupervised_report(run: UnsupervisedRun, path: PathLike) -> None:
    columns = [(column.name, column.kind) for column in run.table.columns]
    data = [
        *finding_blocks(run.table.findings),
        Table(("Column", "Type"), columns, folded="Columns"),
    ]
    sections = [Section("What was found", result_blocks(run)), Section("The data", data)]
    write_document(path, _TITLES[type(run)].format(run.table.source), words.headline(run), sections)


def result_blocks(run: UnsupervisedRun) -> list[Block]:
    return [Facts(list(words.verdict(run))), *_evidence(run)]


@singledispatch
def _evidence(run: UnsupervisedRun) -> Iterator[Block]:
    raise NotImplementedError


@_evidence.register
def _clusters(run: ClusterRun) -> Iterator[Block]:
    if run.chosen:
        rows = [(str(k), percent(s), words.description(run, k)) for k, s in enumerate(run.shares)]
        yield Table(("Cluster", "Rows", "What sets it apart, against all rows"), rows, figures=(1,))
    pictures = _map(run.map, "Rows on the first two principal components")
    if shown := run.candidates[:MOST_BARS]:
        pictures.append(
            picture(
                "Stability on held-out rows",
                "Filled where it is 0.8 or more, and rows thin out between the clusters.",
                lambda ax: plot.intervals(
                    [f"{each.method}, {each.k}" for each in shown],
                    [each.stability for each in shown],
                    marked=[each.is_real for each in shown],
                    metric="Adjusted Rand index",
                    ax=ax,
                ),
                height=rows_height(len(shown)),
            )
        )
    yield Gallery(pictures)


@_evidence.register
def _projection(run: ReductionRun) -> Iterator[Block]:
    names = [feature.name for feature in run.transform.features]
    kind = "Weight" if run.is_linear else "Correlation"
    pictures = _map(run.map, "Rows in the first two dimensions")
    for place, loadings in enumerate(run.loadings.T[: words.MOST_DIMENSIONS], 1):
        caption = "Numbers and dates are in standard deviations."
        pictures.append(_largest(f"Dimension {place}", caption, names, loadings, kind))
    yield Gallery(pictures)


@_evidence.register
def _anomalies(run: AnomalyRun) -> Iterator[Block]:
    scores = run.novelty.calibration.astype(float)
    scores = np.minimum(scores, 2 * np.quantile(scores, 0.95) + 1)
    names = [column.name for column in run.table.columns]
    caption = f"Each column's share of the squared score, in the {run.oddest:,} oddest."
    spread = picture(
        "Scores of the held-out rows",
        "A row's p-value is about the share of these that score as high. The last bar may hold "
        "far higher ones.",
        lambda ax: plot.distribution(scores, name="Score", ax=ax),
    )
    yield Gallery([spread, _largest("What makes rows odd", caption, names, run.blame, "Share")])


def _map(found: RowMap | None, title: str) -> list[Picture]:
    if found is None:
        return []
    groups, explained = np.array(found.names)[found.groups], found.explained or None
    caption = "Each dot is a mean of five neighbouring rows."
    return [
        picture(
            title,
            caption,
            lambda ax: plot.cluster_map(found.points, groups, explained=explained, ax=ax),
        )
    ]


def _largest(title: str, caption: str, names: list[str], values: Floats, axis: str) -> Picture:
    order = np.argsort(-np.abs(values), kind="stable")[:MOST_BARS]
    return picture(
        title,
        caption,
        lambda ax: plot.intervals(
            [names[j] for j in order], values[order], metric=axis, reference=0, ax=ax
        ),
        height=rows_height(len(order)),
    )
