"""What `cluster`, `reduce` and `anomalies` return, and `load` opens."""

from abc import ABC, abstractmethod
from dataclasses import asdict
from functools import cached_property
from typing import Any, Generic, TypeVar

import numpy as np
import polars as pl

from surefit._api.model import read_options
from surefit._finding import Finding
from surefit._record.model_file import write_model
from surefit._record.unsupervised import AnomalyRun, ClusterRun, ReductionRun, UnsupervisedRun
from surefit._report import unsupervised_text as words
from surefit._report.summary import aligned, lines_html
from surefit._schema.columns import Rows
from surefit._schema.new_rows import read_rows
from surefit._utils.arrays import Floats, Ints, Values
from surefit._utils.errors import SurefitError
from surefit._utils.files import PathLike, check_writable

RunType = TypeVar("RunType", bound=UnsupervisedRun)
# A column with less of a row's squared score is no reason.
LEAST_REASON = 0.1
_BATCH_CELLS = 2_000_000


class Unsupervised(ABC, Generic[RunType]):
    """Wherever rows are taken they may be any kind of table, or one dict, as for a `Model`."""

    def __init__(self, run: RunType, own_rows: Rows | None = None) -> None:
        self._run, self._own_rows = run, own_rows

    @property
    def columns(self) -> dict[str, str]:
        """The columns that new rows need, each with its type."""
        return {column.name: column.kind for column in self._run.table.columns}

    @property
    def findings(self) -> list[Finding]:
        """What was noticed in reading the table, and which columns were left out."""
        return list(self._run.table.findings)

    def save(self, path: PathLike) -> None:
        """Write a file for `load`. It holds no row, and nothing that is kept row by row."""
        write_model(self._run, path)

    def report(self, path: PathLike) -> None:
        """Write the HTML report."""
        from surefit._report.unsupervised_page import write_unsupervised_report

        check_writable(path)
        write_unsupervised_report(self._run, path)

    def to_dict(self) -> dict[str, Any]:
        """What the command prints with ``--json``."""
        table = self._run.table
        return {
            "source": table.source,
            "rows": table.rows,
            "rows_used": table.rows_used,
            "columns": self.columns,
            **self._results(),
            "findings": [finding.to_dict() for finding in table.findings],
        }

    def __repr__(self) -> str:
        return f"{words.headline(self._run)}\n\n{aligned(words.lines(self._run))}"

    def _repr_html_(self) -> str:
        return lines_html(words.headline(self._run), words.lines(self._run))

    def __reduce__(self) -> tuple[type[Any], tuple[RunType]]:
        """A pickle holds what a file does."""
        return type(self), (self._run,)

    @abstractmethod
    def _results(self) -> dict[str, Any]:
        """Its own part of `to_dict`."""

    @abstractmethod
    def _frame(self, rows: Rows) -> pl.DataFrame:
        """What ``surefit predict`` writes."""

    def _read(self, rows: Any, reading: dict[str, Any]) -> Rows:
        return read_rows(rows, self._run.table.columns, read_options(reading), every_row=True).rows

    def _outputs(self, rows: Rows) -> Values:
        step = _BATCH_CELLS // len(self.columns) + 1
        starts = range(0, max(len(rows), 1), step)
        return np.concatenate([self._run.outputs(rows.take(slice(i, i + step))) for i in starts])

    def _own_outputs(self, name: str, instead: str) -> Values:
        if self._own_rows is None:
            raise SurefitError(
                f"A saved file holds no row's {name}. Call {instead} on the table instead."
            )
        return self._outputs(self._own_rows)


class Clustering(Unsupervised[ClusterRun]):
    """The clusters of a table, numbered from 0, largest first. It comes from `cluster` or `load`.

    Examples
    --------
    >>> import surefit
    >>> found = surefit.cluster({"age": [20 + i % 41 for i in range(82)]}, k=2, method="kmeans")
    >>> found.labels.shape, found.clusters.columns
    ((82,), ['cluster', 'share', 'description'])
    """

    @property
    def k(self) -> int:
        """The number of clusters: 1 where there is no structure."""
        return len(self._run.shares)

    @property
    def method(self) -> str | None:
        """The method that was chosen; None where there is no structure."""
        return self._run.chosen.method if self._run.chosen else None

    @property
    def stability(self) -> float | None:
        """The adjusted Rand index of held-out rows' own clusters and those learnt from others."""
        return self._run.chosen.stability if self._run.chosen else None

    @cached_property
    def labels(self) -> Ints:
        """The cluster of each row of the table. A saved file does not hold them."""
        return self._own_outputs("label", "predict")

    @property
    def clusters(self) -> pl.DataFrame:
        """Each `cluster`, its `share` of the rows, and a `description` of what sets it apart."""
        described = [words.description(self._run, label) for label in range(self.k)]
        return pl.DataFrame(
            {"cluster": range(self.k), "share": self._run.shares, "description": described}
        )

    @property
    def candidates(self) -> pl.DataFrame:
        """Each `method` and `k` tried, best first: its `stability`, `separation` and `is_real`."""
        schema = {"method": str, "k": int, "stability": float, "separation": float, "is_real": bool}
        return pl.DataFrame(list(map(asdict, self._run.candidates)), schema=schema)

    def predict(self, rows: Any, **reading: Any) -> Ints:
        """The cluster of each row."""
        return self._outputs(self._read(rows, reading))

    def _results(self) -> dict[str, Any]:
        return {
            "k": self.k,
            "method": self.method,
            "stability": self.stability,
            "clusters": self.clusters.to_dicts(),
            "candidates": self.candidates.to_dicts(),
        }

    def _frame(self, rows: Rows) -> pl.DataFrame:
        return pl.DataFrame({"cluster": self._outputs(rows)})


class Reduction(Unsupervised[ReductionRun]):
    """A way to give any row a few coordinates. It comes from `reduce` or `load`.

    Examples
    --------
    >>> import surefit
    >>> line = surefit.reduce({"a": [i % 7 for i in range(30)], "b": [i % 7 for i in range(30)]}, 1)
    >>> line.loadings["dimension_1"].round(2).to_list(), line.coordinates.shape
    ([0.71, 0.71], (30, 1))
    """

    @property
    def method(self) -> str:
        """As `reduce` names it."""
        return self._run.method

    @property
    def dimensions(self) -> int:
        """How many coordinates a row gets."""
        return int(self._run.loadings.shape[1])

    @cached_property
    def coordinates(self) -> Floats:
        """Those of each row of the table. A saved file does not hold them."""
        return self._own_outputs("coordinates", "transform")

    @property
    def loadings(self) -> pl.DataFrame:
        """A row for each `feature`, and a column for each dimension.

        For ``"pca"`` and ``"lda"`` they are the weights of the standardised features. The other
        methods have none, and give each feature's correlation with the dimension.
        """
        names = pl.Series("feature", [feature.name for feature in self._run.transform.features])
        return self._by_dimension(self._run.loadings).insert_column(0, names)

    @property
    def reconstruction_error(self) -> float:
        """The share of held-out rows' variance that rebuilding them from coordinates loses."""
        return self._run.error[0]

    def transform(self, rows: Any, **reading: Any) -> Floats:
        """An array with the coordinates of each row."""
        return self._outputs(self._read(rows, reading))

    def _results(self) -> dict[str, Any]:
        error = dict(zip(("estimate", "low", "high"), self._run.error, strict=True))
        return {
            "method": self.method,
            "dimensions": self.dimensions,
            "target": self._run.target,
            "reconstruction_error": error
            | {"rows": self._run.held_out, "pca": self._run.pca_error},
            "loadings": self.loadings.to_dicts(),
        }

    def _frame(self, rows: Rows) -> pl.DataFrame:
        return self._by_dimension(self._outputs(rows))

    def _by_dimension(self, values: Floats) -> pl.DataFrame:
        return pl.DataFrame({f"dimension_{place}": own for place, own in enumerate(values.T, 1)})


class Anomalies(Unsupervised[AnomalyRun]):
    """A measure of how odd a row is among a table's. It comes from `anomalies` or `load`.

    Examples
    --------
    >>> import surefit
    >>> usual = surefit.anomalies({"metres": [1.5 + i % 47 / 100 for i in range(200)]})
    >>> (usual.p_value({"metres": [1.72, 172]}) <= 0.01).tolist()
    [False, True]
    """

    def score(self, rows: Any, **reading: Any) -> Floats:
        """A number for each row, from 0 up: the higher, the odder."""
        return self._outputs(self._read(rows, reading))

    def p_value(self, rows: Any, **reading: Any) -> Floats:
        """For each row. Of new rows like the table's, at most a share p get p or less."""
        return self._run.novelty.p_values(self.score(rows, **reading))

    def reasons(self, rows: Any, **reading: Any) -> pl.DataFrame:
        """For each row, the columns that add most to its score: `reason_1` to `reason_3`.

        A column that makes up less than a tenth of the squared score is not named.
        """
        return self._reasons(self._read(rows, reading))

    def _reasons(self, rows: Rows) -> pl.DataFrame:
        parts = self._run.novelty.oddness.by_column(rows)
        order = np.argsort(-parts, axis=1, kind="stable")[:, :3]
        least = LEAST_REASON * parts.sum(axis=1, keepdims=True)
        order[np.take_along_axis(parts, order, axis=1) <= least] = len(self.columns)
        names = pl.Series([*self.columns, None])
        return pl.DataFrame({f"reason_{i}": names.gather(own) for i, own in enumerate(order.T, 1)})

    def _results(self) -> dict[str, Any]:
        count = len(self._run.novelty.calibration)
        return {
            "held_out_rows": count,
            "least_p_value": 1 / (count + 1),
            "oddest_by_column": dict(words.blamed(self._run)),
        }

    def _frame(self, rows: Rows) -> pl.DataFrame:
        scores = self._outputs(rows)
        figures = pl.DataFrame({"score": scores, "p_value": self._run.novelty.p_values(scores)})
        return figures.hstack(self._reasons(rows))
