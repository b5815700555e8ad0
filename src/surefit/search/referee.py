"""What the results of a lap mean for its candidate: failed, beaten, or scored."""

from dataclasses import dataclass, replace
from functools import cached_property
from statistics import median

import numpy as np

from surefit.arrays import Ints
from surefit.execution.trial import TrialResult
from surefit.methods.shape import Shape
from surefit.search.attempt import Attempt
from surefit.search.board import Board
from surefit.search.costs import declared_seconds, on_share
from surefit.search.lap import Lap, join
from surefit.search.plan import Plan
from surefit.search.scoring import add_repeat, best_point, score_path, score_point
from surefit.validation.folds import REFIT, RESUBSTITUTION, Folds

FOLDS_BEFORE_VERDICT = 2


@dataclass(eq=False)
class Referee:
    board: Board
    folds: Folds
    plan: Plan
    shape: Shape

    @cached_property
    def _scored(self) -> Ints:
        return self.folds.scored()

    def settle(self, lap: Lap) -> bool:
        """Takes in what has arrived. True once the lap is over, in whichever way."""
        for result in lap.results_in_order():
            if result.failure is not None:
                self.abandon(lap, result)
                return True
            for fold in result.folds:
                if fold.fold == RESUBSTITUTION:
                    lap.attempt.fitted = fold
                else:
                    lap.folds.append(fold)
            if lap.complete:
                self._score(lap)
                return True
            if self._is_beaten(lap):
                return True
        return False

    def abandon(self, lap: Lap, result: TrialResult | None = None) -> None:
        """A repeat that does not finish leaves the candidate as it was."""
        if lap.attempt.score is None:
            is_late = result is None or result.timed_out
            failure = result.failure if result else None
            lap.attempt.status = "out of time" if is_late else f"failed: {failure}"

    def _score(self, lap: Lap) -> None:
        attempt, objective = lap.attempt, self.board.objective
        path = join(lap.folds, self.folds, self._scored, lap.repeats)
        cut_short = any(fold.cut_short for fold in lap.folds)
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
        attempt.fit_seconds = median(fold.seconds for fold in lap.folds)
        attempt.fit_seconds *= not self.folds.leave_one_out
        attempt.refit_seconds = 0.0 if self.folds.leave_one_out else self._refit_seconds(lap)
        attempt.predict_seconds = lap.folds[0].predict_seconds
        attempt.batch_seconds = lap.folds[0].batch_seconds
        if self.plan.latency is not None and attempt.method.reads_columns:
            too_slow = attempt.predict_seconds > self.plan.latency
            attempt.status = "too slow to predict" if too_slow else attempt.status

    def _refit_seconds(self, lap: Lap) -> float:
        """Folds in time train on as little as 40% of the rows, and a cost may grow as a cube."""

        def declared(number: int) -> float:
            shape = replace(self.shape, rows=len(self.folds.train(number)))
            return declared_seconds(lap.attempt.candidate, on_share(shape, lap.attempt.share))

        return declared(REFIT) * median(fold.seconds / declared(fold.fold) for fold in lap.folds)

    def races(self, attempt: Attempt) -> bool:
        return self.plan.races and attempt.proposal.raced and attempt.score is None

    def _is_beaten(self, lap: Lap) -> bool:
        attempt = lap.attempt
        if not self.races(attempt) or not FOLDS_BEFORE_VERDICT <= len(lap.folds) < self.folds.used:
            return False
        rows = np.sort(np.concatenate([self.folds.valid(fold.fold) for fold in lap.folds]))
        places = np.searchsorted(self._scored, rows)
        objective = self.board.objective.take(places)
        outputs = score_path(attempt, join(lap.folds, self.folds, rows), objective).outputs
        if not self.board.is_hopeless(outputs, places):
            return False
        attempt.status, attempt.partial_cv = "stopped early", objective.value(outputs)
        return True
