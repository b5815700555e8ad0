"""The command that writes a model as ONNX or SQL."""

import click

from surefit._utils.files import check_outputs


@click.command("export")
@click.argument("model_file", metavar="MODEL")
@click.option("-o", "--output", required=True, metavar="PATH", help="Ends in .onnx or .sql.")
@click.option("-t", "--target", metavar="NAME", help="Of several targets, only this one.")
@click.option(
    "--level",
    default=0.9,
    show_default=True,
    metavar="SHARE",
    help="For a regression, the share of rows whose truth lies from low to high.",
)
@click.option("--dialect", metavar="NAME", help="For SQL: duckdb (default), postgres or sqlite.")
@click.option("--table", metavar="NAME", help="For SQL: the table to read. The default is data.")
@click.option("--schema", metavar="NAME", help="For SQL: the schema that the table is in.")
@click.option("--keep", multiple=True, metavar="COLS", help="For SQL: columns to carry through.")
def export_command(
    model_file: str,
    output: str,
    target: str | None,
    level: float,
    dialect: str | None,
    table: str | None,
    schema: str | None,
    keep: tuple[str, ...],
) -> None:
    """Write a saved MODEL, from raw columns to predictions, as ONNX or as one SQL SELECT."""
    from surefit._api.loading import load_predictor
    from surefit._api.prediction_table import kept_names

    check_outputs([output], [model_file])
    load_predictor(model_file, target).export(
        output, level=level, dialect=dialect, table=table, schema=schema, keep=kept_names(keep)
    )
