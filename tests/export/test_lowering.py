"""Every shape that training leaves, lowered and run, against its own `predict`."""

import datetime
import json
from functools import cache
from importlib.resources import files
from types import SimpleNamespace

import numpy as np
import polars as pl
import pytest
from exported_models import run_onnx, run_sql

from surefit import SurefitError
from surefit._execution.runner import run_trial
from surefit._execution.trial import Candidate, Dataset, Trial
from surefit._export import graph
from surefit._export.columns import read_columns
from surefit._export.dialects import DIALECTS
from surefit._export.program import Output, Program
from surefit._features.dates import PARTS, Calendar
from surefit._features.expansions import PolynomialBasis
from surefit._features.level_means import LevelMeans
from surefit._features.pixel_grid import PixelGrid
from surefit._features.precision import Shift
from surefit._features.summaries import RowSummary
from surefit._features.transform import Transform
from surefit._models import predictors as shapes
from surefit._models.base import Clock, ProblemShape
from surefit._models.fairness.predictors import FairnessTilt
from surefit._models.kernel import kernels
from surefit._models.kernel.predictors import KernelBasis, KernelExpansion, KernelSpace
from surefit._models.neural.predictors import ConvNetwork, OutputHead
from surefit._models.registry import all_methods, get_method
from surefit._schema.columns import Column
from surefit._schema.new_rows import read_rows
from surefit._splits import Folds, Structure
from surefit.stats._decisions import Decision

pytest.importorskip("sqlglot")
pytest.importorskip("onnx")
pytestmark = pytest.mark.filterwarnings("ignore:.*not seen in training")

COLUMNS = (
    Column("a", "number"),
    Column("colour", "category", tuple("pqrstuvw")),
    Column("b", "number"),
    Column("zip_code", "number"),
    Column("seen", "date"),
)
CLASSES = {"regression": 0, "binary": 2, "multiclass": 3}
START = datetime.datetime(2019, 1, 1)


def made(count, seed):
    random = np.random.default_rng(seed)
    a, b = random.normal(size=(2, count))
    colour, code, day = random.integers(0, [[8], [4], [800]], (3, count))
    score = a + a * b + 2 * np.sin(5 * colour) + np.sin(2 * code) + 0.3 * random.normal(size=count)
    cells = {
        "a": a,
        "colour": [COLUMNS[1].levels[each] for each in colour],
        "b": np.where(random.random(count) < 0.1, np.nan, b),
        "zip_code": 37.0 * code - 37,
        "seen": [START + datetime.timedelta(int(each)) for each in day],
    }
    return pl.DataFrame(cells), score


ODD = {"a": [None, 6.0], "colour": [None, "new"], "zip_code": [None, 5.0], "seen": [None, START]}
NEW = pl.concat([made(8, 1)[0], pl.DataFrame(ODD)], how="diagonal")


def trained(method, settings, task):
    """The last predictor of a short path."""
    frame, score = made(160, 0)
    classes = CLASSES[task]
    y = np.digitize(score, [-0.7, 0.9][: classes - 1]) if classes else np.exp(score / 4)
    shape = ProblemShape(
        task, 120, 5, 25, classes, numbers=3, categories=1, dates=1, target_nonnegative=not classes
    )
    if get_method(method).obstacle(shape):
        pytest.skip(f"{method} is not installed")
    folds = Folds(y, Structure(), count=4, used=1, seed=0)
    dataset = Dataset(COLUMNS, read_rows(frame, COLUMNS).rows, y, None, folds, shape)
    result = run_trial(dataset, Trial(Candidate(method, settings), (0,), last_point=3), Clock())
    assert result.failure is None
    return result.folds[0].predictors[-1]


def exported(node, target, folder, postgres=None, frame=NEW):
    program = Program(COLUMNS, [Output("y", node, columns=[f"y{j}" for j in range(node.width)])])
    if target == "onnx":
        from surefit._export.onnx_writer import onnx_bytes

        pytest.importorskip("onnxruntime")
        (path := folder / "m.onnx").write_bytes(onnx_bytes(program))
        model = SimpleNamespace(columns={column.name: column.kind for column in COLUMNS})
        return run_onnx(path, model, frame)["y"]
    from surefit._export.sql_writer import select_text

    query = select_text(program, DIALECTS[target], ["data"], [])
    return np.array(list(run_sql(query, target, frame, postgres=postgres).values()), float).T


def assert_alike(predictor, target, folder, postgres=None):
    found = exported(graph.lower(predictor, read_columns(COLUMNS)), target, folder, postgres)
    due = predictor.predict(read_rows(NEW, COLUMNS).rows)
    np.testing.assert_allclose(found, due, rtol=0, atol=1e-6)


def cases():
    """The default search's candidates, every method, and settings that change a shape."""
    listed = json.loads((files("surefit._search.strategies") / "candidates.json").read_text())
    found = [(each["method"], each["settings"]) for each in listed.values()]
    found += [(method.name, {}) for method in all_methods() if method.exportable]
    found += [
        ("linear", {"pca": 4, "select": 10, "numbers": "quantile"}),
        ("knn", {"centres": True}),
        *(("knn", {"distance": each}) for each in ("manhattan", "hamming")),
        ("tree", {"leaves": "linear"}),
        ("adaboost", {"target_transform": "none"}),
        *(("nadaraya_watson", {"kernel": each}) for each in ("box", "triangular", "tricube")),
        *(("kernel_ridge", {"kernel": each}) for each in ("polynomial", "matern52")),
        ("kernel_ridge", {"patch": 40}),
    ]
    # Those that differ only in sizes and rates leave the same shapes.
    distinct = {}
    for method, settings in found:
        kinds = {n: v if isinstance(v, str) else bool(v) for n, v in settings.items()}
        shaping = ("arithmetic", "codes", "pairs", "pca", "ramps", "patch", "centres")
        key = {n: v for n, v in kinds.items() if isinstance(v, str) or n in shaping}
        if method != "convnet" and "text" not in settings:
            distinct.setdefault(f"{method} {key or ''}".strip(), (method, settings))
    for place, (name, (method, settings)) in enumerate(distinct.items()):
        tasks = ("regression",) if "target_transform" in settings else get_method(method).tasks
        yield pytest.param(method, settings, tasks[place % len(tasks)], id=name)


@pytest.mark.slow
@pytest.mark.parametrize(("method", "settings", "task"), list(cases()))
def test_a_trained_predictor_is_the_same_in_onnx(method, settings, task, tmp_path):
    assert_alike(trained(method, settings, task), "onnx", tmp_path)


@cache
def every_operation():
    random = np.random.default_rng(0)
    pixels = Transform(("a",), (PixelGrid(np.array([0, 2]), np.array([6, 13]), 20, 0.5),))
    filters = (random.normal(size=(10, 2)), random.normal(size=(19, 2)))
    convnet = ConvNetwork(
        (4, 5, 1), 0.1, 2.0, filters, random.normal(size=(9, 3)), OutputHead(None)
    )
    coded = {"codes": True, "pairs": 2, "arithmetic": 4, "min_leaf": 3}
    members = (
        trained("lightgbm", {"min_leaf": 3}, "multiclass"),
        trained("lightgbm", coded, "multiclass"),
        trained("knn", {"centres": True, "pca": 3}, "multiclass"),
        trained("qda", {"select": 4, "numbers": "quantile"}, "multiclass"),
        shapes.Pipeline(pixels, convnet),
    )
    head = shapes.StackingHead(np.array([0.5, 0.3, 0.2, 0.1, 0.1]), np.array([0.1, 0.0, -0.2]))
    stack = shapes.Chain(shapes.SideBySide(members), head)
    widened = shapes.Chain(stack, shapes.Reweigh(np.array([0, 1, 3]), np.arange(1.0, 5), 1e-3))
    return shapes.Chain(widened, FairnessTilt(random.normal(size=(2, 2))))


def test_every_operation_is_the_same_on_every_engine(target, postgres, tmp_path):
    assert_alike(every_operation(), target, tmp_path, postgres)


def test_dates_rounding_and_decisions_are_exact(target, postgres, tmp_path):
    random = np.random.default_rng(0)
    seconds = random.integers(-3 * 10**9, 3 * 10**9, 40).tolist()
    moments = [START + datetime.timedelta(seconds=each) for each in seconds]
    moments += [datetime.datetime(year, 2, 28, 23, 59, 59) for year in (1900, 2000)]
    moments += [datetime.datetime(*day) for day in ((2000, 2, 29), (2100, 3, 1), (2024, 12, 31))]
    # Halfway between single-precision numbers, and on and beside powers of two.
    ties = [2.0**24 + 1, 2.0**24 + 3, -(2.0**25) - 2, 8.0, 8 - 2.0**-30, 0.0, 1e-30]
    frame = made(len(moments), 2)[0].with_columns(
        seen=pl.Series(moments).dt.replace_time_zone("UTC"),
        a=np.append(ties, random.normal(size=len(moments) - len(ties))),
    )
    parts = np.arange(1, len(PARTS))
    calendar = Calendar(np.full(len(parts), 4), parts, np.zeros(len(parts)))
    split = Shift(np.zeros(1), np.array([0]))
    products = PolynomialBasis(np.array([[0, 1], [2, -1]]), np.ones(2), np.full(2, 2.0))
    rules = [Decision(), Decision(0.5, 0), Decision(costs=np.array([[0.0, 1], [3, 0]]))]

    rows, read = read_columns(COLUMNS), read_rows(frame, COLUMNS).rows
    dates, due_dates = graph.lower(calendar, rows), calendar.apply(read)
    # A seventh of the rows are tied.
    due_chances = due_dates[:, [3, 3]] * [1, -1] / 6 + [0, 1]
    chances = dates[[3, 3]] * [1, -1] / 6 + [0, 1]
    nodes = [graph.lower(products, dates), graph.lower(split, rows[0])]
    due = [products.apply(due_dates), split.apply(read.values[:, :1].copy())]
    nodes += [graph.lower(rule, chances) for rule in rules]
    due += [rule.decide(due_chances) for rule in rules]
    found = exported(graph.join(nodes), target, tmp_path, postgres, frame)
    np.testing.assert_array_equal(found, np.column_stack(due))


def test_level_means_are_the_same_on_every_engine(target, postgres, tmp_path):
    rows = read_rows(NEW, COLUMNS).rows
    levels = np.unique(rows.values[:, 3])[:2]
    means = LevelMeans(3, np.array([0, 2]), levels, np.array([[0.5, np.nan], [-2.0, 7.0]]))
    found = exported(graph.lower(means, read_columns(COLUMNS)), target, tmp_path, postgres)
    assert np.isfinite(found).any() and np.isnan(found).any()
    np.testing.assert_allclose(found, means.apply(rows), atol=1e-9)


def test_row_summaries_are_the_same_on_every_engine(target, postgres, tmp_path):
    summary = RowSummary(np.array([0, 2, 3]))
    found = exported(graph.lower(summary, read_columns(COLUMNS)), target, tmp_path, postgres)
    np.testing.assert_allclose(found, summary.apply(read_rows(NEW, COLUMNS).rows), atol=1e-9)


def test_a_formula_of_kernels_is_the_same(tmp_path):
    random, some = np.random.default_rng(0), np.array([0, 2])
    curved = kernels.PolynomialKernel(2) * kernels.GaussianKernel(0.3) + 2
    kernel = curved.normalised() + kernels.ColumnsKernel(kernels.TanhKernel(0.1), some)
    basis = KernelBasis(KernelSpace(kernel, np.ones(3)), random.normal(size=(5, 3)))
    pixels = Transform(("a",), (PixelGrid(some, some, 3, 0.5),))
    core = KernelExpansion(basis, random.normal(size=(5, 1)), np.ones(1))
    assert_alike(shapes.Pipeline(pixels, core), "onnx", tmp_path)


def test_what_cannot_be_lowered_is_named():
    with pytest.raises(SurefitError, match=r"cannot express its LocalPolynomial.*export="):
        graph.lower(trained("loess", {"select": 2}, "regression"), read_columns(COLUMNS))
    with pytest.raises(SurefitError, match="only hashes"):
        graph.lower(trained("linear", {"pairs": 1}, "binary"), read_columns(COLUMNS))
