"""Plain data to and from JSON and arrays, for model files and checkpoints alike.

A class marked `storable` is a frozen dataclass whose fields hold only None, Booleans, numbers,
text, bytes, arrays, tuples, dicts with text keys, and other such classes. Its tag and field names
are the file format. A field added later needs a default. After any other change the class takes
a new tag, and a `migration` reads the old one.
"""

import dataclasses
import hashlib
import inspect
import math
import types
from collections.abc import Callable, Mapping, Sequence
from functools import cache
from typing import (
    Any,
    Literal,
    TypeVar,
    Union,
    dataclass_transform,
    get_args,
    get_origin,
    get_type_hints,
)

import numpy as np

Test = Callable[[Any], bool]
# As in Python's own arithmetic, a narrower kind of number may stand for a wider one.
_STAND_INS: dict[Any, tuple[type, ...]] = {float: (int, float)}
_ARRAY_KINDS = {np.floating: "fiub", np.integer: "iu", np.bool_: "b"}
T = TypeVar("T")
Builder = TypeVar("Builder", bound=Callable[..., Any])
Blob = np.ndarray[Any, Any] | bytes
_CLASSES: dict[str, type] = {}
_TAGS: dict[type, str] = {}
_MIGRATIONS: dict[str, Callable[..., Any]] = {}


@cache
def field_tests(builder: Any) -> dict[str, Test]:
    """For each field of a dataclass or a migration, whether a value has the declared type."""
    hints = get_type_hints(builder)
    if dataclasses.is_dataclass(builder):
        return {field.name: _test_for(hints[field.name]) for field in dataclasses.fields(builder)}
    return {name: _test_for(hints[name]) for name in inspect.signature(builder).parameters}


def _test_for(hint: Any) -> Test:
    origin, arguments = get_origin(hint) or hint, get_args(hint)
    if origin in (Union, types.UnionType):
        options = [_test_for(argument) for argument in arguments]
        return lambda value: any(test(value) for test in options)
    if origin is Literal:
        return lambda value: isinstance(value, str | int | None) and value in arguments
    if origin is np.ndarray or getattr(origin, "__name__", "") == "NDArray":
        return _array_test(arguments)
    if origin in (tuple, list, Sequence):
        return _sequence_test(arguments, fixed=origin is tuple and ... not in arguments)
    if origin in (dict, Mapping):
        test = _test_for(arguments[1] if arguments else Any)
        return lambda value: isinstance(value, dict) and all(map(test, value.values()))
    if origin is not Any and isinstance(origin, type):
        accepted = _STAND_INS.get(origin, origin)
        return lambda value: isinstance(value, accepted)
    return lambda value: True


def _sequence_test(arguments: tuple[Any, ...], *, fixed: bool) -> Test:
    if fixed and arguments:
        tests = [_test_for(argument) for argument in arguments]
        return lambda value: (
            isinstance(value, tuple)
            and len(value) == len(tests)
            and all(test(member) for test, member in zip(tests, value, strict=True))
        )
    test = _test_for(arguments[0] if arguments else Any)
    return lambda value: isinstance(value, tuple) and all(map(test, value))


def _array_test(arguments: tuple[Any, ...]) -> Test:
    scalar = arguments[-1] if arguments else Any
    if get_origin(scalar) is np.dtype:
        scalar = get_args(scalar)[0]
    scalar = get_origin(scalar) or scalar
    for family, kinds in _ARRAY_KINDS.items():
        if isinstance(scalar, type) and issubclass(scalar, family):
            return lambda value: isinstance(value, np.ndarray) and value.dtype.kind in kinds
    return lambda value: isinstance(value, np.ndarray)


class DamagedError(ValueError):
    """Stored data does not describe a valid object."""


class UnknownPartError(DamagedError):
    """Stored data names a class or a field that this version lacks."""


def require(condition: object, what: str) -> None:
    """For `check` methods, which `decode` calls on each object that it builds."""
    if not condition:
        raise DamagedError(what)


@dataclass_transform(frozen_default=True, eq_default=False)
def storable(tag: str, *, eq: bool = False) -> Callable[[type[T]], type[T]]:
    """Make a class a frozen dataclass that is stored under `tag`."""

    def register(cls: type[T]) -> type[T]:
        holder = _CLASSES.get(tag, cls)
        if (holder.__module__, holder.__qualname__) != (cls.__module__, cls.__qualname__):
            raise TypeError(f'the tag "{tag}" already belongs to {holder}')
        if tag in _MIGRATIONS:
            raise TypeError(f'the tag "{tag}" is retired')
        _CLASSES[tag] = cls = dataclasses.dataclass(frozen=True, eq=eq)(cls)
        _TAGS[cls] = tag
        # What an object has cached stays behind when it goes to another process.
        cls.__getstate__ = _field_values  # type: ignore[method-assign, assignment]
        return cls

    return register


def migration(tag: str) -> Callable[[Builder], Builder]:
    """Have a function read the parts that older versions stored under the retired `tag`.

    Its parameters are the old fields, decoded and tested against its annotations. It returns
    today's object, whose `check` then runs. For a part that only occurred inside other retired
    parts, mark a plain dataclass instead.
    """

    def register(builder: Builder) -> Builder:
        if tag in _CLASSES:
            raise TypeError(f'the tag "{tag}" still belongs to {_CLASSES[tag]}')
        _MIGRATIONS[tag] = builder
        return builder

    return register


def _field_values(item: Any) -> dict[str, Any]:
    return {field.name: getattr(item, field.name) for field in dataclasses.fields(item)}


def encode(value: Any) -> tuple[Any, list[Blob]]:
    """A JSON tree, and the arrays and bytes that it refers to by position.

    An array or an object that occurs many times is stored once.
    """
    encoder = _Encoder()
    return encoder.walk(value), encoder.blobs


def digest(value: Any) -> bytes:
    """Equal only for plain values of the same content."""
    tree, blobs = encode(value)
    found = hashlib.sha256(repr(tree).encode())
    for array in map(np.asarray, blobs):
        found.update(f"{array.dtype}{array.shape}".encode() + array.tobytes())
    return found.digest()


def decode(tree: Any, blobs: list[Blob]) -> Any:
    """The inverse of `encode`. Sequences come back as tuples.

    Each object's fields are tested against their annotations, and then by its `check` method.
    Whatever is wrong with the tree, the error is a `DamagedError`.
    """
    try:
        return _Decoder(blobs).walk(tree)
    except RecursionError:
        raise DamagedError("its parts are nested too deeply") from None


class _Encoder:
    def __init__(self) -> None:
        self.blobs: list[Blob] = []
        self._positions: dict[int, int] = {}
        # Holding each object keeps its id from passing to another.
        self._objects: dict[int, tuple[Any, int, dict[str, Any]]] = {}

    def walk(self, item: Any) -> Any:
        if isinstance(item, np.generic):
            item = item.item()
        if isinstance(item, float) and not math.isfinite(item):
            return {"$float": repr(item)}
        if item is None or isinstance(item, bool | int | float | str):
            return item
        if isinstance(item, np.ndarray) and item.dtype.kind in "OUT":
            return {"$texts": self.walk(item.tolist())}
        if isinstance(item, np.ndarray | bytes):
            return self._blob(item)
        if isinstance(item, tuple | list):
            return [self.walk(member) for member in item]
        if isinstance(item, Mapping) and all(isinstance(key, str) for key in item):
            return {"$dict": {key: self.walk(member) for key, member in item.items()}}
        if type(item) in _TAGS:
            return self._object(item)
        raise TypeError(f"{type(item).__name__} is not plain data")

    def _blob(self, blob: Blob) -> dict[str, int]:
        if id(blob) not in self._positions:
            self._positions[id(blob)] = len(self.blobs)
            self.blobs.append(blob)
        return {"$blob": self._positions[id(blob)]}

    def _object(self, item: Any) -> dict[str, Any]:
        if id(item) in self._objects:
            _, number, first = self._objects[id(item)]
            first["$id"] = number
            return {"$same": number}
        fields = {name: self.walk(value) for name, value in _field_values(item).items()}
        node = {"$type": _TAGS[type(item)], **fields}
        self._objects[id(item)] = item, len(self._objects), node
        return node


class _Decoder:
    def __init__(self, blobs: list[Blob]) -> None:
        self._blobs = dict(enumerate(blobs))
        self._objects: dict[int, Any] = {}

    def walk(self, tree: Any) -> Any:
        if isinstance(tree, list):
            return tuple([self.walk(member) for member in tree])
        if not isinstance(tree, dict):
            return tree
        match tree:
            case {"$blob": int(position)} if position in self._blobs:
                return self._blobs[position]
            case {"$type": str(tag)}:
                return self._object(tag, tree)
            case {"$same": int(number)} if number in self._objects:
                return self._objects[number]
            case {"$float": "nan" | "inf" | "-inf" as text}:
                return float(text)
            case {"$texts": list(texts)}:
                return np.array(self.walk(texts), dtype=object)
            case {"$dict": dict(members)}:
                return {key: self.walk(member) for key, member in members.items()}
        raise DamagedError("it refers to a part that is not there")

    def _object(self, tag: str, tree: dict[str, Any]) -> Any:
        builder = _CLASSES.get(tag) or _MIGRATIONS.get(tag)
        if builder is None:
            raise UnknownPartError(f'a part of the kind "{tag[:60]}"')
        tests = field_tests(builder)
        fields = {key: self.walk(node) for key, node in tree.items() if key not in ("$type", "$id")}
        for name, value in fields.items():
            if name not in tests:
                raise UnknownPartError(f'a field "{name[:60]}" in a part of the kind "{tag}"')
            if not tests[name](value):
                raise DamagedError(f'the field "{name}" of "{tag}" has the wrong type')
        built = _build(tag, builder, fields)
        if isinstance(tree.get("$id"), int):
            self._objects[tree["$id"]] = built
        return built


def _build(tag: str, builder: Callable[..., Any], fields: dict[str, Any]) -> Any:
    try:
        built = builder(**fields)
        if hasattr(built, "check"):
            built.check()
    except DamagedError:
        raise
    except Exception as error:
        # A check that cannot even run, on an array of the wrong shape for example, has failed.
        raise DamagedError(f'the fields of "{tag}" do not fit together') from error
    return built
