"""Folds for the networks, and checks of what they leave."""

import dataclasses
import json

import numpy as np

from surefit._features.fitting import fit_features
from surefit._features.survey import survey
from surefit._models.base import FoldData, ProblemShape
from surefit._storage.codec import decode, encode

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


def train(method, data, settings=SMALL):
    return method.train(method.with_defaults(settings), data)


def skill(data, predicted):
    if data.classes:
        return np.mean(predicted.argmax(axis=1) == data.y_valid)
    return 1 - np.mean((predicted[:, 0] - data.y_valid) ** 2) / data.y_valid.var()


def assert_stored_predictors_agree(path, data):
    """Training predicts in single precision, and the stored predictors in double."""
    tree, blobs = encode(list(path.predictors))
    for predictor, expected in zip(
        decode(json.loads(json.dumps(tree)), blobs), path.predictions, strict=True
    ):
        found = predictor.predict(data.x_valid)
        np.testing.assert_allclose(found, expected, rtol=0, atol=2e-3 * expected.std())
        np.testing.assert_allclose(predictor.predict(data.x_valid[3:4]), found[3:4], rtol=1e-9)
        assert predictor.predict(data.x_valid[:0]).shape == (0, found.shape[1])
