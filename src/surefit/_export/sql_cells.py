"""A run of cellwise operations as one query."""

from collections import Counter
from collections.abc import Callable, Mapping

from surefit._export.graph import Node
from surefit._export.sql_text import Statement, number
from surefit._utils.arrays import Floats

# PostgreSQL stops at an underflow, so exponents are held above -200.
_EXP = "EXP(CASE WHEN {0} < -200 THEN -2e2 ELSE {0} END)"
# Adding this and taking it away drops the bits that single precision lacks, ties going to even.
_COARSE = "805306368 * POWER(2e0, FLOOR(LN(ABS({0}) + 1.1754944e-38) / 0.6931471805599453e0))"
CELLWISE = {
    "add": "({0} + {1})",
    "subtract": "({0} - {1})",
    "multiply": "({0} * {1})",
    "divide": "({0} / NULLIF({1}, 0))",
    "less": "({0} < {1})",
    "at_most": "({0} <= {1})",
    "equal": "({0} = {1})",
    "is_missing": "({0} IS NULL)",
    "where": "CAST(CASE WHEN {0} THEN {1} ELSE {2} END AS {double})",
    "fill": "COALESCE({0}, {1})",
    "clip": "CASE WHEN {0} < {1} THEN {1} WHEN {0} > {2} THEN {2} ELSE {0} END",
    "abs": "ABS({0})",
    "exp": _EXP,
    "log": "LN({0})",
    "sqrt": "SQRT({0})",
    "sin": "SIN({0})",
    "tanh": "TANH({0})",
    "floor": "FLOOR({0})",
    "single": f"({{0}} + {_COARSE} - {_COARSE})",
    "row_sum": "SUM({0}) OVER (PARTITION BY {run})",
    "row_max": "MAX({0}) OVER (PARTITION BY {run})",
    "smallest": "CAST(CASE WHEN ROW_NUMBER() OVER (PARTITION BY r ORDER BY {0}, j) <= {count} "
    "THEN 1 ELSE 0 END AS {double})",
}
# SQLite's parser has a shallow stack.
_DEEPEST = 5


class Cells:
    """What `result` computes from the matrices that have `tables`.

    A value that is used twice, is a window or lies deep becomes a column of an earlier stage.
    """

    def __init__(self, statement: Statement, result: Node, tables: Mapping[bytes, str]) -> None:
        self._sql, self._result, self._tables = statement, result, tables
        self._inputs: list[str] = []
        self._constants: dict[str, Floats] = {}
        self._stages: list[dict[str, str]] = []
        self._uses: Counter[bytes] = Counter()
        # Each node's text, the first stage that can compute it, and how deeply it is nested.
        self._known: dict[bytes, tuple[str, int, int]] = {}
        self._count_uses(result)
        self._value = self._expression(result)[0]

    def _count_uses(self, node: Node) -> None:
        for place, each in enumerate(node.inputs):
            is_new = not self._uses[each.key]
            self._uses[each.key] += CELLWISE[node.op].count(f"{{{place}}}")
            if is_new and each.key not in self._tables:
                self._count_uses(each)

    def _expression(self, node: Node) -> tuple[str, int, int]:
        if node.key not in self._known:
            self._known[node.key] = self._first_met(node)
        return self._known[node.key]

    def _first_met(self, node: Node) -> tuple[str, int, int]:
        if node.key in self._tables:
            self._inputs.append(self._tables[node.key])
            return f"x{len(self._inputs)}", 0, 0
        if node.op == "constant":
            if len(values := node.data["values"]) == 1:
                return number(values[0]), 0, 0
            self._constants[name := f"c{len(self._constants)}"] = values
            return name, 0, 0
        texts, stages, depths = zip(*map(self._expression, node.inputs), strict=True)
        dialect, run = self._sql.dialect, node.data.get("run", node.width)
        within = "r" if run == node.width else f"r, {dialect.quotient.format('j', run)}"
        template = CELLWISE[node.op]
        text = template.format(*texts, **node.data | {"run": within, "double": dialect.double})
        stage, depth = max(stages), max(depths) + 1
        if self._uses[node.key] < 2 and depth < _DEEPEST and "OVER" not in template:
            return text, stage, depth
        self._stages += [{}] * (stage == len(self._stages))
        self._stages[stage][name := f"t{len(self._known)}"] = text
        return name, stage + 1, 0

    def query(self, joined: Callable[[str, str, str], str]) -> str:
        sql, names = self._sql, [f"x{place + 1}" for place in range(len(self._inputs))]
        queries = [self._aligned(names)]
        steps = [sql.new_name() for _ in range(len(self._stages) + 2)]
        if self._constants:
            chosen = ", ".join(f"b.{name}" for name in self._constants)
            source = joined(steps[0], sql.numbers(**self._constants), "b.n = a.j")
            queries.append(f"SELECT a.*, {chosen} FROM {source}")
        for stage in self._stages:
            added = ", ".join(f"{text} AS {name}" for name, text in stage.items())
            queries.append(f"SELECT *, {added} FROM {steps[len(queries) - 1]}{sql.dialect.fence}")
        earlier = ", ".join(
            f"{name} AS ({query})" for name, query in zip(steps, queries, strict=False)
        )
        return f"WITH {earlier} SELECT r, j, {self._value} AS v FROM {steps[len(queries) - 1]}"

    def _aligned(self, names: list[str]) -> str:
        """The inputs' cells side by side. Grouping, unlike a join, has no plan that is slow."""
        if len(names) == 1:
            return f"SELECT r, j, v AS x1 FROM {self._inputs[0]}"
        cells = (f"SELECT r, j, {i} AS i, v FROM {table}" for i, table in enumerate(self._inputs))
        values = ", ".join(f"MAX(CASE WHEN i = {i} THEN v END) AS {n}" for i, n in enumerate(names))
        return f"SELECT r, j, {values} FROM ({' UNION ALL '.join(cells)}) AS u GROUP BY r, j"
