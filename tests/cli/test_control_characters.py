"""A table's own text cannot steer the terminal that shows it."""

import re
import sys

import numpy as np
import polars as pl
import pytest
from click.testing import CliRunner

import surefit
from surefit._api.prediction_table import for_terminal
from surefit.cli.main import COMMANDS, main

pytestmark = pytest.mark.filterwarnings("ignore::surefit.SurefitWarning")
ESCAPE = "\x1b]0;t\x07\x9b\u202e"
CONTROL = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202e]")
# Windows allows no control character in a file's name.
DATA = "rows.csv" if sys.platform == "win32" else f"rows{ESCAPE}.csv"
KIND, YES = f"kind{ESCAPE}x", f"yes{ESCAPE}!"


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    path, rng = tmp_path_factory.mktemp("escapes"), np.random.default_rng(0)
    x, kind = rng.normal(size=200), rng.choice(["a", f"b{ESCAPE}b"], 200)
    y = np.where(x + 2 * (kind == "a") + rng.normal(size=200) > 1, YES, "no")
    pl.DataFrame({"x": x, KIND: kind, f"same{ESCAPE}x": 1, "y": y}).write_csv(path / DATA)
    surefit.fit(path / DATA, "y", methods=["tree"], trials=1, jobs=1).save(path / "m.surefit")
    return path


@pytest.mark.parametrize(
    "command",
    [
        f"fit {DATA} -t y --methods linear --trials 1 --jobs 1",
        "show m.surefit",
        "show m.surefit --cutoffs",
        "explain m.surefit",
        f"explain m.surefit --dependence {KIND}",
        f"explain m.surefit {DATA}",
        f"explain m.surefit {DATA} --rows 0 --what-if",
        f"evaluate m.surefit {DATA}",
        f"evaluate m.surefit {DATA} --by {KIND}",
        f"inspect {DATA} -t y",
        f"inspect {DATA} -t absent",
    ],
    ids=lambda command: CONTROL.sub("", command),
)
def test_commands_write_them_out(command, folder, monkeypatch):
    monkeypatch.chdir(folder)
    result = CliRunner().invoke(main, command.split(" "), color=True, catch_exceptions=False)
    assert result.exit_code == (2 if "absent" in command else 0), result.output
    assert not CONTROL.search(result.output) and r"\x1b]0;t\x07" in result.output


def test_so_do_results_errors_and_the_report(folder):
    model, rows = surefit.load(folder / "m.surefit"), surefit.read(folder / DATA)
    model.report(folder / "m.html")
    with pytest.raises(surefit.SurefitError) as error:
        model.predict({"x": 1})
    with pytest.warns(surefit.SurefitWarning) as warned:
        groups = model.evaluate_by(folder / DATA, KIND)
    drifted = model.monitor(rows.with_columns(pl.lit(f"c{ESCAPE}c").alias(KIND)))
    shown = [model, groups, drifted, surefit.inspect(rows), error.value, *model.findings]
    texts = [*map(str, shown), model._repr_html_(), (folder / "m.html").read_text("utf-8")]
    assert all(r"\x1b" in text for text in texts)
    assert not any(CONTROL.search(text) for text in [*texts, str(warned[0].message)])


def test_predictions_are_exact_unless_a_terminal_shows_them(folder, monkeypatch):
    monkeypatch.chdir(folder)
    result = CliRunner().invoke(main, ["predict", "m.surefit", DATA, "--proba"])
    table = pl.read_csv(result.stdout_bytes)
    assert set(table["prediction"]) == {"no", YES} and f"proba_{YES}" in table.columns
    assert not CONTROL.search(for_terminal(table).write_csv())


def test_a_flag_has_the_same_short_form_in_every_command():
    commands = [main.get_command(None, name) for name in COMMANDS]
    spellings = {frozenset(param.opts) for command in commands for param in command.params}
    every = [flag for spelling in spellings for flag in spelling if flag.startswith("-")]
    assert len(every) == len(set(every)) and {"-t", "-o"} <= set(every)
