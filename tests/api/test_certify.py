import json

import numpy as np
import pandas as pd
import polars as pl
import pytest
from click.testing import CliRunner
from sklearn import metrics as reference
from stats_samples import binary, multiclass

from surefit import SurefitError, SurefitWarning, certify
from surefit.cli.main import main

TWO, FOUR = binary(200), multiclass(400)
CHANCE, CALLED = TWO.predicted[:, 1], TWO.decisions
WORDS = np.array(["no", "yes"])


@pytest.mark.parametrize("labels", [[0, 1], [False, True], ["no", "yes"], [-1.0, 1.0], [1, 2]])
@pytest.mark.parametrize("form", [np.array, list, pd.Series, pl.Series, pd.Categorical])
def test_labels_of_any_type_in_any_container(labels, form):
    truth, called = (form([labels[code] for code in codes]) for codes in (TWO.truth, CALLED))
    expected = certify(TWO.truth, CALLED, "sensitivity")
    assert expected.estimate == pytest.approx(reference.recall_score(TWO.truth, CALLED))
    assert certify(truth, called, "sensitivity") == expected
    assert certify(truth, CHANCE, "sensitivity") == expected
    assert certify(truth, TWO.predicted.tolist(), "sensitivity") == expected


def test_one_column_is_the_probability_of_the_positive_class_unless_it_is_named():
    truth, expected = WORDS[TWO.truth], reference.log_loss(TWO.truth, CHANCE)
    for predicted, options in [
        (1 - CHANCE, {"positive": "no"}),
        (pl.Series("proba_no", 1 - CHANCE), {}),
        (TWO.predicted[:, ::-1], {"classes": ["yes", "no"]}),
        (pd.DataFrame({"yes": CHANCE, "no": 1 - CHANCE}), {}),
        ({"proba_yes": CHANCE, "proba_no": 1 - CHANCE}, {}),
        (pd.DataFrame(TWO.predicted), {}),
    ]:
        assert certify(truth, predicted, "log_loss", **options).estimate == pytest.approx(expected)


def test_spellings_of_one_number_are_one_class():
    expected = certify(TWO.truth, CALLED, "error")
    assert certify(TWO.truth.astype(str), CALLED * 1.0, "error") == expected
    assert certify(TWO.truth == 1, CALLED, "error") == expected


def test_auc_takes_any_score():
    risk = certify(TWO.truth, np.log(CHANCE) * 1e-20, "auc")
    assert risk.estimate == pytest.approx(reference.roc_auc_score(TWO.truth, CHANCE))


def test_costs_decide_from_probabilities_but_score_given_labels_as_they_are():
    truth, costs = WORDS[TWO.truth], {"yes": 5, "no": 1}
    for predicted, called in ((CHANCE, CHANCE >= 1 / 6), (WORDS[CALLED], CALLED)):
        expected = np.mean((called != TWO.truth) * np.where(TWO.truth, 5, 1))
        assert certify(truth, predicted, "cost", costs=costs).estimate == pytest.approx(expected)


def test_versus_gives_the_paired_difference():
    noise = np.random.default_rng(0).normal(size=300)
    alone = certify(noise, np.zeros(300), "rmse")
    paired = certify(noise, np.zeros(300), "rmse", versus=np.full(300, 0.5))
    assert paired.estimate == pytest.approx(alone.estimate - np.sqrt(np.mean((noise - 0.5) ** 2)))
    assert paired.high < 0 and paired.high - paired.low < alone.high - alone.low


def test_time_is_put_in_order_before_it_is_cut_into_blocks():
    days, errors = np.arange(200), np.sin(np.arange(200) / 20)
    shuffle = np.random.default_rng(0).permutation(200)
    risk = certify(errors[shuffle], np.zeros(200), "mae", order_by=days[shuffle])
    assert risk == certify(errors, np.zeros(200), "mae", order_by=days)
    assert risk.low < certify(errors, np.zeros(200), "mae").low


def test_a_users_own_loss():
    risk = certify(FOUR.truth, FOUR.predicted, (lambda y, p: 1 - p[np.arange(len(y)), y], (0, 1)))
    assert risk.exact
    assert risk.estimate == pytest.approx(1 - FOUR.predicted[np.arange(400), FOUR.truth].mean())


def test_few_rows_of_a_class_warn_once():
    with pytest.warns(SurefitWarning, match='Class "b" has fewer than 10') as caught:
        certify(["a"] * 30 + ["b"], ["a"] * 31, "error")
    assert len(caught) == 1


@pytest.mark.parametrize(
    ("truth", "predicted", "metric", "options", "message"),
    [
        ([0, 1], [0], "error", {}, "y_pred has 1 rows but y_true has 2"),
        ([], [], "error", {}, "a value for each row"),
        (["a", None], ["a", "b"], "error", {}, "y_true is missing in 1 of 2 rows, first in row 2"),
        (["a", "b"], ["a", float("nan")], "error", {}, "y_pred is missing"),
        (["a", "b"], ["A", "b"], "error", {}, "Spell the classes alike"),
        (["a", "b"], [0, 1], "error", {}, "Spell the classes alike"),
        (["a", "b"], ["a", "b"], "log_loss", {}, "needs probabilities"),
        ([0, 1], [0, 1], "auc", {}, "needs probabilities"),
        ([0, 1], [0.2, 1.7], "brier", {}, "between 0 and 1, but row 2"),
        ([0, 1], [[0.2, 0.2], [0.5, 0.5]], "brier", {}, "sum to 1"),
        ([1, 2], [[0.2, 0.3, 0.5]] * 2, "brier", {}, "name their order with classes"),
        ([0, 1, 2], [0.1, 0.5, 0.9], "error", {}, "Give one for each"),
        ([0, 1, 2], [0, 1, 2], "precision", {}, "needs two classes"),
        ([0, 0], [0.1, 0.2], "auc", {}, "undefined on these rows"),
        ([0.5, 1.5, 2.5], [0.4, 1.4, 2.4], "error", {}, "not classes"),
        (["a", "b"], [1.0, 2.0], "rmse", {}, 'must hold numbers, but it holds "a"'),
        ([1, 2], [1, 2], "rmse", {"costs": {1: 1}}, "costs is for classes"),
        ([1, 2], [0, 2], "poisson", {}, "predictions above 0"),
        ([0, 1], [0, 1], "cost", {}, "needs costs"),
        ([0, 1], [0, 1], "error", {"level": 95}, "level cannot be 95"),
        ([0, 1], [0, 1], "error", {"weight": [1, -1]}, "zero or more"),
        ([0, 1], [0, 1], "error", {"group": ["a"]}, "group has 1 rows"),
        ([0, 1], [0, 1], "error", {"order_by": ["1/2/24", "2/1/24"]}, "2024-01-31"),
        ([0, 1], [0.1, 0.9], "error", {"threshold": {"npv": 0.9}}, "would void the interval"),
    ],
)
def test_refusals(truth, predicted, metric, options, message):
    with pytest.raises(SurefitError, match=message):
        certify(truth, predicted, metric, **options)


def test_the_command_agrees_with_the_function(tmp_path):
    truth, site = WORDS[TWO.truth], np.arange(200) // 4
    table = {
        "y": truth,
        "proba_no": 1 - CHANCE,
        "proba_yes": CHANCE,
        "old": truth[::-1],
        "site": site,
    }
    pl.DataFrame(table).write_csv(path := tmp_path / "scored.csv")

    def run(flags):
        return CliRunner().invoke(main, ["certify", str(path), "--truth", "y", *flags.split()])

    result = run("--prediction proba_yes,proba_no --metric error --versus old --group site --json")
    expected = certify(truth, CHANCE, "error", versus=truth[::-1], group=site)
    assert json.loads(result.stdout) == pytest.approx(expected.to_dict())
    printed = run("--prediction proba_no --metric error --width 0.05").stdout
    assert str(certify(truth, CHANCE, "error")) in printed and "would need about" in printed
    refused = run("--prediction olde --metric error")
    assert refused.exit_code == 2 and 'Did you mean "old"' in refused.stderr


def test_the_poisson_deviance_of_large_counts_is_their_squared_error_over_the_mean():
    errors = np.random.default_rng(0).normal(size=200)
    risk = certify(1e9 + errors, np.full(200, 1e9), "poisson")
    assert 1e9 * risk.estimate == pytest.approx(np.mean(errors**2), rel=1e-4)
