"""The report on a model, from its file alone or with the user's rows."""

from collections.abc import Mapping
from typing import Any

from surefit._evaluation.given_rows import read_with_labels
from surefit._explain.fairness import GroupEvaluation
from surefit._explain.importance import Evidence
from surefit._explain.queries import given_evidence, risks_by_group
from surefit._record.run import Run
from surefit._report.html import (
    Block,
    Heading,
    Section,
    write_document,
)
from surefit._report.sections import data, provenance
from surefit._report.sections.explanations import explanations
from surefit._report.sections.groups import risk_by_group
from surefit._report.sections.results import results
from surefit._report.sections.search import comparison
from surefit._report.sections.verdict import verdict
from surefit._report.summary import headline
from surefit._utils.errors import SurefitError
from surefit._utils.files import PathLike, check_writable


def write_report(
    run: Run,
    path: PathLike,
    *,
    given: Evidence | None = None,
    groups: GroupEvaluation | None = None,
) -> None:
    """`given` takes the place of the model's own rows in the explanations."""
    sections = [
        Section("Verdict", list(verdict(run))),
        Section("The data", _data(run)),
        Section("The comparison", list(comparison(run))),
        Section("The results" if run.split.protocol == "bbc" else "The test", list(results(run))),
        Section("Risk by group", list(risk_by_group(groups)) if groups else []),
        Section("What the model relies on", list(explanations(run, given))),
        Section("Reproducing it", list(provenance.reproduction(run))),
    ]
    write_document(path, f'A model of "{run.target.name}"', headline(run), sections)


def _data(run: Run) -> list[Block]:
    blocks = [*provenance.split(run), *data.profile_blocks(run.profile)]
    # The grave ones are in the verdict.
    if lesser := [finding for finding in run.findings if finding.kind not in data.GRAVE]:
        blocks += [Heading("Also noticed"), *data.finding_blocks(lesser)]
    return blocks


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
    groups = None
    if by is not None:
        groups = risks_by_group(run, batch, labels, str(by), rounded=run.sample is None)
    write_report(run, path, given=given_evidence(batch, labels), groups=groups)
