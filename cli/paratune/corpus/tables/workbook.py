"""Reads Excel workbooks within limits."""

import zipfile
from collections.abc import Sequence
from contextlib import suppress
from datetime import UTC, datetime
from typing import IO, Any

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
        """With load_workbook, a text's literal _x000D_ would come back as a line break.

        calamine reads it rightly, but takes memory for every empty cell before a limit can apply.
        """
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
