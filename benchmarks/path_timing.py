"""Times a path of surefit beside scikit-learn's searches over the same grid.

Both sides get the same number of rows, folds and cores, and both end with a refit. With the
argument --cpu, processor time replaces wall time, for a machine that is not idle.
"""

import sys
import time
import warnings
from collections.abc import Callable, Iterable
from dataclasses import dataclass

import psutil
from sklearn.model_selection import GridSearchCV, KFold, StratifiedKFold
from threadpoolctl import threadpool_limits

import surefit

FOLDS = 5
# surefit must be given test rows. They are extra rows, so both sides cross-validate as many.
TEST_ROWS = 20
# A call is repeated until it has taken this long, and its quickest run counts.
ENOUGH_SECONDS = 4.0
MOST_RUNS = 7


@dataclass(frozen=True)
class Comparison:
    """One line of the table. `target` is the least ratio of the peer's time to surefit's."""

    case: str
    peer: str
    seconds: float
    peer_seconds: float
    target: float


def cpu_seconds() -> float:
    """Of this process and its workers, in which surefit runs all but the smallest trials."""
    workers = psutil.Process().children(recursive=True)
    return time.process_time() + sum(sum(worker.cpu_times()[:2]) for worker in workers)


TIMER = cpu_seconds if "--cpu" in sys.argv else time.perf_counter


def best_time(call: Callable[[], object], timer: Callable[[], float] = TIMER) -> float:
    """The quickest of a few runs on one core. Only a slow call is run just once."""
    times: list[float] = []
    with threadpool_limits(1), warnings.catch_warnings():
        warnings.simplefilter("ignore")
        while len(times) < MOST_RUNS and sum(times) < ENOUGH_SECONDS:
            start = timer()
            call()
            times.append(timer() - start)
    return min(times)


def surefit_search(x, y, method: str, settings: dict, **options) -> Callable[[], object]:
    """The public `fit` on one path: typing, features, folds, choice, refit and test included."""
    table = {f"x{j}": x[:, j] for j in range(x.shape[1])} | {"y": y}
    rows = {name: values[TEST_ROWS:] for name, values in table.items()}
    test = {name: values[:TEST_ROWS] for name, values in table.items()}
    options = {"trials": 1, "jobs": 1, "folds": FOLDS, "choose": "best", "test": test} | options
    return lambda: surefit.fit(rows, "y", methods={method: settings}, **options)


def splitter(y):
    """Whole-number targets are classes."""
    return (StratifiedKFold if y.dtype.kind in "iub" else KFold)(
        FOLDS, shuffle=True, random_state=0
    )


def peer_fit(estimator, x, y) -> Callable[[], object]:
    """Fits on the rows that `surefit_search` cross-validates."""
    return lambda: estimator.fit(x[TEST_ROWS:], y[TEST_ROWS:])


def grid_search(estimator, grid: dict, x, y, scoring: str) -> Callable[[], object]:
    return peer_fit(GridSearchCV(estimator, grid, scoring=scoring, cv=splitter(y)), x, y)


def print_table(comparisons: Iterable[Comparison]) -> None:
    """Prints each line as soon as it is measured."""
    print("| Path | Peer | surefit (s) | Peer (s) | Times faster | Target | Met |")
    print("|---|---|---|---|---|---|---|")
    for line in comparisons:
        ratio = line.peer_seconds / line.seconds
        figures = f"{line.seconds:.3f} | {line.peer_seconds:.3f} | {ratio:.1f} | {line.target:g}"
        met = "yes" if ratio >= line.target else "no"
        print(f"| {line.case} | {line.peer} | {figures} | {met} |", flush=True)
