"""The rules that pick one candidate, and one point of its path."""

import dataclasses
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from surefit.arrays import Floats
from surefit.execution.dataset import Dataset
from surefit.search.attempt import Attempt
from surefit.search.board import Board
from surefit.search.costs import on_share
from surefit.search.function_classes import class_rank, learnt_features
from surefit.search.objective import Objective
from surefit.stats.metrics import get_metric
from surefit.stats.outcomes import Outcomes
from surefit.stats.penalties import penalised_loss
from surefit.stats.selection import could_be_best

MOST_POINTS = 250
UPPER_QUANTILE = 0.9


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
