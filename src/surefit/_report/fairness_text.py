"""A constraint of fairness in words, for the summary and the report."""

import math
from collections.abc import Iterator

from surefit._record.run import Run
from surefit._report import metric_words
from surefit._utils.formatting import format_estimate

_RATES = {
    "demographic_parity": "selection rate",
    "equal_opportunity": "sensitivity",
    "equalized_odds": "sensitivity or specificity",
}


def fairness_lines(run: Run) -> Iterator[tuple[str, str]]:
    if (fair := run.fairness) is None:
        return
    asked = f'{fair.criterion.replace("_", " ")} by "{fair.column}", within {100 * fair.limit:g}%'
    reached = "the test rows are too few to measure the gap"
    if not math.isnan(fair.gap):
        gap, ends = format_estimate(fair.gap, fair.low, fair.high, True)
        whose = "a sibling's" if run.split.protocol == "refit" else "the"
        reached = (
            f"on the test rows {whose} gap in {_RATES[fair.criterion]} is {gap} (about {ends}); "
            f"without the constraint, {fair.unconstrained_gap:.1%}"
        )
    cost = (
        f"{metric_words.in_sentence(fair.cost.metric)} by {metric_words.with_interval(fair.cost)}"
    )
    is_input = any(column.name == fair.column for column in run.columns)
    needed = f'"{fair.column}" is {"needed" if is_input else "not needed"} at prediction'
    tilted = "the probabilities are tilted with the decisions"
    yield "Fairness", f"{asked}\n{reached}\nit changed the {cost}\n{needed}; {tilted}"
