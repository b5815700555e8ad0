"""Training an earlier model's recipe on another table."""

import time
from collections.abc import Mapping, Sequence
from typing import Any

from surefit._models.registry import AUTO, METHOD_NAMES
from surefit._options.groups import BLENDS
from surefit._pipeline.config import RunConfig, parse_config
from surefit._pipeline.protocol import run_protocol
from surefit._pipeline.targets import options_by_target
from surefit._record.run import Run
from surefit._record.unsaved import Unsaved
from surefit._search.recipe import ModelRecipe
from surefit._utils.errors import SurefitError, warn

# These describe the problem and the risk that is wanted. The rest were about that one run.
CARRIED_OVER = (
    *("metric", "beta", "quantile", "power", "threshold", "bounds", "monotone", "quantiles"),
    "exposure",
    *("group", "order_by", "weight", "gap", "level", "seed", "resample", "methods", "keep_rows"),
    *("missing", "decimal", "day_first", "date_format", "text_model", "image_model", "image_shape"),
    "export",
)
OF_THE_SEARCH = ("budget", "trials", "methods", "exclude", "strategy", "choose", "latency", "task")


def refit(
    earlier: Sequence[tuple[Run, Unsaved]], data: Any, options: Mapping[str, Any]
) -> list[tuple[Run, Unsaved]]:
    """`earlier` has a run for each target."""
    every = options_by_target(options, [run.target.name for run, _ in earlier])
    configs = {
        run.target.name: _config(run, unsaved, own)
        for (run, unsaved), own in zip(earlier, every, strict=True)
    }
    results = run_protocol(data, configs, time.monotonic())
    for (old, _), (new, _) in zip(earlier, results, strict=True):
        _warn_of_other_units(old, new)
    return results


def _warn_of_other_units(old: Run, new: Run) -> None:
    """Programs that send bare numbers, or read predictions, go on with the old unit."""
    before, after = (
        {c.name: c.spelling for c in run.columns if c.kind == "number"}
        | ({} if run.target.classes else {run.target.name: run.target.spelling})
        for run in (old, new)
    )
    for name, was in before.items():
        if (now := after.get(name)) is None:
            continue
        if was.unit and now.unit and was.unit != now.unit:
            warn(
                f'The old model held "{name}" in {was.unit}, and the new one holds it in '
                f"{now.unit}, as this table does. Bare numbers change their meaning; to keep it, "
                f"write the column in {was.unit}."
            )
        elif was.unit == now.unit == "%" and was.percent != now.percent:
            warn(f'The old model held 50% in "{name}" as 50, and the new one holds it as 0.5.')


def _config(run: Run, unsaved: Unsaved, options: Mapping[str, Any]) -> RunConfig:
    own_metric, estimators, again = unsaved.own_loss, unsaved.estimators, options.get("methods")
    if isinstance(again, Mapping) and all(hasattr(each, "fit") for each in again.values()):
        estimators, options = estimators | dict(again), {**options, "methods": None}
    for name in OF_THE_SEARCH:
        if options.get(name) is not None:
            raise SurefitError(f"refit keeps the model's recipe, so it takes no {name}. Use fit.")
    given = {name: value for name, value in options.items() if value is not None}
    earlier = _earlier_options(run)
    if run.framing.custom_metric:
        earlier["metric"] = own_metric
        if own_metric is None and "metric" not in given:
            raise SurefitError(
                f'The model was fitted for your function "{run.framing.metric}", which a model '
                "file does not hold. Give it again as metric."
            )
    members = tuple(entry for entry in run.search.entries if entry.weight > 0)
    merged: dict[str, Any] = earlier | given | {"trials": len(members)}
    named = merged.get("methods")
    # Under "auto" nobody asked for a method that holds rows.
    is_usual = not named or (not isinstance(named, str) and AUTO in named)
    keeps_rows = bool(merged.get("keep_rows") or not is_usual)
    if named:
        merged["methods"] = {each.method: _estimator(each.method, estimators) for each in members}
        merged["methods"] |= {AUTO: {}} if is_usual else {}
    columns = tuple(column.name for column in run.columns)
    return parse_config(merged, ModelRecipe(columns, members, keeps_rows))


def _estimator(method: str, estimators: Mapping[str, Any]) -> Any:
    if method not in METHOD_NAMES and method not in estimators:
        raise SurefitError(
            f'The model uses your estimator "{method}", which a model file does not hold. In '
            f'Python, give it again: methods={{"{method}": estimator}}.'
        )
    return {} if method in METHOD_NAMES else estimators[method]


def _earlier_options(run: Run) -> dict[str, Any]:
    given, framing, classes = run.provenance.options, run.framing, run.target.classes
    options = {name: given[name] for name in CARRIED_OVER if name in given}
    options["task"] = run.target.task
    options["choose"] = "ensemble" if run.search.choose in BLENDS else "best"
    options["protocol"] = "refit" if given.get("protocol") == "refit" else "holdout"
    options["types"] = {c.name: c.kind for c in run.columns if c.kind in ("category", "text")}
    if isinstance(given.get("test"), float):
        options["test"] = given["test"]
    if len(classes) == 2:
        options["positive"] = classes[framing.positive]
    if run.decision and run.tested_decision:
        options["threshold"] = run.decision.threshold
    if fair := run.fairness:
        asked = {"column": fair.column, "criterion": fair.criterion, "gap": fair.limit}
        options["fairness"] = asked | {"use_column": fair.use_column}
    if framing.costs is not None:
        rows = (dict(zip(classes, row, strict=True)) for row in framing.costs.tolist())
        options["costs"] = dict(zip(classes, rows, strict=True))
    if framing.priors is not None:
        options["priors"] = dict(zip(classes, framing.priors.tolist(), strict=True))
    return options
