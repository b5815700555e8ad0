import numpy as np
import polars as pl
import pytest
from sklearn.datasets import load_wine
from sklearn.decomposition import PCA, KernelPCA
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.manifold import trustworthiness
from sklearn.preprocessing import scale

import surefit
from surefit._models.unsupervised.solvers import projection

X, Y = load_wine(return_X_y=True)
WINE = pl.DataFrame(X)


def test_pca_equals_that_of_scikit_learn():
    found, reference = surefit.reduce(WINE, 3), PCA(3).fit(scale(X))
    assert found.transform(WINE) == pytest.approx(reference.transform(scale(X)), abs=1e-8)
    assert found.loadings.drop("feature").to_numpy() == pytest.approx(reference.components_.T)


def test_a_target_gives_the_discriminants_of_scikit_learn():
    found = surefit.reduce(WINE.with_columns(kind=Y), 5, target="kind")
    reference = LinearDiscriminantAnalysis().fit_transform(X, Y)
    assert (found.method, found.dimensions) == ("lda", 2)
    for ours, theirs in zip(found.transform(WINE).T, reference.T, strict=True):
        assert abs(np.corrcoef(ours, theirs)[0, 1]) > 0.9999


def test_kernel_components_equal_those_of_scikit_learn():
    centres, new = np.split(scale(X), 2)
    reference = KernelPCA(2, kernel="rbf", gamma=0.1).fit(centres).transform(new)
    assert projection.kernel_components(centres, 0.1, 2).place(new) == pytest.approx(reference)


def test_the_error_is_that_of_new_rows():
    # On its own rows, PCA would seem to lose only about 70% of pure noise.
    noise = pl.DataFrame(np.random.default_rng(0).normal(size=(100, 100)))
    error = surefit.reduce(noise, 10).to_dict()["reconstruction_error"]
    assert error["low"] < error["estimate"] < error["high"]
    assert error["estimate"] == pytest.approx(0.9, abs=0.025)


@pytest.mark.parametrize("method", ["autoencoder", "kernel_pca", "tsne"])
def test_a_curve_is_followed_where_pca_cannot(method, monkeypatch):
    monkeypatch.setattr(projection, "AUTOENCODER_STEPS", 600)
    t = np.random.default_rng(0).uniform(-1, 1, 100)
    x = np.column_stack([t, t**3, np.cos(2 * t)])
    found = surefit.reduce(pl.DataFrame(x), 1, method)
    error = found.to_dict()["reconstruction_error"]
    assert error["estimate"] < error["pca"]
    assert trustworthiness(scale(x), found.coordinates) > 0.9
