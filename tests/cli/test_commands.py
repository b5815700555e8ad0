import json
import subprocess
import sys

import polars as pl
import pytest
from click.testing import CliRunner
from made_tables import made_table

import surefit
from surefit._models.registry import METHOD_NAMES
from surefit.cli.main import COMMANDS, main


def run(*words):
    return CliRunner().invoke(main, list(map(str, words)), catch_exceptions=False)


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    made_table().write_csv("loans.csv")
    return tmp_path


def test_fit_show_predict_and_evaluate_agree(folder):
    costs = '{"yes": 4, "no": 1}'
    fitted = run("fit", "loans.csv", "--target", "y", "--trials", 1, "--costs", costs, "--json")
    assert fitted.exit_code == 0
    assert "Saved loans.surefit" in fitted.stderr
    assert "0 of 1 tried" in fitted.stderr or "1 of 1 tried" in fitted.stderr
    content = json.loads(fitted.stdout)
    assert {"task", "target", "risk", "risks", "leaderboard", "findings"} <= content.keys()
    assert (content["risk"]["metric"], content["threshold"]) == ("cost", pytest.approx(0.2))
    assert json.loads(run("show", "loans.surefit", "--json").stdout) == content

    model = surefit.load("loans.surefit")
    run("predict", "loans.surefit", "loans.csv", "-o", "out.csv", "--proba")
    written = pl.read_csv("out.csv")
    assert written.columns == ["prediction", "proba_no", "proba_yes"]
    assert written["prediction"].to_list() == model.predict("loans.csv").tolist()

    made_table()[model.test_rows].write_csv("test.csv")
    again = json.loads(run("evaluate", "loans.surefit", "test.csv", "--json").stdout)
    assert again["cost"]["estimate"] == pytest.approx(content["risk"]["estimate"])
    assert "exact" in run("evaluate", "loans.surefit", "test.csv").stdout


def test_the_summary_says_what_was_chosen_and_how_good_it_is(folder):
    printed = run("fit", "loans.csv", "--target", "y", "--methods", "linear", "--trials", 1).stdout
    error = surefit.load("loans.surefit").risks["error"]
    assert printed.startswith('loans.csv: 300 rows, 5 columns; predicting "y" (2 classes; "yes" is')
    assert f"{error.estimate:.1%} on 60 rows that played no part in any choice" in printed
    assert f"95% interval {error.low:.1%} to {error.high:.1%} (exact)" in printed
    assert "(intercept)" in run("show", "loans.surefit").stdout


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("fit absent.csv --target y", "absent.csv"),
        ("fit loans.csv --target colr", 'Did you mean "colour"'),
        ("fit loans.csv --target y --choose bets", 'Did you mean "best"'),
        ("fit loans.csv --target y -o nowhere/model.surefit", "nowhere"),
        ("fit loans.csv --target y --report nowhere/report.html", "nowhere"),
        ("fit loans.csv --target y -o loans.csv", "would overwrite"),
        ("inspect loans.csv --report ./loans.csv", "would overwrite"),
        ("compare loans.csv --target y --methods linear,knn --report loans.csv", "would overwrite"),
        ("show loans.csv", "not a surefit model"),
        ("methods lightbgm", 'Did you mean "lightgbm"'),
        ("fitt", 'Did you mean "fit"'),
    ],
)
def test_bad_input_exits_with_2_and_writes_nothing(folder, words, message):
    result = run(*words.split())
    assert (result.exit_code, result.stdout) == (2, "")
    assert message in result.stderr
    assert [path.name for path in folder.iterdir()] == ["loans.csv"]


def test_methods_lists_them_all():
    assert [method["name"] for method in json.loads(run("methods", "--json").stdout)] == [
        *METHOD_NAMES
    ]
    assert "One fit scores many values" in run("methods", "lightgbm").stdout


def test_help_loads_no_numerical_library():
    script = f"""
import sys
from surefit.cli.main import main
for words in [[], *([name] for name in {list(COMMANDS)})]:
    main([*words, "--help"], standalone_mode=False)
sys.exit(" ".join({{"numpy", "polars", "sklearn"}} & set(sys.modules)) or 0)
"""
    result = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert (result.returncode, result.stderr) == (0, "")
