"""Folds given as a column, a splitter or pairs; and the predictions made out of fold."""

import pickle

import numpy as np
import polars as pl
import pytest
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import (
    GroupKFold,
    KFold,
    PredefinedSplit,
    ShuffleSplit,
    TimeSeriesSplit,
)

import surefit

ROWS = 150
RNG = np.random.default_rng(0)
X, PART = RNG.normal(size=(ROWS, 2)), RNG.integers(3, size=ROWS)
Y = X @ [1, 2] + RNG.normal(size=ROWS)
TABLE = {"a": X[:, 0], "b": X[:, 1], "y": Y}
LINE = {"methods": {"linear": {"penalty": 1e-9}}, "trials": 1}


def fit(table=TABLE, **options):
    return surefit.fit(table, "y", **LINE, **options)


@pytest.mark.parametrize(
    ("extra", "folds"),
    [
        ({"part": PART}, "part"),
        ({"part": np.array(["p", "q", "r"])[PART]}, "part"),
        ({}, PredefinedSplit(PART)),
        ({}, [(a.tolist(), b.tolist()) for a, b in PredefinedSplit(PART).split()]),
    ],
)
def test_each_row_is_predicted_from_the_other_folds(extra, folds):
    model = fit(TABLE | extra, folds=folds)
    found = model.out_of_fold()
    train = np.setdiff1d(np.arange(ROWS), model.test_rows)
    assert list(model.columns) == ["a", "b"]
    assert found["position"].to_list() == train.tolist()
    assert found["fold"].to_list() == PART[train].tolist()
    for fold in range(3):
        rest, own = train[PART[train] != fold], train[PART[train] == fold]
        expected = LinearRegression().fit(X[rest], Y[rest]).predict(X[own])
        np.testing.assert_allclose(found.filter(fold=fold)["prediction"], expected, atol=1e-4)
    assert len(str(model.to_dict()["options"]["folds"])) < 20


def test_a_splitter_divides_the_training_rows():
    assert fit(folds=KFold(4)).out_of_fold()["fold"].to_list() == np.repeat(range(4), 30).tolist()


def test_rows_that_no_fold_predicts_have_no_prediction_and_are_still_learnt():
    model = surefit.fit(TABLE, "y", folds=TimeSeriesSplit(3), choose="ensemble", **LINE)
    assert model.out_of_fold()["prediction"].is_null().to_list() == [True] * 30 + [False] * 90
    np.testing.assert_allclose(model.predict(TABLE), fit().predict(TABLE), atol=1e-4)


def test_classes_come_with_their_probabilities():
    model = fit(TABLE | {"y": np.where(Y > 0, "up", "down")})
    found = model.out_of_fold()
    assert (found["prediction"] == "up").to_list() == (found["proba_up"] >= 0.5).to_list()
    assert found.select(pl.col("proba_up") + pl.col("proba_down")).to_numpy() == pytest.approx(1)


def test_they_are_in_no_file_and_no_pickle(tmp_path):
    model = fit()
    model.save(tmp_path / "m.surefit")
    for later in (surefit.load(tmp_path / "m.surefit"), pickle.loads(pickle.dumps(model))):
        with pytest.raises(surefit.SurefitError, match="straight after fit"):
            later.out_of_fold()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"folds": "parts"}, 'no column "parts"'),
        ({"folds": ShuffleSplit(5, test_size=0.5, random_state=0)}, "more than one of folds"),
        ({"folds": [(range(ROWS), range(50))]}, "rows that it trains on"),
        ({"folds": [(range(50), range(50, 999))]}, "from 0 to 149"),
        ({"folds": [(PART > 0, PART == 0)]}, "whole numbers"),
        ({"folds": [((), range(50))]}, "no rows to train on"),
        ({"folds": [0, 1, 2]}, "a scikit-learn splitter"),
        ({"folds": GroupKFold(3)}, "group option"),
        ({"folds": KFold(3), "repeats": 2}, "neither repeats"),
    ],
)
def test_folds_that_cannot_work_are_refused(options, message):
    with pytest.raises(surefit.SurefitError, match=message):
        fit(**options)


def test_compare_takes_them_too():
    result = surefit.compare(["linear", "baseline"], TABLE | {"part": PART}, "y", folds="part")
    assert result.to_dict()["folds"] == 3
