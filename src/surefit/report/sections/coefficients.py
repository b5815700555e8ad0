"""The table of a linear model's coefficients."""

from collections.abc import Iterator

import numpy as np

from surefit.findings import wording
from surefit.predictors.linear import Linear, coefficient_rows
from surefit.predictors.readable import as_linear
from surefit.record.run import Run
from surefit.report.blocks import Block, Heading, Table, Text

MOST_OPEN_TERMS = 25
MOST_CELLS = 1500
# With more classes than this, a column for each would not fit on a page.
MOST_CLASS_COLUMNS = 6

_SCALES = {"probabilities": "log-odds", "probit": "probit", "cloglog": "complementary log-log"}


def coefficients(run: Run) -> Iterator[Block]:
    found = as_linear(run.predictor)
    if found is None:
        return
    transform, linear = found
    scores = linear.weights.shape[1]
    lines = coefficient_rows(linear, transform.features, run.target.classes)
    values = np.array([line["coefficient"] for line in lines]).reshape(scores, -1).T
    terms = [wording.shortened(line["term"], 120) for line in lines[: len(values)]]
    # The weights are on the scaled features, so unlike the coefficients they can be compared.
    sizes = np.abs(linear.weights).max(axis=1)
    used = [0, *(1 + np.argsort(-sizes, kind="stable")[: np.count_nonzero(sizes)]).tolist()]
    shown = used[: min(200, MOST_CELLS // min(scores, MOST_CLASS_COLUMNS))]
    labels = [wording.shortened(label, 30) for label in run.target.classes]
    if scores <= MOST_CLASS_COLUMNS:
        headers = ["Term", *(labels if scores > 1 else ["Coefficient"])]
        rows = [[terms[i], *map(wording.number, values[i])] for i in shown]
    else:
        headers = ["Term", "Raises most", "Lowers most"]
        ends = (np.argmax, np.argmin)
        rows = [
            [
                terms[i],
                *(
                    f"{labels[k]}: {wording.number(values[i, k])}"
                    for k in (end(values[i]) for end in ends)
                ),
            ]
            for i in shown
        ]
    yield Heading("Coefficients")
    yield Text(_how_to_read(run, linear, len(used) - 1, len(shown) - 1))
    figures = range(1, len(headers))
    yield Table(headers, rows[:MOST_OPEN_TERMS], figures)
    if rest := rows[MOST_OPEN_TERMS:]:
        yield Table(headers, rest, figures, folded=wording.counted(len(rest), "more term"))


def _how_to_read(run: Run, linear: Linear, used: int, shown: int) -> str:
    classes = run.target.classes
    if len(classes) > 2:
        scale = "a class's score, which is its log-probability but for a shared amount,"
    elif classes:
        scale = f'the {_SCALES[linear.link]} of "{classes[-1]}"'
    else:
        scale = "the logarithm of the prediction" if linear.link == "exp" else "the prediction"
    text = (
        f"Each is the change in {scale} for one more unit of its term, with the others fixed. "
        "They are in the table's own units, and in order of their size on the scaled columns."
    )
    if zeros := len(linear.weights) - used:
        text += f" Left out: {wording.counted(zeros, 'term')} with a coefficient of zero."
    if shown < used:
        text += f" These are the first {shown} of {used:,}; Model.coefficients has them all."
    return text
