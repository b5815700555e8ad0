"""One candidate's progress through the folds, and its score once they are in."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from surefit._execution.trial import Candidate, FoldResult
from surefit._models.base import Method, Settings
from surefit._models.predictors import Chain, Predictor, RowPredictor, average
from surefit._models.registry import method_of
from surefit._utils.arrays import Floats, Ints


@dataclass(frozen=True)
class Proposal:
    """What a strategy wants tried."""

    candidate: Candidate
    # The share of each fold's training rows to use.
    share: float = 1.0
    # The most of the budget that it may take. A candidate that would take more is made cheaper.
    budget_share: float = 0.25
    # Whether it may be dropped for losing on its first folds.
    raced: bool = True
    # The settings that the user gave, which nothing may change.
    fixed: frozenset[str] = frozenset()
    # Whether to try it on fewer rows, instead of skipping it, where it would take too long.
    insisted: bool = False
    # For a second try with more time: the share of rows below which it is not worth making.
    least_share: float = 0.0

    @property
    def key(self) -> str:
        return f"{self.candidate.key} {self.share}" + " again" * bool(self.least_share)


@dataclass(frozen=True)
class Repeat:
    """A wish for one more round of folds for a finished candidate."""

    attempt: "Attempt"


@dataclass(eq=False)
class Score:
    """A candidate at one point of its path."""

    point: int
    # The value of the path's setting there.
    setting: float
    # Out-of-fold outputs, one array for each repeat, and the fold models that gave them.
    rounds: list[Floats]
    predictors: list[RowPredictor]
    losses: list[float]
    guide: float
    # What is applied to the fold models' mean, and has been applied to `rounds`.
    link: Predictor | None = None

    @property
    def loss(self) -> float:
        return float(sum(self.losses) / len(self.losses))

    @property
    def outputs(self) -> Floats:
        return self.rounds[0] if len(self.rounds) == 1 else np.mean(self.rounds, axis=0)

    def predictor(self, models: list[RowPredictor]) -> RowPredictor:
        mean = average(models)
        return Chain(mean, self.link) if self.link else mean


@dataclass(eq=False)
class Attempt:
    proposal: Proposal
    # As run: the proposal's, or a cheaper one.
    candidate: Candidate
    share: float
    status: str = "running"
    seconds: float = 0.0
    # What it has cost, as strategies see it: measured, or under `trials` as its method declares.
    effort: float = 0.0
    # Rounds of folds that have been started.
    repeats: int = 0
    # One fit, and one fold model's prediction of one row and per row of a batch.
    fit_seconds: float = 0.0
    predict_seconds: float = 0.0
    batch_seconds: float = 0.0
    # What a fit to all the training rows should take.
    refit_seconds: float = 0.0
    score: Score | None = None
    # Every point's out-of-fold outputs, kept for the rules that choose among points.
    path: "WholePath | None" = None
    # The path fitted to all training rows, with its outputs for them: for a choice by penalty.
    fitted: FoldResult | None = None
    # The metric on the folds that it did finish, where it was stopped early.
    partial_cv: float | None = None
    criterion: float | None = None

    @property
    def method(self) -> Method:
        return method_of(self.candidate.method)

    @property
    def settings(self) -> Settings:
        return self.method.with_defaults(self.candidate.settings)

    @property
    def scored(self) -> Score:
        assert self.score is not None
        return self.score

    @property
    def usable(self) -> bool:
        """Whether it may be part of the predictor."""
        return self.status in ("ok", "cut short") and self.score is not None

    @property
    def is_whole(self) -> bool:
        """Whether its folds had all their rows, and the time to finish."""
        return self.status == "ok" and self.share == 1


@dataclass(frozen=True, eq=False)
class WholePath:
    """The paths of a candidate's folds, joined. A fold that ended early stays at its last point."""

    # Repeat by repeat.
    folds: list[FoldResult]
    # Where each fold's rows stand among the rows that are predicted.
    places: list[Ints]
    repeats: int = 1

    @cached_property
    def points(self) -> tuple[float, ...]:
        return max((fold.points for fold in self.folds), key=lambda p: (len(p), p[-1]))

    def rounds(self, point: int | Ints) -> list[Floats]:
        """The out-of-fold outputs of each repeat. Several points give a stack of them."""
        first, per_repeat = self.folds[0].predictions, len(self.folds) // self.repeats
        shape = (*np.shape(point), sum(map(len, self.places[:per_repeat])), first.shape[2])
        rounds = [np.empty(shape, first.dtype) for _ in range(self.repeats)]
        for i, (fold, place) in enumerate(zip(self.folds, self.places, strict=True)):
            reached = np.minimum(point, len(fold.points) - 1)
            rounds[i // per_repeat][..., place, :] = fold.predictions[reached]
        return rounds

    def predictors(self, point: int) -> list[RowPredictor]:
        return [fold.predictors[min(point, len(fold.points) - 1)] for fold in self.folds]
