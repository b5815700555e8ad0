"""Nadaraya-Watson smoothing, for both tasks, along a path of bandwidths."""

from collections.abc import Mapping
from typing import ClassVar

import numpy as np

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
from surefit.methods.settings import Choice, Range, Setting, Settings
from surefit.methods.shape import ProblemShape
from surefit.methods.training import FittedPath, FoldData
from surefit.predictors.smoothers import WINDOWS, NadarayaWatson

# In standard deviations of a Gaussian window over one column.
BANDWIDTHS = (1.0, 0.7, 0.5, 0.35, 0.25, 0.18, 0.125, 0.09, 0.06, 0.04, 0.025, 0.015)
SMOOTHING = 0.05


class NadarayaWatsonMethod(Method):
    name = "nadaraya_watson"
    summary = "A weighted mean of nearby rows: for one to a few columns with a smooth effect."
    settings: ClassVar[Mapping[str, Setting]] = {
        "bandwidth": Range(
            None, 0.02, 3, "The window's radius, in scaled units.", log=True, least=1e-9, most=1e9
        ),
        "kernel": Choice(WINDOWS, "The shape of the window."),
        "numbers": NUMBERS,
        "centres": CENTRES,
    }
    path_setting = "bandwidth"
    holds_rows = True

    def recipe(self, settings: Settings, shape: ProblemShape) -> Recipe:
        return Recipe(numbers=settings["numbers"])

    def train(self, settings: Settings, data: FoldData) -> FittedPath:
        examples, points = examples_of(settings, data), _bandwidths(settings, data.shape)
        fits = [NadarayaWatson(examples, point, settings["kernel"], SMOOTHING) for point in points]
        return FittedPath(points, fits, in_time(data, lambda x: fits[0].at_bandwidths(x, points)))

    def seconds(self, settings: Settings, shape: ProblemShape) -> float:
        per_point = (2e-9 if settings["kernel"] == "gaussian" else 4e-9) + 5e-11 * shape.classes
        per_pair = 3e-9 + 4e-11 * shape.width + per_point * len(_bandwidths(settings, shape))
        return examples_seconds(settings, shape) + validation_rows(shape) * shape.rows * per_pair

    def memory(self, settings: Settings, shape: ProblemShape) -> float:
        return 1e8 + shape.rows * (40.0 * shape.width + 60 * shape.outputs + 400)

    def complexity(self, settings: Settings, point: float, shape: ProblemShape) -> float:
        # About the number of windows that cover the rows.
        windows = np.exp(min(shape.width * np.log1p(2 / point), 50.0))
        return float(shape.outputs * shape.rows * windows / (windows + shape.rows))

    def suits(self, shape: ProblemShape) -> bool:
        return shape.rows <= 10_000 and shape.width <= 20


def _bandwidths(settings: Settings, shape: ProblemShape) -> list[float]:
    # Distances grow with the columns, and a window with an edge must reach further.
    reach = shape.width**0.25 if settings["kernel"] == "gaussian" else 2.5 * shape.width**0.5
    usual = [float(f"{reach * bandwidth:.2g}") for bandwidth in BANDWIDTHS]
    return sorted(set(settings["bandwidth"] or usual), reverse=True)


METHOD = NadarayaWatsonMethod()
