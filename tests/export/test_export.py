"""`Model.export`, the command and the option, on the real engines."""

import datetime
import sqlite3

import numpy as np
import polars as pl
import pytest
from click.testing import CliRunner
from exported_models import assert_exports_alike, quote, run_onnx, run_sql

import surefit
from surefit import SurefitError, SurefitWarning
from surefit.cli.main import main

pytest.importorskip("sqlglot")
pytest.importorskip("onnx")

LEVELS = [
    "it's",
    'a "b"',
    "back\\slash\\",
    "line\nbreak",
    "tab\t\x01",
    "'); DROP TABLE x; --",
    "%s ? :p $1",
    "New York",
    "École",
    "007",
    "a",
    "A",
    "(.*",
]
NAME, NUMBER = "to\"wn's \\ ; -- /* %s", "given_0"
QUICK = {"trials": 1, "jobs": 1, "folds": 2}


@pytest.fixture(scope="module")
def table():
    random = np.random.default_rng(0)
    codes, x = np.arange(260) % len(LEVELS), random.normal(size=260)
    towns = [f"rare {i}" if i % 17 == 0 else LEVELS[code] for i, code in enumerate(codes)]
    score = x + np.sin(3 * codes) + 0.2 * random.normal(size=260)
    return pl.DataFrame(
        {
            NAME: towns,
            NUMBER: np.where(np.arange(260) % 11 == 0, -999, x),
            "paid": ["yes" if value > 0.3 else "no" for value in score + random.normal(size=260)],
            "when": [datetime.date(2020, 1, 1) + datetime.timedelta(int(d)) for d in 7 * codes],
            "kind": np.array(["it's\\", "b\nc", 'd"'])[np.digitize(score, [-0.5, 0.5])],
            "amount": np.exp(score),
        }
    )


@pytest.fixture(scope="module")
def models(table):
    options = {"methods": ["linear"], "missing": ["-999", "NA"], "group": False, "order_by": False}
    with pytest.warns(SurefitWarning, match="cells as missing"):
        return surefit.fit(table, ["kind", "amount"], **options, **QUICK)


@pytest.fixture(scope="module")
def rows():
    respelt = [" NEW  york ", "newyork.", "ÉCOLE", "école", "7", "7.0", " A", "a\t", "IT'S"]
    towns = [*LEVELS, *respelt, "never seen", "rare 17", None, "", "  ", "NA", " NA ", "a", "a"]
    numbers, paid = [None, -999.0, np.inf, np.nan, 1e-300], ["TRUE", "0", " Yes", None, "maybe"]
    days = [None, datetime.date(1969, 12, 31), datetime.date(2020, 2, 29)]
    return pl.DataFrame(
        {
            NAME: towns,
            NUMBER: numbers + [0.5] * (len(towns) - 5),
            "paid": paid + ["no"] * (len(towns) - 5),
            "when": days + [datetime.date(2020, 1, 20)] * (len(towns) - 3),
        }
    )


@pytest.mark.parametrize("name", ["kind", "amount"])
def test_odd_names_levels_and_gaps_predict_alike(models, rows, name, target, postgres, tmp_path):
    assert_exports_alike(models[name], target, rows, tmp_path, postgres)


def test_kept_columns_stay_with_their_rows(models, rows, dialect, postgres, tmp_path):
    key, name = 'k"e\n\x01y', 'step_1"\n; --'
    keyed = pl.concat([rows[5:9]] * 2).with_columns(pl.Series(key, [3, 1, 1, None, 9, 8, 7, 3]))
    models.export(path := tmp_path / "m.sql", dialect=dialect, table=name, keep=[key], level=0.8)
    found = run_sql(path.read_text("utf-8"), dialect, keyed, name, postgres)
    chances = [f"kind_proba_{label}" for label in models["kind"].classes]
    assert list(found) == [key, "kind", *chances, "amount", "amount_low", "amount_high"]
    assert found[key] == keyed[key].to_list()
    assert found["kind"] == models["kind"].predict(keyed).tolist()
    ends = models["amount"].predict_interval(keyed, 0.8)
    np.testing.assert_allclose(np.transpose([found["amount_low"], found["amount_high"]]), ends)


def test_quantiles_and_exposure_are_inside(table, tmp_path):
    data = table.select("amount", x=pl.col(NUMBER).clip(-3), years=np.arange(260) % 3 + 0.5)
    model = surefit.fit(data, "amount", quantiles=[0.1, 0.4, 0.9], methods=["linear"], **QUICK)
    model.export(path := tmp_path / "m.sql", dialect="sqlite")
    found = run_sql(path.read_text("utf-8"), "sqlite", data[:9])
    quantiles = [found[f"quantile_{level}"] for level in model.quantiles]
    np.testing.assert_allclose(np.transpose(quantiles), model.predict_quantiles(data[:9]))

    counts = data.with_columns((pl.col("amount") * pl.col("years")).round())
    model = surefit.fit(counts, "amount", exposure="years", methods=["poisson"], **QUICK)
    model.export(path, dialect="sqlite")
    rows = pl.DataFrame({"x": [0.5] * 4, "years": [2.0, 0.5, 0.0, None]})
    found = run_sql(path.read_text("utf-8"), "sqlite", rows)
    assert found["prediction"] == pytest.approx([*model.predict(rows[:2]), None, None])


def test_duckdb_tells_apart_names_that_differ_in_case(tmp_path):
    pytest.importorskip("duckdb")
    first, second = np.random.default_rng(0).normal(size=(2, 100))
    data = pl.DataFrame({"a.B": first, "a.b": second, "y": first - 3 * second})
    model = surefit.fit(data, "y", methods=["linear"], **QUICK)
    for order in (["a.B", "a.b"], ["a.b", "a.B"]):
        assert_exports_alike(model, "duckdb", data[:5].select(order), tmp_path)
    with pytest.raises(SurefitError, match="SQLite cannot tell"):
        model.export(tmp_path / "m.sql", dialect="sqlite")


def test_no_rows_give_no_rows(models, rows, tmp_path):
    pytest.importorskip("onnxruntime", minversion="1.31")
    models["kind"].export(path := tmp_path / "m.onnx")
    found = run_onnx(path, models, rows[:0])
    assert {name: each.shape for name, each in found.items()} == {
        "prediction": (0, 1),
        "probabilities": (0, 3),
    }


def test_onnx_is_valid_and_standard(models, tmp_path):
    import onnx

    models.export(path := tmp_path / "m.ONNX")
    onnx.checker.check_model(written := onnx.load(path, format="protobuf"), full_check=True)
    assert {node.domain for node in written.graph.node} == {"", "ai.onnx.ml"}
    assert [each.name for each in written.graph.input] == list(models.columns)


def test_sqlite_names_a_column_that_is_absent(models, rows, tmp_path):
    models["kind"].export(path := tmp_path / "m.sql", dialect="sqlite")
    with pytest.raises(sqlite3.OperationalError, match="paid"):
        run_sql(path.read_text("utf-8"), "sqlite", rows.drop("paid"))


@pytest.mark.parametrize(
    ("file", "options", "message"),
    [
        ("m.txt", {}, "End it in .onnx or .sql"),
        ("m.sql", {"dialect": "postgresql"}, 'Did you mean "postgres"'),
        ("m.onnx", {"table": "t"}, 'Only a .sql file takes "table"'),
        ("m.sql", {"keep": ["Prediction"]}, "DuckDB cannot tell the columns"),
        ("m.sql", {"keep": "k" * 64, "dialect": "postgres"}, "would cut .* to 63 bytes"),
        ("m.sql", {"keep": list(map(str, range(2000))), "dialect": "sqlite"}, "2,000 columns"),
        ("m.sql", {"table": "a\0b"}, "cannot name"),
        ("m.sql", {"keep": [3]}, "as names"),
        ("m.sql", {"level": 90}, "level cannot be 90"),
    ],
)
def test_a_refusal_leaves_the_earlier_file(models, file, options, message, tmp_path):
    (path := tmp_path / file).write_text("earlier")
    with pytest.raises(SurefitError, match=message):
        models["amount"].export(path, **options)
    assert [each.read_text() for each in tmp_path.iterdir()] == ["earlier"]


def test_the_command_writes_what_the_method_does(models, tmp_path):
    models.save(saved := tmp_path / "m.surefit")
    flags = ["-t", "amount", "--dialect", "sqlite", "--schema", "s.1", "--keep", "id,day"]
    result = CliRunner().invoke(main, ["export", str(saved), "-o", str(tmp_path / "a.sql"), *flags])
    assert result.exit_code == 0, result.exception
    models["amount"].export(tmp_path / "b.sql", dialect="sqlite", schema="s.1", keep=["id", "day"])
    written = (tmp_path / "a.sql").read_text("utf-8")
    assert written == (tmp_path / "b.sql").read_text("utf-8")
    assert f'FROM {quote("s.1")}."data"' in written


def test_fitting_for_export_leaves_out_what_would_be_refused(table, tmp_path):
    notes = [f"the {word} parcel came on day {i}" for i, word in enumerate(table["paid"])]
    data = table.select(NUMBER, "amount", note=pl.Series(notes))
    options = {"methods": ["linear"], "types": {"note": "text"}, **QUICK}
    with pytest.raises(SurefitError, match=r'"note" is of the type text.*export="onnx"'):
        surefit.fit(data, "amount", **options).export(tmp_path / "m.onnx")
    with pytest.warns(SurefitWarning, match='"note" .* was left out'):
        model = surefit.fit(data, "amount", export="onnx", **options)
    assert list(model.columns) == [NUMBER]
    model.export(tmp_path / "m.onnx")
    with pytest.raises(SurefitError, match='"loess" cannot be exported'):
        surefit.fit(data.drop("note"), "amount", methods=["loess"], export="sql", **QUICK)


def test_coded_moments_are_exported(target, postgres, tmp_path):
    random = np.random.default_rng(0)
    which, start = random.integers(30, size=400), datetime.datetime(2021, 3, 4)
    when = [start + datetime.timedelta(seconds=7919 * int(each)) for each in which]
    table = pl.DataFrame({"when": when, "y": random.normal(size=30)[which]})
    model = surefit.fit(table, "y", methods={"linear": {"codes": True}}, order_by=False, **QUICK)
    assert "when: mean target" in model.coefficients["term"].to_list()
    assert_exports_alike(model, target, table.drop("y")[:40], tmp_path, postgres)
