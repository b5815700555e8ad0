import json

import numpy as np
import polars as pl
import pytest
from click.testing import CliRunner
from made_tables import made_table

from surefit import SurefitError, diagnose
from surefit._comparison.folds import resampled, thinned
from surefit._splits import Structure, make_folds
from surefit.cli.main import main


def test_least_squares_follows_its_theory():
    """With d inputs, n rows and unit noise, the variance is near d / n."""
    x = np.random.default_rng(0).normal(size=(1000, 21))
    table = {f"x{j}": x[:, j] for j in range(20)} | {"y": x.sum(axis=1)}
    diagnosis = diagnose(table, "y", {"linear": {"penalty": [100.0, 1e-6]}}, folds=2)
    shrunk, free = diagnosis.bias_variance.to_dicts()
    assert free["variance"] == pytest.approx(21 / 500, rel=0.35)
    assert free["bias_and_noise"] == pytest.approx(1 + 21 / 500, rel=0.15)
    assert shrunk["bias_and_noise"] > 10
    curve = diagnosis.learning_curve
    assert curve["rows"].to_list() == [62, 125, 250, 500]
    assert curve["training"][0] < curve["training"][-1] < curve["validation"][-1]
    assert curve["validation"].is_sorted(descending=True)
    assert "More rows would probably help" in str(diagnosis)


def test_the_command_shows_a_tree_overfitting(tmp_path):
    made_table().write_csv(data := tmp_path / "made.csv")
    flags = "--target y --method tree --folds 2 --metric brier --json"
    found = json.loads(CliRunner().invoke(main, ["diagnose", str(data), *flags.split()]).stdout)
    simplest, fullest = found["path"][0], found["path"][-1]
    assert fullest["training"] < fullest["validation"] < simplest["validation"]
    assert found["bias_variance"][0]["variance"] < found["bias_variance"][-1]["variance"]


def test_subsamples_take_whole_groups_and_the_latest_rows():
    group = np.arange(200) // 4
    grouped = make_folds(np.zeros(200), Structure(group=group), 5, 0)
    for folds in (thinned(grouped, 0.5, 0), resampled(grouped, [0])):
        assert not np.any(np.bincount(group[folds.train(0)]) % 4)
        assert set(folds.train(0)) < set(grouped.train(0))
    ordered = make_folds(np.zeros(200), Structure(time=np.arange(200.0)), 5, 0)
    half = thinned(ordered, 0.5, 0).train(0)
    assert np.array_equal(half, ordered.train(0)[-len(half) :])


@pytest.mark.parametrize(
    ("method", "options", "message"),
    [
        ("linear,knn", {}, "one method"),
        ("knn", {"budget": 5}, "not of diagnose"),
        ("knn", {"folds": "loo"}, "a number of folds"),
    ],
)
def test_refusals(method, options, message):
    with pytest.raises(SurefitError, match=message):
        diagnose(made_table(), "y", method, **options)


def simulated(case, rows, seed):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(rows, 40 if case == "more_rows" else 3))
    signal = {"more_rows": x.sum(axis=1), "richer": 2 * x[:, 0] * x[:, 1], "simpler": x[:, 0]}[case]
    return {f"x{j}": each for j, each in enumerate(x.T)} | {"y": signal + rng.normal(size=rows)}


@pytest.mark.parametrize(
    ("case", "method", "rows", "advised_method", "advised_rows"),
    [
        ("more_rows", "linear", 160, "linear", 640),
        ("richer", "linear", 600, {"polynomial": {"degree": 2}}, 600),
        ("simpler", {"knn": {"k": 1}}, 600, {"knn": {"k": 15}}, 600),
    ],
)
def test_following_the_advice_pays(case, method, rows, advised_method, advised_rows):
    diagnosis = diagnose(simulated(case, rows, 0), "y", method, folds=2, jobs=1)
    assert diagnosis.advice == case
    after = diagnose(simulated(case, advised_rows, 0), "y", advised_method, folds=2, jobs=1)
    assert after.learning_curve["high"][-1] < diagnosis.learning_curve["low"][-1]


def test_the_page_draws_the_columns_that_matter_and_ends_with_the_advice(tmp_path):
    x = np.random.default_rng(0).normal(size=(3, 200))
    table = {"idle": x[0], "<b>": x[1], "depth": x[2], "y": np.where(x[1] > x[2], "up", "down")}
    pl.DataFrame(table).write_csv(data := tmp_path / "t.csv")
    flags = [
        "-t",
        "y",
        "--method",
        "lda",
        "--folds",
        "2",
        "--json",
        "--report",
        tmp_path / "d.html",
    ]
    result = CliRunner().invoke(main, ["diagnose", str(data), *map(str, flags)])
    page = (tmp_path / "d.html").read_text(encoding="utf-8")
    assert page.count("<svg") == 4
    assert ("&lt;b&gt;" in page, ">depth<" in page, "idle" in page) == (True, True, False)
    assert page.index(json.loads(result.stdout)["advice"]["text"]) > page.rindex("</svg>")
