"""The image that a row's number columns form, one pixel to a column."""

import re
from collections.abc import Sequence
from math import isqrt, prod

import numpy as np

from surefit._features.base import (
    Feature,
    FeatureSource,
    require_aligned,
    require_positions,
    whole_numbers,
)
from surefit._schema.columns import Column, Rows
from surefit._storage.codec import require, storable
from surefit._utils.arrays import Floats, Ints
from surefit._utils.errors import SurefitError

LEAST_SIDE = 8
_NUMBERED = re.compile(r"(\D*)(\d{1,6})(?:\D+(\d{1,6}))?\D*")


@storable("pixel_grid")
class PixelGrid(FeatureSource):
    """Number columns at their `places` in an image of `size` values. Other places hold `blank`."""

    columns: Ints
    places: Ints
    size: int
    blank: float

    def apply(self, rows: Rows) -> Floats:
        x = np.full((len(rows), self.size), self.blank)
        values = rows.values.take(self.columns, axis=1)
        x[:, self.places] = np.where(np.isfinite(values), values, self.blank)
        return x

    def describe(self, names: Sequence[str]) -> list[Feature]:
        features = [Feature("(constant pixel)", ())] * self.size
        for column, place in zip(self.columns.tolist(), self.places.tolist(), strict=True):
            features[place] = Feature(names[column], (column,), increasing=True)
        return features

    def check(self) -> None:
        require_positions(self.columns)
        require_positions(self.places, self.size)
        require_aligned(self.columns, self.places)
        require(self.size <= 2**24, "an image is too large")


def fit_pixel_grid(columns: Sequence[Column], values: Floats, shape: Sequence[int]) -> PixelGrid:
    positions, places = locate_pixels(columns, shape)
    pixels = values[:200, positions]
    levels, counts = np.unique(pixels[np.isfinite(pixels)], return_counts=True)
    background = float(levels[counts.argmax()]) if len(levels) else 0.0
    return PixelGrid(positions, places, prod(shape), background)


def locate_pixels(columns: Sequence[Column], shape: Sequence[int]) -> tuple[Ints, Ints]:
    """The pixel columns, and each one's place in the image.

    Constant columns, such as a blank border, have been left out by now. Numbers in the names of
    the rest show where the holes are.
    """
    positions, numbers = _numbered(columns)
    height, width, channels = shape
    if numbers.shape[1] == 2 and channels == 1:
        spot = numbers - (numbers.max(axis=0) >= (height, width)) * numbers.min(axis=0)
        fits = (spot < (height, width)).all()
        places = spot @ (width, 1)
    else:
        places = numbers[:, 0] - (numbers[:, 0].max(initial=0) >= prod(shape))
        fits = numbers.shape[1] == 1 and ((places >= 0) & (places < prod(shape))).all()
    if fits and 3 * len(places) >= prod(shape):
        return positions, places
    every = whole_numbers([j for j, column in enumerate(columns) if column.kind == "number"])
    if len(every) != prod(shape):
        raise SurefitError(
            f"image_shape {'x'.join(map(str, shape))} has {prod(shape):,} values, but the table "
            f"has {len(every):,} number columns that vary. Number the pixel columns in order "
            '("pixel0", "pixel1", ...), leave other numbers out with ignore, or correct the shape.'
        )
    return every, np.arange(len(every))


def recognise_square(columns: Sequence[Column], values: Floats) -> tuple[int, ...]:
    """The shape of the grey square that numbered columns form; empty where they form none.

    In an image a pixel resembles the one beside it and, about as much, the one below it. In a
    spectrum or a series it resembles only those near it in the row.
    """
    positions, numbers = _numbered(columns)
    if len(positions) < LEAST_SIDE**2 * 0.7:
        return ()
    last = int(numbers.max())
    least = last if numbers.shape[1] == 2 else isqrt(last - 1) + 1
    x = np.nan_to_num(values[:500, positions], posinf=0.0, neginf=0.0).clip(-1e100, 1e100)
    x -= x.mean(axis=0)
    likeness = {}
    for side in range(max(least, LEAST_SIDE), least + 4):
        try:
            located, places = locate_pixels(columns, (side, side, 1))
        except SurefitError:
            continue
        if len(located) != len(positions):
            continue
        grid = np.zeros((len(x), side * side))
        grid[:, places] = x
        lags = (1, side // 2, side)
        beside, far, below = (np.sum(grid[:, lag:] * grid[:, :-lag]) for lag in lags)
        total = np.sum(x * x) or 1.0
        if min(beside, below) > max(0.25 * total, far + 0.03 * total):
            likeness[side] = below / total
    best = max(likeness, key=lambda side: round(likeness[side], 6), default=0)
    return (best, best, 1) if best else ()


def _numbered(columns: Sequence[Column]) -> tuple[Ints, Ints]:
    """The largest family of number columns named like "pixel7" or "2x5", and those numbers."""
    families: dict[tuple[str, int], dict[tuple[int, ...], int]] = {}
    for position, column in enumerate(columns):
        if column.kind == "number" and (match := _NUMBERED.fullmatch(column.name)):
            numbers = tuple(int(number) for number in match.groups()[1:] if number)
            families.setdefault((match[1], len(numbers)), {})[numbers] = position
    family = max(families.values(), key=len, default={})
    found = whole_numbers(list(family)) if family else np.empty((0, 1), np.int64)
    return whole_numbers(list(family.values())), found
