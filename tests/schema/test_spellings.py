import multiprocessing
import sys

import numpy as np
import pandas as pd
import pytest
from table_samples import columns_of, customers, file_of, warned

import surefit
from surefit._schema.new_rows import read_rows
from surefit._schema.table import load_table
from surefit._schema.targets import infer_target


def classes(source):
    return warned(lambda: infer_target(load_table(source, verbatim=["y"]), "y"))[0].classes


def in_file(cells):
    return file_of("x,y\n" + "".join(f'{i},"{cell}"\n' for i, cell in enumerate(cells)))


@pytest.mark.parametrize(
    ("cells", "usual"),
    [
        (["good", "good", "GOOD", " Good ", "good.", "ｇｏｏｄ", "bad"], ("bad", "good")),
        (["New York", "New York", "new  york", "Rome"], ("New York", "Rome")),
        (["<=50K", "<=50K", "<=50K.", ">50K"], ("<=50K", ">50K")),
        (["No", "No", "NO", "Maybe"], ("Maybe", "No")),
        (["a", "A", "b"], ("A", "a", "b")),
        (["AA", "Aa", "aa"], ("AA", "Aa", "aa")),
        (["AAA", "Aaa", "X1a", "x1A"], ("AAA", "Aaa", "X1a", "x1A")),
        (["aBc", "AbC"], ("AbC", "aBc")),
    ],
    ids=lambda cells: cells[0],
)
def test_spellings_in_a_file_are_one_level_or_class_but_codes_stay_apart(cells, usual):
    assert classes(in_file(cells)) == usual
    assert columns_of(in_file(cells))[-1].levels == usual


def test_a_frames_labels_are_taken_as_they_are():
    labels = [" <=50K", " >50K", "N/A", "good", "GOOD"]
    assert classes({"y": [*labels, None]}) == tuple(sorted(labels))
    X, y = np.arange(60.0)[:, np.newaxis] // 20, np.repeat(labels[:3], 20)
    fitted = warned(surefit.AutoClassifier(trials=1, methods=["tree"], jobs=1).fit, X, y)[0]
    assert fitted.score(X, y) == 1


def test_a_dropped_identifier_is_named_in_the_summary_and_junk_in_test_rows_is_no_other_table():
    table = {"ticket": [f"T-{i}" for i in range(60)], "x": [str(i % 9) for i in range(60)]}
    table["y"] = [i % 9 + i % 2 / 4 for i in range(60)]
    options = {"methods": ["linear"], "trials": 1, "jobs": 1, "folds": 2}
    first = warned(surefit.fit, table, "y", **options)[0]
    assert '"ticket"' in str(first)
    for row in first.test_rows[:8]:
        table["x"][row] = f"junk {row}"
    model = warned(surefit.fit, table, "y", **options)[0]
    risks, said = warned(model.evaluate, table)
    assert "test rows were scored" in said
    assert risks["rmse"].estimate == pytest.approx(model.risk.estimate)


def _read_in_child(sources, columns, expected):
    for source in sources:
        np.testing.assert_array_equal(warned(read_rows, source, columns)[0].rows.values, expected)


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux forks safely")
@pytest.mark.filterwarnings("ignore:.*fork")
def test_rows_in_memory_are_read_in_a_forked_child():
    table = customers(3000)
    columns = columns_of(table)
    as_text = table.cast(str).rename(str.upper).to_dict(as_series=False)
    frame = pd.DataFrame(table.to_dicts())
    sources = [table.to_dicts(), as_text, frame, frame.to_numpy(), frame.convert_dtypes()]
    arguments = (sources, columns, read_rows(table, columns).rows.values)
    child = multiprocessing.get_context("fork").Process(target=_read_in_child, args=arguments)
    child.start()
    child.join(120)
    child.kill()
    assert child.exitcode == 0
