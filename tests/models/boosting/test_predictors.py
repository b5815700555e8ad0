import contextlib
import pickle
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import lightgbm
import numpy as np
import pytest
from scipy import sparse

from surefit._models.boosting import predictors
from surefit._models.boosting.predictors import Booster, lightgbm_bytes
from surefit._storage.codec import DamagedError, decode, encode

LINKS = {"l2": "identity", "poisson": "exp", "binary": "probabilities"}


def trained(objective="l2", rounds=12, rows=400):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(rows, 4))
    x[:, 3] = rng.integers(0, 40, rows)
    y = (x[:, 0] > 0) + (x[:, 3] % 3 == 0) * 1.0
    x[rng.random(x.shape) < 0.1] = np.nan
    settings = {"objective": objective, "verbose": -1, "num_threads": 1, "num_leaves": 6}
    settings |= {"min_data_per_group": 2, "cat_smooth": 1}
    settings["num_class"] = 3 if objective == "multiclass" else 1
    data = lightgbm.Dataset(x, y > 0 if objective == "binary" else y, categorical_feature=[3])
    library = lightgbm.train(settings, data, rounds)
    link = LINKS.get(objective, "probabilities")
    return x, library, Booster("lightgbm", lightgbm_bytes(library), rounds, link)


@pytest.mark.parametrize("objective", ["l2", "poisson", "binary", "multiclass"])
@pytest.mark.parametrize("rounds", [1, 5, 12])
def test_predicts_as_the_library_does(objective, rounds):
    x, library, whole = trained(objective)
    booster = Booster("lightgbm", whole.model, rounds, whole.link)
    expected = library.predict(x, num_iteration=rounds).reshape(len(x), -1)
    for form in (booster, booster.compact(), decode(*encode(booster.compact()))):
        np.testing.assert_allclose(form.predict(x)[:, -expected.shape[1] :], expected, rtol=1e-12)
    assert (len(booster.compact().model) < len(whole.model)) == (rounds < 12)


@pytest.mark.parametrize("rounds", [2, 7, 12])
def test_a_batch_taken_through_the_trees_in_stretches_is_predicted_alike(rounds, monkeypatch):
    x, library, whole = trained("multiclass")
    monkeypatch.setattr(predictors, "_CACHED_TEXT", len(whole.model) // 2)
    scores = Booster("lightgbm", whole.model, rounds, whole.link).scores(x, start=1)
    expected = library.predict(x, start_iteration=1, num_iteration=rounds - 1, raw_score=True)
    np.testing.assert_allclose(scores, expected, atol=1e-12)


def test_takes_every_kind_of_matrix():
    x, library, booster = trained()
    for matrix in (x[:1], x.astype(np.float32), np.asfortranarray(x), sparse.csr_array(x)):
        dense = matrix.toarray() if sparse.issparse(matrix) else matrix
        np.testing.assert_array_equal(booster.predict(matrix)[:, 0], library.predict(dense))
    assert booster.predict(x[:0]).shape == (0, 1)


def test_contributions_are_the_librarys():
    x, library, booster = trained("multiclass")
    expected = library.predict(x, pred_contrib=True).reshape(len(x), 3, 5)
    np.testing.assert_allclose(booster.contributions(x), expected, atol=1e-12)


def test_a_model_that_found_no_split_predicts_its_mean():
    x, library, booster = trained(rows=10)
    booster.check()
    np.testing.assert_allclose(booster.predict(x)[:, 0], library.predict(x))


def test_points_of_a_path_predict_from_many_threads_and_survive_pickling():
    x, library, whole = trained()
    points = [Booster("lightgbm", whole.model, 1 + i % 12, "identity") for i in range(120)]
    with ThreadPoolExecutor(6) as pool:
        results = list(pool.map(lambda point: point.predict(x), points))
    for point, result in zip(points[:24], results, strict=False):
        np.testing.assert_array_equal(result[:, 0], library.predict(x, num_iteration=point.rounds))
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(points[3])).predict(x), results[3])


@pytest.mark.parametrize(
    ("pattern", "replacement"),
    [
        (rb"left_child=-?\d+", b"left_child=0"),
        (rb"left_child=-?\d+", b"left_child=99"),
        (rb"right_child=-?\d+", b"right_child=-99"),
        (rb"left_child=(-?\d+)(.*\nright_child=)-?\d+", rb"left_child=\1\2\1"),
        (rb"split_feature=\d+", b"split_feature=4"),
        (rb"num_leaves=\d+", b"num_leaves=9999"),
        (rb"num_cat=[1-9]\d*", b"num_cat=0"),
        (rb"cat_boundaries=0 \d+", b"cat_boundaries=0 4000"),
        (rb"leaf_value=\S+", b"leaf_value=1e999"),
        (rb"leaf_value=\S+", b"leaf_value="),
        (rb"num_tree_per_iteration=1", b"num_tree_per_iteration=5"),
        (rb"max_feature_idx=3", b"max_feature_idx=999999999"),
        (rb"(?s)Tree=7.*", b""),
    ],
)
def test_damage_is_refused_before_the_library_sees_it(pattern, replacement):
    x, _, booster = trained()
    model, changes = re.subn(pattern, replacement, booster.model, count=1)
    assert changes == 1
    damaged = Booster("lightgbm", model, 12, "identity")
    with pytest.raises(DamagedError):
        damaged.check()
    with pytest.raises(DamagedError):
        damaged.predict(x)


def test_random_damage_is_refused_or_harmless():
    x, _, booster = trained(rounds=3)
    rng = np.random.default_rng(1)
    accepted = 0
    for _ in range(1000):
        model = bytearray(booster.model)
        for position in rng.integers(0, len(model), rng.integers(1, 3)):
            model[position] = rng.choice(list(b"0123456789-e. \n"))
        with contextlib.suppress(DamagedError):
            damaged = Booster("lightgbm", bytes(model), 3, "identity")
            assert np.isfinite(damaged.predict(x[:20])).all()
            damaged.contributions(x[:20])
            accepted += 1
    assert 0 < accepted < 1000


def test_predicting_does_not_import_the_python_package(tmp_path):
    (tmp_path / "model").write_bytes(trained()[2].model)
    script = (
        "import sys, numpy; from surefit._models.boosting.predictors import Booster;"
        "Booster('lightgbm', open('model', 'rb').read(), 3, 'exp').predict(numpy.ones((1, 4)));"
        "assert 'sklearn' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True)
