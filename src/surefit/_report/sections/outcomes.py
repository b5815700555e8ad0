"""The pictures of the test, from its rows if the model keeps them, and else from groups."""

from collections.abc import Iterator

import numpy as np
from matplotlib.axes import Axes

from surefit import plot
from surefit._record.pooled_test import Groups, PooledTest, pool_test
from surefit._record.run import Run
from surefit._report import metric_words
from surefit._report.html import (
    HEIGHT,
    Block,
    Gallery,
    Picture,
    Text,
    picture,
)
from surefit._utils.arrays import Floats
from surefit._utils.formatting import counted
from surefit.plot._predictions import (
    MOST_CLASSES,
    Ranked,
    draw_calibration,
    draw_precision_recall,
    draw_roc,
    draw_spread,
)
from surefit.plot._style import MOST_POINTS


def outcome_pictures(run: Run) -> Iterator[Block]:
    test, tested = run.pooled_test, run.tested
    if tested is not None:
        test = pool_test(run.as_tested().outcomes(tested.truth, tested.outputs, tested.weight), 1)
    if run.updates:
        yield Text("The test was of the model before its updates, so it is not drawn.")
        return
    if test is None:
        reason = "No rows were" if run.split.protocol == "bbc" else "Too few rows were"
        yield Text(f"{reason} set aside, so there are no test predictions to draw.")
        return
    if test.rows < run.risk.rows:
        rows = counted(run.risk.rows, metric_words.scored_row(run))
        yield Text(f"The pictures use {test.rows:,} of the {rows}.")
    if tested is None:
        yield Text("Rows with like predictions are drawn together, five or more at a time.")
    if run.target.classes:
        yield Gallery(list(_class_pictures(run, test)))
    elif tested is None:
        groups = test.overall
        yield Gallery(list(_number_pictures(groups.observed, groups.predicted, groups.spread)))
    else:
        yield Gallery(list(_number_pictures(tested.truth, tested.outputs[:, 0], None)))


def _number_pictures(truth: Floats, predicted: Floats, spread: Floats | None) -> Iterator[Picture]:
    def draw(ax: Axes, as_errors: bool) -> None:
        (plot.residuals if as_errors else plot.predicted_against_actual)(truth, predicted, ax=ax)
        if spread is not None:
            draw_spread(predicted, truth - as_errors * predicted, spread, ax)

    some = f" {MOST_POINTS:,} rows are drawn." if len(truth) > MOST_POINTS else ""
    if spread is not None:
        some = " Each dot is a group's mean, with a standard deviation of its errors either side."
    yield picture(
        "Predicted against actual",
        f"A perfect prediction lies on the dashed line.{some}",
        lambda ax: draw(ax, as_errors=False),
    )
    yield picture(
        "Residuals",
        "A bend shows a bias; a funnel, that some predictions are less sure than others.",
        lambda ax: draw(ax, as_errors=True),
    )


def _class_pictures(run: Run, test: PooledTest) -> Iterator[Picture]:
    assert test.confusion is not None
    classes, overall = np.array(run.target.classes, dtype=object), test.overall
    truth, decided = np.repeat(test.confusion[:, :2], test.confusion[:, 2], axis=0).T
    is_binary, is_large = len(classes) == 2, len(classes) > 10
    yield picture(
        "Confusion matrix",
        f"Counts of {metric_words.scored_row(run)}s, shaded by their share of the true class.",
        lambda ax: plot.confusion(classes[truth], classes[decided], classes=list(classes), ax=ax),
        height=2 + 0.16 * min(len(classes), MOST_CLASSES)
        if is_large
        else HEIGHT + 0.5 * (len(classes) > 5),
        is_wide=is_large,
    )
    positive = run.framing.positive
    subject = f'Finding "{classes[positive]}"' if is_binary else "Each class against the rest"
    rankings = [_ranked(classes[code], groups) for code, groups in enumerate(test.by_class)]
    rankings += [_ranked(classes[positive], overall)] if is_binary else []
    if rankings and len(np.unique(truth)) > 1:
        yield picture(
            "ROC curve",
            f"{subject}, at every threshold. The dashed line is chance.",
            lambda ax: draw_roc(rankings, ax),
        )
        yield picture(
            "Precision against recall",
            f"{subject}: how many calls are right, as more of the class is found.",
            lambda ax: draw_precision_recall(rankings, ax),
        )
    parts = (overall.predicted, overall.observed, overall.share, overall.squares)
    yield picture(
        "Calibration",
        f'Of "{classes[positive]}". ' * is_binary
        + "Probabilities that mean what they say have bars that cross the dashed line.",
        lambda ax: draw_calibration(
            *parts, rows=test.rows, of_one=is_binary, level=run.framing.level, ax=ax
        ),
    )
    if is_binary and run.decision:
        _, is_positive, stated, weight = rankings[0]
        order, costs, threshold = (
            [1 - positive, positive],
            run.framing.costs,
            run.decision.threshold,
        )
        costs = None if costs is None else costs[np.ix_(order, order)]
        yield picture(
            f"{'Error' if costs is None else 'Cost'} against threshold",
            "A threshold picked from this curve would no longer be covered by the intervals.",
            lambda ax: plot.cost_curve(
                is_positive, stated, costs=costs, threshold=threshold, weight=weight, ax=ax
            ),
        )


def _ranked(label: object, groups: Groups) -> Ranked:
    """Each group as two weighted rows: one of the class, and one of the rest."""
    weight = np.array([groups.observed, np.maximum(1 - groups.observed, 0)])
    is_class = np.repeat([True, False], len(groups.share))
    return label, is_class, np.tile(groups.predicted, 2), (weight * groups.share).ravel()
