"""Muon for hidden matrices and Adam for the rest, with a running average of the weights.

Muon (Jordan and others, 2024) steps along the nearest orthogonal matrix to the momentum, which
takes far fewer passes over the data. Every tensor's first axis is the fold, and no operation
mixes folds. `torch.optim` is not used: it has no batched Muon, and takes seconds to import.
"""

from collections.abc import Collection, Sequence

import torch
from torch import Tensor

from surefit.methods.neural.plan import EpochPlan

Weights = dict[str, Tensor]
MOMENTUM = 0.9
SQUARES_MOMENTUM = 0.98
GATE_DECAY = 0.15
# Each odd quintic raises small singular values about 3.4 times, and keeps large ones near 1.
QUINTIC = (3.4445, -4.7750, 2.0315)
QUINTIC_STEPS = 4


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
