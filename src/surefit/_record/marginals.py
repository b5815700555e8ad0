"""What usual rows are like, for explaining a model that holds none.

Each column is kept as evenly spaced quantiles, rounded so that none is one row's. Columns that go
together are joined in a tree (Chow and Liu, 1968), with a coarse table of counts on each link.
"""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import compress

import numpy as np

from surefit._checks.profile import Profile
from surefit._checks.statistics import by_column, draw, is_kind, sample_size
from surefit._schema.columns import TEXT_KINDS, UNSEEN, Column, Rows
from surefit._storage.codec import require, storable
from surefit._utils.arrays import Floats, Ints, Values, is_array
from surefit._utils.privacy import FEWEST_SHARING, rounded_values

MOST_ROWS, MOST_DRAWN = 20_000, 1_000
FEWEST_POINTS, MOST_POINTS, MOST_CELLS = 20, 200, 100_000
MOST_BANDS, MOST_LEVEL_BANDS = 16, 50
# A weaker association than this changes no explanation.
LEAST_LINK = 0.1
MOST_TEXTS, MOST_LETTERS, MOST_WORDS = 2_000, 500, 1_000
MOST_KINDS, TEXTS_TO_A_KIND = 5, 100
# Stands for the words too rare to keep, so that made-up texts are as long as real ones.
FILLER = "qxqxq"


@storable("column_link")
class Link:
    """How many rows are in each band of the column `parent` and each band of `child`."""

    parent: int
    child: int
    counts: Floats


@storable("common_words")
class CommonWords:
    """Words or tags that five rows or more share, as they are written, the commonest first.

    Texts are of a few kinds, by their rows' targets. Each kind has its count of `texts`, their mean
    number of `letters`, and a row of `shares`: how many of them have each word.
    """

    words: tuple[str, ...]
    texts: Ints
    letters: Floats
    shares: Floats

    def made_up_texts(self, count: int, rng: np.random.Generator) -> Iterator[str]:
        words = np.array([*self.words, FILLER], dtype=object)
        sizes = np.array([len(word) + 1 for word in words])
        fillers = np.clip(self.letters - self.shares @ sizes[:-1], 0, MOST_LETTERS) / sizes[-1]
        for kind in _evenly(1.0 * self.texts, count, rng):
            is_there = rng.random(len(self.words)) < self.shares[kind]
            chosen = np.repeat(words, np.append(is_there, rng.poisson(fillers[kind])))
            yield " ".join(rng.permutation(chosen))

    def made_up_tags(self, count: int, rng: np.random.Generator) -> Iterator[str]:
        for kind in _evenly(1.0 * self.texts, count, rng):
            is_there = rng.random(len(self.words)) < self.shares[kind]
            yield "|".join(sorted(compress(self.words, is_there)))

    def check(self) -> None:
        require(is_array(self.texts, "i", (None,)) and self.texts.min() > 0, "words lack texts")
        require(is_array(self.letters, "f", self.texts.shape), "texts lack their lengths")
        shape = (len(self.texts), len(self.words))
        require(is_array(self.shares, "f", shape), "words lack their shares")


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
        """Rows in one random order on every call. Images and vectors are missing."""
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
        for position in np.flatnonzero(is_kind(columns, *TEXT_KINDS)).tolist():
            name = columns[position].name
            texts[name] = np.full(count, None, dtype=object)
            present = ~np.isnan(values[:, position])
            if words := self.words.get(name):
                is_tags = columns[position].kind == "tags"
                make_up = words.made_up_tags if is_tags else words.made_up_texts
                texts[name][present] = list(make_up(present.sum(), rng))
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


def summarise_rows(columns: Sequence[Column], rows: Rows, y: Values, profile: Profile) -> Marginals:
    """`profile` is of the same rows, and tells which columns go together."""
    positions = draw(len(rows), sample_size(len(columns), MOST_ROWS))
    values, is_category = by_column(columns, rows, positions), is_kind(columns, "category")
    for position in np.flatnonzero(is_category).tolist():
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
    words, some = {}, positions[:MOST_TEXTS]
    summarisers = {"text": _common_words, "tags": _common_tags}
    for name, kind in ((c.name, c.kind) for c in columns if c.kind in summarisers):
        present = some[[text is not None for text in rows.texts[name][some]]]
        if len(present) >= FEWEST_SHARING:
            words[name] = summarisers[kind](rows.texts[name][present], y[present])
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
    expected = np.outer(counts.sum(axis=1), counts.sum(axis=0)) / max(counts.sum(), 1)
    is_small = (counts < FEWEST_SHARING) & ((counts > 0) | (expected < FEWEST_SHARING))
    room = np.minimum(expected, FEWEST_SHARING)
    shared = room * counts[is_small].sum() / (room[is_small].sum() or 1)
    return np.where(is_small, shared, counts).astype(np.float32)


def _common_words(texts: Values, y: Values) -> CommonWords:
    cut = [text[:MOST_LETTERS] for text in texts]
    written = Counter(word for text in cut for word in set(text.split()))
    # A rare way of writing a word, such as "Late!", counts as the plain word.
    plain_words = {
        word: [word] if count >= FEWEST_SHARING else re.findall(r"\w+", word.lower())
        for word, count in written.items()
    }
    bags = [{each for word in text.split() for each in plain_words[word]} for text in cut]
    return _from_bags(bags, [len(text) for text in cut], y)


def _common_tags(cells: Values, y: Values) -> CommonWords:
    return _from_bags([set(cell.split("|")) - {""} for cell in cells], [0] * len(cells), y)


def _from_bags(bags: Sequence[set[str]], lengths: Sequence[int], y: Values) -> CommonWords:
    counts = Counter(word for bag in bags for word in bag)
    common = [word for word, count in counts.items() if count >= FEWEST_SHARING]
    words = sorted(common, key=lambda word: (-counts[word], word))[:MOST_WORDS]

    kinds = _bands(y, int(np.clip(len(y) // TEXTS_TO_A_KIND, 1, MOST_KINDS)))
    kinds[np.bincount(kinds)[kinds] < FEWEST_SHARING] = np.bincount(kinds).argmax()
    _, kinds, sizes = np.unique(kinds, return_inverse=True, return_counts=True)
    places, table = {word: i for i, word in enumerate(words)}, np.zeros((len(sizes), len(words)))
    for kind, bag in zip(kinds, bags, strict=True):
        table[kind, [places[word] for word in bag if word in places]] += 1
    shares = _small_cells_pooled(table) / sizes[:, np.newaxis]
    letters = np.bincount(kinds, lengths) / sizes
    return CommonWords(tuple(words), sizes, letters, shares.astype(np.float32))


def _evenly(weights: Floats, count: int, rng: np.random.Generator) -> Ints:
    """Positions in a random order, each as nearly as can be in proportion to its weight."""
    totals = np.cumsum(weights)
    marks = (np.arange(count) + rng.random()) / max(count, 1) * totals[-1]
    return rng.permutation(np.minimum(np.searchsorted(totals, marks, "right"), len(weights) - 1))
