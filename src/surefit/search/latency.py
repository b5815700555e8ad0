"""Holding the predictor to a time for one row."""

import time
from collections.abc import Callable

from surefit.errors import warn
from surefit.predictors.base import RowPredictor
from surefit.search.choosing import Selection

TIMINGS = 7
# Timings vary, so the predictor is trimmed to this share of the limit.
HEADROOM = 0.8


def trim_to_latency(
    selection: Selection, latency: float, predict_one: Callable[[RowPredictor], object]
) -> None:
    """Drops fold models, then the members slowest for their weight, until it is quick enough."""
    while (seconds := _one_row_seconds(selection.predictor(), predict_one)) > HEADROOM * latency:
        models, weights = selection.models, selection.weights
        if any(len(each) > 1 for each in models.values()):
            kept = HEADROOM * latency / seconds
            for attempt, each in models.items():
                models[attempt] = each[: max(1, int(kept * len(each)))]
        elif len(weights) > 1 and selection.pool is None:
            del weights[max(weights, key=lambda a: a.predict_seconds / weights[a])]
            total = sum(weights.values())
            weights.update({attempt: weight / total for attempt, weight in weights.items()})
        else:
            if seconds > latency:
                warn(
                    f"One row takes {1000 * seconds:.2g} ms to read and predict, more than the "
                    f"latency of {1000 * latency:.2g} ms, and the predictor cannot be trimmed "
                    "further. Allow more, or name quicker methods."
                )
            return


def _one_row_seconds(
    predictor: RowPredictor, predict_one: Callable[[RowPredictor], object]
) -> float:
    seconds = []
    for _ in range(TIMINGS):
        started = time.perf_counter()
        predict_one(predictor)
        seconds.append(time.perf_counter() - started)
    return sorted(seconds)[TIMINGS // 2]
