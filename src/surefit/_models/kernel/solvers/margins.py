"""Kernel machines under the hinge, tube and log losses, in the primal and in the dual."""

import warnings
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from surefit._models.distances import blocks
from surefit._models.kernel.kernels import Kernel
from surefit._utils.arrays import Floats, Ints

# The width over which the corner of a hinge is rounded.
CORNER = 0.25
# Features are held in single precision once they have more entries than this.
MOST_DOUBLE_ENTRIES = 1_000_000
MOST_NEWTON_STEPS = 60
MOST_GRADIENT_STEPS = 30
# LIBSVM cannot be told to stop, so its steps are limited, in proportion to the rows.
STEPS_PER_ROW = 200
FEWEST_STEPS = 50_000


# Convex losses of scores, with the derivatives that Newton's method needs.


@dataclass(frozen=True)
class LossExpansion:
    """A loss around some scores, row by row."""

    losses: Floats
    slopes: Floats
    # From a change in the scores to the change in the slopes.
    curve: Callable[[Floats], Floats]
    # The second derivative in each score alone.
    curvatures: Floats


Loss = Callable[[Floats], LossExpansion]


def indicators(y: Ints, classes: int) -> Floats:
    """A 0/1 column per class; with two classes, only the second's."""
    return np.asarray(y[:, np.newaxis] == np.arange(int(classes == 2), classes), np.float64)


def log_loss(targets: Floats) -> Loss:
    """For `indicators`. One score is a log-odds; several are logits."""

    def expand(scores: Floats) -> LossExpansion:
        top = scores.max(axis=1, keepdims=True)
        rest: Floats | float = 0.0
        if targets.shape[1] == 1:
            top = np.maximum(top, 0)
            rest = np.exp(-top)
        chances = np.exp(scores - top)
        total = chances.sum(axis=1, keepdims=True) + rest
        chances /= total
        return LossExpansion(
            (np.log(total) + top)[:, 0] - (targets * scores).sum(axis=1),
            chances - targets,
            lambda step: chances * (step - (chances * step).sum(axis=1, keepdims=True)),
            chances * (1 - chances),
        )

    return expand


def rounded_hinge(targets: Floats) -> Loss:
    """For `indicators`: each class against the rest."""
    signs = 2 * targets - 1
    return lambda scores: _ramp(1 - signs * scores, -signs)


def rounded_tube(targets: Floats, epsilon: float) -> Loss:
    """The absolute error beyond `epsilon`."""

    def expand(scores: Floats) -> LossExpansion:
        errors = scores - targets
        return _ramp(np.abs(errors) - epsilon, np.sign(errors))

    return expand


def _ramp(excess: Floats, direction: Floats) -> LossExpansion:
    bent = np.clip(excess, 0, CORNER)
    losses = bent * (excess - bent / 2) / CORNER
    curvatures = ((excess > 0) & (excess < CORNER)) / CORNER
    slopes = direction * bent / CORNER
    return LossExpansion(losses.sum(axis=1), slopes, lambda step: curvatures * step, curvatures)


# Kernel machines fitted as linear models of Nyström features.
#
# With every row as a landmark, the features reproduce the kernel and the fit is exact.


class KernelFeatures:
    """Features whose inner products approximate a kernel, uncorrelated so that fits are quick.

    Directions in which the kernel is negative, as tanh can be, are left out.
    """

    def __init__(self, kernel: Kernel, rows: Floats, landmarks: Floats) -> None:
        values, vectors = np.linalg.eigh(kernel.matrix(landmarks, landmarks))
        kept = values > 1e-10 * max(values[-1], 1e-100)
        values, vectors = values[kept], vectors[:, kept]
        precision = np.float32 if len(rows) * len(values) > MOST_DOUBLE_ENTRIES else np.float64
        # From coefficients of the features to those of the landmarks.
        self.mapping = vectors / np.sqrt(values)
        # The last column is for the intercept.
        self.matrix = np.ones((len(rows), len(values) + 1), precision)
        features = self.matrix[:, :-1]
        if rows is landmarks:
            features[:] = vectors * np.sqrt(values)
        else:
            measure = kernel.against(landmarks)
            sample = measure(rows[:: -(-len(rows) // (3 * len(landmarks)))]) @ self.mapping
            self.mapping = self.mapping @ np.linalg.eigh(sample.T @ sample)[1]
            for part in blocks(len(rows), len(landmarks) // 8):
                features[part] = measure(rows[part]) @ self.mapping
        # Centred features leave the intercept uncorrelated with them too.
        self.means = features.mean(axis=0, dtype=np.float64)
        features -= self.means.astype(precision)
        self.mean_squares = np.einsum("ij,ij->j", self.matrix, self.matrix) / len(rows)

    def scores(self, solution: Floats) -> Floats:
        return np.asarray(self.matrix @ solution.astype(self.matrix.dtype), np.float64)

    def pull_back(self, slopes: Floats) -> Floats:
        return np.asarray((slopes.T.astype(self.matrix.dtype) @ self.matrix).T, np.float64)

    def as_expansion(self, solution: Floats) -> tuple[Floats, Floats]:
        """The landmarks' coefficients, and the intercept."""
        return self.mapping @ solution[:-1], solution[-1] - self.means @ solution[:-1]


def penalised_path(
    features: KernelFeatures,
    loss: Loss,
    weights: Floats,
    outputs: int,
    penalties: Sequence[float],
    tolerance: float,
    should_stop: Callable[[], bool] = bool,
    most_passes: float = np.inf,
) -> Iterator[Floats]:
    """Minimisers of sum(weights * loss) + penalty |f|² / 2, each starting from the one before.

    A fit ends once Newton's method expects a relative gain below `tolerance`, or after about
    `most_passes` over the features.
    """
    solution: Floats = np.zeros((features.matrix.shape[1], outputs))
    for penalty in penalties:
        problem = _Problem(features, loss, weights[:, np.newaxis], penalty)
        solution = problem.minimise(solution, tolerance, most_passes, should_stop)
        yield solution


class _Problem:
    def __init__(self, features: KernelFeatures, loss: Loss, weights: Floats, penalty: float):
        self.features, self.loss, self.weights = features, loss, weights
        self.penalties = np.full((features.matrix.shape[1], 1), float(penalty))
        self.penalties[-1] = 0
        self.passes = 0

    def minimise(
        self,
        solution: Floats,
        tolerance: float,
        most_passes: float,
        should_stop: Callable[[], bool],
    ) -> Floats:
        tolerance = max(tolerance, 1e3 * float(np.finfo(self.features.matrix.dtype).eps) ** 2)
        scores = self.features.scores(solution)
        value, around = self._value(solution, scores)
        for _ in range(MOST_NEWTON_STEPS):
            gradient = self.features.pull_back(self.weights * around.slopes)
            gradient += self.penalties * solution
            step = self._newton_step(gradient, around, should_stop)
            gain, change = -np.vdot(gradient, step), self.features.scores(step)
            for size in 0.5 ** np.arange(30):
                tried, around = self._value(solution + size * step, scores + size * change)
                if tried <= value * (1 + 1e-13) - 1e-4 * size * gain:
                    break
            else:
                break
            solution, scores, value = solution + size * step, scores + size * change, tried
            if gain <= tolerance * value or self.passes >= most_passes or should_stop():
                break
        return solution

    def _value(self, solution: Floats, scores: Floats) -> tuple[float, LossExpansion]:
        around = self.loss(scores)
        penalty = np.vdot(solution, self.penalties * solution) / 2
        return float(self.weights[:, 0] @ around.losses + penalty), around

    def _newton_step(
        self, gradient: Floats, around: LossExpansion, should_stop: Callable[[], bool]
    ) -> Floats:
        """A rough solution of Newton's equations, by preconditioned conjugate gradients."""
        curvature = (self.weights * around.curvatures).sum(axis=0)
        # The intercept has no penalty, and a hinge may have no curvature.
        ridge = self.penalties + np.zeros_like(gradient)
        ridge[-1] = np.where(curvature > 0, 1e-9 * curvature, self.weights.sum())
        diagonal = self.features.mean_squares[:, np.newaxis] * curvature + ridge
        step, residual = np.zeros_like(gradient), -gradient
        direction = residual / diagonal
        size = first = np.vdot(residual, direction)
        for _ in range(MOST_GRADIENT_STEPS):
            if size <= 0.01 * first:
                break
            self.passes += 1
            bent = self.weights * around.curve(self.features.scores(direction))
            product = self.features.pull_back(bent) + ridge * direction
            length = size / np.vdot(direction, product)
            step, residual = step + length * direction, residual - length * product
            size, before = np.vdot(residual, residual / diagonal), size
            direction = residual / diagonal + size / before * direction
            if should_stop():
                break
        return step


# The exact support vector machine, solved by LIBSVM from a Gram matrix.


def solve_dual(
    gram: Floats, targets: Floats, weights: Floats, cost: float, epsilon: float | None
) -> tuple[Floats, float]:
    """Each row's signed multiplier, and the intercept.

    With `epsilon` it is a regression; without, `targets` are 0 or 1.
    """
    from sklearn import config_context
    from sklearn.exceptions import ConvergenceWarning
    from sklearn.svm import SVC, SVR

    multipliers = np.zeros(len(gram))
    if epsilon is None and np.ptp(targets) == 0:
        return multipliers, 2 * float(targets[0]) - 1
    steps = max(FEWEST_STEPS, STEPS_PER_ROW * len(gram))
    options = {"kernel": "precomputed", "C": cost, "max_iter": steps}
    machine = SVC(**options) if epsilon is None else SVR(epsilon=epsilon, **options)
    with warnings.catch_warnings(), config_context(assume_finite=True):
        warnings.simplefilter("ignore", ConvergenceWarning)
        machine.fit(gram, targets, sample_weight=weights)
    multipliers[machine.support_] = machine.dual_coef_[0]
    return multipliers, float(machine.intercept_[0])
