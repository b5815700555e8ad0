import csv
import io
import re

import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from polars.testing import assert_frame_equal
from table_samples import customers, read

from surefit import SurefitError
from surefit._io import decoding
from surefit._io.splitting import Dialect

TABLE = customers()
CSV = TABLE.write_csv()
QUOTING = ("always", "necessary", "non_numeric")
HEADER, BODY = CSV.split("\n", 1)


@pytest.mark.parametrize(
    "text",
    [
        CSV,
        CSV.rstrip(),
        CSV + "\n\n",
        CSV + "\x1a",
        CSV.replace("\n", "\r\n"),
        CSV.replace("\n", "\r"),
        CSV.replace("\n", "\r\n", 5),
        CSV.replace("\n", ",\n"),
        HEADER + "\n" + BODY.replace("\n", ",\n"),
        "".join(f",{line}\n" for line in CSV.splitlines()),
        "\n\n" + CSV,
        CSV.replace("true", "TRUE").replace("false", "False"),
        CSV.replace("ö", "o\u0308"),
        "# " + CSV,
        *(TABLE.write_csv(separator=separator) for separator in ";\t|"),
        TABLE.write_csv(separator=";", decimal_comma=True, datetime_format="%F %T"),
        TABLE.write_csv(quote_style="always"),
        *(TABLE.write_csv(quote_char="'", quote_style=style) for style in QUOTING),
        TABLE.write_csv(quote_char="'", quote_style="non_numeric", separator=";"),
        *(TABLE.write_csv(separator=" ", quote_char=quote) for quote in "'\""),
        TABLE.write_csv(separator="~")
        .replace("Washington, D.C.", '"Washington, D.C."')
        .replace("~", " , "),
        TABLE.write_csv(date_format="%d/%m/%Y", datetime_format="%m/%d/%y %I:%M %p"),
        "sep=;\n" + TABLE.write_csv(separator=";"),
        *(CSV.encode(name) for name in ("utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32")),
    ],
    ids=lambda _: "",
)
def test_ordinary_dialects_give_the_same_table_in_silence(text):
    frame, said = read(text)
    assert_frame_equal(frame, TABLE, check_exact=True)
    assert not said


@pytest.mark.parametrize(
    ("text", "warning"),
    [
        ("Customers, by city\n\n" + CSV, "1 row above the table"),
        ("Customers,,,,,,,\nExported:,2024-01-31,,,,,,\n" + CSV, "2 rows above the table"),
        ("# one\n# two; three\n" + CSV, "2 rows above the table"),
        ("Who,,When,,How much,,,\n" + CSV, "1 row above the table"),
        (f"{HEADER}\n,,,,EUR,-,,\n{BODY}", "1 row of units"),
        (CSV.replace("\n", "\n\n", 3), "3 rows with nothing"),
        (CSV + ",,,,,,,\n" * 50, "50 rows with nothing"),
        (CSV + "Total,,,,1234.5,77,,\n\nSource: our own books\n", "2 rows below the table"),
        (CSV.replace("bad\n", f"bad\n{HEADER}\n", 1), "1 row that repeated the header"),
        (CSV.replace("bad\n", "bad\n# checked\n", 1), "1 row of comment"),
        (TABLE.write_csv(null_value="?"), f"{sum(TABLE.null_count().row(0))} cells as missing"),
    ],
    ids=lambda _: "",
)
def test_what_is_not_data_is_left_out_and_counted(text, warning):
    frame, said = read(text)
    assert_frame_equal(frame, TABLE, check_exact=True)
    assert warning in said


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("1,a\n2,b\n3,a\n", {"column_1": [1, 2, 3], "column_2": ["a", "b", "a"]}),
        ("1,5;2,5\n3,5;4,5\n", {"column_1": [1.5, 3.5], "column_2": [2.5, 4.5]}),
        ("ham\tHi, you\nspam\tWin\nham\tOk\n", {"column_1": ["ham", "spam", "ham"]}),
        ("0,1,2\n5.5,3,9\n1.5,8,4\n", {"0": [5.5, 1.5], "2": [9, 4]}),
        ("land,2019,2020\nChad,15,18\nPeru,40,35\n", {"2020": [18, 35]}),
        ("colour,size\nred,big\nblue,small\n", {"colour": ["red", "blue"]}),
        (",x\n0,1.5\n1,2.5\n", {"column_1": [0, 1], "x": [1.5, 2.5]}),
        ('"a" "b"\n"1" 5 "x y"\n"2" 6 "z"\n', {"a": [5, 6], "b": ["x y", "z"]}),
        ("a   b\n 1  2.5\n10  3.5\n", {"a": [1, 10], "b": [2.5, 3.5]}),
        ("x\n1,5\n2,25\n3\n", {"x": [1.5, 2.25, 3]}),
        ("x\n1\n\n3\n", {"x": [1, None, 3]}),
        ("text\nHi, you\nWin now\nOk\n", {"text": ["Hi, you", "Win now", "Ok"]}),
        ("a,tags\n1,x;y\n2,y;z\n", {"tags": ["x;y", "y;z"]}),
        ("a,a,,a_2\n1,2,3,4\n", {"a": [1], "a_3": [2], "column_3": [3], "a_2": [4]}),
        ("x^2,*,^a.*$\n1,2,3\n", {"x^2": [1], "*": [2], "^a.*$_": [3]}),
        ("#,colour\n1,#ff0000\n2,#00ff00\n", {"#": [1, 2]}),
        ("a,b,c\nNA,x,NA\n1,y,2\n3,x,4\n", {"a": [None, 1, 3]}),
        ("a,b,c\noops,x,1\n1,y,2\n3,x,4\n5,y,6\n7,x,8\n", {"a": [None, 1, 3, 5, 7]}),
        ("grade,n\nGood,1\nPoor,2\nAverage,3\n", {"n": [1, 2, 3]}),
        ("kind,n\nTotal,1\nMen,2\nTotal,3\n", {"n": [1, 2, 3]}),
        (
            'a,b\n1,5" nail\n2,"two\nlines"\n3,6" nail\n',
            {"b": ['5" nail', "two\nlines", '6" nail']},
        ),
        ('a\tb\n1\t"Open\n2\tsaid "hi" twice\n3\tx\n', {"b": ['"Open', 'said "hi" twice', "x"]}),
        ('a,b\n1,"say \\"hi\\", then go"\n', {"b": ['say "hi", then go']}),
        ("| a | b |\n|---|---|\n| 1 | x |\n| 2 | y |\n", {"a": [1, 2], "b": ["x", "y"]}),
        ("0,0,0\n0,1,2\n", {"column_2": [0, 1]}),
        ("7d,30d\n1,2\n4,5\n", {"7d": [1, 4]}),
        ("Sales, 2024\nname,n\nAl,1\nBo,2\nCy,3\n", {"n": [1, 2, 3]}),
        ("a,y\na,p\nb,q\na,p\nb,q\na,p\n", {"y": list("pqpqp")}),
        ('zip,n\n="00123",1\n="00456",2\n', {"zip": ["00123", "00456"]}),
        ("C1048,Al\nC2213,Bo\nC977,Cy\n", {"column_2": ["Al", "Bo", "Cy"]}),
        ("a,b\n'O''Neil, Jo',1\n'it\\'s, so',2\n", {"a": ["O'Neil, Jo", "it's, so"]}),
        ("a,b\n'90s,boys'\n'Tis,x\nold,'so'\nnew,5'\n", {"b": ["boys'", "x", "'so'", "5'"]}),
        ("a,b\n" + "x,1\n" * 900 + "'y, z',2\n", {"a": ["x"] * 900 + ["y, z"]}),
        ("a b c\n1  2\n 3 4\n5 6 \n", {"a": [1, None, 5], "b": [None, 3, 6], "c": [2, 4, None]}),
        ("a b c\n" + "1 2 3\n" * 900 + "4  5\n 6  7  8\n", {"c": [3] * 900 + [5, 8]}),
        ("a,b\n", {"a": [], "b": []}),
    ],
    ids=lambda _: "",
)
def test_small_and_odd_tables(text, expected):
    frame = read(text)[0]
    assert {name: frame.get_column(name).to_list() for name in expected} == expected


@pytest.mark.parametrize(
    ("encoding", "words"),
    [
        ("cp1252", ["Besançon", "São Paulo", "5 € – “net”"]),
        ("cp1252", ["£5 note", "25°C", "µg/m³"]),
        ("cp1251", ["Москва столица", "Нижний Новгород", "Санкт-Петербург"]),
        ("cp1250", ["Łódź jest piękna", "Wrocław i Białystok", "Częstochowa śląska"]),
        ("shift_jis", ["東京都の天気は晴れです", "大阪府のデータ", "こんにちは世界"]),
    ],
)
def test_legacy_encodings(encoding, words):
    text = "n,place\n" + "".join(f"{i},{word}\n" for i, word in enumerate(words * 3))
    frame, said = read(text.encode(encoding))
    assert frame["place"].to_list() == words * 3
    named = re.search(r"read the text as (\S+)\.", said)[1]
    assert text.encode(encoding).decode(named) == text


def test_each_guess_can_be_overridden():
    text = "junk\n1!1.234!01/02/2024!-999!ř\n2!5!03/04/2024!NA!a\nend!!!!\n".encode("cp852")
    options = {"delimiter": "!", "header": False, "skip_rows": 1, "skip_footer": 1}
    frame, _ = read(text, decimal=",", day_first=True, missing="-999", encoding="cp852", **options)
    assert frame.write_csv(include_header=False) == "1,1234,2024-02-01,,ř\n2,5,2024-04-03,NA,a\n"
    assert read("1,2\n3,4\n", header=True)[0].columns == ["1", "2"]
    assert read("k,n\na,1\nTotal,1\n", skip_footer=0)[0].height == 2


def test_short_rows_are_counted_and_long_rows_refused():
    frame, said = read('a,b,c\n1,"x\ny",3\n4,z\n5,w,\n')
    assert frame["c"].to_list() == [3, None, None]
    assert "1 row had too few cells, first on line 4" in said
    with pytest.raises(SurefitError, match=r"line 4: there are 3 cells.*Smith, Jo"):
        read("name,n\nAl,1\nBo,2\nSmith, Jo,3\nCy,4\n")
    with pytest.raises(SurefitError, match="line 2"):
        read("a,b\n1,5,2,5\n1,7,3,5\n2,1,4,4\n")


def test_damaged_utf8_is_not_garbled():
    with pytest.raises(SurefitError, match="not all utf-8 text"):
        read(("a,b\n" + "Köln,1\n" * 9).encode() + b"K\xf6ln,2\n")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "cp1252"])
@pytest.mark.parametrize("odd", ['"two\r\nlines"', '5" nail'])
def test_the_result_does_not_depend_on_where_blocks_end(monkeypatch, encoding, odd):
    rows = [f"{i},{i},{i},plain" for i in range(1, 90)] + [f"1.5,007,NA,{odd}"] * 40
    text = "\r\n".join(["a,b,c,d", *rows, "2,2,2,é", "Total,,9,"]).encode(encoding)
    whole, said = read(text)
    assert whole.height == 130 and whole["b"].to_list()[88:90] == ["89", "007"]
    for size in (61, 256):
        monkeypatch.setattr(decoding, "BLOCK_BYTES", size)
        in_blocks, said_too = read(text)
        assert_frame_equal(in_blocks, whole)
        assert said_too == said


@settings(max_examples=150, derandomize=True, deadline=None, database=None)
@given(st.lists(st.lists(st.text('a ,;"\n\\'), min_size=2, max_size=3), min_size=1, max_size=4))
def test_splitting_inverts_pythons_csv_writer(rows):
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(rows)
    assert [cells for cells, _ in Dialect(",").split(text.getvalue())] == rows


def test_a_wide_table():
    wide = pl.DataFrame({f"g{j}": [j + 0.5, 1.5, j * 2.0] for j in range(2000)})
    assert read(wide.write_csv())[0].equals(wide)
