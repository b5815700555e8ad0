"""The commands that describe: show, report, explain, inspect and methods."""

import textwrap
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from surefit._options.groups import InspectOptions, ReadOptions
from surefit._utils.errors import SurefitError
from surefit.cli.flags import (
    echo,
    given,
    json_flag,
    option_flags,
    output_flag,
    pick_flag,
    show,
    target_flag,
)

if TYPE_CHECKING:
    from surefit._api.model import Model
    from surefit._models.base import Method, Setting

MOST_CANDIDATES = 15
MOST_COEFFICIENTS = 40


@click.command("show")
@click.argument("model_file", metavar="MODEL")
@pick_flag
@click.option("--all", "everything", is_flag=True, help="List every candidate and coefficient.")
@click.option("--cutoffs", is_flag=True, help="Print only how each threshold would turn out.")
@json_flag
def show_command(
    model_file: str, target: str | None, everything: bool, cutoffs: bool, as_json: bool
) -> None:
    """Print a model's summary, risks and leaderboard, and any coefficients or rules."""
    from surefit._api.loading import load_any, load_one
    from surefit._api.model import Model
    from surefit._api.unsupervised_results import Unsupervised
    from surefit._report.summary import aligned, leaderboard_text, risk_table

    if cutoffs:
        from surefit._report.explanation_text import cutoffs_view

        show(cutoffs_view(load_one(model_file, target)._run), as_json)
        return
    show(model := load_any(model_file, target), as_json)
    if as_json or isinstance(model, Unsupervised):
        return
    if not isinstance(model, Model):
        echo("\nWith -t and a target, this shows all its risks and its leaderboard.")
        return
    echo(f"\n{aligned(risk_table(model.risks))}")
    echo(f"\n{leaderboard_text(model._run, None if everything else MOST_CANDIDATES)}")
    _show_structure(model, None if everything else MOST_COEFFICIENTS)


def _show_structure(model: "Model", most: int | None) -> None:
    from surefit._report.sections.coefficients import how_to_read
    from surefit._report.summary import WIDTH, coefficients_text

    if (coefficients := model.coefficients) is not None:
        echo(f"\n{coefficients_text(coefficients.to_dicts(), most)}")
        echo(textwrap.fill(f"{how_to_read(model._run)} {model.coefficients_note}", WIDTH))
    if rules := model.rules():
        echo(f"\n{rules}")


@click.command("report")
@click.argument("model_file", metavar="MODEL")
@output_flag(metavar="HTML", help="Default: the model's name, ending in .html.")
@pick_flag
@click.option("--data", metavar="DATA", help="Labelled rows to compute the explanations on.")
@click.option("--by", metavar="COL", help="With --data: the risk for each value of this column.")
@option_flags(ReadOptions)
def report_command(
    model_file: str,
    output: str | None,
    target: str | None,
    data: str | None,
    by: str | None,
    **flags: Any,
) -> None:
    """Write a model's report: one HTML file that works offline."""
    from surefit._api.loading import load_any, load_predictor
    from surefit._api.unsupervised_results import Unsupervised
    from surefit._utils.files import check_outputs

    model = (load_predictor if data or by else load_any)(model_file, target)
    output = output or str(Path(model_file).with_suffix(".html"))
    check_outputs([output], [model_file, data])
    if isinstance(model, Unsupervised):
        model.report(output)
    else:
        model._report(output, data, by, given(flags))
    echo(f"Wrote {output}", err=True)


@click.command("explain")
@click.argument("model_file", metavar="MODEL")
@click.argument("data", required=False)
@pick_flag
@click.option("--rows", metavar="N,N-M", help="The rows of DATA to explain, from 0, or 'all'.")
@click.option("--label", metavar="CLASS", help="The class to explain.")
@click.option("--importance", is_flag=True, help="Measure importance on DATA, which has labels.")
@click.option("--metric", metavar="NAME", help="The metric that importance is measured by.")
@click.option("--dependence", metavar="COL", help="The mean prediction at each value of a column.")
@click.option("--what-if", is_flag=True, help="Find changes to one row that alter its decision.")
@click.option("--fixed", metavar="COLS", help="Columns that --what-if must leave alone.")
@click.option(
    "--allow",
    metavar="JSON",
    help='The new values that --what-if may try: {column: "up", "down", [low, high] or levels}.',
)
@click.option(
    "--margin", type=float, metavar="P", help="How far --what-if must pass the threshold."
)
@click.option("--to", metavar="VALUE", help="The class or number that --what-if must reach.")
@json_flag
@option_flags(ReadOptions)
def explain_command(
    model_file: str,
    data: str | None,
    target: str | None,
    rows: str | None,
    label: str | None,
    importance: bool,
    metric: str | None,
    dependence: str | None,
    what_if: bool,
    fixed: str | None,
    allow: str | None,
    margin: float | None,
    to: str | None,
    as_json: bool,
    **flags: Any,
) -> None:
    """Show which columns matter: to the model, or with DATA, to its first ten rows' predictions."""
    if importance + what_if + (dependence is not None) > 1:
        raise SurefitError("Give only one of --importance, --dependence and --what-if.")
    if not what_if and (fixed, allow, margin, to) != (None,) * 4:
        raise SurefitError(
            "--fixed, --allow, --margin and --to go with --what-if. Add it, or leave them out."
        )
    by_row = data is not None and not importance and dependence is None
    if metric is not None and (by_row or dependence is not None):
        raise SurefitError("--metric goes with --importance. Add that, or leave it out.")
    if not by_row and (what_if or rows is not None or label is not None):
        raise SurefitError(
            "--rows, --label and --what-if explain rows of DATA. Give DATA, and neither "
            "--importance nor --dependence."
        )

    from surefit._api.loading import load_one
    from surefit._evaluation.given_rows import GivenRows
    from surefit._report import explanation_text

    run, reading = load_one(model_file, target)._run, given(flags)
    if dependence is not None:
        view = explanation_text.dependence_view(run, dependence, data, reading)
    elif not by_row:
        view = explanation_text.importance_view(run, data, metric, reading)
    elif what_if:
        table = GivenRows.read(run, data, reading)
        view = explanation_text.what_if_view(table, rows, fixed, allow, to, margin)
    else:
        view = explanation_text.rows_view(GivenRows.read(run, data, reading), rows, label)
    show(view, as_json)


@click.command("inspect")
@click.argument("data")
@target_flag(help="The column to predict: also look for leaks.")
@click.option("--report", metavar="HTML", help="Write a report, with a map of the rows.")
@json_flag
@option_flags(InspectOptions, ReadOptions)
def inspect_command(
    data: str, target: str | None, report: str | None, as_json: bool, **flags: Any
) -> None:
    """Describe a table's columns, and find what is suspect in it."""
    from surefit._api.inspect import inspect
    from surefit._utils.files import check_outputs

    check_outputs([report], [data])
    inspection = inspect(data, target, **given(flags))
    if report is not None:
        inspection.report(report)
    show(inspection, as_json)
    if report is not None:
        echo(f"Wrote {report}", err=True)


@click.command("methods")
@click.argument("name", required=False)
@json_flag
def methods_command(name: str | None, as_json: bool) -> None:
    """List the methods, or the settings of the one called NAME."""
    from surefit._models.registry import all_methods, get_method
    from surefit._report.summary import aligned

    described = [_describe(method) for method in ([get_method(name)] if name else all_methods())]
    if as_json:
        show(described, as_json)
        return
    echo(aligned([(method["name"], _overview(method)) for method in described]))
    if name and described[0]["settings"]:
        settings = described[0]["settings"].items()
        echo(f"\n{aligned([(key, _setting_text(setting)) for key, setting in settings])}")


def _describe(method: "Method") -> dict[str, Any]:
    return {
        "name": method.name,
        "summary": method.summary,
        "tasks": list(method.tasks),
        "extra": method.extra[0] if method.extra else None,
        "settings": {
            name: _setting(setting, is_path=name == method.path_setting)
            for name, setting in method.settings.items()
        },
    }


def _setting(setting: "Setting", is_path: bool) -> dict[str, Any]:
    return {
        "help": setting.help,
        "default": None if is_path else setting.default,
        "choices": list(getattr(setting, "values", ())) or None,
        "path": is_path,
    }


def _overview(method: dict[str, Any]) -> str:
    notes = [f"{' or '.join(method['tasks'])} only"] if len(method["tasks"]) < 3 else []
    notes += [f'needs the "{method["extra"]}" extra'] if method["extra"] else []
    return f"{method['summary']} ({'; '.join(notes)})" if notes else str(method["summary"])


def _setting_text(setting: dict[str, Any]) -> str:
    if setting["path"]:
        return f"{setting['help']} One fit scores many values."
    if setting["choices"]:
        return f"{setting['help']} Default first: {', '.join(map(str, setting['choices']))}."
    default = "set by the method" if setting["default"] is None else setting["default"]
    return f"{setting['help']} Default: {default}."
