"""Writing a file so that a crash or a full disk leaves the previous one whole."""

import errno
import os
import stat
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from surefit._utils.errors import SurefitError

PathLike = str | os.PathLike[str]
DRAFT_SUFFIX = ".partial"

_OWN_DESCRIPTORS = "/proc/self/fd"


def check_writable(path: PathLike) -> None:
    """Raise now the error that writing to `path` would raise after the work is done."""
    target = _target(path)
    if not _is_stream(target):
        with _explained(path):
            _Draft(target.resolve()).discard()


def check_outputs(outputs: Iterable[str | None], inputs: Iterable[object]) -> None:
    """Each output can be written, and is neither an input nor another output."""
    taken = {_identity(source) for source in inputs if isinstance(source, str)}
    for path in filter(None, outputs):
        check_writable(path)
        if _identity(path) in taken and not _is_stream(_target(path)):
            raise SurefitError(
                f'Writing "{path}" would overwrite a file that this command uses. Name another.'
            )
        taken.add(_identity(path))


def _identity(path: str) -> object:
    """Equal for two names of one file, through links and on disks that ignore case."""
    target = os.path.realpath(os.path.expanduser(path))
    try:
        status = os.stat(target)
    except OSError:
        return target
    return status.st_dev, status.st_ino


@contextmanager
def atomic_write(path: PathLike) -> Iterator[BinaryIO]:
    """A binary file that takes the place of `path` once the block ends without an error."""
    target = _target(path)
    with _explained(path):
        if _is_stream(target):
            with target.open("wb") as stream:
                yield stream
            return
        draft = _Draft(target.resolve())
        try:
            yield draft.file
            draft.publish()
        finally:
            draft.discard()


class _Draft:
    """A file beside its target. On Linux it has no name until it is whole, so none is left over."""

    def __init__(self, target: Path) -> None:
        self._target = target
        self._name = target.with_name(f".{target.name[:40]}.{os.urandom(6).hex()}{DRAFT_SUFFIX}")
        nameless = _open_nameless(target.parent)
        self._is_nameless = nameless is not None
        flags = os.O_RDWR | os.O_CREAT | os.O_EXCL | getattr(os, "O_BINARY", 0)
        self._descriptor = os.open(self._name, flags, 0o666) if nameless is None else nameless
        # A second descriptor, because some writers close the file that they are given.
        self.file = os.fdopen(os.dup(self._descriptor), "wb")

    def publish(self) -> None:
        self.file.close()
        os.fsync(self._descriptor)
        if self._is_nameless:
            self._give_name()
        self._close()
        with suppress(OSError):
            self._name.chmod(stat.S_IMODE(self._target.stat().st_mode))
        self._name.replace(self._target)

    def discard(self) -> None:
        with suppress(OSError):
            self.file.close()
        self._close()
        self._name.unlink(missing_ok=True)

    def _close(self) -> None:
        descriptor, self._descriptor = self._descriptor, -1
        if descriptor >= 0:
            os.close(descriptor)

    def _give_name(self) -> None:
        source = f"{_OWN_DESCRIPTORS}/{self._descriptor}"
        try:
            # Naming a folder descriptor, unused for an absolute path, makes Python follow the link.
            os.link(source, self._name, src_dir_fd=self._descriptor)
        except OSError:
            import shutil

            shutil.copyfile(source, self._name)


def _open_nameless(folder: Path) -> int | None:
    if hasattr(os, "O_TMPFILE") and os.path.isdir(_OWN_DESCRIPTORS):
        with suppress(OSError):
            return os.open(folder, os.O_TMPFILE | os.O_RDWR, 0o666)
    return None


def _target(path: PathLike) -> Path:
    if not isinstance(path, str | os.PathLike):
        raise SurefitError(f"Give the path of a file to write, not a {type(path).__name__}.")
    target = Path(os.path.expanduser(path))
    with _explained(path):
        # From Python 3.14 the tests below hide every error, such as a name that is too long.
        with suppress(FileNotFoundError, NotADirectoryError):
            target.stat()
        if target.is_dir() or os.fspath(path).endswith(("/", os.sep)):
            problem = "it is a folder. Give the name of a file inside it"
        elif not target.parent.is_dir():
            problem = f'the folder "{target.parent}" does not exist. Create it, or choose another'
        elif target.exists() and not os.access(target, os.W_OK):
            problem = "the file is read-only. Change its permissions, or choose another name"
        else:
            return target
    raise SurefitError(f'Cannot write "{path}": {problem}.')


def _is_stream(target: Path) -> bool:
    """Whether it is a pipe or a device, which must be written to and never replaced."""
    return target.exists() and not target.is_file()


@contextmanager
def _explained(path: PathLike) -> Iterator[None]:
    try:
        yield
    except BrokenPipeError:
        raise
    except OSError as error:
        no_room = error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
        remedy = "Free some space, or choose another place" if no_room else "Choose another place"
        raise SurefitError(
            f'Cannot write "{path}": {error.strerror or error}. {remedy}. '
            "Any earlier file of that name is unchanged."
        ) from error
