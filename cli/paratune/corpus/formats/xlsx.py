"""Excel workbooks, read within limits."""

import zipfile
from collections.abc import Iterator, Sequence
from contextlib import suppress
from datetime import UTC, datetime
from functools import cached_property
from itertools import islice
from typing import IO, Any

from paratune.corpus.formats.columns import Columns
from paratune.corpus.formats.format import open_seekable
from paratune.corpus.formats.header import find_header, trimmed, usual_width
from paratune.corpus.formats.tabular import EMPTY, PREVIEW_ROWS, BadRow, Cells, TableRows, Tabular
from paratune.errors import InputError
from paratune.limits import (
    SHEET_CHARACTERS,
    XLSX_BYTES,
    XLSX_COLUMNS,
    XLSX_ELEMENTS,
    XLSX_ROWS,
    XLSX_STYLE_ELEMENTS,
)
from paratune.storage.location import File
from paratune.warning import warn_once

Grid = list[list[str]]


class Xlsx(Tabular):
    suffixes = (".xlsx", ".xlsm")
    row_noun = "row"

    def tables(self, languages: Sequence[str]) -> Iterator[TableRows]:
        """Yields every sheet that has a header, or else the only sheet that is not empty."""
        headers = {
            title: position
            for title, grid in self._sheets.items()
            if (position := find_header(self, grid[:PREVIEW_ROWS], languages)) is not None
        }
        if not headers and len(self._sheets) > 1:
            raise InputError(
                f"{self.file} has the sheets {', '.join(self._sheets)}, and none has a header. "
                "Write the languages above the columns that should be read."
            )
        for title, grid in self._sheets.items():
            if title in headers:
                columns = Columns(self.file, grid[headers[title]])
                yield TableRows(columns, _rows(grid, headers[title] + 1, len(columns.names)))
            elif headers:
                warn_once(f"{self.file}: the sheet {title} has no header, and is not read.")
            else:
                width = max(map(len, grid)) if self.reading.columns else usual_width(grid)
                yield TableRows(Columns.numbered(self.file, width), _rows(grid, 0, width))

    @cached_property
    def _sheets(self) -> dict[str, Grid]:
        return {title: grid for title, grid in read_workbook(self.file).items() if grid}


def _rows(grid: Grid, start: int, width: int) -> Iterator[tuple[int, Cells | BadRow]]:
    for number, cells in enumerate(islice(grid, start, None), start + 1):
        is_gap = width > 1 and not any(cells[:width])
        yield number, BadRow(EMPTY, "") if is_gap else cells + [""] * (width - len(cells))


def read_workbook(file: File) -> dict[str, Grid]:
    """Returns the cells of each sheet as text, without the empty cells and rows at their ends."""
    with open_seekable(file, XLSX_BYTES) as binary:
        try:
            _check_size(file, binary)
            return _grids(file, _worksheets(binary))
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
        """openpyxl's own method drops the escape that keeps a literal _x000D_ from being a CR."""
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


def _grids(file: File, sheets: Sequence[Any]) -> dict[str, Grid]:
    from openpyxl.utils.escape import unescape

    grids: dict[str, Grid] = {}
    rows = characters = 0
    for sheet in sheets:
        sheet.reset_dimensions()  # Some programs record them wrongly.
        grid = grids[sheet.title] = []
        for row in sheet.iter_rows(max_col=XLSX_COLUMNS, values_only=True):
            cells = []
            if filled := len(row) - row.count(None):
                used = row[:filled] if None not in row[:filled] else row
                cells = trimmed(["" if cell is None else unescape(str(cell)) for cell in used])
            rows, characters = rows + 1, characters + sum(map(len, cells))
            if rows > XLSX_ROWS or characters > SHEET_CHARACTERS:
                raise InputError(
                    f"{file} has over {XLSX_ROWS:,} rows or {SHEET_CHARACTERS:,} characters in all "
                    "its sheets. Delete unused rows, or save it as CSV."
                )
            grid.append(cells)
        while grid and not grid[-1]:
            grid.pop()
    return grids
