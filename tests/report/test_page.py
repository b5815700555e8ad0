import dataclasses
import re

import numpy as np
import polars as pl
import pytest
from click.testing import CliRunner
from report_pages import DOLLARS, MARKUP, Page, awkward_table, skip_drawing

import surefit
from surefit._report.sections.verdict import verdict
from surefit.cli.describing import report_command

pytestmark = pytest.mark.filterwarnings("ignore::surefit.SurefitWarning")


def fit(table, **options):
    return surefit.fit(table, "y", **{"methods": ["linear"], "trials": 1, "jobs": 1, **options})


@pytest.fixture(scope="module")
def model():
    return fit(awkward_table())


@pytest.fixture(scope="module")
def page(model, tmp_path_factory):
    folder = tmp_path_factory.mktemp("report")
    model.save(folder / "m.surefit")
    assert CliRunner().invoke(report_command, [str(folder / "m.surefit")]).exit_code == 0
    return Page(folder / "m.html")


@pytest.fixture
def text_of(tmp_path, monkeypatch):
    """A report's words."""
    skip_drawing(monkeypatch)

    def read(model, *rows_and_column):
        model.report(tmp_path / "r.html", *rows_and_column)
        return Page(tmp_path / "r.html").text

    return read


def test_the_verdict_comes_first_and_states_the_tested_risk(model, page):
    error = model.risks["error"]
    stated = re.search(
        r"Verdict Measured on 60 rows .*? wrong (\S+)% .*?interval (\S+)% to (\S+)%", page.text
    )
    figures = [float(each) / 100 for each in stated.groups()]
    assert figures == pytest.approx([error.estimate, error.low, error.high], abs=0.00051)
    assert stated.end() < page.text.index("clearly better than the baseline") < 700


def test_every_part_is_there(page):
    for title in (
        *("What to check", "Links between columns", "The best candidate of each method"),
        *("Confusion matrix", "ROC curve", "Precision against recall", "Calibration"),
        *("Error against threshold", "Where the model does worst", "Importance", "not causes"),
        *("Coefficients", "Fingerprint", "Training rows None.", "Test rows None."),
    ):
        assert title in page.text


def test_the_page_needs_nothing_else(page):
    assert page.references and all(each.startswith(("#", "data:")) for each in page.references)
    assert not {"script", "link", "iframe"} & set(page.tags)


def test_names_appear_as_typed(page):
    assert {MARKUP, DOLLARS, "<i>no</i>", "$y$es", "</svg>", "$a$"} <= set(page.drawn)
    assert {MARKUP, DOLLARS} <= set(page.words) and "i" not in page.tags


def test_coefficients_are_the_models_with_noise_last(model, page):
    slope = model.coefficients.filter(pl.col("term") == MARKUP)["coefficient"].item()
    table = page.words[page.words.index("Coefficient") :]
    assert float(table[table.index(MARKUP) + 1]) == pytest.approx(slope, rel=1e-3)
    assert table.index(MARKUP) < table.index("noise")


def test_the_printed_call_repeats_the_run(text_of):
    table = awkward_table(classes=(0, 1))
    first = fit(table, costs={0: 1, 1: 4}, ignore=["noise"], seed=3)
    text = text_of(first)
    scope = {"table": table}
    exec(text[text.index("import surefit") : text.index("With the same table")], scope)
    assert scope["model"].risk == first.risk
    assert "Cost against threshold" in text and "is 0.2 or more" in text


@pytest.mark.parametrize(("low", "words"), [(-0.01, "not shown to be"), (-0.2, "clearly worse")])
def test_the_verdict_claims_no_more_than_the_paired_gain_shows(model, low, words):
    gain = dataclasses.replace(model._run.gain, low=low, estimate=low + 0.05, high=low + 0.1)
    run = dataclasses.replace(model._run, gain=gain)
    assert words in next(verdict(run)).text


def test_a_long_search_stays_small_and_leaves_out_what_diverged(model, tmp_path):
    best, baseline = model._run.search.entries
    many = [dataclasses.replace(best, cv=best.cv + k / 1e5, weight=0) for k in range(5000)]
    wild = dataclasses.replace(best, method="wild", cv=1e9, weight=0)
    search = dataclasses.replace(model._run.search, entries=(best, *many, baseline, wild))
    surefit.Model(dataclasses.replace(model._run, search=search)).report(
        path := tmp_path / "r.html"
    )
    page = Page(path)
    assert "Not drawn: 1 candidate" in page.text and "wild" not in page.drawn
    assert "Score against prediction time" in page.text and path.stat().st_size < 2_000_000


def own_loss(truth, predicted):
    return np.abs(truth - predicted) ** 1.5


@pytest.mark.parametrize(
    ("classes", "options", "present", "absent"),
    [
        ((), {}, ["was off by", "Residuals"], ["ROC"]),
        ((), {"metric": own_loss}, ["chosen for own_loss", "'<own_loss>'"], []),
        ((), {"methods": ["baseline"]}, ["The model is the baseline"], ["Importance"]),
        ((), {"methods": ["polynomial"]}, ["Coefficients"], []),
        ("ab", {"protocol": "bbc"}, ["bias-corrected", "No rows were set aside"], ["no part in"]),
        ("ab", {"protocol": "refit"}, ["a sibling", "Untested"], []),
        ("ab", {"keep_rows": True}, ["All 240 are kept whole", "All 60 are kept"], ["together"]),
        ((), {"keep_rows": True}, ["Residuals"], ["a group's mean"]),
        ("ab", {"methods": ["tree"]}, ["A tree with", "Every rule"], ["Coefficients"]),
        ("ab", {"order_by": "noise", "priors": {"a": 0.9, "b": 0.1}}, ["latest by", "90%"], []),
        ("abcdefgh", {"metric": "auc"}, ["against the rest", "Raises most"], ["against threshold"]),
    ],
)
def test_each_kind_of_run(text_of, classes, options, present, absent):
    text = text_of(fit(awkward_table(classes=classes), **options))
    assert [words for words in present if words not in text] == []
    assert [words for words in absent if words in text] == []
    assert not re.search(r"\b(nan|None%|inf)\b", text)


def test_a_leak_is_in_the_verdict(text_of):
    table = awkward_table(classes=(0, 1))
    text = text_of(fit(table | {"paid": [9.5 * y for y in table["y"]]}))
    assert text.index('Possible leak "paid" alone') < text.index("Every choice was made")


def test_given_rows_bring_importance_and_groups(text_of):
    table = awkward_table()
    model = fit(table, keep_rows=False)
    table["noise"] = [value + 0.01 for value in table["noise"]]
    table["site"] = ["<north>"] * 150 + ["south"] * 141 + ["tiny"] * 5 + ["Ann's house"] * 4
    text = text_of(model, table, "site")
    error = model.evaluate_by(table, "site").groups["<north>"]["error"].estimate
    assert re.search(rf"<north> 150 rows \S+ \S+ to \S+ {100 * error:.1f}%", text)
    assert "tiny 5 rows; too small to judge" in text and "The widest gaps" in text
    assert "300 given rows" in text
    assert "Ann's house" not in text and "1 group of fewer than five rows" in text
    assert str(sorted(table["noise"])[60]) not in text_of(model, table, "noise")


def test_groups_need_rows(model, tmp_path):
    with pytest.raises(surefit.SurefitError, match="Give them as data"):
        model.report(tmp_path / "r.html", by="noise")


def test_the_command_does_not_overwrite_the_model(model, tmp_path):
    model.save(path := tmp_path / "m.html")
    assert "would overwrite" in str(CliRunner().invoke(report_command, [str(path)]).exception)
    assert surefit.load(path).risk == model.risk
