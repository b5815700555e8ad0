"""Whether rows to predict are broken: a column that matters is empty, or has changed its scale."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from surefit._record.magnitudes import Magnitudes, at_shares, fits, summarise_magnitudes
from surefit._record.reference import MISSING, OTHER
from surefit._record.run import Run
from surefit._schema.columns import TEXT_KINDS, Rows
from surefit._utils.arrays import Bools, Floats
from surefit._utils.errors import SurefitError, quoted, warn
from surefit._utils.formatting import counted
from surefit.stats._outcomes import LATER

# Fewer rows are no batch. More are needed where sound rows could look the same by chance.
FEWEST_ROWS, ENOUGH_ROWS, MANY_ROWS = 5, 20, 50
SAMPLED_ROWS, PROBED_ROWS, MOST_PROBED, MOST_NAMED = 512, 96, 12, 5
BY_CHANCE = 1e-6
# The ratio of medians that is plain: with values beyond all of training's, and among them.
BEYOND_RANGE, WITHIN_RANGE = 8, 30
# A column matters if its fault moves the predictions by this share of their usual spread.
MATTERS = 0.08


@dataclass(frozen=True)
class _Fault:
    position: int
    message: str
    # Whether it is of the whole batch, and beyond doubt.
    is_plain: bool = False


class Expectations:
    """What a model expects of new rows."""

    def __init__(self, run: Run) -> None:
        self.run = run
        counts = run.reference.columns.counts
        self.shares = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)
        self.is_text = np.array([c.kind in TEXT_KINDS for c in run.columns], dtype=bool)
        self.sizes = sizes = run.reference.magnitudes or self._rough_magnitudes()
        self.may_grow = sizes.rising | np.array(
            [column.name == run.column_for(LATER) for column in run.columns], dtype=bool
        )
        # A value beyond these is odd in itself.
        with np.errstate(over="ignore"):
            self.ceiling = np.where(self.may_grow | np.isnan(sizes.most), np.inf, 4 * sizes.most)
        self.floor = np.where(sizes.clear_of_zero, sizes.least / 8, -self.ceiling)
        self._may_lack = self.is_text | (counts[:, MISSING] > 0)

    def check(self, rows: Rows, allow_broken: bool) -> None:
        if len(rows) < FEWEST_ROWS:
            values = rows.values
            usual = (values >= self.floor) & (values <= self.ceiling)
            if usual.all() or (usual | (np.isnan(values) & self._may_lack)).all():
                return
        batch = BatchCheck(self)
        batch.add(rows)
        batch.conclude(allow_broken)

    @cached_property
    def usual_rows(self) -> Rows:
        from surefit._explain.background import usual_rows

        return usual_rows(self.run)

    def is_odd(self, values: Floats, position: int) -> Bools:
        """Infinities have a warning of their own, and zero is on every scale."""
        beyond = (values > self.ceiling[position]) | (values < self.floor[position])
        tiny_or_huge = (values > 0) | (values < -self.ceiling[position])
        return np.asarray(beyond & tiny_or_huge & np.isfinite(values))

    def _rough_magnitudes(self) -> Magnitudes:
        """For a file that has none. Its usual rows lack the extremes, so the range is widened."""
        some = summarise_magnitudes(self.run.columns, self.usual_rows)
        unknown, never = np.full_like(some.least, np.nan), np.zeros_like(some.rising)
        return Magnitudes(some.usual, some.least / 4, some.most * 4, unknown, never, never)


class BatchCheck:
    """Takes a batch part by part, and judges it as a whole."""

    def __init__(self, expected: Expectations) -> None:
        self._expected, self._run = expected, expected.run
        self._rows = 0
        self._filled = np.zeros(len(self._run.columns), dtype=bool)
        # Every row whose place in the batch is a multiple of `_step`.
        self._sample: Rows | None = None
        self._step = 1
        # By column: how many values are odd, and the place and contents of the first such row.
        self._odd: dict[int, tuple[int, int, Rows]] = {}

    def add(self, rows: Rows) -> None:
        if not len(rows):
            return
        expected = self._expected
        lowest, highest = np.fmin.reduce(rows.values), np.fmax.reduce(rows.values)
        self._filled |= ~np.isnan(highest)
        for j in np.flatnonzero(expected.is_text).tolist():
            self._filled[j] |= any(rows.texts[self._run.columns[j].name])
        for j in np.flatnonzero((lowest < expected.floor) | (highest > expected.ceiling)).tolist():
            if len(odd := np.flatnonzero(expected.is_odd(rows.values[:, j], j))):
                first = (0, self._rows + int(odd[0]), rows.take(odd[:1]))
                count, place, row = self._odd.get(j, first)
                self._odd[j] = count + len(odd), place, row
        while self._rows + len(rows) > SAMPLED_ROWS * self._step:
            self._step *= 2
            self._sample = self._sample and self._sample.take(slice(None, None, 2))
        drawn = rows.take(np.arange(-self._rows % self._step, len(rows), self._step))
        self._sample = _joined([self._sample, drawn]) if self._sample else drawn
        self._rows += len(rows)

    def conclude(self, allow_broken: bool) -> None:
        if not self._sample:
            return
        faults = self._that_matter([*self._empty(), *self._rescaled(self._sample)], self._sample)
        if any(fault.is_plain for fault in faults) and not _is_one_row_varied(self._sample):
            message = self._told([fault for fault in faults if fault.is_plain])
            if not allow_broken:
                raise SurefitError(
                    f"{message} The predictions would be wrong. Mend the rows or, if they are "
                    "right, go on with allow_broken=True (--allow-broken)."
                )
        named = {fault.position for fault in faults}
        odd = [j for j in self._odd if j not in named][:MOST_PROBED]
        for j in odd:
            faults += self._that_matter([self._odd_values(j)], self._odd[j][2])
        if faults:
            warn(f"{self._told(faults)} The predictions may be far off; check the rows.")

    def _told(self, faults: list[_Fault]) -> str:
        names = [self._run.columns[fault.position].name for fault in faults]
        told = [f'"{n}" {fault.message}.' for n, fault in zip(names, faults, strict=True)]
        rest = [f"Likewise {quoted(names[MOST_NAMED:])}."] if names[MOST_NAMED:] else []
        return " ".join(told[:MOST_NAMED] + rest)

    def _odd_values(self, j: int) -> _Fault:
        count, place, row = self._odd[j]
        low, _, high = self._expected.sizes.usual[j]
        more = f", and as odd in {counted(count - 1, 'other row')}" * (count > 1)
        return _Fault(
            j,
            f"is {row.values[0, j]:.4g} in row {place + 1:,}{more}, but in training most of its "
            f"values were {low:g} to {high:g} in size",
        )

    def _empty(self) -> list[_Fault]:
        faults, rows = [], self._rows
        for j in np.flatnonzero(~self._filled).tolist():
            share = float(self._expected.shares[j, MISSING])
            if share**rows > BY_CHANCE or (share and rows < ENOUGH_ROWS):
                continue
            if share and self._narrowest_share <= 1.2 * share:
                # They may be the kind of row that always lacks it, as flats lack a garden.
                continue
            now = f"all {rows:,} rows" if rows > 1 else "this row"
            before = f"all but {100 * share:.2g}% of the" if share else "all the"
            message = f"is empty in {now}, though {before} training rows had a value"
            # Gaps come in runs, so a column that often has them needs a long one.
            is_plain = share < 0.5 and rows >= (FEWEST_ROWS if share < 0.02 else MANY_ROWS)
            faults.append(_Fault(j, message, is_plain))
        return faults

    @cached_property
    def _narrowest_share(self) -> float:
        """The least share of training rows that, in some column, had the values of this batch."""
        assert self._sample is not None
        shares = [1.0]
        for j in np.flatnonzero(self._filled & ~self._expected.is_text).tolist():
            values = self._sample.values[:, j]
            bins = np.flatnonzero(self._run.reference.columns.bincount(j, values))
            if (values == values[0]).all() and bins[0] < OTHER:
                shares.append(float(self._expected.shares[j, bins[0]]))
        return min(shares)

    def _rescaled(self, sample: Rows) -> list[_Fault]:
        values, usual = sample.values, self._expected.sizes.usual[:, 1]
        counts = (counted_in := np.isfinite(values) & (values != 0)).sum(axis=0)
        sizes = np.sort(np.where(counted_in, np.abs(values), np.inf), axis=0)
        medians = sizes[counts // 2, np.arange(len(counts))]
        steps = np.abs(np.log(medians) - np.log(usual))
        moved = (counts >= FEWEST_ROWS) & (steps >= np.log(BEYOND_RANGE))
        return [
            _Fault(
                j,
                f"is on another scale: its typical size is {medians[j]:.2g}, but was {usual[j]:g} "
                "in training",
                is_plain=True,
            )
            for j in np.flatnonzero(moved).tolist()
            if _has_new_unit(self._expected, j, values[:, j], sizes[: counts[j], j])
        ]

    def _that_matter(self, faults: list[_Fault], rows: Rows) -> list[_Fault]:
        """Those that move the predictions, as against usual values in their columns."""
        if not faults:
            return []
        is_text, usual = self._expected.is_text, self._expected.usual_rows
        count = min(PROBED_ROWS, 16 * len(rows))
        broken = rows.take(np.arange(count) * len(rows) // count)
        texts = [fault for fault in faults if is_text[fault.position]]
        others = [fault for fault in faults if not is_text[fault.position]]
        positions = [fault.position for fault in others]
        mended = broken.values.copy()
        mended[:, positions] = usual.values[np.arange(count) % len(usual)][:, positions]
        sound = self._run.outputs(Rows(mended, broken.texts))
        spread = self._usual_spread(sound.shape[1])
        # There is no usual text to try. One that mattered leaves the predictions much alike.
        texts = texts if len(rows) >= FEWEST_ROWS and _spread(sound) < 0.6 * spread else []

        def matter(some: list[int]) -> bool:
            values = mended.copy()
            values[:, some] = broken.values[:, some]
            moved = _distance(self._run.outputs(Rows(values, broken.texts)), sound)
            return moved > MATTERS * max(spread, _spread(sound))

        if not others or not matter(positions):
            return texts
        if 1 < len(others) <= MOST_PROBED:
            others = [fault for fault in others if matter([fault.position])] or others
        return others + texts

    def _usual_spread(self, outputs: int) -> float:
        """About what `_spread` was for the test rows."""
        seen = self._run.reference.outputs
        used = ~np.isnan(seen.marks[-1])
        marks, counts = seen.marks[-1][used], seen.counts[-1][:OTHER][used]
        if not counts.any():
            return 0.0
        middle = float(np.average(marks, weights=counts))
        if outputs > 2:
            return max(0.0, middle - seen.counts[0].max() / max(seen.counts[0].sum(), 1))
        return float(np.average(np.abs(marks - middle), weights=counts))


def _has_new_unit(expected: Expectations, j: int, values: Floats, sizes: Floats) -> bool:
    """Whether a column whose median has moved far was rescaled, rather than picked from a tail.

    A change of unit keeps the ratios between quantiles, and moves the decimal point.
    """
    known = expected.sizes
    before, now = np.log(known.usual[j]), np.log(at_shares(sizes))
    width, median, grew = before[2] - before[0], sizes[len(sizes) // 2], now[1] > before[1]
    decimals = known.decimals[j]
    is_coarser = fits(sizes, decimals - 1).mean() >= 0.9
    is_counter = grew and expected.may_grow[j] and not is_coarser
    if is_counter and (_is_sorted(values) or now[1] - before[1] < np.log(WITHIN_RANGE)):
        return False
    if width > 0 and np.nanmin(values) == np.nanmax(values):
        return False
    if median < known.least[j] / 2:
        return bool(known.clear_of_zero[j] or len(sizes) >= ENOUGH_ROWS or not _is_sorted(values))
    if median > known.most[j] * 2:
        # A counter that has run on is far narrower, for its size, than it was.
        return bool(now[2] - now[0] >= width / 5)
    if abs(now[1] - before[1]) < np.log(WITHIN_RANGE) or len(sizes) < ENOUGH_ROWS:
        return False
    if not np.isnan(decimals) and not (grew and is_coarser):
        has_more_decimals = not grew and fits(sizes, decimals).mean() < 0.5
        # Rows from the low end of a wide column have much the shape of the whole.
        if has_more_decimals or grew or width > np.log(4):
            return bool(has_more_decimals)
    is_inside = known.least[j] <= sizes[0] and sizes[-1] <= known.most[j]
    if is_inside and abs(now[1] - before[1]) < np.log(2 * WITHIN_RANGE):
        return False
    slack = 0.1 + (0.15 + 2 / np.sqrt(len(sizes))) * np.diff(before)
    return bool((np.abs(np.diff(now) - np.diff(before)) <= slack).all()) and not _is_sorted(values)


def _is_sorted(values: Floats) -> bool:
    steps = np.diff(values[np.isfinite(values)])
    return bool((steps >= 0).all() or (steps <= 0).all())


def _is_one_row_varied(rows: Rows) -> bool:
    """Whether the rows ask what would happen to one row if a column or two were changed."""
    lowest, highest = np.fmin.reduce(rows.values), np.fmax.reduce(rows.values)
    varied = int((lowest < highest).sum()) + sum(len(set(t)) > 1 for t in rows.texts.values())
    return varied <= 2 and varied < int((lowest == highest).sum())


def _distance(outputs: Floats, others: Floats) -> float:
    """The mean change in the value, or in the probability that moves between classes."""
    return float(np.abs(outputs - others).sum(axis=1).mean()) / min(outputs.shape[1], 2)


def _spread(outputs: Floats) -> float:
    return _distance(outputs, outputs.mean(axis=0))


def _joined(parts: list[Rows]) -> Rows:
    texts = {name: np.concatenate([part.texts[name] for part in parts]) for name in parts[0].texts}
    return Rows(np.concatenate([part.values for part in parts]), texts)
