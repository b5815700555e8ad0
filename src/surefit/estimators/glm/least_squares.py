"""Ridge regression at every penalty from one decomposition."""

from collections.abc import Iterator, Sequence

import numpy as np

from surefit.arrays import Floats, Matrix
from surefit.estimators.glm.design import Solution, dense, row_blocks, scatter
from surefit.predictors.linear import Linear

# Eigenvalues below this share of the largest are rounding error.
NOISE = 1e-13


class RowSpace:
    """The rows of a wide matrix in at most as many coordinates as there are rows.

    A ridge solution lies in the span of the centred rows, and a rotation leaves its penalty as it
    is, so any ridge problem can be solved here and lifted back.
    """

    @staticmethod
    def is_worthwhile(x: Matrix) -> bool:
        rows, width = x.shape
        return bool(rows < width and rows <= (1000 if isinstance(x, np.ndarray) else 200))

    def __init__(self, x: Matrix, shares: Floats) -> None:
        self.x, self.shares, self.center = x, shares, shares @ x
        products = dense(x @ x.T)
        means = products @ shares
        noise = NOISE * np.trace(products)
        spectrum, axes = np.linalg.eigh(products - means - means[:, np.newaxis] + means @ shares)
        kept = spectrum > noise
        lengths = np.sqrt(spectrum[kept])
        self.coordinates: Floats = np.ascontiguousarray(axes[:, kept] * lengths)
        self._to_rows = axes[:, kept] / lengths

    def lift_weights(self, weights: Floats) -> Floats:
        of_rows = self._to_rows @ weights
        lifted: Floats = self.x.T @ (of_rows - np.outer(self.shares, of_rows.sum(axis=0)))
        return lifted

    def lift(self, linear: Linear) -> Linear:
        weights = self.lift_weights(linear.weights)
        return Linear(weights, linear.intercept - self.center @ weights, linear.link)


class LeastSquares:
    """Minimises sum(shares * residual^2) + penalty * |weights|^2, where `shares` sum to 1."""

    @staticmethod
    def can_decompose(x: Matrix) -> bool:
        return bool(min(x.shape) <= (2500 if isinstance(x, np.ndarray) else 600))

    def __init__(self, x: Matrix, y: Floats, shares: Floats, least_penalty: float) -> None:
        self.space = RowSpace(x, shares) if x.shape[0] < x.shape[1] else None
        self.x = x if self.space is None else self.space.coordinates
        self.y, self.shares = y, shares
        self.center, self.mean = shares @ self.x, float(shares @ y)
        spectrum, axes = np.linalg.eigh(scatter(self.x, shares, self.center))
        largest = spectrum.max(initial=0.0)
        if (
            isinstance(self.x, np.ndarray)
            and spectrum.min(initial=1) + least_penalty < 1e-9 * largest
        ):
            self.spectrum, self.axes, self.pull = self._without_squaring()
            return
        kept = spectrum > NOISE * max(largest, self.center @ self.center * 1e-3)
        self.spectrum, self.axes = spectrum[kept], axes[:, kept]
        self.pull = (shares * (y - self.mean)) @ self.x @ self.axes

    def _without_squaring(self) -> tuple[Floats, Floats, Floats]:
        """By QR, which keeps the digits that a nearly singular scatter matrix has lost."""
        width = self.x.shape[1]
        triangle = np.zeros((0, width + 1))
        for block in row_blocks(len(self.y), width // 8):
            part = np.column_stack([self.x[block] - self.center, self.y[block] - self.mean])
            part *= np.sqrt(self.shares[block, np.newaxis])
            triangle = np.asarray(np.linalg.qr(np.vstack([triangle, part]), mode="r"))
        left, lengths, right = np.linalg.svd(triangle[:, :-1], full_matrices=False)
        kept = lengths > 1e-11 * max(lengths[0], np.abs(self.center).max())
        return lengths[kept] ** 2, right[kept].T, (lengths * (triangle[:, -1] @ left))[kept]

    def _inverses(self, penalties: Sequence[float]) -> Floats:
        inverses: Floats = 1 / np.add.outer(self.spectrum, penalties)
        return inverses

    def path(self, penalties: Sequence[float]) -> Iterator[Solution]:
        inverses = self._inverses(penalties)
        weights = self.axes @ (self.pull[:, np.newaxis] * inverses)
        every = Linear(weights, self.mean - self.center @ weights)
        if self.space is not None:
            every = self.space.lift(every)
        for point, freedom in enumerate((1 + self.spectrum @ inverses).tolist()):
            one = slice(point, point + 1)
            yield Solution(
                Linear(every.weights[:, one].copy(), every.intercept[one].copy()), freedom
            )

    def leave_one_out(self, penalties: Sequence[float]) -> Floats | None:
        """Each row's prediction (penalties, rows) by the fit that gives it no weight.

        None if some row alone decides a coefficient, so that the hat matrix cannot tell.
        """
        inverses = self._inverses(penalties)
        predictions = np.empty((len(penalties), len(self.y)))
        for block in row_blocks(*self.x.shape):
            rotated = (dense(self.x[block]) - self.center) @ self.axes
            residuals = self.y[block] - self.mean - (rotated * self.pull @ inverses).T
            slack = 1 - self.shares[block] * (1 + rotated**2 @ inverses).T
            if slack.min() < 1e-11:
                return None
            predictions[:, block] = self.y[block] - residuals / slack
        return predictions
