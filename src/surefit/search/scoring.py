"""Choosing the point of a path from all its folds together."""

import numpy as np

from surefit.arrays import Floats
from surefit.predictors.base import Predictor
from surefit.search.attempt import Attempt, Score, WholePath
from surefit.search.calibration import fit_calibration, fit_rescaling
from surefit.search.objective import Objective
from surefit.stats.paired import repeated_difference

CLEARLY = 0.99
# On a small table, scoring points one by one would keep the workers waiting.
CELLS_AT_ONCE = 200_000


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
        transformed = attempt.settings.get("target_transform", "none") != "none"
        return fit_rescaling(objective, outputs) if transformed else None
    if attempt.method.readable:
        return None
    return fit_calibration(objective, outputs, offsets=False)
