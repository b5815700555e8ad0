import openpyxl
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from table_samples import customers

import surefit
from surefit import SurefitError
from surefit._io.writing import write_table

RISKY = ["=1+1", "@SUM(A1)", "+cmd|x", "-2+3", "+ve", "'-ve"]
HARMLESS = ["-1.5", "+4", "-", "<=50K", "-1,5e3"]


@pytest.mark.parametrize("name", ["t.csv", "t.TSV", "t.csv.gz", "t.parquet", "t.xlsx", "t.jsonl"])
def test_batches_come_back_as_one_table(tmp_path, name):
    table = customers()
    assert write_table(table.iter_slices(7), tmp_path / name) == table.height
    assert_frame_equal(surefit.read(tmp_path / name), table, check_exact=True)


def test_text_never_becomes_a_formula(tmp_path):
    frame = pl.DataFrame({"=name": RISKY + HARMLESS})
    write_table(frame, tmp_path / "t.xlsx")
    cells = [row[0] for row in openpyxl.load_workbook(tmp_path / "t.xlsx").active]
    assert [(c.value, c.data_type) for c in cells] == [
        (t, "s") for t in ["=name", *RISKY, *HARMLESS]
    ]
    write_table(frame, tmp_path / "t.csv")
    written = pl.read_csv(tmp_path / "t.csv").to_dict(as_series=False)
    assert written == {"'=name": [f"'{text}" for text in RISKY] + HARMLESS}


def test_text_shaped_like_a_sheets_own_xml_stays_text(tmp_path):
    texts = ["<r><t>x</t></r>", '<r></r></is></c><c r="B2"><f>1+1</f></c><c><is><r></r>']
    write_table(pl.DataFrame({"a": texts}), tmp_path / "t.xlsx")
    assert list(openpyxl.load_workbook(tmp_path / "t.xlsx").active.values)[1:] == [
        (t,) for t in texts
    ]


@pytest.mark.parametrize("name", ["t.csv", "t.tsv", "t.xlsx"])
def test_shielded_text_is_read_back_as_it_was(tmp_path, name):
    frame = pl.DataFrame({"+ve": [*RISKY, "'Tis"], "n": range(len(RISKY) + 1)})
    write_table(frame, tmp_path / name)
    assert_frame_equal(surefit.read(tmp_path / name), frame)


def test_kept_text_becomes_numbers_only_without_loss(tmp_path):
    frame = pl.DataFrame(
        {"n": [None, "1"], "f": ["1", "2.5"], "zip": ["1", "02"], "label": ["1", "2"]}
    )
    write_table(frame.iter_slices(1), tmp_path / "t.parquet", as_written=["n", "f", "zip"])
    assert pl.read_parquet(tmp_path / "t.parquet").rows() == [
        (None, 1.0, "1", "1"),
        (1, 2.5, "02", "2"),
    ]


@pytest.mark.parametrize("name", ["t.csv", "t.parquet", "t.xlsx"])
def test_a_failure_leaves_the_earlier_file(tmp_path, name):
    def batches():
        yield customers()
        raise SurefitError("a bad row")

    (tmp_path / name).write_text("earlier")
    with pytest.raises(SurefitError, match="a bad row"):
        write_table(batches(), tmp_path / name)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["earlier"]


def test_what_a_format_cannot_hold_is_refused(tmp_path):
    with pytest.raises(SurefitError, match="do not fit on a sheet"):
        write_table(pl.DataFrame({"a": range(1_048_576)}), tmp_path / "t.xlsx")
    with pytest.raises(SurefitError, match="40,000 characters"):
        write_table(pl.DataFrame({"a": ["x" * 40_000]}), tmp_path / "t.xlsx")
    with pytest.raises(SurefitError, match=r"Use \.csv"):
        write_table(customers(), tmp_path / "t.xls")
    assert not list(tmp_path.iterdir())
