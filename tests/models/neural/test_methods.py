"""`deep` and `convnet`, on the CPU and, where there is one, on a GPU."""

import dataclasses
import itertools
import json

import numpy as np
import pytest
from feature_tables import numbers, table
from image_files import IMAGE_MODEL, files_or_skip, stripes, write_images
from sklearn.datasets import load_digits

from surefit._features.embedding import embed, plan_embedders
from surefit._features.fitting import fit_features, survey
from surefit._features.images import backbone_files
from surefit._models.base import Clock, FoldData, ProblemShape
from surefit._models.registry import get_method
from surefit._options.groups import MediaOptions
from surefit._storage.codec import DamagedError, decode, encode

CONVNET = get_method("convnet")
DEEP = get_method("deep")

torch = pytest.importorskip("torch", reason="the neural extra is not installed")
NO_GPU = pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no CUDA device")
DEVICES = ["cpu", pytest.param("cuda", marks=NO_GPU)]
SMALL = {"width": 32, "depth": 2, "epochs": (5, 25)}


def fold(method, data, y, classes, settings=SMALL, media=None, **changes):
    """The first three quarters of the rows train, and the rest validate."""
    (columns, rows), cut = data, len(y) * 3 // 4
    task = {0: "regression", 2: "binary"}.get(classes, "multiclass")
    shape = ProblemShape(task, cut, classes=classes, **survey(columns, rows, media))
    recipe = method.recipe(method.with_defaults(settings), shape)
    transform, x = fit_features(recipe, columns, rows.take(slice(cut)), y[:cut], None, classes, 0)
    valid = transform.apply(rows.take(slice(cut, None)))
    features = transform.features
    training = FoldData(x, y[:cut], None, valid, y[cut:], None, classes, features, shape, None)
    return dataclasses.replace(training, **changes)


def curved(classes, columns=3, seed=0, **changes):
    x = np.random.default_rng(seed).uniform(-2, 2, (600, columns))
    signal = x[:, 0] * x[:, 1] + np.sin(2 * x[:, 2])
    edges = np.quantile(signal, np.arange(1, classes) / classes) if classes else None
    y = np.digitize(signal, edges) if classes else 1e6 + 1000 * signal
    return fold(DEEP, numbers(x), y, classes, **changes)


def train(method, data, settings=SMALL):
    return method.train(method.with_defaults(settings), data)


def skill(data, predicted):
    if data.classes:
        return np.mean(predicted.argmax(axis=1) == data.y_valid)
    return 1 - np.mean((predicted[:, 0] - data.y_valid) ** 2) / data.y_valid.var()


def assert_stored_predictors_agree(path, data):
    """PyTorch made `path.predictions`; the predictors, read back from plain data, use NumPy."""
    tree, blobs = encode(list(path.predictors))
    for predictor, expected in zip(
        decode(json.loads(json.dumps(tree)), blobs), path.predictions, strict=True
    ):
        found = predictor.predict(data.x_valid)
        np.testing.assert_allclose(found, expected, rtol=0, atol=2e-3 * expected.std())
        np.testing.assert_allclose(predictor.predict(data.x_valid[3:4]), found[3:4], rtol=1e-9)
        assert predictor.predict(data.x_valid[:0]).shape == (0, found.shape[1])


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("classes", [0, 2, 3])
def test_deep_learns_what_no_line_could(classes, device):
    data = curved(classes, device=device)
    path = train(DEEP, data)
    assert list(path.points) == [5, 25]
    assert skill(data, path.predictions[-1]) > 0.85
    assert_stored_predictors_agree(path, data)


@pytest.mark.parametrize("device", DEVICES)
def test_folds_of_different_widths_train_together(device):
    folds = [curved(0, columns, seed=columns, device=device) for columns in (3, 5, 4)]
    for path, data in zip(
        DEEP.train_together(DEEP.with_defaults(SMALL), folds), folds, strict=True
    ):
        assert skill(data, path.predictions[-1]) > 0.85
        assert_stored_predictors_agree(path, data)


def test_a_fold_learns_nothing_from_the_folds_beside_it():
    first, second = curved(2), curved(2, seed=1)
    flipped = dataclasses.replace(second, y=1 - second.y)
    settings = DEEP.with_defaults({**SMALL, "epochs": (3,)})
    one, other = (DEEP.train_together(settings, [first, beside]) for beside in (second, flipped))
    np.testing.assert_array_equal(one[0].predictions, other[0].predictions)
    assert not np.allclose(one[1].predictions, other[1].predictions)


def test_folds_with_different_classes_each_get_their_own():
    paths = DEEP.train_together(DEEP.with_defaults({"epochs": (1,)}), [curved(3), curved(2)])
    assert [path.predictions.shape[2] for path in paths] == [3, 2]


def test_a_run_repeats_exactly_up_to_the_last_point_wanted():
    whole, start = train(DEEP, curved(2)), train(DEEP, curved(2, last_point=0))
    np.testing.assert_array_equal(start.predictions, whole.predictions[:1])
    reseeded = train(DEEP, dataclasses.replace(curved(2, last_point=0), seed=1))
    assert not np.allclose(reseeded.predictions, start.predictions)


def test_row_weights_move_the_prediction():
    y = np.arange(400) % 2
    data = fold(DEEP, table(c=("category", np.arange(400) // 2 % 3)), y, 2)
    path = train(DEEP, dataclasses.replace(data, weight=np.where(data.y, 1.6, 0.4)))
    np.testing.assert_allclose(path.predictions[-1][:, 1], 0.8, atol=0.05)
    assert_stored_predictors_agree(path, data)


def test_an_expired_clock_still_leaves_a_predictor():
    data = curved(2, clock=Clock(deadline=0.0))
    path = train(DEEP, data)
    assert path.cut_short
    assert len(path.points) == 1
    assert_stored_predictors_agree(path, data)


def test_a_run_too_long_for_its_time_anneals_in_that_time(monkeypatch):
    from surefit._models.neural.solvers import epochs

    ticks = itertools.count()
    monkeypatch.setattr(epochs.time, "monotonic", lambda: next(ticks))
    hurried, shares = epochs.LearningRateSchedule(total=1000, deadline=400), []
    while not hurried.is_out_of_time():
        shares.append(hurried.advance()[0])
    assert hurried.hurried
    assert max(shares) > 0.7 > 0.02 > shares[-1]


def test_a_run_on_noise_stops_early_unless_that_is_barred():
    random = np.random.default_rng(0)
    data = fold(DEEP, numbers(random.normal(size=(200, 20))), random.integers(2, size=200), 2)
    settings = {"width": 32, "depth": 2, "dropout": 0.0}
    stopped = train(DEEP, data, settings)
    whole = train(DEEP, dataclasses.replace(data, may_stop_early=False), settings)
    assert len(stopped.points) < len(whole.points)


def test_no_validation_rows_are_needed():
    data = curved(0)
    data = dataclasses.replace(data, x_valid=data.x_valid[:0], y_valid=data.y_valid[:0])
    assert train(DEEP, data, {"length": 0.01}).predictions.shape[1:] == (0, 1)


@pytest.mark.parametrize("method", [DEEP, CONVNET], ids=lambda method: method.name)
def test_cheaper_settings_meet_the_time_asked(method):
    shape = ProblemShape("binary", 30_000, 784, 784, 2, numbers=784, pixels=(28, 28, 1))
    settings = method.with_defaults({})
    wanted = method.seconds(settings, shape) / 2
    cheaper = {**settings, **method.cheaper(settings, shape, wanted)}
    assert method.seconds(cheaper, shape) == pytest.approx(wanted, rel=0.15)


def test_orthogonalising_keeps_singular_vectors_and_levels_their_values():
    from surefit._models.neural.solvers.base import orthogonalise

    matrices = np.random.default_rng(0).normal(size=(2, 40, 10))
    left, _, right = np.linalg.svd(matrices, full_matrices=False)
    values = left.mT @ orthogonalise(torch.tensor(matrices)).numpy() @ right.mT
    np.testing.assert_allclose(values, values * np.eye(10), atol=1e-9)
    np.testing.assert_allclose(values.diagonal(0, 1, 2), 1, atol=0.35)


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
