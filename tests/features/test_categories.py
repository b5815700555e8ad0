import numpy as np
import pytest
from feature_tables import column, fit, names, table
from sklearn.metrics import roc_auc_score
from sklearn.preprocessing import OneHotEncoder, TargetEncoder

from surefit._features import target_coding
from surefit._features.base import Supervision
from surefit._features.survey import survey
from surefit._schema.columns import UNSEEN, Rows

ODD = Rows(np.array([[np.nan], [UNSEEN]]))


@pytest.fixture
def random():
    return np.random.default_rng(0)


def test_one_hot_matches_scikit_learn(random):
    codes = np.where(random.random(90) < 0.1, np.nan, random.integers(5, size=90))
    transform, x = fit(table(c=("category", codes)))
    np.testing.assert_array_equal(x, OneHotEncoder().fit_transform(codes[:, None]).toarray())
    assert names(transform)[-2:] == ["c = L004", "c is missing"]
    assert transform.apply(ODD).tolist() == [[0, 0, 0, 0, 0, 1], [0] * 6]


@pytest.mark.parametrize("commoner", [0, 1])
def test_two_levels_take_one_indicator_and_the_unknown_counts_as_the_commoner(commoner):
    transform, x = fit(table(c=("category", [0, 1, commoner])))
    assert x.tolist() == [[0], [1], [commoner]]
    assert transform.apply(ODD).tolist() == [[commoner]] * 2


def test_native_codes_skip_levels_that_this_fold_lacks():
    transform, x = fit(table(c=("category", [3, 0, np.nan, 3])), categories="native")
    np.testing.assert_array_equal(x[:, 0], [1, 0, np.nan, 1])
    assert transform.features[0].levels == (0, 3)
    assert np.isnan(transform.apply(Rows(np.array([[1.0], [UNSEEN]])))).all()


@pytest.mark.parametrize("style", ["onehot", "native"])
def test_very_many_levels_are_target_coded(random, style):
    data = table(c=("category", random.integers(900, size=4000)))
    transform, x = fit(data, categories=style, numbers="raw")
    assert {"c: mean target", "c: frequency"} <= set(names(transform))
    assert x.shape[1] <= 18
    assert np.nanmax(x) < 254


def test_target_coding_matches_scikit_learn(random, monkeypatch):
    monkeypatch.setattr(target_coding, "smoothing", lambda *_: 7.0)
    codes, y = random.integers(12, size=(300, 1)), random.integers(2, size=300)
    data = table(c=("category", codes[:, 0]))
    transform, x = fit(data, y, 2, categories="target", numbers="raw")
    new = transform.apply(data[1])
    expected = TargetEncoder(smooth=7.0).fit(codes, y).transform(codes)[:, 0]
    np.testing.assert_allclose(new[:, 0] + y.mean(), expected, rtol=1e-6)
    np.testing.assert_allclose(new[:, 1], np.log1p(np.bincount(codes[:, 0]))[codes[:, 0]], 1e-6)
    assert not transform.apply(ODD).any()
    folds = Supervision(y, None, 2, 0).folds
    for row in range(20):
        others = y[(codes[:, 0] == codes[row]) & (folds != folds[row])] - y.mean()
        assert x[row, 0] == pytest.approx(others.sum() / (len(others) + 7), abs=1e-6)


def test_many_rows_are_looked_up_as_few_are(random):
    values = random.integers(3000, size=(9000, 1)).astype(float)
    seen = values[:4000]
    coded, _ = target_coding.fit_coding(
        seen, [(0, 0)], Supervision(random.random(4000), None, 0, 0)
    )
    counts = np.bincount(seen[:, 0].astype(int), minlength=3000)[values[:, 0].astype(int)]
    np.testing.assert_allclose(coded.apply(Rows(values))[:, 1], np.log1p(counts), rtol=1e-6)


def test_smoothing_estimates_noise_over_signal(random):
    ids = random.integers(2000, size=40_000)
    y = random.normal(size=2000)[ids] + 3 * random.normal(size=len(ids))
    found = target_coding.smoothing(np.bincount(ids, y)[None], np.bincount(ids) * 1.0, y @ y)
    assert found == pytest.approx(9, rel=0.15)


def test_weights_count_in_the_mean(monkeypatch):
    monkeypatch.setattr(target_coding, "smoothing", lambda *_: 1e-9)
    data = table(c=("category", [0, 0, 1, 2]))
    y, weight = np.array([1, 0, 1, 0]), np.array([3.0, 1, 1, 3])
    transform, _ = fit(data, y, 2, weight, categories="target", numbers="raw")
    np.testing.assert_allclose(transform.apply(data[1])[:, 0], [0.25, 0.25, 0.5, -0.5], rtol=1e-6)


def test_a_noise_category_tells_nothing_about_its_own_rows(random):
    data, y = table(c=("category", random.integers(1000, size=3000))), random.integers(2, size=3000)
    transform, x = fit(data, y, 2, categories="target")
    assert abs(roc_auc_score(y, x[:, 0]) - 0.5) < 0.04
    assert roc_auc_score(y, transform.apply(data[1])[:, 0]) > 0.75


@pytest.mark.parametrize("structure", ["group", "time"])
def test_rows_that_belong_together_do_not_code_one_another(random, structure):
    subject = np.repeat(np.arange(100), 10)
    data, y = table(c=("category", subject)), random.integers(2, size=100)[subject]
    assert roc_auc_score(y, fit(data, y, 2, categories="target")[1][:, 0]) > 0.95
    apart = fit(data, y, 2, categories="target", numbers="raw", **{structure: subject})[1]
    assert not apart.any()


def test_many_classes_give_a_capped_number_of_means(random):
    data = table(c=("category", random.integers(9, size=900)))
    assert fit(data, random.integers(3, size=900), 3, categories="target")[1].shape[1] == 4
    assert fit(data, random.integers(40, size=900), 40, categories="target")[1].shape[1] == 9


def test_codes_are_told_from_quantities(random):
    rows = 6000
    popularity = random.lognormal(0, 1.5, 200)
    shelf = random.integers(1, 150, size=rows)
    data = table(
        product=random.choice(np.arange(200) * 37 + 1001, rows, p=popularity / popularity.sum()),
        customer_id=random.integers(50, size=rows),
        shelf=shelf,
        age=(age := np.round(random.normal(45, 14, rows))),
        paid=random.poisson(30, rows),
        hours=np.where(random.random(rows) < 0.6, 40, random.integers(1, 80, size=rows)),
    )
    y = random.normal(size=150)[shelf] + age / 10 + (age > 60) + random.normal(size=rows)
    coded = [name for name in names(fit(data, y, codes=True)[0]) if "frequency" in name]
    assert coded == ["product: frequency", "customer_id: frequency", "shelf: frequency"]
    assert survey(*data)["codes"] == 2


def test_the_pair_that_interacts_is_chosen_and_carries_over_to_new_rows(random):
    codes = random.integers(8, size=(3000, 6))
    y = random.integers(2, size=(8, 8))[codes[:, 1], codes[:, 4]]
    columns, rows = table(**{f"c{j}": ("category", codes[:, j]) for j in range(6)})
    transform, _ = fit((columns, rows.take(slice(2000))), y[:2000], 2, pairs=1)
    new = column(transform, transform.apply(rows.take(slice(2000, None))), "c1 & c4: mean target")
    assert roc_auc_score(y[2000:], new) == 1


def test_a_code_is_matched_exactly_and_a_gap_is_a_code_too():
    data = table(shop_id=np.tile([0, 1, 2, np.nan], 30))
    transform, _ = fit(data, np.tile([0, 0, 0, 1], 30), 2, codes=True, numbers="raw")
    new = transform.apply(Rows(np.array([[-0.0], [1.5], [3], [-np.nan]])))
    assert np.sign(new[:, 1]).tolist() == [-1, 0, 0, 1]


def test_codes_and_pairs_pay_on_real_access_requests(shared_data):
    import lightgbm
    import pandas as pd
    from sklearn.metrics import log_loss
    from sklearn.model_selection import train_test_split

    frame = pd.read_csv(shared_data / "amazon_employee_access.csv.gz")
    y = frame.pop("ACTION").to_numpy()
    columns, rows = table(**{name: frame[name].to_numpy() for name in frame})
    train, test = train_test_split(np.arange(len(y)), test_size=1 / 3, random_state=0, stratify=y)
    settings = {"objective": "binary", "feature_fraction": 0.3, "max_bin": 31, "num_threads": 1}

    def loss(**recipe):
        transform, x = fit((columns, rows.take(train)), y[train], 2, numbers="raw", **recipe)
        booster = lightgbm.train({**settings, "verbose": -1}, lightgbm.Dataset(x, y[train]), 50)
        return log_loss(y[test], booster.predict(transform.apply(rows.take(test))))

    assert loss(codes=True, pairs=30) < min(0.152, 0.85 * loss())
