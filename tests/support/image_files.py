"""Image files and pretrained models for the tests."""

import numpy as np
import pytest

from surefit._utils.errors import SurefitError

TEXT_MODEL = "Xenova/all-MiniLM-L6-v2"
IMAGE_MODEL = "timm/resnet18.a1_in1k"


def stripes(count, side=16, seed=0):
    """Noisy grey images, from 0 to 255, whose class is the direction of their stripes."""
    random = np.random.default_rng(seed)
    y = np.arange(count) % 2
    wave = np.sin(np.arange(side) * 25 / side + random.uniform(0, 7, (count, 1)))
    images = np.where(y[:, None, None], wave[:, :, None], wave[:, None, :])
    return (128 + 70 * images + random.uniform(-50, 50, images.shape)).round(), y


def write_images(folder, images):
    image = pytest.importorskip("PIL.Image", reason="the neural extra is not installed")
    paths = [str(folder / f"{number}.png") for number in range(len(images))]
    for path, pixels in zip(paths, images, strict=True):
        image.fromarray(pixels.astype(np.uint8)).save(path)
    return paths


def files_or_skip(fetch_files, model):
    """Skips where the model's extra is not installed, or the hub cannot be reached."""
    try:
        return fetch_files(model)
    except SurefitError as error:
        pytest.skip(str(error))
