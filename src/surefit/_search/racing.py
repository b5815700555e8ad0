"""Racing: a candidate runs a batch of folds at a time, and stops once it is beaten."""

from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from statistics import median

import numpy as np

from surefit._execution.trial import FoldResult, Trial, TrialResult
from surefit._models.base import ProblemShape
from surefit._search.attempt import Attempt, WholePath
from surefit._search.board import Board
from surefit._search.budget import SearchPlan
from surefit._search.costs import declared_seconds, on_share
from surefit._search.scoring import add_repeat, best_point, score_path, score_point
from surefit._splits import REFIT, RESUBSTITUTION, Folds
from surefit._utils.arrays import Ints

FOLDS_BEFORE_VERDICT = 2


@dataclass(eq=False)
class FoldBatch:
    attempt: Attempt
    trials: list[Trial]
    repeats: int
    # The longest that one of its trials may take.
    seconds_each: float
    expected_each: float
    unsent: deque[Trial] = field(init=False)
    arrived: dict[str, TrialResult] = field(default_factory=dict)
    taken: int = 0
    folds: list[FoldResult] = field(default_factory=list)

    def __post_init__(self) -> None:
        self.unsent = deque(self.trials)

    @property
    def complete(self) -> bool:
        return self.taken == len(self.trials)

    @property
    def sent(self) -> int:
        return len(self.trials) - len(self.unsent)

    @property
    def seconds_to_come(self) -> float:
        """The work that it still asks for. A running trial is taken to be half done."""
        running = self.sent - self.taken - len(self.arrived)
        return self.expected_each * (len(self.unsent) + running / 2)

    def results_in_order(self) -> Iterator[TrialResult]:
        """Those not yet taken, in the order of the trials, whichever worker finished first."""
        while not self.complete and self.trials[self.taken].key in self.arrived:
            result = self.arrived.pop(self.trials[self.taken].key)
            self.taken += 1
            yield result


def join_folds(results: list[FoldResult], folds: Folds, among: Ints, repeats: int = 1) -> WholePath:
    """`among` are the sorted rows that these folds predict."""
    places = [np.searchsorted(among, folds.valid(result.fold)) for result in results]
    return WholePath(results, list(places), repeats)


@dataclass(eq=False)
class Race:
    board: Board
    folds: Folds
    plan: SearchPlan
    shape: ProblemShape

    @cached_property
    def _scored(self) -> Ints:
        return self.folds.scored()

    def settle(self, fold_batch: FoldBatch) -> bool:
        """Takes in what has arrived. True once the fold batch is over, in whichever way."""
        for result in fold_batch.results_in_order():
            if result.failure is not None:
                self.abandon(fold_batch, result)
                return True
            for fold in result.folds:
                if fold.fold == RESUBSTITUTION:
                    fold_batch.attempt.fitted = fold
                else:
                    fold_batch.folds.append(fold)
            if fold_batch.complete:
                self._score(fold_batch)
                return True
            if self._is_beaten(fold_batch):
                return True
        return False

    def abandon(self, fold_batch: FoldBatch, result: TrialResult | None = None) -> None:
        """A repeat that does not finish leaves the candidate as it was."""
        if fold_batch.attempt.score is None:
            is_late = result is None or result.timed_out
            failure = result.failure if result else None
            fold_batch.attempt.status = "out of time" if is_late else f"failed: {failure}"

    def _score(self, fold_batch: FoldBatch) -> None:
        attempt, objective = fold_batch.attempt, self.board.objective
        path = join_folds(fold_batch.folds, self.folds, self._scored, fold_batch.repeats)
        cut_short = any(fold.cut_short for fold in fold_batch.folds)
        if attempt.score is not None:
            if not cut_short:
                add_repeat(attempt.score, path, objective)
            return
        if self.plan.fixed_list:
            attempt.score = score_point(path, best_point(path, objective), objective, None)
        else:
            attempt.score = score_path(attempt, path, objective)
        attempt.path = path if self.plan.keeps_paths else None
        attempt.status = "cut short" if cut_short else "ok"
        attempt.fit_seconds = median(fold.seconds_afresh for fold in fold_batch.folds)
        attempt.fit_seconds *= not self.folds.leave_one_out
        attempt.refit_seconds = 0.0 if self.folds.leave_one_out else self._refit_seconds(fold_batch)
        attempt.predict_seconds = fold_batch.folds[0].predict_seconds
        attempt.batch_seconds = fold_batch.folds[0].batch_seconds
        if self.plan.latency is not None and attempt.method.reads_columns:
            too_slow = attempt.predict_seconds > self.plan.latency
            attempt.status = "too slow to predict" if too_slow else attempt.status

    def _refit_seconds(self, fold_batch: FoldBatch) -> float:
        """Folds in time train on as little as 40% of the rows, and a cost may grow as a cube."""

        def declared(number: int) -> float:
            shape = replace(self.shape, rows=len(self.folds.train(number)))
            return declared_seconds(
                fold_batch.attempt.candidate, on_share(shape, fold_batch.attempt.share)
            )

        return declared(REFIT) * median(
            fold.seconds_afresh / declared(fold.fold) for fold in fold_batch.folds
        )

    def races(self, attempt: Attempt) -> bool:
        return self.plan.races and attempt.proposal.raced and attempt.score is None

    def _is_beaten(self, fold_batch: FoldBatch) -> bool:
        attempt = fold_batch.attempt
        if (
            not self.races(attempt)
            or not FOLDS_BEFORE_VERDICT <= len(fold_batch.folds) < self.folds.used
        ):
            return False
        rows = np.sort(np.concatenate([self.folds.valid(fold.fold) for fold in fold_batch.folds]))
        places = np.searchsorted(self._scored, rows)
        objective = self.board.objective.take(places)
        outputs = score_path(
            attempt, join_folds(fold_batch.folds, self.folds, rows), objective
        ).outputs
        if not self.board.is_hopeless(outputs, places):
            return False
        attempt.status, attempt.partial_cv = "stopped early", objective.value(outputs)
        return True
