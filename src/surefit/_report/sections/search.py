"""The comparison of methods."""

import math
from collections.abc import Iterator, Mapping, Sequence

from surefit import plot
from surefit._record.run import LeaderboardEntry, Run
from surefit._report import metric_words
from surefit._report.html import (
    HEIGHT,
    Block,
    Cell,
    Gallery,
    Picture,
    Table,
    Text,
    picture,
    rows_height,
)
from surefit._utils import formatting
from surefit._utils.formatting import counted

MOST_LISTED = 200
MOST_METHODS_DRAWN = 10
MOST_POINTS = 300
_ENDINGS = {
    "budget": "when the time was up",
    "trials": "at the number of trials asked for",
    "exhausted": "when nothing was left to try",
    "converged": "when further trials had stopped helping",
    "interrupted": "when it was interrupted",
}


def comparison(run: Run) -> Iterator[Block]:
    entries = run.search.entries
    tried = sum(e.method != "baseline" and not e.status.startswith("skipped") for e in entries)
    yield Text(
        f"The search tried {counted(tried, 'candidate')} beside the baseline, and ended "
        f"{_ENDINGS.get(run.search.ended, 'early')}. The figures here come from cross-validation "
        "on the training rows. They rank the candidates and flatter the winner, so they are not "
        "its risk."
    )
    # A candidate that was stopped early has a score on fewer rows, which cannot stand beside these.
    scored = [e for e in entries if e.low is not None and math.isfinite(e.cv or 0.0)]
    drawn = _in_view(scored)
    if len(drawn) > 1:
        yield Gallery(list(_pictures(run, drawn)))
        if rest := len(entries) - len(drawn):
            count = counted(rest, "candidate")
            yield Text(
                f"Not drawn: {count} that did not finish, or did far worse than the baseline."
            )
    yield _table(run, [entry for entry in entries if entry.weight > 0], "")
    listed = entries[:MOST_LISTED]
    which = "All" if len(listed) == len(entries) else "The best"
    if any(entry.weight == 0 for entry in listed):
        yield _table(run, listed, f"{which} {len(listed):,} candidates")


def _in_view(scored: Sequence[LeaderboardEntry]) -> list[LeaderboardEntry]:
    """One candidate that diverged would squeeze all the others into a point."""
    scores = {entry.method: entry.cv or 0.0 for entry in scored}
    if "baseline" not in scores:
        return list(scored)
    best, baseline = scored[0].cv or 0.0, scores["baseline"]
    reach = max(1.5 * abs(baseline - best), 0.5 * abs(baseline))
    return [entry for entry in scored if abs((entry.cv or 0.0) - best) <= reach]


def _pictures(run: Run, scored: Sequence[LeaderboardEntry]) -> Iterator[Picture]:
    metric = f"Cross-validated {metric_words.in_sentence(run.framing.metric)}"
    best: dict[str, LeaderboardEntry] = {}
    for entry in scored:
        best.setdefault(entry.method, entry)
    contenders = {entry.method for entry in scored if entry.could_be_best}
    cv, low, high = ([getattr(e, field) for e in best.values()] for field in ("cv", "low", "high"))
    marked = [method in contenders for method in best]
    yield picture(
        "The best candidate of each method",
        "Filled: could be the best, as it was not shown to be worse.",
        lambda ax: plot.intervals(list(best), cv, low, high, marked=marked, metric=metric, ax=ax),
        height=max(rows_height(len(best)), HEIGHT if len(best) > 4 else 0),
    )
    if len(run.search.progress) > 1:
        # The first score is the baseline's, which would flatten all that follow.
        trace = run.search.progress[len(run.search.progress) > 2 :]
        seconds, scores = zip(*trace, strict=True)
        yield picture(
            "Progress",
            "The best candidate or blend so far. After a long flat end, more time adds little.",
            lambda ax: plot.progress(
                seconds, scores, metric=metric, until=run.provenance.seconds, ax=ax
            ),
        )
    drawn = [method for method in best if method != "baseline"][:MOST_METHODS_DRAWN]
    entries = [entry for entry in scored if entry.method in drawn][:MOST_POINTS]
    by_size = [(e.complexity, e) for e in entries if e.complexity]
    by_time = [(1000 * e.predict_seconds, e) for e in entries if e.predict_seconds]
    if len(by_size) > 1:
        yield _tradeoff(
            "Score against complexity", "Complexity (roughly, parameters)", by_size, metric
        )
    if len(by_time) > 1:
        yield _tradeoff(
            "Score against prediction time", "Milliseconds for one row", by_time, metric
        )


def _tradeoff(
    title: str, cost: str, points: Sequence[tuple[float, LeaderboardEntry]], metric: str
) -> Picture:
    costs, scores = [x for x, _ in points], [entry.cv or 0.0 for _, entry in points]
    names = [entry.method for _, entry in points]
    return picture(
        title,
        "Each mark is a candidate of one of the leading methods.",
        lambda ax: plot.tradeoff(costs, scores, names, cost=cost, metric=metric, ax=ax),
    )


def _table(run: Run, entries: Sequence[LeaderboardEntry], folded: str) -> Table:
    metric = run.framing.metric
    first = "Candidate" if folded else "In the model"
    headers = (
        first,
        "Weight",
        metric_words.label(metric),
        "Could be best",
        "Training",
        "One row",
        "Status",
    )
    rows = [
        (
            Cell(entry.method, _settings_text(entry.settings)),
            f"{entry.weight:.0%}" if entry.weight else "",
            _score(metric, entry),
            "yes" if entry.could_be_best else "",
            metric_words.duration(entry.seconds),
            metric_words.duration(entry.predict_seconds),
            formatting.shortened(entry.status, 160),
        )
        for entry in entries
    ]
    marked = [place for place, entry in enumerate(entries) if folded and entry.weight > 0]
    return Table(headers, rows, (1, 2, 4, 5), marked, folded)


def _score(metric: str, entry: LeaderboardEntry) -> Cell:
    is_partial = entry.cv is not None and entry.low is None
    note = "some folds only" if is_partial else metric_words.span(metric, entry.low, entry.high)
    return Cell(metric_words.value(metric, entry.cv), note)


def _settings_text(settings: Mapping[str, object]) -> str:
    shown = (
        f"{name} {formatting.number(v, 3) if isinstance(v, float) else v}"
        for name, v in settings.items()
    )
    return formatting.shortened(", ".join(shown), 300)
