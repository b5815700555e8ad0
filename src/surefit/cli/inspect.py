"""surefit inspect"""

from typing import Any

import click

from surefit.cli.flags import given, json_flag, option_flags, show
from surefit.options.inspecting import InspectOptions
from surefit.options.reading import ReadOptions


@click.command("inspect")
@click.argument("data")
@click.option("--target", metavar="COL", help="The column to predict: also look for leaks.")
@click.option("--report", metavar="HTML", help="Write a report, with a map of the rows.")
@json_flag
@option_flags(InspectOptions, ReadOptions)
def inspect_command(
    data: str, target: str | None, report: str | None, as_json: bool, **flags: Any
) -> None:
    """Describe a table's columns, and find what is suspect in it."""
    from surefit.api.inspection import inspect
    from surefit.files import check_outputs

    check_outputs([report], [data])
    inspection = inspect(data, target, **given(flags))
    if report is not None:
        inspection.report(report)
    show(inspection, as_json)
    if report is not None:
        click.echo(f"Wrote {report}", err=True)
