import numpy as np
import polars as pl
import pytest
from scipy import sparse

import surefit
from surefit import SurefitError
from surefit._api.x_and_y import resolve_target

QUICK = {"methods": ["linear"], "trials": 1, "jobs": 1, "folds": 2}
X = np.random.default_rng(0).normal(size=(60, 3))
Y = X @ [1.0, 2.0, 0.0]
NAMED = {f"x{j}": column for j, column in enumerate(X.T)}


def test_values_apart_give_the_model_that_one_table_gives():
    expected = surefit.fit(NAMED | {"target": Y}, "target", **QUICK).predict(X)
    for inputs, y in [(X, Y), (pl.DataFrame(NAMED), Y.tolist()), (X.tolist(), Y[:, None])]:
        model = surefit.fit(inputs, y, **QUICK)
        assert model.target == "target"
        np.testing.assert_array_equal(model.predict(X), expected)


def test_a_sparse_matrix_stays_one_column():
    matrix = sparse.csr_array(np.where(X > 0, X, 0))
    model = surefit.fit(matrix, matrix @ np.array([1.0, 2.0, 0.0]), **QUICK)
    assert model.columns == {"x": "vector"}
    assert model.risks["r2"].estimate > 0.9
    assert model.predict(matrix).shape == (60,)


@pytest.mark.parametrize(
    ("target", "names"),
    [
        (["x0", "x1"], ["x0", "x1"]),
        (np.array(["x0"]), ["x0"]),
        (["x0", "x1"] * 30, "target"),
        ([f"{value} kg" for value in Y], "target"),
        (pl.Series("price", Y), "price"),
        (pl.DataFrame({"a": Y, "b": Y}), ["a", "b"]),
        (X[:, :2], ["target_1", "target_2"]),
    ],
)
def test_names_are_told_from_values(target, names):
    assert resolve_target(NAMED, target)[1] == names


@pytest.mark.parametrize(
    ("inputs", "y", "message"),
    [
        (X, Y[1:], "60 rows, and 59 values"),
        (NAMED, pl.Series("x1", Y), "might read the answer"),
        ("table.csv", Y, "read the file first"),
        (X, np.zeros((60, 2, 2)), "has the shape"),
        (X, [], "list of targets is empty"),
    ],
)
def test_refusals(inputs, y, message):
    with pytest.raises(SurefitError, match=message):
        surefit.fit(inputs, y, **QUICK)


def test_a_series_in_another_order_is_refused():
    frame = pytest.importorskip("pandas").DataFrame(NAMED)
    with pytest.raises(SurefitError, match="different orders"):
        surefit.fit(frame[["x0"]], frame["x1"].sort_values(), **QUICK)


def test_the_wrappers_keep_the_name_of_the_target():
    assert surefit.AutoRegressor(**QUICK).fit(X, pl.Series("price", Y)).model_.target == "price"
