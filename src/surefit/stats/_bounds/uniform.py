"""Bounds on the risk of a predictor that was chosen on the same rows that score it.

All assume independent rows from one source, a loss in [0, 1], and a class of predictors fixed
before the rows were seen. Each holds for every member of the class at once, with probability at
least ``1 - delta``. None is clipped: a result of 1 or more is vacuous.
"""

import math

import numpy as np
from numpy.typing import ArrayLike

from surefit.stats._arguments import check_between, check_count, check_fraction, finite_array


def _deviation(log_chance: float, rows: int) -> float:
    return math.sqrt(-log_chance / (2 * rows))


def _check_class_arguments(training_error: float, rows: int, delta: float) -> None:
    check_between("training_error", training_error, 0, 1)
    check_count("rows", rows)
    check_fraction("delta", delta)


def finite_class_bound(training_error: float, size: int, rows: int, delta: float = 0.05) -> float:
    """Bound the risk of any one of `size` predictors: ``Rn + sqrt(log(size / delta) / (2 n))``.

    Assumes independent rows, a loss in [0, 1], and predictors listed before the rows were seen.
    Holds with probability at least ``1 - delta``.

    Examples
    --------
    >>> from surefit.stats import finite_class_bound
    >>> round(finite_class_bound(0.1, size=1000, rows=2000), 4)
    0.1498
    """
    _check_class_arguments(training_error, rows, delta)
    check_count("size", size)
    return training_error + _deviation(math.log(delta) - math.log(size), rows)


def countable_class_bound(
    training_error: float, prior: float, rows: int, delta: float = 0.05
) -> float:
    """Bound the risk of a predictor of weight `prior`: ``Rn + sqrt(log(1/(prior delta)) / (2 n))``.

    Assumes independent rows, a loss in [0, 1], and weights that sum to at most 1 over the class
    and were fixed before the rows were seen. `prior` is the bounded predictor's own weight. Holds
    with probability at least ``1 - delta``.

    Examples
    --------
    >>> from surefit.stats import countable_class_bound
    >>> round(countable_class_bound(0.1, prior=2**-20, rows=2000), 4)
    0.1649
    """
    _check_class_arguments(training_error, rows, delta)
    check_between("prior", prior, 0, 1)
    if prior == 0:
        return math.inf
    return training_error + _deviation(math.log(delta) + math.log(prior), rows)


def rademacher_complexity(losses: ArrayLike, draws: int = 1000, seed: int = 0) -> float:
    """Estimate ``E sup_f mean(sign_i loss_i)`` over random signs, by simulation.

    Parameters
    ----------
    losses : array of shape (rows, predictors)
        The loss of every predictor in the class on every row. A part of the class gives too small
        a result.
    draws : int
        Sets of signs. For losses in [0, 1] the standard error is at most
        ``1 / sqrt(rows * draws)``.
    seed : int

    Examples
    --------
    >>> from surefit.stats import rademacher_complexity
    >>> round(rademacher_complexity([[0, 0, 1, 1], [0, 1, 0, 1]], draws=20_000), 1)
    0.5
    """
    matrix = finite_array("losses", losses, (2,))
    check_count("draws", draws)
    rng, rows = np.random.default_rng(seed), len(matrix)
    batch, total = max(2_000_000 // max(matrix.shape), 1), 0.0
    for start in range(0, draws, batch):
        signs = rng.choice([-1.0, 1.0], size=(min(batch, draws - start), rows))
        total += float((signs @ matrix).max(axis=1).sum())
    return total / (rows * draws)


def massart_bound(size: int, rows: int) -> float:
    """Bound the Rademacher complexity of `size` loss vectors: ``sqrt(2 log(size) / n)``.

    Assumes only that each loss is in [-1, 1].

    Examples
    --------
    >>> from surefit.stats import massart_bound
    >>> round(massart_bound(1000, rows=2000), 4)
    0.0831
    """
    check_count("size", size)
    check_count("rows", rows)
    return math.sqrt(2 * math.log(size) / rows)


def rademacher_bound(
    training_error: float,
    complexity: float,
    rows: int,
    delta: float = 0.05,
    *,
    empirical: bool = True,
) -> float:
    """Bound the risk of any member of a class, from the Rademacher complexity of its losses.

    Assumes independent rows, a loss in [0, 1], and a class fixed before the rows were seen. Holds
    with probability at least ``1 - delta``.

    Parameters
    ----------
    empirical : bool
        True if `complexity` was measured on these rows, as by `rademacher_complexity`; the bound is
        then ``Rn + 2 complexity + 3 sqrt(log(2 / delta) / (2 n))``. False if it is the expectation
        over rows, or a bound on that such as `massart_bound`; the last term is then only
        ``sqrt(log(1 / delta) / (2 n))``.

    Examples
    --------
    >>> from surefit.stats import rademacher_bound
    >>> round(rademacher_bound(0.1, 0.02, rows=2000, empirical=False), 4)
    0.1674
    """
    _check_class_arguments(training_error, rows, delta)
    # A simulated complexity can fall just below zero, where the true one cannot.
    check_between("complexity", complexity, -1)
    chance = (
        3 * _deviation(math.log(delta / 2), rows)
        if empirical
        else _deviation(math.log(delta), rows)
    )
    return training_error + 2 * max(complexity, 0) + chance


def sauer_bound(vc_dimension: int, rows: int) -> int:
    """The most ways in which a class can label `rows` points: ``sum(comb(n, i) for i <= v)``.

    Assumes two labels. Where ``n >= v >= 1`` it is at most ``(e n / v) ** v``.

    Examples
    --------
    >>> from surefit.stats import sauer_bound
    >>> sauer_bound(2, rows=10)
    56
    """
    check_count("vc_dimension", vc_dimension, 0)
    check_count("rows", rows)
    return sum(math.comb(int(rows), i) for i in range(int(min(vc_dimension, rows)) + 1))


def vc_complexity(vc_dimension: float, rows: int) -> float:
    """Twice Massart's bound for Sauer's count. From `rows` up, it goes on rising with the class."""
    if vc_dimension == 0:
        return 0.0
    return math.sqrt(8 * vc_dimension * (1 + math.log(max(rows / vc_dimension, 1))) / rows)


def vc_bound(training_error: float, vc_dimension: float, rows: int, delta: float = 0.05) -> float:
    """Bound the error of any member of a class of VC dimension ``v``.

    The bound is ``Rn + sqrt(8 v log(e n / v) / n) + sqrt(log(1 / delta) / (2 n))``, and holds with
    probability at least ``1 - delta``. It assumes independent rows, two classes, zero-one loss,
    and a class fixed before the rows were seen. A linear rule on ``d`` features with an intercept
    has ``v = d + 1``. A result of 1 or more is vacuous, as it is whenever ``v >= n``.

    Examples
    --------
    >>> from surefit.stats import vc_bound
    >>> round(vc_bound(0.1, vc_dimension=11, rows=100_000), 4)
    0.1982
    """
    _check_class_arguments(training_error, rows, delta)
    check_between("vc_dimension", vc_dimension, 0)
    return training_error + vc_complexity(vc_dimension, rows) + _deviation(math.log(delta), rows)


def vc_excess_bound(vc_dimension: float, rows: int, delta: float = 0.05) -> float:
    """Bound how far the training-error minimiser's error exceeds that of the best in its class.

    Assumes what `vc_bound` does, and that the minimum is truly reached. Holds with probability at
    least ``1 - delta``, which is shared equally between the two deviations that it allows for.

    Examples
    --------
    >>> from surefit.stats import vc_excess_bound
    >>> round(vc_excess_bound(11, rows=100_000), 4)
    0.1029
    """
    _check_class_arguments(0, rows, delta)
    check_between("vc_dimension", vc_dimension, 0)
    return vc_complexity(vc_dimension, rows) + 2 * _deviation(math.log(delta / 2), rows)
