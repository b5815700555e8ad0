"""The options of one call, checked against each other before any data is read."""

import dataclasses
import os
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from surefit._evaluation.framing import named_metric
from surefit._execution.journal import keeps_rows_unasked
from surefit._io.database import is_url
from surefit._models.registry import AUTO, BASELINE, method_of
from surefit._options.converters import OwnFolds, UserEstimator
from surefit._options.fields import build_groups
from surefit._options.groups import (
    PENALTIES,
    ComputeOptions,
    MediaOptions,
    ProblemOptions,
    ReadOptions,
    SearchOptions,
    ValidationOptions,
)
from surefit._search.recipe import ModelRecipe
from surefit._search.space import check_names
from surefit._utils.errors import SurefitError, warn

GROUPS = (
    ProblemOptions,
    ValidationOptions,
    SearchOptions,
    ComputeOptions,
    ReadOptions,
    MediaOptions,
)
# Strategies that settle what to try before they see any score.
BLIND_STRATEGIES = ("auto", "grid", "random")
_CHANGE_NO_TRIAL = ("budget", "trials", "bounds", "table", "query")


@dataclass(frozen=True)
class RunConfig:
    problem: ProblemOptions
    validation: ValidationOptions
    search: SearchOptions
    compute: ComputeOptions
    reading: ReadOptions
    media: MediaOptions
    # The options that were given, as JSON values.
    given: dict[str, Any]
    # An earlier model's, which then takes the place of the search.
    recipe: ModelRecipe | None = None

    @property
    def choose(self) -> str:
        """A lone method with coefficients or rules gives one model, so that they can be read."""
        if self.search.choose:
            return self.search.choose
        named = [name for name in self.search.methods or () if name != BASELINE]
        is_readable = len(named) == 1 and method_of(named[0]).readable
        return "best" if is_readable or self.validation.protocol == "bbc" else "ensemble"

    @property
    def fold_column(self) -> str | None:
        folds = self.validation.folds
        return folds.column if isinstance(folds, OwnFolds) else None

    def identity(self) -> dict[str, Any]:
        """The options that decide what a trial's result means: a checkpoint's must be the same."""
        groups = (self.problem, self.validation, self.search, self.reading, self.media)
        options = {f.name: getattr(g, f.name) for g in groups for f in dataclasses.fields(g)}
        options["device"] = self.compute.device
        if not isinstance(options["test"], float | None):
            options["test"] = "a table"
        # False here only says that a use will not arise.
        options |= {name: options[name] or None for name in ("group", "order_by")}
        return {n: as_json(v) for n, v in options.items() if n not in _CHANGE_NO_TRIAL}


def parse_config(options: Mapping[str, Any], recipe: ModelRecipe | None = None) -> RunConfig:
    given = {name: as_json(value) for name, value in options.items() if value is not None}
    # A URL may hold a password, and a query may hold one or values of rows.
    given |= {name: "..." for name in given if name == "query" or is_url(options[name])}
    problem, validation, search, compute, reading, media = build_groups(GROUPS, options)
    if AUTO in (search.methods or ()) and isinstance(given["methods"], str):
        # It may be the path of a file, and a refit must know.
        given["methods"] = as_json(search.methods)
    if isinstance(validation.folds, OwnFolds):
        given["folds"] = as_json(validation.folds)
    config = RunConfig(problem, validation, search, compute, reading, media, given, recipe)
    check_names(config.search)
    named_metric(problem)
    for conflicts, message in _conflicts(config):
        if conflicts:
            raise SurefitError(message)
    folder = compute.checkpoint
    if folder and "keep_rows" not in given and keeps_rows_unasked(folder):
        warn(
            f'The checkpoint "{folder}" was begun with keep_rows=True, and goes on so: the model '
            "will hold rows of the data, and rare words and levels. For one that does not, give "
            "keep_rows=False, which runs the trials again."
        )
        return parse_config({**options, "keep_rows": True}, recipe)
    return config


def as_json(value: Any) -> Any:
    """Tables, functions and clients stand by their names."""
    if hasattr(value, "item") and getattr(value, "ndim", None) == 0:
        value = value.item()
    if value is None or isinstance(value, bool | int | float | str):
        return value
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if isinstance(value, UserEstimator):
        value = value.estimator
    if hasattr(value, "fit") and hasattr(value, "predict"):
        return f"<{type(value).__name__}>"
    if isinstance(value, OwnFolds):
        return value.column or "<own folds>"
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        value = vars(value)
    if isinstance(value, Mapping):
        return {str(key): as_json(member) for key, member in value.items()}
    if isinstance(value, list | tuple | range):
        return [as_json(member) for member in value]
    return f"<{getattr(value, '__name__', type(value).__name__)}>"


def _conflicts(config: RunConfig) -> list[tuple[object, str]]:
    problem, validation, search = config.problem, config.validation, config.search
    bbc, repeated = validation.protocol == "bbc", (validation.repeats or 1) > 1
    return [
        (
            bbc and config.choose != "best",
            'protocol="bbc" corrects only for picking the best candidate. Leave choose out.',
        ),
        (bbc and validation.test is not None, 'protocol="bbc" has no test rows. Leave test out.'),
        (
            bbc and search.strategy not in BLIND_STRATEGIES,
            'protocol="bbc" needs candidates that no score has steered. Use the strategy "auto", '
            '"grid" or "random".',
        ),
        (
            bbc and repeated,
            'protocol="bbc" works on one round of cross-validation. Leave repeats out.',
        ),
        (
            validation.gap is not None and not problem.order_by,
            "gap is a length of time, so it needs order_by: the column that holds the time.",
        ),
        (
            repeated and (problem.order_by or validation.folds == "loo"),
            'With order_by or folds="loo" every repeat would be the same. Leave repeats out.',
        ),
        (
            isinstance(validation.folds, OwnFolds) and (bbc or repeated),
            'Your own folds go with neither repeats nor protocol="bbc". Leave one of them out.',
        ),
        (
            config.choose in PENALTIES and validation.resample not in ("auto", "none"),
            f'choose="{config.choose}" counts the training rows, which resample would change. '
            "Leave one of them out.",
        ),
        *(
            (problem.fairness and is_given, f"fairness cannot go with {what}. Leave one out.")
            for is_given, what in (
                (bbc, 'protocol="bbc", which has no test rows to measure the gap on'),
                (problem.monotone, "monotone, which its tilt would not obey"),
                (search.latency, "latency, which its model of the groups would overrun"),
                (isinstance(problem.threshold, dict), "a rate to reach, which its tilt would move"),
            )
        ),
        (
            problem.quantiles and (bbc or config.choose in PENALTIES),
            'quantiles go with neither protocol="bbc" nor a choice by penalty. Leave one out.',
        ),
        (
            problem.exposure and config.choose == "stack",
            'choose="stack" would add a count that no exposure explains. Leave choose out.',
        ),
        (
            set(search.exclude) & set(search.methods or ()),
            "A method is named in both methods and exclude. Take it out of one.",
        ),
    ]
