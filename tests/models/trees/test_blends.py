"""A blend shares its members' features, and predicts what they do alone."""

import numpy as np
import pytest

from surefit._features.base import Recipe
from surefit._features.categories import OneHot
from surefit._features.fitting import fit_features
from surefit._models import predictors
from surefit._models.linear.predictors import Linear
from surefit._models.predictors import Blend, Chain, Pipeline, Rescale, SideBySide
from surefit._schema.columns import Column, Rows

COLUMNS = [Column("a", "number"), Column("b", "number"), Column("c", "category", ("x", "y", "z"))]


@pytest.mark.parametrize("block", [7, 1000])
def test_equal_sources_run_once_and_change_no_prediction(block, monkeypatch):
    rng = np.random.default_rng(0)
    values = np.column_stack([rng.integers(9, size=(300, 2)), np.arange(300) % 3]) * 1.0
    values[::10, 0] = np.nan
    rows, members = Rows(values), []
    # Each member fills gaps and scales in its own way, in the matrix that it is handed.
    for fold, style in enumerate(["standard", "robust", "quantile"]):
        own = rows.take(slice(100 * fold, 100 * fold + 100))
        transform, x = fit_features(Recipe(style), COLUMNS, own, rng.random(100), None, 0, 0)
        members.append(Pipeline(transform, Linear(rng.normal(size=(x.shape[1], 1)), np.zeros(1))))
    new = rows.take(slice(20))
    alone = [member.predict(new) for member in members]

    seen, apply = [], OneHot.apply
    monkeypatch.setattr(OneHot, "apply", lambda *given: seen.append(len(given[1])) or apply(*given))
    monkeypatch.setattr(predictors, "_BLOCK_ROWS", block)
    inner = Chain(Blend(tuple(members[:2]), (0.25, 0.75)), Rescale(2.0, 0.0))
    expected = np.hstack([0.5 * alone[0] + 1.5 * alone[1], alone[2]])
    np.testing.assert_allclose(SideBySide((inner, members[2])).predict(new), expected, atol=1e-12)
    assert sum(seen) == len(new)
