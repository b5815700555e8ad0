"""Any smooth loss plus penalty * |weights|^2, along a path of falling penalties."""

from collections import deque
from collections.abc import Iterator, Sequence

import numpy as np

from surefit.arrays import Floats, Ints, Matrix
from surefit.estimators.glm.curvature import Preconditioner
from surefit.estimators.glm.descent import Descent
from surefit.estimators.glm.design import Expired, Solution, gradient_of, scores_of
from surefit.estimators.glm.least_squares import LeastSquares, RowSpace
from surefit.estimators.glm.losses import Loss, Squared
from surefit.predictors.linear import Linear

# How far the objective may stay above its minimum, as a share of the loss. The first is far below
# what validation can tell apart; the second is for a lone fit, whose coefficients may be quoted.
PATH_TOLERANCE = 1e-6
FINE_TOLERANCE = 1e-13
# For a path without an exact Hessian, where each further digit would double the time.
ROUGH_TOLERANCE = 1e-4
MOST_STEPS = 500
REMEMBERED_STEPS = 8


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
            yield Solution(space.lift(inner.linear), inner.freedom, inner.converged)
    else:
        yield from _warm_path(x, loss, penalties, expired, tolerance)


def _warm_path(
    x: Matrix, loss: Loss, penalties: Sequence[float], expired: Expired, tolerance: float | None
) -> Iterator[Solution]:
    solver = _QuasiNewton(x, loss)
    along_path = PATH_TOLERANCE if solver.preconditioner.is_exact else ROUGH_TOLERANCE
    for penalty in penalties:
        usual = along_path if len(penalties) > 1 and penalty else FINE_TOLERANCE
        converged = solver.minimise(penalty, tolerance or usual, expired)
        yield Solution(solver.at.linear(), solver.preconditioner.freedom(penalty), converged)


class _QuasiNewton:
    """L-BFGS on top of a recent Hessian, both carried from one penalty to the next.

    The Hessian is rebuilt whenever the steps since the last one have cost as much as building it.
    That makes it Newton's method on narrow tables, and plain L-BFGS on very wide ones.
    """

    def __init__(self, x: Matrix, loss: Loss) -> None:
        self.at = Descent(x, loss)
        self.preconditioner = Preconditioner(x, loss, self.at.scores)
        self.age = 0
        # Steps, and the changes that they made to the gradient of the loss alone.
        self.history: deque[tuple[Floats, Floats]] = deque(maxlen=REMEMBERED_STEPS)

    def minimise(self, penalty: float, tolerance: float, expired: Expired) -> bool:
        at = self.at
        pairs = deque((_pair(*past, penalty) for past in self.history), maxlen=REMEMBERED_STEPS)
        for _ in range(MOST_STEPS):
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
        self.preconditioner = Preconditioner(self.at.x, self.at.loss, self.at.scores)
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
    from scipy.optimize import Bounds, minimize

    start = Descent(x, loss)
    theta, unit = start.theta, start.null_value or 1.0
    # Squared error has the target's scale; in these units the solver's tolerances suit any.
    size = np.sqrt(unit)
    all_signs = np.tile(np.append(signs, 0), loss.outputs)
    bounds = Bounds(np.where(all_signs > 0, 0, -np.inf), np.where(all_signs < 0, 0, np.inf))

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
        found = minimize(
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
        freedom = Preconditioner(x[:, free], loss, scores_of(x, theta)).freedom(penalty)
        linear = Linear(theta[:, :-1].T.copy(), theta[:, -1].copy(), loss.link)
        yield Solution(linear, freedom, found.success)
