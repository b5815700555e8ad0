"""The three reports: on a model, on a table, and on a comparison."""

import math
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from surefit import plot
from surefit._checks.clusters import Clustering
from surefit._checks.profile import Profile
from surefit._evaluation.given_rows import read_with_labels
from surefit._explain.fairness import GroupEvaluation, compare_groups
from surefit._finding import Finding
from surefit._record.run import RowSample, Run
from surefit._report import metric_words
from surefit._report.html import (
    Block,
    Cell,
    Checks,
    Gallery,
    Heading,
    Picture,
    Section,
    Table,
    Text,
    picture,
    rows_height,
    write_document,
)
from surefit._report.sections import data, search
from surefit._report.sections.data import finding_blocks, profile_blocks
from surefit._report.sections.explanations import explanations
from surefit._report.sections.results import results, risk_by_group
from surefit._report.sections.search import comparison
from surefit._report.sections.verdict import verdict
from surefit._report.summary import headline
from surefit._utils import formatting
from surefit._utils.errors import SurefitError, quoted
from surefit._utils.files import PathLike, check_writable
from surefit._utils.formatting import counted

# Kaufman and Rousseeuw's reading of a mean silhouette.
_STRUCTURES = (
    (0.7, "are clearly apart"),
    (0.5, "are fairly well apart"),
    (0.25, "overlap, and may be no more than a way to cut up one cloud"),
    (-np.inf, "are hardly apart: the rows show no real grouping"),
)
Record = Mapping[str, Any]
MOST_PAIRS = 300


# The report on a model, made from its file alone.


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
        Section("Reproducing it", list(search.reproduction(run))),
    ]
    write_document(path, f'A model of "{run.target.name}"', headline(run), sections)


def _data(run: Run) -> list[Block]:
    blocks = [*search.split(run), *data.profile_blocks(run.profile)]
    # The grave ones are in the verdict.
    if lesser := [finding for finding in run.findings if finding.kind not in data.GRAVE]:
        blocks += [Heading("Also noticed"), *data.finding_blocks(lesser)]
    return blocks


# A model's report, with the user's own rows where it needs them.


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


# The report on a table alone.


def write_inspection_report(
    path: PathLike,
    source: str,
    headline: str,
    profile: Profile,
    findings: Sequence[Finding],
    clustering: Clustering | None,
) -> None:
    noticed = list(finding_blocks(findings)) or [Text("None of the checks found anything.")]
    sections = [
        Section("Findings", noticed),
        Section("The data", list(profile_blocks(profile))),
        Section("A map of the rows", list(_map(clustering))),
    ]
    write_document(path, f"A first look at {source}", headline, sections)


def _map(clustering: Clustering | None) -> Iterator[Block]:
    if clustering is None:
        yield Text("A map needs ten rows, and two columns of numbers, dates or categories.")
        return
    clusters, silhouettes = clustering.clusters, clustering.silhouettes
    count = len(clustering.traits)
    best = max(silhouettes.values())
    reading = next(words for least, words in _STRUCTURES if best > least)
    yield Text(
        f"Of the numbers of k-means clusters tried, {count} fit best. They {reading} (mean "
        f"silhouette {best:.2f}). This uses {len(clusters):,} rows, without the target or any text."
    )
    yield Gallery(
        [
            picture(
                "Rows on the first two principal components",
                "Coloured by cluster. Clusters are found on up to ten components.",
                lambda ax: plot.cluster_map(
                    clustering.points, clusters + 1, explained=clustering.explained, ax=ax
                ),
            ),
            picture(
                "How well each number of clusters fits",
                "Near 1, rows are far closer to their own cluster than to the next.",
                lambda ax: plot.path_curve(
                    list(silhouettes),
                    list(silhouettes.values()),
                    setting="Clusters",
                    metric="Mean silhouette",
                    chosen=count,
                    ax=ax,
                ).set_xticks(list(silhouettes)),
            ),
        ]
    )
    rows = [
        (
            str(k + 1),
            formatting.percent(float(np.mean(clusters == k))),
            "; ".join(traits) or "near the average",
        )
        for k, traits in enumerate(clustering.traits)
    ]
    yield Table(("Cluster", "Rows", "What sets it apart"), rows, figures=(1,))


# The report of `compare`, from its dict.


def write_comparison_report(comparison: Record, path: PathLike) -> None:
    repeats = comparison["repeats"]
    subtitle = (
        f"{comparison['source']}: {counted(comparison['rows'], 'row')}, "
        f"{comparison['folds']:,} shared folds{f', {repeats} times over' * (repeats > 1)}"
    )
    scored = [method for method in comparison["methods"] if method["cv"] is not None]
    sections = [
        Section("Verdict", list(_verdict(comparison, scored))),
        Section("The candidates", list(_candidates(comparison, scored))),
        Section("Pair by pair", list(_pairs(comparison))),
    ]
    write_document(path, f'Methods compared on "{comparison["target"]}"', subtitle, sections)


def _verdict(comparison: Record, scored: Sequence[Record]) -> Iterator[Block]:
    if scored:
        best, metric = scored[0], comparison["metric"]
        rivals = [method["method"] for method in scored[1:] if method["could_be_best"]]
        text = (
            f'"{best["method"]}" has the best cross-validated {metric_words.in_sentence(metric)}, '
            f"{metric_words.value(metric, best['cv'])}."
        )
        if rivals:
            verb = "was" if len(rivals) == 1 else "were"
            text += f" {quoted(rivals)} {verb} not shown to be worse."
        elif len(scored) > 1:
            text += " Every other candidate that ran was shown to be worse than some other."
        yield Text(text, is_lead=True)
    if failed := [method for method in comparison["methods"] if method["cv"] is None]:
        yield Checks([(m["method"], formatting.shortened(m["status"], 400)) for m in failed])
    yield from map(Text, comparison["notes"])


def _candidates(comparison: Record, scored: Sequence[Record]) -> Iterator[Block]:
    if not scored:
        return
    metric = comparison["metric"]
    yield Gallery(list(_pictures(comparison, scored)))
    headers = ("Candidate", comparison["label"], "Less the best", "Could be best", "Time")
    rows = [
        (
            formatting.shortened(method["method"], 120),
            _estimate(metric, method["cv"], method["low"], method["high"]),
            _estimate(
                metric, method["difference"], method["difference_low"], method["difference_high"]
            )
            if method is not scored[0]
            else "",
            "yes" if method["could_be_best"] else "no",
            metric_words.duration(method["seconds"]),
        )
        for method in scored
    ]
    marked = [place for place, method in enumerate(scored) if method["could_be_best"]]
    yield Table(headers, rows, (1, 2, 4), marked)


def _pictures(comparison: Record, scored: Sequence[Record]) -> Iterator[Picture]:
    name, level = (
        metric_words.in_sentence(comparison["metric"]),
        metric_words.level(comparison["level"]),
    )
    field = {key: [method[key] for method in scored] for key in scored[0]}
    names, marked = field["method"], field["could_be_best"]
    yield picture(
        "Each candidate",
        f"With {level} intervals. Filled: could be the best.",
        lambda ax: plot.intervals(
            names,
            field["cv"],
            field["low"],
            field["high"],
            marked=marked,
            metric=f"Cross-validated {name}",
            ax=ax,
        ),
        height=rows_height(len(scored)) + 0.3,
    )
    if len(scored) > 1:
        gaps = (field[key] for key in ("difference", "difference_low", "difference_high"))
        gap, low, high = gaps
        yield picture(
            "Differences from the best",
            "Paired on the same rows, and so sharper than the separate intervals.",
            lambda ax: plot.intervals(
                names,
                gap,
                low,
                high,
                marked=marked,
                metric=f"Difference in {name}",
                reference=0,
                ax=ax,
            ),
            height=rows_height(len(scored)) + 0.3,
        )


def _pairs(comparison: Record) -> Iterator[Block]:
    pairs = comparison["pairs"]
    if not pairs:
        return
    yield Text(
        "The p-values are corrected for the number of pairs; each interval is for its own pair."
    )
    if len(pairs) > MOST_PAIRS:
        yield Text(f"These are the first {MOST_PAIRS} of {len(pairs):,} pairs; --json lists all.")
    headers = ("First", "Second", "First less second", "p, Student", "p, permutation")
    rows = [
        (
            formatting.shortened(pair["first"], 120),
            formatting.shortened(pair["second"], 120),
            _estimate(comparison["metric"], pair["difference"], pair["low"], pair["high"]),
            _p_value(pair["p_student"]),
            _p_value(pair["p_permutation"]),
        )
        for pair in pairs[:MOST_PAIRS]
    ]
    yield Table(headers, rows, (2, 3, 4), folded=f"{len(rows)} pairs" if len(rows) > 15 else "")


def _estimate(metric: str, value: float | None, low: float | None, high: float | None) -> Cell:
    width = math.inf if low is None or high is None else high - low
    return Cell(metric_words.value(metric, value, width), metric_words.span(metric, low, high))


def _p_value(p: float | None) -> str:
    return "" if p is None else "<0.001" if p < 0.001 else f"{p:.3f}"
