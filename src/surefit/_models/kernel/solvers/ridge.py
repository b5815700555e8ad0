"""Kernel ridge regression: minimisers of sum(weights * errors²) + penalty |f|², for many penalties.

Each solver also scores the last `held` rows without having fitted to them, at little cost.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from surefit._models.distances import NeighbourSearch, blocks, squared_norms
from surefit._models.kernel.kernels import Kernel
from surefit._utils.arrays import Floats, Ints
from surefit._utils.errors import SurefitError

# One eigendecomposition costs about as much as this many Cholesky factorisations.
MOST_FACTORISATIONS = 10
# Single precision halves the time and the memory. It needs a penalty well above its rounding.
FEWEST_SINGLE_ROWS = 1500
LEAST_SINGLE_PENALTY = 1e-3
# The number of patches that a row is in, on average.
OVERLAP = 4
SAMPLE_PER_SITE = 200
K_MEANS_STEPS = 8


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
        from scipy.linalg import cho_solve, get_lapack_funcs

        targets = self.targets.astype(factor.dtype)
        coefficients = cho_solve((factor, True), targets, check_finite=False).astype(np.float64)
        start = len(factor) - self.held
        # The last block of the factor is the factor of the inverse's last block, inverted.
        corner, errors = np.tril(factor[start:, start:]), coefficients[start:]
        if self.together:
            errors = corner @ (corner.T @ errors)
        elif self.held:
            inverse = get_lapack_funcs("trtri", (corner,))(corner.T, overwrite_c=True)[0]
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
        from scipy.linalg import lapack, solve_banded

        gram, roots = self._weighted()
        size = len(gram)
        packed, main, beside, scales, _ = lapack.dsytrd(gram.T, 1, 64 * size, overwrite_a=True)
        reflections = np.asfortranarray(packed[1:, :-1])

        def rotate(columns: Floats, way: str) -> Floats:
            if size > 1:
                room = 64 * columns.shape[1] + 4200
                columns[1:] = lapack.dormqr("L", way, reflections, scales, columns[1:], room)[0]
            return columns

        rotated = rotate(roots * self.targets, "T")
        above, below = np.append(0, beside), np.append(beside, 0)
        solved = [solve_banded((1, 1), [above, main + p, below], rotated) for p in penalties]
        for coefficients in np.hsplit(roots * rotate(np.hstack(solved), "N"), len(penalties)):
            yield RidgeFit(np.ascontiguousarray(coefficients), self.targets[:0])

    def _moments(
        self, landmarks: Floats, span: slice, should_stop: Callable[[], bool]
    ) -> tuple[Floats, Floats]:
        from scipy.linalg.blas import dsyrk

        rows, targets = self.rows[span], self.targets[span]
        roots = np.sqrt(self.weights[span])[:, np.newaxis]
        moments = np.zeros((len(landmarks), len(landmarks)), order="F")
        crossed = np.zeros((len(landmarks), targets.shape[1]))
        for part in blocks(len(rows), len(landmarks) // 8):
            values = self.kernel.matrix(rows[part], landmarks)
            values *= roots[part]
            moments = dsyrk(1.0, values.T, 1.0, moments, lower=True, overwrite_c=True)
            crossed += values.T @ (roots[part] * targets[part])
            if should_stop():
                break
        return moments + np.tril(moments, -1).T, crossed


def cholesky(gram: Floats, added: Floats | float) -> Floats | None:
    """Overwrites `gram` with a matrix whose lower triangle is the factor of gram + diag(added)."""
    from scipy.linalg import get_lapack_funcs

    gram.flat[:: len(gram) + 1] += np.minimum(added, 1e12)
    by_column = gram if gram.flags.f_contiguous else gram.T
    factorise = get_lapack_funcs("potrf", (gram,))
    factor, failed = factorise(by_column, lower=True, clean=False, overwrite_a=True)
    return None if failed else np.asarray(factor)


def _solve_normal(moments: Floats, norms: Floats, crossed: Floats, penalty: float) -> Floats:
    from scipy.linalg import cho_solve

    # Landmarks that are equal, or nearly so, leave the equations singular but for this.
    jitter = 1e-14 * np.trace(moments) + 1e-12 * penalty * np.trace(norms) + 1e-100
    factor = cholesky(moments + penalty * norms, jitter)
    if factor is None:
        raise _too_small(penalty)
    return np.ascontiguousarray(cho_solve((factor, True), crossed, check_finite=False))


def _too_small(penalty: float) -> SurefitError:
    return SurefitError(f"A penalty of {penalty:g} is lost in this kernel's rounding. Raise it.")


# Kernel ridge on overlapping patches of the rows, at a cost that grows only as they do.
#
# k-means cuts the space into cells. Each cell gets an exact fit to its own rows and to a wide
# margin around them. Rough kernels lose little by this, whereas landmarks blur them.


@dataclass(frozen=True)
class PatchLayout:
    sites: Floats
    # The nearest site of each row, and the rows of each site's patch, in rising order.
    homes: Ints
    members: tuple[Ints, ...]


def lay_out(rows: Floats, size: int) -> PatchLayout:
    """Patches of `size` rows, or up to twice that for a crowded cell. The rows come shuffled."""
    count = -(-OVERLAP * len(rows) // size)
    sites = _k_means(rows[: SAMPLE_PER_SITE * count], count)
    nearest, reach = NeighbourSearch(sites).nearest(rows, 1)
    used, homes = np.unique(nearest[:, 0], return_inverse=True)
    sites = sites[used]
    excess = squared_norms(rows) - np.square(reach[:, 0])
    members = []
    for place, site in enumerate(sites):
        # How far each row lies beyond the plane between its own site and this one.
        apart = np.sqrt(squared_norms(sites - site)) + 1e-100
        gaps = np.maximum(excess - 2 * (rows @ site) + site @ site, 0) / apart[homes]
        own = np.flatnonzero(homes == place)
        # An overfull cell keeps its last rows, which are the ones that are scored.
        gaps[own] = -1.0 - own
        wanted = min(max(size, 2 * len(own)), 2 * size, len(rows))
        members.append(np.sort(np.argpartition(gaps, wanted - 1)[:wanted]).astype(np.int32))
    return PatchLayout(sites, homes, tuple(members))


def patch_fits(
    problem: RidgeProblem,
    layout: PatchLayout,
    penalties: Sequence[float],
    should_stop: Callable[[], bool],
) -> list[RidgeFit]:
    """The coefficients of each patch in turn. A held row is scored by its own cell's patch."""
    start, outputs = len(problem.rows) - problem.held, problem.targets.shape[1]
    held_out = np.zeros((len(penalties), problem.held, outputs))
    coefficients: list[list[Floats]] = [[] for _ in penalties]
    for place, members in enumerate(layout.members):
        if should_stop():
            raise TimeoutError
        held = members[members >= start]
        is_own = layout.homes[held] == place
        parts = {name: getattr(problem, name)[members] for name in ("rows", "targets", "weights")}
        for point, fit in enumerate(replace(problem, held=len(held), **parts).exact(penalties)):
            held_out[point, held[is_own] - start] = fit.held_out[is_own]
            coefficients[point].append(_narrowest(fit.coefficients))
    return [
        RidgeFit(np.vstack(c), scores) for c, scores in zip(coefficients, held_out, strict=True)
    ]


def _narrowest(values: Floats) -> Floats:
    single = values.astype(np.float32)
    return single if np.array_equal(single, values) else values


def _k_means(rows: Floats, count: int) -> Floats:
    sites = np.unique(rows[:count], axis=0)
    for _ in range(K_MEANS_STEPS):
        homes = NeighbourSearch(sites).nearest(rows, 1)[0][:, 0]
        sums, sizes = np.zeros_like(sites), np.bincount(homes, minlength=len(sites))
        np.add.at(sums, homes, rows)
        sites = sums[sizes > 0] / sizes[sizes > 0, np.newaxis]
    return np.asarray(sites)
