import numpy as np
import polars as pl
import pytest
from sklearn.cluster import AgglomerativeClustering, KMeans
from sklearn.datasets import make_blobs, make_circles
from sklearn.metrics import adjusted_rand_score
from sklearn.mixture import GaussianMixture

import surefit
from surefit._models.unsupervised.solvers import stability
from surefit._models.unsupervised.solvers.clustering import LEAST_VARIANCE, fit_clusters


@pytest.fixture(autouse=True)
def fewer_candidates(monkeypatch):
    monkeypatch.setattr(stability, "MOST_CLUSTERS", 5)
    monkeypatch.setattr(stability, "HALVINGS", 2)


@pytest.mark.parametrize("k", [2, 4])
def test_the_planted_number_is_found(k):
    x, truth = make_blobs(200, centers=8 * np.eye(4)[:k], random_state=k)
    found = surefit.cluster(pl.DataFrame(x * [1, 100, 1e4, 0.01]), method="kmeans")
    assert found.k == k and adjusted_rand_score(truth, found.labels) == 1


@pytest.mark.parametrize("cloud", ["long", "line", "levels"])
def test_a_stable_cut_through_one_cloud_is_no_structure(cloud):
    rng = np.random.default_rng(0)
    table = {
        "long": pl.DataFrame(rng.normal(size=(300, 1)) + 0.3 * rng.normal(size=(300, 3))),
        "line": {"a": rng.random(300)},
        "levels": {"a": rng.choice(list("xyz"), 300), "b": rng.integers(2, size=300)},
    }[cloud]
    found = surefit.cluster(table, method="kmeans")
    assert found.candidates["stability"].max() > 0.8
    assert (found.k, found.method, set(found.labels)) == (1, None, {0})
    assert "No cluster structure" in str(found)


def test_rings_are_told_apart_by_density():
    x, truth = make_circles(400, noise=0.04, factor=0.4, random_state=0)
    found = surefit.cluster(pl.DataFrame(x), k=2)
    assert found.method == "density" and adjusted_rand_score(truth, found.labels) == 1


def test_a_forced_cut_is_called_one():
    found = surefit.cluster({"a": np.random.default_rng(0).random(200)}, k=2, method="kmeans")
    assert found.k == 2 and "a way to cut up the rows" in " ".join(str(found).split())


@pytest.mark.parametrize(
    ("method", "reference", "least"),
    [
        ("kmeans", KMeans(3, n_init=10, random_state=0), 0.99),
        ("mixture", GaussianMixture(3, reg_covar=LEAST_VARIANCE, random_state=0), 0.99),
        # Its rows are assigned by centres, which blurs the borders.
        ("hierarchical", AgglomerativeClustering(3), 0.95),
    ],
)
def test_rules_assign_as_scikit_learn_does(method, reference, least):
    centres = [[0, 0], [5, 0], [0, 7]]
    x, _ = make_blobs([150, 80, 60], centers=centres, cluster_std=[0.5, 1, 2], random_state=0)
    labels = fit_clusters(method, x, 3, 0).assign(x)
    assert adjusted_rand_score(reference.fit_predict(x), labels) >= least


def test_penguins_fall_into_their_species(shared_data):
    table = surefit.read(shared_data / "penguins.csv")
    found = surefit.cluster(table, k=3, ignore="species,island,sex,year")
    assert adjusted_rand_score(table["species"], found.labels) >= 0.9
