"""The table of a linear model's coefficients."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from surefit._explain.coefficients import coefficient_lines
from surefit._models.linear.predictors import as_linear
from surefit._record.run import Run
from surefit._report.html import (
    Block,
    Cell,
    Heading,
    Table,
    Text,
)
from surefit._utils import formatting
from surefit._utils.arrays import Floats
from surefit._utils.formatting import counted

MOST_OPEN_TERMS = 25
MOST_CELLS = 1500
# With more classes than this, a column for each would not fit on a page.
MOST_CLASS_COLUMNS = 6
# By link, for the first class and for the second.
_SCALES = {
    "probit": ("probit", "probit"),
    "cloglog": ("log-log", "complementary log-log"),
    "loglog": ("complementary log-log", "log-log"),
}


def coefficients(run: Run) -> Iterator[Block]:
    if (described := coefficient_lines(run)) is None:
        return
    lines, note = described
    scores = len(run.target.classes) if len(run.target.classes) > 2 else 1
    values = np.array([line["coefficient"] for line in lines]).reshape(scores, -1).T
    terms = [formatting.shortened(line["term"], 120) for line in lines[: len(values)]]
    found = as_linear(run.predictor)
    linear = found[1] if found else None
    # Weights on the scaled features, unlike coefficients, can be compared. A polynomial's terms
    # stay in their order of degree.
    sizes = np.abs(linear.weights).max(axis=1) if linear else values[1:].any(axis=1) * 1.0
    used = [0, *(1 + np.argsort(-sizes, kind="stable")[: np.count_nonzero(sizes)]).tolist()]
    shown = used[: min(200, MOST_CELLS // min(scores, MOST_CLASS_COLUMNS))]
    labels = [formatting.shortened(label, 30) for label in run.target.classes]
    rows: list[list[str | Cell]]
    if scores == 1:
        headers = ["Term", "Coefficient", "Estimate", "Standard error", "Odds ratio"]
        rows = [[terms[i], *_inferred(lines[i])] for i in shown]
    elif scores <= MOST_CLASS_COLUMNS:
        headers = ["Term", *labels]
        rows = [[terms[i], *map(formatting.number, values[i])] for i in shown]
    else:
        headers = ["Term", "Raises most", "Lowers most"]
        rows = [[terms[i], *_extremes(labels, values[i])] for i in shown]
    yield Heading("Coefficients")
    order = ", and in order of their size on the scaled columns" if linear else ""
    text = f"{how_to_read(run)} They are in the table's own units{order}."
    if zeros := len(terms) - len(used):
        text += f" Left out: {counted(zeros, 'term')} with a coefficient of zero."
    if len(shown) < len(used):
        text += f" These are the first {len(shown)} of {len(used):,}; Model.coefficients has all."
    yield Text(f"{text} {note}")
    figures = range(1, len(headers))
    yield Table(headers, rows[:MOST_OPEN_TERMS], figures)
    if rest := rows[MOST_OPEN_TERMS:]:
        yield Table(headers, rest, figures, folded=counted(len(rest), "more term"))


def _inferred(line: Mapping[str, float | None]) -> list[str | Cell]:
    coefficient, estimate, low, high, error, ratio = (
        "" if (value := line[key]) is None else formatting.number(value)
        for key in ("coefficient", "estimate", "low", "high", "std_error", "odds_ratio")
    )
    return [coefficient, estimate and Cell(estimate, f"{low} to {high}"), error, ratio]


def _extremes(labels: Sequence[str], values: Floats) -> list[str]:
    ends = (int(values.argmax()), int(values.argmin()))
    return [f"{labels[k]}: {formatting.number(values[k])}" for k in ends]


def how_to_read(run: Run) -> str:
    found = as_linear(run.predictor)
    link = found[1].link if found else ""
    classes, positive = run.target.classes, run.framing.positive
    if len(classes) > 2:
        scale = "a class's score, which is its log-probability but for a shared amount,"
    elif classes:
        name = _SCALES[link][positive] if link in _SCALES else "log-odds"
        scale = f'the {name} of "{classes[positive]}"'
    else:
        scale = "the logarithm of the prediction" if link == "exp" else "the prediction"
    return f"Each is the change in {scale} for one more unit of its term, with the others fixed."
