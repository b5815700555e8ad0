"""Kernel machines under the hinge, tube and log losses: on landmarks, or exactly in the dual."""

import warnings
from collections.abc import Iterator, Sequence

import numpy as np

from surefit._models.distances import blocks
from surefit._models.kernel.kernels import Kernel
from surefit._models.linear.solvers.losses import Loss
from surefit._models.linear.solvers.newton import Expired
from surefit._models.linear.solvers.ridge import QuasiNewton
from surefit._utils.arrays import Floats

# Features are held in single precision once they have more entries than this.
MOST_DOUBLE_ENTRIES = 1_000_000
# LIBSVM cannot be told to stop, so its steps are limited, in proportion to the rows.
STEPS_PER_ROW = 200
FEWEST_STEPS = 50_000


class NystromFeatures:
    """Features whose inner products approximate a kernel, uncorrelated so that fits are quick.

    Where `rows` is `landmarks`, they reproduce it. Directions in which the kernel is negative, as
    tanh can be, are left out.
    """

    def __init__(self, kernel: Kernel, rows: Floats, landmarks: Floats) -> None:
        values, vectors = np.linalg.eigh(kernel.matrix(landmarks, landmarks))
        kept = values > 1e-10 * max(values[-1], 1e-100)
        values, vectors = values[kept], vectors[:, kept]
        precision = np.float32 if len(rows) * len(values) > MOST_DOUBLE_ENTRIES else np.float64
        # From coefficients of the features to those of the landmarks.
        self.mapping = vectors / np.sqrt(values)
        self.matrix = np.empty((len(rows), len(values)), precision)
        if rows is landmarks:
            self.matrix[:] = vectors * np.sqrt(values)
        else:
            measure = kernel.against(landmarks)
            sample = measure(rows[:: -(-len(rows) // (3 * len(landmarks)))]) @ self.mapping
            self.mapping = self.mapping @ np.linalg.eigh(sample.T @ sample)[1]
            for part in blocks(len(rows), len(landmarks) // 8):
                self.matrix[part] = measure(rows[part]) @ self.mapping
        # Centred features leave the intercept uncorrelated with them too.
        self.means = self.matrix.mean(axis=0, dtype=np.float64)
        self.matrix -= self.means.astype(precision)

    def path(
        self,
        loss: Loss,
        costs: Sequence[float],
        tolerance: float,
        most_steps: int,
        expired: Expired = bool,
    ) -> Iterator[tuple[Floats, Floats]]:
        """The landmarks' coefficients and the intercept of f, minimising cost * loss + |f|² / 2."""
        variances = np.einsum("ij,ij->j", self.matrix, self.matrix).astype(float) / len(self.matrix)
        solver = QuasiNewton(self.matrix, loss, variances)
        tolerance = max(tolerance, 1e3 * float(np.finfo(self.matrix.dtype).eps) ** 2)
        for cost in costs:
            solver.minimise(1 / (2 * cost), tolerance, expired, most_steps)
            fit = solver.at.linear()
            yield self.mapping @ fit.weights, fit.intercept - self.means @ fit.weights


def solve_dual(
    gram: Floats, targets: Floats, weights: Floats, cost: float, epsilon: float | None
) -> tuple[Floats, float]:
    """Each row's signed multiplier, and the intercept, from LIBSVM.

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
