"""The protocol: read, split, type, check, search and choose, measure, record.

Several targets share the stages as far as the encoded rows. Each is then searched in its turn.
"""

import dataclasses
import time
from collections.abc import Mapping
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import Any

from surefit._evaluation.labelled import LabelledRows
from surefit._pipeline.assess import assess
from surefit._pipeline.check import DataSummary, check_data
from surefit._pipeline.config import RunConfig
from surefit._pipeline.dependence import Dependence, find_dependence
from surefit._pipeline.fairness import (
    ProtectedGroups,
    constrain,
    learn_groups,
    measure_fairness,
    read_groups,
)
from surefit._pipeline.quantiles import select_quantiles
from surefit._pipeline.read import Problem, Source, read_problems, type_columns
from surefit._pipeline.record import out_of_fold, record_run
from surefit._pipeline.select import select_model
from surefit._pipeline.session import Session, open_session
from surefit._pipeline.split import (
    TrainingData,
    encode_inputs,
    labelled_among,
    prepare_training_data,
    read_test_rows,
    split_rows,
)
from surefit._pipeline.targets import naming_target
from surefit._record.run import Run
from surefit._record.unsaved import Unsaved

# However long earlier targets have overrun, each keeps this much of an even share of the budget.
LEAST_SHARE = 0.5


@dataclass(frozen=True, eq=False)
class _Prepared:
    """One target, ready for its search."""

    source: Source
    problem: Problem
    training: TrainingData
    test: LabelledRows | None
    dependence: Dependence
    summary: DataSummary
    groups: ProtectedGroups | None
    session: Session


def run_protocol(
    data: Any, configs: Mapping[str, RunConfig], started: float
) -> list[tuple[Run, Unsaved]]:
    """A run for each target in `configs`. Their budget began at `started`, on `time.monotonic`."""
    config, results = next(iter(configs.values())), []
    with open_session(config, started) as session:
        waiting = _prepare(data, configs, session)
        budget, spent = config.search.budget, (time.monotonic() - started) / len(configs)
        while waiting:
            now = time.monotonic()
            share = spent + (started + budget - now) / len(waiting)
            share = max(share, LEAST_SHARE * budget / len(configs))
            results.append(_fit(waiting.pop(0), now - spent, share))
    return results


def _prepare(data: Any, configs: Mapping[str, RunConfig], session: Session) -> list[_Prepared]:
    """All that can be refused is refused here, before any target's search has begun."""
    problems = read_problems(data, configs)
    train_labels, test_labels = split_rows(*problems)

    shared = type_columns(problems[0], train_labels)
    source = Source.of(shared.table)
    checked = []
    for problem in problems:
        problem = problem.on_table(shared.table)
        own = session.for_target(problem, source.fingerprint)
        problem = problem.with_budget(problem.config.search.budget / len(problems))
        with _naming(problem):
            train = labelled_among(problem, train_labels, "training")
            problem = problem.for_training(train)
            dependence = find_dependence(problem, train, own)
        shared = dependence.typed(shared, own.journal)
        checked.append((problem, train, dependence, own))
    inputs = encode_inputs(shared, train_labels.positions)

    prepared = []
    for problem, train, dependence, own in checked:
        with _naming(problem):
            training = prepare_training_data(problem, train, own.journal, inputs)
            held_out = None if test_labels is None else labelled_among(problem, test_labels, "test")
            test = read_test_rows(problem, training, held_out)
            groups = read_groups(problem, training, test)
            summary = check_data(problem, training, test, dependence, own)
        problem = problem.without_cells()
        prepared.append(
            _Prepared(source, problem, training, test, dependence, summary, groups, own)
        )
    return prepared


def _fit(target: _Prepared, started: float, budget: float) -> tuple[Run, Unsaved]:
    problem = target.problem.with_budget(budget)
    session = dataclasses.replace(target.session, started=started)
    training, test, dependence = target.training, target.test, target.dependence
    test_size, groups = len(test.rows) if test else 0, target.groups
    with _naming(problem):
        group_model = learn_groups(groups, training, session) if groups else None
        select = select_quantiles if problem.framing.quantiles else select_model
        plain = select(problem, training, session, test_size, dependence.folds)
        selected = constrain(problem, training, plain, group_model) if group_model else plain
        findings = target.summary.findings
        assessment = assess(problem, training, test, selected, dependence, findings, session)
    run = record_run(target.source, problem, training, target.summary, selected, assessment)
    if groups:
        fairness = measure_fairness(problem, groups, plain, assessment.tested)
        run = dataclasses.replace(run, fairness=fairness)
    own = (problem.metric, problem.config.problem.metric) if run.framing.custom_metric else ()
    estimators = {name: each.estimator for name, each in training.dataset.estimators.items()}
    unsaved = Unsaved(out_of_fold(problem, training, selected), *own)
    return run, dataclasses.replace(unsaved, estimators=estimators)


def _naming(problem: Problem) -> AbstractContextManager[None]:
    return naming_target(problem.target.name, len(problem.targets), problem.config.given)
