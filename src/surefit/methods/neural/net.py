"""What the training loop asks of an architecture."""

from abc import ABC, abstractmethod
from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from surefit.arrays import Floats, Matrix
from surefit.methods.neural.hardware import working_type
from surefit.methods.neural.optimiser import Weights
from surefit.methods.training import FoldData
from surefit.predictors.base import Predictor
from surefit.predictors.deep import OutputHead

# Each row of a batch comes with a random number below this, for dropout and augmentation.
NOISE = 4096


class Net(ABC):
    """An architecture. Every tensor's first axis is the fold."""

    # The weights that Muon trains, of shape (folds, outputs, inputs...).
    matrices: tuple[str, ...]
    # Weights that decay, so that an input that earns no gradient fades out.
    gates: tuple[str, ...] = ()
    # Rows of a batch must be a multiple of this.
    members = 1

    def __init__(self, folds: Sequence[FoldData], device: str) -> None:
        self.folds, self.device, self.dtype = folds, device, working_type(device)
        self.random = np.random.default_rng(folds[0].seed)

    def tensor(self, values: Matrix) -> Tensor:
        return torch.tensor(values, dtype=torch.float32, device=self.device)

    def normal(self, *shape: int, spread: float = 1.0) -> Tensor:
        return self.tensor(spread * self.random.standard_normal((len(self.folds), *shape)))

    def inputs(self, fold: int, x: Matrix) -> Floats:
        """A fold's matrix as the net takes it, of one width for all folds."""
        return x  # type: ignore[no-any-return]

    @abstractmethod
    def start(self) -> Weights: ...

    @abstractmethod
    def learn(self, weights: Weights, x: Tensor, noise: Tensor) -> Tensor:
        """Scores (folds, rows, scores) for a training batch."""

    @abstractmethod
    def score(self, weights: Weights, x: Tensor) -> Tensor:
        """Single-precision scores (members, rows, scores), from one fold's weights and rows."""

    @abstractmethod
    def export(self, weights: Weights, fold: int, outputs: OutputHead) -> Predictor:
        """The same function as `score`, as plain data."""

    def settle(self, weights: Weights, fold: int, x: Tensor) -> Weights:
        """One fold's weights as `score` and `export` take them, given some training rows."""
        return weights


def to_array(tensor: Tensor) -> Floats:
    """A copy that later steps cannot change."""
    return np.array(tensor.cpu().numpy(), order="C")
