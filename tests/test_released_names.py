"""Every public name of the last release is still there: members, parameters, flags and keys.

To record a release's names, run this file with that release installed.
"""

import inspect
import json
import warnings
from pathlib import Path

import click
import numpy as np
import polars as pl
from click.testing import CliRunner

import surefit
from surefit.cli.main import main

RECORD = Path(__file__).with_name("released_names.json")


def members(thing):
    """Of a class, less those that it inherits from other libraries."""
    own = [each for each in thing.__mro__ if each.__module__.startswith("surefit")]
    names = {name for each in own for name in (*vars(each), *inspect.get_annotations(each))}
    return [name for name in names if not name.startswith("_") and not name.endswith("_request")]


def python_names():
    for module in (surefit, surefit.stats, surefit.estimators, surefit.plot):
        yield module.__name__, module.__all__
        for name in module.__all__:
            thing, path = getattr(module, name), f"{module.__name__}.{name}"
            if inspect.isclass(thing) and not issubclass(thing, Exception):
                yield path, members(thing)
            # A model comes from `fit` or `load`, so its constructor is not public.
            if callable(thing) and name not in ("Model", "SurefitError", "SurefitWarning"):
                yield f"{path}()", inspect.signature(thing).parameters
    for name, method in inspect.getmembers(surefit.Model, inspect.isfunction):
        if not name.startswith("_"):
            yield f"surefit.Model.{name}()", inspect.signature(method).parameters


def command_names():
    context = click.Context(main)
    for name in main.list_commands(context):
        parameters = main.get_command(context, name).params
        words = [word for each in parameters for word in (*each.opts, *each.secondary_opts)]
        yield f"surefit {name}", [word for word in words if word.startswith("-")]
    methods = json.loads(CliRunner().invoke(main, ["methods", "--json"]).stdout)
    yield "surefit methods --json", methods[0]
    for method in methods:
        settings = method["settings"]
        values = [f"{name}={v}" for name, each in settings.items() for v in each["choices"] or ()]
        yield f"method {method['name']}", [*settings, *values]


def keys(value, path=""):
    """The path of every key, however deep it lies."""
    if isinstance(value, list):
        return {key for each in value for key in keys(each, path)}
    if not isinstance(value, dict):
        return set()
    inner = {key for name, each in value.items() for key in keys(each, f"{path}{name}.")}
    return inner | {f"{path}{name}" for name in value}


def result_names():
    x, z, noise = np.random.default_rng(0).normal(size=(3, 500))
    rows = pl.DataFrame({"x": x, "side": np.where(z > 0, "left", "right"), "y": x + noise > 0})
    table, new = rows[:200], rows[200:]
    model = surefit.fit(table, "y", methods=["linear"], trials=1, jobs=1)
    results = {
        "fit": model,
        "risk": model.risk,
        "monitor": model.monitor(new),
        "evaluate_by": model.evaluate_by(new, "side"),
        "inspect": surefit.inspect(table, "y"),
        "compare": surefit.compare(["lda", "baseline"], table, "y", folds=2, jobs=1),
        "diagnose": surefit.diagnose(table, "y", "lda", folds=2, jobs=1),
    }
    # Which libraries are among the versions depends on the extras that are installed.
    for name, result in results.items():
        attributes = [each for each in vars(result) if not each.startswith("_")]
        yield f"result of {name}", {*members(type(result)), *attributes}
        yield f"JSON of {name}", [k for k in keys(result.to_dict()) if "versions." not in k]
    frames = {
        "leaderboard": model.leaderboard,
        "coefficients": model.coefficients,
        "importance": model.importance(),
        "partial_dependence": model.partial_dependence("x"),
        "explain": model.explain(new[0]),
        "approximate": model.approximate(new[0]),
        "what_if": model.what_if(new[0]),
    }
    for name, frame in frames.items():
        yield f"columns of {name}", frame.columns


def public_names():
    with warnings.catch_warnings(action="ignore", category=surefit.SurefitWarning):
        found = [*python_names(), *command_names(), *result_names()]
    return {owner: sorted(names) for owner, names in found}


def test_no_released_name_is_gone():
    released, today = json.loads(RECORD.read_text(encoding="utf-8")), public_names()
    gone = {owner: set(names) - set(today.get(owner, ())) for owner, names in released.items()}
    assert {owner: names for owner, names in gone.items() if names or owner not in today} == {}


if __name__ == "__main__":
    lines = [f"{json.dumps(owner)}: {json.dumps(names)}" for owner, names in public_names().items()]
    RECORD.write_text("{\n" + ",\n".join(lines) + "\n}\n", encoding="utf-8")
