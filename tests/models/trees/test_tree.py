import dataclasses
import itertools
import re

import numpy as np
import pytest
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor
from tree_folds import train, tree_fold

from surefit._features.base import Feature
from surefit._models.trees.rules import nodes, rules
from surefit._models.trees.solvers.pruning import vc_dimension
from surefit._schema.columns import Column
from surefit._storage.codec import DamagedError, decode, encode
from surefit._utils.errors import SurefitError

LEVELS = tuple(f"[level] ${i}" for i in range(6))
COLUMNS = [*(Column(f"x{i}", "number") for i in range(3)), Column("x3", "category", LEVELS)]


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize(
    ("classes", "criterion"), [(0, "squared_error"), (2, "gini"), (3, "entropy")]
)
def test_every_pruning_level_is_the_librarys(classes, criterion, weighted):
    data = tree_fold(classes, weighted=weighted)
    path = train("tree", data, criterion=criterion, min_leaf=8, smoothing=0)
    kind = DecisionTreeClassifier if classes else DecisionTreeRegressor
    library = kind(criterion=criterion, min_samples_leaf=8, random_state=0)
    impurity = library.fit(data.x, data.y, data.weight).tree_.impurity[0]
    for position in range(0, len(path.points), 3):
        library.set_params(ccp_alpha=path.points[position] * impurity)
        library.fit(data.x, data.y, data.weight)
        expected = (library.predict_proba if classes else library.predict)(data.x_valid)
        assert path.predictors[position].leaf_count == library.get_n_leaves()
        np.testing.assert_allclose(path.predictions[position], expected.reshape(120, -1), atol=1e-9)
    assert path.predictors[0].leaf_count == 1
    assert path.predictors[-1].leaf_count > 10


def test_oversampled_copies_do_not_count_as_rows_of_a_leaf():
    data = tree_fold(2, gaps=False)
    origin = np.append(np.arange(240), np.repeat(np.flatnonzero(data.y), 5))
    copied = dataclasses.replace(data, x=data.x[origin], y=data.y[origin], real_rows=240)
    tree = train("tree", copied, min_leaf=5).predictors[-1]
    assert (tree.rows.max(), tree.rows.min()) == (240, 5)
    assert np.unique(tree.predict(data.x), axis=0, return_counts=True)[1].min() >= 5
    # The classes keep their oversampled shares, which the runner corrects for.
    root = train("tree", copied, smoothing=0).predictors[0]
    assert root.predict(data.x[:1])[0, 1] == pytest.approx(copied.y.mean())


def test_one_split_finds_the_best_set_of_levels():
    data = tree_fold(levels=6, gaps=False)
    data.x[:, :3] = 0
    fitted = train("tree", data, depth=1).predictors[-1].predict(data.x)[:, 0]
    sets = (
        np.isin(data.x[:, 3], s) for n in (1, 2, 3) for s in itertools.combinations(range(6), n)
    )
    best = min(data.y[s].var() * s.sum() + data.y[~s].var() * (~s).sum() for s in sets)
    assert ((data.y - fitted) ** 2).sum() == pytest.approx(best)


def test_linear_leaves_find_two_lines():
    data = tree_fold(rows=600, gaps=False)
    truth = lambda x: np.where(x[:, 0] > 0, 5 + 2 * x[:, 1], -3 * x[:, 2]).astype(float)  # noqa: E731
    data = dataclasses.replace(data, y=truth(data.x), y_valid=truth(data.x_valid))
    path = train("tree", data, leaves="linear", penalty=(0.01,))
    tree = decode(*encode(path.predictors[0]))
    assert tree.leaf_count == 2
    assert np.median(np.abs(tree.predict(data.x_valid)[:, 0] - data.y_valid)) < 0.05
    assert re.search(
        r"> \S+.*: 4.[89]\d+ .* \+ 1.9\d+ × x1", rules(tree, data.features, COLUMNS, ())
    )


@pytest.mark.parametrize("classes", [2, 3])
def test_logistic_leaves_beat_constant_ones_on_a_slanted_boundary(classes):
    data = tree_fold(classes)
    truth = lambda x: np.digitize(np.nansum(x, axis=1), [0, 1.5][: classes - 1])  # noqa: E731
    data = dataclasses.replace(data, y=truth(data.x), y_valid=truth(data.x_valid))
    paths = [train("tree", data, leaves=leaves) for leaves in ("linear", "constant")]
    linear, constant = (min(map(data.validation_loss, path.predictions)) for path in paths)
    assert linear < 0.7 * constant
    stored = decode(*encode(paths[0].predictors[-1]))
    np.testing.assert_allclose(stored.predict(data.x_valid), paths[0].predictions[-1])
    assert 'of "b" = ' in rules(stored, data.features, COLUMNS, "abc"[:classes])


def test_linear_leaves_refuse_monotone():
    with pytest.raises(SurefitError, match="monotone"):
        train("tree", tree_fold(monotone=np.array([1, 0, 0])), leaves="linear")


def holds(condition, row):
    name, operator, rest = condition.split(" ", 2)
    value = row[int(name[1])]
    if np.isnan(value):
        return "missing" in rest
    if operator == "is":
        return rest == "present" or (name == "x3" and f'"{LEVELS[int(value)]}"' in rest)
    return (value > np.float32(rest.split()[0])) == (operator == ">")


def test_following_the_printed_rules_gives_the_predictions():
    data = tree_fold(levels=6)
    tree = train("tree", data, penalty=(0.002,)).predictors[0]
    found = nodes(tree, data.features, COLUMNS, ())
    for row, predicted in zip(data.x, tree.predict(data.x)[:, 0], strict=True):
        node = found[0]
        while node.children:
            (node,) = (found[i] for i in node.children if holds(found[i].condition, row))
        assert float(node.prediction) == pytest.approx(predicted, rel=1e-5)
    text = rules(tree, data.features, COLUMNS, ())
    assert 'x3 is "[level] $1", "[level] $4"' in text
    assert text.count(" rows") == tree.leaf_count > 10


def test_rules_give_dates_and_labels_as_the_user_knows_them():
    days = np.arange(100, dtype=np.float32)[:, np.newaxis]
    features = [Feature("opened: days", (0,), center=19723.0)]
    data = dataclasses.replace(
        tree_fold(2, rows=100), x=days, y=(days[:, 0] > 30) * 1, x_valid=days, features=features
    )
    path = train("tree", data, penalty=(2, 0.1))
    stump, split = (
        rules(t, features, [Column("opened", "date")], ("no", "yes")) for t in path.predictors
    )
    assert stump == 'always: "yes" (69%), from 100 rows'
    assert split.splitlines() == [
        'if opened <= 2024-01-31 12:00:00: "no" (98%), from 31 rows',
        'if opened > 2024-01-31 12:00:00 or missing: "yes" (99%), from 69 rows',
    ]


def test_the_vc_bound_is_no_less_than_what_trees_can_shatter():
    numbers = [Feature(f"x{i}", (i,)) for i in range(8)]
    assert vc_dimension(1, numbers) == 1
    # L leaves shatter L points on a line, and one split shatters the levels of a category.
    assert all(leaves <= vc_dimension(leaves, numbers[:1]) < 20 * leaves for leaves in range(1, 60))
    assert vc_dimension(2, [Feature("c", (0,), "category", tuple(range(30)))]) >= 30
    assert vc_dimension(1, numbers, linear_features=8) >= 9
    path = train("tree", tree_fold(2))
    assert sorted(path.vc_dimensions) == list(path.vc_dimensions)
    assert train("tree", tree_fold(3)).vc_dimensions is None


def test_a_damaged_tree_is_refused():
    tree = train("tree", tree_fold(levels=6)).predictors[-1]
    for damage in (
        {"values": tree.values[:-1]},
        {"features": tree.features[1:]},
        {"stages": tree.stages[::-1]},
        {"recoded": tuple(dataclasses.replace(scores, feature=-1) for scores in tree.recoded)},
    ):
        with pytest.raises(DamagedError):
            decode(*encode(dataclasses.replace(tree, **damage)))
