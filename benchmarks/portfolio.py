"""Learns the portfolio's orders from the predictions that library.py has stored.

    python benchmarks/portfolio.py [--write]

For each kind of table it picks, one at a time, the candidate that most lowers the out-of-fold loss
of the ensemble per second. Data sets count for more the more they resemble that kind. The outside
third of each set is never used to learn: it measures the result, with each set left out in turn.
"""

import argparse
import itertools
import json
import math
from dataclasses import dataclass
from functools import cached_property
from importlib.resources import files
from statistics import geometric_mean

import numpy as np
from library import OUT, PROCESSOR_SECONDS, file_of
from runs import best_peers

from surefit._models.base import ProblemShape
from surefit._search.ensembling import blend, blend_weights
from surefit._search.scoring import Objective, fit_calibration
from surefit._search.strategies.portfolio import SIZES, candidates, kind_of, with_placed
from surefit.stats._metrics import default_metric
from surefit.stats._outcomes import Outcomes

TYPICAL_ROWS = {"small": 900, "medium": 4_000, "large": 20_000}
TASKS = ("binary", "multiclass", "regression")
KINDS = list(itertools.product(TASKS, SIZES, ("numeric", "coded"), ("simple", "complex")))
# How much a data set counts towards an order for the other kind of signal.
OTHER_SIGNAL = 0.4
LENGTH = 18
MIXES = np.array([0.1, 0.2, 0.35, 0.5, 0.7, 1.0], dtype=np.float32)[:, np.newaxis]
# Of the processor time, this share goes to training.
USABLE = 0.85
# A price for each place in the order. Without it, cheap candidates of little worth fill the front.
OVERHEAD_SECONDS = 6.0


@dataclass
class Table:
    name: str
    shape: ProblemShape
    inside: Objective
    outside: Objective
    # By candidate.
    results: dict[str, dict]

    @cached_property
    def kind(self) -> tuple[str, ...]:
        losses = {n: self.inside.guide(self.results[n]["essence"]) for n in ("linear", "lightgbm")}
        return tuple(kind_of(self.shape, losses).split())


def load_tables() -> list[Table]:
    tables = []
    for folder in sorted(OUT.iterdir()):
        shape, truth = (
            ProblemShape(**json.loads((folder / "shape.json").read_text())),
            np.load(folder / "truth.npz"),
        )
        inside, outside = (
            Objective(
                default_metric(bool(shape.classes)),
                Outcomes(y, np.zeros((len(y), max(1, shape.classes)))),
            )
            for y in (truth["inside"], truth["outside"])
        )
        paths = {name: file_of(folder.name, entry) for name, entry in candidates().items()}
        results = {name: dict(np.load(path)) for name, path in paths.items() if path.exists()}
        for result in filter(None, results.values()):
            result["essence"] = inside.essence(result["inside"])
        tables.append(
            Table(folder.name, shape, inside, outside, {n: r for n, r in results.items() if r})
        )
    return tables


def resemblance(table: Table, kind: tuple[str, ...], other_signal: float) -> float:
    task, size, columns, signal = kind
    own_task, _, own_columns, own_signal = table.kind
    by_size = math.exp(-(math.log(table.shape.rows / TYPICAL_ROWS[size]) ** 2) / 2)
    return (
        (0.03 + by_size)
        * (1 if own_task == task else 0.3)
        * (1 if own_columns == columns else 0.4)
        * (1 if own_signal == signal else other_signal)
    )


def with_member(table: Table, current: np.ndarray, name: str) -> tuple[np.ndarray, float]:
    """The best mix of the ensemble so far with one more candidate, and the log of its gain."""
    if name not in table.results:
        return current, 0.0
    mixes = np.vstack([current, current + MIXES * (table.results[name]["essence"] - current)])
    errors = table.inside.guides(mixes) ** (1 if table.shape.classes else 0.5)
    return mixes[errors.argmin()], math.log(errors[0] / errors.min())


def cost(table: Table, name: str) -> float:
    return table.results[name]["seconds"] + OVERHEAD_SECONDS if name in table.results else 0.0


def learn_order(
    tables: list[Table], kind: tuple[str, ...], other_signal: float = OTHER_SIGNAL
) -> list[str]:
    weights = np.array([resemblance(table, kind, other_signal) for table in tables])
    blends = [with_member(t, t.results["linear"]["essence"], "lightgbm")[0] for t in tables]
    seen = {name for table in tables if table.shape.task == kind[0] for name in table.results}
    order = []
    free = [name for name, entry in candidates().items() if "place" not in entry and name in seen]

    for _ in range(min(LENGTH, len(free))):
        pairs = list(zip(tables, blends, strict=True))
        gains = np.array([[with_member(t, now, name)[1] for t, now in pairs] for name in free])
        seconds = np.array([[cost(table, name) for table in tables] for name in free])
        # Scaled so that one set's large gain does not decide. The floor holds back rare ones.
        gains /= (gains.max(axis=0) + 0.005) ** 0.7
        worth = gains @ weights / (seconds @ weights + 0.3 * weights.sum())
        order.append(free.pop(int(worth.argmax())))
        blends = [with_member(t, now, order[-1])[0] for t, now in zip(tables, blends, strict=True)]
    return order


def replay(table: Table, order: list[str], seconds: float) -> float:
    """The outside error of the ensemble of those candidates, in order, that fit in the time."""
    members = []
    for name in with_placed(order, table.shape):
        if name in table.results and (
            table.results[name]["seconds"] <= seconds or len(members) < 2
        ):
            members.append(table.results[name])
            seconds -= members[-1]["seconds"]
    weights = blend_weights([member["inside"] for member in members], table.inside)
    inside, outside = (blend([m[side] for m in members], weights) for side in ("inside", "outside"))
    if table.shape.classes and (calibration := fit_calibration(table.inside, inside, offsets=True)):
        outside = calibration.predict(outside)
    return table.outside.value(outside)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--write", action="store_true", help="replace the package's orders.json")
    arguments = parser.parse_args()
    tables, peers = load_tables(), best_peers(split=0)
    learnt = {" ".join(kind): learn_order(tables, kind) for kind in KINDS}
    if arguments.write:
        lines = (f"  {json.dumps(kind)}: {json.dumps(order)}" for kind, order in learnt.items())
        target = files("surefit._search.strategies") / "orders.json"
        target.write_text("{\n" + ",\n".join(lines) + "\n}\n")

    def left_out(table: Table, other_signal: float) -> list[str]:
        others = [other for other in tables if other is not table]
        return learn_order(others, table.kind, other_signal)

    unlearnt = [name for name, entry in candidates().items() if "place" not in entry]
    print("| Order | ÷ best peer, with a third of the time | With all of it |\n|---|---|---|")
    for label, orders in {
        "As listed, unlearnt": [unlearnt] * len(tables),
        "Learnt without the set, by shape alone": [left_out(table, 1.0) for table in tables],
        "Learnt without the set": [left_out(table, OTHER_SIGNAL) for table in tables],
        "Learnt from all sets": [learnt[" ".join(table.kind)] for table in tables],
    }.items():
        means = (
            geometric_mean(
                replay(table, order, share * USABLE * PROCESSOR_SECONDS) / peers[table.name]
                for table, order in zip(tables, orders, strict=True)
            )
            for share in (1 / 3, 1)
        )
        print(f"| {label} | {' | '.join(f'{mean:.3f}' for mean in means)} |")


if __name__ == "__main__":
    main()
