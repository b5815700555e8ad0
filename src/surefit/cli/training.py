"""The commands that train: fit, refit, update, demo, compare and diagnose."""

import tempfile
import time
from pathlib import Path
from typing import Any

import click

from surefit._options.groups import (
    ComputeOptions,
    MediaOptions,
    ProblemOptions,
    ReadOptions,
    SearchOptions,
    ValidationOptions,
)
from surefit._utils.files import check_outputs
from surefit.cli.flags import echo, given, json_flag, option_flags, output_flag, show, target_flag

# A count, not a clock, so that a slow machine gets the same model.
TRIALS = 5
_OWN_HELP = ("methods", "trials", "budget", "test", "folds", "repeats")
_LEFT_OUT = ("protocol", "checkpoint", "fairness", "repeats", "threshold", "test", "progress")


@click.command("fit")
@click.argument("data")
@target_flag(required=True, multiple=True, help="The column to predict. Repeat it for several.")
@output_flag(metavar="MODEL", help="The model file. Default: DATA's name, .surefit.")
@click.option("--report", metavar="HTML", help="Also write the report.")
@json_flag
@option_flags(
    SearchOptions, ProblemOptions, ValidationOptions, ComputeOptions, ReadOptions, MediaOptions
)
def fit_command(
    data: str,
    target: tuple[str, ...],
    output: str | None,
    report: str | None,
    as_json: bool,
    **flags: Any,
) -> None:
    """Find the best predictor of a column that the time allows, test it, and save it.

    DATA is a table: delimited text, Excel, Parquet, Arrow, JSON Lines or ARFF; a folder or glob
    of such files; a database's URL, with --table or --query; or - for standard input.
    """
    is_named = data not in ("-", ".") and "://" not in data and "*" not in data
    name = Path(data).name.lstrip(".").split(".")[0] if is_named else "model"
    targets = list(dict.fromkeys(target)) if len(target) > 1 else target[0]
    fit_and_save(data, targets, output or f"{name}.surefit", report, as_json, given(flags))


def fit_and_save(
    data: Any,
    target: str | list[str],
    output: str,
    report: str | None,
    as_json: bool,
    options: dict[str, Any],
) -> None:
    started = time.monotonic()
    check_outputs([output, report], [data, options.get("test")])
    from surefit._api.fit import fit_since

    model = fit_since(started, data, target, {"progress": True, **options})
    save_and_show(model, output, report, as_json)


@click.command("refit")
@click.argument("model_file", metavar="MODEL")
@click.argument("data")
@output_flag(metavar="NEW", help="The new file. Default: MODEL-refit.surefit.")
@click.option("--report", metavar="HTML", help="Also write the report.")
@json_flag
@option_flags(ProblemOptions, ValidationOptions, ComputeOptions, ReadOptions, without=("task",))
def refit_command(
    model_file: str, data: str, output: str | None, report: str | None, as_json: bool, **flags: Any
) -> None:
    """Train a model's members again on DATA, with the same settings and weights, and test it."""
    output = output or f"{Path(model_file).stem}-refit.surefit"
    check_outputs([output, report], [model_file, data, flags["test"]])
    from surefit._api.loading import load_predictor

    model = load_predictor(model_file).refit(data, **{"progress": True, **given(flags)})
    save_and_show(model, output, report, as_json)


@click.command("update")
@click.argument("model_file", metavar="MODEL")
@click.argument("data")
@output_flag(metavar="NEW", help="The new file. Default: MODEL-updated.surefit.")
@click.option("--report", metavar="HTML", help="Also write the report.")
@click.option("--allow-broken", is_flag=True, help="Go on if a column is empty or off its scale.")
@json_flag
@option_flags(ReadOptions)
def update_command(
    model_file: str,
    data: str,
    output: str | None,
    report: str | None,
    allow_broken: bool,
    as_json: bool,
    **flags: Any,
) -> None:
    """Score the labelled rows of DATA, then learn from them. The risk is the running figure."""
    output = output or f"{Path(model_file).stem}-updated.surefit"
    check_outputs([output, report], [model_file, data])
    from surefit._api.loading import load_predictor

    model = load_predictor(model_file).update(data, allow_broken=allow_broken, **given(flags))
    save_and_show(model, output, report, as_json)


def save_and_show(model: Any, output: str | None, report: str | None, as_json: bool) -> None:
    try:
        # Before printing, which ends the command if the output is full or closed.
        if output:
            model.save(output)
        if report:
            model.report(report)
    finally:
        show(model, as_json)
    if output:
        echo(f"\nSaved {output}", err=as_json)
    if report:
        echo(f"Saved {report}", err=as_json)


def write_tumours(path: Path) -> None:
    """The Wisconsin breast cancer data (Wolberg, Street and Mangasarian), from scikit-learn."""
    import polars as pl
    from sklearn.datasets import load_breast_cancer

    data = load_breast_cancer()
    names = [name.replace(" ", "_") for name in data.feature_names]
    diagnosis = pl.Series("diagnosis", data.target_names[data.target])
    pl.DataFrame(data.data, schema=names).with_columns(diagnosis).write_csv(path)


@click.command("demo")
@json_flag
def demo_command(as_json: bool) -> None:
    """Tell malignant from benign tumours in real data that comes with scikit-learn.

    Writes demo.surefit and demo.html in the current folder.
    """
    with tempfile.TemporaryDirectory() as folder:
        write_tumours(data := Path(folder, "tumours.csv"))
        fit_and_save(data, "diagnosis", "demo.surefit", "demo.html", as_json, {"trials": TRIALS})


@click.command("compare")
@click.argument("data")
@target_flag(required=True)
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
    without=(*_OWN_HELP, "protocol", "checkpoint", "fairness"),
)
def compare_command(
    data: str, target: str, methods: str, report: str | None, as_json: bool, **flags: Any
) -> None:
    """Cross-validate methods on shared folds, and say which could be the best."""
    from surefit._api.compare import compare

    check_outputs([report], [data])
    comparison = compare(methods, data, target, **given(flags))
    show(comparison, as_json)
    if report:
        comparison.report(report)
        echo(f"Saved {report}", err=as_json)


@click.command("diagnose")
@click.argument("data")
@target_flag(required=True)
@click.option(
    "--method",
    default="lightgbm",
    metavar="NAME|JSON",
    help="A name, or {name: {setting: value}}. Default: lightgbm.",
)
@click.option("--test", metavar="SHARE", help="Leave unseen the rows that fit would test on.")
@click.option("--report", metavar="HTML", help="Also write a report, with curves and regions.")
@json_flag
@option_flags(
    ProblemOptions, ValidationOptions, ComputeOptions, ReadOptions, MediaOptions, without=_LEFT_OUT
)
def diagnose_command(
    data: str, target: str, method: str, report: str | None, as_json: bool, **flags: Any
) -> None:
    """Show whether more rows would help a method, and whether it fits too much or too little."""
    from surefit._api.diagnose import diagnose

    check_outputs([report], [data])
    show(diagnosis := diagnose(data, target, method, **given(flags)), as_json)
    if report:
        diagnosis.report(report)
        echo(f"Saved {report}", err=as_json)
