"""Values that one row has are planted in a table, and sought in the model file and the report."""

import re
import zipfile
from datetime import date, timedelta

import numpy as np
import polars as pl
import pytest
from report_pages import skip_drawing

import surefit
from surefit._models.registry import METHOD_NAMES, get_method

pytestmark = pytest.mark.filterwarnings("ignore::surefit.SurefitWarning")

ROWS = 240
SMALL = {
    "lightgbm": {"rounds": 15},
    "xgboost": {"rounds": 15},
    "catboost": {"rounds": 15},
    "adaboost": {"rounds": 5},
    "bagging": {"trees": 5},
    "random_forest": {"trees": 5},
    "extra_trees": {"trees": 5},
}
# `convnet` needs images.
CASES = [
    # A number as the target has more to give away than a class.
    ("regression" if "regression" in get_method(name).tasks else "binary", name)
    for name in METHOD_NAMES
    if name != "convnet"
]


def planted_table(task):
    """The table, its strings that under five rows share, and its numbers that one row has."""
    rng = np.random.default_rng(0)
    income, dose = 40_000 * rng.lognormal(size=ROWS), rng.normal(50, 9, ROWS)
    income[::40], dose[7::40] = 9e6 * (1 + rng.random(6)), -400 * (1 + rng.random(6))
    tags = ["".join(rng.choice(list("bcdfghjkqvwxz"), 9)) for _ in range(4 * ROWS)]
    ids, names, words, strays = np.reshape(tags, (4, ROWS)).tolist()
    towns = [names[row // 4] if row < 60 else ("Leeds", "York")[row % 2] for row in range(ROWS)]
    is_late = rng.random(ROWS) < 0.5
    y = 3000 * np.exp(np.tanh(dose / 9 - 5.5) + is_late + rng.normal(0, 0.3, ROWS))
    table = {
        "id": ids,
        "town": towns,
        "note": [
            f"the parcel was {'late ' * int(is_late[i])}for {words[i // 2]}" for i in range(ROWS)
        ],
        "income": income,
        "dose": dose,
        "age": [strays[row] if row in (3, 9) else str(20 + row % 9) for row in range(ROWS)],
        "day": [date(2020, 1, 1) + timedelta(int(day)) for day in rng.integers(0, 30, ROWS)],
        "y": y if task == "regression" else np.where(y > np.median(y), "yes", "no"),
    }
    numbers = np.concatenate([income, dose, y])
    return pl.DataFrame(table), tags, numbers


def found_in(path, strings, numbers):
    """The planted values in any member of a model file, or in a page: as text, or in binary."""
    if path.suffix == ".html":
        members = [path.read_bytes()]
    else:
        with zipfile.ZipFile(path) as archive:
            members = [archive.read(name) for name in archive.namelist()]
    found = set()
    for member in members:
        text = member.decode("latin-1").lower()
        found |= set(strings) & set(re.findall(r"(?=([a-z]{9}))", text))
        written = re.findall(r"-?\d[\d,]*\.\d{5,}(?:e[-+]?\d+)?|\d{1,3}(?:,\d{3}){2}", text)
        written = np.array([float(number.replace(",", "")) for number in written])
        whole = member[: len(member) // 8 * 8]
        for stored in (written, np.frombuffer(whole, "<f8"), np.frombuffer(whole, "<f4")):
            with np.errstate(invalid="ignore"):
                is_there = np.isin(numbers, stored) | np.isin(numbers.astype("f4"), stored)
            found |= set(numbers[is_there].tolist())
        found |= set(numbers[np.isin(numbers.round(5), written.round(5))].tolist())
        found |= set(numbers[(numbers > 1e6) & np.isin(np.rint(numbers), written)].tolist())
    return found


def fitted(task, folder, **options):
    table, strings, numbers = planted_table(task)
    options = {"trials": 1, "folds": 2, "jobs": 1, "types": {"note": "text"}} | options
    model = surefit.fit(table, "y", **options)
    model.save(folder / "m.surefit")
    return model, strings, numbers


@pytest.mark.parametrize(("task", "name"), CASES)
def test_no_method_leaves_a_planted_value_in_the_file(task, name, tmp_path):
    if name in ("catboost", "xgboost"):
        pytest.importorskip(name)
    settings = {"centres": True} if get_method(name).holds_rows else SMALL.get(name, {})
    model, strings, numbers = fitted(task, tmp_path, methods={name: settings}, choose="best")
    assert found_in(tmp_path / "m.surefit", strings, numbers) == set()
    assert not model.to_dict()["holds_rows"]


@pytest.mark.parametrize(
    ("task", "options"),
    [
        ("regression", {"trials": 3}),
        ("regression", {"methods": ["tree"], "metric": "mae", "weight": "income"}),
        ("regression", {"methods": ["linear"], "protocol": "refit", "order_by": "dose"}),
        ("binary", {"methods": ["linear"], "group": "town"}),
    ],
)
def test_a_loaded_model_explains_itself_and_its_report_has_none(task, options, tmp_path):
    _, strings, numbers = fitted(task, tmp_path, **options)
    model, table = surefit.load(tmp_path / "m.surefit"), planted_table(task)[0]
    assert found_in(tmp_path / "m.surefit", strings, numbers) == set()
    # Drawing is slow, and one report shows numbers, dates, levels and rules.
    if "weight" in options:
        model.report(tmp_path / "r.html")
        assert found_in(tmp_path / "r.html", strings, numbers) == set()
    assert model.importance()["column"][0] in ("note", "dose")
    assert model.partial_dependence("dose").height > 10
    assert model.explain(table[:2]).height == 2 * len(model.columns)
    assert model.monitor(table).drifted == []


def test_the_search_finds_what_keep_rows_keeps(tmp_path, monkeypatch):
    skip_drawing(monkeypatch)
    model, strings, numbers = fitted("regression", tmp_path, methods=["linear"], keep_rows=True)
    model.report(tmp_path / "r.html")
    found = found_in(tmp_path / "m.surefit", strings, numbers)
    assert found >= set(numbers.tolist()) and len(found & set(strings)) > ROWS / 2
    assert {type(value) for value in found_in(tmp_path / "r.html", strings, numbers)} == {
        str,
        float,
    }
    assert model.to_dict()["holds_rows"]
