"""What the PyTorch networks share: their interface, the device, the optimiser and the loss."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from functools import cache
from typing import TypeVar

import numpy as np
import torch
from torch import Tensor

from surefit._models.base import FoldData
from surefit._models.neural.predictors import OutputHead
from surefit._models.neural.solvers.epochs import EpochPlan
from surefit._models.predictors import Predictor
from surefit._utils.arrays import Floats, Matrix
from surefit._utils.errors import warn

T = TypeVar("T")
LEAST_BATCH = 32
WARM_UP_STEPS = 3
Weights = dict[str, Tensor]
MOMENTUM = 0.9
SQUARES_MOMENTUM = 0.98
GATE_DECAY = 0.15
# Each odd quintic raises small singular values about 3.4 times, and keeps large ones near 1.
QUINTIC = (3.4445, -4.7750, 2.0315)
QUINTIC_STEPS = 4
# Each row of a batch comes with a random number below this, for dropout and augmentation.
NOISE = 4096


# What differs between the CPU and a GPU: precision, graphs, and running out of memory.


@cache
def working_type(device: str) -> torch.dtype:
    """bfloat16 where the hardware multiplies it; elsewhere it is slower than single precision."""
    if device == "cuda":
        is_native = torch.cuda.get_device_capability()[0] >= 8
    else:
        is_native = getattr(torch.cpu, "_is_avx512_bf16_supported", bool)()
    return torch.bfloat16 if is_native else torch.float32


@contextmanager
def using_threads(threads: int) -> Iterator[None]:
    before = torch.get_num_threads()
    torch.set_num_threads(threads)
    try:
        yield
    finally:
        torch.set_num_threads(before)


def full_precision(device: str) -> AbstractContextManager[object]:
    """cuDNN would round convolutions to ten bits, and the NumPy predictor would then differ."""
    return torch.backends.cudnn.flags(enabled=False) if device == "cuda" else nullcontext()


def within_memory(train: Callable[[str, int], T], device: str, batch: int) -> T:
    """`train(device, batch)`. If the GPU runs out of memory: smaller batches, then the CPU."""
    size = batch
    while device == "cuda" and torch.cuda.is_available():
        try:
            result = train(device, size)
        except torch.cuda.OutOfMemoryError:
            pass
        else:
            if size < batch:
                warn(f"The GPU ran out of memory, so batches were cut from {batch} rows to {size}.")
            return result
        # Only outside the `except` block are the failed attempt's tensors free.
        torch.cuda.empty_cache()
        size //= 4
        if size < LEAST_BATCH:
            warn("The GPU ran out of memory, so a network was trained on the CPU, which is slower.")
            break
    return train("cpu", batch)


class CudaGraphStep:
    """A step that is recorded once as a CUDA graph, and then costs a single launch.

    It must read its inputs from tensors that stay in place, and never wait for the device.
    """

    def __init__(self, step: Callable[[], None]) -> None:
        self.step = step
        self.calls = 0
        self.stream = torch.cuda.Stream()  # type: ignore[no-untyped-call]
        self.graph: torch.cuda.CUDAGraph | None = None

    def __call__(self) -> None:
        self.calls += 1
        if self.calls <= WARM_UP_STEPS:
            # Libraries choose kernels and take workspace on first use, which cannot be recorded.
            self.stream.wait_stream(torch.cuda.current_stream())
            with torch.cuda.stream(self.stream):
                self.step()
            torch.cuda.current_stream().wait_stream(self.stream)
            return
        if self.graph is None:
            self.graph = torch.cuda.CUDAGraph()
            with torch.cuda.graph(self.graph, stream=self.stream):
                self.step()
        self.graph.replay()


# Muon for hidden matrices and Adam for the rest, with a running average of the weights.
#
# Muon (Jordan and others, 2024) steps along the nearest orthogonal matrix to the momentum, which
# takes far fewer passes over the data. Every tensor's first axis is the fold, and no operation
# mixes folds. `torch.optim` is not used: it has no batched Muon, and takes seconds to import.


def orthogonalise(matrices: Tensor) -> Tensor:
    """Bring the singular values of each of a stack of matrices near to 1."""
    is_tall = matrices.shape[1] > matrices.shape[2]
    x = matrices.mT if is_tall else matrices
    x = x / (torch.linalg.vector_norm(x, dim=(1, 2), keepdim=True) + 1e-12)
    a, b, c = QUINTIC
    for _ in range(QUINTIC_STEPS):
        gram = torch.bmm(x, x.mT)
        x = torch.baddbmm(x, torch.baddbmm(gram, gram, gram, beta=b, alpha=c), x, beta=a)
    return x.mT if is_tall else x


class Optimiser:
    """`weights` are views of one flat tensor, so that most updates are one operation for all."""

    def __init__(
        self,
        start: Weights,
        matrices: Collection[str],
        gates: Collection[str],
        plan: EpochPlan,
        dtype: torch.dtype,
    ) -> None:
        self.plan, self.dtype = plan, dtype
        names = sorted(start, key=lambda name: (name not in matrices, name not in gates))
        self.shapes = {name: start[name].shape for name in names}
        self.flat = torch.cat([start[name].flatten() for name in names])
        self.flat_average = self.flat.clone()
        self.weights = {name: w.requires_grad_() for name, w in self._views(self.flat).items()}
        self.average = self._views(self.flat_average)
        self.momenta = [torch.zeros_like(start[name]) for name in names[: len(matrices)]]
        self.split = sum(momentum.numel() for momentum in self.momenta)
        self.gates = self.flat[self.split :][: sum(start[name].numel() for name in gates)]
        self.mean = torch.zeros_like(self.flat[self.split :])
        self.squares = torch.zeros_like(self.mean)
        # The share of the full step size, and how far the average moves. A CUDA graph would
        # freeze Python numbers.
        self.pace = self.flat.new_zeros(2)
        self.correction = self.flat.new_zeros(())

    def _views(self, flat: Tensor) -> Weights:
        parts = torch.split(flat, [shape.numel() for shape in self.shapes.values()])
        pairs = zip(self.shapes.items(), parts, strict=True)
        return {name: part.view(shape).detach() for (name, shape), part in pairs}

    def step(self, loss: Tensor) -> None:
        gradients = torch.autograd.grad(loss, list(self.weights.values()))
        with torch.no_grad():
            self.flat[: self.split].mul_(1 - self.pace[0] * (self.plan.rate * self.plan.decay))
            self.gates.mul_(1 - self.pace[0] * (self.plan.vector_rate * GATE_DECAY))
            self._muon(gradients)
            self._adam(torch.cat([g.flatten() for g in gradients[len(self.momenta) :]]))
            self.flat_average.lerp_(self.flat, self.pace[1])

    def _muon(self, gradients: Sequence[Tensor]) -> None:
        for weight, gradient, momentum in zip(
            self.weights.values(), gradients, self.momenta, strict=False
        ):
            momentum.lerp_(gradient, 1 - MOMENTUM)
            ahead = gradient.lerp(momentum, MOMENTUM).flatten(2).to(self.dtype)
            rate = self.plan.rate * max(1.0, ahead.shape[1] / ahead.shape[2]) ** 0.5
            direction = orthogonalise(ahead).to(weight.dtype).reshape(weight.shape)
            weight.addcmul_(direction, self.pace[0], value=-rate)

    def _adam(self, gradient: Tensor) -> None:
        self.mean.lerp_(gradient, 1 - MOMENTUM)
        self.squares.mul_(SQUARES_MOMENTUM).addcmul_(gradient, gradient, value=1 - SQUARES_MOMENTUM)
        self.correction.mul_(SQUARES_MOMENTUM).add_(1 - SQUARES_MOMENTUM)
        spread = (self.squares / self.correction).add_(1e-16).sqrt_()
        step = self.mean * self.pace[0]
        self.flat[self.split :].addcdiv_(step, spread, value=-self.plan.vector_rate)


# What the training loop asks of an architecture.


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


# The target as a network learns it.


def fit_outputs(data: FoldData) -> OutputHead:
    if data.classes:
        return OutputHead(None)
    center = float(np.average(data.y, weights=data.weight))
    limits = (float(data.y.min()), float(data.y.max()))
    reach = max(limits[1] - center, center - limits[0]) or 1.0
    spread = reach * float(np.std((data.y - center) / reach))
    return OutputHead(limits, center, spread or 1.0)


def score_count(data: FoldData) -> int:
    return data.classes if data.classes > 2 else 1


def starting_scores(data: FoldData) -> Tensor:
    """The best constant, so that no step is spent on how rare a class is."""
    if not data.classes:
        return torch.zeros(1)
    logs = np.log(np.bincount(data.y, data.weight, data.classes) + 1.0)
    return torch.tensor(logs[1:] - logs[0] if data.classes == 2 else logs - logs.mean()).float()


def row_losses(scores: Tensor, y: Tensor, data: FoldData) -> Tensor:
    """For scores of shape (folds, rows, scores)."""
    if data.classes > 2:
        return -scores.log_softmax(dim=2).gather(2, y.long()[:, :, None])[:, :, 0]
    if data.classes:
        return torch.nn.functional.binary_cross_entropy_with_logits(
            scores[:, :, 0], y, reduction="none"
        )
    errors = scores[:, :, 0] - y
    return errors.abs() if data.shape.metric == "mae" else errors.square()
