"""surefit certify"""

from typing import Any

import click

from surefit.cli.flags import given, json_flag, option_flags, show
from surefit.options.reading import ReadOptions


@click.command("certify")
@click.argument("data")
@click.option("--truth", required=True, metavar="COL", help="The true labels or numbers.")
@click.option(
    "--prediction",
    required=True,
    metavar="COLS",
    help="Numbers, labels, the positive class's probability, or one probability column per class.",
)
@click.option(
    "--metric",
    required=True,
    metavar="NAME",
    help="As in fit; or sensitivity, specificity, precision or npv.",
)
@click.option("--versus", metavar="COLS", help="Another model's predictions: give the difference.")
@click.option("--classes", metavar="LABELS", help="In the order of the probability columns.")
@click.option("--positive", metavar="LABEL", help="The positive class. Default: as in fit.")
@click.option("--threshold", metavar="P", type=float, help="Call a row positive from here up.")
@click.option("--costs", metavar="JSON", help="As in fit.")
@click.option("--priors", metavar="JSON", help="{label: share} where the model will be used.")
@click.option("--group", metavar="COL", help="Rows that share its value belong together.")
@click.option("--order-by", metavar="COL", help="Time, where neighbouring rows may be alike.")
@click.option("--weight", metavar="COL", help="The relative importance of each row.")
@click.option("--level", metavar="P", type=float, help="The interval's level. Default: 0.95.")
@click.option("--width", metavar="W", type=float, help="Also say how many rows this width needs.")
@json_flag
@option_flags(ReadOptions)
def certify_command(data: str, as_json: bool, width: float | None, **flags: Any) -> None:
    """Give an interval for the risk of any tool's predictions.

    DATA holds the truth and the predictions, for rows that played no part in training or choosing
    the model.
    """
    from surefit.api.certification import certify_table
    from surefit.stats.metrics import get_metric
    from surefit.stats.planning import rows_needed
    from surefit.stats.risk import format_figure

    risk = certify_table(data, given(flags))
    result, text = risk.to_dict(), str(risk)
    if risk.bound is not None:
        bound = format_figure(risk.bound, get_metric(risk.metric).is_share, risk.high - risk.low)
        side = "least" if risk.higher_is_better else "most"
        text += f"\nOne-sided, at the same level: at {side} {bound}."
    if width is not None:
        result["rows_needed"] = rows = rows_needed(width, risk, level=risk.level)
        text += f"\nAn interval {width:g} wide would need about {rows:,} such rows."
    show(result if as_json else text, as_json)
