"""Finding the one linear model inside a predictor, where it is one."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from surefit.features.transform import Transform
from surefit.predictors.base import Predictor, RowPredictor
from surefit.predictors.composite import Chain, Pipeline
from surefit.predictors.linear import Linear, coefficient_rows
from surefit.predictors.links import Calibrate, Floor, Reweigh
from surefit.predictors.polynomial import Polynomial
from surefit.tables.columns import Column, Label


def as_linear(predictor: RowPredictor) -> tuple[Transform, Linear] | None:
    first, links = _unchained(predictor)
    if not (isinstance(first, Pipeline) and isinstance(first.core, Linear)):
        return None
    linear = _absorbing(first.core, links)
    return None if linear is None else (first.transform, linear)


def coefficients_of(
    predictor: RowPredictor, classes: Sequence[Label], columns: Sequence[Column], positive: int = 1
) -> list[dict[str, Any]] | None:
    """The terms of a linear or polynomial model, in the table's units."""
    first, links = _unchained(predictor)
    if not (isinstance(first, Pipeline) and isinstance(first.core, Linear | Polynomial)):
        return None
    core, features = first.core, list(first.transform.features)
    core, features = core.expanded(features) if isinstance(core, Polynomial) else (core, features)
    linear = _absorbing(core, links)
    return (
        None if linear is None else coefficient_rows(linear, features, classes, columns, positive)
    )


def _unchained(predictor: RowPredictor) -> tuple[RowPredictor, list[Predictor]]:
    links: list[Predictor] = []
    while isinstance(predictor, Chain):
        links.insert(0, predictor.then)
        predictor = predictor.first
    return predictor, links


def _absorbing(linear: Linear, links: list[Predictor]) -> Linear | None:
    """A logistic model stays one when its probabilities are reweighed or calibrated."""
    for link in links:
        if isinstance(link, Floor):
            continue
        if isinstance(link, Reweigh) and len(link.present) == len(link.factors):
            link = Calibrate(1.0, np.log(link.factors))
        if not isinstance(link, Calibrate) or linear.link != "probabilities":
            return None
        offsets = link.offsets if len(link.offsets) > 2 else np.diff(link.offsets)
        intercept = link.sharpness * linear.intercept + offsets
        linear = Linear(link.sharpness * linear.weights, intercept, linear.link)
    return linear
