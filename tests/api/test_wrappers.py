import numpy as np
import pytest
from made_tables import made_table
from sklearn.base import clone
from sklearn.datasets import load_diabetes, load_iris
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

from surefit import AutoClassifier, AutoRegressor

pytestmark = pytest.mark.filterwarnings("ignore::surefit.SurefitWarning")

EXPECTED_FAILURES = dict.fromkeys(
    [f"check_sample_weight_equivalence_on_{form}_data" for form in ("dense", "sparse")],
    "repeating a row changes which rows are drawn for the test and for each fold",
)
CHECKS = parametrize_with_checks(
    [AutoClassifier(trials=1, folds=2), AutoRegressor(trials=1, folds=2)],
    expected_failed_checks=lambda _: EXPECTED_FAILURES,
)


# scikit-learn 1.9.0 gives its checks as a generator, which pytest deprecates.
@pytest.mark.parametrize(CHECKS.args[0], list(CHECKS.args[1]), **CHECKS.kwargs)
def test_scikit_learn_checks(estimator, check):
    check(estimator)


def test_they_work_in_a_pipeline_under_cross_validation():
    classifier = make_pipeline(StandardScaler(), AutoClassifier(trials=1))
    assert cross_val_score(classifier, *load_iris(return_X_y=True), cv=3).min() > 0.85
    regressor = make_pipeline(StandardScaler(), AutoRegressor(trials=1))
    assert cross_val_score(regressor, *load_diabetes(return_X_y=True), cv=3).min() > 0.35


def test_options_are_parameters_and_frames_keep_their_categories():
    table = made_table().to_pandas()
    estimator = clone(AutoClassifier(trials=1).set_params(metric="auc", ignore=["noise"]))
    estimator.fit(table.drop(columns="y"), table["y"])
    assert estimator.model_.risk.metric == "auc"
    assert estimator.model_.columns == {"a": "number", "b": "number", "colour": "category"}
    assert np.array_equal(
        estimator.predict(table.drop(columns="y")), estimator.model_.predict(table)
    )
