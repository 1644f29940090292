"""The base of the formats that have rows and columns, or records with named fields."""

import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import islice
from typing import NamedTuple

from paratune.corpus.formats.columns import Columns
from paratune.corpus.formats.directions import (
    SURVEYED,
    Direction,
    TranslationUnit,
    choose_side,
    directed_pairs,
    language_or_none,
    recorded_language,
    timestamp,
)
from paratune.corpus.formats.format import FileFormat, Wanted
from paratune.corpus.lines import unwrapped
from paratune.corpus.pairs import LeftOut, Pair
from paratune.corpus.segments import Origin, Segment
from paratune.errors import InputError, OtherLanguages
from paratune.text.languages import Languages, is_language

Cells = Sequence[str | None]  # None stands for a field that a record lacks.
HEADER, EMPTY = "header", "empty"
# WMT writes a language pair as en-de_DE, in a field of its own or at the start of a document's id.
_LANGUAGE_PAIR = re.compile(r"([a-z]{2,3})-([a-z]{2,3}(?:_[A-Za-z]+)*)(?:_#_|$)")
# A column of this name shows by these words that nobody has approved a row.
_UNREVIEWED = {
    name: re.compile(words, re.IGNORECASE)
    for names, words in {
        "fuzzy": "true|yes|y|x|1",
        "approved reviewed": "false|no|n|0|",
        "status state": "new|initial|draft|fuzzy|pending|rejected|mt|(machine|needs|not).*|un.*ed",
    }.items()
    for name in names.split()
}


class BadRow(NamedTuple):
    """Takes the place of a row that cannot be divided into the table's columns."""

    reason: str  # A corpus counts the row under this word.
    detail: str  # A text is refused with this sentence, since it cannot do without a row.
    content: str = ""


class TableRows(NamedTuple):
    columns: Columns
    rows: Iterator[tuple[int, Cells | BadRow]]  # Each row comes with its number in the file.


class Tabular(FileFormat, ABC):
    has_parts = True  # FILE#NAME picks a column.
    row_noun = "line"

    @abstractmethod
    def tables(self, languages: Sequence[str]) -> Iterator[TableRows]:
        """Yields the file's tables, usually one. The `languages` help to find a header."""

    def pairs_with_origins(self, languages: Languages) -> Iterator[tuple[Pair, Origin]]:
        codes = languages.source, languages.target
        if any(direction_reader(table.columns) for table in self.tables(codes)):
            yield from directed_pairs(partial(self.units, languages), languages, self.file)
            return
        for columns, rows in self.tables(codes):
            source, target = self._pair_columns(columns, languages)
            origin_of = _origin_reader(columns, source, target)
            for _, cells in rows:
                yield _pair(cells, source, target), origin_of(cells)

    def segments(self, wanted: Wanted) -> Iterator[Segment]:
        wanted, part = self._narrowed(wanted)
        side = choose_side(wanted, self._directions(wanted), self.file)
        if side.is_source != (wanted.role == "src") and (side.source or side.target):
            wanted = wanted._replace(role="src" if side.is_source else "ref")
        place = f"{self.file}, {self.row_noun}"
        for columns, rows in self._text_tables(wanted):
            column = columns.require(part) if part else self._text_column(columns, wanted)
            origin_of, direction_of = _origin_reader(columns, column), direction_reader(columns)
            for number, cells in rows:
                if isinstance(cells, BadRow):
                    if cells.reason not in (HEADER, EMPTY):
                        raise InputError(f"{place} {number}: {cells.detail}")
                elif not direction_of or side.includes(direction_of(cells)):
                    if (text := cells[column]) is None:
                        raise InputError(f"{place} {number}: it has no '{columns.names[column]}'.")
                    yield Segment(unwrapped(text), origin_of(cells))

    def parts(self, wanted: Wanted) -> list[str]:
        """Returns the names of several columns that are all references, or all outputs."""
        for columns, _ in self._text_tables(wanted):
            found = columns.for_text(wanted)
            if len(found) > 1 and all(columns.headings[n].kind == wanted.role for n in found):
                names = [columns.names[n] for n in found]
                return names if len(set(names)) == len(names) else [str(n + 1) for n in found]
        return []

    def language(self, wanted: Wanted) -> str | None:
        wanted, part = self._narrowed(wanted)
        for columns, rows in self._text_tables(wanted):
            found = [columns.require(part)] if part else columns.for_text(wanted)
            codes = {columns.headings[n].language for n in found}
            if (field := columns.field("language")) is not None and codes == {None}:
                codes = {
                    row[field] for _, row in islice(rows, SURVEYED) if not isinstance(row, BadRow)
                }
            if len(codes) == 1 and (code := codes.pop()):
                return code
        return recorded_language(wanted, self._directions(wanted))

    def _narrowed(self, wanted: Wanted) -> tuple[Wanted, str | None]:
        """FILE#de names a column or, in a table of several language pairs, a target language."""
        if self.part and is_language(self.part):
            for columns, _ in self._text_tables(wanted):
                if columns.named(self.part) is None and direction_reader(columns):
                    return wanted._replace(target_language=self.part), None
        return wanted, self.part

    def _text_tables(self, wanted: Wanted) -> Iterator[TableRows]:
        return self.tables([code for code in (wanted.language, wanted.target_language) if code])

    def _directions(self, wanted: Wanted) -> Iterator[Direction]:
        for columns, rows in self._text_tables(wanted):
            if direction_of := direction_reader(columns):
                surveyed = (row for _, row in islice(rows, SURVEYED) if not isinstance(row, BadRow))
                yield from map(direction_of, surveyed)

    def _text_column(self, columns: Columns, wanted: Wanted) -> int:
        found = columns.for_text(wanted)
        if len(found) == 1:
            return found[0]
        file, names = self.file, columns.names
        if not columns.has_header:
            raise InputError(
                f"{file} has {len(names)} columns and no header. Choose one, as in "
                f"{file}#{len(names)}. If all are references, give each under one name, as in "
                f"--ref r={file}#1 --ref r={file}#2."
            )
        what = {"src": "source", "ref": "reference", "hyp": "translation"}[wanted.role]
        raise InputError(
            f"{file} does not show which of {', '.join(filter(None, names))} is the "
            f"{f'text in {wanted.language}' if wanted.language else what}. "
            f"Choose one, as in {file}#{names[found[0] if found else -1]}."
        )

    def units(self, languages: Languages) -> Iterator[TranslationUnit]:
        """Reads each row with its own languages, and with all that a memory needs."""
        for columns, rows in self.tables((languages.source, languages.target)):
            sides = self._pair_columns(columns, languages)
            origin_of = _origin_reader(columns, *sides)
            is_by_language = any(columns.headings[n].language for n in sides)
            direction_of = None if is_by_language else direction_reader(columns)
            if direction_of and columns.headings[sides[1]].kind == "src":
                sides = sides[1], sides[0]  # A unit has the direction that the file gives.
            named: Direction = None, None
            if not (self.reading.columns or self.part):
                named = columns.headings[sides[0]].language, columns.headings[sides[1]].language
            history_of = _history_reader(columns, sides)
            for _, cells in rows:
                pair = _pair(cells, *sides)
                is_whole = not isinstance(cells, BadRow)
                direction = direction_of(cells) if direction_of and is_whole else named
                if isinstance(pair, LeftOut):
                    yield TranslationUnit(*pair.found, direction, origin_of(cells), pair.reason)
                elif not isinstance(cells, BadRow):
                    (source, target), history = pair, history_of(cells)
                    yield TranslationUnit(source, target, direction, origin_of(cells), "", *history)

    def _pair_columns(self, columns: Columns, languages: Languages) -> tuple[int, int]:
        if chosen := self.reading.columns:
            return columns.require(chosen[0]), columns.require(chosen[1])
        if self.part and len(sources := columns.for_text(Wanted("src", languages.source))) == 1:
            return sources[0], columns.require(self.part)
        if found := columns.for_pairs(languages):
            return found
        if len(columns.names) == 2 and (self.reading.header or not columns.has_header):
            return 0, 1
        if not columns.has_header:
            raise InputError(
                f"{self.file} has {len(columns.names)} column(s), not 2. Check its "
                "separator, or choose two, as in --columns 3,4. Give two files as SOURCE::TARGET."
            )
        raise OtherLanguages(
            f"{self.file} has the columns {', '.join(filter(None, columns.names))}, which do not "
            f"show one {languages.source} source and one {languages.target} target. Check "
            "--src-lang and --tgt-lang, or choose two by name or number, as in --columns 1,2."
        )


def _pair(cells: Cells | BadRow, source: int, target: int) -> Pair:
    if isinstance(cells, BadRow):
        return LeftOut(cells.reason, cells.content, "")
    first, second = unwrapped(cells[source] or ""), unwrapped(cells[target] or "")
    return (first, second) if first and second else LeftOut(EMPTY, first, second)


def _origin_reader(columns: Columns, *texts: int) -> Callable[[Cells], Origin]:
    """A column called id has the segments' ids, unless it is one of the `texts`: Indonesian."""
    segment = columns.field("segment", "id")
    own_ids = None if segment in texts else segment
    fields = columns.field("origlang"), columns.field("document"), own_ids, columns.field("domain")
    unknown = Origin()
    if all(n is None for n in fields):
        return lambda _: unknown
    return lambda cells: (
        unknown
        if isinstance(cells, BadRow)
        else Origin(*[None if n is None else cells[n] or None for n in fields])
    )


def _history_reader(
    columns: Columns, texts: Sequence[int]
) -> Callable[[Cells], tuple[str, float | None, bool]]:
    """Returns a function that gives a row's context and date, and whether it is reviewed."""
    found = {name.strip().lower(): n for n, name in enumerate(columns.names) if n not in texts}
    context = found.get("context", found.get("msgctxt"))
    date = found.get("changedate", found.get("date"))
    marks = [(found[name], words) for name, words in _UNREVIEWED.items() if name in found]
    return lambda cells: (
        "" if context is None else unwrapped(cells[context] or ""),
        None if date is None else timestamp(cells[date]),
        not (marks and any(words.fullmatch((cells[n] or "").strip()) for n, words in marks)),
    )


def direction_reader(columns: Columns) -> Callable[[Cells], Direction] | None:
    """Returns a function that gives a row's languages, if the table may record them by row."""
    fields = columns.field("source language"), columns.field("target language")
    combined = columns.field("language pair", "document")
    if fields == (None, None) and combined is None:
        return None
    is_pair = columns.field("language pair") is not None

    def direction_of(cells: Cells) -> Direction:
        source, target = (None if n is None else language_or_none(cells[n]) for n in fields)
        text = "" if combined is None else cells[combined] or ""
        found = _LANGUAGE_PAIR.match(text) if is_pair or "_#_" in text else None
        return (source or found[1], target or found[2]) if found else (source, target)

    return direction_of
