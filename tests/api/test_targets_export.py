import sqlite3
from contextlib import closing

import numpy as np
import pytest
from sklearn.ensemble import GradientBoostingRegressor, RandomForestClassifier
from sklearn.neighbors import KNeighborsRegressor

import surefit

pytest.importorskip("sqlglot")
QUICK = {"trials": 1, "jobs": 1, "folds": 2}
X, NOISE = np.random.default_rng(0).normal(size=(2, 200))
TABLE = {"x": X, "amount": X + NOISE, "late": np.where(X > NOISE, "yes", "no")}


def exported(model, folder):
    model.export(folder / "m.sql", dialect="sqlite")
    with closing(sqlite3.connect(":memory:")) as database:
        database.execute("CREATE TABLE data (x REAL)")
        database.executemany("INSERT INTO data VALUES (?)", X[:, None].tolist())
        found = database.execute((folder / "m.sql").read_text(encoding="utf-8"))
        return dict(zip([c[0] for c in found.description], zip(*found, strict=True), strict=True))


def test_outputs_are_named_by_target(tmp_path):
    model = surefit.fit(TABLE, ["amount", "late"], methods=["linear"], **QUICK)
    found, expected = exported(model, tmp_path), model.predict({"x": X})
    assert list(found["late"]) == expected["late"].to_list()
    np.testing.assert_allclose(found["amount"], expected["amount"], atol=1e-6)


def test_converted_estimators_are_exported(tmp_path):
    booster = {"mine": GradientBoostingRegressor(n_estimators=5)}
    model = surefit.fit(TABLE, "amount", ignore="late", methods=booster, **QUICK)
    found = exported(model, tmp_path)["prediction"]
    np.testing.assert_allclose(found, model.predict({"x": X}), atol=1e-6)
    forest = {"mine": RandomForestClassifier(3, max_depth=2)}
    model = surefit.fit(TABLE, "late", ignore="amount", methods=forest, **QUICK)
    found = exported(model, tmp_path)["proba_yes"]
    np.testing.assert_allclose(found, model.predict_proba({"x": X})[:, 1], atol=1e-6)
    assert model.leaderboard.filter(method="mine")["weight"].item() > 0


def test_any_other_is_refused_by_name(tmp_path):
    model = surefit.fit(TABLE, "amount", methods={"near": KNeighborsRegressor(15)}, **QUICK)
    with pytest.raises(surefit.SurefitError, match='exported: it uses your estimator "near"'):
        model.export(tmp_path / "m.sql")
