import may_warn
import numpy as np
import pytest
from kernel_folds import smooth_fold
from sklearn.linear_model import LogisticRegression
from sklearn.utils.estimator_checks import check_estimator

from surefit._utils.errors import SurefitError
from surefit.estimators import (
    GaussianKernel,
    KernelLogisticRegression,
    LinearKernel,
    Loess,
    NadarayaWatsonClassifier,
    NadarayaWatsonRegressor,
)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.SkipTestWarning")
@pytest.mark.parametrize(
    "estimator",
    [Loess(), NadarayaWatsonRegressor(), NadarayaWatsonClassifier(), KernelLogisticRegression()],
    ids=lambda estimator: type(estimator).__name__,
)
def test_scikit_learn_checks(estimator):
    check_estimator(estimator)


@pytest.mark.parametrize("width", [1, 3])
def test_nadaraya_watson_agrees_with_statsmodels(width):
    from statsmodels.nonparametric.kernel_regression import KernelReg

    data = smooth_fold(width=width)
    peer = KernelReg(data.y, data.x, "c" * width, reg_type="lc", bw=[0.4] * width, rng=0)
    ours = NadarayaWatsonRegressor(0.4).fit(data.x, data.y)
    np.testing.assert_allclose(ours.predict(data.x_valid), peer.fit(data.x_valid)[0], atol=1e-10)


@pytest.mark.parametrize(
    ("kernel", "near", "far"),
    [
        ("box", 1, 1),
        ("triangular", 0.75, 0.25),
        ("tricube", (1 - 1 / 64) ** 3, (1 - 27 / 64) ** 3),
    ],
)
def test_windows_follow_their_formulas(kernel, near, far):
    smoother = NadarayaWatsonRegressor(4.0, kernel).fit(
        [[1], [-3], [4.5]], [10, 20, 1000], [1, 2, 1]
    )
    assert smoother.predict([[0]])[0] == pytest.approx((10 * near + 40 * far) / (near + 2 * far))


@pytest.mark.parametrize("kernel", ["gaussian", "box", "triangular", "tricube"])
def test_the_nearest_rows_stand_in_for_an_empty_window(kernel):
    smoother = NadarayaWatsonRegressor(0.01, kernel).fit([[0], [10], [10]], [5, 1, 3])
    np.testing.assert_allclose(smoother.predict([[-1e4], [9]]), [5, 2])


@pytest.mark.parametrize("width", [1, 2])
@pytest.mark.parametrize(("degree", "span"), [(0, 0.3), (1, 0.3), (1, 1.0), (2, 0.3), (2, 0.75)])
def test_loess_agrees_with_scikit_misc(width, degree, span):
    from skmisc.loess import loess

    data = smooth_fold(width=width, rows=97)
    # scikit-misc reads a matrix's memory column by column, whatever its layout.
    by_column = lambda x: x.T.copy().reshape(x.shape)  # noqa: E731
    peer = loess(
        by_column(data.x), data.y, span=span, degree=degree, surface="direct", normalize=False
    )
    peer.fit()
    ours = Loess(span, degree).fit(data.x, data.y)
    np.testing.assert_allclose(ours.predict(data.x), peer.outputs.fitted_values, atol=1e-6)
    expected = peer.predict(by_column(data.x_valid)).values
    np.testing.assert_allclose(ours.predict(data.x_valid), expected, atol=1e-4)


def test_loess_copes_with_repeated_and_collinear_rows():
    x = np.repeat([0.0, 1, 2], 10)
    model = Loess(span=0.2).fit(np.column_stack([x, 2 * x]), 3 * x)
    np.testing.assert_allclose(model.predict([[1, 2], [0.5, 1]])[0], 3)
    assert 0 <= model.predict([[0.5, 1]])[0] <= 3


@pytest.mark.parametrize("classes", [2, 3])
@may_warn.of_the_name_c
def test_kernel_logistic_with_a_linear_kernel_is_logistic_regression(classes):
    data = smooth_fold(classes, weighted=True)
    peer = LogisticRegression(C=2, tol=1e-12, solver="newton-cg").fit(data.x, data.y, data.weight)
    for landmarks in (2000, 10):
        ours = KernelLogisticRegression("linear", C=2, landmarks=landmarks)
        found = ours.fit(data.x, data.y, data.weight).predict_proba(data.x_valid)
        np.testing.assert_allclose(found, peer.predict_proba(data.x_valid), atol=1e-7)


def test_kernel_logistic_meets_its_optimality_conditions_with_a_combined_kernel():
    data = smooth_fold(3, weighted=True)
    kernel = GaussianKernel(3.0) + 0.5 * LinearKernel().normalised()
    model = KernelLogisticRegression(kernel, C=5).fit(data.x, data.y, data.weight)
    residuals = data.weight[:, None] * (np.eye(3)[data.y] - model.predict_proba(data.x))
    np.testing.assert_allclose(model.dual_coef_, 5 * residuals, atol=1e-6)
    np.testing.assert_allclose(residuals.sum(axis=0), 0, atol=1e-7)


@pytest.mark.parametrize(
    ("estimator", "words"),
    [
        (Loess(span=2), "at most 1"),
        (Loess(degree=3), "0, 1 or 2"),
        (NadarayaWatsonRegressor(bandwidth=0), "above 0"),
        (NadarayaWatsonClassifier(kernel="tricubic"), 'mean "tricube"'),
        (KernelLogisticRegression(kernel="gauss"), 'mean "gaussian"'),
        (KernelLogisticRegression(C=-1), "above 0"),
    ],
)
def test_bad_settings_are_named(estimator, words):
    with pytest.raises(SurefitError, match=words):
        estimator.fit([[0.0], [1.0]], [0, 1])
