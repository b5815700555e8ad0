import numpy as np
import pytest
from feature_tables import column, fit, names, numbers, table
from scipy import interpolate, stats
from sklearn.decomposition import PCA
from sklearn.feature_selection import SelectKBest, f_regression
from sklearn.impute import SimpleImputer
from sklearn.preprocessing import (
    PolynomialFeatures,
    QuantileTransformer,
    RobustScaler,
    StandardScaler,
)

from surefit._features.expansions import MOST_TERMS
from surefit._schema.columns import Rows


@pytest.fixture
def x():
    return np.random.default_rng(0).lognormal(size=(400, 3)) * [1, 50, 0.01]


def test_imputation_and_standard_scaling_match_scikit_learn(x):
    x[::7, 1] = np.nan
    expected = SimpleImputer(strategy="median", add_indicator=True).fit_transform(x)
    np.testing.assert_allclose(fit(numbers(x), numbers="imputed")[1], expected)
    expected[:, :3] = StandardScaler().fit_transform(expected[:, :3])
    transform, found = fit(numbers(x))
    np.testing.assert_allclose(found, expected)
    assert names(transform) == ["x0", "x1", "x2", "x1 is missing"]
    first = transform.features[0]
    np.testing.assert_allclose(found[:, 0] * first.scale + first.center, x[:, 0])


def test_raw_numbers_keep_gaps_and_infinities_become_the_extremes():
    _, found = fit(table(a=[1, np.nan, np.inf, 7, -np.inf]), numbers="raw")
    np.testing.assert_array_equal(found[:, 0], [1, np.nan, 7, 7, 1])


def test_columns_with_the_same_gaps_share_an_indicator(x):
    x[::5, :2] = np.nan
    assert names(fit(numbers(x))[0])[3:] == ["x0 is missing"]


def test_a_constant_column_stays_only_for_its_gaps():
    transform, found = fit(table(a=[3, 3, 3], b=[4, np.nan, 4]))
    assert names(transform) == ["b", "b is missing"]
    assert found.tolist() == [[0, 0], [0, 1], [0, 0]]


def test_robust_scaling_is_scikit_learns_with_a_soft_limit(x):
    z = RobustScaler().fit_transform(x)
    np.testing.assert_allclose(fit(numbers(x), numbers="robust")[1], z / np.sqrt(1 + z**2 / 9))


def test_robust_scaling_of_a_mostly_zero_column_ignores_an_outlier():
    _, found = fit(table(a=[0] * 20 + [1, 2, 1e9]), numbers="robust")
    z = np.array([0, 0.5, 1, 5e8])
    np.testing.assert_allclose(found[-4:, 0], z / np.sqrt(1 + z**2 / 9))


def test_quantile_scaling_is_close_to_scikit_learns(x):
    transform, found = fit(numbers(x), numbers="quantile")
    expected = QuantileTransformer(n_quantiles=400, output_distribution="normal").fit_transform(x)
    inner = np.abs(expected) < 2
    assert np.abs(found - expected)[inner].max() < 0.06
    assert stats.shapiro(found[:, 1]).pvalue > 0.5
    beyond = transform.apply(Rows(np.array([[1e9] * 3, [-1e9] * 3])))
    np.testing.assert_allclose(beyond, [found.max(axis=0), found.min(axis=0)])


def test_equal_values_get_the_normal_score_of_their_middle_rank():
    _, found = fit(table(a=np.repeat([0, 1, 2], [200, 600, 200])), numbers="quantile")
    np.testing.assert_allclose(np.unique(found), stats.norm.ppf([0.1, 0.5, 0.9]), atol=0.05)


def test_polynomials_match_scikit_learn_and_come_by_degree(x):
    transform, found = fit(numbers(x), numbers="imputed", basis="polynomial", degree=3)
    reference = PolynomialFeatures(3, include_bias=False).fit(x)
    np.testing.assert_allclose(found, reference.transform(x))
    assert [f.degree for f in transform.features] == reference.powers_.sum(axis=1).tolist()
    assert names(transform) == [n.replace(" ", " * ") for n in reference.get_feature_names_out()]


def test_polynomials_leave_out_products_that_say_nothing_new(x):
    data = table(a=x[:, 0], flag=np.arange(400) % 2, c=("category", np.arange(400) % 3))
    products = [f.name for f in fit(data, basis="polynomial")[0].features if f.degree == 2]
    assert {"a^2", "a * flag", "a * c = L001"} <= set(products)
    assert not {"flag^2", "c = L000^2", "c = L000 * c = L001"} & set(products)


def test_a_wide_table_expands_its_most_relevant_columns():
    x = np.random.default_rng(0).normal(size=(200, 300))
    transform, found = fit(numbers(x), x[:, 250] + x[:, 280] ** 2, basis="polynomial")
    assert found.shape[1] <= 300 + MOST_TERMS
    assert {"x250 * x280", "x280^2"} <= set(names(transform))


@pytest.mark.parametrize("degree", [1, 2, 3])
def test_splines_match_scipy(x, degree):
    _, found = fit(numbers(x[:, :1]), numbers="imputed", basis="spline", degree=degree)
    inner = np.quantile(x[:, 0], np.linspace(0, 1, 6))
    steps = np.arange(1, degree + 1)
    gaps = np.diff(inner)
    knots = np.r_[inner[0] - gaps[0] * steps[::-1], inner, inner[-1] + gaps[-1] * steps]
    expected = interpolate.BSpline.design_matrix(x[:, 0], knots, degree).toarray()
    np.testing.assert_allclose(found[:, 1:], expected, atol=1e-12)


def test_rounding_error_does_not_part_the_knots_of_a_spline():
    wave = np.sin((18_000 + np.arange(700.0)) * 2 * np.pi / 7)[:, np.newaxis]
    rounded, noisy = (
        fit(numbers(each), numbers="standard", basis="spline")[1] for each in (wave.round(9), wave)
    )
    np.testing.assert_allclose(noisy, rounded, atol=1e-6)


@pytest.mark.parametrize("shape", [(100, 12), (30, 200), (700, 600)])
def test_components_match_scikit_learn(shape):
    random = np.random.default_rng(0)
    factors = random.normal(size=(shape[0], 3)) * [9, 5, 2]
    x = factors @ random.normal(size=(3, shape[1])) + 0.1 * random.normal(size=shape)
    _, found = fit(numbers(x), numbers="imputed", pca=3)
    np.testing.assert_allclose(found, PCA(3, svd_solver="full").fit_transform(x), atol=1e-6)


def test_selection_agrees_with_the_f_test_and_also_sees_a_bend():
    x = np.random.default_rng(0).normal(size=(200, 5000))
    y = x[:, [5, 700, 4321]].sum(axis=1)
    expected = SelectKBest(f_regression, k=3).fit(x, y).get_support(indices=True)
    assert names(fit(numbers(x), y, select=3)[0]) == [f"x{j}" for j in expected]
    assert names(fit(numbers(x), np.abs(x[:, 99]), select=1)[0]) == ["x99"]


@pytest.mark.parametrize(
    ("name", "formula"),
    [
        ("x1 - x4", lambda a, b: a - b),
        ("x1 + x4", lambda a, b: a + b),
        ("x1 * x4", lambda a, b: a * b),
        ("x1 / x4", lambda a, b: a / b),
    ],
)
def test_arithmetic_finds_the_combination_that_matters(name, formula):
    x = np.random.default_rng(0).uniform(0.1, 3, size=(1500, 20))
    wanted = formula(x[:, 1], x[:, 4])
    y = (wanted > np.median(wanted)).astype(int)
    transform, found = fit(numbers(x), y, 2, numbers="raw", arithmetic=1)
    np.testing.assert_allclose(column(transform, found, name), wanted)
