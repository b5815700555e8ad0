"""Fitting a recipe to the training rows of one fold."""

import math
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from math import prod
from typing import Any

import numpy as np

from surefit._features import categories, expansions, lists, reduction, target_coding, text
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
from surefit._features.categories import MOST_INDICATORS
from surefit._features.dates import fit_dates
from surefit._features.images import backbone_files, fit_pixel_grid, locate_pixels, recognise_square
from surefit._features.limits import fit_limits
from surefit._features.numbers import fit_numbers, fit_scaling, fit_shift
from surefit._features.pretrained import (
    EMBEDDING,
    PIXELS,
    THUMBNAIL,
    TRUNK,
    block_key,
    checksum,
    find_block,
    recorded_name,
)
from surefit._features.target_coding import fit_coding, looks_like_code, repeating_whole_numbers
from surefit._features.transform import Transform
from surefit._options.groups import MediaOptions
from surefit._schema.columns import TEXT_KINDS, Column, Rows
from surefit._utils.arrays import Bools, Floats, Ints, Matrix, Values
from surefit._utils.privacy import FEWEST_SHARING

# Scales, knots and choices of features are learnt from at most this many rows.
SAMPLE_ROWS = 30_000
PAIRING_ROWS = 10_000
MOST_CODES = 40
_DATE_WIDTH, _TEXT_WIDTH = 12, 30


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
) -> tuple[Transform, Matrix]:
    """The transform for new rows, and the matrix of these ones.

    Features that use the target are cross-fitted in that matrix, by whole groups or stretches of
    time where given, so it differs there from `transform.apply(rows)`. `classes` is 0 for a
    regression. Columns whose position is in `monotone` give only features that are `increasing`.
    The transform holds no word, code or exact number that fewer than `fewest` of the rows share.
    """
    if recipe.pixels:
        transform = _fit_image(recipe, columns, rows)
        return transform, transform.apply(rows)
    target = Supervision(y, weight, classes, seed, group, time, fewest)
    fold = _Fold(recipe, columns, rows, target, frozenset(monotone), _telling_sample(rows.values))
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
        found.append(expansions.days_between(self.positions("date", free=True).tolist()))
        if recipe.arithmetic:
            few = sample_of(len(self.rows), expansions.SAMPLE_ROWS)
            free, target = self.positions("number", free=True), self.target.take(few)
            found.append(
                expansions.choose_arithmetic(self.rows.values[few], free, target, recipe.arithmetic)
            )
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
                if style == "sparse" or entries.are_counts:
                    self.sparse.append(entries)
                else:
                    self.quantities.append(lists.reduce_sparse(entries, rows, self.target))

    def _add_text(self, column: int, name: str) -> None:
        style, rows, fewest = self.recipe.text, self.rows, self.target.fewest
        if (rows.texts[name] == rows.texts[name][:1]).all():
            return
        if style != "counts":
            form = text.TextForm(column, name)
            self._add(self.quantities, (form, form.apply(rows)))
        if style == "counts":
            found = text.fit_terms(
                rows, column, name, "words", text.MOST_TERMS, fewest, counts=True
            )
            self._add(self.sparse, found)
        elif style == "sparse":
            for unit in text.UNITS:
                found = text.fit_terms(rows, column, name, unit, text.MOST_TERMS, fewest)
                self._add(self.sparse, found)
        elif style == "embedding" and (block := find_block(rows, column, name, EMBEDDING)):
            self.quantities.append(block)
        else:
            self._add(self.quantities, text.fit_topics(rows, column, name, self.target))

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


# The facts about a table's columns from which methods are picked and costed.


def survey(
    columns: Sequence[Column], rows: Rows, media: MediaOptions | None = None
) -> dict[str, Any]:
    """The fields of `methods.shape.Shape` that do not depend on the target."""
    kinds = Counter(column.kind for column in columns)
    levels = [len(column.levels) for column in columns if column.kind == "category"]
    numbers = whole_numbers([j for j, column in enumerate(columns) if column.kind == "number"])
    values = rows.values[sample_of(len(rows), 20_000)]
    has_gaps = np.isnan(np.minimum.reduce(rows.values, axis=0, initial=0.0))
    has_gaps &= np.array([column.kind not in TEXT_KINDS for column in columns], dtype=bool)
    whole = repeating_whole_numbers(values, numbers)
    width = (
        len(numbers) + has_gaps.sum() + _DATE_WIDTH * kinds["date"] + _TEXT_WIDTH * kinds["text"]
    )
    for column in (column for column in columns if column.kind == "image"):
        width += prod(_block(rows, EMBEDDING, column) or _block(rows, THUMBNAIL, column))
    listed = [(c, rows.texts[c.name]) for c in columns if c.kind in ("tags", "vector")]
    sparse = [c.spelling.length for c, cells in listed if lists.is_sparse(cells)]
    entries = sum(c.spelling.length for c, _ in listed) - sum(sparse)
    tags = sum(len(lists.common_tags(cells[:5000], 1)) for c, cells in listed if c.kind == "tags")
    added = entries + tags + sum(min(length, lists.MOST_ENTRIES) for length in sparse)
    return {
        "columns": max(len(columns), len(columns) + added - len(listed)),
        "width": max(1, int(width) + added + sum(map(_indicators, levels))),
        "numbers": kinds["number"] + entries,
        "categories": kinds["category"],
        "dates": kinds["date"],
        # A sparse vector suits the methods that text does, and costs about as much.
        "texts": kinds["text"] + len(sparse),
        "images": kinds["image"],
        "codes": sum(looks_like_code(values[:, j], columns[j].name) for j in whole),
        "most_levels": max(levels, default=0),
        "has_missing": bool(has_gaps.any()),
        "has_embeddings": any(_block(rows, EMBEDDING, c) for c in columns if c.kind == "text"),
        "pixels": _pixels(columns, rows, values, media or MediaOptions()),
        **_backbone(columns, rows, media or MediaOptions()),
    }


def _block(rows: Rows, content: str, column: Column) -> tuple[int, ...]:
    """The shape of one row of a block; empty where there is no such block."""
    block = rows.blocks.get(block_key(content, column.name))
    return () if block is None else block.shape[1:]


def _pixels(
    columns: Sequence[Column], rows: Rows, values: Floats, media: MediaOptions
) -> tuple[int, ...]:
    for column in columns:
        if column.kind == "image":
            return _block(rows, PIXELS, column)
    if media.image_shape:
        locate_pixels(columns, media.image_shape)
        return media.image_shape
    return recognise_square(columns, values)


def _backbone(columns: Sequence[Column], rows: Rows, media: MediaOptions) -> dict[str, Any]:
    """The pretrained image model, where its last block can be fine-tuned."""
    trunks = [_block(rows, TRUNK, column) for column in columns if column.kind == "image"]
    if not (media.image_model and trunks and trunks[0]):
        return {}
    model = recorded_name("image_model", media.image_model)
    return {"backbone": (model, checksum(backbone_files(model))), "trunk": prod(trunks[0])}


def _indicators(levels: int) -> int:
    if levels > MOST_INDICATORS:
        return MOST_INDICATORS // 2 + 2
    return levels if levels > 2 else 1
