"""The opening: how good, how sure, against what baseline, and what to check."""

import math
from collections.abc import Iterator

from surefit._record.run import Run
from surefit._report import metric_words
from surefit._report.fairness_text import fairness_lines
from surefit._report.html import Block, Card, Cards, Checks, Facts, Heading, Text
from surefit._report.sections.data import GRAVE, finding_blocks
from surefit._report.summary import update_lines, use_lines
from surefit._utils.formatting import counted
from surefit.stats._metrics import describe_metric
from surefit.stats._risk import Risk

FEW_TEST_ROWS = 100


def verdict(run: Run) -> Iterator[Block]:
    plain = run.risks.get(_plain_metric(run), run.risk)
    yield Text(f"{_how_good(run, plain)} {_against_baseline(run, plain)}", is_lead=True)
    yield Cards([_card(run, risk) for risk in _headline_risks(run, plain)])
    yield Facts(list(_facts(run)))
    yield Heading("What to check")
    grave = [finding for finding in run.findings if finding.kind in GRAVE]
    cautions = list(_cautions(run))
    yield from finding_blocks(grave)
    if cautions:
        yield Checks(cautions)
    if not grave and not cautions:
        yield Text("The checks for leaks, repeats, rare classes, subjects and time raised nothing.")
    yield Text(
        "No check can tell whether every column is known at the moment of prediction, or whether "
        "future rows will be like these. That is for a person who knows the data to confirm."
    )


def _plain_metric(run: Run) -> str:
    """The measure that is easiest to picture, unless the user chose one of that sort."""
    if run.metric().is_plain:
        return run.framing.metric
    return "error" if run.target.classes else "mae"


def _how_good(run: Run, risk: Risk) -> str:
    interval = f"{_interval_name(risk)} {metric_words.interval(risk)}"
    return (
        f"Measured {metric_words.measured_on(run, risk)}, the model {_result(risk)} ({interval})."
    )


def _result(risk: Risk) -> str:
    metric, figure = describe_metric(risk.metric), metric_words.estimate(risk)
    return metric.phrase.format(figure) or f"had {metric.in_sentence} {figure}"


def _against_baseline(run: Run, risk: Risk) -> str:
    if set(run.search.shares()) == {"baseline"}:
        return "The model is the baseline: it gives every row the same answer."
    baseline = run.baseline_risks.get(risk.metric)
    if baseline is None or math.isnan(baseline.estimate):
        return ""
    rule = metric_words.baseline_rule(run)
    gain = metric_words.gain(run)
    verdict = f" The model is {gain}." if gain else ""
    return f"The baseline, {rule}, {_result(baseline)}.{verdict}"


def _interval_name(risk: Risk) -> str:
    return f"{'' if risk.exact else 'approximate '}{metric_words.level(risk.level)} interval"


def _headline_risks(run: Run, plain: Risk) -> list[Risk]:
    extras = ("error", "log_loss", "auc") if run.target.classes else ("rmse", "r2")
    names = dict.fromkeys((plain.metric, run.framing.metric, *extras))
    return [run.risks[name] for name in names if name in run.risks][:3]


def _card(run: Run, risk: Risk) -> Card:
    note = f"{'' if risk.exact else 'about '}{metric_words.interval(risk)}"
    if baseline := metric_words.baseline_value(run, risk):
        note += f"; baseline {baseline}"
    return Card(metric_words.label(risk.metric), metric_words.estimate(risk), note)


def _facts(run: Run) -> Iterator[tuple[str, str]]:
    shares = run.search.shares()
    members = [f"{name} {share:.0%}" if len(shares) > 1 else name for name, share in shares.items()]
    yield (
        "The model",
        f"{', '.join(members)}; chosen for {metric_words.in_sentence(run.framing.metric)}",
    )
    if run.decision and run.decision.threshold is not None:
        positive = run.target.classes[run.decision.positive]
        cut = run.decision.threshold
        yield "The decision", f'"{positive}" where its probability is {cut:.3g} or more'
    if under := metric_words.shares_under(run):
        yield "The quantiles", under
    if run.search.simpler is not None:
        simpler = run.search.entries[run.search.simpler].method
        yield (
            "A simpler choice",
            f"{simpler} was not shown to be worse than the best single method, in cross-validation",
        )
    yield from update_lines(run)
    yield from use_lines(run)
    yield from fairness_lines(run)
    yield "The claim", f"{metric_words.label(run.risk.metric)}: {run.risk.claim}"


def _cautions(run: Run) -> Iterator[tuple[str, str]]:
    if caution := metric_words.threshold_caution(run):
        yield "Another threshold", caution
    if run.split.protocol == "refit":
        yield "Untested", "The model was trained again on all the rows. Only its twin was tested."
    if run.split.protocol != "bbc" and run.risk.rows < FEW_TEST_ROWS:
        rows = counted(run.risk.rows, metric_words.scored_row(run))
        yield "Few test rows", f"With {rows}, go by the intervals more than by the estimates."
    if run.search.ended == "interrupted":
        yield "Interrupted", "The figures hold, but a full search may find a better model."
