"""Putting a statement together with sqlglot, so that names and values stay text."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import sqlglot
from numpy.typing import ArrayLike
from sqlglot import exp

from surefit._export.dialects import Dialect
from surefit._schema.columns import Label
from surefit._utils.arrays import Floats
from surefit._utils.errors import SurefitError

# A file's line ends may be changed on its way, and some servers take a backslash as an escape.
_FRAGILE = re.compile(r"([\x00-\x1f\x7f\\])")


class Statement:
    """Common table expressions in order. Their text holds only stand-ins for what users wrote."""

    def __init__(self, dialect: Dialect, prefix: str) -> None:
        self.dialect, self._prefix, self._count = dialect, prefix, 0
        self._tables: list[str] = []
        # How many tables each would read, were every use of another written out in full.
        self.references: Counter[str] = Counter()
        self._given: dict[str, exp.Expression] = {}
        self._data: dict[tuple[bytes, ...], str] = {}

    def new_name(self) -> str:
        self._count += 1
        return f"{self._prefix}{self._count}"

    def _stand_in(self, given: Any) -> str:
        self._given[name := f"given_{len(self._given)}"] = given
        return name

    def name(self, name: str) -> str:
        """For a column or table of the user's."""
        if not name or "\0" in name:
            raise SurefitError(f"SQL cannot name a column or table {name!r}. Rename it.")
        return self._stand_in(exp.to_identifier(name, quoted=True))

    def _literal(self, text: str) -> exp.Expression:
        parts: list[exp.Expression] = [
            exp.Anonymous(this=self.dialect.character, expressions=[exp.Literal.number(ord(part))])
            if _FRAGILE.fullmatch(part)
            else exp.Literal.string(part)
            for part in filter(None, _FRAGILE.split(text))
        ]
        joined, *others = parts or [exp.Literal.string("")]
        for part in others:
            joined = exp.DPipe(this=joined, expression=part)
        return joined

    def value(self, value: Label) -> str:
        return self._stand_in(
            self._literal(value) if isinstance(value, str) else exp.convert(value)
        )

    def add(self, query: str, name: str | None = None) -> str:
        name = name or self.new_name()
        self._tables.append(f"{name} AS MATERIALIZED ({self.written(query)})")
        named = re.findall(rf"\b{self._prefix}\d+", query)
        self.references[name] = sum(self.references[each] for each in named) or 1
        return name

    def texts(self, rows: Sequence[tuple[int, str, float]]) -> str:
        """A table of a column j, a text t, and a number w with -2 for a gap."""
        values = exp.Values(
            expressions=[
                exp.Tuple(expressions=[exp.convert(j), self._literal(t), exp.convert(int(w))])
                for j, t, w in [(-1, "", 0), *rows]
                if self.dialect.holds_nul or "\0" not in t
            ]
        ).sql(self.dialect.name)
        self._tables.append(f"{(name := self.new_name())}(j, t, w) AS MATERIALIZED ({values})")
        return name

    def numbers(self, places: Mapping[str, str] = {}, /, **columns: ArrayLike) -> str:
        """A table of constants, with its rows numbered n, and whole `places` computed from n."""
        arrays = {name: np.ravel(values) for name, values in columns.items()}
        key = (
            repr(places).encode(),
            *(f"{n}{a.dtype}".encode() + a.tobytes() for n, a in arrays.items()),
        )
        if key not in self._data:
            kinds = {
                name: "INTEGER" if array.dtype.kind in "biu" else self.dialect.double
                for name, array in arrays.items()
            }
            casts = [f"CAST({name} AS {kind}) AS {name}" for name, kind in kinds.items()]
            # SQLite indexes a column for a join only if it knows it to hold numbers.
            casts += [f"CAST({e} AS INTEGER) AS {name}" for name, e in {"n": "n", **places}.items()]
            chosen = ", ".join(casts)
            self._data[key] = self.add(f"SELECT {chosen} FROM ({self._unpacked(arrays)}) AS d")
        return self._data[key]

    def _unpacked(self, arrays: Mapping[str, Floats]) -> str:
        dialect, cells = self.dialect, {name: _texts(array) for name, array in arrays.items()}
        if not dialect.unnest:
            rows = ",".join(f"[{','.join(row)}]" for row in zip(*cells.values(), strict=True))
            parts = [f"JSON_EXTRACT(value, '$[{i}]') AS {name}" for i, name in enumerate(cells)]
            packed = self._stand_in(exp.Literal.string(f"[{rows}]"))
            return f"SELECT key AS n, {', '.join(parts)} FROM JSON_EACH({packed})"
        parts = [f"{dialect.counter.format(len(next(iter(cells.values()))))} AS n"]
        for name, texts in cells.items():
            packed = self._stand_in(exp.Literal.string(dialect.brackets.format(",".join(texts))))
            parts.append(f"{dialect.unnest.format(packed)} AS {name}")
        return f"SELECT {', '.join(parts)}"

    def written(self, query: str) -> str:
        tree = sqlglot.parse_one(query, self.dialect.name)
        for identifier in list(tree.find_all(exp.Identifier)):
            if (given := self._given.get(identifier.name)) is not None:
                stand_in = identifier if isinstance(given, exp.Identifier) else identifier.parent
                assert stand_in is not None
                stand_in.replace(given.copy())
        return tree.sql(self.dialect.name, copy=False)

    def finish(self, query: str) -> str:
        return "WITH RECURSIVE\n" + ",\n".join(self._tables) + f"\n{self.written(query)}\n"


def _texts(array: Floats) -> list[str]:
    """The shortest that read back the same."""
    return [
        repr(value).removesuffix(".0") if value == value else "null"
        for value in array.astype(float).tolist()
    ]


def number(value: float) -> str:
    """With an exponent, since DuckDB takes 0.1 for a decimal."""
    text = repr(float(value))
    return "NULL" if np.isnan(value) else text if "e" in text else f"{text}e0"
