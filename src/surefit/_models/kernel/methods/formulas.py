"""Kernels written as formulas, such as "gaussian + 0.5 * linear". They are parsed, never run."""

import ast
import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from surefit._models.base import Choice
from surefit._models.kernel.kernels import ConstantKernel, Kernel, LinearKernel
from surefit._utils.errors import did_you_mean

STRING = "string"
# Not tanh, which would leave the result with no norm.
PARTS = ("gaussian", "laplace", "manhattan", "matern32", "matern52", "polynomial", "linear", STRING)
MOST_CHARACTERS = 200
_FORM = 'Join kernels and positive numbers with + and *, as in "gaussian + 0.5 * linear".'


@dataclass(frozen=True)
class KernelChoice(Choice):
    """Searches keep to `values`. Users may also give a formula."""

    def accept(self, value: Any) -> Any:
        if value in self.values:
            return super().accept(value)
        if not isinstance(value, str) or not names_in(value):
            raise ValueError(_FORM)
        return ast.unparse(_parsed(value))


def names_in(formula: str) -> list[str]:
    names: list[str] = []

    def note(name: str) -> Kernel:
        names.append(name)
        return LinearKernel()

    compose(formula, note)
    return names


def is_formula(kernel: str) -> bool:
    """Whether it is more than the name of one kernel on numbers."""
    return kernel == STRING or not kernel.isidentifier()


def has_string(kernel: str) -> bool:
    return is_formula(kernel) and STRING in names_in(kernel)


def compose(formula: str, part: Callable[[str], Kernel]) -> Kernel:
    """The formula's kernel, given that of each name."""

    def build(node: ast.expr) -> Kernel:
        match node:
            case ast.BinOp(left, ast.Add(), right):
                return build(left) + build(right)
            case ast.BinOp(left, ast.Mult(), right):
                return build(left) * build(right)
            case ast.Constant(int(value) | float(value)) if 0 < value < math.inf:
                return ConstantKernel(float(value))
            case ast.Name(name) if name in PARTS:
                return part(name)
            case ast.Name(name):
                raise ValueError(f"{did_you_mean(name, PARTS)} {_FORM}")
        raise ValueError(_FORM)

    return build(_parsed(formula))


def _parsed(formula: str) -> ast.expr:
    if len(formula) > MOST_CHARACTERS:
        raise ValueError(f"Write it in at most {MOST_CHARACTERS} characters.")
    try:
        return ast.parse(formula.strip(), mode="eval").body
    except SyntaxError:
        raise ValueError(_FORM) from None
