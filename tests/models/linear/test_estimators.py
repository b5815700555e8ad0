import subprocess
import sys

import numpy as np
import pytest
import statsmodels.api as sm
from linear_folds import draw
from numpy.testing import assert_allclose
from sklearn.utils.estimator_checks import check_estimator

from surefit import estimators
from surefit._utils.errors import SurefitError, SurefitWarning
from surefit.estimators import BinaryGLM, SubsetRegressor

LINKS = sm.families.links
UNITS = np.array([1e-6, 1, 1e6, 10, 1, 1])


@pytest.mark.filterwarnings("ignore:The features separate")
@pytest.mark.parametrize(
    "estimator", [BinaryGLM(), BinaryGLM("cloglog"), SubsetRegressor()], ids=str
)
def test_scikit_learns_checks(estimator):
    check_estimator(estimator, on_skip=None)


@pytest.mark.parametrize(
    ("name", "link"),
    [("logit", LINKS.Logit()), ("probit", LINKS.Probit()), ("cloglog", LINKS.CLogLog())],
)
def test_binary_glm_agrees_with_statsmodels_in_any_units(name, link):
    x, y = draw("binary")
    counts = np.arange(len(y)) % 3
    family = sm.families.Binomial(link)
    expected = sm.GLM(y, sm.add_constant(x + 5), family, freq_weights=counts).fit(tol=1e-13).params
    model = BinaryGLM(name).fit((x + 5) * UNITS, np.array(["no", "yes"])[y], counts)
    assert_allclose(np.append(model.intercept_, model.coef_ * UNITS), expected, atol=1e-5)


def test_separable_classes_are_reported():
    with pytest.warns(SurefitWarning, match="separate the classes"):
        BinaryGLM().fit([[1], [2], [3], [4]], [0, 0, 1, 1])


def test_subset_regressor_chooses_by_size_penalty_or_bic():
    x, y = draw("regression", 400)
    expected = sm.OLS(y, sm.add_constant(x[:, :3])).fit().params
    for model in (SubsetRegressor(3), SubsetRegressor(penalty=1.0), SubsetRegressor()):
        model.fit(x * UNITS, y)
        assert model.support_.tolist() == [True] * 3 + [False] * 3
        assert_allclose(np.append(model.intercept_, (model.coef_ * UNITS)[:3]), expected)
    assert SubsetRegressor(penalty=1e4).fit(x, y).predict(x[:1]) == pytest.approx(y.mean())
    assert SubsetRegressor(99).fit(x, y).support_.all()


@pytest.mark.parametrize(
    ("estimator", "message"),
    [
        (BinaryGLM("probbit"), 'Did you mean "probit"'),
        (BinaryGLM(penalty=-1), "penalty must be .* not -1"),
        (SubsetRegressor(2, penalty=1), "not both"),
        (SubsetRegressor(1.5), "whole number"),
    ],
)
def test_bad_parameters_are_named(estimator, message):
    with pytest.raises(SurefitError, match=message):
        estimator.fit(*draw("binary"))


def test_every_public_name_is_there_with_an_example():
    for name in estimators.__all__:
        assert ">>>" in getattr(estimators, name).__doc__, name


def test_the_ridge_solver_loads_without_scikit_learn():
    code = "import sys, surefit._models.linear.solvers.ridge; sys.exit('sklearn' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0
