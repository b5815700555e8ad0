"""A look at a table before any model is fitted."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from surefit.files import PathLike, check_writable
from surefit.findings import clusters
from surefit.findings.checks import find_problems
from surefit.findings.finding import Finding
from surefit.findings.profile import Profile, profile_table
from surefit.findings.sample import draw, sample_size
from surefit.options.fields import build_groups
from surefit.options.inspecting import InspectOptions
from surefit.options.reading import ReadOptions
from surefit.phrasing import counted
from surefit.report.profile_rows import column_dict, column_dicts
from surefit.report.profile_text import profile_text
from surefit.tables.columns import Column, Target
from surefit.tables.encoding import to_rows
from surefit.tables.loading import find_column, load_table
from surefit.tables.roles import infer_columns
from surefit.tables.rows import Rows
from surefit.tables.targets import encode_target, infer_target, target_cells

# Distributions are exact up to this many cells, and of a random sample beyond.
MOST_CELLS = 10_000_000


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
        from surefit.report.inspection import write_inspection_report

        check_writable(path)
        clustering = clusters.cluster_rows(self._columns, self._sample)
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
    sample = rows.take(draw(len(rows), sample_size(len(columns), clusters.MOST_ROWS)))
    return Inspection(table.name, table.frame.shape, known, columns, sample, profile, findings)


def _input_names(names: Sequence[str], target: Target | None, roles: InspectOptions) -> list[str]:
    if roles.order_by is not None:
        find_column(roles.order_by, names, "order_by")
    given = [
        ("group", roles.group),
        ("weight", roles.weight),
        *(("ignore", n) for n in roles.ignore),
    ]
    left_out = {find_column(name, names, role) for role, name in given if name is not None}
    return [name for name in names if name not in left_out and not (target and name == target.name)]


def _missing_targets(target: Target, count: int) -> list[Finding]:
    message = (
        f'"{target.name}" is missing in {counted(count, "row")}, which a fit leaves out. '
        "If such rows differ from the others, its risk does not cover them."
    )
    return [Finding("rows_left_out", target.name, message)] if count else []
