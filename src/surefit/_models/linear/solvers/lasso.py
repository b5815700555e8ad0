"""Any smooth loss plus l1 * |weights|_1 + l2 * |weights|^2, along a path of falling penalties.

Proximal Newton steps on a growing set of weights, each solved by scikit-learn's coordinate descent.
"""

import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import numpy as np
from sklearn import config_context
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import ElasticNet, enet_path

from surefit._models.linear.solvers.losses import Loss
from surefit._models.linear.solvers.newton import (
    Expired,
    Hessian,
    Iterate,
    Solution,
    exact_hessian,
    weighted_squares,
    with_short_indices,
)
from surefit._models.linear.solvers.ridge import FINE_TOLERANCE, PATH_TOLERANCE, ridge_path
from surefit._utils.arrays import Floats, Ints, Matrix

MOST_STEPS = 200
# With no more weights than this, choosing among them costs more than carrying them all.
FEW_WEIGHTS = 64
# With more than this, passes over the rows cost less than a Hessian: for dense and sparse features.
MANY_WEIGHTS = 1500
MANY_SPARSE_WEIGHTS = 500
# The Hessian is kept for as long as each step promises at most this share of the one before.
GOOD_PROGRESS = 0.2


def lasso_path(
    x: Matrix, loss: Loss, penalties: Sequence[tuple[float, float]], *, expired: Expired = bool
) -> Iterator[Solution]:
    """A solution per pair (l1, l2)."""
    solver = _ProximalNewton(x, loss)
    tolerance = PATH_TOLERANCE if len(penalties) > 1 else FINE_TOLERANCE
    for l1, l2 in penalties:
        if l1 == 0:
            yield from ridge_path(x, loss, [l2], expired=expired)
        else:
            converged = solver.minimise(l1, l2, tolerance, expired)
            yield Solution(solver.at.linear(), solver.dof(l2), converged)


class _ProximalNewton:
    def __init__(self, x: Matrix, loss: Loss) -> None:
        self.at = Iterate(x, loss)
        weights = loss.outputs * x.shape[1]
        self.cells: Ints = np.arange(weights if weights <= FEW_WEIGHTS else 0)
        self.hessian: Hessian | None = None

    def minimise(self, l1: float, l2: float, tolerance: float, expired: Expired) -> bool:
        def cost(weights: Floats) -> float:
            return l1 * float(np.abs(weights).sum()) + l2 * float(np.vdot(weights, weights))

        at, last_promised = self.at, np.inf
        for _ in range(MOST_STEPS):
            all_admitted = self._admit_violators(l1)
            if not len(self.cells) or at.null_value == 0:
                return True
            is_fresh = self.hessian is None or at.loss.constant_curvature
            step = self._step(l1, l2, tolerance)
            gain = cost(at.theta[:, :-1]) - cost((at.theta + step)[:, :-1])
            promised = gain - float(np.vdot(step, at.gradient))
            if all_admitted and at.is_negligible(promised / 2, tolerance):
                return True
            length = at.advance(step, promised, cost)
            if length == 0 and is_fresh:
                return True
            if expired():
                return False
            is_slow = length < 1 or promised > GOOD_PROGRESS * last_promised
            if is_slow and not at.loss.constant_curvature:
                self.hessian = None
            last_promised = promised
        return False

    def _admit_violators(self, l1: float) -> bool:
        """Bring in the weights whose gradient exceeds the penalty; say if all found room."""
        pulls = np.abs(self.at.gradient[:, :-1]).ravel()
        outside = pulls > l1 * (1 + 1e-9)
        outside[self.cells] = False
        if not outside.any():
            return True
        is_active = self.at.theta[:, :-1].ravel() != 0
        # Those that nearly qualify come too, since each change of the set costs a new Hessian.
        wanted = np.flatnonzero(~is_active & (pulls > 0.7 * l1))
        room = max(FEW_WEIGHTS, int(is_active.sum()) // 2)
        admitted = wanted[np.argsort(-pulls[wanted], kind="stable")[:room]]
        self.cells, self.hessian = np.union1d(np.flatnonzero(is_active), admitted), None
        outside[self.cells] = False
        return not outside.any()

    def _step(self, l1: float, l2: float, tolerance: float) -> Floats:
        at = self.at
        slack = 100 * tolerance * (at.value + 1e-3 * at.null_value)
        if len(self.cells) > (
            MANY_WEIGHTS if isinstance(at.x, np.ndarray) else MANY_SPARSE_WEIGHTS
        ):
            return _step_by_rows(at, self.cells, (l1, l2), slack)
        if self.hessian is None:
            self.hessian = exact_hessian(at.x, at.loss, at.scores, self.cells)
        places = np.divmod(self.cells, at.x.shape[1])
        of_intercepts = at.gradient[:, -1]
        gradient = at.gradient[places] - of_intercepts @ self.hessian.drag
        step = np.zeros_like(at.theta)
        step[places] = _quadratic_step(
            self.hessian.reduced, gradient, at.theta[places], (l1, l2), at.null_value, slack
        )
        step[:, -1] = -self.hessian.intercept_inverse @ of_intercepts
        step[:, -1] -= self.hessian.drag @ step[places]
        return step

    def dof(self, l2: float) -> float:
        """The non-zero weights, each counted by how little the ridge term shrinks it."""
        at = self.at
        counts: Floats = np.count_nonzero(at.theta[:, :-1], axis=0).astype(float)
        if l2:
            curvatures = weighted_squares(at.x, at.loss.curvature(at.scores).mean(axis=0))
            counts *= curvatures / (curvatures + 2 * l2)
        return float(counts.sum()) + max(at.loss.outputs - 1, 1)


@contextmanager
def _inexact_solves() -> Iterator[None]:
    """A step need not be solved to the end, since the next one carries on from it."""
    with warnings.catch_warnings(), config_context(skip_parameter_validation=True):
        warnings.simplefilter("ignore", ConvergenceWarning)
        yield


def _step_by_rows(at: Iterate, cells: Ints, penalties: tuple[float, float], slack: float) -> Floats:
    """A weighted least-squares lasso for each score, as if the others stayed where they are."""
    l1, l2 = penalties
    owners, features = np.divmod(cells, at.x.shape[1])
    # The floor keeps the working target of a badly fitted row within reach.
    slopes = at.loss.evaluate(at.scores)[1]
    curvatures = at.loss.curvature(at.scores)
    if not at.loss.constant_curvature:
        curvatures = np.maximum(curvatures, 0.1 * np.abs(slopes) + 1e-8 * at.loss.shares)
    step = np.zeros_like(at.theta)
    for owner, curvature in enumerate(curvatures):
        own, total = features[owners == owner], curvature.sum()
        step[owner, -1] = -at.gradient[owner, -1] / total
        if not len(own):
            continue
        target = at.scores[owner] - slopes[owner] / curvature
        model = ElasticNet((l1 + 2 * l2) / total, l1_ratio=l1 / (l1 + 2 * l2), warm_start=True)
        model.set_params(max_iter=20, tol=slack / (curvature @ target**2))
        model.coef_ = at.theta[owner, own]
        with _inexact_solves():
            model.fit(with_short_indices(at.x[:, own]), target, curvature)
        step[owner, own] = model.coef_ - at.theta[owner, own]
        step[owner, -1] = model.intercept_ - at.theta[owner, -1]
    return step


def _quadratic_step(
    hessian: Floats,
    gradient: Floats,
    weights: Floats,
    penalties: tuple[float, float],
    unit: float,
    slack: float,
) -> Floats:
    """The step that minimises a quadratic model plus the penalties, to within `slack`."""
    l1, l2 = penalties
    linear = hessian @ weights - gradient
    # scikit-learn reads this as a least-squares problem, of which it needs only the Gram matrix
    # and the target's length. Too long a target merely makes its duality gap cautious.
    squared_length = float(weights @ hessian @ weights + 2 * abs(gradient @ weights) + 20 * unit)
    with _inexact_solves():
        _, found, _ = enet_path(
            np.zeros((1, len(weights)), order="F"),
            np.array([np.sqrt(squared_length)]),
            l1_ratio=l1 / (l1 + 2 * l2),
            alphas=np.array([l1 + 2 * l2]),
            precompute=np.ascontiguousarray(hessian),
            Xy=linear,
            coef_init=weights.copy(),
            check_input=False,
            tol=slack / squared_length,
            max_iter=int(np.clip(3e7 / len(weights) ** 2, 30, 1000)),
        )
    step: Floats = found[:, 0] - weights
    return step
