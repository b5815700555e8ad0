"""Column names: making them usable, and matching them despite case and spacing."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence

from surefit._io.read_log import ReadLog
from surefit._options import fields
from surefit._utils.errors import SurefitError, did_you_mean, quoted

_PLAIN_PUNCTUATION = str.maketrans("‘’“”‐–—−", "''\"\"----", "\ufeff\u200b")


def fold(text: str) -> str:
    """What is left of a text without its case, spacing and typography."""
    if not text.isascii():
        text = unicodedata.normalize("NFKC", text).translate(_PLAIN_PUNCTUATION)
    text = "".join(text.casefold().split())
    # One file's quotes, or a spreadsheet's mark of text, may be part of another's cells.
    return text.strip("'") if text.startswith("'") else text


def fold_name(name: str) -> str:
    """As `fold`; in a name, underscores are spacing too."""
    return fold(name).replace("_", "")


def clean_name(name: object) -> str:
    text = "" if name is None else str(name)
    if not text.isascii():
        text = unicodedata.normalize("NFC", text.encode(errors="replace").decode())
    text = " ".join(text.replace("\ufeff", "").split())
    # polars takes such a name for a pattern, even in the methods of a single column.
    return f"{text}_" if text.startswith("^") and text.endswith("$") else text


def numbered(position: int) -> str:
    """The name of a column that came without one."""
    return f"column_{position + 1}"


def is_numbered(name: str) -> bool:
    return re.fullmatch(r"column_\d+", name) is not None


def unique_names(given: Iterable[object], read_log: ReadLog | None = None) -> list[str]:
    """Clean names. A blank one is numbered, and a second "a" becomes "a_2"."""
    names = [clean_name(name) or numbered(i) for i, name in enumerate(given)]
    taken = set(names)
    uses: dict[str, int] = {}
    for i, name in enumerate(names):
        if name in uses:
            while names[i] in taken:
                uses[name] += 1
                names[i] = f"{name}_{uses[name]}"
            taken.add(names[i])
            if read_log:
                message = f'"{name}" names more than one column, so the next is "{names[i]}".'
                read_log.note("repeated_name", name, message)
        uses.setdefault(name, 1)
    return names


def match_names(wanted: Iterable[str], available: Iterable[str]) -> dict[str, str]:
    """The available name for each wanted one that has exactly one."""
    wanted, spare = dict.fromkeys(wanted), dict.fromkeys(available)
    found = {name: name for name in wanted if name in spare}
    for key in (clean_name, fold, fold_name):
        if len(found) == len(wanted):
            break
        offers = _grouped(spare.keys() - found.values(), key)
        for folded, askers in _grouped(wanted.keys() - found.keys(), key).items():
            if len(askers) == len(offers[folded]) == 1:
                found[askers[0]] = offers[folded][0]
    return found


def _grouped(names: Iterable[str], key: Callable[[str], str]) -> defaultdict[str, list[str]]:
    groups = defaultdict(list)
    for name in names:
        groups[key(name)].append(name)
    return groups


def find_column(name: object, available: Sequence[str], purpose: str) -> str:
    """The column that the user means by `name`. `purpose` is for the error: "the target".

    >>> find_column("sale price", ["Area", "Sale_Price"], "the target")
    'Sale_Price'
    """
    text = str(name)
    if found := match_names([text], available):
        return found[text]
    if alike := [other for other in available if fold_name(other) == fold_name(text)]:
        raise SurefitError(f'"{text}" ({purpose}) could be {quoted(alike)}. Give the exact name.')
    raise SurefitError(f'There is no column "{text}" ({purpose}). {name_hint(text, available)}')


def ignored_columns(given: Sequence[str], available: Sequence[str]) -> list[str]:
    """A flag's text is a list of names, unless a column has just that name, commas and all."""
    listed = fields.names(given[0]) if len(given) == 1 and given[0] not in available else given
    return [find_column(name, available, "ignore") for name in listed]


def name_hint(name: str, available: Sequence[str]) -> str:
    if available and all(map(is_numbered, available)):
        return (
            f'No header was found, so the columns are named "{available[0]}" to '
            f'"{available[-1]}". If the first row does hold names, set `header`.'
        )
    hint = did_you_mean(name, available)
    if len(available) == 1 and name in available[0]:
        return f"{hint} Only one column was found: if there are more, set `delimiter`."
    return hint
