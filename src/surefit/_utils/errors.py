"""The errors and warnings that a user can cause, and the phrases they share."""

import difflib
import inspect
import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from surefit._utils.formatting import visible

_GO_BETWEENS = ("surefit", "contextlib", "functools")
_COLLECTED: ContextVar[list[str] | None] = ContextVar("warnings", default=None)


class SurefitError(ValueError):
    """Base of every error that a user can cause. The message names the cause and the remedy.

    Examples
    --------
    >>> import surefit
    >>> try:
    ...     surefit.load("absent.surefit")
    ... except surefit.SurefitError as error:
    ...     print("absent.surefit" in str(error))
    True
    """

    def __str__(self) -> str:
        return visible(super().__str__())


class SurefitWarning(UserWarning):
    """Base of every warning that surefit gives.

    Examples
    --------
    >>> import warnings, surefit
    >>> with warnings.catch_warnings():
    ...     warnings.simplefilter("ignore", surefit.SurefitWarning)
    """

    def __str__(self) -> str:
        return visible(super().__str__())


def warn(message: str, category: type[Warning] = SurefitWarning) -> None:
    """The warning names the line that called surefit, however deep its cause lies."""
    if (collected := _COLLECTED.get()) is not None:
        collected.append(message)
        return
    frame, level = inspect.currentframe(), 1
    while frame and frame.f_globals.get("__name__", "").partition(".")[0] in _GO_BETWEENS:
        frame, level = frame.f_back, level + 1
    warnings.warn(message, category, stacklevel=level)


@contextmanager
def collected_warnings() -> Iterator[list[str]]:
    """Gathers the warnings of this thread alone, which `warnings.catch_warnings` cannot."""
    messages: list[str] = []
    token = _COLLECTED.set(messages)
    try:
        yield messages
    finally:
        _COLLECTED.reset(token)


def quoted(names: Iterable[object], most: int = 8) -> str:
    """The first few names in quotes, with a count of the rest."""
    shown = [f'"{name}"' for name in names]
    rest = f" and {len(shown) - most:,} more" if len(shown) > most else ""
    return ", ".join(shown[:most]) + rest


def did_you_mean(word: object, choices: Iterable[object]) -> str:
    """A sentence that offers the nearest choice or, where none is near, lists the choices."""
    names = [str(choice) for choice in choices]
    by_folded = {name.casefold(): name for name in names}
    near = difflib.get_close_matches(str(word).casefold(), by_folded, n=1)
    if near:
        return f'Did you mean "{by_folded[near[0]]}"?'
    return f"Choose from {quoted(names, most=12)}."


def install_hint(extra: str) -> str:
    """The sentence that tells how to get an optional part."""
    return f'Install the "{extra}" extra: in a clone of surefit, run pip install ".[{extra}]"'
