import io
import itertools
from xml.etree import ElementTree

import matplotlib
import numpy as np
import polars as pl
import pytest
from matplotlib.figure import Figure
from scipy.stats import binomtest
from sklearn import metrics
from sklearn.calibration import calibration_curve
from sklearn.linear_model import LinearRegression, LogisticRegression

from surefit import SurefitError, plot

AWKWARD = ["$5 to $9", '<b>"&', "_first", r"a\$b$\frac"]


@pytest.fixture
def ax():
    return Figure().subplots()


@pytest.fixture
def scored():
    rng = np.random.default_rng(0)
    probability = rng.random(400).round(2) * 0.98 + 0.003
    return rng.random(400) < probability, probability, rng.random(400) + 0.1


def texts_in(ax):
    buffer = io.StringIO()
    with matplotlib.rc_context({"svg.fonttype": "none"}):
        ax.figure.savefig(buffer, format="svg")
    return {node.text for node in ElementTree.fromstring(buffer.getvalue()).iter()}


def test_roc_agrees_with_scikit_learn(ax, scored):
    truth, score, weight = scored
    x, y, _ = metrics.roc_curve(truth, score, sample_weight=weight, drop_intermediate=False)
    drawn = plot.roc(truth, score, weight=weight, ax=ax).lines[0].get_xydata()
    np.testing.assert_allclose(drawn, np.column_stack([x, y]))


def test_the_area_under_precision_is_average_precision(ax, scored):
    truth, score, _ = scored
    both = np.column_stack([score, 1 - score])
    labels = np.where(truth, "bad", "good")
    recall, precision = (
        plot.precision_recall(labels, both, positive="bad", ax=ax).lines[0].get_data()
    )
    expected = metrics.average_precision_score(truth, score)
    assert np.diff(recall) @ precision[1:] == pytest.approx(expected)


def test_calibration_agrees_with_scikit_learn_and_wilson(ax, scored):
    truth, score, _ = scored
    observed, stated = calibration_curve(truth, score, n_bins=10, strategy="uniform")
    plot.calibration(truth, score, ax=ax)
    np.testing.assert_allclose(ax.lines[1].get_data(), [stated, observed])
    lowest = truth[score < 0.1]
    wilson = binomtest(lowest.sum(), len(lowest)).proportion_ci(method="wilson")
    assert ax.collections[0].get_segments()[0][:, 1] == pytest.approx(tuple(wilson))


def test_costs_are_read_as_true_by_predicted(ax):
    plot.cost_curve([0, 0, 0, 1], [0.1, 0.2, 0.6, 0.4], costs=[[0, 1], [8, 0]], ax=ax)
    assert ax.lines[0].get_ydata()[[0, 60, 100, 200]].tolist() == [0.75, 0.25, 2.25, 2.0]


def test_confusion_has_true_classes_in_rows(ax):
    plot.confusion(list("aaab"), list("abbb"), ax=ax)
    assert {text.get_position(): text.get_text() for text in ax.texts}[1, 0] == "2"


def test_confusion_of_many_classes_keeps_every_row_and_the_worst_class(ax):
    truth = np.arange(100).repeat(3)
    plot.confusion(truth, np.where(truth == 77, 0, truth), ax=ax)
    labels = [label.get_text() for label in ax.get_yticklabels()]
    assert len(labels) == 30 and "77" in labels
    assert sum(int(text.get_text()) for text in ax.texts) == 300


@pytest.mark.parametrize(
    "draw",
    [
        lambda ax: plot.confusion(AWKWARD, AWKWARD, ax=ax),
        lambda ax: plot.roc(AWKWARD, np.eye(4), classes=AWKWARD, ax=ax),
        lambda ax: plot.distribution(AWKWARD, ax=ax),
        lambda ax: plot.associations(np.eye(4), AWKWARD, ax=ax),
        lambda ax: plot.intervals(AWKWARD, [1, 2, 3, None], ax=ax),
        lambda ax: plot.tradeoff([1, 2, 3, 4], [1, 2, 3, 4], AWKWARD, ax=ax),
        lambda ax: plot.cluster_map(np.eye(4)[:, :2], AWKWARD, ax=ax),
        lambda ax: plot.partial_dependence(AWKWARD[1:], [1, 2, 3], column=AWKWARD[0], ax=ax),
        lambda ax: plot.learning_curve([1, 2], dict.fromkeys(AWKWARD, (1, 2)), ax=ax),
    ],
)
def test_names_appear_as_typed(ax, draw):
    assert set(AWKWARD) <= texts_in(draw(ax))


def test_regions_follow_the_model_and_the_axes(ax):
    X = pl.DataFrame({"wide": [0.0, 1, 9, 10], "tall": [0.0, 1, 0, 1]})
    y = ["left", "left", "right", "right"]
    plot.decision_regions(LogisticRegression().fit(X, y), X, y, resolution=10, ax=ax)
    assert ax.collections[0].get_array().tolist() == [[0] * 5 + [1] * 5] * 10
    assert (ax.get_xlabel(), ax.get_ylabel()) == ("wide", "tall")


def test_regions_of_a_regression_are_shaded_by_value(ax):
    X = np.random.default_rng(0).random((50, 2))
    plot.decision_regions(LinearRegression().fit(X, X @ [1, 3]), X, X @ [1, 3], ax=ax)
    cells = ax.collections[0].get_array()
    assert cells[0, 0] < cells[0, -1] < cells[-1, 0] < cells[-1, -1]


@pytest.mark.parametrize("inches", [3, 6])
def test_ticks_leave_each_other_room(inches):
    ax = Figure(figsize=(inches, 2), layout="constrained").subplots()
    plot.intervals(["a long name that takes room", "b"], [2.001e9, 2.002e9], ax=ax)
    ax.figure.draw_without_rendering()
    boxes = [label.get_window_extent() for label in ax.get_xticklabels()]
    assert len(boxes) >= inches // 2 and all(a.x1 < b.x0 for a, b in itertools.pairwise(boxes))
    assert "2.001G" in [label.get_text() for label in ax.get_xticklabels()]


def test_a_band_is_the_spread_of_the_folds(ax):
    plot.path_curve([1, 2], [[1, 3], [5, 5]], ax=ax)
    assert ax.lines[0].get_ydata().tolist() == [2, 5]
    assert set(ax.collections[0].get_paths()[0].vertices[:, 1]) == {1, 3, 5}


@pytest.mark.parametrize(
    ("draw", "words"),
    [
        (lambda ax: plot.roc([0, 1], [0.5], ax=ax), "truth has 2, score has 1"),
        (lambda ax: plot.roc([0, 1, 2], [0.1, 0.2, 0.3], ax=ax), "a column for each class"),
        (lambda ax: plot.roc(["no", "yes"], [0, 1], positive="Yes", ax=ax), 'mean "yes"'),
        (lambda ax: plot.calibration([0, 1], [-2, 3], ax=ax), "between 0 and 1"),
        (lambda ax: plot.residuals(["a"], [1], ax=ax), "must be numbers"),
        (lambda ax: plot.decision_regions(sum, np.eye(3), ax=ax), "exactly two columns"),
    ],
)
def test_bad_input_is_explained(ax, draw, words):
    with pytest.raises(SurefitError, match=words):
        draw(ax)
