"""Intervals and comparisons for losses that the user has already worked out."""

import dataclasses
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from surefit._utils.errors import warn
from surefit.stats._arguments import check_fraction, finite_array, group_codes, row_weights
from surefit.stats._best_set import could_be_best
from surefit.stats._claims import cautions
from surefit.stats._metrics.custom import CustomLoss
from surefit.stats._outcomes import Outcomes
from surefit.stats._paired_tests import paired_tests
from surefit.stats._risk import Risk, estimate_risk


def _outcomes(losses: Any, weight: Any, group: Any, ordered: bool, level: float) -> Outcomes:
    check_fraction("level", level)
    rows = len(losses)
    outcomes = Outcomes(
        losses,
        np.zeros((rows, 1)),
        weight=row_weights(weight, rows),
        group=group_codes(group, rows),
        ordered=ordered,
    )
    for caution in cautions(outcomes, rows="scored"):
        warn(caution)
    return outcomes


def loss_risk(
    losses: ArrayLike,
    limits: Sequence[float] | None = None,
    *,
    weight: ArrayLike | None = None,
    group: ArrayLike | None = None,
    ordered: bool = False,
    level: float = 0.95,
) -> Risk:
    """The mean of one predictor's losses on held-out rows, with its interval.

    Parameters
    ----------
    losses : array of shape (rows,)
    limits : (least, most), optional
        What the loss can ever be, known before the rows were seen. With it, and without `weight`,
        `group` or `ordered`, the interval is exact.
    weight, group : arrays of shape (rows,), optional
        The importance of each row; the rows that belong together.
    ordered : bool
        Whether the rows are in time order, so that neighbours may be alike.
    level : float

    Examples
    --------
    >>> from surefit.stats import loss_risk
    >>> risk = loss_risk([0.1, 0.3, 0.2, 0.0] * 50, limits=(0, 1))
    >>> risk.exact, risk.low < 0.15 < risk.bound < risk.high
    (True, True)
    """
    outcomes = _outcomes(finite_array("losses", losses), weight, group, ordered, level)
    metric = CustomLoss("loss", lambda given, _: given, "regression", (), limits)
    return estimate_risk(metric, outcomes, level)


def compare_losses(
    losses: ArrayLike,
    *,
    weight: ArrayLike | None = None,
    group: ArrayLike | None = None,
    ordered: bool = False,
    level: float = 0.95,
    seed: int = 0,
) -> dict[str, list[Any]]:
    """Compare predictors by their losses on the same held-out rows. All results are approximate.

    Parameters
    ----------
    losses : array of shape (rows, predictors)
    weight, group, ordered, level
        As in `loss_risk`.
    seed : int

    Returns
    -------
    A dict. ``could_be_best`` says of each predictor whether it was not shown to be worse than
    another. ``pairs`` has a dict for each pair: the positions ``first`` and ``second``, the
    ``difference`` of their mean losses with ``low`` and ``high`` for that pair alone, and
    ``p_student`` and ``p_permutation``, which are corrected for the number of pairs.

    Examples
    --------
    >>> import numpy as np
    >>> from surefit.stats import compare_losses
    >>> losses = np.random.default_rng(1).exponential([1.0, 1.0, 2.0], size=(400, 3))
    >>> compare_losses(losses)["could_be_best"]
    [True, True, False]
    """
    matrix = finite_array("losses", losses, (2,))
    outcomes = _outcomes(matrix[:, 0], weight, group, ordered, level)
    arguments = (matrix, outcomes.weight, outcomes.group, ordered, level, seed)
    return {
        "could_be_best": could_be_best(*arguments).tolist(),
        "pairs": [dataclasses.asdict(pair) for pair in paired_tests(*arguments)],
    }
