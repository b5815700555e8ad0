"""A test of whether the loss has risen, which may be looked at after every row for ever.

Bets are placed against the hypothesis that each new loss has a mean of at most `limit`, given
those before it. Under it the wealth is a nonnegative supermartingale that starts at 1, so by
Ville's inequality it ever reaches 20 with probability at most 5%. A fresh bet starts every 100
rows, so that a late rise is not hidden by a long good spell.
"""

import dataclasses
import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from surefit._utils.errors import SurefitError

STAKES = np.array([0.01, 0.02, 0.05, 0.1, 0.2, 0.4])
ALARM_AT = 20.0
_RESTART_ROWS = 100
# Giving wealth away keeps the test valid, and the state finite.
_MOST_WEALTH = 1e100


@dataclass(frozen=True)
class LossMonitor:
    """Watches a stream of losses for a rise in their mean above `limit`.

    If the mean never exceeds `limit`, the chance of ever raising the alarm is at most 5%, however
    often it is checked. Losses must be nonnegative but need no upper bound. Whether and when a
    row's label arrives must not depend on its loss.

    Parameters
    ----------
    limit : float
        The most that the mean loss should be, such as the upper end of a `Risk`.

    Examples
    --------
    >>> from surefit.stats import LossMonitor
    >>> monitor = LossMonitor(0.1).update([0] * 19 + [1])
    >>> monitor.alarm
    False
    >>> monitor = LossMonitor.from_dict(monitor.to_dict()).update([1, 0] * 10)
    >>> monitor.alarm, monitor.alarm_row
    (True, 39)
    """

    limit: float
    rows: int = 0
    total_loss: float = 0.0
    wealth: tuple[float, ...] = (0.0,) * len(STAKES)
    # How many rows had been seen when the alarm was first raised. It then stays raised.
    alarm_row: int | None = None
    # The part of the 5% that this monitor may spend, where several share it.
    share: float = 1.0

    def __post_init__(self) -> None:
        if not 0 < self.limit < math.inf:
            raise SurefitError(
                f"A loss cannot be monitored against a limit of {self.limit:g}: it must be "
                "positive and finite. Fit with more test rows, so that the risk has an upper end."
            )

    @property
    def alarm(self) -> bool:
        """Whether the mean loss has been shown to exceed the limit. Once raised, it stays."""
        return self.alarm_row is not None

    @property
    def evidence(self) -> float:
        """The wealth now, with that kept back for later bets. The alarm is raised at 20."""
        kept_back = 1 / ((self.rows - 1) // _RESTART_ROWS + 2)
        return self.share * (float(np.mean(self.wealth)) + kept_back)

    def update(self, losses: ArrayLike) -> "LossMonitor":
        """The monitor after these losses, in order. How they are batched makes no difference."""
        values = np.asarray(losses, dtype=float).ravel()
        if not np.all(np.isfinite(values) & (values >= 0)):
            raise SurefitError("Only finite losses of zero or more can be monitored.")
        wealth, rows, alarm_row = np.array(self.wealth), self.rows, self.alarm_row
        for block in np.split(values, range(-rows % _RESTART_ROWS, len(values), _RESTART_ROWS)):
            if not len(block):
                continue
            bet, within = divmod(rows, _RESTART_ROWS)
            if not within:
                wealth = wealth + 1 / ((bet + 1) * (bet + 2))
            with np.errstate(over="ignore"):
                factors = 1 + STAKES * (block[:, np.newaxis] / self.limit - 1)
                path = np.minimum(wealth * np.cumprod(factors, axis=0), _MOST_WEALTH)
            crossed = np.flatnonzero(path.mean(axis=1) + 1 / (bet + 2) >= ALARM_AT / self.share)
            if alarm_row is None and len(crossed):
                alarm_row = rows + int(crossed[0]) + 1
            wealth, rows = path[-1], rows + len(block)
        total = self.total_loss + float(values.sum())
        return LossMonitor(self.limit, rows, total, tuple(wealth.tolist()), alarm_row, self.share)

    def to_dict(self) -> dict[str, Any]:
        """The whole state, fit for JSON."""
        return {**dataclasses.asdict(self), "wealth": list(self.wealth)}

    @classmethod
    def from_dict(cls, state: Mapping[str, Any]) -> "LossMonitor":
        """The inverse of `to_dict`."""
        try:
            wealth = tuple(map(float, state["wealth"]))
            rows, alarm_row = int(state["rows"]), state["alarm_row"]
            if len(wealth) != len(STAKES) or not all(0 <= x < math.inf for x in (*wealth, rows)):
                raise ValueError
            alarm_row = None if alarm_row is None else int(alarm_row)
            if not 0 < (share := float(state.get("share", 1))) <= 1:
                raise ValueError
            return cls(
                float(state["limit"]), rows, float(state["total_loss"]), wealth, alarm_row, share
            )
        except (KeyError, TypeError, ValueError, OverflowError):
            raise SurefitError("The monitor's state is damaged. Start a new one.") from None
