"""Plain data to and from JSON and arrays, for model files and checkpoints alike.

A class marked with `plain` is a frozen dataclass whose fields hold only None, Booleans, numbers,
text, bytes, arrays, tuples, dicts with text keys, and other such classes. Its tag and field names
are the file format: a field added later needs a default, and a renamed one needs a migration.
"""

import dataclasses
import math
from collections.abc import Callable, Mapping
from typing import Any, TypeVar, dataclass_transform

import numpy as np

T = TypeVar("T")
Blob = np.ndarray[Any, Any] | bytes

_CLASSES: dict[str, type] = {}
_TAGS: dict[type, str] = {}


class DamagedError(ValueError):
    """Stored data does not describe a valid object."""


def require(condition: object, what: str) -> None:
    """For `check` methods, which `decode` calls on each object that it builds."""
    if not condition:
        raise DamagedError(what)


@dataclass_transform(frozen_default=True, eq_default=False)
def plain(tag: str, *, eq: bool = False) -> Callable[[type[T]], type[T]]:
    """Make a class a frozen dataclass that is stored under `tag`."""

    def register(cls: type[T]) -> type[T]:
        _CLASSES[tag] = cls = dataclasses.dataclass(frozen=True, eq=eq)(cls)
        _TAGS[cls] = tag
        return cls

    return register


def encode(value: Any) -> tuple[Any, list[Blob]]:
    """A JSON tree, and the arrays and bytes that it refers to by position. Each is stored once."""
    blobs: list[Blob] = []
    positions: dict[int, int] = {}

    def refer(blob: Blob) -> dict[str, int]:
        if id(blob) not in positions:
            positions[id(blob)] = len(blobs)
            blobs.append(blob)
        return {"$blob": positions[id(blob)]}

    def walk(item: Any) -> Any:
        if isinstance(item, np.generic):
            item = item.item()
        if isinstance(item, float) and not math.isfinite(item):
            return {"$float": repr(item)}
        if item is None or isinstance(item, bool | int | float | str):
            return item
        if isinstance(item, np.ndarray) and item.dtype.kind in "OUT":
            return {"$texts": item.tolist()}
        if isinstance(item, np.ndarray | bytes):
            return refer(item)
        if isinstance(item, tuple | list):
            return [walk(member) for member in item]
        if isinstance(item, Mapping) and all(isinstance(key, str) for key in item):
            return {"$dict": {key: walk(member) for key, member in item.items()}}
        if type(item) in _TAGS:
            fields = {f.name: walk(getattr(item, f.name)) for f in dataclasses.fields(item)}
            return {"$type": _TAGS[type(item)], **fields}
        raise TypeError(f"{type(item).__name__} is not plain data")

    return walk(value), blobs


def decode(tree: Any, blobs: list[Blob]) -> Any:
    """The inverse of `encode`. Sequences come back as tuples."""
    if isinstance(tree, list):
        return tuple(decode(member, blobs) for member in tree)
    if not isinstance(tree, dict):
        return tree
    if "$blob" in tree:
        return blobs[tree["$blob"]]
    if "$float" in tree:
        return float(tree["$float"])
    if "$texts" in tree:
        return np.array(tree["$texts"], dtype=object)
    if "$dict" in tree:
        return {key: decode(member, blobs) for key, member in tree["$dict"].items()}
    require(tree.get("$type") in _CLASSES, f"unknown part {tree.get('$type')!r}")
    fields = {key: decode(member, blobs) for key, member in tree.items() if key != "$type"}
    built = _CLASSES[tree["$type"]](**fields)
    if hasattr(built, "check"):
        built.check()
    return built
