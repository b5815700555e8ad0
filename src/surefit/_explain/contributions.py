"""Contributions of the columns that add up to each row's prediction."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from surefit._explain.additive import AdditiveScores, additive_link, exact_sums
from surefit._explain.background import usual_rows
from surefit._explain.probing import Probe
from surefit._explain.shapley import sampled_shares
from surefit._models.linear.predictors import inverse_link
from surefit._models.predictors import (
    Blend,
    Chain,
    Clip,
    RowPredictor,
)
from surefit._record.run import Run
from surefit._schema.columns import Rows
from surefit._utils.arrays import Floats, Ints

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
