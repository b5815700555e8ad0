"""By default, columns and features hold nothing that fewer than five training rows share."""

import warnings

import may_warn
import numpy as np
import pytest
from feature_tables import column, fit, table

import surefit
from surefit._features.target_coding import TargetCoding
from surefit._schema.kinds import infer_columns
from surefit._schema.new_rows import read_rows
from surefit._schema.table import load_table
from surefit._storage.codec import encode
from surefit._utils.privacy import local_means, rounded_marks

QUICK = {"trials": 1, "folds": 2, "jobs": 1}


def towns(**counts):
    cells = [name for name, count in counts.items() for _ in range(count)]
    return infer_columns(load_table({"town": cells}), ["town"], None, {"town": "category"}, 5)


def stored_floats(transform):
    blobs = [blob for blob in encode(transform)[1] if isinstance(blob, np.ndarray)]
    return np.concatenate([blob.ravel() for blob in blobs if blob.dtype.kind == "f"])


def test_rare_levels_are_pooled_and_a_rare_spelling_joins_its_level():
    columns, _ = towns(Oslo=40, Bergen=5, oslo=2, Voss=4, Moss=3)
    assert columns[0].levels == ("Bergen", "Oslo", "(rare)")
    given = {"town": ["oslo", "Voss", "Mars", None, "Bergen", "(rare)"]}
    np.testing.assert_array_equal(
        read_rows(given, columns).rows.values[:, 0], [1, 2, 2, np.nan, 0, 2]
    )


def test_too_few_rare_rows_to_pool_count_as_unseen():
    data = {"town": ["Oslo"] * 30 + ["Bergen"] * 20 + ["Voss"], "y": [0] * 30 + [9] * 20 + [12]}
    data["y"] = np.add(data["y"], np.linspace(0, 1, 51)).tolist()
    model = surefit.fit(data, "y", methods=["linear"], protocol="bbc", **QUICK)
    assert model.coefficients.height <= 2
    with pytest.warns(surefit.SurefitWarning, match="rare or not seen in training"):
        voss, oslo = model.predict({"town": ["Voss", "Oslo"]})
    assert voss == oslo


def test_only_far_more_unlisted_values_than_usual_bring_a_warning():
    random = np.random.default_rng(0)
    for spread in (1.3, 2.0):
        own, new = ([f"t{n}" for n in random.zipf(spread, 2000)] for _ in range(2))
        columns, _ = infer_columns(load_table({"town": own}), ["town"], None, {}, 5)
        with warnings.catch_warnings(action="error"):
            for rows in ({"town": new}, {"town": own}, {"town": "t987654"}):
                read_rows(rows, columns)
        with pytest.warns(surefit.SurefitWarning, match="in 50 of 50 rows"):
            read_rows({"town": [f"renamed {town}" for town in new[:50]]}, columns)


@may_warn.of_few_test_rows
def test_a_table_in_which_every_level_is_rare_fits_and_says_why():
    data = {"kind": list("abcdef") * 3, "y": [1.5, 2.5, 3.5, 4.5, 5.5, 6.5] * 3}
    with pytest.warns(surefit.SurefitWarning, match='No value of "kind".*keep_rows=True'):
        model = surefit.fit(data, "y", **QUICK)
    assert "rare_levels" in {finding.kind for finding in model.findings}
    assert np.ptp(model.predict(data)) == 0
    kept = surefit.fit(data, "y", methods=["linear"], keep_rows=True, **QUICK)
    assert np.ptp(kept.predict(data)) > 2


@pytest.mark.parametrize("style", ["sparse", "counts", "reduced"])
def test_a_word_needs_five_rows(style):
    notes = ["plain text"] * 20 + ["zqx zqx zqx"] * 4 + ["jwk"] * 5
    for fewest, is_held in ((5, False), (1, True)):
        blobs = encode(fit(table(t=("text", notes)), text=style, fewest=fewest)[0])[1]
        held = b"".join(blob for blob in blobs if isinstance(blob, bytes))
        assert b"jwk" in held
        assert (b"zq" in held) == is_held


def test_rare_codes_and_pairs_have_no_key_and_share_one_mean():
    ids = np.concatenate([np.repeat([11, 22, 33], 40), np.repeat(1000 + np.arange(20), 3)])
    y = (ids >= 1000) + 0.1 * np.random.default_rng(0).normal(size=len(ids))
    data = table(store_id=ids, kind=("category", np.arange(len(ids)) % 2))
    transform, _ = fit(data, y, codes=True, pairs=1, fewest=5)
    (coded,) = (part for part in transform.quantities if isinstance(part, TargetCoding))
    assert len(coded.keys) == 3 + 3 * 2
    assert np.expm1(coded.table[:, -1]).min() >= 5
    new = table(store_id=[1000, 1019, 777, 11], kind=("category", [0, 0, 0, 0]))[1]
    means = column(transform, transform.apply(new), "store_id: mean target")
    assert means[0] == means[1] == means[2] > means[3] + 1


@pytest.mark.parametrize("numbers", ["raw", "imputed", "standard", "robust", "quantile"])
@pytest.mark.parametrize("rows", [11, 61, 401])
def test_no_row_has_its_number_stored(numbers, rows):
    random = np.random.default_rng(rows)
    own = random.lognormal(size=(6, rows)) * [[1], [1e-4], [1e6], [1], [1], [1]]
    own[3] += 1e9
    own[4, 1:], own[5, 1:] = np.nan, 0
    days = 19000 + random.uniform(0, 900, rows)
    values = np.append(own[own > 0], days)
    for kept in (own[:4], own):
        data = table(day=("date", days), **{f"x{j}": x for j, x in enumerate(kept)})
        for fewest, is_held in ((5, False), (1, True)):
            stored = stored_floats(fit(data, numbers=numbers, basis="spline", fewest=fewest)[0])
            assert np.isin(values, stored).any() == is_held


def test_scaled_knots_do_not_give_back_a_row():
    x = np.random.default_rng(0).normal(size=201)
    for fewest, is_held in ((5, False), (1, True)):
        transform, scaled = fit(table(x=x), basis="spline", fewest=fewest)
        assert np.isin(transform.steps[0].knots, scaled[:, 0]).any() == is_held
        ranks = fit(table(x=x), numbers="quantile", fewest=fewest)[0].shaping[-1]
        z = ranks.knots[1:-1]
        undone = ranks.center + ranks.scale * z / (1 - np.abs(z))
        assert (np.abs(undone[:, np.newaxis] - x) < 1e-9).any() == is_held


def test_rounding_keeps_order_range_and_shared_values():
    random = np.random.default_rng(1)
    marks = np.sort(random.standard_cauchy((500, 6)) * 10.0 ** random.integers(-9, 9, (500, 1)))
    rounded = rounded_marks(marks)
    assert (np.diff(rounded) > 0).all()
    assert (rounded[:, 0] <= marks[:, 0]).all() and (rounded[:, -1] >= marks[:, -1]).all()
    ordered = np.array([[0.3] * 9 + [1.7, 2.9, np.nan]])
    assert local_means(ordered, np.array([11]), np.array([[0.0, 5.0]]), 5).tolist() == [[0.3, 0.3]]
