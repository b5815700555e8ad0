"""Whatever the table, `fit` gives a model with finite predictions or a SurefitError."""

import datetime as dt
import math
import os
import warnings

import numpy as np
from hypothesis import HealthCheck, Phase, event, given, settings
from hypothesis import strategies as st

import surefit
from surefit._models.registry import METHOD_NAMES, get_method

# For a longer hunt: SUREFIT_TABLES=2000 pytest tests/execution/faults/test_any_table.py
TABLES = int(os.environ.get("SUREFIT_TABLES", 50))
SLOW_TO_IMPORT = {"catboost", "convnet", "deep"}

ODD_NUMBERS = [0.0, -0.0, 1e-320, 1e-160, 1e39, 1e160, -1.7e308, 1.7e308, math.inf, math.nan]
ODD_TEXTS = ["", " ", "NA", "nan", "1", "01", "1,5", "$3", "5%", "true", "2020-02-30", "é", "\0"]
VALUES = [
    st.floats(-100, 100),
    st.floats(0, 1e6) | st.sampled_from(ODD_NUMBERS),
    st.integers(0, 5),
    st.integers(-(2**63), 2**63 - 1),
    st.booleans(),
    st.sampled_from("abc"),
    st.sampled_from(ODD_TEXTS) | st.text(max_size=6),
    st.lists(st.sampled_from(["red", "fox", "a", "ran", "far"]), max_size=12).map(" ".join),
    st.dates(),
    st.datetimes(dt.datetime(1990, 1, 1), dt.datetime(2030, 1, 1)),
    st.integers(0, 9) | st.sampled_from(ODD_TEXTS),
]
TARGETS = {
    "regression": VALUES[:4],
    "binary": [st.booleans(), st.integers(0, 1), st.sampled_from(["é", "no"])],
    "multiclass": VALUES[:7],
}


@st.composite
def columns(draw, rows, values=VALUES):
    """A few drawn values, spread evenly or with most of them rare, with or without gaps."""
    pool = draw(st.lists(draw(st.sampled_from(values)), min_size=2, max_size=10, unique=True))
    pool += [None] * draw(st.sampled_from([0, 0, 1, 8]))
    rng = np.random.default_rng(draw(st.integers(0, 99)))
    shares = rng.dirichlet(np.full(len(pool), draw(st.sampled_from([20.0, 0.3]))))
    column = [pool[position] for position in rng.choice(len(pool), rows, p=shares)]
    if isinstance(pool[0], float) and draw(st.booleans()):
        return [value and value * rng.uniform(0.5, 1) for value in column]
    return column


@st.composite
def problems(draw):
    rows = draw(st.sampled_from([80, 40, 150, 60, 20, 12]))
    table = {f"x{number}": draw(columns(rows)) for number in range(draw(st.integers(1, 5)))}
    method = draw(st.sampled_from(sorted(set(METHOD_NAMES) - SLOW_TO_IMPORT)))
    kind = draw(st.sampled_from(get_method(method).tasks))
    task = "regression" if kind == "regression" else None
    table["y"] = draw(columns(rows, TARGETS[kind]))
    options = {
        "task": task,
        "methods": [method, "linear"],
        "choose": draw(st.sampled_from(["ensemble", "best", "stack", "one_se"])),
        "protocol": draw(st.sampled_from(["holdout", "holdout", "refit"])),
    }
    if role := draw(st.sampled_from([None, None, None, "group", "order_by", "weight"])):
        values = draw(st.integers(2, rows))
        table[role], options[role] = [row % values for row in range(rows)], role
    return table, options


@settings(
    max_examples=TABLES,
    derandomize=True,
    database=None,
    deadline=None,
    phases=[Phase.generate],
    suppress_health_check=list(HealthCheck),
)
@given(problems())
def check_a_table(fitted, path, problem):
    table, options = problem
    try:
        model = surefit.fit(table, "y", trials=2, folds=3, jobs=1, **options)
    except surefit.SurefitError as error:
        event(f"refused: {str(error)[:40]}")
        return
    fitted.append(model.task)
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


def test_any_table_gives_finite_predictions_or_a_clear_error(tmp_path):
    fitted = []
    with warnings.catch_warnings(action="ignore", category=surefit.SurefitWarning):
        check_a_table(fitted, tmp_path / "model.surefit")
    # Refusing everything would not do.
    assert len(fitted) > TABLES / 3
    assert set(fitted) == {"classification", "regression"}
