"""LightGBM's trees, once converted, against LightGBM."""

import pickle
from functools import cache

import lightgbm
import numpy as np
import pytest
from scipy import sparse

from surefit._models.boosting.conversion import from_lightgbm
from surefit._storage.codec import decode, encode

LINKS = {"l2": "identity", "poisson": "exp", "binary": "probabilities"}


@cache
def trained(objective="l2", rows=400):
    """Column 2 has gaps only in the rows to predict, and column 3 unseen levels too."""
    rng = np.random.default_rng(0)
    x = rng.normal(size=(rows, 4)).astype(np.float32)
    x[:, 3] = rng.integers(0, 40, rows)
    y = (x[:, 0] > 0) + (x[:, 3] % 3 == 0) * (np.abs(x[:, 2]) < 1) * 1.0
    x[rng.random(x.shape) < [0.1, 0.1, 0, 0.1]] = np.nan
    settings = {"objective": objective, "verbose": -1, "num_threads": 1, "num_leaves": 9}
    settings |= {"min_data_per_group": 2, "cat_smooth": 1, "min_data_in_leaf": 8}
    settings["num_class"] = 3 if objective == "multiclass" else 1
    data = lightgbm.Dataset(x, y > 0 if objective == "binary" else y, categorical_feature=[3])
    library = lightgbm.train(settings, data, 12)
    new = rng.permuted(np.tile(x, (3, 1)), axis=0)
    new[::7, 2], new[::11, 3], new[::13, 3] = np.nan, 70, -1
    link = LINKS.get(objective, "probabilities")
    return new, library, from_lightgbm(library.model_to_string(), link)


@pytest.mark.parametrize("objective", ["l2", "poisson", "binary", "multiclass"])
@pytest.mark.parametrize("rounds", [1, 5, 12])
def test_predicts_as_the_library_does(objective, rounds):
    x, library, whole = trained(objective)
    booster, compact = whole.after(rounds), whole.after(rounds).compact()
    expected = library.predict(x, num_iteration=rounds, num_threads=1).reshape(len(x), -1)
    for form in (booster, decode(*encode(compact)), pickle.loads(pickle.dumps(booster))):
        for rows in (slice(20), slice(None)):
            predicted = form.predict(x[rows])[:, -expected.shape[1] :]
            np.testing.assert_allclose(predicted, expected[rows], rtol=1e-12)
    assert (compact.splits.count < whole.splits.count) == (rounds < 12)
    assert len(whole.splits.category_splits)


def test_takes_every_kind_of_matrix():
    x, library, booster = trained()
    for matrix in (x[:1], x.astype(float), np.asfortranarray(x), sparse.csr_array(x)):
        dense = matrix.toarray() if sparse.issparse(matrix) else matrix
        expected = library.predict(dense, num_threads=1)
        np.testing.assert_array_equal(booster.predict(matrix)[:, 0], expected)
    assert booster.predict(x[:0]).shape == (0, 1)


def test_contributions_are_the_librarys():
    x, library, whole = trained("multiclass")
    expected = library.predict(x[:200], pred_contrib=True, num_iteration=7, num_threads=1)
    for booster in (whole.after(7), whole.after(7).compact()):
        found = booster.contributions(x[:200], usual=x[:0])
        np.testing.assert_allclose(found, expected.reshape(200, 3, 5), atol=1e-7)


def test_a_model_that_found_no_split_predicts_its_mean():
    x, library, booster = trained(rows=10)
    assert booster.splits.count == 0
    expected = library.predict(x, num_threads=1)
    np.testing.assert_allclose(decode(*encode(booster)).predict(x)[:, 0], expected)
    np.testing.assert_allclose(booster.contributions(x, x)[:, 0, -1], expected)
