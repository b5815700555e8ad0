"""What the boosting methods share: the loss, the path of rounds, and early stopping."""

import time
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Literal

import numpy as np

from surefit._models.base import FittedPath, FoldData, ProblemShape, Range, Settings
from surefit._models.boosting.predictors import Booster
from surefit._models.trees.predictors import Forest, Link, apply_link
from surefit._models.trees.solvers.growing import standard_target
from surefit._utils.arrays import Floats, Matrix, Values
from surefit.stats._training_loss import Kind

GROWTH = 1.25
# A smaller fall in the loss is not worth the further rounds that it would buy.
WORTHWHILE_GAIN = 1e-3
ROUNDS = Range(None, 1, 10_000, "Boosting rounds.", log=True, whole=True, least=1, searched=False)
# Below this, a longer run gains less than other candidates would, and is slow to predict.
SLOWEST_RATE = 0.012
CHECK_EVERY = 8
# The most that rounds times the learning rate may come to.
MOST_DISTANCE = 120
# Writing out the trees and scoring the path takes up to this share of the time that growing took.
FINISHING_SHARE = 0.25
# Where a target varies by less than this share of its mean, its Poisson deviance is all but squared
# error, and single precision would blur its ratios to the mean.
LEAST_POISSON_SPREAD = 1e-3


def planned_rounds(settings: Settings, data: FoldData, most: int) -> list[int]:
    """The rounds at which the path is scored: those that the user listed, or a geometric grid."""
    if settings["rounds"]:
        rounds = sorted({int(count) for count in settings["rounds"]})
    else:
        steps = np.arange(np.ceil(np.log(most) / np.log(GROWTH)))
        rounds = sorted({*np.round(GROWTH**steps).astype(int).tolist(), most})
    return rounds if data.last_point is None else rounds[: data.last_point + 1]


def reached_rounds(planned: Sequence[int], done: int) -> list[int]:
    """The path's points for a run that ended after `done` rounds."""
    return [*(rounds for rounds in planned if rounds < done), done]


@dataclass
class EarlyStopping:
    """Ends a run that has stopped improving. It waits longer the later its best round came."""

    least: int = 20
    best_loss: float = np.inf
    best_round: int = 0

    def exhausted(self, rounds: int, loss: float) -> bool:
        if loss < (1 - WORTHWHILE_GAIN) * self.best_loss:
            self.best_loss, self.best_round = loss, rounds
        return rounds - self.best_round > self.least + 0.3 * self.best_round


@dataclass(frozen=True)
class BoostingObjective:
    """The library learns `y`, from the scores `start`. It predicts link(center + scale * score)."""

    loss: Literal["binary", "multiclass"] | Kind
    y: Values
    start: Floats
    link: Link
    center: float = 0.0
    scale: float = 1.0
    # The level of "quantile", or the power of "tweedie".
    parameter: float = 0.0

    @property
    def base(self) -> Floats:
        """The scores before any tree, on the scale of the link."""
        return self.center + self.scale * self.start

    def learnt(self, y: Floats) -> Floats:
        """Other values of a regression's target, on the scale of `y`."""
        scaled: Floats = (y - self.center) / self.scale
        return np.maximum(y, 0) / np.exp(self.center) if self.link == "exp" else scaled

    def outputs(self, scores: Floats) -> Floats:
        by_row = scores.reshape(len(scores), -1).astype(float)
        return apply_link(self.link, self.center + self.scale * by_row)


def objective_of(data: FoldData) -> BoostingObjective:
    if data.classes:
        logs = np.log(np.bincount(data.y, data.weight, data.classes) / len(data.y) + 1e-9)
        if data.classes == 2:
            return BoostingObjective("binary", data.y, logs[1:] - logs[0], "probabilities")
        return BoostingObjective("multiclass", data.y, logs - logs.mean(), "probabilities")
    y, mean, scale = standard_target(data)
    loss, least = data.shape.loss, data.y.min()
    is_in_range = least > 0 if loss.kind == "gamma" else least >= 0
    if loss.power is not None and is_in_range and 0 < LEAST_POISSON_SPREAD * mean < scale:
        center = float(np.log(mean))
        return BoostingObjective(
            loss.kind, data.y / mean, np.zeros(1), "exp", center, 1, loss.power
        )
    # Under absolute error the libraries refit their leaves, which breaks a monotone constraint.
    if loss.level is not None and data.monotone is None:
        return _quantile(data.y, loss.kind, loss.level)
    return BoostingObjective("squared", y, np.zeros(1), "identity", mean, scale)


def _quantile(y: Floats, kind: Kind, level: float) -> BoostingObjective:
    """Scaled by the bulk of the rows, which one wild value would otherwise squeeze together."""
    # The quantile itself would put one row's target in the model.
    first = max(0, min(int(len(y) * level) - 2, len(y) - 5))
    middle = np.sort(y)[first : first + 5]
    center = float(middle[0] + np.mean(middle - middle[0]))
    gaps = np.abs(y - center)
    scale = float(np.median(gaps[gaps > 0])) if gaps.any() else 1.0
    # Only a far value's side counts, but newer XGBoosts smooth the loss by the mean residual.
    reach = 100 * max(scale, np.sort(gaps)[-5:][0])
    scaled = np.clip(y - center, -reach, reach) / scale
    return BoostingObjective(kind, scaled, np.zeros(1), "identity", center, scale, level)


@dataclass
class BoostingSchedule:
    """How long one run goes on."""

    planned: list[int]
    # None where the run is not to stop early.
    patience: EarlyStopping | None
    data: FoldData
    cut_short: bool = False
    began: float = field(default_factory=time.monotonic)

    @classmethod
    def of(cls, settings: Settings, data: FoldData) -> "BoostingSchedule":
        rate = settings["learning_rate"]
        stops_early = data.may_stop_early and not settings["rounds"] and len(data.y_valid) > 0
        patience = EarlyStopping(least=round(1 / rate) + CHECK_EVERY) if stops_early else None
        return cls(planned_rounds(settings, data, round(MOST_DISTANCE / rate)), patience, data)

    def out_of_time(self, done: int) -> bool:
        clock, finishing = self.data.clock, FINISHING_SHARE * (time.monotonic() - self.began)
        self.cut_short = done < self.planned[-1] and (clock.expired() or clock.left() < finishing)
        return self.cut_short

    def path_of(self, whole: Booster) -> FittedPath:
        points = reached_rounds(self.planned, whole.rounds)
        totals = staged_totals(whole, self.data.x_valid, points)
        predictors = [whole.after(rounds) for rounds in points]
        return FittedPath(points, predictors, whole.from_totals(totals), cut_short=self.cut_short)


def staged_totals(forest: Forest, x: Matrix, points: Sequence[int]) -> Floats:
    """(points, rows, scores): the totals after ever more rounds, from each tree once."""
    ends = [0, *(rounds * forest.trees_per_round for rounds in points)]
    return np.cumsum([forest.totals(x, range(*stretch)) for stretch in pairwise(ends)], axis=0)


def expected_rounds(settings: Settings, shape: ProblemShape, pace: float) -> float:
    """More rows call for a longer run. `pace` is its length for one row at learning rate 1."""
    distance = min(MOST_DISTANCE, pace * shape.rows**0.25 * (1 if shape.classes else 2.5))
    return float(max(settings["rounds"] or [distance / settings["learning_rate"]]))


def slower_rate(settings: Settings) -> Settings:
    """Listed rounds would not grow to make up for it."""
    rate = float(f"{0.4 * settings['learning_rate']:.2g}")
    return {"learning_rate": rate} if rate >= SLOWEST_RATE and not settings["rounds"] else {}


def quicker_rate(settings: Settings, slowness: float, fastest: float) -> Settings:
    rate = settings["learning_rate"]
    return {"learning_rate": float(f"{max(rate, min(rate * slowness, fastest)):.2g}")}
