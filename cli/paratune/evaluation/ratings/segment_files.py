"""Reads the files that hold a number for each system and segment."""

from collections import Counter
from collections.abc import Iterable
from contextlib import suppress

from paratune.corpus.tables.sheets import Row, Sheet
from paratune.errors import InputError
from paratune.evaluation.ratings.mqm import is_mqm_header, read_mqm, score_in
from paratune.evaluation.ratings.segment_table import ItemMeans, SegmentTable

# The names that each column may have. The first one that a header has is taken.
_SYSTEM = ("system", "sys")
_LINE = ("line", "seg_id", "segment", "sid")
_SCORE = ("score", "rating", "z.scr")
_DOCUMENT = ("doc", "document", "docid", "doc_id")
# Rows that differ in one of these must not be averaged.
_DIVIDING = ("lp", "language", "metric", "aspect", "criterion", "testset")


def read_segment_table(sheet: Sheet) -> SegmentTable:
    rows = sheet.rows(lambda names: is_mqm_header(names) or _is_header(names))
    rows = rows or two_column_rows(sheet)
    if not rows or _has_other_header(rows[0]):
        raise InputError(
            f"{sheet} holds no segment scores. It needs rows under a header with system, line and "
            "score, or under MQM's, or a system and a score for every segment, as in *.seg.score. "
            "Of `human analyse`, give the folder that --out writes."
        )
    if is_mqm_header(rows[0].cells):
        return read_mqm(rows)
    if len(columns := [name for name in _SCORE if name in rows[0].cells]) > 1:
        raise InputError(
            f"{sheet} has the columns {' and '.join(columns)}, and either could be meant. "
            "Remove or rename one."
        )
    for column in _DIVIDING:
        if len(values := {row.cells.get(column, "") for row in rows}) > 1:
            raise InputError(
                f"{sheet} mixes {', '.join(sorted(values)[:5])} under '{column}'. "
                "Keep the rows of only one."
            )
    if _column(rows[0].cells, _LINE):
        return _by_line(rows)
    if others := rows[0].cells.keys() - {"", *_SYSTEM, *_SCORE, *_DIVIDING}:
        raise InputError(
            f"{sheet} has no column called line, only {', '.join(sorted(others))}. "
            "Give that name to the column that counts the segments from 1."
        )
    return _in_blocks(rows)


def two_column_rows(sheet: Sheet) -> list[Row] | None:
    """Returns the rows of a table that has a system and a score in each, and no header."""
    for cut in sheet.grids():
        with suppress(InputError):  # Quotes go wrong when the separator is the wrong one.
            grid = list(cut)
            widths = {sum(map(bool, cells)) for cells in grid if any(cells)}
            if max(widths, default=0) == 2 and not any(any(cells[2:]) for cells in grid):
                return list(sheet.named(iter(grid), ["system", "score"], 0))
    return None


def _has_other_header(first: Row) -> bool:
    """Notices a header of two columns, such as line and score, that was read as a score."""
    return first.cells.get("score", "").lower() in (*_SYSTEM, *_LINE, *_SCORE)


def _is_header(names: list[str]) -> bool:
    return bool(_column(names, _SYSTEM) and _column(names, _SCORE))


def _column(names: Iterable[str], spellings: tuple[str, ...]) -> str:
    return next((name for name in spellings if name in names), "")


def _in_blocks(rows: list[Row]) -> SegmentTable:
    """Each system's rows follow the order of the source, as in mt-metrics-eval."""
    system, column = (_column(rows[0].cells, names) for names in (_SYSTEM, _SCORE))
    table, lengths = SegmentTable({}), Counter[str]()
    for row in rows:
        name = _system_in(row, system)
        lengths[name] += 1
        scores = table.scores.setdefault(name, {})
        if (score := score_in(row, column)) is not None:
            scores[str(lengths[name])] = score
    table.lengths = dict(lengths)
    return table


def _by_line(rows: list[Row]) -> SegmentTable:
    system, line, column = (_column(rows[0].cells, names) for names in (_SYSTEM, _LINE, _SCORE))
    given, listed, last = ItemMeans(), dict[str, dict[str, float]](), 0
    document, documents = _column(rows[0].cells, _DOCUMENT), dict[float, str]()
    for row in rows:
        number = row.number(line)
        if number is None or number < 1 or not number.is_integer():
            remedy = " Add 1 to every line of this table." * (number == 0)
            raise InputError(
                f"{row.place}: {row.cells[line]!r} is no line, since lines count from 1.{remedy}"
            )
        if document and documents.setdefault(number, row.cells[document]) != row.cells[document]:
            raise InputError(
                f"{row.place}: line {number:.0f} is in two documents. Count the lines through the "
                "whole test set, and not from 1 in each document."
            )
        name, last = _system_in(row, system), max(last, int(number))
        listed[name] = {}
        if (score := score_in(row, column)) is not None:
            given.add(name, str(int(number)), score)
    named = {str(int(number)): name for number, name in documents.items() if name}
    scores = listed | given.means()
    return SegmentTable(scores, last_line=last, documents=named, repeated=given.repeated())


def _system_in(row: Row, column: str) -> str:
    if not row.cells[column]:
        raise InputError(f"{row.place}: the system's name is missing. Write it in every row.")
    return row.cells[column]
