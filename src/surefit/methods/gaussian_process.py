"""The posterior mean of a Gaussian process, whose scales maximise the marginal likelihood."""

from collections.abc import Mapping
from typing import ClassVar

from surefit.methods.centres import CENTRES
from surefit.methods.kernel import learning
from surefit.methods.kernel.costs import LANDMARKS, likelihood_seconds
from surefit.methods.kernel.fold import KernelFold, path_of
from surefit.methods.kernel.least_squares import (
    PATCH,
    LeastSquaresKernelMethod,
    landmark_count,
    ridge_fits,
)
from surefit.methods.kernel.spaces import NUMBERS, plain_space
from surefit.methods.settings import Choice, Range, Setting, Settings
from surefit.methods.shape import ProblemShape
from surefit.methods.training import FittedPath, FoldData


class GaussianProcess(LeastSquaresKernelMethod):
    name = "gaussian_process"
    summary = "A smooth target on a small table; it learns which columns matter and tunes itself."
    tasks = ("regression",)
    settings: ClassVar[Mapping[str, Setting]] = {
        "kernel": Choice(
            ("matern32", "manhattan", "laplace", "matern52", "gaussian"),
            "Laplace and manhattan allow kinks; the others are smooth.",
        ),
        "scales": Choice(
            ("per_column", "shared"), "A length scale for each column, or one for all."
        ),
        "numbers": NUMBERS,
        "sample": Range(
            learning.LIKELIHOOD_ROWS,
            300,
            1500,
            "Most rows on which the length scales and the noise are tuned.",
            whole=True,
            least=10,
            most=10_000,
            searched=False,
        ),
        "landmarks": LANDMARKS,
        "patch": PATCH,
        "centres": CENTRES,
    }

    def train(self, settings: Settings, data: FoldData) -> FittedPath:
        part, per_feature = KernelFold.of(data), settings["scales"] == "per_column"
        space = plain_space({**settings, "width": 1.0}, part.x)
        space, noise = learning.by_likelihood(
            space, part, settings["sample"], data.clock, per_feature
        )
        fits = ridge_fits(space, (part, 0, False), [noise], settings, data)
        return path_of([0.0], fits, settings, data)

    def learning_seconds(self, settings: Settings, shape: ProblemShape) -> float:
        return likelihood_seconds(settings, shape, settings["sample"])

    def memory(self, settings: Settings, shape: ProblemShape) -> float:
        return super().memory(settings, shape) + 48.0 * min(settings["sample"], shape.rows) ** 2

    def complexity(self, settings: Settings, point: float, shape: ProblemShape) -> float:
        return float((landmark_count(settings, shape) or shape.rows) + shape.width)

    def starts(self, shape: ProblemShape) -> list[Settings]:
        return [{}, {"kernel": "manhattan"}] if shape.width <= 40 else [{}]


METHOD = GaussianProcess()
