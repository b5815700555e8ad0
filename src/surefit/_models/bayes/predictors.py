"""Bayes' rule, with multivariate normal densities or with independent features."""

from abc import ABC, abstractmethod
from functools import cached_property

import numpy as np

from surefit._models.distances import blocks
from surefit._models.predictors import Predictor, softmax
from surefit._storage.codec import require, storable
from surefit._utils.arrays import Floats, Ints, Matrix

# Keeps the square of an absurd input finite.
FARTHEST_JOINT = 1e100
# In standard deviations. Keeps the square of an absurd input finite.
FARTHEST = 1e6


@storable("gaussians")
class Gaussians(Predictor):
    """Class k has the covariance `axes[k] @ diag(variances[k]) @ axes[k].T`."""

    log_priors: Floats
    means: Floats
    axes: Floats
    variances: Floats

    @cached_property
    def _offsets(self) -> Floats:
        offsets: Floats = self.log_priors - np.log(self.variances).sum(axis=1) / 2
        return offsets

    def predict(self, x: Matrix) -> Floats:
        chances: Floats = self.predict_each(x, [self])[0]
        return chances

    @staticmethod
    def predict_each(x: Floats, family: "list[Gaussians]") -> Floats:
        """Probabilities (members, rows, classes) from members that share their means and axes."""
        means, axes = family[0].means, family[0].axes
        precisions = np.stack([1 / member.variances for member in family], axis=2)
        scores = np.empty((len(family), len(x), len(means)))
        for block in blocks(len(x), means.size, fewest=1):
            held = np.clip(x[block], -FARTHEST_JOINT, FARTHEST_JOINT)
            rotated = (held - means[:, np.newaxis]) @ axes
            scores[:, block] = (np.square(rotated, out=rotated) @ precisions).T / -2
        return softmax(scores + np.stack([member._offsets for member in family])[:, np.newaxis])

    def check(self) -> None:
        require(self.means.ndim == 2 and self.means.size, "class means must be a matrix")
        classes, width = self.means.shape
        require(self.log_priors.shape == (classes,), "one prior per class is needed")
        require(self.axes.shape == (classes, width, width), "axes do not fit the means")
        require(self.variances.shape == (classes, width), "variances do not fit the means")
        require((self.variances > 0).all(), "variances must be positive")


def dense_columns(x: Matrix, columns: Ints) -> Floats:
    if isinstance(x, np.ndarray):
        return x[:, columns]
    values: Floats = x[:, columns].toarray()
    return values


class Likelihood(ABC):
    """The densities of some features under each class."""

    columns: Ints

    @property
    @abstractmethod
    def classes(self) -> int: ...

    @abstractmethod
    def log_likelihood(self, x: Matrix) -> Floats:
        """Shape (rows, classes), up to a term that is the same for every class."""

    def check(self) -> None:
        are_positions = self.columns.ndim == 1 and self.columns.dtype.kind == "i"
        require(are_positions and (self.columns >= 0).all(), "feature out of range")


@storable("normal_evidence")
class NormalLikelihood(Likelihood):
    """`means` and `variances` (features, classes) are of (x - center) / scale."""

    columns: Ints
    center: Floats
    scale: Floats
    means: Floats
    variances: Floats

    @property
    def classes(self) -> int:
        return int(self.means.shape[1])

    @cached_property
    def _terms(self) -> tuple[Floats, Floats, Floats]:
        constant = -(self.means**2 / self.variances + np.log(self.variances)) / 2
        return constant, self.means / self.variances, -0.5 / self.variances

    def log_likelihood(self, x: Matrix) -> Floats:
        values = (dense_columns(x, self.columns) - self.center) / self.scale
        is_present = np.isfinite(values)
        values = np.where(is_present, np.clip(values, -FARTHEST, FARTHEST), 0.0)
        constant, linear, quadratic = self._terms
        total: Floats = is_present @ constant + values @ linear + values**2 @ quadratic
        return total

    def check(self) -> None:
        super().check()
        require(self.center.shape == self.scale.shape == self.columns.shape, "scaling is misshapen")
        require(
            self.means.ndim == 2 and len(self.means) == len(self.columns), "means are misshapen"
        )
        require(self.variances.shape == self.means.shape, "variances are misshapen")
        require((self.variances > 0).all() and (self.scale > 0).all(), "spreads must be positive")


@storable("level_evidence")
class CategoricalLikelihood(Likelihood):
    """Feature j has the sorted values `levels[ends[j - 1]:ends[j]]`; any other is left out.

    `log_shares` has a row for each of `levels`, and a column per class.
    """

    columns: Ints
    ends: Ints
    levels: Floats
    log_shares: Floats

    @property
    def classes(self) -> int:
        return int(self.log_shares.shape[1])

    @cached_property
    def _keys(self) -> Matrix:
        # Complex numbers sort by their real part first, so one search serves every feature.
        return (
            np.repeat(np.arange(len(self.ends)), np.diff(self.ends, prepend=0)) + 1j * self.levels
        )

    def log_likelihood(self, x: Matrix) -> Floats:
        keys = np.empty((x.shape[0], len(self.columns)), dtype=complex)
        keys.real, keys.imag = np.arange(len(self.columns)), dense_columns(x, self.columns)
        found = np.minimum(np.searchsorted(self._keys, keys), len(self.levels) - 1)
        total: Floats = np.einsum("ij,ijk->ik", self._keys[found] == keys, self.log_shares[found])
        return total

    def check(self) -> None:
        super().check()
        require(self.ends.shape == self.columns.shape and len(self.ends), "ends are misshapen")
        require((np.diff(self.ends, prepend=0) > 0).all(), "each feature needs a level")
        require(self.levels.shape == (self.ends[-1],), "levels are misshapen")
        is_table = self.log_shares.ndim == 2 and len(self.log_shares) == len(self.levels)
        require(is_table, "shares are misshapen")


@storable("count_evidence")
class MultinomialLikelihood(Likelihood):
    """Counts of words, drawn from one distribution per class: `log_shares` (words, classes)."""

    columns: Ints
    log_shares: Floats

    @property
    def classes(self) -> int:
        return int(self.log_shares.shape[1])

    def log_likelihood(self, x: Matrix) -> Floats:
        if isinstance(x, np.ndarray):
            total = np.nan_to_num(x[:, self.columns], posinf=0, neginf=0) @ self.log_shares
        else:
            total = x[:, self.columns] @ self.log_shares
        return np.asarray(total)

    def check(self) -> None:
        super().check()
        is_table = self.log_shares.ndim == 2 and len(self.log_shares) == len(self.columns)
        require(is_table, "shares are misshapen")


@storable("curve_evidence")
class KdeLikelihood(Likelihood):
    """`log_densities` (features, knots, classes) at evenly spaced knots, joined by straight lines.

    A value beyond the knots counts as the nearest one.
    """

    columns: Ints
    first_knots: Floats
    spacings: Floats
    log_densities: Floats

    @property
    def classes(self) -> int:
        return int(self.log_densities.shape[2])

    def log_likelihood(self, x: Matrix) -> Floats:
        features, knots, classes = self.log_densities.shape
        places = (dense_columns(x, self.columns) - self.first_knots) / self.spacings
        is_present = ~np.isnan(places)
        places = np.clip(np.where(is_present, places, 0), 0, knots - 1)
        below = np.minimum(places.astype(np.intp), knots - 2)
        upper_share = places - below
        below += knots * np.arange(features)
        table = self.log_densities.reshape(-1, classes)
        total: Floats = np.einsum("ij,ijk->ik", is_present - upper_share, table[below])
        total += np.einsum("ij,ijk->ik", upper_share, table[below + 1])
        return total

    def check(self) -> None:
        super().check()
        shape = self.log_densities.shape
        require(len(shape) == 3 and shape[1] > 1, "densities are misshapen")
        shapes = {self.columns.shape, self.first_knots.shape, self.spacings.shape, shape[:1]}
        require(len(shapes) == 1 and (self.spacings > 0).all(), "knots are misshapen")


@storable("naive_bayes")
class NaiveBayes(Predictor):
    log_priors: Floats
    evidence: tuple[Likelihood, ...]

    @cached_property
    def _cells_per_row(self) -> int:
        looked_up = (e for e in self.evidence if not isinstance(e, MultinomialLikelihood))
        return len(self.log_priors) * (1 + sum(len(each.columns) for each in looked_up))

    def scores(self, x: Matrix) -> Floats:
        """Logarithms of the class probabilities, up to a term per row."""
        scores = np.tile(self.log_priors, (x.shape[0], 1))
        for part in blocks(len(scores), self._cells_per_row, fewest=1):
            for evidence in self.evidence:
                scores[part] += evidence.log_likelihood(x[part])
        return scores

    def predict(self, x: Matrix) -> Floats:
        return softmax(self.scores(x))

    def check(self) -> None:
        require(self.log_priors.ndim == 1 and len(self.log_priors), "priors are misshapen")
        for evidence in self.evidence:
            require(isinstance(evidence, Likelihood), "not evidence of a class")
            require(evidence.classes == len(self.log_priors), "evidence is of other classes")
