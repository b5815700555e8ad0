"""surefit show"""

from typing import TYPE_CHECKING

import click

from surefit.cli.flags import json_flag, show

if TYPE_CHECKING:
    from surefit.api.model import Model

MOST_CANDIDATES = 15
MOST_COEFFICIENTS = 40


@click.command("show")
@click.argument("model_file", metavar="MODEL")
@click.option("--all", "everything", is_flag=True, help="List every candidate and coefficient.")
@json_flag
def show_command(model_file: str, everything: bool, as_json: bool) -> None:
    """Print a model's summary, risks and leaderboard, and any coefficients or rules."""
    from surefit.api.model import load
    from surefit.report.listings import leaderboard_text
    from surefit.report.summary import aligned, risk_table

    model = load(model_file)
    show(model, as_json)
    if as_json:
        return
    click.echo(f"\n{aligned(risk_table(model.risks))}")
    click.echo(f"\n{leaderboard_text(model._run, None if everything else MOST_CANDIDATES)}")
    _show_structure(model, None if everything else MOST_COEFFICIENTS)


def _show_structure(model: "Model", most: int | None) -> None:
    from surefit.report.listings import coefficients_text
    from surefit.report.sections.coefficients import how_to_read

    if (coefficients := model.coefficients) is not None:
        click.echo(f"\n{coefficients_text(coefficients.to_dicts(), most)}")
        click.echo(how_to_read(model._run))
    if rules := model.rules():
        click.echo(f"\n{rules}")
