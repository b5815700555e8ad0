"""Finding the one linear model inside a predictor, where it is one."""

import numpy as np

from surefit.features.transform import Transform
from surefit.predictors.base import RowPredictor
from surefit.predictors.composite import Chain, Pipeline
from surefit.predictors.linear import Linear
from surefit.predictors.links import Calibrate, Floor, Reweigh


def as_linear(predictor: RowPredictor) -> tuple[Transform, Linear] | None:
    """A logistic model stays one when its probabilities are reweighed or calibrated."""
    if isinstance(predictor, Pipeline):
        core = predictor.core
        return (predictor.transform, core) if isinstance(core, Linear) else None
    inner = as_linear(predictor.first) if isinstance(predictor, Chain) else None
    if inner is None or not isinstance(predictor, Chain):
        return None
    (transform, linear), link = inner, predictor.then
    if isinstance(link, Floor):
        return inner
    if isinstance(link, Reweigh) and len(link.present) == len(link.factors):
        link = Calibrate(1.0, np.log(link.factors))
    if not isinstance(link, Calibrate) or linear.link != "probabilities":
        return None
    offsets = link.offsets if len(link.offsets) > 2 else np.diff(link.offsets)
    weights, intercept = link.sharpness * linear.weights, link.sharpness * linear.intercept
    return transform, Linear(weights, intercept + offsets, linear.link)
