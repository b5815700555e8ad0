"""From a finished search to the candidates that make up the predictor, and how they combine."""

import math
from dataclasses import dataclass, field

import numpy as np

from surefit.arrays import Bools, Floats
from surefit.execution.dataset import Dataset
from surefit.predictors.base import RowPredictor
from surefit.predictors.clip import Clip
from surefit.predictors.composite import Blend, Chain, SideBySide
from surefit.predictors.links import Calibrate, Floor, StackingHead
from surefit.search import rules
from surefit.search.attempt import Attempt
from surefit.search.blending import Allowed, blend, blend_weights
from surefit.search.board import Board
from surefit.search.calibration import fit_calibration
from surefit.search.plan import SearchPlan
from surefit.search.reserve import refit_seconds, testing_seconds
from surefit.search.scoring import corrected_score
from surefit.search.stacking import fit_stacking_head
from surefit.search.thinning import kept_models

# Testing may run this far past the budget before a member is left out for being slow to test.
TESTING_SLACK = 0.3


@dataclass(eq=False)
class Selection:
    weights: dict[Attempt, float]
    # Out of fold, for the predictor as a whole.
    outputs: Floats
    pool: StackingHead | None = None
    last: Calibrate | Floor | None = None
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
        for step in filter(None, (self.last, self.clip)):
            predictor = Chain(predictor, step)
        return predictor.compact()


def choose(
    board: Board, dataset: Dataset, plan: SearchPlan, level: float, slots: int = 1
) -> Selection:
    if plan.blends:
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
    elif dataset.shape.metric == "poisson" and selection.pool:
        selection.last = Floor(max(1e-3 * float(dataset.y.mean()), 1e-12))
    if selection.last:
        selection.outputs = selection.last.predict(selection.outputs)
    return selection


def _single(board: Board, dataset: Dataset, plan: SearchPlan, level: float) -> Attempt:
    if plan.choose == "best":
        return board.usable()[0]
    if plan.by_penalty:
        point = rules.by_penalty(plan.choose, board, dataset, level)
    else:
        point = rules.RULES[plan.choose](board, dataset, level)
    attempt, path = point.attempt, point.attempt.path
    assert path is not None
    reached = min(point.index, len(path.points) - 1)
    attempt.score = corrected_score(attempt, path, reached, board.objective)
    if attempt.fitted is not None:
        attempt.score.point, attempt.score.setting = point.index, attempt.fitted.points[point.index]
    return attempt


def _blended(contenders: list[Attempt], board: Board, plan: SearchPlan) -> Selection:
    outputs = [attempt.scored.outputs for attempt in contenders]
    allowed = _affordable(contenders, board, plan)
    weights = blend_weights(outputs, board.objective, allowed=allowed)
    pool = None
    if plan.choose == "stack" and contenders[0].method.reads_columns:
        members = np.flatnonzero(weights)
        contenders, outputs = [contenders[i] for i in members], [outputs[i] for i in members]
        pool = fit_stacking_head(outputs, board.objective, weights[members])
        weights = pool.weights / pool.weights.sum() if pool.weights.any() else weights[members]
        pool = StackingHead(pool.weights[weights > 0], pool.offsets)
    chosen = {a: float(weight) for a, weight in zip(contenders, weights, strict=True) if weight > 0}
    if pool is None:
        return Selection(chosen, blend(outputs, weights))
    side_by_side = np.hstack([attempt.scored.outputs for attempt in chosen])
    return Selection(chosen, pool.predict(side_by_side.astype(float)), pool)


def _affordable(contenders: list[Attempt], board: Board, plan: SearchPlan) -> Allowed | None:
    """Keeps the blend within the latency, and quick enough to test in the time that is left."""
    costs = np.array([[a.predict_seconds, testing_seconds(a, board, plan)] for a in contenders])
    limits = np.array([plan.latency or math.inf, max(plan.left(), 0) + TESTING_SLACK])
    # Those that are too slow even in a blend of a few are the only reason to check.
    if plan.latency is None and np.sort(costs[:, 1])[-3:].sum() <= limits[1]:
        return None

    def allowed(members: Bools) -> Bools:
        fits: Bools = members | (costs[members].sum(axis=0) + costs <= limits).all(axis=1)
        return fits if fits.any() else costs[:, 1] == costs[:, 1].min()

    return allowed
