"""Finding, in a new table, the columns that a model needs."""

import difflib
from collections.abc import Sequence
from dataclasses import dataclass

import polars as pl

from surefit.errors import SurefitError, quoted
from surefit.phrasing import counted
from surefit.tables.columns import Column, Target
from surefit.tables.names import find_column, fold_name, is_numbered, match_names
from surefit.tables.parsing import ColumnParser


@dataclass(frozen=True)
class RequiredColumns:
    columns: Sequence[Column]
    target: Target | None
    extra: Sequence[str]
    optional: Sequence[str]

    @property
    def inputs(self) -> list[str]:
        return [column.name for column in self.columns]

    @property
    def beside(self) -> list[str]:
        """The columns to hand back beside the rows."""
        optional = [name for name in self.optional if not self.target or name != self.target.name]
        return list(dict.fromkeys([*self.extra, *optional]))

    @property
    def all(self) -> list[str]:
        return [*self.inputs, *self.beside, *([self.target.name] if self.target else [])]


def match_columns(
    needs: RequiredColumns, frame: pl.DataFrame, named: bool, parser: ColumnParser
) -> dict[str, str]:
    """The table's name for each column that is needed, and each optional one that it has."""
    inputs, available = needs.inputs, frame.columns
    if frame.shape == (0, 0):
        return {name: name for name in needs.all}
    found = match_names(inputs, available)
    if not named and len(available) == len(inputs) and _may_go_by_position(inputs, parser):
        found = dict(zip(inputs, available, strict=True))
    if absent := [name for name in inputs if name not in found]:
        spare = sorted(set(available) - set(found.values()))
        hint = _remedy(absent[0], spare) if named else _nameless(len(inputs), parser)
        raise SurefitError(
            f"{parser.read_log.name} lacks {counted(len(absent), 'column')} that the model needs: "
            f"{quoted(absent)}. {hint}"
        )
    for name in needs.all[len(inputs) :]:
        is_target = needs.target is not None and name == needs.target.name
        # An input cannot double as the target just because their names are alike.
        choices = [c for c in available if c not in found.values()] if is_target else available
        if name in needs.optional and name not in needs.extra:
            found = match_names([name], choices) | found
        elif name not in found:
            purpose = f"{'the target' if is_target else 'asked for'}, in {parser.read_log.name}"
            found[name] = find_column(name, choices, purpose)
    return found


def _may_go_by_position(inputs: list[str], parser: ColumnParser) -> bool:
    """A file's lack of names may be a mistake, unless training lacked them too."""
    is_text = parser.delimiter is not None
    return not is_text or parser.reading.header is False or all(map(is_numbered, inputs))


def _nameless(inputs: int, parser: ColumnParser) -> str:
    option = " and set `header` to false" if parser.delimiter else ""
    return (
        f"It has no names: add a header, or give just the model's {counted(inputs, 'column')} "
        f"in order{option}."
    )


def _remedy(absent: str, spare: list[str]) -> str:
    if alike := [name for name in spare if fold_name(name) == fold_name(absent)]:
        return f"It could be {quoted(alike)}: give one of them the exact name."
    if near := difflib.get_close_matches(absent, spare, n=1):
        return f'Is "{near[0]}" meant? If so, rename it.'
    return "Add what is lacking; a cell may be left empty where its value is unknown."
