"""What is suspect in the training rows, and what they are like. The search has not begun."""

import dataclasses
import math
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from surefit._checks.problems import find_problems
from surefit._checks.profile import Profile, profile_table
from surefit._checks.statistics import draw, sample_size
from surefit._evaluation.labelled import LabelledRows
from surefit._execution.trial import Candidate
from surefit._finding import Finding, warn_of
from surefit._options.groups import DEFAULT_FOLDS
from surefit._pipeline.dependence import Dependence
from surefit._pipeline.quick_fits import quick_outputs
from surefit._pipeline.read import Problem
from surefit._pipeline.session import Session
from surefit._pipeline.split import TrainingData, shared_groups
from surefit._record.marginals import Marginals, summarise_rows
from surefit._schema.columns import Rows
from surefit._search.scoring import Objective
from surefit._splits import make_folds
from surefit._utils.errors import SurefitError, quoted
from surefit._utils.formatting import format_figure

QUICK_MODELS = (
    Candidate("baseline"),
    Candidate("linear"),
    Candidate("lightgbm", {"rounds": (10, 25, 50, 100), "learning_rate": 0.12, "leaves": 15}),
)
MOST_ROWS = 5_000
BUDGET_SHARE = 0.1


@dataclass(frozen=True, eq=False)
class DataSummary:
    # Leaks come first.
    findings: tuple[Finding, ...]
    profile: Profile
    # None where the model keeps rows.
    marginals: Marginals | None


def check_data(
    problem: Problem,
    training_data: TrainingData,
    test: LabelledRows | None,
    dependence: Dependence,
    session: Session,
) -> DataSummary:
    """Warns at once of what undermines the risk, so that a long run can be called off."""
    columns, rows, y = training_data.columns, training_data.train.rows, training_data.train.labels.y
    options, keeps_rows = problem.config.problem, problem.config.search.keep_rows
    grouped, ordered = options.group is not None, options.order_by is not None
    guessed = find_problems(columns, rows, problem.target, y, grouped=grouped, ordered=ordered)
    findings = dependence.findings(guessed, {problem.framing.order_by, problem.framing.exposure})
    if leaks := leaking(findings):
        score, metric = _score_without(leaks, problem, training_data, session), problem.metric
        if not math.isnan(score):
            message = (
                f"{findings[0].message} Without {quoted(leaks, 3)}, a quick model's "
                f"cross-validated {metric.name.replace('_', ' ')} is "
                f"{format_figure(score, metric.is_share)}."
            )
            findings[0] = dataclasses.replace(findings[0], message=message)
    findings += shared_groups(problem, training_data.train.labels, test)
    cleared = dependence.cleared()
    warn_of(finding for finding in findings if finding not in cleared)
    profile = profile_table(columns, rows, problem.target, y, rounded=not keeps_rows)
    marginals = None if keeps_rows else summarise_rows(columns, rows, y, profile)
    return DataSummary((*findings, *training_data.findings, *problem.findings), profile, marginals)


def leaking(findings: Iterable[Finding]) -> list[str]:
    return [each.column for each in findings if each.kind == "leak" and each.column]


def _score_without(
    leaks: list[str], problem: Problem, training_data: TrainingData, session: Session
) -> float:
    dataset, search = training_data.dataset, problem.config.search
    kept = [i for i, c in enumerate(dataset.columns) if c.name not in leaks and c.kind != "image"]
    sample = np.sort(draw(len(dataset.y), sample_size(len(kept), MOST_ROWS)))
    some = Rows(dataset.rows.values, dataset.rows.texts).take(sample)
    structure = dataset.folds.structure.take(sample)
    try:
        folds = make_folds(dataset.y[sample], structure, DEFAULT_FOLDS, dataset.folds.seed)
    except SurefitError:
        return math.nan
    splits = [split for split in folds.splits() if len(split[0]) > 1 and len(split[1])]
    fits = quick_outputs(
        QUICK_MODELS if kept else QUICK_MODELS[:1],
        tuple(dataset.columns[index] for index in kept),
        Rows(some.values[:, kept], some.texts),
        dataset.y[sample],
        dataset.shape.classes,
        splits,
        session,
        math.inf if search.trials else 2 + BUDGET_SHARE * search.budget,
    )
    labels = training_data.train.labels.take(sample[np.concatenate([valid for _, valid in splits])])
    paths = [
        [fits[index, number] for number in range(len(splits))]
        for index in range(len(QUICK_MODELS))
        if all((index, number) in fits for number in range(len(splits)))
    ]
    if len(paths) < 1 + bool(kept):
        return math.nan
    points = [
        np.vstack([fold[point] for fold in path])
        for path in paths
        for point in range(min(map(len, path)))
    ]
    objective = Objective(problem.metric, problem.outcomes(labels, points[0]))
    return objective.value(min(points, key=objective.loss))
