import io

import numpy as np
import polars as pl
import pytest

import surefit
from surefit._record.sketch import sketch_of

pytestmark = pytest.mark.filterwarnings("error:The model was")
QUICK = {"methods": ["linear"], "trials": 1, "jobs": 1}


def people(rows, seed):
    rng = np.random.default_rng(seed)
    x, town = rng.normal(size=rows), rng.choice(["a", "b", "c"], rows)
    return pl.DataFrame({"x": x, "town": town, "y": x + rng.normal(size=rows) > 0})


TABLE = people(400, 0)


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    path = tmp_path_factory.mktemp("overlap") / "model.surefit"
    surefit.fit(TABLE, "y", **QUICK).save(path)
    return surefit.load(path)


def test_of_the_fitted_table_only_the_test_rows_are_scored(model, tmp_path):
    TABLE.write_csv(tmp_path / "table.csv")
    opened, wider = io.StringIO(TABLE.write_csv()), TABLE.with_columns(more=1)
    for source in (TABLE, TABLE.to_pandas(), tmp_path / "table.csv", opened, wider):
        with pytest.warns(surefit.SurefitWarning, match="only its 80 test rows"):
            risk = model.evaluate(source)["log_loss"]
        assert (risk.rows, risk.estimate) == (80, pytest.approx(model.risk.estimate))
        assert "only the test rows" in risk.claim
    with pytest.warns(surefit.SurefitWarning, match="only its 80 test rows"):
        assert sum(model.evaluate_by(TABLE, "town").rows.values()) == 80


def test_a_table_that_largely_overlaps_is_refused(model):
    single = TABLE.with_columns(pl.col("x").cast(pl.Float32))
    for table in (TABLE.reverse(), TABLE[:60], single, pl.concat([TABLE, people(40, 1)])):
        for measure in (model.evaluate, model.importance):
            with pytest.raises(surefit.SurefitError, match=r"was trained on about.*never seen"):
                measure(table)


def test_a_smaller_overlap_enters_the_claim(model):
    with pytest.warns(surefit.SurefitWarning, match="Leave those rows out"):
        risks = model.evaluate(pl.concat([TABLE, people(900, 1)]))
    assert "does not hold" in risks["error"].claim


def test_test_rows_and_new_rows_are_scored_whole(model):
    for table in (TABLE[model.test_rows], people(400, 1), people(30, 2)):
        assert model.evaluate(table)["error"].rows == len(table)


@pytest.mark.parametrize("options", [{"protocol": "bbc"}, {"protocol": "refit"}, {"test": TABLE}])
def test_without_untouched_test_rows_the_table_is_refused(options):
    table = people(400, 3)
    model = surefit.fit(table, "y", **QUICK, **options)
    for rows in (table, table[model.test_rows] if len(model.test_rows) else table[:99]):
        with pytest.raises(surefit.SurefitError, match="no untouched test rows"):
            model.evaluate(rows)


def keys_of(numbers):
    return np.random.default_rng(0).integers(2**63, size=10**5, dtype=np.uint64)[numbers]


@pytest.mark.parametrize("distinct", [8, 100, 1000, 10_000])
@pytest.mark.parametrize("batch", [50, 1000, 20_000])
def test_new_rows_that_repeat_old_ones_by_chance_are_no_overlap(distinct, batch):
    rng = np.random.default_rng(0)
    for power in np.linspace(1, 4, 20):
        old, new = (keys_of((rng.random(n) ** power * distinct).astype(int)) for n in (1000, batch))
        assert sketch_of(old).overlap(new).p_value > 1e-3


def test_test_rows_with_twins_in_training_are_no_overlap():
    keys = keys_of(np.random.default_rng(0).permutation(4000) // 2)
    assert sketch_of(keys[:3200]).overlap(keys[3200:]).p_value > 0.01


def test_the_sketch_cannot_settle_one_row():
    keys = keys_of(np.arange(4000))
    sketch = sketch_of(keys[:2000])
    matches = np.array([sketch.overlap(keys[n : n + 1]).share > 0 for n in range(4000)])
    assert matches[:2000].mean() == pytest.approx(0.87, abs=0.03)
    assert matches[2000:].mean() == pytest.approx(0.33, abs=0.03)
