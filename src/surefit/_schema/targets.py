"""The target: whether it holds classes or amounts, and its values as codes or floats."""

import dataclasses
from collections import defaultdict

import numpy as np
import polars as pl

from surefit._io import limits
from surefit._io.column_names import find_column, fold
from surefit._io.read_log import ReadLog, excerpt
from surefit._parsing.cells import Distinct
from surefit._parsing.words import (
    MISSING,
    MISSING_VALUE,
    is_absent,
    listed,
    text_of,
    tidy_text,
    words_in,
)
from surefit._schema.column_parser import ColumnParser
from surefit._schema.columns import PLAIN, Label, Spelling, Target
from surefit._schema.encoding import RowEncoder
from surefit._schema.kinds import amounts_text
from surefit._schema.table import GUESS, Table
from surefit._utils.arrays import Floats, Ints, Values
from surefit._utils.errors import SurefitError, did_you_mean, quoted, warn
from surefit._utils.formatting import counted

_FEW_VALUES = 10
_CLASS_WORDS = listed("class classes label labels category type digit species cluster code id")


def infer_target(table: Table, name: str, task: str | None = None) -> Target:
    """The target, with every class in the table and the reason for its task.

    >>> from surefit._schema.table import load_table
    >>> infer_target(load_table({"won": [0, 1, 1, 0]}), "won").classes
    (0, 1)
    """
    name = find_column(name, table.frame.columns, "the target")
    values = table.frame.get_column(name).drop_nulls()
    values = values.filter(values.is_finite()) if values.dtype.is_float() else values
    distinct, spelling = values.unique().sort(), table.spellings.get(name, PLAIN)
    labels = table.label_texts.get(name, distinct).drop_nulls().unique().sort()
    _check_varies(labels, table)
    reason = "set by `task`"
    if task is None and spelling.is_dressed and len(distinct) > 2:
        task, reason = "regression", amounts_text(spelling)
    elif task is None:
        task, reason = _likely_task(values, len(distinct), name in table.categories)
    if task == "regression":
        _check_varies(distinct, table)
        spelling = dataclasses.replace(_check_amounts(values, spelling), censored=False)
        return Target(name, (), reason, spelling)
    _check_classes(labels, len(values))
    classes = tuple(v if isinstance(v, Label) else text_of(v) for v in labels)
    _warn_of_lookalikes(name, classes)
    return Target(name, classes, reason, spelling, table.written.get(name, ()))


def target_cells(table: Table, target: Target) -> pl.Series:
    """The target's column, in the type of its classes."""
    if target.classes and target.name in table.label_texts:
        return table.label_texts[target.name]
    return table.at_limits().get_column(target.name)


def _check_varies(distinct: pl.Series, table: Table) -> None:
    if not table.frame.height:
        raise SurefitError(f"{table.name} has no rows. Give a table with data under its header.")
    if len(distinct) < 2:
        has = f'has only one value, "{excerpt(distinct[0])}"' if len(distinct) else "is empty"
        raise SurefitError(
            f'The target "{distinct.name}" {has}, so there is nothing to learn. Choose another '
            "column, or add rows with other outcomes."
        )


def _likely_task(values: pl.Series, distinct: int, declared: bool) -> tuple[str, str]:
    if values.dtype == pl.Boolean:
        return "classification", "its values are true or false"
    if values.dtype.is_temporal():
        return "regression", "its values are dates"
    if not values.dtype.is_numeric():
        return "classification", f"its values are {distinct:,} labels"
    if declared:
        return "classification", "the source declares it a category"
    if distinct == 2:
        return "classification", "it has only two values"
    if values.dtype.is_float() and not (values == values.floor()).all():
        return "regression", "its values are numbers with fractions"
    whole = f"its values are {distinct:,} different whole numbers"
    if distinct > len(values) / 2:
        return "regression", whole
    if set(words_in(values.name)[-1:]) & _CLASS_WORDS and distinct <= limits.MOST_CLASSES:
        return "classification", f"{whole}, and its name suggests classes"
    counts = np.unique(values.to_numpy(), return_counts=True)[1]
    if distinct <= _FEW_VALUES:
        if _is_heap(counts):
            return "regression", f"{whole} that pile up around one, as scores and counts do"
        return "classification", f"its values are only {distinct} different whole numbers"
    if counts.min() >= 10 and counts.max() <= 1.2 * counts.min() and values.min() in (0, 1):
        return "classification", f"{whole}, all about equally frequent, as numbered classes are"
    return "regression", whole


def _is_heap(counts: Ints) -> bool:
    """Whether frequencies rise to one peak and fall away, as those of classes seldom do."""
    peak = int(counts.argmax())
    rises, falls = np.diff(counts[: peak + 1]), np.diff(counts[peak:])
    # A value or two in the far tail may be out of step by chance.
    is_smooth = (rises >= -2).all() and (falls <= 2).all()
    return bool(len(counts) >= 6 and is_smooth and counts.max() >= 10 * counts.min())


def _check_amounts(values: pl.Series, spelling: Spelling) -> Spelling:
    name = values.name
    if values.dtype in (pl.Date, pl.Datetime):
        raise SurefitError(
            f'The target "{name}" holds dates. Predict an amount instead, such as the '
            "days from some start to that date."
        )
    if values.dtype != pl.String:
        return spelling
    parsed = ColumnParser(GUESS, None, ReadLog("")).numbers(name, values)
    strays = parsed.counts(parsed.strays)
    if strays.total() > max(1, 0.05 * len(values)):
        raise SurefitError(
            f'Regression needs numbers, but the target "{name}" has '
            f'{counted(strays.total(), "value")} such as "{excerpt(next(iter(strays)))}". '
            "Correct them, or set `task` to classification."
        )
    return parsed.spelling


def _check_classes(distinct: pl.Series, rows: int) -> None:
    if len(distinct) <= limits.MOST_CLASSES and (len(distinct) < 20 or len(distinct) <= 0.8 * rows):
        return
    why = (
        f"the limit is {limits.MOST_CLASSES:,} classes"
        if len(distinct) > limits.MOST_CLASSES
        else "hardly any is seen twice"
    )
    remedy = (
        "Set `task` to regression, or group the values."
        if distinct.dtype.is_numeric()
        else "Group the values or choose another column. If they are meant as numbers, correct "
        "those that are not."
    )
    raise SurefitError(
        f'The target "{distinct.name}" has {len(distinct):,} different values in {rows:,} rows '
        f"({quoted(map(excerpt, distinct.head(3)))}, ...), too many classes: {why}. {remedy}"
    )


def _warn_of_lookalikes(name: str, classes: tuple[Label, ...]) -> None:
    groups = defaultdict(list)
    for label in classes:
        if isinstance(label, str) and len(label) > 2:
            groups[fold(label).rstrip(".")].append(label)
    if alike := [labels for labels in groups.values() if len(labels) > 1]:
        warn(
            f'The target "{name}" has classes that are spelt almost alike: {quoted(alike[0])}. '
            "They are kept apart; if they mean the same, correct the data."
        )


def encode_target(series: pl.Series, target: Target) -> Floats:
    """Class codes or amounts as floats, NaN if missing or infinite. Unknown labels are refused."""
    read_log = ReadLog("the target")
    y = read_target(series, target, ColumnParser(GUESS, None, read_log))
    read_log.report()
    return y


def read_target(series: pl.Series, target: Target, parser: ColumnParser) -> Floats:
    if not target.classes:
        y = np.asarray(
            RowEncoder(parser, None).numbers(target.name, series, target.spelling), float
        )
        return np.where(np.isfinite(y), y, np.nan)
    cells = Distinct(series)
    return cells.expand([_code(cells, i, target, parser) for i in range(len(cells.values))])


def _code(cells: Distinct, position: int, target: Target, parser: ColumnParser) -> int | None:
    value, exact = cells.values[position], target.lookup.exact
    if is_absent(value) or value in (np.inf, -np.inf):
        return None
    written = text_of(value)
    if written in exact or (written := tidy_text(written)) in exact:
        return exact[written]
    own = parser.own_missing(target.spelling)
    usual = MISSING if isinstance(target.classes[0], str) else MISSING_VALUE
    code = None if written in (MISSING if own is None else own) else target.lookup.find(written)
    if code is not None or not written:
        return code
    count, rows = cells.find([position], parser.offset)
    if written in (usual if own is None else own):
        parser.read_log.spelt_missing(target.name, {written: count})
        return None
    raise SurefitError(
        f'{parser.read_log.name}, row {min(rows) + 1:,}: "{excerpt(written)}" in "{target.name}" '
        f"is not a class that the model knows. {did_you_mean(written, target.classes)}"
    )


def labels_of(target: Target, codes: Ints) -> Values:
    """The labels for class codes, in the user's own type."""
    is_text = isinstance(target.classes[0], str)
    labels: Values = np.array(target.classes, dtype=object if is_text else None)
    return labels[np.asarray(codes, dtype=np.intp)]


def class_code(target: Target, label: object, purpose: str) -> int:
    """The position of a class given by value or by its text. `purpose` names the option."""
    code = target.lookup.find(label)
    if code is None:
        raise SurefitError(
            f'"{label}" ({purpose}) is not a class of "{target.name}". '
            f"{did_you_mean(label, target.classes)}"
        )
    return code
