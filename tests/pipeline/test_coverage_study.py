"""A small seeded run of benchmarks/coverage.py."""

import importlib.util
from pathlib import Path

import numpy as np
import pytest

BENCHMARKS = Path(__file__).resolve().parents[2] / "benchmarks"
RUNS = 3


@pytest.fixture(scope="module")
def benchmark():
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(BENCHMARKS)
        # Under another name, since a package called coverage may be loaded.
        spec = importlib.util.spec_from_file_location("coverage_study", BENCHMARKS / "coverage.py")
        module = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(module)
    return module


@pytest.fixture(scope="module")
def records(benchmark):
    return [benchmark.run(line, seed) for line in benchmark.LINES for seed in range(RUNS)]


def check_width(records, name, scale=1.0):
    """So few fits cannot tell 88% from 95%. The width against the true standard error can."""
    ratios = [
        scale * (record["risks"][name][2] - record["risks"][name][1]) / (2 * 1.96 * error)
        for record in records
        if (error := record["standard_errors"].get(name))
    ]
    assert 0.97 < np.median(ratios) < 1.25


def test_intervals_from_fit_cover_on_every_kind_of_rows(benchmark, records, capsys):
    risks = [risk for record in records for risk in record["risks"].values()]
    # About 120 intervals from 36 fits. At a true 95%, they would seldom fall below this.
    assert benchmark.covered(risks)[0] >= 0.87
    assert np.median([(high - low) / truth for truth, low, high, _ in risks]) < 0.6
    benchmark.print_tables(records)
    printed = capsys.readouterr().out
    assert all(f"| {line} | {RUNS} |" in printed for line in benchmark.LINES)


@pytest.mark.parametrize("name", ["error", "log_loss"])
def test_exact_and_approximate_intervals_are_as_wide_as_chance_needs(records, name):
    check_width(records, name)


@pytest.mark.parametrize("name", ["error", "log_loss"])
def test_intervals_a_fifth_too_narrow_would_fail(records, name):
    with pytest.raises(AssertionError):
        check_width(records, name, scale=0.8)
