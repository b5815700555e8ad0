"""The report of `compare`, from its dict."""

import math
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from surefit import plot
from surefit._report import metric_words
from surefit._report.html import (
    Block,
    Cell,
    Checks,
    Gallery,
    Picture,
    Section,
    Table,
    Text,
    picture,
    rows_height,
    write_document,
)
from surefit._utils import formatting
from surefit._utils.errors import quoted
from surefit._utils.files import PathLike
from surefit._utils.formatting import counted

Record = Mapping[str, Any]
MOST_PAIRS = 300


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
    name = metric_words.in_sentence(comparison["metric"])

    def of(title: str, caption: str, keys: Sequence[str], **axis: Any) -> Picture:
        *series, marked = ([m[key] for m in scored] for key in ("method", *keys, "could_be_best"))
        return picture(
            title,
            caption,
            lambda ax: plot.intervals(*series, marked=marked, ax=ax, **axis),
            height=rows_height(len(scored)) + 0.3,
        )

    level = metric_words.level(comparison["level"])
    caption = f"With {level} intervals. Filled: could be the best."
    yield of("Each candidate", caption, ("cv", "low", "high"), metric=f"Cross-validated {name}")
    if len(scored) > 1:
        yield of(
            "Differences from the best",
            "Paired on the same rows, and so sharper than the separate intervals.",
            ("difference", "difference_low", "difference_high"),
            metric=f"Difference in {name}",
            reference=0,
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
