"""Teaching a fitted predictor more rows. Each family says how, in its own `updating`."""

import dataclasses
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from surefit._models.bayes import updating as bayes
from surefit._models.bayes.predictors import NaiveBayes
from surefit._models.boosting import updating as boosting
from surefit._models.boosting.predictors import Booster
from surefit._models.lesson import Lesson
from surefit._models.linear import updating as linear
from surefit._models.linear.predictors import Linear, Polynomial
from surefit._models.neural import updating as neural
from surefit._models.neural.predictors import Network
from surefit._models.predictors import (
    Blend,
    Calibrate,
    Chain,
    Constant,
    PerExposure,
    Pipeline,
    Predictor,
    Reweigh,
    RowPredictor,
    SideBySide,
    StackingHead,
    Untransform,
)
from surefit._models.registry import BASELINE
from surefit._schema.columns import Rows
from surefit._utils.arrays import Floats, Values

UPDATABLE = (BASELINE, *linear.METHODS, *bayes.METHODS, *neural.METHODS, *boosting.METHODS)
# Under a flatter link than this, undoing it would blow the members' changes up.
LEAST_SLOPE = 0.1


def _update_constant(constant: Constant, lesson: Lesson) -> Constant:
    targets = lesson.targets(constant.predict(lesson.x), lesson.earlier)
    return Constant(np.average(targets, axis=0, weights=lesson.weight))


_LEARNERS: dict[type, Callable[[Any, Lesson], Predictor]] = {
    Constant: _update_constant,
    Linear: linear.update_linear,
    Polynomial: linear.update_polynomial,
    NaiveBayes: bayes.update_naive_bayes,
    Network: neural.update_network,
    Booster: boosting.update_booster,
}


@dataclass(frozen=True)
class NewRows:
    """A `Lesson` before its rows have become features."""

    rows: Rows
    y: Values
    weight: Floats
    usual: Rows
    earlier: float
    calibration: Calibrate | None = None


def updated(predictor: RowPredictor, new: NewRows) -> RowPredictor:
    """Features, links and the weights of a blend stay, and so does a member that cannot learn."""
    if isinstance(predictor, Blend | SideBySide):
        members = tuple(updated(member, new) for member in predictor.members)
        return dataclasses.replace(predictor, members=members)
    if isinstance(predictor, PerExposure):
        exposure = new.rows.values[:, -1]
        rates = dataclasses.replace(new, y=new.y / exposure, weight=new.weight * exposure)
        return PerExposure(updated(predictor.rate, rates), predictor.name)
    if isinstance(predictor, Chain):
        below = _below(predictor.then, new)
        return Chain(updated(predictor.first, below), predictor.then) if len(below.y) else predictor
    if isinstance(predictor, Pipeline) and (learn := _LEARNERS.get(type(predictor.core))):
        transform, weight = predictor.transform, new.weight / new.weight.mean()
        x, usual = transform.apply(new.rows), transform.apply(new.usual)
        lesson = Lesson(x, new.y, weight, usual, new.earlier, transform.features, new.calibration)
        return Pipeline(transform, learn(predictor.core, lesson))
    return predictor


def _below(link: Predictor, new: NewRows) -> NewRows:
    """The rows with the targets and the class shares that the predictor under a link learnt."""
    if isinstance(link, Untransform):
        shifted = np.maximum(new.y + link.shift, 1e-300)
        y = np.log(shifted) if link.transform == "log" else np.sqrt(shifted)
        return dataclasses.replace(new, y=np.maximum(y, link.low))
    if isinstance(link, StackingHead):
        # As if its members agreed.
        slope = max(float(link.weights.sum()), LEAST_SLOPE)
        if len(link.offsets) == 1:
            return dataclasses.replace(new, y=(new.y - link.offsets[0]) / slope)
        link = Calibrate(slope, link.offsets)
    later = new.calibration
    if isinstance(link, Calibrate):
        later = later or Calibrate(1.0, np.zeros_like(link.offsets))
        slope = max(later.sharpness * link.sharpness, LEAST_SLOPE)
        both = Calibrate(slope, later.sharpness * link.offsets + later.offsets)
        return dataclasses.replace(new, calibration=both)
    if isinstance(link, Reweigh):
        if later:
            offsets = later.offsets + (later.sharpness - 1) * np.log(link.factors)
            new = dataclasses.replace(
                new, calibration=Calibrate(later.sharpness, offsets[link.present])
            )
        known = np.flatnonzero(np.isin(new.y, link.present))
        y, weight = np.searchsorted(link.present, new.y), new.weight / link.factors[new.y]
        return dataclasses.replace(new, rows=new.rows.take(known), y=y[known], weight=weight[known])
    return new
