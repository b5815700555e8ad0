"""Checkpoints written by each release still resume. A folder's files are never rewritten."""

import json
import shutil
import warnings
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import surefit
from surefit._execution.journal import _read_record
from surefit._pipeline import split

STORED = Path(__file__).with_name("format-1") / "checkpoints"
TABLE = STORED / "table.csv"

pytestmark = pytest.mark.filterwarnings("ignore:.*not seen in training")


def stored(name, tmp_path, source=STORED):
    """A copy of the folder, the call that wrote it, and what that call's model predicted."""
    folder = shutil.copytree(source / name, tmp_path / name)
    expected = json.loads((source / f"{name}.json").read_text(encoding="utf-8"))
    return folder, {**expected["options"], "checkpoint": folder}, expected["outputs"]


def records(folder):
    return {path.name: path.read_bytes() for path in folder.glob("trials/*.zip")}


def fit(options, table=TABLE):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        model = surefit.fit(table, **options)
    return model, " ".join(str(warning.message) for warning in caught)


def outputs(model, table=TABLE):
    return (model.predict_proba if model.classes else model.predict)(table)


def test_every_record_opens():
    paths = list(STORED.glob("*/trials/*.zip"))
    assert len(paths) > 10
    assert all(_read_record(path)[0].folds for path in paths)


@pytest.mark.parametrize("name", ["levels", "text", "booster", "kernel"])
def test_the_same_call_repeats_no_trial_and_predicts_as_it_did(name, tmp_path):
    folder, options, expected = stored(name, tmp_path)
    before = records(folder)
    for looks in (2, 3):
        model, warned = fit(options)
        assert "was begun with keep_rows=True" in warned
        assert records(folder) == before
        assert f"looked at {looks} times" in model.risk.claim
        np.testing.assert_allclose(outputs(model), expected, atol=1e-6)


@pytest.mark.parametrize("name", ["levels", "text", "booster", "kernel", "no_rows"])
def test_a_checkpoint_of_format_2_resumes_as_it_was(name, tmp_path):
    source = STORED.parent.with_name("format-2") / STORED.name
    folder, options, expected = stored(name, tmp_path, source)
    before, table = records(folder), source / TABLE.name
    model, warned = fit(options, table)
    assert before and records(folder) == before and "run again" not in warned
    np.testing.assert_allclose(outputs(model, table), expected, atol=1e-6)


def test_options_that_change_no_trial_may_be_added(tmp_path):
    folder, options, _ = stored("booster", tmp_path)
    before = records(folder)
    fit({**options, "bounds": (0, 20), "keep_rows": True})
    assert records(folder) == before


@pytest.mark.parametrize("name", ["levels", "text", "no_rows"])
def test_trials_that_pooled_nothing_never_enter_a_private_model(name, tmp_path):
    folder, options, _ = stored(name, tmp_path)
    before, options = records(folder), {**options, "keep_rows": False}
    model, warned = fit(options)
    assert "run again" in warned
    assert before.items() < (after := records(folder)).items()
    np.testing.assert_array_equal(outputs(model), outputs(fit({**options, "checkpoint": None})[0]))
    assert "run again" not in fit(options)[1]
    assert records(folder) == after


def test_trials_run_again_where_the_same_table_is_split_otherwise(tmp_path, monkeypatch):
    _, options, _ = stored("levels", tmp_path)
    set_aside = split.set_aside
    monkeypatch.setattr(split, "set_aside", lambda *given: set_aside(*given[:-1], 1))
    model, warned = fit(options)
    assert "run again" in warned
    afresh = fit({**options, "checkpoint": None, "keep_rows": True})[0]
    np.testing.assert_array_equal(outputs(model), outputs(afresh))


@pytest.mark.parametrize("changed", ["size", "target"])
def test_a_table_that_reads_otherwise_runs_again_and_loses_no_trial(changed, tmp_path):
    folder, options, expected = stored("booster", tmp_path)
    before, table = records(folder), pl.read_csv(TABLE)
    other = table.with_columns(pl.col(options.get(changed, changed)) / 100)
    model, warned = fit(options, other)
    assert "run again" in warned and before.items() < (after := records(folder)).items()
    afresh = fit({**options, "checkpoint": None, "keep_rows": True}, other)[0]
    np.testing.assert_array_equal(model.predict(other), afresh.predict(other))
    np.testing.assert_allclose(outputs(fit(options)[0]), expected, atol=1e-6)
    fit(options, table.with_columns(unused=pl.lit("a constant column")))
    assert records(folder) == after
