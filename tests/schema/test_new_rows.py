import datetime

import numpy as np
import polars as pl
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from table_samples import columns_of, customers, file_of, warned

from surefit import SurefitError
from surefit._io import decoding
from surefit._options.groups import ReadOptions
from surefit._schema.columns import UNSEEN, Column, Target
from surefit._schema.new_rows import read_rows, stream_rows

TABLE = customers()
COLUMNS = columns_of(TABLE)
VALUES = read_rows(TABLE.lazy(), COLUMNS).rows.values
NAN = pytest.approx(np.nan, nan_ok=True)


def values(source, columns, **options):
    source = file_of(source) if isinstance(source, str) else source
    batch, said = warned(read_rows, source, columns, ReadOptions(**options))
    return batch.rows.values.tolist(), said


def days(*date):
    return (datetime.date(*date) - datetime.date(1970, 1, 1)).days


def test_one_row_at_a_time_gives_what_the_table_gives():
    for i in range(8):
        row = TABLE[i]
        german = row.write_csv(separator=";", decimal_comma=True, datetime_format="%d.%m.%Y %H:%M")
        for source in (
            row.to_dicts()[0],
            row.write_csv(),
            german,
            row,
            row.to_pandas(),
            row.to_pandas().iloc[0],
        ):
            np.testing.assert_array_equal(values(source, COLUMNS)[0], VALUES[i : i + 1])


def test_records_and_frames_give_the_same_text_and_dates():
    columns = [Column("t", "text"), Column("d", "date")]
    records = [
        {"t": " e\u0301\xa0x\r\ny ", "d": "2024-01-31T10:00:00.25+01:00"},
        {"t": "", "d": None},
    ]
    given, framed = (read_rows(each, columns).rows for each in (records, pl.LazyFrame(records)))
    np.testing.assert_array_equal(given.values, framed.values)
    assert given.texts["t"].tolist() == framed.texts["t"].tolist() == ["é x\ny", None]


NUMERALS = st.from_regex(r"-?[0-9]{0,3}([.,][0-9]{0,5})?", fullmatch=True) | st.none()
LEVELS = st.sampled_from(["a", "A ", "b", "1,5", "new", "NA", "", None])
RECORDS = st.fixed_dictionaries({"x": NUMERALS, "y": NUMERALS, "c": LEVELS, "d": LEVELS})


@settings(derandomize=True, deadline=None, database=None)
@given(st.lists(RECORDS, min_size=1, max_size=2))
@example([{"y": "-", "x": "0", "c": "a", "d": "a"}, {"x": "-", "y": "0", "c": "a", "d": "a"}])
def test_records_and_frames_give_the_same_values_and_warnings(records):
    columns = [Column(name, "number") for name in "xy"]
    columns += [Column(name, "category", ("1,5", "a", "b")) for name in "cd"]
    # Warnings name columns in the source's order, and the keys are drawn in any.
    general = pl.LazyFrame(records, schema=dict.fromkeys(records[0], pl.String))
    (found, said), (expected, told) = values(records, columns), values(general, columns)
    np.testing.assert_array_equal(found, expected)
    assert said == told


def test_one_row_with_a_number_as_text_and_a_new_level():
    columns = [Column("x", "number"), *(Column(name, "category", ("a", "b")) for name in "cd")]
    row = {"x": "-12.5", "c": "b", "d": "new"}
    found, said = values(row, columns)
    assert found == [[-12.5, 1, UNSEEN]] and '"new"' in said


def test_a_given_decimal_comma_holds_for_one_row():
    assert values({"x": "1.250"}, [Column("x", "number")], decimal=",")[0] == [[1250]]
    assert "could not be read" in values({"x": "1.25"}, [Column("x", "number")], decimal=",")[1]


@pytest.mark.parametrize(
    ("levels", "cells", "codes"),
    [
        (("1", "2"), [1, 2.0, "2", "1.0", " 02 "], [0, 1, 1, 0, 1]),
        (("007", "120"), [7, "007", 120.0], [0, 0, 1]),
        (("007", "07"), ["07", 7], [1, UNSEEN]),
        (("false", "true"), [True, "FALSE", "yes", 0], [1, 0, 1, 0]),
        (("no", "yes"), [True, "N", "YES"], [1, 0, 1]),
        (("N", "S"), [False, "n"], [UNSEEN, 0]),
        (("New York", "O'Neil"), ["new  york", "NewYork", "O’Neil"], [0, 0, 1]),
        (("AA", "Aa"), ["Aa", "aa"], [1, UNSEEN]),
        (("NA", "ZA"), ["NA", "?", None], [0, NAN, NAN]),
        (("Na", "K"), ["NA", "na"], [NAN, 0]),
    ],
)
def test_levels_match_however_they_are_written(levels, cells, codes):
    columns = [Column("c", "category", levels)]
    assert [values({"c": cell}, columns)[0][0][0] for cell in cells] == codes
    assert [values({"c": [cell]}, columns)[0][0][0] for cell in cells] == codes


def test_numbers_match_however_they_are_written():
    cells = ["1", True, "true", "1.0", "01", "$1", "1,0", np.int8(1)]
    assert all(values({"x": cell}, [Column("x", "number")]) == ([[1]], "") for cell in cells)


@pytest.mark.parametrize("others", [[], [1], ["1"], [1] * 100])
def test_a_whole_number_too_large_for_a_float_is_read_as_its_digits_are(others):
    columns = [Column("x", "number")]
    (found, said), (expected, told) = (
        values({"x": [cell, *others]}, columns) for cell in (-(10**400), str(-(10**400)))
    )
    np.testing.assert_array_equal(found, expected)
    assert said == told and "could not be read" in said


def test_dates_are_not_taken_for_numbers():
    found, said = values({"x": [datetime.date(2024, 1, 31)]}, [Column("x", "number")])
    assert found == [[NAN]] and "1 value could not be read" in said


def test_a_first_row_of_nonsense_is_still_predicted():
    assert values("x\nabc\n1\n2\n", [Column("x", "number")])[0] == [[NAN], [1], [2]]


def test_training_settles_what_one_row_cannot():
    columns = columns_of(file_of("d;n;w\n13/01/2024;1.234,5;5 kg\n02/02/2024;7;6 kg\n"))
    assert values("d;n;w\n01/02/2024;1.234;7\n", columns) == ([[days(2024, 2, 1), 1234, 7]], "")
    assert values("d,n,w\n2024-02-01,1.234,7 kg\n", columns) == ([[days(2024, 2, 1), 1.234, 7]], "")
    found, said = values("d,n,w\n01/02/2024,1,7 cm\n01/13/2024,1,7000 g\n", columns)
    assert found[0] == [days(2024, 1, 2), 1, NAN] and '"7 cm" in row 1' in said
    assert found[1][2] == 7


def test_the_options_of_training_hold_for_new_rows():
    reading = ReadOptions(missing=("-999",), date_format="%d%m%Y")
    columns = columns_of(file_of("x,d\n1,31012024\n-999,01022024\n2,02022024\n"), reading=reading)
    for source in ("x,d\n-999,03022024\n", {"x": -999.0, "d": "03022024"}):
        assert values(source, columns)[0] == [[NAN, days(2024, 2, 3)]]


def test_headerless_files():
    columns = columns_of(file_of("a,1,u\nb,2,v\na,3,u\n"))[1:]
    assert values("b,5,v\n", columns)[0] == values("5,v\n", columns)[0] == [[5, 1]]
    named = [Column("x", "number"), Column("y", "number")]
    assert values("1,2\n", named, header=False)[0] == [[1, 2]]
    with pytest.raises(SurefitError, match="add a header"):
        values("1,2\n", named)


def test_arrays_go_by_position():
    columns = columns_of(np.array([[1, 7, 2], [3, 7, 5]]))
    assert [column.name for column in columns] == ["x0", "x2"]
    assert (
        values(np.array([[4, 7, 6]]), columns)
        == values(np.array([[4, 6]]), columns)
        == ([[4, 6]], "")
    )


def test_a_file_of_one_column_is_not_split():
    batch = read_rows(file_of("Message\nhi, you\nok, go\n"), [Column("message", "text")])
    assert batch.rows.texts["message"].tolist() == ["hi, you", "ok, go"]


def test_columns_match_by_name():
    moved = TABLE.select(pl.lit(1).alias("new"), *reversed(TABLE.columns)).rename(str.upper)
    np.testing.assert_array_equal(values(moved, COLUMNS)[0], VALUES)
    with pytest.raises(SurefitError, match=r'needs: "amount"\. Is "amuont" meant'):
        values(TABLE.rename({"amount": "amuont"}), COLUMNS)
    with pytest.raises(SurefitError, match='needs: "Skew"'):
        values({"skew": [1]}, [Column("skew", "number"), Column("Skew", "number")])


def test_no_rows():
    for source in (TABLE.clear(), TABLE.clear().write_csv(), []):
        assert values(source, COLUMNS) == ([], "")


def test_target_and_extra_columns():
    text, known = "x,y,Site\n1,GOOD,007\n2,,8\n3,bad,8\n", Target("y", ("bad", "good"))
    batch = read_rows(file_of(text), [Column("x", "number")], extra=["site", "x"], target=known)
    np.testing.assert_array_equal(batch.y, [1, np.nan, 0])
    assert batch.extra.to_dict(as_series=False) == {"site": ["007", "8", "8"], "x": [1, 2, 3]}
    with pytest.raises(SurefitError, match='row 3: "fair" in "y" is not a class'):
        read_rows(file_of(text.replace("bad", "fair")), [], target=known)


def test_optional_columns():
    columns, known = [Column("x", "number")], Target("y", (0, 1))
    options = {"optional": ["y", "when", "w"], "target": known}
    batch = read_rows({"x": [1], "When": ["2024-01-31"], "z": [0]}, columns, **options)
    assert batch.y is None and batch.extra.to_dicts() == [{"when": datetime.date(2024, 1, 31)}]
    assert read_rows(file_of("x,y\n1,1\n"), columns, **options).y.tolist() == [1]


def test_streaming_reads_no_further_than_it_must_and_counts_once(monkeypatch):
    monkeypatch.setattr(decoding, "BLOCK_BYTES", 1000)
    columns = [Column("x", "number"), Column("c", "category", ("a",))]
    file = file_of("x,c\n" + "1.50,a\n" * 2000 + "oops,b\n" + "2,b\n" * 999)
    stream = stream_rows(file, columns, extra=["x"])
    first = next(stream)
    assert file.tell() < 6000 and first.extra["x"][0] == "1.50"
    rest, said = warned(list, stream)
    assert sum(len(batch.rows) for batch in [first, *rest]) == 3000
    assert '"c" has 1,000 values not seen' in said and '"oops" in row 2,001' in said
    assert len(said.splitlines()) == 2


def test_a_stream_that_contradicts_its_start_is_refused(monkeypatch):
    monkeypatch.setattr(decoding, "BLOCK_BYTES", 1000)
    text = "d,n\n" + "03/02/2024,1\n" * 500 + "13/02/2024,1\n"
    with pytest.raises(SurefitError, match="Set `day_first`"):
        values(text, [Column("d", "date")])
