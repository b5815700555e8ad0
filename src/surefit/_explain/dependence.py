"""Partial dependence: the mean prediction when every row is given the same value of one column."""

import re
from dataclasses import dataclass

import numpy as np

from surefit._explain.background import representatives, typical_values, usual_rows
from surefit._explain.probing import Probe
from surefit._record.run import Run
from surefit._schema.columns import RARE, Column, Rows, cell_texts, value_text
from surefit._schema.table import find_column
from surefit._utils.arrays import Floats, Ints
from surefit._utils.errors import SurefitError

FEWEST_ROWS, MOST_ROWS = 20, 400
MOST_POINTS, MOST_LEVELS = 20, 60
# Of more levels than can be shown, this many are tried on a few rows, to find the extreme ones.
MOST_SCREENED, SCREENING_ROWS = 1_000, 4
_SCALES = (
    "january february march april may june july august september october november december",
    "monday tuesday wednesday thursday friday saturday sunday",
    "none low medium moderate high",
    "small medium large",
)


@dataclass(frozen=True)
class Dependence:
    column: Column
    # Numbers or days since 1970, rising; level codes, in natural order; NaN for text and images.
    values: Floats
    labels: tuple[str, ...]
    # (values, outputs).
    outputs: Floats
    # How many levels or words are not shown.
    left_out: int = 0


def partial_dependence(
    run: Run, name: str, rows: Rows | None = None, *, seconds: float = 2.0
) -> Dependence:
    """At usual values of the column, or those in `rows`. `seconds` is a rough cap on the work."""
    position = column_position(run, name, "partial dependence")
    column, probe = run.columns[position], Probe.of(run)
    usual = probe.prepare(usual_rows(run, rows))
    labels, donors = _candidates(probe, position, usual, rows)
    if not labels:
        raise SurefitError(
            f'There is no value of "{column.name}" to try. Give rows that have some.'
        )
    shown: Ints = np.arange(len(labels))
    most = MOST_LEVELS if column.kind == "category" else MOST_POINTS
    if len(labels) > most:
        screened = donors.take(slice(MOST_SCREENED))
        shown = _telling(_means(probe, position, screened, usual, SCREENING_ROWS), most)
    if column.kind == "category":
        is_pool = np.array([labels[place] == RARE for place in shown])
        named = shown[~is_pool]
        shown = np.append(named[natural_order([labels[i] for i in named])], shown[is_pool])
    count = int(np.clip(probe.affordable_rows(seconds) / len(shown), FEWEST_ROWS, MOST_ROWS))
    means = _means(probe, position, donors.take(shown), usual, count)
    names = tuple(labels[place] for place in shown)
    return Dependence(
        column, donors.values[shown, position], names, means, len(labels) - len(shown)
    )


def natural_order(labels: list[str]) -> list[int]:
    """Positions in the order of the calendar or a scale; else by letters, and numbers by size.

    >>> natural_order(["B2", "A10", "A9"]), natural_order(["Wed", "Mon"])
    ([2, 1, 0], [1, 0])
    """
    folded = [label.strip().casefold() for label in labels]
    for scale in map(str.split, _SCALES):
        places = {name: i for i, word in enumerate(scale) for name in (word, word[:3])}
        if all(label in places for label in folded):
            return sorted(range(len(labels)), key=lambda i: places[folded[i]])

    def key(label: str) -> tuple[list[str | float], bool]:
        parts = re.split(r"((?:^-)?[0-9]+(?:\.[0-9]+)?)", label.lstrip("<>=≤≥([ "))
        # "< 1 year" comes just before "1 year".
        is_below = label.startswith(("<", "≤"))
        return [float(part) if i % 2 else part for i, part in enumerate(parts)], not is_below

    return sorted(range(len(labels)), key=lambda i: key(folded[i]))


def _candidates(
    probe: Probe, position: int, usual: Rows, given: Rows | None
) -> tuple[list[str], Rows]:
    """The values to try, the commonest levels or words first, and a row that holds each."""
    column, marginals = probe.columns[position], probe.run.marginals
    if given is None and marginals and column.name in marginals.words:
        # The model holds no texts, so each common word or tag is tried as one.
        words = list(marginals.words[column.name].words)
        donors = usual.take(np.zeros(len(words), dtype=int))
        donors.texts[column.name][:] = words
        return words, probe.prepare(donors) if words else donors
    if column.name in usual.texts:
        texts = usual.texts[column.name].tolist()
        distinct = [text for text in dict.fromkeys(texts) if text is not None][:MOST_POINTS]
        donors = usual.take(np.array([texts.index(text) for text in distinct], dtype=int))
        return list(map(str, cell_texts(probe.columns, donors, position))), donors
    if column.kind == "category":
        codes = (usual if given is None else given).values[:, position]
        counts = np.bincount(codes[codes >= 0].astype(np.intp), minlength=len(column.levels))
        # A level too rare to be among the usual rows may be the one that matters.
        known = len(counts) if given is None else np.count_nonzero(counts)
        values = np.argsort(-counts, kind="stable")[:known].astype(float)
    else:
        values = typical_values(column, usual.values[:, position], MOST_POINTS)
    donors = usual.take(np.zeros(min(len(values), MOST_SCREENED), dtype=int))
    donors.values[:, position] = values[:MOST_SCREENED]
    return [str(value_text(column, value)) for value in values.tolist()], donors


def _means(probe: Probe, position: int, donors: Rows, usual: Rows, count: int) -> Floats:
    """For each donor, the mean outputs of `count` usual rows that are given its value."""
    usual = representatives(probe, usual, count)
    other, own = np.divmod(np.arange(len(donors) * len(usual)), len(usual))
    swapped = np.arange(len(probe.columns)) == position
    outputs = [
        probe.predictor.predict(probe.mixed(usual, own[part], donors, other[part], swapped))
        for part in probe.batches(len(own))
    ]
    return np.asarray(np.concatenate(outputs).reshape(len(donors), len(usual), -1).mean(axis=1))


def _telling(means: Floats, most: int) -> Ints:
    """The first third of `most`, then in turn those that put some output highest and lowest."""
    moves = means - np.median(means, axis=0)
    # The second of two probabilities only mirrors the first.
    moves = moves[:, :1] if means.shape[1] == 2 else moves
    ends = np.argsort([-moves.max(axis=1), moves.min(axis=1)], axis=1, kind="stable")
    return np.sort(list(dict.fromkeys([*range(most // 3), *ends.T.ravel().tolist()]))[:most])


def column_position(run: Run, name: str, purpose: str) -> int:
    names = [column.name for column in run.columns]
    return names.index(find_column(name, names, purpose))
