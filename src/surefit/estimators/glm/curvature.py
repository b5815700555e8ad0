"""The Hessian of a loss in the weights, exact or approximate, with the intercepts solved out."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from surefit.arrays import Floats, Ints, Matrix
from surefit.estimators.glm.design import dense, row_blocks, scatter, weighted_squares
from surefit.estimators.glm.losses import Loss, Multinomial

# Keeps a Hessian invertible once every row is fitted perfectly.
LEAST_CURVATURE = 1e-12


@dataclass(frozen=True)
class Hessian:
    """A quadratic model in which the intercepts always take their best values.

    A step d in the weights costs d' `reduced` d / 2, and moves the intercepts by -`drag` d.
    A one-dimensional `reduced` is a diagonal.
    """

    reduced: Floats
    drag: Floats
    intercept_inverse: Floats


def single_hessian(x: Matrix, curvature: Floats, *, diagonal: bool = False) -> Hessian:
    """For one score, whose second derivative in each row is `curvature`."""
    curvature = curvature + LEAST_CURVATURE / len(curvature)
    total = curvature.sum()
    center = curvature @ x / total
    if diagonal:
        reduced = np.maximum(weighted_squares(x, curvature) - total * center**2, 0)
    else:
        reduced = scatter(x, curvature, center)
    return Hessian(reduced, center[np.newaxis], np.array([[1 / total]]))


def exact_hessian(x: Matrix, loss: Loss, scores: Floats, cells: Ints | None = None) -> Hessian:
    """In the weights at `cells`: sorted positions in the flattened (outputs, features) array."""
    if not isinstance(loss, Multinomial):
        return single_hessian(x if cells is None else x[:, cells], loss.curvature(scores)[0])
    if cells is None:
        cells = np.arange(loss.outputs * x.shape[1])
    owners, features = np.divmod(cells, x.shape[1])
    chances = loss.probabilities(scores)
    roots = np.sqrt(loss.shares)
    groups = [features[owners == owner] for owner in range(loss.outputs)]
    weights, mixed = _multinomial_blocks(x, chances, roots, groups)
    rooted = chances * roots
    intercepts = np.diag(chances @ loss.shares) - rooted @ rooted.T
    # Adding one number to every intercept changes nothing, so this block is singular.
    inverse = np.linalg.pinv(intercepts, rcond=1e-10, hermitian=True)
    drag = inverse @ mixed
    return Hessian(weights - mixed.T @ drag, drag, inverse)


def _multinomial_blocks(
    x: Matrix, chances: Floats, roots: Floats, groups: list[Ints]
) -> tuple[Floats, Floats]:
    """The Hessian among the weights, and between the intercepts and the weights."""
    ends = np.cumsum([0, *map(len, groups)])
    weights, mixed = np.zeros((ends[-1], ends[-1])), np.zeros((len(groups), ends[-1]))
    is_dense = isinstance(x, np.ndarray)
    for block in row_blocks(x.shape[0], ends[-1] // 4) if is_dense else [slice(None)]:
        root, chance = roots[block], chances[:, block]
        by_feature = np.multiply(x[block].T, root, order="C") if is_dense else (x.T * root).tocsr()
        parts = []
        for owner, features in enumerate(groups):
            own, chosen = slice(ends[owner], ends[owner + 1]), by_feature[features]
            parts.append(chosen * chance[owner])
            weights[own, own] += dense(parts[-1] @ chosen.T)
            mixed[owner, own] += parts[-1] @ root
        stacked = np.vstack(parts) if is_dense else sparse.vstack(parts, format="csr")
        weights -= dense(stacked @ stacked.T)
        mixed -= (stacked @ (chance * root).T).T
    return weights, mixed


class Preconditioner:
    """Solves with a Hessian plus a ridge penalty. One decomposition serves every penalty."""

    # Beyond these sizes a decomposition costs more than the iterations that it saves.
    MOST_COUPLED_WEIGHTS = 700
    MOST_DENSE_FEATURES = 1500
    MOST_SPARSE_FEATURES = 400

    def __init__(self, x: Matrix, loss: Loss, scores: Floats) -> None:
        rows, width = x.shape
        is_dense = isinstance(x, np.ndarray)
        diagonal = width > (self.MOST_DENSE_FEATURES if is_dense else self.MOST_SPARSE_FEATURES)
        coupled = not diagonal and 1 < loss.outputs <= self.MOST_COUPLED_WEIGHTS / max(width, 1)
        if coupled:
            self.hessian = exact_hessian(x, loss, scores)
        else:
            shared = loss.curvature(scores).mean(axis=0)
            self.hessian = single_hessian(x, shared, diagonal=diagonal)
        self.is_exact = coupled or (loss.outputs == 1 and not diagonal)
        self.outputs, self.rows = loss.outputs, rows
        self.axes: Floats | None = None
        self.spectrum = self.hessian.reduced
        if not diagonal:
            self.spectrum, self.axes = np.linalg.eigh(self.hessian.reduced)
        self.floor = 1e-13 * float(self.spectrum.max(initial=0.0))
        # Roughly how many iterations take as long as building this did.
        size = 0 if diagonal else len(self.spectrum)
        work = size**2 * (1 + 8 * size / rows)
        self.price = (8 if diagonal else 2) + work / (
            loss.outputs * 250 + width * (20 + 3 * loss.outputs)
        )

    def solve(self, gradient: Floats, penalty: float) -> Floats:
        hessian = self.hessian
        of_intercepts = gradient[:, -1].reshape(-1, len(hessian.drag))
        of_weights = gradient[:, :-1].reshape(len(of_intercepts), -1) - of_intercepts @ hessian.drag
        curvatures = self.spectrum + 2 * penalty
        # Directions in which nothing varies are left alone, as in the least-norm solution.
        inverse = 1 / np.where(curvatures > self.floor, curvatures, np.inf)
        if self.axes is None:
            step = of_weights * inverse
        else:
            step = (of_weights @ self.axes * inverse) @ self.axes.T
        solved = np.empty_like(gradient)
        solved[:, :-1] = step.reshape(len(gradient), -1)
        solved[:, -1] = (of_intercepts @ hessian.intercept_inverse - step @ hessian.drag.T).ravel()
        return solved

    def freedom(self, penalty: float) -> float:
        """The trace of the hat matrix of the quadratic model."""
        spectrum = self.spectrum[self.spectrum > self.floor]
        trace = float(np.sum(spectrum / (spectrum + 2 * penalty)))
        free_scores = max(self.outputs - 1, 1)
        if len(self.hessian.drag) == 1:
            trace = min(trace, self.rows - 1) * free_scores
        return trace + free_scores
