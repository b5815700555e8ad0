"""A sum of boosted trees, kept in LightGBM's text format."""

import dataclasses
from functools import cached_property
from typing import Any, Literal, get_args

import numpy as np

from surefit.arrays import Floats, Matrix
from surefit.codec import require, storable
from surefit.predictors.base import Predictor
from surefit.predictors.booster_native import NativeModel, native_model
from surefit.predictors.booster_text import first_rounds, trimmed
from surefit.predictors.links import probabilities

Link = Literal["identity", "exp", "probabilities"]


def apply_link(link: Link, scores: Floats) -> Floats:
    if link == "probabilities":
        return probabilities(scores)
    return np.exp(np.minimum(scores, 700.0)) if link == "exp" else scores


def lightgbm_bytes(booster: Any) -> bytes:
    """Every round of a `lightgbm.Booster`, as `Booster.model`."""
    return trimmed(booster.model_to_string(num_iteration=-1))


@storable("booster")
class Booster(Predictor):
    """link(center + scale * the sum of the first `rounds` rounds of `model`).

    The points of a path share `model`. `library` names its format, whoever grew the trees.
    """

    library: Literal["lightgbm"]
    model: bytes
    rounds: int
    link: Link
    center: float = 0.0
    scale: float = 1.0

    @cached_property
    def _native(self) -> NativeModel:
        return native_model(self.model)

    @property
    def outputs(self) -> int:
        """Scores that it computes for each row."""
        return self._native.outline.outputs

    def predict(self, x: Matrix) -> Floats:
        return apply_link(self.link, self.scores(x))

    def scores(self, x: Matrix, start: int = 0) -> Floats:
        """(rows, scores) before the link, leaving out the rounds before `start`."""
        sums = self._native.scores(x, start, self.rounds)
        return self.scale * sums + (0.0 if start else self.center)

    def contributions(self, x: Matrix) -> Floats:
        """(rows, scores, features + 1): exact Shapley values of the scores, then their base."""
        shares = self.scale * self._native.contributions(x, self.rounds)
        shares[:, :, -1] += self.center
        return shares

    def compact(self) -> "Booster":
        return dataclasses.replace(self, model=first_rounds(self.model, self.rounds))

    def check(self) -> None:
        require(self.library == "lightgbm", f"unknown booster format {self.library!r}")
        require(self.link in get_args(Link), f"unknown link {self.link!r}")
        require(np.isfinite([self.center, self.scale]).all(), "a booster's scale is not finite")
        require(isinstance(self.model, bytes), "a booster's model is not text")
        require(isinstance(self.rounds, int) and self.rounds > 0, "a booster has no rounds")
        require(self.link == "probabilities" or self.outputs == 1, "wrong link")
        require(self._native.outline.rounds > 0, "a booster has no trees")

    def __reduce__(self) -> tuple[Any, ...]:
        # The parsed model is a pointer, which means nothing in another process.
        return Booster, (self.library, self.model, self.rounds, self.link, self.center, self.scale)
