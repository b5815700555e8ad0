import numpy as np
import pytest
from sklearn.gaussian_process.kernels import Matern
from sklearn.metrics import pairwise

from surefit._models.kernel.kernels import (
    GaussianKernel,
    LaplaceKernel,
    LinearKernel,
    ManhattanKernel,
    MaternKernel,
    PolynomialKernel,
    TanhKernel,
    is_positive_semidefinite,
)
from surefit._storage.codec import decode, encode
from surefit._utils.errors import SurefitError

X, Z = np.random.default_rng(0).normal(size=(2, 30, 4))
PEERS = [
    (LinearKernel(), pairwise.linear_kernel),
    (PolynomialKernel(3, 0.5, 2.0), lambda x, z: pairwise.polynomial_kernel(x, z, 3, 0.5, 2.0)),
    (TanhKernel(0.3, 1.0), lambda x, z: pairwise.sigmoid_kernel(x, z, 0.3, 1.0)),
    (GaussianKernel(0.3), lambda x, z: pairwise.rbf_kernel(x, z, 0.3)),
    (ManhattanKernel(0.3), lambda x, z: pairwise.laplacian_kernel(x, z, 0.3)),
    (LaplaceKernel(0.5), Matern(2.0, nu=0.5)),
    (MaternKernel(2.0, 1.5), Matern(2.0, nu=1.5)),
    (MaternKernel(2.0, 2.5), Matern(2.0, nu=2.5)),
]


@pytest.mark.parametrize(("kernel", "peer"), PEERS)
def test_kernels_agree_with_scikit_learn(kernel, peer):
    both = np.vstack([X, Z])
    np.testing.assert_allclose(kernel(X, both), peer(X, both), rtol=1e-12, atol=1e-13)
    np.testing.assert_allclose(kernel.diagonal(X), np.diag(peer(X, X)), rtol=1e-12)
    assert is_positive_semidefinite(kernel(X)) != isinstance(kernel, TanhKernel)


def test_distances_stay_accurate_far_from_the_origin():
    np.testing.assert_allclose(LaplaceKernel()(X + 1e7, Z + 1e7), LaplaceKernel()(X, Z), rtol=1e-7)


def test_combined_kernels_follow_the_algebra_and_survive_saving():
    a, b = GaussianKernel(0.2), PolynomialKernel(2)
    kernel = (3 * a * b + LinearKernel() + 1).normalised()
    raw = 3 * a(X) * b(X) + X @ X.T + 1
    np.testing.assert_allclose(kernel(X), raw / np.sqrt(np.outer(np.diag(raw), np.diag(raw))))
    assert is_positive_semidefinite(kernel(X))
    assert decode(*encode(kernel)) == kernel


def test_a_zero_row_is_normalised_to_zero():
    assert LinearKernel().normalised()([[0.0], [2.0]]).tolist() == [[0, 0], [0, 1]]


def test_an_asymmetric_matrix_is_not_positive_semidefinite():
    assert not is_positive_semidefinite([[1, 0.5], [0, 1]])


@pytest.mark.parametrize(
    "mistake",
    [
        lambda: -1 * GaussianKernel(),
        lambda: PolynomialKernel(degree=1.5),
        lambda: GaussianKernel(0),
        lambda: MaternKernel(smoothness=2),
        lambda: GaussianKernel()([1.0, 2.0]),
        lambda: GaussianKernel()([[np.nan]]),
        lambda: GaussianKernel()(X, Z[:, :2]),
        lambda: is_positive_semidefinite(X),
    ],
)
def test_mistakes_are_refused(mistake):
    with pytest.raises(SurefitError):
        mistake()
