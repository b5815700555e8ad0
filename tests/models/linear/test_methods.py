"""The ridge family, polynomials and subsets against statsmodels, scikit-learn and brute force."""

from itertools import combinations

import may_warn
import numpy as np
import pytest
import statsmodels.api as sm
from linear_folds import CLASSES, draw, fold, some_weights, train
from numpy.testing import assert_allclose
from scipy import optimize, sparse
from sklearn.linear_model import LinearRegression, LogisticRegression, Ridge
from sklearn.preprocessing import PolynomialFeatures

from surefit._features.base import Feature
from surefit._models.base import Clock
from surefit._models.linear.predictors import Linear, coefficient_rows
from surefit._models.registry import get_method
from surefit._schema.columns import Column
from surefit._storage.codec import DamagedError, decode, encode

LINKS = sm.families.links


def ridge_reference(x, y, weight, penalty):
    if y.dtype.kind == "f":
        return Ridge(len(y) * penalty, tol=1e-10).fit(x, y, weight).predict(x)[:, None]
    model = LogisticRegression(C=1 / (2 * len(y) * penalty), tol=1e-9, solver="newton-cg")
    return model.fit(x, y, weight).predict_proba(x)


@pytest.mark.parametrize(
    ("name", "task", "family"),
    [
        ("linear", "regression", sm.families.Gaussian()),
        ("linear", "binary", sm.families.Binomial()),
        ("probit", "binary", sm.families.Binomial(LINKS.Probit())),
        ("cloglog", "binary", sm.families.Binomial(LINKS.CLogLog())),
        ("poisson", "regression", sm.families.Poisson()),
    ],
)
def test_no_penalty_gives_the_maximum_likelihood_of_statsmodels(name, task, family):
    x, y = draw(task)
    y, weight = abs(y), some_weights(len(y))
    expected = sm.GLM(y, sm.add_constant(x), family, var_weights=weight).fit(tol=1e-13)
    path = train(name, fold(x, y, weight), penalty=(0.0,))
    fitted = path.predictors[0]
    assert_allclose(np.append(fitted.intercept, fitted.weights), expected.params, atol=1e-5)
    assert_allclose(path.predictions[0, :, -1], expected.fittedvalues, rtol=1e-5, atol=1e-6)
    assert path.parameters[0] == pytest.approx(7)


def test_no_penalty_gives_the_multinomial_fit_of_statsmodels():
    x, y = draw("multiclass")
    expected = sm.MNLogit(y, sm.add_constant(x)).fit(disp=False)
    path = train("linear", fold(x, y), penalty=(0.0,))
    assert_allclose(path.predictions[0], expected.predict(), atol=1e-6)
    assert path.parameters[0] == pytest.approx(expected.params.size)


@pytest.mark.parametrize("task", CLASSES)
@pytest.mark.parametrize(
    ("rows", "width", "is_sparse"),
    [(200, 6, False), (40, 150, False), (200, 6, True), (40, 150, True), (620, 700, True)],
)
@may_warn.of_the_name_c
def test_ridge_path_agrees_with_separate_fits(task, rows, width, is_sparse):
    x, y = draw(task, rows, width)
    if is_sparse:
        x = sparse.csr_array(x * (np.abs(x) > (2.2 if width > 200 else 0.5)))
    weight = some_weights(rows)
    path = train("linear", fold(x, y, weight))
    assert list(path.points) == sorted(path.points, reverse=True)
    for point in range(0, len(path.points), 6):
        expected = ridge_reference(x, y, weight, path.points[point])
        assert_allclose(
            path.predictions[point],
            expected,
            atol=(0.04 if width > 200 else 0.004) * max(y.std(), 1),
        )


@pytest.mark.parametrize("name", ["probit", "cloglog", "poisson"])
def test_other_links_paths_agree_with_separate_fits(name):
    x, y = draw("regression" if name == "poisson" else "binary")
    data = fold(x, abs(y))
    path = train(name, data)
    for point, predicted in zip(path.points, path.predictions, strict=True):
        alone = train(name, data, penalty=(point,)).predictions[0]
        assert_allclose(predicted, alone, rtol=1e-3, atol=2e-3)


@pytest.mark.parametrize("name", ["linear", "lasso", "elastic_net", "poisson", "linear_svm"])
def test_the_unit_of_the_target_does_not_matter(name):
    x, y = draw("regression")
    small, large = (train(name, fold(x, abs(y) * unit)).predictions / unit for unit in (1e-6, 1e9))
    assert_allclose(small, large, atol=0.05)


@pytest.mark.parametrize("task", CLASSES)
def test_repeated_and_constant_features_change_no_unpenalised_prediction(task):
    x, y = draw(task)
    padded = np.column_stack([x, x[:, 0], np.full(len(y), 0.3), np.zeros(len(y))])
    plain, other = (train("linear", fold(each, y), penalty=(0.0,)) for each in (x, padded))
    assert_allclose(other.predictions, plain.predictions, atol=1e-5)
    assert other.parameters[0] == pytest.approx(plain.parameters[0])


@pytest.mark.parametrize("name", ["linear", "probit", "cloglog", "lasso", "subset", "polynomial"])
def test_separable_classes_give_finite_and_right_probabilities(name):
    x, _ = draw("binary")
    y = (x[:, 0] > 0).astype(int)
    settings = {"penalty": (0.0,)} if name in ("linear", "probit", "cloglog") else {}
    last = train(name, fold(x, y), **settings).predictions[-1]
    assert np.isfinite(last).all()
    assert np.mean(last.argmax(axis=1) == y) >= 0.99


@pytest.mark.parametrize(("rows", "width"), [(30, 4), (15, 40)])
def test_leave_one_out_equals_refitting_without_each_row(rows, width):
    x, y = draw("regression", rows, width)
    weight, method = some_weights(rows), get_method("linear")
    path = method.leave_one_out(method.with_defaults({"penalty": (1, 0.01)}), fold(x, y, weight))
    for penalty, predicted in zip(path.points, path.predictions, strict=True):
        for row in range(rows):
            rest = np.arange(rows) != row
            model = Ridge(rows * penalty).fit(x[rest], y[rest], weight[rest])
            assert predicted[row, 0] == pytest.approx(model.predict(x[[row]])[0], rel=1e-8)


def test_leave_one_out_declines_where_the_hat_matrix_cannot_tell():
    x, y = draw("regression", 30)
    method, lone = get_method("linear"), np.eye(30)[:, :1]
    unpenalised = method.with_defaults({"penalty": (0.0,)})
    assert method.leave_one_out(unpenalised, fold(np.hstack([x, lone]), y)) is None
    assert method.leave_one_out(unpenalised, fold(*draw("binary"))) is None


def test_effective_parameters_are_the_trace_of_the_hat_matrix():
    x, y = draw("regression")
    centred = x - x.mean(axis=0)
    hat = centred @ np.linalg.solve(centred.T @ centred + 200 * 0.5 * np.eye(6), centred.T)
    assert train("linear", fold(x, y), penalty=(0.5,)).parameters[0] == pytest.approx(
        1 + hat.trace()
    )


def test_monotone_gives_bounded_least_squares():
    x, y = draw("regression")
    signs = np.array([1, 1, -1, 0, 0, 0])
    low, high = np.where(signs > 0, 0, -np.inf), np.where(signs < 0, 0, np.inf)
    expected = optimize.lsq_linear(x - x.mean(axis=0), y - y.mean(), (low, high), method="bvls").x
    path = train("linear", fold(x, y, monotone=signs), penalty=(0.0,))
    assert_allclose(path.predictors[0].weights[:, 0], expected, atol=1e-5)
    assert path.parameters[0] == pytest.approx(1 + np.count_nonzero(expected))


@pytest.mark.parametrize(
    ("name", "task"),
    [
        ("linear", "binary"),
        ("probit", "binary"),
        ("cloglog", "binary"),
        ("poisson", "regression"),
        ("linear_svm", "binary"),
        ("linear_svm", "regression"),
    ],
)
def test_monotone_overrules_the_data_at_every_point(name, task):
    x, y = draw(task)
    path = train(name, fold(x, abs(y), monotone=np.array([1, 1, 0, 0, 0, 0])))
    assert all(each.weights[1, 0] >= 0 for each in path.predictors)
    assert path.predictors[-1].weights[0, 0] > 0
    assert train(name, fold(x, abs(y))).predictors[-1].weights[1, 0] < 0


@pytest.mark.parametrize(
    "name", ["linear", "lasso", "subset", "polynomial", "linear_svm", "perceptron", "kde_bayes"]
)
def test_an_expired_clock_leaves_the_first_point(name):
    path = train(name, fold(*draw("multiclass"), clock=Clock(deadline=0)))
    assert (len(path.points), path.cut_short) == (1, True)
    assert_allclose(path.predictions.sum(axis=2), 1)


def test_a_path_that_overfits_stops_early_unless_its_points_were_listed():
    x, y = draw("binary", 800, 130)
    data = fold(x[:400], y[:400], valid=(x[400:], y[400:]), may_stop_early=True)
    whole = train("linear", fold(x[:400], y[:400], valid=(x[400:], y[400:])))
    best = np.argmin([data.validation_loss(each) for each in whole.predictions])
    assert best < len(train("linear", data).points) < len(whole.points)
    assert train("linear", data, penalty=tuple(whole.points)).points == whole.points


def squared_error(x, y, weight, chosen):
    fitted = LinearRegression().fit(x[:, chosen], y, weight).predict(x[:, chosen])
    return weight @ (y - fitted) ** 2


def test_subset_is_exact_where_stepwise_is_misled():
    x, y = draw("regression", 80, 5)
    x = np.column_stack([x, x[:, 0] - 0.7 * x[:, 1] + 0.25 * np.sin(np.arange(80) ** 2)])
    y, weight = x[:, 0] - 0.7 * x[:, 1] + 0.01 * y, some_weights(80)
    path = train("subset", fold(x, y, weight))
    chosen = [tuple(np.flatnonzero(each.weights)) for each in path.predictors]
    assert chosen[:3] == [(), (5,), (0, 1)]
    for size in range(1, 7):
        least = min(squared_error(x, y, weight, list(s)) for s in combinations(range(6), size))
        assert weight @ (y - path.predictions[size, :, 0]) ** 2 == pytest.approx(least)
    assert list(path.parameters) == [1, 2, 3, 4, 5, 6, 7]


def test_subset_steps_forward_on_wide_tables():
    x, y = draw("regression", 120, 22)
    weight, chosen = some_weights(120), []
    path = train("subset", fold(x, y, weight), size=(1, 2, 3, 4, 5))
    for predictor in path.predictors:
        others = set(range(22)) - set(chosen)
        chosen.append(min(others, key=lambda j: squared_error(x, y, weight, [*chosen, j])))
        assert set(np.flatnonzero(predictor.weights)) == set(chosen)


def test_logistic_subset_agrees_with_brute_force():
    x, y = draw("binary", 200, 4)
    path = train("subset", fold(x, y))
    for size in (1, 2, 3):
        subsets = combinations(range(4), size)
        fits = [sm.Logit(y, sm.add_constant(x[:, s])).fit(disp=False) for s in subsets]
        expected = max(fits, key=lambda fit: fit.llf).predict()
        assert_allclose(path.predictions[size, :, 1], expected, atol=1e-3)


@pytest.mark.parametrize("task", ["binary", "multiclass"])
def test_stepwise_logistic_finds_the_features_that_matter(task):
    found = train("subset", fold(*draw(task, 800, 30)), size=(3,)).predictors[0]
    assert np.flatnonzero(found.weights.any(axis=1)).tolist() == [0, 1, 2]


def test_polynomial_of_one_number_agrees_with_numpy_up_to_high_degree():
    x = np.random.default_rng(0).normal(size=(300, 1))
    y = np.sin(2 * x[:, 0]) + 0.1 * np.cos(np.arange(300))
    path = train("polynomial", fold(x, y), degree=(1, 3, 8, 16))
    for degree, predicted in zip(path.points, path.predictions, strict=True):
        expected = np.polynomial.Chebyshev.fit(x[:, 0], y, degree)(x[:, 0])
        assert_allclose(predicted[:, 0], expected, atol=1e-6)
    assert_allclose(path.parameters, [2, 4, 9, 17])


def test_quadratic_logistic_agrees_with_statsmodels():
    x, y = draw("binary", 300, 3)
    expected = sm.Logit(y, PolynomialFeatures(2).fit_transform(x)).fit(disp=False).predict()
    path = train("polynomial", fold(x, y), degree=(2,), penalty=0.0)
    assert_allclose(path.predictions[0, :, 1], expected, atol=1e-5)
    assert list(path.vc_dimensions) == [10]


def test_polynomial_coefficients_come_back_in_the_users_units():
    raw = np.random.default_rng(0).normal([50, -3], [10, 2], size=(60, 2))
    y = 7 + 2 * raw[:, 0] - 0.5 * raw[:, 0] ** 2 + 3 * raw[:, 0] * raw[:, 1]
    features = [Feature("a", (0,), center=50, scale=10), Feature("b", (1,), center=-3, scale=2)]
    fitted = train("polynomial", fold((raw - [50, -3]) / [10, 2], y), degree=(2,)).predictors[0]
    rows = coefficient_rows(*fitted.expanded(features), ())
    expected = {"(intercept)": 7, "a": 2, "b": 0, "a^2": -0.5, "a * b": 3, "b^2": 0}
    assert {row["term"]: row["coefficient"] for row in rows} == pytest.approx(expected, abs=1e-6)


def test_coefficient_rows_undo_the_scaling_for_each_class():
    linear = Linear(np.array([[4.0, -4.0, 0.0]]), np.array([1.0, 2.0, 3.0]), "probabilities")
    age = Feature("age", (0,), center=30, scale=8)
    rows = coefficient_rows(linear, [age], ("a", "b", "c"), [Column("age", "number")])
    assert rows[2:4] == [
        {"term": "(intercept)", "column": None, "class": "b", "coefficient": 17.0},
        {"term": "age", "column": "age", "class": "b", "coefficient": -0.5},
    ]
    assert len(rows) == 6


def test_contributions_add_up_to_the_change_in_score():
    x, y = draw("multiclass")
    linear = train("linear", fold(x, y)).predictors[-1]
    total = linear.contributions(x[:5], x[9]).sum(axis=1)
    assert_allclose(total, linear.scores(x[:5]) - linear.scores(x[9]))


@pytest.mark.parametrize("link", ["probit", "cloglog"])
def test_no_probability_underflows_to_zero(link):
    assert Linear(np.ones((1, 1)), np.zeros(1), link).predict(np.array([[-50], [50]])).min() > 0


def test_a_misshapen_linear_is_refused_on_loading():
    with pytest.raises(DamagedError, match="intercept"):
        decode(*encode(Linear(np.zeros((3, 2)), np.zeros(3))))


def test_poisson_regression_finds_small_changes_in_large_counts():
    x, y = draw("regression")
    expected = LinearRegression().fit(x, y).predict(x)
    path = train("poisson", fold(x, 1e9 + y), penalty=(0.0,))
    assert path.predictions[-1, :, 0] - 1e9 == pytest.approx(expected, abs=0.01)
