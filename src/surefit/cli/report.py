"""surefit report"""

from pathlib import Path
from typing import Any

import click

from surefit.cli.flags import given, option_flags
from surefit.options.reading import ReadOptions


@click.command("report")
@click.argument("model_file", metavar="MODEL")
@click.option("-o", "--output", metavar="HTML", help="Default: the model's name, ending in .html.")
@click.option("--data", metavar="DATA", help="Labelled rows to compute the explanations on.")
@click.option("--by", metavar="COL", help="With --data: the risk for each value of this column.")
@option_flags(ReadOptions)
def report_command(
    model_file: str, output: str | None, data: str | None, by: str | None, **flags: Any
) -> None:
    """Write a model's report: one HTML file that works offline."""
    from surefit.api.reporting import report_model
    from surefit.files import check_outputs
    from surefit.record.file import read_model

    run = read_model(model_file)
    output = output or str(Path(model_file).with_suffix(".html"))
    check_outputs([output], [model_file, data])
    report_model(run, output, data, by, given(flags))
    click.echo(f"Wrote {output}", err=True)
