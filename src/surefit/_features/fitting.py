"""Fitting a recipe to the training rows of one fold."""

import math
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from surefit._features import (
    arithmetic,
    categories,
    expansions,
    level_means,
    lists,
    reduction,
    summaries,
    target_coding,
    text,
    topics,
)
from surefit._features.base import (
    Feature,
    FeatureSource,
    FeatureStep,
    Recipe,
    Supervision,
    sample_of,
    side_by_side,
    whole_numbers,
)
from surefit._features.dates import fit_dates
from surefit._features.limits import fit_limits
from surefit._features.memo import Memo
from surefit._features.numbers import fit_numbers, fit_scaling
from surefit._features.pixel_grid import fit_pixel_grid
from surefit._features.precision import fit_shift
from surefit._features.pretrained import (
    EMBEDDING,
    PIXELS,
    THUMBNAIL,
    TRUNK,
    find_block,
)
from surefit._features.target_coding import fit_coding
from surefit._features.transform import Transform
from surefit._schema.columns import Column, Rows
from surefit._utils.arrays import Bools, Floats, Ints, Matrix, Values
from surefit._utils.privacy import FEWEST_SHARING

# Scales, knots and choices of features are learnt from at most this many rows.
SAMPLE_ROWS = 30_000
PAIRING_ROWS = 10_000
MOST_CODES = 40


def fit_features(
    recipe: Recipe,
    columns: Sequence[Column],
    rows: Rows,
    y: Values,
    weight: Floats | None,
    classes: int,
    seed: int,
    *,
    group: Values | None = None,
    time: Values | None = None,
    monotone: Collection[int] = (),
    fewest: int = FEWEST_SHARING,
    memo: Memo | None = None,
) -> tuple[Transform, Matrix]:
    """The transform for new rows, and the matrix of these ones.

    Features that use the target are cross-fitted in that matrix, by whole groups or stretches of
    time where given, so it differs there from `transform.apply(rows)`. `classes` is 0 for a
    regression. Columns whose position is in `monotone` give only features that are `increasing`.
    The transform holds no word, code or exact number that fewer than `fewest` of the rows share.
    A `memo` must be one for these very rows.
    """
    if recipe.pixels:
        transform = _fit_image(recipe, columns, rows)
        return transform, transform.apply(rows)
    target = Supervision(y, weight, classes, seed, group, time, fewest)
    sampled = _telling_sample(rows.values)
    fold = _Fold(recipe, columns, rows, target, frozenset(monotone), sampled, memo or Memo())
    fold.add_numbers()
    fold.add_categories()
    fold.add_media()
    fold.add_lists()
    transform = fold.finish()
    return transform, transform.apply(rows, fold.known)


def _fit_image(recipe: Recipe, columns: Sequence[Column], rows: Rows) -> Transform:
    """The first image column's pixels or, without one, the grid that number columns form."""
    content = TRUNK if recipe.trunk else PIXELS
    blocks = (find_block(rows, j, column.name, content) for j, column in enumerate(columns))
    source = next(filter(None, blocks), None) or fit_pixel_grid(columns, rows.values, recipe.pixels)
    names = tuple(column.name for column in columns)
    return Transform(names, (source,), single_precision=recipe.single_precision)


def _telling_sample(values: Floats) -> Ints | slice:
    """Rows at random, and one more for each gap or variation that they alone would miss."""
    sample = sample_of(len(values), SAMPLE_ROWS)
    if isinstance(sample, slice):
        return sample
    seen = values[sample]
    looks_complete = ~np.isnan(seen).any(axis=0)
    extra = [
        np.isnan(values[:, j]).argmax()
        for j in np.flatnonzero(looks_complete & np.isnan(np.minimum.reduce(values, axis=0)))
    ]
    low = np.fmin.reduce(seen, axis=0)
    for j in np.flatnonzero(~(low < np.fmax.reduce(seen, axis=0))):
        extra.append(((values[:, j] != low[j]) & ~np.isnan(values[:, j])).argmax())
    return np.union1d(sample, whole_numbers(extra))


@dataclass(eq=False)
class _Fold:
    """A transform under construction."""

    recipe: Recipe
    columns: Sequence[Column]
    rows: Rows
    target: Supervision
    monotone: frozenset[int]
    sampled: Ints | slice
    memo: Memo
    quantities: list[FeatureSource] = field(default_factory=list)
    levels: list[FeatureSource] = field(default_factory=list)
    sparse: list[FeatureSource] = field(default_factory=list)
    known: dict[FeatureSource, Matrix] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self.sample = self.rows.take(self.sampled)
        self.names = tuple(column.name for column in self.columns)

    def positions(self, kind: str, *, free: bool = False) -> Ints:
        """Of the columns of one kind; where `free`, of those under no monotone constraint."""
        barred = self.monotone if free else ()
        return whole_numbers(
            [j for j, column in enumerate(self.columns) if column.kind == kind and j not in barred]
        )

    def add_numbers(self) -> None:
        recipe, values = self.recipe, self.sample.values
        exact, dates = self.target.fewest == 1, self.positions("date")
        numbers = fit_numbers(values, self.positions("number"), exact=exact)
        found: list[FeatureSource | None] = [numbers if len(numbers.columns) else None]
        waves = recipe.numbers not in ("raw", "imputed")
        found += fit_dates(values, dates, waves=waves, monotone=self.monotone, exact=exact)
        found.append(arithmetic.days_between(self.positions("date", free=True).tolist()))
        if recipe.arithmetic:
            few = sample_of(len(self.rows), arithmetic.SAMPLE_ROWS)
            free, target = self.positions("number", free=True), self.target.take(few)
            most = max(recipe.arithmetic, arithmetic.MOST_SEARCHED)
            ranked = self.memo.given(self.target.y).recall(
                ("arithmetic", most),
                lambda: arithmetic.choose_arithmetic(self.rows.values[few], free, target, most),
            )
            found.append(ranked and ranked.take(slice(recipe.arithmetic)))
        if recipe.summaries:
            families = summaries.families(self.names, self.positions("number", free=True))
            found += map(summaries.RowSummary, families)
        self.quantities += filter(None, found)
        free = self.positions("number", free=True).tolist()
        censored = [j for j in free if self.columns[j].spelling.censored]
        self.levels += filter(None, [fit_limits(self.rows.values, censored)])

    def add_categories(self) -> None:
        style, values = self.recipe.categories, self.rows.values
        counts = {
            j: categories.count_slots(values[:, j], self.columns[j])
            for j in self.positions("category").tolist()
        }
        for j, count in counts.items():
            if self.columns[j].rare_share:
                # Too few to pool, so they count as the levels that training never met.
                count[categories.UNSEEN_SLOT] = 0
        levels = {j: np.count_nonzero(count) for j, count in counts.items()}
        if style == "native":
            self.levels += filter(None, [categories.fit_native(counts)])
            most = categories.MOST_NATIVE
        elif style == "one_way":
            most = categories.MOST_LONE_INDICATORS
            shown = {
                j: counts[j] for j in counts if not categories.has_many_levels(counts[j], most)
            }
            self.levels += filter(None, [categories.fit_one_hot(shown, self.columns, most)])
        else:
            # Whatever the style, an indicator tells two levels apart as well as a mean could.
            shown = {j: counts[j] for j in counts if style == "onehot" or levels[j] <= 2}
            self.levels += filter(None, [categories.fit_one_hot(shown, self.columns)])
            most = categories.MOST_INDICATORS
        always = self.recipe.codes or style == "target"
        coded = [
            j
            for j in counts
            if (always and levels[j] > 2) or categories.has_many_levels(counts[j], most)
        ]
        self._add_coding(coded, [j for j in counts if levels[j] > 1])
        if self.recipe.level_means:
            keys = [*counts, *self._codes()]
            numbers = np.append(*(self.positions(kind, free=True) for kind in ("number", "date")))
            self.quantities += level_means.fit_level_means(
                values, keys, numbers, self.target, self.recipe.level_means
            )

    def _add_coding(self, coded: list[int], pairable: list[int]) -> None:
        recipe, values = self.recipe, self.rows.values
        if recipe.codes or recipe.pairs:
            numbers = self._codes()
            coded, pairable = coded + numbers * recipe.codes, pairable + numbers
        pairs = [(j, j) for j in coded]
        if recipe.pairs:
            few = sample_of(len(values), PAIRING_ROWS)
            target = self.target.take(few)
            fewest = math.ceil(target.fewest * len(target.y) / len(values))
            pairs += target_coding.choose_pairs(values[few], pairable, target, recipe.pairs, fewest)
        if pairs:
            pools = {j: c.pool for j, c in enumerate(self.columns) if c.pool is not None}
            self._add(self.quantities, fit_coding(values, pairs, self.target, pools))

    def _codes(self) -> list[int]:
        values, target = self.sample.values, self.target.take(self.sampled)
        whole = target_coding.repeating_whole_numbers(values, self.positions("number", free=True))
        found = [
            j
            for j in whole.tolist()
            if target_coding.looks_like_code(values[:, j], self.names[j])
            or target_coding.acts_like_code(values[:, j], target)
        ]
        moments = target_coding.repeating_whole_numbers(
            values, self.positions("date", free=True), target_coding.SECONDS_PER_DAY
        )
        found += [j for j in moments.tolist() if target_coding.acts_like_code(values[:, j], target)]
        return found[:MOST_CODES]

    def add_media(self) -> None:
        for j in self.positions("image").tolist():
            block = find_block(self.rows, j, self.names[j], EMBEDDING, THUMBNAIL)
            self.quantities += filter(None, [block])
        for j in self.positions("text").tolist():
            self._add_text(j, self.names[j])

    def add_lists(self) -> None:
        rows, fewest = self.rows, self.target.fewest
        for j in self.positions("tags").tolist():
            self.levels += filter(None, [lists.fit_tags(rows, j, self.names[j], fewest)])
        for j in self.positions("vector").tolist():
            column, style = self.columns[j], self.recipe.text
            if not lists.is_sparse(rows.texts[column.name]):
                self.quantities.append(lists.DenseVector(j, column.name, column.spelling.length))
            elif entries := lists.fit_sparse(rows, j, column, fewest, counts=style == "counts"):
                if style in ("sparse", "words") or entries.are_counts:
                    self.sparse.append(entries)
                else:
                    self.quantities.append(lists.reduce_sparse(entries, rows, self.target))

    def _add_text(self, column: int, name: str) -> None:
        style, rows, fewest = self.recipe.text, self.rows, self.target.fewest
        if (rows.texts[name] == rows.texts[name][:1]).all():
            return
        if style == "spectrum":
            most = text.MOST_SPECTRUM_TERMS
            if found := text.fit_terms(rows, column, name, "characters", most, fewest, counts=True):
                self.levels.append(text.Spectrum(found[0]))
            return

        def terms(unit: text.Unit, counts: bool = False) -> tuple[text.BagOfWords, Matrix] | None:
            return self.memo.recall(
                (column, unit, counts),
                lambda: text.fit_terms(
                    rows, column, name, unit, text.MOST_TERMS, fewest, counts=counts
                ),
            )

        if style not in ("counts", "words"):
            form = text.TextForm(column, name)
            self._add(self.quantities, self.memo.recall(column, lambda: (form, form.apply(rows))))
        if style == "counts":
            self._add(self.sparse, terms("words", counts=True))
        elif style in ("sparse", "words"):
            for unit in text.UNITS if style == "sparse" else (text.SINGLE_WORDS,):
                self._add(self.sparse, terms(unit))
        elif style == "embedding" and (block := find_block(rows, column, name, EMBEDDING)):
            self.quantities.append(block)
        else:
            # With one seed for all candidates, it is the same whichever of them asked first.
            target = replace(self.target, seed=0)
            self._add(
                self.quantities,
                self.memo.given(target.y).recall(
                    (column, "topics"),
                    lambda: topics.fit_topics(filter(None, map(terms, text.UNITS)), target),
                ),
            )

    def _add(
        self, sources: list[FeatureSource], fitted: tuple[FeatureSource, Matrix] | None
    ) -> None:
        if fitted:
            sources.append(fitted[0])
            self.known[fitted[0]] = fitted[1]

    def finish(self) -> Transform:
        recipe, sample = self.recipe, self.sample
        blocks = [
            self.known[part][self.sampled] if part in self.known else part.apply(sample)
            for part in self.quantities
        ]
        x = side_by_side(blocks, len(sample)).astype(np.float64, copy=False)
        may_flag = np.zeros(x.shape[1], dtype=bool)
        if recipe.numbers != "raw" and np.isnan(x).any():
            described = [f for part in self.quantities for f in part.describe(self.names)]
            may_flag[:] = [len(f.sources) == 1 and self._is_free(f) for f in described]
        shaping = fit_scaling(recipe.numbers, x, may_flag, self.target.fewest)
        if recipe.numbers in ("raw", "imputed") and (shift := fit_shift(x, self._may_split(x))):
            shaping += (shift,)
        transform = Transform(self.names, tuple(self.quantities), shaping, tuple(self.levels))
        if recipe.select or recipe.pca or recipe.basis != "none":
            transform = replace(transform, steps=self._fit_steps(transform))
        return replace(
            transform, sparse=tuple(self.sparse), single_precision=recipe.single_precision
        )

    def _may_split(self, x: Floats) -> Bools:
        if not self.monotone:
            return np.ones(x.shape[1], dtype=bool)
        described = (f for part in self.quantities for f in part.describe(self.names))
        return np.fromiter(map(self._is_free, described), dtype=bool)

    def _is_free(self, feature: Feature) -> bool:
        return feature.kind != "category" and self.monotone.isdisjoint(feature.sources)

    def _fit_steps(self, transform: Transform) -> tuple[FeatureStep, ...]:
        """Selection, then components, then a basis, from which selection may choose again."""
        known = {
            part: self.known[part][self.sampled] for part in self.quantities if part in self.known
        }
        x, features = transform.apply(self.sample, known), list(transform.features)
        if not features[0].sources:
            return ()
        target = self.target.take(self.sampled)
        steps: list[FeatureStep] = []
        for stage in ("select", "pca", "basis", "select"):
            if step := self._fit_step(stage, x, features, target):
                steps.append(step)
                if stage == "basis" and not self.recipe.select:
                    break
                x, features = step.apply(x), step.describe(features)
        return tuple(steps)

    def _fit_step(
        self, stage: str, x: Floats, features: list[Feature], target: Supervision
    ) -> FeatureStep | None:
        recipe = self.recipe
        free = whole_numbers([j for j, feature in enumerate(features) if self._is_free(feature)])
        if stage == "select" and 0 < recipe.select < len(features):
            return reduction.fit_selection(x, target, recipe.select)
        if stage == "pca" and recipe.pca and len(free):
            passed = np.setdiff1d(np.arange(len(features)), free).tolist()
            return reduction.fit_components(x, passed, recipe.pca)
        if stage == "basis" and recipe.basis == "polynomial":
            scaled = recipe.numbers not in ("raw", "imputed")
            return expansions.fit_products(x, features, free, recipe.degree, target, scaled=scaled)
        if stage == "basis" and recipe.basis == "spline":
            return expansions.fit_splines(x, free, recipe.degree, target)
        return None
