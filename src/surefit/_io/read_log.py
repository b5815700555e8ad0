"""What reading has to tell: counts of what it dropped or blanked, and guesses it had to make."""

from collections import Counter, defaultdict
from collections.abc import Mapping

from surefit._finding import Finding
from surefit._utils.arrays import Ints
from surefit._utils.errors import quoted, warn
from surefit._utils.formatting import counted


def excerpt(text: object, most: int = 40) -> str:
    line = " ".join(str(text).split())
    line = "".join(c if c.isprintable() else "?" for c in line[: most + 1])
    return line if len(line) <= most else line[: most - 3] + "..."


_ROW_MESSAGES = {
    "empty": "left out {rows} with nothing in any cell.",
    "header": "left out {rows} that repeated the header.",
    "comment": 'left out {rows} of comment, such as "{first}".',
    "subtotal": 'left out {rows} of subtotals, such as "{first}". Set `skip_footer` to 0 if they '
    "are data.",
    "short": "{rows} had too few cells, first on line {first}. The absent cells are missing.",
}
_CELL_MESSAGES = {
    "non_numbers": '"{column}" holds numbers, but {values} could not be read as one and became '
    "missing: {examples}. Correct the data, or give the column another type with `types`.",
    "non_dates": '"{column}" holds dates, but {values} could not be read as one and became '
    "missing: {examples}. Correct the data, or set `date_format` or `day_first`.",
    "infinite_values": '"{column}" has {values} that a model cannot use, being infinite: '
    "{examples}. It takes each as the largest or smallest finite value of the column.",
    "unseen_levels": '"{column}" has {values} not seen in training: {examples}.',
}
_MOST_EXAMPLES = 3
_MOST_WARNINGS_OF_A_KIND = 5


class ReadLog:
    """Adds up over the chunks of one table, so that each thing is said once, with its count."""

    def __init__(self, name: str) -> None:
        self.name = name
        # Where the rows stand in the file, if they are a sample of it.
        self.positions: Ints | None = None
        self._remarks: dict[str, None] = {}
        self._notes: dict[tuple[str, str | None], Finding] = {}
        self._rows: dict[str, tuple[int, object]] = {}
        self._cells: Counter[tuple[str, str]] = Counter()
        self._examples: defaultdict[tuple[str, str], list[str]] = defaultdict(list)
        self._spelt: Counter[str] = Counter()
        self._spelt_in: dict[str, None] = {}

    def remark(self, message: str) -> None:
        """Warn of something that leaves the table as a clean file would have given it."""
        self._remarks[message] = None

    def note(self, kind: str, column: str | None, message: str) -> None:
        self._notes.setdefault((kind, column), Finding(kind, column, message))

    def rows(self, kind: str, count: int, first: object = "") -> None:
        if count:
            before, first = self._rows.get(kind, (0, first))
            self._rows[kind] = (before + count, first)

    def cells(self, kind: str, column: str, count: int, examples: Mapping[int, object]) -> None:
        """Count values of one column. `examples` are by row position."""
        self._cells[kind, column] += count
        shown = self._examples[kind, column]
        for row, value in list(examples.items())[: _MOST_EXAMPLES - len(shown)]:
            position = row if self.positions is None else self.positions[row]
            shown.append(f'"{excerpt(value)}" in row {position + 1:,}')

    def spelt_missing(self, column: str, counts: Mapping[str, int]) -> None:
        if counts:
            self._spelt.update(counts)
            self._spelt_in[column] = None

    def is_silent(self) -> bool:
        return not (self._remarks or self._notes or self._rows or self._cells or self._spelt)

    def report(self) -> tuple[Finding, ...]:
        """Give the warnings, and return those worth keeping."""
        messages = list(self._remarks)
        for kind, (count, first) in self._rows.items():
            messages.append(_ROW_MESSAGES[kind].format(rows=counted(count, "row"), first=first))
        if self._spelt:
            messages.append(
                f"read {counted(self._spelt.total(), 'cell')} as missing ({quoted(self._spelt, 4)} "
                f"in {quoted(self._spelt_in, 3)}). Set `missing` if that is wrong."
            )
        notes = (*self._notes.values(), *self._cell_notes())
        for message in messages + self._abridged(notes):
            warn(f"{self.name}: {message}")
        return notes

    def _cell_notes(self) -> list[Finding]:
        notes = []
        for (kind, column), count in self._cells.items():
            examples = ", ".join(self._examples[kind, column])
            values = counted(count, "value")
            message = _CELL_MESSAGES[kind].format(column=column, values=values, examples=examples)
            notes.append(Finding(kind, column, message))
        return notes

    def _abridged(self, notes: tuple[Finding, ...]) -> list[str]:
        messages = []
        for kind in dict.fromkeys(note.kind for note in notes):
            alike = [note for note in notes if note.kind == kind]
            messages += [note.message for note in alike[:_MOST_WARNINGS_OF_A_KIND]]
            if rest := [note.column or "" for note in alike[_MOST_WARNINGS_OF_A_KIND:]]:
                count = sum(self._cells[kind, column] for column in rest)
                values = f" ({counted(count, 'value')})" if count else ""
                messages[-1] += f" Likewise {quoted(rest)}{values}."
        return messages
