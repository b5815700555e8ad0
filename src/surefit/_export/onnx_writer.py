"""A program as an ONNX model, in double precision and standard operators."""

from collections import Counter
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from onnx import TensorProto, helper, numpy_helper

from surefit._export.columns import escaped, folded_key
from surefit._export.graph import Node, in_order
from surefit._export.onnx_trees import tree_attributes
from surefit._export.program import Output, Program
from surefit._parsing.words import PADDING
from surefit._utils.errors import SurefitError, quoted

_ML = "ai.onnx.ml"
# Of ONNX 1.15, the first with RegexFullMatch.
_OPSETS, _IR_VERSION = {"": 20, _ML: 4}, 9
# Protocol Buffers' limit.
MOST_BYTES = 2**31 - 1
# So many characters of levels make a regular expression that RE2 has the memory for.
_PATTERN_CHARACTERS = 2000
_SAME = {
    "add": "Add",
    "subtract": "Sub",
    "multiply": "Mul",
    "divide": "Div",
    "less": "Less",
    "at_most": "LessOrEqual",
    "equal": "Equal",
    "is_missing": "IsNaN",
    "where": "Where",
    "abs": "Abs",
    "exp": "Exp",
    "log": "Log",
    "sqrt": "Sqrt",
    "sin": "Sin",
    "tanh": "Tanh",
    "floor": "Floor",
}


def onnx_bytes(program: Program) -> bytes:
    names = Counter(program.names)
    if clashing := [name for name, count in names.items() if count > 1]:
        raise SurefitError(
            f"In ONNX, {quoted(clashing)} cannot name both a column and an output. Rename the "
            "column and fit again, or export to SQL."
        )
    writer = _Writer(program)
    inputs = [
        helper.make_tensor_value_info(
            c.name, TensorProto.STRING if c.kind == "category" else TensorProto.DOUBLE, ["rows", 1]
        )
        for c in program.columns
    ]
    outputs = [writer.output(each) for each in program.outputs]
    if sum(part.ByteSize() + 8 for part in (*writer.nodes, *writer.arrays)) > MOST_BYTES - 2**20:
        raise SurefitError(
            "This model would pass ONNX's limit of 2 GB. Fit again with `latency`, or with "
            'choose="best", for a smaller one.'
        )
    model = helper.make_model(
        helper.make_graph(writer.nodes, "surefit", inputs, outputs, writer.arrays),
        opset_imports=[helper.make_opsetid(*each) for each in _OPSETS.items()],
        ir_version=_IR_VERSION,
        producer_name="surefit",
    )
    return bytes(model.SerializeToString())


class _Writer:
    """Has a method for each operation that is more than one of ONNX's."""

    def __init__(self, program: Program) -> None:
        self.nodes: list[Any] = []
        self.arrays: list[Any] = []
        self._first_input, self._count, self._prefix = program.columns[0].name, 0, "_"
        while any(name.startswith(self._prefix) for name in program.names):
            self._prefix += "_"
        self._names: dict[bytes, str] = {}
        self._array_names: dict[bytes, str] = {}
        for node in in_order(output.node for output in program.outputs):
            inputs = [self._names[each.key] for each in node.inputs]
            if node.op in _SAME:
                self._names[node.key] = self._add(_SAME[node.op], *inputs)
            else:
                write: Callable[..., str] = getattr(self, f"_{node.op}")
                self._names[node.key] = write(node, *inputs, **node.data)

    def output(self, output: Output) -> Any:
        value, kind = self._names[output.node.key], TensorProto.DOUBLE
        if output.labels:
            is_text = isinstance(output.labels[0], str)
            labels = np.array(output.labels, object if is_text else None)
            value = self._add("Gather", labels, self._add("Cast", value, to=TensorProto.INT64))
            kind = helper.np_dtype_to_tensor_dtype(labels.dtype)
        self.nodes.append(helper.make_node("Identity", [value], [output.name]))
        return helper.make_tensor_value_info(output.name, kind, ["rows", output.node.width])

    def _name(self) -> str:
        self._count += 1
        return f"{self._prefix}{self._count}"

    def _array(self, values: Any) -> str:
        tensor = numpy_helper.from_array(np.asarray(values))
        if (content := tensor.SerializeToString()) not in self._array_names:
            tensor.name = self._array_names[content] = self._name()
            self.arrays.append(tensor)
        return self._array_names[content]

    def _add(self, op: str, *inputs: Any, **attributes: Any) -> str:
        """An input is a name, or a constant."""
        names = [each if isinstance(each, str) else self._array(each) for each in inputs]
        self.nodes.append(helper.make_node(op, names, [name := self._name()], **attributes))
        return name

    def _shaped(self, x: str, *shape: int) -> str:
        return self._add("Reshape", x, [0, *shape])

    def _filled(self, like: str, value: Any, width: int) -> str:
        """With as many rows as `like`."""
        shape = self._add("Concat", self._add("Shape", like, end=1), [width], axis=0)
        return self._add("Expand", value, shape)

    def _constant(self, node: Node, values: Any) -> str:
        return self._array(values)

    def _zeros(self, node: Node) -> str:
        return self._filled(self._first_input, 0.0, 1)

    def _numbers(self, node: Node, columns: list[tuple[str, str]]) -> str:
        return self._add("Concat", *(name for name, _ in columns), axis=1)

    def _levels(self, node: Node, **data: Any) -> str:
        columns = zip(data["names"], data["exact"], data["folded"], data["unlisted"], strict=True)
        return self._add("Concat", *(self._codes(*column) for column in columns), axis=1)

    def _codes(
        self, name: str, exact: dict[str, float], folded: dict[str, float], unlisted: float
    ) -> str:
        """ONNX cannot trim a text, nor change its case without a locale, but it can match one."""
        padding, spacing = f"[{escaped(PADDING)}\\r\\x{{a0}}]*", r"[\s\x{a0}]*"
        padded = {
            escaped(text): code
            for text, code in exact.items()
            if folded.get(folded_key(text)) != code
        }
        loose = {f"(?i:{spacing.join(map(escaped, key))})": code for key, code in folded.items()}
        codes = np.array([unlisted, *exact.values(), *padded.values(), *loose.values()])
        ids = {text: place for place, text in enumerate(exact, 1)}
        found = self._add(
            "LabelEncoder",
            name,
            domain=_ML,
            keys_strings=list(ids),
            values_int64s=list(ids.values()),
            default_int64=0,
        )
        start = len(exact)
        for patterns in filter(None, (padded, loose)):
            place = self._first_match(name, patterns, padding)
            place = self._add(
                "Where", self._add("Equal", place, 0), 0, self._add("Add", place, start)
            )
            found = self._add("Where", self._add("Equal", found, 0), place, found)
            start += len(patterns)
        return self._add("Gather", codes, found)

    def _first_match(self, name: str, patterns: Mapping[str, float], padding: str) -> str:
        """From 1, the place of a pattern with the code of those that match; else 0. Bit by bit."""
        firsts: dict[float, int] = {}
        places = {p: firsts.setdefault(c, i) for i, (p, c) in enumerate(patterns.items(), 1)}
        total = self._array(0)
        for bit in (1 << power for power in range(max(places.values()).bit_length())):
            chosen = [pattern for pattern, place in places.items() if place & bit]
            sizes = np.cumsum([pattern.count("*") + 1 for pattern in chosen])
            batches = sizes // _PATTERN_CHARACTERS
            is_set = self._array(False)
            for batch in np.unique(batches):
                either = "|".join(chosen[i] for i in np.flatnonzero(batches == batch))
                hit = self._add("RegexFullMatch", name, pattern=f"{padding}(?:{either}){padding}")
                is_set = self._add("Or", is_set, hit)
            total = self._add("Add", total, self._add("Where", is_set, bit, 0))
        return total

    def _take(self, node: Node, x: str, columns: Any) -> str:
        return self._add("Gather", x, columns, axis=1)

    def _join(self, node: Node, *parts: str) -> str:
        return self._add("Concat", *parts, axis=1)

    def _fill(self, node: Node, x: str, values: str) -> str:
        return self._add("Where", self._add("IsNaN", x), values, x)

    def _clip(self, node: Node, x: str, low: str, high: str) -> str:
        return self._add("Min", self._add("Max", x, low), high)

    def _single(self, node: Node, x: str) -> str:
        return self._add("Cast", self._add("Cast", x, to=TensorProto.FLOAT), to=TensorProto.DOUBLE)

    def _across(self, op: str, node: Node, x: str, run: int) -> str:
        reduced = self._add(op, self._shaped(x, node.width // run, run), [2])
        return self._shaped(self._add("Expand", reduced, [1, 1, run]), node.width)

    def _row_sum(self, node: Node, x: str, run: int) -> str:
        return self._across("ReduceSum", node, x, run)

    def _row_max(self, node: Node, x: str, run: int) -> str:
        return self._across("ReduceMax", node, x, run)

    def _sum_runs(self, node: Node, x: str) -> str:
        runs = self._shaped(x, node.inputs[0].width // node.width, node.width)
        return self._add("ReduceSum", runs, [1], keepdims=0)

    def _smallest(self, node: Node, x: str, count: int) -> str:
        outputs = [self._name(), self._name()]
        self.nodes.append(helper.make_node("TopK", [x, self._array([count])], outputs, largest=0))
        zeros, ones = self._filled(x, 0.0, node.width), self._filled(x, 1.0, count)
        return self._add("ScatterElements", zeros, outputs[1], ones, axis=1)

    def _product(self, node: Node, x: str, weights: Any) -> str:
        runs, inputs, _ = weights.shape
        if inputs == node.inputs[0].width:
            return self._add("MatMul", x, weights[0])
        parts = self._shaped(x, node.inputs[0].width // inputs, inputs)
        if runs == 1:
            return self._shaped(self._add("MatMul", parts, weights[0]), node.width)
        products = self._add("MatMul", self._add("Transpose", parts, perm=[1, 0, 2]), weights)
        return self._shaped(self._add("Transpose", products, perm=[1, 0, 2]), node.width)

    def _distances(self, node: Node, x: str, centres: Any, term: str) -> str:
        """A column at a time. A matrix product would cancel to noise near a centre."""
        total, column, centre, gap, size, more = (self._name() for _ in range(6))
        steps = [helper.make_node("Sub", [column, centre], [gap])]
        if term == "square":
            steps.append(helper.make_node("Mul", [gap, gap], [size]))
        else:
            signed = self._name() if term == "differs" else gap
            steps += [helper.make_node("Sign", [gap], [signed])] * (term == "differs")
            steps.append(helper.make_node("Abs", [signed], [size]))
        steps.append(helper.make_node("Add", [total, size], [more]))
        *inputs, output = (
            helper.make_tensor_value_info(name, TensorProto.DOUBLE, None)
            for name in (total, column, centre, more)
        )
        columns = self._add("Transpose", self._shaped(x, centres.shape[1], 1), perm=[1, 0, 2])
        body = helper.make_graph(steps, self._name(), inputs, [output])
        start = self._filled(x, 0.0, node.width)
        return self._add("Scan", start, columns, centres.T, body=body, num_scan_inputs=2)

    def _search(self, node: Node, x: str, owners: Any, keys: Any) -> str:
        """By bisection, the last of its column's keys that a value reaches, or else the first."""
        sizes = np.bincount(owners)
        last = np.cumsum(sizes) - 1
        found = self._filled(x, last - sizes + 1, node.width)
        for power in reversed(range(int(sizes.max() - 1).bit_length())):
            tried = self._add("Min", self._add("Add", found, 1 << power), last)
            is_reached = self._add("LessOrEqual", self._add("Gather", keys, tried), x)
            found = self._add("Where", is_reached, tried, found)
        return found

    def _lookup(self, node: Node, x: str, owners: Any, table: Any) -> str:
        found = self._search(node, x, owners, table[:, 0])
        key, value = (self._add("Gather", column, found) for column in table.T)
        return self._add("Where", self._add("Equal", key, x), value, np.nan)

    def _piecewise(self, node: Node, x: str, owners: Any, table: Any) -> str:
        found = self._search(node, x, owners, table[:, 0])
        start, *terms, value = (self._add("Gather", column, found) for column in table.T)
        ahead = self._add("Sub", x, start)
        for term in reversed(terms):
            value = self._add("Add", self._add("Mul", value, ahead), term)
        return value

    def _trees(self, node: Node, x: str, values: Any, **layout: Any) -> str:
        """The operator sums in single precision, so it only names each tree's leaf."""
        inputs = self._add("Cast", x, to=TensorProto.FLOAT)
        leaves = self._add("TreeEnsembleRegressor", inputs, domain=_ML, **tree_attributes(**layout))
        reached = self._add("Gather", values, self._add("Cast", leaves, to=TensorProto.INT64))
        rounds = len(layout["roots"]) * values.shape[1] // node.width
        return self._add("ReduceSum", self._shaped(reached, rounds, node.width), [1], keepdims=0)
