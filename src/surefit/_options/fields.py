"""How an option is declared: once, for the function, the flag and the wrappers.

A converter takes a Python value or a flag's text and gives the value that the code uses. It
raises `ValueError` with what was expected; `convert_option` adds the option's name.
"""

import dataclasses
import json
import math
import numbers
import os
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any

from surefit._utils.errors import SurefitError, did_you_mean

Converter = Callable[[Any], Any]


def option(
    default: Any, convert: Converter, metavar: str | None, help: str, if_off: str | None = None
) -> Any:
    """A dataclass field that is also a flag. A `metavar` of None makes an on/off flag.

    `if_off` is the help of a second flag, --no-NAME, that gives the value False.
    """
    metadata = {"convert": convert, "metavar": metavar, "help": help, "if_off": if_off}
    return dataclasses.field(default=default, metadata=metadata)


def convert_option(field: dataclasses.Field[Any], value: Any) -> Any:
    if value is None:
        return field.default
    try:
        return field.metadata["convert"](value)
    except (ValueError, TypeError) as error:
        shown = repr(value) if len(repr(value)) < 80 else f"this {type(value).__name__}"
        raise SurefitError(f"{field.name} cannot be {shown}. {error}") from None


def build_groups(groups: Iterable[type[Any]], given: Mapping[str, Any]) -> list[Any]:
    """One instance of each option group, from keywords that must all belong to one of them."""
    fields = {group: dataclasses.fields(group) for group in groups}
    known = [field.name for members in fields.values() for field in members]
    for name in given:
        if name not in known:
            raise SurefitError(f'There is no option "{name}". {did_you_mean(name, known)}')
    return [
        group(**{f.name: convert_option(f, given[f.name]) for f in members if f.name in given})
        for group, members in fields.items()
    ]


def one_of(*choices: str) -> Converter:
    def convert(value: Any) -> str:
        if not isinstance(value, str) or value not in choices:
            raise ValueError(did_you_mean(value, choices))
        return value

    return convert


def whole(least: int) -> Converter:
    def convert(value: Any) -> int:
        if isinstance(value, str) and value.strip().removeprefix("-").isdecimal():
            value = int(value)
        if isinstance(value, bool) or not isinstance(value, numbers.Integral) or value < least:
            raise ValueError(f"Give a whole number, {least} or more.")
        return int(value)

    return convert


def number(value: Any) -> float:
    try:
        if not isinstance(value, bool) and math.isfinite(float(value)):
            return float(value)
    except (ValueError, TypeError):
        pass
    raise ValueError("Give a number.")


def fraction(value: Any) -> float:
    if not 0 < number(value) < 1:
        raise ValueError("Give a fraction between 0 and 1, such as 0.9.")
    return number(value)


def switch(value: Any) -> bool:
    if value not in (True, False):
        raise ValueError("Give True or False.")
    return bool(value)


def text(value: Any) -> str:
    return os.fspath(value) if isinstance(value, os.PathLike) else str(value)


def names(value: Any) -> tuple[str, ...]:
    """A list of names, or a flag's comma-separated text."""
    if isinstance(value, str):
        return tuple(name.strip() for name in value.split(",") if name.strip())
    return tuple(map(str, value)) if isinstance(value, Iterable) else (str(value),)


def mapping(value: Any) -> dict[Any, Any]:
    """A dict, JSON text, or the path of a JSON file."""
    if isinstance(value, str | os.PathLike):
        source = text(value)
        try:
            is_json = source.lstrip().startswith("{")
            value = json.loads(source if is_json else Path(source).read_bytes())
        except OSError:
            raise ValueError('Give JSON such as {"name": 1}, or a JSON file that exists.') from None
        except json.JSONDecodeError as error:
            raise ValueError(f"It is not valid JSON: {error}. Keys need double quotes.") from None
    if not isinstance(value, Mapping):
        raise ValueError('Give a dict, such as {"name": 1}.')
    return dict(value)
