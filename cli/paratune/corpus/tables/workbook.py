"""Reads Excel workbooks within limits, and writes sheets that are easy to fill in."""

import re
import textwrap
import unicodedata
import zipfile
from collections.abc import Sequence
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import IO, Any, Literal, NamedTuple

from paratune.corpus.lines import open_seekable
from paratune.errors import InputError
from paratune.limits import (
    SHEET_CELLS,
    SHEET_CHARACTERS,
    XLSX_BYTES,
    XLSX_ELEMENTS,
    XLSX_ROWS,
    XLSX_STYLE_ELEMENTS,
)
from paratune.storage.location import File

SUFFIXES = (".xlsx", ".xlsm")
_LINE_POINTS, _MOST_POINTS = 16, 409  # Excel has no higher row.
# A workbook reads _x000D_ as one character, unless its first underscore is itself escaped.
_ESCAPE_START = re.compile("_(?=x[0-9A-Fa-f]{4}_)")


class SheetColumn(NamedTuple):
    name: str
    width: int  # It counts characters.
    choices: Sequence[str] = ()  # XLSX offers these as a list.
    direction: Literal["ltr", "rtl"] = "ltr"


def read_workbook(file: File) -> dict[str, list[list[str]]]:
    """Returns each sheet's rows as text, without the empty cells and rows at their ends."""
    with open_seekable(file, XLSX_BYTES) as binary:
        try:
            _check_size(file, binary)
            return _cells(file, _worksheets(binary))
        except InputError:
            raise
        except Exception as error:  # Damage shows as any of a dozen exceptions, from zlib's on.
            cause = str(error) or type(error).__name__
            raise InputError(f"{file} cannot be read as XLSX: {cause}. Save it again.") from error


def saved_time(file: File) -> datetime | None:
    """Returns when a workbook says that it was last saved. Some programs do not record it."""
    from openpyxl.xml.constants import ARC_CORE, DCTERMS_NS
    from openpyxl.xml.functions import fromstring

    # openpyxl's own properties would give the present time in place of a missing one.
    with open_seekable(file, XLSX_BYTES) as binary, suppress(KeyError, ValueError):
        properties = fromstring(zipfile.ZipFile(binary).read(ARC_CORE))
        saved = datetime.fromisoformat(properties.findtext(f"{{{DCTERMS_NS}}}modified", ""))
        return saved.replace(tzinfo=saved.tzinfo or UTC)
    return None


def _worksheets(binary: IO[bytes]) -> Any:
    from openpyxl.cell.text import Text
    from openpyxl.reader.excel import ExcelReader
    from openpyxl.xml.constants import SHARED_STRINGS, SHEET_MAIN_NS
    from openpyxl.xml.functions import iterparse

    reader = ExcelReader(binary, read_only=True, data_only=True, keep_links=False)

    def read_strings() -> None:
        """With load_workbook, a text's literal _x000D_ would come back as a line break."""
        if part := reader.package.find(SHARED_STRINGS):
            with reader.archive.open(part.PartName[1:]) as strings:
                for _, node in iterparse(strings):
                    if node.tag == f"{{{SHEET_MAIN_NS}}}si":
                        reader.shared_strings.append(Text.from_tree(node).content)
                        node.clear()

    reader.read_strings = read_strings
    reader.read()
    return reader.wb.worksheets


def _check_size(file: File, binary: IO[bytes]) -> None:
    """Counts the XML elements before any is parsed, since time and memory grow with them."""
    archive = zipfile.ZipFile(binary)
    if sum(member.file_size for member in archive.infolist()) > XLSX_BYTES:
        raise InputError(f"{file} unpacks to over {XLSX_BYTES:,} bytes. Save it as CSV.")
    cells = styles = 0
    for name in (name for name in archive.namelist() if "/media/" not in name):
        with archive.open(name) as member:
            while block := member.read(1 << 20):
                elements = block.count(b"<") - block.count(b"</")
                cells += elements * ("worksheets/" in name or "sharedstrings" in name.lower())
                styles += elements * name.endswith("styles.xml")
    if cells > XLSX_ELEMENTS:
        raise InputError(
            f"{file} has too many cells, counting empty ones that have a format: over "
            f"{XLSX_ELEMENTS:,} XML elements. Delete unused rows and columns, or save it as CSV."
        )
    if styles > XLSX_STYLE_ELEMENTS:
        raise InputError(f"{file} has over {XLSX_STYLE_ELEMENTS:,} styles. Save it as CSV.")


def _cells(file: File, sheets: Sequence[Any]) -> dict[str, list[list[str]]]:
    from openpyxl.utils.escape import unescape

    found: dict[str, list[list[str]]] = {}
    rows = cells = characters = 0
    for sheet in sheets:
        sheet.reset_dimensions()  # Some programs record them wrongly.
        own = found[sheet.title] = []
        for row in sheet.iter_rows(values_only=True):
            own.append(trimmed(["" if cell is None else unescape(str(cell)) for cell in row]))
            rows, cells = rows + 1, cells + len(row)
            characters += sum(map(len, own[-1]))
            if rows > XLSX_ROWS or cells > SHEET_CELLS or characters > SHEET_CHARACTERS:
                raise InputError(
                    f"{file} has over {XLSX_ROWS:,} rows, {SHEET_CELLS:,} cells or "
                    f"{SHEET_CHARACTERS:,} characters in all its sheets. "
                    "Delete unused rows and columns, or save it as CSV."
                )
        while own and not own[-1]:
            own.pop()
    return found


def trimmed(row: Sequence[str]) -> list[str]:
    """Returns the cells without their outer spaces, and without the empty ones at the end."""
    cells = [cell.strip() for cell in row]
    while cells and not cells[-1]:
        cells.pop()
    return cells


def write_workbook(
    path: Path, grid: list[list[str]], header_row: int, columns: Sequence[SheetColumn]
) -> None:
    from openpyxl import Workbook
    from openpyxl.styles import Alignment, Font, PatternFill
    from openpyxl.utils import get_column_letter
    from openpyxl.worksheet.datavalidation import DataValidation
    from openpyxl.worksheet.dimensions import RowDimension

    # A row whose height is not marked as chosen still grows with what is typed into it.
    growing_row = type("GrowingRow", (RowDimension,), {"customHeight": False})
    book = Workbook()
    sheet, wrapped = book.active, Alignment(wrap_text=True, vertical="top")
    # Without a reading order, a sentence that starts with a Latin name runs from left to right.
    mirrored = Alignment(wrap_text=True, vertical="top", horizontal="right", readingOrder=2)
    for number, row in enumerate(grid, 1):
        for position, text in enumerate(row, 1):
            cell = sheet.cell(number, position, _ESCAPE_START.sub("_x005F_", text) or None)
            # Every cell is text, so that nothing in it or typed into it becomes a formula or date.
            cell.data_type, cell.number_format, cell.alignment = "s", "@", wrapped
            if number >= header_row and columns[position - 1].direction == "rtl":
                cell.alignment = mirrored
        if number < header_row and row:
            sheet.merge_cells(None, number, 1, number, len(columns))
            sheet.row_dimensions[number].height = _height(row[0], sum(c.width for c in columns))
        elif number > header_row:
            # LibreOffice does not fit the rows on opening, and would show only their first line.
            height = max(map(_height, row, (column.width for column in columns)))
            sheet.row_dimensions[number] = growing_row(sheet, number, ht=height)
    for position, column in enumerate(columns, 1):
        letter, title = get_column_letter(position), sheet.cell(header_row, position)
        sheet.column_dimensions[letter].width = column.width
        title.font = Font(title.font.name, title.font.size, bold=True)
        title.fill = PatternFill("solid", fgColor="DDE6F2")
        if column.choices and len(grid) > header_row:
            choices = DataValidation("list", f'"{",".join(column.choices)}"', allow_blank=True)
            choices.showErrorMessage = True
            choices.add(f"{letter}{header_row + 1}:{letter}{len(grid)}")
            sheet.add_data_validation(choices)
    sheet.freeze_panes = f"A{header_row + 1}"
    book.save(path)


def _height(text: str, width: int) -> int:
    """Estimates the points that a wrapped text needs. Chinese characters are twice as wide."""
    narrow = "".join(c * (2 if unicodedata.east_asian_width(c) in "WF" else 1) for c in text)
    lines = max(1, len(textwrap.wrap(narrow, width, break_on_hyphens=False)))
    return min(_LINE_POINTS * lines, _MOST_POINTS)
