"""Counts and tables as plain text."""

from collections.abc import Sequence


def counted(count: int, noun: str, plural: str = "") -> str:
    return f"{count:,} {noun if count == 1 else plural or noun + 's'}"


def text_table(rows: Sequence[Sequence[str]], left: int | None = None, widest: int = 200) -> str:
    """Aligned columns: the first `left` to the left, or all of them. Cells appear as typed.

    A cell beyond `widest` overflows its own line, and leaves the other lines as they are.
    """
    cells = [[" ".join(cell.splitlines()) for cell in row] for row in rows]
    widths = [min(widest, max(map(len, column))) for column in zip(*cells, strict=True)]
    return "\n".join(
        "  ".join(
            cell.ljust(width) if left is None or position < left else cell.rjust(width)
            for position, (cell, width) in enumerate(zip(row, widths, strict=True))
        ).rstrip()
        for row in cells
    )
