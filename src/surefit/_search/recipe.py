"""An earlier model's members and weights, to be trained again in place of a search."""

from collections.abc import Iterator
from dataclasses import dataclass

from surefit._execution.trial import Candidate
from surefit._models.base import ProblemShape
from surefit._models.registry import BASELINE, method_of
from surefit._record.run import LeaderboardEntry
from surefit._search.attempt import Attempt, Proposal
from surefit._search.board import Board
from surefit._utils.errors import SurefitError


@dataclass(frozen=True)
class ModelRecipe:
    columns: tuple[str, ...]
    members: tuple[LeaderboardEntry, ...]
    # Whether neighbour and kernel methods may hold real rows.
    keeps_rows: bool

    def proposals(self, shape: ProblemShape) -> Iterator[Proposal]:
        for member in self.members:
            if obstacle := method_of(member.method).obstacle(shape):
                raise SurefitError(f'The model\'s method "{member.method}" {obstacle.rstrip(".")}.')
            yield self._proposal(member)

    def weights(self, board: Board) -> dict[Attempt, float]:
        weights: dict[Attempt, float] = {}
        for member in self.members:
            attempt = board.attempt_at(self._proposal(member))
            if attempt is None or not attempt.usable:
                raise SurefitError(
                    f"The model's {member.method} could not be trained again "
                    f"({attempt.status if attempt else 'interrupted'}). Use fit to search afresh."
                )
            weights[attempt] = weights.get(attempt, 0.0) + member.weight
        return weights

    def _proposal(self, member: LeaderboardEntry) -> Proposal:
        method, settings = method_of(member.method), dict(member.settings)
        share = settings.pop("share_of_rows", 1.0)
        if method.path_setting in settings:
            settings[method.path_setting] = (settings[method.path_setting],)
        if method.holds_rows:
            settings.pop("centres", None)
            settings |= {} if self.keeps_rows else {"centres": True}
        is_baseline = member.method == BASELINE
        return Proposal(
            Candidate(member.method, {} if is_baseline else settings), share, raced=False
        )
