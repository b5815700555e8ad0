"""Products with a feature matrix, dense or sparse, and what a solver gives back."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from surefit.arrays import Floats, Matrix
from surefit.predictors.linear import Linear

# Says whether time has run out.
Expired = Callable[[], bool]

# Numbers in one block of rows: small enough to stay in the processor's cache.
BLOCK_CELLS = 1 << 18


@dataclass(frozen=True)
class Solution:
    """The fit at one penalty. `freedom` counts its effective parameters, intercepts included."""

    linear: Linear
    freedom: float
    converged: bool = True


def dense(x: Matrix) -> Floats:
    values: Floats = x if isinstance(x, np.ndarray) else x.toarray()
    return values


def with_short_indices(x: Matrix) -> Matrix:
    """scikit-learn's compiled solvers refuse a sparse matrix with 64-bit indices."""
    if isinstance(x, np.ndarray) or x.indices.dtype == np.int32:
        return x
    return type(x)((x.data, x.indices.astype(np.int32), x.indptr.astype(np.int32)), x.shape)


def row_blocks(rows: int, width: int) -> list[slice]:
    step = max(BLOCK_CELLS // max(width, 1), 512)
    return [slice(start, start + step) for start in range(0, rows, step)]


def scores_of(x: Matrix, theta: Floats) -> Floats:
    """Scores (outputs, rows) of coefficients (outputs, features + 1), the intercept last."""
    weights = theta[:, :-1]
    is_dense = isinstance(x, np.ndarray)
    scores: Floats = weights @ x.T if is_dense else np.ascontiguousarray((x @ weights.T).T)
    scores += theta[:, -1:]
    return scores


def gradient_of(x: Matrix, slopes: Floats) -> Floats:
    """From derivatives in the scores to derivatives in the coefficients."""
    gradient = np.empty((len(slopes), x.shape[1] + 1))
    gradient[:, :-1] = slopes @ x
    gradient[:, -1] = slopes.sum(axis=1)
    return gradient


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
    spread = np.sqrt(weighted_squares(centred, shares))
    # What a constant feature has left after centring is rounding error.
    spread[spread <= 1e-13 * np.abs(center)] = np.inf
    centred /= spread

    def to_unscaled(linear: Linear) -> Linear:
        weights = linear.weights / spread[:, np.newaxis]
        return Linear(weights, linear.intercept - center @ weights, linear.link)

    return centred, to_unscaled
