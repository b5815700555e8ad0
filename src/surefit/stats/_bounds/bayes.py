"""The least error that any rule can have, and how far above it certain rules lie.

References: Devroye, Györfi and Lugosi (1996); Bartlett, Jordan and McAuliffe (2006).
"""

import math
from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike

from surefit._utils.arrays import Floats
from surefit._utils.errors import SurefitError, did_you_mean
from surefit.stats._arguments import check_between, check_count, finite_array

# From excess surrogate risk to the most that the excess error can be.
_INVERSE_CALIBRATIONS: dict[str, Callable[[float], float]] = {
    "hinge": lambda excess: excess,
    "logistic": lambda excess: math.sqrt(2 * excess),
    "exponential": lambda excess: math.sqrt(1 - (1 - min(excess, 1)) ** 2),
}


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
