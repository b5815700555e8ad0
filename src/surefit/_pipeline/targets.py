"""Several targets in one run: the options of each, and saying which one an error is about."""

import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

from surefit._io.column_names import match_names
from surefit._options.fields import mapping, text
from surefit._options.groups import PER_TARGET
from surefit._utils.errors import SurefitError, quoted


def options_by_target(options: Mapping[str, Any], targets: Sequence[str]) -> list[dict[str, Any]]:
    """An option in `PER_TARGET` may be {target: value}. Each target has its own checkpoint."""
    if len(targets) == 1:
        return [dict(options)]
    every = [dict(options) for _ in targets]
    for name in PER_TARGET:
        if (values := _by_target(name, options.get(name), targets)) is not None:
            for own, target in zip(every, targets, strict=True):
                own[name] = values.get(target)
    for number, own in enumerate(every, 1):
        if folder := own.get("checkpoint"):
            own["checkpoint"] = os.path.join(text(folder), f"target-{number}")
    return every


def _by_target(option: str, value: Any, targets: Sequence[str]) -> dict[str, Any] | None:
    try:
        values = {str(key): member for key, member in mapping(value).items()}
    except ValueError:
        return None
    found = match_names(values, list(targets))
    if found and (strays := [key for key in values if key not in found]):
        raise SurefitError(
            f"{option} is given for each target, but {quoted(strays)} is not one of "
            f"{quoted(targets)}. Correct it."
        )
    return {target: values[key] for key, target in found.items()} or None


@contextmanager
def naming_target(target: str, count: int, options: Mapping[str, Any]) -> Iterator[None]:
    """Where there are several, an error says which target it concerns."""
    try:
        yield
    except SurefitError as error:
        if count == 1:
            raise
        message = f'For the target "{target}": {error}'
        if blamed := [name for name in PER_TARGET if options.get(name) is not None]:
            message += f" To give {blamed[0]} for some targets only, write {{target: value}}."
        if shared := [name for name in ("exposure", "fairness") if options.get(name) is not None]:
            message += f" {shared[0]} is for every target: fit apart any that it does not suit."
        raise SurefitError(message) from error
