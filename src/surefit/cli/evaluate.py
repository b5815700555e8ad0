"""surefit evaluate"""

from typing import Any

import click

from surefit.cli.flags import given, json_flag, option_flags, show
from surefit.options.reading import ReadOptions


@click.command("evaluate")
@click.argument("model_file", metavar="MODEL")
@click.argument("data")
@click.option(
    "--by", metavar="COL", help="Give the risk for each value of this column, and the gaps."
)
@json_flag
@option_flags(ReadOptions)
def evaluate_command(
    model_file: str, data: str, by: str | None, as_json: bool, **flags: Any
) -> None:
    """Measure a model on labelled rows that it never saw, or on its own table's test rows."""
    from surefit.api.model import load
    from surefit.record.views import risks_dict
    from surefit.report.summary import aligned, risk_table

    model = load(model_file)
    if by is not None:
        show(model.evaluate_by(data, by, **given(flags)), as_json)
        return
    risks = model.evaluate(data, **given(flags))
    if as_json:
        show(risks_dict(risks), as_json)
        return
    first = next(iter(risks.values()))
    click.echo(f'{data}: {first.rows:,} rows with a value of "{model.target}" were scored\n')
    click.echo(
        aligned(
            [
                *risk_table(risks),
                ("Claim", first.claim),
            ]
        )
    )
