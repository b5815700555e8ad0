import copy
import pickle
import threading

import numpy as np
import polars as pl
import pytest
from lightgbm import LGBMClassifier, LGBMRegressor
from sklearn import ensemble, linear_model, tree
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.compose import make_column_transformer
from sklearn.decomposition import PCA
from sklearn.model_selection import GridSearchCV
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler, OneHotEncoder, PolynomialFeatures
from sklearn.svm import LinearSVC

import surefit
from surefit import SurefitError
from surefit._features.base import Feature
from surefit._models.base import FoldData
from surefit._models.own.conversion import converted
from surefit._models.own.predictors import FittedEstimator
from surefit._options.converters import UserEstimator

QUICK = {"trials": 1, "jobs": 1, "folds": 2}
RNG = np.random.default_rng(0)
X, NEW = RNG.normal(size=(2, 300, 3)).astype(np.float32)
AMOUNT = np.exp(X[:, 0] / 2 + RNG.normal(size=300) / 2)
KIND = RNG.choice(["p", "q", "r"], 300)
TABLE = pl.DataFrame({"a": X[:, 0], "b": X[:, 1], "kind": KIND, "y": AMOUNT + (KIND == "q")})
LARGE_LEAVES = {"min_samples_leaf": 10, "random_state": 0}


def convert(estimator, classes):
    y = np.argsort(np.argsort(AMOUNT)) * classes // 300 if classes else AMOUNT
    own = FittedEstimator("mine", UserEstimator(estimator.fit(X.astype(float), y)), classes)
    features = [Feature(f"x{j}", (j,)) for j in range(3)]
    data = FoldData(X, y, None, X[:0], y[:0], None, classes, features, None, None)
    return own, converted(own, data)


@pytest.mark.parametrize(
    ("estimator", "classes"),
    [
        (linear_model.Ridge(), 0),
        (linear_model.PoissonRegressor(), 0),
        (linear_model.LogisticRegression(), 2),
        (make_pipeline(MinMaxScaler(), PCA(2), linear_model.LogisticRegression()), 3),
        (GridSearchCV(linear_model.Lasso(), {"alpha": [0.01, 0.1]}, cv=2), 0),
        (tree.DecisionTreeClassifier(), 3),
        (ensemble.RandomForestClassifier(3), 2),
        (ensemble.ExtraTreesRegressor(3, **LARGE_LEAVES), 0),
        (ensemble.GradientBoostingClassifier(n_estimators=3, **LARGE_LEAVES), 3),
        (ensemble.HistGradientBoostingRegressor(loss="poisson", max_iter=3), 0),
        (ensemble.HistGradientBoostingClassifier(max_iter=3), 2),
        (LGBMClassifier(n_estimators=3, verbose=-1, n_jobs=1), 3),
        (LGBMRegressor(n_estimators=3, verbose=-1, n_jobs=1), 0),
    ],
    ids=lambda each: type(each).__name__,
)
def test_a_converted_estimator_predicts_new_rows_as_it_does_itself(estimator, classes):
    own, plain = convert(estimator, classes)
    plain.check()
    np.testing.assert_allclose(plain.predict(NEW), own.predict(NEW), atol=1e-9)


def test_xgboost_is_converted():
    xgboost = pytest.importorskip("xgboost")
    own, plain = convert(xgboost.XGBClassifier(n_estimators=3, max_depth=1, n_jobs=1), 3)
    np.testing.assert_allclose(plain.predict(X), own.predict(X), atol=1e-5)


class Doubled(linear_model.Ridge):
    def predict(self, X):
        return 2 * super().predict(X)


@pytest.mark.parametrize(
    "estimator",
    [
        Doubled(),
        KNeighborsRegressor(),
        ensemble.AdaBoostRegressor(n_estimators=3, random_state=0),
        make_pipeline(MinMaxScaler(clip=True), linear_model.Ridge()),
        make_pipeline(PolynomialFeatures(), linear_model.Ridge()),
    ],
)
def test_what_only_looks_like_a_known_shape_is_left(estimator):
    assert convert(estimator, 0)[1] is None


@pytest.mark.parametrize(
    "estimator",
    [
        tree.DecisionTreeRegressor(),
        ensemble.GradientBoostingRegressor(n_estimators=1, learning_rate=1, max_depth=None),
    ],
)
def test_a_leaf_of_one_row_does_not_keep_its_target(estimator):
    own, plain = convert(estimator, 0)
    np.testing.assert_allclose(own.predict(X)[:, 0], AMOUNT)
    assert np.abs(plain.predict(X) - AMOUNT).min() > 1e-9
    assert np.corrcoef(plain.predict(X)[:, 0], AMOUNT)[0, 1] > 0.95


def test_a_converted_one_is_saved_and_refitted(tmp_path):
    methods = {"mine": linear_model.Ridge()}
    model = surefit.fit(TABLE, "y", methods=methods, **QUICK)
    assert model.leaderboard["method"].to_list() == ["mine", "baseline"]
    assert not hasattr(methods["mine"], "coef_")
    model.save(tmp_path / "m")
    loaded = surefit.load(tmp_path / "m")
    np.testing.assert_array_equal(loaded.predict(TABLE), model.predict(TABLE))
    with pytest.raises(SurefitError, match="give it again: methods"):
        loaded.refit(TABLE)
    again = [model.refit(TABLE, folds=2), loaded.refit(TABLE, methods=methods, folds=2)]
    assert [each.risk.estimate for each in again] == [model.risk.estimate] * 2


@pytest.mark.filterwarnings("ignore:.*(empty|missing):surefit.SurefitWarning")
def test_a_pipeline_gets_the_columns_by_name_and_stays_in_memory(tmp_path):
    prepare = make_column_transformer((OneHotEncoder(), ["kind"]), ("passthrough", ["a"]))
    pipeline = make_pipeline(prepare, linear_model.LinearRegression())
    model = surefit.fit(
        TABLE, "y", methods={"by name": pipeline}, choose="best", checkpoint=tmp_path, **QUICK
    )
    train = TABLE[np.setdiff1d(np.arange(300), model.test_rows)]
    expected = pipeline.fit(train.cast({"a": float}), train["y"]).predict(TABLE).clip(0)
    for each in (model, copy.deepcopy(model), pickle.loads(pickle.dumps(model))):
        np.testing.assert_allclose(each.predict(TABLE), expected, rtol=1e-5)
    with pytest.raises(SurefitError, match=r'"by name" could not predict.*contains NaN'):
        model.predict({"a": None, "b": 0, "kind": "p"}, allow_broken=True)
    assert 'whatever your estimator "by name" keeps' in repr(model)
    with pytest.raises(SurefitError, match='cannot be saved: it uses your estimator "by name"'):
        model.save(tmp_path / "m")
    assert not (tmp_path / "m").exists()
    assert list((tmp_path / "trials").iterdir()) == []


def test_a_class_that_no_worker_can_import_joins_the_usual_search():
    class Local(RegressorMixin, BaseEstimator):
        def fit(self, X, y):
            self.inner_ = linear_model.PoissonRegressor(alpha=0).fit(X, y)
            return self

        def predict(self, X):
            return self.inner_.predict(X)

    methods = {"mine": Local(), "auto": {}}
    board = surefit.fit(TABLE, "y", methods=methods, trials=2, jobs=2, folds=2).leaderboard
    assert board["status"].to_list() == ["ok"] * 3
    assert board.filter(method="mine")["weight"].item() > 0


def test_a_refit_under_auto_keeps_no_rows():
    others = [name for name in surefit._models.registry.METHOD_NAMES if name != "knn"]
    model = surefit.fit(TABLE, "y", methods="auto", exclude=others, **QUICK)
    again = model.refit(TABLE, folds=2).refit(TABLE, folds=2)
    assert "knn" in again._run.search.shares()
    assert not again.to_dict()["holds_rows"]


@pytest.mark.parametrize(
    ("target", "methods", "message"),
    [
        ("y", {"linear": linear_model.Ridge()}, "another name"),
        ("y", [linear_model.Ridge()], "Give an estimator a name"),
        ("y", {"mine": linear_model.Ridge}, r"such as Ridge\(\)"),
        ("y", {"mine": linear_model.Ridge(threading.Lock())}, "sent to a worker"),
        ("y", {"mine": linear_model.LogisticRegression()}, "not for a regression target"),
        ("kind", {"mine": LinearSVC()}, "CalibratedClassifierCV"),
        ("y", {"mine": linear_model.Ridge(-1)}, "alpha"),
    ],
)
def test_refusals(target, methods, message):
    with pytest.raises(SurefitError, match=message):
        surefit.fit(TABLE, target, methods=methods, **QUICK)
