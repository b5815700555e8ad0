"""What holds for every recipe."""

import dataclasses
import json
import pickle

import numpy as np
import pytest
from feature_tables import fit, mixed_table, names, numbers, table
from scipy import sparse

from surefit._features import fitting
from surefit._schema.columns import Rows
from surefit._storage.codec import DamagedError, decode, encode

RECIPES = [
    {},
    {"numbers": "raw", "categories": "native", "codes": True, "pairs": 5, "arithmetic": 4},
    {"numbers": "imputed", "text": "counts"},
    {"numbers": "robust", "categories": "target", "text": "sparse", "single_precision": True},
    {"numbers": "quantile", "pca": 4, "text": "embedding"},
    {"basis": "polynomial", "degree": 3, "select": 12},
    {"numbers": "imputed", "basis": "polynomial", "pca": 3},
    {"basis": "spline", "arithmetic": 2},
    {"numbers": "raw", "categories": "native", "pca": 3, "select": 20, "basis": "spline"},
]
pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


def dense(x):
    return x.toarray() if sparse.issparse(x) else x


@pytest.fixture(scope="module", params=RECIPES, ids=json.dumps)
def recipe(request):
    return request.param


@pytest.fixture(scope="module")
def fitted(recipe):
    data, y = mixed_table()
    return fit(data, y, 3, **recipe)


@pytest.fixture(scope="module")
def new_rows():
    return mixed_table(40, seed=1)[0][1]


def test_the_matrix_has_the_promised_form(recipe, fitted, new_rows):
    transform, x = fitted
    for matrix in (x, transform.apply(new_rows), transform.apply(new_rows.take(slice(0)))):
        assert matrix.shape[1] == len(transform.features)
        assert matrix.dtype == (np.float32 if recipe.get("single_precision") else np.float64)
        if recipe.get("text") in ("sparse", "counts"):
            assert isinstance(matrix, sparse.csr_array)
            assert matrix.indices.dtype == np.int32
        else:
            assert matrix.flags.c_contiguous
    assert len(set(names(transform))) == x.shape[1]


def test_a_row_does_not_depend_on_its_batch(fitted, new_rows):
    transform, _ = fitted
    alone = [dense(transform.apply(new_rows.take(slice(j, j + 1)))) for j in range(len(new_rows))]
    many = transform.apply(new_rows.take(np.arange(4200) % len(new_rows)))
    np.testing.assert_allclose(np.vstack(alone), dense(many[-40:]), rtol=1e-9, atol=1e-12)


def test_it_is_plain_data(fitted, new_rows):
    transform, _ = fitted
    tree, blobs = encode(transform)
    for blob in blobs:
        if isinstance(blob, np.ndarray):
            blob.flags.writeable = False
    loaded = decode(json.loads(json.dumps(tree)), blobs)
    np.testing.assert_array_equal(dense(loaded.apply(new_rows)), dense(transform.apply(new_rows)))
    assert loaded.features == transform.features
    assert "features" not in vars(pickle.loads(pickle.dumps(transform)))


def test_fitting_repeats_exactly_and_leaves_the_rows_alone(recipe, fitted):
    data, y = mixed_table()
    before = data[1].values.copy()
    np.testing.assert_array_equal(dense(fit(data, y, 3, **recipe)[1]), dense(fitted[1]))
    np.testing.assert_array_equal(data[1].values, before)


@pytest.mark.parametrize("odd", [np.inf, -np.inf, 1e308, -1e308, np.nan])
def test_extreme_values_are_harmless(recipe, fitted, new_rows, odd):
    values = new_rows.values.copy()
    values[:, [0, 1, 2, 3, 6, 7]] = odd
    values[:, [4, 5]] = -1
    x = dense(fitted[0].apply(dataclasses.replace(new_rows, values=values))).astype(np.float32)
    assert not np.isinf(x).any()
    assert recipe.get("numbers") == "raw" or not np.isnan(x).any()


@pytest.mark.parametrize("rows", [1, 2, 20])
def test_awkward_training_rows(recipe, rows):
    (columns, whole), y = mixed_table()
    few = whole.take(np.arange(rows))
    few.values[::2, 0], few.values[:, 1], few.values[1::3, 2] = np.inf, np.nan, 1e300
    transform, x = fit((columns, few), y[:rows], 3, **recipe)
    for matrix in (dense(x), dense(transform.apply(whole))):
        assert matrix.shape[1] == len(transform.features)
        assert not np.isinf(matrix).any()
        assert recipe.get("numbers") == "raw" or not np.isnan(matrix).any()


def test_no_usable_input_gives_one_column_of_zeros(recipe):
    for data in (((), Rows(np.empty((5, 0)))), table(a=np.ones(5), b=("text", [None] * 5))):
        transform, x = fit(data, **recipe)
        assert x.shape[1] == len(transform.features) >= 1
        assert not np.nan_to_num(dense(x)).any()


def test_constrained_columns_give_only_increasing_features(recipe):
    data, y = mixed_table()
    transform, _ = fit(data, y, 3, monotone=(1, 3, 6), **{**recipe, "select": 0})
    for position in (1, 3, 6):
        (made,) = [j for j, f in enumerate(transform.features) if position in f.sources]
        assert transform.features[made].increasing
        rows = data[1].take(np.zeros(50, int))
        span = data[1].values[:, position]
        rows.values[:, position] = np.linspace(np.nanmin(span) - 9, np.nanmax(span) + 9, 50)
        steps = np.diff(dense(transform.apply(rows))[:, made])
        assert (steps >= 0).all()
        assert steps.any()


def test_a_sample_of_rows_misses_no_rare_gap_or_value(monkeypatch):
    monkeypatch.setattr(fitting, "SAMPLE_ROWS", 20)
    x = np.column_stack([np.arange(2000.0), np.zeros(2000)])
    x[777] = np.nan, 5
    transform, matrix = fit(numbers(x), numbers="imputed")
    assert names(transform) == ["x0", "x1", "x0 is missing"]
    assert matrix[777, 1:].tolist() == [5, 1]


def test_a_damaged_part_is_refused():
    data, y = mixed_table()
    transform, _ = fit(data, y, 3)
    one_hot = dataclasses.replace(transform.levels[0], places=transform.levels[0].places + 1)
    with pytest.raises(DamagedError):
        decode(*encode(dataclasses.replace(transform, levels=(one_hot,))))
    with pytest.raises(DamagedError):
        decode(*encode(dataclasses.replace(transform, steps=transform.levels)))
