"""What the commands share: flags made from the options, and printing a result."""

import dataclasses
import json
from collections.abc import Callable, Collection, Mapping
from functools import partial
from typing import Any, TypeVar

import click

from surefit._utils.formatting import visible

Command = TypeVar("Command", bound=Callable[..., Any])

_OFF = "off_"

json_flag = click.option("--json", "as_json", is_flag=True, help="Print JSON.")
# A flag's short form is the same in every command.
target_flag = partial(click.option, "-t", "--target", metavar="COL", help="The column to predict.")
pick_flag = target_flag(help="The one to take, of a model with several targets.")
output_flag = partial(click.option, "-o", "--output")


def option_flags(*groups: type[Any], without: Collection[str] = ()) -> Callable[[Command], Command]:
    """A flag for each field of these option groups. Values stay text, for the API to check."""

    def add_flags(command: Command) -> Command:
        fields = [f for group in groups for f in dataclasses.fields(group) if f.name not in without]
        for field in reversed(fields):
            flag, metavar = field.name.replace("_", "-"), field.metadata["metavar"]
            if off := field.metadata["if_off"]:
                name = f"{_OFF}{field.name}"
                command = click.option(f"--no-{flag}", name, is_flag=True, help=off)(command)
            spelling = f"--{flag}" if metavar else f"--{flag}/--no-{flag}"
            add_flag = click.option(
                spelling, field.name, default=None, metavar=metavar, help=field.metadata["help"]
            )
            command = add_flag(command)
        return command

    return add_flags


def given(flags: Mapping[str, Any]) -> dict[str, Any]:
    found = {n: v for n, v in flags.items() if v is not None and not n.startswith(_OFF)}
    for name in (n.removeprefix(_OFF) for n, on in flags.items() if on and n.startswith(_OFF)):
        if found.setdefault(name, False) is not False:
            flag = name.replace("_", "-")
            raise click.UsageError(f"Give --{flag} or --no-{flag}, not both.")
    return found


def show(result: Any, as_json: bool) -> None:
    """Prints a result, or its `to_dict()`. A dict is always printed as JSON."""
    if as_json or isinstance(result, dict):
        content = result if isinstance(result, dict | list) else result.to_dict()
        click.echo(json.dumps(content, indent=2))
    else:
        echo(str(result))


def echo(text: str, err: bool = False) -> None:
    """All that a command prints for people goes through here."""
    click.echo(visible(text), err=err)
