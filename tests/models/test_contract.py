"""What every method in the registry must do, seen through the public interface."""

import json
from functools import cache
from importlib.util import find_spec

import numpy as np
import polars as pl
import pytest

import surefit
from surefit._models.base import ALL_TASKS, Choice, ProblemShape
from surefit._models.registry import BASELINE, METHOD_NAMES, all_methods, get_method

# The tables' signal is strong, so that one trial on few rows shows it.
pytestmark = pytest.mark.filterwarnings("ignore:.*alone predicts the target almost perfectly")

ROWS = 240
SIDE = 4
# Smaller than the defaults, only to keep the suite quick.
QUICK = {
    "bagging": {"trees": 20},
    "random_forest": {"trees": 20},
    "extra_trees": {"trees": 20},
    "adaboost": {"rounds": 20},
    "xgboost": {"rounds": 30, "learning_rate": 0.2},
    "lightgbm": {"rounds": 30, "learning_rate": 0.2},
    "catboost": {"rounds": 30, "learning_rate": 0.2, "depth": 3},
}


def case(method, *more):
    absent = method.extra is not None and find_spec(method.extra[1]) is None
    skip = pytest.mark.skipif(absent, reason="its extra is not installed")
    return pytest.param(method.name, *more, marks=skip)


METHODS = all_methods()
LEARNERS = [method for method in METHODS if method.name != BASELINE]
EVERY_TASK = [case(method, task) for method in LEARNERS for task in method.tasks]
# Most methods weigh rows in one place for classes, and in another for numbers.
END_TASKS = [
    case(method, task)
    for method in LEARNERS
    for task in dict.fromkeys([method.tasks[0], method.tasks[-1]])
]


def table(name, task, seed=0, flipped=0.0):
    """A strong linear signal, reversed in the share `flipped` of rows, which weigh little."""
    rng = np.random.default_rng(seed)
    signal = rng.uniform(-1, 1, ROWS)
    if name == "convnet":
        pixels = np.clip(0.5 + 0.3 * signal + 0.1 * rng.normal(size=(SIDE * SIDE, ROWS)), 0, 1)
        columns = {f"pixel{place}": values for place, values in enumerate(pixels)}
    else:
        columns = {
            "size": 50 + 10 * signal,
            "patchy": np.where(rng.random(ROWS) < 0.1, np.nan, signal + rng.normal(size=ROWS)),
            "colour": rng.choice(["red", "green", "blue"], ROWS),
        }
    is_flipped = rng.random(ROWS) < flipped
    score = np.where(is_flipped, -signal, signal) + 0.1 * rng.normal(size=ROWS)
    targets = {
        "regression": 10 + 3 * score,
        "binary": np.where(score > 0, "yes", "no"),
        "multiclass": np.array(["low", "middle", "high"])[np.digitize(score, [-1 / 3, 1 / 3])],
    }
    weights = {"w": np.where(is_flipped, 1e-3, 1.0)} if flipped else {}
    return pl.DataFrame({**columns, "y": targets[task], **weights})


def fit(name, data, **options):
    if name == "convnet":
        options["image_shape"] = (SIDE, SIDE)
    methods = {name: QUICK.get(name, {})}
    return surefit.fit(data, "y", methods=methods, trials=1, jobs=1, folds=2, **options)


@cache
def fitted(name, task):
    return fit(name, table(name, task))


def outputs(model, rows):
    return model.predict_proba(rows) if model.classes else model.predict(rows)


def loss_against_guessing(model, rows):
    """The model's loss on these rows, over that of their own class shares or mean."""
    truth = rows["y"].to_numpy()
    if not model.classes:
        return np.sqrt(np.mean((model.predict(rows) - truth) ** 2)) / truth.std()
    is_true = truth[:, None] == np.array(model.classes)
    shares = is_true.mean(axis=0)
    return np.log(model.predict_proba(rows)[is_true]).mean() / (shares @ np.log(shares))


def test_every_name_has_its_method():
    assert [get_method(name).name for name in METHOD_NAMES] == list(METHOD_NAMES)


@pytest.mark.parametrize(("name", "task"), EVERY_TASK)
def test_it_predicts_well_and_alike_in_any_batch_and_after_saving(name, task, tmp_path):
    model, fresh = fitted(name, task), table(name, task, seed=1)
    assert set(model.leaderboard["method"]) == {name, BASELINE}
    assert loss_against_guessing(model, fresh) < 0.7

    together = outputs(model, fresh)
    if model.classes:
        assert together.min() > 0
        np.testing.assert_allclose(together.sum(axis=1), 1, rtol=1e-9)
    alone = np.concatenate([outputs(model, fresh[row]) for row in range(0, ROWS, 40)])
    np.testing.assert_allclose(alone, together[::40], rtol=1e-9)
    np.testing.assert_allclose(outputs(model, fresh.reverse())[::-1], together, rtol=1e-9)

    model.save(tmp_path / "model.surefit")
    np.testing.assert_array_equal(
        outputs(surefit.load(tmp_path / "model.surefit"), fresh), together
    )


@pytest.mark.filterwarnings("ignore::surefit.SurefitWarning")
@pytest.mark.parametrize(("name", "task"), [case(each, each.tasks[-1]) for each in METHODS])
def test_it_is_deterministic_and_takes_strange_rows(name, task):
    data = table(name, task)
    first, second = fitted(name, task), fit(name, data)
    np.testing.assert_array_equal(outputs(first, data), outputs(second, data))
    strange = [
        {column: "new" if column == "colour" else value for column in data.columns}
        for value in (None, 1e30, -np.inf)
    ]
    assert np.isfinite(outputs(first, strange)).all()


@pytest.mark.parametrize(("name", "task"), END_TASKS)
def test_it_follows_the_rows_that_have_the_weight(name, task):
    model = fit(name, table(name, task, flipped=0.5), weight="w")
    assert loss_against_guessing(model, table(name, task, seed=1)) < 0.8


def test_the_baseline_follows_weights():
    data = table(BASELINE, "regression").with_columns(w=(pl.col("y") > 12) + 1e-6)
    assert fit(BASELINE, data, weight="w").predict(data[0])[0] > 12


@pytest.mark.parametrize(
    ("name", "task"),
    [case(method, task) for method in METHODS for task in ALL_TASKS if task not in method.tasks],
)
def test_it_says_why_it_cannot_take_a_task(name, task):
    with pytest.raises(surefit.SurefitError, match=f'"{name}" is for .* this one is {task}'):
        fit(name, table(name, task))


@pytest.mark.parametrize("name", [case(method) for method in LEARNERS])
def test_it_is_honest_about_holding_rows(name):
    method = get_method(name)
    task = method.tasks[-1]
    assert fitted(name, task)._run.holds_rows == method.holds_rows
    if method.holds_rows:
        methods = {name: {"centres": True}}
        model = surefit.fit(table(name, task), "y", methods=methods, trials=1, jobs=1, folds=2)
        assert not model._run.holds_rows
        assert loss_against_guessing(model, table(name, task, seed=1)) < 0.7


@pytest.mark.parametrize("name", [case(method) for method in LEARNERS])
def test_its_starts_and_costs_make_sense_at_any_size(name):
    method = get_method(name)
    for task in method.tasks:
        classes = {"regression": 0, "binary": 2, "multiclass": 12}[task]
        for rows, width in [(10, 4), (1000, 16), (100, 4900), (1_000_000, 64)]:
            side = int(width**0.5)
            pixels = (side, side, 1) if name == "convnet" else ()
            shape = ProblemShape(task, rows, width, width, classes, numbers=width, pixels=pixels)
            for start in method.starts(shape):
                settings = method.with_defaults(start)
                seconds = method.seconds(settings, shape)
                assert 0 < seconds < np.inf
                assert 0 < method.memory(settings, shape) < np.inf
                changes = method.cheaper(settings, shape, seconds / 10)
                assert method.seconds({**settings, **changes}, shape) <= seconds
                json.dumps([start, changes])


@pytest.mark.parametrize("name", METHOD_NAMES)
def test_its_settings_accept_their_own_values(name):
    for setting in get_method(name).settings.values():
        assert setting.help
        is_choice = isinstance(setting, Choice)
        values = setting.values if is_choice else (setting.default, setting.low, setting.high)
        assert all(setting.accept(value) == value for value in values if value is not None)
