import numpy as np
import pytest

from surefit._checks.segments import worst_segments
from surefit._schema.columns import Column, Rows

COLUMNS = (Column("age", "number"), Column("town", "category", ("A", "B", "C")))


def sample(seed, rows, excess):
    rng = np.random.default_rng(seed)
    values = np.column_stack([rng.integers(100, size=rows), rng.integers(3, size=rows)]) * 1.0
    is_hard = (values[:, 0] > 49) & (values[:, 1] == 1)
    return Rows(values), rng.exponential(size=rows) + excess * is_hard


def test_a_planted_segment_is_found_and_measured_on_the_test_rows():
    test_rows, test_losses = sample(1, 600, 2)
    worst = worst_segments(COLUMNS, *sample(0, 4000, 2), test_rows, test_losses, 0.95)[0]
    town, age = sorted(worst.conditions, reverse=True)
    cut = float(age.removeprefix("age > "))
    assert town == 'town is "B"' and abs(cut - 49) <= 2
    inside = (test_rows.values[:, 0] > cut) & (test_rows.values[:, 1] == 1)
    assert worst.test_rows == inside.sum()
    assert worst.test_loss == pytest.approx(test_losses[inside].mean())
    assert worst.test_overall < worst.low < 3 < worst.high


def test_the_test_rows_play_no_part_in_the_search():
    found = [
        worst_segments(COLUMNS, *sample(0, 2000, 2), *test, 0.95)
        for test in (sample(1, 300, 0), sample(2, 300, 9), (None, None))
    ]
    assert len({tuple(segment.conditions for segment in each) for each in found}) == 1
    assert found[2][0].test_rows == 0 and np.isnan(found[2][0].test_loss)


def test_the_test_rows_seldom_confirm_a_segment_of_even_losses():
    found = [
        segment
        for seed in range(150)
        for segment in worst_segments(
            COLUMNS, *sample(seed, 500, 0), *sample(999 - seed, 500, 0), 0.95
        )
    ]
    assert 10 < len(found) < 75
    assert np.mean([segment.low > segment.test_overall for segment in found]) <= 0.1


def test_rows_that_no_fold_scored_are_left_out():
    rows, losses = sample(0, 2000, 2)
    losses[:500] = np.nan
    worst = worst_segments(COLUMNS, rows, losses, None, None, 0.95)[0]
    assert worst.train_overall == pytest.approx(np.nanmean(losses))


def test_weights_count_in_the_figures_and_widen_the_interval():
    test_rows, losses = sample(1, 1200, 2)
    weight = np.where(losses > 3, 1.0, 9.0)
    plain, weighted, uneven = (
        worst_segments(COLUMNS, *sample(0, 4000, 2), test_rows, losses, 0.95, test_weight=each)[0]
        for each in (None, weight, np.random.default_rng(0).lognormal(0, 1.5, 1200))
    )
    cut = float(min(plain.conditions).removeprefix("age > "))
    inside = (test_rows.values[:, 0] > cut) & (test_rows.values[:, 1] == 1)
    assert weighted.test_loss == pytest.approx(np.average(losses[inside], weights=weight[inside]))
    assert weighted.test_overall == pytest.approx(np.average(losses, weights=weight))
    assert weighted.low < weighted.test_loss < weighted.high < plain.low
    assert uneven.high - uneven.low > 1.5 * (plain.high - plain.low)


def test_no_cut_is_the_value_of_a_row():
    values = np.random.default_rng(0).permutation(np.arange(300) * 1e-3 + 1234.0005)
    losses = 1.0 * (values > np.median(values))
    (worst,) = worst_segments(COLUMNS[:1], Rows(values[:, None]), losses, None, None, 0.95)
    assert np.abs(values - float(worst.conditions[0].split()[-1])).min() > 1e-4
