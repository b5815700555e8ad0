import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from table_samples import columns_of, file_of, warned

import surefit
from surefit._parsing.numbers import at_limits, beyond, limit_sides
from surefit._schema import bulk
from surefit._schema.new_rows import read_rows
from surefit._schema.table import load_table
from surefit._schema.targets import encode_target, infer_target, target_cells

POUND = 0.45359237
QUANTITIES = [
    (["$56.7M", "$800K", "$1.2bn", "$950", "$3m"], [56.7e6, 8e5, 1.2e9, 950, 3e6], "$"),
    (["1,5 Mio. €", "800 Tsd. €", "EUR 20"], [1.5e6, 8e5, 20], "€"),
    (["5 million USD", "2.5 billion USD", "($1.1M)"], [5e6, 2.5e9, -1.1e6], "$"),
    (["107K", "1.2M", "950", "3.4k", "2m"], [107e3, 1.2e6, 950, 3400, 2e6], ""),
    (["1.2M views", "300K views", "12 views"], [1.2e6, 3e5, 12], "views"),
    (["10,000+", "500+", "1,000,000+"], [1e4, 500, 1e6], ""),
    (["2h 50m", "45m", "3h", "1h30", "1 hr 5 mins"], [170, 45, 180, 90, 65], "min"),
    (["1 hour and 2 minutes", "90 min", "PT1H5M"], [62, 90, 65], "min"),
    (["2 days 3 hours", "5 hours"], [51, 5], "h"),
    (["1:32:05", "30:11:51", "1 days 00:00:01.5"], [5525, 108_711, 86_401.5], "s"),
    (["59:30", "1:02:10", "1:23.45"], [3570, 3730, 83.45], "s"),
    (["5'11\"", "6' 0\"", "5’4”", "5 ft 9 in", "6'", "5'3"], [71, 72, 64, 69, 72, 63], "in"),
    (["1.80 m", "1.75m", "165 cm"], [1.8, 1.75, 1.65], "m"),
    (["12 kg", "14 Kg", "16 lbs", "500g"], [12, 14, 16 * POUND, 0.5], "kg"),
    (["7 lb 8 oz", "8 lb"], [120, 128], "oz"),
    (["20 °C", "25°C", "212 °F"], [20, 25, 100], "°C"),
    (["512 MB", "256MB", "2 GB"], [512, 256, 2000], "MB"),
    (["850 sq ft", "900 sqft", "1 acre"], [850, 900, 43_560], "sqft"),
    (["1 room", "2 rooms", "3 rooms"], [1, 2, 3], "rooms"),
    (["< 1 year", "2 years", "3 years", "10+ years", "6 months"], [1, 2, 3, 10, 0.5], "years"),
    (["29%", "7 %", "30"], [0.29, 0.07, 0.3], "%"),
    (["29%", "0.5"], [0.29, 0.5], "%"),
    (["<0.5", "0.5", "4.5", ">100", "≤ 0.2", ">= 90"], [0.5, 0.5, 4.5, 100, 0.2, 90], ""),
]


@pytest.mark.parametrize(("cells", "values", "unit"), QUANTITIES, ids=[q[0][0] for q in QUANTITIES])
def test_quantities_are_numbers_in_one_unit(cells, values, unit):
    assert surefit.read({"x": cells})["x"].to_list() == pytest.approx(values, rel=1e-13)
    (column,) = columns_of({"x": cells})
    assert (column.kind, column.spelling.unit) == ("number", unit)
    for cell, value in zip(cells, values, strict=True):
        if cell != "30":
            assert read_rows({"x": cell}, [column]).rows.values[0, 0] == pytest.approx(value)


@pytest.mark.parametrize(
    "cells",
    [
        ["85 Mill Rd", "18 Mill Rd", "11 Mill Rd"],
        ["85 Broadway", "18 Broadway", "11 Broadway"],
        ["85 mill rd", "18 mill rd", "11 mill rd"],
        ["12 St", "14 St"],
        ["3D", "2D", "4D"],
        ["4G", "5G", "3G"],
        ["12A", "14B", "3K", "7C"],
        ["<=50K", ">50K"] * 3,
        ["<10", "<20", "<50"],
        ["<18", "18-25", "26-40", ">40"],
        ["12 kg", "3 km", "4 h", "9 ml"],
    ],
    ids=lambda cells: cells[0],
)
def test_text_that_starts_with_digits_stays_text(cells):
    assert surefit.read({"x": cells})["x"].to_list() == cells


@pytest.mark.parametrize(
    ("form", "size"), [("${}.5M", 1e6), ("{}h 30m", 60), ("{}:30:00", 3600), ("{}.5%", 0.01)]
)
def test_a_target_of_quantities_is_a_regression(form, size):
    cells = [form.format(i % 8 + 1) for i in range(40)]
    for source in ({"y": cells}, file_of("\n".join(["y", *cells]))):
        table = load_table(source, verbatim=["y"])
        target = infer_target(table, "y")
        assert target.task == "regression"
        assert encode_target(target_cells(table, target), target)[0] == pytest.approx(1.5 * size)


def test_a_limit_is_marked_for_the_model_and_its_row_is_kept_in_a_target():
    lead = ["<0.5", "0.5", "0.7", "2.5"] * 15
    y = [f"{9 * (cell[0] == '<') + i % 3 / 100}" for i, cell in enumerate(lead)]
    table = {"lead": lead, "y": [">9", *y[1:]]}
    model = surefit.fit(table, "y", methods=["linear"], trials=1, jobs=1, folds=2)
    assert not [finding for finding in model.findings if finding.kind == "rows_left_out"]
    assert "lead is below its limit" in model.coefficients["term"]
    assert model.predict({"lead": ["<0.5", "0.5"]}) == pytest.approx([9, 0], abs=0.5)
    assert model.explain({"lead": "<0.5"})["value"][0] == "<0.5"
    assert "beyond a limit" in str(surefit.inspect(table))


@settings(derandomize=True, deadline=None, database=None, max_examples=50)
@given(st.integers(-(10**6), 10**6), st.integers(-8, 4), st.sampled_from([-1, 1]))
def test_a_limit_and_its_side_can_be_had_back(digits, power, side):
    limit = float(f"{digits}e{power}")
    values = np.array([beyond(limit, side), limit])
    assert limit_sides(values).tolist() == [side, 0]
    assert at_limits(values).tolist() == [limit, limit]


def test_k_is_kelvin_under_the_name_of_a_temperature():
    assert surefit.read({"temp": ["300 K"], "likes": ["300 K"]}).row(0) == (300, 300_000)


def test_inspect_shows_the_unit():
    shown = str(surefit.inspect({"a": ["12 kg", "14 kg", "16 lbs"], "b": ["1h 6m", "2h", "5m"]}))
    assert "in kg" in shown and "in minutes" in shown


@pytest.mark.parametrize(
    ("form", "odd"),
    [
        ("${:,.2f}", "$3K"),
        ("{:.1f}%", "n/a"),
        ("{:.0f} kg", "16 lbs"),
        ("{:,.0f}", "oops"),
        ("%d/%m/%Y %H:%M", "1/2/24"),
        ("%Y-%m-%dT%H:%M:%S+01:00", "Jan 5, 2024"),
    ],
)
def test_a_long_column_is_cast_in_bulk_to_what_its_cells_say(form, odd, monkeypatch):
    numbers = np.random.default_rng(0).uniform(-1e7, 1e7, 300)
    moments = (numbers + 1.7e9).astype("M8[s]").tolist()
    cells = [m.strftime(form) for m in moments] if "%Y" in form else list(map(form.format, numbers))
    table = pl.DataFrame({"x": [*cells, odd, None]})
    slow, said = warned(surefit.read, table)
    monkeypatch.setattr(bulk, "_LONG_COLUMN", 100)
    assert bulk.is_long_and_varied(table["x"])
    quick, told = warned(surefit.read, table)
    assert quick.equals(slow) and told == said and slow["x"].count() >= 300
