import io

import numpy as np
import polars as pl
import pytest
from click.testing import CliRunner
from table_samples import customers, file_of

import surefit
from surefit._schema import new_rows
from surefit.cli.main import main

TABLE = customers(80).with_columns(member=pl.col("amount") > 12_000)
CSV = TABLE.write_csv().replace("true", "TRUE").replace("false", "FALSE")


pytestmark = pytest.mark.filterwarnings("ignore::surefit.SurefitWarning")


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("predict")
    (folder / "rows.csv").write_text(CSV, encoding="utf-8")
    for target in ("member", "amount"):
        surefit.fit(file_of(CSV), target, methods=["linear"], trials=1, jobs=1).save(
            folder / target
        )
    return folder


@pytest.fixture
def predict(folder, monkeypatch):
    monkeypatch.chdir(folder)
    return lambda line, **options: CliRunner().invoke(main, ["predict", *line.split()], **options)


def text_table(result):
    assert result.exit_code == 0, result.output
    return pl.read_csv(io.StringIO(result.stdout), infer_schema=False)


def test_classes_in_the_users_spelling_beside_columns_as_they_were_written(predict):
    output = text_table(predict("member rows.csv --proba --keep zip,seen"))
    assert output.columns == ["zip", "seen", "prediction", "proba_FALSE", "proba_TRUE"]
    assert output[:, :2].equals(pl.read_csv(file_of(CSV), infer_schema=False)["zip", "seen"])
    model = surefit.load("member")
    assert (output["prediction"] == "TRUE").to_list() == model.predict(TABLE).tolist()
    np.testing.assert_allclose(output[:, 3:].cast(float), model.predict_proba(TABLE), rtol=1e-9)


def test_another_dialect_on_standard_input_in_small_batches(predict, monkeypatch):
    monkeypatch.setattr(new_rows, "_BATCH_ROWS", 30)
    german = TABLE.write_csv(separator=";", decimal_comma=True, date_format="%d.%m.%Y")
    output = text_table(predict("amount - --interval 0.8", input=german.encode("cp1252")))
    assert output.columns == ["prediction", "low", "high"]
    model = surefit.load("amount")
    expected = np.c_[model.predict(TABLE), model.predict_interval(TABLE, 0.8)]
    np.testing.assert_allclose(output.cast(float), expected, rtol=1e-9)


@pytest.mark.parametrize("name", ["out.parquet", "out.xlsx"])
def test_formats_with_types(predict, name):
    result = predict(f"member rows.csv --keep zip --keep visits -o {name}")
    assert not result.stdout and "Wrote 80 predictions" in result.stderr
    expected = TABLE["zip", "visits"].with_columns(prediction=surefit.load("member").predict(TABLE))
    assert surefit.read(name).equals(expected)


def test_a_file_without_rows_gives_a_header(predict):
    result = predict("amount - --interval 0.9", input=CSV.splitlines()[0])
    assert result.stdout == "prediction,low,high\n"


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("amount rows.csv --proba", "Use --interval"),
        ("member rows.csv --interval 0.9", "Use --proba"),
        ("amount rows.csv --interval 90", "between 0 and 1"),
        ("amount rows.csv --keep zap", 'Did you mean "zip"'),
        ("amount rows.csv --keep prediction", "cannot be kept"),
        ("amount rows.csv -o rows.csv", "would overwrite"),
        ("amount absent.csv -o never.csv", "does not exist"),
    ],
)
def test_faults_of_the_user(predict, folder, line, message):
    result = predict(line)
    assert (result.exit_code, result.stdout) == (2, "") and message in result.stderr
    assert not (folder / "never.csv").exists()
