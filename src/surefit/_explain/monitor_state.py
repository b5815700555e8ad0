"""The file that carries the loss test from one batch to the next."""

import hashlib
import json
import zlib
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from surefit._record.run import Run
from surefit._schema.columns import Rows
from surefit._utils.arrays import Floats, Ints
from surefit._utils.errors import SurefitError
from surefit._utils.files import atomic_write
from surefit.stats._monitoring import LossMonitor

FORMAT = "surefit monitor state 1"
# A smaller batch could match the start of another by chance.
FEWEST_TO_RECOGNISE = 20


@dataclass(frozen=True)
class MonitorState:
    """`batches` holds the number of rows and the digest of each batch that has been counted."""

    model: str
    test: LossMonitor
    batches: tuple[tuple[int, int], ...] = ()
    # Sums over all rows so far, of weight and of weighted loss.
    totals: tuple[float, float] = (0.0, 0.0)
    # With groups: how many tests have been started, and the keys of the groups in the last.
    tests: int = 0
    groups: frozenset[int] = frozenset()

    @property
    def rows(self) -> int:
        return sum(rows for rows, _ in self.batches)

    def refuse_repeats(self, digests: Ints, path: Path) -> None:
        """`digests` are those of a new batch's first 1, 2, ... rows."""
        for number, (rows, digest) in enumerate(self.batches, 1):
            if rows > len(digests) or int(digests[rows - 1]) != digest:
                continue
            if rows == len(digests):
                raise SurefitError(
                    f"These rows have already been counted, as batch {number} in {path}. Counting "
                    "them twice would void the test. Give new rows; if these are new and only "
                    "happen to be the same, give them together with the next ones."
                )
            if rows >= FEWEST_TO_RECOGNISE:
                raise SurefitError(
                    f"The first {rows:,} of these rows have already been counted, as batch "
                    f"{number} in {path}. Give only the rows that have come since."
                )


def model_identity(run: Run) -> str:
    stated = {name: (risk.estimate, risk.high) for name, risk in run.risks.items()}
    described = json.dumps([run.provenance.fingerprint, run.framing.metric, stated], sort_keys=True)
    return hashlib.sha256(described.encode()).hexdigest()[:24]


def running_digests(rows: Rows, y: Floats) -> Ints:
    """A digest of the first row, of the first two, and so on, whatever their order."""
    texts = [[zlib.crc32(repr(text).encode()) for text in each] for each in rows.texts.values()]
    mixed = np.ones(len(y), dtype=np.uint64)
    for values in (y, *rows.values.T, *np.array(texts, dtype=float)):
        # Adding zero makes one zero of the two, and NaN has many forms.
        mixed += np.where(np.isnan(values), np.inf, values + 0.0).view(np.uint64)
        for factor in (0xBF58476D1CE4E5B9, 0x94D049BB133111EB):
            mixed = (mixed ^ (mixed >> np.uint64(31))) * np.uint64(factor)
    return np.cumsum(mixed)


def read_state(path: Path, fresh: MonitorState) -> MonitorState:
    """The state in the file, or `fresh` if there is no file yet."""
    try:
        content = path.read_bytes()
    except FileNotFoundError:
        return fresh
    except OSError as error:
        raise SurefitError(f"The state file {path} cannot be read: {error.strerror}.") from None
    if not content:
        return fresh
    try:
        stored = json.loads(content)
        if stored["format"] != FORMAT:
            raise ValueError
        batches = tuple((int(rows), int(digest, 16)) for rows, digest in stored["batches"])
        weight, loss = map(float, stored["totals"])
        state = MonitorState(
            stored["model"],
            LossMonitor.from_dict(stored["test"]),
            batches,
            (weight, loss),
            max(0, int(stored.get("tests", 0))),
            frozenset(map(int, stored.get("groups", ()))),
        )
    except (ValueError, KeyError, TypeError, OverflowError, RecursionError):
        raise SurefitError(
            f"{path} is not a monitor's state file, or is damaged. It has been left as it is. Name "
            "a file that does not exist yet to start afresh."
        ) from None
    if state.model != fresh.model:
        raise SurefitError(f"{path} is the state of another model. Give each model its own file.")
    return state


def write_state(state: MonitorState, path: Path) -> None:
    """A crash leaves the old state or the new one, never part of either."""
    stored = {
        "format": FORMAT,
        "model": state.model,
        "test": state.test.to_dict(),
        "totals": state.totals,
        "batches": [(rows, f"{digest:016x}") for rows, digest in state.batches],
        "tests": state.tests,
        "groups": sorted(state.groups),
    }
    try:
        with atomic_write(path) as file:
            file.write(json.dumps(stored).encode())
    except SurefitError as error:
        raise SurefitError(f"{error} This batch has not been counted.") from None
