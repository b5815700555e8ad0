import json
import math
import subprocess
import sys
from dataclasses import replace
from functools import partial

import numpy as np
import pytest
from scipy import stats
from sklearn import metrics as reference
from sklearn.base import BaseEstimator
from stats_samples import (
    CHOSEN_FOR_CLASSES,
    CHOSEN_FOR_NUMBERS,
    amounts,
    binary,
    counts,
    multiclass,
)

import surefit.stats
from surefit import SurefitError
from surefit._storage import codec
from surefit._utils.formatting import format_figure
from surefit.stats._claims import cautions
from surefit.stats._intervals.exact import betting_ends
from surefit.stats._metrics import METRICS, applicable_metrics, custom_metric, get_metric
from surefit.stats._outcomes import Outcomes
from surefit.stats._risk import estimate_risk

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")

COSTS = np.array([[0.0, 1.0], [5.0, 0.0]])
WEIGHT = np.random.default_rng(5).gamma(2, size=300)


def metrics_of(outcomes):
    chosen = [m for m in CHOSEN_FOR_CLASSES + CHOSEN_FOR_NUMBERS if m.applies(outcomes)]
    return applicable_metrics(outcomes) + chosen


def positive_reference_values(y, p, w):
    return {
        "mape": reference.mean_absolute_percentage_error(y, p, **w),
        "gamma": reference.mean_gamma_deviance(y, p, **w),
    }


def reference_values(outcomes):
    y, p, w = outcomes.truth, outcomes.predicted, {"sample_weight": outcomes.row_weights()}
    if not outcomes.classes:
        return {
            "pinball": reference.mean_pinball_loss(y, p, alpha=0.9, **w),
            "tweedie": reference.mean_tweedie_deviance(y, p[:, 0], power=1.3, **w),
            "rmsle": reference.root_mean_squared_log_error(y, p, **w),
            **(positive_reference_values(y, p[:, 0], w) if y.min() > 0 else {}),
            "rmse": reference.root_mean_squared_error(y, p, **w),
            "mae": reference.mean_absolute_error(y, p, **w),
            "poisson": reference.mean_poisson_deviance(y, p[:, 0], **w),
            "r2": reference.r2_score(y, p, **w),
        }
    decided, two = p.argmax(axis=1), outcomes.classes == 2
    values = {
        "log_loss": reference.log_loss(y, p, **w),
        "error": 1 - reference.accuracy_score(y, decided, **w),
        "balanced_error": 1 - reference.balanced_accuracy_score(y, decided, **w),
        "brier": reference.brier_score_loss(y, p, **w),
        "auc": reference.roc_auc_score(y, p[:, 1] if two else p, multi_class="ovr", **w),
        "f1": reference.f1_score(y, decided, average="binary" if two else "macro", **w),
        "fbeta": reference.fbeta_score(
            y, decided, beta=2, average="binary" if two else "macro", **w
        ),
        "macro_f1": reference.f1_score(y, decided, average="macro", **w),
        "mcc": reference.matthews_corrcoef(y, decided, **w),
        "kappa": reference.cohen_kappa_score(y, decided, **w),
        "quadratic_kappa": reference.cohen_kappa_score(y, decided, weights="quadratic", **w),
        "average_precision": reference.average_precision_score(y, p[:, 1] if two else p, **w),
    }
    if two:
        values["sensitivity"] = reference.recall_score(y, decided, **w)
        values["specificity"] = reference.recall_score(y, decided, pos_label=0, **w)
        values["precision"] = reference.precision_score(y, decided, **w)
        values["npv"] = reference.precision_score(y, decided, pos_label=0, **w)
    return values


SAMPLES = [
    binary(300),
    binary(300, weight=WEIGHT),
    binary(300, weight=WEIGHT, priors=np.array([0.9, 0.1])),
    multiclass(300),
    multiclass(300, weight=WEIGHT, priors=np.array([0.1, 0.2, 0.3, 0.4])),
    counts(300),
    counts(300, weight=WEIGHT),
    amounts(300),
    amounts(300, weight=WEIGHT),
]


@pytest.mark.parametrize("outcomes", SAMPLES)
def test_values_agree_with_scikit_learn(outcomes):
    values = {metric.name: metric.value(outcomes) for metric in metrics_of(outcomes)}
    assert values == pytest.approx(reference_values(outcomes))


@pytest.mark.parametrize("outcomes", SAMPLES)
def test_influence_is_the_derivative_by_each_rows_weight(outcomes):
    nudge = np.random.default_rng(1).normal(0, 1e-6, len(outcomes))
    weight = (1 + nudge) * (1 if outcomes.weight is None else outcomes.weight)
    for metric in metrics_of(outcomes):
        change = metric.value(replace(outcomes, weight=weight)) - metric.value(outcomes)
        assert metric.influence(outcomes) @ nudge == pytest.approx(change, rel=1e-3), metric.name


def test_auc_counts_ties_half():
    outcomes = binary(300)
    rounded = replace(outcomes, predicted=outcomes.predicted.round(1))
    expected = reference.roc_auc_score(rounded.truth, rounded.predicted[:, 1])
    assert get_metric("auc").value(rounded) == pytest.approx(expected)


def test_average_precision_takes_tied_rows_together():
    outcomes = binary(300, weight=WEIGHT, positive=0)
    rounded = replace(outcomes, predicted=outcomes.predicted.round(1))
    expected = reference.average_precision_score(
        rounded.truth, rounded.predicted[:, 0], pos_label=0, sample_weight=WEIGHT
    )
    assert get_metric("average_precision").value(rounded) == pytest.approx(expected)


@pytest.mark.parametrize("power", [1.0, 1.001, 1.999, 2.0])
def test_tweedie_reaches_poisson_and_gamma(power):
    outcomes = amounts(300)
    expected = reference.mean_tweedie_deviance(outcomes.truth, outcomes.predicted.T[0], power=power)
    assert get_metric("tweedie", {"power": power}).value(outcomes) == pytest.approx(expected)


class Fixed(BaseEstimator):
    """A fitted estimator whose input is its own output."""

    def __init__(self, classes):
        self.classes = classes
        self.classes_ = np.arange(classes)

    def __sklearn_tags__(self):
        kind = "classifier" if self.classes else "regressor"
        return replace(super().__sklearn_tags__(), estimator_type=kind)

    def predict(self, x):
        return x.argmax(axis=1) if self.classes else x[:, 0]

    def predict_proba(self, x):
        return x


def test_scikit_learns_scorer_names_order_predictors_as_its_scorers_do():
    names = {name for metric in METRICS.values() for name in (metric.name, *metric.aliases)}
    for name in names & set(reference.get_scorer_names()):
        metric, scorer = get_metric(name), reference.get_scorer(name)
        draw = amounts if metric.task == "regression" else partial(binary, shift=-1)
        samples = [draw(101 + seed, seed) for seed in range(5)]
        theirs = [scorer(Fixed(each.classes), each.predicted, each.truth) for each in samples]
        ours = [metric.value(each) * (1 if metric.higher_is_better else -1) for each in samples]
        assert np.array_equal(np.argsort(ours), np.argsort(theirs)), name


def test_the_positive_class_swaps_the_rates():
    one, zero = binary(200), binary(200, positive=0)
    assert get_metric("sensitivity").value(zero) == get_metric("specificity").value(one)
    assert get_metric("precision").value(zero) == get_metric("npv").value(one)


def test_losses_of_balanced_error_average_to_it():
    outcomes, metric = SAMPLES[4], get_metric("balanced_error")
    mean = np.average(metric.losses(outcomes), weights=outcomes.row_weights())
    assert mean == pytest.approx(metric.value(outcomes))


def test_error_takes_clopper_pearson_with_a_one_sided_bound():
    outcomes = binary(120)
    errors = int((outcomes.decisions != outcomes.truth).sum())
    risk = estimate_risk(get_metric("error"), outcomes, 0.9)
    assert (risk.low, risk.high) == pytest.approx(stats.binomtest(errors, 120).proportion_ci(0.9))
    one_sided = stats.binomtest(errors, 120, alternative="less").proportion_ci(0.9)
    assert risk.bound == pytest.approx(one_sided.high)


def test_sensitivity_rests_on_the_positives_and_is_bounded_from_below():
    outcomes = binary(120)
    found = outcomes.decisions[outcomes.truth == 1]
    risk = estimate_risk(get_metric("sensitivity"), outcomes, 0.95)
    test = stats.binomtest(int(found.sum()), len(found), alternative="greater")
    assert (risk.rows, risk.bound) == (len(found), pytest.approx(test.proportion_ci().low))


def test_betting_agrees_with_a_plain_search_over_a_grid():
    losses = np.random.default_rng(3).beta(1, 4, 60)

    def rejected(mean):
        wealth, total, squares = 1.0, 0.5, 0.25
        for seen, loss in enumerate(np.random.default_rng(0).permutation(losses), 1):
            bet = min(math.sqrt(2 * math.log(40) / (60 * squares / seen)), 0.75 / mean)
            wealth *= 1 + bet * (loss - mean)
            total += loss
            squares += (loss - total / (seen + 1)) ** 2
            if wealth >= 40:
                return True
        return False

    low = next(mean for mean in np.arange(0.001, 1, 0.001) if not rejected(mean))
    assert betting_ends(losses, 0.025)[0] == pytest.approx(low, abs=0.001)


def test_grouped_interval_holds_that_of_cluster_robust_least_squares():
    import statsmodels.api as sm

    outcomes = counts(600, group=np.random.default_rng(0).integers(40, size=600))
    metric = get_metric("mae")
    robust = sm.OLS(metric.losses(outcomes), np.ones(600)).fit(
        cov_type="cluster", cov_kwds={"groups": outcomes.group}, use_t=True
    )
    (low, high), risk = robust.conf_int()[0], estimate_risk(metric, outcomes, 0.95)
    assert metric.linearised(outcomes).error == pytest.approx(robust.bse[0])
    assert risk.low <= low + 1e-12 < high <= risk.high + 1e-12
    assert risk.high - risk.low < 1.25 * (high - low)


def test_exactness_is_claimed_only_for_bounded_losses_on_independent_rows():
    def exact(outcomes):
        risks = [estimate_risk(metric, outcomes, 0.95) for metric in applicable_metrics(outcomes)]
        assert all(risk.exact == (risk.bound is not None) for risk in risks)
        assert all(risk.exact != risk.claim.startswith("Approximate") for risk in risks)
        return {risk.metric for risk in risks if risk.exact}

    rates = {"sensitivity", "specificity", "precision", "npv", "f1"}
    bounded = {"error", "balanced_error", "brier", "cost", *rates}
    assert exact(binary(300, costs=COSTS)) == bounded
    assert exact(binary(300, costs=COSTS, priors=np.array([0.9, 0.1]))) == bounded
    assert exact(multiclass(300)) == {"error", "balanced_error", "brier"}
    assert not exact(counts(300))
    for context in ({"weight": WEIGHT}, {"group": np.arange(300) // 5}, {"ordered": True}):
        assert not exact(binary(300, costs=COSTS, **context))


def awkward_outcomes():
    for rows in (1, 2, 4):
        for maker in (binary, multiclass, counts):
            yield maker(rows)
    for sample in (binary(40), multiclass(40)):
        sure = np.eye(sample.classes)
        yield replace(sample, truth=np.zeros(40, int))
        yield replace(sample, predicted=sure[sample.truth])
        yield replace(sample, predicted=sure[(sample.truth + 1) % sample.classes])
        yield replace(sample, predicted=sure[np.zeros(40, int)])
    sample = counts(40)
    yield replace(sample, truth=np.full(40, 0.1))
    yield replace(sample, truth=sample.predicted[:, 0])
    yield replace(sample, truth=sample.predicted[:, 0] - 10)
    yield replace(sample, truth=sample.truth * 1e100)
    yield replace(sample, truth=sample.truth * 5e-324)


@pytest.mark.parametrize("plain", list(awkward_outcomes()))
def test_awkward_rows_give_well_formed_risks(plain):
    rows, classes = len(plain), plain.classes
    contexts = [
        {},
        {"ordered": True},
        {"group": np.zeros(rows, int)},
        {"group": np.arange(rows) // 2},
        {"weight": np.arange(rows, dtype=float)},
    ]
    if classes:
        plain = replace(plain, costs=(1 - np.eye(classes)) * np.arange(1, classes + 1))
        priors = {"priors": np.full(classes, 1 / classes)}
        contexts += [priors, {**priors, "weight": np.ones(rows)}]
    for outcomes in (replace(plain, **context) for context in contexts):
        for metric in METRICS.values():
            if (metric.task == "regression") == bool(classes) or (
                metric.binary_only and classes > 2
            ):
                continue
            risk = estimate_risk(metric, outcomes, 0.95)
            json.dumps(risk.to_dict(), allow_nan=False)
            assert metric.name in str(risk)
            if math.isnan(risk.estimate):
                assert (risk.low, risk.high) == metric.limits(outcomes) and not risk.exact
                assert metric not in applicable_metrics(outcomes)
            else:
                assert risk.low <= risk.estimate <= risk.high
            if classes and metric.name != "log_loss":
                assert risk.low < risk.high, "a few rows cannot make a bounded metric certain"


def test_an_absent_class_is_allowed_for():
    outcomes = Outcomes(np.zeros(50, int), np.tile([0.9, 0.1], (50, 1)))
    names = {metric.name for metric in applicable_metrics(outcomes)}
    assert names == {"log_loss", "error", "brier", "specificity", "npv"}
    assert estimate_risk(get_metric("balanced_error"), outcomes, 0.95).high > 0.5
    shifted = replace(outcomes, priors=np.array([0.7, 0.3]))
    assert estimate_risk(get_metric("error"), shifted, 0.95).high > 0.3
    assert estimate_risk(get_metric("log_loss"), shifted, 0.95).high == math.inf


def test_one_group_fixes_nothing():
    risk = estimate_risk(get_metric("rmse"), counts(50, group=np.zeros(50, int)), 0.95)
    assert (risk.low, risk.high) == (0, math.inf)


def test_no_errors_in_forty_groups_leave_room_for_a_bad_group():
    outcomes = binary(400, group=np.arange(400) // 10)
    risk = estimate_risk(get_metric("error"), replace(outcomes, decided=outcomes.truth), 0.95)
    assert risk.high == pytest.approx(1 - 0.025 ** (1 / 40))


def test_pooling_many_rows_keeps_the_interval_near_students():
    outcomes, metric = counts(20_000), get_metric("mae")
    student = stats.ttest_1samp(metric.losses(outcomes), 0).confidence_interval()
    risk = estimate_risk(metric, outcomes, 0.95)
    assert 1 - 1e-9 <= (risk.high - risk.low) / (student.high - student.low) < 1.12


def test_cautions_come_once_and_name_the_class():
    assert cautions(binary(300), ["no", "yes"]) == []
    (scarce,) = cautions(binary(100, shift=-4), ["no", "yes"])
    assert '"yes"' in scarce and '"no"' not in scarce
    (groups,) = cautions(binary(400, group=np.arange(400) // 20), ["no", "yes"])
    assert "only 20 groups" in groups
    assert cautions(binary(400, ordered=True), ["no", "yes"]) == []


def test_a_custom_loss_sees_labels_and_is_exact_only_with_a_range():
    def missed(labels, probabilities):
        return (labels == "yes") * probabilities[:, 0]

    outcomes = binary(200)
    bounded = estimate_risk(
        custom_metric(missed, "classification", ("no", "yes"), (0, 1)), outcomes, 0.95
    )
    free = estimate_risk(
        custom_metric(missed, "classification", ("no", "yes"), None), outcomes, 0.95
    )
    assert bounded.estimate == pytest.approx(np.mean(outcomes.truth * outcomes.predicted[:, 0]))
    assert (bounded.metric, bounded.exact, free.exact) == ("missed", True, False)


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda y, p: np.mean(abs(y - p)), "one loss for each of 50 rows"),
        (lambda y, p: abs(y - p), "from 0 to 1"),
        (lambda y, p: np.full(len(y), np.nan), "finite"),
        (lambda y: y, "failed with TypeError"),
    ],
)
def test_a_faulty_custom_loss_is_refused(function, message):
    with pytest.raises(SurefitError, match=message):
        custom_metric(function, "regression", (), (0, 1)).value(counts(50))


def test_unknown_metrics_point_to_the_nearest():
    with pytest.raises(SurefitError, match='Did you mean "accuracy"'):
        get_metric("acuracy")


def test_a_risk_survives_the_codec():
    risk = estimate_risk(get_metric("rmse"), counts(1), 0.95)
    assert codec.decode(*codec.encode(risk)) == risk


@pytest.mark.parametrize(
    ("arguments", "text"),
    [
        ((0.081, True, 0.045), "8.1%"),
        ((0.00123, True, 0.0004), "0.123%"),
        ((0.21437, False, 0.07), "0.214"),
        ((0.99871, False, 0.0006), "0.99871"),
        ((51234.5, False, 4000), "51,234"),
        ((0.0123, False, 1.8), "0.012"),
        ((3e-12, False, 1e-12), "3e-12"),
    ],
)
def test_figures_tell_the_ends_apart(arguments, text):
    assert format_figure(*arguments) == text


def test_every_public_name_has_an_example_and_none_loads_scipy():
    assert all(">>>" in getattr(surefit.stats, name).__doc__ for name in surefit.stats.__all__)
    code = (
        "import sys, surefit.stats._bbc; from surefit.stats import *;"
        "sys.exit('scipy' in sys.modules or 'sklearn' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0
