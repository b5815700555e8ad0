import dataclasses
import tracemalloc

import numpy as np
import pytest
from kernel_folds import fold_of, leave_one_out, smooth_fold, train, without_row
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import Matern
from sklearn.kernel_ridge import KernelRidge
from sklearn.metrics import log_loss
from sklearn.svm import SVC, SVR

from surefit._models.base import Clock
from surefit._models.kernel.kernels import (
    GaussianKernel,
    LaplaceKernel,
    ManhattanKernel,
    MaternKernel,
)
from surefit._models.kernel.solvers.patches import lay_out, patch_fits
from surefit._models.kernel.solvers.relevance import RelevanceSample
from surefit._models.kernel.solvers.ridge import RidgeProblem
from surefit._models.registry import get_method
from surefit._storage.codec import decode, encode

KERNELS = [GaussianKernel(0.4), LaplaceKernel(0.7), ManhattanKernel(0.6), MaternKernel(1.3, 1.5)]
KERNELS.append(MaternKernel(1.3, 2.5))
MANY_PENALTIES = tuple(np.geomspace(10, 1e-3, 12))


def loss_of(path, data):
    if data.classes:
        return min(log_loss(data.y_valid, each) for each in path.predictions)
    return np.mean((path.predictions[:, :, 0] - data.y_valid) ** 2, axis=1).min()


@pytest.mark.parametrize(
    ("name", "classes", "settings", "tolerance"),
    [
        ("nadaraya_watson", 0, {}, 1e-12),
        ("nadaraya_watson", 3, {"kernel": "tricube"}, 1e-12),
        ("loess", 0, {"degree": 2}, 1e-12),
        ("kernel_ridge", 0, {"penalty": MANY_PENALTIES}, 1e-9),
        ("kernel_ridge", 3, {"penalty": MANY_PENALTIES, "learn": "directions"}, 1e-6),
        ("kernel_ridge", 2, {"landmarks": 30}, 1e-9),
        ("kernel_ridge", 3, {"patch": 40}, 1e-9),
        ("kernel_logistic", 3, {}, 5e-3),
        ("kernel_logistic", 2, {"landmarks": 30}, 5e-3),
        ("svm", 3, {}, 1e-12),
        ("svm", 0, {"landmarks": 30}, 5e-2),
    ],
)
def test_a_path_agrees_with_separate_fits_and_with_its_saved_predictors(
    name, classes, settings, tolerance
):
    data, method = smooth_fold(classes, weighted=True), get_method(name)
    path = train(name, data, **settings)
    for point, predictor, predicted in zip(
        path.points, path.predictors, path.predictions, strict=True
    ):
        alone = train(name, data, **{**settings, method.path_setting: (point,)})
        np.testing.assert_allclose(predicted, alone.predictions[0], atol=tolerance)
        saved = decode(*encode(predictor.compact()))
        np.testing.assert_allclose(saved.predict(data.x_valid), predicted, atol=1e-9)
    sizes = [method.complexity(method.with_defaults(settings), p, data.shape) for p in path.points]
    assert len(sizes) > 2
    assert sizes == sorted(sizes)


@pytest.mark.parametrize(("rows", "tolerance"), [(120, 1e-9), (1500, 1e-3)])
def test_kernel_ridge_agrees_with_scikit_learn(rows, tolerance):
    data = smooth_fold(rows=rows, weighted=True)
    mean = np.average(data.y, weights=data.weight)
    peer = KernelRidge(0.05, kernel="rbf", gamma=0.4).fit(data.x, data.y - mean, data.weight)
    path = train("kernel_ridge", data, kernel="gaussian", gamma=0.4, penalty=(0.05,))
    expected = peer.predict(data.x_valid) + mean
    np.testing.assert_allclose(path.predictions[0, :, 0], expected, atol=tolerance)


@pytest.mark.parametrize("penalties", [(0.1,), MANY_PENALTIES])
def test_kernel_ridge_leave_one_out_agrees_with_refits(penalties):
    data, settings = smooth_fold(rows=20, weighted=True), {"gamma": 0.5, "penalty": penalties}
    refits = []
    for row in range(20):
        others = dataclasses.replace(without_row(data, row), weight=np.delete(data.weight, row))
        refits.append(train("kernel_ridge", others, **settings).predictions)
    quick = leave_one_out("kernel_ridge", data, **settings).predictions
    np.testing.assert_allclose(quick, np.concatenate(refits, axis=1), atol=1e-9)


def test_rows_held_out_together_get_the_scores_of_a_fit_without_them():
    data, kernel = smooth_fold(weighted=True), LaplaceKernel(0.5)
    problem = RidgeProblem(kernel, data.x, data.y[:, None], data.weight, held=20, together=True)
    peer = KernelRidge(0.1, kernel="precomputed")
    peer.fit(kernel(data.x[:100]), data.y[:100], data.weight[:100])
    expected = peer.predict(kernel(data.x[100:], data.x[:100]))
    (exact,), (spanned,) = problem.exact([0.1]), problem.nystrom(data.x, [0.1])
    np.testing.assert_allclose(exact.held_out[:, 0], expected, atol=1e-9)
    np.testing.assert_allclose(spanned.held_out[:, 0], expected, atol=1e-6)
    np.testing.assert_allclose(spanned.coefficients, exact.coefficients, atol=1e-5)


def test_copies_within_a_group_do_not_make_kernel_ridge_overconfident():
    rng = np.random.default_rng(0)
    x, y = np.repeat(rng.normal(size=(200, 3)), 2, axis=0), np.repeat(rng.integers(0, 2, 200), 2)
    data = fold_of(x, y, rng.normal(size=(300, 3)), rng.integers(0, 2, 300), classes=2)
    by_group = lambda share: (np.arange(300), np.arange(300, 400))  # noqa: E731
    grouped = dataclasses.replace(data, independent=False, inner_split=by_group)
    assert loss_of(train("kernel_ridge", grouped, penalty=(0.01,)), data) < 0.75
    assert loss_of(train("kernel_ridge", data, penalty=(0.01,)), data) > 1


@pytest.mark.parametrize("kernel", ["laplace", "manhattan", "polynomial"])
@pytest.mark.parametrize("learn", ["directions", "columns", "likelihood"])
def test_learnt_scales_see_past_irrelevant_columns(kernel, learn):
    data = smooth_fold(rows=200, width=10)
    learnt = loss_of(train("kernel_ridge", data, kernel=kernel, learn=learn), data)
    assert learnt < 0.7 * loss_of(train("kernel_ridge", data, kernel=kernel), data)


@pytest.mark.parametrize("kernel", KERNELS)
def test_the_gradients_of_the_evidence_and_of_the_fit_agree_with_differences(kernel):
    data = smooth_fold(rows=40, weighted=True)
    targets = np.column_stack([data.y, data.x[:, 2]])
    sample, at = (
        RelevanceSample(kernel, data.x, targets, data.weight),
        np.array([-2, 0.3, -0.2, 0.1]),
    )
    _, by_noise, by_stretch = sample.evidence(at[0], at[1:])
    value = lambda point: sample.evidence(point[0], point[1:])[0]  # noqa: E731
    differences = [(value(at + step) - value(at - step)) / 2e-5 for step in 1e-5 * np.eye(4)]
    np.testing.assert_allclose([by_noise, *by_stretch], differences, rtol=1e-4)

    ridge = np.diag(0.01 * data.weight.max() / data.weight)
    coefficients = np.linalg.solve(kernel(data.x) + ridge, targets / np.abs(targets).max())
    changes = [kernel(data.x + s, data.x) - kernel(data.x - s, data.x) for s in 1e-6 * np.eye(3)]
    slopes = np.array(changes) @ coefficients / 2e-6
    expected = np.einsum("irk,r,jrk->ij", slopes, data.weight, slopes)
    np.testing.assert_allclose(sample.gradient_products(), expected, atol=1e-3 * expected.max())


def test_the_gaussian_process_agrees_with_scikit_learn_at_its_tuned_scales():
    data = smooth_fold(rows=150, width=4)
    centred, start = data.y - data.y.mean(), 1.0
    sample = RelevanceSample(MaternKernel(start, 1.5), data.x, centred[:, None], np.ones(150))

    def peer_at(stretch, noise):
        shape = Matern(start / stretch, "fixed", nu=1.5)
        variance = centred @ np.linalg.solve(shape(data.x) + noise * np.eye(150), centred) / 150
        peer = GaussianProcessRegressor(variance * shape, alpha=variance * noise, optimizer=None)
        return peer.fit(data.x, centred)

    stretch, noise = sample.likeliest(60)
    tuned, untuned = peer_at(stretch, noise), peer_at(np.ones(4), 0.1)
    gain = tuned.log_marginal_likelihood_value_ - untuned.log_marginal_likelihood_value_
    ours = (
        sample.evidence(np.log(0.1), np.zeros(4))[0]
        - sample.evidence(np.log(noise), np.log(stretch))[0]
    )
    assert ours == pytest.approx(gain, rel=1e-8)
    assert stretch[:2].min() > 5 * stretch[2:].max()
    predicted = train("gaussian_process", data).predictions[0, :, 0]
    np.testing.assert_allclose(predicted, tuned.predict(data.x_valid) + data.y.mean(), atol=0.03)


@pytest.mark.parametrize(
    ("kernel", "peer_kernel"),
    [
        ("gaussian", {"kernel": "rbf"}),
        ("linear", {"kernel": "linear"}),
        ("polynomial", {"kernel": "poly", "coef0": 1}),
        ("tanh", {"kernel": "sigmoid"}),
    ],
)
def test_svm_scores_agree_with_scikit_learn(kernel, peer_kernel):
    gamma = 0.02 if kernel == "tanh" else 0.3
    data, options = smooth_fold(2, weighted=True), {"C": 2, "gamma": gamma, **peer_kernel}
    (ours,) = train("svm", data, kernel=kernel, gamma=gamma, C=(2,)).predictors
    expected = SVC(**options).fit(data.x, data.y, data.weight).decision_function(data.x_valid)
    np.testing.assert_allclose(ours.scores(data.x_valid)[:, 0], expected, rtol=0.005, atol=0.01)

    data = smooth_fold()
    peer = SVR(epsilon=0.1, **options).fit(data.x, (data.y - data.y.mean()) / data.y.std())
    path = train("svm", data, kernel=kernel, gamma=gamma, C=(2,))
    expected = peer.predict(data.x_valid) * data.y.std() + data.y.mean()
    np.testing.assert_allclose(path.predictions[0, :, 0], expected, rtol=0.005, atol=0.01)


def test_the_svm_solves_its_dual_and_meets_the_optimality_conditions():
    import cvxpy as cp

    data = smooth_fold(2, rows=60, weighted=True)
    (fit,) = train("svm", data, gamma=0.5, C=(3,)).predictors
    order = [np.flatnonzero((fit.basis.centres == row).all(axis=1)).item() for row in data.x]
    signs, limits, gram = 2.0 * data.y - 1, 3 * data.weight, GaussianKernel(0.5)(data.x)
    ours = signs * fit.coefficients[order, 0]
    alpha = cp.Variable(60)
    dual = cp.sum(alpha) - cp.quad_form(cp.multiply(alpha, signs), cp.psd_wrap(gram)) / 2
    best = cp.Problem(cp.Maximize(dual), [alpha >= 0, alpha <= limits, signs @ alpha == 0])
    best.solve(solver=cp.CLARABEL)
    assert ours.sum() - (signs * ours) @ gram @ (signs * ours) / 2 == pytest.approx(
        best.value, 1e-5
    )
    assert abs(signs @ ours) < 1e-9
    assert ((ours >= 0) & (ours <= limits + 1e-12)).all()
    margins = signs * fit.scores(data.x)[:, 0]
    assert margins[ours < limits - 1e-9].min() > 1 - 2e-3
    assert margins[ours > 0].max() < 1 + 2e-3
    assert len(fit.compact().basis.centres) == (ours > 0).sum() < 60


@pytest.mark.parametrize(
    ("name", "classes"),
    [
        ("svm", 0),
        ("svm", 3),
        ("kernel_ridge", 0),
        ("kernel_ridge", 3),
        ("kernel_logistic", 3),
        ("gaussian_process", 0),
    ],
)
def test_nystrom_comes_close_to_the_exact_kernel(name, classes):
    data = smooth_fold(classes, rows=300, width=2)
    few = train(name, data, kernel="gaussian", landmarks=80)
    assert len(few.predictors[0].basis.centres) == 80
    assert loss_of(few, data) < 1.25 * loss_of(train(name, data, kernel="gaussian"), data)


@pytest.mark.parametrize("classes", [0, 2, 3])
def test_an_svm_on_nearly_all_rows_as_landmarks_is_nearly_libsvms(classes):
    data = smooth_fold(classes, rows=200, width=2, weighted=True)
    exact, rounded = (
        train("svm", data, C=(1.5,), landmarks=count).predictors[0].scores(data.x_valid)
        for count in (None, 199)
    )
    assert np.abs(rounded - exact).mean() < 0.04 * exact.std()


@pytest.mark.parametrize(("name", "classes"), [("kernel_ridge", 3), ("gaussian_process", 0)])
def test_patches_come_close_to_one_fit_to_all_rows(name, classes):
    data = smooth_fold(classes, rows=300, width=2)
    patched = train(name, data, patch=100)
    predictor = patched.predictors[-1]
    assert len(predictor.basis.sites) > 8
    assert loss_of(patched, data) < 1.1 * loss_of(train(name, data), data)
    alone = np.vstack([predictor.predict(row[None]) for row in data.x_valid])
    np.testing.assert_allclose(alone, patched.predictions[-1], rtol=1e-9)


@pytest.mark.parametrize("together", [False, True])
def test_a_patch_scores_a_held_row_without_its_target(together):
    data = smooth_fold(rows=200, width=2)
    problem = RidgeProblem(LaplaceKernel(), data.x, data.y[:, None], np.ones(200), 50, together)
    layout, changed = lay_out(data.x, 60), problem.targets.copy()
    changed[-1] += 100
    (fit,) = patch_fits(problem, layout, [0.1], bool)
    (other,) = patch_fits(dataclasses.replace(problem, targets=changed), layout, [0.1], bool)
    moved = np.abs(fit.held_out - other.held_out)[:, 0] > 1e-9
    assert not moved[-1]
    assert moved.any() != together
    assert np.quantile(np.abs(fit.held_out - next(problem.exact([0.1])).held_out), 0.9) < 0.05


@pytest.mark.parametrize("name", ["svm", "kernel_ridge", "kernel_logistic"])
def test_a_clock_that_has_run_out_leaves_the_first_point(name):
    path = train(name, smooth_fold(2, clock=Clock(0.0)))
    assert path.cut_short
    assert len(path.points) == len(path.predictors) == len(path.predictions) == 1


@pytest.mark.parametrize("name", ["knn", "nadaraya_watson", "loess"])
def test_a_local_method_gives_up_when_the_clock_runs_out(name):
    x = np.random.default_rng(0).normal(size=(2000, 1))
    with pytest.raises(TimeoutError):
        train(name, fold_of(x[:30], x[:30, 0], x, clock=Clock(0.0)))


@pytest.mark.parametrize(
    ("name", "settings"),
    [
        ("knn", {}),
        ("nadaraya_watson", {"bandwidth": (0.3,)}),
        ("loess", {"span": (0.005,)}),
        ("kernel_ridge", {"landmarks": 50}),
        ("svm", {"landmarks": 50, "C": (0.1,)}),
    ],
)
def test_memory_stays_far_below_a_table_of_all_distances(name, settings):
    x = np.random.default_rng(0).normal(size=(21_500, 2))
    data = fold_of(x[:20_000], x[:20_000, 0], x[20_000:])
    tracemalloc.start()
    try:
        predictions = train(name, data, **settings).predictions
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert np.median(np.abs(predictions[-1, :, 0] - data.x_valid[:, 0])) < 0.1
    assert peak < 8 * 20_000 * 1500 / 6


AWKWARD = [
    (name, classes, settings)
    for name, variants in {
        "knn": [{}, {"distance": "hamming"}],
        "nadaraya_watson": [{}, {"kernel": "tricube"}],
        "loess": [{"degree": 0}, {"degree": 2}],
        "gaussian_process": [{}, {"kernel": "manhattan", "landmarks": 2}],
        "svm": [{}, {"landmarks": 2}],
        "kernel_ridge": [
            {"learn": "directions"},
            {"learn": "likelihood"},
            {"landmarks": 2},
            {"patch": 2},
        ],
        "kernel_logistic": [{}, {"kernel": "linear"}],
    }.items()
    for classes in (0, 2)
    if ("binary" if classes else "regression") in get_method(name).tasks
    for settings in variants
]


@pytest.mark.parametrize(("name", "classes", "settings"), AWKWARD)
def test_awkward_folds_give_finite_predictions(name, classes, settings):
    far, y = np.array([[0.0, 0], [1e6, -1e6]]), np.array([0, 1, 1, 0, 1])
    spread = np.arange(10.0).reshape(5, 2)
    folds = [
        fold_of(np.zeros((5, 2)), y, far, classes=classes),
        fold_of(spread[:2], y[:2], far, classes=classes),
        fold_of(spread, y, far[:0], classes=classes),
        fold_of(spread, y, far, classes=classes, weight=np.array([1e-12, 1, 0, 1e6, 0])),
        fold_of(spread, y if classes else 0.0 * y, far, classes=classes),
    ]
    for data in folds:
        predictions = train(name, data, **settings).predictions
        assert predictions.shape[1:] == (len(data.x_valid), max(classes, 1))
        assert np.isfinite(predictions).all()
