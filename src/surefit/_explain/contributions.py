"""Contributions of the columns that add up to each row's prediction."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from surefit._explain.probing import Probe, representatives, usual_rows
from surefit._features.transform import Transform
from surefit._models.boosting.predictors import Booster, ObliviousTrees
from surefit._models.linear.predictors import Linear, inverse_link
from surefit._models.predictors import (
    Blend,
    Calibrate,
    Chain,
    Clip,
    Floor,
    Pipeline,
    Predictor,
    Rescale,
    Reweigh,
    RowPredictor,
    SideBySide,
    StackingHead,
)
from surefit._record.run import Run
from surefit._schema.columns import Rows
from surefit._utils.arrays import Bools, Floats, Ints

FEWEST_WALKS, MOST_WALKS = 8, 128
SECONDS_PER_ROW = 0.05
_SCALES = {
    "identity": "{}",
    "exp": "log of {}",
    "probabilities": 'log-odds of "{}"',
    "centred": 'log-probability of "{}", less the mean over all classes',
    "probit": 'probit of the probability of "{}"',
    "cloglog": 'complementary log-log of the probability of "{}"',
    "loglog": 'complementary log-log of the probability of "{}"',
    "sampled": 'probability of "{}"',
}
# How far a number is moved, in standard deviations of its column; and how many columns at a time.
REACH, MOVED_COLUMNS = 0.5, 4
FEWEST_ROWS, MOST_ROWS = 300, 3_000


# Exact contributions, for predictors that are a sum on some scale: linear models and boosters.


@dataclass(frozen=True)
class AdditiveScores:
    """Scores as `base` (scores,) plus `shares` (rows, columns, scores).

    Under the link "probabilities" there is a score for every class, even if there are only two.
    """

    shares: Floats
    base: Floats

    def then(self, factor: float, offset: Floats | float) -> "AdditiveScores":
        return AdditiveScores(factor * self.shares, factor * self.base + offset)


def additive_link(predictor: RowPredictor) -> str | None:
    """The link under which the predictor's scores are a sum over columns, if there is one."""
    if isinstance(predictor, Pipeline):
        core = predictor.core
        if not isinstance(core, Linear | Booster | ObliviousTrees):
            return None
        # A booster's feature of two columns is shared between them. Any other mixture is sampled.
        most = 1 if isinstance(core, Linear) else 2
        is_plain = all(len(set(f.sources)) <= most for f in predictor.transform.features)
        return core.link if is_plain else None
    if isinstance(predictor, Blend | SideBySide):
        links = {additive_link(member) for member in predictor.members}
        # A mean of probabilities is not the probability of a mean of scores.
        is_linear = isinstance(predictor, SideBySide) or len(predictor.members) == 1
        return links.pop() if len(links) == 1 and (is_linear or "identity" in links) else None
    if isinstance(predictor, Chain):
        link = additive_link(predictor.first)
        return link if link and _keeps_sums(predictor.then, link) else None
    return None


def _keeps_sums(step: Predictor, link: str) -> bool:
    if isinstance(step, Reweigh):
        return link == "probabilities" and len(step.present) == len(step.factors)
    kinds = {
        "identity": (Rescale, Floor, StackingHead),
        "exp": (Floor,),
        "probabilities": (Calibrate, StackingHead),
    }
    return isinstance(step, kinds.get(link, ()))


def exact_sums(predictor: RowPredictor, rows: Rows, usual: Rows) -> AdditiveScores:
    """For a predictor that has an `additive_link`. It overlooks floors, which the caller checks."""
    if isinstance(predictor, Pipeline):
        return _core_sums(predictor, rows, usual)
    if isinstance(predictor, Blend):
        return _weighted(predictor.members, np.array(predictor.weights), rows, usual)
    assert isinstance(predictor, Chain)
    first, step = predictor.first, predictor.then
    if isinstance(step, StackingHead):
        members = first.members if isinstance(first, SideBySide) else (first,)
        return _weighted(members, step.weights, rows, usual).then(1.0, step.offsets)
    sums = exact_sums(first, rows, usual)
    if isinstance(step, Calibrate):
        return sums.then(step.sharpness, step.offsets)
    if isinstance(step, Reweigh):
        return sums.then(1.0, np.log(np.maximum(step.factors, 1e-300)))
    if isinstance(step, Rescale):
        return sums.then(step.factor, (1 - step.factor) * step.origin)
    return sums


def _weighted(
    members: tuple[RowPredictor, ...], weights: Floats, rows: Rows, usual: Rows
) -> AdditiveScores:
    total = exact_sums(members[0], rows, usual).then(weights[0], 0.0)
    for member, weight in zip(members[1:], weights[1:], strict=True):
        sums = exact_sums(member, rows, usual)
        total = AdditiveScores(total.shares + weight * sums.shares, total.base + weight * sums.base)
    return total


def _core_sums(pipeline: Pipeline, rows: Rows, usual: Rows) -> AdditiveScores:
    core, x = pipeline.core, pipeline.transform.apply(rows)
    owners = _owners(pipeline.transform, rows.values.shape[1])
    assert isinstance(core, Linear | Booster | ObliviousTrees)
    if isinstance(core, Linear):
        mean = np.asarray(pipeline.transform.apply(usual).mean(axis=0, dtype=np.float64)).ravel()
        slopes = [owners.multiply(weights[:, np.newaxis]).tocsr() for weights in core.weights.T]
        shares = [_dense(x @ slope) - mean @ slope for slope in slopes]
        base = core.scores(mean)
    else:
        if isinstance(core, Booster):
            by_score = list(core.contributions(x).swapaxes(0, 1))
        else:
            usual_x = pipeline.transform.apply(usual)
            boosters = (core.as_booster(one, usual_x) for one in np.eye(len(core.base)))
            by_score = [booster.contributions(x)[:, 0] for booster in boosters]
        shares = [found[:, :-1] @ owners for found in by_score]
        base = np.array([found[0, -1] for found in by_score])
    if core.link == "probabilities" and len(base) == 1:
        shares, base = [np.zeros_like(shares[0]), *shares], np.append(0.0, base)
    return AdditiveScores(np.stack(shares, axis=2), base)


def _owners(transform: Transform, width: int) -> Any:
    """(features, columns), sparse: the share of each feature that each column answers for."""
    from scipy.sparse import csr_array

    sources = [sorted(set(feature.sources)) for feature in transform.features]
    sizes = np.array([len(each) for each in sources])
    columns = np.array([column for each in sources for column in each], dtype=int)
    parts = (1 / np.repeat(sizes, sizes), columns, np.append(0, np.cumsum(sizes)))
    return csr_array(parts, shape=(len(sources), width))


def _dense(matrix: Any) -> Floats:
    return np.asarray(matrix if isinstance(matrix, np.ndarray) else matrix.toarray())


# Sampled Shapley values, for any predictor (Štrumbelj and Kononenko, 2010).
#
# A walk starts at a usual row and takes on the explained row's values one column at a time, in a
# random order. Each column is credited with the change that it makes. A walk's changes add up to
# the difference between its ends, so their means add up exactly, however few walks there are.


def sampled_shares(probe: Probe, rows: Rows, outputs: Ints, usual: Rows) -> tuple[Floats, Floats]:
    """Shares (rows, columns) of output `outputs[i]` of row i, and the base that they add to.

    Every row takes the same walks, so its shares do not depend on the other rows.
    """
    width = len(probe.columns)
    affordable = probe.affordable_rows(SECONDS_PER_ROW) / max(width, 1)
    starts = representatives(
        probe, usual, 2 * int(np.clip(affordable, FEWEST_WALKS, MOST_WALKS) / 2)
    )
    # When each column's turn comes. Every other walk is the last one backwards, which cancels
    # most of the noise from interactions.
    turns = np.random.default_rng(0).random((len(starts), width)).argsort(axis=1)
    turns[1::2] = width - 1 - turns[:-1:2][: len(turns) // 2]
    at_starts = probe.predictor.predict(starts)

    shares = np.zeros((len(rows), width))
    together = max(1, 20_000 // max(1, turns.size))
    for first in range(0, len(rows), together):
        block = slice(first, first + together)
        shares[block] = _walk(probe, rows.take(block), outputs[block], starts, at_starts, turns)
    return shares, at_starts.mean(axis=0)[outputs]


def _walk(
    probe: Probe, rows: Rows, outputs: Ints, starts: Rows, at_starts: Floats, turns: Ints
) -> Floats:
    order = turns.argsort(axis=1)
    # A step that changes no value changes no prediction, and is left out.
    in_order = np.take_along_axis(_differences(probe, rows, starts), order[np.newaxis], axis=2)
    row, walk, turn = np.nonzero(in_order)
    reached = np.empty(len(row))
    for part in probe.batches(len(row)):
        taken_on = turns[walk[part]] <= turn[part, np.newaxis]
        mixed = probe.mixed(starts, walk[part], rows, row[part], taken_on)
        reached[part] = probe.predictor.predict(mixed)[np.arange(len(part)), outputs[row[part]]]
    is_first = np.diff(row * len(starts) + walk, prepend=-1) != 0
    before = np.where(is_first, at_starts[walk, outputs[row]], np.roll(reached, 1))
    shares = np.zeros(rows.values.shape)
    np.add.at(shares, (row, order[walk, turn]), (reached - before) / len(starts))
    return shares


def _differences(probe: Probe, rows: Rows, starts: Rows) -> Bools:
    """(rows, starts, columns)."""
    own, other = rows.values[:, np.newaxis], starts.values
    differs: Bools = (own != other) & ~(np.isnan(own) & np.isnan(other))
    for position, column in enumerate(probe.columns):
        if column.name in rows.texts:
            texts = rows.texts[column.name][:, np.newaxis]
            differs[:, :, position] = texts != starts.texts[column.name]
    return differs


@dataclass(frozen=True)
class Contributions:
    """For each row, `base` plus its `shares` (rows, columns) is the prediction on its `scale`."""

    shares: Floats
    base: Floats
    scales: list[str]
    exact: bool


def contributions(
    run: Run, rows: Rows, usual: Rows | None = None, label: int | None = None
) -> Contributions:
    """`label` is the class to explain: by default the positive one of two, else the predicted."""
    if not len(rows):
        return Contributions(np.empty(rows.values.shape), np.empty(0), [], True)
    probe = Probe.of(run)
    rows, usual = probe.prepare(rows), probe.prepare(usual_rows(run, usual))
    outputs = run.predictor.predict(rows)
    explained = explained_outputs(run, outputs, label)
    link: Any = additive_link(run.predictor)
    # A lopsided link has its scale only for its own event.
    event = {"cloglog": 1, "loglog": 0}.get(link)
    if link and (event is None or (explained == event).all()):
        sums = exact_sums(run.predictor, rows, usual)
        # A floor under the predictions, if any row is on it, is no part of the sum.
        total = inverse_link(sums.shares.sum(axis=1) + sums.base, link)
        if np.allclose(total, outputs, rtol=1e-6, atol=1e-7 * np.abs(outputs).max()):
            return _on_scale(run, sums, link, explained)
    if run.target.classes:
        shares, base = sampled_shares(probe, rows, explained, usual)
        return Contributions(shares, base, _scales(run, "sampled", explained), False)
    shares, base = _regression(probe, rows, usual)
    return Contributions(shares, base, _scales(run, "identity", explained), False)


def explained_outputs(run: Run, outputs: Floats, label: int | None) -> Ints:
    if label is None and run.decision is not None and len(run.target.classes) > 2:
        return run.decision.decide(outputs)
    usual = run.framing.positive if run.target.classes else 0
    return np.full(len(outputs), usual if label is None else label)


def output_name(run: Run, output: int) -> str:
    return _scales(run, "sampled" if run.target.classes else "identity", np.array([output]))[0]


def _scales(run: Run, link: str, explained: Ints) -> list[str]:
    names = run.target.classes or (run.target.name,)
    return [_SCALES[link].format(names[output]) for output in explained]


def _on_scale(run: Run, sums: AdditiveScores, link: str, explained: Ints) -> Contributions:
    scores = len(sums.base)
    if link == "probabilities":
        # Scores count only against each other. With two classes, twice the excess is the log-odds.
        directions = (np.eye(scores) - 1 / scores)[explained] * (2 if scores == 2 else 1)
        link = link if scores == 2 else "centred"
    else:
        is_opposite = (link in ("probit", "loglog")) & (explained == 0)
        directions = np.where(is_opposite, -1.0, 1.0)[:, np.newaxis]
    shares = np.einsum("rcs,rs->rc", sums.shares, directions)
    return Contributions(shares, directions @ sums.base, _scales(run, link, explained), True)


def _regression(probe: Probe, rows: Rows, usual: Rows) -> tuple[Floats, Floats]:
    """The members of a blend that are sums are explained exactly, and only the rest sampled."""
    if isinstance(chain := probe.predictor, Chain) and isinstance(chain.then, Clip):
        # Where the target's range holds a prediction back, all its shares shrink alike.
        shares, base = _regression(Probe(probe.run, chain.first), rows, usual)
        total, start = shares.sum(axis=1), chain.then.predict(base)
        kept = chain.then.predict(base + total) - start
        is_held = (start != base) | (chain.then.predict(base + total) != base + total)
        factor = np.divide(kept, total, out=np.ones(len(rows)), where=is_held & (total != 0))
        return shares * factor[:, np.newaxis], start
    shares, base = np.zeros(rows.values.shape), np.zeros(len(rows))
    rest: list[tuple[RowPredictor, float]] = []
    for member, weight in _members(probe.predictor, 1.0):
        if additive_link(member) == "identity":
            sums = exact_sums(member, rows, usual)
            if np.allclose(sums.shares.sum(axis=1) + sums.base, member.predict(rows), 1e-9, 0):
                shares, base = shares + weight * sums.shares[:, :, 0], base + weight * sums.base
                continue
        rest.append((member, weight))
    if not rest:
        return shares, base
    others = Probe(probe.run, Blend(*zip(*rest, strict=True)))
    sampled = sampled_shares(others, rows, np.zeros(len(rows), dtype=int), usual)
    return shares + sampled[0], base + sampled[1]


def _members(predictor: RowPredictor, weight: float) -> list[tuple[RowPredictor, float]]:
    if not isinstance(predictor, Blend):
        return [(predictor, weight)]
    parts = zip(predictor.members, predictor.weights, strict=True)
    return [found for member, share in parts for found in _members(member, weight * share)]


# A linear model of the predictions near one row.


@dataclass(frozen=True)
class Approximation:
    """By column: where `by_unit`, the slope per unit or day; elsewhere the worth of this row's
    value over the column's other values. `effects` are the changes for a typical move."""

    slopes: Floats
    by_unit: Bools
    effects: Floats
    prediction: float
    # The share of the predictions' variation near the row that the linear model accounts for.
    r2: float
    scale: str


def local_linear(
    run: Run, row: Rows, usual: Rows | None = None, label: int | None = None, seconds: float = 1.0
) -> Approximation:
    """Fits to copies of the row in which a few columns take nearby values that really occur."""
    probe, rng = Probe.of(run), np.random.default_rng(0)
    row, usual = probe.prepare(row), probe.prepare(usual_rows(run, usual))
    outputs = run.predictor.predict(row)
    output = int(explained_outputs(run, outputs, label)[0])
    width = len(run.columns)
    count = int(np.clip(max(probe.affordable_rows(seconds), 5 * width), FEWEST_ROWS, MOST_ROWS))
    share = min(0.5, max(MOVED_COLUMNS / max(width, 1), 30 / count))

    nearby, moves = row.take(np.zeros(count, dtype=int)), np.zeros((count, width))
    by_unit, sizes = np.zeros(width, dtype=bool), np.ones(width)
    for position in range(width):
        distances, closeness, by_unit[position] = _neighbourhood(probe, row, usual, position)
        if not closeness.any():
            continue
        moved = np.flatnonzero(rng.random(count) < share)
        donors = rng.choice(len(usual), len(moved), p=closeness / closeness.sum())
        probe.copy_column(position, usual, donors, nearby, moved)
        sizes[position] = np.sqrt(np.average(distances**2, weights=closeness))
        moves[moved, position] = distances[donors] / sizes[position]

    predicted = [run.predictor.predict(nearby.take(part)) for part in probe.batches(count)]
    changes = np.concatenate(predicted)[:, output] - outputs[0, output]
    centred, changes = moves - moves.mean(axis=0), changes - changes.mean()
    effects = np.linalg.solve(centred.T @ centred + 1e-6 * np.eye(width), centred.T @ changes)
    unexplained = np.sum((changes - centred @ effects) ** 2) / (changes @ changes or 1.0)
    return Approximation(
        effects / sizes,
        by_unit,
        effects,
        float(outputs[0, output]),
        float(1 - unexplained),
        output_name(run, output),
    )


def _neighbourhood(
    probe: Probe, row: Rows, usual: Rows, position: int
) -> tuple[Floats, Floats, bool]:
    """Each usual value's distance from the row's and its chance of a draw; whether in units."""
    column, own = probe.columns[position], row.values[0, position]
    values = usual.values[:, position]
    if column.name in row.texts:
        differs = usual.texts[column.name] != row.texts[column.name][0]
    elif not abs(own) < 1e150 or column.kind == "category":
        differs = ~np.isnan(values) & (values != own)
    else:
        # Values too large to square are as good as infinite, and are not drawn.
        usable = np.abs(values) < 1e150
        distances = np.where(usable, values, own) - own
        others = distances != 0
        if not others.any():
            return distances, distances, True
        # An outlying row, or one of two values, must still reach the nearest that there are.
        reach = max(REACH * values[usable].std(), np.abs(distances[others]).min())
        return distances, others * np.exp(-0.5 * (distances / reach) ** 2), True
    return -1.0 * differs, 1.0 * differs, False
