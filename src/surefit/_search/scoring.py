"""How the search judges out-of-fold predictions, calibrates them and picks a path's point."""

import dataclasses
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from surefit._models.calibration import fit_softmax
from surefit._models.predictors import TINY, Calibrate, Predictor, Rescale, StackingHead
from surefit._search.attempt import Attempt, Score, WholePath
from surefit._utils.arrays import Floats, Ints
from surefit.stats._decisions import Decision, plug_in_decision
from surefit.stats._metrics import Metric
from surefit.stats._outcomes import Outcomes
from surefit.stats._paired import repeated_difference
from surefit.stats._training_loss import TrainingLoss

MOST_CELLS = 200_000
# The total log-likelihood that a parameter has to gain: more than chance gives it, as in AIC.
PRICE_PER_PARAMETER = 1.5
CLEARLY = 0.99
# On a small table, scoring points one by one would keep the workers waiting.
CELLS_AT_ONCE = 200_000


@dataclass(frozen=True, eq=False)
class Objective:
    """A metric with the truth of the rows that cross-validation predicts."""

    metric: Metric
    # Its `predicted` are placeholders.
    outcomes: Outcomes
    # A cut that the user has fixed.
    threshold: float | None = None

    def __len__(self) -> int:
        return len(self.outcomes.truth)

    def take(self, positions: Ints) -> "Objective":
        return Objective(self.metric, self.outcomes.take(positions), self.threshold)

    @property
    def classification(self) -> bool:
        return self.metric.task == "classification"

    @property
    def smooth(self) -> bool:
        return self.metric.is_smooth

    @property
    def is_log_loss(self) -> bool:
        return self.smooth and self.metric.training_loss.kind == "log"

    @property
    def is_squared_error(self) -> bool:
        is_plain = self.metric.training_loss == TrainingLoss()
        return self.smooth and is_plain and not self.classification

    @cached_property
    def weight(self) -> Floats | None:
        return self.outcomes.row_weights()

    def judged(self, outputs: Floats) -> Outcomes:
        outcomes = dataclasses.replace(self.outcomes, predicted=outputs.astype(float, copy=False))
        if not self.metric.uses_decisions:
            return outcomes
        if self.threshold is not None:
            return Decision(self.threshold, outcomes.positive).applied(outcomes)
        return plug_in_decision(outcomes, self.metric).applied(outcomes)

    def value(self, outputs: Floats) -> float:
        """The metric on its own scale."""
        return self.metric.value(self.judged(outputs))

    def loss(self, outputs: Floats) -> float:
        """The metric as a loss. Where these rows leave it undefined, the guide stands in."""
        if self.is_log_loss:
            return self.guide(self.essence(outputs))
        value = self.value(outputs)
        if np.isnan(value):
            return self.guide(self.essence(outputs))
        return 1 - value if self.metric.higher_is_better else value

    def row_losses(self, outputs: Floats) -> Floats:
        return self.metric.losses(self.judged(outputs))

    def essence(self, outputs: Floats) -> Floats:
        """The part of the outputs that the guide reads. It blends as the outputs do."""
        if not self.classification:
            return outputs[..., 0]
        if self.metric.training_loss.kind == "squared":
            return outputs.reshape(*outputs.shape[:-2], -1)
        return outputs[..., np.arange(len(self)), self.outcomes.truth]

    def guide_losses(self, essence: Floats) -> Floats:
        """Per row, the metric's loss if that is smooth; otherwise log loss or squared error."""
        truth = self.outcomes.truth
        if self.classification and self.metric.training_loss.kind == "squared":
            outputs = essence.reshape(*essence.shape[:-1], len(self), -1)
            true = outputs[..., np.arange(len(self)), truth]
            return np.asarray(np.square(outputs).sum(axis=-1) - 2 * true + 1)
        if self.classification:
            return -np.log(np.maximum(essence, TINY))
        return self.metric.training_loss.of(truth, essence)

    def guides(self, essences: Floats) -> Floats:
        """The mean guide loss of each of a stack of essences."""
        losses = self.guide_losses(essences)
        if self.weight is None:
            return np.asarray(losses.mean(axis=-1, dtype=float))
        return np.asarray(losses @ self.weight / self.weight.sum())

    def guide(self, essence: Floats) -> float:
        return float(self.guides(essence))

    def rank(self, outputs: Floats) -> tuple[float, float]:
        """A sort key: the loss, with ties settled by the guide."""
        return self.loss(outputs), self.guide(self.essence(outputs))


def fit_calibration(objective: Objective, outputs: Floats, offsets: bool) -> Calibrate | None:
    """Temperature scaling, with an offset per class if allowed. None where it does not pay."""
    some = slice(None, None, max(1, outputs.size // MOST_CELLS))
    logs = np.log(np.maximum(outputs[some], TINY, dtype=float))
    truth = np.eye(outputs.shape[1])[objective.outcomes.truth[some]]
    weight = np.ones(len(logs)) if objective.weight is None else objective.weight[some]
    # Scaled to the effective number of rows, so that a gain means the same with weights.
    weight = weight * weight.sum() / np.square(weight).sum()
    # A weak pull to no change settles rows that separate perfectly.
    start = np.append(1.0, np.zeros(outputs.shape[1]))
    terms, targets = np.ascontiguousarray(logs.T)[np.newaxis], np.ascontiguousarray(truth.T)
    fit = partial(fit_softmax, terms, targets, weight, start, np.ones_like(start), least_slope=0.02)
    best, best_cost = None, fit(offsets=False, tolerance=np.inf)[1]
    for with_offsets in (False, True)[: 1 + offsets]:
        values, cost = fit(offsets=with_offsets, tolerance=0.005)
        cost += PRICE_PER_PARAMETER * (outputs.shape[1] if with_offsets else 1)
        if cost < best_cost:
            best, best_cost = Calibrate(float(values[0]), values[1:]), cost
    return best


def fit_rescaling(objective: Objective, outputs: Floats) -> Rescale | None:
    """Restores the mean of a target that was learnt on another scale."""
    truth = objective.outcomes.truth
    origin = min(0.0, float(truth.min()))
    wanted, given = (
        np.average(v - origin, weights=objective.weight) for v in (truth, outputs.T[0])
    )
    return Rescale(float(wanted / given), origin) if given > 0 else None


def fit_move(objective: Objective, outputs: Floats) -> StackingHead | None:
    """Moves predictions to the quantile that the loss asks for, if that is far from the mean."""
    loss = objective.metric.training_loss
    if loss.kind != "quantile" and not loss.is_relative:
        return None
    truth, predicted = objective.outcomes.truth, outputs[:, 0].astype(float)
    factor, offset = loss.best_move(truth, predicted, objective.weight)
    return StackingHead(np.array([factor]), np.array([offset]))


def best_point(path: WholePath, objective: Objective) -> int:
    """The point with the least loss. Of equals, the simplest.

    A metric that moves in steps is noisy, and blind to whether probabilities are true. Its own best
    point is taken only where that is clearly better than the guide's.
    """
    guides = _guides(path, objective)
    by_guide = int(np.argsort(guides, kind="stable")[0])
    if objective.smooth:
        return by_guide
    losses = [np.mean(list(map(objective.loss, path.rounds(p)))) for p in range(len(guides))]
    by_metric = int(np.lexsort((guides, losses))[0])
    if by_metric == by_guide:
        return by_metric
    judged = [list(map(objective.judged, path.rounds(point))) for point in (by_metric, by_guide)]
    _, low, high = repeated_difference(objective.metric, judged[0], judged[1], CLEARLY)
    return by_metric if low > 0 or high < 0 else by_guide


def score_point(path: WholePath, point: int, objective: Objective, link: Predictor | None) -> Score:
    rounds = [linked(link, outputs) for outputs in path.rounds(point)]
    losses, guides = zip(*map(objective.rank, rounds), strict=True)
    predictors = path.predictors(point)
    return Score(point, path.points[point], rounds, predictors, list(losses), guides[0], link)


def corrected_score(attempt: Attempt, path: WholePath, point: int, objective: Objective) -> Score:
    """The score once what the out-of-fold outputs show to be off has been corrected."""
    return score_point(path, point, objective, _link(attempt, path.rounds(point)[0], objective))


def score_path(attempt: Attempt, path: WholePath, objective: Objective) -> Score:
    point = best_point(path, objective)
    score = corrected_score(attempt, path, point, objective)
    if not (objective.classification and attempt.method.anytime):
        return score
    # Longer training often ranks better while it grows overconfident, which calibration mends.
    for later in range(point + 1, len(path.points)):
        rival = corrected_score(attempt, path, later, objective)
        if rival.guide >= score.guide:
            break
        score = rival
    return score


def add_repeat(score: Score, path: WholePath, objective: Objective) -> None:
    more = score_point(path, min(score.point, len(path.points) - 1), objective, score.link)
    score.rounds += more.rounds
    score.predictors += more.predictors
    score.losses += more.losses


def linked(link: Predictor | None, outputs: Floats) -> Floats:
    return link.predict(outputs).astype(outputs.dtype) if link else outputs


def mean_row_losses(score: Score, objective: Objective) -> Floats:
    return np.asarray(np.mean([objective.row_losses(outputs) for outputs in score.rounds], axis=0))


def _guides(path: WholePath, objective: Objective) -> Floats:
    """The guide loss at each point, averaged over the repeats."""
    points, outputs = np.arange(len(path.points)), path.folds[0].predictions.shape[2]
    step = max(1, CELLS_AT_ONCE // (len(objective) * outputs))
    parts = [
        [objective.guides(objective.essence(stack)) for stack in path.rounds(points[i : i + step])]
        for i in points[::step]
    ]
    return np.asarray(np.hstack(parts).mean(axis=0))


def _link(attempt: Attempt, outputs: Floats, objective: Objective) -> Predictor | None:
    if not objective.classification:
        loss = objective.metric.training_loss
        if loss.level is not None:
            return fit_move(objective, outputs)
        transformed = attempt.settings.get("target_transform", "none") != "none"
        return fit_rescaling(objective, outputs) if transformed and not loss.on_logs else None
    if attempt.method.readable:
        return None
    return fit_calibration(objective, outputs, offsets=False)
