import numpy as np
import pytest
from kernel_folds import fold_of, leave_one_out, smooth_fold, train, without_row
from scipy.spatial.distance import cdist
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor

from surefit._models.distances import NeighbourSearch


@pytest.mark.parametrize("classes", [0, 3])
@pytest.mark.parametrize("weights", ["uniform", "distance"])
@pytest.mark.parametrize("distance", ["euclidean", "manhattan"])
def test_every_point_of_the_path_agrees_with_scikit_learn(classes, weights, distance):
    data = smooth_fold(classes)
    path = train("knn", data, k=(1, 20, 5), weights=weights, distance=distance, smoothing=1e-9)
    assert list(path.points) == [20, 5, 1]
    for k, predictor, predicted in zip(path.points, path.predictors, path.predictions, strict=True):
        kind = KNeighborsClassifier if classes else KNeighborsRegressor
        peer = kind(k, weights=weights, metric=distance).fit(data.x, data.y)
        expected = peer.predict_proba(data.x_valid) if classes else peer.predict(data.x_valid)
        np.testing.assert_allclose(predicted.squeeze(), expected, atol=1e-8)
        np.testing.assert_allclose(predictor.predict(data.x_valid), predicted, rtol=1e-12)


@pytest.mark.parametrize(
    ("distance", "name"),
    [("euclidean", "euclidean"), ("manhattan", "cityblock"), ("hamming", "hamming")],
)
def test_ties_go_to_the_earlier_row_even_far_from_the_origin(distance, name):
    rng = np.random.default_rng(0)
    rows, x = 1e9 + rng.integers(0, 3, (300, 4)), 1e9 + rng.integers(0, 3, (50, 4))
    expected = np.argsort(cdist(x, rows, name), axis=1, kind="stable")[:, :7]
    np.testing.assert_array_equal(NeighbourSearch(rows, distance).nearest(x, 7)[0], expected)


@pytest.mark.parametrize("scale", [1e-25, 1.0, 1e25])
def test_neighbours_are_exact_where_single_precision_cannot_tell_them_apart(scale):
    rng = np.random.default_rng(0)
    points = scale * (rng.integers(0, 2, (2040, 3)) + 1e-5 * rng.normal(size=(2040, 3)))
    rows, x = points[:2000], points[2000:]
    expected = np.argsort(cdist(x, rows), axis=1)[:, :7]
    np.testing.assert_array_equal(NeighbourSearch(rows).nearest(x, 7)[0], expected)


def test_a_large_batch_finds_the_same_neighbours_as_small_ones():
    rng = np.random.default_rng(0)
    rows, x = rng.integers(0, 40, (6000, 2)) / 7, rng.integers(0, 40, (4000, 2)) / 7
    search = NeighbourSearch(rows)
    assert search._tree_pays(len(x), 5)
    together, apart = search.nearest(x, 5), search.nearest(x[:300], 5)
    np.testing.assert_array_equal(together[0][:300], apart[0])
    np.testing.assert_array_equal(together[1][:300], apart[1])


def test_hamming_counts_a_missing_value_as_a_value():
    rows = np.array([[1.0, np.nan], [1.0, 2.0], [0.0, 0.0]])
    found, distances = NeighbourSearch(rows, "hamming").nearest(np.array([[1.0, np.nan]]), 3)
    assert (found.tolist(), distances.tolist()) == ([[0, 1, 2]], [[0, 1, 2]])


def test_ties_do_not_favour_the_class_listed_first():
    data = fold_of(np.zeros((400, 1)), np.repeat([0, 1], 200), np.zeros((1, 1)), classes=2)
    assert train("knn", data, k=(100,)).predictions[0, 0, 1] == pytest.approx(0.5, abs=0.15)


def test_no_probability_is_zero_and_one_neighbour_still_decides():
    x, y = np.arange(50.0)[:, None], (np.arange(50) == 7).astype(int)
    predicted = train("knn", fold_of(x, y, x, classes=2), k=(1,)).predictions[0]
    assert predicted.min() > 0
    np.testing.assert_array_equal(predicted.argmax(axis=1), y)


def test_weights_scale_votes_and_rows_without_weight_are_not_neighbours():
    x, y = np.array([[0.0], [1], [2], [9]]), np.array([100.0, 10, 20, 30])
    data = fold_of(x, y, x[:1], weight=np.array([0.0, 3, 1, 1]))
    assert train("knn", data, k=(2,), weights="uniform").predictions.item() == pytest.approx(12.5)


def test_leave_one_out_agrees_with_refits():
    data = smooth_fold(rows=30, weighted=True)
    refits = [train("knn", without_row(data, row), k=(1, 6)).predictions for row in range(30)]
    quick = leave_one_out("knn", data, k=(1, 6)).predictions
    np.testing.assert_allclose(quick, np.concatenate(refits, axis=1), rtol=1e-10)
