"""Choosing again and again among a few actions, whose rewards are seen only when chosen.

References: Auer, Cesa-Bianchi and Fischer (2002); Garivier and Cappé (2011); Agrawal and Goyal
(2012).
"""

import dataclasses
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from surefit._utils.errors import SurefitError, did_you_mean
from surefit.stats._arguments import check_between, check_count, scaled_to_bounds
from surefit.stats._bounds.concentration import kl_inverse

POLICIES = ("thompson", "kl_ucb", "ucb")


@dataclass(frozen=True)
class Bandit:
    """Picks among models or actions, and picks the best more and more often.

    What it loses against always picking the best grows only as the logarithm of the number of
    rounds, if each arm's rewards are independent, with a mean that does not change. It never
    changes: `update` returns the next state.

    Parameters
    ----------
    arms : sequence of str or int
        The names of the choices.
    policy : str
        ``"thompson"`` draws from each arm's posterior. ``"kl_ucb"`` takes the highest Chernoff
        bound, and ``"ucb"`` the highest Hoeffding bound, which explores more than it needs to.
    bounds : (float, float)
        The least and the most that a reward can be. Higher is better.
    seed : int

    Examples
    --------
    >>> from surefit.stats import Bandit
    >>> bandit = Bandit(["old", "new"], "kl_ucb")
    >>> for _ in range(100):
    ...     arm = bandit.choose()
    ...     bandit = bandit.update(arm, 0.8 if arm == "new" else 0.3)
    >>> Bandit.from_dict(bandit.to_dict()).counts
    (5, 95)
    """

    arms: Sequence[str | int]
    policy: str = "thompson"
    bounds: tuple[float, float] = (0.0, 1.0)
    seed: int = 0
    # For each arm, how many rewards it has had, and their sum on a scale of 0 to 1.
    counts: tuple[int, ...] = ()
    totals: tuple[float, ...] = ()

    def __post_init__(self) -> None:
        is_listed = hasattr(self.arms, "__iter__") and not isinstance(self.arms, str)
        arms = tuple(self.arms) if is_listed else ()
        if not 2 <= len(set(arms)) == len(arms):
            raise SurefitError('arms must list two or more names, each once: ["old", "new"].')
        if self.policy not in POLICIES:
            hint = did_you_mean(self.policy, POLICIES)
            raise SurefitError(f"policy cannot be {self.policy!r}. {hint}")
        check_count("seed", self.seed, 0)
        scaled_to_bounds("bounds", self.bounds, self.bounds)
        zeros = (0,) * len(arms)
        counts, totals = tuple(self.counts or zeros), tuple(self.totals or zeros)
        for _, count, total in zip(arms, counts, totals, strict=True):
            check_between("an arm's total", total, 0, count)
        vars(self).update(arms=arms, bounds=tuple(self.bounds), counts=counts, totals=totals)

    @property
    def means(self) -> dict[str | int, float]:
        """Each arm's mean reward so far; NaN before its first. A poor arm's tends to be too low."""
        least, most = self.bounds
        return {
            arm: least + (most - least) * total / count if count else math.nan
            for arm, count, total in zip(self.arms, self.counts, self.totals, strict=True)
        }

    def choose(self, turn: int = 0) -> str | int:
        """The arm to play next. The same state and `turn` give the same arm.

        Where several choices are made before their rewards come, number them with `turn`, so that
        Thompson sampling spreads them over the arms.
        """
        check_count("turn", turn, 0)
        counts, totals, rounds = np.array(self.counts), np.array(self.totals), sum(self.counts)
        if self.policy == "thompson":
            rng = np.random.default_rng([self.seed, rounds, int(turn)])
            scores = rng.beta(1 + totals, 1 + counts - totals)
        elif not counts.all():
            scores = -counts
        elif self.policy == "ucb":
            scores = totals / counts + np.sqrt(2 * math.log(rounds) / counts)
        else:
            pairs = zip(self.totals, self.counts, strict=True)
            scores = np.array([kl_inverse(total / n, math.log(rounds) / n) for total, n in pairs])
        return self.arms[int(np.argmax(scores))]

    def update(self, arm: str | int, rewards: ArrayLike) -> "Bandit":
        """The bandit after one reward of this arm, or several."""
        if arm not in self.arms:
            raise SurefitError(f"There is no arm {arm!r}. {did_you_mean(arm, self.arms)}")
        scaled = scaled_to_bounds("rewards", np.atleast_1d(rewards), self.bounds)
        counts, totals, position = list(self.counts), list(self.totals), self.arms.index(arm)
        counts[position] += len(scaled)
        totals[position] += float(scaled.sum())
        return dataclasses.replace(self, counts=tuple(counts), totals=tuple(totals))

    def to_dict(self) -> dict[str, Any]:
        """The whole state, fit for JSON."""
        return {name: list(v) if isinstance(v, tuple) else v for name, v in vars(self).items()}

    @classmethod
    def from_dict(cls, state: Mapping[str, Any]) -> "Bandit":
        """The inverse of `to_dict`."""
        try:
            return cls(**{field.name: state[field.name] for field in dataclasses.fields(cls)})
        except (KeyError, TypeError, ValueError):
            raise SurefitError("The bandit's state is damaged. Start a new one.") from None
