"""surefit demo"""

import tempfile
from pathlib import Path

import click

from surefit.cli.fit import fit_and_save
from surefit.cli.flags import json_flag

# A count, not a clock, so that a slow machine gets the same model.
TRIALS = 5


def write_tumours(path: Path) -> None:
    """The Wisconsin breast cancer data (Wolberg, Street and Mangasarian), from scikit-learn."""
    import polars as pl
    from sklearn.datasets import load_breast_cancer

    data = load_breast_cancer()
    names = [name.replace(" ", "_") for name in data.feature_names]
    diagnosis = pl.Series("diagnosis", data.target_names[data.target])
    pl.DataFrame(data.data, schema=names).with_columns(diagnosis).write_csv(path)


@click.command("demo")
@json_flag
def demo_command(as_json: bool) -> None:
    """Tell malignant from benign tumours in real data that comes with scikit-learn.

    Writes demo.surefit and demo.html in the current folder.
    """
    with tempfile.TemporaryDirectory() as folder:
        write_tumours(data := Path(folder, "tumours.csv"))
        fit_and_save(data, "diagnosis", "demo.surefit", "demo.html", as_json, {"trials": TRIALS})
