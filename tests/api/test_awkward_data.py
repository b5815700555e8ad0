"""Frames of every kind and awkward tables, through the public `fit`."""

import datetime

import may_warn
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import surefit

ROWS = 200
METHODS = ["linear", "lightgbm"]


def fit(data, target="y", methods=("linear",), **options):
    return surefit.fit(data, target, methods=list(methods), trials=len(methods), jobs=1, **options)


def line(rows=ROWS):
    """y is 3a - 2b + 5, with a little noise."""
    a, b, noise = np.random.default_rng(0).normal(size=(3, rows))
    return {"a": a, "b": b, "y": 3 * a - 2 * b + 5 + 0.05 * noise}


def assert_found_the_line(model, names=("a", "b"), tolerance=0.05, **others):
    rows = dict(zip(names, ([0, 1, 0], [0, 0, 1]), strict=True))
    rows |= {name: [value] * 3 for name, value in others.items()}
    assert_allclose(model.predict(rows), [5, 8, 3], atol=tolerance)


def mixed_table():
    """Numbers, whole numbers, flags, categories and dates, each with gaps."""
    rng = np.random.default_rng(0)
    size, count, day = (
        rng.normal(size=ROWS),
        rng.integers(9, size=ROWS),
        rng.integers(300, size=ROWS),
    )
    flag, town = rng.random(ROWS) < 0.5, rng.choice(["Oslo", "Lima", "Pune"], ROWS)
    y = size + count / 3 + flag + 2 * (town == "Lima") + day / 100 + 0.1 * rng.normal(size=ROWS)
    days = [datetime.datetime(2024, 1, 1) + datetime.timedelta(int(each)) for each in day]
    table = {"size": size.tolist(), "count": count.tolist(), "flag": flag.tolist()}
    table |= {"town": town.tolist(), "day": days}
    for offset, values in enumerate(table.values()):
        values[offset::40] = [None] * len(values[offset::40])
    return table | {"y": y.tolist()}


FRAMES = {
    "dict of lists": lambda table: table,
    "list of dicts": lambda table: pl.DataFrame(table).to_dicts(),
    "arrow": pa.table,
    "polars categorical": lambda table: pl.DataFrame(table).cast({"town": pl.Categorical}),
    "pandas": pd.DataFrame,
    "pandas objects": lambda table: pd.DataFrame(table, dtype=object),
    "pandas nullable": lambda table: pd.DataFrame(table).convert_dtypes(),
    "pandas arrow": lambda table: pa.table(table).to_pandas(types_mapper=pd.ArrowDtype),
    "pandas categorical": lambda table: pd.DataFrame(table).astype(
        {"town": pd.CategoricalDtype(["Pune", "unused", "Oslo", "Lima"])}
    ),
    "pandas reversed index": lambda table: pd.DataFrame(table, index=range(ROWS, 0, -1)),
    "pandas repeated index": lambda table: pd.DataFrame(table, index=["same"] * ROWS),
    # A level is a column if it has a name that no column has.
    "pandas multi-index": lambda table: pd.DataFrame(table).set_axis(
        pd.MultiIndex.from_product([range(ROWS // 2), ["a", "b"]], names=["size", None])
    ),
    "pandas index of columns": lambda table: pd.DataFrame(table).set_index(["size", "count"]),
}


@pytest.fixture(scope="module")
def from_polars():
    frame = pl.DataFrame(mixed_table())
    model = fit(frame)
    assert list(model.columns) == ["size", "count", "flag", "town", "day"]
    assert model.risks["r2"].estimate > 0.85
    return model, model.predict(frame)


@pytest.mark.parametrize("kind", FRAMES)
def test_every_kind_of_frame_gives_the_predictions_of_polars(kind, from_polars):
    reference, expected = from_polars
    frame = FRAMES[kind](mixed_table())
    assert_array_equal(reference.predict(frame), expected)
    model = fit(frame)
    assert_array_equal(model.test_rows, reference.test_rows)
    assert_array_equal(model.predict(frame), expected)


@pytest.mark.parametrize("method", ["linear", "lightgbm", "xgboost"])
def test_names_that_boosters_refuse_change_nothing(method, tmp_path):
    if method == "xgboost":
        pytest.importorskip(method)
    names = {"a": "âge [years] <18", "b": 'ratio: a,b {"x"}', "y": "résultat, 结果"}
    plain = pl.DataFrame(line())
    odd = plain.rename(names)
    settings = {"methods": {method: {"rounds": [20]} if method != "linear" else {}}}
    surefit.fit(odd, names["y"], trials=1, jobs=1, **settings).save(tmp_path / "m.surefit")
    model = surefit.load(tmp_path / "m.surefit")
    expected = surefit.fit(plain, "y", trials=1, jobs=1, **settings).predict(plain)
    assert list(model.columns) == [names["a"], names["b"]]
    assert_array_equal(model.predict(odd), expected)
    assert np.corrcoef(expected, plain["y"])[0, 1] > 0.8


@pytest.mark.parametrize("form", ["frame", "file"])
def test_columns_with_one_name_are_both_used(form, tmp_path):
    table = line()
    data = pd.DataFrame(table).set_axis(["x", "x", "y"], axis=1)
    if form == "file":
        data.to_csv(tmp_path / "twice.csv", index=False)
        data = tmp_path / "twice.csv"
    with pytest.warns(surefit.SurefitWarning, match='"x"'):
        model = fit(data)
        predicted = model.predict(data)
    assert len(set(model.columns)) == 2
    assert_allclose(predicted, table["y"], atol=0.25)


@pytest.mark.parametrize(
    "names",
    [
        [0, 1, 2],
        [2, 1, 0],
        [1.5, True, 2020],
        pd.MultiIndex.from_tuples(zip("xxz", "abc", strict=True)),
    ],
    ids=["positions", "reversed", "mixed", "tuples"],
)
def test_names_need_not_be_strings(names):
    frame = pd.DataFrame(line()).set_axis(names, axis=1)
    model = fit(frame, frame.columns[2])
    assert_allclose(model.predict(frame.iloc[:, [1, 0]]), frame.iloc[:, 2], atol=0.25)


@pytest.mark.parametrize("is_tested", [False, True], ids=["in training", "among the test rows"])
@may_warn.of_a_leak
def test_a_class_of_one_row_warns_and_keeps_its_column(is_tested):
    x = np.linspace(-1, 1, 151)
    test_rows = fit({"x": x, "y": x}).test_rows
    lone = int((test_rows if is_tested else np.setdiff1d(np.arange(151), test_rows))[0])
    labels = ["low"] * 75 + ["top"] * 75
    labels.insert(lone, "rare")
    with pytest.warns(surefit.SurefitWarning, match='"rare"'):
        model = fit({"x": x, "y": labels}, methods=METHODS)
    probabilities = model.predict_proba({"x": [-0.5, 0.5]})
    assert (lone in model.test_rows) == is_tested
    assert list(model.classes) == ["low", "rare", "top"]
    assert probabilities.shape == (2, 3)
    assert_allclose(probabilities.sum(axis=1), 1)
    assert min(probabilities[0, 0], probabilities[1, 2]) > 0.8
    assert np.isfinite(model.risk.estimate)


@pytest.mark.parametrize("frame", [dict, pd.DataFrame, pl.DataFrame])
@pytest.mark.parametrize(
    "pair",
    [
        (False, True),
        (0, 1),
        (-1, 7),
        (9, 10),
        (0.5, 2.5),
        ("no", "yes"),
        ("007", "1"),
        ("0", "1"),
        ("10", "9"),
        ("-1.0", "1.0"),
        ("False", "True"),
        ("None", "Né"),
    ],
    ids=str,
)
@may_warn.of_a_leak
@may_warn.of_few_test_rows
def test_labels_come_back_as_they_came(pair, frame):
    x = np.linspace(-1, 1, 60)
    model = fit(frame({"x": x, "y": [pair[bool(each > 0)] for each in x]}))
    for labels in (np.asarray(model.classes).tolist(), model.predict({"x": [-1, 1]}).tolist()):
        assert [(label, type(label)) for label in labels] == [(each, type(each)) for each in pair]


@pytest.mark.parametrize("gap", [None, np.nan, np.inf])
def test_rows_without_a_numeric_target_are_left_out_and_counted(gap):
    table = line()
    table["y"] = [gap if row % 10 == 0 else y for row, y in enumerate(table["y"].tolist())]
    with pytest.warns(surefit.SurefitWarning, match="20 rows were left out"):
        model = fit(table)
    assert_found_the_line(model)
    assert len(model.test_rows) == model.risk.rows == 36
    errors = (model.predict(table) - np.array(table["y"], dtype=float))[model.test_rows]
    assert model.risks["rmse"].estimate == pytest.approx(np.sqrt(np.mean(errors**2)))


@pytest.mark.parametrize(("pair", "dtype"), [(("no", "yes"), "string"), ((False, True), "boolean")])
@may_warn.of_a_leak
@may_warn.of_few_test_rows
def test_a_missing_label_is_no_class(pair, dtype):
    x = np.linspace(-1, 1, 100)
    y = pd.array([pair[bool(each > 0)] for each in x], dtype=dtype)
    y[::20] = None
    with pytest.warns(surefit.SurefitWarning, match="5 rows were left out"):
        model = fit(pd.DataFrame({"x": x, "y": y}))
    assert tuple(model.classes) == pair
    assert tuple(model.predict({"x": [-1, 1]})) == pair


def test_infinite_values_are_reported_and_spoil_no_other_row():
    table = line(400)
    table["a"][[3, 50, 120]] = np.inf, -np.inf, np.inf
    with pytest.warns(surefit.SurefitWarning, match="infinite"):
        model = fit(table, methods=METHODS)
        assert np.isfinite(model.predict(table)).all()
    assert_found_the_line(model, tolerance=0.3)


def test_empty_and_constant_columns_are_left_out_and_named():
    useless = {"empty": [None] * ROWS, "nan": [np.nan] * ROWS, "one": [1] * ROWS, "k": ["k"] * ROWS}
    model = fit(useless | line())
    assert list(model.columns) == ["a", "b"]
    assert set(useless) <= {finding.column for finding in model.findings}
    assert_array_equal(model.predict(line()), fit(line()).predict(line()))


@pytest.mark.parametrize("y", [[0.5, 1.5, 7.0, 2.25] * 25, ["a", "b", "b", "b"] * 25])
@may_warn.of_few_test_rows
def test_only_constant_columns_give_the_baseline_with_a_warning(y):
    table = {"one": [1] * 100, "k": ["k"] * 100, "y": y}
    task = "classification" if isinstance(y[0], str) else "regression"
    with pytest.warns(surefit.SurefitWarning, match="only the baseline"):
        model = surefit.fit(table, "y", task=task, trials=2, jobs=1)
    trained_on = np.delete(np.array(y), model.test_rows)
    if task == "regression":
        assert_allclose(model.predict(table), np.full(100, trained_on.mean()), rtol=0.01)
    else:
        assert_allclose(model.predict_proba(table)[:, 1], np.mean(trained_on == "b"), atol=0.02)
        assert model.predict(table).tolist() == ["b"] * 100


@may_warn.of_a_leak
@may_warn.of_few_test_rows
def test_twenty_rows_give_a_model_and_a_wide_interval():
    table = line(20)
    assert_found_the_line(surefit.fit(table, "y", trials=3, jobs=1), tolerance=0.2)
    x = np.append(np.linspace(-2, -1, 10), np.linspace(1, 2, 10))
    model = surefit.fit({"x": x, "y": x > 0}, "y", metric="error", trials=3, jobs=1)
    assert model.predict({"x": [-1.5, 1.5]}).tolist() == [False, True]
    assert (model.risk.rows, model.risk.estimate) == (4, 0)
    assert model.risk.high == pytest.approx(1 - 0.025 ** (1 / 4))


def test_five_thousand_columns_and_two_hundred_rows():
    x = np.random.default_rng(0).normal(size=(ROWS + 100, 5000))
    frame = pl.DataFrame(x, schema=[f"gene{j}" for j in range(5000)])
    y = 3 * x[:, 17] - 2 * x[:, 4242]
    model = fit(frame[:ROWS].with_columns(y=y[:ROWS]), methods=["linear", "lasso"], choose="best")
    assert_allclose(model.predict(frame[ROWS:]), y[ROWS:], atol=0.1)
    largest = model.coefficients.sort(pl.col("coefficient").abs())[-2:]
    found = dict(largest.select("column", "coefficient").iter_rows())
    assert found == pytest.approx({"gene17": 3, "gene4242": -2}, abs=0.05)


def test_many_constant_columns_take_one_line_of_the_summary():
    model = fit({**line(), **{f"flat{j}": [1] * 200 for j in range(9)}})
    assert sum(finding.kind == "constant" for finding in model.findings) == 9
    assert "9 columns are empty or never vary" in str(model)
    assert "always has the same value" not in str(model)


@pytest.mark.parametrize(
    "call",
    [
        lambda path: surefit.read(path),
        lambda path: fit(path),
        lambda path: surefit.compare(["linear", "baseline"], path, "y", folds=2, jobs=1),
    ],
    ids=["read", "fit", "compare"],
)
def test_a_warning_names_the_line_that_called_surefit(call, tmp_path):
    path = tmp_path / "small.csv"
    path.write_text("x,y\nn/a,a\n" + "".join(f"{row % 7},{'ab'[row % 2]}\n" for row in range(30)))
    with pytest.warns(surefit.SurefitWarning) as caught:
        call(path)
    assert {warning.filename for warning in caught} == {__file__}


@pytest.mark.filterwarnings("ignore::surefit.SurefitWarning")
@pytest.mark.parametrize(("rows", "is_vacuous"), [(40, True), (20_000, False)])
def test_the_summary_says_when_the_training_bound_is_vacuous(rows, is_vacuous):
    x = np.random.default_rng(0).normal(size=rows)
    summary = " ".join(str(fit(pl.DataFrame({"x": x, "y": x > 0}))).split())
    assert "(VC theory), the error is at most" in summary
    assert ("at most 100.0%, which is vacuous" in summary) == is_vacuous
