"""The networks: what to try, and how to train it."""

import math
from collections.abc import Mapping, Sequence
from functools import partial
from itertools import pairwise
from typing import ClassVar

import numpy as np

from surefit._features.base import Recipe
from surefit._models.base import (
    Choice,
    FittedPath,
    FoldData,
    Method,
    ProblemShape,
    Range,
    Setting,
    Settings,
)
from surefit._models.neural.solvers.epochs import (
    CURVES,
    MOST_EMBEDDED,
    WAVES,
    EpochPlan,
    channel_counts,
    longer_and_wider,
    planned_epochs,
    shortened,
)
from surefit._models.neural.solvers.mlp import Trainer, ramp_count

# The shares of the run at which the averaged weights are kept.
MLP_SNAPSHOTS = (0.05, 0.1, 0.2, 0.33, 0.5, 0.65, 0.8, 1.0)
# A run ends once two snapshots in a row are this much worse than its best.
OVERFITTED = 1.02
FEWEST_EPOCHS = 3
DEEP_SNAPSHOTS = (0.08, 0.17, 0.3, 0.45, 0.7, 1.0)
VECTOR_RATE = 0.025
# Multiplications in a pretrained block for each value that it takes in, as in ResNet-18.
TUNED_PRODUCTS = 9000.0


class MultilayerPerceptron(Method):
    """A multilayer perceptron, trained in NumPy. One run scores several numbers of epochs."""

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


class Deep(Method):
    """A network for tables in PyTorch, after TabM and RealMLP. All folds can train as one."""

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
        from surefit._models.neural.solvers.loop import train_folds
        from surefit._models.neural.solvers.table_net import TableNet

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


class Convnet(Method):
    """A small convolutional network, or the last block of a pretrained one fine-tuned."""

    name = "convnet"
    summary = "Images: a table of pixel columns, or a column of image files."
    settings: ClassVar[Mapping[str, Setting]] = {
        "epochs": Range(None, 1, 100, "Passes at which to score.", least=0.01),
        "length": Range(1.0, 0.5, 4, "The run's length, 1 being usual.", log=True, least=1e-3),
        "channels": Range(16, 12, 48, "Of the first layer.", log=True, whole=True, least=1),
        "learning_rate": Range(0.05, 0.02, 0.15, "The peak rate.", log=True, least=1e-6, most=10),
        "augment": Range(1.0, 0, 1.5, "How far images are shifted, turned and zoomed.", most=5),
        "mirror": Choice((False, True), "Also train on images flipped from left to right."),
        "fine_tune": Choice(
            (False, True), "Train the last block of image_model instead.", searched=False
        ),
    }
    path_setting = "epochs"
    extra = ("neural", "torch")
    anytime = True

    def obstacle(self, shape: ProblemShape) -> str | None:
        if not shape.pixels:
            return (
                "needs images, and none were recognised. Give image_shape for pixel columns, "
                'or types={"COLUMN": "image"} for a column of file paths'
            )
        if min(shape.pixels[:2]) < 2:
            return "needs images at least 2 pixels high and wide"
        return super().obstacle(shape)

    def recipe(self, settings: Settings, shape: ProblemShape) -> Recipe:
        if settings["fine_tune"] and not shape.backbone:
            raise ValueError("fine_tune needs an image_model whose last block can be split off")
        return Recipe(pixels=shape.pixels, trunk=settings["fine_tune"], single_precision=True)

    def train(self, settings: Settings, data: FoldData) -> FittedPath:
        from surefit._models.neural.solvers.image_nets import ImageNet, TunedNet
        from surefit._models.neural.solvers.loop import train_folds

        net = TunedNet if settings["fine_tune"] else partial(ImageNet, settings)
        return train_folds(net, _convnet_plan(settings, data.shape), [data])[0]

    def seconds(self, settings: Settings, shape: ProblemShape) -> float:
        plan = _convnet_plan(settings, shape)
        if settings["fine_tune"]:
            products, maps, step = TUNED_PRODUCTS * shape.trunk, 10.0 * shape.trunk, 0.06
        else:
            products, maps, step = *_image_work(settings, shape), 2.5e-3
        image = 4e-11 * products + 6e-9 * maps
        scoring = len(plan.epochs) * (shape.rows / 4 + 256) * image / 2
        return 0.1 + scoring + plan.epochs[-1] * shape.rows * (image + step / plan.batch)

    def memory(self, settings: Settings, shape: ProblemShape) -> float:
        if settings["fine_tune"]:
            return 1e9 + 20.0 * shape.rows * shape.trunk
        maps = _image_work(settings, shape)[1]
        return 4e8 + 20.0 * shape.rows * math.prod(shape.pixels) + 4000.0 * maps

    def cheaper(self, settings: Settings, shape: ProblemShape, seconds: float) -> Settings:
        return shortened(settings, lambda changed: self.seconds(changed, shape), seconds)

    def complexity(self, settings: Settings, point: float, shape: ProblemShape) -> float:
        if settings["fine_tune"]:
            return 200.0 * shape.trunk
        counts = channel_counts(shape.pixels, settings["channels"])
        return 9.0 * sum(a * b for a, b in pairwise(counts)) + 16 * counts[-1] * shape.outputs

    def starts(self, shape: ProblemShape) -> list[Settings]:
        # Photographs, unlike digits and letters, mostly mean the same in a mirror.
        mirror = {"mirror": True} if shape.pixels[2:] == (3,) else {}
        tuned: list[Settings] = [{"fine_tune": True}] if shape.backbone else []
        return [*tuned, mirror, {**mirror, "channels": 24, "length": 2.0}]


def _convnet_plan(settings: Settings, shape: ProblemShape) -> EpochPlan:
    rate = settings["learning_rate"]
    if settings["fine_tune"]:
        usual = min(12, max(2, 150 / math.sqrt(shape.rows)))
        return EpochPlan(planned_epochs(settings, usual, [1.0]), 32, 0.0, 2 * rate, 0.0)
    usual = min(60, max(3, 500 / math.sqrt(shape.rows)))
    batch = 64 if shape.rows < 20_000 else 128
    return EpochPlan(planned_epochs(settings, usual, [0.5, 1.0]), batch, rate, 2 * rate, 0.05)


def _image_work(settings: Settings, shape: ProblemShape) -> tuple[float, float]:
    """Multiplications for one image, and values in its feature maps."""
    products = maps = 0.0
    counts = channel_counts(shape.pixels, settings["channels"])
    for layer, (before, after) in enumerate(pairwise(counts)):
        values = (shape.pixels[0] >> layer) * (shape.pixels[1] >> layer) * after
        products, maps = products + 9 * before * values, maps + values
    return products, maps
