"""Polynomial least squares and logistic regression, along a path of degrees."""

from collections.abc import Mapping
from itertools import combinations_with_replacement
from math import comb
from typing import ClassVar

import numpy as np

from surefit._features.base import Recipe
from surefit._models.base import (
    Choice,
    FittedPath,
    FoldData,
    Method,
    ProblemShape,
    Range,
    Setting,
    Settings,
)
from surefit._models.linear.methods.base import PathBuilder, ridge_seconds
from surefit._models.linear.predictors import NO_FACTOR, Polynomial, monomials
from surefit._models.linear.solvers.losses import usual_loss
from surefit._models.linear.solvers.newton import Solution, standardised
from surefit._models.linear.solvers.ridge import ridge_path
from surefit._utils.arrays import Ints

# Where all numbers together would give more terms, only the strongest are multiplied.
MOST_TERMS = 1000
# Unasked, the degree rises only while it gives no more terms, and terms times rows, than these.
USUAL_TERMS = 300
USUAL_CELLS = 4e6


class PolynomialMethod(Method):
    name = "polynomial"
    summary = "A linear model of powers and products: for a smooth curve in a few numbers."
    settings: ClassVar[Mapping[str, Setting]] = {
        "degree": Range(
            None, 1, 10, "highest degree of a term", whole=True, least=1, most=30, searched=False
        ),
        "interactions": Choice((True, False), "whether different numbers are multiplied"),
        "penalty": Range(
            None, 1e-6, 1.0, "ridge penalty on the standardised terms; 0 for none", log=True
        ),
    }
    path_setting = "degree"
    counts_parameters = True
    bounds_vc_dimension = True
    anytime = True

    def recipe(self, settings: Settings, shape: ProblemShape) -> Recipe:
        return Recipe()

    def train(self, settings: Settings, data: FoldData) -> FittedPath:
        degrees, numbers = _degrees(settings, data.shape), _numbers_by_strength(data)
        builder = PathBuilder(data, degrees, settings["degree"] is not None)
        parameters = []
        for degree in degrees:
            factors = _factors(data.x.shape[1], numbers, degree, settings["interactions"])
            fit = _fit(factors, settings["penalty"], data)
            parameters.append(fit.dof)
            if not builder.add(Polynomial(factors, fit.linear), fit.converged):
                break
        others = data.x.shape[1] - len(numbers)
        counts = [_count_terms(len(numbers), each, settings["interactions"]) for each in degrees]
        return builder.path(parameters, [others + count + 1.0 for count in counts])

    def seconds(self, settings: Settings, shape: ProblemShape) -> float:
        widths = [_width(settings, degree, shape) for degree in _degrees(settings, shape)]
        decomposing = sum(shape.rows * w * (3e-8 + 1e-10 * w) + 3e-10 * w**3 for w in widths)
        if shape.task == "regression":
            return 3e-3 + decomposing
        return 2 * decomposing + sum(ridge_seconds(w, shape) for w in widths) / 2

    def memory(self, settings: Settings, shape: ProblemShape) -> float:
        return 24.0 * shape.rows * _width(settings, _degrees(settings, shape)[-1], shape)

    def complexity(self, settings: Settings, point: float, shape: ProblemShape) -> float:
        return (_width(settings, int(point), shape) + 1.0) * shape.outputs

    def suits(self, shape: ProblemShape) -> bool:
        return 0 < shape.numbers <= 30 and shape.rows <= 100_000 and not shape.texts

    def starts(self, shape: ProblemShape) -> list[Settings]:
        return [{}, {"penalty": 0.01}]


def _count_terms(numbers: int, degree: int, interactions: bool) -> int:
    return comb(numbers + degree, degree) - 1 if interactions else numbers * degree


def _likely_numbers(shape: ProblemShape) -> int:
    """Dates, texts and the target coding of many levels also give features that have powers."""
    coded = 2 * min(shape.categories, 2) if shape.most_levels > 10 else 0
    return max(shape.numbers + 5 * shape.dates + 30 * shape.texts + coded, 1)


def _width(settings: Settings, degree: int, shape: ProblemShape) -> int:
    numbers = _likely_numbers(shape)
    terms = min(_count_terms(numbers, degree, settings["interactions"]), MOST_TERMS)
    return shape.width + max(terms - numbers, 0)


def _degrees(settings: Settings, shape: ProblemShape) -> list[int]:
    if settings["degree"] is not None:
        return sorted(set(settings["degree"]))
    room = min(USUAL_TERMS, shape.rows / 3, USUAL_CELLS / shape.rows)
    higher = range(3, 11 if shape.task == "regression" else 6)
    numbers = _likely_numbers(shape)
    return [
        1,
        2,
        *(d for d in higher if _count_terms(numbers, d, settings["interactions"]) <= room),
    ]


def _numbers_by_strength(data: FoldData) -> list[int]:
    """The features that have powers worth taking, those most correlated with the target first."""
    targets = np.eye(data.classes)[data.y] if data.classes else data.y[:, np.newaxis]
    centred = targets - np.average(targets, axis=0, weights=data.weight)
    pulls = data.x.T @ (centred if data.weight is None else centred * data.weight[:, np.newaxis])
    order = np.argsort(-np.linalg.norm(pulls, axis=1), kind="stable").tolist()
    return [j for j in order if data.features[j].kind == "number" and _has_three_values(data, j)]


def _has_three_values(data: FoldData, position: int) -> bool:
    values = data.x[:, position]
    return bool(np.any((values > values.min()) & (values < values.max())))


def _factors(width: int, numbers: list[int], degree: int, interactions: bool) -> Ints:
    count = len(numbers)
    while _count_terms(count, degree, interactions) > MOST_TERMS:
        count -= 1
    raised = sorted(numbers[:count])
    terms: list[tuple[int, ...]] = [(position,) for position in range(width)]
    for power in range(2, degree + 1):
        if interactions:
            terms += combinations_with_replacement(raised, power)
        else:
            terms += [(position,) * power for position in raised]
    return np.array([term + (NO_FACTOR,) * (degree - len(term)) for term in terms], dtype=np.int32)


def _fit(factors: Ints, penalty: float | None, data: FoldData) -> Solution:
    loss = usual_loss(data.y, data.weight, data.classes)
    terms, to_unscaled = standardised(monomials(data.x, factors), loss.shares)
    if penalty is None:
        # Products often separate the classes, and then the likelihood has no maximum.
        penalty = 0.1 / len(data.y) if data.classes else 0.0
    # A stronger penalty first is a quick way to come near the solution.
    penalties = [100 * penalty, penalty] if penalty else [0.0]
    *_, fit = ridge_path(terms, loss, penalties, expired=data.clock.expired)
    return Solution(to_unscaled(fit.linear), fit.dof, fit.converged)
