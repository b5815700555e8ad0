import math
from datetime import date, datetime, time

import pytest
from table_samples import read, warned

import surefit
from surefit import SurefitError


def column(cells, name="x", **options):
    frame, said = warned(surefit.read, {name: cells}, **options)
    return frame[name].to_list(), said


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["1,234.5", "12", "-1,000,000"], [1234.5, 12, -1e6]),
        (["1.234,5", "1.234", "0,25"], [1234.5, 1234, 0.25]),
        (["1\u00a0234,5", "12 345", "7"], [1234.5, 12345, 7]),
        (["1'234.50", "2"], [1234.5, 2]),
        (["12,34,567", "1,000"], [1234567, 1000]),
        (["$1,200.50", "-$3", "$-4", "($5)", "6"], [1200.5, -3, -4, -5, 6]),
        (["12,5 €", "3 €"], [12.5, 3]),
        (["12.5%", "3 %"], [0.125, 0.03]),
        (["12 kg", "3.5kg"], [12, 3.5]),
        (["(1.5)", "2.5-", "−3", "+4", "１２"], [-1.5, -2.5, -3, 4, 12]),
        (["1.5E+03", "2e-2", ".5"], [1500, 0.02, 0.5]),
        (["1,5E+03", "2"], [1500, 2]),
        (["9007199254740993", "1"], [9007199254740993, 1]),
        (["1.234", "2.345"], [1.234, 2.345]),
        (["TRUE", "false", " True "], [True, False, True]),
        (["WAHR", "FALSCH"], [True, False]),
        (["yes", "Yes", "yes", "Y", "no"], ["yes", "yes", "yes", "yes", "no"]),
        (["9:05", "10:30:15", "1:00 pm"], [time(9, 5), time(10, 30, 15), time(13)]),
    ],
)
def test_values_as_people_write_them(cells, values):
    assert column(cells) == (values, "")


@pytest.mark.parametrize(
    "cells",
    [
        ["007", "120", "5"],
        ["12345678901234567890123", "12345678901234567890124"],
        ["None", "BrkFace", "Stone"],
        ["NA", "ZA", "DE", "US"],
        ["NA", "EMEA", "APAC"],
        ["Na", "K", "Nan", "-"],
        ["1st", "2nd", "3rd"],
        ["1.2.3", "1.10.2", "2.0.11"],
        ["10.0.0.1", "192.168.100.200", "10.1.2.3"],
        ["F", "F"],
        ["1-5", "6-10"],
        ["0", "1", "2"] * 30 + ["3+"] * 3,
    ],
)
def test_codes_and_labels_stay_as_they_are(cells):
    assert column(cells) == (cells, "")


def test_missing_values_are_counted():
    values, said = column(["1", "NA", "?", "#N/A", "-", "None", ""])
    assert values == [1] + [None] * 6 and "read 5 cells as missing" in said
    assert column(["TA", "Gd", "NA"])[0] == ["TA", "Gd", None]
    assert column([1, -999], missing=[-999])[0] == [1, None]


def test_infinities_are_kept_and_counted():
    for cells in (["inf", "-Infinity", "1"], [math.inf, -math.inf, 1]):
        values, said = column(cells)
        assert values == [math.inf, -math.inf, 1] and "2 values" in said and "infinite" in said


def test_a_repeated_name_is_reported():
    assert '"x" names more than one column, so the next is "x_2"' in read("x,x\n1,2\n")[1]


def test_a_few_non_numbers_are_blanked_and_counted():
    values, said = column(["1.5", "about 3", *map(str, range(40)), "12 or so"])
    assert values == [1.5, None, *range(40), None]
    assert "2 values could not be read" in said and '"about 3" in row 2' in said


def test_amounts_in_another_currency_are_not_taken_at_face_value():
    values, said = column(["$1", "$2", "$3", "$4", "¥500"])
    assert values == [1, 2, 3, 4, None] and "¥500" in said


def test_other_columns_settle_a_doubtful_mark():
    frame, said = read("a\tb\n1.234\t0,5\n2.500\t1,25\n")
    assert frame["a"].to_list() == [1234, 2500] and not said
    frame, said = read("a;b\n1,234;0.5\n2,500;1.25\n")
    assert frame["a"].to_list() == [1234, 2500] and not said


@pytest.mark.parametrize("text", ['a,b\n"1,234",x\n"2,500",y\n', "a;b\n1.234;x\n2.500;y\n"])
def test_a_mark_that_nothing_settles_stops_the_reading(text):
    with pytest.raises(SurefitError, match="Set `decimal`"):
        read(text)
    assert {read(text, decimal=mark)[0]["a"][0] for mark in ".,"} == {1.234, 1234}


def test_what_a_column_implies_settles_its_mark():
    assert column(["$1,200", "$3,450"]) == ([1200, 3450], "")
    assert column(["10,000", "50,000"]) == ([10_000, 50_000], "")
    assert column(["682", *(f"2{i},772" for i in range(5))])[0][1] == 20_772


@pytest.mark.parametrize(
    "text",
    [
        "2024-01-31",
        "2024/1/31",
        "31/01/2024",
        "1/31/24",
        "31.01.2024",
        "31.01.24",
        "31-Jan-24",
        "31 January 2024",
        "Jan 31, 2024",
        "Wednesday, January 31st, 2024",
        "31JAN2024",
        "2024年1月31日",
        "2024-01-31T00:00:00",
    ],
)
def test_spellings_of_a_date(text):
    assert column([text, None]) == ([date(2024, 1, 31), None], "")


def test_times_of_day_and_zones_in_one_column():
    cells = ["2024-01-31 13:05", "2024-01-31T13:05:00Z", "2024-01-31T18:35:00.000+05:30"]
    cells += ["1/31/2024 1:05 PM", "2024-01-31 13:05:00 UTC", "Wed, 31 Jan 2024 14:05:00 +0100"]
    assert column(cells) == ([datetime(2024, 1, 31, 13, 5)] * 6, "")


def test_day_order_is_decided_for_each_column():
    frame, said = read("a,b\n01/02/2024,01/02/2024\n13/02/2024,02/13/2024\n")
    assert frame.row(0) == (date(2024, 2, 1), date(2024, 1, 2)) and not said


def test_a_day_order_that_nothing_settles_stops_the_reading():
    for cells in (["03/02/2024", "05/04/2024"], ["01/02/2024", "01/03/2024", "01/04/2024"]):
        with pytest.raises(SurefitError, match="Set `day_first`"):
            column(cells)
    assert column(["03/02/2024"], day_first=True) == ([date(2024, 2, 3)], "")
    assert column(["03.02.2024"]) == ([date(2024, 2, 3)], "")
    assert column(["01/11/2024", "01/12/2024", "01/01/2025"])[0][0] == date(2024, 11, 1)
    assert read("a,b\n01/02/2024,13/02/2024\n")[0]["a"][0] == date(2024, 2, 1)


def test_two_digit_years():
    cells = ["26/05/45", "23/10/61", "21/10/88", "15/01/02"]
    for name in ("date_of_birth", "DOB", "Born"):
        assert [day.year for day in column(cells, name)[0]] == [1945, 1961, 1988, 2002]
    assert [day.year for day in column(["26/05/45", "26/05/24"], "matures")[0]] == [2045, 2024]
    assert [day.year for day in column(["26/05/68", "26/05/71"], "hired")[0]] == [1968, 1971]


def test_dates_in_both_orders_are_not_read():
    cells = ["13/02/2024", "02/13/2024", "14/02/2024"] * 4
    values, said = column(cells)
    assert values == cells and "kept as text" in said


def test_numbers_as_dates():
    day = [date(2024, 1, 31)]
    assert column([20240131], name="order_date")[0] == day
    assert column([20240131], name="amount")[0] == [20240131]
    assert column(["31012024"], date_format="%d%m%Y")[0] == day
    for number in (45322, 20240131, 1706659200, 1706659200000):
        assert column([number], types={"x": "date"})[0] == day
    for name in ("date", "OrderDate", "created_at", "dob"):
        assert column([45322], name=name) == (day, "")
    assert column(["45322", "2024-01-31"], name="due date")[0] == day * 2
    for name in ("sales_to_date", "steps_per_day", "candidate", "date_id", "income"):
        assert column([45322], name=name) == ([45322], "")


def test_types_override_the_guess():
    assert column(["007", "8"], types={"x": "number"})[0] == [7, 8]
    assert column(["yes", "no"], types={"x": "number"})[0] == [1, 0]
    assert column(["1.10", "1.1"], types={"X": "category"})[0] == ["1.10", "1.1"]
    with pytest.raises(SurefitError, match="no value in it is one"):
        column(["red", "blue"], types={"x": "number"})
    with pytest.raises(SurefitError, match='Did you mean "category"'):
        column([1], types={"x": "categorical"})


def test_a_long_column_of_few_values_reads_as_a_short_one_does():
    for cells in (["1,5", "2"], ["2024-01-31", None], ["a ", "b"], ["a", "NA"], ["true", "FALSE"]):
        assert column(cells * 15_000)[0] == column(cells)[0] * 15_000


@pytest.mark.parametrize("stray", ["-422-01-01", "+12024-01-01", "0024-01-01"])
def test_a_year_that_no_one_means_is_counted_as_no_date(stray):
    values, said = column([f"2024-01-{day:02}" for day in range(1, 29)] * 2 + [stray])
    assert values[0] == date(2024, 1, 1) and values[-1] is None
    assert f'"{stray}" in row 57' in str(said)
