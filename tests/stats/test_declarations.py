"""A metric is its own class and one line in the registry: nothing else has to know of it."""

import ast
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import surefit
from surefit.stats._metrics import METRICS
from surefit.stats._metrics.regression import NumberLoss
from surefit.stats._training_loss import TrainingLoss


class Shortfall(NumberLoss):
    name, label = "shortfall", "Shortfall charge"
    meaning = "four times dearer below the truth than above it"
    phrase = "was charged {} a row"
    aliases = ("neg_shortfall",)
    is_plain = True
    training_loss = TrainingLoss("quantile", 0.8)


def test_a_made_up_metric_goes_through_fit_summary_report_and_save(monkeypatch, tmp_path):
    monkeypatch.setitem(METRICS, "shortfall", Shortfall())
    x, noise = np.random.default_rng(0).normal(size=(2, 600))
    table = pl.DataFrame({"x": x, "y": 3 * x + noise})
    model = surefit.fit(table, "y", metric="neg_shortfall", methods=["linear"], trials=1, jobs=1)
    model.save(tmp_path / "model.surefit")
    loaded = surefit.load(tmp_path / "model.surefit")

    gaps = table["y"].to_numpy() - loaded.predict(table)
    tested = gaps[model.test_rows]
    assert loaded.risk.metric == "shortfall"
    assert loaded.risk.estimate == pytest.approx(np.maximum(0.8 * tested, -0.2 * tested).mean())
    assert np.mean(gaps < 0) == pytest.approx(0.8, abs=0.04)
    assert "Shortfall charge" in str(loaded)
    loaded.report(tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert "the model was charged 0." in page
    assert Shortfall.meaning in page


def test_no_code_compares_anything_with_a_metrics_name():
    def is_of_a_metric(node):
        return ast.unparse(node).endswith(("metric", "metric.name"))

    def holds_a_name(node):
        return any(isinstance(n, ast.Constant) and n.value in METRICS for n in ast.walk(node))

    found = [
        f"{path.name}: {ast.unparse(node)}"
        for path in Path(surefit.__file__).parent.rglob("*.py")
        if "metric" in (source := path.read_text(encoding="utf-8"))
        for node in ast.walk(ast.parse(source))
        if isinstance(node, ast.Compare) and is_of_a_metric(node.left) and holds_a_name(node)
    ]
    assert found == []
