"""`convnet`, on the CPU and, where there is one, on a GPU."""

import dataclasses
import itertools

import pytest
from feature_tables import numbers, table
from image_files import IMAGE_MODEL, files_or_skip, stripes, write_images
from network_folds import assert_stored_predictors_agree, fold, skill, train
from sklearn.datasets import load_digits

from surefit._features.backbone import backbone_files
from surefit._features.embedding import embed, plan_embedders
from surefit._models.base import Clock, ProblemShape
from surefit._models.registry import get_method
from surefit._options.groups import MediaOptions
from surefit._storage.codec import DamagedError, decode, encode

CONVNET = get_method("convnet")

torch = pytest.importorskip("torch", reason="the neural extra is not installed")
NO_GPU = pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no CUDA device")
DEVICES = ["cpu", pytest.param("cuda", marks=NO_GPU)]


def test_a_run_too_long_for_its_time_anneals_in_that_time(monkeypatch):
    from surefit._models.neural.solvers import pytorch

    ticks = itertools.count()
    monkeypatch.setattr(pytorch.time, "monotonic", lambda: next(ticks))
    hurried, shares = pytorch.LearningRateSchedule(total=1000, deadline=400), []
    while not hurried.is_out_of_time():
        shares.append(hurried.advance()[0])
    assert hurried.hurried
    assert max(shares) > 0.7 > 0.02 > shares[-1]


def test_cheaper_settings_meet_the_time_asked():
    shape = ProblemShape("binary", 30_000, 784, 784, 2, numbers=784, pixels=(28, 28, 1))
    settings = CONVNET.with_defaults({})
    wanted = CONVNET.seconds(settings, shape) / 2
    cheaper = {**settings, **CONVNET.cheaper(settings, shape, wanted)}
    assert CONVNET.seconds(cheaper, shape) == pytest.approx(wanted, rel=0.15)


def test_an_expired_clock_still_leaves_a_predictor():
    digits, settings = load_digits(), {"epochs": (1, 2)}
    data = fold(CONVNET, numbers(digits.data), digits.target, 10, settings, clock=Clock(0.0))
    path = train(CONVNET, data, settings)
    assert path.cut_short
    assert len(path.points) == 1
    assert_stored_predictors_agree(path, data)


@pytest.mark.parametrize("device", DEVICES)
def test_convnet_reads_real_digits(device):
    digits, settings = load_digits(), {"epochs": (5,), "augment": 0.3}
    data = fold(CONVNET, numbers(digits.data), digits.target, 10, settings, device=device)
    path = train(CONVNET, data, settings)
    assert skill(data, path.predictions[-1]) > 0.93
    assert_stored_predictors_agree(path, data)
    with pytest.raises(DamagedError):
        decode(*encode(dataclasses.replace(path.predictors[0], shape=(8, 16, 1))))


def photos(tmp_path, count, media):
    images, y = stripes(count)
    columns, rows = table(photo=("image", [None, *write_images(tmp_path, images)[1:]]))
    return (columns, embed(rows, columns, plan_embedders(columns, media))), y


def test_convnet_reads_files_at_any_shape_and_with_a_gap(tmp_path):
    media, settings = MediaOptions(image_shape=(13, 18, 3)), {"epochs": (12,), "mirror": True}
    data = fold(CONVNET, *photos(tmp_path, 60, media), 2, settings, media)
    path = train(CONVNET, data, settings)
    assert skill(data, path.predictions[-1]) == 1
    assert_stored_predictors_agree(path, data)


@pytest.mark.parametrize("device", DEVICES)
def test_fine_tuning_changes_only_the_last_block(tmp_path, device):
    files_or_skip(backbone_files, IMAGE_MODEL)
    media, settings = MediaOptions(image_model=IMAGE_MODEL), {"epochs": (5,), "fine_tune": True}
    data = fold(CONVNET, *photos(tmp_path, 16, media), 2, settings, media, device=device)
    assert CONVNET.starts(data.shape)[0] == {"fine_tune": True}
    path = train(CONVNET, data, settings)
    assert skill(data, path.predictions[-1]) == 1
    changes = path.predictors[0].changes
    assert {name.split(".")[1] for name in changes} == {"conv1", "bn1", "conv2", "bn2"}
    assert all(change.any() for change in changes.values())
    assert_stored_predictors_agree(path, data)


def test_convnet_says_what_it_lacks():
    assert "image_shape" in CONVNET.obstacle(ProblemShape("binary", 100, 5, 5, 2))
    shape = ProblemShape("binary", 100, 64, 64, 2, pixels=(8, 8, 1))
    with pytest.raises(ValueError, match="image_model"):
        CONVNET.recipe(CONVNET.with_defaults({"fine_tune": True}), shape)
