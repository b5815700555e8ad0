import json

import numpy as np
import polars as pl
import pytest
from click.testing import CliRunner
from report_pages import DOLLARS, MARKUP, Page, awkward_table, skip_drawing

import surefit
from surefit.cli.describing import inspect_command

pytestmark = pytest.mark.filterwarnings("ignore::surefit.SurefitWarning")


def test_the_command_prints_json_and_writes_a_report(tmp_path):
    table = awkward_table()
    table["y"][:4] = [None] * 4
    pl.DataFrame(table).write_csv(data := tmp_path / "t.csv")
    flags = ["--target", "y", "--ignore", "noise,y", "--json", "--report", str(tmp_path / "r.html")]
    result = CliRunner().invoke(inspect_command, [str(data), *flags])
    found = json.loads(result.stdout, parse_constant=pytest.fail)
    first, _, category = found["columns"]
    assert (found["rows"], found["task"], first["name"]) == (300, "classification", MARKUP)
    assert first["median"] == pytest.approx(np.median(table[MARKUP][4:]))
    assert category["levels"]["$a$"] == pytest.approx(table[DOLLARS][4:].count("$a$") / 296)
    assert "missing in 4 rows" in found["findings"][0]["message"]
    page = Page(tmp_path / "r.html")
    assert "No cluster structure" in page.text and DOLLARS in page.drawn


def test_the_text_shows_names_as_typed():
    text = str(surefit.inspect(awkward_table(), "y"))
    assert MARKUP in text and DOLLARS in text and "</svg>" in text
    assert text.endswith("Findings: none")


@pytest.mark.parametrize("table", [{"a": [1, 1, 1]}, {"a": [1.5]}, {"a": [1, 2, np.inf] * 9}])
def test_a_table_with_little_in_it(table, tmp_path):
    inspection = surefit.inspect(table)
    inspection.report(tmp_path / "r.html")
    assert ("A map needs" if len(table["a"]) < 20 else "No cluster") in Page(
        tmp_path / "r.html"
    ).text
    assert json.loads(json.dumps(inspection.to_dict(), allow_nan=False))["rows"] == len(table["a"])


def test_an_unknown_column_is_refused():
    with pytest.raises(surefit.SurefitError, match='Did you mean "noise"'):
        surefit.inspect(awkward_table(), "y", group="nose")


def test_planted_clusters_are_counted_and_described(tmp_path, monkeypatch):
    skip_drawing(monkeypatch)
    truth = np.repeat([0, 1, 2], [90, 60, 30])
    centres = np.array([[0, 0, 0], [12, 0, 0], [0, 12, 12]])
    values = centres[truth] + np.random.default_rng(0).normal(size=(180, 3))
    surefit.inspect(pl.DataFrame(values, list("abc"))).report(tmp_path / "r.html")
    text = Page(tmp_path / "r.html").text
    assert "3 clusters" in text and "33.3%" in text and "high a" in text


@pytest.mark.parametrize(
    ("file", "target", "expected"),
    [
        ("parkinsons_telemonitoring.csv.gz", "total_UPDRS", {"subject#", "test_time"}),
        ("bike_sharing.csv.gz", "cnt", {"dteday"}),
        ("california_housing.csv.gz", "median_house_value", set()),
        ("ames_housing.csv.gz", "SalePrice", set()),
        ("diamonds.csv.gz", "price", set()),
        ("iris.csv", "Species", set()),
    ],
)
def test_real_tables_raise_only_true_alarms(shared_data, file, target, expected):
    findings = surefit.inspect(shared_data / file, target).findings
    kinds = ("leak", "group", "time", "misspelling")
    assert {finding.column for finding in findings if finding.kind in kinds} == expected
