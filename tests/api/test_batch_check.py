import io
from pathlib import Path

import may_warn
import numpy as np
import polars as pl
import pytest
from click.testing import CliRunner

import surefit
from surefit._io import decoding
from surefit._schema import new_rows
from surefit.cli.main import main

pytestmark = [may_warn.of_a_leak, may_warn.of_dependence]

QUICK = {"methods": ["linear"], "trials": 1, "jobs": 1}


def loans(rows, seed, start=0):
    rng = np.random.default_rng(seed)
    rate, income = rng.uniform(5, 25, rows).round(2), rng.lognormal(10, 1.5, rows).round()
    score, bonus = rng.normal(size=rows), rng.normal(size=rows)
    bonus[rng.random(rows) < 0.8] = np.nan
    day = start + np.arange(rows) // 2
    columns = {"rate": rate, "income": income, "score": score, "bonus": bonus, "day": day}
    y = rate / 5 + income / 1e5 + score + 3 * np.nan_to_num(bonus) + day / 500
    noise = {"noise": rng.uniform(5, 25, rows), "town": rng.choice(["a", "b"], rows)}
    return pl.DataFrame(columns | noise | {"y": y + rng.normal(0, 0.1, rows)}).fill_nan(None)


NEW = loans(3000, 1).drop("y")


@pytest.fixture(scope="module")
def model():
    return surefit.fit(loans(2000, 0), "y", **QUICK)


@pytest.fixture(scope="module")
def classifier():
    return surefit.fit(loans(2000, 0).with_columns(pl.col("y") > 5), "y", **QUICK)


@pytest.mark.parametrize("column", ["rate", "income", "score"])
@pytest.mark.parametrize("factor", [None, 100, 0.01, 1000])
def test_a_broken_column_is_named(model, column, factor):
    broken = NEW[:300].with_columns(pl.col(column) * factor)
    with pytest.raises(surefit.SurefitError, match=f'^"{column}" is .*allow_broken'):
        model.predict(broken)
    with pytest.warns(surefit.SurefitWarning, match=f'"{column}"'):
        assert len(model.predict(broken, allow_broken=True)) == 300
    assert column in model.monitor(broken).drifted


def test_every_way_of_predicting_refuses(model, classifier):
    broken = NEW[:8].with_columns(rate=None, score=None, noise=None)
    for predict in (model.predict_interval, classifier.predict_proba, classifier.predict_set):
        with pytest.raises(surefit.SurefitError, match=r'"rate".*"score"') as error:
            predict(broken)
        assert "noise" not in str(error.value)


@pytest.mark.parametrize("rate", [None, 0.12, 1200])
@pytest.mark.parametrize("others", [0, 1])
def test_one_odd_row_is_predicted_with_a_warning(model, rate, others):
    rows = NEW[: 0 if rate is None else 500 * others].to_dicts()
    rows.append(NEW.row(0, named=True) | {"rate": rate})
    with pytest.warns(surefit.SurefitWarning, match='"rate" is'):
        assert np.isfinite(model.predict(rows)).sum() == len(rows)


@pytest.mark.filterwarnings("error:.*The predictions may be far off")
def test_sound_batches_pass_in_silence(model):
    batches = [NEW[start : start + size] for size in (1, 2, 5, 30) for start in range(0, 600, 30)]
    for name in ("rate", "income", "score", "day"):
        batches += NEW.sort(name).iter_slices(60)
        batches += [NEW.bottom_k(40, by=name).sample(40, shuffle=True, seed=0)]
        batches += [NEW.top_k(40, by=name).sample(40, shuffle=True, seed=0)]
    batches += [loans(200, 2, start=50_000), NEW.with_columns(noise=None, town=None)]
    batches += [NEW[:200].with_columns(score=value) for value in (0.001, -2.0)]
    batches += [NEW[:40].with_columns(bonus=None), NEW.with_columns(pl.col("income") * 1.5)]
    for batch in batches:
        assert len(model.predict(batch)) == len(batch)


def test_what_is_in_doubt_is_only_warned_of(model):
    varied = pl.DataFrame([NEW.row(0, named=True) | {"rate": None, "day": n} for n in range(30)])
    for batch in (NEW.filter(pl.col("bonus").is_null()), varied):
        with pytest.warns(surefit.SurefitWarning, match="is empty"):
            assert len(model.predict(batch)) == len(batch)


@pytest.mark.filterwarnings("error:.*The predictions may be far off")
def test_rows_of_a_kind_that_always_lacks_a_value_pass():
    rng = np.random.default_rng(0)
    table = pl.DataFrame({"kind": rng.choice(["flat", "house"], 900, p=[0.2, 0.8])})
    table = table.with_columns(garden=pl.when(kind="house").then(pl.Series(rng.random(900))))
    model = surefit.fit(table.with_columns(y=pl.col("garden").fill_null(-1)), "y", **QUICK)
    assert model.predict(table.filter(kind="flat")).max() < 0
    with pytest.raises(surefit.SurefitError, match='"garden" is empty'):
        model.predict(table.with_columns(garden=None))


@pytest.mark.filterwarnings("error:.*The predictions may be far off")
def test_emptied_text_is_refused_only_if_it_matters():
    rng = np.random.default_rng(0)
    words = ["lovely", "awful", "plain", "long", "short", "early", "late", "blue"]
    notes = [" ".join(rng.choice(words, 6)) for _ in range(400)]
    table = pl.DataFrame({"note": notes, "x": rng.random(400)})
    options = QUICK | {"types": {"note": "text"}, "task": "regression"}
    by_x = surefit.fit(table.with_columns(y="x"), "y", **options)
    assert len(by_x.predict(table.with_columns(note=None))) == 400
    awful = pl.col("note").str.count_matches("awful")
    with pytest.raises(surefit.SurefitError, match='"note" is empty'):
        surefit.fit(table.with_columns(y=awful), "y", **options).predict(
            table.with_columns(note=None)
        )


@pytest.mark.parametrize("to_file", [True, False])
def test_the_command_judges_the_whole_stream_and_leaves_no_part(
    model, tmp_path, monkeypatch, to_file
):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(new_rows, "_BATCH_ROWS", 100)
    model.save("m.surefit")
    command = ["predict", "m.surefit", "new.csv", *["-o", "out.csv"] * to_file]
    NEW.with_columns(pl.col("rate") / 100).write_csv("new.csv")
    refused = CliRunner().invoke(main, command)
    assert (refused.exit_code, refused.stdout, Path("out.csv").exists()) == (2, "", False)
    assert '"rate"' in refused.stderr
    assert CliRunner().invoke(main, [*command, "--allow-broken"]).exit_code == 0
    late = NEW.with_columns(pl.when(pl.int_range(3000) > 250).then("rate"))
    late.write_csv("new.csv")
    done = CliRunner().invoke(main, command)
    written = pl.read_csv("out.csv" if to_file else done.stdout.encode())
    np.testing.assert_allclose(written["prediction"], model.predict(late))


@pytest.fixture(scope="module")
def line():
    table = {"shop": ["a", "b"] * 50, "x": list(range(100)), "y": list(range(100))}
    return surefit.fit(table, "y", **QUICK)


@pytest.mark.parametrize("block", [64, 2**20])
@pytest.mark.parametrize("odd", [",", "", " , ", "-,", "Total,", "shop,x", "# note", "Source: us"])
@pytest.mark.filterwarnings("ignore::surefit.SurefitWarning")
def test_one_row_comes_out_for_each_row_in(line, monkeypatch, odd, block):
    monkeypatch.setattr(decoding, "BLOCK_BYTES", block)
    lines = [odd if n % 7 == 0 else f"a,{n}" for n in range(100)]
    text = "\n".join(["shop,x", *lines, "Total,40", *[","] * 90, ""])
    found = line.predict(io.StringIO(text))
    kept = [n for n in range(100) if n % 7]
    assert len(found) == 101
    np.testing.assert_allclose(found[[*kept, 100]], [*kept, 40], atol=0.5)
    assert len(line.predict(io.StringIO(text), skip_footer=1)) == 100


def test_a_blank_line_after_every_row_is_a_line_ending(line):
    found = line.predict(io.BytesIO(b"shop,x\r\r\na,1\r\r\nb,2\r\r\na,3\r\r\n"))
    np.testing.assert_allclose(found, [1, 2, 3], atol=0.5)


@pytest.mark.parametrize("suffix", ["csv", "xlsx", "jsonl", "parquet"])
@pytest.mark.filterwarnings("ignore::surefit.SurefitWarning")
def test_every_format_keeps_its_empty_rows_and_totals(line, tmp_path, suffix):
    rows = pl.DataFrame({"shop": [None, "a", None, "b", "Total"], "x": [None, 10, None, 30, 40]})
    path = tmp_path / f"rows.{suffix}"
    getattr(rows, "write_" + {"xlsx": "excel", "jsonl": "ndjson"}.get(suffix, suffix))(path)
    np.testing.assert_allclose(line.predict(path), line.predict(rows))
    assert line.explain(path)["row"].n_unique() == 5
