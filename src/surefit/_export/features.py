"""Each source and step of features, as operations."""

from math import factorial

import numpy as np

from surefit._export import graph as g
from surefit._export.coded_values import GAP, coded_numbers, matches
from surefit._export.graph import Node, lower
from surefit._features import (
    arithmetic,
    categories,
    dates,
    expansions,
    numbers,
    precision,
    reduction,
    summaries,
)
from surefit._features.level_means import LevelMeans
from surefit._features.pixel_grid import PixelGrid
from surefit._features.target_coding import TargetCoding
from surefit._features.transform import Transform
from surefit._utils.arrays import Floats, Ints
from surefit._utils.errors import SurefitError


@lower.register
def _transform(transform: Transform, rows: Node) -> Node:
    x = g.join(lower(part, rows) for part in transform.quantities)
    for step in transform.shaping:
        x = lower(step, x)
    x = g.join([x, *(lower(part, rows) for part in transform.levels)])
    for step in transform.steps:
        x = lower(step, x)
    x = g.join([x, *(lower(part, rows) for part in transform.sparse)])
    if not x.width:
        return g.ZEROS
    return g.single(x) if transform.single_precision else x


@lower.register
def _numbers(source: numbers.Numbers, rows: Node) -> Node:
    x = rows[source.columns]
    return g.where(x > g.LARGEST, source.high, g.where(x < -g.LARGEST, source.low, x))


@lower.register
def _clip(step: numbers.ClipFeatures, x: Node) -> Node:
    return g.clip(x, -step.limit, step.limit)


@lower.register
def _impute(step: numbers.Impute, x: Node) -> Node:
    return g.join([g.fill(x, step.fill), g.where(g.is_missing(x[step.flagged]), 1, 0)])


def _centred(x: Node, center: Floats) -> Node:
    return g.clip(x[: len(center)], -numbers.LARGEST_SUMMED, numbers.LARGEST_SUMMED) - center


@lower.register
def _scale(step: numbers.Scale, x: Node) -> Node:
    z = _centred(x, step.center) / step.scale
    z = g.clip(z, -numbers.LARGEST_SCALED, numbers.LARGEST_SCALED)
    if step.soft:
        z = z / g.sqrt(z * z / numbers.SOFT_LIMIT**2 + 1)
    return g.join([z, x[z.width :]])


@lower.register
def _normal_scores(step: numbers.NormalScores, x: Node) -> Node:
    z = _centred(x, step.center)
    offsets = 4.0 * np.arange(z.width)
    cuts = np.searchsorted(step.knots, offsets[1:] - 2)
    curves = list(zip(np.split(step.knots, cuts), np.split(step.scores, cuts), strict=True))
    return g.join([g.interpolate(z / (abs(z) + step.scale) + offsets, curves), x[z.width :]])


@lower.register
def _shift(step: precision.Shift, x: Node) -> Node:
    shifted = x - np.pad(step.origins, (0, x.width - len(step.origins)))
    whole = shifted[step.split]
    return g.join([shifted, whole - g.single(whole)])


@lower.register
def _pixel_grid(source: PixelGrid, rows: Node) -> Node:
    values = rows[source.columns]
    places = np.full(source.size, values.width)
    places[source.places] = np.arange(values.width)
    finite = g.where(abs(values) < g.LARGEST, values, source.blank)
    return g.join([finite, g.ZEROS + source.blank])[places]


def _slots(rows: Node, columns: Ints) -> Node:
    return g.fill(rows[columns], -categories.FIRST_LEVEL) + categories.FIRST_LEVEL


@lower.register
def _native_levels(source: categories.NativeLevels, rows: Node) -> Node:
    tables = np.split(source.codes, source.starts[1:])
    kept = [(np.flatnonzero(table >= 0), table[table >= 0]) for table in tables]
    return g.lookup(_slots(rows, source.columns), kept)


@lower.register
def _one_hot(source: categories.OneHot, rows: Node) -> Node:
    tables = np.split(source.places, source.starts[1:])
    by_column = dict(zip(source.columns.tolist(), tables, strict=True))
    slots = [np.flatnonzero(by_column[j] == place) for place, j in enumerate(source.owners)]
    return g.fill(g.lookup(_slots(rows, source.owners), [(s, np.ones(len(s))) for s in slots]), 0)


@lower.register
def _target_coding(source: TargetCoding, rows: Node) -> Node:
    columns = np.union1d(source.first, source.second)
    values = {j: _possible_values(source, j, rows) for j in columns.tolist()}
    found = [matches(source, pair, values) for pair in range(len(source.first))]
    if len(np.unique(np.concatenate([places for _, places in found]))) < len(source.keys):
        raise SurefitError(
            "This model cannot be exported, as it codes numbers of which it keeps only hashes. "
            'Fit again with export="onnx" or export="sql", or declare its codes to be categories.'
        )
    ids = g.lookup(g.fill(rows[columns], GAP), [(v, np.arange(len(v))) for v in values.values()])
    first, second = (ids[np.searchsorted(columns, each)] for each in (source.first, source.second))
    both = first * [len(values[j]) for j in source.second] + second
    tables = [(keys, cells) for keys, places in found for cells in source.table[places].T]
    x = g.lookup(both[np.repeat(np.arange(both.width), source.table.shape[1])], tables)
    return g.fill(x, 0 if source.rest is None else source.rest)


def _possible_values(source: TargetCoding, column: int, rows: Node) -> Floats:
    """A category's codes, or the numbers that are coded alone: no others are in any pair."""
    origin = rows[column]
    origin, place = (
        (origin.inputs[0], origin.data["columns"][0]) if origin.op == "take" else (origin, 0)
    )
    if origin.op == "levels":
        known = [[*origin.data["exact"][place].values(), origin.data["unlisted"][place]]]
    else:
        alone = np.flatnonzero((source.first == column) & (source.second == column))
        known = [coded_numbers(source, pair).tolist() for pair in alone.tolist()]
    return np.unique(np.nan_to_num(np.concatenate([[GAP], *known]), nan=GAP))


@lower.register
def _level_means(source: LevelMeans, rows: Node) -> Node:
    keys = g.fill(rows[np.full(len(source.columns), source.key)], GAP)
    means = g.lookup(keys, [(source.levels[m == m], m[m == m]) for m in source.means.T])
    distances = rows[source.columns] - means
    return g.join([means, g.where(abs(distances) < g.LARGEST, distances, np.nan)])


def _days(rows: Node, columns: Ints) -> Node:
    days = rows[columns]
    return g.where(abs(days) < dates._MOST_DAYS, days, np.nan)


@lower.register
def _calendar(source: dates.Calendar, rows: Node) -> Node:
    columns, owners = np.unique(source.columns, return_inverse=True)
    used, places = np.unique(source.parts, return_inverse=True)
    parts = _calendar_parts(_days(rows, columns))
    joined = g.join(parts[dates.PARTS[part]] for part in used)
    return joined[places * len(columns) + owners] - source.origins


def _calendar_parts(days: Node) -> dict[str, Node]:
    """By whole-number arithmetic in years that start in March, so that leap days come last."""
    # Adding so large a number rounds to a whole one, with halves to the even one.
    seconds = days * 86400 + 1.5 * 2**52 - 1.5 * 2**52
    whole = g.floor(seconds / 86400)
    minutes = g.floor((seconds - whole * 86400) / 60)
    hour, weekday = g.floor(minutes / 60), whole + 3 - 7 * g.floor((whole + 3) / 7)
    # From 1 March of the year 0. Four centuries have 146,097 days, and four years 1,461.
    count = whole + 719_468
    century = g.floor((4 * count + 3) / 146_097)
    in_century = count - g.floor(146_097 * century / 4)
    years = g.floor((4 * in_century + 3) / 1461)
    in_year = in_century - g.floor(1461 * years / 4)
    months = g.floor((5 * in_year + 2) / 153)
    is_next = g.floor(months / 10)
    past = 100 * century + years + is_next - 1
    new_year = 365 * past + g.floor(past / 4) - g.floor(past / 100) + g.floor(past / 400) + 306
    return {
        "days": days,
        "year": past + 1,
        "month": months + 3 - 12 * is_next,
        "day": in_year - g.floor((153 * months + 2) / 5) + 1,
        "weekday": weekday,
        "day of year": count - new_year + 1,
        "hour": hour,
        "minute": minutes - 60 * hour,
        "weekend": g.floor(weekday / 5),
    }


@lower.register
def _waves(source: dates.CyclicDates, rows: Node) -> Node:
    return g.sin(_days(rows, source.columns) * source.speeds + source.phases)


@lower.register
def _arithmetic(source: arithmetic.Arithmetic, rows: Node) -> Node:
    def operands(operation: int) -> tuple[Node, Node]:
        chosen = source.operations == operation
        return rows[source.first[chosen]], rows[source.second[chosen]]

    (a, b), (c, d), (e, f) = map(operands, (arithmetic.SUM, arithmetic.PRODUCT, arithmetic.RATIO))
    x = g.join([a + source.factors[source.operations == arithmetic.SUM] * b, c * d, e / f])
    x = x[np.argsort(np.argsort(source.operations, kind="stable"))]
    return g.where(abs(x) < g.LARGEST, x, np.nan)


@lower.register
def _row_summary(source: summaries.RowSummary, rows: Node) -> Node:
    x = g.clip(rows[source.columns], -summaries.LARGEST, summaries.LARGEST)
    gaps, zeroed = g.is_missing(x), g.fill(x, 0.0)
    count = g.clip(g.row_sum(g.where(gaps, 0.0, 1.0))[:1], 1.0)
    mean = g.row_sum(zeroed)[:1] / count
    filled = g.where(gaps, mean, x)
    centred, least, greatest = filled - mean, 0 - g.row_max(0 - filled)[:1], g.row_max(filled)[:1]
    squares = centred * centred
    deviation = g.sqrt(g.row_sum(squares)[:1] / count)
    varies = deviation > abs(mean) * 1e-9 + 1 / summaries.LARGEST
    scale = g.where(varies, deviation, 1.0)
    skew = g.where(varies, g.row_sum(squares * centred)[:1] / count / (scale * scale * scale), 0.0)
    others = g.row_sum(g.where(g.equal(zeroed, 0.0), 0.0, 1.0))[:1]
    return g.join([mean, g.where(varies, deviation, 0.0), least, greatest, others, skew])


def factors_of(x: Node, factors: Ints) -> list[Node]:
    """For each column of `factors`, the features at those positions; 1 for the position -1."""
    padded = g.join([x, g.ZEROS + 1])
    return [padded[positions] for positions in factors.T]


@lower.register
def _products(step: expansions.PolynomialBasis, x: Node) -> Node:
    products, *others = factors_of(x, step.factors)
    for factor in others:
        products = g.clip(products * factor, -numbers.LARGEST_RAW, numbers.LARGEST_RAW)
    return g.join([x, (products - step.center) / step.scale])


@lower.register
def _splines(step: expansions.SplineBasis, x: Node) -> Node:
    from scipy.interpolate import BSpline

    count, pieces = step.knots.shape[1] + step.degree - 1, []
    for knots, extended in zip(step.knots, step._extended, strict=True):
        basis = BSpline(extended, np.eye(count), step.degree)
        terms = [basis(knots[:-1], order) / factorial(order) for order in range(step.degree + 1)]
        pieces += [np.column_stack([knots[:-1], each]) for each in np.transpose(terms, (2, 1, 0))]
    low, high = np.repeat(step.knots[:, [0, -1]], count, axis=0).T
    held = g.clip(x[np.repeat(step.inputs, count)], low, high)
    curves = g.piecewise(g.fill(held, low), pieces)
    return g.join([x, g.where(g.is_missing(held), np.nan, curves)])


@lower.register
def _select(step: reduction.Select, x: Node) -> Node:
    return x[step.kept]


@lower.register
def _components(step: reduction.Components, x: Node) -> Node:
    return g.join([x[step.passed], g.fill(x[step.mixed] - step.center, 0) @ step.axes])
