"""Combining candidates: blending, stacking, and keeping few fold models."""

from collections.abc import Callable, Mapping, Sequence

import numpy as np

from surefit._features.base import sample_of
from surefit._models.calibration import fit_softmax
from surefit._models.predictors import TINY, RowPredictor, StackingHead
from surefit._search.attempt import Attempt, Score
from surefit._search.scoring import Objective
from surefit._utils.arrays import Bools, Floats

STEPS = 24
MOST_ROWS = 30_000
MOST_CANDIDATES = 40
# With few rows a greedy choice follows their noise, so it is averaged over resamples of them.
RESAMPLED_BELOW = 5_000
RESAMPLES = 8
# A member goes if the loss rises by less than this share without it, up to a limit for them all.
LEAST_GAIN = 1e-3
MOST_LOSS = 3e-3
# Given which candidates are in the blend, which may be added.
Allowed = Callable[[Bools], Bools]
MOST_CELLS = 1_000_000
# Pulls on a stack's weights, towards those of the plain blend: for numbers, and for classes.
PULL, CLASS_PULL = 3.0, 100.0
MOST_STACKED = 8
MODELS_PER_BLEND = 12


def blend_weights(
    outputs: Sequence[Floats],
    objective: Objective,
    *,
    thorough: bool = True,
    allowed: Allowed | None = None,
) -> Floats:
    """Greedy weights (Caruana and others, 2004) for the candidates. Many are 0; they sum to 1."""
    if len(outputs) == 1:
        return np.ones(1)
    outputs, objective = _sample(outputs, objective, MOST_ROWS)
    essences = np.array([objective.essence(each) for each in outputs])
    weights = _greedy(essences, objective.guides, allowed)
    if not thorough:
        return weights
    if len(objective) < RESAMPLED_BELOW and allowed is None:
        weights = _resampled(essences, objective, weights)
    if not objective.smooth:
        weights = _steered_by_metric(outputs, objective, weights, allowed)
    return weights


def _sample(
    outputs: Sequence[Floats], objective: Objective, most: int
) -> tuple[Sequence[Floats], Objective]:
    if len(objective) <= most:
        return outputs, objective
    some = np.arange(len(objective))[sample_of(len(objective), most)]
    return [each[some] for each in outputs], objective.take(some)


def blend(outputs: Sequence[Floats], weights: Floats) -> Floats:
    return np.asarray(sum(w * each for w, each in zip(weights, outputs, strict=True) if w > 0))


def _greedy(
    members: Floats, losses_of: Callable[[Floats], Floats], allowed: Allowed | None
) -> Floats:
    """Adds one member at a time, repeats allowed, and keeps the best blend on the way."""
    counts = np.zeros(len(members))
    total = np.zeros_like(members[0])
    best, best_loss = counts, np.inf
    for step in range(1, STEPS + 1):
        losses = losses_of((total + members) / step)
        if allowed is not None:
            losses = np.where(allowed(counts > 0), losses, np.inf)
        pick = int(np.argmin(losses))
        counts[pick] += 1
        total += members[pick]
        if losses[pick] < best_loss or step == 1:
            best, best_loss = counts / step, losses[pick]
    return best


def _resampled(essences: Floats, objective: Objective, weights: Floats) -> Floats:
    rng = np.random.default_rng(0)
    shortlist = np.argsort(np.where(weights > 0, -np.inf, objective.guides(essences)))
    shortlist = shortlist[:MOST_CANDIDATES]
    group = objective.outcomes.group
    unit = np.arange(len(objective)) if group is None else np.unique(group, return_inverse=True)[1]
    total = weights.copy()
    for _ in range(RESAMPLES):
        draw = rng.exponential(size=unit.max() + 1)[unit]
        draw *= 1.0 if objective.weight is None else objective.weight
        total[shortlist] += _greedy(essences[shortlist], _weighted(objective, draw), None)
    return np.asarray(total / total.sum())


def _weighted(objective: Objective, weight: Floats) -> Callable[[Floats], Floats]:
    return lambda essences: objective.guide_losses(essences) @ weight.astype(essences.dtype)


def _steered_by_metric(
    outputs: Sequence[Floats], objective: Objective, weights: Floats, allowed: Allowed | None
) -> Floats:
    """Moves towards single members while that helps the metric by more than it harms the guide."""

    def standing(trial: Floats) -> Floats:
        return np.array(objective.rank(blend(outputs, trial)))

    now = standing(weights)
    scale = np.maximum(np.abs(now), 1e-100)
    by_metric = np.argsort([objective.loss(each) for each in outputs], kind="stable")[:2]
    for member in dict.fromkeys([*by_metric, *np.argsort(-weights, kind="stable")[:3]]):
        if allowed is not None and not allowed(weights > 0)[member]:
            continue
        start = weights
        for share in (0.25, 0.5, 1.0):
            trial = (1 - share) * start + share * (np.arange(len(weights)) == member)
            then = standing(trial)
            if ((then - now) / scale) @ (0.5, 0.5) < 0:
                weights, now = trial, then
    return weights


def pruned_blend(outputs: Sequence[Floats], objective: Objective, weights: Floats) -> Floats:
    outputs, objective = _sample(outputs, objective, MOST_ROWS)
    essences = np.array([objective.essence(each) for each in outputs])
    return _pruned(weights, lambda trial: objective.guide(trial @ essences))


def pruned_stack(outputs: Sequence[Floats], objective: Objective, start: Floats) -> StackingHead:
    """Over the heaviest members of the blend `start`. The other candidates get a weight of 0."""
    members = np.argsort(-start, kind="stable")[: min(MOST_STACKED, np.count_nonzero(start))]
    most = MOST_CELLS // (len(members) * outputs[0].shape[1])
    own, objective = _sample([outputs[member] for member in members], objective, most)
    shares = start[members] / start[members].sum()
    head, x = fit_stacking_head(own, objective, shares), np.hstack(own).astype(float)
    total = head.weights.sum()

    def loss_of(trial: Floats) -> float:
        stacked = StackingHead(total * trial, head.offsets).predict(x)
        return objective.guide(objective.essence(stacked))

    weights = np.zeros(len(outputs))
    weights[members] = total * _pruned(head.weights / total, loss_of) if total else 0.0
    return StackingHead(weights, head.offsets)


def _pruned(weights: Floats, loss_of: Callable[[Floats], float]) -> Floats:
    """Drops the members that add next to nothing: each costs time at every prediction."""
    whole = loss = loss_of(weights)
    for member in np.argsort(weights, kind="stable"):
        if not 0 < weights[member] < weights.max():
            continue
        without = np.where(np.arange(len(weights)) == member, 0, weights)
        without /= without.sum()
        loss_without = loss_of(without)
        if loss_without <= min(loss * (1 + LEAST_GAIN), whole * (1 + MOST_LOSS)):
            weights, loss = without, loss_without
    return weights


def fit_stacking_head(
    outputs: Sequence[Floats], objective: Objective, start: Floats
) -> StackingHead:
    """Weights that are not negative, and an offset per output (Wolpert, 1992; Breiman, 1996)."""
    members, truth = np.stack([each.T for each in outputs]).astype(float), objective.outcomes.truth
    weight = np.ones(len(truth)) if objective.weight is None else objective.weight
    weight = weight / weight.mean()
    if not objective.classification:
        return _least_squares_head(members[:, 0].T, truth, weight, start)
    logs, targets = np.log(np.maximum(members, TINY)), np.eye(members.shape[1])[:, truth]
    origin = np.append(start, np.zeros(len(targets)))
    values, _ = fit_softmax(logs, targets, weight, origin, np.full(len(origin), CLASS_PULL))
    return StackingHead(values[: len(start)], values[len(start) :])


def _least_squares_head(
    members: Floats, truth: Floats, weight: Floats, start: Floats
) -> StackingHead:
    from scipy.optimize import lsq_linear

    # In units of the blend's error, so that the pull means the same on any target.
    center, scale = float(truth.mean()), float(np.std(members @ start - truth)) or 1.0
    terms = np.column_stack([(members - center) / scale, np.ones(len(truth))])
    roots, pulls = np.sqrt(weight), np.sqrt(PULL) * np.eye(len(start) + 1)
    found = lsq_linear(
        np.vstack([roots[:, np.newaxis] * terms, pulls]),
        np.append(roots * (truth - center) / scale, pulls @ np.append(start, 0)),
        bounds=(np.append(np.zeros(len(start)), -np.inf), np.inf),
        method="bvls",
    )
    weights, offset = np.maximum(found.x[:-1], 0), found.x[-1:]
    return StackingHead(weights, scale * offset + center * (1 - weights.sum()))


def kept_count(score: Score, weight: float) -> int:
    """In step with the member's weight. A lone member keeps at least one whole round of folds.

    What a mean of fold models gains falls off as one over their number. Members that take different
    folds pool that gain, so a dozen in all do nearly as well as a hundred.
    """
    models = len(score.predictors)
    in_all = max(MODELS_PER_BLEND, models // len(score.rounds))
    return min(models, max(1, round(weight * in_all)))


def kept_models(weights: Mapping[Attempt, float]) -> dict[Attempt, list[RowPredictor]]:
    """Each member starts at the fold after the last one taken, so that all rows count alike."""
    kept, taken = {}, 0
    for attempt, weight in weights.items():
        models, count = attempt.scored.predictors, kept_count(attempt.scored, weight)
        kept[attempt] = [models[(taken + step) % len(models)] for step in range(count)]
        taken += count
    return kept
