"""Writes a sheet as XLSX, with the widths, wrapping and lists that make it easy to fill in."""

import re
import textwrap
import unicodedata
from collections.abc import Sequence
from pathlib import Path
from typing import Literal, NamedTuple

_LINE_POINTS, _MOST_POINTS = 16, 409  # Excel has no higher row.
# A workbook reads _x000D_ as one character, unless its first underscore is itself escaped.
_ESCAPE_START = re.compile("_(?=x[0-9A-Fa-f]{4}_)")


class SheetColumn(NamedTuple):
    name: str
    width: int  # It counts characters.
    choices: Sequence[str] = ()  # XLSX offers these as a list.
    direction: Literal["ltr", "rtl"] = "ltr"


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
