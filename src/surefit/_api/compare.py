"""Several candidates, cross-validated on the same folds."""

import copy
import dataclasses
import math
import os
import sys
import textwrap
import time
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import polars as pl

from surefit._comparison.estimator_learner import EstimatorLearner
from surefit._comparison.learners import BuiltInLearner, Learner, LearnerError
from surefit._comparison.problem import each_warning_once, parse_without_test, problem_without_test
from surefit._comparison.standings import LearnerResult, standings
from surefit._options import converters, fields
from surefit._options.converters import OwnFolds
from surefit._options.groups import DEFAULT_FOLDS
from surefit._pipeline.config import RunConfig
from surefit._pipeline.own_folds import own_folds
from surefit._pipeline.read import Problem
from surefit._pipeline.split import prepare_training_data
from surefit._report.summary import WIDTH, estimate_with_interval, heading
from surefit._splits import Folds, make_folds
from surefit._utils.errors import SurefitError, warn
from surefit._utils.formatting import text_table, visible
from surefit.stats._outcomes import Outcomes

_NUMBERS = ("cv", "low", "high", "difference", "difference_low", "difference_high")
_P_VALUES = {"p_student": pl.Float64, "p_permutation": pl.Float64}
# No search is given less than this, however little of the budget is left.
FEWEST_SECONDS = 0.5


class Comparison:
    """Candidates cross-validated on shared folds, best first. Print it to read it."""

    def __init__(self, standings: dict[str, Any]) -> None:
        self._standings = standings

    @property
    def table(self) -> pl.DataFrame:
        """A row for each candidate. Differences and p-values are against the first row."""
        schema: dict[str, Any] = {"method": pl.String, **dict.fromkeys(_NUMBERS, pl.Float64)}
        schema |= {**_P_VALUES, "could_be_best": pl.Boolean, "seconds": pl.Float64}
        return pl.DataFrame(self._standings["methods"], schema={**schema, "status": pl.String})

    @property
    def pairs(self) -> pl.DataFrame:
        """A row for each pair: the metric of `first` less that of `second`, and the tests."""
        schema: dict[str, Any] = {"first": pl.String, "second": pl.String}
        schema |= {**dict.fromkeys(("difference", "low", "high"), pl.Float64), **_P_VALUES}
        return pl.DataFrame(self._standings["pairs"], schema=schema)

    def to_dict(self) -> dict[str, Any]:
        """Everything, fit for JSON."""
        return copy.deepcopy(self._standings)

    def report(self, path: str | os.PathLike[str]) -> None:
        """Write it as one HTML file."""
        from surefit._report.comparison_page import write_comparison_report

        write_comparison_report(self.to_dict(), path)

    def __str__(self) -> str:
        about = self._standings
        level = f"{100 * about['level']:g}%"
        header = ["Candidate", f"{about['label']} ({level} interval)", "Difference from the first"]
        rows = [[*header, "p Student", "p permuted", "Could be best"]]
        rows += [self._row(entry) for entry in about["methods"] if entry["status"] == "ok"]
        failures = [f"{e['method']} {e['status']}" for e in about["methods"] if e["status"] != "ok"]
        notes = [textwrap.fill(visible(note), WIDTH) for note in (*failures, *about["notes"])]
        return "\n".join([heading(about), "", text_table(rows), "", *notes])

    __repr__ = __str__

    def _row(self, entry: dict[str, Any]) -> list[str]:
        is_share, is_first = self._standings["is_share"], entry["p_student"] is None
        own, difference = (
            [entry[name] for name in names] for names in (_NUMBERS[:3], _NUMBERS[3:])
        )
        return [
            entry["method"],
            estimate_with_interval(own, is_share),
            "" if is_first else estimate_with_interval(difference, is_share),
            *("" if is_first else _p_value(entry[name]) for name in _P_VALUES),
            "yes" if entry["could_be_best"] else "no",
        ]


def _p_value(p: float | None) -> str:
    return "<0.001" if p is not None and p < 0.001 else f"{math.nan if p is None else p:.3f}"


def compare(candidates: Any, data: Any, target: str, **options: Any) -> Comparison:
    """Cross-validate candidates on shared folds, and test the differences between them.

    A candidate that tunes itself does so inside each training fold, so none sees the rows that
    score it.

    Parameters
    ----------
    candidates : dict or list
        Each is a method's name; ``{method: {setting: value or list}}``; "auto", which is the whole
        search of `fit`; or a scikit-learn estimator, which is given the original columns. A dict
        names them.
    data : path or table
    target : str
    **options
        As in `fit`. A named method starts from its defaults and tunes its path (the penalty, the
        number of neighbours or of rounds) and any values that you list. With ``trials`` it tries
        that many settings in each fold; with ``budget``, the searches share that many seconds.
        ``test`` keeps unseen the rows that `fit` would test on with the same fraction and seed.

    Returns
    -------
    An object with ``table`` and ``pairs`` (polars frames), ``to_dict()`` and ``report(path)``.

    Examples
    --------
    >>> import surefit
    >>> table = {"x": list(range(100)), "y": [x + x % 7 for x in range(100)]}
    >>> result = surefit.compare({"line": "linear", "guess": "baseline"}, table, "y", folds=3)
    >>> result.table.select("method", "could_be_best").rows()
    [('line', True), ('guess', False)]
    """
    started = time.monotonic()
    config = parse_without_test(options, "compare")
    learners = _entrants(candidates, data, config)
    with each_warning_once():
        problem = problem_without_test(data, target, config)
        labels, validation = problem.labels, config.validation
        if isinstance(validation.folds, OwnFolds):
            folds = own_folds(problem, labels, validation.folds)
            training_data = prepare_training_data(problem, labels)
        else:
            count = validation.folds or DEFAULT_FOLDS
            folds = make_folds(labels.y, labels.structure, count, validation.seed)
            training_data = prepare_training_data(problem, labels.take(folds.train(0)))
        for learner in learners.values():
            learner.check(problem, training_data)
        records = _records(learners, problem, folds, started + config.search.budget)
        return Comparison(standings(problem, folds, records))


def _entrants(candidates: Any, data: Any, config: RunConfig) -> dict[str, Learner]:
    learners: dict[str, Learner] = {}
    for name, wanted in _named(candidates):
        if name in learners:
            raise SurefitError(f'Two candidates are called "{name}". Name them apart, in a dict.')
        if isinstance(wanted, str | Mapping):
            learners[name] = BuiltInLearner.of(wanted, config)
        elif hasattr(wanted, "fit") and hasattr(wanted, "predict") and not isinstance(wanted, type):
            learners[name] = EstimatorLearner(name, wanted, data)
        else:
            raise SurefitError(
                f'The candidate "{name}" cannot be {wanted!r}. Give a method\'s name, "auto", or '
                "an instance of a scikit-learn estimator."
            )
    if not learners:
        raise SurefitError(
            'There is nothing to compare. Give candidates, such as ["linear", "knn"].'
        )
    return learners


def _named(candidates: Any) -> list[tuple[str, Any]]:
    if isinstance(candidates, str):
        try:
            listed = converters.methods(candidates)
        except ValueError as error:
            raise SurefitError(f"The candidates cannot be {candidates!r}. {error}") from None
        return [(name, {name: own} if own else name) for name, own in listed.items()]
    if isinstance(candidates, Mapping):
        return [(fields.text(name), wanted) for name, wanted in candidates.items()]
    several = isinstance(candidates, Iterable) and not hasattr(candidates, "fit")
    return [(_name_of(each), each) for each in (candidates if several else [candidates])]


def _name_of(wanted: Any) -> str:
    if isinstance(wanted, Mapping):
        return ", ".join(map(str, wanted))
    last = wanted.steps[-1][1] if hasattr(wanted, "steps") else wanted
    return wanted if isinstance(wanted, str) else type(last).__name__


def _records(
    learners: dict[str, Learner], problem: Problem, folds: Folds, deadline: float
) -> list[LearnerResult]:
    """Those that take what time they need go first; the rest share what is left equally."""
    numbers = range(folds.count * (problem.config.validation.repeats or 1))
    records = {name: LearnerResult(name) for name in learners}
    timed = [name for name, learner in learners.items() if learner.timed]
    turns = [(name, number) for name in learners if name not in timed for number in numbers]
    turns += [(name, number) for number in numbers for name in timed]
    results: dict[str, list[Outcomes]] = {name: [] for name in learners}
    for turn, (name, number) in enumerate(turns):
        record, began = records[name], time.monotonic()
        if record.failure is not None:
            continue
        _show_progress(problem.config, f"{name}, fold {number + 1} of {len(numbers)}")
        training, valid = (problem.labels.take(f(number)) for f in (folds.train, folds.valid))
        seconds = max((deadline - began) / (len(turns) - turn), FEWEST_SECONDS)
        try:
            results[name].append(learners[name].predict(problem, training, valid, seconds))
        except LearnerError as failure:
            record.failure = str(failure)
            warn(f'The candidate "{name}" failed, and is left out of the tests: {failure}')
        record.seconds += time.monotonic() - began
    _show_progress(problem.config, "")
    for name, record in records.items():
        if record.failure is None:
            record.folds, record.rounds = results[name], _rounds(problem, folds, results[name])
    return list(records.values())


def _rounds(problem: Problem, folds: Folds, results: list[Outcomes]) -> list[Outcomes]:
    """For each repeat, its folds' outcomes joined in the order of the rows."""
    rounds, labels = [], problem.labels.take(folds.scored())
    for first in range(0, len(results), folds.count):
        numbers = range(first, first + folds.count)
        order = np.argsort(np.concatenate([folds.valid(number) for number in numbers]))
        outputs = np.vstack([results[number].predicted for number in numbers])[order]
        decided = np.concatenate([results[number].decisions for number in numbers])[order]
        rounds.append(dataclasses.replace(problem.outcomes(labels, outputs), decided=decided))
    return rounds


def _show_progress(config: RunConfig, place: str) -> None:
    """One line that rewrites itself in a terminal; plain lines elsewhere, if they are wanted."""
    wanted = config.compute.progress
    if wanted is not False and sys.stderr is not None and sys.stderr.isatty():
        print(f"\r\x1b[K{place}", end="", file=sys.stderr, flush=True)
    elif wanted and place:
        print(place, file=sys.stderr, flush=True)
