"""What stands in for rows in a model that keeps none."""

import numpy as np
import pytest
from sklearn import metrics

from surefit._checks.profile import profile_table
from surefit._record.marginals import FILLER, summarise_rows
from surefit._record.pooled_test import pool_test
from surefit._schema.columns import Column, Rows
from surefit._storage import codec
from surefit._utils.privacy import round_cuts, rounded_values
from surefit.stats._outcomes import Outcomes


@pytest.mark.parametrize("seed", range(20))
def test_rounding_keeps_shared_values_hides_the_others_and_stays_close(seed):
    rng = np.random.default_rng(seed)
    own = rng.lognormal(size=rng.integers(30, 400)) * 10.0 ** rng.integers(-8, 9)
    ordered = np.sort([*own, *[own[0]] * 4, np.nan])
    places = np.arange(len(ordered) - 1)
    (found,) = rounded_values(ordered[None], places[None])
    assert set(found) & set(own) == {own[0]}
    assert np.median(np.abs(np.searchsorted(ordered, found) - places)) <= 3


def test_fewer_than_five_values_give_none():
    ordered = np.array([[1.5, 2.5, 3.5, 4.5, np.nan], [np.nan] * 5])
    assert np.isnan(rounded_values(ordered, np.zeros((2, 1)))).all()


@pytest.mark.parametrize("size", [5e-324, 1e-300, 1.0, 1e300, 1.7e308])
def test_cuts_are_finite_and_in_order_at_any_size(size):
    values = np.array([-np.inf] * 9 + [*(size * np.linspace(-1, 1, 41) ** 3), np.inf])
    cuts = round_cuts(values, [0, 0.1, 0.5, 0.9, 1])
    assert np.isfinite(cuts).all() and (cuts[1:] >= cuts[:-1]).all()
    assert len(cuts) == 5 or not 1e-300 <= size <= 1e300


def test_made_up_rows_keep_distributions_and_what_goes_together():
    rng = np.random.default_rng(0)
    x, role = rng.normal(size=3000), rng.integers(3, size=3000)
    sex = np.where(role == 2, rng.integers(2, size=3000), role)
    close = np.where(rng.random(3000) < 0.1, np.nan, np.exp(x + 0.3 * rng.normal(size=3000)))
    columns = (
        *(Column(name, "number") for name in ("x", "close", "apart")),
        Column("role", "category", ("wife", "husband", "child")),
        Column("sex", "category", ("f", "m")),
        Column("note", "text"),
    )
    notes = np.array([f"{'late ' * (i % 4 == 0)}parcel n{i}" for i in range(3000)], dtype=object)
    real = np.column_stack([x, close, rng.random(3000), role, sex, x * np.nan])
    rows = Rows(real, {"note": notes})
    summary = summarise_rows(columns, rows, x, profile_table(columns, rows, None, None))
    made = codec.decode(*codec.encode(summary)).made_up_rows(columns)
    values, whole = made.values, ~np.isnan(made.values[:, 1])
    gaps = np.nanmean(values[:, :5], 0) - np.nanmean(real[:, :5], 0)
    assert (np.abs(gaps) < 0.05 * np.nanstd(real[:, :5], 0)).all()
    assert whole.mean() == pytest.approx(0.9, abs=0.02)
    assert np.corrcoef(values[whole, 0], np.log(values[whole, 1]))[0, 1] > 0.9
    assert abs(np.corrcoef(values[:, 0], values[:, 2])[0, 1]) < 0.1
    assert (values[:, 4] == values[:, 3])[values[:, 3] < 2].all()
    assert set(" ".join(made.texts["note"]).split()) == {"late", "parcel", FILLER}
    assert np.mean(["late" in text for text in made.texts["note"]]) == pytest.approx(0.25, abs=0.05)


@pytest.mark.parametrize("positive", [0, 1])
def test_a_pooled_test_has_groups_of_five_and_nearly_the_same_curve(positive):
    rng = np.random.default_rng(0)
    chance = rng.beta(1, 4, 2000)
    truth = (rng.random(2000) < chance).astype(int)
    test = pool_test(Outcomes(truth, np.column_stack([1 - chance, chance]), positive=positive))
    groups = test.overall
    assert (2000 * groups.share).min() > 4.99
    assert groups.share @ groups.observed == pytest.approx(np.mean(truth == positive))
    weight = np.append(groups.observed, 1 - groups.observed) * np.tile(groups.share, 2)
    is_class = np.repeat([1, 0], len(groups.share))
    area = metrics.roc_auc_score(is_class, np.tile(groups.predicted, 2), sample_weight=weight)
    assert area == pytest.approx(metrics.roc_auc_score(truth, chance), abs=0.002)
    assert test.confusion[:, 2].tolist() == [*metrics.confusion_matrix(truth, chance > 0.5).flat]


def test_four_test_rows_are_not_pooled():
    assert pool_test(Outcomes(np.arange(4.0), np.ones((4, 1)))) is None
