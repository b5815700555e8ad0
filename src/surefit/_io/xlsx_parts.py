"""What the workbook reader does not tell of an .xlsx file: its extent, formulas and formats."""

import re
import zipfile
import zlib
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import PurePosixPath
from xml.etree import ElementTree

from surefit._io import limits
from surefit._io.containers import check_fits, damaged, open_zip
from surefit._utils.errors import SurefitError

_CELL = rb'<(?:\w+:)?c r="([A-Z]{1,3})([0-9]{1,8})"'
_WITH_VALUE = re.compile(_CELL + rb"[^>]{0,80}(?<!/)>")
_FORMULA = re.compile(
    _CELL + rb"([^>]{0,80})><(?:\w+:)?f\b[^>]*?(?:/>|>[^<]*</[^>]*>)(<(?:\w+:)?v\b[^>]*>([^<]*))?"
)
_BUILT_IN_PERCENTS = {"9", "10"}


@dataclass(frozen=True)
class SheetXml:
    """`is_stale` is true where the file's writer left it to a spreadsheet to compute formulas."""

    xml: bytes = b""
    percent_styles: tuple[int, ...] = ()
    is_stale: bool = False

    def errors(self) -> int:
        return self.xml.count(b' t="e"')

    def percent_columns(self, start: int) -> set[int]:
        if not self.percent_styles:
            return set()
        styles = "|".join(map(str, self.percent_styles)).encode()
        cells = re.findall(_CELL + rb'[^>]{0,40} s="(?:%b)"[^>]{0,40}(?<!/)>' % styles, self.xml)
        return set(map(_position, {letters for letters, row in cells if int(row) > start}))

    def check_formulas(self, matters: Callable[[int], bool], name: str) -> None:
        """Refuse formulas in rows that matter, if they were never computed. Some writers put 0."""
        found = _FORMULA.findall(self.xml) if re.search(rb"[<:]f[ >]", self.xml) else []
        is_blank = self.is_stale and all(value in (b"", b"0") for *_, value in found)
        for letters, row, attributes, element, value in found:
            is_text = element and b't="str"' in attributes
            if matters(int(row) - 1) and (is_blank or not (value or is_text)):
                raise SurefitError(
                    f"{name} was saved without the values of its formulas, such as the one in "
                    f"{(letters + row).decode()}. Open it in a spreadsheet, and save it again."
                )


def survey_sheets(data: bytes, name: str) -> dict[str, SheetXml]:
    """Each sheet of an .xlsx file by its name. Refuses a workbook that would exhaust memory."""
    if not data.startswith(b"PK"):
        return {}
    with open_zip(data, name) as archive:
        unpacked = sum(entry.file_size for entry in archive.infolist())
        limits.check_unpacked(unpacked, len(data), name)
        check_fits(unpacked, name)
        try:
            sheets = _sheets(archive) if "xl/workbook.xml" in archive.namelist() else {}
        except (
            zipfile.BadZipFile,
            zlib.error,
            EOFError,
            RuntimeError,
            SyntaxError,
            KeyError,
        ) as error:
            raise damaged(name, error) from None
    for sheet in sheets.values():
        _check_extent(sheet.xml, name)
    return sheets


def _sheets(archive: zipfile.ZipFile) -> dict[str, SheetXml]:
    parts = {part.lower(): part for part in archive.namelist()}

    def elements(part: str, path: str) -> list[dict[str, str]]:
        root = ElementTree.fromstring(archive.read(parts[part]) if part in parts else "<none/>")
        found = root.findall(path)
        return [{key.rpartition("}")[2]: value for key, value in each.items()} for each in found]

    formats = elements("xl/styles.xml", "{*}numFmts/*")
    percents = _BUILT_IN_PERCENTS | {
        each["numFmtId"]
        for each in formats
        if "%" in re.sub(r'"[^"]*"|\\.', "", each["formatCode"])
    }
    styles = elements("xl/styles.xml", "{*}cellXfs/*")
    shown = tuple(i for i, style in enumerate(styles) if style.get("numFmtId") in percents)
    is_stale = any("fullCalcOnLoad" in each for each in elements("xl/workbook.xml", "{*}calcPr"))
    links = {each["Id"]: each["Target"] for each in elements("xl/_rels/workbook.xml.rels", "*")}
    paths = {
        sheet["name"]: str(PurePosixPath("/xl", links.get(sheet["id"], "")))[1:].lower()
        for sheet in elements("xl/workbook.xml", "{*}sheets/*")
    }
    return {
        name: SheetXml(archive.read(parts[path]), shown, is_stale)
        for name, path in paths.items()
        if path in parts
    }


def _position(letters: bytes) -> int:
    return sum((letter - 64) * 26**i for i, letter in enumerate(reversed(letters))) - 1


def _check_extent(xml: bytes, name: str) -> None:
    # The reader lays out the whole rectangle, so one stray cell far away can take gigabytes.
    rows, letters = 0, {b"A"}
    for start in range(0, len(xml), 2**22):
        if cells := _WITH_VALUE.findall(xml, start, start + 2**22 + 200):
            letters.update(column for column, _ in cells)
            rows = max(rows, int(cells[-1][1]))
    last = max(letters, key=_position)
    if rows * (_position(last) + 1) > limits.MOST_SHEET_CELLS:
        raise SurefitError(
            f"{name} has a sheet that reaches column {last.decode()} and row {rows:,}; the limit "
            f"is {limits.MOST_SHEET_CELLS:,} cells. Delete stray cells, or save the table as CSV."
        )
