"""surefit fit"""

import time
from pathlib import Path
from typing import Any

import click

from surefit.cli.flags import given, json_flag, option_flags, show
from surefit.files import check_outputs
from surefit.options.groups import ComputeOptions, ProblemOptions, SearchOptions, ValidationOptions
from surefit.options.media import MediaOptions
from surefit.options.reading import ReadOptions


@click.command("fit")
@click.argument("data")
@click.option("--target", "-t", required=True, metavar="COL", help="The column to predict.")
@click.option(
    "--output", "-o", metavar="MODEL", help="The model file. Default: DATA's name, .surefit."
)
@click.option("--report", metavar="HTML", help="Also write the report.")
@json_flag
@option_flags(
    SearchOptions, ProblemOptions, ValidationOptions, ComputeOptions, ReadOptions, MediaOptions
)
def fit_command(
    data: str, target: str, output: str | None, report: str | None, as_json: bool, **flags: Any
) -> None:
    """Find the best predictor of a column that the time allows, test it, and save it.

    DATA is a table: delimited text, Excel, Parquet, Arrow, JSON Lines or ARFF; or - for standard
    input.
    """
    name = "model" if data == "-" else Path(data).name.lstrip(".").split(".")[0]
    fit_and_save(data, target, output or f"{name}.surefit", report, as_json, given(flags))


def fit_and_save(
    data: Any, target: str, output: str, report: str | None, as_json: bool, options: dict[str, Any]
) -> None:
    started = time.monotonic()
    check_outputs([output, report], [data, options.get("test")])
    from surefit.api.fitting import fit_since

    model = fit_since(started, data, target, {"progress": True, **options})
    try:
        model.save(output)
    finally:
        show(model, as_json)
    click.echo(f"\nSaved {output}", err=as_json)
    if report:
        model.report(report)
        click.echo(f"Saved {report}", err=as_json)
