"""A multilayer perceptron, trained in NumPy. One run scores several numbers of epochs."""

import math
from collections.abc import Mapping
from typing import ClassVar

import numpy as np

from surefit.features.recipe import Recipe
from surefit.methods.base import Method
from surefit.methods.mlp_trainer import Trainer, ramp_count
from surefit.methods.neural.plan import longer_and_wider
from surefit.methods.settings import Choice, Range, Setting, Settings
from surefit.methods.shape import ProblemShape
from surefit.methods.training import FittedPath, FoldData

# The shares of the run at which the averaged weights are kept.
MLP_SNAPSHOTS = (0.05, 0.1, 0.2, 0.33, 0.5, 0.65, 0.8, 1.0)
# A run ends once two snapshots in a row are this much worse than its best.
OVERFITTED = 1.02
FEWEST_EPOCHS = 3


class MultilayerPerceptron(Method):
    name = "mlp"
    summary = "Smooth effects and many interacting numbers; it errs differently from trees."
    settings: ClassVar[Mapping[str, Setting]] = {
        "epochs": Range(None, 1, 500, "Passes at which to score.", whole=True, least=1),
        "length": Range(1.0, 0.5, 4, "The run's length, 1 being usual.", log=True, least=1e-3),
        "width": Range(128, 64, 320, "Units per layer.", log=True, whole=True, least=1),
        "depth": Range(3, 1, 4, "Hidden layers.", whole=True, least=1),
        "learning_rate": Range(0.01, 0.002, 0.02, "AdamW's peak rate.", log=True, least=1e-6),
        "weight_decay": Range(0.1, 0.01, 0.8, "AdamW's decay.", log=True),
        "dropout": Range(0.1, 0, 0.4, "Share of units dropped.", most=0.9),
        "ramps": Choice((16, 0, 4, 8, 32), "Pieces into which each number's range is cut."),
        "ramp_gain": Range(0.35, 0.1, 1, "How much the pieces count at first.", log=True),
        "activation": Choice(("silu", "relu"), "The hidden units' function."),
    }
    path_setting = "epochs"
    anytime = True

    def recipe(self, settings: Settings, shape: ProblemShape) -> Recipe:
        return Recipe(numbers="robust", single_precision=True)

    def train(self, settings: Settings, data: FoldData) -> FittedPath:
        planned = _planned_epochs(settings, data.shape)
        trainer = Trainer(settings, data, _batch_size(data.shape), planned[-1])
        stops_early = data.may_stop_early and not settings["epochs"] and len(data.y_valid) > 0
        points, networks, predictions, losses = [], [], [], []
        cut_short = False
        for epochs in planned[: None if data.last_point is None else data.last_point + 1]:
            cut_short = not trainer.train_until(epochs)
            points.append(trainer.epochs_done)
            networks.append(trainer.snapshot())
            predictions.append(trainer.validation_outputs(networks[-1]))
            losses.append(data.validation_loss(predictions[-1]) if stops_early else 0.0)
            # Overconfidence raises log loss early, and calibration takes much of that back.
            margin = OVERFITTED ** (5 if data.classes > 2 else 2 if data.classes else 1)
            if cut_short or min(losses[-2:]) > margin * min(losses):
                break
        return FittedPath(points, networks, np.array(predictions), cut_short=cut_short)

    def seconds(self, settings: Settings, shape: ProblemShape) -> float:
        weights, batch = _mlp_weights(settings, shape), _batch_size(shape)
        units = settings["width"] * settings["depth"]
        step = 8e-5 + 1.5e-9 * weights + batch * (5.5e-11 * weights + 1.2e-9 * units)
        steps = _planned_epochs(settings, shape)[-1] * max(1, shape.rows / batch)
        return float(0.01 + steps * step)

    def memory(self, settings: Settings, shape: ProblemShape) -> float:
        return 16.0 * shape.rows * shape.width + 80.0 * _mlp_weights(settings, shape) + 2e8

    def costlier(self, settings: Settings) -> Settings:
        return longer_and_wider(settings)

    def cheaper(self, settings: Settings, shape: ProblemShape, seconds: float) -> Settings:
        length = settings["length"] * seconds / self.seconds(settings, shape)
        return {"length": float(f"{max(length, min(0.4, settings['length'])):.2g}")}

    def complexity(self, settings: Settings, point: float, shape: ProblemShape) -> float:
        return _mlp_weights(settings, shape)

    def starts(self, shape: ProblemShape) -> list[Settings]:
        return [{}, {"ramps": 0, "length": 2.0}, {"ramp_gain": 1.0, "ramps": 8, "depth": 2}]


def _batch_size(shape: ProblemShape) -> int:
    return (
        64 if shape.rows < 400 else 128 if shape.rows < 3_000 else 256 if shape.rows < 1e5 else 512
    )


def _planned_epochs(settings: Settings, shape: ProblemShape) -> list[int]:
    if settings["epochs"]:
        return sorted(settings["epochs"])
    usual = min(150, max(6, 4000 / math.sqrt(shape.rows)))
    last = max(FEWEST_EPOCHS, round(settings["length"] * usual))
    return sorted({max(1, round(share * last)) for share in MLP_SNAPSHOTS})


def _mlp_weights(settings: Settings, shape: ProblemShape) -> float:
    numbers = shape.numbers + shape.dates
    inputs = shape.width + numbers * ramp_count(settings["ramps"], numbers)
    width = settings["width"]
    return float(width * (inputs + (settings["depth"] - 1) * width + shape.outputs))


METHOD = MultilayerPerceptron()
