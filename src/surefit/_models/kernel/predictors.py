"""Predictors that are weighted sums of kernel values with training rows, or means of them."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np

from surefit._models.distances import NeighbourSearch, blocks
from surefit._models.kernel.kernels import Kernel, Measure, TanhKernel
from surefit._models.predictors import Predictor, probabilities
from surefit._storage.codec import require, storable
from surefit._utils.arrays import Floats, Ints, Matrix


@storable("kernel_space")
class KernelSpace:
    """A kernel, and the change of coordinates under which it compares rows.

    Where `ranks` is set, normal scores are first bent into something close to uniform ranks.
    `stretch` is then applied: a factor per feature, or a matrix.
    """

    kernel: Kernel
    stretch: Floats
    ranks: bool = False

    def place(self, x: Matrix) -> Floats:
        x = np.asarray(x, np.float64)
        if self.ranks:
            x = 1.75 * np.tanh(0.85 * x)
        placed: Floats = x * self.stretch if self.stretch.ndim == 1 else x @ self.stretch
        return placed

    def check(self) -> None:
        require(isinstance(self.kernel, Kernel), "a kernel is missing")
        require(self.stretch.ndim in (1, 2), "a stretch is a vector or a matrix")


@storable("kernel_basis")
class KernelBasis:
    """The functions k(., centre). The centres are already placed in the space."""

    space: KernelSpace
    centres: Floats
    # Whether the centres are training rows, and not means of several.
    of_rows: bool = True

    @property
    def size(self) -> int:
        return len(self.centres)

    @cached_property
    def measure(self) -> Measure:
        return self.space.kernel.against(np.asarray(self.centres, np.float64))

    def combine(self, x: Matrix, coefficients: Floats) -> Floats:
        """The kernel values of `x` times `coefficients`, without holding all those values."""
        sums = np.empty((len(x), coefficients.shape[1]))
        for part in blocks(len(x), max(len(self.centres) // 2, x.shape[1])):
            sums[part] = self.measure(self.space.place(x[part])) @ coefficients
        return sums

    def check(self) -> None:
        fits = self.centres.ndim == 2 and self.centres.shape[1] == self.space.stretch.shape[-1]
        require(fits and len(self.centres) > 0, "centres do not fit their space")


@storable("patched_basis")
class PatchedBasis:
    """A basis for each cell of the space: a row uses only the patch of its nearest site.

    `members` holds each patch's positions among the centres. Coefficients come patch after patch.
    """

    whole: KernelBasis
    sites: Floats
    members: tuple[Ints, ...]

    @property
    def size(self) -> int:
        return int(self._starts[-1])

    @cached_property
    def _starts(self) -> Ints:
        return np.cumsum([0, *map(len, self.members)])

    @cached_property
    def _search(self) -> NeighbourSearch:
        return NeighbourSearch(self.sites)

    def combine(self, x: Matrix, coefficients: Floats) -> Floats:
        space = self.whole.space
        homes = self._search.nearest(space.place(x), 1)[0][:, 0]
        sums = np.empty((len(x), coefficients.shape[1]))
        for home in np.unique(homes).tolist():
            own = coefficients[self._starts[home] : self._starts[home + 1]].astype(np.float64)
            sums[homes == home] = self._patches[home].combine(x[homes == home], own)
        return sums

    @cached_property
    def _patches(self) -> list[KernelBasis]:
        return [KernelBasis(self.whole.space, self.whole.centres[each]) for each in self.members]

    def check(self) -> None:
        wanted = (len(self.members), self.whole.centres.shape[1])
        require(self.sites.shape == wanted and self.members, "a patch needs one site")
        for each in self.members:
            is_list = each.ndim == 1 and each.dtype.kind in "iu" and len(each) > 0
            require(is_list and 0 <= each.min() <= each.max() < self.whole.size, "no such centre")


@storable("dual_rows")
class DualRows:
    """An SVM's centres as positions among the `fitted` rows that it was trained on."""

    positions: Ints
    fitted: int


@storable("process_prior")
class ProcessPrior:
    """A Gaussian process's covariance is `signal` times the kernel.

    A target adds `signal * noise / weight` of its own. `weights` are those of the centres.
    """

    signal: float
    noise: float
    weights: Floats

    def check(self) -> None:
        require(self.signal >= 0 and self.noise > 0 and (self.weights > 0).all(), "a bad prior")


@storable("kernel_expansion")
class KernelExpansion(Predictor):
    """Scores `basis @ coefficients + intercept`, which `link`, if any, turns into probabilities."""

    basis: KernelBasis | PatchedBasis
    coefficients: Floats
    intercept: Floats
    link: Predictor | None = None
    # Of an SVM and of a Gaussian process, where the centres are the very rows of an exact fit.
    dual: DualRows | None = None
    prior: ProcessPrior | None = None

    def scores(self, x: Matrix) -> Floats:
        return self.basis.combine(x, self.coefficients) + self.intercept

    def finish(self, scores: Floats) -> Floats:
        return scores if self.link is None else self.link.predict(scores)

    def predict(self, x: Matrix) -> Floats:
        return self.finish(self.scores(x))

    def norms(self) -> Floats | None:
        """Of each score's function, less its intercept; None where the kernel gives it none."""
        basis = self.basis
        if isinstance(basis, PatchedBasis) or isinstance(basis.space.kernel, TanhKernel):
            return None
        weights, centres = self.coefficients, np.asarray(basis.centres, np.float64)
        squares = np.zeros(weights.shape[1])
        for part in blocks(basis.size, basis.size):
            squares += (weights[part] * (basis.measure(centres[part]) @ weights)).sum(axis=0)
        return np.asarray(np.sqrt(np.maximum(squares, 0)))

    def variance(self, x: Matrix) -> Floats:
        """A Gaussian process's posterior variance of the function at each row."""
        from scipy.linalg import solve_triangular

        basis, variances = self.basis, np.empty(len(x))
        assert isinstance(basis, KernelBasis)
        assert self.prior is not None
        for part in blocks(len(x), basis.size):
            placed = basis.space.place(x[part])
            known = solve_triangular(self._factor, basis.measure(placed).T, lower=True)
            variances[part] = basis.space.kernel.diagonal(placed) - np.square(known).sum(axis=0)
        return self.prior.signal * np.maximum(variances, 0)

    @cached_property
    def _factor(self) -> Floats:
        assert isinstance(self.basis, KernelBasis)
        assert self.prior is not None
        centres = np.asarray(self.basis.centres, np.float64)
        gram = self.basis.space.kernel.matrix(centres, centres)
        gram[np.diag_indices_from(gram)] += self.prior.noise / self.prior.weights
        return np.asarray(np.linalg.cholesky(gram))

    @property
    def holds_rows(self) -> bool:
        return (self.basis.whole if isinstance(self.basis, PatchedBasis) else self.basis).of_rows

    def compact(self) -> "KernelExpansion":
        used = self.coefficients.any(axis=1)
        if used.all() or not used.any() or isinstance(self.basis, PatchedBasis) or self.prior:
            return self
        basis = replace(self.basis, centres=self.basis.centres[used])
        dual = self.dual and replace(self.dual, positions=self.dual.positions[used])
        return replace(self, basis=basis, coefficients=self.coefficients[used], dual=dual)

    def check(self) -> None:
        wanted = (self.basis.size, *self.intercept.shape)
        require(self.coefficients.shape == wanted and len(wanted) == 2, "coefficients do not fit")
        dual, prior = self.dual, self.prior
        for each in (dual.positions if dual else None, prior.weights if prior else None):
            fits = each is None or (
                isinstance(self.basis, KernelBasis) and each.shape == wanted[:1]
            )
            require(fits, "an exact fit needs an entry for each centre")


def predict_together(expansions: Sequence[KernelExpansion], x: Matrix) -> Floats:
    """(expansions, rows, outputs) for expansions of one basis, from one pass over the kernel."""
    sums = expansions[0].basis.combine(x, np.hstack([each.coefficients for each in expansions]))
    parts = zip(expansions, np.hsplit(sums, len(expansions)), strict=True)
    return np.stack([each.finish(part + each.intercept) for each, part in parts])


@storable("softmax_link")
class SoftmaxLink(Predictor):
    """Probabilities from a logit per class, or from the log-odds of the second of two."""

    def predict(self, x: Matrix) -> Floats:
        return probabilities(x)


@storable("share_link")
class ShareLink(Predictor):
    """Probabilities from least-squares estimates of them, which may stray outside 0 to 1.

    With two classes the one input estimates the second's. The logits mix the estimates with
    their softened logarithms, by the two `slopes`.
    """

    slopes: Floats
    offsets: Floats

    @staticmethod
    def terms(estimates: Floats) -> Floats:
        """(2, rows, classes): what the slopes multiply."""
        if estimates.shape[1] == 1:
            estimates = np.hstack([1 - estimates, estimates])
        positive = 0.02 * np.logaddexp(0, estimates / 0.02) + 3e-3
        return np.stack([estimates, np.log(positive)])

    def predict(self, x: Matrix) -> Floats:
        straight, logarithm = self.terms(x)
        return probabilities(self.slopes[0] * straight + self.slopes[1] * logarithm + self.offsets)

    def check(self) -> None:
        require(self.slopes.shape == (2,) and self.offsets.ndim == 1, "a link is misshapen")
