import json

import numpy as np
import polars as pl
import pytest
from click.testing import CliRunner
from explained_models import known_model, known_table, quick_fit
from sklearn import metrics

import surefit
from surefit._record.cutoffs import tabulate_cutoffs
from surefit.cli.main import main
from surefit.stats._outcomes import Outcomes

pytestmark = pytest.mark.filterwarnings("ignore::surefit.SurefitWarning")
NEW = known_table("binary", rows=300, seed=3)
WRITTEN = NEW.with_columns(big=pl.col("big").round(1).cast(pl.String) + "0").cast(pl.String)


@pytest.fixture(scope="module")
def model():
    """The costs make the first class the positive one, from a probability of 0.2."""
    return quick_fit(known_table("binary"), "lightgbm", costs={"no": 4, "yes": 1})


@pytest.mark.parametrize("positive", [0, 1])
@pytest.mark.parametrize("rows", [12, 60, 3000])
def test_cutoffs_agree_with_scikit_learn_and_single_out_no_row(rows, positive):
    rng = np.random.default_rng(rows)
    second, weight = rng.beta(0.5, 3, rows), rng.random(rows)
    truth, stated = (rng.random(rows) < second) * 1, np.column_stack([1 - second, second])
    found = tabulate_cutoffs(Outcomes(truth, stated, weight=weight, positive=positive), 0.3)
    below = [(stated[:, positive] < cut).sum() for cut in found.thresholds]
    assert not set(np.diff([0, *below, rows])) & {1, 2, 3, 4}
    assert len(below) > 15 or rows < 100
    for cut, cells in zip(found.thresholds, found.confusions, strict=True):
        decided = np.where(stated[:, positive] >= cut, positive, 1 - positive)
        options = {"labels": [0, 1], "sample_weight": weight, "normalize": "all"}
        np.testing.assert_allclose(cells, metrics.confusion_matrix(truth, decided, **options))


def test_the_table_foretells_what_a_threshold_does_on_new_rows(model):
    table, new = model.cutoffs(), known_table("binary", rows=4000, seed=4)
    assert table.filter("in_use")["threshold"].to_list() == [pytest.approx(0.2)]
    for line in table[::5].iter_rows(named=True):
        predicted = model.with_threshold(line["threshold"]).predict(new)
        missed = np.mean((new["y"] == "no").to_numpy() & (predicted == "yes"))
        error = np.mean(predicted != new["y"].to_numpy())
        assert np.mean(predicted == "yes") == pytest.approx(line["share_yes"], abs=0.08)
        assert error == pytest.approx(line["error"], abs=0.08)
        assert error + 3 * missed == pytest.approx(line["cost"], abs=0.25)


def test_a_moved_threshold_decides_and_the_risk_says_that_it_is_outdated(model, tmp_path):
    model.with_threshold(0.9).with_threshold(0.7).save(tmp_path / "m.surefit")
    moved = surefit.load(tmp_path / "m.surefit")
    expected = np.where(model.predict_proba(NEW)[:, 0] >= 0.7, "no", "yes")
    assert moved.predict(NEW).tolist() == expected.tolist() != model.predict(NEW).tolist()
    assert moved.risk.claim.endswith("the threshold is 0.7, and it was measured with 0.2.")
    assert moved.risks["auc"] == model.risks["auc"] and "0.9," not in moved.risk.claim
    assert "is not the one that was tested" in " ".join(str(moved).split())
    wrong = NEW["y"].to_numpy() != expected
    assert moved.evaluate(NEW)["error"].estimate == pytest.approx(wrong.mean())
    assert moved.monitor(NEW).loss == model.monitor(NEW).loss
    assert moved.refit(NEW, jobs=1).threshold == 0.7
    restored = moved.with_threshold(model.threshold)
    assert restored.risks == model.risks and str(restored) == str(model)


@pytest.mark.parametrize(
    ("task", "threshold", "message"),
    [
        ("binary", 30, "between 0 and 1"),
        ("binary", None, "between 0 and 1"),
        ("multiclass", 0.3, "has 3"),
        ("regression", 0.3, "is a number"),
    ],
)
def test_a_threshold_that_cannot_apply_is_refused(task, threshold, message):
    with pytest.raises(surefit.SurefitError, match=message):
        known_model(task, "linear").with_threshold(threshold)


def run(model, folder, command, *flags):
    model.save(folder / "m.surefit")
    WRITTEN.write_csv(folder / "new.csv")
    files = ["m.surefit"] if command == "show" else ["m.surefit", "new.csv"]
    result = CliRunner().invoke(main, [command, *(str(folder / name) for name in files), *flags])
    assert result.exit_code == 0, result.output
    return result


def test_the_commands_take_a_threshold(model, tmp_path):
    result = run(model, tmp_path, "predict", "--threshold", "0.7", "--proba")
    table = pl.read_csv(result.stdout_bytes)
    assert ((table["proba_no"] >= 0.7) == (table["prediction"] == "no")).all()
    assert "not the one that was tested" in result.stderr
    risks = json.loads(run(model, tmp_path, "evaluate", "--threshold", "0.7", "--json").stdout)
    assert risks["error"]["estimate"] == pytest.approx((table["prediction"] != NEW["y"]).mean())
    assert "in use" in run(model, tmp_path, "show", "--cutoffs").stdout


@pytest.mark.parametrize("task", ["binary", "multiclass", "regression"])
def test_reasons_are_the_largest_contributions_to_the_prediction(task, tmp_path):
    model = known_model(task, "linear")
    table = pl.read_csv(run(model, tmp_path, "predict", "--reasons", "2").stdout_bytes)
    assert table.columns == ["prediction", "reason_1", "reason_2"]
    for row, (predicted, *reasons) in enumerate(table[:8].iter_rows()):
        parts = model.explain(WRITTEN[row], label=predicted if model.classes else None)
        if model.classes:
            parts = parts.filter(pl.col("contribution") > 0)
        expected = [f"{name} is {WRITTEN[name][row]}" for name in parts["column"][:2]]
        assert [reason.partition(" (")[0] for reason in reasons if reason] == expected
