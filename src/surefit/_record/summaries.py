"""Summaries that stand in for the rows, in the explanations and pictures of a model."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence

import numpy as np

from surefit._checks.privacy import FEWEST_SHARING, rounded_values
from surefit._checks.profile import Profile
from surefit._checks.statistics import by_column, draw, is_kind, sample_size
from surefit._models.trees.predictors import is_array
from surefit._schema.columns import UNSEEN, Column, Rows
from surefit._storage.codec import require, storable
from surefit._utils.arrays import Floats, Ints, Values
from surefit.stats._outcomes import Outcomes

MOST_ROWS, MOST_DRAWN = 20_000, 1_000
FEWEST_POINTS, MOST_POINTS, MOST_CELLS = 20, 200, 100_000
MOST_BANDS, MOST_LEVEL_BANDS = 16, 50
# A weaker association than this changes no explanation.
LEAST_LINK = 0.1
MOST_TEXTS, MOST_LETTERS, MOST_WORDS = 1_000, 1_000, 1_000
MOST_CURVES = 40
MOST_NUMBER_GROUPS = 30
# A group may hold this share of the rows beyond it, so the ends of a curve keep their detail.
GROWTH = 0.05


# What usual rows are like, for explaining a model that holds none.
#
# Each column is kept as evenly spaced quantiles, rounded so that none is one row's. Columns that go
# together are joined in a tree (Chow and Liu, 1968), with a coarse table of counts on each link.


@storable("column_link")
class Link:
    """How many rows are in each band of the column `parent` and each band of `child`."""

    parent: int
    child: int
    counts: Floats


@storable("common_words")
class CommonWords:
    """Words that five rows or more share, the commonest first, and the share of texts with each."""

    words: tuple[str, ...]
    shares: Floats

    def check(self) -> None:
        require(is_array(self.shares, "f", (len(self.words),)), "words lack their shares")


@storable("marginals")
class Marginals:
    """`points` has a row for each column: values that stand for equal shares of `rows` rows."""

    rows: int
    points: Floats
    # The band of each point, in the columns that have a link.
    bands: Ints
    # A parent comes before its children.
    links: tuple[Link, ...]
    words: dict[str, CommonWords]

    def made_up_rows(self, columns: Sequence[Column]) -> Rows:
        """Rows in a random order that is the same on every call. Images are missing."""
        rng, count = np.random.default_rng(0), min(self.rows, MOST_DRAWN)
        evenly = _evenly(np.ones(self.points.shape[1]), count, rng)
        places = rng.permuted(np.tile(evenly, (len(columns), 1)), axis=1)
        for link in self.links:
            own, given = self.bands[link.child], self.bands[link.parent][places[link.parent]]
            chances = link.counts[:, own] / np.bincount(own)[own]
            for band in np.flatnonzero(chances.any(axis=1)):
                inside = given == band
                places[link.child, inside] = _evenly(chances[band], int(inside.sum()), rng)
        values = np.take_along_axis(self.points, places, axis=1).T.copy()
        texts = {}
        for position in np.flatnonzero(is_kind(columns, "text", "image")):
            name = columns[position].name
            texts[name] = _made_up_texts(self.words.get(name), values[:, position], rng)
            values[:, position] = np.nan
        return Rows(values, texts)

    def check(self) -> None:
        require(is_array(self.points, "f", (None, None)), "marginals lack their points")
        require(self.rows > 0 and self.points.shape[1] > 0, "marginals stand for no rows")
        require(is_array(self.bands, "i", self.points.shape), "marginals lack their bands")
        require((self.bands >= 0).all(), "a band is negative")
        for link in self.links:
            ends = [link.parent, link.child]
            require(min(ends) >= 0 and max(ends) < len(self.points), "a link names no column")
            shape = tuple(int(last) + 1 for last in self.bands[ends].max(axis=1))
            require(is_array(link.counts, "f", shape), "a link does not fit its bands")
            require((np.isfinite(link.counts) & (link.counts >= 0)).all(), "a count is impossible")


def summarise_rows(columns: Sequence[Column], rows: Rows, profile: Profile) -> Marginals:
    """`profile` is of the same rows, and tells which columns go together."""
    positions = draw(len(rows), sample_size(len(columns), MOST_ROWS))
    values, is_category = by_column(columns, rows, positions), is_kind(columns, "category")
    for position in np.flatnonzero(is_category):
        codes = np.nan_to_num(values[position], nan=UNSEEN).astype(np.intp)
        is_rare = np.bincount(codes + 1)[codes + 1] < FEWEST_SHARING
        values[position, is_rare & (codes >= 0)] = UNSEEN
    points = _points(np.sort(values, axis=1), is_category)

    pairs = list(_strongest_tree(profile))
    bands, row_bands = np.zeros(points.shape, dtype=np.int8), {}
    # About ten rows to a cell of each table.
    count = int(np.clip(np.sqrt(len(positions) / 10), 2, MOST_BANDS))
    for position in {position for pair in pairs for position in pair}:
        own = points[position]
        bands[position] = _bands(own, MOST_LEVEL_BANDS if is_category[position] else count)
        row_bands[position] = bands[position][_nearest(own, values[position])].astype(np.intp)
    links = []
    for parent, child in pairs:
        counts = np.zeros(bands[[parent, child]].max(axis=1) + 1)
        np.add.at(counts, (row_bands[parent], row_bands[child]), 1)
        links.append(Link(parent, child, _small_cells_pooled(counts)))
    texts = [column.name for column in columns if column.kind == "text"]
    words = {name: _common_words(rows.texts[name][positions[:MOST_TEXTS]]) for name in texts}
    return Marginals(len(positions), points, bands, tuple(links), words)


def _points(ordered: Floats, is_category: Values) -> Floats:
    width, rows = ordered.shape
    count = min(rows, int(np.clip(MOST_CELLS // max(width, 1), FEWEST_POINTS, MOST_POINTS)))
    places = ((np.arange(count) + 0.5) * rows / count).astype(np.intp)
    exact = ordered[:, places]
    rounded = rounded_values(ordered, np.broadcast_to(places, exact.shape))
    return np.where(is_category[:, np.newaxis] | np.isnan(exact), exact, rounded)


def _strongest_tree(profile: Profile) -> Iterator[tuple[int, int]]:
    """(parent, child), by Prim's algorithm."""
    joined = np.arange(len(profile.paired)) == 0
    while not joined.all():
        across = np.where(np.outer(joined, ~joined), profile.pairs, -1)
        parent, child = np.unravel_index(across.argmax(), across.shape)
        joined[child] = True
        if across[parent, child] >= LEAST_LINK:
            yield int(profile.paired[parent]), int(profile.paired[child])


def _bands(points: Floats, most: int) -> Ints:
    """Equal points share a band, and missing ones have their own."""
    _, codes, sizes = np.unique(points, return_inverse=True, return_counts=True)
    if len(sizes) <= most:
        return codes
    middles = (np.cumsum(sizes) - sizes / 2)[codes] * most // len(points)
    return np.unique(np.where(np.isnan(points), most, middles), return_inverse=True)[1]


def _nearest(points: Floats, values: Floats) -> Ints:
    known = points[~np.isnan(points)]
    places = np.searchsorted(known[:-1] / 2 + known[1:] / 2, values)
    return np.where(np.isnan(values), len(points) - 1, places)


def _small_cells_pooled(counts: Floats) -> Floats:
    """Cells of under five rows share their total. A gap too large for chance stays."""
    expected = np.outer(counts.sum(axis=1), counts.sum(axis=0)) / counts.sum()
    is_small = (counts < FEWEST_SHARING) & ((counts > 0) | (expected < FEWEST_SHARING))
    room = np.minimum(expected, FEWEST_SHARING)
    shared = room * counts[is_small].sum() / (room[is_small].sum() or 1)
    return np.where(is_small, shared, counts).astype(np.float32)


def _common_words(texts: Values) -> CommonWords:
    present = [text[:MOST_LETTERS].lower() for text in texts if text is not None]
    counts = Counter(word for text in present for word in set(re.findall(r"\w+", text)))
    common = [word for word, count in counts.items() if count >= FEWEST_SHARING]
    words = sorted(common, key=lambda word: (-counts[word], word))[:MOST_WORDS]
    return CommonWords(tuple(words), np.array([counts[word] / len(present) for word in words]))


def _evenly(weights: Floats, count: int, rng: np.random.Generator) -> Ints:
    """Positions in a random order, each as nearly as can be in proportion to its weight."""
    totals = np.cumsum(weights)
    marks = (np.arange(count) + rng.random()) / max(count, 1) * totals[-1]
    return rng.permutation(np.minimum(np.searchsorted(totals, marks, "right"), len(weights) - 1))


def _made_up_texts(common: CommonWords | None, lengths: Floats, rng: np.random.Generator) -> Values:
    texts = np.full(len(lengths), None, dtype=object)
    if common is not None:
        words = np.array(common.words, dtype=object)
        for row in np.flatnonzero(~np.isnan(lengths)):
            texts[row] = " ".join(rng.permutation(words[rng.random(len(words)) < common.shares]))
    return texts


# The test's outcomes in groups of rows with like predictions: all that its pictures need.


@storable("outcome_groups")
class Groups:
    """By rising prediction: each group's share of the weight, and its means.

    `squares` sums its rows' squared shares, and `spread` is their errors' standard deviation.
    """

    share: Floats
    squares: Floats
    predicted: Floats
    observed: Floats
    spread: Floats

    def check(self) -> None:
        arrays = (self.share, self.squares, self.predicted, self.observed, self.spread)
        require(all(is_array(a, "f", (len(self.share),)) for a in arrays), "uneven groups")
        require(len(self.share) > 0, "a test has no groups")


@storable("pooled_test")
class PooledTest:
    rows: int
    # Of the number, of the positive class of two, or of the likeliest class of more.
    overall: Groups
    # Of each of three or more classes against the rest, unless they are too many to draw.
    by_class: tuple[Groups, ...] = ()
    # A line for each pair of true and decided class that occurs, with its count.
    confusion: Ints | None = None

    def check(self) -> None:
        if self.confusion is not None:
            require(is_array(self.confusion, "i", (None, 3)), "a confusion has the wrong shape")
            is_whole = (self.confusion >= 0).all() and self.confusion[:, 2].sum() == self.rows
            require(is_whole, "a confusion does not count the rows")


def pool_test(outcomes: Outcomes, fewest: int = FEWEST_SHARING) -> PooledTest | None:
    """None if the rows would not fill one group of `fewest`."""
    rows, stated, classes = len(outcomes), outcomes.predicted, outcomes.classes
    if rows < fewest:
        return None
    if not classes:
        fewest = max(fewest, rows // MOST_NUMBER_GROUPS)
        return PooledTest(rows, _groups(stated[:, 0], outcomes.truth, np.ones(rows) / rows, fewest))

    def of_class(code: int | Ints) -> Groups:
        own = stated[np.arange(rows), code]
        return _groups(own, 1.0 * (outcomes.codes == code), outcomes.row_shares(), fewest)

    cells, counts = np.unique(outcomes.codes * classes + outcomes.decisions, return_counts=True)
    return PooledTest(
        rows,
        of_class(outcomes.positive if classes == 2 else stated.argmax(axis=1)),
        tuple(map(of_class, range(classes))) if 2 < classes <= MOST_CURVES else (),
        np.column_stack([*np.divmod(cells, classes), counts]),
    )


def _groups(predicted: Floats, truth: Floats, shares: Floats, fewest: int) -> Groups:
    order = np.argsort(predicted, kind="stable")
    predicted, truth, shares = predicted[order].astype(float), truth[order], shares[order]
    starts = _starts(predicted, fewest)
    totals = np.add.reduceat(shares, starts)

    def means(values: Floats) -> Floats:
        return np.asarray(np.add.reduceat(shares * values, starts) / np.maximum(totals, 1e-300))

    errors = truth - predicted
    errors -= np.repeat(means(errors), np.diff(starts, append=len(errors)))
    squares = np.add.reduceat(shares**2, starts)
    return Groups(totals, squares, means(predicted), means(truth), np.sqrt(means(errors**2)))


def _starts(rising: Floats, fewest: int) -> Ints:
    """Where each group begins. Equal predictions stay together."""
    starts, rows = [0], len(rising)
    while True:
        size = max(fewest, int(GROWTH * min(starts[-1], rows - starts[-1])))
        start = int(np.searchsorted(rising, rising[starts[-1] + size - 1], "right"))
        if start > rows - fewest:
            return np.array(starts)
        starts.append(start)
