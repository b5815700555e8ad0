"""The commands that score rows: predict, evaluate, certify and monitor."""

import sys
from typing import TYPE_CHECKING, Any

import click

from surefit._options.fields import build_groups
from surefit._options.groups import ReadOptions
from surefit.cli.flags import echo, given, json_flag, option_flags, output_flag, pick_flag, show

if TYPE_CHECKING:
    from surefit.stats._risk import Risk

LOSS_HAS_RISEN, DRIFT_ONLY = 3, 4

threshold_flag = click.option(
    "--threshold", metavar="P", type=float, help="Call a row positive from here up."
)


@click.command("predict")
@click.argument("model")
@click.argument("data")
@output_flag(
    metavar="FILE",
    help="A .csv, .tsv, .parquet or .xlsx file. Without it, CSV goes to standard output.",
)
@pick_flag
@click.option("--proba", is_flag=True, help="Add the probability of each class.")
@click.option("--interval", metavar="LEVEL", help="Add a prediction interval, such as 0.9.")
@threshold_flag
@click.option(
    "--reasons", metavar="N", type=click.IntRange(0), default=0, help="Add each row's main reasons."
)
@click.option("--keep", metavar="COLS", multiple=True, help="Columns to copy, such as an id.")
@click.option(
    "--allow-broken",
    is_flag=True,
    help="Go on although a column that matters is empty, or on another scale than in training.",
)
@option_flags(ReadOptions)
def predict_command(
    model: str,
    data: str,
    output: str | None,
    target: str | None,
    proba: bool,
    interval: str | None,
    threshold: float | None,
    reasons: int,
    keep: tuple[str, ...],
    allow_broken: bool,
    **flags: Any,
) -> None:
    """Predict each row of DATA ("-" for standard input) with a saved MODEL."""
    from surefit._api import prediction_table
    from surefit._api.loading import load_any, load_one, load_predictor
    from surefit._api.unsupervised_results import Unsupervised
    from surefit._io.database import database_file
    from surefit._io.writing import write_table
    from surefit._report.metric_words import threshold_caution
    from surefit._utils.files import check_outputs
    from surefit._utils.formatting import counted

    (reading,) = build_groups([ReadOptions], given(flags))
    file = None if output == "-" else output
    check_outputs([file], [model, database_file(data) or data])
    kept = prediction_table.kept_names(keep)
    moved = None if threshold is None else load_one(model, target).with_threshold(threshold)
    loaded = moved or (load_predictor if proba or interval or reasons else load_any)(model, target)
    if isinstance(loaded, Unsupervised):
        frames = prediction_table.unsupervised_frames(loaded, data, reading, kept)
    else:
        frames = prediction_table.prediction_frames(
            loaded, data, reading, kept, proba, interval, _is_text(output), allow_broken, reasons
        )
    if not file:
        frames = prediction_table.once_complete(frames)
        frames = map(prediction_table.for_terminal, frames) if sys.stdout.isatty() else frames
    rows = write_table(frames, output, as_written=kept)
    if moved and (caution := threshold_caution(moved._run)):
        echo(caution, err=True)
    if file:
        echo(f"Wrote {counted(rows, 'prediction')} to {output}", err=True)


def _is_text(output: str | None) -> bool:
    return not (output or "").lower().endswith((".parquet", ".pq", ".xlsx", ".jsonl", ".ndjson"))


@click.command("evaluate")
@click.argument("model_file", metavar="MODEL")
@click.argument("data")
@pick_flag
@click.option(
    "--by", metavar="COL", help="Give the risk for each value of this column, and the gaps."
)
@click.option("--against", metavar="MODEL", help="Give the paired difference from another model.")
@threshold_flag
@json_flag
@option_flags(ReadOptions)
def evaluate_command(
    model_file: str,
    data: str,
    target: str | None,
    by: str | None,
    against: str | None,
    threshold: float | None,
    as_json: bool,
    **flags: Any,
) -> None:
    """Measure a model on labelled rows that it never saw, or on its own table's test rows."""
    from surefit._api.loading import load_one, load_predictor
    from surefit._api.model import Model
    from surefit._record.json_views import risks_dict
    from surefit._report.summary import aligned, difference_lines

    is_plain = (by, against, threshold) == (None, None, None)
    model = (load_predictor if is_plain else load_one)(model_file, target)
    if not isinstance(model, Model):
        every = model.evaluate(data, **given(flags))
        texts = "\n\n".join(_risks_text(risks, name, data) for name, risks in every.items())
        show(
            {name: risks_dict(each) for name, each in every.items()} if as_json else texts, as_json
        )
        return
    if threshold is not None:
        model = model.with_threshold(threshold)
    if by is not None and against is not None:
        raise click.UsageError("Give --by or --against, not both.")
    if against is not None:
        difference = model.compare_with(load_one(against, target), data, **given(flags))
        lines = difference_lines(difference, model_file, against)
        show(difference if as_json else aligned(lines), as_json)
        return
    if by is not None:
        show(model.evaluate_by(data, by, **given(flags)), as_json)
        return
    risks = model.evaluate(data, **given(flags))
    show(risks_dict(risks) if as_json else _risks_text(risks, model.target, data), as_json)


def _risks_text(risks: dict[str, "Risk"], target: str, data: str) -> str:
    from surefit._io.sources import name_of
    from surefit._report.summary import aligned, risk_table

    first = next(iter(risks.values()))
    heading = f'{name_of(data)}: {first.rows:,} rows with a value of "{target}" were scored'
    return f"{heading}\n\n{aligned([*risk_table(risks), ('Claim', first.claim)])}"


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
@click.option("--beta", metavar="B", help="As in fit.")
@click.option("--quantile", metavar="P", help="As in fit.")
@click.option("--power", metavar="P", help="As in fit.")
@click.option("--versus", metavar="COLS", help="Another model's predictions: give the difference.")
@click.option("--classes", metavar="LABELS", help="In the order of the probability columns.")
@click.option("--positive", metavar="LABEL", help="The positive class. Default: as in fit.")
@threshold_flag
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
    from surefit._api.certify import certify_table
    from surefit._utils.formatting import format_figure
    from surefit.stats._metrics import get_metric
    from surefit.stats._planning import rows_needed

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


@click.command("monitor")
@click.argument("model_file", metavar="MODEL")
@click.argument("data")
@pick_flag
@click.option("--state", metavar="FILE", help="Carries the loss test from batch to batch.")
@json_flag
@option_flags(ReadOptions)
def monitor_command(
    model_file: str, data: str, target: str | None, state: str | None, as_json: bool, **flags: Any
) -> None:
    """Check new rows for drift and, if they have the target, for a rise in the loss.

    Exits with 3 if the loss has risen, with 4 if there is drift only, and with 0 if all is well.
    Labels must be complete for the period, since bad outcomes often become known first.
    """
    from surefit._api.loading import load_one

    found = load_one(model_file, target).monitor(data, state, **given(flags))
    show(found, as_json)
    if found.alarm:
        raise click.exceptions.Exit(LOSS_HAS_RISEN)
    if found.drifted or found.predictions.drifted:
        raise click.exceptions.Exit(DRIFT_ONLY)
