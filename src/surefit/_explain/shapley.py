"""Sampled Shapley values, for any predictor (Štrumbelj and Kononenko, 2010).

A walk starts at a usual row and takes on the explained row's values one column at a time, in a
random order. Each column is credited with the change that it makes. A walk's changes add up to
the difference between its ends, so their means add up exactly, however few walks there are.
"""

import numpy as np

from surefit._explain.background import representatives
from surefit._explain.probing import Probe
from surefit._schema.columns import Rows
from surefit._utils.arrays import Bools, Floats, Ints

FEWEST_WALKS, MOST_WALKS = 8, 128
SECONDS_PER_ROW = 0.05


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
