"""How long a network trains, where along the way it is kept, and its step size."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from surefit._models.base import Settings

# A run shorter than this share of the planned one is not worth starting.
LEAST_SHARE = 0.15
MOST_GROWN_WIDTH = 512
# `deep` gives each of so many numbers a few learnt curves, each a sum of a few waves.
MOST_EMBEDDED, CURVES, WAVES = 128, 2, 4
WARM_UP = 0.03
# The running average of the weights reaches back over about this share of the steps taken.
AVERAGED = 0.2


@dataclass(frozen=True)
class EpochPlan:
    """How long a network trains, and where along the way it is kept."""

    # Passes over the training rows after which a predictor is kept. The last ends the schedule.
    epochs: Sequence[float]
    batch: int
    # Step sizes: of the hidden layers' matrices, and of all else.
    rate: float
    vector_rate: float
    decay: float


def planned_epochs(settings: Settings, usual: float, shares: Sequence[float]) -> list[float]:
    """Those that the user listed, or shares of the usual number times the setting `length`."""
    if settings["epochs"]:
        return sorted(set(map(float, settings["epochs"])))
    return [float(f"{usual * settings['length'] * share:.2g}") for share in shares]


def shortened(settings: Settings, cost: Callable[[Settings], float], seconds: float) -> Settings:
    """The `length` at which a run costs about `seconds`. Listed epochs are the user's to keep."""
    if settings["epochs"] or cost(settings) <= seconds:
        return {}
    fixed = cost({**settings, "length": 0.0})
    share = (seconds - fixed) / (cost(settings) - fixed)
    return {"length": float(f"{settings['length'] * max(share, LEAST_SHARE):.2g}")}


def longer_and_wider(settings: Settings) -> Settings:
    """Listed epochs would not grow with `length`."""
    wider = min(settings["width"] * 3 // 2, max(settings["width"], MOST_GROWN_WIDTH))
    return {"width": wider} | ({} if settings["epochs"] else {"length": 2 * settings["length"]})


def channel_counts(pixels: Sequence[int], first: int) -> list[int]:
    """Of an image, and after each convolution. All but the last halve the sides, down to 3 to 5."""
    pools = max(0, (min(pixels[:2]) // 3).bit_length() - 1)
    return [pixels[2], *(first * min(2**layer, 4) for layer in range(pools + 1))]


# The step size over a run, which a deadline may hurry.


class LearningRateSchedule:
    """The step size rises briefly and falls to nothing by the last step or, if sooner, in time.

    While the steps are on course to finish, the clock has no effect on them.
    """

    def __init__(self, total: int, deadline: float) -> None:
        self.total, self.deadline = total, deadline
        self.steps, self.progress, self.hurried = 0, 0.0, False
        # Seconds that the last point will need, and when the timed steps began.
        self.reserve, self.began = 0.0, time.monotonic()

    def advance(self) -> tuple[float, float]:
        """The share of the full step size, and how far the average moves, for the next step."""
        now = time.monotonic()
        left = float(self.total - self.steps)
        timed = self.steps - 4
        if timed <= 0:
            self.began = now
        elif timed >= 8:
            affordable = (self.deadline - self.reserve - now) * timed / max(now - self.began, 1e-9)
            self.hurried |= affordable < left
            left = max(1.0, min(left, affordable))
        share = min(1.0, (self.steps + 1) / (WARM_UP * self.total + 3)) * (1 - self.progress)
        self.progress += (1 - self.progress) / left
        self.steps += 1
        return share, 1 / (1 + AVERAGED * self.steps)

    def is_out_of_time(self) -> bool:
        return self.steps < self.total and time.monotonic() + self.reserve >= self.deadline
