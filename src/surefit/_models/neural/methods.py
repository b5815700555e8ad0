"""The networks: what to try, and how to train it."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from itertools import pairwise
from typing import Any, ClassVar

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
from surefit._models.neural.solvers.base import EpochPlan, channel_counts
from surefit._models.neural.solvers.mlp import CURVES, MOST_EMBEDDED, WAVES, Trainer, ramp_count

# The shares of the run at which the averaged weights are kept.
SNAPSHOTS = (0.05, 0.1, 0.2, 0.33, 0.5, 0.65, 0.8, 1.0)
# A run ends once two snapshots in a row are this much worse than its best.
OVERFITTED = 1.02
FEWEST_EPOCHS = 3
MOST_GROWN_WIDTH = 512
# A convnet's run shorter than this share of the planned one is not worth starting.
LEAST_SHARE = 0.15
# Multiplications in a pretrained block for each value that it takes in, as in ResNet-18.
TUNED_PRODUCTS = 9000.0
LENGTH = Range(1.0, 0.5, 4, "The run's length, 1 being usual.", log=True, least=1e-3)
MLP_SETTINGS: dict[str, Any] = {
    "epochs": Range(None, 1, 500, "Passes at which to score.", whole=True, least=1),
    "length": LENGTH,
    "width": Range(128, 64, 320, "Units per layer.", log=True, whole=True, least=1),
    "depth": Range(3, 1, 4, "Hidden layers.", whole=True, least=1),
    "learning_rate": Range(0.01, 0.002, 0.02, "AdamW's peak rate.", log=True, least=1e-6),
    "weight_decay": Range(0.1, 0.01, 0.8, "AdamW's decay.", log=True),
    "dropout": Range(0.1, 0, 0.4, "Share of units dropped.", most=0.9),
    "ramps": Choice((16, 0, 4, 8, 32), "Pieces into which each number's range is cut."),
    "ramp_gain": Range(0.35, 0.1, 1, "How much the pieces count at first.", log=True),
    "activation": Choice(("silu", "relu"), "The hidden units' function."),
    "members": Range(
        1, 1, 8, "Networks that share the layers.", whole=True, least=1, searched=False
    ),
    "diversity": Range(0.2, 0.1, 1, "How far the members differ at first.", most=1, searched=False),
    "curves": Range(
        0.0, 0, 0.6, "How much each number's learnt curves count; 0 for none.", searched=False
    ),
    "frequency": Range(
        12.0, 3, 50, "Of the curves' quickest wave.", log=True, least=1, searched=False
    ),
    "input_scales": Choice(
        (False, True), "Learn a scale for each input, so that useless ones fade.", searched=False
    ),
}


class MultilayerPerceptron(Method):
    """The network for tables, trained by AdamW. One run scores several numbers of epochs."""

    name = "mlp"
    summary = "Smooth effects and many interacting numbers; it errs differently from trees."
    settings = MLP_SETTINGS
    path_setting = "epochs"
    anytime = True
    varies_by_seed = True
    # Whether Muon trains the hidden layers.
    muon: ClassVar[bool] = False

    def batch_size(self, shape: ProblemShape) -> int:
        rows = shape.rows
        return 64 if rows < 400 else 128 if rows < 3_000 else 256 if rows < 100_000 else 512

    def usual_epochs(self, shape: ProblemShape) -> float:
        return min(150, max(6, 4000 / math.sqrt(shape.rows)))

    def recipe(self, settings: Settings, shape: ProblemShape) -> Recipe:
        return Recipe(numbers="robust", single_precision=True)

    def train(self, settings: Settings, data: FoldData) -> FittedPath:
        planned = self._planned_epochs(settings, data.shape)
        trainer = Trainer(settings, data, self.batch_size(data.shape), planned[-1], self.muon)
        stops_early = data.may_stop_early and not settings["epochs"] and len(data.y_valid) > 0
        points, networks, predictions, losses = [], [], [], []
        cut_short = False
        for epochs in data.wanted(planned):
            cut_short = not trainer.train_until(epochs)
            points.append(trainer.epochs_done if cut_short else float(epochs))
            networks.append(trainer.snapshot())
            predictions.append(networks[-1].predict(data.x_valid))
            losses.append(data.validation_loss(predictions[-1]) if stops_early else 0.0)
            # Overconfidence raises log loss early, and calibration takes much of that back.
            margin = OVERFITTED ** (5 if data.classes > 2 else 2 if data.classes else 1)
            if cut_short or min(losses[-2:]) > margin * min(losses):
                break
        return FittedPath(points, networks, np.array(predictions), cut_short=cut_short)

    def seconds(self, settings: Settings, shape: ProblemShape) -> float:
        weights, batch = _weight_count(settings, shape), self.batch_size(shape)
        units = settings["width"] * settings["depth"] + 2 * WAVES * _curve_count(settings, shape)
        per_weight = 1.5e-9 + self.muon * 2.5e-10 * settings["width"]
        step = (
            8e-5
            + self.muon * 2e-4
            + per_weight * weights
            + batch * (5.5e-11 * weights + 1.2e-9 * units)
        )
        steps = self._planned_epochs(settings, shape)[-1] * max(1, shape.rows / batch)
        return float(0.02 + steps * step)

    def memory(self, settings: Settings, shape: ProblemShape) -> float:
        per_row = 16.0 * (shape.width + _curve_count(settings, shape))
        return shape.rows * per_row + 80.0 * _weight_count(settings, shape) + 2e8

    def costlier(self, settings: Settings) -> Settings:
        wider = min(settings["width"] * 3 // 2, max(settings["width"], MOST_GROWN_WIDTH))
        # Listed epochs would not grow with the length.
        return {"width": wider} | ({} if settings["epochs"] else {"length": 2 * settings["length"]})

    def cheaper(self, settings: Settings, shape: ProblemShape, seconds: float) -> Settings:
        length = settings["length"] * seconds / self.seconds(settings, shape)
        return {"length": float(f"{max(length, min(0.4, settings['length'])):.2g}")}

    def complexity(self, settings: Settings, point: float, shape: ProblemShape) -> float:
        return _weight_count(settings, shape)

    def starts(self, shape: ProblemShape) -> list[Settings]:
        return [{}, {"ramps": 0, "length": 2.0}, {"ramp_gain": 1.0, "ramps": 8, "depth": 2}]

    def _planned_epochs(self, settings: Settings, shape: ProblemShape) -> list[float]:
        last = max(FEWEST_EPOCHS, round(settings["length"] * self.usual_epochs(shape)))
        return sorted(set(settings["epochs"] or (max(1, round(s * last)) for s in SNAPSHOTS)))


class Deep(MultilayerPerceptron):
    """The same network after RealMLP: learnt curves and scales, by Muon."""

    name = "deep"
    summary = "The network of mlp with learnt curves and scales for its inputs, trained by Muon."
    settings = MLP_SETTINGS | {
        "epochs": replace(MLP_SETTINGS["epochs"], whole=False, least=0.01),
        "width": replace(MLP_SETTINGS["width"], low=96, high=256),
        "depth": replace(MLP_SETTINGS["depth"], low=2),
        "learning_rate": Range(0.1, 0.04, 0.2, "Muon's peak rate.", log=True, least=1e-6, most=2),
        "weight_decay": Range(0.1, 0.03, 0.4, "Of the shared layers.", log=True, most=5),
        "dropout": replace(MLP_SETTINGS["dropout"], default=0.07, high=0.3),
        "ramps": replace(MLP_SETTINGS["ramps"], values=(0, 4, 8, 16, 32), searched=False),
        "ramp_gain": replace(MLP_SETTINGS["ramp_gain"], searched=False),
        "activation": replace(MLP_SETTINGS["activation"], searched=False),
        "curves": replace(MLP_SETTINGS["curves"], default=0.3, searched=True),
        "frequency": replace(MLP_SETTINGS["frequency"], searched=True),
        "input_scales": replace(MLP_SETTINGS["input_scales"], values=(True, False)),
    }
    muon = True

    def batch_size(self, shape: ProblemShape) -> int:
        return 192 if shape.rows < 2500 else 384 if shape.rows < 8000 else 768

    def usual_epochs(self, shape: ProblemShape) -> float:
        return min(120, max(3, (2000 if shape.classes else 2800) / math.sqrt(shape.rows)))

    def recipe(self, settings: Settings, shape: ProblemShape) -> Recipe:
        return Recipe(numbers="robust", codes=shape.codes > 0, single_precision=True)

    def starts(self, shape: ProblemShape) -> list[Settings]:
        # After the defaults: one for a signal with little noise, and one for a smooth signal.
        exact = {"length": 2.0, "dropout": 0.0, "learning_rate": 0.07}
        return [{}, exact, {"curves": 0.0}]


def _curve_count(settings: Settings, shape: ProblemShape) -> int:
    numbers = shape.numbers + 2 * shape.codes + 10 * shape.dates + 30 * (shape.texts + shape.images)
    return CURVES * min(numbers, MOST_EMBEDDED) if settings["curves"] else 0


def _weight_count(settings: Settings, shape: ProblemShape) -> float:
    numbers, width = shape.numbers + shape.dates, settings["width"]
    ramps = numbers * ramp_count(settings["ramps"], numbers)
    inputs = shape.width + ramps + _curve_count(settings, shape)
    return float(width * (inputs + (settings["depth"] - 1) * width + shape.outputs))


class Convnet(Method):
    """A small convolutional network, or the last block of a pretrained one fine-tuned."""

    name = "convnet"
    summary = "Images: a table of pixel columns, or a column of image files."
    settings: ClassVar[Mapping[str, Setting]] = {
        "epochs": Range(None, 1, 100, "Passes at which to score.", least=0.01),
        "length": LENGTH,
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
    varies_by_seed = True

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
        from surefit._models.neural.solvers.convnet import SmallConvNet, TunedNet
        from surefit._models.neural.solvers.pytorch import train_net

        net = TunedNet if settings["fine_tune"] else partial(SmallConvNet, settings)
        return train_net(net, _convnet_plan(settings, data.shape), data)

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
        cost = self.seconds(settings, shape)
        if settings["epochs"] or cost <= seconds:
            return {}
        fixed = self.seconds({**settings, "length": 0.0}, shape)
        share = max((seconds - fixed) / (cost - fixed), LEAST_SHARE)
        return {"length": float(f"{settings['length'] * share:.2g}")}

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
        return EpochPlan(_convnet_epochs(settings, usual, [1.0]), 32, 0.0, 2 * rate, 0.0)
    usual = min(60, max(3, 500 / math.sqrt(shape.rows)))
    batch = 64 if shape.rows < 20_000 else 128
    return EpochPlan(_convnet_epochs(settings, usual, [0.5, 1.0]), batch, rate, 2 * rate, 0.05)


def _convnet_epochs(settings: Settings, usual: float, shares: Sequence[float]) -> list[float]:
    """Those that the user listed, or shares of the usual number times the setting `length`."""
    if settings["epochs"]:
        return sorted(set(map(float, settings["epochs"])))
    return [float(f"{usual * settings['length'] * share:.2g}") for share in shares]


def _image_work(settings: Settings, shape: ProblemShape) -> tuple[float, float]:
    """Multiplications for one image, and values in its feature maps."""
    products = maps = 0.0
    counts = channel_counts(shape.pixels, settings["channels"])
    for layer, (before, after) in enumerate(pairwise(counts)):
        values = (shape.pixels[0] >> layer) * (shape.pixels[1] >> layer) * after
        products, maps = products + 9 * before * values, maps + values
    return products, maps
