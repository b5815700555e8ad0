"""Small, plausible changes to one row that alter the model's decision.

A beam search changes one more column at each step, always to a value that occurs in that column.
Each change that works is then cut back as far as it will go.
"""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass

import numpy as np

from surefit.arrays import Bools, Floats
from surefit.explain.background import typical_values, usual_rows
from surefit.explain.plausibility import Plausibility
from surefit.explain.probing import Probe
from surefit.record.run import Run
from surefit.tables.rows import Rows

MOST_CHANGED, BEAM, MOST_COLUMNS, VALUES_TRIED = 8, 6, 25, 12
FINER_VALUES = 60

# New values by column position.
Change = dict[int, float]
# From outputs to whether each row has reached the goal, and a score that rises towards it.
Goal = Callable[[Floats], tuple[Bools, Floats]]


@dataclass(frozen=True)
class Alternatives:
    """The changed rows, the smallest change first."""

    changes: list[Change]
    rows: Rows
    outputs: Floats
    # Whether each avoids pairs of values that never occur together.
    plausible: list[bool]


def class_goal(run: Run, now: int, wanted: int | None) -> Goal:
    """To be given the class `wanted` or, if that is None, any but the present one."""

    def judge(outputs: Floats) -> tuple[Bools, Floats]:
        assert run.decision is not None
        decided, logs = run.decision.decide(outputs), np.log(np.maximum(outputs, 1e-300))
        code = now if wanted is None else wanted
        lead = logs[:, code] - np.delete(logs, code, axis=1).max(axis=1)
        return (decided != now, -lead) if wanted is None else (decided == wanted, lead)

    return judge


def value_goal(now: float, wanted: float) -> Goal:
    """To reach `wanted` or pass it."""
    sign = 1 if wanted > now else -1
    return lambda outputs: (sign * (outputs[:, 0] - wanted) >= 0, sign * outputs[:, 0])


def alternatives(
    run: Run, row: Rows, goal: Goal, fixed: Collection[int], usual: Rows | None, count: int
) -> Alternatives:
    """Up to `count` ways to reach the goal, none of which only adds to another's columns."""
    probe, usual = Probe.of(run), usual_rows(run, usual)
    search = _Search(probe, probe.prepare(row), usual, goal, Plausibility(run.columns, usual, row))
    free = [i for i, c in enumerate(run.columns) if i not in fixed and c.name not in row.texts]
    found = search.explore(free, count)
    cut_back = sorted(map(search.cut_back, found[: 3 * count]), key=search.judge.cost)
    best = _distinct(cut_back, search.judge)[:count]
    rows = search.changed(best)
    outputs = run.predictor.predict(rows) if best else run.outputs(rows)
    return Alternatives(best, rows, outputs, [not search.judge.oddities(each) for each in best])


def _distinct(changes: Sequence[Change], judge: Plausibility) -> list[Change]:
    """From changes in order of cost, those that do not cover the columns of a cheaper one."""
    kept: list[Change] = []
    for change in sorted(changes, key=judge.cost):
        if not any(cheaper.keys() <= change.keys() for cheaper in kept):
            kept.append(change)
    return kept


@dataclass(frozen=True)
class _Search:
    probe: Probe
    row: Rows
    usual: Rows
    goal: Goal
    judge: Plausibility

    def changed(self, changes: Sequence[Change]) -> Rows:
        rows = self.row.take(np.zeros(len(changes), dtype=int))
        for values, change in zip(rows.values, changes, strict=True):
            values[list(change)] = list(change.values())
        return rows

    def tried(self, changes: Sequence[Change]) -> tuple[Bools, Floats]:
        parts = (changes[part[0] : part[-1] + 1] for part in self.probe.batches(len(changes)))
        return self.goal(
            np.concatenate([self.probe.predictor.predict(self.changed(p)) for p in parts])
        )

    def values(self, position: int, most: int) -> list[float]:
        found = typical_values(self.probe.columns[position], self.usual.values[:, position], most)
        return [value for value in found.tolist() if value != self.row.values[0, position]]

    def explore(self, free: list[int], count: int) -> list[Change]:
        """Changes that reach the goal, cheapest first."""
        choices = {i: self.values(i, VALUES_TRIED if len(free) <= 200 else 3) for i in free}
        beam: list[Change] = [{}]
        found: list[Change] = []
        for size in range(1, MOST_CHANGED + 1):
            grown = (
                {**change, position: value}
                for change in beam
                for position, values in choices.items()
                for value in values
                if position not in change
            )
            # Adding to a plausible change that already works would offer nothing new.
            done = [change.keys() for change in found if not self.judge.oddities(change)]
            unique = {frozenset(change.items()): change for change in grown}.values()
            changes = [change for change in unique if not any(d <= change.keys() for d in done)]
            if not changes or (len(done) >= count and size > 2):
                break
            reached, progress = self.tried(changes)
            found = _distinct(found + [changes[i] for i in np.flatnonzero(reached)], self.judge)
            ahead = [changes[i] for i in np.argsort(-progress, kind="stable")]
            if size == 1:
                useful = dict.fromkeys(position for change in ahead for position in change)
                choices = {i: self.values(i, VALUES_TRIED) for i in list(useful)[:MOST_COLUMNS]}
            beam = self._beam(ahead, found)
        return found

    def _beam(self, ahead: list[Change], found: list[Change]) -> list[Change]:
        """The most promising change to each of a few sets of columns."""
        done = {frozenset(change) for change in found if not self.judge.oddities(change)}
        beam: dict[frozenset[int], Change] = {}
        for change in ahead:
            if frozenset(change) not in done and len(beam) < BEAM:
                beam.setdefault(frozenset(change), change)
        return list(beam.values())

    def cut_back(self, change: Change) -> Change:
        for position in list(change):
            own, new = self.row.values[0, position], change[position]
            options = [change, {i: value for i, value in change.items() if i != position}]
            if self.probe.columns[position].kind != "category":
                values = self.values(position, FINER_VALUES)
                between = [value for value in values if min(own, new) < value < max(own, new)]
                options += [{**change, position: value} for value in between]
            working = [options[i] for i in np.flatnonzero(self.tried(options)[0])]
            change = min(working, key=self.judge.cost, default=change)
        return change
