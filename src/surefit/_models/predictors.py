"""What training leaves: plain data that can predict, and the ways to combine it."""

from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Iterator, Mapping
from functools import cached_property
from typing import Literal

import numpy as np

from surefit._features.base import FeatureSource
from surefit._features.transform import Transform
from surefit._schema.columns import Rows
from surefit._storage.codec import digest, require, storable
from surefit._utils.arrays import Floats, Ints, Matrix
from surefit._utils.errors import SurefitError
from surefit._utils.parallel import map_on_all_cores

# Keeps the logarithm of a probability finite.
TINY = 1e-12
# A blend takes so many rows at a time, which bounds the memory that its features take.
_BLOCK_ROWS = 2048
# What some sources of features give for the rows at hand.
Known = Mapping[FeatureSource, Matrix]


class Predictor(ABC):
    """A function from a matrix to outputs, held as plain data."""

    @abstractmethod
    def predict(self, x: Matrix) -> Floats:
        """Float64 class probabilities (rows, classes), or predicted values (rows, 1).

        A row's result does not depend on the other rows, and any number of threads may call this.
        """

    @property
    def holds_rows(self) -> bool:
        """Whether training rows can be read back from it."""
        return False

    def compact(self) -> "Predictor":
        """The same function, without what only other points of its path needed."""
        return self


class RowPredictor(ABC):
    """A function from a table's rows to outputs, shaped as those of `Predictor`."""

    @abstractmethod
    def predict(self, rows: Rows) -> Floats: ...

    @abstractmethod
    def cores(self) -> Iterator[Predictor]:
        """Every `Predictor` inside."""

    @abstractmethod
    def compact(self) -> "RowPredictor": ...

    def sources(self) -> Iterator[FeatureSource]:
        """The sources of features whose outputs `predict_with` can use."""
        yield from ()

    def predict_with(self, rows: Rows, known: Known) -> Floats:
        """As `predict`, without computing what is `known`."""
        return self.predict(rows)


def softmax(scores: Floats) -> Floats:
    shares: Floats = np.exp(scores - scores.max(axis=-1, keepdims=True))
    shares /= shares.sum(axis=-1, keepdims=True)
    return shares


def probabilities(scores: Floats) -> Floats:
    """From a score per class, or from a single column of log-odds for the second class."""
    if scores.shape[-1] == 1:
        scores = np.concatenate([np.zeros_like(scores), scores], axis=-1)
    return softmax(scores)


@storable("constant")
class Constant(Predictor):
    outputs: Floats

    def predict(self, x: Matrix) -> Floats:
        return np.tile(self.outputs, (x.shape[0], 1))


@storable("reweigh")
class Reweigh(Predictor):
    """Moves probabilities to other class shares, and makes room for classes absent in training.

    Input column i belongs to class `present[i]`; each absent class gets the probability `floor`.
    """

    present: Ints
    factors: Floats
    floor: float = 0.0

    def predict(self, x: Matrix) -> Floats:
        shares = np.full((len(x), len(self.factors)), self.floor)
        shares[:, self.present] = np.maximum(x, TINY)
        shares *= self.factors
        shares /= shares.sum(axis=1, keepdims=True)
        return shares

    def check(self) -> None:
        require(np.isin(self.present, np.arange(len(self.factors))).all(), "class out of range")


@storable("calibrate")
class Calibrate(Predictor):
    """Temperature scaling, with an offset per class."""

    sharpness: float
    offsets: Floats

    def predict(self, x: Matrix) -> Floats:
        return softmax(self.sharpness * np.log(np.maximum(x, TINY)) + self.offsets)


@storable("untransform")
class Untransform(Predictor):
    """Brings a prediction of log(y + shift) or sqrt(y + shift) back to the target's scale.

    The prediction is first held between `low` and `high`, since the inverse would blow up an
    extrapolation.
    """

    transform: Literal["log", "sqrt"]
    shift: float
    low: float
    high: float

    def predict(self, x: Matrix) -> Floats:
        held = np.clip(x, self.low, self.high)
        raised: Floats = np.exp(held) if self.transform == "log" else np.square(held)
        return raised - self.shift


@storable("floor")
class Floor(Predictor):
    """Keeps predicted means positive, as the Poisson deviance needs."""

    least: float

    def predict(self, x: Matrix) -> Floats:
        floored: Floats = np.maximum(x, self.least)
        return floored


@storable("clip")
class Clip(Floor):
    """A floor with a ceiling. Either may be infinite."""

    most: float

    def predict(self, x: Matrix) -> Floats:
        clipped: Floats = np.clip(x, self.least, self.most)
        return clipped

    def check(self) -> None:
        require(self.least < self.most, "a range must have its low end first")


@storable("rescale")
class Rescale(Predictor):
    """Restores the mean, which undoing a transform of the target understates."""

    factor: float
    origin: float

    def predict(self, x: Matrix) -> Floats:
        rescaled: Floats = self.origin + self.factor * (x - self.origin)
        return rescaled


@storable("pool")
class StackingHead(Predictor):
    """The top of a stack: a linear model of its members' values or log-probabilities."""

    weights: Floats
    offsets: Floats

    def predict(self, x: Matrix) -> Floats:
        members = x.reshape(len(x), len(self.weights), len(self.offsets))
        if len(self.offsets) == 1:
            return np.asarray(np.einsum("imk,m->ik", members, self.weights) + self.offsets)
        logs = np.log(np.maximum(members, TINY))
        return softmax(np.einsum("imk,m->ik", logs, self.weights) + self.offsets)


@storable("pipeline")
class Pipeline(RowPredictor):
    """One fitted method behind the features that it was trained on."""

    transform: Transform
    core: Predictor

    def predict(self, rows: Rows) -> Floats:
        return self.predict_with(rows, {})

    def predict_with(self, rows: Rows, known: Known) -> Floats:
        return self.core.predict(self.transform.apply(rows, known))

    def sources(self) -> Iterator[FeatureSource]:
        yield from (*self.transform.quantities, *self.transform.levels, *self.transform.sparse)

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

    def predict_with(self, rows: Rows, known: Known) -> Floats:
        return self.then.predict(self.first.predict_with(rows, known))

    def sources(self) -> Iterator[FeatureSource]:
        return self.first.sources()

    def cores(self) -> Iterator[Predictor]:
        yield from self.first.cores()
        yield self.then

    def compact(self) -> "Chain":
        return Chain(self.first.compact(), self.then)


@storable("per_exposure")
class PerExposure(RowPredictor):
    """An expected count: a rate, times the exposure. That is the rows' last column, `name`."""

    rate: RowPredictor
    name: str

    def predict(self, rows: Rows) -> Floats:
        return self._exposure(rows) * self.rate.predict(rows)

    def predict_with(self, rows: Rows, known: Known) -> Floats:
        return self._exposure(rows) * self.rate.predict_with(rows, known)

    def sources(self) -> Iterator[FeatureSource]:
        return self.rate.sources()

    def cores(self) -> Iterator[Predictor]:
        return self.rate.cores()

    def compact(self) -> "PerExposure":
        return PerExposure(self.rate.compact(), self.name)

    def _exposure(self, rows: Rows) -> Floats:
        exposure = rows.values[:, -1:]
        for value in exposure[~(np.isfinite(exposure) & (exposure > 0))]:
            raise SurefitError(
                f'The exposure "{self.name}" is {"missing" if np.isnan(value) else f"{value:g}"} '
                "in a row. Give each row an exposure above 0; 1 gives the rate."
            )
        return exposure


class Ensemble(RowPredictor):
    """Several predictors of the same rows. A source of features that they share runs once."""

    members: tuple[RowPredictor, ...]

    def predict(self, rows: Rows) -> Floats:
        if len(rows) <= _BLOCK_ROWS:
            return self._predict_block(rows)
        blocks = [rows.take(slice(i, i + _BLOCK_ROWS)) for i in range(0, len(rows), _BLOCK_ROWS)]
        return np.vstack(map_on_all_cores(self._predict_block, blocks))

    def _predict_block(self, rows: Rows) -> Floats:
        known: dict[FeatureSource, Matrix] = {}
        for equals in self._equal_sources:
            known |= dict.fromkeys(equals, equals[0].apply(rows))
        return self.predict_with(rows, known)

    @abstractmethod
    def predict_with(self, rows: Rows, known: Known) -> Floats: ...

    def sources(self) -> Iterator[FeatureSource]:
        for member in self.members:
            yield from member.sources()

    def cores(self) -> Iterator[Predictor]:
        for member in self.members:
            yield from member.cores()

    @cached_property
    def _equal_sources(self) -> list[list[FeatureSource]]:
        """Folds and methods fit their own, and many come out the same."""
        by_content = defaultdict(list)
        for source in self.sources():
            by_content[digest(source)].append(source)
        return [equals for equals in by_content.values() if len(equals) > 1]


@storable("blend")
class Blend(Ensemble):
    """A weighted mean of predictors."""

    members: tuple[RowPredictor, ...]
    weights: tuple[float, ...]

    def predict_with(self, rows: Rows, known: Known) -> Floats:
        total = self.weights[0] * self.members[0].predict_with(rows, known)
        for weight, member in zip(self.weights[1:], self.members[1:], strict=True):
            total += weight * member.predict_with(rows, known)
        return total

    def compact(self) -> "Blend":
        return Blend(tuple(member.compact() for member in self.members), self.weights)

    def check(self) -> None:
        require(len(self.members) == len(self.weights) > 0, "a blend needs a weight per member")


@storable("side_by_side")
class SideBySide(Ensemble):
    """The outputs of several predictors as one matrix: the input of a stack's top."""

    members: tuple[RowPredictor, ...]

    def predict_with(self, rows: Rows, known: Known) -> Floats:
        return np.hstack([member.predict_with(rows, known) for member in self.members])

    def compact(self) -> "SideBySide":
        return SideBySide(tuple(member.compact() for member in self.members))


def average(members: list[RowPredictor]) -> RowPredictor:
    if len(members) == 1:
        return members[0]
    return Blend(tuple(members), (1 / len(members),) * len(members))


def unchained(predictor: RowPredictor) -> tuple[RowPredictor, list[Predictor]]:
    """What the chain starts with, and the links that follow it in turn."""
    links: list[Predictor] = []
    while isinstance(predictor, Chain):
        links.insert(0, predictor.then)
        predictor = predictor.first
    return predictor, links


def with_prediction(rows: Rows, columns: Ints, outputs: Floats) -> Rows:
    """Some columns of the rows, with the predicted value as a last number column."""
    return Rows(np.hstack([rows.values[:, columns], outputs]))


@storable("spread")
class ErrorScale:
    """How large a regression's error is expected to be, row by row and on each side.

    It is a product of three factors: by the prediction's size, by the columns, and by the side.
    """

    # From some columns and the prediction, never below `least`. None where columns tell nothing.
    predictor: RowPredictor | None
    columns: Ints
    least: float
    # Errors grow as (prediction + shift) ** power.
    power: float = 0.0
    shift: float = 1.0
    # Rows of an increasing prediction, and how far the truth reaches below and above it there.
    sides: Floats | None = None

    def widths(self, rows: Rows, outputs: Floats) -> Floats:
        """(rows, 2): below the prediction, and above it."""
        predicted = outputs[:, 0].astype(float)
        size = (np.maximum(predicted, 0) + self.shift) ** self.power
        if self.predictor is not None:
            errors = self.predictor.predict(with_prediction(rows, self.columns, outputs))
            size *= np.maximum(errors[:, 0], self.least)
        if self.sides is None:
            return np.column_stack([size, size])
        knots, *reaches = self.sides.T
        return np.column_stack([size * np.interp(predicted, knots, reach) for reach in reaches])

    def check(self) -> None:
        require(self.shift > 0, "an error scale's shift must be positive")
        require(self.sides is None or self.sides.shape[1:] == (3,), "an error scale has two sides")
