import numpy as np
import pandas as pd
import pytest
from linear_folds import draw
from numpy.testing import assert_allclose
from scipy import special, stats
from sklearn.naive_bayes import CategoricalNB, GaussianNB
from sklearn.utils.estimator_checks import check_estimator
from statsmodels.nonparametric.bandwidths import bw_silverman

from surefit._utils.errors import SurefitError
from surefit.estimators import KernelNaiveBayes, MixedNaiveBayes


@pytest.mark.parametrize("estimator", [MixedNaiveBayes(), KernelNaiveBayes()], ids=str)
def test_scikit_learns_checks(estimator):
    check_estimator(estimator, on_skip=None)


def test_numbers_alone_give_gaussian_naive_bayes_however_far_from_zero():
    x, y = draw("multiclass")
    expected = GaussianNB().fit(x, y).predict_proba(x)
    assert_allclose(MixedNaiveBayes().fit(x + 1e8, y).predict_proba(x + 1e8), expected, atol=1e-6)


@pytest.mark.parametrize("categories", [["a", "b"], [0, 1], np.array([True, True])])
def test_categories_are_given_by_name_position_or_mask(categories):
    x, y = draw("multiclass")
    frame = pd.DataFrame(np.digitize(x[:, :2], [-1, 0, 1]), columns=["a", "b"])
    model = MixedNaiveBayes(categories=categories).fit(frame, y)
    assert_allclose(model.predict_proba(frame), CategoricalNB().fit(frame, y).predict_proba(frame))


@pytest.mark.parametrize(("bandwidth", "tolerance"), [(0.4, 1e-3), (None, 0.02)])
def test_kernel_densities_agree_with_the_exact_sum(bandwidth, tolerance):
    x, y = draw("multiclass", 600, 3)
    logs = np.log(np.bincount(y)) + np.zeros((len(y), 1))
    for code, column in np.ndindex(3, 3):
        own = x[y == code, column]
        kernels = stats.norm.pdf(x[:, [column]], own, bandwidth or bw_silverman(own))
        logs[:, code] += np.log(kernels.mean(axis=1))
    found = KernelNaiveBayes(bandwidth).fit(x, y).predict_proba(x)
    assert_allclose(found, special.softmax(logs, axis=1), atol=tolerance)


@pytest.mark.parametrize(
    ("estimator", "message"),
    [
        (MixedNaiveBayes(categories=["colur"]), 'Did you mean "colour"'),
        (MixedNaiveBayes(categories=[0], counts=["colour"]), "in both"),
        (MixedNaiveBayes(counts=[1]), "negative"),
        (KernelNaiveBayes(0), "above 0"),
    ],
)
def test_bad_parameters_are_named(estimator, message):
    with pytest.raises(SurefitError, match=message):
        estimator.fit(pd.DataFrame({"colour": [0, 1, 2], "change": [-1, 0, 4]}), [0, 1, 1])
