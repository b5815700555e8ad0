import numpy as np
import polars as pl
import pytest
from scipy import sparse
from table_samples import columns_of

import surefit
from surefit import SurefitError
from surefit._features.base import Recipe
from surefit._features.fitting import fit_features
from surefit._schema.new_rows import read_rows

pytestmark = pytest.mark.filterwarnings("ignore::surefit.SurefitWarning")

RNG = np.random.default_rng(0)
GENRES = ["comedy", "crime", "drama", "science fiction", "war"]
LISTS = [RNG.choice(GENRES, RNG.integers(1, 4), replace=False).tolist() for _ in range(60)]
QUICK = {"trials": 1, "jobs": 1, "folds": 2}


def features(source, **recipe):
    columns = columns_of(source)
    rows = read_rows(source, columns).rows
    transform, x = fit_features(
        Recipe(**recipe), columns, rows, np.sin(np.arange(len(rows))), None, 0, 0
    )
    return [feature.name for feature in transform.features], x


@pytest.mark.parametrize("form", [list, "|".join, ", ".join, "; ".join, repr, tuple])
def test_each_common_item_is_a_feature(form):
    lists = [[*tags, "secret"] if row < 4 else tags for row, tags in enumerate(LISTS)]
    names, x = features({"genres": list(map(form, lists))})
    assert names == [f"genres has {genre}" for genre in GENRES]
    assert x.tolist() == [[genre in tags for genre in GENRES] for tags in LISTS]


@pytest.mark.parametrize(
    "cells",
    [
        [f"{city}, {state}" for city in ("Salem", "Dover", "Troy") for state in ("MA", "NH", "OH")],
        [f"{last}, {first}" for last in ("Li", "Ng", "Wu") for first in ("Al", "Bo", "Cy")],
        [f"well, it was {i} times better than the rest" for i in range(20)],
    ],
)
def test_other_text_with_commas_is_not_tags(cells):
    assert columns_of({"x": cells * 2})[0].kind in ("category", "text")


def test_a_model_of_tags_and_vectors_predicts_explains_and_is_saved(tmp_path):
    vectors = np.random.default_rng(0).normal(size=(60, 3))
    y = 5.0 * np.array(["war" in tags for tags in LISTS]) + vectors[:, 1]
    table = pl.DataFrame({"genres": LISTS, "embedding": vectors.tolist(), "y": y})
    surefit.fit(table, "y", methods=["linear"], **QUICK).save(tmp_path / "m")
    model = surefit.load(tmp_path / "m")
    assert model.columns == {"genres": "tags", "embedding": "vector"}
    assert model.predict(table) == pytest.approx(y, abs=0.3)
    for genres in (["WAR", "new"], "crime|war"):
        row = {"genres": genres, "embedding": [0, 1, 0]}
        assert model.predict(row) == pytest.approx([6], abs=0.3)
    with pytest.raises(SurefitError, match="must hold 3 numbers"):
        model.predict({"genres": "war", "embedding": [0, 1]})
    assert model.explain(row, background=table).height >= 2
    tried = model.partial_dependence("embedding", background=table)["value"]
    assert set(tried) <= set(map(str, vectors.tolist()))


def test_tags_are_tried_and_changed_one_at_a_time(tmp_path):
    lists = [[*tags, "secret"] if row < 4 else tags for row, tags in enumerate(LISTS * 2)]
    y = [5.0 * ("war" in tags) + ("drama" in tags) for tags in lists]
    table = {"genres": lists, "x": np.arange(120) % 7, "y": y}
    surefit.fit(table, "y", methods=["linear"], task="regression", **QUICK).save(tmp_path / "m")
    model = surefit.load(tmp_path / "m")
    alone = dict(model.partial_dependence("genres").rows())
    assert alone == pytest.approx(dict.fromkeys(GENRES, 0) | {"war": 5, "drama": 1}, abs=0.2)
    # The 96 made-up rows have tags, as the real ones do: their mean is within 3 standard errors.
    usual = np.delete(y, model.test_rows).mean()
    assert model.partial_dependence("x")["prediction"].mean() == pytest.approx(usual, abs=0.8)

    found = model.what_if({"genres": ["crime"], "x": 1}, to=4)
    assert found["change"].to_list() == ["genres: crime -> crime|war"]
    assert model.predict(found) == pytest.approx(found["prediction"].to_list())
    assert model.what_if({"genres": "War", "x": 1}, to=0.5)["change"][0] == "genres: war -> none"
    row = {"genres": ["crime"], "x": 1}
    assert model.what_if(row, to=0.5, allow={"genres": "Drama"})["genres"][0] == "crime|drama"
    assert model.what_if(row, to=4, allow={"genres": ["drama", "crime"]}).is_empty()
    assert model.what_if(row, to=4, fixed="genres").is_empty()


def test_a_sparse_matrix_stays_sparse_and_keeps_no_rare_entry():
    values, chances = np.random.default_rng(0).random((2, 60, 300))
    x = sparse.lil_array(values * (chances < 0.2))
    x[:, 7], x[3, 7] = 0, 1.0
    names, matrix = features(x, text="sparse")
    assert sparse.issparse(matrix) and "x[7]" not in names and "x[8]" in names
    kept = x.toarray()[:, [int(name[2:-1]) for name in names]]
    scales = kept.max(axis=0) / matrix.toarray().max(axis=0)
    np.testing.assert_allclose(matrix.toarray() * scales, kept, rtol=1e-6)
    assert features(x)[1].shape[1] <= 224


@pytest.mark.parametrize("method", ["linear", "lightgbm", "naive_bayes"])
def test_the_wrappers_take_a_matrix_too_wide_to_make_dense(method):
    y = np.arange(120) % 2
    places = np.column_stack([y, np.random.default_rng(0).integers(2, 10**8, 120)]).ravel()
    X = sparse.csr_matrix((np.ones(240), places, np.arange(0, 241, 2)), shape=(120, 10**8))
    assert surefit.AutoClassifier(methods=[method], **QUICK).fit(X, y).score(X, y) == 1
