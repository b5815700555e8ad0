import numpy as np
import pandas as pd
from feature_tables import column, fit, names, table

from surefit._schema.columns import Rows


def prices(rows=2000):
    """The target is whether a flat is dear for its district."""
    random = np.random.default_rng(0)
    district = np.minimum(random.geometric(0.05, rows) - 1, 150)
    excess = random.normal(size=rows)
    price = np.where(
        random.random(rows) < 0.1, np.nan, 20 * random.normal(size=151)[district] + excess
    )
    noise = {f"noise_{letter}": random.normal(size=rows) for letter in "abc"}
    return table(district=("category", district), price=price, **noise), (excess > 0).astype(int)


def test_the_telling_pair_is_chosen_and_matches_pandas_where_five_rows_share_a_level():
    data, y = prices()
    transform, x = fit(data, y, 2, numbers="raw", categories="native", level_means=1, fewest=5)
    frame = pd.DataFrame(data[1].values[:, :2], columns=["district", "price"])
    by_district = frame.groupby("district")["price"]
    means = by_district.transform("mean").where(by_district.transform("count") >= 5)
    assert 0 < means.isna().sum() < 300
    assert sum("by district" in name for name in names(transform)) == 2
    np.testing.assert_allclose(column(transform, x, "price: mean by district"), means, atol=1e-9)
    distances = column(transform, x, "price: less its mean by district")
    np.testing.assert_allclose(distances, frame["price"] - means, atol=1e-9)


def test_an_unseen_or_missing_level_has_no_mean():
    data, y = prices()
    transform, _ = fit(data, y, 2, numbers="raw", categories="native", level_means=1)
    new = Rows(np.array([[-1.0, 3, 0, 0, 0], [np.nan, 3, 0, 0, 0], [0, np.inf, 0, 0, 0]]))
    x = transform.apply(new)
    assert np.isnan(column(transform, x, "price: mean by district")).tolist() == [True, True, False]
    assert np.isnan(column(transform, x, "price: less its mean by district")).all()


def test_a_monotone_number_enters_no_mean():
    data, y = prices()
    transform, _ = fit(data, y, 2, numbers="raw", level_means=8, monotone=(1,))
    assert [name for name in names(transform) if name.startswith("price")] == ["price"]
