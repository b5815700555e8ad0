"""Tests of decoded values against the annotations of the fields that are to hold them."""

import dataclasses
import types
from collections.abc import Callable, Mapping, Sequence
from functools import cache
from typing import Any, Literal, Union, get_args, get_origin, get_type_hints

import numpy as np

Test = Callable[[Any], bool]

# As in Python's own arithmetic, a narrower kind of number may stand for a wider one.
_STAND_INS: dict[Any, tuple[type, ...]] = {float: (int, float)}
_ARRAY_KINDS = {np.floating: "fiub", np.integer: "iu", np.bool_: "b"}


@cache
def field_tests(cls: Any) -> dict[str, Test]:
    """For each field of a dataclass, whether a value has the type that it declares."""
    hints = get_type_hints(cls)
    return {field.name: _test_for(hints[field.name]) for field in dataclasses.fields(cls)}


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
