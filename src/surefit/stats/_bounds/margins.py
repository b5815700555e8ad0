"""The Rademacher bound for a linear or kernel classifier whose norm the rows chose."""

import math

import numpy as np

from surefit._utils.arrays import Floats

# The norms that are allowed for: 1, and each this many times the last.
NORM_STEP = 2**0.25
NORMS = 120


def margin_bound(
    margins: Floats, trace: float, delta: float, bits: float = 0.0
) -> tuple[float, float]:
    """A bound on the error of the sign of a function f of norm 1, and the margin that gives it.

    `margins` are y f(x) on n independent rows, with y = ±1, and `trace` is the sum of k(x, x).
    For a norm B fixed beforehand, with probability 1 - δ (Mohri and others, 2018, theorems 5.8 and
    6.12), the error is at most

        mean(clip(1 - B y f(x), 0, 1)) + 2 B sqrt(trace) / n + 3 sqrt(log(2 / δ) / (2 n)).

    Norm number r gets the share 1 / ((r + 1)(r + 2)) of `delta`, so the best may be taken. A kernel
    that the rows chose, and that a prefix code names in so many `bits`, gets 2^-bits of that.

    >>> round(margin_bound(np.ones(10_000), trace=10_000, delta=0.05)[0], 3)
    0.064
    """
    rows, ranks = len(margins), np.arange(NORMS)
    norms = NORM_STEP**ranks
    losses = np.array([np.clip(1 - norm * margins, 0, 1).mean() for norm in norms])
    surprise = np.log(2 * (ranks + 1) * (ranks + 2) / delta) + bits * math.log(2)
    bounds = losses + 2 * norms * math.sqrt(trace) / rows + 3 * np.sqrt(surprise / (2 * rows))
    return float(bounds.min()), float(1 / norms[bounds.argmin()])


def code_length(values: Floats) -> int:
    """Bits that name these numbers, each as ±m 2^e with an odd m, in Elias's gamma code.

    >>> code_length(np.array([0.0])), code_length(np.array([1.0])), code_length(np.array([0.75]))
    (1, 5, 9)
    """
    bits = 0
    for value in np.ravel(values).tolist():
        whole, power = abs(value).as_integer_ratio()
        if whole:
            twos = (whole & -whole).bit_length() - 1
            exponent = twos + power.bit_length() - 1
            bits += 2 * (whole >> twos).bit_length() + 2 * (exponent + 1).bit_length()
        bits += 1
    return bits
