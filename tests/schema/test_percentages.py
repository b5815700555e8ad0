import io
import json
from pathlib import Path

import polars as pl
import pytest
from table_samples import file_of

import surefit

pytestmark = pytest.mark.filterwarnings("ignore::surefit.SurefitWarning")

RELEASED = Path(__file__).parents[1] / "stored" / "format-1" / "spellings.surefit"


def workbook(table):
    file = io.BytesIO()
    pl.DataFrame(table).write_excel(file, column_formats={"discount": "0%"})
    return io.BytesIO(file.getvalue())


def test_a_csv_and_a_workbook_serve_each_other():
    points = list(range(5, 85, 2))
    text = "discount,sold\n" + "".join(f"{n}%,{3 * n + n % 3}\n" for n in points)
    fractions = {"discount": [n / 100 for n in points], "sold": [3 * n + n % 3 for n in points]}
    assert surefit.read(file_of(text)).equals(surefit.read(workbook(fractions)))
    for source in (file_of(text), workbook(fractions)):
        model = surefit.fit(source, "sold", methods=["linear"], trials=1, jobs=1, folds=2)
        new = file_of("discount,note\n10%,first\n,\n30%,third\n40%,last\n")
        assert model.predict(new)[[0, 2, 3]] == pytest.approx([31, 91, 121], abs=2)
        assert model.predict(workbook({"discount": [0.3]})) == pytest.approx([91], abs=2)


def test_a_number_beside_percentages_is_read_alike_in_training_and_afterwards():
    points = list(range(5, 85, 2))
    table = {"discount": [n if n % 3 else f"{n}%" for n in points], "sold": points}
    model = surefit.fit(table, "sold", methods=["linear"], trials=1, jobs=1, folds=2)
    assert model.predict(table) == pytest.approx(points, abs=1)


def test_a_released_model_reads_new_rows_on_the_scale_that_it_learnt():
    model, expected = surefit.load(RELEASED), json.loads(RELEASED.with_suffix(".json").read_text())
    rows = expected["rows"]
    fractions = [float(cell[:-1]) / 100 for cell in rows["discount"]]
    assert model.predict(workbook(rows | {"discount": fractions})) == pytest.approx(
        expected["predict"]
    )
    risks = model.evaluate(rows | {"y": expected["truth"]})
    assert risks["rmse"].estimate == pytest.approx(expected["rmse"])
    first = {name: cells[0] for name, cells in rows.items()}
    assert model.predict(first) == pytest.approx(expected["predict"][:1])
    millions = f"{int(first['followers'][:-1]) / 1000}M"
    assert model.predict(first | {"followers": millions}) == pytest.approx(expected["predict"][:1])
