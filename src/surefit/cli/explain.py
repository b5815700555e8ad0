"""surefit explain"""

from typing import Any

import click

from surefit.cli.flags import given, json_flag, option_flags, show
from surefit.errors import SurefitError
from surefit.options.reading import ReadOptions


@click.command("explain")
@click.argument("model_file", metavar="MODEL")
@click.argument("data", required=False)
@click.option("--rows", metavar="N,N-M", help="The rows of DATA to explain, from 0, or 'all'.")
@click.option("--label", metavar="CLASS", help="The class to explain.")
@click.option("--importance", is_flag=True, help="Measure importance on DATA, which has labels.")
@click.option("--dependence", metavar="COL", help="The mean prediction at each value of a column.")
@click.option("--what-if", is_flag=True, help="Find changes to one row that alter its decision.")
@click.option("--fixed", metavar="COLS", help="Columns that --what-if must leave alone.")
@click.option("--to", metavar="VALUE", help="The class or number that --what-if must reach.")
@json_flag
@option_flags(ReadOptions)
def explain_command(
    model_file: str,
    data: str | None,
    rows: str | None,
    label: str | None,
    importance: bool,
    dependence: str | None,
    what_if: bool,
    fixed: str | None,
    to: str | None,
    as_json: bool,
    **flags: Any,
) -> None:
    """Show which columns matter: to the model, or with DATA, to its first ten rows' predictions."""
    if importance + what_if + (dependence is not None) > 1:
        raise SurefitError("Give only one of --importance, --dependence and --what-if.")
    if not what_if and (fixed is not None or to is not None):
        raise SurefitError("--fixed and --to go with --what-if. Add it, or leave them out.")
    by_row = data is not None and not importance and dependence is None
    if not by_row and (what_if or rows is not None or label is not None):
        raise SurefitError(
            "--rows, --label and --what-if explain rows of DATA. Give DATA, and neither "
            "--importance nor --dependence."
        )

    from surefit.api import explanation_views as views
    from surefit.api.given_rows import GivenRows
    from surefit.record.file import read_model

    run, reading = read_model(model_file), given(flags)
    if dependence is not None:
        view = views.dependence_view(run, dependence, data, reading)
    elif not by_row:
        view = views.importance_view(run, data, reading)
    elif what_if:
        view = views.what_if_view(GivenRows.read(run, data, reading), rows, fixed, to)
    else:
        view = views.rows_view(GivenRows.read(run, data, reading), rows, label)
    show(view, as_json)
