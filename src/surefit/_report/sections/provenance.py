"""How the rows were split, how to repeat the run, and which rows the model file holds."""

import json
import re
from collections.abc import Iterator

from surefit._models.own.predictors import unconverted
from surefit._options.groups import PER_TARGET
from surefit._record.json_views import with_lists
from surefit._record.run import Run
from surefit._report import metric_words
from surefit._report.html import (
    Block,
    Code,
    Facts,
    Heading,
    Text,
)
from surefit._utils.errors import quoted
from surefit._utils.formatting import counted, shortened

# These change no result, and name places on someone's machine.
_WHERE_IT_RAN = ("jobs", "cluster", "checkpoint", "progress")
# A flag gives these as text.
_NUMBERS = ("budget", "trials", "folds", "repeats", "level", "test", "threshold")


def split(run: Run) -> Iterator[Block]:
    rows, framing = run.split, run.framing
    folds = f"{rows.folds:,} folds" + (
        f", of which {rows.folds_used:,} ran" if rows.folds_used < rows.folds else ""
    )
    facts = [
        (
            "Training",
            f"{counted(rows.train_rows, 'row')}, in {folds}. Every choice was made on these.",
        )
    ]
    facts.append(("Test", _test_rows(run)))
    if run.found_use:
        facts.append(("Stated risk", f"Measured {metric_words.measured_on(run, run.risk)}."))
    if rows.gap_rows:
        facts.append(("Gap", f"{counted(rows.gap_rows, 'row')} between the two periods."))
    if rows.unused_rows:
        facts.append(
            ("Not used", f"{counted(rows.unused_rows, 'row')} with no target or no weight.")
        )
    if framing.weight:
        facts.append(("Weights", f'Rows count in proportion to "{framing.weight}".'))
    if framing.priors is not None:
        shares = zip(run.target.classes, framing.priors, strict=True)
        listed = ", ".join(
            f'"{label}" {metric_words.level(round(share, 5))}' for label, share in shares
        )
        facts.append(("Class shares", f"Figures are for a population of {shortened(listed, 400)}."))
    yield Facts(facts)


def _test_rows(run: Run) -> str:
    if run.updates:
        return f"{counted(run.updates.rows, 'row')} of updates, each scored before it was learnt."
    if run.split.protocol == "bbc":
        return "None. The risk comes from a bootstrap of the cross-validated predictions."
    if not len(run.split.test_rows):
        how = "given as a table of their own"
    elif run.framing.order_by:
        how = f'the latest by "{run.framing.order_by}"'
    elif run.framing.group:
        how = f'drawn at random in whole groups of "{run.framing.group}"'
    else:
        how = "drawn at random before anything was learnt"
    return f"{counted(run.test_risk.rows, 'row')}, {how}."


def reproduction(run: Run) -> Iterator[Block]:
    origin = run.provenance
    yield Code(call := _call(run))
    if re.search(r"'<[\w<>]+>'", call):
        yield Text(
            "A name in angle brackets stands for a table, function or estimator: put that in."
        )
    if "trials" in origin.options and run.search.ended != "interrupted":
        yield Text("With the same table and library versions, this call gives the same model.")
    else:
        yield Text(
            "The search was ended by time, so a rerun has the same test rows but may try other "
            "candidates. With the trials option a run repeats exactly."
        )
    size = f"{counted(origin.rows, 'row')}, {counted(origin.columns, 'column')}"
    yield Facts(
        [
            ("Table", f"{origin.source}: {size}"),
            ("Fingerprint", origin.fingerprint),
            ("Fitted", f"{origin.created}, in {metric_words.duration(origin.seconds)}"),
            (
                "Versions",
                ", ".join(f"{name} {version}" for name, version in origin.versions.items()),
            ),
        ]
    )
    yield Heading("What the model file holds of the data")
    yield Facts(list(_holdings(run)))


def _call(run: Run) -> str:
    origin = run.provenance
    options = {**run.reading, **origin.options, "seed": origin.seed}
    if run.framing.custom_metric:
        options["metric"] = f"<{run.framing.metric}>"
    options = {name: value for name, value in options.items() if name not in _WHERE_IT_RAN}
    for name in _NUMBERS:
        if re.fullmatch(r"(0|[1-9]\d*)(\.\d+)?", str(options.get(name))):
            options[name] = json.loads(str(options[name]))
    is_file = "." in origin.source
    target: str | list[str] = run.target.name
    if origin.targets:
        options |= {name: {target: options[name]} for name in PER_TARGET if name in options}
        target = list(origin.targets)
    arguments = [repr(origin.source) if is_file else "table", f"target={target!r}"]
    arguments += [f"{name}={with_lists(value)!r}" for name, value in options.items()]
    line = ", ".join(arguments)
    if len(line) > 70:
        line = "".join(f"\n    {argument}," for argument in arguments) + "\n"
    return f"import surefit\n\nmodel = surefit.fit({line})"


def _kept(rows: int, total: int) -> str:
    which = f"All {rows:,}" if rows >= total else f"A random {rows:,} of the {total:,}"
    return f"{which} are kept whole, for explanations."


def _holdings(run: Run) -> Iterator[tuple[str, str]]:
    held = []
    if own := unconverted(run.all_predictors):
        held.append(f"Whatever your estimator {quoted(own)} keeps. It cannot be saved.")
    elif run.holds_rows:
        held.append("The predictor works by comparing with training rows, and holds them.")
    if run.sample is not None:
        held.append(_kept(len(run.sample.y), run.split.train_rows))
    yield (
        "Training rows",
        " ".join([*held, "Guard the file as you guard the data."]) if held else "None.",
    )
    if run.held_out is not None:
        yield "Test rows", _kept(len(run.held_out.y), run.test_risk.rows)
    if run.tested is not None:
        count = counted(len(run.tested.truth), metric_words.scored_row(run))
        yield "Test results", f"The targets and predictions of {count}, for the pictures."
    elif run.pooled_test is not None:
        yield "Test rows", "None. The pictures come from groups of five rows or more."
    if run.profile.columns.rounded:
        summaries = (
            "Each column's rounded distribution, counts for pairs of columns, and the levels and "
            "words that five rows or more share."
        )
    else:
        summaries = (
            "Each column's distribution, its least and greatest value, the levels of categories, "
            "and what the model learnt of the words in text."
        )
    yield "Summaries", f"{summaries} This report shows some of them."
