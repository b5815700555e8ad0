"""A model's report, with the user's own rows where it needs them."""

from collections.abc import Mapping
from typing import Any

from surefit.api.given_rows import read_with_labels
from surefit.errors import SurefitError
from surefit.explain.fairness import compare_groups
from surefit.files import PathLike, check_writable
from surefit.record.run import RowSample, Run
from surefit.report.page import write_report


def report_model(
    run: Run,
    path: PathLike,
    data: Any = None,
    by: str | None = None,
    reading: Mapping[str, Any] | None = None,
) -> None:
    """`data` is labelled rows: explanations are computed on them, and risk for each group `by`."""
    check_writable(path)
    if data is None:
        if by is not None:
            raise SurefitError(
                f'The risk by "{by}" is measured on labelled rows that the model never saw. '
                "Give them as data."
            )
        write_report(run, path)
        return
    batch, labels = read_with_labels(run, data, reading or {}, *([] if by is None else [str(by)]))
    sample, groups = RowSample(batch.rows.take(labels.positions), labels.y, labels.weight), None
    if by is not None:
        group, ordered = labels.structure.group, labels.structure.time is not None
        outcomes = run.outcomes(sample.y, run.outputs(sample.rows), sample.weight, group, ordered)
        values = batch.extra[str(by)].gather(labels.positions)
        groups = compare_groups(run, outcomes, values, str(by), rounded=run.sample is None)
    write_report(run, path, sample=sample, groups=groups)
