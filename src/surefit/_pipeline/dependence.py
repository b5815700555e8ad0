"""Finding, by measurement, the uses of a model for which random test rows would flatter it.

A quick model is scored on random rows, and again on subjects or a period that it has not seen.
"""

import dataclasses
import math
import time
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from surefit._checks.keys import Key, find_keys
from surefit._checks.statistics import by_column, commonest_levels, is_kind, ranks, with_target
from surefit._evaluation.labelled import Labels
from surefit._execution.journal import Journal
from surefit._execution.trial import Candidate
from surefit._finding import Finding
from surefit._pipeline.quick_fits import quick_outputs
from surefit._pipeline.read import Problem
from surefit._pipeline.session import Session
from surefit._schema.columns import TEXT_KINDS, Column, Rows
from surefit._schema.encoding import to_rows
from surefit._schema.kinds import infer_columns
from surefit._splits import LARGEST_SHARE, Fold, Structure, make_folds
from surefit._utils.arrays import Floats, Ints, Values
from surefit.stats._claims import FEW_GROUPS
from surefit.stats._outcomes import LATER, NEW_GROUPS

QUICK_MODEL = Candidate(
    "lightgbm",
    {"rounds": (24,), "learning_rate": 0.25, "leaves": 10, "min_leaf": 10, "column_share": 1.0},
)
FOLDS = 3
FEWEST_ROWS = 40
MOST_ROWS = 3_000
MOST_COLUMNS_READ = 100
MOST_COLUMNS_USED = 20
MOST_CLASSES = 3
MOST_KEYS = {NEW_GROUPS: 6, LATER: 3}
# The check's share of the budget, and what one key takes at `MOST_ROWS`.
BUDGET_SHARE = 0.1
SECONDS_PER_KEY = 0.15
# Clearly worse: by this share of the loss, and by this many standard errors.
LEAST_RISE = 0.05
LEAST_ERRORS = 3.2
GROUP_FOLDS = round(1 / LARGEST_SHARE)
MOST_SCORED_ROWS = 5_000


@dataclass(frozen=True, eq=False)
class Use:
    """New groups or a later period, by a column, with how much worse the quick model did there."""

    name: str
    key: Key
    rise: float = 0.0

    def finding(self) -> Finding:
        column = self.key.column
        kind, option, noun, unseen = (
            ("group", "group", "subject", "values of it that it had not seen")
            if self.name == NEW_GROUPS
            else ("time", "order_by", "time", "a later period")
        )
        if not self.rise:
            message = (
                f'"{column}" looks like a {noun}, but a quick model did not do clearly worse on '
                f'{unseen}. To test on such rows all the same, set {option} to "{column}".'
            )
        else:
            message = (
                f'"{column}" acts as a {noun}: a quick model\'s loss was {self.rise:.0%} higher on '
                f"{unseen} than on random rows. If the model will meet only such rows, set "
                f'{option} to "{column}"; if it will meet none, to False.'
            )
        return Finding(kind, column, message)


@dataclass(frozen=True, eq=False)
class Dependence:
    # Those that matter, one of each name at most, each with the folds to measure it on.
    uses: dict[Use, list[Fold]] = field(default_factory=dict)
    checked: tuple[Use, ...] = ()

    def typed(self, problem: Problem, journal: Journal | None) -> Problem:
        """A subject's number is a name: as a quantity, it would give every new one the last's."""
        if journal and journal.is_of_first_release:
            # Its trials were fitted to the number, and would all have to run again.
            return problem
        columns = (use.key.column for use in self.uses if use.name == NEW_GROUPS)
        numbered = (name for name in columns if problem.table.frame[name].dtype.is_numeric())
        return dataclasses.replace(
            problem, types=dict.fromkeys(numbered, "category") | problem.types
        )

    @property
    def folds(self) -> list[Fold]:
        return [fold for each in self.uses.values() for fold in each]

    def findings(self, guessed: Sequence[Finding], known: set[str | None]) -> list[Finding]:
        """What was only guessed from a column's looks gives way to what was measured."""
        measured = [use.finding() for use in self.uses]
        # A subject, a time or an exposure is known in advance, however well it predicts.
        keys = {*known, *(use.key.column for use in self.uses)}
        leaks = [f for f in guessed if f.kind == "leak" and f.column not in keys]
        settled = {"leak", *(finding.kind for finding in measured)}
        cleared = {(f.kind, f.column): f for f in self.cleared()}
        rest = [cleared.get((f.kind, f.column), f) for f in guessed if f.kind not in settled]
        return [*leaks, *measured, *rest]

    def cleared(self) -> list[Finding]:
        return [use.finding() for use in self.checked if not use.rise]


def find_dependence(problem: Problem, train: Labels, session: Session) -> Dependence:
    """It reads the training rows alone, and costs nothing where no column could be a key."""
    options, search = problem.config.problem, problem.config.search
    if len(train) < FEWEST_ROWS or None not in (options.group, options.order_by):
        return Dependence()
    y = _simplified(train.y, len(problem.target.classes))
    allowance = math.inf if search.trials else BUDGET_SHARE * search.budget
    candidates = _candidates(problem, train, y, allowance)
    if not candidates:
        return Dependence()
    rng = np.random.default_rng([problem.config.validation.seed, 7])
    everyone = rng.permutation(len(train))
    samples = [_sample(use, everyone, rng) for use in candidates]
    read = np.unique(np.concatenate(samples))
    columns, rows = _inputs(problem, train.positions[read], y[read])
    if not columns:
        return Dependence()
    originals = np.unique(np.column_stack([rows.values, y[read]]), axis=0, return_index=True)[1]
    tests = []
    for use, sample in zip(candidates, samples, strict=True):
        places = np.searchsorted(read, sample)
        # Copies of a row share every column, which alone makes no column a subject.
        places = places if use.key.looks_the_part else np.intersect1d(places, originals)
        tests.append(_Test(use, places, use.key.values[read], train.structure.take(read)))
    wanted = [test.splits(y[read], problem.config.validation.seed) for test in tests]
    splits = {_identity(split): split for each in wanted for split in each}
    if not splits:
        return Dependence()
    # Workers may still be starting, which is not the check's time.
    deadline = session.started + session.config.search.budget
    seconds = math.inf if search.trials else min(deadline - time.monotonic(), search.budget)
    truth = _as_matrix(y)[read]
    classes, every = truth.shape[1] * bool(problem.target.classes), list(splits.values())
    fits = quick_outputs(
        [QUICK_MODEL], columns, rows, y[read], classes, every, session, max(seconds, 0) + 2
    )
    residuals = {
        identity: truth[splits[identity][1]] - fits[0, number][-1]
        for number, identity in enumerate(splits)
        if (0, number) in fits
    }
    checked = [
        test.judged([(split[1], residuals[_identity(split)]) for split in each])
        for test, each in zip(tests, wanted, strict=True)
        if each and all(_identity(split) in residuals for split in each)
    ]
    seed = problem.config.validation.seed
    return Dependence({use: _held_out(use, seed) for use in _gravest(checked)}, tuple(checked))


def _held_out(use: Use, seed: int) -> list[Fold]:
    """The last fifth in time; or fifths of the subjects, until enough have been held out."""
    rng, values = np.random.default_rng([seed, 8]), use.key.values
    if use.name == LATER:
        timed = np.flatnonzero(~np.isnan(values))
        timed = timed[np.argsort(values[timed], kind="stable")]
        wanted = round(LARGEST_SHARE * len(timed))
        past, future = Structure(time=values[timed]).split(len(timed), wanted, rng)
        splits: list[Fold] = [(np.sort(timed[past]), timed[future])]
    else:
        groups = values.astype(np.intp)
        needed = math.ceil(GROUP_FOLDS * 2 * FEW_GROUPS / (groups.max() + 1))
        splits = make_folds(values, Structure(groups), GROUP_FOLDS, seed, needed).splits()
    most = MOST_SCORED_ROWS // len(splits)
    return [(train, valid[np.sort(rng.permutation(len(valid))[:most])]) for train, valid in splits]


def _simplified(y: Values, classes: int) -> Values:
    """Ranks, which have no tails; or a few sets of classes, which are quick to learn."""
    if not classes:
        return np.asarray(ranks(y.astype(float))[0])
    return commonest_levels(y.astype(float), classes) % MOST_CLASSES


def _as_matrix(y: Values) -> Floats:
    return y[:, None] if y.dtype.kind == "f" else np.eye(max(2, y.max() + 1))[y]


def _candidates(problem: Problem, train: Labels, y: Values, seconds: float) -> list[Use]:
    framing, options = problem.framing, problem.config.problem
    special = {
        problem.target.name,
        framing.group,
        framing.order_by,
        framing.weight,
        problem.config.fold_column,
    }
    names = [name for name in problem.table.frame.columns if name not in special]
    subjects, times = find_keys(problem.table.frame, names, train.positions, _as_matrix(y))
    keys = {
        NEW_GROUPS: subjects * (options.group is None),
        LATER: times * (options.order_by is None),
    }
    ranked = [(i, Use(n, key)) for n in keys for i, key in enumerate(keys[n][: MOST_KEYS[n]])]
    affordable = seconds / (SECONDS_PER_KEY * max(0.4, min(1, len(train) / MOST_ROWS)))
    ranked.sort(key=lambda pair: pair[0])
    return [use for place, (i, use) in enumerate(ranked) if i == 0 or place + 1 <= affordable]


def _sample(use: Use, everyone: Ints, rng: np.random.Generator) -> Ints:
    """Rows with a time; or several rows each of as many subjects as there is room for."""
    values = use.key.values[everyone]
    if use.name == LATER:
        return np.sort(everyone[~np.isnan(values)][:MOST_ROWS])
    groups = values.astype(np.intp)
    sizes = np.bincount(groups)
    # Each subject's share of rows is such that a typical row keeps some ten companions.
    share = min(1.0, max(MOST_ROWS / len(groups), 10 / np.median(sizes[groups])))
    some = everyone[: round(share * len(everyone))]
    turn = rng.permutation(len(sizes))[groups[: len(some)]]
    return np.sort(some[np.argsort(turn, kind="stable")[:MOST_ROWS]])


def _inputs(problem: Problem, positions: Ints, y: Values) -> tuple[tuple[Column, ...], Rows]:
    """The plain columns that go most with the target."""
    names = problem.inputs[:: math.ceil(len(problem.inputs) / MOST_COLUMNS_READ) or 1]
    columns = infer_columns(problem.table, names, positions, problem.types)[0]
    columns = tuple(column for column in columns if column.kind not in TEXT_KINDS)
    rows = to_rows(problem.table, columns, positions)
    if len(columns) <= MOST_COLUMNS_USED:
        return columns, rows
    values = by_column(columns, rows, slice(None, None, math.ceil(len(rows) / MOST_ROWS)))
    some = y[:: math.ceil(len(rows) / MOST_ROWS)]
    links = with_target(values, is_kind(columns, "category"), some, y.dtype.kind != "f")
    kept = np.sort(np.argsort(-links, kind="stable")[:MOST_COLUMNS_USED])
    return tuple(columns[index] for index in kept), Rows(rows.values[:, kept])


def _identity(split: Fold) -> tuple[bytes, bytes]:
    return split[0].tobytes(), split[1].tobytes()


@dataclass(frozen=True, eq=False)
class _Test:
    use: Use
    sample: Ints
    # These are for all the rows that were read.
    values: Floats
    given: Structure

    def splits(self, y: Values, seed: int) -> list[Fold]:
        """The ordinary folds, then those that hold out the key. None where it cannot be split."""
        sample, values = self.sample, self.values[self.sample]
        if len(sample) < FEWEST_ROWS or len(np.unique(values)) < FOLDS:
            return []
        groups = None if self.given.group is None else self.given.group[sample]
        if groups is not None and len(np.unique(groups)) < FOLDS:
            return []
        splits = make_folds(y[sample], Structure(groups), FOLDS, seed).splits()
        if self.use.name == NEW_GROUPS:
            splits += make_folds(y[sample], Structure(values.astype(np.intp)), FOLDS, seed).splits()
        else:
            wanted, rng = len(sample) // FOLDS, np.random.default_rng(seed)
            # A steady drift shows backwards too, which doubles the evidence.
            splits += [
                Structure(time=way * values).split(len(sample), wanted, rng) for way in (1, -1)
            ]
        if min(len(rows) for split in splits for rows in split) < FEWEST_ROWS / 8:
            return []
        return [(sample[train], sample[valid]) for train, valid in splits]

    def judged(self, folds: list[tuple[Ints, Floats]]) -> Use:
        """`folds` are the validation rows and the residuals of each of `splits`."""
        ordinary = np.zeros(len(self.values))
        for rows, residuals in folds[:FOLDS]:
            ordinary[rows] = np.square(residuals).sum(axis=1)
        rows, residuals = (np.concatenate(parts) for parts in zip(*folds[FOLDS:], strict=True))
        apart = np.square(residuals).sum(axis=1)
        # Rows of one moment can be as alike as those of one subject.
        groups = np.unique(self.values[rows], return_inverse=True)[1]
        centred = residuals - residuals.mean(axis=0)
        rises = [
            _rise(apart, ordinary[rows]),
            _rise(np.square(centred).sum(axis=1), _knowing_the_group(centred, groups)),
        ]
        if self.use.name == LATER:
            late = len(folds[FOLDS][0])
            rises += [
                _rise(apart[:late], ordinary[rows[:late]]),
                # Later rows may be harder for every model, which pairing would hide.
                _rise(apart[:late], ordinary[self.sample], False),
            ]
        return dataclasses.replace(self.use, rise=max(rises))


def _knowing_the_group(residuals: Floats, groups: Ints) -> Floats:
    """The losses once each row is corrected by its group's other rows, as a memory would do.

    Few trees cannot learn thousands of small groups, but the search's methods can.
    """
    sums = np.column_stack([np.bincount(groups, column) for column in residuals.T])
    others, companions = sums[groups] - residuals, np.bincount(groups)[groups] - 1
    losses = [
        np.square(residuals - others / (companions + shrinkage)[:, None]).sum(axis=1)
        for shrinkage in (1, 10)
    ]
    return np.asarray(min(losses, key=np.mean))


def _rise(apart: Floats, ordinary: Floats, paired: bool = True) -> float:
    """How much higher the first losses are, as a share of the second. 0 unless it is clear."""
    rise = apart.mean() - ordinary.mean()
    if paired:
        error = np.std(apart - ordinary) / np.sqrt(len(apart))
    else:
        error = np.sqrt(apart.var() / len(apart) + ordinary.var() / len(ordinary))
    is_clear = rise > max(LEAST_RISE * ordinary.mean(), LEAST_ERRORS * error)
    return float(rise / max(ordinary.mean(), 1e-9)) if is_clear else 0.0


def _gravest(checked: list[Use]) -> tuple[Use, ...]:
    """Of each use, the key with the largest rise; a telling name counts for a doubling."""
    found: list[Use] = []
    for name in (NEW_GROUPS, LATER):
        taken = {use.key.column for use in found}
        uses = [u for u in checked if u.name == name and u.rise and u.key.column not in taken]
        if uses:
            found.append(max(uses, key=lambda use: use.rise * (1 + use.key.likelihood[0])))
    return tuple(found)
