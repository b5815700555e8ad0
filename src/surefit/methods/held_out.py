"""Probabilities for methods that give only scores, calibrated on rows that the scorer did not see.

Train once on `held_out_split(data)[0]`, give that fit's scores for the other part to
`fit_calibrator`, and put the calibrator behind the fit to all rows.
"""

from collections.abc import Callable, Iterator, Sequence

import numpy as np

from surefit.arrays import Floats, Ints
from surefit.methods.penalised import PathBuilder
from surefit.methods.training import FittedPath, FoldData
from surefit.predictors.linear import Linear

HELD_OUT_SHARE = 0.25
# More held-out rows than this would not improve the few numbers that a calibrator has.
MOST_HELD_OUT = 20_000


def held_out_split(data: FoldData) -> tuple[Ints, Ints]:
    """Positions to train on, among which every class occurs, and positions to calibrate on.

    The second part may lack a class and, on a handful of rows, may be empty.
    """
    inside, outside = data.inner_split(min(HELD_OUT_SHARE, MOST_HELD_OUT / len(data.y)))
    unseen = ~np.isin(data.y[outside], data.y[inside])
    absent = np.flatnonzero(~np.isin(data.y, data.y[inside]))
    return np.union1d(inside, absent), outside[~unseen]


def fit_calibrator(scores: Floats, held_out: Ints, data: FoldData) -> Linear:
    """A predictor from scores to class probabilities: Platt's method, for any number of classes.

    `scores` belong to the training rows at `held_out`: a column per class or, with two classes, one
    column that is high for the second. It fits one slope, never negative, and an offset per class.
    """
    is_binary = scores.shape[1] == 1
    by_class = np.vstack([np.zeros(len(scores)), scores.T]) if is_binary else scores.T
    spread = float(np.std(by_class - by_class.mean(axis=0))) if len(scores) else 0.0
    spread = spread if spread > 1e-12 else 1.0
    weight = np.ones(len(held_out)) if data.weight is None else data.weight[held_out]
    priors = np.bincount(data.y, data.weight, data.classes) + 1e-9
    slope, offsets = _slope_and_offsets(by_class / spread, data.y[held_out], weight, priors)
    slope /= spread
    if is_binary:
        return Linear(np.array([[slope]]), offsets[1:] - offsets[0], "probabilities")
    return Linear(slope * np.eye(data.classes), offsets, "probabilities")


def calibrated_path(
    data: FoldData,
    points: Sequence[float],
    scorers: Callable[[Ints], Iterator[tuple[Linear, bool]]],
    listed: bool,
) -> FittedPath:
    """`scorers` trains on some positions, and gives each point's scorer and whether it finished."""
    inside, outside = held_out_split(data)
    builder, x_outside = PathBuilder(data, points, listed), data.x[outside]
    pairs = zip(scorers(inside), scorers(np.arange(len(data.y))), strict=False)
    for (rehearsal, _), (scorer, finished) in pairs:
        calibrator = fit_calibrator(rehearsal.scores(x_outside), outside, data)
        if not builder.add(scorer.then(calibrator), finished):
            break
    return builder.path(vc_dimensions=[data.x.shape[1] + 1.0] * len(points))


def _slope_and_offsets(
    scores: Floats, y: Ints, weight: Floats, priors: Floats
) -> tuple[float, Floats]:
    from scipy.optimize import minimize

    classes, rows = scores.shape
    priors = priors / priors.sum()
    if not weight.sum() > 0:
        return 0.0, np.log(priors)
    # Platt's smoothed labels keep the slope finite where the scores separate the classes.
    doubt = (1 / (np.bincount(y, minlength=classes) + 2))[y] / (classes - 1)
    targets = np.tile(doubt, (classes, 1))
    targets[y, np.arange(rows)] = 1 - (classes - 1) * doubt
    # All the rows give the class shares far better than the few that are held out.
    shares = weight * (priors / (np.bincount(y, weight, classes) + 1e-12))[y]
    shares /= shares.sum()

    def objective(values: Floats) -> tuple[float, Floats]:
        logits = values[0] * scores + values[1:, np.newaxis]
        logits -= logits.max(axis=0)
        chances = np.exp(logits)
        totals = chances.sum(axis=0)
        loss = (np.log(totals) - (targets * logits).sum(axis=0)) @ shares
        slopes = (chances / totals - targets) * shares
        # A weak pull towards the class shares settles the offset of a class with no held-out row.
        pull = (values[1:] - np.log(priors)) * 0.1 / rows
        gradient = np.append(np.vdot(slopes, scores), slopes.sum(axis=1) + pull)
        return loss + 5 * rows * pull @ pull, gradient

    bounds = [(0, None)] + [(None, None)] * classes
    start = np.append(1.0, np.log(priors))
    found = minimize(objective, start, method="L-BFGS-B", jac=True, bounds=bounds).x
    return float(found[0]), found[1:]
