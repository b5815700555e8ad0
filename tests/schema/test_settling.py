"""The test rows' cells play no part in any column's type."""

import csv
import datetime

import numpy as np
import polars as pl
import pytest

import surefit
from surefit._io.frames import fingerprint
from surefit._pipeline.config import parse_config
from surefit._pipeline.read import read_problem, type_columns
from surefit._pipeline.split import split_rows
from surefit._schema.table import load_table

pytestmark = pytest.mark.filterwarnings("ignore::surefit.SurefitWarning")

ROWS = 80
OPTIONS = {"methods": ["linear"], "trials": 1, "folds": 2, "jobs": 1, "test": 0.45}
JUNK = ["", "NA", "3", "007", "2.5", "1,5", "$4", "2021-03-04", "31/01/2020", "yes", "12:30", "inf"]


def cells(seed):
    random = np.random.default_rng(seed)
    size, count = random.normal(size=ROWS), random.integers(9, size=ROWS)
    days = [
        datetime.date(2020, 1, 1) + datetime.timedelta(int(n))
        for n in random.integers(900, size=ROWS)
    ]
    return {
        "size": [f"{value:.4f}" for value in size],
        "count": [str(value) for value in count],
        "price": [f"${value:,.2f}" for value in random.uniform(10, 3000, ROWS)],
        "grade": random.choice(["1", "2", "3", "a", "b", " b ", "NA"], ROWS).tolist(),
        "flag": random.choice(["TRUE", "false", "n/a"], ROWS).tolist(),
        "answer": random.choice(["yes", "Yes", "no"], ROWS, p=[0.5, 0.05, 0.45]).tolist(),
        "day": [f"{day:%d/%m/%Y}" for day in days],
        "sold_date": [f"{day:%Y%m%d}" for day in days[::-1]],
        "card": [str(9 * 10**17 + value) for value in count % 3],
        "clock": [f"{hour:02}:15" for hour in random.integers(24, size=ROWS)],
        "note": [" ".join(random.choice(["red", "big", "old", "fine", "wet"], 4)) for _ in size],
        "y": [f"{value:.4f}" for value in size + count + random.normal(size=ROWS)],
    }


def written(table, path):
    with path.open("w", newline="") as file:
        csv.writer(file).writerows([list(table), *zip(*table.values(), strict=True)])
    return path


def problem_of(source, **options):
    problem = read_problem(source, "y", parse_config({**OPTIONS, **options}))
    return type_columns(problem, split_rows(problem)[0])


@pytest.mark.parametrize("seed", range(8))
def test_changing_the_test_rows_changes_no_type_and_no_prediction(seed, tmp_path):
    clean, random = cells(seed), np.random.default_rng(seed)
    tested = split_rows(problem_of(clean))[1].positions
    changed = {name: list(column) for name, column in clean.items()}
    for name in list(clean)[:-1]:
        words = [f"junk {n}" for n in range(40)]
        choices = [words, JUNK, [str(n) for n in range(40)], [random.choice(JUNK)]]
        for row in tested:
            changed[name][row] = str(random.choice(choices[seed % 4]))
    if seed < 4:
        clean, changed = written(clean, tmp_path / "a.csv"), written(changed, tmp_path / "b.csv")
    first, second = (surefit.fit(table, "y", **OPTIONS) for table in (clean, changed))
    assert first._run.columns == second._run.columns
    assert {column.kind for column in first._run.columns} == {"number", "category", "date", "text"}
    np.testing.assert_array_equal(first.predict(clean), second.predict(clean))
    assert first.risk != second.risk


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(
    "options", [{}, {"protocol": "bbc", "test": None}, {"missing": ["NA", "n/a", "3"]}]
)
def test_a_sound_table_reads_as_it_does_whole(seed, options, tmp_path):
    path = written(cells(seed), tmp_path / "a.csv")
    problem = problem_of(path, **options)
    settled, whole = problem.table, load_table(path, problem.config.reading, verbatim=["y"])
    assert settled.frame.equals(whole.frame)
    assert fingerprint(settled.frame) == fingerprint(whole.frame)
    assert settled.spellings == whole.spellings


def test_junk_is_reported_with_its_row():
    table = cells(0)
    training, test = (int(side.positions[3]) for side in split_rows(problem_of(table)))
    table["size"][training], table["size"][test] = "oops", "ouch"
    (note,) = (note for note in problem_of(table).table.notes if note.kind == "non_numbers")
    assert f'"oops" in row {training + 1}, "ouch" in row {test + 1}' in note.message


def test_test_rows_may_settle_what_the_training_rows_leave_open():
    days = [f"{1 + row // 60:02}/03/2024" for row in range(800)]
    table = {"step": list(range(800)), "day": days, "y": [row % 7 + 0.5 for row in range(800)]}
    problem = problem_of(table, order_by="step")
    assert problem.table.frame.select(pl.col("day").dt.month() == 3).to_series().all()
    assert not problem.table.notes
