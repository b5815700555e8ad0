"""From a finished search to the candidates that make up the predictor, and how they combine."""

import dataclasses
import math
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from surefit._execution.trial import Dataset
from surefit._models.base import Choice
from surefit._models.predictors import (
    TINY,
    Blend,
    Calibrate,
    Chain,
    Clip,
    Floor,
    RowPredictor,
    SideBySide,
    StackingHead,
)
from surefit._models.registry import METHOD_NAMES
from surefit._search.attempt import Attempt
from surefit._search.board import Board
from surefit._search.budget import SearchPlan, refit_seconds, testing_seconds
from surefit._search.costs import on_share
from surefit._search.ensembling import (
    Allowed,
    blend,
    blend_weights,
    fit_stacking_head,
    kept_models,
    pruned_blend,
    pruned_stack,
)
from surefit._search.moves import Move
from surefit._search.scoring import (
    PRICE_PER_PARAMETER,
    Objective,
    corrected_score,
    fit_calibration,
    fit_move,
)
from surefit._utils.arrays import Bools, Floats
from surefit._utils.errors import warn
from surefit.stats._best_set import could_be_best
from surefit.stats._metrics import get_metric
from surefit.stats._outcomes import Outcomes
from surefit.stats._penalties import penalised_loss

# Features that are shaped by the rows would widen the class beyond its stated dimension.
LEARNT_FEATURES = (
    "codes",
    "pairs",
    "select",
    "arithmetic",
    "summaries",
    "level_means",
    "categories",
    "pca",
    "basis",
    "numbers",
)
MOST_POINTS = 250
UPPER_QUANTILE = 0.9
# Testing may run this far past the budget before a member is left out for being slow to test.
TESTING_SLACK = 0.3
TIMINGS = 7
# Timings vary, so the predictor is trimmed to this share of the limit.
HEADROOM = 0.8


def learnt_features(attempt: Attempt) -> set[str]:
    """The settings under which the rows shape the candidate's features."""
    settings = attempt.candidate.settings
    return {name for name in LEARNT_FEATURES if settings.get(name) and settings[name] != "none"}


def class_rank(attempt: Attempt, dimension: float) -> int:
    """A number of its own for each method, variant of it and VC dimension.

    So the prior weights 1 / ((rank + 1) (rank + 2)) sum to at most 1, whatever a search goes on to
    try. Numeric settings only steer the fit within these classes.
    """
    rank = max(0, round(dimension) - 1)
    for name, setting in attempt.method.settings.items():
        if isinstance(setting, Choice):
            rank = rank * len(setting.values) + setting.values.index(attempt.settings[name])
    return rank * len(METHOD_NAMES) + METHOD_NAMES.index(attempt.candidate.method)


@dataclass(frozen=True, eq=False)
class Point:
    attempt: Attempt
    index: int

    @cached_property
    def rounds(self) -> list[Floats]:
        assert self.attempt.path is not None
        score = self.attempt.scored
        return score.rounds if self.index == score.point else self.attempt.path.rounds(self.index)

    def complexity(self, dataset: Dataset) -> float:
        attempt = self.attempt
        assert attempt.path is not None
        shape = on_share(dataset.shape, attempt.share)
        return attempt.method.complexity(attempt.settings, attempt.path.points[self.index], shape)

    def row_losses(self, objective: Objective) -> Floats:
        return np.asarray(np.mean([objective.row_losses(each) for each in self.rounds], axis=0))

    def fold_losses(self, objective: Objective) -> Floats:
        """Under leave-one-out each row is a fold."""
        path = self.attempt.path
        assert path is not None
        per_repeat = len(path.places) // path.repeats
        if per_repeat == 1:
            return self.row_losses(objective)
        return np.array(
            [
                objective.take(place).loss(self.rounds[i // per_repeat][place])
                for i, place in enumerate(path.places)
            ]
        )


def _points(board: Board, dataset: Dataset) -> list[Point]:
    """Each candidate's best point and the simpler ones before it, simplest first."""
    usable = board.usable()
    stride = 1 + sum(attempt.scored.point + 1 for attempt in usable) // MOST_POINTS
    points = [Point(a, index) for a in usable for index in range(a.scored.point, -1, -stride)]
    return sorted(points, key=lambda point: (point.complexity(dataset), point.index))


def simplest(board: Board, dataset: Dataset, level: float) -> Point:
    """The least complex of those that are not shown to be worse than the best."""
    points, objective = _points(board, dataset), board.objective
    losses = np.column_stack([point.row_losses(objective) for point in points])
    outcomes = objective.outcomes
    kept = could_be_best(losses, objective.weight, outcomes.group, outcomes.ordered, level)
    return points[int(np.argmax(kept))]


def one_se(board: Board, dataset: Dataset, level: float) -> Point:
    """The least complex of those within one standard error, over folds, of the best."""
    objective, leader = board.objective, board.usable()[0]
    best = Point(leader, leader.scored.point)
    losses = best.fold_losses(objective)
    repeats = 1 if leader.path is None else leader.path.repeats
    limit = losses.mean() + losses.std(ddof=1) / np.sqrt(len(losses) / repeats)
    within = (p for p in _points(board, dataset) if p.fold_losses(objective).mean() <= limit)
    return next(within, best)


def quantile(board: Board, dataset: Dataset, level: float) -> Point:
    """The one whose bad folds are least bad."""
    return min(
        _points(board, dataset),
        key=lambda point: np.quantile(point.fold_losses(board.objective), UPPER_QUANTILE),
    )


RULES: dict[str, Callable[[Board, Dataset, float], Point]] = {
    "simplest": simplest,
    "one_se": one_se,
    "quantile": quantile,
}


def by_penalty(rule: str, board: Board, dataset: Dataset, level: float) -> Point:
    """The least penalised training loss. Each attempt is given its own least as its criterion."""
    classification, rows = bool(dataset.shape.classes), len(dataset.y)
    measured = []
    for attempt in board.usable():
        assert attempt.fitted is not None
        if rule == "srm" and learnt_features(attempt) - attempt.proposal.fixed:
            continue
        sizes = attempt.fitted.vc_dimensions if rule == "srm" else attempt.fitted.parameters
        for index, size in enumerate(sizes or ()):
            loss = training_loss(rule, dataset, attempt.fitted.predictions[index])
            measured.append((Point(attempt, index), loss, size))
    # Cp's noise variance is that of the largest model which leaves half the rows to estimate it.
    _, loss, size = max(measured, key=lambda each: (each[2] <= rows / 2, each[2], -each[1]))
    noise = loss * rows / max(rows - size, 1)
    criteria = [
        penalised_loss(
            rule,
            loss,
            size,
            rows,
            classification=classification,
            noise_variance=noise,
            rank=class_rank(point.attempt, size) if rule == "srm" else 0,
            level=level,
        )
        for point, loss, size in measured
    ]
    ranked = [measured[int(i)][0] for i in np.argsort(criteria, kind="stable")]
    for point, criterion in zip(ranked, sorted(criteria), strict=True):
        if point.attempt.criterion is None:
            point.attempt.criterion = criterion
    return ranked[0]


def training_loss(rule: str, dataset: Dataset, outputs: Floats) -> float:
    outcomes = Outcomes(dataset.y, outputs.astype(float), weight=dataset.weight)
    if not dataset.shape.classes:
        return get_metric("rmse").value(outcomes) ** 2
    outcomes = dataclasses.replace(outcomes, priors=dataset.priors)
    return get_metric("error" if rule == "srm" else "log_loss").value(outcomes)


@dataclass(eq=False)
class Selection:
    weights: dict[Attempt, float]
    # Out of fold, for the predictor as a whole.
    outputs: Floats
    pool: StackingHead | None = None
    last: Calibrate | Floor | StackingHead | None = None
    # To where a lopsided loss is least, row by row.
    move: Move | None = None
    # The range of a regression's target.
    clip: Clip | None = None
    # Each member's models: at first some of those of its folds.
    models: dict[Attempt, list[RowPredictor]] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self.models = kept_models(self.weights)

    def predictor(self) -> RowPredictor:
        members = tuple(attempt.scored.predictor(self.models[attempt]) for attempt in self.weights)
        predictor = members[0]
        if self.pool is not None:
            predictor = Chain(SideBySide(members), self.pool)
        elif len(members) > 1:
            predictor = Blend(members, tuple(self.weights.values()))
        if self.last:
            predictor = Chain(predictor, self.last)
        if move := self.move:
            terms = SideBySide((predictor, move.size)) if move.size else predictor
            predictor = Chain(terms, move.head)
        return (Chain(predictor, self.clip) if self.clip else predictor).compact()


def choose(
    board: Board,
    dataset: Dataset,
    plan: SearchPlan,
    level: float,
    slots: int = 1,
    weights: dict[Attempt, float] | None = None,
) -> Selection:
    """With `weights` the members are settled, and only their calibration is left."""
    if weights:
        shares = np.array([*weights.values()])
        selection = _mean_of([*weights], shares)
        if _may_stack(board, plan, len(weights)):
            head = _head_for(shares, selection.outputs, board.objective)
            selection = _better(selection, _stack_of([*weights], head), board.objective)
    elif plan.blends:
        selection = _blended(board.contenders(), board, plan)
        if plan.refits and refit_seconds(selection.weights, plan, slots) > plan.left():
            # The final blend can have more members than the one that time was kept back for.
            selection = _blended([a for a in board.contenders() if a in board.weights], board, plan)
    else:
        attempt = _single(board, dataset, plan, level)
        selection = Selection({attempt: 1.0}, attempt.scored.outputs)
        if plan.by_penalty:
            assert attempt.fitted is not None
            selection.models[attempt] = [attempt.fitted.predictors[attempt.scored.point]]
    if plan.ordered and not plan.by_penalty:
        # Until its refit is in, a member is its latest fold's model: the others know less of the
        # recent past, and a mean with them lags behind any drift.
        selection.models = {a: a.scored.predictors[:1] for a in selection.weights}
    resampled = dataset.resample in ("under", "over", "smote")
    left_as_fitted = all(attempt.method.readable for attempt in selection.weights) and not resampled
    if board.objective.classification and not (left_as_fitted or plan.fixed_list):
        selection.last = fit_calibration(board.objective, selection.outputs, offsets=True)
    elif dataset.shape.loss.power is not None and selection.pool:
        selection.last = Floor(max(1e-3 * float(dataset.y.mean()), 1e-12))
    elif selection.pool:
        selection.last = fit_move(board.objective, selection.outputs)
    if selection.last:
        selection.outputs = selection.last.predict(selection.outputs)
    return selection


def _single(board: Board, dataset: Dataset, plan: SearchPlan, level: float) -> Attempt:
    if plan.choose == "best":
        return board.usable()[0]
    if plan.by_penalty:
        point = by_penalty(plan.choose, board, dataset, level)
    else:
        point = RULES[plan.choose](board, dataset, level)
    attempt, path = point.attempt, point.attempt.path
    assert path is not None
    reached = min(point.index, len(path.points) - 1)
    attempt.score = corrected_score(attempt, path, reached, board.objective)
    if attempt.fitted is not None:
        attempt.score.point, attempt.score.setting = point.index, attempt.fitted.points[point.index]
    return attempt


def _blended(contenders: list[Attempt], board: Board, plan: SearchPlan) -> Selection:
    outputs, objective = [attempt.scored.outputs for attempt in contenders], board.objective
    start = blend_weights(outputs, objective, allowed=_affordable(contenders, board, plan))
    mean = _mean_of(contenders, pruned_blend(outputs, objective, start))
    is_asked = plan.choose == "stack" and contenders[0].method.reads_columns
    if not (is_asked or _may_stack(board, plan, int(np.count_nonzero(start)))):
        return mean
    head = pruned_stack(outputs, objective, start)
    if np.count_nonzero(head.weights) < (1 if is_asked else 2):
        return mean
    stack = _stack_of(contenders, head)
    return stack if is_asked else _better(mean, stack, objective)


def _may_stack(board: Board, plan: SearchPlan, members: int) -> bool:
    """Unasked, only under a loss that it minimises. A stack cannot be trimmed to a latency."""
    objective = board.objective
    # Its offset would carry the folds' lag into the future, or be a count without an exposure.
    may_shift = not (plan.ordered or plan.has_exposure)
    is_suited = objective.is_log_loss or (objective.is_squared_error and may_shift)
    return is_suited and members > 1 and not plan.latency


def _head_for(shares: Floats, mean: Floats, objective: Objective) -> StackingHead:
    """A stack that keeps these shares. For classes, calibration will find its slope."""
    if objective.classification:
        return StackingHead(shares, np.zeros(mean.shape[1]))
    line = fit_stacking_head([mean], objective, np.ones(1))
    return StackingHead(max(line.weights[0], TINY) * shares, line.offsets)


def _better(mean: Selection, stack: Selection, objective: Objective) -> Selection:
    """A regression's stack is hardly held back, so it must gain more than chance would give it."""
    price = 0.0 if objective.classification else PRICE_PER_PARAMETER * (len(stack.weights) + 1)
    of_mean, of_stack = (objective.guide(objective.essence(each.outputs)) for each in (mean, stack))
    return stack if of_stack * math.exp(2 * price / len(objective)) < of_mean else mean


def _mean_of(attempts: list[Attempt], weights: Floats) -> Selection:
    chosen = {a: float(weight) for a, weight in zip(attempts, weights, strict=True) if weight > 0}
    return Selection(chosen, blend([attempt.scored.outputs for attempt in attempts], weights))


def _stack_of(attempts: list[Attempt], head: StackingHead) -> Selection:
    shares = head.weights / head.weights.sum()
    chosen = {a: float(share) for a, share in zip(attempts, shares, strict=True) if share > 0}
    pool = StackingHead(head.weights[shares > 0], head.offsets)
    side_by_side = np.hstack([attempt.scored.outputs for attempt in chosen])
    return Selection(chosen, pool.predict(side_by_side.astype(float)), pool)


def _affordable(contenders: list[Attempt], board: Board, plan: SearchPlan) -> Allowed | None:
    """Keeps the blend within the latency, and quick enough to test in the time that is left."""
    testing = [testing_seconds(a, board.weights.get(a, 0.0), plan) for a in contenders]
    costs = np.column_stack([[a.predict_seconds for a in contenders], testing])
    limits = np.array([plan.latency or math.inf, max(plan.left(), 0) + TESTING_SLACK])
    # Those that are too slow even in a blend of a few are the only reason to check.
    if plan.latency is None and np.sort(costs[:, 1])[-3:].sum() <= limits[1]:
        return None

    def allowed(members: Bools) -> Bools:
        fits: Bools = members | (costs[members].sum(axis=0) + costs <= limits).all(axis=1)
        return fits if fits.any() else costs[:, 1] == costs[:, 1].min()

    return allowed


def trim_to_latency(
    selection: Selection, latency: float, predict_one: Callable[[RowPredictor], object]
) -> None:
    """Drops fold models, then the members slowest for their weight, until it is quick enough."""
    while (seconds := _one_row_seconds(selection.predictor(), predict_one)) > HEADROOM * latency:
        models, weights = selection.models, selection.weights
        if any(len(each) > 1 for each in models.values()):
            kept = HEADROOM * latency / seconds
            for attempt, each in models.items():
                models[attempt] = each[: max(1, int(kept * len(each)))]
        elif len(weights) > 1 and selection.pool is None:
            del weights[max(weights, key=lambda a: a.predict_seconds / weights[a])]
            total = sum(weights.values())
            weights.update({attempt: weight / total for attempt, weight in weights.items()})
        else:
            if seconds > latency:
                warn(
                    f"One row takes {1000 * seconds:.2g} ms to read and predict, more than the "
                    f"latency of {1000 * latency:.2g} ms, and the predictor cannot be trimmed "
                    "further. Allow more, or name quicker methods."
                )
            return


def _one_row_seconds(
    predictor: RowPredictor, predict_one: Callable[[RowPredictor], object]
) -> float:
    seconds = []
    for _ in range(TIMINGS):
        started = time.perf_counter()
        predict_one(predictor)
        seconds.append(time.perf_counter() - started)
    return sorted(seconds)[TIMINGS // 2]
