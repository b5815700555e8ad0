"""From a user's new rows to their evaluation by group, and to monitoring."""

import dataclasses
import hashlib
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from surefit.api.given_rows import read_to_monitor, read_to_score
from surefit.api.overlap import qualified
from surefit.arrays import Ints
from surefit.errors import SurefitError
from surefit.explain.fairness import GroupEvaluation, compare_groups
from surefit.explain.monitor_result import Monitoring
from surefit.explain.monitoring import monitor
from surefit.record.run import Run
from surefit.stats.metrics import Metric


def evaluate_by(
    run: Run, source: Any, column: str, reading: Mapping[str, Any], own_metric: Metric | None
) -> GroupEvaluation:
    if not isinstance(column, str):
        raise SurefitError(
            f"Groups are made by the name of one column, not by {column!r}. To cross several, add "
            "a column that joins their values."
        )
    batch, labels, caveat = read_to_score(run, source, reading, column)
    outputs = run.outputs(batch.rows.take(labels.positions))
    structure = labels.structure
    outcomes = run.outcomes(
        labels.y, outputs, labels.weight, structure.group, ordered=structure.time is not None
    )
    values = batch.extra[column].gather(labels.positions)
    found = compare_groups(run, outcomes, values, column, own_metric)
    groups = {value: qualified(risks, caveat) for value, risks in found.groups.items()}
    return dataclasses.replace(found, groups=groups)


def monitor_rows(
    run: Run, source: Any, state: str | os.PathLike[str] | None, reading: Mapping[str, Any]
) -> Monitoring:
    if state is not None and not isinstance(state, str | os.PathLike):
        raise SurefitError(f"state must be the path of a file, not {type(state).__name__}.")
    given, truth = read_to_monitor(run, source, reading)
    unseen = {
        column.name: list(given.unseen(position).values())
        for position, column in enumerate(run.columns)
        if column.pool is None
    }
    extra, name = given.batch.extra, run.framing.group
    group = _group_keys(extra[name]) if name is not None and name in extra.columns else None
    path = None if state is None else Path(state).expanduser()
    return monitor(run, given.rows, truth, path, unseen, group)


def _group_keys(names: pl.Series) -> Ints:
    """A number for each row's group, the same in every batch. Rows without a name make one."""
    texts = names.cast(pl.String).str.strip_suffix(".0").fill_null("")
    keys = {
        text: int.from_bytes(hashlib.blake2b(text.encode(), digest_size=6).digest())
        for text in texts.unique()
    }
    return np.array([keys[text] for text in texts], dtype=np.int64)
