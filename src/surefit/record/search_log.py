"""What the search tried, and what it chose."""

from typing import Any

from surefit.codec import require, storable


@storable("entry")
class LeaderboardEntry:
    """One candidate: a row of the leaderboard."""

    method: str
    # Departures from the method's defaults, and the chosen point of its path.
    settings: dict[str, Any]
    # "ok", "cut short", "stopped early", "too slow to predict", "out of time",
    # "skipped: <reason>" or "failed: <reason>".
    status: str
    # The metric out of fold, with a rough interval. It ranks candidates, and is not a risk.
    cv: float | None = None
    low: float | None = None
    high: float | None = None
    could_be_best: bool = False
    weight: float = 0.0
    seconds: float = 0.0
    # For one row, through one fold's model.
    predict_seconds: float | None = None
    complexity: float | None = None
    # The penalised training loss, under a choice by penalty.
    criterion: float | None = None


@storable("search_log")
class SearchLog:
    # Best first.
    entries: tuple[LeaderboardEntry, ...]
    choose: str
    # (seconds since the start, the best cross-validated metric so far)
    progress: tuple[tuple[float, float], ...]
    # Why it ended: "budget", "trials", "exhausted", "converged" or "interrupted".
    ended: str
    calibrated: bool = False
    # The position of a much simpler entry that was not shown to be worse than the best one.
    simpler: int | None = None

    def check(self) -> None:
        require(self.simpler in (None, *range(len(self.entries))), "no such simpler candidate")

    def shares(self) -> dict[str, float]:
        """Each method's weight in the predictor, largest first."""
        shares: dict[str, float] = {}
        for entry in self.entries:
            if entry.weight > 0:
                shares[entry.method] = shares.get(entry.method, 0.0) + entry.weight
        return dict(sorted(shares.items(), key=lambda item: -item[1]))
