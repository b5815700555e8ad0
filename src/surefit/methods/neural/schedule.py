"""The step size over a run, which a deadline may hurry."""

import time

WARM_UP = 0.03
# The running average of the weights reaches back over about this share of the steps taken.
AVERAGED = 0.2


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
