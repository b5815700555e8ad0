import datetime
import json

import numpy as np
import polars as pl
import pytest
from table_samples import customers, file_of, warned

from surefit import SurefitError
from surefit._schema.columns import UNSEEN
from surefit._schema.encoding import to_frame, to_rows
from surefit._schema.kinds import infer_columns
from surefit._schema.table import load_table
from surefit._schema.targets import class_code, encode_target, infer_target, labels_of
from surefit._storage import codec

N = 100
RNG = np.random.default_rng(0)


def role(name, values, **types):
    table = load_table({name: values, "other": np.sin(np.arange(N))}, types=types)
    columns, notes = infer_columns(table, [name, "other"], np.arange(N)[::-2], types)
    return (notes or columns)[0].kind


@pytest.mark.parametrize(
    ("name", "values", "expected"),
    [
        ("PassengerId", RNG.permutation(N) * 7, "identifier"),
        ("order_no", RNG.permutation(N) * 1.0, "identifier"),
        ("zeile", np.arange(1, N + 1), "identifier"),
        ("", np.arange(N), "identifier"),
        ("token", [f"C-{i:05}" for i in range(N)], "identifier"),
        ("store_id", np.arange(N) % 7, "number"),
        ("salary", np.sort(RNG.permutation(10**5)[:N]), "number"),
        ("number_of_visitors", RNG.permutation(N), "number"),
        ("reynolds_number", RNG.permutation(10**6)[:N], "number"),
        ("acid", RNG.permutation(N), "number"),
        ("id", RNG.normal(size=N), "number"),
        ("year", np.arange(1900, 1900 + N), "number"),
        ("x", np.arange(N), "number"),
        ("day", [datetime.date(2024, 1, 1) + datetime.timedelta(i) for i in range(N)], "date"),
        ("name", [f"Smith{i}, Mr. John" for i in range(N)], "text"),
        ("review", [f"这个产品非常好用{i}" for i in range(N)], "text"),
        (
            "plan",
            ["pay by the month, no contract", "pay by the year", "free"] * 33 + [None],
            "category",
        ),
        ("flag", [1, 1, None, None] * 25, "number"),
        ("same", [3.5] * N, "constant"),
        ("void", [None] * N, "empty"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_roles(name, values, expected):
    assert role(name or "column_1", values) == expected


def test_a_given_type_keeps_an_identifier():
    assert role("id", np.arange(N), id="number") == "number"
    assert role("code", np.arange(N) % 3, code="category") == "category"


def test_image_paths_start_from_the_files_folder(tmp_path):
    names = [f"{i}.PNG" for i in range(12)]
    for name in names:
        (tmp_path / name).touch()
    pl.DataFrame({"photo": names, "y": range(12)}).write_csv(tmp_path / "t.csv")
    table = load_table(tmp_path / "t.csv")
    columns, _ = infer_columns(table, ["photo"], None)
    assert columns[0].kind == "image"
    assert to_rows(table, columns).texts["photo"][0] == str(tmp_path / "0.PNG")


def test_only_training_rows_count():
    table = load_table({"c": ["b", "a", "z"], "late": [1, 1, 2]})
    columns, notes = infer_columns(table, ["c", "late"], np.array([0, 1]))
    assert columns[0].levels == ("a", "b") and notes[0].kind == "constant"
    assert to_rows(table, columns, np.array([2, 0])).values.tolist() == [[UNSEEN], [1]]


def test_rows_turn_back_into_a_frame_and_columns_can_be_stored():
    table = load_table(customers().drop("member"))
    columns, _ = infer_columns(table, table.frame.columns, None)
    again = to_frame(to_rows(table, columns), columns)
    assert again.cast(table.frame.schema).equals(table.frame)
    assert codec.decode(*codec.encode(columns)) == columns


def target(values, name="y", task=None):
    return infer_target(warned(load_table, {name: values}, verbatim=[name])[0], name, task)


@pytest.mark.parametrize(
    ("values", "classes"),
    [
        (["yes", "no", None], ("no", "yes")),
        ([True, False], (False, True)),
        (["10", "2", "1"] * 2, ("1", "10", "2")),
        ([1.0, 0.0, np.nan], (0.0, 1.0)),
        (["01", "02"], ("01", "02")),
        (["1", "2"] * 40 + ["3+"], ("1", "2", "3+")),
        (["36 months", "60 months"] * 5, ("36 months", "60 months")),
        (list(range(26)) * 10, tuple(range(26))),
        (
            pl.Series(list(map(str, range(12))) * 2, dtype=pl.Categorical),
            tuple(sorted(map(str, range(12)))),
        ),
        ([1.5, 2.5, 3.0] * 9, ()),
        ([3, 9, 4, 7, 12], ()),
        (np.repeat([3, 4, 5, 6, 7, 8], [3, 20, 90, 80, 20, 4]), ()),
        ([f"${i}" for i in range(20)], ()),
    ],
    ids=lambda _: "",
)
def test_task_and_classes(values, classes):
    found = target(values)
    assert repr(found.classes) == repr(classes) and found.reason


def test_labels_come_back_as_they_came():
    for values in (["b", "a", None], [True, False, None], [7, 3, None]):
        found = target(values)
        codes = encode_target(pl.Series(values), found)
        np.testing.assert_array_equal(codes, [1, 0, np.nan])
        assert repr(labels_of(found, codes[:2]).tolist()) == repr(values[:2])
    table = load_table(file_of("y,x\nTRUE,1\nFALSE,2\n"), verbatim=["y"])
    assert infer_target(table, "y").written == ("FALSE", "TRUE")


def test_a_class_is_found_by_value_or_by_text():
    assert class_code(target([0, 1]), "1.0", "positive") == 1
    assert class_code(target([True, False]), "True", "positive") == 1
    assert class_code(target(["1", "a"]), 1, "positive") == 0
    with pytest.raises(SurefitError, match='Did you mean "good"'):
        class_code(target(["good", "bad"]), "god", "positive")


@pytest.mark.parametrize(
    ("values", "task", "message"),
    [
        ([1, 1, None], None, "only one value"),
        ([None, None], None, "is empty"),
        (["a", "b", "c"], "regression", "Regression needs numbers"),
        ([f"w{i}" for i in range(50)], None, "hardly any is seen twice"),
        (list(range(1001)) * 2, "classification", "the limit is 1,000"),
        ([datetime.date(2024, 1, d) for d in (1, 2, 3)], None, "holds dates"),
    ],
    ids=lambda _: "",
)
def test_targets_that_cannot_be_learnt(values, task, message):
    with pytest.raises(SurefitError, match=message):
        target(values, task=task)


def test_classes_spelt_alike_are_reported():
    assert '"Good", "good"' in warned(target, ["good", "Good", "bad"])[1]


def test_every_real_data_set(shared_data):
    kinds = {}
    for entry in json.loads((shared_data / "datasets.json").read_text()):
        table, said = warned(load_table, shared_data / entry["file"], verbatim=[entry["target"]])
        assert table.frame.shape == (entry["rows"], entry["columns"]) and not said
        assert (infer_target(table, entry["target"]).task == "regression") == (
            entry["task"] == "regression"
        )
        columns, notes = infer_columns(table, table.frame.columns, None)
        assert {note.kind for note in notes} <= {"constant"}
        kinds |= {(entry["name"], column.name): column for column in columns}
    assert kinds["titanic", "Name"].kind == kinds["sms_spam", "text"].kind == "text"
    assert kinds["bike_sharing", "dteday"].kind == "date"
    assert "None" in kinds["ames_housing", "Mas Vnr Type"].levels
    assert "020" in kinds["ames_housing", "MS SubClass"].levels


def test_a_wide_file_in_many_chunks_reads_as_its_columns_do_alone(monkeypatch):
    monkeypatch.setattr("surefit._io.decoding.BLOCK_BYTES", 200)
    forms = [
        ["1", "2", "3"],
        ["1.5", "NaN", ""],
        ["4", "5", "06"],
        ["7", "NA", "8.5"],
        ["9", "", "a"],
    ]
    table = pl.DataFrame({f"c{j}": forms[j % 5] * 5 for j in range(100)})
    found = warned(load_table, file_of(table.write_csv()))[0].frame
    alone = [warned(load_table, table.select(name))[0].frame for name in table.columns[:5]]
    assert all(found[:, j].equals(alone[j % 5][:, 0], check_dtypes=True) for j in range(100))


@pytest.mark.parametrize(("rows_each", "kind"), [(3, "text"), (10, "category")])
def test_names_that_would_mostly_be_pooled_are_text(rows_each, kind):
    names = [f"College of Town{i}" for i in range(200)] * rows_each
    assert infer_columns(load_table({"name": names}), ["name"], None, fewest=5)[0][0].kind == kind
