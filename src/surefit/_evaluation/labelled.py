"""Rows with their truth, weights, groups and times: what is trained on, or tested on."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np
import polars as pl

from surefit._options.groups import ReadOptions
from surefit._parsing.dates import days_since_1970
from surefit._record.run import Framing
from surefit._schema.columns import Column, Rows, Target
from surefit._schema.new_rows import Batch, read_rows
from surefit._splits import Structure
from surefit._utils.arrays import Bools, Floats, Ints, Values
from surefit._utils.errors import SurefitError, warn
from surefit.stats._outcomes import Outcomes

IF_ABSENT = {
    "group": "the intervals take them to be independent, and may be too narrow",
    "order_by": "the intervals take them to be independent, and may be too narrow",
    "weight": "they all count alike",
}


@dataclass(frozen=True, eq=False)
class Labels:
    """The rows that count, in time order if there is one."""

    # In the table that they came from.
    positions: Ints
    y: Values
    weight: Floats | None
    structure: Structure

    def __len__(self) -> int:
        return len(self.y)

    def take(self, some: Ints) -> "Labels":
        weight = None if self.weight is None else self.weight[some]
        return Labels(self.positions[some], self.y[some], weight, self.structure.take(some))


@dataclass(frozen=True, eq=False)
class LabelledRows:
    rows: Rows
    labels: Labels
    # The groups as they are written, for rows that came as a table of their own.
    group_names: pl.Series | None = None


def outcomes_of(labels: Labels, outputs: Floats, framing: Framing) -> Outcomes:
    """A prediction of a number may be followed by its quantiles."""
    ordered, gaps = labels.structure.time is not None, None
    if framing.quantiles and outputs.shape[1] > 1:
        outputs, gaps = outputs[:, :1], outputs[:, 1:] - outputs[:, :1]
    return Outcomes(
        labels.y,
        outputs,
        weight=labels.weight,
        group=None if ordered else labels.structure.group,
        ordered=ordered,
        priors=framing.priors,
        costs=framing.costs,
        positive=framing.positive,
        quantile_gaps=gaps,
    )


def make_labels(
    y: Floats, frame: pl.DataFrame, target: Target, framing: Framing, gap: float = 0.0
) -> tuple[Labels, list[str]]:
    """From the encoded target and the frame's special columns. Also says what was left out."""
    kept, remarks = np.isfinite(y), []
    if not kept.all():
        lacking = "missing" if target.classes else "missing or infinite"
        remarks.append(f'{_left_out(~kept)} because the target "{target.name}" is {lacking}.')
    weight = None if framing.weight is None else _weights(frame[framing.weight], kept)
    if weight is not None and (weightless := kept & (weight == 0)).any():
        remarks.append(f'{_left_out(weightless)} because the weight "{framing.weight}" is 0.')
        kept &= ~weightless
    if not kept.any():
        raise SurefitError(f'No row has a usable value of the target "{target.name}". Give some.')
    group = None if framing.group is None else _groups(frame[framing.group], kept)
    time = None if framing.order_by is None else _times(frame[framing.order_by], kept)
    positions = np.flatnonzero(kept)
    if time is not None:
        positions = positions[np.argsort(time[positions], kind="stable")]
    truth = np.nan_to_num(y).astype(np.int64) if target.classes else y
    everything = Labels(np.arange(len(y)), truth, weight, Structure(group, time, gap))
    return everything.take(positions), remarks


def read_labels(
    source: Any,
    columns: Sequence[Column],
    target: Target,
    framing: Framing,
    reading: ReadOptions,
    extra: Sequence[str] = (),
    found: Sequence[str] = (),
    *,
    need: Literal["all", "target", "nothing"] = "target",
) -> tuple[Batch, Labels | None]:
    """Rows read as the model's were, with the labels of those that count.

    `need` says what may not be absent, of the target and the group, time and weight columns.
    Where "nothing" is needed, rows without a target are expected, and may be all of them.
    Nobody asked for the roles that were `found`, so their faults are no reason to refuse the rows.
    """
    special = {role: name for role in IF_ABSENT if (name := getattr(framing, role)) is not None}
    optional = [*special.values(), *([target.name] if need == "nothing" else [])]
    batch = read_rows(source, columns, reading, extra=extra, optional=optional, target=target)
    if batch.y is None or (need == "nothing" and not np.isfinite(batch.y).any()):
        return batch, None
    absent: dict[str, Any] = {r: None for r, name in special.items() if name not in batch.extra}
    for role in absent:
        lack = f'lack the {role} column "{special[role]}"'
        if need == "all":
            raise SurefitError(f"The test rows {lack}. Add it to them.")
        if need == "target" or role == "weight":
            warn(f"These rows {lack}, so {IF_ABSENT[role]}.")
    for role in (each for each in found if each in special and each not in absent):
        if not _can_serve(batch.extra[name := special[role]], role):
            warn(f'"{name}" has gaps or is of the wrong type in these rows, so {IF_ABSENT[role]}.')
            absent[role] = None
    if need == "nothing":
        absent |= {"group": None, "order_by": None}
    labels, remarks = make_labels(batch.y, batch.extra, target, replace(framing, **absent))
    for remark in remarks if need != "nothing" else ():
        warn(remark)
    return batch, labels


def _can_serve(values: pl.Series, role: str) -> bool:
    if values.has_nulls() or (values.dtype.is_float() and not values.is_finite().all()):
        return False
    return role == "group" or values.dtype.is_numeric() or values.dtype in (pl.Date, pl.Datetime)


def read_labelled(
    source: Any, columns: Sequence[Column], target: Target, framing: Framing, reading: ReadOptions
) -> LabelledRows:
    """A separate table of test rows."""
    batch, labels = read_labels(source, columns, target, framing, reading, need="all")
    assert labels is not None
    group_names = batch.extra[framing.group].gather(labels.positions) if framing.group else None
    return LabelledRows(batch.rows.take(labels.positions), labels, group_names)


def _left_out(rows: Bools) -> str:
    count = int(rows.sum())
    return "1 row was left out" if count == 1 else f"{count:,} rows were left out"


def _refuse_any(faulty: Bools, series: pl.Series, role: str, fault: str, remedy: str) -> None:
    if faulty.any():
        raise SurefitError(
            f'The {role} column "{series.name}" is {fault} in {int(faulty.sum()):,} of its rows, '
            f"first in row {int(faulty.argmax()) + 1:,}. {remedy}"
        )


def _numbers(series: pl.Series, role: str, kinds: str) -> Floats:
    if not series.dtype.is_numeric() and series.dtype != pl.Boolean:
        raise SurefitError(
            f'The {role} column "{series.name}" must hold {kinds}, but it holds values such as '
            f"{series.drop_nulls().first()!r}. Correct them, or name another column."
        )
    return series.cast(pl.Float64).to_numpy()


def _weights(series: pl.Series, kept: Bools) -> Floats:
    weight = _numbers(series, "weight", "numbers")
    faulty = kept & ~(np.isfinite(weight) & (weight >= 0))
    _refuse_any(faulty, series, "weight", "missing or negative", "Give each row 0 or more.")
    return weight


def check_exposure(series: pl.Series, labels: Labels) -> None:
    exposure = _numbers(series, "exposure", "numbers")
    faulty = np.isin(np.arange(len(series)), labels.positions)
    faulty &= ~(np.isfinite(exposure) & (exposure > 0))
    remedy = "Give each row an exposure above 0, or remove those rows."
    _refuse_any(faulty, series, "exposure", "missing, zero or negative", remedy)


def _groups(series: pl.Series, kept: Bools) -> Ints:
    """Numbered as they first appear, so that what groups are called changes no split."""
    series = series.fill_nan(None) if series.dtype.is_float() else series
    remedy = "Give each row a group; a row that belongs to none can have its own."
    _refuse_any(kept & series.is_null().to_numpy(), series, "group", "missing", remedy)
    firsts = series.to_frame("key").with_row_index().select(pl.col("index").min().over("key"))
    return np.unique(firsts.to_series().to_numpy(), return_inverse=True)[1]


def _times(series: pl.Series, kept: Bools) -> Floats:
    """Days for dates."""
    if series.dtype in (pl.Date, pl.Datetime):
        time = days_since_1970(series)
    else:
        time = _numbers(series, "order_by", "dates or numbers")
    remedy = "Give each row a time, or remove those rows."
    _refuse_any(kept & ~np.isfinite(time), series, "order_by", "missing", remedy)
    return time
