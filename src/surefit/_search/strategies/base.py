"""What a strategy is given, and the steps that several of them share."""

from collections import deque
from collections.abc import Generator, Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import TypeVar

import numpy as np

from surefit._models.base import ProblemShape, Settings
from surefit._search.attempt import Attempt, Proposal, Repeat
from surefit._search.board import Board
from surefit._search.budget import SearchPlan
from surefit._search.space import Arm, draw

T = TypeVar("T")
# None waits for what is running. The return value says why there is no more.
Wishes = Generator[Proposal | Repeat | None, None, str | None]


@dataclass(eq=False)
class SearchContext:
    arms: list[Arm]
    board: Board
    plan: SearchPlan
    shape: ProblemShape
    # Whether more rounds of folds can be asked for.
    may_repeat: bool
    # How many trials run at once.
    slots: int = 1

    @cached_property
    def rng(self) -> np.random.Generator:
        return np.random.default_rng([self.plan.seed, 5])

    def is_new(self, proposal: Proposal) -> bool:
        return self.board.attempt_at(proposal) is None

    def random_settings(self, arm: Arm) -> Settings:
        return {name: draw(setting, self.rng) for name, setting in arm.free.items()}

    def opening(self, arm: Arm, settings: Settings) -> Proposal:
        """A first try of a method. One that the user named gets a full and fair one."""
        if not arm.named:
            return arm.propose(settings)
        share = max(0.25, 0.9 / len(self.arms)) if self.plan.blends else 0.9 / len(self.arms)
        return arm.propose(settings, raced=False, insisted=True, budget_share=min(share, 0.6))

    def finished(self, proposals: list[Proposal]) -> Generator[None, None, list[Attempt]]:
        """Waits for these proposals, and gives those that were scored, best first."""
        attempts = [attempt for each in proposals if (attempt := self.board.attempt_at(each))]
        while any(attempt.status == "running" for attempt in attempts):
            yield None
        usable = [attempt for attempt in attempts if attempt.usable]
        return sorted(usable, key=lambda attempt: (attempt.scored.loss, attempt.scored.guide))


def take_turns(sources: Iterable[Iterator[T]]) -> Iterator[T]:
    """One item from each source in turn, until all are spent."""
    waiting = deque(sources)
    while waiting:
        source = waiting.popleft()
        for item in source:
            yield item
            waiting.append(source)
            break
