"""Training a model's recipe again, and comparing the old model with the new."""

import copy
import json
import pickle
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from click.testing import CliRunner

import surefit
from surefit.cli.main import main

METHODS = {"linear": {}, "lightgbm": {"rounds": 40, "learning_rate": 0.2}}


def table(seed, rows=400, shift=0.0):
    rng = np.random.default_rng(seed)
    a, b = rng.normal(size=(2, rows))
    y = 2 * a + 2 * (b > 0) + shift + rng.normal(0, 0.5, rows)
    return pl.DataFrame({"a": a, "b": b, "y": y})


def members(model):
    board = model.leaderboard.filter(pl.col("weight") > 0)
    return sorted(board.select("method", "settings", "weight").rows())


@pytest.fixture(scope="module")
def old():
    return surefit.fit(table(0), "y", methods=METHODS, trials=2, folds=3)


@pytest.fixture(scope="module")
def new(old):
    return old.refit(table(1, shift=3).with_columns(answer=pl.col("y")), folds=3)


def test_the_recipe_stays_and_the_data_is_new(old, new):
    assert len(members(old)) == 2 and members(new) == members(old)
    assert new.leaderboard.height == 3 and new.columns == old.columns
    later = table(2, 5000, shift=3)
    truth = np.sqrt(np.mean((new.predict(later) - later["y"].to_numpy()) ** 2))
    assert new.risk.low < truth < new.risk.high < 1
    assert "no search" in " ".join(str(new).split()) and "earlier table" in new.risk.claim


def test_the_difference_is_paired_and_says_which_is_better(old, new):
    rows = table(3, shift=3)
    difference = old.compare_with(new, rows)
    expected = old.evaluate(rows)["rmse"].estimate - new.evaluate(rows)["rmse"].estimate
    assert difference.estimate == pytest.approx(expected) and difference.low > 2
    assert new.compare_with(old, rows).high < -2
    assert old.compare_with(old, rows).estimate == 0


def test_rows_that_either_model_learnt_from_are_not_compared_on(old, new):
    with pytest.warns(surefit.SurefitWarning, match="only its 80 test rows"):
        assert new.compare_with(old, table(0)).rows == 80


def test_the_problem_carries_over():
    def labelled(seed):
        return table(seed).with_columns(y=(pl.col("y") > 1).cast(int))

    first = surefit.fit(labelled(0), "y", methods=["linear"], trials=1, costs={0: 4, 1: 1})
    second = first.refit(labelled(1))
    assert (second.risk.metric, second.threshold) == ("cost", first.threshold)
    assert second.to_dict()["positive"] == 0 and second.coefficients is not None


def test_a_function_as_metric_survives_copying_but_not_a_pickle():
    model = surefit.fit(table(0), "y", methods=["linear"], trials=1, metric=lambda y, p: abs(y - p))
    assert copy.deepcopy(model).refit(table(1)).risk.metric == model.risk.metric
    unpickled = pickle.loads(pickle.dumps(model))
    np.testing.assert_array_equal(unpickled.predict(table(1)), model.predict(table(1)))
    with pytest.raises(surefit.SurefitError, match="Give it again as metric"):
        unpickled.refit(table(1))


def test_what_cannot_be_refitted_is_refused(old):
    with pytest.raises(surefit.SurefitError, match='no column "b"'):
        old.refit(table(1).drop("b"))
    with pytest.raises(surefit.SurefitError, match="takes no budget"):
        old.refit(table(1), budget=5)


def test_the_commands(old, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    old.save("m.surefit")
    table(1, shift=3).write_csv("new.csv")
    table(2, shift=3).write_csv("check.csv")
    before = Path("m.surefit").read_bytes()
    assert CliRunner().invoke(main, "refit m.surefit new.csv --folds 3").exit_code == 0
    assert Path("m.surefit").read_bytes() == before
    line = "evaluate m.surefit check.csv --against m-refit.surefit"
    assert json.loads(CliRunner().invoke(main, f"{line} --json").stdout)["low"] > 2
    assert "m-refit.surefit is better" in CliRunner().invoke(main, line).stdout


def test_a_target_in_another_unit_is_told_and_compared_in_one():
    def weighed(seed, unit, factor=1.0):
        rows = table(seed, rows=150, shift=20)
        return rows.with_columns(y=pl.Series([f"{y * factor:.3f} {unit}" for y in rows["y"]]))

    in_kg = surefit.fit(weighed(0, "kg"), "y", methods=["linear"], trials=1, folds=2, jobs=1)
    with pytest.warns(surefit.SurefitWarning, match='held "y" in kg.*holds it in lb'):
        in_pounds = in_kg.refit(weighed(1, "lb", 2.20462), folds=2, jobs=1)
    assert abs(in_kg.compare_with(in_pounds, weighed(2, "kg")).estimate) < 0.2
