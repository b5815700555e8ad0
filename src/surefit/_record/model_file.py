"""The model file: a run in a zip, with a version. docs/model-file.md describes the format."""

import os
from collections.abc import Callable, Sequence
from functools import partial, singledispatch
from io import BytesIO
from typing import Any, BinaryIO

import numpy as np

from surefit import __version__
from surefit._migrations import register_migrations
from surefit._models.catalogue import register_parts
from surefit._record.run import Run
from surefit._record.several import SeveralRuns
from surefit._record.unsupervised import UnsupervisedRun
from surefit._schema.columns import TEXT_KINDS, Column, Rows
from surefit._storage.archive import MANIFEST, Archive, write_archive
from surefit._storage.codec import DamagedError, UnknownPartError, decode, require
from surefit._utils.errors import SurefitError
from surefit._utils.files import PathLike, atomic_write, check_writable

# An ordinary number or date, which no table of levels reaches if it is mistaken for a category.
_LARGE = 20_000.0
__all__ = ["FORMAT_VERSION", "check_writable", "read_model", "write_model"]
FORMAT = "surefit model"
FORMAT_VERSION = 2
# A zip's first member has its name this far in.
_NAME_OFFSET = 30


@singledispatch
def probe(content: object) -> None:
    """Raise a `DamagedError` unless it can predict. Each kind that a file may hold registers here.

    Each stored part checks itself. Whether they fit each other shows when a few rows go through.
    """
    raise DamagedError("it holds no model")


@probe.register
def _probe_several(several: SeveralRuns) -> None:
    for run in several.runs:
        probe(run)


@probe.register
def _probe_run(run: Run) -> None:
    # Embedders need pretrained models, and loading must neither fetch nor wait for one.
    if not run.embedders:
        _try(run.columns, partial(_predict, run))


@probe.register
def _probe_unsupervised(run: UnsupervisedRun) -> None:
    _try(run.table.columns, run.outputs)


def _try(columns: Sequence[Column], predict: Callable[[Rows], object]) -> None:
    try:
        with np.errstate(all="ignore"):
            # An array with a stray axis can broadcast against one number of rows, but not two.
            rows = _rows(columns)
            predict(rows)
            predict(rows.take(slice(1)))
    except (DamagedError, MemoryError):
        raise
    except (ImportError, OSError, SurefitError):
        # A library that this machine lacks bars predicting, but not reading the results.
        return
    except Exception as error:
        raise DamagedError("its parts do not fit together") from error


def _rows(columns: Sequence[Column]) -> Rows:
    """Two rows, with the first and the last level of each category."""
    values = np.zeros((2, len(columns)))
    values[1] = [len(column.levels) - 1 if column.levels else _LARGE for column in columns]
    texts = {}
    for position, column in enumerate(columns):
        if column.kind in TEXT_KINDS:
            texts[column.name] = np.array(["some text", None], dtype=object)
        if column.kind in TEXT_KINDS or (column.kind == "category" and not column.levels):
            values[:, position] = np.nan
    return Rows(values, texts)


def _predict(run: Run, rows: Rows) -> None:
    if run.framing.exposure:
        rows.values[:, -1] = 1
    outputs = run.outputs(rows)
    classes = len(run.target.classes)
    require(outputs.shape == (len(rows), max(1, classes)), "its outputs do not fit its target")
    require(run.baseline_outputs.shape == outputs[0].shape, "its baseline does not fit its target")
    if run.decision:
        require(run.decision.decide(outputs).max() < classes, "its decision names no class")
    if run.quantiles:
        run.quantiles.predict(rows, outputs)
    if run.spread:
        run.spread.widths(rows, outputs)
    if run.novelty:
        run.novelty.oddness.score(rows)


def write_model(content: object, path: PathLike) -> None:
    header = {"format": FORMAT, "format_version": FORMAT_VERSION, "surefit_version": __version__}
    with atomic_write(path) as file:
        write_archive(file, header, content, compress=True)


def read_model(path: PathLike) -> Any:
    if not isinstance(path, str | os.PathLike):
        raise SurefitError(f"Give the path of a model file, not a {type(path).__name__}.")
    try:
        with open(os.path.expanduser(path), "rb") as file:
            return _read(file if file.seekable() else BytesIO(file.read()), path)
    except FileNotFoundError:
        raise SurefitError(f'There is no model file "{path}". Check the path.') from None
    except OSError as error:
        raise SurefitError(f'Cannot read the model file "{path}": {error.strerror}.') from None
    except MemoryError:
        raise SurefitError(f'The model in "{path}" needs more memory than is free.') from None
    except DamagedError as error:
        raise SurefitError(
            f'The model file "{path}" is damaged: {error}. It has been cut short or altered since '
            "it was saved. Copy it again from its source, or fit the model again."
        ) from error


def _read(file: BinaryIO, path: PathLike) -> Any:
    archive = _open(file, path)
    manifest = archive.manifest()
    if "content" not in manifest and manifest.get("format") != FORMAT:
        raise _not_a_model(path)
    version = manifest.get("format_version")
    writer = f"surefit {str(manifest.get('surefit_version'))[:20]}"
    if isinstance(version, int) and version > FORMAT_VERSION:
        raise SurefitError(
            f'The model file "{path}" is in a newer format (version {version}, from {writer}) than '
            f"surefit {__version__} can read (up to version {FORMAT_VERSION}). Upgrade surefit."
        )
    blobs = archive.blobs(manifest)
    if manifest.get("format") != FORMAT:
        raise _not_a_model(path)
    require(type(version) is int and version >= 1, "it has no format version")
    register_parts()
    if version != FORMAT_VERSION:
        register_migrations()
    try:
        content = decode(manifest.get("content"), blobs)
    except UnknownPartError as error:
        raise SurefitError(
            f'The model file "{path}", from {writer}, holds {error}, which surefit {__version__} '
            "does not know. Upgrade surefit."
        ) from None
    probe(content)
    return content


def _open(file: BinaryIO, path: PathLike) -> Archive:
    start = file.read(_NAME_OFFSET + len(MANIFEST))
    if not start:
        raise DamagedError("it is empty")
    if not b"PK\x03\x04".startswith(start[:4]):
        raise _not_a_model(path)
    archive = Archive(file)
    if MANIFEST not in archive and not start.endswith(MANIFEST.encode()):
        raise _not_a_model(path)
    return archive


def _not_a_model(path: PathLike) -> SurefitError:
    return SurefitError(
        f'"{path}" is not a surefit model file. Give a file that "surefit fit" or Model.save wrote.'
    )
