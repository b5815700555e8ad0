"""From a table's named columns to the numbers that `Rows` holds."""

import re
from collections import Counter
from collections.abc import Sequence
from decimal import Decimal

import numpy as np

from surefit._export.graph import Node, equal, join, where
from surefit._io.column_names import fold
from surefit._io.read_log import ReadLog
from surefit._parsing.numbers import parse_quantity
from surefit._parsing.words import MISSING_VALUE, truth_of
from surefit._schema.column_parser import ColumnParser
from surefit._schema.columns import TEXT_KINDS, UNSEEN, Column
from surefit._schema.encoding import RowEncoder
from surefit._schema.table import GUESS
from surefit._utils.errors import SurefitError

_TRUTHS = ("true", "false", "yes", "no", "t", "f", "y", "n", "1", "0", "1.0", "0.0")


def why_unreadable(column: Column) -> str | None:
    """Why no exported model can take this input, if none can."""
    if column.kind in TEXT_KINDS:
        return f'"{column.name}" is of the type {column.kind}, which ONNX and SQL cannot read'
    if column.kind == "number" and column.spelling.censored:
        return f'"{column.name}" has values such as <0.5, which ONNX and SQL cannot read'
    return None


def read_columns(columns: Sequence[Column]) -> Node:
    """`Rows.values`, from the operations "numbers" (with dates) and "levels"."""
    for why in filter(None, map(why_unreadable, columns)):
        raise SurefitError(
            f'{why}. Fit again with export="onnx" or export="sql", which leaves it out, or turn it '
            "into plain numbers or categories."
        )
    categories = [column for column in columns if column.kind == "category"]
    others = [column for column in columns if column.kind != "category"]
    numbers = Node("numbers", len(others), columns=[(c.name, c.kind) for c in others])
    codes = [_missing_codes(column) for column in others]
    for turn in range(max(map(len, codes), default=0)):
        code = [each[turn] if turn < len(each) else np.nan for each in codes]
        numbers = where(equal(numbers, np.array(code, float)), np.nan, numbers)
    levels = Node(
        "levels",
        len(categories),
        names=[column.name for column in categories],
        exact=[_exact_codes(column) for column in categories],
        folded=[_folded_codes(column) for column in categories],
        unlisted=[_unlisted(column) for column in categories],
    )
    places = {column.name: place for place, column in enumerate([*others, *categories])}
    return join([numbers, levels])[[places[column.name] for column in columns]]


def _missing_codes(column: Column) -> list[float | None]:
    """Numbers, such as -999, that the user said mean missing."""
    spellings = column.spelling.missing if column.kind == "number" else None
    codes = filter(None, map(parse_quantity, spellings or ()))
    return [code.value(code.marks[0], "") for code in codes]


def _unlisted(column: Column) -> float:
    return UNSEEN if column.pool is None else float(column.pool)


def _codes(column: Column, texts: list[str]) -> dict[str, float]:
    """Read by `predict`'s own reader."""
    encoder = RowEncoder(ColumnParser(GUESS, None, ReadLog("")), None, counts_unseen=False)
    codes = encoder.rows([texts], [column], len(texts)).values[:, 0]
    return dict(zip(texts, codes.tolist(), strict=True))


def _exact_codes(column: Column) -> dict[str, float]:
    """For a text without its padding. It is tried first."""
    texts = ["", *column.levels, *sorted(MISSING_VALUE), *(column.spelling.missing or ())]
    codes = _codes(column, texts)
    return {
        text: code
        for text, code in codes.items()
        if code != _unlisted(column) or text in column.lookup.exact
    }


def escaped(text: str) -> str:
    """As a pattern for RE2, which ONNX and DuckDB both use."""
    return re.sub("[^0-9A-Za-z]", lambda found: f"\\x{{{ord(found[0]):x}}}", text)


def folded_key(text: str) -> str:
    return "".join(text.lower().split())


def _folded_codes(column: Column) -> dict[str, float]:
    """For a text without its case and spacing: the levels, and other usual ways to write them."""
    texts = [text for level in column.levels for text in _spellings(level)]
    if all(truth_of(level) is not None for level in column.levels):
        texts += _TRUTHS
    keys, sharing = dict.fromkeys(map(folded_key, texts)), Counter(map(fold, column.levels))
    codes = {key: column.lookup.find(key) for key in keys if key and sharing[fold(key)] < 2}
    return {key: float(code) for key, code in codes.items() if code is not None}


def _spellings(level: str) -> list[str]:
    texts = [level, level.upper(), fold(level), level.removesuffix("."), f"{level}."]
    if re.fullmatch(r"-?[0-9]{1,20}(\.[0-9]{1,8})?", level):
        plain = f"{Decimal(level).normalize():f}"
        texts += [plain, f"{plain}.0"]
    return texts
