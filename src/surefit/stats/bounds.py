"""Finite-sample bounds from learning theory. Each function states what it assumes."""

import math
from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike

from surefit._utils.arrays import Floats
from surefit._utils.errors import SurefitError, did_you_mean
from surefit.stats._arguments import check_between, check_count, check_fraction, finite_array

# From excess surrogate risk to the most that the excess error can be.
_INVERSE_CALIBRATIONS: dict[str, Callable[[float], float]] = {
    "hinge": lambda excess: excess,
    "logistic": lambda excess: math.sqrt(2 * excess),
    "exponential": lambda excess: math.sqrt(1 - (1 - min(excess, 1)) ** 2),
}


# How far the mean of independent terms can stray, and so the risk of one fixed predictor.


def _kl(p: float, q: float) -> float:
    total = 0.0
    for a, b in ((p, q), (1 - p, 1 - q)):
        if a > 0:
            total += a * math.log(a / b) if b > 0 else math.inf
    return max(total, 0.0)


def kl(p: float, q: float) -> float:
    """The divergence of a coin of bias `p` from one of bias `q`, in nats.

    It is ``p log(p / q) + (1 - p) log((1 - p) / (1 - q))``, and at least ``2 (p - q) ** 2``.

    Examples
    --------
    >>> from surefit.stats import kl
    >>> round(kl(0.1, 0.2), 4)
    0.0367
    """
    check_between("p", p, 0, 1)
    check_between("q", q, 0, 1)
    return _kl(p, q)


def kl_inverse(p: float, divergence: float, *, upper: bool = True) -> float:
    """The largest `q` (the smallest, if not `upper`) with ``kl(p, q) <= divergence``.

    Examples
    --------
    >>> from surefit.stats import kl, kl_inverse
    >>> round(kl_inverse(0.1, kl(0.1, 0.2)), 6)
    0.2
    """
    check_between("p", p, 0, 1)
    check_between("divergence", divergence, 0)
    inside, outside = float(p), float(upper)
    for _ in range(100):
        middle = (inside + outside) / 2
        inside, outside = (middle, outside) if _kl(p, middle) < divergence else (inside, middle)
    return outside


def gaussian_kl(mean: float, other_mean: float, variance: float = 1.0) -> float:
    """The divergence between two normal distributions, assuming that they share one variance.

    Examples
    --------
    >>> from surefit.stats import gaussian_kl
    >>> gaussian_kl(0.0, 3.0, variance=4.0)
    1.125
    """
    check_between("the difference of the means", abs(mean - other_mean), 0)
    check_between("variance", variance, 1e-300)
    return (mean - other_mean) ** 2 / (2 * variance)


def chernoff_tail(observed: float, mean: float, rows: int) -> float:
    """Bound the chance that a sample mean reaches `observed` or beyond: ``exp(-n kl)``.

    Assumes `rows` independent terms in [0, 1] whose expectation is `mean`. "Beyond" is away from
    `mean`, on whichever side `observed` lies.

    Examples
    --------
    >>> from surefit.stats import chernoff_tail
    >>> round(chernoff_tail(0.2, mean=0.1, rows=100), 4)
    0.0118
    """
    check_between("observed", observed, 0, 1)
    check_between("mean", mean, 0, 1)
    check_count("rows", rows)
    return math.exp(-rows * _kl(observed, mean))


def hoeffding_tail(deviation: float, rows: int, width: float = 1.0) -> float:
    """Bound the chance that a sample mean exceeds its expectation by `deviation` or more.

    The bound is ``exp(-2 n (deviation / width) ** 2)``. It assumes `rows` independent terms, each
    confined to a range of length `width`. It is for one side; double it for both.

    Examples
    --------
    >>> from surefit.stats import hoeffding_tail
    >>> round(hoeffding_tail(0.1, rows=100), 4)
    0.1353
    """
    check_between("deviation", deviation, 0)
    check_count("rows", rows)
    check_between("width", width, 1e-150)
    return math.exp(-2 * rows * (deviation / width) ** 2)


def mcdiarmid_tail(deviation: float, differences: ArrayLike) -> float:
    """Bound the chance that a function exceeds its expectation by `deviation` or more.

    The bound is ``exp(-2 deviation ** 2 / sum(differences ** 2))``. It assumes independent
    arguments, and that changing argument ``i`` alone moves the function by at most
    ``differences[i]``. It is for one side; double it for both.

    Examples
    --------
    >>> from surefit.stats import mcdiarmid_tail
    >>> round(mcdiarmid_tail(3.0, [1, 1, 2, 2]), 4)
    0.1653
    """
    check_between("deviation", deviation, 0)
    limits = finite_array("differences", differences)
    if limits.min() < 0:
        raise SurefitError("differences cannot be negative. Give the size of each largest change.")
    total = float(limits @ limits)
    return math.exp(-2 * deviation**2 / total) if total else float(deviation == 0)


def chernoff_bound(mean_loss: float, rows: int, delta: float = 0.05) -> float:
    """Bound one predictor's risk: the largest `q` with ``n kl(mean_loss, q) <= log(1 / delta)``.

    Assumes independent rows, a loss in [0, 1], and a predictor fixed before the rows were seen.
    Holds with probability at least ``1 - delta``, and is never above `hoeffding_bound`.

    Examples
    --------
    >>> from surefit.stats import chernoff_bound
    >>> round(chernoff_bound(0.0, rows=100), 4)
    0.0295
    """
    _check_mean_arguments(mean_loss, rows, delta)
    return kl_inverse(mean_loss, -math.log(delta) / rows)


def hoeffding_bound(mean_loss: float, rows: int, delta: float = 0.05) -> float:
    """Bound one predictor's risk: ``mean_loss + sqrt(log(1 / delta) / (2 n))``.

    Assumes independent rows, a loss in [0, 1], and a predictor fixed before the rows were seen.
    Holds with probability at least ``1 - delta``.

    Examples
    --------
    >>> from surefit.stats import hoeffding_bound
    >>> round(hoeffding_bound(0.0, rows=100), 4)
    0.1224
    """
    _check_mean_arguments(mean_loss, rows, delta)
    return mean_loss + math.sqrt(-math.log(delta) / (2 * rows))


def _check_mean_arguments(mean_loss: float, rows: int, delta: float) -> None:
    check_between("mean_loss", mean_loss, 0, 1)
    check_count("rows", rows)
    check_fraction("delta", delta)


# Bounds on the risk of a predictor that was chosen on the same rows that score it.
#
# All assume independent rows from one source, a loss in [0, 1], and a class of predictors fixed
# before the rows were seen. Each holds for every member of the class at once, with probability at
# least ``1 - delta``. None is clipped: a result of 1 or more is vacuous.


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


# The least error that any rule can have, and how far above it certain rules lie.
#
# References: Devroye, Györfi and Lugosi (1996); Bartlett, Jordan and McAuliffe (2006).


def _probabilities(name: str, values: ArrayLike, dimensions: tuple[int, ...] = (1,)) -> Floats:
    array = finite_array(name, values, dimensions)
    if array.min() < 0 or array.max() > 1:
        raise SurefitError(f"{name} must lie between 0 and 1.")
    return array


def _mean(values: Floats, weight: ArrayLike | None) -> float:
    if weight is None:
        return float(values.mean())
    mass = finite_array("weight", weight)
    if mass.shape != values.shape or mass.min() < 0 or not mass.any():
        raise SurefitError(f"weight must hold {len(values):,} numbers of 0 or more, not all 0.")
    # A point without mass may have an infinite value.
    return float(np.average(values[mass > 0], weights=mass[mass > 0]))


def _pair(truth: ArrayLike, estimate: ArrayLike) -> tuple[Floats, Floats]:
    eta, guess = _probabilities("truth", truth), _probabilities("estimate", estimate)
    if eta.shape != guess.shape:
        raise SurefitError(f"truth has {len(eta):,} values but estimate has {len(guess):,}.")
    return eta, guess


def bayes_risk(
    probabilities: ArrayLike, weight: ArrayLike | None = None, costs: ArrayLike | None = None
) -> float:
    """The least risk that any rule can have on a known distribution: ``E min(eta, 1 - eta)``.

    Assumes that `probabilities` are the true ones. It is exact if the points and their `weight`
    are the whole distribution of the inputs, and a Monte Carlo estimate if they are a sample.

    Parameters
    ----------
    probabilities : array of shape (points,) or (points, classes)
        Of class 1, or of every class, at each point.
    weight : array of shape (points,), optional
        The mass of each point; equal by default.
    costs : array of shape (classes, classes), optional
        By true class, then decided class. Zero-one by default.

    Examples
    --------
    >>> from surefit.stats import bayes_risk
    >>> round(bayes_risk([0.1, 0.7], weight=[0.5, 0.5]), 3)
    0.2
    """
    table = _probabilities("probabilities", probabilities, (1, 2))
    table = np.column_stack([1 - table, table]) if table.ndim == 1 else table
    if not np.allclose(table.sum(axis=1), 1, atol=1e-4):
        raise SurefitError("Each row of probabilities must sum to 1.")
    classes = table.shape[1]
    matrix = 1 - np.eye(classes) if costs is None else finite_array("costs", costs, (2,))
    if matrix.shape != (classes, classes):
        raise SurefitError(f"costs must have shape {(classes, classes)}, not {matrix.shape}.")
    return _mean((table @ matrix).min(axis=1), weight)


def excess_risk(truth: ArrayLike, estimate: ArrayLike, weight: ArrayLike | None = None) -> float:
    """How far the error of deciding by ``estimate > 1/2`` lies above the Bayes risk.

    It is ``E |2 eta - 1|`` over the points that are decided wrongly. Assumes two classes, and that
    `truth` holds the true probability ``eta`` of class 1 at each point of mass `weight`.

    Examples
    --------
    >>> from surefit.stats import excess_risk
    >>> round(excess_risk([0.1, 0.7], [0.2, 0.4]), 3)
    0.2
    """
    eta, guess = _pair(truth, estimate)
    return _mean(np.abs(2 * eta - 1) * ((guess > 0.5) != (eta > 0.5)), weight)


def plug_in_bound(
    truth: ArrayLike, estimate: ArrayLike, weight: ArrayLike | None = None, *, by: str = "distance"
) -> float:
    """Bound `excess_risk` by how well the probabilities are estimated, on the same assumptions.

    Parameters
    ----------
    by : {"distance", "kl"}
        ``2 E |eta - estimate|``, or the looser ``sqrt(2 E kl(eta, estimate))``, in which the
        expectation is the excess log loss.

    Examples
    --------
    >>> from surefit.stats import plug_in_bound
    >>> round(plug_in_bound([0.1, 0.7], [0.2, 0.4]), 3)
    0.4
    """
    from scipy.special import rel_entr

    eta, guess = _pair(truth, estimate)
    if by == "distance":
        return 2 * _mean(np.abs(eta - guess), weight)
    if by != "kl":
        raise SurefitError(f'by cannot be "{by}". {did_you_mean(by, ["distance", "kl"])}')
    return math.sqrt(2 * max(_mean(rel_entr(eta, guess) + rel_entr(1 - eta, 1 - guess), weight), 0))


def surrogate_bound(excess: float, loss: str) -> float:
    """Bound a score's excess error by its excess risk under a convex loss of the margin.

    Assumes two classes, decided by the score's sign, and that `excess` is measured from the least
    risk of any function at all, not from the best in some class.

    Parameters
    ----------
    excess : float
    loss : {"hinge", "logistic", "exponential"}
        The logistic loss is in nats. The bounds are ``excess``, ``sqrt(2 excess)`` and
        ``sqrt(1 - (1 - excess) ** 2)``, and at most 1.

    Examples
    --------
    >>> from surefit.stats import surrogate_bound
    >>> surrogate_bound(0.02, "logistic")
    0.2
    """
    check_between("excess", excess, 0)
    if loss not in _INVERSE_CALIBRATIONS:
        raise SurefitError(f'loss cannot be "{loss}". {did_you_mean(loss, _INVERSE_CALIBRATIONS)}')
    return min(float(_INVERSE_CALIBRATIONS[loss](excess)), 1.0)


def nearest_neighbour_bound(
    bayes_error: float, lipschitz: float, dimensions: int, rows: int
) -> float:
    """Bound the 1-NN rule's mean error: ``2 R* + 3 c sqrt(d) n ** (-1 / (d + 1))``.

    Assumes two classes, independent rows in the unit cube, and a probability of class 1 that
    changes by at most `lipschitz` per unit of Euclidean distance. It bounds the average over
    training samples, and so certifies no fitted model.

    Examples
    --------
    >>> from surefit.stats import nearest_neighbour_bound
    >>> round(nearest_neighbour_bound(0.1, lipschitz=1.0, dimensions=1, rows=10_000), 3)
    0.23
    """
    check_between("bayes_error", bayes_error, 0, 0.5)
    check_between("lipschitz", lipschitz, 0)
    check_count("dimensions", dimensions)
    check_count("rows", rows)
    reach = math.sqrt(dimensions) * math.pow(rows, -1 / (dimensions + 1))
    return 2 * bayes_error + 3 * lipschitz * reach
