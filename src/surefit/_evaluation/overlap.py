"""Keeping the rows that a model was trained on out of every later measurement of it."""

import dataclasses
import os
import warnings
from typing import Any

import numpy as np

from surefit._evaluation.labelled import LabelledRows, Labels
from surefit._io.column_names import match_names
from surefit._io.frames import fingerprint
from surefit._io.sources import is_file, is_rereadable, name_of
from surefit._options.fields import build_groups, mapping
from surefit._options.groups import ReadOptions
from surefit._record.run import Run
from surefit._record.sketch import row_keys, sketch_of
from surefit._schema.columns import Rows
from surefit._schema.table import load_table, settle_types
from surefit._splits import Structure
from surefit._utils.arrays import Ints
from surefit._utils.errors import SurefitError, warn
from surefit.stats._risk import Risk, with_caveats

FALSE_ALARMS = 1e-4
# Among new rows the share cannot be expected to pass 1/e, however they are distributed.
REFUSED_SHARE = 0.4
NOTABLE_SHARE = 0.1


def remembering(run: Run, *trained_on: LabelledRows) -> Run:
    """The run, with what later checks need to know of the rows that its predictor learnt from."""
    keys = np.concatenate([row_keys(run.columns, part.rows, part.labels.y) for part in trained_on])
    reference = dataclasses.replace(run.reference, sketch=sketch_of(keys))
    return dataclasses.replace(run, reference=reference)


def untrained(
    run: Run, source: Any, reading: ReadOptions, rows: Rows, labels: Labels
) -> tuple[Labels, str]:
    """Those of a table's `labels` that may be scored, and what a claim about them must add."""
    name = name_of(source)
    if len(rows) == run.provenance.rows and _is_fitted_table(run, source, reading, labels):
        if not _has_untouched_rows(run):
            raise SurefitError(f"The model was trained on all the rows of {name}. {_remedy(run)}")
        tested = labels.take(np.flatnonzero(np.isin(labels.positions, run.split.test_rows)))
        warn(
            f"The model was fitted on {name}, so only its {len(tested):,} test rows were scored. "
            "For a second opinion, give rows that it has never seen."
        )
        caveat = "only the test rows of the table that it was fitted on were scored"
        if found_use := run.found_use:
            caveat += f', so it does not hold for new values of "{found_use.column}"'
        # The test rows were not drawn by a subject or time that was only found to matter.
        drawn_by = Structure(
            tested.structure.group if run.framing.group else None,
            tested.structure.time if run.framing.order_by else None,
        )
        return dataclasses.replace(tested, structure=drawn_by), caveat
    trained = _trained_share(run, row_keys(run.columns, rows.take(labels.positions), labels.y))
    if not trained:
        return labels, ""
    share = f"about {round(trained, 1):.0%}"
    fault = f"The model was trained on {share} of the rows of {name}, so its figures on them"
    if trained >= REFUSED_SHARE:
        raise SurefitError(f"{fault} would be too good. {_remedy(run)}")
    warn(f"{fault} are too good. Leave those rows out.")
    return labels, f"it does not hold, as {share} of these rows were trained on"


def _trained_share(run: Run, keys: Ints) -> float:
    """Of these rows, by the fit and by any updates; 0 unless it is clear and notable."""
    of_updates = run.updates.sketches if run.updates else ()
    overlaps = [each.overlap(keys) for each in (run.reference.sketch, *of_updates) if each]
    clear = [each for each in overlaps if each.p_value <= FALSE_ALARMS / len(overlaps)]
    is_notable = sum(each.share - each.by_chance for each in clear) >= NOTABLE_SHARE
    return min(1.0, sum(each.share for each in clear)) if is_notable else 0.0


def qualified(risks: dict[str, Risk], caveat: str) -> dict[str, Risk]:
    return {name: with_caveats(risk, caveat) for name, risk in risks.items()}


def _has_untouched_rows(run: Run) -> bool:
    return run.split.protocol == "holdout" and len(run.split.test_rows) > 0


def _remedy(run: Run) -> str:
    if run.updates:
        return "Give only rows that neither its fit nor an update has seen."
    if _has_untouched_rows(run):
        return (
            "Give rows that it has never seen, or the table exactly as it was fitted, of which "
            "only the test rows are scored."
        )
    protocol = run.split.protocol
    cause = "As the test rows came apart" if protocol == "holdout" else f'Under "{protocol}"'
    return (
        f"{cause}, the training table has no untouched test rows. Give rows that the model has "
        "never seen, or go by its stated risk."
    )


def _is_fitted_table(run: Run, source: Any, reading: ReadOptions, labels: Labels) -> bool:
    """Reads and types the source again, as `fit` did. Columns may have been added at its end."""
    given = {key: value for key, value in dataclasses.asdict(reading).items() if value is not None}
    try:
        if isinstance(source, str | os.PathLike):
            # A pipe cannot be read twice.
            if not is_rereadable(source):
                return False
        elif is_file(source):
            source.seek(0)
        (reading,) = build_groups([ReadOptions], run.reading | given)
        types = mapping(run.provenance.options.get("types") or {})
        targets, framing = run.provenance.targets or (run.target.name,), run.framing
        first = [*targets, *filter(None, (framing.group, framing.order_by, framing.weight))]
        with warnings.catch_warnings(action="ignore"):
            table = load_table(source, reading, types=types, verbatim=targets, only=first)
            names = table.frame.columns[: run.provenance.columns]
            types = {found: types[name] for name, found in match_names(types, names).items()}
            training = np.setdiff1d(labels.positions, run.split.test_rows)
            rest = [name for name in names if name not in first]
            frame = settle_types(table, rest, training, reading, types).frame
    except (ValueError, OSError, AttributeError, IndexError):
        return False
    return fingerprint(frame[:, : run.provenance.columns]) == run.provenance.fingerprint
