"""A network for tables in PyTorch, after TabM and RealMLP. All folds can train as one."""

import math
from collections.abc import Mapping, Sequence
from functools import partial
from typing import ClassVar

from surefit.features.recipe import Recipe
from surefit.methods.base import Method
from surefit.methods.neural.plan import (
    CURVES,
    MOST_EMBEDDED,
    WAVES,
    EpochPlan,
    longer_and_wider,
    planned_epochs,
    shortened,
)
from surefit.methods.settings import Range, Setting, Settings
from surefit.methods.shape import ProblemShape
from surefit.methods.training import FittedPath, FoldData

DEEP_SNAPSHOTS = (0.08, 0.17, 0.3, 0.45, 0.7, 1.0)
VECTOR_RATE = 0.025


class Deep(Method):
    name = "deep"
    summary = "A stronger network than mlp, for thousands of rows and more; it can use a GPU."
    settings: ClassVar[Mapping[str, Setting]] = {
        "epochs": Range(None, 1, 500, "Passes at which to score.", least=0.01),
        "length": Range(1.0, 0.5, 3, "The run's length, 1 being usual.", log=True, least=1e-3),
        "width": Range(128, 96, 256, "Units per layer.", log=True, whole=True, least=1),
        "depth": Range(3, 2, 4, "Hidden layers.", whole=True, least=1),
        "members": Range(4, 1, 8, "Networks that share the layers.", whole=True, least=1),
        "diversity": Range(0.2, 0.1, 1, "How far the members differ at first.", most=1),
        "learning_rate": Range(0.1, 0.04, 0.2, "Muon's peak rate.", log=True, least=1e-6, most=2),
        "weight_decay": Range(0.1, 0.03, 0.4, "Of the shared layers.", log=True, most=5),
        "dropout": Range(0.07, 0, 0.3, "Share of units dropped.", most=0.9),
        "curves": Range(0.3, 0, 0.6, "How much each number's learnt curves count; 0 for none."),
        "frequency": Range(12.0, 3, 50, "Of the curves' quickest wave.", log=True, least=1),
    }
    path_setting = "epochs"
    extra = ("neural", "torch")
    anytime = True

    def recipe(self, settings: Settings, shape: ProblemShape) -> Recipe:
        return Recipe(numbers="robust", codes=shape.codes > 0, single_precision=True)

    def train(self, settings: Settings, data: FoldData) -> FittedPath:
        return self.train_together(settings, [data])[0]

    def folds_at_once(self, folds: int, device: str) -> int:
        # On the CPU, halves lose little to overhead, and two cores can work on one candidate.
        return folds if device == "cuda" else math.ceil(folds / 2)

    def train_together(self, settings: Settings, folds: Sequence[FoldData]) -> list[FittedPath]:
        from surefit.methods.neural.loop import train_folds
        from surefit.methods.neural.table_net import TableNet

        return train_folds(partial(TableNet, settings), _deep_plan(settings, folds[0].shape), folds)

    def seconds(self, settings: Settings, shape: ProblemShape) -> float:
        plan, weights = _deep_plan(settings, shape), _deep_weights(settings, shape)
        units, waves = settings["width"] * settings["depth"], _waves(settings, shape)
        row = 2e-11 * weights + 2e-9 * units + 3e-9 * waves
        step = 4e-4 + 1.2e-10 * weights * settings["width"]
        scoring = len(plan.epochs) * shape.rows / 4 * settings["members"] * row
        steps = plan.epochs[-1] * max(1, shape.rows / plan.batch)
        return float(0.1 + scoring + steps * (step + min(plan.batch, shape.rows) * row))

    def memory(self, settings: Settings, shape: ProblemShape) -> float:
        # Five folds are held at once, each as its matrix and as a tensor.
        return 4e8 + 5 * (24.0 * shape.rows * shape.width + 100.0 * _deep_weights(settings, shape))

    def costlier(self, settings: Settings) -> Settings:
        return longer_and_wider(settings)

    def cheaper(self, settings: Settings, shape: ProblemShape, seconds: float) -> Settings:
        return shortened(settings, lambda changed: self.seconds(changed, shape), seconds)

    def complexity(self, settings: Settings, point: float, shape: ProblemShape) -> float:
        return _deep_weights(settings, shape)

    def starts(self, shape: ProblemShape) -> list[Settings]:
        # After the defaults: one for a signal with little noise, and one for a smooth signal.
        exact = {"length": 2.0, "members": 1, "dropout": 0.0, "learning_rate": 0.07}
        return [{}, exact, {"curves": 0.0}]


def _deep_plan(settings: Settings, shape: ProblemShape) -> EpochPlan:
    batch = 192 if shape.rows < 2500 else 384 if shape.rows < 8000 else 768
    usual = min(120, max(3, (2000 if shape.classes else 2800) / math.sqrt(shape.rows)))
    rate = settings["learning_rate"]
    epochs = planned_epochs(settings, usual, DEEP_SNAPSHOTS)
    return EpochPlan(epochs, batch, rate, VECTOR_RATE, settings["weight_decay"])


def _waves(settings: Settings, shape: ProblemShape) -> int:
    numbers = shape.numbers + 2 * shape.codes + 10 * shape.dates + 30 * (shape.texts + shape.images)
    return WAVES * CURVES * min(numbers, MOST_EMBEDDED) if settings["curves"] else 0


def _deep_weights(settings: Settings, shape: ProblemShape) -> float:
    width, inputs = settings["width"], shape.width + _waves(settings, shape) / WAVES
    return float(width * (inputs + (settings["depth"] - 1) * width + shape.outputs))


METHOD = Deep()
