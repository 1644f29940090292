"""Sentence pairs in two columns of a TSV or CSV file."""

import csv
from collections.abc import Iterator

from paratune.corpus.languages import Languages
from paratune.corpus.lines import Reading, format_of, read_lines
from paratune.errors import InputError, unknown_name
from paratune.storage.location import File

SUFFIXES = (".tsv", ".csv")


def read_table(file: File, languages: Languages, reading: Reading) -> Iterator[tuple[str, str]]:
    columns: list[int] = []
    width = 0
    for number, row in _rows(file, reading.encoding):
        if not any(cell.strip() for cell in row):
            if columns:
                yield "", ""
            continue
        if not columns:
            width = len(row)
            columns, is_header = _choose_columns(file, row, languages, reading)
            if is_header:
                continue
        # Text beyond the last column means that a separator inside a sentence has shifted it.
        if len(row) <= max(columns) or (not reading.columns and any(row[width:])):
            raise InputError(
                f"{file}, line {number}: {len(row)} column(s), where the first row has {width}. "
                "Mend the line, or choose the columns with --columns."
            )
        yield row[columns[0]], row[columns[1]]


def _rows(file: File, encoding: str) -> Iterator[tuple[int, list[str]]]:
    lines = read_lines(file, encoding)
    if format_of(file.name) == ".tsv":  # corpora in TSV don't quote: a " is part of the sentence
        yield from enumerate((line.split("\t") for line in lines), 1)
        return
    reader = csv.reader((line.replace("\r", " ") + "\n" for line in lines), strict=True)
    try:
        for row in reader:
            yield reader.line_num, row
    except csv.Error as error:
        raise InputError(f"{file}, line {reader.line_num}: {error}. Mend its quotes.") from error


def _choose_columns(
    file: File, first_row: list[str], languages: Languages, reading: Reading
) -> tuple[list[int], bool]:
    """The source's and target's positions, and whether the first row is a header."""
    cells = [cell.strip().lower() for cell in first_row]
    if reading.columns is None:
        for names in ([languages.source.lower(), languages.target.lower()], ["source", "target"]):
            if all(name in cells for name in names):
                return [cells.index(name) for name in names], True
        if len(cells) < 2 or any(cells[2:]):
            separator = "tabs" if format_of(file.name) == ".tsv" else "commas"
            raise InputError(
                f"{file}: its first row has {len(cells)} column(s), split at {separator}, not 2. "
                "Check the separator, or choose two with --columns, as in --columns 3,4."
            )
        return [0, 1], reading.header
    if all(column.isdecimal() and int(column) > 0 for column in reading.columns):
        return [int(column) - 1 for column in reading.columns], reading.header
    for column in reading.columns:
        if column.lower() not in cells:
            raise InputError(f"{file}: {unknown_name('column', column, cells)}")
    return [cells.index(column.lower()) for column in reading.columns], True
