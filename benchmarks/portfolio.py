"""Learns the portfolio's orders from the predictions that library.py has stored.

    python benchmarks/portfolio.py [--write]

For each size of table it picks, one at a time, the candidate that most lowers the held-out loss
of the ensemble per second. Data sets count for more the nearer they are to that size. An order is
judged on a set that it was not learnt from.
"""

import argparse
import json
import math
from dataclasses import dataclass
from functools import cached_property
from importlib.resources import files
from statistics import geometric_mean

import library
import numpy as np

from surefit._models.base import ProblemShape
from surefit._search.budget import fold_counts
from surefit._search.ensembling import blend, blend_weights, pruned_blend, pruned_stack
from surefit._search.scoring import Objective, fit_calibration
from surefit._search.strategies.portfolio import SIZES, applies, candidates, size_of, with_placed
from surefit.stats._metrics import default_metric
from surefit.stats._outcomes import Outcomes

TYPICAL_ROWS = {"small": 700, "medium": 4_000, "large": 20_000}
MIXES = np.array([0.1, 0.25, 0.5, 0.9], dtype=np.float32)[:, np.newaxis, np.newaxis]
MOST_ROWS = 2_500
# Of the processor time, this share goes to training.
USABLE = 0.85
# A price for each place in the order. Without it, cheap candidates of little worth fill the front.
OVERHEAD_SECONDS = 3.0
# No one set's gain or loss counts for more than this.
MOST_RATIO = 1.25


@dataclass(eq=False)
class Table:
    name: str
    shape: ProblemShape
    inside: Objective
    outside: Objective
    # By candidate.
    results: dict[str, dict]

    @cached_property
    def held_out(self) -> np.ndarray:
        """(candidates, rows): the chance of the true class, or the error. Both blend linearly."""
        sides = []
        for side in ("inside", "outside"):
            objective = getattr(self, side)
            values = np.array([objective.essence(each[side]) for each in self.results.values()])
            sides.append(values if self.shape.classes else values - objective.outcomes.truth)
        rows = np.random.default_rng(0).permutation(len(self.inside) + len(self.outside))
        return np.ascontiguousarray(np.hstack(sides)[:, rows[:MOST_ROWS]], np.float32)

    def errors(self, held_out: np.ndarray) -> np.ndarray:
        if self.shape.classes:
            return -np.log(held_out + 1e-6).mean(axis=-1) + 1e-3
        return np.sqrt(np.square(held_out).mean(axis=-1))

    def seconds(self, name: str, processor_seconds: float) -> float:
        """On as many folds as a search with so much time would run."""
        count, used = fold_counts(self.shape, processor_seconds)
        rows = (1 - 1 / count) / (1 - 1 / library.FOLDS)
        return float(self.results[name]["seconds"]) * rows * used / library.FOLDS


def load_tables() -> list[Table]:
    tables = []
    for folder in sorted(library.OUT.iterdir()):
        shape = ProblemShape(**json.loads((folder / "shape.json").read_text()))
        truth = np.load(folder / "truth.npz")
        inside, outside = (
            Objective(
                default_metric(bool(shape.classes)),
                Outcomes(y, np.zeros((len(y), max(1, shape.classes)))),
            )
            for y in (truth["inside"], truth["outside"])
        )
        entries = {name: entry for name, entry in candidates().items() if applies(entry, shape)}
        paths = {name: library.file_of(folder.name, entry) for name, entry in entries.items()}
        results = {name: dict(np.load(path)) for name, path in paths.items() if path.exists()}
        results = {name: result for name, result in results.items() if result}
        tables.append(Table(folder.name, shape, inside, outside, results))
    return tables


def resemblance(table: Table, size: str) -> float:
    return 0.03 + math.exp(-(math.log(table.shape.rows / TYPICAL_ROWS[size]) ** 2) / 2)


class GrowingBlend:
    """One table's ensemble, and what each candidate would add to it."""

    def __init__(self, table: Table) -> None:
        self.table, self.names = table, list(table.results)
        self.current = table.held_out[self.names.index("linear")]
        self._weigh()
        for name in self.names:
            if "insisted" in candidates()[name]:
                self.add(name)

    def add(self, name: str) -> None:
        if self.gains.get(name):
            place = self.names.index(name)
            self.current = self.current + self.mixes[place] * (
                self.table.held_out[place] - self.current
            )
            self._weigh()

    def _weigh(self) -> None:
        errors = self.table.errors(self.current + MIXES * (self.table.held_out - self.current))
        gains = np.log(self.table.errors(self.current) / errors.min(axis=0))
        self.gains = dict(zip(self.names, gains.clip(0, math.log(MOST_RATIO)), strict=True))
        self.mixes = MIXES.ravel()[errors.argmin(axis=0)]


def cost(table: Table, name: str) -> float:
    """A root of the time: an order serves long searches too, which can afford dear candidates."""
    if name not in table.results:
        return 0.0
    return math.sqrt(table.seconds(name, library.PROCESSOR_SECONDS) + OVERHEAD_SECONDS)


def learn_order(tables: list[Table], size: str) -> list[str]:
    weights = np.array([resemblance(table, size) for table in tables])
    blends = [GrowingBlend(table) for table in tables]
    free = [name for name, entry in candidates().items() if "place" not in entry]
    costs = {name: weights @ [cost(table, name) for table in tables] for name in free}
    order = []
    while free:
        gains = np.array([[each.gains.get(name, 0.0) for each in blends] for name in free])
        # Scaled so that one set's large gain does not decide. The added cost holds back rare ones.
        gains /= (gains.max(axis=0) + 0.005) ** 0.7
        worth = gains @ weights / (np.array([costs[name] for name in free]) + weights.sum())
        order.append(free.pop(int(worth.argmax())))
        for each in blends:
            each.add(order[-1])
    return order


def members_within(table: Table, order: list[str], processor_seconds: float) -> list[dict]:
    """Those candidates, in order, that fit in the time."""
    members, left = [], USABLE * processor_seconds
    for name in with_placed(order, table.shape):
        if name in table.results:
            seconds = table.seconds(name, processor_seconds)
            if seconds <= left or "insisted" in candidates()[name]:
                members.append(table.results[name])
                left -= seconds
    return members


def outside_error(table: Table, members: list[dict]) -> float:
    sides = [[member[side] for member in members] for side in ("inside", "outside")]
    weights = blend_weights(sides[0], table.inside)
    if table.shape.classes:
        head = pruned_stack(sides[0], table.inside, weights)
        inside, outside = (head.predict(np.hstack(side).astype(float)) for side in sides)
    else:
        weights = pruned_blend(sides[0], table.inside, weights)
        inside, outside = (blend(side, weights) for side in sides)
    if table.shape.classes and (calibration := fit_calibration(table.inside, inside, offsets=True)):
        outside = calibration.predict(outside)
    return table.outside.value(outside)


def mean_ratio(errors: list[float], references: list[float]) -> float:
    return geometric_mean(np.clip(np.divide(errors, references), 1 / MOST_RATIO, MOST_RATIO))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--write", action="store_true", help="replace the package's orders.json")
    arguments = parser.parse_args()
    tables = load_tables()
    learnt = {size: learn_order(tables, size) for size in SIZES}
    if arguments.write:
        lines = (f"  {json.dumps(size)}: {json.dumps(order)}" for size, order in learnt.items())
        target = files("surefit._search.strategies") / "orders.json"
        target.write_text("{\n" + ",\n".join(lines) + "\n}\n")

    unlearnt = [name for name, entry in candidates().items() if "place" not in entry]
    everything = [outside_error(table, list(table.results.values())) for table in tables]
    print("| Order | ÷ the blend of all candidates, 10 s | 30 s |\n|---|--:|--:|")
    for label, orders in {
        "As listed, unlearnt": [unlearnt] * len(tables),
        "Learnt without the set that it is scored on": [
            learn_order([other for other in tables if other is not table], size_of(table.shape))
            for table in tables
        ],
        "Learnt from all sets, as shipped": [learnt[size_of(table.shape)] for table in tables],
    }.items():
        errors = (
            [
                outside_error(table, members_within(table, order, seconds))
                for table, order in zip(tables, orders, strict=True)
            ]
            for seconds in (library.PROCESSOR_SECONDS / 3, library.PROCESSOR_SECONDS)
        )
        print(f"| {label} | {' | '.join(f'{mean_ratio(e, everything):.3f}' for e in errors)} |")


if __name__ == "__main__":
    main()
