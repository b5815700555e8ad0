"""Each function overwrites a float64 array in C order, and returns it."""

from surefit._utils.arrays import Floats

def to_silu(x: Floats, /) -> Floats:
    """x / (1 + exp(-x))."""

def to_sine(x: Floats, /) -> Floats:
    """Its error is that of rounding x, so it is not for huge angles."""
