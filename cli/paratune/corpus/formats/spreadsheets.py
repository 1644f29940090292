"""Corpora and texts in TSV, CSV and XLSX files, which may or may not have a header."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import islice
from typing import ClassVar

from paratune.corpus.formats.columns import ColumnMeaning, Columns, is_telling, read_heading
from paratune.corpus.formats.tabular import EMPTY, HEADER, BadRow, Cells, TableRows, Tabular
from paratune.corpus.tables import workbook
from paratune.corpus.tables.grids import (
    TAB_SUFFIXES,
    Grid,
    Rows,
    commonest,
    filled,
    find_header,
    no_header,
    skip_notes,
    text_grids,
    usual_width,
    workbook_grids,
)
from paratune.corpus.tables.workbook import trimmed
from paratune.text.languages import best_match, is_language, primary_language
from paratune.warning import warn_once


class Csv(Tabular):
    suffixes: ClassVar[tuple[str, ...]] = (".csv",)

    def tables(self, languages: Sequence[str]) -> Iterator[TableRows]:
        def has_header(rows: Rows) -> bool:
            found = find_header(rows, lambda n: _is_header(self, rows, n, languages))
            is_even = found and len(rows[found.position]) == commonest(map(len, rows)) > 1
            return bool(found and is_even and not found.is_below_data)

        for grid in text_grids(self.file, self.file_lines(), has_header, isinstance(self, Tsv)):
            rows, position = grid.start, _header_position(self, grid.start, languages)
            length = commonest(len(cells) for cells in rows[position:] if trimmed(cells))
            if position is None:
                width = length if self.reading.columns else max(usual_width(rows), min(length, 2))
                columns, lengths = Columns.numbered(self.file, width), {length}
            else:
                columns = Columns(self.file, trimmed(rows[position]))
                lengths = {len(rows[position]), min(length, len(rows[position]))} - {1}
            yield TableRows(columns, _fitted(_below(grid, position), columns, lengths))


class Tsv(Csv):
    suffixes = TAB_SUFFIXES


class Xlsx(Tabular):
    suffixes = workbook.SUFFIXES
    row_noun = "row"
    revision = 2

    def tables(self, languages: Sequence[str]) -> Iterator[TableRows]:
        """Yields every sheet. Among several, each needs a header unless --columns counts them."""
        sheets = [(grid, _header_position(self, grid.start, languages)) for grid in self._grids]
        has_columns = any(n is not None and filled(grid.start[n]) > 1 for grid, n in sheets)
        is_numbered = all(map(str.isdecimal, self.reading.columns or [self.part or ""]))
        for grid, position in sheets:
            if position is not None:
                columns = Columns(self.file, grid.start[position])
            elif has_columns and skip_notes(self.file, grid):
                continue
            elif grid.sheet and not is_numbered:
                raise no_header(self.file, grid)
            else:
                rows = [cells for _, cells in grid.rows]
                width = max(map(len, rows)) if self.reading.columns else usual_width(rows)
                columns = Columns.numbered(self.file, width)
            yield TableRows(columns, _padded(_below(grid, position), len(columns.names)))

    @cached_property
    def _grids(self) -> list[Grid]:
        return workbook_grids(self.file)


def _below(grid: Grid, header: int | None) -> Grid:
    return grid if header is None else grid._replace(rows=islice(grid.rows, header + 1, None))


def _padded(grid: Grid, width: int) -> Iterator[tuple[int, Cells | BadRow]]:
    for number, cells in grid.rows:
        is_gap = width > 1 and not any(cells[:width])
        yield number, BadRow(EMPTY, "") if is_gap else [*cells, *[""] * (width - len(cells))]


def _fitted(
    grid: Grid, columns: Columns, lengths: set[int]
) -> Iterator[tuple[int, Cells | BadRow]]:
    """Passes on the rows that fit the columns. `lengths` are the usual numbers of cells."""
    width, header = len(columns.names), columns.names if columns.has_header else None
    separator = grid.separator
    for number, cells in grid.rows:
        if isinstance(cells, str):
            yield number, BadRow("quoting", "its quotes do not pair up. Mend them.", cells)
        elif width == 1:
            yield number, [separator.join(cells).rstrip(separator) if any(cells[1:]) else cells[0]]
        elif not any(map(str.strip, cells)):
            yield number, BadRow(EMPTY, "")
        elif header and cells[:width] == header:  # Files that were joined repeat their header.
            yield number, BadRow(HEADER, "", " ".join(cells))
        elif len(cells) == width:
            yield number, cells
        # Spare separators at the end are harmless only where no empty last cell can be pushed out.
        elif (len(cells) in lengths or len(cells) > width == 2) and not trimmed(cells[width:]):
            yield number, cells + [""] * (width - len(cells))
        else:
            detail = f"it has {len(cells)} column(s), and the table has {width}. Mend the line."
            yield number, BadRow("ragged", detail, separator.join(cells))


def _header_position(table: Tabular, rows: Rows, languages: Sequence[str]) -> int | None:
    """Returns the position of the header's last row, or None if the first row is a pair."""
    name, has_columns = table.file, usual_width(rows) > 1
    if found := find_header(rows, lambda n: _is_header(table, rows, n, languages)):
        position = found.position
        if not found.is_below_data:
            if skipped := sum(filled(above) > 1 for above in rows[:position]):
                warn_once(f"{name}: {skipped} row(s) above the header are skipped as a title.")
            return position + _has_languages_below(table, rows, position, languages)
        if has_columns:
            warn_once(
                f"{name}: the row '{', '.join(trimmed(rows[position]))[:80]}' is read as text. "
                "If it is the header, put an empty row above it."
            )
    first = next((position for position, row in enumerate(rows) if filled(row)), None)
    if first is None or table.reading.header:
        return first
    names = trimmed(rows[first])
    if has_columns and sum(read_heading(cell).kind == "src" for cell in names) == 1:
        # Beside a source, columns often bear the names of systems: source, deepl and google.
        if len(names) > 2 and not (table.reading.columns or any(map(str.isdecimal, names))):
            warn_once(f"{name}: the row '{', '.join(names)[:80]}' is read as the header.")
            return first
        warn_once(
            f"{name}: the row '{', '.join(names)[:80]}' is read as text. If it is the header, "
            "choose the columns by their names, with --columns or as in FILE#NAME."
        )
    return None


def _has_languages_below(
    table: Tabular, rows: Rows, position: int, languages: Sequence[str]
) -> bool:
    """Tells whether the header has two rows: Source and Target, and below them the languages."""
    counts = [
        sum(read_heading(cell.strip()).kind == "text" and is_language(cell) for cell in row)
        for row in rows[position : position + 2]
    ]
    return (
        counts == [0, 2]
        and not table.reading.columns
        and _is_header(table, rows, position + 1, languages)
    )


def _is_header(table: Tabular, rows: Rows, position: int, languages: Sequence[str]) -> bool:
    """A header has the columns that the user named, or two names with different meanings."""
    names, chosen = [cell.strip() for cell in rows[position]], table.reading.columns or ()
    below = next((row for row in rows[position + 1 :] if filled(row)), ())
    by_name = {name.lower() for name in chosen or [table.part] if name and not name.isdecimal()}
    if by_name and by_name <= {name.lower() for name in names}:
        return True
    # A cell that recurs in the next row is data, such as a language code in every row.
    fresh = [n for n, other in zip(names, [*below, *[""] * len(names)], strict=False) if n != other]
    meanings = {m for name in fresh if name and (m := _meaning(name, languages, bool(chosen)))}
    # pandas numbers the columns that have no names.
    return len(meanings) >= min(2, filled(names)) or names == ["0", "1"]


def _meaning(name: str, languages: Sequence[str], only_wanted: bool) -> ColumnMeaning | None:
    """`English<TAB>Englisch` is a pair and no header, because both cells get the same meaning."""
    heading = read_heading(name)
    for language in languages:
        if name.lower() == language.lower():
            return ColumnMeaning("text", language)
    if not heading.language:
        return heading if heading.kind else None
    if wanted := best_match(heading.language, languages):
        return heading._replace(kind="text", language=wanted)
    if heading.kind == "id":
        return ColumnMeaning("id")
    if not is_telling(heading) or (only_wanted and heading.language == name):
        return None
    has_region = "-" in heading.language or "_" in heading.language
    return heading if has_region else heading._replace(language=primary_language(heading.language))
