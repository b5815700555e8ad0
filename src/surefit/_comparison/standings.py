"""From candidates' out-of-fold outcomes to the figures of a comparison."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from surefit._pipeline.read import Problem
from surefit._splits import Folds
from surefit._utils.errors import SurefitError, warn
from surefit._utils.formatting import finite_or_none
from surefit.stats._best_set import could_be_best
from surefit.stats._claims import cautions
from surefit.stats._metrics import Metric
from surefit.stats._outcomes import Outcomes
from surefit.stats._paired import repeated_difference
from surefit.stats._paired_tests import paired_tests
from surefit.stats._risk import estimate_risk

# What is said of each candidate's difference from the first, and the pair's name for it.
_FROM_FIRST = {
    "difference": "difference",
    "difference_low": "low",
    "difference_high": "high",
    "p_student": "p_student",
    "p_permutation": "p_permutation",
}


@dataclass(eq=False)
class LearnerResult:
    """How one candidate fared."""

    name: str
    seconds: float = 0.0
    failure: str | None = None
    folds: list[Outcomes] = field(default_factory=list)
    # The folds joined, for each repeat.
    rounds: list[Outcomes] = field(default_factory=list)

    def value(self, metric: Metric) -> float:
        return float(np.mean([metric.value(each) for each in self.rounds]))


def standings(problem: Problem, folds: Folds, results: list[LearnerResult]) -> dict[str, Any]:
    """The whole comparison, fit for JSON."""
    metric, level, seed = problem.metric, problem.framing.level, problem.config.validation.seed
    failed = [result for result in results if result.failure is not None]
    if len(failed) == len(results):
        raise SurefitError(f'Every candidate failed. "{failed[0].name}": {failed[0].failure}')
    sign = -1 if metric.higher_is_better else 1
    ranked = [result for result in results if result not in failed]
    ranked.sort(key=lambda result: np.nan_to_num(sign * result.value(metric), nan=np.inf))
    rows = ranked[0].rounds[0]
    # A row's repeats are not new rows, so they are averaged before any test.
    losses = np.array([np.mean([metric.losses(o) for o in r.rounds], axis=0) for r in ranked]).T
    context = (losses, rows.row_weights(), rows.group, rows.ordered, level, seed)
    kept = could_be_best(*context)
    # The set is made on the surrogate loss, which may disagree with the metric about the leader.
    kept[0] = True
    pairs = []
    for test in paired_tests(*context):
        better, worse = ranked[test.first], ranked[test.second]
        difference = repeated_difference(metric, worse.rounds, better.rounds, level)
        figures = dict(zip(("difference", "low", "high"), difference, strict=True))
        figures |= {"p_student": test.p_student, "p_permutation": test.p_permutation}
        pairs.append({"first": worse.name, "second": better.name, **_finite(figures)})
    from_first = {pair["first"]: pair for pair in pairs if pair["second"] == ranked[0].name}
    from_first[ranked[0].name] = {"difference": 0.0}
    plausible = [result for result, is_kept in zip(ranked, kept, strict=True) if is_kept]
    for caution in cautions(rows, problem.target.classes, "validation"):
        warn(caution)
    return {
        "source": problem.table.name,
        "target": problem.target.name,
        "task": problem.target.task,
        "rows": len(problem.labels),
        "folds": folds.count,
        "repeats": len(ranked[0].rounds),
        "level": level,
        "metric": metric.name,
        "label": metric.label,
        "higher_is_better": metric.higher_is_better,
        "is_share": metric.is_share,
        "loss": metric.surrogate.name,
        "methods": [
            _entry(result, metric, level, from_first.get(result.name, {}), result in plausible)
            for result in (*ranked, *failed)
        ],
        "pairs": pairs,
        "notes": _notes(problem, rows),
    }


def _finite(figures: dict[str, Any]) -> dict[str, Any]:
    return {name: finite_or_none(value) for name, value in figures.items()}


def _entry(
    result: LearnerResult, metric: Metric, level: float, pair: dict[str, Any], is_kept: bool
) -> dict[str, Any]:
    risks = [estimate_risk(metric, each, level) for each in result.rounds]
    figures = np.mean([(r.estimate, r.low, r.high) for r in risks] or [(np.nan,) * 3], axis=0)
    return {
        "method": result.name,
        **_finite(dict(zip(("cv", "low", "high"), figures.tolist(), strict=True))),
        **{name: pair.get(source) for name, source in _FROM_FIRST.items()},
        "could_be_best": is_kept,
        "seconds": result.seconds,
        "status": "ok" if result.failure is None else f"failed: {result.failure}",
        "fold_values": [finite_or_none(metric.value(fold)) for fold in result.folds],
    }


def _notes(problem: Problem, rows: Outcomes) -> list[str]:
    metric, notes = problem.metric, []
    if metric.surrogate is not metric:
        notes.append(
            f'{metric.label} has no loss per row, so the p-values and "could be best" use '
            f"that of the {metric.surrogate.in_sentence}."
        )
    if rows.ordered:
        notes.append("Each fold trains on the past, and ten blocks of time are the tests' units.")
    elif rows.group is not None:
        notes.append(f'The groups of "{problem.framing.group}" are kept whole, in folds and tests.')
    notes.append(
        '"Could be best" means not shown to be worse, which is not the same as equally good. The '
        "p-values are corrected for testing every pair; each interval is for its own figure alone."
    )
    notes.append(
        "All figures are approximate and describe the fold models. The leader's is flattered by "
        "its having won: only rows that played no part in the choice can state its risk."
    )
    return notes
