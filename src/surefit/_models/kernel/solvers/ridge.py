"""Kernel ridge regression: minimisers of sum(weights * errors²) + penalty |f|², for many penalties.

Each solver also scores the last `held` rows without having fitted to them, at little cost.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import scipy

from surefit._models.distances import blocks
from surefit._models.kernel.kernels import Kernel
from surefit._utils.arrays import Floats
from surefit._utils.errors import SurefitError

# One eigendecomposition costs about as much as this many Cholesky factorisations.
MOST_FACTORISATIONS = 10
# Single precision halves the time and the memory. It needs a penalty well above its rounding.
FEWEST_SINGLE_ROWS = 1500
LEAST_SINGLE_PENALTY = 1e-3


@dataclass(frozen=True)
class RidgeFit:
    coefficients: Floats
    held_out: Floats


@dataclass(frozen=True)
class RidgeProblem:
    """`targets` has a column per output. `weights` are positive.

    The held rows are left out one at a time or, if `together`, all at once.
    """

    kernel: Kernel
    rows: Floats
    targets: Floats
    weights: Floats
    held: int = 0
    together: bool = False

    def exact(self, penalties: Sequence[float]) -> Iterator[RidgeFit]:
        if len(penalties) > MOST_FACTORISATIONS and not (self.held and self.together):
            yield from self._spectral(penalties) if self.held else self._tridiagonal(penalties)
            return
        largest = self.weights.max() * self.kernel.diagonal(self.rows).max()
        gram = None
        for place, penalty in enumerate(penalties):
            rough = (
                len(self.rows) >= FEWEST_SINGLE_ROWS and penalty >= LEAST_SINGLE_PENALTY * largest
            )
            for precision in (np.float32, np.float64)[not rough :]:
                if gram is None or gram.dtype != precision:
                    rows: Floats = np.asarray(self.rows, precision)
                    gram = self.kernel.matrix(rows, rows)
                is_last = place == len(penalties) - 1
                factor = cholesky(gram if is_last else gram.copy(), penalty / self.weights)
                if factor is not None:
                    break
                gram = None
            else:
                raise _too_small(penalty)
            yield self._solve(factor)
            del factor

    def nystrom(
        self, landmarks: Floats, penalties: Sequence[float], should_stop: Callable[[], bool] = bool
    ) -> Iterator[RidgeFit]:
        """Fits within the span of the landmarks, in memory that does not grow with the rows.

        The held rows are left out together. If told to stop, it fits to the rows seen so far.
        """
        inner = len(self.rows) - self.held
        norms = self.kernel.matrix(landmarks, landmarks)
        moments, crossed = self._moments(landmarks, slice(inner), should_stop)
        held_scores = [np.empty((0, self.targets.shape[1]))] * len(penalties)
        if self.held:
            values = self.kernel.matrix(self.rows[inner:], landmarks)
            held_scores = [values @ _solve_normal(moments, norms, crossed, p) for p in penalties]
            more_moments, more_crossed = self._moments(landmarks, slice(inner, None), bool)
            moments, crossed = moments + more_moments, crossed + more_crossed
        for penalty, scores in zip(penalties, held_scores, strict=True):
            yield RidgeFit(_solve_normal(moments, norms, crossed, penalty), scores)

    def projected(
        self, landmarks: Floats, at_landmarks: Floats, pull: float, should_stop: Callable[[], bool]
    ) -> Floats:
        """The landmarks' coefficients that come nearest to a function f, whose values are given.

        They minimise sum(weights * errors²) + pull |fit - f|², on the rows seen until told to stop.
        """
        moments, crossed = self._moments(landmarks, slice(None), should_stop)
        norms = self.kernel.matrix(landmarks, landmarks)
        return _solve_normal(moments, norms, crossed + pull * at_landmarks, pull)

    def _solve(self, factor: Floats) -> RidgeFit:
        targets = self.targets.astype(factor.dtype)
        coefficients = scipy.linalg.cho_solve((factor, True), targets, check_finite=False).astype(
            np.float64
        )
        start = len(factor) - self.held
        # The last block of the factor is the factor of the inverse's last block, inverted.
        corner, errors = np.tril(factor[start:, start:]), coefficients[start:]
        if self.together:
            errors = corner @ (corner.T @ errors)
        elif self.held:
            inverse = scipy.linalg.get_lapack_funcs("trtri", (corner,))(corner.T, overwrite_c=True)[
                0
            ]
            errors = errors / np.einsum("ij,ij->i", inverse, inverse)[:, np.newaxis]
        return RidgeFit(coefficients, self.targets[start:] - errors)

    def _weighted(self) -> tuple[Floats, Floats]:
        roots = np.sqrt(self.weights)[:, np.newaxis]
        gram = self.kernel.matrix(self.rows, self.rows)
        gram *= roots
        gram *= roots.T
        return gram, roots

    def _spectral(self, penalties: Sequence[float]) -> Iterator[RidgeFit]:
        gram, roots = self._weighted()
        values, vectors = np.linalg.eigh(gram)
        rotated = vectors.T @ (roots * self.targets)
        start = len(gram) - self.held
        squares = np.square(roots[start:] * vectors[start:])
        for penalty in penalties:
            inverse = 1 / (np.maximum(values, 0) + penalty)[:, np.newaxis]
            coefficients = roots * (vectors @ (inverse * rotated))
            errors = coefficients[start:] / (squares @ inverse)
            yield RidgeFit(coefficients, self.targets[start:] - errors)

    def _tridiagonal(self, penalties: Sequence[float]) -> Iterator[RidgeFit]:
        """The first third of an eigendecomposition, which is enough where no row is held out."""
        gram, roots = self._weighted()
        size = len(gram)
        packed, main, beside, scales, _ = scipy.linalg.lapack.dsytrd(
            gram.T, 1, 64 * size, overwrite_a=True
        )
        reflections = np.asfortranarray(packed[1:, :-1])

        def rotate(columns: Floats, way: str) -> Floats:
            if size > 1:
                room = 64 * columns.shape[1] + 4200
                columns[1:] = scipy.linalg.lapack.dormqr(
                    "L", way, reflections, scales, columns[1:], room
                )[0]
            return columns

        rotated = rotate(roots * self.targets, "T")
        above, below = np.append(0, beside), np.append(beside, 0)
        solved = [
            scipy.linalg.solve_banded((1, 1), [above, main + p, below], rotated) for p in penalties
        ]
        for coefficients in np.hsplit(roots * rotate(np.hstack(solved), "N"), len(penalties)):
            yield RidgeFit(np.ascontiguousarray(coefficients), self.targets[:0])

    def _moments(
        self, landmarks: Floats, span: slice, should_stop: Callable[[], bool]
    ) -> tuple[Floats, Floats]:
        rows, targets = self.rows[span], self.targets[span]
        roots = np.sqrt(self.weights[span])[:, np.newaxis]
        moments = np.zeros((len(landmarks), len(landmarks)), order="F")
        crossed = np.zeros((len(landmarks), targets.shape[1]))
        for part in blocks(len(rows), len(landmarks) // 8):
            values = self.kernel.matrix(rows[part], landmarks)
            values *= roots[part]
            moments = scipy.linalg.blas.dsyrk(
                1.0, values.T, 1.0, moments, lower=True, overwrite_c=True
            )
            crossed += values.T @ (roots[part] * targets[part])
            if should_stop():
                break
        return moments + np.tril(moments, -1).T, crossed


def cholesky(gram: Floats, added: Floats | float) -> Floats | None:
    """Overwrites `gram` with a matrix whose lower triangle is the factor of gram + diag(added)."""
    gram.flat[:: len(gram) + 1] += np.minimum(added, 1e12)
    by_column = gram if gram.flags.f_contiguous else gram.T
    factorise = scipy.linalg.get_lapack_funcs("potrf", (gram,))
    factor, failed = factorise(by_column, lower=True, clean=False, overwrite_a=True)
    return None if failed else np.asarray(factor)


def _solve_normal(moments: Floats, norms: Floats, crossed: Floats, penalty: float) -> Floats:
    # Landmarks that are equal, or nearly so, leave the equations singular but for this.
    jitter = 1e-14 * np.trace(moments) + 1e-12 * penalty * np.trace(norms) + 1e-100
    factor = cholesky(moments + penalty * norms, jitter)
    if factor is None:
        raise _too_small(penalty)
    return np.ascontiguousarray(scipy.linalg.cho_solve((factor, True), crossed, check_finite=False))


def _too_small(penalty: float) -> SurefitError:
    return SurefitError(f"A penalty of {penalty:g} is lost in this kernel's rounding. Raise it.")
