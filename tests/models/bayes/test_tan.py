import itertools

import numpy as np
import pytest
from kernel_folds import fold_of, train
from sklearn.metrics import mutual_info_score

from surefit._features.base import Feature
from surefit._models.bayes.tan import conditional_information, without_rare_pairs
from surefit._models.binning import cross_counts


@pytest.fixture(scope="module")
def chain():
    """Within a class, column 2 follows column 0, and column 1 follows column 2."""
    rng = np.random.default_rng(0)
    y, first = rng.integers(0, 2, 1500), rng.integers(0, 3, 1500)
    third = (first + y + (rng.random(1500) < 0.2)) % 3
    second = (third + 2 * y + (rng.random(1500) < 0.3)) % 3
    return np.column_stack([first, second, third]), y


def test_the_information_equals_scikit_learns(chain):
    x, y = chain
    expected = sum(np.mean(y == c) * mutual_info_score(*x[y == c].T[:2]) for c in (0, 1))
    counts = cross_counts([x[:, 0], x[:, 1], y], (4, 4, 2), None)
    assert conditional_information(counts) == pytest.approx(expected)


def test_it_finds_the_chain_and_applies_bayes_rule(chain):
    x, y = chain
    cells = np.array(list(itertools.product(range(3), repeat=3)))
    data = fold_of(x.astype(float), y, cells.astype(float), classes=2)
    data.features[:] = [Feature(f"x{j}", (j,), "category", (0, 1, 2)) for j in range(3)]

    def joint(cell, label):
        rows, chance = x[y == label], np.mean(y == label)
        for own, parent in ((0, None), (2, 0), (1, 2)):
            share = ((rows[:, own] == cell[own]).sum() + 1) / (len(rows) + 3)
            if parent is not None:
                alike = rows[rows[:, parent] == cell[parent], own]
                share = ((alike == cell[own]).sum() + 5 * share) / (len(alike) + 5)
            chance *= share
        return chance

    expected = np.array([[joint(cell, label) for label in (0, 1)] for cell in cells])
    predicted = train("tan", data, smoothing=(5.0,)).predictions[0]
    np.testing.assert_allclose(predicted, expected / expected.sum(axis=1, keepdims=True))


def test_a_pair_that_one_row_has_does_not_show(chain):
    x, y = chain
    x = np.vstack([x[x[:, 0] != x[:, 2]], [0, 0, 0]])
    y = np.append(y[chain[0][:, 0] != chain[0][:, 2]], 1)
    tables = [cross_counts([x[:n, 0], x[:n, 2], y[:n]], (3, 3, 2), None) for n in (-1, None)]
    assert tables[1][0, 0].tolist() == [0, 1]
    without, with_it = (without_rare_pairs(table, table) for table in tables)
    np.testing.assert_allclose(with_it, without, atol=0.02)
    np.testing.assert_array_equal(with_it[0, 1], tables[1][0, 1])
