import contextlib

import numpy as np
import pytest

from surefit._splits import Structure, default_test_size, make_folds, set_aside
from surefit._utils.errors import SurefitError

NO_CLASSES = np.array([], dtype=int)


@pytest.mark.parametrize(
    ("rows", "counts", "expected"),
    [
        (200, [], 40),
        (5_000, [], 500),
        (100_000, [], 5_000),
        (10_000_000, [], 50_000),
        (10_000, [9_500, 500], 1_000),
        (10_000, [9_990, 10], 2_000),
        (10_000, [9_980, 10, 10], 500),
    ],
)
def test_the_size_rule(rows, counts, expected):
    assert default_test_size(rows, np.array(counts, dtype=int), Structure()) == expected


def test_groups_and_time_get_a_fifth():
    assert default_test_size(10_000, NO_CLASSES, Structure(group=np.arange(10_000))) == 2_000


def test_folds_cover_each_row_once_and_share_out_each_class():
    y = np.repeat([0, 1, 2], [50, 23, 5])
    folds = make_folds(y, Structure(), 5, seed=0)
    for repeat in (0, 1):
        valid = [folds.valid(number) for number in folds.numbers(repeat)]
        assert sorted(np.concatenate(valid)) == list(range(len(y)))
        assert np.ptp([np.bincount(y[rows]) for rows in valid], axis=0).max() <= 1
    assert not np.array_equal(folds.valid(0), folds.valid(5))
    assert np.array_equal(folds.train(2), np.setdiff1d(np.arange(len(y)), folds.valid(2)))


def test_no_group_is_on_both_sides():
    group = np.random.default_rng(0).integers(30, size=600)
    train, test = set_aside(600, 120, Structure(group=group), seed=0)
    assert not set(group[train]) & set(group[test])
    assert len(train) + len(test) == 600
    assert abs(len(test) - 120) <= 15
    folds = make_folds(np.zeros(600), Structure(group=group), 5, seed=0)
    for number in folds.numbers():
        assert not set(group[folds.train(number)]) & set(group[folds.valid(number)])
    assert make_folds(np.zeros(600), Structure(group=group), "loo", seed=0).count == 30


def test_time_never_trains_on_the_future_and_leaves_the_gap():
    time = np.repeat(np.arange(100.0), 7)
    structure = Structure(time=time, gap=3.0)
    train, test = set_aside(700, 140, structure, seed=0)
    assert (time[train].max(), time[test].min(), time[test].max()) == (76, 80, 99)
    folds = make_folds(np.zeros(700), structure, 5, seed=0)
    for number in folds.numbers():
        valid = folds.valid(number)
        assert time[folds.train(number)].max() == time[valid].min() - 4
        assert len(valid) % 7 == 0
    assert time[folds.valid(0)].max() == 99


def test_folds_in_time_exist_or_are_refused_however_the_times_tie():
    rng, made = np.random.default_rng(0), 0
    for _ in range(300):
        time = np.sort(rng.integers(4, size=rng.integers(5, 12))).astype(float)
        with contextlib.suppress(SurefitError):
            folds = make_folds(time, Structure(time=time), int(rng.integers(2, 6)), 0)
            assert all(len(train) >= 2 and len(valid) for train, valid in folds.splits())
            made += 1
    assert made > 200
