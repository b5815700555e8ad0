"""Keeps the workers busy with what the strategy proposes, until time, trials or ideas run out."""

import math
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field

from surefit._execution.executor import Executor
from surefit._execution.runner import run_trial
from surefit._execution.trial import Candidate, Dataset, Trial, TrialResult
from surefit._models.base import Clock
from surefit._models.registry import BASELINE
from surefit._search.attempt import Attempt, Proposal, Repeat
from surefit._search.board import Board
from surefit._search.budget import SearchPlan, refits_per_fold, reserve
from surefit._search.costs import (
    ANYTIME_STRETCH,
    CostModel,
    Refusal,
    declared_seconds,
    on_share,
    too_slow,
)
from surefit._search.racing import FOLDS_BEFORE_VERDICT, FoldBatch, Race
from surefit._search.recipe import ModelRecipe
from surefit._search.space import Arm
from surefit._search.strategies.adaptive import bayes, evolution
from surefit._search.strategies.auto import auto
from surefit._search.strategies.base import SearchContext, Wishes
from surefit._search.strategies.sampling import grid, halving, hyperband, random
from surefit._splits import RESUBSTITUTION
from surefit._utils.errors import SurefitError, warn

# A strategy yields None to wait for what is running, and returns why it has no more to offer.
Wish = Proposal | Repeat | None
# Under `trials`, this many candidates are proposed at a time, from the scores of all before them.
BATCH = 4
# This many useless proposals in a row show that nothing new can be tried.
MOST_MISSES = 60
# How long a trial may take to hand in its result after its clock has expired.
GRACE = 0.3
POLL = 0.1
# The first candidate is costed before anything shows how busy the machine is. So that it finishes
# all the same, it may take this many times as long as expected.
FIRST_STRETCH = 6
STRATEGIES: dict[str, Callable[[SearchContext], Wishes]] = {
    "auto": auto,
    "grid": grid,
    "random": random,
    "evolution": evolution,
    "bayes": bayes,
    "halving": halving,
    "hyperband": hyperband,
}
USABLE_SHARE_OF_MEMORY = 0.8


@dataclass(eq=False)
class Scheduler:
    dataset: Dataset
    executor: Executor
    board: Board
    plan: SearchPlan
    costs: CostModel
    wishes: Iterator[Wish]
    on_change: Callable[[], None]
    is_interrupted: Callable[[], bool]
    fold_batches: list[FoldBatch] = field(default_factory=list)
    ended: str | None = None

    def __post_init__(self) -> None:
        self._race = Race(self.board, self.dataset.folds, self.plan, self.dataset.shape)
        self._fold_batch_of: dict[str, FoldBatch] = {}
        self._warned: set[str] = set()
        self._tried = 0
        self._is_short_of_time = False

    def run(self, earlier: Iterable[Trial] = ()) -> str:
        """Gives the reason for ending. `earlier` are the trials in a checkpoint."""
        self._run_baseline()
        self._resume(earlier)
        while not self.is_interrupted() and self._left() > -GRACE:
            self._fill()
            # The trials of a dropped candidate may still be holding the workers.
            if not self.fold_batches and (
                self.ended or self._left() <= 0 or not self.executor.running
            ):
                break
            results = self.executor.wait(POLL)
            # The workers get their next trials before the scoring starts.
            if self.fold_batches:
                self._fill()
            self._take(results)
            self.on_change()
        cut_off = bool(self.fold_batches)
        for fold_batch in self.fold_batches:
            self._race.abandon(fold_batch)
        self.executor.call_off()
        if (self.plan.refits or self.plan.upgrades or self.plan.siblings) and self._left() <= 0:
            # A trial sent while the reserve was smaller would run on into the refit's time.
            self.executor.kill_within(GRACE)
        self.board.refresh()
        if self.is_interrupted():
            return "interrupted"
        return "budget" if cut_off or self.ended is None else self.ended

    def _left(self) -> float:
        return self.plan.left() - reserve(self.board, self.plan, self._slots)

    @property
    def _slots(self) -> int:
        return max(1, self.executor.slots)

    def _run_baseline(self) -> None:
        """In this process and off the clock, so that there is always a predictor."""
        proposal = Proposal(Candidate(BASELINE), raced=False)
        fold_batch = self._start(self._enter(proposal, proposal.candidate, 1.0), math.inf)
        fold_batch.unsent.clear()
        self._take([run_trial(self.dataset, trial, Clock()) for trial in fold_batch.trials])
        self.board.refresh()

    def _resume(self, earlier: Iterable[Trial]) -> None:
        """With a clock, proposals differ from run to run, so the recorded ones are taken up."""
        for trial in earlier:
            if trial.origin and trial.origin not in self.board.by_proposal:
                proposal = Proposal(trial.candidate, trial.share)
                attempt = self._enter(proposal, trial.candidate, trial.share, trial.origin)
                self._start(attempt, math.inf, trial.origin)

    def _fill(self) -> None:
        if self.plan.trials is not None:
            if not self.fold_batches:
                self.board.refresh()
                while len(self.fold_batches) < BATCH and self._launch_next():
                    pass
            self._send()
            return
        self._send()
        while self.executor.running < self._slots and self._launch_next():
            self._send()

    def _launch_next(self) -> bool:
        for _ in range(MOST_MISSES):
            if self.ended is None and self._tried == self.plan.trials:
                self.ended = "trials"
            if self.ended or self._left() <= 0:
                return False
            try:
                wish = next(self.wishes)
            except StopIteration as stop:
                self.ended = "budget" if self._is_short_of_time else stop.value or "exhausted"
                return False
            if wish is None and self.fold_batches:
                return False
            if wish is not None and self._grant(wish):
                return True
        if not self.fold_batches:
            self.ended = "budget" if self._is_short_of_time else "exhausted"
        return False

    def _grant(self, wish: Proposal | Repeat) -> bool:
        folds = len(self.dataset.folds.numbers()) * (self.plan.repeats or 1) + self.plan.by_penalty
        if self.dataset.folds.leave_one_out:
            folds = 1
        attempt = wish.attempt if isinstance(wish, Repeat) else None
        proposal = wish.attempt.proposal if isinstance(wish, Repeat) else wish
        if attempt is None and self.board.attempt_at(proposal):
            return False
        draft = attempt or Attempt(proposal, proposal.candidate, proposal.share)
        waves = math.ceil(folds / self._slots) + refits_per_fold(self.plan)
        fair_share = proposal.budget_share * self.plan.budget * self._slots / folds
        promised = sum(fold_batch.seconds_to_come for fold_batch in self.fold_batches) / self._slots
        testing = 0.0
        if attempt is None:
            testing = self.costs.reading_seconds(proposal.candidate, self.plan.rows_to_test)
        available = 0.9 * (self._left() - promised - testing) / waves
        seconds = min(available, fair_share)
        if attempt is not None:
            if attempt.fit_seconds > seconds:
                return False
            self._start(attempt, math.inf)
            return True
        fitting = self.costs.fit_in(proposal, seconds)
        if not isinstance(fitting, Refusal) and self._has_a_model():
            # Even the smallest sample of a candidate that is insisted on may never finish.
            needed = self.costs.seconds(*fitting)
            fitting = too_slow(needed) if needed > ANYTIME_STRETCH * available else fitting
        self._is_short_of_time = isinstance(fitting, Refusal) and fitting.short_of == "time"
        if isinstance(fitting, Refusal):
            # At the end of the budget nothing fits, and that says nothing about the method.
            is_telling = fitting.short_of == "memory" or seconds == fair_share
            self._skip(draft, fitting.reason, is_telling)
            return False
        self._tried += 1
        longest = 2 * fair_share
        if not self._has_a_model():
            longest = max(longest, FIRST_STRETCH * self.costs.seconds(*fitting))
        self._start(self._enter(proposal, *fitting), longest, proposal.key)
        return True

    def _has_a_model(self) -> bool:
        """Whether a candidate other than the baseline has finished or is under way."""
        return bool(self.fold_batches) or len(self.board.usable()) > 1

    def _skip(self, attempt: Attempt, reason: str, is_telling: bool) -> None:
        """The leaderboard says why, once for each method that it would otherwise not show."""
        attempt.status = f"skipped: {reason}"
        self.board.by_proposal[attempt.proposal.key] = attempt
        if is_telling and all(other.method is not attempt.method for other in self.board.attempts):
            self.board.attempts.append(attempt)

    def _enter(
        self, proposal: Proposal, candidate: Candidate, share: float, key: str | None = None
    ) -> Attempt:
        attempt = Attempt(proposal, candidate, share)
        self.board.attempts.append(attempt)
        self.board.by_proposal[key or proposal.key] = attempt
        return attempt

    def _start(self, attempt: Attempt, seconds_each: float, origin: str = "") -> FoldBatch:
        repeats = range(attempt.repeats, attempt.repeats + (self.plan.repeats or 1))
        numbers = tuple(n for repeat in repeats for n in self.dataset.folds.numbers(repeat))
        numbers += (RESUBSTITUTION,) * self.plan.by_penalty
        last_point = attempt.score.point if attempt.score else None
        trials = [
            Trial(attempt.candidate, (number,), attempt.share, last_point, self.plan.seed, origin)
            for number in numbers
        ]
        attempt.repeats += len(repeats)
        if self.plan.trials:
            shape = on_share(self.dataset.shape, attempt.share)
            expected = declared_seconds(attempt.candidate, shape)
        else:
            expected = self.costs.seconds(attempt.candidate, attempt.share)
        attempt.effort += len(numbers) * expected
        expected = min(attempt.fit_seconds or expected, seconds_each)
        fold_batch = FoldBatch(attempt, trials, len(repeats), seconds_each, expected)
        earlier = [self._fold_batch_of[t.key] for t in trials if t.key in self._fold_batch_of]
        if earlier and not (
            attempt.proposal.least_share and earlier[0].attempt.status == "cut short"
        ):
            # Two proposals were made cheaper in the same way.
            self.board.attempts.remove(attempt)
            attempt.status = "skipped: tried already"
            return fold_batch
        self._fold_batch_of |= dict.fromkeys((trial.key for trial in trials), fold_batch)
        self.fold_batches.append(fold_batch)
        return fold_batch

    def _send(self) -> None:
        for fold_batch in self.fold_batches:
            while (
                fold_batch.unsent
                and self.executor.running < self._slots
                and not self._is_held(fold_batch)
            ):
                left = self._left()
                waves = math.ceil(len(fold_batch.unsent) / self._slots) + refits_per_fold(self.plan)
                seconds = (
                    min(left / waves, fold_batch.seconds_each)
                    if fold_batch.attempt.method.anytime
                    else left
                )
                kill_after = min(left, 3 * fold_batch.seconds_each + 2) + GRACE
                self.executor.submit(
                    fold_batch.unsent.popleft(), seconds=seconds, kill_after=kill_after
                )

    def _is_held(self, fold_batch: FoldBatch) -> bool:
        """Whether it awaits the verdict on its first folds, while others use the workers."""
        is_undecided = fold_batch.taken < FOLDS_BEFORE_VERDICT and self._race.races(
            fold_batch.attempt
        )
        has_had_a_wave = fold_batch.sent >= max(FOLDS_BEFORE_VERDICT, self._slots)
        # Near the end nothing else would start, and the workers would stand idle.
        has_time = (
            self._left()
            > 2 * fold_batch.seconds_to_come / self._slots + 2 * fold_batch.expected_each
        )
        return is_undecided and has_had_a_wave and has_time and not self.ended

    def _take(self, results: list[TrialResult]) -> None:
        for result in results:
            fold_batch = self._fold_batch_of[result.trial.key]
            fold_batch.attempt.seconds += result.seconds
            self._learn_from(result)
            if fold_batch not in self.fold_batches:
                continue
            fold_batch.arrived[result.trial.key] = result
            if self._race.settle(fold_batch):
                self.fold_batches.remove(fold_batch)
                self.executor.withdraw({trial.key for trial in fold_batch.trials})
                fold_batch.folds, fold_batch.arrived = [], {}
                if self.plan.trials is None and fold_batch.attempt.usable:
                    self.board.refresh()

    def _learn_from(self, result: TrialResult) -> None:
        trial = result.trial
        if trial.last_point is None and trial.candidate.method != BASELINE:
            self._learn_costs(result)
        for message in set(result.warnings) - self._warned:
            self._warned.add(message)
            warn(message)

    def _learn_costs(self, result: TrialResult) -> None:
        candidate, share = result.trial.candidate, result.trial.share
        if result.processor_seconds:
            self.costs.observe_load(result.seconds, result.processor_seconds)
        if result.timed_out:
            self.costs.observe(candidate, share, result.seconds, finished=False)
        for fold in result.folds:
            if fold.fold >= 0:
                self.costs.observe(candidate, share, fold.seconds, finished=not fold.cut_short)


def search(
    dataset: Dataset,
    arms: list[Arm],
    board: Board,
    plan: SearchPlan,
    executor: Executor,
    on_change: Callable[[], None],
    is_interrupted: Callable[[], bool],
    earlier: Iterable[Trial] = (),
    recipe: ModelRecipe | None = None,
) -> str:
    """Fills the board, and gives the reason for ending."""
    may_repeat = plan.blends and plan.repeats is None and plan.trials is None and not plan.latency
    may_repeat &= dataset.folds.repeatable
    context = SearchContext(arms, board, plan, dataset.shape, may_repeat, max(1, executor.slots))
    memory = USABLE_SHARE_OF_MEMORY * executor.memory_per_slot()
    costs = CostModel(dataset.shape, memory, len(dataset.folds.valid(0)))
    wishes = recipe.proposals(dataset.shape) if recipe else STRATEGIES[plan.strategy](context)
    scheduler = Scheduler(dataset, executor, board, plan, costs, wishes, on_change, is_interrupted)
    ended = scheduler.run(earlier)
    _check_something_worked(board)
    return "recipe" if recipe else ended


def _check_something_worked(board: Board) -> None:
    """The baseline must not pass for a result where every method broke down."""
    failed = [attempt for attempt in board.attempts if attempt.status.startswith("failed")]
    ran = [a for a in board.attempts[1:] if a.score or a.partial_cv is not None]
    if failed and not ran:
        first = failed[0]
        raise SurefitError(
            f"No candidate could be trained. The first, {first.candidate.method}, {first.status}. "
            "Mend that cause, or try other methods or settings."
        )
