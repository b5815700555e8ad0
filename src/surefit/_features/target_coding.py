"""Target and frequency coding of categories, codes, and pairs of them."""

import re
from collections.abc import Mapping, Sequence
from functools import cached_property
from itertools import combinations

import numpy as np

from surefit._features.base import (
    INNER_FOLDS,
    Feature,
    FeatureSource,
    Supervision,
    require_aligned,
    require_positions,
    whole_numbers,
)
from surefit._schema.columns import Rows
from surefit._storage.codec import require, storable
from surefit._utils.arrays import Bools, Floats, Ints, Values

# With many classes, each coded column follows fewer of them, to stay near this many features.
MOST_FEATURES = 160
LEAST_SMOOTHING, MOST_SMOOTHING = 1.0, 200.0
# From so many keys to look up, a table of buckets is worth building.
_MANY_KEYS = 4_000
# The keys in model files are made with these, so they can never change.
_SHIFT = np.uint64(32)
_MIX = np.uint64(0x9E3779B97F4A7C15)
_SALT = np.uint64(0xD6E8FEB86659FD93)
_GAP = -1.2345e300
LEAST_LEVELS = 8
SECONDS_PER_DAY = 86_400
MOST_PAIRED = 16
_CODE_NAME = re.compile(r"(?:^|[\W_])(?i:id|code|zip|zipcode|postcode|sku)s?$|[a-z](?:I[Dd]|Code)$")


def _hashes(values: Floats) -> Values:
    # Adding zero turns -0.0 into 0.0; NaN has many bit patterns.
    bits = (np.fmax(values, _GAP) + 0.0).view(np.uint64)
    bits ^= bits >> _SHIFT
    bits *= _MIX
    bits ^= bits >> _SHIFT
    return bits


def _keys(first: Values, second: Values, salts: Values) -> Values:
    keys: Values = first * _MIX + second + salts
    return keys


@storable("coded")
class TargetCoding(FeatureSource):
    """For each pair of columns `first[j]`, `second[j]`: the target's mean, and the log count.

    A single column is paired with itself. One sorted array of 64-bit `keys` holds the values of
    all pairs, and `table` a row for each. A value with no key gives its pair's row of `rest`:
    the mean of the rare values, and no rows. Without `rest` it gives zeros, the overall mean.
    """

    first: Ints
    second: Ints
    keys: Values
    table: Floats
    # The class of each mean; none in a regression.
    classes: Ints
    rest: Floats | None = None

    def apply(self, rows: Rows) -> Floats:
        count = len(self.first)
        hashes = _hashes(rows.values.take(self._columns, axis=1))
        keys = _keys(hashes[:, :count], hashes[:, count:], self._salts)
        places = self.keys.searchsorted(keys) if keys.size < _MANY_KEYS else self._places(keys)
        found = self.keys.take(places, mode="clip") == keys
        x = self.table.take(places, axis=0, mode="clip").astype(np.float64)
        np.copyto(x, 0.0 if self.rest is None else self.rest, where=~found[:, :, np.newaxis])
        return x.reshape(len(rows), count * self.table.shape[1])

    def _places(self, keys: Values) -> Ints:
        """As `searchsorted`. Keys are spread evenly, so their top bits nearly give their place."""
        shift, starts = self._buckets
        places: Ints = starts.take((keys >> shift).view(np.int64))
        places += self.keys.take(places, mode="clip") < keys
        further = self.keys.take(places, mode="clip") < keys
        places[further] = self.keys.searchsorted(keys[further])
        return places

    @cached_property
    def _buckets(self) -> tuple[np.uint64, Ints]:
        """The bits to drop from a key, and the place of the first key with what is then left."""
        bits = len(self.keys).bit_length() + 1
        shift = np.uint64(64 - bits)
        sizes = np.bincount((self.keys >> shift).view(np.int64), minlength=1 << bits)
        return shift, np.cumsum(sizes) - sizes

    @cached_property
    def _columns(self) -> Ints:
        return np.concatenate([self.first, self.second])

    @cached_property
    def _salts(self) -> Values:
        return _salts(len(self.first))

    def describe(self, names: Sequence[str]) -> list[Feature]:
        means = [f"share of class {code}" for code in self.classes]
        measures = [*(means if len(means) > 1 else ["mean target"]), "frequency"]
        features = []
        for pair in zip(self.first.tolist(), self.second.tolist(), strict=True):
            sources = tuple(dict.fromkeys(pair))
            name = " & ".join(names[source] for source in sources)
            features += [Feature(f"{name}: {m}", sources, linear=False) for m in measures]
        return features

    def check(self) -> None:
        require_positions(self._columns)
        require_aligned(self.first, self.second)
        require(self.keys.dtype == np.uint64 and len(self.keys) > 0, "codes need keys")
        width = max(1, len(self.classes)) + 1
        require(self.table.shape == (len(self.keys), width), "codes need a row for each key")
        require(self.rest is None or self.rest.shape == (len(self.first), width), "bad rare codes")


def _salts(count: int) -> Values:
    return np.arange(count, dtype=np.uint64) * _SALT


def number_levels(values: Floats) -> tuple[Floats, Ints]:
    """The distinct values in order, a gap first, and each row's position among them."""
    filled = np.fmax(values, _GAP)
    present = filled[filled > _GAP]
    if len(present) and (present == np.floor(present)).all() and np.abs(present).max() < 1e15:
        floor = present.min() - 1
        distinct, ids = compact((np.fmax(filled, floor) - floor).astype(np.int64))
        return np.where(distinct == 0, np.nan, distinct + floor), ids
    levels, ids = np.unique(filled, return_inverse=True)
    return np.where(levels == _GAP, np.nan, levels), ids


def compact(ids: Ints) -> tuple[Ints, Ints]:
    """`np.unique` with its inverse, by counting instead of sorting where the range is small."""
    if ids.max(initial=0) > 4 * len(ids):
        return np.unique(ids, return_inverse=True)
    occurs = np.bincount(ids) > 0
    return np.flatnonzero(occurs), (np.cumsum(occurs) - 1)[ids]


def pool_rare(ids: Ints, is_kept: Bools) -> Ints:
    """The kept levels numbered in order, and one more number for all the others."""
    return np.where(is_kept, np.cumsum(is_kept) - 1, is_kept.sum())[ids]


def smoothing(sums: Floats, counts: Floats, squares: float) -> float:
    """How many rows the overall mean is worth to a level: noise variance over level variance.

    Both come from a one-way analysis of variance. `sums` are (outputs, levels), of centred values.
    """
    total, levels = counts.sum(), np.count_nonzero(counts)
    if levels < 2 or total - levels < 1:
        return MOST_SMOOTHING
    between = float((sums**2 / np.maximum(counts, 1e-12)).sum())
    noise = max(squares - between, 0.0) / (total - levels)
    signal = (between - (levels - 1) * noise) / max(total - counts @ counts / total, 1e-12)
    return float(np.clip(noise / max(signal, 1e-12), LEAST_SMOOTHING, MOST_SMOOTHING))


def fit_coding(
    values: Floats,
    pairs: Sequence[tuple[int, int]],
    target: Supervision,
    pools: Mapping[int, int] = {},
) -> tuple[TargetCoding, Floats] | None:
    """The coding for new rows, and the training rows' own, made without each one's inner fold.

    `pools` has, by column, the level that already stands for rare ones. None if all are rare.
    """
    outputs = min(len(target.responses), max(2, MOST_FEATURES // len(pairs) - 1))
    weighted = target.responses[:outputs] * target.weights
    squares = float((weighted * target.responses[:outputs]).sum())
    levels = {column: number_levels(values[:, column]) for column in set(sum(pairs, ()))}
    crossed = np.empty((len(pairs), outputs + 1, len(values)), dtype=np.float32)
    keys, tables, rests = [], [], []
    for (a, b), salt, out in zip(pairs, _salts(len(pairs)), crossed, strict=True):
        (first, ids), (second, other_ids) = levels[a], levels[b]
        if a != b:
            both, ids = compact(ids * len(second) + other_ids)
            first, second = first[both // len(second)], second[both % len(second)]
        is_kept = np.bincount(ids, minlength=len(first)) >= target.fewest
        if a == b and a in pools:
            is_kept &= first != pools[a]
        keys.append(_keys(_hashes(first[is_kept]), _hashes(second[is_kept]), salt))
        table = _cross_fit(pool_rare(ids, is_kept), len(keys[-1]), weighted, squares, target, out)
        tables.append(table[:, :-1])
        rests.append(table[:, -1])
    joined = np.concatenate(keys)
    if not len(joined):
        return None
    order = np.argsort(joined)
    table = np.concatenate(tables, axis=1).T[order].astype(np.float32, order="C")
    columns = whole_numbers(pairs).T.copy()
    rest = np.array(rests, dtype=np.float32) if np.any(rests) else None
    coded = TargetCoding(
        columns[0], columns[1], joined[order], table, target.followed[:outputs], rest
    )
    return coded, crossed.reshape(-1, len(values)).T


def _cross_fit(
    ids: Ints, kept: int, weighted: Floats, squares: float, target: Supervision, out: Floats
) -> Floats:
    """Fill `out` for the training rows, and return the table for new rows: (features, levels).

    The last level, after the `kept` ones, is the pool of rare ones. It may be empty.
    """
    levels = kept + 1
    cells = target.folds * levels + ids

    def by_fold(weights: Floats | None) -> Floats:
        totals = np.bincount(cells, weights, INNER_FOLDS * levels).astype(np.float64, copy=False)
        return totals.reshape(INNER_FOLDS, levels)

    sizes = by_fold(None)
    mass = sizes if target.weight is None else by_fold(target.weights)
    sums = np.stack([by_fold(response) for response in weighted])
    all_sizes, all_mass, all_sums = sizes.sum(axis=0), mass.sum(axis=0), sums.sum(axis=1)
    prior = smoothing(all_sums, all_mass, squares)
    if all_sizes[-1] < target.fewest:
        sums[:, :, -1] = all_sums[:, -1] = 0.0
    sizes[:, -1] = all_sizes[-1] = 0.0
    means = (all_sums[:, np.newaxis] - sums) / (all_mass - mass + prior)
    out[:-1] = means.reshape(len(sums), -1)[:, cells]
    # A new row does not count itself, nor its group or its stretch of time.
    if target.group is None and target.time is None:
        out[-1] = np.log(np.maximum(all_sizes, 1))[ids]
    else:
        out[-1] = np.log1p((all_sizes - sizes) * INNER_FOLDS / (INNER_FOLDS - 1)).ravel()[cells]
    return np.vstack([all_sums / (all_mass + prior), np.log1p(all_sizes)])


# Which whole numbers are really codes, and which pairs of columns are worth coding together.


def is_whole(values: Floats, parts: int = 1) -> Bools:
    """Whether each is a whole number of the `parts` into which 1 is divided."""
    return np.asarray(values == np.rint(values * parts) / parts)


def repeating_whole_numbers(values: Floats, columns: Ints, parts: int = 1) -> Ints:
    """The columns of whole numbers in which a value occurs twice or more, on average."""
    x = values.take(columns, axis=1)
    whole = (is_whole(x, parts) | np.isnan(x)).all(axis=0)
    ordered = np.sort(x[:, whole].T, axis=1)
    distinct = 1 + (ordered[:, 1:] > ordered[:, :-1]).sum(axis=1)
    repeats = (distinct > 1) & (2 * distinct <= (~np.isnan(ordered)).sum(axis=1))
    return np.asarray(columns[whole].compress(repeats))


def looks_like_code(values: Floats, name: str) -> bool:
    """Whether a column of repeating whole numbers names things, judged without the target.

    Neighbouring values of a quantity are about equally common, or heap at round numbers. Those of
    a code are not.
    """
    levels, counts = np.unique(values[np.isfinite(values)], return_counts=True)
    if len(levels) > 2 and _CODE_NAME.search(name):
        return True
    counts = counts[levels % 5 != 0]
    if len(counts) < 2 * LEAST_LEVELS or 2 * len(counts) < len(levels):
        return False
    steps = np.diff(counts).astype(np.float64)
    sizes = counts[1:] + counts[:-1]
    uneven = (steps**2 > 9 * sizes) & (np.abs(steps) > sizes / 2)
    return bool(sizes[uneven].sum() > 0.4 * sizes.sum())


def acts_like_code(values: Floats, target: Supervision) -> bool:
    """Whether the target's mean jumps between neighbouring values, far beyond noise and trend."""
    levels, ids = number_levels(values)
    if len(levels) < LEAST_LEVELS:
        return False
    counts = np.bincount(ids)
    means = np.stack([np.bincount(ids, response) for response in target.responses]) / counts
    noise = ((target.responses - means[:, ids]) ** 2).sum() / max(1, len(ids) - len(levels))
    bends = (np.diff(means, 2) ** 2).sum(axis=0)
    expected = noise * (1 / counts[:-2] + 4 / counts[1:-1] + 1 / counts[2:]) + 1e-12
    # The median is deaf to a single step, which a tree finds in the number itself.
    beyond_noise = np.median(bends / expected) > 1.0 + 4 / np.sqrt(len(bends))
    return bool(beyond_noise and np.median(bends) > 0.5 * means.var(axis=1).sum())


def choose_pairs(
    values: Floats, columns: Sequence[int], target: Supervision, most: int, fewest: int = 1
) -> list[tuple[int, int]]:
    """The pairs whose combination best predicts what their columns, one by one, leave over.

    Levels and combinations in fewer than `fewest` of these rows count as one.
    """

    def means(ids: Ints, responses: Floats) -> Floats:
        return _left_out_means(pool_rare(ids, np.bincount(ids) >= fewest), responses)

    ids = {column: number_levels(values[:, column])[1] for column in columns}
    alone = {column: means(ids[column], target.responses) for column in columns}
    strength = {column: _gain(alone[column], target.responses) for column in columns}
    strongest = sorted(sorted(columns, key=lambda column: -strength[column])[:MOST_PAIRED])
    gains = {}
    for a, b in combinations(strongest, 2):
        both = compact(ids[a] * (ids[b].max() + 1) + ids[b])[1]
        if both.max() > 1.02 * max(ids[a].max(), ids[b].max()):
            singles = np.stack([alone[a].ravel(), alone[b].ravel()])
            slopes = np.linalg.pinv(singles @ singles.T) @ (singles @ target.responses.ravel())
            left = target.responses - (slopes @ singles).reshape(target.responses.shape)
            gains[a, b] = _gain(means(both, left), left)
    return sorted(sorted(gains, key=lambda pair: -gains[pair])[:most])


def _left_out_means(ids: Ints, responses: Floats) -> Floats:
    """For each row, the smoothed mean response of the other rows at its level."""
    counts = np.bincount(ids).astype(np.float64)
    sums = np.stack([np.bincount(ids, response) for response in responses], dtype=np.float64)
    prior = smoothing(sums, counts, float((responses**2).sum()))
    means: Floats = (sums[:, ids] - responses) / (counts[ids] - 1 + prior)
    return means


def _gain(predicted: Floats, responses: Floats) -> float:
    return float((predicted * (2 * responses - predicted)).sum())
