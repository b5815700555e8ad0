"""From a table to its clusters, fewer dimensions, or a score of odd rows."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any

import numpy as np

from surefit._checks.privacy import without_cells
from surefit._features.reduction import principal_axes
from surefit._features.transform import Transform
from surefit._finding import Finding
from surefit._io.column_names import ignored_columns
from surefit._models.unsupervised.predictors import ClusterRule, Layers, NearestCentre
from surefit._models.unsupervised.solvers import projection
from surefit._models.unsupervised.solvers.clustering import fit_clusters
from surefit._models.unsupervised.solvers.novelty import fit_novelty
from surefit._models.unsupervised.solvers.space import (
    LEAST_ROWS,
    centres_of,
    fit_space,
    is_usable,
    width_of,
)
from surefit._models.unsupervised.solvers.stability import Points, compare_clusterings
from surefit._models.unsupervised.solvers.traits import describe_clusters
from surefit._options.groups import ReadOptions
from surefit._options.unsupervised import CLUSTERINGS, ClusterOptions, ReduceOptions, TableOptions
from surefit._record.unsupervised import (
    AnomalyRun,
    ClusterCandidate,
    ClusterRun,
    ReductionRun,
    RowMap,
    TableSummary,
)
from surefit._schema.columns import Column, Rows
from surefit._schema.encoding import to_rows
from surefit._schema.kinds import infer_columns
from surefit._schema.table import find_column, load_table
from surefit._schema.targets import encode_target, infer_target, target_cells
from surefit._utils.arrays import Floats, Ints
from surefit._utils.errors import SurefitError
from surefit._utils.formatting import counted
from surefit._utils.privacy import FEWEST_SHARING

# The most rows that each task looks at, and the most cells.
CLUSTER_ROWS, REDUCE_ROWS, ANOMALY_ROWS, MOST_CELLS = 2_000, 10_000, 20_000, 4_000_000
FEWEST_SAMPLED = 500
HELD_OUT_SHARE = 0.2
ANOMALY_CELLS = 100_000
MAP_POINTS = 600
MOST_TSNE_DIMENSIONS = 3
ODDEST_SHARE = 0.01
_NO_DISTANCE = "Text, images and sparse vectors are not used without a target."


@dataclass(frozen=True)
class Unlabelled:
    """`classes` holds a position in `class_names` for each row, or -1, where there is a target."""

    source: str
    columns: tuple[Column, ...]
    rows: Rows
    findings: tuple[Finding, ...] = ()
    target: str | None = None
    class_names: tuple[str, ...] = ()
    classes: Ints | None = None

    def sample(self, most: int, seed: int) -> tuple[Ints, TableSummary]:
        """Positions in a random order, and the record of that."""
        count = min(len(self.rows), most, max(FEWEST_SAMPLED, MOST_CELLS // width_of(self.columns)))
        positions = np.random.default_rng(seed).choice(len(self.rows), count, replace=False)
        return positions, TableSummary(
            self.source, len(self.rows), count, self.columns, self.findings
        )

    def space(self, rows: Rows, *, robust: bool) -> Transform:
        space = fit_space(self.columns, rows, robust=robust)
        if not np.ptp(space.apply(rows), axis=0).any():
            raise _nothing_to_use(self.source)
        return space


def read_unlabelled(
    data: Any, reading: ReadOptions, options: TableOptions, target: str | None = None
) -> Unlabelled:
    verbatim = () if target is None else (target,)
    table = load_table(data, reading, types=options.types or {}, verbatim=verbatim)
    names, height = table.frame.columns, table.frame.height
    if height < LEAST_ROWS:
        raise SurefitError(
            f"{table.name} has {counted(height, 'row')}. Give {LEAST_ROWS} or more, so that some "
            "can be held out."
        )
    target = target and find_column(target, names, "the target")
    left_out = {target, *ignored_columns(options.ignore, names)}
    types = {find_column(name, names, "types"): k for name, k in (options.types or {}).items()}
    inputs = [name for name in names if name not in left_out]
    typed, notes = infer_columns(table, inputs, None, types, FEWEST_SHARING)
    vectors = to_rows(table, [column for column in typed if column.kind == "vector"])
    columns = tuple(column for column in typed if is_usable(column, vectors))
    if not columns:
        raise _nothing_to_use(table.name)
    unused = (
        Finding("unused", c.name, f'"{c.name}" was left out. {_NO_DISTANCE}')
        for c in typed
        if c not in columns
    )
    # There is no option here to keep rare levels.
    notes = tuple(replace(n, message=n.message.split(" To learn from its")[0]) for n in notes)
    findings = without_cells((*table.notes, *notes, *unused))
    read = Unlabelled(table.name, columns, to_rows(table, columns), findings)
    if target is None:
        return read
    known = infer_target(table, target, None)
    if not known.classes:
        raise SurefitError(
            f'"{target}" is a number, and the target of reduce must have classes. Cut it into '
            "bands, or leave it out with `ignore`."
        )
    codes = np.nan_to_num(encode_target(target_cells(table, known), known), nan=-1).astype(np.int64)
    return replace(read, target=target, class_names=tuple(map(str, known.classes)), classes=codes)


def _nothing_to_use(source: str) -> SurefitError:
    return SurefitError(
        f"{source} has no number, date or category that varies, so its rows cannot be told "
        "apart. `inspect` shows how each column was read, and `types` can correct that."
    )


def find_clusters(table: Unlabelled, options: ClusterOptions) -> ClusterRun:
    positions, summary = table.sample(CLUSTER_ROWS, options.seed)
    rows, k = table.rows.take(positions), options.k
    if k and k > len(rows) // (2 * FEWEST_SHARING):
        raise SurefitError(
            f"k cannot be {k}: each half of the {len(rows):,} rows used must give every cluster "
            f"{FEWEST_SHARING}. Give {len(rows) // (2 * FEWEST_SHARING)} or fewer."
        )
    points = Points(table.space(rows, robust=True), rows)
    methods = [options.method] if options.method else CLUSTERINGS
    ranked = compare_clusterings(points, methods, k, options.seed)
    candidates = tuple(ClusterCandidate(**asdict(each), is_real=each.is_real) for each in ranked)
    chosen, rule = _first_that_fits([c for c in candidates if k or c.is_real], points.x, options)
    labels = rule.assign(points.x)
    numbers = np.argsort(np.argsort(-np.bincount(labels), kind="stable"))
    labels = numbers[labels]
    centred = points.x - points.x.mean(axis=0)
    plane = centred @ principal_axes(centred, 2)
    explained = tuple((plane.var(axis=0) / centred.var(axis=0).sum()).tolist())
    return ClusterRun(
        summary,
        points.transform,
        rule,
        numbers,
        shares=tuple((np.bincount(labels) / len(labels)).tolist()),
        traits=describe_clusters(table.columns, rows, labels),
        chosen=chosen,
        candidates=candidates,
        map=_map(plane, labels, tuple(map(str, range(len(numbers)))), explained),
    )


def first_look(source: str, columns: Sequence[Column], rows: Rows) -> ClusterRun | None:
    """The clusters by k-means alone, for `inspect`. None where there is too little to go on."""
    if len(rows) < LEAST_ROWS or not columns:
        return None
    try:
        return find_clusters(
            Unlabelled(source, tuple(columns), rows), ClusterOptions(method="kmeans")
        )
    except SurefitError:
        return None


def _first_that_fits(
    candidates: Sequence[ClusterCandidate], x: Floats, options: ClusterOptions
) -> tuple[ClusterCandidate | None, ClusterRule]:
    for candidate in candidates:
        rule = fit_clusters(candidate.method, x, candidate.k, options.seed)
        if rule and np.bincount(rule.assign(x), minlength=candidate.k).min() >= FEWEST_SHARING:
            return candidate, rule
    if options.k:
        raise SurefitError(
            f"{options.method or 'No method'} {'did not make' if options.method else 'made'} "
            f"{options.k} clusters that each have enough rows to hide any one. Give a smaller k, "
            "or leave out k and method."
        )
    return None, NearestCentre(np.zeros((1, x.shape[1])), np.zeros(1, np.int64))


def _map(
    placed: Floats, groups: Ints, names: Sequence[str], explained: tuple[float, ...] = ()
) -> RowMap | None:
    if placed.shape[1] < 2:
        return None
    points, groups = centres_of(placed[:, :2], MAP_POINTS, groups)
    drawn, groups = np.unique(groups, return_inverse=True)
    return RowMap(points.astype(np.float32), groups, tuple(names[i] for i in drawn), explained[:2])


def find_projection(table: Unlabelled, options: ReduceOptions) -> ReductionRun:
    method = options.method or ("lda" if table.target else "pca")
    positions, summary = table.sample(REDUCE_ROWS, options.seed)
    rows = table.rows.take(positions)
    space = table.space(rows, robust=False)
    x, held = space.apply(rows), int(HELD_OUT_SHARE * len(rows))
    classes = _common_classes(table, positions, held)
    is_used = classes >= 0 if method == "lda" else np.ones(len(x), bool)
    is_training = is_used & (np.arange(len(x)) >= held)
    dimensions = _dimensions(options.dimensions, method, x[is_training], classes, table)

    task = projection.Task(x[is_training], dimensions, options.seed, classes[is_training])
    fitted, mean = projection.SOLVERS[method](task), task.x.mean(axis=0)
    error = projection.reconstruction_error(fitted, mean, x[:held])
    pca_error = projection.reconstruction_error(projection.SOLVERS["pca"](task), mean, x[:held])[0]
    found, is_linear = fitted[0], method in ("pca", "lda")
    if is_linear:
        # These have one solution, which more rows only sharpen.
        found, _ = projection.SOLVERS[method](replace(task, x=x[is_used], classes=classes[is_used]))
    placed = found.place(x)
    explained = (placed.var(axis=0) / x.var(axis=0).sum()).tolist() if method == "pca" else []
    return ReductionRun(
        summary,
        method,
        space,
        found,
        found.weights[0] if isinstance(found, Layers) and is_linear else _correlations(x, placed),
        is_linear,
        error,
        pca_error,
        held,
        table.target,
        _map(placed, classes + 1, ("(other)", *table.class_names), tuple(explained)),
    )


def _common_classes(table: Unlabelled, positions: Ints, held: int) -> Ints:
    """Each row's class; -1 where it has none, or one that few training rows share."""
    if table.classes is None:
        return np.full(len(positions), -1)
    classes = table.classes[positions]
    counts = np.bincount(classes[held:] + 1, minlength=len(table.class_names) + 1)
    return np.where(counts[classes + 1] >= FEWEST_SHARING, classes, -1)


def _dimensions(asked: int, method: str, x: Floats, classes: Ints, table: Unlabelled) -> int:
    """Discriminants are one fewer than the classes, so that limit is met without a complaint."""
    if method == "lda":
        count = len(np.unique(classes[classes >= 0]))
        if count < 2:
            raise SurefitError(
                f"lda needs a `target` with two classes or more, of {FEWEST_SHARING} training "
                "rows each."
            )
        asked = min(asked, count - 1)
    limits = {
        f"the columns give {counted(x.shape[1], 'feature')}": x.shape[1],
        f"each needs {FEWEST_SHARING} of the {len(x):,} training rows": len(x) // FEWEST_SHARING,
        "tsne is for pictures": MOST_TSNE_DIMENSIONS if method == "tsne" else asked,
    }
    reason = min(limits, key=limits.__getitem__)
    if asked > limits[reason]:
        raise SurefitError(
            f"dimensions cannot be {asked} for {table.source}, since {reason}. "
            f"Give {limits[reason]} or fewer."
        )
    return asked


def _correlations(x: Floats, placed: Floats) -> Floats:
    left, right = ((m - m.mean(axis=0)) / (m.std(axis=0) + 1e-12) for m in (x, placed))
    correlations: Floats = left.T @ right / len(x)
    return correlations


def find_anomalies(table: Unlabelled, options: TableOptions) -> AnomalyRun:
    positions, summary = table.sample(ANOMALY_ROWS, options.seed)
    shaping, held = map(table.rows.take, np.array_split(positions, 2))
    novelty = fit_novelty(table.columns, shaping, held, ANOMALY_CELLS)
    if novelty is None:
        raise _nothing_to_use(table.source)
    count = max(FEWEST_SHARING, int(ODDEST_SHARE * len(held)))
    parts = novelty.oddness.by_column(held.take(np.argsort(novelty.oddness.score(held))[-count:]))
    blame = (parts / (parts.sum(axis=1, keepdims=True) + 1e-12)).mean(axis=0)
    return AnomalyRun(summary, novelty, blame.round(3), count)
