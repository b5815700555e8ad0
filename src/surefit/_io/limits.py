"""Sizes far above real use, at which reading stops with a message."""

from surefit._utils.errors import SurefitError

MOST_COLUMNS = 100_000
MOST_CLASSES = 1_000
LONGEST_CELL = 1_000_000
LONGEST_LINE = 32 * 2**20
MOST_SHEET_CELLS = 100_000_000
# A format that must be unpacked whole, such as a workbook.
MOST_UNPACKED = 4 * 2**30
# Real tables shrink 3 to 100 times. The ratio is not checked on small results.
MOST_PACKING_RATIO = 500
ALWAYS_UNPACKED = 64 * 2**20


def check_width(columns: int, name: str) -> None:
    if columns > MOST_COLUMNS:
        raise SurefitError(
            f"{name} has more than {MOST_COLUMNS:,} columns, which is the limit. "
            "Check that each row is on a line of its own, or keep fewer columns."
        )


def check_cell(characters: int, column: str, name: str) -> None:
    if characters > LONGEST_CELL:
        raise SurefitError(
            f'{name}: a cell of "{column}" has {characters:,} characters; the limit is '
            f"{LONGEST_CELL:,}. Look for a quote that is never closed, or shorten the cell."
        )


def check_unpacked(unpacked: int, packed: int, name: str) -> None:
    if unpacked > max(ALWAYS_UNPACKED, packed * MOST_PACKING_RATIO):
        raise SurefitError(
            f"{name} unpacks to more than {MOST_PACKING_RATIO} times its size, which is the "
            "limit. If it is a real table, unpack it yourself and give the result."
        )
