"""A program as one SELECT.

Each matrix is a table of cells: row r, column j and value v, with NULL for a gap. Weights and
trees are tables too, joined to the cells. The statement's expressions therefore stay few and
shallow, however many features, units and trees there are.
"""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np

from surefit._export.columns import escaped
from surefit._export.dialects import Dialect
from surefit._export.graph import Node, in_order, join
from surefit._export.program import Program
from surefit._export.sql_cells import CELLWISE, Cells
from surefit._export.sql_text import Statement
from surefit._parsing.words import PADDING
from surefit._utils.errors import SurefitError, quoted

_SPACES = " \t\n\r\xa0"
_GAP_CODE = -2


def select_text(
    program: Program, dialect: Dialect, table: Sequence[str], keep: Sequence[str]
) -> str:
    """`table` is a name, after that of its schema if it has one."""
    names = [name for output in program.outputs for name in output.columns or [output.name]]
    inputs = [column.name for column in program.columns]
    _check_names(dialect, list(dict.fromkeys([*inputs, *keep])), [*keep, *names])
    prefix = "step_"
    while table[-1].lower().startswith(prefix):
        prefix += "_"
    statement = Statement(dialect, prefix)
    outputs = join(output.node for output in program.outputs)
    writer = _Writer(statement, program, table, keep)
    cells = writer.write(outputs)

    values = [f"MAX(CASE WHEN j = {j} THEN v END) AS o{j}" for j in range(outputs.width)]
    wide = statement.add(f"SELECT r, {', '.join(values)} FROM {cells} GROUP BY r")
    results = [f"a.k{place}" for place in range(len(keep))]
    for output in program.outputs:
        for _ in range(output.node.width):
            value = f"b.o{len(results) - len(keep)}"
            labels = [f"WHEN {i} THEN {statement.value(c)}" for i, c in enumerate(output.labels)]
            results.append(f"CASE {value} {' '.join(labels)} END" if labels else value)
    named = zip(results, map(statement.name, [*keep, *names]), strict=True)
    text = statement.finish(
        f"SELECT {', '.join(f'{value} AS {name}' for value, name in named)} "
        f"FROM {writer.joined(writer.source, wide, 'a.r = b.r', 'r')} ORDER BY a.r"
    )
    if len(text.encode()) > dialect.most_bytes:
        raise _too_large(dialect, f"{dialect.most_bytes:,} bytes in a statement")
    return text


def _too_large(dialect: Dialect, limit: str) -> SurefitError:
    return SurefitError(
        f"This model would pass {dialect.title}'s limit of {limit}. Export it to ONNX, or fit a "
        'smaller one, such as with choose="best".'
    )


def _alike(dialect: Dialect, names: Sequence[str]) -> list[str]:
    keys = [name.lower() if dialect.ignores_case else name for name in names]
    counts = Counter(keys)
    return [name for name, key in zip(names, keys, strict=True) if counts[key] > 1]


def _pattern(name: str) -> str:
    """Matches the name, with or without the number that DuckDB adds to a second of its kind."""
    return f"^{escaped(name)}([_:][0-9]+)?$"


def _check_names(dialect: Dialect, inputs: list[str], outputs: list[str]) -> None:
    if max(len(inputs), len(outputs)) >= dialect.most_columns:
        raise _too_large(dialect, f"{dialect.most_columns:,} columns")
    numbered = {
        re.sub("[_:][0-9]+$", "", name) for name in inputs if re.search("[_:][0-9]+$", name)
    }
    unclear = [
        name for name in _alike(dialect, inputs) if name in numbered or not dialect.by_pattern
    ]
    if unclear := unclear or _alike(dialect, outputs):
        raise SurefitError(
            f"{dialect.title} cannot tell the columns {quoted(unclear)} apart from others. Rename "
            "them, or export to ONNX."
        )
    if long := [name for name in inputs + outputs if len(name.encode()) > dialect.longest_name]:
        raise SurefitError(
            f"{dialect.title} would cut {quoted(long)} to {dialect.longest_name} bytes. "
            "Shorten the column or class and fit again, or use another dialect."
        )


class _Writer:
    """Has a method for each operation that is not cellwise, which gives its query."""

    def __init__(
        self, statement: Statement, program: Program, table: Sequence[str], keep: Sequence[str]
    ) -> None:
        self._sql, self._dialect = statement, statement.dialect
        self._places = {column.name: place for place, column in enumerate(program.columns)}
        dialect = self._dialect
        reading = {"number": dialect.number, "date": dialect.date, "category": "CAST({0} AS TEXT)"}
        alike = _alike(dialect, list({*self._places, *keep}))

        def read(name: str) -> str:
            if name in alike:
                return dialect.by_pattern.format(statement.value(_pattern(name)))
            # Unqualified, the name of a column that is absent would be a text to SQLite.
            return f"t.{statement.name(name)}"

        columns = [f"{read(name)} AS k{place}" for place, name in enumerate(keep)]
        columns += [
            f"{reading[column.kind].format(read(column.name))} AS c{place}"
            for place, column in enumerate(program.columns)
        ]
        self.source = statement.add(
            f"SELECT ROW_NUMBER() OVER () AS r, {', '.join(columns)} "
            f"FROM {'.'.join(map(statement.name, table))} AS t"
        )

    def write(self, result: Node) -> str:
        """Adds a table for each matrix that more than cellwise operations read."""
        nodes = in_order([result])
        whole = [node for node in nodes if node.op not in CELLWISE and node.op != "constant"]
        stored = {each.key for node in whole for each in (node, *node.inputs)} | {result.key}
        tables: dict[bytes, str] = {}
        for node in (node for node in nodes if node.key in stored):
            if node.op in CELLWISE:
                query = Cells(self._sql, node, tables).query(self.joined)
            else:
                write: Callable[..., str] = getattr(self, f"_{node.op}")
                query = write(node, *(tables[each.key] for each in node.inputs), **node.data)
            tables[node.key] = self._sql.add(query)
        most = self._dialect.most_references
        if most and self._sql.references[tables[result.key]] >= most:
            raise _too_large(self._dialect, f"{most:,} references to a table")
        return tables[result.key]

    def joined(self, cells: str, other: str, on: str, key: str = "n") -> str:
        """`key` is a column of the other table that is never NULL."""
        return self._dialect.join.format(a=cells, b=other, on=on, key=key)

    def _quotient(self, dividend: str, divisor: int) -> str:
        return self._dialect.quotient.format(dividend, divisor)

    def _zeros(self, node: Node) -> str:
        return f"SELECT r, 0 AS j, CAST(0 AS {self._dialect.double}) AS v FROM {self.source}"

    def _unpivoted(self, names: Iterable[str], **constants: Any) -> str:
        cases = [f"WHEN {j} THEN a.c{self._places[name]}" for j, name in enumerate(names)]
        columns = self._sql.numbers(**constants or {"w": np.zeros(len(cases))})
        return (
            f"SELECT a.r, b.n AS j, CASE b.n {' '.join(cases)} END AS v, b.w "
            f"FROM {self.source} AS a CROSS JOIN {columns} AS b"
        )

    def _numbers(self, node: Node, columns: list[tuple[str, str]]) -> str:
        return f"SELECT r, j, v FROM ({self._unpivoted(name for name, _ in columns)}) AS u"

    def _levels(self, node: Node, names: list[str], exact: Any, folded: Any, unlisted: Any) -> str:
        sql = self._sql
        padding = sql.value(PADDING.replace("\0", "") + _SPACES)
        trimmed = self._dialect.trim.format("COALESCE(v, '')", padding)
        key = f"LOWER({trimmed})"
        for space in _SPACES:
            key = f"REPLACE({key}, {sql.value(space)}, '')"
        texts = sql.add(
            f"SELECT r, j, w, {trimmed} AS t, {key} AS k "
            f"FROM ({self._unpivoted(names, w=unlisted)}) AS u"
        )
        folded = [{k: code for key, code in f.items() for k in _half_lowered(key)} for f in folded]
        first, second = (
            sql.texts(
                [
                    (j, text, code if code == code else _GAP_CODE)
                    for j, codes in enumerate(tables)
                    for text, code in codes.items()
                ]
            )
            for tables in (exact, folded)
        )
        code = f"NULLIF(COALESCE(b.w, c.w, a.w), {_GAP_CODE})"
        return (
            f"SELECT a.r, a.j, CAST({code} AS {self._dialect.double}) AS v FROM {texts} AS a "
            f"LEFT JOIN {first} AS b ON b.j = a.j + 0 AND b.t = a.t "
            f"LEFT JOIN {second} AS c ON c.j = a.j + 0 AND c.t = a.k"
        )

    def _take(self, node: Node, x: str, columns: Any) -> str:
        if (np.diff(columns) == 1).all():
            first, last = columns[0], columns[-1]
            return f"SELECT r, j - {first} AS j, v FROM {x} WHERE j BETWEEN {first} AND {last}"
        joined = self.joined(x, self._sql.numbers(i=columns), "b.i = a.j")
        return f"SELECT a.r, b.n AS j, a.v FROM {joined}"

    def _join(self, node: Node, *parts: str) -> str:
        starts = np.cumsum([0, *(each.width for each in node.inputs[:-1])])
        queries = [
            f"SELECT r, j + {start} AS j, v FROM {part}"
            for start, part in zip(starts, parts, strict=True)
        ]
        # SQLite unites at most 500 queries, and sqlglot recurses through them.
        while len(queries) > 50:
            batches = (queries[start : start + 50] for start in range(0, len(queries), 50))
            queries = [f"SELECT * FROM {self._sql.add(' UNION ALL '.join(b))}" for b in batches]
        return " UNION ALL ".join(queries)

    def _sum_runs(self, node: Node, x: str) -> str:
        return f"SELECT r, j % {node.width} AS j, SUM(v) AS v FROM {x} GROUP BY 1, 2"

    def _pairwise(self, node: Node, x: str, weights: Any, term: str) -> str:
        """The sum of a term in each cell and its weight, for `weights` as a product's."""
        runs, inputs, outputs = weights.shape
        places = {"i": self._quotient("n", outputs), "k": f"n % {outputs}"}
        table = self._sql.numbers(places, w=weights)
        is_shared = runs * inputs < node.inputs[0].width
        joined = self.joined(x, table, f"b.i = a.j % {inputs}" if is_shared else "b.i = a.j")
        run = f"{self._quotient('a.j', inputs)} * {outputs} + " * (outputs < node.width)
        return f"SELECT a.r, {run}b.k AS j, SUM({term}) AS v FROM {joined} GROUP BY 1, 2"

    def _product(self, node: Node, x: str, weights: Any) -> str:
        # PostgreSQL stops at a product that underflows.
        return self._pairwise(node, x, np.where(abs(weights) < 1e-100, 0, weights), "a.v * b.w")

    def _distances(self, node: Node, x: str, centres: Any, term: str) -> str:
        terms = {
            "square": "(a.v - b.w) * (a.v - b.w)",
            "abs": "ABS(a.v - b.w)",
            "differs": "CASE WHEN a.v = b.w THEN 0e0 ELSE 1e0 END",
        }
        return self._pairwise(node, x, centres.T[np.newaxis], terms[term])

    def _lookup(self, node: Node, x: str, owners: Any, table: Any) -> str:
        listed = self._sql.numbers(j=owners, k=table[:, 0], w=table[:, 1])
        return (
            f"SELECT a.r, a.j, b.w AS v FROM {x} AS a "
            f"LEFT JOIN {listed} AS b ON b.j = a.j AND b.k = a.v"
        )

    def _piecewise(self, node: Node, x: str, owners: Any, table: Any) -> str:
        starts, *terms = table.T
        is_last = np.append(owners[1:] != owners[:-1], True)
        pieces = self._sql.numbers(
            j=owners,
            s=starts,
            # The first and last piece reach on, so that each cell has one whatever the rounding.
            low=np.where(np.roll(is_last, 1), -1e308, starts),
            high=np.where(is_last, 1e308, np.roll(starts, -1)),
            **{f"p{power}": term for power, term in enumerate(terms)},
        )
        value = f"b.p{len(terms) - 1}"
        for power in reversed(range(len(terms) - 1)):
            value = f"({value}) * (a.v - b.s) + b.p{power}"
        joined = self.joined(x, pieces, "b.j = a.j AND a.v >= b.low AND a.v < b.high")
        return f"SELECT a.r, a.j, {value} AS v FROM {joined}"

    def _trees(self, node: Node, x: str, roots: Any, values: Any, **layout: Any) -> str:
        sql, per_leaf = self._sql, values.shape[1]
        outputs = np.arange(len(roots)) * per_leaf % node.width
        start = (
            f"SELECT a.r, b.k, b.s FROM {self.source} AS a "
            f"CROSS JOIN {sql.numbers(k=outputs, s=roots)} AS b"
        )
        count = len(layout["features"])
        walk = self._walk(x, start, **layout) if count else sql.add(start)
        places = {"s": f"{self._quotient('n', per_leaf)} + {count}", "k": f"n % {per_leaf}"}
        ends = f"(SELECT r, k, s FROM {walk} WHERE s >= {count})"
        joined = self.joined(ends, sql.numbers(places, w=values), "b.s = a.s")
        return f"SELECT a.r, a.k + b.k AS j, SUM(b.w) AS v FROM {joined} GROUP BY 1, 2"

    def _walk(
        self,
        x: str,
        start: str,
        features: Any,
        thresholds: Any,
        missing_left: Any,
        children: Any,
        left_levels: dict[int, Any],
    ) -> str:
        """Every node s that a row passes, in a tree that adds to output k."""
        sql = self._sql
        # Halfway to the next single-precision number, a cut need not be read back exactly.
        with np.errstate(over="ignore"):
            above = np.minimum(np.nextafter(thresholds, np.float32(np.inf)).astype(float), 1e39)
        cuts = (thresholds + above) / 2
        cuts[list(left_levels)] = -1.0
        left, right = children.T
        splits = sql.numbers(
            f=features, c=cuts, x=left, y=right, z=np.where(missing_left, left, right)
        )
        test, members = "c.v < b.c", ""
        if sum(sizes := [len(each) for each in left_levels.values()]):
            codes = np.concatenate(list(left_levels.values())).astype(float)
            listed = sql.numbers(s=np.repeat(list(left_levels), sizes), c=codes)
            test += " OR d.n IS NOT NULL"
            members = f" LEFT JOIN {listed} AS d ON d.s = a.s AND d.c = c.v"
        name, inner = sql.new_name(), self._dialect.inner
        # Adding 0 lets SQLite index the cells, whose types it does not know.
        step = (
            f"SELECT a.r, a.k, CASE WHEN c.v IS NULL THEN b.z WHEN {test} THEN b.x ELSE b.y END "
            f"FROM {name} AS a {inner} {splits} AS b ON b.n = a.s "
            f"{inner} {x} AS c ON c.r = a.r + 0 AND c.j = b.f + 0{members}"
        )
        return sql.add(f"{start} UNION ALL {step}", name)


def _half_lowered(key: str) -> set[str]:
    """What the usual spellings of a key become where LOWER knows only ASCII, as SQLite's does."""
    spellings = (key, key.upper(), key.capitalize())
    return {"".join(c.lower() if c.isascii() else c for c in text) for text in spellings}
