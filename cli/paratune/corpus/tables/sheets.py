"""Reads and writes sheets of ratings, scores or paraphrases, whose columns are known by name."""

import csv
import math
import re
import textwrap
import unicodedata
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from functools import lru_cache
from itertools import islice
from pathlib import Path
from typing import Literal, NamedTuple

from paratune.corpus.lines import Reading, format_of, one_line, read_lines, within_memory
from paratune.corpus.tables import grids, workbook
from paratune.corpus.tables.grids import Grid, Header, Rows
from paratune.errors import InputError
from paratune.limits import SHEET_CELLS, SHEET_CHARACTERS
from paratune.storage.locate import locate
from paratune.storage.task import Input

SheetFormat = Literal["xlsx", "csv"]
_NUMBER = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d{1,3})?")
_REVISION = 2  # Raise it whenever the same sheet would be read differently.
_LINE_POINTS, _MOST_POINTS = 16, 409  # Excel has no higher row.
# A workbook reads _x000D_ as one character, unless its first underscore is itself escaped.
_ESCAPE_START = re.compile("_(?=x[0-9A-Fa-f]{4}_)")
_FORMULA_STARTS = ("=", "+", "-", "@")


class Row(NamedTuple):
    place: str  # Messages name the file and row with this.
    cells: dict[str, str]  # The keys are the columns' names in lower case.
    sheet: str = ""  # It is named only in a workbook that has several.

    def number(self, column: str) -> float | None:
        """Returns None for an empty cell. A comma is a decimal one, since no score is that big."""
        if not (text := self.cells[column]):
            return None
        if (number := _number(text)) is None:
            raise InputError(f"{self.place}: {text[:40]!r} under '{column}' is not a number.")
        return number


@dataclass(frozen=True)
class Sheet(Input):
    path: str
    reading: Reading = field(default_factory=Reading)
    keeps_breaks: bool = False  # Otherwise a line break within a cell reads as a space.

    def __str__(self) -> str:
        return str(locate(self.path))

    def fingerprint(self) -> str:
        content, suffix = locate(self.path).fingerprint(), format_of(self.path)
        return f"{content} {self.reading.encoding} {suffix}/{_REVISION}"

    def is_workbook(self) -> bool:
        return format_of(self.path) in workbook.SUFFIXES

    def saved(self) -> datetime | None:
        """Returns the time that a workbook records. A file's own changes when it is mailed."""
        return workbook.saved_time(locate(self.path)) if self.is_workbook() else None

    def rows(self, is_header: Callable[[list[str]], bool]) -> list[Row] | None:
        """Returns the rows with content, from every sheet, or None if no header is found.

        Args:
            is_header: Tells from a row's cells, in lower case, whether it is the header.
        """

        def header_in(rows: Rows) -> Header | None:
            return grids.find_header(rows, lambda position: is_header(_names(rows[position])))

        sheets = [(grid, header_in(grid.start)) for grid in self._grids(header_in)]
        if not any(header for _, header in sheets):
            return None
        found: list[Row] = []
        for grid, header in sheets:
            if header and header.is_below_data:
                raise InputError(
                    f"{self._place(grid, header.position + 1)}: rows of the table stand above its "
                    "header. Move the header up or, if they are a title, add an empty row below it."
                )
            if header:
                found += self._named(grid, _names(grid.start[header.position]), header.position + 1)
            elif not grids.skip_notes(locate(self.path), grid):
                raise grids.no_header(locate(self.path), grid)
        return found

    def rows_without_header(self, names: list[str], fits: Callable[[Rows], bool]) -> list[Row]:
        """Gives the columns these names, if the first rows of every sheet fit. Else it is empty."""
        sheets = self._grids(fits)
        if not all(fits(grid.start) for grid in sheets):
            return []
        return [row for grid in sheets for row in self._named(grid, names, 0)]

    def _grids(self, fits: Callable[[Rows], object]) -> list[Grid]:
        file, suffix = locate(self.path), format_of(self.path)
        if suffix in (".xls", ".ods", ".numbers"):
            raise InputError(f"{self}: save it as XLSX or CSV.")
        if self.is_workbook():
            return grids.workbook_grids(file)
        lines = within_memory(read_lines(file, self.reading.encoding), len, self, SHEET_CHARACTERS)
        separators = f"{grids.SEPARATORS} "  # WMT publishes its scores between spaces.
        return grids.text_grids(file, lines, fits, suffix in grids.TAB_SUFFIXES, separators)

    def _named(self, grid: Grid, names: list[str], skipped: int) -> Iterator[Row]:
        start, doubled = self._place(grid, ""), {n for n in names if n and names.count(n) > 1}
        for number, (_, given) in enumerate(islice(grid.rows, skipped, None), skipped + 1):
            place = f"{start}{number}"
            if (number - skipped) * len(names) > SHEET_CELLS:
                raise InputError(f"{self} has over {SHEET_CELLS:,} cells. Remove unused columns.")
            if isinstance(given, str):
                raise InputError(f"{place}: its quotes do not pair up. Mend them.")
            cells = _texts(given, self.keeps_breaks) + [""] * (len(names) - len(given))
            if any(cells[len(names) :]):
                raise InputError(
                    f"{place}: there is text beyond the last column. "
                    "Remove it, or put the cell that holds a separator in quotes."
                )
            # Files that were joined repeat their header.
            is_header = cells[0].lower() == names[0] and _names(cells)[: len(names)] == names
            if any(cells) and not is_header:
                row = Row(place, dict(zip(names, cells, strict=False)), grid.sheet)
                for name, cell in zip(names, cells, strict=False) if doubled else ():
                    if name in doubled and cell not in ("", row.cells[name]):
                        raise InputError(f"{place}: two columns are called '{name}'. Rename one.")
                yield row

    def _place(self, grid: Grid, number: int | str) -> str:
        return f"{self}{f', sheet {grid.sheet}' * bool(grid.sheet)}, row {number}"


@lru_cache(maxsize=10_000)  # Lines and scores recur for every system.
def _number(text: str) -> float | None:
    text = text.translate(str.maketrans("−,．", "-.."))
    return float(text) if _NUMBER.fullmatch(text) and math.isfinite(float(text)) else None


def _names(cells: Sequence[str]) -> list[str]:
    return [re.sub(" id$", "_id", text.lower()) for text in _texts(cells)]  # Seg ID is seg_id.


def _texts(cells: Sequence[str], keeps_breaks: bool = False) -> list[str]:
    """Trims the cells, makes one line of each, and undoes `inert`."""
    if (whole := "".join(cells)).isprintable() and "'" not in whole:  # Most rows need no more.
        return list(map(str.strip, cells))
    texts = ((cell if keeps_breaks else one_line(cell)).strip() for cell in cells)
    return [
        text[1:] if text[:1] == "'" and text[1:2] in _FORMULA_STARTS else text for text in texts
    ]


def inert(text: str) -> str:
    """Marks a CSV cell as text if it looks like a formula, which a spreadsheet would run."""
    return f"'{text}" if text.lstrip().startswith(_FORMULA_STARTS) else text


class SheetColumn(NamedTuple):
    name: str
    width: int  # It counts characters.
    choices: Sequence[str] = ()  # XLSX offers these as a list.
    direction: Literal["ltr", "rtl"] = "ltr"


def write_sheet(
    path: Path, instructions: Sequence[str], columns: Sequence[SheetColumn], rows: list[list[str]]
) -> None:
    """Writes XLSX or CSV, as the path's suffix says, with the instructions above the header."""
    plain = [[re.sub("[\x00-\x1f\ufffe\uffff]", " ", one_line(c)) for c in row] for row in rows]
    above = [[line] for line in instructions] + [[]] * bool(instructions)
    grid = [*above, [column.name for column in columns], *plain]
    if path.suffix == ".xlsx":
        _write_workbook(path, grid, len(above) + 1, columns)
        return
    with path.open("w", encoding="utf-8-sig", newline="") as file:  # Excel needs the BOM.
        csv.writer(file).writerows(map(inert, row) for row in grid)


def _write_workbook(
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
