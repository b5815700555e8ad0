import datetime
import json
import subprocess
import sys
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from table_samples import columns_of, customers, file_of, warned

import surefit
from surefit import SurefitError
from surefit._io.frames import fingerprint
from surefit._io.read_log import ReadLog
from surefit._io.sources import open_source
from surefit._options.groups import ReadOptions
from surefit._schema.new_rows import read_rows
from surefit._schema.table import find_column

# More rows than the quick way for small tables takes.
TABLE = customers(70)
PANDAS = pd.DataFrame(TABLE.to_dict(as_series=False))
FORMS = {
    "polars": TABLE,
    "lazy": TABLE.lazy(),
    "polars categorical": TABLE.cast({pl.String: pl.Categorical}),
    "pandas": PANDAS,
    "objects": PANDAS.astype(object),
    "nullable": PANDAS.convert_dtypes(),
    "arrow-backed": TABLE.to_pandas(use_pyarrow_extension_array=True),
    "categorical": PANDAS.astype(dict.fromkeys(["city", "zip", "member", "label"], "category")),
    "odd index": PANDAS.set_index([[7] * len(PANDAS), list(range(len(PANDAS), 0, -1))]),
    "named index": PANDAS.set_index("city"),
    "named levels": PANDAS.set_index(["city", "zip", "joined"]),
    "index and column": PANDAS.set_index("seen", drop=False),
    "zoned": PANDAS.assign(seen=PANDAS.seen.dt.tz_localize("UTC").dt.tz_convert("Asia/Tokyo")),
    "read by pandas": pd.read_csv(file_of(TABLE.write_csv()), dtype={"zip": str}),
    "arrow": TABLE.to_arrow(),
    "dicts": TABLE.to_dicts(),
    "dicts from pandas": PANDAS.to_dict("records"),
    "lists": TABLE.to_dict(as_series=False),
    "arrays": {series.name: series.to_numpy() for series in TABLE},
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_is_the_same_table_as_the_file(form):
    columns = columns_of(file_of(TABLE.write_csv()))
    assert fingerprint(surefit.read(FORMS[form])) == fingerprint(TABLE)
    assert columns_of(FORMS[form]) == columns
    expected = read_rows(file_of(TABLE.write_csv()), columns).rows.values
    np.testing.assert_array_equal(read_rows(FORMS[form], columns).rows.values, expected)


@pytest.mark.parametrize("name", [None, "day"])
def test_an_index_of_dates_is_a_column(tmp_path, name):
    days = pd.date_range("2024-01-01", periods=40, name=name)
    frame = pd.DataFrame({"x": np.arange(40) % 7}, index=days)
    frame.to_parquet(tmp_path / "t.parquet")
    columns = columns_of(frame)
    assert {column.name: column.kind for column in columns} == {
        name or "index": "date",
        "x": "number",
    }
    expected = read_rows(frame.reset_index(), columns).rows.values
    for source in (frame, frame[:1], frame.to_period(), tmp_path / "t.parquet"):
        rows = read_rows(source, columns).rows.values
        np.testing.assert_array_equal(rows, expected[: len(rows)])


def test_lists_arrive_whole(tmp_path):
    lists = {"tags": [["a, b", 'c"'], [], None], "vector": [[0.1, 2.5], [1e-20, 4.0], [5.0, 6.0]]}
    frame = pl.DataFrame(lists)
    frame.write_parquet(tmp_path / "t.parquet")
    frame.write_ndjson(tmp_path / "t.jsonl")
    fixed = frame.cast({"vector": pl.Array(pl.Float64, 2)})
    for source in (lists, fixed, frame.to_pandas(), *tmp_path.iterdir()):
        with open_source(source, ReadOptions(), ReadLog("")) as chunks:
            cells = next(chunks.frames).to_dict(as_series=False)
        assert {k: [c and json.loads(c) for c in column] for k, column in cells.items()} == lists


def test_pandas_without_pyarrow():
    code = """
import sys; sys.modules["pyarrow"] = None
import pandas as pd, surefit
frame = pd.DataFrame({"a": ["x", None], "b": pd.array([1, None]), "c": pd.Categorical(["u", "v"])})
assert surefit.read(frame).rows() == [("x", 1, "u"), (None, None, "v")]
"""
    subprocess.run([sys.executable, "-c", code], check=True)


def test_awkward_names():
    names = ["a[0]<1:,", "größe", "größe", 7, ("x", 1), None, " padded ", "*", "^a.*$"]
    frame = pd.DataFrame(np.arange(27).reshape(3, 9) ** 2)
    frame.columns = pd.Index(names, dtype=object, tupleize_cols=False)
    columns = columns_of(frame)
    expected = ["a[0]<1:,", "größe", "größe_2", "7", "('x', 1)", "column_6", "padded", "*"]
    assert [column.name for column in columns] == [*expected, "^a.*$_"]
    np.testing.assert_array_equal(
        warned(read_rows, frame, columns)[0].rows.values, frame.to_numpy()
    )
    assert find_column(7, expected, "the target") == "7"


def test_names_that_look_like_patterns_hold_any_type():
    days = [f"2024-01-{day:02}" for day in range(1, 29)] * 2
    table = {"^day$": days, "^kind$": [" a", "b"] * 28, "^y$": ["no", "yes"] * 28}
    model, _ = warned(surefit.fit, table, "^y$", methods=["linear"], trials=1)
    assert model.predict(table).tolist() == table["^y$"]


def test_names_match_despite_case_only_when_that_is_unambiguous():
    assert find_column("Skew", ["skew", "Skew"], "the target") == "Skew"
    with pytest.raises(SurefitError, match='could be "skew", "Skew"'):
        find_column("SKEW", ["skew", "Skew"], "the target")
    with pytest.raises(SurefitError, match='Did you mean "price"'):
        find_column("prise", ["price", "area"], "the target")


def test_unusual_values():
    frame = surefit.read(
        {
            "decimal": [Decimal("0.1"), None],
            "mixed": [1, "x"],
            "span": [datetime.timedelta(minutes=2), pd.NaT],
            "huge": [2**70, 1],
            "scalars": [np.float32(0.5), np.int8(2)],
            "masked": np.ma.array([1.0, 2.0], mask=[False, True]),
            "arrow": pa.array([Decimal("0.3"), None]),
        }
    )
    assert frame.rows() == [
        (0.1, "1", 120.0, str(2**70), 0.5, 1.0, 0.3),
        (None, "x", None, "1", 2.0, None, None),
    ]


def test_float_columns_are_not_copied_and_the_source_is_not_changed():
    values = np.random.default_rng(0).normal(size=1000)
    for source in (
        {"x": values},
        pl.DataFrame({"x": values}),
        pd.DataFrame({"x": values}, copy=False),
    ):
        assert np.shares_memory(surefit.read(source)["x"].to_numpy(), values)
    values[0] = 7
    assert warned(surefit.read, {"x": values}, missing="7")[0]["x"][0] is None
    assert values[0] == 7


@pytest.mark.parametrize(
    ("source", "message"),
    [
        (5, "cannot be int"),
        (np.zeros(3), "two dimensions"),
        ({"a": [1, 2], "b": [1]}, "differ in length"),
        ({"a": [1], "b": [1], "c": 1}, "a single value"),
        ([1, 2], "must be a dict"),
    ],
)
def test_what_is_not_a_table(source, message):
    with pytest.raises(SurefitError, match=message):
        surefit.read(source)


def test_fingerprint_is_fixed_for_ever_and_sees_every_change():
    frame = pl.DataFrame({"a": [1, None], "b": ["x", "yz"]})
    assert fingerprint(frame) == "db1f5fc839f004eb33c798398ccaab5c"
    changed = [
        frame.reverse(),
        frame.rename({"a": "c"}),
        frame.fill_null(0),
        frame.with_columns(b=pl.Series(["xy", "z"])),
    ]
    assert len({fingerprint(other) for other in [frame, *changed]}) == 5
