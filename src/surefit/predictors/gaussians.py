"""Bayes' rule with a multivariate normal density for each class."""

from functools import cached_property

import numpy as np

from surefit.arrays import Floats, Matrix
from surefit.codec import require, storable
from surefit.predictors.base import Predictor
from surefit.predictors.links import softmax

# Keeps the square of an absurd input finite.
FARTHEST_JOINT = 1e100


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
        step = max((1 << 18) // means.size, 1)
        for start in range(0, len(x), step):
            block = slice(start, start + step)
            rotated = (
                np.clip(x[block], -FARTHEST_JOINT, FARTHEST_JOINT) - means[:, np.newaxis]
            ) @ axes
            scores[:, block] = (np.square(rotated, out=rotated) @ precisions).T / -2
        return softmax(scores + np.stack([member._offsets for member in family])[:, np.newaxis])

    def check(self) -> None:
        require(self.means.ndim == 2 and self.means.size, "class means must be a matrix")
        classes, width = self.means.shape
        require(self.log_priors.shape == (classes,), "one prior per class is needed")
        require(self.axes.shape == (classes, width, width), "axes do not fit the means")
        require(self.variances.shape == (classes, width), "variances do not fit the means")
        require((self.variances > 0).all(), "variances must be positive")
