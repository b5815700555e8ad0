"""LOESS: local polynomial regression, along a path of spans."""

from collections.abc import Mapping
from typing import ClassVar

from surefit.features.recipe import Recipe
from surefit.methods.base import Method
from surefit.methods.centres import CENTRES
from surefit.methods.local.examples import (
    NUMBERS,
    examples_of,
    examples_seconds,
    in_time,
    validation_rows,
)
from surefit.methods.settings import Range, Setting, Settings
from surefit.methods.shape import ProblemShape
from surefit.methods.training import FittedPath, FoldData
from surefit.predictors.smoothers import (
    LocalPolynomial,
    predict_spans,
    require_few_terms,
    term_count,
)

SPANS = (1.0, 0.75, 0.5, 0.33, 0.22, 0.15, 0.1, 0.06, 0.035, 0.02, 0.01, 0.005, 0.002, 0.001)
# By default a window holds no more rows than this, which bounds the cost of a prediction.
MOST_WINDOW_ROWS = 2500


class LoessMethod(Method):
    name = "loess"
    summary = "A line or parabola fitted around each row: for a curve in one to a few columns."
    tasks = ("regression",)
    settings: ClassVar[Mapping[str, Setting]] = {
        "span": Range(
            None, 0.01, 1, "Share of the rows in a window.", log=True, least=1e-9, most=1
        ),
        "degree": Range(1, 0, 2, "Of the local polynomial.", whole=True, most=2),
        "penalty": Range(1e-4, 1e-6, 0.03, "A ridge that steadies the local fits.", log=True),
        "numbers": NUMBERS,
        "centres": CENTRES,
    }
    path_setting = "span"
    holds_rows = True

    def recipe(self, settings: Settings, shape: ProblemShape) -> Recipe:
        return Recipe(numbers=settings["numbers"])

    def train(self, settings: Settings, data: FoldData) -> FittedPath:
        require_few_terms(data.x.shape[1], settings["degree"])
        examples, spans = examples_of(settings, data), _spans(settings, data.shape)
        fits = [
            LocalPolynomial(examples, span, settings["degree"], settings["penalty"])
            for span in spans
        ]
        return FittedPath(spans, fits, in_time(data, lambda x: predict_spans(fits, x)))

    def seconds(self, settings: Settings, shape: ProblemShape) -> float:
        terms, spans = term_count(shape.width, settings["degree"]), _spans(settings, shape)
        per_row = 2e-9 + 1e-7 * spans[0] + sum(spans) * (5e-8 + 1e-8 * terms + 5e-11 * terms**2)
        solving = len(spans) * (2e-6 + 5e-11 * terms**3)
        return examples_seconds(settings, shape) + validation_rows(shape) * (
            shape.rows * per_row + solving
        )

    def memory(self, settings: Settings, shape: ProblemShape) -> float:
        window = shape.rows * _spans(settings, shape)[0]
        terms = term_count(shape.width, settings["degree"])
        return 1e8 + 40.0 * (shape.rows * shape.width + window * terms)

    def complexity(self, settings: Settings, point: float, shape: ProblemShape) -> float:
        return min(1.2 * term_count(shape.width, settings["degree"]) / point, shape.rows)

    def suits(self, shape: ProblemShape) -> bool:
        return shape.rows <= 5000 and shape.width <= 12

    def starts(self, shape: ProblemShape) -> list[Settings]:
        return [{}, {"degree": 2}] if shape.width <= 4 else [{}]


def _spans(settings: Settings, shape: ProblemShape) -> list[float]:
    fewest = 2 * term_count(shape.width, settings["degree"]) + 2
    usual = [span for span in SPANS if fewest <= span * shape.rows <= MOST_WINDOW_ROWS]
    fallback = [min(1.0, float(f"{max(fewest, MOST_WINDOW_ROWS) / shape.rows:.2g}"))]
    return sorted(set(settings["span"] or usual or fallback), reverse=True)


METHOD = LoessMethod()
