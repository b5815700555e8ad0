from pathlib import Path

import numpy as np
import polars as pl
import pytest

import surefit

pytestmark = pytest.mark.filterwarnings("ignore::surefit.SurefitWarning")
ORDINARY = {"height": 170.0, "weight": 70.0, "spend": 1.0, "town": "Leeds"}


def people(rows, seed):
    rng = np.random.default_rng(seed)
    height = rng.normal(170, 10, rows)
    return pl.DataFrame(
        {
            "height": height,
            "weight": height - 100 + rng.normal(0, 2, rows),
            "spend": np.where(rng.random(rows) < 0.1, np.nan, rng.lognormal(0, 0.5, rows)),
            "town": rng.choice(["Leeds", "York"], rows, p=[0.7, 0.3]),
        }
    )


@pytest.fixture(scope="module")
def usual():
    return surefit.anomalies(people(2000, 0))


def test_p_values_of_new_rows_are_uniform():
    new = people(1000, 100)
    p = np.array([surefit.anomalies(people(400, seed)).p_value(new) for seed in range(40)])
    for level, tolerance in [(0.01, 0.005), (0.1, 0.02), (0.5, 0.04)]:
        assert np.mean(p <= level) == pytest.approx(level, abs=tolerance)


@pytest.mark.parametrize(
    ("change", "columns"),
    [
        ({"spend": 60.0}, {"spend"}),
        ({"spend": np.inf}, {"spend"}),
        ({"town": "Paris"}, {"town"}),
        ({"weight": None}, {"weight"}),
        # Each is ordinary alone.
        ({"height": 185.0, "weight": 55.0}, {"height", "weight"}),
    ],
)
def test_an_odd_row_is_flagged_for_its_cause(usual, change, columns):
    assert usual.p_value(ORDINARY)[0] > 0.2
    assert usual.p_value(ORDINARY | change)[0] <= 0.01
    assert set(usual.reasons(ORDINARY | change).row(0)[: len(columns)]) == columns


def test_a_gross_error_in_the_table_hides_no_other():
    table = people(2000, 0)
    table.replace_column(2, table["spend"].scatter([1, 2, 3], 1e9))
    assert surefit.anomalies(table).p_value(ORDINARY | {"spend": 60.0})[0] <= 0.01


@pytest.mark.parametrize("protocol", ["holdout", "bbc"])
def test_a_model_marks_novel_rows(protocol, tmp_path):
    table, new = people(1500, 0), people(2000, 1)
    options = {"methods": ["linear"], "trials": 1, "jobs": 1, "protocol": protocol}
    model = surefit.fit(table, "town", **options)
    model.save(tmp_path / "m.surefit")
    p = surefit.load(tmp_path / "m.surefit").novelty(new)
    assert p.tolist() == model.novelty(new).tolist()
    assert np.mean(p <= 0.1) == pytest.approx(0.1, abs=0.05)
    assert np.mean(model.novelty(new.with_columns(pl.col("weight") + 30)) <= 0.01) > 0.9


def test_an_old_file_says_how_to_get_novelty():
    model = surefit.load(Path(__file__).parents[2] / "stored" / "format-1" / "linear.surefit")
    with pytest.raises(surefit.SurefitError, match="refit"):
        model.novelty({})
