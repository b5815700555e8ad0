"""How far the mean of independent terms can stray, and so the risk of one fixed predictor."""

import math

from numpy.typing import ArrayLike

from surefit._utils.errors import SurefitError
from surefit.stats._arguments import check_between, check_count, check_fraction, finite_array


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
