"""The report on a model, made from its file alone."""

from surefit.explain.fairness import GroupEvaluation
from surefit.files import PathLike
from surefit.record.run import RowSample, Run
from surefit.report.blocks import Block, Heading, Section
from surefit.report.document import write_document
from surefit.report.sections import data, provenance
from surefit.report.sections.explanations import explanations
from surefit.report.sections.groups import risk_by_group
from surefit.report.sections.results import results
from surefit.report.sections.search import comparison
from surefit.report.sections.verdict import verdict
from surefit.report.summary import headline


def write_report(
    run: Run,
    path: PathLike,
    *,
    sample: RowSample | None = None,
    groups: GroupEvaluation | None = None,
) -> None:
    """`sample` takes the place of the model's own rows in the explanations."""
    sections = [
        Section("Verdict", list(verdict(run))),
        Section("The data", _data(run)),
        Section("The comparison", list(comparison(run))),
        Section("The results" if run.split.protocol == "bbc" else "The test", list(results(run))),
        Section("Risk by group", list(risk_by_group(groups)) if groups else []),
        Section("What the model relies on", list(explanations(run, sample))),
        Section("Reproducing it", list(provenance.reproduction(run))),
    ]
    write_document(path, f'A model of "{run.target.name}"', headline(run), sections)


def _data(run: Run) -> list[Block]:
    blocks = [*provenance.split(run), *data.profile_blocks(run.profile)]
    # The grave ones are in the verdict.
    if lesser := [finding for finding in run.findings if finding.kind not in data.GRAVE]:
        blocks += [Heading("Also noticed"), *data.finding_blocks(lesser)]
    return blocks
