"""A small seeded run of benchmarks/coverage.py."""

import importlib.util
from pathlib import Path

import numpy as np
import pytest

BENCHMARKS = Path(__file__).resolve().parents[2] / "benchmarks"
RUNS = 3


@pytest.fixture
def study(monkeypatch):
    monkeypatch.syspath_prepend(BENCHMARKS)
    # Under another name, since a package called coverage may be loaded.
    spec = importlib.util.spec_from_file_location("coverage_study", BENCHMARKS / "coverage.py")
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def test_intervals_from_fit_cover_on_every_kind_of_rows(study, capsys):
    records = [study.run(line, seed) for line in study.LINES for seed in range(RUNS)]
    risks = [risk for record in records for risk in record["risks"].values()]
    # About 110 intervals from 36 fits. At a true 95%, they would seldom fall below this.
    assert study.covered(risks)[0] >= 0.87
    assert np.median([(high - low) / truth for truth, low, high, _ in risks]) < 0.6
    study.print_tables(records)
    printed = capsys.readouterr().out
    assert all(f"| {line} | {RUNS} |" in printed for line in study.LINES)
