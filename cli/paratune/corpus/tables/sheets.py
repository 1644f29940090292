"""Sheets that people fill in: XLSX, or CSV as spreadsheets save it."""

import csv
import math
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import datetime
from itertools import islice
from pathlib import Path
from typing import Literal, NamedTuple

from paratune.corpus.formats.header import HEADER_ROWS
from paratune.corpus.formats.table import format_fingerprint
from paratune.corpus.formats.xlsx import Xlsx, read_workbook, saved_time
from paratune.corpus.lines import Reading, format_of, one_line, read_lines, within_memory
from paratune.corpus.tables.workbook import SheetColumn, write_workbook
from paratune.errors import InputError
from paratune.limits import SHEET_CELLS, SHEET_CHARACTERS
from paratune.storage.locate import locate
from paratune.storage.task import Input

__all__ = ["Row", "Sheet", "SheetColumn", "SheetFormat", "inert", "write_sheet"]

Column = SheetColumn  # Version 0.1.0 used this name.
SheetFormat = Literal["xlsx", "csv"]
_NUMBER = re.compile(r"[-+]?(\d+[.,]?\d*|[.,]\d+)([eE][-+]?\d{1,3})?")
_FORMULA_STARTS = ("=", "+", "-", "@")


class Row(NamedTuple):
    place: str  # Messages name the file and row with this.
    cells: dict[str, str]  # The keys are the columns' names in lower case.

    def number(self, column: str) -> float | None:
        """Returns None for an empty cell. A comma is a decimal one, since no score is that big."""
        if not (text := self.cells[column].replace("−", "-")):
            return None
        if not _NUMBER.fullmatch(text) or math.isinf(float(text.replace(",", "."))):
            raise InputError(f"{self.place}: {text[:40]!r} under '{column}' is not a number.")
        return float(text.replace(",", "."))


@dataclass(frozen=True)
class Sheet(Input):
    path: str
    reading: Reading = field(default_factory=Reading)

    def __str__(self) -> str:
        return str(locate(self.path))

    def fingerprint(self) -> str:
        words = (
            locate(self.path).fingerprint(),
            self.reading.encoding,
            format_fingerprint(self.path),
        )
        return " ".join(filter(None, words))

    def is_workbook(self) -> bool:
        return format_of(self.path) in Xlsx.suffixes

    def saved(self) -> datetime | None:
        """Returns the time that a workbook records. A file's own changes when it is mailed."""
        return saved_time(locate(self.path)) if self.is_workbook() else None

    def rows(self, is_header: Callable[[list[str]], bool]) -> list[Row] | None:
        """Returns the rows with content below the header, or None if there is no such header."""
        for grid in self.grids():
            if header := _find_header(grid, is_header):
                return list(self.named(grid, *header))
        return None

    def named(self, grid: Iterator[list[str]], names: list[str], skipped: int) -> Iterator[Row]:
        file = str(self)
        for number, cells in enumerate(grid, skipped + 1):
            if (number - skipped) * len(names) > SHEET_CELLS:
                raise InputError(f"{self} has over {SHEET_CELLS:,} cells. Remove unused columns.")
            if any(cells[len(names) :]):
                raise InputError(
                    f"{self}, row {number}: there is text beyond the last column. "
                    "Remove it, or put the cell that holds a separator in quotes."
                )
            if any(cells) and [cell.lower() for cell in cells] != names:
                padded = [*cells, *[""] * len(names)]
                yield Row(f"{file}, row {number}", dict(zip(names, padded, strict=False)))

    def grids(self) -> Iterator[Iterator[list[str]]]:
        """Yields each way to see the file as cells: by a workbook's sheet, or by a separator."""
        if format_of(self.path) in (".xls", ".ods", ".numbers"):
            raise InputError(f"{self}: save it as XLSX or CSV.")
        if self.is_workbook():
            for grid in read_workbook(locate(self.path)).values():
                yield ([_cell_text(cell) for cell in row] for row in grid)
            return
        read = read_lines(locate(self.path), self.reading.encoding)
        lines = list(within_memory(read, len, self, SHEET_CHARACTERS))
        if len(lines) == 1 and "\r" in lines[0]:
            raise InputError(f"{self} ends its rows in lone CRs. Save it as CSV UTF-8 or XLSX.")
        for separator in "\t;,":
            yield self._separated(lines, separator)
        yield (line.split() for line in lines)  # WMT publishes its scores so.

    def _separated(self, lines: list[str], separator: str) -> Iterator[list[str]]:
        # Public TSV files do not quote, so a quotation mark is part of the sentence.
        quoted = format_of(self.path) != ".tsv" or "".join(lines[:1]).startswith('"')
        reader = csv.reader(
            (line.replace("\r", " ") + "\n" for line in lines),
            delimiter=separator,
            quoting=csv.QUOTE_MINIMAL if quoted else csv.QUOTE_NONE,
            strict=True,
            skipinitialspace=True,
        )
        try:
            yield from ([_cell_text(cell) for cell in row] for row in reader)
        except csv.Error as error:
            raise InputError(
                f"{self}, line {reader.line_num}: {error}. Mend its quotes."
            ) from error


def _find_header(
    grid: Iterator[list[str]], is_header: Callable[[list[str]], bool]
) -> tuple[list[str], int] | None:
    with suppress(InputError):  # Quotes go wrong when the separator is the wrong one.
        for number, cells in enumerate(islice(grid, HEADER_ROWS), 1):
            if is_header(names := [cell.lower() for cell in cells]):
                return names, number
    return None


def _cell_text(cell: str) -> str:
    text = one_line(cell).strip()
    return text[1:] if text.startswith("'") and text[1:].startswith(_FORMULA_STARTS) else text


def inert(text: str) -> str:
    """Marks a CSV cell as text if it looks like a formula, which a spreadsheet would run."""
    return f"'{text}" if text.lstrip().startswith(_FORMULA_STARTS) else text


def write_sheet(
    path: Path, instructions: Sequence[str], columns: Sequence[SheetColumn], rows: list[list[str]]
) -> None:
    """Writes XLSX or CSV, as the path's suffix says, with the instructions above the header."""
    plain = [[re.sub("[\x00-\x1f\ufffe\uffff]", " ", one_line(c)) for c in row] for row in rows]
    above = [[line] for line in instructions] + [[]] * bool(instructions)
    grid = [*above, [column.name for column in columns], *plain]
    if path.suffix == ".xlsx":
        write_workbook(path, grid, len(above) + 1, columns)
        return
    with path.open("w", encoding="utf-8-sig", newline="") as file:  # Excel needs the BOM.
        csv.writer(file).writerows(map(inert, row) for row in grid)
