"""The options and the table of a call that only cross-validates."""

import dataclasses
import warnings
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from surefit._pipeline.config import RunConfig, parse_config
from surefit._pipeline.read import Problem, read_problem, type_columns
from surefit._pipeline.split import split_rows
from surefit._utils.errors import SurefitError, warn

_ONLY_FOR_FIT = ("protocol", "checkpoint", "fairness", "quantiles")


def parse_without_test(
    options: Mapping[str, Any], call: str, refused: Collection[str] = ()
) -> RunConfig:
    for name in (*_ONLY_FOR_FIT, *refused):
        if options.get(name) is not None:
            raise SurefitError(f"{name} is an option of fit, but not of {call}. Leave it out.")
    config = parse_config(options)
    if not isinstance(config.validation.test, float | None):
        raise SurefitError(
            f"In {call}, test can only be a fraction: the rows to keep unseen for a later fit."
        )
    return config


def problem_without_test(data: Any, target: str, config: RunConfig) -> Problem:
    """With `test`, less the very rows that `fit` would test on with that fraction and seed."""
    problem = read_problem(data, target, config)
    labels = problem.labels if config.validation.test is None else split_rows(problem)[0]
    return dataclasses.replace(type_columns(problem.for_training(labels), labels), labels=labels)


@contextmanager
def each_warning_once() -> Iterator[None]:
    """Every fold would otherwise repeat them."""
    caught: list[warnings.WarningMessage] = []
    try:
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            yield
    finally:
        for category, text in dict.fromkeys((each.category, str(each.message)) for each in caught):
            warn(text, category)
