import bz2
import datetime
import gzip
import io
import json
import lzma
import sys
import zipfile

import numpy as np
import openpyxl
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from table_samples import customers, file_of, read, warned

import surefit
from surefit import SurefitError
from surefit._io import decoding, limits
from surefit._schema.table import load_table

TABLE = customers()
CSV = TABLE.write_csv().encode()


def written(write):
    file = io.BytesIO()
    write(file)
    return file.getvalue()


def zipped(**files):
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, data in files.items():
            archive.writestr(name, data)
    return file.getvalue()


def workbook(**sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    return written(book.save)


FORMATS = {
    "gzip": lambda: gzip.compress(CSV),
    "bz2": lambda: bz2.compress(CSV),
    "xz": lambda: lzma.compress(CSV),
    "zip": lambda: zipped(**{"a/t.csv": CSV, "__MACOSX/a/._t.csv": "x", "README.txt": "hi"}),
    "xlsx": lambda: workbook(data=[TABLE.columns, *TABLE.rows()]),
    "parquet": lambda: written(TABLE.write_parquet),
    "packed parquet": lambda: gzip.compress(written(TABLE.write_parquet)),
    "arrow": lambda: written(TABLE.write_ipc),
    "arrow stream": lambda: written(TABLE.write_ipc_stream),
    "json lines": lambda: written(TABLE.write_ndjson),
    "json": lambda: json.dumps(TABLE.to_dicts(), default=str, indent=1).encode(),
    "json columns": lambda: json.dumps(TABLE.to_dict(as_series=False), default=str).encode(),
}


@pytest.mark.parametrize("format", FORMATS)
def test_each_format_is_known_by_its_bytes(tmp_path, format):
    path = tmp_path / "table [1].dat"
    path.write_bytes(FORMATS[format]())
    assert_frame_equal(surefit.read(path), TABLE, check_exact=True)
    assert_frame_equal(surefit.read(file_of(path.read_bytes())), TABLE, check_exact=True)


@pytest.mark.parametrize("format", ["gzip", "xz", "zip", "xlsx", "parquet", "arrow", "json"])
def test_a_file_cut_short_is_refused(format):
    data = FORMATS[format]()
    with pytest.raises(SurefitError, match=r"damaged|not valid JSON"):
        read(data[: len(data) // 2])


def test_standard_input(monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(CSV)))
    assert_frame_equal(surefit.read("-"), TABLE)


def test_opendocument():
    rows = [[("string", "a"), ("string", "b")], [("float", "1.5"), ("string", "x")]]
    cell = '<table:table-cell office:value-type="{0}" {2}><text:p>{1}</text:p></table:table-cell>'
    body = "".join(
        "<table:table-row>"
        + "".join(cell.format(t, v, f'office:value="{v}"' * (t == "float")) for t, v in row)
        + "</table:table-row>"
        for row in rows
    )
    content = f'<office:document-content><table:table table:name="S">{body}</table:table>'
    parts = {
        "mimetype": "application/vnd.oasis.opendocument.spreadsheet",
        "META-INF/manifest.xml": "<manifest:manifest/>",
        "content.xml": content + "</office:document-content>",
    }
    assert read(zipped(**parts))[0].to_dicts() == [{"a": 1.5, "b": "x"}]


def test_sheets():
    data = workbook(Notes=[["Read me"]], A=[["x", "y"], [1, 2], [3, 4]], B=[["x", "y"], [5, 6]])
    frame, said = read(data)
    assert frame.rows() == [(1, 2), (3, 4)] and 'read the sheet "A"' in said
    assert read(data, sheet="b")[0].rows() == [(5, 6)]
    with pytest.raises(SurefitError, match='Did you mean "Notes"'):
        read(data, sheet="Note")


def test_a_sheet_keeps_every_digit_and_does_not_reread_stored_numbers():
    rows = [[None, 1e-12, 1.234, "1,5", datetime.time(9, 30)]]
    rows += [[None, "n/a", 2.345, "2,5", None], [None, 0.123456789012345, 3.456, "3,5", None]]
    frame, _ = read(workbook(S=[["A title"], [], [None, "a", "b", "c", "d"], *rows]))
    assert frame.to_dict(as_series=False) == {
        "a": [1e-12, None, 0.123456789012345],
        "b": [1.234, 2.345, 3.456],
        "c": [1.5, 2.5, 3.5],
        "d": [datetime.time(9, 30), None, None],
    }


def test_a_zip_of_several_tables_needs_a_choice():
    data = zipped(**{"train.csv": "a,b\n1,2\n", "test.csv": "a,b\n3,4\n"})
    with pytest.raises(SurefitError, match="`sheet`"):
        read(data)
    assert read(data, sheet="test")[0].rows() == [(3, 4)]


def test_nested_and_uneven_json():
    frame, _ = read('{"a": 1, "b": {"c": "x"}}\n\n{"a": "2.5", "d": [1, 2]}\n')
    assert frame.to_dict(as_series=False) == {
        "a": [1, 2.5],
        "b.c": ["x", None],
        "d": [None, "[1, 2]"],
    }
    with pytest.raises(SurefitError, match="line 3: this is not valid JSON"):
        read('{"a": 1}\n{"a": 2}\n{"a": }\n')


ARFF = r"""% A comment
@RELATION 'my data'
@attribute 'first name' string
@attribute size REAL
@attribute grade{1, 2, 3}
@attribute day date "yyyy-MM-dd"

@data
'O\'Neil, Jo', 1.5, 2, 2024-01-31
% another
"x", ?, 3, ? % trailing
{0 y, 3 '2024-02-01'}
"""


def test_arff():
    table = load_table(file_of(ARFF))
    assert table.frame.rows() == [
        ("O'Neil, Jo", 1.5, 2, datetime.date(2024, 1, 31)),
        ("x", None, 3, None),
        ("y", 0, 1, datetime.date(2024, 2, 1)),
    ]
    assert table.categories == {"grade"}


@pytest.mark.parametrize(
    ("pattern", "cell", "moment"),
    [
        ('"yy-dd-MM"', "11-01-05", (2011, 5, 1)),
        ("dd.MM.yy", "02.01.68", (1968, 1, 2)),
        ("MMddyyyy", "01022024", (2024, 1, 2)),
        ("'d MMM yyyy h:mm a'", "'2 Jan 2024 1:05 PM'", (2024, 1, 2, 13, 5)),
        (""" "yyyy-dd-MM'T'HH:mm:ssZ" """, "2024-01-02T10:00:00+0100", (2024, 2, 1, 9)),
        ('"MM/yyyy"', "03/2024", (2024, 3, 1)),
        ("", "2024-01-02T10:00:00", (2024, 1, 2, 10)),
    ],
)
def test_arff_dates_follow_their_declared_format(pattern, cell, moment):
    text = f"@relation r\n@attribute d date {pattern}\n@attribute n real\n@data\n{cell},1\n?,2\n"
    frame, _ = read(text)
    assert frame["d"].cast(pl.Datetime).to_list() == [datetime.datetime(*moment), None]
    if pattern:
        with pytest.raises(SurefitError, match="declared date format"):
            read(text + "soon,3\n")


def test_parts_are_one_table(tmp_path):
    for i, part in enumerate(TABLE.iter_slices(2)):
        part.write_parquet(tmp_path / f"part-{i}.parquet")
        part.select(TABLE.columns[:: -1 if i else 1]).write_csv(tmp_path / f"part-{i}.txt")
    (tmp_path / "_SUCCESS").write_text("done")
    for source in (tmp_path, f"{tmp_path}/part-*.parquet", tmp_path / "*.txt"):
        assert_frame_equal(surefit.read(source), TABLE, check_exact=True)
    TABLE.drop("zip").write_csv(tmp_path / "test.csv")
    with pytest.raises(SurefitError, match=r'part "test\.csv".*columns "zip"'):
        surefit.read(tmp_path)


def test_the_folders_of_a_partitioned_table_are_a_column(tmp_path):
    table = TABLE.drop("zip")
    table.to_pandas().to_parquet(tmp_path / "t", partition_cols=["label"])
    frame = surefit.read(tmp_path / "t")
    assert sorted(frame["amount", "label"].rows()) == sorted(table["amount", "label"].rows())


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (b"", "is empty"),
        (b" \n,,\n", "is empty"),
        (b"%PDF-1.7", "a PDF document"),
        (b"<!DOCTYPE html><html>", "web page"),
        (np.random.default_rng(0).bytes(2000), "not text"),
        (ARFF + "a,1\n", "line 13: the row does not fit 4 attributes"),
        (ARFF + "{9 1}\n", "line 13"),
        (ARFF.replace("REAL", "relational"), "line 4: the type"),
        (ARFF.partition("@data")[0], "no @data line"),
        ("a," * (limits.MOST_COLUMNS + 1), "more than 100,000 columns"),
        ("a,b\n1," + "x" * (limits.LONGEST_CELL + 1), "1,000,001 characters"),
    ],
    ids=lambda _: "",
)
def test_refusals(data, message):
    with pytest.raises(SurefitError, match=message):
        read(data)


def test_limits_on_size(monkeypatch):
    monkeypatch.setattr(limits, "ALWAYS_UNPACKED", 10_000)
    for pack in (gzip.compress, lambda data: zipped(**{"t.csv": data})):
        with pytest.raises(SurefitError, match="500 times its size"):
            read(pack(b"0,0\n" * 500_000))
    monkeypatch.setattr(decoding, "BLOCK_BYTES", 1000)
    monkeypatch.setattr(limits, "LONGEST_LINE", 5000)
    with pytest.raises(SurefitError, match="a line of more than"):
        read("x" * 10_000)


def test_a_stray_cell_far_out_on_a_sheet_is_refused():
    book = openpyxl.Workbook()
    book.active["A1"], book.active["XFD1000000"] = "a", 1
    with pytest.raises(SurefitError, match="column XFD and row 1,000,000"):
        read(written(book.save))


def test_paths_that_cannot_be_read(tmp_path):
    (tmp_path / "loans.csv").write_text("a\n1\n")
    with pytest.raises(SurefitError, match=r'does not exist\. Did you mean "loans\.csv"'):
        surefit.read(tmp_path / "loan.csv")
    with pytest.raises(SurefitError, match="no CSV or Parquet file"):
        surefit.read(tmp_path / "*.parquet")


@pytest.mark.parametrize("format", ["csv", "parquet"])
def test_a_file_too_large_for_memory_is_sampled_evenly(tmp_path, monkeypatch, format):
    monkeypatch.setattr(decoding, "BLOCK_BYTES", 20_000)
    monkeypatch.setattr("surefit._io.sources.BLOCK_BYTES", 20_000)
    path, rows = tmp_path / "large", 20_000
    frame = pl.DataFrame({"row": range(rows), "word": [f"w{i}" for i in range(rows)]})
    getattr(frame, f"write_{format}")(path)
    table, said = warned(load_table, path, memory=60_000)
    assert 1500 < table.frame.height <= 60_000 / 28
    assert table.frame.equals(frame[table.positions])
    shares = np.histogram(table.positions, bins=4, range=(0, rows))[0] / table.frame.height
    assert shares == pytest.approx(0.25, abs=0.04)
    assert [note.kind for note in table.notes] == ["sampled"] and "20,000 rows" in said
    assert load_table(path, memory=10**7).positions is None


def test_the_raw_files_agree_with_their_clean_copies(shared_data):
    def pair(raw, clean):
        return warned(surefit.read, shared_data / "raw" / raw)[0], surefit.read(shared_data / clean)

    raw, clean = pair("adult.data", "adult.csv.gz")
    assert raw.rows() == clean.head(2000).rows()
    raw, clean = pair("credit-g.arff", "credit_g.csv")
    assert_frame_equal(raw, clean)
    raw, clean = pair("eucalyptus.txt", "eucalyptus.csv")
    assert_frame_equal(raw.drop("numero"), clean)
    raw, clean = pair("winequality-red.csv", "wine_quality.csv")
    assert_frame_equal(raw, clean.head(1599).drop("color"))
