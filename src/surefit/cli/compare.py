"""surefit compare"""

from typing import Any

import click

from surefit.cli.flags import given, json_flag, option_flags, show
from surefit.options.groups import ComputeOptions, ProblemOptions, SearchOptions, ValidationOptions
from surefit.options.media import MediaOptions
from surefit.options.reading import ReadOptions

_OWN_HELP = ("methods", "trials", "budget", "test", "folds", "repeats")


@click.command("compare")
@click.argument("data")
@click.option("--target", "-t", required=True, metavar="COL", help="The column to predict.")
@click.option(
    "--methods",
    required=True,
    metavar="NAMES|JSON",
    help='Names, with "auto" for the whole search; or {name: {setting: value or list}}.',
)
@click.option("--folds", metavar="N|loo", help="Shared folds. Default: 5.")
@click.option("--repeats", metavar="N", help="Rounds of cross-validation. Default: 1.")
@click.option("--trials", metavar="N", help="Settings that each method tries in each fold.")
@click.option("--budget", metavar="TIME", help="Time for all to share in searching their settings.")
@click.option("--test", metavar="SHARE", help="Leave unseen the rows that fit would test on.")
@click.option("--report", metavar="HTML", help="Also write a report.")
@json_flag
@option_flags(
    ProblemOptions,
    ValidationOptions,
    SearchOptions,
    ComputeOptions,
    ReadOptions,
    MediaOptions,
    without=(*_OWN_HELP, "protocol", "checkpoint"),
)
def compare_command(
    data: str, target: str, methods: str, report: str | None, as_json: bool, **flags: Any
) -> None:
    """Cross-validate methods on shared folds, and say which could be the best."""
    from surefit.api.comparison import compare
    from surefit.files import check_outputs

    check_outputs([report], [data])
    comparison = compare(methods, data, target, **given(flags))
    show(comparison, as_json)
    if report:
        comparison.report(report)
        click.echo(f"Saved {report}", err=as_json)
