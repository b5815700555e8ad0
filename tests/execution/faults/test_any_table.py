"""Whatever the table, `fit` gives a model with finite predictions or a SurefitError."""

import datetime as dt
import math
import os
import random

import numpy as np
import pytest

import surefit
from surefit._models.registry import METHOD_NAMES, get_method

# For a longer hunt: SUREFIT_TABLES=2000 pytest tests/execution/faults/test_any_table.py
TABLES = int(os.environ.get("SUREFIT_TABLES", 50))
SLOW_TO_IMPORT = {"catboost", "convnet", "deep"}

ODD_NUMBERS = [0.0, -0.0, 1e-320, 1e-160, 1e39, 1e160, -1.7e308, 1.7e308, math.inf, math.nan]
ODD_TEXTS = ["", " ", "NA", "nan", "1", "01", "1,5", "$3", "5%", "true", "2020-02-30", "é", "\0"]
LETTERS = "ab Z09.,-%$/é\u00a0\u0301\u4e2d\U0001f600\n\"'"
# Each draws one value. Not Hypothesis, whose examples change with its version and with the source.
VALUES = [
    lambda r: r.uniform(-100, 100),
    lambda r: r.choice([10 ** r.uniform(-6, 6), r.choice(ODD_NUMBERS)]),
    lambda r: r.randint(0, 5),
    lambda r: r.randrange(-(2**63), 2**63) >> r.choice([0, 16, 48]),
    lambda r: r.random() < 0.5,
    lambda r: r.choice("abc"),
    lambda r: r.choice([r.choice(ODD_TEXTS), "".join(r.choices(LETTERS, k=r.randint(0, 6)))]),
    lambda r: " ".join(r.choices(["red", "fox", "a", "ran", "far"], k=r.randint(0, 12))),
    lambda r: dt.date.fromordinal(r.randint(1, dt.date.max.toordinal())),
    lambda r: dt.datetime(1990, 1, 1) + dt.timedelta(r.uniform(0, 14_600)),
    lambda r: r.choice([r.randint(0, 9), r.choice(ODD_TEXTS)]),
]
TARGETS = {
    "regression": VALUES[:4],
    "binary": [VALUES[4], lambda r: r.randint(0, 1), lambda r: r.choice(["é", "no"])],
    "multiclass": VALUES[:7],
}


def drawn_column(r, rows, values=VALUES):
    """A few drawn values, spread evenly or with most of them rare, with or without gaps."""
    draw, size, pool = r.choice(values), r.randint(2, 10), {}
    while len(pool) < 2:
        pool = list(dict.fromkeys(draw(r) for _ in range(size)))
    pool += [None] * r.choice([0, 0, 1, 8])
    evenness = r.choice([20.0, 0.3])
    column = r.choices(pool, [r.gammavariate(evenness, 1) for _ in pool], k=rows)
    if isinstance(pool[0], float) and r.random() < 0.5:
        return [value and value * r.uniform(0.5, 1) for value in column]
    return column


def drawn_problem(r):
    rows = r.choice([80, 40, 150, 60, 20, 12])
    table = {f"x{number}": drawn_column(r, rows) for number in range(r.randint(1, 5))}
    method = r.choice(sorted(set(METHOD_NAMES) - SLOW_TO_IMPORT))
    kind = r.choice(get_method(method).tasks)
    table["y"] = drawn_column(r, rows, TARGETS[kind])
    options = {
        "task": "regression" if kind == "regression" else None,
        "methods": [method, "linear"],
        "choose": r.choice(["ensemble", "best", "stack", "one_se"]),
        "protocol": r.choice(["holdout", "holdout", "refit"]),
    }
    if role := r.choice([None, None, None, "group", "order_by", "weight"]):
        values = r.randint(2, rows)
        table[role], options[role] = [row % values for row in range(rows)], role
    return table, options


def task_fitted(table, options, path):
    """The task of a model that passes every check, or None if the table was refused."""
    try:
        model = surefit.fit(table, "y", trials=2, folds=3, jobs=1, **options)
    except surefit.SurefitError:
        return None
    model.save(path)
    loaded = surefit.load(path)
    assert str(loaded) == str(model)
    name = "predict" if model.task == "regression" else "predict_proba"
    outputs = getattr(model, name)(table)
    assert len(outputs) == len(table["y"])
    assert np.isfinite(outputs).all()
    np.testing.assert_array_equal(getattr(loaded, name)(table), outputs)
    if model.task == "classification":
        np.testing.assert_allclose(outputs.sum(axis=1), 1, rtol=1e-6)
    return model.task


@pytest.mark.filterwarnings("ignore::surefit.SurefitWarning")
@pytest.mark.slow
def test_any_table_gives_finite_predictions_or_a_clear_error(tmp_path):
    fitted = []
    for seed in range(TABLES):
        table, options = drawn_problem(random.Random(seed))
        print(f"Seed {seed}: {options}")
        if task := task_fitted(table, options, tmp_path / "model.surefit"):
            fitted.append(task)
    # Refusing everything would not do.
    assert len(fitted) > TABLES / 3
    assert set(fitted) == {"classification", "regression"}
