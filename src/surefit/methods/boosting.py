"""What the boosting methods share: the path of rounds, and when to give up."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from surefit.methods.settings import Range, Settings
from surefit.methods.training import FoldData

GROWTH = 1.25
# A smaller fall in the loss is not worth the further rounds that it would buy.
WORTHWHILE_GAIN = 1e-3
ROUNDS = Range(None, 1, 10_000, "Boosting rounds.", log=True, whole=True, least=1, searched=False)


def planned_rounds(settings: Settings, data: FoldData, most: int) -> list[int]:
    """The rounds at which the path is scored: those that the user listed, or a geometric grid."""
    if settings["rounds"]:
        rounds = sorted({int(count) for count in settings["rounds"]})
    else:
        steps = np.arange(np.ceil(np.log(most) / np.log(GROWTH)))
        rounds = sorted({*np.round(GROWTH**steps).astype(int).tolist(), most})
    return rounds if data.last_point is None else rounds[: data.last_point + 1]


def reached_rounds(planned: Sequence[int], done: int) -> list[int]:
    """The path's points for a run that ended after `done` rounds."""
    return [*(rounds for rounds in planned if rounds < done), done]


@dataclass
class EarlyStopping:
    """Ends a run that has stopped improving. It waits longer the later its best round came."""

    least: int = 20
    best_loss: float = np.inf
    best_round: int = 0

    def exhausted(self, rounds: int, loss: float) -> bool:
        if loss < (1 - WORTHWHILE_GAIN) * self.best_loss:
            self.best_loss, self.best_round = loss, rounds
        return rounds - self.best_round > self.least + 0.3 * self.best_round
