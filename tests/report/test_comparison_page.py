import pytest
from report_pages import MARKUP, Page, awkward_table
from sklearn.linear_model import LogisticRegression

import surefit
from surefit._report.comparison_page import write_comparison_report


@pytest.mark.filterwarnings("ignore::surefit.SurefitWarning")
def test_a_comparison_names_the_best_and_the_failed(tmp_path):
    candidates = {MARKUP: "linear", "guess": "baseline", "no text": LogisticRegression()}
    comparison = surefit.compare(candidates, awkward_table(), "y", jobs=1, trials=1).to_dict()
    write_comparison_report(comparison, tmp_path / "r.html")
    page = Page(tmp_path / "r.html")
    assert f'"{MARKUP}" has the best cross-validated log loss' in page.text
    assert "shown to be worse than some other" in page.text and "no text failed" in page.text
    assert {MARKUP, "guess"} <= set(page.drawn) and "Pair by pair" in page.text
