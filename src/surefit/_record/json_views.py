"""A run as JSON values: what `to_dict` and `--json` give. Their keys are public."""

import dataclasses
from collections.abc import Mapping
from typing import Any

from surefit._record.fairness import FairnessResult
from surefit._record.run import LeaderboardEntry, Run
from surefit._record.updates import Updates
from surefit._utils.formatting import finite_or_none
from surefit.stats._risk import Risk

LEADERBOARD_KEYS = (
    *("method", "settings", "cv", "could_be_best", "weight"),
    *("seconds", "predict_seconds", "status", "criterion"),
)


def risks_dict(risks: Mapping[str, Risk]) -> dict[str, Any]:
    return {name: risk.to_dict() for name, risk in risks.items()}


def entry_dict(entry: LeaderboardEntry) -> dict[str, Any]:
    return {key: finite_or_none(with_lists(getattr(entry, key))) for key in LEADERBOARD_KEYS}


def run_dict(run: Run) -> dict[str, Any]:
    classes, source, split = run.target.classes, run.provenance, run.split
    return {
        "task": run.target.task,
        "target": run.target.name,
        "classes": list(classes) or None,
        "positive": classes[run.framing.positive] if len(classes) == 2 else None,
        "threshold": run.decision.threshold if run.decision else None,
        "columns": {column.name: column.kind for column in run.columns},
        "exposure": run.framing.exposure,
        "quantiles": list(run.framing.quantiles) or None,
        "shares_under_quantiles": list(run.shares_under) or None,
        "protocol": split.protocol,
        "risk": run.risk.to_dict(),
        "risks": risks_dict(run.risks),
        "risk_by_use": risks_dict(run.risk_by_use),
        "gain": run.gain.to_dict() if run.gain else None,
        "baseline_risks": risks_dict(run.baseline_risks),
        "novel_risk": run.novel_risk.to_dict() if run.novel_risk else None,
        "training_bound": dataclasses.asdict(run.training_bound) if run.training_bound else None,
        "fairness": _fairness_dict(run.fairness) if run.fairness else None,
        "updates": _updates_dict(run.updates) if run.updates else None,
        "rademacher_bound": dataclasses.asdict(run.margin_bound) if run.margin_bound else None,
        "choose": run.search.choose,
        "ended": run.search.ended,
        "leaderboard": [entry_dict(entry) for entry in run.search.entries],
        "findings": [finding.to_dict() for finding in run.findings],
        "holds_rows": run.holds_rows or run.sample is not None,
        "data": {
            "source": source.source,
            "rows": source.rows,
            "columns": source.columns,
            "fingerprint": source.fingerprint,
            "train_rows": split.train_rows,
            "folds": split.folds,
            "folds_used": split.folds_used,
        },
        "options": with_lists(source.options),
        "seed": source.seed,
        "versions": dict(source.versions),
        "created": source.created,
        "seconds": source.seconds,
    }


def _fairness_dict(result: FairnessResult) -> dict[str, Any]:
    figures = {name: finite_or_none(value) for name, value in dataclasses.asdict(result).items()}
    return figures | {"cost": result.cost.to_dict()}


def _updates_dict(updates: Updates) -> dict[str, Any]:
    return {
        "batches": updates.batches,
        "rows": updates.rows,
        "unchanged": list(updates.unchanged),
        "fitted_risk": updates.fitted_risk.to_dict(),
    }


def with_lists(value: Any) -> Any:
    """A copy with lists for tuples, which is how a model file gives sequences back."""
    if isinstance(value, Mapping):
        return {key: with_lists(member) for key, member in value.items()}
    return [with_lists(member) for member in value] if isinstance(value, tuple | list) else value
