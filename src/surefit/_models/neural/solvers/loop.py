"""Training one network per fold, all in step, until the plan or the clock ends."""

import dataclasses
import math
import time
from collections.abc import Callable, Iterator, Sequence

import numpy as np
import torch
from torch import Tensor

from surefit._models.base import FittedPath, FoldData
from surefit._models.neural.solvers.base import (
    NOISE,
    CudaGraphStep,
    Net,
    Optimiser,
    fit_outputs,
    full_precision,
    row_losses,
    using_threads,
    within_memory,
)
from surefit._models.neural.solvers.epochs import EpochPlan, LearningRateSchedule
from surefit._models.predictors import Predictor
from surefit._utils.arrays import Floats, Ints

STEPS_DRAWN = 64


NetMaker = Callable[[Sequence[FoldData], str], Net]


def train_folds(make_net: NetMaker, plan: EpochPlan, folds: Sequence[FoldData]) -> list[FittedPath]:
    if len({data.classes for data in folds}) > 1:
        return [train_folds(make_net, plan, [data])[0] for data in folds]

    def train(device: str, batch: int) -> list[FittedPath]:
        return _Run(make_net(folds, device), dataclasses.replace(plan, batch=batch)).paths()

    with using_threads(folds[0].threads), torch.enable_grad():
        return within_memory(train, folds[0].device, plan.batch)


class _Run:
    def __init__(self, net: Net, plan: EpochPlan) -> None:
        self.net, self.plan, self.folds = net, plan, net.folds
        self.first = net.folds[0]
        self.sizes = [len(data.y) for data in self.folds]
        self.starts = np.cumsum([0, *self.sizes])
        self.outputs = [fit_outputs(data) for data in self.folds]
        self._load_rows()
        batch = math.ceil(min(plan.batch, max(self.sizes)) / net.members) * net.members
        self.marks = [math.ceil(epoch * np.mean(self.sizes) / batch) for epoch in plan.epochs]
        # The batch's rows, and its noise.
        self.draw = torch.zeros((2, len(self.folds), batch), dtype=torch.long, device=net.device)
        self.optimiser = Optimiser(net.start(), net.matrices, net.gates, plan, net.dtype)
        self.step = CudaGraphStep(self._step) if net.device == "cuda" else self._step
        self.clock = self.first.clock
        self.kept: list[list[tuple[Predictor, Floats]]] = []
        self.losses: list[float] = []

    def _load_rows(self) -> None:
        """All folds' rows, end to end, stay on the device."""
        net, numbered = self.net, list(enumerate(self.folds))
        self.x = torch.cat([net.tensor(net.inputs(fold, data.x)) for fold, data in numbered])
        self.valid = [net.tensor(net.inputs(fold, data.x_valid)) for fold, data in numbered]
        targets = [(d.y - self.outputs[f].center) / self.outputs[f].scale for f, d in numbered]
        weights = [np.ones(len(d.y)) if d.weight is None else d.weight for d in self.folds]
        self.y, self.weight = (net.tensor(np.concatenate(part)) for part in (targets, weights))

    def _step(self) -> None:
        rows, noise = self.draw
        x = self.x.index_select(0, rows.flatten()).view(*rows.shape, -1)
        scores = self.net.learn(self.optimiser.weights, x, noise)
        losses = row_losses(scores, self.y[rows], self.first) * self.weight[rows]
        self.optimiser.step(losses.sum() / rows.shape[1])

    def _draws(self) -> Iterator[Tensor]:
        random, batch = self.net.random, self.draw.shape[2]
        queues: list[Ints] = [np.empty(0, np.int64)] * len(self.folds)
        while True:
            for fold, size in enumerate(self.sizes):
                more = math.ceil((STEPS_DRAWN * batch - len(queues[fold])) / size)
                passes = [random.permutation(size) + self.starts[fold] for _ in range(more)]
                queues[fold] = np.concatenate([queues[fold], *passes]) if passes else queues[fold]
            rows = np.stack([q[: STEPS_DRAWN * batch].reshape(-1, batch) for q in queues], axis=1)
            queues = [queue[STEPS_DRAWN * batch :] for queue in queues]
            draws = np.stack([rows, random.integers(NOISE, size=rows.shape)], axis=1)
            yield from torch.from_numpy(draws).to(self.net.device)

    def paths(self) -> list[FittedPath]:
        last = self.first.last_point
        wanted = len(self.marks) if last is None else min(last + 1, len(self.marks))
        schedule = LearningRateSchedule(self.marks[-1], self.clock.deadline)
        draws, cut_short = self._draws(), False
        while len(self.kept) < wanted and not cut_short and not self._is_stale():
            while schedule.steps < self.marks[len(self.kept)] and not cut_short:
                self.draw.copy_(next(draws))
                self.optimiser.pace.copy_(torch.tensor(schedule.advance()))
                self.step()
                cut_short = self.clock.called_off() or schedule.is_out_of_time()
            began = time.monotonic()
            with torch.no_grad(), full_precision(self.net.device):
                self._keep()
            schedule.reserve = time.monotonic() - began
        return [
            FittedPath(
                self.plan.epochs[: len(points)],
                [predictor for predictor, _ in points],
                np.stack([predicted for _, predicted in points]),
                cut_short or schedule.hurried,
            )
            for points in zip(*self.kept, strict=True)
        ]

    def _keep(self) -> None:
        points = []
        for fold, outputs in enumerate(self.outputs):
            own = {name: weight[fold] for name, weight in self.optimiser.average.items()}
            rows = self.x[self.starts[fold] : self.starts[fold + 1]]
            own = self.net.settle(own, fold, rows[:: max(1, len(rows) // 256)])
            parts = [self.net.score(own, x) for x in torch.split(self.valid[fold], self.plan.batch)]
            predicted = outputs.finish(torch.cat(parts, dim=1).double().cpu().numpy())
            points.append((self.net.export(own, fold, outputs), predicted))
        self.kept.append(points)
        if all(data.may_stop_early and len(data.y_valid) for data in self.folds):
            pairs = zip(self.folds, points, strict=True)
            self.losses.append(sum(data.validation_loss(point[1]) for data, point in pairs))

    def _is_stale(self) -> bool:
        """Whether the last two points were both clearly worse than an earlier one."""
        return len(self.losses) > 2 and min(self.losses[-2:]) > 1.02 * min(self.losses)
