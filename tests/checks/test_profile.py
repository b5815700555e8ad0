import numpy as np
import pytest
from scipy import stats

from surefit._checks.profile import profile_table
from surefit._checks.statistics import between_columns, ranks
from surefit._schema.columns import Column, Rows, Target
from surefit._storage import codec
from surefit._utils.formatting import number, percent, shortened

COLUMNS = (Column("x", "number"), Column("c", "category", ("a", "b", "c")), Column("z", "number"))


def table(rows):
    rng = np.random.default_rng(0)
    values = np.column_stack(
        [rng.normal(size=rows), rng.choice(3, rows, p=[0.2, 0.7, 0.1]), rng.random(rows)]
    )
    y = values[:, 0] ** 2 + 0.1 * rng.normal(size=rows)
    values[:7, 2], values[7:9, 2], values[9, 2] = np.nan, 50, np.inf
    return Rows(values), y


def test_summaries_agree_with_numpy():
    rows, y = table(1000)
    columns = profile_table(COLUMNS, rows, Target("y"), y).columns
    finite = rows.values[np.isfinite(rows.values[:, 2]), 2]
    assert columns.quantiles[2] == pytest.approx(np.quantile(finite, [0, 0.25, 0.5, 0.75, 1]))
    assert columns.mean[2] == pytest.approx(finite.mean())
    assert columns.missing == pytest.approx([0, 0, 0.008])
    assert columns.outliers[2] == 0.002
    assert columns.distinct.tolist() == [1000, 3, 991]
    assert columns.bars[0] * 1000 == pytest.approx(np.histogram(rows.values[:, 0], 20)[0], abs=0.01)
    assert columns.labels[1] == ("b", "a", "c")
    assert columns.bars[1, 0] == pytest.approx(np.mean(rows.values[:, 1] == 1))


def test_a_sampled_profile_has_exact_gaps_and_extremes():
    rows, y = table(50_000)
    profile = profile_table(COLUMNS, rows, Target("y"), y)
    assert profile.sampled < profile.rows
    assert profile.columns.missing[2] == pytest.approx(8 / 50_000)
    assert profile.columns.quantiles[0, -1] == rows.values[:, 0].max()


def test_association_with_the_target_sees_a_bend_and_not_noise():
    rows, y = table(3000)
    for target, outcome in ((Target("y"), y), (Target("y", (0, 1)), (y > 0.5).astype(int))):
        bent, *noise = profile_table(COLUMNS, rows, target, outcome).association
        assert bent > 0.85 and max(noise) < 0.08


def test_pairs_agree_with_spearman_and_cramer():
    rng = np.random.default_rng(0)
    x = rng.normal(size=5000)
    noisy = x + rng.normal(size=(3, 5000))
    first, second = np.digitize(noisy[0], [-1, 0, 1]), np.digitize(noisy[1], [-1, 1])
    values = np.array([x, -np.exp(noisy[2]), first, second])
    pairs = between_columns(values, np.array([False, False, True, True]))
    counts = stats.contingency.crosstab(first, second).count
    assert pairs[0, 1] == pytest.approx(-stats.spearmanr(x, values[1]).statistic, abs=0.002)
    assert pairs[2, 3] == pytest.approx(stats.contingency.association(counts), abs=0.003)
    kruskal = stats.kruskal(*(x[first == k] for k in range(4))).statistic
    assert pairs[0, 2] == pytest.approx(np.sqrt(kruskal / 4999), abs=0.002)


def test_ranks_agree_with_scipy():
    values = np.random.default_rng(0).choice([1, 2, 2.5, 7, np.nan], size=(4, 30))
    present = (~np.isnan(values)).sum(axis=1, keepdims=True)
    expected = (stats.rankdata(values, axis=1, nan_policy="omit") - 0.5) / present
    np.testing.assert_allclose(ranks(values), expected)


@pytest.mark.parametrize("width", [0, 3])
def test_a_profile_survives_the_codec(width):
    rows, y = table(40)
    profile = profile_table(COLUMNS[:width], Rows(rows.values[:, :width]), Target("y"), y)
    again = codec.decode(*codec.encode(profile))
    assert again.columns.names == ("x", "c", "z")[:width]
    assert again.closest() == profile.closest()


def test_wording():
    values = (0.123456, 2024, 1234567.8, 1e-7, -0.0, 3e15)
    assert [*map(number, values)] == ["0.1235", "2024", "1,234,568", "1e-07", "0", "3e+15"]
    assert [*map(percent, (0, 1e-5, 0.25, 0.99999))] == ["0%", "<0.1%", "25.0%", ">99.9%"]
    assert shortened("a_very_long_name_17", 10) == "a_very…_17"
