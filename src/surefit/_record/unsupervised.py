"""What learning without a target leaves. None of it is about one row."""

from abc import ABC, abstractmethod

from surefit._features.transform import Transform
from surefit._finding import Finding
from surefit._models.unsupervised.predictors import ClusterRule, Novelty, Projection
from surefit._schema.columns import Column, Rows
from surefit._storage.codec import require, storable
from surefit._utils.arrays import Floats, Ints, Values, is_array


@storable("table_summary")
class TableSummary:
    source: str
    rows: int
    # How many of them were learnt from or measured on.
    rows_used: int
    columns: tuple[Column, ...]
    findings: tuple[Finding, ...]


@storable("row_map")
class RowMap:
    """Points on a plane, each a mean of five rows of one group, and the names of the groups."""

    points: Floats
    groups: Ints
    names: tuple[str, ...]
    # Each axis's share of the variance, where it has one.
    explained: tuple[float, ...] = ()

    def check(self) -> None:
        require(is_array(self.points, "f", (len(self.groups), 2)), "a map's points do not fit")
        require(set(self.groups.tolist()) <= set(range(len(self.names))), "a group has no name")


class UnsupervisedRun(ABC):
    table: TableSummary

    @abstractmethod
    def outputs(self, rows: Rows) -> Values:
        """A cluster, coordinates or a score for each row."""


@storable("cluster_candidate", eq=True)
class ClusterCandidate:
    """`separation` is measured only where it could matter."""

    method: str
    k: int
    stability: float
    separation: float | None
    is_real: bool


@storable("cluster_run")
class ClusterRun(UnsupervisedRun):
    table: TableSummary
    transform: Transform
    rule: ClusterRule
    # The number that users see for each of the rule's clusters: from 0, largest first.
    numbers: Ints
    shares: tuple[float, ...]
    traits: tuple[tuple[str, ...], ...]
    # None where there is no structure.
    chosen: ClusterCandidate | None
    candidates: tuple[ClusterCandidate, ...]
    map: RowMap | None

    def outputs(self, rows: Rows) -> Ints:
        return self.numbers[self.rule.assign(self.transform.apply(rows))]

    def check(self) -> None:
        require(len(self.shares) == len(self.traits) == len(self.numbers), "clusters are uneven")


@storable("reduction_run")
class ReductionRun(UnsupervisedRun):
    table: TableSummary
    method: str
    transform: Transform
    projection: Projection
    # (features, dimensions): weights for a linear projection, and correlations for any other.
    loadings: Floats
    is_linear: bool
    # The share of held-out rows' variance that is lost, and its interval; and PCA's share.
    error: tuple[float, float, float]
    pca_error: float
    held_out: int
    target: str | None
    map: RowMap | None

    def outputs(self, rows: Rows) -> Floats:
        return self.projection.place(self.transform.apply(rows))

    def check(self) -> None:
        shape = (len(self.transform.features), None)
        require(is_array(self.loadings, "f", shape), "loadings do not fit the features")


@storable("anomaly_run")
class AnomalyRun(UnsupervisedRun):
    table: TableSummary
    novelty: Novelty
    # Each column's mean share of the squared score, in the `oddest` held-out rows.
    blame: Floats
    oddest: int

    def outputs(self, rows: Rows) -> Floats:
        return self.novelty.oddness.score(rows)

    def check(self) -> None:
        require(self.blame.shape == (len(self.table.columns),), "blame does not fit the columns")
