"""Cells that hold several things: tags such as "comedy|war", and vectors of numbers."""

import base64
import json
import re
from collections.abc import Sequence
from typing import Any

import numpy as np

from surefit._parsing.words import is_absent, level_key, text_of
from surefit._utils.arrays import Floats, Ints, Matrix

SEPARATORS = "|;,"
_BRACKETS = re.compile(r"\[(.*)\]|\{([^:]*)\}", re.S)
_LISTED = re.compile(r"""\s*(?:"((?:[^"\\]|\\.)*)"|'((?:[^'\\]|\\.)*)'|([^,]+))""")
# A vector is held as text, so that rows of any kind are picked, compared and joined alike.
_PACKED = re.compile(r"(dense|sparse) vector of ([0-9]{1,10}):")
_ENTRY = np.dtype([("position", "<i4"), ("value", "<f8")])


def is_list(cell: str) -> bool:
    return _BRACKETS.fullmatch(cell) is not None


def items_of(cell: Any, separator: str) -> list[str]:
    """The items of a list, of the text of one, or of text joined by `separator` or by any.

    >>> items_of("['Sci-Fi', 'war, civil']", ""), items_of("a | b", "|")
    (['Sci-Fi', 'war, civil'], ['a', 'b'])
    """
    if isinstance(cell, list | tuple | set | frozenset | np.ndarray):
        items = [text_of(item) for item in cell if not is_absent(item)]
    elif listed := _BRACKETS.fullmatch(text := text_of(cell)):
        items = ["".join(parts) for parts in _LISTED.findall(listed[1] or listed[2] or "")]
    else:
        items = text.split(next((s for s in separator or SEPARATORS if s in text), "|"))
    return [item.strip() for item in items if item.strip()]


def joined_tags(cell: Any, separator: str) -> str:
    """The one text of a cell's tags, whatever their order and spelling."""
    return "|".join(sorted({level_key(i).replace("|", "/") for i in items_of(cell, separator)}))


def tag_separator(cells: Sequence[str]) -> str | None:
    """What joins the tags in these distinct cells, if they are tags."""
    for separator in () if all(map(is_list, cells[:20])) else SEPARATORS:
        if sum(separator in cell for cell in cells) < max(3, 0.2 * len(cells)):
            continue
        lists = [[item.casefold() for item in items_of(cell, separator)] for cell in cells]
        items = [item for each in lists for item in each]
        words = sum(len(item.split()) for item in items)
        if not items or len(items) < 1.5 * len(set(items)) or words > 4 * len(items):
            continue
        # In "Paris, France" and "Smith, John" each part keeps its place, and a tag does not.
        moving = {each[0] for each in lists if each} & {i for each in lists for i in each[1:]}
        if separator == "|" or sum(item in moving for item in items) >= 0.4 * len(items):
            return separator
    return None


def packed(cell: Any) -> str | None:
    """A list of numbers, or the text of one, as a packed vector. None for anything else."""
    if isinstance(cell, str):
        if _PACKED.match(cell):
            return cell
        cell = re.split(r"[\s,;|]+", cell.strip("[]{}() \n").replace("null", "nan"))
    try:
        values = np.asarray(cell, dtype="<f8")
    except (TypeError, ValueError, OverflowError):
        return None
    return _packed("dense", len(values), values) if values.ndim == 1 else None


def packed_rows(matrix: Matrix) -> list[str]:
    """Each row of a SciPy sparse matrix as a packed vector, which holds its entries alone."""
    matrix = matrix.tocsr(copy=True)
    matrix.sum_duplicates()
    matrix.eliminate_zeros()
    entries = np.empty(matrix.nnz, _ENTRY)
    entries["position"], entries["value"] = matrix.indices, matrix.data
    rows = np.split(entries, matrix.indptr[1:])[:-1]
    return [_packed("sparse", matrix.shape[1], row) for row in rows]


def _packed(form: str, length: int, data: np.ndarray[Any, Any]) -> str:
    return f"{form} vector of {length}:{base64.b64encode(data.tobytes()).decode()}"


def vector_form(vector: str | None) -> tuple[str, int]:
    """Whether a packed vector is "dense" or "sparse", and its length."""
    found = _PACKED.match(vector or "")
    return (found[1], int(found[2])) if found else ("", 0)


def vector_entries(vector: str | None) -> tuple[Ints, Floats]:
    """The positions and values that a packed vector holds. A missing one has none."""
    form, length = vector_form(vector)
    data = base64.b64decode(vector.partition(":")[2]) if vector and form else b""
    if form == "dense":
        return np.arange(length), np.frombuffer(data, "<f8")
    entries = np.frombuffer(data, _ENTRY)
    return entries["position"], entries["value"]


def vector_text(vector: str) -> str:
    """A packed vector for people to read: a list, or the entries of a sparse one by position."""
    positions, values = (part.tolist() for part in vector_entries(vector))
    is_dense = vector_form(vector)[0] == "dense"
    return json.dumps(values if is_dense else dict(zip(positions, values, strict=True)))
