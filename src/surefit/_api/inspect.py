"""Reading a table, and a look at it before any model is fitted."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import polars as pl

from surefit._checks.problems import find_problems
from surefit._checks.profile import Profile, profile_table
from surefit._checks.statistics import draw, sample_size
from surefit._finding import Finding
from surefit._io.column_names import ignored_columns
from surefit._options.fields import build_groups, mapping
from surefit._options.groups import InspectOptions, ReadOptions
from surefit._report.profile_text import column_dict, column_dicts, profile_text
from surefit._schema.columns import KINDS, Column, Rows, Target
from surefit._schema.encoding import to_rows
from surefit._schema.kinds import infer_columns
from surefit._schema.table import find_column, load_table
from surefit._schema.targets import encode_target, infer_target, target_cells
from surefit._utils.errors import SurefitError, did_you_mean
from surefit._utils.files import PathLike, check_writable
from surefit._utils.formatting import counted

# Distributions are exact up to this many cells, and of a random sample beyond.
MOST_CELLS = 10_000_000
MAPPED_ROWS = 1500


class Inspection:
    """What `inspect` found. Print it, or take it as data or as a report.

    Attributes
    ----------
    findings : list
        What was noticed, each with a ``kind``, a ``column`` and a ``message``.
    columns : dict
        The type of each column that a model would use.
    """

    def __init__(
        self,
        source: str,
        shape: tuple[int, int],
        target: Target | None,
        columns: Sequence[Column],
        sample: Rows,
        profile: Profile,
        findings: Sequence[Finding],
    ) -> None:
        self._source, self._shape, self._target = source, shape, target
        self._columns, self._sample, self._profile = columns, sample, profile
        self.findings = list(findings)
        self.columns = {column.name: column.kind for column in columns}

    def __repr__(self) -> str:
        return profile_text(f"{self._source}: {self._headline()}", self._profile, self.findings)

    def to_dict(self) -> dict[str, Any]:
        """What ``surefit inspect --json`` prints."""
        target, summary = self._target, self._profile.target
        return {
            "source": self._source,
            "rows": self._shape[0],
            "rows_summarised": self._profile.sampled,
            "task": target.task if target else None,
            "target": target.name if target else None,
            "target_summary": column_dict(summary, 0) if summary else None,
            "columns": column_dicts(self._profile),
            "findings": [finding.to_dict() for finding in self.findings],
        }

    def report(self, path: PathLike) -> None:
        """Write one HTML file, which adds distributions and a map of the rows with clusters."""
        from surefit._pipeline.unsupervised import first_look
        from surefit._report.inspection_page import write_inspection_report

        check_writable(path)
        clustering = first_look(self._source, self._columns, self._sample)
        write_inspection_report(
            path, self._source, self._headline(), self._profile, self.findings, clustering
        )

    def _headline(self) -> str:
        size = ", ".join(map(counted, self._shape, ("row", "column")))
        if self._target is None:
            return size
        kind = f"{len(self._target.classes)} classes" if self._target.classes else "a number"
        return f'{size}; target "{self._target.name}" ({kind})'


def inspect(data: Any, target: Any = None, **options: Any) -> Inspection:
    """Describe a table's columns, and find what would make a model of it mislead.

    Parameters
    ----------
    data : table
        A path, a polars or pandas frame, an Arrow table, a list of dicts or a dict of lists.
    target : str, optional
        The column to be predicted. With it, leaks and rare classes are looked for too.
    **options
        ``task``, ``group``, ``order_by``, ``weight``, ``ignore`` and ``types``, as for `fit`, and
        the options of `read`.

    Returns
    -------
    Inspection
        Printable, with ``findings``, ``columns``, ``to_dict()`` and ``report(path)``.

    Examples
    --------
    >>> import surefit
    >>> loans = {
    ...     "income": [30 + 7 * i % 41 for i in range(60)],
    ...     "recovered": [0, 0, 250.5] * 20,
    ...     "default": ["no", "no", "yes"] * 20,
    ... }
    >>> surefit.inspect(loans, "default").findings[0].message
    '"recovered" alone predicts the target almost perfectly. Is it known in advance? ...'
    """
    reading, roles = build_groups([ReadOptions, InspectOptions], options)
    types = roles.types or {}
    table = load_table(
        data, reading, types=types, verbatim=() if target is None else (str(target),)
    )
    names = table.frame.columns
    findings = [Finding(note.kind, note.column, note.message) for note in table.notes]
    positions, known, y = np.arange(table.frame.height), None, None
    if target is not None:
        known = infer_target(table, find_column(target, names, "the target"), roles.task)
        codes = encode_target(target_cells(table, known), known)
        positions = np.flatnonzero(np.isfinite(codes))
        y = codes[positions].astype(np.int64 if known.classes else np.float64)
        findings += _missing_targets(known, len(codes) - len(positions))
    inputs = _input_names(names, known, roles)
    types = {find_column(name, names, "types"): kind for name, kind in types.items()}
    columns, notes = infer_columns(table, inputs, positions, types)
    rows = to_rows(table, columns, positions)
    grouped, ordered = roles.group is not None, roles.order_by is not None
    findings[:0] = find_problems(columns, rows, known, y, grouped=grouped, ordered=ordered)
    findings += [Finding(note.kind, note.column, note.message) for note in notes]
    profile = profile_table(columns, rows, known, y, sampled=MOST_CELLS // max(len(columns), 1))
    sample = rows.take(draw(len(rows), sample_size(len(columns), MAPPED_ROWS)))
    return Inspection(table.name, table.frame.shape, known, columns, sample, profile, findings)


def _input_names(names: Sequence[str], target: Target | None, roles: InspectOptions) -> list[str]:
    if roles.order_by:
        find_column(roles.order_by, names, "order_by")
    given = [("group", roles.group), ("weight", roles.weight)]
    left_out = {find_column(name, names, role) for role, name in given if name}
    left_out.update(ignored_columns(roles.ignore, names))
    return [name for name in names if name not in left_out and not (target and name == target.name)]


def _missing_targets(target: Target, count: int) -> list[Finding]:
    message = (
        f'"{target.name}" is missing in {counted(count, "row")}, which a fit leaves out. '
        "If such rows differ from the others, its risk does not cover them."
    )
    return [Finding("rows_left_out", target.name, message)] if count else []


def read(path: Any, *, types: dict[str, str] | None = None, **options: Any) -> pl.DataFrame:
    r"""Read a table as `fit` would see it.

    The format, encoding, delimiter, header, decimal mark and date order are found from the file.
    A `SurefitWarning` counts whatever is left out or turned into a missing value.

    Parameters
    ----------
    path : path, open file or table
        Delimited text, Excel, OpenDocument, Parquet, Arrow, JSON Lines or ARFF, packed or not;
        ``"-"`` for standard input; or a table in memory.
    types : dict, optional
        Column name to ``"number"``, ``"category"``, ``"date"``, ``"text"``, ``"image"``,
        ``"tags"`` or ``"vector"``.
    **options
        Overrides of the guesses: `sheet`, `encoding`, `delimiter`, `header`, `skip_rows`,
        `skip_footer`, `decimal`, `day_first`, `date_format` and `missing`.

    Returns
    -------
    polars.DataFrame
        Numbers, Booleans, dates, times and text, with null for every missing value.

    Examples
    --------
    >>> import io, surefit
    >>> file = io.StringIO("sold;zip;price\n31.01.2024;01067;1.234,50 €\n")
    >>> surefit.read(file).row(0)
    (datetime.date(2024, 1, 31), '01067', 1234.5)
    """
    (reading,) = build_groups([ReadOptions], options)
    kinds = _checked_types({} if types is None else types)
    frame = load_table(path, reading, types=kinds).at_limits()
    for name in kinds:
        find_column(name, frame.columns, "in `types`")
    return frame


def _checked_types(types: Any) -> dict[str, str]:
    try:
        kinds = mapping(types)
    except ValueError as error:
        raise SurefitError(f"types cannot be {types!r}. {error}") from None
    for name, kind in kinds.items():
        if kind not in KINDS:
            raise SurefitError(
                f'"{name}" cannot have the type {kind!r}. {did_you_mean(kind, KINDS)}'
            )
    return kinds
