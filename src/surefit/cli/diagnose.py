"""surefit diagnose"""

from typing import Any

import click

from surefit.cli.flags import given, json_flag, option_flags, show
from surefit.options.groups import ComputeOptions, ProblemOptions, ValidationOptions
from surefit.options.media import MediaOptions
from surefit.options.reading import ReadOptions

_LEFT_OUT = ("protocol", "checkpoint", "repeats", "threshold", "test", "progress")


@click.command("diagnose")
@click.argument("data")
@click.option("--target", "-t", required=True, metavar="COL", help="The column to predict.")
@click.option(
    "--method",
    default="lightgbm",
    metavar="NAME|JSON",
    help="A name, or {name: {setting: value}}. Default: lightgbm.",
)
@click.option("--test", metavar="SHARE", help="Leave unseen the rows that fit would test on.")
@json_flag
@option_flags(
    ProblemOptions, ValidationOptions, ComputeOptions, ReadOptions, MediaOptions, without=_LEFT_OUT
)
def diagnose_command(data: str, target: str, method: str, as_json: bool, **flags: Any) -> None:
    """Show whether more rows would help a method, and whether it fits too much or too little."""
    from surefit.api.diagnostics import diagnose

    show(diagnose(data, target, method, **given(flags)), as_json)
