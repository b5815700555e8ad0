"""Predictors made of other predictors."""

from collections.abc import Iterator

import numpy as np

from surefit.arrays import Floats
from surefit.codec import require, storable
from surefit.features.transform import Transform
from surefit.predictors.base import Predictor, RowPredictor
from surefit.tables.rows import Rows


@storable("pipeline")
class Pipeline(RowPredictor):
    """One fitted method behind the features that it was trained on."""

    transform: Transform
    core: Predictor

    def predict(self, rows: Rows) -> Floats:
        return self.core.predict(self.transform.apply(rows))

    def cores(self) -> Iterator[Predictor]:
        yield self.core

    def compact(self) -> "Pipeline":
        return Pipeline(self.transform, self.core.compact())


@storable("chain")
class Chain(RowPredictor):
    """A predictor whose outputs feed another: a calibrator, a target's inverse or a stack's top."""

    first: RowPredictor
    then: Predictor

    def predict(self, rows: Rows) -> Floats:
        return self.then.predict(self.first.predict(rows))

    def cores(self) -> Iterator[Predictor]:
        yield from self.first.cores()
        yield self.then

    def compact(self) -> "Chain":
        return Chain(self.first.compact(), self.then)


@storable("blend")
class Blend(RowPredictor):
    """A weighted mean of predictors."""

    members: tuple[RowPredictor, ...]
    weights: tuple[float, ...]

    def predict(self, rows: Rows) -> Floats:
        total = self.weights[0] * self.members[0].predict(rows)
        for weight, member in zip(self.weights[1:], self.members[1:], strict=True):
            total += weight * member.predict(rows)
        return total

    def cores(self) -> Iterator[Predictor]:
        for member in self.members:
            yield from member.cores()

    def compact(self) -> "Blend":
        return Blend(tuple(member.compact() for member in self.members), self.weights)

    def check(self) -> None:
        require(len(self.members) == len(self.weights) > 0, "a blend needs a weight per member")


@storable("side_by_side")
class SideBySide(RowPredictor):
    """The outputs of several predictors as one matrix: the input of a stack's top."""

    members: tuple[RowPredictor, ...]

    def predict(self, rows: Rows) -> Floats:
        return np.hstack([member.predict(rows) for member in self.members])

    def cores(self) -> Iterator[Predictor]:
        for member in self.members:
            yield from member.cores()

    def compact(self) -> "SideBySide":
        return SideBySide(tuple(member.compact() for member in self.members))


def average(members: list[RowPredictor]) -> RowPredictor:
    if len(members) == 1:
        return members[0]
    return Blend(tuple(members), (1 / len(members),) * len(members))
