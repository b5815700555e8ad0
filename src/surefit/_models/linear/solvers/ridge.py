"""Any smooth loss plus penalty * |weights|^2, along a path of falling penalties."""

from collections import deque
from collections.abc import Iterator, Sequence

import numpy as np
import scipy

from surefit._models.linear.predictors import Linear
from surefit._models.linear.solvers.losses import Loss, Squared
from surefit._models.linear.solvers.newton import (
    Expired,
    Iterate,
    Preconditioner,
    Solution,
    dense,
    gradient_of,
    row_blocks,
    scatter,
    scores_of,
)
from surefit._utils.arrays import Floats, Ints, Matrix

# Eigenvalues below this share of the largest are rounding error.
NOISE = 1e-13
# How far the objective may stay above its minimum, as a share of the loss. The first is far below
# what validation can tell apart; the second is for a lone fit, whose coefficients may be quoted.
PATH_TOLERANCE = 1e-6
FINE_TOLERANCE = 1e-13
# For a path without an exact Hessian, where each further digit would double the time.
ROUGH_TOLERANCE = 1e-4
MOST_STEPS = 500
REMEMBERED_STEPS = 8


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
        for point, dof in enumerate((1 + self.spectrum @ inverses).tolist()):
            one = slice(point, point + 1)
            yield Solution(Linear(every.weights[:, one].copy(), every.intercept[one].copy()), dof)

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


def ridge_path(
    x: Matrix,
    loss: Loss,
    penalties: Sequence[float],
    *,
    signs: Ints | None = None,
    expired: Expired = bool,
    tolerance: float | None = None,
) -> Iterator[Solution]:
    """A solution per penalty. `signs` holds 1, -1 or 0 for the sign that each weight must have."""
    if signs is not None and signs.any():
        yield from _signed_path(x, loss, penalties, signs, expired)
    elif isinstance(loss, Squared) and LeastSquares.can_decompose(x):
        yield from LeastSquares(x, loss.y, loss.shares, min(penalties)).path(penalties)
    elif RowSpace.is_worthwhile(x):
        space = RowSpace(x, loss.shares)
        for inner in _warm_path(space.coordinates, loss, penalties, expired, tolerance):
            yield Solution(space.lift(inner.linear), inner.dof, inner.converged)
    else:
        yield from _warm_path(x, loss, penalties, expired, tolerance)


def _warm_path(
    x: Matrix, loss: Loss, penalties: Sequence[float], expired: Expired, tolerance: float | None
) -> Iterator[Solution]:
    solver = QuasiNewton(x, loss)
    along_path = PATH_TOLERANCE if solver.preconditioner.is_exact else ROUGH_TOLERANCE
    for penalty in penalties:
        usual = along_path if len(penalties) > 1 and penalty else FINE_TOLERANCE
        converged = solver.minimise(penalty, tolerance or usual, expired)
        yield Solution(solver.at.linear(), solver.preconditioner.dof(penalty), converged)


class QuasiNewton:
    """L-BFGS on top of a recent Hessian, both carried from one penalty to the next.

    The Hessian is rebuilt whenever the steps since the last one have cost as much as building it.
    That makes it Newton's method on narrow tables, and plain L-BFGS on very wide ones.
    """

    def __init__(self, x: Matrix, loss: Loss, variances: Floats | None = None) -> None:
        self.at, self.variances = Iterate(x, loss), variances
        self._rebuild()
        # Steps, and the changes that they made to the gradient of the loss alone.
        self.history: deque[tuple[Floats, Floats]] = deque(maxlen=REMEMBERED_STEPS)

    def minimise(
        self, penalty: float, tolerance: float, expired: Expired, most_steps: int = MOST_STEPS
    ) -> bool:
        """Whether it converged."""
        at = self.at
        pairs = deque((_pair(*past, penalty) for past in self.history), maxlen=REMEMBERED_STEPS)
        for _ in range(most_steps):
            gradient = _with_penalty(at.gradient, at.theta, penalty)
            step = -self._solve(gradient, pairs, penalty)
            promised = -float(np.vdot(step, gradient))
            if at.is_negligible(promised / 2, tolerance):
                return True
            earlier = at.gradient
            length = at.advance(step, promised, lambda w: penalty * float(np.vdot(w, w)))
            if length == 0 and self.age == 0:
                return True
            if expired():
                return False
            self.age += 1
            # Without a penalty, the curvature can fade too fast for an old Hessian to follow.
            if length == 0 or self.age >= self.preconditioner.price / (1 if penalty else 5):
                self._rebuild()
                if length == 0 or self.preconditioner.is_exact:
                    self.history.clear()
                    pairs.clear()
                    continue
            self.history.append((length * step, at.gradient - earlier))
            pairs.append(_pair(*self.history[-1], penalty))
        return False

    def _rebuild(self) -> None:
        at = self.at
        self.preconditioner = Preconditioner(at.x, at.loss, at.scores, self.variances)
        self.age = 0

    def _solve(
        self, gradient: Floats, pairs: Sequence[tuple[Floats, Floats, float]], penalty: float
    ) -> Floats:
        """The two-loop recursion."""
        rest, shares = gradient.copy(), []
        for step, change, inverse in reversed(pairs):
            shares.append(inverse * np.vdot(step, rest))
            rest -= shares[-1] * change
        solved = self.preconditioner.solve(rest, penalty)
        if pairs and not self.preconditioner.is_exact and pairs[-1][2]:
            _, change, inverse = pairs[-1]
            solved /= inverse * np.vdot(change, self.preconditioner.solve(change, penalty))
        for (step, change, inverse), share in zip(pairs, reversed(shares), strict=True):
            solved += (share - inverse * np.vdot(change, solved)) * step
        return solved


def _with_penalty(gradient: Floats, theta: Floats, penalty: float) -> Floats:
    total = gradient + 2 * penalty * theta
    total[:, -1] = gradient[:, -1]
    return total


def _pair(step: Floats, change: Floats, penalty: float) -> tuple[Floats, Floats, float]:
    change = _with_penalty(change, step, penalty)
    product = float(np.vdot(step, change))
    return step, change, 1 / product if product > 1e-100 else 0.0


def _signed_path(
    x: Matrix, loss: Loss, penalties: Sequence[float], signs: Ints, expired: Expired
) -> Iterator[Solution]:
    start = Iterate(x, loss)
    theta, unit = start.theta, start.null_value or 1.0
    # Squared error has the target's scale; in these units the solver's tolerances suit any.
    size = np.sqrt(unit)
    all_signs = np.tile(np.append(signs, 0), loss.outputs)
    bounds = scipy.optimize.Bounds(
        np.where(all_signs > 0, 0, -np.inf), np.where(all_signs < 0, 0, np.inf)
    )

    def objective(flat: Floats, penalty: float) -> tuple[float, Floats]:
        trial = size * flat.reshape(theta.shape)
        value, slopes = loss.evaluate(scores_of(x, trial))
        gradient = _with_penalty(gradient_of(x, slopes), trial, penalty)
        return (value + penalty * np.sum(trial[:, :-1] ** 2)) / unit, gradient.ravel() / size

    def watch_clock(_: Floats) -> None:
        if expired():
            raise StopIteration

    for penalty in penalties:
        precision = 1e-9 if len(penalties) > 1 and penalty else 1e-15
        options = {"ftol": precision, "gtol": 1e-9, "maxiter": 4 * MOST_STEPS}
        found = scipy.optimize.minimize(
            objective,
            theta.ravel() / size,
            (penalty,),
            "L-BFGS-B",
            jac=True,
            bounds=bounds,
            callback=watch_clock,
            options=options,
        )
        theta = size * found.x.reshape(theta.shape)
        free = np.flatnonzero(theta[:, :-1].any(axis=0))
        dof = Preconditioner(x[:, free], loss, scores_of(x, theta)).dof(penalty)
        linear = Linear(theta[:, :-1].T.copy(), theta[:, -1].copy(), loss.link)
        yield Solution(linear, dof, found.success)
