"""The checkpoint: a folder that keeps each finished trial, so that a run can be resumed.

run.json says whose checkpoint it is, and trials/ has a file for each trial. Every file is written
whole or not at all; one that is damaged all the same is skipped, and its trial runs again.
"""

import hashlib
import json
import math
import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from surefit._execution.trial import Dataset, Trial, TrialResult
from surefit._migrations import register_migrations
from surefit._models.catalogue import register_parts
from surefit._storage.archive import Archive, write_archive
from surefit._storage.codec import DamagedError, decode, encode
from surefit._utils.errors import SurefitError, quoted, warn
from surefit._utils.files import DRAFT_SUFFIX, PathLike, atomic_write

_CHECKED_ROWS = 200
_SLICE_ROWS = 2**12
T = TypeVar("T")
_FORMAT = "surefit checkpoint"
# A trial that the clock cut short runs again under a budget more than this many times as large.
_WORTH_REPEATING = 2.0
# Only the checkpoints of 0.1.0 have this in their identity. Their trials pooled no rare level.
_UNPOOLED = "surefit version"


def rows_digest(dataset: Dataset) -> str:
    """Of the columns, values, target, weights and folds that a trial sees."""
    rows, folds = dataset.rows, dataset.folds
    columns = [(column.name, column.kind, column.levels) for column in dataset.columns]
    texts = [
        rows.texts[name].tolist() for name, kind, _ in columns if kind in ("text", "tags", "vector")
    ]
    digest = hashlib.sha256(json.dumps([columns, texts, dataset.fewest_sharing]).encode())
    for array in (rows.values, dataset.y, dataset.weight, folds.assignment(0), folds.train(0)):
        for start in range(0, 0 if array is None else len(array), _SLICE_ROWS):
            part = np.asarray(array[start : start + _SLICE_ROWS], dtype="<f8")  # type: ignore[index]
            # NaN has many bit patterns, and zero has two.
            digest.update(np.where(np.isnan(part), np.nan, part + 0.0).tobytes())
    return digest.hexdigest()[:32]


def is_reproduced(result: TrialResult, dataset: Dataset) -> bool:
    """Whether a recorded trial's predictors give, on this run's folds, what they gave then."""
    for fold in result.folds:
        valid, recorded = dataset.folds.valid(fold.fold), fold.predictions[-1]
        if len(valid) != len(recorded):
            return False
        if fold.fold < 0:
            continue
        try:
            outputs = fold.predictors[-1].predict(dataset.rows.take(valid[:_CHECKED_ROWS]))
        except (LookupError, ValueError, ImportError, SurefitError):
            return False
        tolerance = 1e-3 * np.ptp(recorded) + 1e-6 * np.abs(recorded).max()
        if not np.allclose(outputs, recorded[:_CHECKED_ROWS], rtol=0, atol=tolerance):
            return False
    return True


@contextmanager
def open_journal(
    folder: PathLike, identity: Mapping[str, Any], budget: float = math.inf
) -> Iterator["Journal"]:
    """Take the folder for this run. `identity` is plain data on all that decides a trial.

    `budget` is this call's, in seconds; under `trials` there is none.
    """
    from filelock import FileLock, Timeout

    path = Path(os.path.expanduser(folder)).absolute()
    try:
        path.mkdir(parents=True, exist_ok=True)
        # The system lifts the lock when this process ends, however it ends.
        lock = FileLock(path / "lock").acquire(blocking=False)
    except Timeout:
        raise SurefitError(
            f'The checkpoint "{folder}" is in use by another run. Wait for that run to end, or '
            "give another folder."
        ) from None
    except (OSError, NotImplementedError) as error:
        reason = "it is a file" if path.is_file() else getattr(error, "strerror", "it has no locks")
        raise SurefitError(
            f'Cannot use "{folder}" as a checkpoint: {reason}. Give a folder that can be written.'
        ) from None
    with lock:
        yield Journal(path, identity, budget)


def keeps_rows_unasked(folder: PathLike) -> bool:
    """Whether the folder is a checkpoint of 0.1.0 under its default, `keep_rows=True`."""
    try:
        identity = json.loads(Path(folder, "run.json").expanduser().read_bytes())["identity"]
        return _UNPOOLED in identity and identity["keep_rows"] is True
    except (OSError, ValueError, LookupError, TypeError, RuntimeError):
        return False


class Journal:
    """`record` may be called from any thread."""

    def __init__(self, folder: Path, identity: Mapping[str, Any], budget: float) -> None:
        self._folder, self._budget = folder, budget
        self._trouble: str | None = None
        self._has_warned = False
        # Sets apart the records of rows that are encoded otherwise than the folder's first.
        self._encoding = ""
        # Nothing shows that a user's estimator is the same in another run, so it is fitted again.
        self._unrecorded: frozenset[str] = frozenset()
        described = {name: _as_json(value) for name, value in identity.items()}
        self._state = self._read_state() or {"identity": described, "remembered": {}, "looks": 0}
        self._identity = described
        # A digest of the rows that trials see is a better judge than one of the whole table.
        self._check_identity(excused=("data",) if "rows" in self._state["remembered"] else ())
        self._write_state()
        (folder / "trials").mkdir(exist_ok=True)
        for draft in (
            *folder.glob(f".run.json.*{DRAFT_SUFFIX}"),
            *folder.glob(f"trials/.*{DRAFT_SUFFIX}"),
        ):
            draft.unlink(missing_ok=True)

    @property
    def is_of_first_release(self) -> bool:
        return _UNPOOLED in self._state["identity"]

    def bind(self, dataset: Dataset) -> None:
        """From here on, recall only the trials that were fitted to just these encoded rows."""
        self._unrecorded = frozenset(dataset.estimators)
        digest, remembered = rows_digest(dataset), self._state["remembered"]
        if "rows" not in remembered and self._predicts_alike(dataset):
            self.remember("rows", digest)
        if remembered.get("rows") != digest:
            self._check_identity()
            self._encoding = digest
            if not self.trials():
                warn(
                    f'The trials in the checkpoint "{self._folder}" were fitted to other values, '
                    "levels or folds than this table gives, so they are run again."
                )

    def _predicts_alike(self, dataset: Dataset) -> bool:
        """For a folder that has no digest of its rows: one trial of each method is checked."""
        trials = {trial.candidate.method: trial for trial in reversed(self.trials())}
        if trials and self.is_of_first_release and dataset.fewest_sharing > 1:
            return False
        if self._state["identity"].get("data") != self._identity.get("data"):
            return False
        results = filter(None, map(self.recall, trials.values()))
        return all(is_reproduced(result, dataset) for result in results)

    def trials(self) -> list[Trial]:
        """The recorded trials, oldest first. Submitting one again gives its result."""
        paths = sorted(self._folder.glob("trials/*.zip"), key=lambda path: path.stat().st_mtime_ns)
        return [
            trial for path in paths if (trial := _read_trial(path)) and path == self._path(trial)
        ]

    def recall(self, trial: Trial) -> TrialResult | None:
        """The recorded result, unless it was cut short and there is now much more time."""
        match _read_record(self._path(trial)):
            case (TrialResult() as result, float(budget)) if result.trial.key == trial.key:
                is_stale = _is_cut_short(result) and self._budget > _WORTH_REPEATING * budget
                return None if is_stale else result
        return None

    def record(self, result: TrialResult, *, interrupted: bool = False) -> None:
        is_own = result.trial.candidate.method in self._unrecorded
        if is_own or result.timed_out or (interrupted and _is_cut_short(result)):
            return
        header = {"format": f"{_FORMAT} record", "trial": encode(result.trial)[0]}
        try:
            with atomic_write(self._path(result.trial)) as file:
                write_archive(file, header, (result, float(self._budget)), compress=False)
        except SurefitError as error:
            self._trouble = _reason(error)

    def remember(self, name: str, value: T) -> T:
        """The first JSON value that any run in this folder gave under `name`."""
        if name not in self._state["remembered"]:
            self._state["remembered"][name] = json.loads(json.dumps(value))
            self._update_state()
        first: T = self._state["remembered"][name]
        return first

    def count_look(self) -> int:
        """Note that the test rows are being scored. Gives the times so far, this one included."""
        self._state["looks"] += 1
        self._update_state()
        return int(self._state["looks"])

    def warn_of_trouble(self) -> None:
        """Called from the caller's thread, where a warning can be caught."""
        if self._trouble and not self._has_warned:
            self._has_warned = True
            warn(
                f'The checkpoint "{self._folder}" cannot be kept up to date: {self._trouble}. The '
                "run goes on and what was recorded is safe, but a resumed run would repeat some "
                "trials, and might not count this run's look at the test rows."
            )

    def _path(self, trial: Trial) -> Path:
        digest = hashlib.sha256((self._encoding + trial.key).encode()).hexdigest()[:24]
        return self._folder / "trials" / f"{trial.candidate.method}-{digest}.zip"

    def _read_state(self) -> dict[str, Any] | None:
        path = self._folder / "run.json"
        if not path.exists() and not any(self._folder.glob("trials/*.zip")):
            return None
        try:
            state: dict[str, Any] = json.loads(path.read_bytes())
        except (OSError, ValueError):
            state = {}
        match state:
            case {"identity": dict(), "remembered": dict(), "looks": int()}:
                return state
        raise SurefitError(
            f'"{self._folder}" cannot be resumed: its run.json is missing, damaged or not from '
            "surefit. Give another folder as the checkpoint."
        )

    def _check_identity(self, excused: tuple[str, ...] = ()) -> None:
        before, identity = self._state["identity"], self._identity
        # That release read some tables otherwise, so a digest of its own may not be met again.
        excused += (_UNPOOLED, "keep_rows", "data") if self.is_of_first_release else ()
        names = [name for name in {**identity, **before} if before.get(name) != identity.get(name)]
        names = [name for name in names if name not in excused]
        if not names:
            return
        then, now = (json.dumps(side.get(names[0])) for side in (before, identity))
        detail = f" ({names[0]} was {then}, and is now {now})" if len(then + now) < 60 else ""
        raise SurefitError(
            f'The checkpoint "{self._folder}" belongs to another run, which differs in '
            f"{quoted(names)}{detail}. Repeat that run's data and options to resume it, or give "
            "another folder."
        )

    def _write_state(self) -> None:
        with atomic_write(self._folder / "run.json") as file:
            file.write(json.dumps({"format": _FORMAT, **self._state}, indent=1).encode())

    def _update_state(self) -> None:
        try:
            self._write_state()
        except SurefitError as error:
            self._trouble = _reason(error)
            self.warn_of_trouble()


def _reason(error: SurefitError) -> str:
    return getattr(error.__cause__, "strerror", None) or str(error).rstrip(".")


def _is_cut_short(result: TrialResult) -> bool:
    return any(fold.cut_short for fold in result.folds)


def _as_json(value: Any) -> Any:
    """A form of an option's value that is equal from one run to the next."""
    if isinstance(value, Mapping):
        return {str(key): _as_json(member) for key, member in value.items()}
    if isinstance(value, tuple | list):
        return [_as_json(member) for member in value]
    tree, blobs = encode(value)
    digests = [hashlib.sha256(bytes(memoryview(blob))).hexdigest() for blob in blobs]  # type: ignore[arg-type]
    return [tree, digests] if blobs else tree


def _read_trial(path: Path) -> Trial | None:
    try:
        with path.open("rb") as file:
            trial = decode(Archive(file).manifest().get("trial"), [])
    except (OSError, DamagedError):
        return None
    return trial if isinstance(trial, Trial) else None


def _read_record(path: Path) -> Any:
    try:
        with path.open("rb") as file:
            archive = Archive(file)
            manifest = archive.manifest()
            register_parts()
            register_migrations()
            return decode(manifest.get("content"), archive.blobs(manifest))
    except (OSError, DamagedError):
        return None
