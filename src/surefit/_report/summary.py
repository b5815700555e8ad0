"""The few lines that say what was chosen, how good it is, and what to check."""

import html
import math
import textwrap
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

from surefit._finding import abridged
from surefit._models.own.predictors import unconverted
from surefit._record.inside import INFERENCE_KEYS
from surefit._record.run import LeaderboardEntry, Run
from surefit._report import metric_words
from surefit._report.fairness_text import fairness_lines
from surefit._report.metric_words import estimate, interval, label, with_interval
from surefit._utils.errors import quoted
from surefit._utils.formatting import counted, format_estimate, format_figure, text_table, visible
from surefit.stats._metrics import describe_metric
from surefit.stats._outcomes import LATER, NEW_GROUPS, SAME_SOURCE
from surefit.stats._risk import Risk

WIDTH = 100
MOST_CHECKS = 6
USES = {
    SAME_SOURCE: "more rows from the same source",
    NEW_GROUPS: 'new groups of "{}"',
    LATER: 'a later period of "{}"',
}
ENDINGS = {
    "converged": "; stopped early, as more tries had stopped helping",
    "exhausted": "; nothing was left to try",
    "interrupted": "; interrupted",
    "recipe": "; an earlier model's recipe, with no search",
}
EACH_BY_ITSELF = "Each target's interval holds at its level by itself, not all of them at once."
Line = tuple[str, str]


def summary_text(run: Run) -> str:
    return f"{headline(run)}\n\n{aligned(list(lines(run)))}"


def summary_html(run: Run) -> str:
    return lines_html(headline(run), lines(run))


def several_text(runs: Sequence[Run]) -> str:
    return f"{several_headline(runs)}\n\n{aligned(list(_several_lines(runs)))}"


def several_html(runs: Sequence[Run]) -> str:
    return lines_html(several_headline(runs), _several_lines(runs))


def lines_html(title: str, labelled: Iterable[Line]) -> str:
    cell = 'style="text-align: left; vertical-align: top; white-space: pre-line"'
    # The class keeps a notebook from reading dollar signs as mathematics.
    rows = "".join(
        f"<tr><th {cell}>{html.escape(name)}</th><td {cell}>{html.escape(visible(text))}</td></tr>"
        for name, text in labelled
    )
    return (
        f'<div class="tex2jax_ignore mathjax_ignore"><p><strong>{html.escape(title)}'
        f"</strong></p><table>{rows}</table></div>"
    )


def aligned(labelled: list[Line]) -> str:
    indent = max(8, *(len(name) for name, _ in labelled)) + 2
    return "\n".join(
        f"{name if i == j == 0 else '':{indent}}{part}".rstrip()
        for name, text in labelled
        for i, paragraph in enumerate(visible(text).split("\n"))
        for j, part in enumerate(
            textwrap.wrap(paragraph, WIDTH - indent, break_long_words=False, break_on_hyphens=False)
            or [""] * (not name and not text)
        )
    )


def headline(run: Run) -> str:
    return visible(f"{_table(run)}; predicting {_target(run)}")


def several_headline(runs: Sequence[Run]) -> str:
    return visible(f"{_table(runs[0])}; predicting {counted(len(runs), 'target')}")


def _table(run: Run) -> str:
    source = run.provenance
    return f"{source.source}: {source.rows:,} rows, {source.columns:,} columns"


def _target(run: Run) -> str:
    classes = run.target.classes
    kind = f"{len(classes)} classes" if classes else "a number"
    if run.framing.exposure:
        kind = f'a count over "{run.framing.exposure}"'
    if run.quantiles:
        kind = f"{counted(len(run.quantiles.levels), 'quantile')} of a number"
    if len(classes) == 2:
        kind += f'; "{classes[run.framing.positive]}" is positive'
    return f'"{run.target.name}" ({kind})'


def _several_lines(runs: Sequence[Run]) -> Iterator[Line]:
    """Each target's lines, and then once those that all of them have."""
    every = [list(lines(run)) for run in runs]
    closing = [line for line in every[0] if line[0] in ("Claim", "Check", "Holds")]
    common = [line for line in closing if all(line in own for own in every)]
    for run, own in zip(runs, every, strict=True):
        yield "Target", _target(run)
        yield from (line for line in own if line not in common)
        yield "", ""
    yield "All", EACH_BY_ITSELF
    yield from common


def lines(run: Run) -> Iterator[Line]:
    yield "Chosen", _chosen(run)
    yield from update_lines(run)
    if caution := metric_words.threshold_caution(run):
        yield "Caution", caution
    yield from _risk_lines(run)
    if gain := metric_words.gain(run):
        yield "Gain", gain
    if under := metric_words.shares_under(run):
        yield "Under", under
    yield from use_lines(run)
    yield from _decision_lines(run)
    yield from fairness_lines(run)
    yield "Claim", run.risk.claim
    for bound in bound_phrases(run):
        yield "Bound", bound
    if run.search.simpler is not None:
        simpler = _named(run.search.entries[run.search.simpler])
        yield (
            "Simpler",
            f"in cross-validation, {simpler} was not shown to be worse than the best single method",
        )
    if dropped := [finding.column for finding in run.findings if finding.kind == "identifier"]:
        yield "Unused", f"{quoted(dropped)}, for naming the rows (`types` overrides that)"
    checks = [each.message for each in abridged(run.findings) if each.kind != "identifier"]
    for check in checks[:MOST_CHECKS]:
        yield "Check", check
    if len(checks) > MOST_CHECKS:
        yield "", f"and {len(checks) - MOST_CHECKS} more: see the findings, or the report"
    yield "Holds", _held_rows(run)


def bound_phrases(run: Run) -> Iterator[str]:
    for theory, bound in (("VC theory", run.training_bound), ("Rademacher", run.margin_bound)):
        if bound:
            verdict = f"the error is at most {min(bound.bound, 1):.1%}"
            if bound.bound >= 1 - run.baseline_outputs.max():
                verdict += ", which is vacuous: guessing does no worse"
            yield f"from the training rows alone ({theory}), {verdict}"


def risk_table(risks: Mapping[str, Risk]) -> list[Line]:
    """A line for each metric."""
    return [(label(name), f"{estimate(risk)}; {_interval(risk)}") for name, risk in risks.items()]


def difference_lines(difference: Risk, first: str, second: str) -> list[Line]:
    """For the first model's metric less the second's."""
    verdict = "neither is shown to be better"
    if difference.low > 0 or difference.high < 0:
        verdict = (
            f"{first if (difference.low > 0) == difference.higher_is_better else second} is better"
        )
    ((name, figures),) = risk_table({difference.metric: difference})
    rows = f"{first} less {second}, on {difference.rows:,} rows"
    return [(name, f"{rows}: {figures}"), ("Verdict", verdict), ("Claim", difference.claim)]


def _chosen(run: Run) -> str:
    log = run.search
    shares, members = log.shares(), [entry for entry in log.entries if entry.weight > 0]
    chosen = ", ".join(f"{method} {share:.0%}" for method, share in shares.items())
    if len(members) == 1:
        chosen = _named(members[0])
    if log.choose not in ("ensemble", "best"):
        chosen += f' (by "{log.choose}")'
    tried = sum(not entry.status.startswith("skipped") for entry in log.entries) - 1
    seconds = f"{run.provenance.seconds:.{int(run.provenance.seconds < 10)}f} s"
    failed = sum(entry.status.startswith("failed") for entry in log.entries)
    failures = f", of which {failed} failed (see the leaderboard)" if failed else ""
    candidates = counted(tried, "candidate")
    return f"{chosen}; {candidates} tried in {seconds}{failures}{ENDINGS.get(log.ended, '')}"


def _named(entry: LeaderboardEntry) -> str:
    return f"{entry.method} ({_settings(entry)})" if entry.settings else entry.method


def _settings(entry: LeaderboardEntry) -> str:
    return ", ".join(f"{name} {value}" for name, value in entry.settings.items())


def _risk_lines(run: Run) -> Iterator[Line]:
    """The plainest figure first. Squared error never stands without absolute error beside it."""
    chosen = run.framing.metric
    if run.target.classes:
        names = ["error", chosen] if describe_metric(chosen).is_smooth else [chosen, "error"]
    else:
        names = [chosen, "rmse", "mae"]
    first, *others = (name for name in dict.fromkeys(names) if name in run.risks)
    risk = run.risks[first]
    where = metric_words.measured_on(run, risk)
    is_guess = describe_metric(first).uses_decisions or not run.target.classes
    is_guess = is_guess and not run.quantiles
    baseline = _baseline(run, risk, metric_words.baseline_rule(run) if is_guess else "baseline")
    title = run.metric().label if first == run.metric().name else label(first)
    yield title, f"{estimate(risk)} {where}{baseline}\n{_interval(risk)}"
    for risk in (run.risks[name] for name in others):
        ends = f"{'' if risk.exact else 'about '}{interval(risk)}"
        yield label(risk.metric), f"{estimate(risk)}, {ends}{_baseline(run, risk, 'baseline')}"


def update_lines(run: Run) -> Iterator[Line]:
    if (updates := run.updates) is None:
        return
    batches = f"{updates.batches:,} batch{'es' * (updates.batches != 1)}"
    text = f"with {counted(updates.rows, 'more row')}, in {batches}"
    if updates.unchanged:
        text += f"; as fitted, since they cannot learn more: {', '.join(updates.unchanged)}"
    fitted = updates.fitted_risk
    before = f"{metric_words.in_sentence(fitted.metric)} {with_interval(fitted)}"
    yield "Updated", f"{text}\nthe fit had stated {before}"


def use_lines(run: Run) -> Iterator[Line]:
    if len(run.uses) < 2:
        return
    for each in run.uses:
        column = each.column or run.framing.order_by or run.framing.group
        rows = USES[each.use].format(column)
        risk, metric = each.risk, metric_words.in_sentence(each.risk.metric)
        stated = "; stated above" if risk.claim == run.risk.claim else ""
        yield "Use", f"{rows}: {metric} {with_interval(risk)}{stated}"


def _decision_lines(run: Run) -> Iterator[Line]:
    threshold = run.decision.threshold if run.decision else None
    if threshold is None or (threshold == 0.5 and not run.tested_decision):
        return
    names = () if run.tested_decision else ("sensitivity", "specificity")
    rates = "".join(f"\n{n} {with_interval(run.risks[n])}" for n in names if n in run.risks)
    positive = run.target.classes[run.framing.positive]
    yield "Cut", f'"{positive}" is predicted from a probability of {threshold:.3g}{rates}'


def _interval(risk: Risk) -> str:
    kind = "exact" if risk.exact else "approximate"
    return f"{metric_words.level(risk.level)} interval {interval(risk)} ({kind})"


def _baseline(run: Run, risk: Risk, name: str) -> str:
    figure = metric_words.baseline_value(run, risk)
    return figure and f" ({name}: {figure})"


def _held_rows(run: Run) -> str:
    if own := unconverted(run.all_predictors):
        return f"whatever your estimator {quoted(own)} keeps, so it cannot be saved or exported"
    held = []
    if run.sample is not None:
        tested = f" and {len(run.held_out.y):,} test rows" if run.held_out else ""
        held.append(f"{len(run.sample.y):,} training rows{tested} for explanations")
    if run.holds_rows:
        held.append("the training rows that its neighbour or kernel methods predict from")
    if run.sample is not None:
        return f"{', and '.join(held)}; and rare words and levels (keep_rows=False holds none)"
    if held:
        return f"{held[0]}, since they were named in methods"
    return "no row of the data"


def leaderboard_text(run: Run, most: int | None) -> str:
    """The members of the predictor are always listed."""
    entries = run.search.entries
    shown = [e for rank, e in enumerate(entries) if most is None or rank < most or e.weight > 0]
    rows = [("method", "cv", "could be best", "weight", "seconds", "settings")]
    for entry in shown:
        settings = _settings(entry)
        rows.append(
            (
                entry.method,
                "" if entry.cv is None else format_figure(entry.cv, width=abs(entry.cv) / 200),
                "yes" if entry.could_be_best else "",
                f"{entry.weight:.0%}" if entry.weight else "",
                f"{entry.seconds:.1f}",
                settings if entry.status == "ok" else f"[{entry.status}] {settings}",
            )
        )
    scored = f"the median's {run.framing.metric}" if run.quantiles else run.framing.metric
    note = f"cv is {scored} in cross-validation: it ranks, and is not the risk."
    return f"{text_table(rows)}{_rest(len(entries) - len(shown))}\n{note}"


def coefficients_text(rows: list[dict[str, Any]], most: int | None) -> str:
    used = [row for row in rows if row["coefficient"]]
    keys = [key for key in ("class", "term") if key in rows[0]]
    figures = ["coefficient", *(k for k in INFERENCE_KEYS if any(r[k] is not None for r in used))]
    table = [
        (
            *(str(row[key]) for key in keys),
            *("" if row[key] is None else f"{row[key]: .5g}" for key in figures),
        )
        for row in used[:most]
    ]
    headers = (*keys, *(f" {key}" for key in figures))
    return text_table([headers, *table]) + _rest(len(used) - len(table))


def _rest(count: int) -> str:
    return f"\nand {count:,} more (--all lists them)" if count else ""


def heading(about: Mapping[str, Any]) -> str:
    repeats = f", repeated {about['repeats']} times" if about.get("repeats", 1) > 1 else ""
    return visible(
        f'{about["source"]}: {about["rows"]:,} rows; predicting "{about["target"]}"; '
        f"{about['folds']:,} folds{repeats}"
    )


def estimate_with_interval(figures: Sequence[float | None], is_share: bool) -> str:
    """From an estimate and its two ends, where None is undefined or infinite."""
    blanks = (math.nan, -math.inf, math.inf)
    values = [blank if each is None else each for each, blank in zip(figures, blanks, strict=True)]
    return "{} ({})".format(*format_estimate(values[0], values[1], values[2], is_share))
