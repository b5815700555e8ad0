"""Small, plausible changes to one row that alter the model's decision.

A beam search changes one more column at each step, always to a value that occurs in that column,
or by one tag. Each change that works is then cut back as far as it will go.
"""

import math
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from surefit._explain.background import typical_values, usual_rows
from surefit._explain.probing import Probe
from surefit._record.run import Run
from surefit._schema.columns import Column, Rows
from surefit._utils.arrays import Bools, Floats, Values
from surefit.stats._decisions import Decision

# Costs are in ranks: moving a number from one end of its column to the other costs 1.
PER_COLUMN, PER_LEVEL, PER_ODDITY = 0.3, 0.5, 2.0
# Two values that never occur together are odd if chance would have put them in this many rows.
ODD_IF_EXPECTED = 8
BANDS = 4
MOST_CHANGED, BEAM, MOST_COLUMNS, VALUES_TRIED = 8, 6, 25, 12
FINER_VALUES, MOST_TAGS = 60, 60
# New values by column position. For tags, the value is a place among the column's `_tag_edits`.
Change = dict[int, float]
# From outputs to whether each row has reached the goal, and a score that rises towards it.
Goal = Callable[[Floats], tuple[Bools, Floats]]


class Plausibility:
    """How large a change to a row is, and whether rows like the changed one occur."""

    def __init__(self, columns: Sequence[Column], usual: Rows, row: Rows) -> None:
        self._own, self._count = row.values[0], len(usual)
        self._is_category = [column.kind == "category" for column in columns]
        self._sorted = np.sort(usual.values, axis=0)
        self._known = np.maximum(np.count_nonzero(~np.isnan(usual.values), axis=0), 1)
        self._bands = np.empty(usual.values.shape)
        self._like_own = np.empty(usual.values.shape, dtype=bool)
        for position, own in enumerate(self._own):
            self._bands[:, position] = self._band(position, usual.values[:, position])
            self._like_own[:, position] = self._bands[:, position] == self._band(position, own)

    def cost(self, change: Mapping[int, float]) -> float:
        distance = sum(PER_COLUMN + self._distance(i, value) for i, value in change.items())
        return distance + PER_ODDITY * min(self.oddities(change), 3)

    def oddities(self, change: Mapping[int, float]) -> int:
        """How many pairs of a new value and another of the row's values never occur together."""
        alike = self._like_own.copy()
        for position, value in change.items():
            alike[:, position] = self._bands[:, position] == self._band(position, value)
        totals = alike.sum(axis=0)
        # The more pairs there are, the more of them are absent by chance.
        least = ODD_IF_EXPECTED + np.log(len(totals))
        apart = [~alike[alike[:, i]].any(axis=0) for i in change]
        expected = [totals[i] * totals / self._count for i in change]
        return int(np.sum(np.logical_and(apart, np.greater_equal(expected, least))))

    def _distance(self, position: int, value: float) -> float:
        own = self._own[position]
        if self._is_category[position] or np.isnan(own):
            return PER_LEVEL
        return float(abs(self._rank(position, value) - self._rank(position, own)))

    def _rank(self, position: int, values: Floats | float) -> Floats:
        ordered = self._sorted[:, position]
        twice = np.searchsorted(ordered, values, "left") + np.searchsorted(ordered, values, "right")
        return np.asarray(twice / (2 * self._known[position]))

    def _band(self, position: int, values: Floats | float) -> Floats:
        bands = (
            values
            if self._is_category[position]
            else np.floor(BANDS * self._rank(position, values))
        )
        return np.where(np.isnan(values), -2.0, bands)


@dataclass(frozen=True)
class Alternatives:
    """The changed rows, the smallest change first."""

    changes: list[Change]
    rows: Rows
    outputs: Floats
    # Whether each avoids pairs of values that never occur together.
    plausible: list[bool]


@dataclass(frozen=True)
class Allowed:
    """The new values that a column may take: those in a range, or some of its levels.

    Of `tags`, only these may be added or taken away.
    """

    low: float = -math.inf
    high: float = math.inf
    codes: tuple[int, ...] | None = None
    tags: tuple[str, ...] | None = None

    def among(self, usual: Floats) -> Floats:
        if self.codes is not None:
            return np.array(self.codes, dtype=float)
        # A range that holds no usual value still has its ends.
        values = np.append(usual, [self.low, self.high])
        return np.asarray(
            values[np.isfinite(values) & (self.low <= values) & (values <= self.high)]
        )


FIXED = Allowed(codes=())


def class_goal(decision: Decision, now: int, wanted: int | None, margin: float) -> Goal:
    """To be given the class `wanted` or, if that is None, any but the present one.

    The decision must outlast the loss of `margin` of its probability to the nearest other class.
    """

    def judge(outputs: Floats) -> tuple[Bools, Floats]:
        decided, logs = decision.decide(outputs), np.log(np.maximum(outputs, 1e-300))
        marks = np.eye(outputs.shape[1])
        rival = np.where(marks[decided], -1, outputs).argmax(axis=1)
        is_clear = decision.decide(outputs + margin * (marks[rival] - marks[decided])) == decided
        code = now if wanted is None else wanted
        lead = logs[:, code] - np.delete(logs, code, axis=1).max(axis=1)
        if wanted is None:
            return is_clear & (decided != now), -lead
        return is_clear & (decided == wanted), lead

    return judge


def value_goal(now: float, wanted: float, margin: float) -> Goal:
    """To pass `wanted` by `margin` or more."""
    sign = 1 if wanted > now else -1
    return lambda outputs: (sign * (outputs[:, 0] - wanted) >= margin, sign * outputs[:, 0])


def alternatives(
    run: Run, row: Rows, goal: Goal, allowed: Mapping[int, Allowed], usual: Rows | None, count: int
) -> Alternatives:
    """Up to `count` ways to reach the goal, none of which only adds to another's columns."""
    probe, usual = Probe.of(run), usual_rows(run, usual)
    judge = Plausibility(run.columns, usual, row)
    edits = {
        i: _tag_edits(row.texts[c.name][0], usual.texts[c.name], allowed.get(i, Allowed()))
        for i, c in enumerate(run.columns)
        if c.kind == "tags"
    }
    search = _Search(probe, probe.prepare(row), usual, goal, judge, allowed, edits)
    free = [i for i, c in enumerate(run.columns) if c.name not in row.texts or i in edits]
    free = [i for i in free if allowed.get(i) != FIXED]
    found = search.explore(free, count)
    cut_back = sorted(map(search.cut_back, found[: 3 * count]), key=search.judge.cost)
    best = _distinct(cut_back, search.judge)[:count]
    rows = search.changed(best)
    outputs = run.predictor.predict(rows) if best else run.outputs(rows)
    return Alternatives(best, rows, outputs, [not search.judge.oddities(each) for each in best])


def _tag_edits(own: str | None, usual: Values, allowed: Allowed) -> list[str]:
    """The row's tags with one taken away, or with a common one added."""
    has = set(own.split("|") if own else ())
    counts = Counter(tag for cell in usual.tolist() if cell for tag in cell.split("|"))
    common = {tag for tag, _ in counts.most_common(MOST_TAGS)}
    tried = has | common if allowed.tags is None else set(allowed.tags)
    return ["|".join(sorted(has ^ {tag})) for tag in sorted(tried)]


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
    allowed: Mapping[int, Allowed]
    tag_edits: Mapping[int, list[str]]

    def changed(self, changes: Sequence[Change]) -> Rows:
        rows = self.row.take(np.zeros(len(changes), dtype=int))
        for number, change in enumerate(changes):
            for position, value in change.items():
                if edits := self.tag_edits.get(position):
                    rows.texts[self.probe.columns[position].name][number] = edits[int(value)]
                else:
                    rows.values[number, position] = value
        return rows

    def tried(self, changes: Sequence[Change]) -> tuple[Bools, Floats]:
        parts = (changes[part[0] : part[-1] + 1] for part in self.probe.batches(len(changes)))
        return self.goal(
            np.concatenate([self.probe.predictor.predict(self.changed(p)) for p in parts])
        )

    def values(self, position: int, most: int) -> list[float]:
        if position in self.tag_edits:
            return list(map(float, range(len(self.tag_edits[position]))))
        column = self.probe.columns[position]
        usual = self.allowed.get(position, Allowed()).among(self.usual.values[:, position])
        # The pool of rare levels is no value that a row could be given.
        found = typical_values(column, usual[usual != column.pool], most)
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
