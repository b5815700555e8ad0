"""Training a PyTorch network on the CPU or a GPU, until its plan or the clock ends."""

import math
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import replace
from functools import cache
from typing import TypeVar

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from surefit._models.base import FittedPath, FoldData
from surefit._models.neural.predictors import OutputHead
from surefit._models.neural.solvers.base import (
    MOMENTUM,
    SQUARES_MOMENTUM,
    EpochPlan,
    fit_outputs,
    orthogonalise,
)
from surefit._models.predictors import Predictor
from surefit._utils.arrays import Floats, Ints, Matrix
from surefit._utils.errors import warn

T = TypeVar("T")
Weights = dict[str, Tensor]
LEAST_BATCH = 32
WARM_UP_STEPS = 3
WARM_UP = 0.03
# The running average of the weights reaches back over about this share of the steps taken.
AVERAGED = 0.2
# Each row of a batch comes with a random number below this, for augmentation.
NOISE = 4096
STEPS_DRAWN = 64


class Net(ABC):
    """What the training loop asks of an architecture."""

    # The weights that Muon trains, of shape (outputs, inputs...).
    matrices: tuple[str, ...] = ()

    def __init__(self, data: FoldData, device: str) -> None:
        self.data, self.device, self.dtype = data, device, working_type(device)
        self.random = np.random.default_rng(data.seed)

    def tensor(self, values: Matrix) -> Tensor:
        return torch.tensor(values, dtype=torch.float32, device=self.device)

    def normal(self, *shape: int, scale: float) -> Tensor:
        return self.tensor(scale * self.random.standard_normal(shape))

    @abstractmethod
    def inputs(self, x: Matrix) -> Floats:
        """The matrix as the net takes it."""

    @abstractmethod
    def start(self) -> Weights: ...

    @abstractmethod
    def learn(self, weights: Weights, x: Tensor, noise: Tensor) -> Tensor:
        """Scores (rows, scores) for a training batch."""

    @abstractmethod
    def settle(self, weights: Weights, x: Tensor) -> Weights:
        """The weights as `score` and `export` take them, given some training rows."""

    @abstractmethod
    def score(self, weights: Weights, x: Tensor) -> Tensor:
        """Scores (rows, scores) in single precision."""

    @abstractmethod
    def export(self, weights: Weights, outputs: OutputHead) -> Predictor:
        """The same function as `score`, as plain data."""


def train_net(
    make_net: Callable[[FoldData, str], Net], plan: EpochPlan, data: FoldData
) -> FittedPath:
    def train(device: str, batch: int) -> FittedPath:
        return _Run(make_net(data, device), replace(plan, batch=batch)).path()

    with using_threads(data.threads), torch.enable_grad():
        return within_memory(train, data.device, plan.batch)


class _Run:
    def __init__(self, net: Net, plan: EpochPlan) -> None:
        self.net, self.plan, self.data = net, plan, net.data
        data, self.outputs = net.data, fit_outputs(net.data)
        self.x, self.x_valid = (net.tensor(net.inputs(x)) for x in (data.x, data.x_valid))
        self.y = net.tensor((data.y - self.outputs.center) / self.outputs.scale)
        self.weight = net.tensor(np.ones(len(data.y)) if data.weight is None else data.weight)
        self.batch = min(plan.batch, len(data.y))
        # The batch's rows, and its noise.
        self.draw = torch.zeros((2, self.batch), dtype=torch.long, device=net.device)
        self.optimiser = Optimiser(net.start(), net.matrices, plan, net.dtype)
        self.step = CudaGraphStep(self._step) if net.device == "cuda" else self._step

    def path(self) -> FittedPath:
        clock, draws = self.data.clock, self._draws()
        marks = [math.ceil(epochs * len(self.y) / self.batch) for epochs in self.plan.epochs]
        schedule = LearningRateSchedule(marks[-1], clock.deadline)
        predictors, predictions, cut_short = [], [], False
        for mark in self.data.wanted(marks):
            while schedule.steps < mark and not cut_short:
                self.draw.copy_(next(draws))
                self.optimiser.pace.copy_(torch.tensor(schedule.advance()))
                self.step()
                cut_short = clock.called_off() or schedule.is_out_of_time()
            began = time.monotonic()
            with torch.no_grad(), full_precision(self.net.device):
                sample = self.x[:: max(1, len(self.x) // 256)]
                weights = self.net.settle(self.optimiser.average, sample)
                parts = [self.net.score(weights, x) for x in torch.split(self.x_valid, self.batch)]
                predictions.append(self.outputs.finish(to_array(torch.cat(parts).double()[None])))
                predictors.append(self.net.export(weights, self.outputs))
            schedule.reserve = time.monotonic() - began
            if cut_short:
                break
        points = self.plan.epochs[: len(predictors)]
        return FittedPath(points, predictors, np.stack(predictions), cut_short or schedule.hurried)

    def _step(self) -> None:
        rows, noise = self.draw
        scores = self.net.learn(self.optimiser.weights, self.x.index_select(0, rows), noise)
        self.optimiser.step((self._losses(scores, self.y[rows]) * self.weight[rows]).mean())

    def _losses(self, scores: Tensor, y: Tensor) -> Tensor:
        if self.data.classes > 2:
            return functional.cross_entropy(scores, y.long(), reduction="none")
        if self.data.classes:
            return functional.binary_cross_entropy_with_logits(scores[:, 0], y, reduction="none")
        errors = scores[:, 0] - y
        level = self.data.shape.loss.level
        return errors.square() if level is None else errors.abs() + (1 - 2 * level) * errors

    def _draws(self) -> Iterator[Tensor]:
        """Many steps' draws go to the device at once."""
        random, wanted = self.net.random, STEPS_DRAWN * self.batch
        queue: Ints = np.empty(0, np.int64)
        while True:
            passes = math.ceil((wanted - len(queue)) / len(self.y))
            queue = np.hstack([queue, *(random.permutation(len(self.y)) for _ in range(passes))])
            rows, queue = queue[:wanted].reshape(-1, self.batch), queue[wanted:]
            draws = np.stack([rows, random.integers(NOISE, size=rows.shape)], axis=1)
            yield from torch.from_numpy(draws).to(self.net.device)


class Optimiser:
    """Muon for `matrices` and Adam for the rest, with a running average of the weights.

    `weights` are views of one flat tensor, so that most updates are one operation for all.
    `torch.optim` is not used, since it takes seconds to import.
    """

    def __init__(
        self, start: Weights, matrices: Collection[str], plan: EpochPlan, dtype: torch.dtype
    ) -> None:
        self.plan, self.dtype = plan, dtype
        names = sorted(start, key=lambda name: name not in matrices)
        self.shapes = {name: start[name].shape for name in names}
        self.flat = torch.cat([start[name].flatten() for name in names])
        self.flat_average = self.flat.clone()
        self.weights = {name: w.requires_grad_() for name, w in self._views(self.flat).items()}
        self.average = self._views(self.flat_average)
        self.momenta = [torch.zeros_like(start[name]) for name in names[: len(matrices)]]
        self.split = sum(momentum.numel() for momentum in self.momenta)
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
            self._muon(gradients)
            self._adam(torch.cat([g.flatten() for g in gradients[len(self.momenta) :]]))
            self.flat_average.lerp_(self.flat, self.pace[1])

    def _muon(self, gradients: Sequence[Tensor]) -> None:
        for weight, gradient, momentum in zip(
            self.weights.values(), gradients, self.momenta, strict=False
        ):
            momentum.lerp_(gradient, 1 - MOMENTUM)
            ahead = gradient.lerp(momentum, MOMENTUM).flatten(1).to(self.dtype)
            rate = self.plan.rate * max(1.0, len(ahead) / ahead.shape[1]) ** 0.5
            direction = orthogonalise(ahead).to(weight.dtype).reshape(weight.shape)
            weight.addcmul_(direction, self.pace[0], value=-rate)

    def _adam(self, gradient: Tensor) -> None:
        self.mean.lerp_(gradient, 1 - MOMENTUM)
        self.squares.mul_(SQUARES_MOMENTUM).addcmul_(gradient, gradient, value=1 - SQUARES_MOMENTUM)
        self.correction.mul_(SQUARES_MOMENTUM).add_(1 - SQUARES_MOMENTUM)
        roots = (self.squares / self.correction).add_(1e-16).sqrt_()
        step = self.mean * self.pace[0]
        self.flat[self.split :].addcdiv_(step, roots, value=-self.plan.vector_rate)


class LearningRateSchedule:
    """The step size rises briefly and falls to nothing by the last step or, if sooner, in time.

    While the steps are on course to finish, the clock has no effect on them.
    """

    def __init__(self, total: int, deadline: float) -> None:
        self.total, self.deadline = total, deadline
        self.steps, self.progress, self.hurried = 0, 0.0, False
        # Seconds that the last point will need, and when the timed steps began.
        self.reserve, self.began = 0.0, time.monotonic()

    def advance(self) -> tuple[float, float]:
        """The share of the full step size, and how far the average moves, for the next step."""
        now = time.monotonic()
        left = float(self.total - self.steps)
        timed = self.steps - 4
        if timed <= 0:
            self.began = now
        elif timed >= 8:
            affordable = (self.deadline - self.reserve - now) * timed / max(now - self.began, 1e-9)
            self.hurried |= affordable < left
            left = max(1.0, min(left, affordable))
        share = min(1.0, (self.steps + 1) / (WARM_UP * self.total + 3)) * (1 - self.progress)
        self.progress += (1 - self.progress) / left
        self.steps += 1
        return share, 1 / (1 + AVERAGED * self.steps)

    def is_out_of_time(self) -> bool:
        return self.steps < self.total and time.monotonic() + self.reserve >= self.deadline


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


def to_array(tensor: Tensor) -> Floats:
    """A copy that later steps cannot change."""
    return np.array(tensor.cpu().numpy(), order="C")
