"""surefit monitor"""

from typing import Any

import click

from surefit.cli.flags import given, json_flag, option_flags, show
from surefit.options.reading import ReadOptions

LOSS_HAS_RISEN, DRIFT_ONLY = 3, 4


@click.command("monitor")
@click.argument("model_file", metavar="MODEL")
@click.argument("data")
@click.option("--state", metavar="FILE", help="Carries the loss test from batch to batch.")
@json_flag
@option_flags(ReadOptions)
def monitor_command(
    model_file: str, data: str, state: str | None, as_json: bool, **flags: Any
) -> None:
    """Check new rows for drift and, if they have the target, for a rise in the loss.

    Exits with 3 if the loss has risen, with 4 if there is drift only, and with 0 if all is well.
    Labels must be complete for the period, since bad outcomes often become known first.
    """
    from surefit.api.model import load

    found = load(model_file).monitor(data, state, **given(flags))
    show(found, as_json)
    if found.alarm:
        raise click.exceptions.Exit(LOSS_HAS_RISEN)
    if found.drifted or found.predictions.drifted:
        raise click.exceptions.Exit(DRIFT_ONLY)
