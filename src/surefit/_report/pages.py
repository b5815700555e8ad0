"""The report on a model, from its file alone or with the user's rows."""

from collections.abc import Mapping, Sequence
from typing import Any

from surefit._evaluation.given_rows import read_with_labels
from surefit._explain.fairness import GroupEvaluation
from surefit._explain.importance import Evidence
from surefit._explain.queries import given_evidence, risks_by_group
from surefit._record.run import Run
from surefit._report import metric_words
from surefit._report.html import (
    Block,
    Heading,
    Section,
    Table,
    Text,
    write_document,
)
from surefit._report.sections import data, provenance
from surefit._report.sections.explanations import explanations
from surefit._report.sections.groups import risk_by_group
from surefit._report.sections.results import results
from surefit._report.sections.search import comparison
from surefit._report.sections.verdict import verdict
from surefit._report.summary import EACH_BY_ITSELF, headline, several_headline
from surefit._utils.errors import SurefitError, quoted
from surefit._utils.files import PathLike, check_writable


def _sections(run: Run, given: Evidence | None, groups: GroupEvaluation | None) -> list[Section]:
    """`given` takes the place of the model's own rows in the explanations."""
    return [
        Section("Verdict", list(verdict(run))),
        Section("The data", _data(run)),
        Section("The comparison", list(comparison(run))),
        Section("The results" if run.split.protocol == "bbc" else "The test", list(results(run))),
        Section("Risk by group", list(risk_by_group(groups)) if groups else []),
        Section("What the model relies on", list(explanations(run, given))),
        Section("Reproducing it", list(provenance.reproduction(run))),
    ]


def _data(run: Run) -> list[Block]:
    blocks = [*provenance.split(run), *data.profile_blocks(run.profile)]
    # The grave ones are in the verdict.
    if lesser := [finding for finding in run.findings if finding.kind not in data.GRAVE]:
        blocks += [Heading("Also noticed"), *data.finding_blocks(lesser)]
    return blocks


def report_models(
    runs: Sequence[Run], path: PathLike, data: Any, by: str | None, reading: Mapping[str, Any]
) -> None:
    """`runs` has one for each target.

    `data` is labelled rows: explanations are computed on them, and risk for each group `by`.
    """
    check_writable(path)
    if data is None and by is not None:
        raise SurefitError(
            f'The risk by "{by}" is measured on labelled rows that the model never saw. '
            "Give them as data."
        )
    parts = [_sections(run, *_measured(run, data, by, reading)) for run in runs]
    title = f"A model of {quoted([run.target.name for run in runs])}"
    if len(runs) == 1:
        write_document(path, title, headline(runs[0]), parts[0])
        return
    sections = [Section("All targets", _overview(runs))]
    for run, own in zip(runs, parts, strict=True):
        blocks = [b for each in own if each.blocks for b in (Heading(each.title), *each.blocks)]
        sections.append(Section(run.target.name, blocks))
    write_document(path, title, several_headline(runs), sections)


def _measured(
    run: Run, data: Any, by: str | None, reading: Mapping[str, Any]
) -> tuple[Evidence | None, GroupEvaluation | None]:
    if data is None:
        return None, None
    batch, labels = read_with_labels(run, data, reading, *([] if by is None else [str(by)]))
    groups = None
    if by is not None:
        groups = risks_by_group(run, batch, labels, str(by), rounded=run.sample is None)
    return given_evidence(batch, labels), groups


def _overview(runs: Sequence[Run]) -> list[Block]:
    rows = [
        (
            run.target.name,
            metric_words.label(run.risk.metric),
            metric_words.with_interval(run.risk),
            metric_words.baseline_value(run, run.risk),
            f"{run.risk.rows:,}",
        )
        for run in runs
    ]
    headers = ("Target", "Metric", "Risk", "Baseline", "Rows scored")
    return [Table(headers, rows, figures=(2, 3, 4)), Text(EACH_BY_ITSELF)]
