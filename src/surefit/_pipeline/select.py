"""Searching, choosing and freezing. Nothing here is handed the test rows."""

import dataclasses
import math
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass

import numpy as np

from surefit._execution.executor import Executor
from surefit._execution.trial import Dataset, FoldResult, Trial
from surefit._features.embedding import embed
from surefit._models.predictors import Clip, RowPredictor
from surefit._models.quantiles import Quantiles
from surefit._models.registry import BASELINE
from surefit._options.groups import BLENDS
from surefit._pipeline.progress import Status
from surefit._pipeline.read import Problem
from surefit._pipeline.session import Session
from surefit._pipeline.split import TrainingData
from surefit._pipeline.target_range import target_range
from surefit._record.run import SearchLog
from surefit._schema.encoding import to_frame
from surefit._schema.new_rows import read_rows
from surefit._search.attempt import Attempt
from surefit._search.board import Board
from surefit._search.budget import PLENTIFUL_ROWS, SMALL_TABLE_ROWS, SearchPlan, measuring_seconds
from surefit._search.leaderboard import log_search
from surefit._search.moves import ErrorSize, fit_error_size, fit_row_move
from surefit._search.refit import refit, run_trials
from surefit._search.scheduler import search
from surefit._search.scoring import Objective
from surefit._search.selection import Selection, choose, trim_to_latency
from surefit._search.space import make_arms
from surefit._search.upgrades import upgraded, upgrades
from surefit._splits import Fold
from surefit._utils.arrays import Floats, Ints
from surefit._utils.errors import SurefitError, warn
from surefit.stats._decisions import Decision, choose_decision

# Of the budget, for learning how far to move each prediction under a lopsided loss.
MOVE_SHARE = 0.05
# Of the budget: a search ends a little late, and an upgrade may too.
LEEWAY = 0.01


@dataclass(frozen=True, eq=False)
class SelectedModel:
    """A predictor about which every choice has been made."""

    predictor: RowPredictor
    decision: Decision | None
    log: SearchLog
    # The training rows that cross-validation predicted, and the predictor's out-of-fold outputs.
    scored: Ints
    outputs: Floats
    board: Board
    selection: Selection
    plan: SearchPlan
    # Puts a sibling from `selection` under the constraint that `predictor` is under, if any.
    constrained: Callable[[RowPredictor], RowPredictor] = lambda predictor: predictor
    quantiles: Quantiles | None = None
    # The searches that gave the first members of `quantiles`.
    parts: tuple[tuple[TrainingData, "SelectedModel"], ...] = ()


def make_plan(
    problem: Problem,
    training_data: TrainingData,
    session: Session,
    test_rows: int,
    siblings: Sequence[Fold],
) -> SearchPlan:
    config = problem.config
    task = training_data.dataset.shape.task
    if (config.choose, task) in (("cp", "binary"), ("cp", "multiclass")):
        raise SurefitError('choose="cp" is for a regression. For classes use "aic" or "bic".')
    if config.choose == "srm" and task != "binary":
        raise SurefitError('choose="srm" is for two classes. Use "aic" or "bic".')
    return SearchPlan(
        choose=config.choose,
        protocol=config.validation.protocol,
        strategy=config.search.strategy,
        seed=config.validation.seed,
        started=session.started,
        budget=math.inf if config.search.trials else config.search.budget,
        trials=config.search.trials,
        repeats=config.validation.repeats,
        latency=config.search.latency,
        ordered=training_data.dataset.folds.is_partial,
        rows_to_test=test_rows,
        growth_at_refit=1 + test_rows / len(training_data.dataset.y),
        siblings=len(siblings),
        sibling_rows=sum(len(valid) for _, valid in siblings),
        columns=len(training_data.columns),
        upgrades=_pays_to_upgrade(problem, training_data.dataset),
        has_exposure=training_data.dataset.has_exposure,
    )


def _pays_to_upgrade(problem: Problem, dataset: Dataset) -> bool:
    """On a small table, a mean of fold models is the steadier, and so the better."""
    config, folds = problem.config, dataset.folds
    is_timed_blend = config.choose in BLENDS and not config.search.trials
    keeps_folds = config.validation.protocol not in ("refit", "bbc") and not folds.is_partial
    is_large = SMALL_TABLE_ROWS < len(dataset.y) < PLENTIFUL_ROWS and not folds.leave_one_out
    return is_timed_blend and keeps_folds and is_large


def select_model(
    problem: Problem,
    training_data: TrainingData,
    session: Session,
    test_rows: int = 0,
    siblings: Sequence[Fold] = (),
) -> SelectedModel:
    """Time is kept back for so many test rows, and to fit the result again on `siblings`."""
    dataset, config, recipe = training_data.dataset, problem.config, problem.config.recipe
    plan = make_plan(problem, training_data, session, test_rows, siblings)
    arms = make_arms(config.search, dataset.shape, plan.choose, bool(problem.monotone))
    scored = dataset.folds.scored()
    placeholders = np.zeros((len(scored), max(1, dataset.shape.classes)))
    outcomes = problem.outcomes(training_data.train.labels.take(scored), placeholders)
    cut = config.problem.threshold
    objective = Objective(problem.metric, outcomes, cut if isinstance(cut, float) else None)
    board = Board(objective, plan.blends)
    watcher = _Watcher(board, plan, session, _heading(problem))
    earlier = session.journal.trials() if session.journal and not plan.trials else []
    clip = target_range(problem.target, training_data.train.labels, config.problem.bounds)
    if problem.framing.exposure and config.problem.bounds is None:
        # More exposure can pass any ceiling that the training rows show.
        clip = Clip(0.0, math.inf)
    moves = _needs_move(problem) and not plan.fixed_list
    of_search = dataclasses.replace(plan, budget=plan.budget * (1 - MOVE_SHARE * moves))
    session.catch_interrupts()
    with session.executor(dataset) as executor:
        ended = search(
            dataset,
            arms,
            board,
            of_search,
            executor,
            watcher,
            session.is_interrupted,
            earlier,
            recipe,
        )
        watcher()
        slots, weights = max(1, executor.slots), recipe.weights(board) if recipe else None
        selection = choose(board, dataset, plan, problem.framing.level, slots, weights)
        if plan.refits and not dataset.folds.leave_one_out:
            _refit(selection, executor, plan, session)
        elif plan.upgrades and not session.is_interrupted():
            _upgrade(selection, executor, of_search, session)
    if plan.latency:
        _trim(selection, training_data, plan.latency)
    if moves:
        seconds = MOVE_SHARE * plan.budget
        size = error_size(problem, training_data, session, scored, selection.outputs, seconds)
        selection.move = fit_row_move(objective, selection.outputs, size, clip)
        selection.outputs = selection.move.outputs if selection.move else selection.outputs
    if clip:
        selection.clip, selection.outputs = clip, clip.predict(selection.outputs)
    decision = None
    if dataset.shape.classes:
        out_of_fold = dataclasses.replace(
            objective.outcomes, predicted=selection.outputs.astype(float)
        )
        decision = choose_decision(out_of_fold, problem.metric, config.problem.threshold)
    log = log_search(
        board, selection, dataset.shape, plan, problem.framing.level, ended, watcher.trace
    )
    _warn_if_untried(log, bool(arms) and not recipe)
    predictor = selection.predictor()
    return SelectedModel(
        predictor, decision, log, scored, selection.outputs, board, selection, plan
    )


def _needs_move(problem: Problem) -> bool:
    """Whether the best prediction for a row may depend on how uncertain that row is."""
    metric = problem.metric
    if problem.target.classes or problem.framing.quantiles:
        return False
    is_unmatched = problem.framing.custom_metric and not metric.is_smooth
    return is_unmatched or metric.training_loss.level not in (None, 0.5)


def error_size(
    problem: Problem,
    training_data: TrainingData,
    session: Session,
    scored: Ints,
    outputs: Floats,
    seconds: float,
) -> ErrorSize | None:
    """None where a forest has no place: beside constraints, or a model that is to be read."""
    config = problem.config
    if problem.monotone or config.search.latency or config.choose not in BLENDS:
        return None

    def run(dataset: Dataset, trials: Collection[Trial]) -> dict[str, FoldResult]:
        with session.executor(dataset, journalled=False) as executor:
            return run_trials(trials, executor, seconds + 0.3, session.is_interrupted)

    return fit_error_size(training_data.dataset, scored, outputs, run)


@dataclass(eq=False)
class _Watcher:
    """Shows the search's progress, and keeps a trace of it for the report."""

    board: Board
    plan: SearchPlan
    session: Session
    heading: str
    trace: list[tuple[float, float]] = dataclasses.field(default_factory=list)
    _refreshes: int = 0
    _leader: Attempt | None = None

    def __call__(self) -> None:
        board, plan = self.board, self.plan
        assert board.leader is not None and board.outputs is not None
        if self._refreshes != len(board.history):
            self._refreshes, self._leader = len(board.history), board.leader
            self.trace.append((plan.elapsed(), board.objective.value(board.outputs)))
        # Under `trials` the board is refreshed only between batches.
        leader = board.usable()[0]
        if leader is not self._leader:
            self._leader = leader
            if leader.scored.loss < board.objective.loss(board.outputs):
                self.trace.append((plan.elapsed(), board.objective.value(leader.scored.outputs)))
        tried = sum(
            attempt.seconds > 0 and attempt.status != "running" for attempt in board.attempts
        )
        self.session.progress.show(
            Status(
                seconds=plan.elapsed(),
                budget=plan.budget,
                tried=tried - 1,
                trials=plan.trials,
                metric=board.objective.metric.name,
                best=self.trace[-1][1],
                leader=leader.candidate.method,
                interrupted=self.session.interrupted,
                heading=self.heading,
            )
        )


def _heading(problem: Problem) -> str:
    name, names = problem.target.name, problem.targets
    target = f'"{name}" ({names.index(name) + 1} of {len(names)}): ' if len(names) > 1 else ""
    return target + (f"quantile {problem.metric.parameter}: " if problem.framing.quantiles else "")


def _refit(selection: Selection, executor: Executor, plan: SearchPlan, session: Session) -> None:
    """A member whose refit does not finish keeps the fold models that `choose` gave it."""
    seconds = max(plan.left(), 0.0) / (2 if plan.protocol == "refit" else 1) + 0.02 * plan.budget
    counts = dict.fromkeys(selection.weights, 1)
    fits = refit(counts, executor, plan.seed, seconds + 0.3, session.is_interrupted)
    for attempt, (fit,) in fits.items():
        selection.models[attempt], attempt.fitted = [fit.predictors[-1]], fit
    if len(fits) < len(selection.weights):
        stand_in = "the latest fold's model" if plan.ordered else "the mean of the fold models"
        warn(
            f"The refit on all training rows did not finish, so {stand_in} is delivered in its "
            "place. A larger budget leaves it more time."
        )


def _upgrade(selection: Selection, executor: Executor, plan: SearchPlan, session: Session) -> None:
    slots = max(1, executor.slots)
    seconds = plan.left() - measuring_seconds(selection.weights, plan, slots)
    counts = upgrades(selection.weights, seconds + LEEWAY * plan.budget, slots)
    seconds += 2 * LEEWAY * plan.budget
    for member, fits in refit(counts, executor, plan.seed, seconds, session.is_interrupted).items():
        member.seconds += sum(fit.seconds for fit in fits)
        refits = [fit.predictors[-1] for fit in fits]
        selection.models[member] = upgraded(member, selection.models[member], refits)


def _trim(selection: Selection, training_data: TrainingData, latency: float) -> None:
    columns, rows = training_data.columns, training_data.train.rows.take(slice(1))
    row = to_frame(rows, columns).row(0, named=True) if columns else None

    def predict_one(predictor: RowPredictor) -> None:
        read = rows if row is None else read_rows(row, columns).rows
        predictor.predict(embed(read, columns, training_data.embedders))

    trim_to_latency(selection, latency, predict_one)


def _warn_if_untried(log: SearchLog, has_methods: bool) -> None:
    others = [entry for entry in log.entries if entry.method != BASELINE]
    if has_methods and not any(e.status in ("ok", "cut short", "stopped early") for e in others):
        reasons = ", ".join(dict.fromkeys(entry.status for entry in others[:3]))
        warn(
            f"No method could be used ({reasons or 'none was started'}), so the model is only the "
            "baseline. The leaderboard has the details; a larger budget may help."
        )
