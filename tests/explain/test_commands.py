import json

import polars as pl
import pytest
from click.testing import CliRunner
from explained_models import ODD_LEVEL, ODD_NAME, known_model, known_table

from surefit.cli.main import main

NEW = known_table("binary", 300, seed=1)
# A row whose class hangs on its category.
BORDERLINE = ((0.3 * (NEW["big"] - 100) + 1.2 * NEW["small"]) + 0.5).abs().arg_min()


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    known_model("binary", "linear").save("m.surefit")
    NEW.write_csv("new.csv")
    return lambda *words, **more: CliRunner().invoke(
        main, [words[0], "m.surefit", *words[1:]], **more
    )


@pytest.mark.parametrize(
    ("words", "key"),
    [
        ((), "importance"),
        (("new.csv", "--importance"), "importance"),
        (("--dependence", ODD_NAME), "dependence"),
        (("new.csv",), "contributions"),
        (
            ("new.csv", "--what-if", "--rows", str(BORDERLINE), "--fixed", "big,small"),
            "alternatives",
        ),
    ],
)
def test_explain_prints_names_as_typed_and_says_what_it_describes(run, words, key):
    result = run("explain", *words)
    assert result.exit_code == 0, result.output
    assert ODD_NAME in result.stdout
    assert "not causes" in result.stdout
    assert json.loads(run("explain", *words, "--json").stdout)[key]


def test_explain_picks_rows(run):
    printed = run("explain", "new.csv").stdout
    assert "first 10 of 300 rows" in printed
    assert ODD_LEVEL in printed
    parts = json.loads(run("explain", "new.csv", "--rows", "7,20-21", "--json").stdout)[
        "contributions"
    ]
    values = {part["row"]: float(part["value"]) for part in parts if part["column"] == "big"}
    assert values == pytest.approx({row: NEW["big"][row] for row in (7, 20, 21)})


@pytest.mark.parametrize(
    "words",
    [
        ("new.csv", "--rows", "300"),
        ("new.csv", "--rows", "first"),
        ("new.csv", "--what-if"),
        ("new.csv", "--fixed", "big"),
        ("--rows", "1"),
        ("--importance", "--dependence", "big"),
        ("absent.csv",),
    ],
)
def test_explain_refuses_bad_requests(run, words):
    result = run("explain", *words)
    assert (result.exit_code, result.stdout) == (2, "")
    assert result.stderr.startswith("Error: ")


def test_monitor_exits_by_what_it_found(run):
    new = NEW
    drifted = new.with_columns(pl.col("noise") + 2)
    worse = drifted.with_columns(pl.col("y").reverse())
    for status, rows in (
        (0, new),
        (0, new.drop("y")),
        (4, drifted),
        (4, drifted.drop("y")),
        (3, worse),
    ):
        result = run("monitor", "-", "--json", input=rows.write_csv())
        assert result.exit_code == status, result.output
        assert json.loads(result.stdout)["drifted"] == (["noise"] if status else [])
    assert [run("monitor", "new.csv", "--state", "s.json").exit_code for _ in range(2)] == [0, 2]
