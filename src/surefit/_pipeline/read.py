"""A table read and checked against the options: all that may be known before the split."""

import dataclasses
import warnings
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from surefit._evaluation.framing import (
    check_scorable,
    cost_matrix,
    implied_task,
    positive_code,
    prior_shares,
    resolve_metric,
)
from surefit._evaluation.labelled import Labels, check_exposure, make_labels, outcomes_of
from surefit._execution.limits import usable_memory
from surefit._finding import Finding
from surefit._io.column_names import ignored_columns
from surefit._io.frames import fingerprint
from surefit._options.converters import Fairness, TimeSpan, UserLoss
from surefit._pipeline.config import RunConfig
from surefit._pipeline.targets import naming_target
from surefit._record.run import Framing
from surefit._schema.columns import Target
from surefit._schema.table import Table, find_column, load_table, settle_types
from surefit._schema.targets import encode_target, infer_target, target_cells
from surefit._utils.arrays import Floats
from surefit._utils.errors import SurefitError, SurefitWarning, warn
from surefit.stats._metrics import Metric
from surefit.stats._outcomes import Outcomes

SPECIAL_ROLES = ("group", "order_by", "weight", "exposure")
FEWEST_ROWS = 10
# Boosters keep targets in single precision.
LARGEST_TARGET = 1e30
# The table is held about this many times over: as a frame, as arrays, and as each fold's features.
COPIES_IN_MEMORY = 6


class Source(NamedTuple):
    """The whole table, as it was read and typed."""

    rows: int
    columns: int
    fingerprint: str

    @classmethod
    def of(cls, table: Table) -> "Source":
        return cls(*table.frame.shape, fingerprint(table.frame))


@dataclass(frozen=True, eq=False)
class Problem:
    config: RunConfig
    table: Table
    target: Target
    # The names of all the targets of the run, this one among them.
    targets: tuple[str, ...]
    # The columns that may become features, and the options that name them, as the table spells it.
    inputs: tuple[str, ...]
    types: dict[str, str]
    monotone: dict[str, int]
    labels: Labels
    framing: Framing
    metric: Metric
    findings: tuple[Finding, ...]
    fairness: Fairness | None = None

    def outcomes(self, labels: Labels, outputs: Floats) -> Outcomes:
        return outcomes_of(labels, outputs, self.framing)

    def on_table(self, typed: Table) -> "Problem":
        return dataclasses.replace(self, table=typed, findings=(*typed.notes, *self.findings))

    def for_training(self, train: Labels) -> "Problem":
        """A function of the user's shows on these rows what it asks to be trained for."""
        return dataclasses.replace(self, metric=self.metric.for_target(train.y))

    def with_budget(self, seconds: float) -> "Problem":
        search = dataclasses.replace(self.config.search, budget=seconds)
        return dataclasses.replace(self, config=dataclasses.replace(self.config, search=search))

    def without_cells(self) -> "Problem":
        """Frees the table's memory for the search, once its rows have been encoded."""
        table = dataclasses.replace(self.table, frame=pl.DataFrame(), label_texts={})
        return dataclasses.replace(self, table=table)


def read_problem(data: Any, target_name: Any, config: RunConfig) -> Problem:
    return read_problems(data, {str(target_name): config})[0]


def read_problems(data: Any, configs: Mapping[str, RunConfig]) -> list[Problem]:
    """One for each target, all on one table.

    Only the columns that decide the split are typed here. `type_columns` does the rest.
    """
    config, given = next(iter(configs.values())), tuple(map(str, configs))
    options = config.problem
    special = {role: name for role in SPECIAL_ROLES if (name := getattr(options, role))}
    table = load_table(
        data,
        config.reading,
        types=options.types or {},
        verbatim=given,
        memory=usable_memory() // COPIES_IN_MEMORY,
        only=[*given, *special.values()],
    )
    targets = tuple(find_column(name, table.frame.columns, "the target") for name in given)
    if len(set(targets)) < len(targets):
        raise SurefitError("A column is named twice among the targets. Name each once.")
    _check_size(table.frame.height, table.name)
    problems = []
    for name, own in zip(targets, configs.values(), strict=True):
        with naming_target(name, len(targets), own.given):
            problems.append(_problem(table, name, targets, special, own))
    return problems


def _problem(
    table: Table, name: str, targets: tuple[str, ...], special: dict[str, str], config: RunConfig
) -> Problem:
    options, available = config.problem, table.frame.columns
    target = _target(table, name, config)
    metric = resolve_metric(options, target)
    framing = Framing(
        metric=metric.name,
        metric_parameter=metric.parameter,
        custom_metric=isinstance(options.metric, UserLoss),
        level=config.validation.level,
        positive=positive_code(options, target),
        costs=cost_matrix(options.costs, target),
        priors=prior_shares(options.priors, target),
        quantiles=options.quantiles or (),
        **_special_columns(special, available, name),
    )
    y = encode_target(target_cells(table, target), target)
    labels, remarks = make_labels(y, table.frame, target, framing, _gap(config, table, framing))
    _check_target(labels, target, metric, table.name)
    if framing.exposure:
        check_exposure(table.frame[framing.exposure], labels)
    for remark in remarks:
        warn(remark)
    unused = {*targets, framing.group, framing.weight, framing.exposure}
    unused.update(ignored_columns(options.ignore, available))
    if config.fold_column:
        unused.add(find_column(config.fold_column, available, "folds"))
    if fairness := options.fairness:
        column = _special_columns({"fairness": fairness.column}, available, name)["fairness"]
        fairness = dataclasses.replace(fairness, column=column)
        unused |= set() if fairness.use_column else {column}
    if config.recipe:
        needed = {find_column(n, available, "an input of the model") for n in config.recipe.columns}
        unused |= set(available) - needed
    return Problem(
        config=config,
        table=table,
        target=target,
        targets=targets,
        inputs=tuple(column for column in available if column not in unused),
        types={find_column(n, available, "types"): v for n, v in (options.types or {}).items()},
        monotone={
            find_column(n, available, "monotone"): v for n, v in (options.monotone or {}).items()
        },
        labels=labels,
        framing=framing,
        metric=metric,
        findings=tuple(Finding("rows_left_out", name, remark) for remark in remarks),
        fairness=fairness,
    )


def type_columns(problem: Problem, train: Labels) -> Problem:
    """By the training rows alone."""
    framing, table = problem.framing, problem.table
    typed = (*problem.targets, framing.group, framing.order_by, framing.weight, framing.exposure)
    rest = [column for column in table.frame.columns if column not in typed]
    table = settle_types(table, rest, train.positions, problem.config.reading, problem.types)
    return problem.on_table(table)


def _target(table: Table, name: str, config: RunConfig) -> Target:
    """A class that occurs only in a separate table of test rows is a class all the same."""
    target = infer_target(table, name, implied_task(config.problem))
    test = config.validation.test
    if not target.classes or isinstance(test, float | None):
        return target
    with warnings.catch_warnings(action="ignore", category=SurefitWarning):
        frame = load_table(test, config.reading, verbatim=(name,)).frame
    own = target_cells(table, target)
    other = frame[find_column(name, frame.columns, "the test rows' target")]
    known = {str(label).strip().casefold() for label in target.classes}
    other = other.cast(own.dtype, strict=False).drop_nulls().unique()
    new = other.filter([str(label).strip().casefold() not in known for label in other])
    if new.is_empty():
        return target
    both = dataclasses.replace(table, frame=pl.concat([own, new]).to_frame(name), label_texts={})
    return dataclasses.replace(infer_target(both, name, "classification"), reason=target.reason)


def _special_columns(given: dict[str, str], available: list[str], target: str) -> dict[str, Any]:
    special = {role: find_column(name, available, role) for role, name in given.items()}
    for role, name in special.items():
        if name == target:
            raise SurefitError(f'"{target}" cannot be both the target and {role}. Change one.')
    if "exposure" in special and special["exposure"] == special.get("weight"):
        raise SurefitError("An exposure already gives each row its due weight. Leave weight out.")
    return special


def _gap(config: RunConfig, table: Table, framing: Framing) -> float:
    gap = config.validation.gap
    if not isinstance(gap, TimeSpan):
        return gap or 0.0
    if framing.order_by and table.frame[framing.order_by].dtype.is_numeric():
        raise SurefitError(
            f'order_by "{framing.order_by}" holds plain numbers, so gap cannot have a unit. Give a '
            "bare number on that column's scale."
        )
    return gap.days


def _check_size(rows: int, source: str) -> None:
    if rows < FEWEST_ROWS:
        raise SurefitError(
            f"There are too few rows in {source}: {rows} with a target, and at least {FEWEST_ROWS} "
            "are needed to learn and to test. Give more rows."
        )


def _check_target(labels: Labels, target: Target, metric: Metric, source: str) -> None:
    _check_size(len(labels), source)
    if labels.y.min() == labels.y.max():
        raise SurefitError(
            f'The target "{target.name}" has only one value in the rows that count, so there is '
            "nothing to learn. Check the target and the weights."
        )
    if np.abs(labels.y).max() > LARGEST_TARGET:
        raise SurefitError(
            f'The target "{target.name}" has values beyond {LARGEST_TARGET:g}, too large to '
            "compute with. Rescale it, or remove them if they stand for missing values."
        )
    check_scorable(metric, labels.y, f'The target "{target.name}"')
