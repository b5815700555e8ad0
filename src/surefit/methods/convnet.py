"""A small convolutional network, or the last block of a pretrained one fine-tuned."""

import math
from collections.abc import Mapping
from functools import partial
from itertools import pairwise
from typing import ClassVar

from surefit.features.recipe import Recipe
from surefit.methods.base import Method
from surefit.methods.neural.plan import EpochPlan, channel_counts, planned_epochs, shortened
from surefit.methods.settings import Choice, Range, Setting, Settings
from surefit.methods.shape import ProblemShape
from surefit.methods.training import FittedPath, FoldData

# Multiplications in a pretrained block for each value that it takes in, as in ResNet-18.
TUNED_PRODUCTS = 9000.0


class Convnet(Method):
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
        from surefit.methods.neural.image_net import ImageNet
        from surefit.methods.neural.loop import train_folds
        from surefit.methods.neural.tuned_net import TunedNet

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


METHOD = Convnet()
