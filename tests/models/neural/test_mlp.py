"""The network for tables, as `mlp` and as `deep`."""

import dataclasses

import numpy as np
import pytest
from feature_tables import numbers, table
from network_folds import assert_stored_predictors_agree, fold, skill, train

from surefit._models.base import Clock
from surefit._models.neural.solvers.base import fit_outputs, orthogonalise
from surefit._models.neural.solvers.mlp import Trainer
from surefit._models.registry import get_method

DEEP, MLP = get_method("deep"), get_method("mlp")
BOTH = pytest.mark.parametrize("method", [MLP, DEEP], ids=["mlp", "deep"])
EVERYTHING = {"members": 3, "diversity": 0.6, "curves": 0.5, "input_scales": True}


def curved(classes, columns=3, seed=0, **changes):
    x = np.random.default_rng(seed).uniform(-2, 2, (600, columns))
    signal = x[:, 0] * x[:, 1] + np.sin(2 * x[:, 2])
    edges = np.quantile(signal, np.arange(1, classes) / classes) if classes else None
    y = np.digitize(signal, edges) if classes else 1e6 + 1000 * signal
    return fold(DEEP, numbers(x), y, classes, **changes)


@BOTH
@pytest.mark.parametrize("classes", [0, 2, 3])
def test_it_learns_what_no_line_could(method, classes):
    data = curved(classes)
    path = train(method, data)
    assert list(path.points) == [5, 25]
    assert skill(data, path.predictions[-1]) > 0.85
    assert_stored_predictors_agree(path, data)


@pytest.mark.parametrize("classes", [0, 2, 3])
@pytest.mark.parametrize("more", [{}, {"activation": "relu"}, EVERYTHING])
def test_backpropagation_agrees_with_finite_differences_of_the_saved_network(classes, more):
    data, rows = curved(classes, weight=np.linspace(0.5, 1.5, 450)), np.arange(30)
    settings = MLP.with_defaults({"width": 4, "depth": 2, "dropout": 0, "ramps": 4, **more})
    trainer, rng = Trainer(settings, data, batch=30, epochs=1), np.random.default_rng(1)
    optimiser = trainer.optimiser
    for weight in optimiser.weights.values():
        weight += rng.normal(0, 0.2, weight.shape)
    optimiser.average = {name: each.astype(float) for name, each in optimiser.weights.items()}
    trainer.backpropagate(rows)

    def loss():
        network, total = trainer.snapshot(), 0.0
        head = network.outputs
        head = head if classes else dataclasses.replace(head, limits=(-np.inf, np.inf))
        for member, own in enumerate(np.split(rows, settings["members"])):
            parts = {name: getattr(network, name)[[member]] for name in ("adapters", "heads")}
            outputs = dataclasses.replace(network, outputs=head, **parts).predict(data.x[own])
            if classes:
                losses = -np.log(outputs[np.arange(len(own)), data.y[own]])
            else:
                losses = ((outputs[:, 0] - data.y[own]) / head.scale) ** 2 / 2
            total += data.weight[own] @ losses
        return total / len(rows)

    before = loss()
    for name, weight in optimiser.average.items():
        step = 1e-6 * rng.normal(size=weight.shape)
        weight += step
        expected = np.vdot(optimiser.gradients[name], step)
        assert (loss() - before) / 1e-6 == pytest.approx(expected / 1e-6, rel=1e-3, abs=1e-5), name
        weight -= step


@pytest.mark.parametrize("shift", [0, 100])
def test_the_limits_do_not_give_the_extreme_targets(shift):
    def limits(nudge):
        y = shift + np.append(np.zeros(448), [-20.3 - nudge, 50.3 + nudge])
        return fit_outputs(dataclasses.replace(curved(0), y=y)).limits

    low, high = limits(0)
    assert (low, high) == limits(0.01)
    assert -30 < low - shift < -20.3 < 50.3 < high - shift < 60


def test_more_members_than_rows_and_part_of_an_epoch():
    data = fold(DEEP, numbers(np.arange(8.0)[:, None]), np.arange(8) % 2, 2)
    path = train(DEEP, data, {"members": 20, "epochs": (0.5, 1.5)})
    assert path.points == [0.5, 1.5]
    assert len(path.predictors[0].heads) == 6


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


@pytest.mark.parametrize("shape", [(40, 10), (10, 40)])
def test_orthogonalising_keeps_singular_vectors_and_levels_their_values(shape):
    matrix = np.random.default_rng(0).normal(size=shape)
    left, _, right = np.linalg.svd(matrix, full_matrices=False)
    values = left.T @ orthogonalise(matrix) @ right.T
    np.testing.assert_allclose(values, values * np.eye(10), atol=1e-9)
    np.testing.assert_allclose(values.diagonal(), 1, atol=0.35)
