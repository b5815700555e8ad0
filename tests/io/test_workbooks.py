import datetime
import io
import zipfile

import openpyxl
import pytest
import xlsxwriter
from table_samples import file_of, read

from surefit import SurefitError
from surefit._io.read_log import ReadLog
from surefit._io.sources import open_source
from surefit._options.groups import ReadOptions

HOUR = datetime.timedelta(hours=1)


def book_of(**sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    return book


def saved(book):
    file = io.BytesIO()
    book.save(file)
    return file.getvalue()


def chunks_of(book):
    with open_source(file_of(saved(book)), ReadOptions(), ReadLog("")) as chunks:
        return chunks, next(chunks.frames)


@pytest.mark.parametrize("state", ["hidden", "veryHidden"])
def test_a_hidden_sheet_is_read_only_by_name(state):
    book = book_of(Lists=[["a", "b"], *[[1, 2]] * 50], Orders=[["x", "y"], [3, 4]])
    book["Lists"].sheet_state, book.active = state, 1
    assert read(saved(book))[0].to_dicts() == [{"x": 3, "y": 4}]
    assert read(saved(book), sheet="Lists")[0].height == 50


@pytest.mark.parametrize("epoch", [datetime.datetime(1899, 12, 30), datetime.datetime(1904, 1, 1)])
def test_durations_keep_their_days(epoch):
    book = book_of(
        S=[
            ["took", "mixed", "day"],
            [43.5 * HOUR, datetime.time(9, 30), datetime.date(1904, 5, 1)],
            [2000 * HOUR, "n/a", datetime.date(1990, 1, 1)],
            [HOUR / 7200, 24 * HOUR, None],
        ]
    )
    book.epoch = epoch
    assert chunks_of(book)[1].to_dict(as_series=False) == {
        "took": ["43:30:00", "2000:00:00", "00:00:00.500"],
        "mixed": ["09:30:00", "n/a", "24:00:00"],
        "day": ["1904-05-01", "1990-01-01", None],
    }


def test_percentages_stay_fractions_and_are_marked():
    book = book_of(S=[[None, "rate", "share", "plain"], [None, 0.5, 0.25, 50.5]])
    for cell, format in {"B2": "0%", "C2": "0.0%", "D2": '0"%"'}.items():
        book["S"][cell].number_format = format
    chunks, frame = chunks_of(book)
    assert frame.rows() == [(0.5, 0.25, 50.5)] and chunks.percents == {"rate", "share"}


def test_formulas_without_values_are_refused_where_they_matter():
    rows = [["a", "b"], [1, 2], [3, 4]]
    book = book_of(
        Good=[*rows, ["Total", "=SUM(B2:B3)"]],
        Bad=[*rows, [5, "=A4*2"]],
        End=[*rows, ["=A3+2", "=B3+2"]],
    )
    assert read(saved(book))[0].height == 2
    for sheet, cell in {"Bad": "B4", "End": "A4"}.items():
        with pytest.raises(SurefitError, match=f"without the values of its formulas.*{cell}"):
            read(saved(book), sheet=sheet)


@pytest.mark.parametrize("value", [0, 6])
def test_a_writers_stand_in_for_a_formulas_value_is_not_taken(value):
    file = io.BytesIO()
    with xlsxwriter.Workbook(file) as book:
        sheet = book.add_worksheet()
        sheet.write_column(0, 0, ["a", 3])
        sheet.write_string(0, 1, "b")
        sheet.write_formula(1, 1, "=A2*2", None, value)
    if value:
        assert read(file.getvalue())[0].rows() == [(3, 6)]
    else:
        with pytest.raises(SurefitError, match="without the values"):
            read(file.getvalue())


def test_the_order_of_a_workbooks_members_does_not_matter():
    archive = zipfile.ZipFile(file_of(saved(book_of(S=[["a", "b"], [1, 2]]))))
    names = archive.namelist()
    for first in range(len(names)):
        file = io.BytesIO()
        with zipfile.ZipFile(file, "w") as shuffled:
            for name in names[first:] + names[:first]:
                shuffled.writestr(name, archive.read(name))
        assert read(file.getvalue())[0].rows() == [(1, 2)]
