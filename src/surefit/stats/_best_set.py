"""Which candidates could be the best, and which need not finish their folds.

Reference: Lei (2020), "Cross-validation with confidence".
"""

import numpy as np

from surefit._utils.arrays import Bools, Floats, Ints
from surefit.stats._intervals import LinearisedEstimate, student_quantile
from surefit.stats._outcomes import shares_of, unit_sums, units_of

_DRAWS = 1000
_RACE_ROWS = 100
# The normal quantile for this is 2.576.
_RACE_CONFIDENCE = 0.995


def could_be_best(
    losses: Floats,
    weight: Floats | None = None,
    group: Ints | None = None,
    ordered: bool = False,
    level: float = 0.95,
    seed: int = 0,
) -> Bools:
    """The columns of out-of-fold losses that a paired max-T test does not show to be worse.

    A column with a loss that is not finite is never kept.
    """
    finite = np.asarray(np.isfinite(losses).all(axis=0))
    kept = finite.copy()
    if finite.any():
        p_values = best_p_values(losses[:, finite], weight, group, ordered, seed)
        kept[finite] = p_values > 1 - level
    return kept


def best_p_values(
    losses: Floats, weight: Floats | None, group: Ints | None, ordered: bool, seed: int
) -> Floats:
    """For each column, the p-value of the hypothesis that no other has a smaller risk."""
    rows, columns = losses.shape
    shares, units = shares_of(rows, weight), units_of(rows, group, ordered)
    count = np.count_nonzero(unit_sums(shares, units))
    if count < 2 or columns < 2:
        return np.ones(columns)
    # Only differences matter, and taking out what the columns share keeps the small ones precise.
    losses = losses - losses[:, [np.argmin(shares @ losses)]].astype(float)
    losses /= np.abs(losses).max() or 1.0
    means = shares @ losses
    influence = unit_sums(shares[:, np.newaxis] * (losses - means), units)
    covariance = influence.T @ influence * count / (count - 1)
    variances = np.diag(covariance)
    errors = np.sqrt(np.maximum(variances[:, np.newaxis] + variances - 2 * covariance, 0))
    rng = np.random.default_rng(seed)
    values, vectors = np.linalg.eigh(covariance)
    draws = rng.standard_normal((_DRAWS, columns)) @ (vectors * np.sqrt(np.maximum(values, 0))).T
    # The standard errors are estimates too, which matters with few groups or ten blocks of time.
    draws /= np.sqrt(rng.chisquare(count - 1, (_DRAWS, 1)) / (count - 1))
    return np.array([_p_value(j, means, errors[j], draws) for j in range(columns)])


def _p_value(column: int, means: Floats, errors: Floats, draws: Floats) -> float:
    gaps = means[column] - means
    varies = errors > 1e-12
    if np.any(gaps[~varies] > 1e-12):
        return 0.0
    if not np.any(gaps[varies] > 0):
        return 1.0
    observed = np.max(gaps[varies] / errors[varies])
    simulated = ((draws[:, [column]] - draws[:, varies]) / errors[varies]).max(axis=1)
    return float(np.mean(simulated >= observed))


def is_beaten(
    losses: Floats,
    leader_losses: Floats,
    weight: Floats | None = None,
    group: Ints | None = None,
    ordered: bool = False,
) -> bool:
    """Whether a candidate is so far behind on the rows scored that it can stop. A heuristic."""
    rows = len(losses)
    if rows < _RACE_ROWS:
        return False
    if not np.isfinite(losses).all():
        return bool(np.isfinite(leader_losses).all())
    shares, gaps = shares_of(rows, weight), losses - leader_losses
    gap = float(shares @ gaps)
    linearised = LinearisedEstimate.of(
        gap, shares * (gaps - gap), shares, units_of(rows, group, ordered)
    )
    return gap > student_quantile(linearised.count - 1, _RACE_CONFIDENCE) * linearised.error
