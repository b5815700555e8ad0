"""The report on a table alone."""

from collections.abc import Iterator, Sequence

from surefit._checks.profile import Profile
from surefit._finding import Finding
from surefit._record.unsupervised import ClusterRun
from surefit._report.html import (
    Block,
    Section,
    Text,
    write_document,
)
from surefit._report.sections.data import finding_blocks, profile_blocks
from surefit._report.unsupervised_page import result_blocks
from surefit._utils.files import PathLike


def write_inspection_report(
    path: PathLike,
    source: str,
    headline: str,
    profile: Profile,
    findings: Sequence[Finding],
    clustering: ClusterRun | None,
) -> None:
    noticed = list(finding_blocks(findings)) or [Text("None of the checks found anything.")]
    sections = [
        Section("Findings", noticed),
        Section("The data", list(profile_blocks(profile))),
        Section("A map of the rows", list(_map(clustering))),
    ]
    write_document(path, f"A first look at {source}", headline, sections)


def _map(clustering: ClusterRun | None) -> Iterator[Block]:
    if clustering is None:
        yield Text("A map needs twenty rows, and numbers, dates or categories that vary.")
        return
    yield Text(
        f"This tries k-means on {clustering.table.rows_used:,} rows, without the target or any "
        "text. The command cluster tries other methods too."
    )
    yield from result_blocks(clustering)
