"""Choosing the probability from which the positive class is predicted."""

import dataclasses
from typing import Any

import numpy as np
import polars as pl

from surefit._options.fields import fraction
from surefit._record.run import Run
from surefit._utils.errors import SurefitError
from surefit.stats._decisions import Decision
from surefit.stats._metrics import METRICS
from surefit.stats._risk import Risk

_OUTDATED = " It does not describe the rule in use"


def cutoffs_frame(run: Run) -> pl.DataFrame:
    in_use, found = _binary_decision(run).threshold, run.cutoffs
    if found is None:
        raise SurefitError("This model's file has no table of cut-offs. Fit it again to get one.")
    cells, positive, negative = found.confusions, run.framing.positive, 1 - run.framing.positive
    true, decided = cells.sum(axis=2), cells.sum(axis=1)
    with np.errstate(invalid="ignore"):
        figures = {
            "threshold": found.thresholds,
            **{f"share_{label}": decided[:, i] for i, label in enumerate(run.target.classes)},
            "error": cells[:, 0, 1] + cells[:, 1, 0],
            "sensitivity": cells[:, positive, positive] / true[:, positive],
            "specificity": cells[:, negative, negative] / true[:, negative],
            "precision": cells[:, positive, positive] / decided[:, positive],
        }
    if run.framing.costs is not None:
        figures["cost"] = (cells * run.framing.costs).sum(axis=(1, 2))
    frame = pl.DataFrame(figures, nan_to_null=True)
    return frame.with_columns(in_use=pl.col("threshold").eq_missing(in_use))


def with_threshold(run: Run, value: Any) -> Run:
    """The risks stay as measured, and those that rest on decisions say so in their claims."""
    tested = _binary_decision(run.as_tested())
    if run.fairness:
        raise SurefitError(
            "The gap that fairness holds is held only at this model's threshold. To move it, use "
            "refit with another threshold."
        )
    try:
        threshold = fraction(value)
    except (ValueError, TypeError):
        raise SurefitError(
            f"The threshold cannot be {value!r}. Give a probability between 0 and 1, such as 0.3."
        ) from None
    is_moved = threshold != tested.threshold
    former = "another rule" if tested.threshold is None else f"{tested.threshold:.3g}"
    caveat = f"{_OUTDATED}: the threshold is {threshold:.3g}, and it was measured with {former}."

    def marked(risk: Risk) -> Risk:
        # A loss of the user's may rest on decisions too.
        rests_on_rule = risk.metric not in METRICS or METRICS[risk.metric].uses_decisions
        claim = risk.claim.partition(_OUTDATED)[0] + caveat * (is_moved and rests_on_rule)
        return dataclasses.replace(risk, claim=claim)

    return dataclasses.replace(
        run,
        decision=dataclasses.replace(tested, threshold=threshold),
        tested_decision=tested if is_moved else None,
        risks={name: marked(risk) for name, risk in run.risks.items()},
        uses=tuple(dataclasses.replace(use, risk=marked(use.risk)) for use in run.uses),
        gain=run.gain and marked(run.gain),
        novel_risk=run.novel_risk and marked(run.novel_risk),
        training_bound=None if is_moved else run.training_bound,
        margin_bound=None if is_moved else run.margin_bound,
    )


def _binary_decision(run: Run) -> Decision:
    if run.decision is None or len(run.target.classes) != 2:
        kind = f"has {len(run.target.classes)}" if run.decision else "is a number"
        remedy = (
            "Fit with costs to shift its decisions" if run.decision else "Compare its predictions"
        )
        raise SurefitError(
            f'A threshold is for two classes, and "{run.target.name}" {kind}. {remedy} instead.'
        )
    return run.decision
