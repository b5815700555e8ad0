"""The parts of Newton's method: products with the features, the line search and the Hessian."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np
import scipy

from surefit._models.distances import blocks
from surefit._models.linear.predictors import Linear
from surefit._models.linear.solvers.losses import Loss, Multinomial
from surefit._utils.arrays import Floats, Ints, Matrix

# Says whether time has run out.
Expired = Callable[[], bool]
# Where classes can be separated the loss has no minimum. It is followed down to this share.
SEPARATED = 1e-6
# Keeps a Hessian invertible once every row is fitted perfectly.
LEAST_CURVATURE = 1e-12


@dataclass(frozen=True)
class Solution:
    """The fit at one penalty. `dof` is its effective degrees of freedom, intercepts included."""

    linear: Linear
    dof: float
    converged: bool = True


def dense(x: Matrix) -> Floats:
    values: Floats = x if isinstance(x, np.ndarray) else x.toarray()
    return values


def with_short_indices(x: Matrix) -> Matrix:
    """scikit-learn's compiled solvers refuse a sparse matrix with 64-bit indices."""
    if isinstance(x, np.ndarray) or x.indices.dtype == np.int32:
        return x
    return type(x)((x.data, x.indices.astype(np.int32), x.indptr.astype(np.int32)), x.shape)


def row_blocks(rows: int, width: int) -> Iterator[slice]:
    return blocks(rows, width, fewest=512)


def scores_of(x: Matrix, theta: Floats) -> Floats:
    """Scores (outputs, rows) of coefficients (outputs, features + 1), the intercept last."""
    weights = _in_precision_of(x, theta[:, :-1])
    products = weights @ x.T if isinstance(x, np.ndarray) else (x @ weights.T).T
    scores: Floats = np.add(products, theta[:, -1:], order="C")
    return scores


def gradient_of(x: Matrix, slopes: Floats) -> Floats:
    """From derivatives in the scores to derivatives in the coefficients."""
    gradient = np.empty((len(slopes), x.shape[1] + 1))
    gradient[:, :-1] = _in_precision_of(x, slopes) @ x
    gradient[:, -1] = slopes.sum(axis=1)
    return gradient


def _in_precision_of(x: Matrix, values: Floats) -> Floats:
    """A product would otherwise copy all of a single-precision `x` to double."""
    return values.astype(np.float32) if x.dtype == np.float32 else values


def scatter(x: Matrix, weight: Floats, center: Floats) -> Floats:
    """The weighted sum of (x - center)(x - center)', where `center` is the weighted mean."""
    if not isinstance(x, np.ndarray):
        raw = dense(x.T @ x.multiply(weight[:, np.newaxis]).tocsr())
        raw -= weight.sum() * np.outer(center, center)
        return raw
    total = np.zeros((x.shape[1], x.shape[1]))
    roots = np.sqrt(weight)[:, np.newaxis]
    for block in row_blocks(*x.shape):
        part = x[block] - center
        part *= roots[block]
        total += part.T @ part
    return total


def weighted_squares(x: Matrix, weight: Floats) -> Floats:
    """The weighted sum of each feature's squares."""
    is_dense = isinstance(x, np.ndarray)
    sums: Floats = np.einsum("i,ij,ij->j", weight, x, x) if is_dense else weight @ x.power(2)
    return sums


def standardised(x: Floats, shares: Floats) -> tuple[Floats, Callable[[Linear], Linear]]:
    """Features with mean 0 and variance 1, and what turns a fit to them into a fit to `x`."""
    center = shares @ x
    centred = x - center
    scale = np.sqrt(weighted_squares(centred, shares))
    # What a constant feature has left after centring is rounding error.
    scale[scale <= 1e-13 * np.abs(center)] = np.inf
    centred /= scale

    def to_unscaled(linear: Linear) -> Linear:
        weights = linear.weights / scale[:, np.newaxis]
        return Linear(weights, linear.intercept - center @ weights, linear.link)

    return centred, to_unscaled


class Iterate:
    """Coefficients `theta` (outputs, features + 1), with their scores, loss and its gradient."""

    def __init__(self, x: Matrix, loss: Loss) -> None:
        self.x, self.loss = x, loss
        self.theta = np.zeros((loss.outputs, x.shape[1] + 1))
        self.theta[:, -1] = loss.start()
        self.scores: Floats = np.repeat(self.theta[:, -1:], x.shape[0], axis=1)
        self.value, slopes = loss.evaluate(self.scores)
        self.gradient = gradient_of(x, slopes)
        self.null_value = self.value

    def advance(self, step: Floats, promised: float, cost: Callable[[Floats], float]) -> float:
        """Go along `step` as far as lowers the loss plus `cost` of the weights; return the share.

        `promised` is the fall that the whole step would bring if the loss were linear.
        """
        before = self.value + cost(self.theta[:, :-1])
        change = scores_of(self.x, step)
        length = 1.0
        for _ in range(30):
            theta = self.theta + length * step
            scores = self.scores + (change if length == 1 else length * change)
            value, slopes = self.loss.evaluate(scores)
            rise = value + cost(theta[:, :-1]) - before
            if rise <= -1e-4 * length * promised:
                self.theta, self.scores, self.value = theta, scores, value
                self.gradient = gradient_of(self.x, slopes)
                return length
            # The lowest point of the parabola through what is known, within reason.
            shrink = 0.5 * length * promised / (rise + length * promised)
            length *= min(shrink, 0.5) if shrink > 0.1 else 0.1
        return 0.0

    def is_negligible(self, fall: float, tolerance: float) -> bool:
        is_separated = self.loss.separable and self.value + fall <= SEPARATED * self.null_value
        return is_separated or fall <= tolerance * (self.value + 1e-3 * self.null_value)

    def linear(self) -> Linear:
        return Linear(self.theta[:, :-1].T.copy(), self.theta[:, -1].copy(), self.loss.link)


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
        stacked = np.vstack(parts) if is_dense else scipy.sparse.vstack(parts, format="csr")
        weights -= dense(stacked @ stacked.T)
        mixed -= (stacked @ (chance * root).T).T
    return weights, mixed


class Preconditioner:
    """Solves with a Hessian plus a ridge penalty. One decomposition serves every penalty.

    Features that are centred and uncorrelated need none, given their `variances`.
    """

    # Beyond these sizes a decomposition costs more than the iterations that it saves.
    MOST_COUPLED_WEIGHTS = 700
    MOST_DENSE_FEATURES = 1500
    MOST_SPARSE_FEATURES = 400

    def __init__(
        self, x: Matrix, loss: Loss, scores: Floats, variances: Floats | None = None
    ) -> None:
        rows, width = x.shape
        is_dense = isinstance(x, np.ndarray)
        widest = self.MOST_DENSE_FEATURES if is_dense else self.MOST_SPARSE_FEATURES
        diagonal = variances is not None or width > widest
        is_small = not diagonal and loss.outputs * width <= self.MOST_COUPLED_WEIGHTS
        coupled = is_small and isinstance(loss, Multinomial)
        if variances is not None:
            total = loss.curvature(scores).sum() / loss.outputs + LEAST_CURVATURE
            self.hessian = Hessian(total * variances, np.zeros((1, width)), np.array([[1 / total]]))
        elif coupled:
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

    def dof(self, penalty: float) -> float:
        """The trace of the hat matrix of the quadratic model."""
        spectrum = self.spectrum[self.spectrum > self.floor]
        trace = float(np.sum(spectrum / (spectrum + 2 * penalty)))
        free_scores = max(self.outputs - 1, 1)
        if len(self.hessian.drag) == 1:
            trace = min(trace, self.rows - 1) * free_scores
        return trace + free_scores
