"""Cuts a CSV, TSV or XLSX file into rows of cells, and finds its header.

Python's csv module parses every quoted row. What it cannot do is done here: a stray quote costs
only its own row, and a TSV file may or may not quote, since public corpora do not and pandas does.
csv.Sniffer gives up at a title, and takes the quotation marks of direct speech for quoting.
"""

import csv
import re
from collections import Counter, deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain, islice
from typing import NamedTuple, TypeVar

from paratune.corpus.tables.workbook import read_workbook, trimmed
from paratune.errors import InputError
from paratune.limits import CELL_LINES, LINE_CHARACTERS, TABLE_COLUMNS
from paratune.storage.location import File
from paratune.warning import warn_once

T = TypeVar("T")
Rows = Sequence[Sequence[str]]
NumberedRow = tuple[int, list[str] | str]  # A row whose quotes are broken is left as one string.
TAB_SUFFIXES = (".tsv", ".tab")
SEPARATORS = "\t;,|"  # A space among them stands for any white space.
HEADER_ROWS = 20  # The header is looked for in this many rows, since a title may stand above it.
_PREVIEW_ROWS, _PREVIEW_CHARACTERS = 1000, 2_000_000
_QUOTED = re.compile(r'"(?:[^"]++|"")*+"')
csv.field_size_limit(max(csv.field_size_limit(), LINE_CHARACTERS))


class Grid(NamedTuple):
    """The cells of a text file, or of one sheet of a workbook."""

    start: Rows  # The first rows, from which the layout is learnt.
    rows: Iterable[NumberedRow]  # All rows, with their numbers. A text file yields them only once.
    separator: str = ""
    sheet: str = ""  # It is named only in a workbook that has several.


class Header(NamedTuple):
    position: int  # It counts the rows above.
    is_below_data: bool  # More than a title stands above it.


class _Dialect(NamedTuple):
    separator: str
    quoted: bool  # If not, a quotation mark is text unless its row shows signs of quoting.
    width: int = 2  # A row usually has this many cells, which helps to judge a stray quote.


def workbook_grids(file: File) -> list[Grid]:
    sheets = {title: rows for title, rows in read_workbook(file).items() if rows}
    return [
        Grid(rows[:_PREVIEW_ROWS], [*enumerate(rows, 1)], sheet=title * (len(sheets) > 1))
        for title, rows in sheets.items()
    ]


def text_grids(
    file: File,
    lines: Iterator[str],
    fits: Callable[[Rows], object],
    is_tsv: bool,
    separators: str = SEPARATORS,
) -> list[Grid]:
    """Returns the one grid of a CSV or TSV file, or none if the file is blank.

    Args:
        file: Messages name it.
        lines: Its lines, which are streamed.
        fits: Tells whether first rows are as expected, usually by their header. The separator is
            the likeliest one whose rows fit or, if none do, the likeliest one.
        is_tsv: Tabs are likeliest. Otherwise it is what gives most rows the same length.
        separators: Those that may be meant.
    """
    first = preview(lines, len)
    if len(first) == 1:  # Excel for Mac ends its rows in a lone CR.
        first = first[0].split("\r")
    if not any(map(str.strip, first)) and len(first) < _PREVIEW_ROWS:
        return []
    skipped = bool(re.fullmatch(r'"?sep=."?', first[0]))  # This hint is for Excel.
    dialect, start = _choose_dialect(first[skipped:][:_PREVIEW_ROWS], fits, is_tsv, separators)
    if max(map(len, start), default=0) > TABLE_COLUMNS:
        raise InputError(f"{file} has over {TABLE_COLUMNS:,} columns. Check its line ends.")
    rows = _split_rows(chain(first[skipped:], lines), dialect, 1 + skipped)
    return [Grid(start, rows, dialect.separator)]


def find_header(rows: Rows, is_header: Callable[[int], bool]) -> Header | None:
    """Finds the first row whose position passes the test, best one with only a title above it.

    A title is narrower than the table's rows, or has an empty row below it.
    """
    counts = [filled(row) for row in rows]
    has_columns, widest, misplaced = usual_width(rows) > 1, 0, None
    for position, count in enumerate(counts[:HEADER_ROWS]):
        if count > has_columns and is_header(position):
            usual = commonest([*filter(None, counts[position + 1 :])] or [count])
            if widest < min(count, max(usual, 2)):
                return Header(position, False)
            misplaced = misplaced or Header(position, True)
        # In a single column an empty row is a segment, and ends no title.
        widest = 0 if has_columns and not count else max(widest, count)
    return misplaced


def skip_notes(file: File, grid: Grid) -> bool:
    """Tells whether a sheet beside tables is only one column of notes, and says so."""
    if is_notes := all(filled(row) < 2 for row in grid.start):
        warn_once(f"{file}: the sheet {grid.sheet} is taken for notes, and is not read.")
    return is_notes


def no_header(file: File, grid: Grid) -> InputError:
    return InputError(
        f"{file}: the sheet {grid.sheet} has no header that shows what its columns are. "
        "Add one, or remove the sheet."
    )


def preview(rows: Iterator[T], size: Callable[[T], int]) -> list[T]:
    """Takes the first rows, from which a table's layout is learnt. Long rows make them fewer."""
    taken, total = [], 0
    for row in islice(rows, _PREVIEW_ROWS):
        taken.append(row)
        if (total := total + size(row)) > _PREVIEW_CHARACTERS:
            break
    return taken


def filled(row: Sequence[str]) -> int:
    return sum(bool(cell.strip()) for cell in row)


def usual_width(rows: Iterable[Sequence[str]]) -> int:
    """Returns the number of columns that most rows fill."""
    return commonest(len(cells) for cells in map(trimmed, rows) if cells)


def commonest(widths: Iterable[int]) -> int:
    """Breaks a tie in favour of the fewest columns that can hold a pair."""
    counts = Counter(widths)
    return max(counts, key=lambda width: (counts[width], width > 1, -width), default=1)


def _choose_dialect(
    lines: Sequence[str], fits: Callable[[Rows], object], is_tsv: bool, separators: str
) -> tuple[_Dialect, Rows]:
    def cut(dialect: _Dialect) -> tuple[_Dialect, Rows]:
        rows = _split_rows(lines, dialect)
        return dialect, [[] if isinstance(cells, str) else cells for _, cells in rows]

    def likelihood(option: tuple[_Dialect, Rows]) -> tuple[int, ...]:
        separator, widths = option[0].separator, [len(cells) for cells in option[1] if cells]
        if (width := commonest(widths)) == 1 or separator in "| ":  # Only a header shows these.
            return (0, separator == ",", -width)
        in_prose = sum(line.count(f"{separator} ") for line in lines)
        return widths.count(width), -in_prose, -width

    tabs = [cut(_tab_dialect(lines))] if is_tsv else []
    if tabs and fits(tabs[0][1]):
        return tabs[0]
    present = (each for each in separators if each == "," or any(each in line for line in lines))
    others = sorted((cut(_Dialect(each, True)) for each in present), key=likelihood, reverse=True)
    return next((option for option in others if fits(option[1])), (tabs or others)[0])


def _tab_dialect(lines: Sequence[str]) -> _Dialect:
    """Tells from the first lines whether a program such as pandas, R or Excel added quotes."""
    rows = [line.split("\t") for line in lines]
    cells = [cell for row in rows for cell in row if re.search(r"[^\d\s.]", cell)]
    quoted, bare = ([cell for cell in cells if ('"' in cell) == has] for has in (True, False))
    around_commas = all("," in cell for cell in quoted) and not any("," in cell for cell in bare)
    quotes = all(map(_QUOTED.fullmatch, quoted)) and (
        any('""' in cell[1:-1] for cell in quoted)
        or (len(quoted) > 2 and (not bare or around_commas))
    )
    return _Dialect("\t", quotes, commonest(len(row) for row in rows if len(row) > 1))


def _split_rows(lines: Iterable[str], dialect: _Dialect, number: int = 1) -> Iterator[NumberedRow]:
    if dialect.separator == " ":
        yield from enumerate(map(str.split, lines), number)
        return
    separator, rest, ahead = dialect.separator, iter(lines), deque[str]()
    opening = re.compile(f'(?:^|[{separator}]) *"')
    while (line := ahead.popleft() if ahead else next(rest, None)) is not None:
        if '"' not in line or not opening.search(line):
            yield number, line.split(separator)
            number += 1
            continue
        taken = [line]
        cells = _parse(_continued(taken, ahead, rest), separator)
        if cells is None or not (dialect.quoted or _shows_quoting(cells, taken, dialect)):
            ahead.extendleft(reversed(taken[1:]))
            del taken[1:]
            cells = None if dialect.quoted and separator != "\t" else line.split(separator)
        yield number, line if cells is None else cells
        number += len(taken)


def _continued(taken: list[str], ahead: deque[str], rest: Iterator[str]) -> Iterator[str]:
    """Yields a row's first line, and more while a quoted cell goes on. It adds them to `taken`."""
    size = len(taken[0])
    yield taken[0].replace("\r", " ") + "\n"
    while len(taken) < CELL_LINES and size < LINE_CHARACTERS:
        if (line := ahead.popleft() if ahead else next(rest, None)) is None:
            return
        taken.append(line)
        size += len(line)
        yield line.replace("\r", " ") + "\n"


def _parse(lines: Iterator[str], separator: str) -> list[str] | None:
    try:
        return next(csv.reader(lines, delimiter=separator, strict=True, skipinitialspace=True))
    except csv.Error:
        return None


def _shows_quoting(cells: list[str], lines: list[str], dialect: _Dialect) -> bool:
    """Tells whether the lines double their quotes, or fit only if quotes hide a tab or a break."""
    fit_alone = all(line.count(dialect.separator) + 1 == dialect.width for line in lines)
    is_doubled = any('""' in line for line in lines)
    if len(cells) != dialect.width or dialect.width == 1:
        return is_doubled and len(lines) == 1
    return is_doubled or not fit_alone
