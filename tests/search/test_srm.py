"""Structural risk minimisation, and the bound from the training rows."""

import itertools
import math

import numpy as np
import polars as pl
import pytest

import surefit
from surefit import stats
from surefit._execution.trial import Candidate
from surefit._models.base import Choice
from surefit._models.linear.methods.base import sparse_vc_dimension
from surefit._models.registry import all_methods
from surefit._search.attempt import Attempt
from surefit._search.selection import class_rank


def table(rows=2000, width=12):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(rows, width))
    return pl.DataFrame(x).with_columns(y=x[:, 0] + 0.5 * rng.normal(size=rows) > 0)


@pytest.mark.parametrize("method", ["subset", "lasso", "elastic_net"])
def test_srm_keeps_only_the_column_that_matters(method):
    model = surefit.fit(table(), "y", methods=[method], choose="srm", trials=1, jobs=1)
    used = model.coefficients.filter(pl.col("coefficient") != 0)["column"].drop_nulls()
    assert used.to_list() == ["column_0"]


def test_the_sparse_dimension_is_the_last_at_which_there_are_labellings_enough():
    for width in (1, 2, 5, 12, 60):
        for size in range(width + 1):
            reachable = [
                n
                for n in range(1, width + 2)
                if math.comb(width, size) * 2 * sum(math.comb(n - 1, i) for i in range(size + 1))
                >= 2**n
            ]
            assert sparse_vc_dimension(size, width) == max(reachable)
        dimensions = [sparse_vc_dimension(size, width) for size in range(width + 1)]
        assert dimensions == sorted(dimensions)


def test_the_prior_weights_of_all_classes_sum_to_at_most_one():
    ranks = []
    for method in filter(lambda method: method.bounds_vc_dimension, all_methods()):
        choices = {n: s.values for n, s in method.settings.items() if isinstance(s, Choice)}
        for values in itertools.product(*choices.values()):
            attempt = Attempt(
                None, Candidate(method.name, dict(zip(choices, values, strict=True))), 1.0
            )
            ranks += [class_rank(attempt, dimension) for dimension in range(1, 40)]
    assert len(set(ranks)) == len(ranks) > 400
    assert sum(1 / ((rank + 1) * (rank + 2)) for rank in ranks) <= 1


def test_the_training_bound_does_not_depend_on_what_else_was_tried():
    def bound(*penalties):
        methods = {"elastic_net": {"penalty": 0.2, "l1_share": penalties}}
        model = surefit.fit(table(), "y", methods=methods, trials=len(penalties), jobs=1)
        found = model._run.training_bound
        assert found.vc_dimension == sparse_vc_dimension(1, 12)
        assert found.bound > stats.vc_bound(found.training_error, found.vc_dimension, found.rows)
        return found.bound - found.training_error

    assert bound(0.9) == pytest.approx(bound(0.7, 0.8, 0.9))
