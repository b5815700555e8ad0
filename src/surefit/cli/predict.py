"""surefit predict"""

from typing import Any

import click

from surefit.cli.flags import given, option_flags
from surefit.options.fields import build_groups
from surefit.options.reading import ReadOptions


@click.command("predict")
@click.argument("model")
@click.argument("data")
@click.option(
    "-o",
    "--output",
    metavar="FILE",
    help="A .csv, .tsv, .parquet or .xlsx file. Without it, CSV goes to standard output.",
)
@click.option("--proba", is_flag=True, help="Add the probability of each class.")
@click.option("--interval", metavar="LEVEL", help="Add a prediction interval, such as 0.9.")
@click.option("--keep", metavar="COLS", multiple=True, help="Columns to copy, such as an id.")
@click.option(
    "--allow-broken",
    is_flag=True,
    help="Go on although a column that matters is empty, or on another scale than in training.",
)
@option_flags(ReadOptions)
def predict_command(
    model: str,
    data: str,
    output: str | None,
    proba: bool,
    interval: str | None,
    keep: tuple[str, ...],
    allow_broken: bool,
    **flags: Any,
) -> None:
    """Predict each row of DATA ("-" for standard input) with a saved MODEL."""
    from surefit.api.model import load
    from surefit.api.predicting import kept_names, once_complete, prediction_frames
    from surefit.files import check_outputs
    from surefit.phrasing import counted
    from surefit.tables.writing import write_table

    (reading,) = build_groups([ReadOptions], given(flags))
    file = None if output == "-" else output
    check_outputs([file], [model, data])
    kept = kept_names(keep)
    frames = prediction_frames(
        load(model), data, reading, kept, proba, interval, _is_text(output), allow_broken
    )
    rows = write_table(frames if file else once_complete(frames), output, as_written=kept)
    if file:
        click.echo(f"Wrote {counted(rows, 'prediction')} to {output}", err=True)


def _is_text(output: str | None) -> bool:
    return not (output or "").lower().endswith((".parquet", ".pq", ".xlsx", ".jsonl", ".ndjson"))
