import runpy
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from matplotlib.image import imread

from surefit._models.registry import all_methods

EXAMPLES = Path(__file__).resolve().parents[1] / "examples"


def example(name):
    return runpy.run_path(str(EXAMPLES / f"{name}.py"))


@pytest.fixture
def table(tmp_path):
    a, b, noise = np.random.default_rng(0).normal(size=(3, 60))
    kind = np.array(["x", "y", "z"])[np.digitize(a + b, [-0.5, 0.5])]
    frame = pl.DataFrame({"a": a, "b": b, "curve": a**2 + 0.1 * noise, "kind": kind})
    frame.write_csv(tmp_path / "table.csv")
    return str(tmp_path / "table.csv")


def test_the_polynomial_example_finds_that_a_line_is_not_enough(table, tmp_path, capsys):
    picture = tmp_path / "degree.png"
    flags = ["--x", "a", "--target", "curve", "--degree", "2", "-o", str(picture)]
    example("polynomial_degree")["main"]([table, *flags])
    (best,) = [line for line in capsys.readouterr().out.splitlines() if "best" in line]
    assert best.split()[0] == "2"
    assert imread(picture).std() > 0.05


def test_the_regions_example_leaves_out_what_cannot_apply(table, tmp_path, capsys):
    flags = ["--methods", "lda,probit", "--points", "2", "--resolution", "10", "-o", str(tmp_path)]
    example("decision_regions")["main"]([table, "--target", "kind", *flags])
    assert 'Left out: The method "probit"' in capsys.readouterr().out
    assert all(
        imread(tmp_path / f"{name}.png").std() > 0.05 for name in ("classifiers", "neighbours")
    )


def test_the_regions_example_names_every_classifier_of_two_columns():
    classifiers = {method.name for method in all_methods() if "binary" in method.tasks}
    named = set(example("decision_regions")["CLASSIFIERS"].split(","))
    assert named == classifiers - {"baseline", "convnet"}


def test_a_wrong_column_gets_a_message(table, capsys):
    with pytest.raises(SystemExit):
        example("polynomial_degree")["main"]([table, "--x", "kind", "--target", "curve"])
    assert "number columns" in capsys.readouterr().err
