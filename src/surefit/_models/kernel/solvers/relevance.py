"""Learning how far to stretch each feature, so that a kernel's distances follow the target."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import scipy

from surefit._models.distances import ReferenceRows, blocks
from surefit._models.kernel.kernels import ManhattanKernel, RadialKernel
from surefit._models.kernel.solvers.ridge import cholesky
from surefit._utils.arrays import Floats

FIRST_NOISE = 0.03
NOISE_LIMITS = (1e-6, 100.0)
# The precision of a normal prior on each feature's log stretch, around that of them all.
SHRINKAGE = 0.5
GRADIENT_PENALTY = 0.01


def likeliest_noise(gram: Floats, targets: Floats, weights: Floats) -> float:
    """The noise, as a share of the signal's variance, that suits a kernel whose scales are set."""
    roots = np.sqrt(weights)
    values, vectors = np.linalg.eigh(gram * np.outer(roots, roots))
    noises = np.geomspace(*NOISE_LIMITS, 81) * (np.diag(gram).mean() or 1.0)
    variances = np.maximum(values, 0) + noises[:, np.newaxis]
    misfits = (np.square((roots * targets) @ vectors) / variances).sum(axis=1) + 1e-300
    return float(noises[np.argmin(len(gram) * np.log(misfits) + np.log(variances).sum(axis=1))])


@dataclass(frozen=True)
class RelevanceSample:
    """Rows already placed in the kernel's space; centred `targets`, a column per output."""

    kernel: RadialKernel | ManhattanKernel
    rows: Floats
    targets: Floats
    weights: Floats

    def evidence(self, log_noise: float, log_stretch: Floats) -> tuple[float, float, Floats]:
        """Minus the log marginal likelihood of a Gaussian process, and its two gradients.

        The noise is a share of the signal's variance, which takes its best value. Several outputs
        count as much as one. Constants are left out.
        """
        placed, noise = self.rows * np.exp(log_stretch), np.exp(log_noise) / self.weights
        gram, steepness = self._gram(placed)
        factor = cholesky(gram, noise)
        if factor is None:
            return np.inf, 0.0, np.zeros_like(log_stretch)
        coefficients = scipy.linalg.cho_solve((factor, True), self.targets, check_finite=False)
        misfit = np.vdot(coefficients, self.targets) + 1e-300
        value = len(placed) / 2 * np.log(misfit) + np.log(np.diag(factor)).sum()
        # Twice the derivative in the covariance matrix, on and below the diagonal.
        pulls = scipy.linalg.lapack.dpotri(factor, lower=True, overwrite_c=True)[0]
        pulls -= ((len(placed) / misfit * coefficients) @ coefficients.T).T
        by_noise = np.diag(pulls) @ noise / 2
        return (
            float(value),
            float(by_noise),
            -self._distance_sums(np.triu(pulls.T, 1) * steepness, placed),
        )

    def likeliest(
        self, steps: int, per_feature: bool = True, should_stop: Callable[[], bool] = bool
    ) -> tuple[Floats, float]:
        """The stretch of each feature, and the noise, that make the targets likeliest."""
        width = self.rows.shape[1]

        def objective(values: Floats) -> tuple[float, Floats]:
            own = values[2:]
            value, by_noise, by_stretch = self.evidence(values[0], values[1] + own)
            gradient = np.concatenate([[by_noise, by_stretch.sum()], by_stretch + SHRINKAGE * own])
            return value - level + SHRINKAGE / 2 * (own @ own), gradient

        def watch(intermediate_result: object) -> None:
            if should_stop():
                raise StopIteration

        # Takes out what the target's unit adds, so that the stopping rule does not depend on it.
        level = len(self.rows) / 2 * np.log(np.vdot(self.targets, self.targets) + 1e-300)
        start = np.append(np.log(FIRST_NOISE), np.zeros(width + 1))
        reach = 6.0 if per_feature else 0.0
        bounds = [np.log(NOISE_LIMITS), (-4, 4), *[(-reach, reach)] * width]
        limits = {"maxfun": steps, "maxiter": steps, "ftol": 1e-5}
        found = scipy.optimize.minimize(
            objective,
            start,
            jac=True,
            method="L-BFGS-B",
            bounds=bounds,
            options=limits,
            callback=watch,
        ).x
        return np.exp(found[1] + found[2:]), float(np.exp(found[0]))

    def gradient_products(self) -> Floats:
        """The sum over rows and outputs of g g', for the gradient g of a kernel ridge fit.

        This is the step of the recursive feature machine (Radhakrishnan and others, 2024).
        """
        rows = self.rows.astype(np.float32)
        gram, steepness = self._gram(rows)
        factor = cholesky(gram, GRADIENT_PENALTY * self.weights.max() / self.weights)
        products = np.zeros((rows.shape[1], rows.shape[1]))
        if factor is None:
            return products
        targets = (self.targets / (np.abs(self.targets).max() + 1e-300)).astype(np.float32)
        coefficients = scipy.linalg.cho_solve((factor, True), targets, check_finite=False)
        for gradients in self._gradients(rows, steepness, coefficients):
            products += gradients.T @ (self.weights[:, np.newaxis] * gradients)
        return products

    def _gram(self, rows: Floats) -> tuple[Floats, Floats]:
        """The kernel's values and its steepness."""
        if isinstance(self.kernel, ManhattanKernel):
            gram = self.kernel.matrix(rows, rows)
            return gram, self.kernel.gamma * gram
        reference = ReferenceRows(rows)
        gram, steepness = np.empty((2, len(rows), len(rows)), rows.dtype)
        for part in blocks(len(rows), 8 * len(rows)):
            squares = reference.squares(rows[part])
            gram[part] = self.kernel.of_squares(squares.copy())
            steepness[part] = self.kernel.steepness(squares, gram[part])
        return gram, steepness

    def _distance_sums(self, pairs: Floats, rows: Floats) -> Floats:
        """For each feature, its part of every pair's distance, weighted by the upper `pairs`."""
        if isinstance(self.kernel, RadialKernel):
            totals = pairs.sum(axis=0) + pairs.sum(axis=1)
            return np.asarray(totals @ np.square(rows) - 2 * (rows * (pairs @ rows)).sum(axis=0))
        columns, sums = np.ascontiguousarray(rows.T, np.float32), np.zeros(rows.shape[1])
        for part in blocks(len(rows), rows.size // 2, fewest=1):
            gaps = columns[:, part, np.newaxis] - columns[:, np.newaxis, part.start :]
            weights = pairs[part, part.start :].astype(np.float32).ravel()
            sums += np.abs(gaps, out=gaps).reshape(len(columns), -1) @ weights
        return sums

    def _gradients(self, rows: Floats, steepness: Floats, coefficients: Floats) -> list[Floats]:
        """For each output, the fit's gradient at each row."""
        if isinstance(self.kernel, RadialKernel):
            levels = steepness @ coefficients
            return [
                steepness @ (rows * coefficients[:, [k]]) - rows * levels[:, [k]]
                for k in range(coefficients.shape[1])
            ]
        gradients = np.empty((*rows.shape, coefficients.shape[1]), rows.dtype)
        for part in blocks(len(rows), 4 * len(rows)):
            for j, column in enumerate(np.ascontiguousarray(rows.T)):
                sides = np.sign(column - column[part, np.newaxis])
                gradients[part, j] = (sides * steepness[part]) @ coefficients
        return list(gradients.transpose(2, 0, 1))
