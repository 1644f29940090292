"""Reads a table of scores in any of its layouts: by segment, or one score for each system."""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Sequence

from paratune.corpus.segments import CANARY
from paratune.corpus.tables.grids import Rows
from paratune.corpus.tables.sheets import Row, Sheet
from paratune.corpus.tables.workbook import trimmed
from paratune.errors import InputError, unknown_name
from paratune.evaluation.ratings.direction import names_a_metric
from paratune.evaluation.ratings.segment_table import (
    UNRATED,
    ItemMeans,
    SegmentTable,
    Spellings,
    folded,
    is_mqm_header,
    match_names,
    read_mqm,
    score_in,
)
from paratune.evaluation.scores import RATINGS
from paratune.text.languages import best_match
from paratune.warning import ScoreWarning, warn

# The names that each column may have. The first one that a header has is taken.
_SYSTEM = ("system", "sys", "engine", "model")
_LINE = ("line", "seg_id", "segment", "sid")
_SCORE = ("score", "rating", "z.scr")
_DOCUMENT = ("doc", "document", "docid", "doc_id")
_RATER = ("rater", "annotator", "username", "user", "rater_id", "annotator_id", "workerid")
# Rows that differ in one of these must not be averaged.
_DIVIDING = ("lp", "language", "srclang", "trglang", "metric", "aspect", "criterion", "testset")
_KNOWN = {"", "domain", *_SYSTEM, *_LINE, *_SCORE, *_DOCUMENT, *_RATER, *_DIVIDING}
_REAL_ITEMS = ("tgt", "system", "")
_CONTROL_NAME = re.compile(r"#(bad|dup|incomplete)\b|^[a-z]{4,6}-tutorial\d+$")
_APPRAISE_TYPES = ("TGT", "BAD", "REF", "CHK")
_APPRAISE = (  # Its export has no header.
    *("rater", "system", "line", "item type", "srclang", "trglang", "score", "doc"),
    *("whole document", "spans", "start", "end"),
)
_NUMERAL = re.compile(r"[-+−]?[.,]?\d[\d.,eE+-]*")
_COMET_SEGMENT = re.compile(r"Segment (\d+)")
# A table of whole systems has these.
_WHOLE_SYSTEM = ("system", "sys", "name", "model")
_HUMAN_SCORE = ("score", "human", "z.scr", "z", "mqm", "rating", "da")
LEAST_SYSTEMS = 3  # Two points always correlate perfectly.


def read_segment_table(sheet: Sheet, language: str | None = None) -> SegmentTable:
    """Reads any layout that docs/files.md lists. Of several target languages, it takes this one."""
    rows = (
        (not sheet.is_workbook() and _comet_rows(sheet))
        or sheet.rows(lambda names: is_mqm_header(names) or _is_header(names))
        or _appraise_rows(sheet)
        or _two_column_rows(sheet)
    )
    if not rows or rows[0].cells.get("score", "").lower() in _KNOWN - {""}:
        raise InputError(
            f"{sheet} holds no segment scores. It needs rows under a header with system, line and "
            "score, or with line and each system, or under MQM's. Without a header it may be a "
            "*.seg.score, comet-score's output or Appraise's export. Of `human analyse`, give the "
            "folder of --out."
        )
    _require_one_table(sheet, rows)
    if is_mqm_header(rows[0].cells):
        return read_mqm(rows)
    rows = _in_language(sheet, _without_controls(sheet, rows), language)
    for column in sorted(rows[0].cells.keys() & _DIVIDING):
        if len(values := {row.cells[column].lower() for row in rows}) > 1:
            raise InputError(
                f"{sheet} mixes {', '.join(sorted(values)[:5])} under '{column}'. "
                "Keep the rows of only one."
            )
    if not _column(rows[0].cells, _SYSTEM):
        rows = _one_row_a_score(sheet, rows)
    score = _score_column(sheet, rows[0].cells)
    table = (_by_line if _column(rows[0].cells, _LINE) else _in_blocks)(rows, score)
    table.measure = rows[0].cells.get("metric", score)
    return table


def _two_column_rows(sheet: Sheet) -> list[Row]:
    """Returns the rows of a table that has a system and a score in each, and no header."""

    def fits(rows: Rows) -> bool:
        pairs = [cells for cells in map(trimmed, rows) if len(cells) > 1]
        return {*map(len, pairs)} == {2} and any(_is_score(score) for _, score in pairs)

    return sheet.rows_without_header(["system", "score"], fits)


def _comet_rows(sheet: Sheet) -> list[Row]:
    """Reads `a.de<TAB>Segment 0<TAB>score: 0.8`, and skips the means that comet-score adds."""

    def fits(rows: Rows) -> bool:
        return any(len(row) > 2 and _COMET_SEGMENT.fullmatch(row[1].strip()) for row in rows)

    found = []
    for row in sheet.rows_without_header(["system", "line", "score"], fits):
        if segment := _COMET_SEGMENT.fullmatch(row.cells["line"]):
            line, score = str(int(segment[1]) + 1), row.cells["score"].removeprefix("score:")
            row.cells.update(line=line, score=score.strip(), metric="COMET")
            found.append(row)
    return found


def _appraise_rows(sheet: Sheet) -> list[Row]:
    """Reads Appraise's export as WMT24 does. A rater who went back has only the latest answer."""

    def fits(rows: Rows) -> bool:
        return any(
            len(trimmed(r)) == len(_APPRAISE) and r[3].strip() in _APPRAISE_TYPES for r in rows
        )

    latest: dict[tuple[str, ...], Row] = {}
    rows = sheet.rows_without_header(list(_APPRAISE), fits)
    for row in sorted(rows, key=lambda row: row.number("end") or 0):
        cells = row.cells
        if "tutorial" in cells["system"] or cells["doc"] == CANARY:
            continue
        if cells["whole document"].lower() != "true":
            cells["line"] = str(_line_in(row, "line", first=0))
            item = "rater", "system", "line", "item type", "srclang", "trglang", "doc"
            latest[tuple(map(cells.__getitem__, item))] = row
    return list(latest.values())


def _is_score(cell: str) -> bool:
    return cell.lower() in UNRATED or bool(_NUMERAL.fullmatch(cell))


def _is_header(names: list[str]) -> bool:
    if _column(names, _SYSTEM):
        return bool(_column(names, _SCORE) or any(map(names_a_metric, {*names} - _KNOWN)))
    return bool(_column(names, _LINE) and {*names} - _KNOWN and not _column(names, _SCORE))


def _column(names: Iterable[str], spellings: tuple[str, ...]) -> str:
    return next((name for name in spellings if name in names), "")


def _score_column(sheet: Sheet, names: Collection[str]) -> str:
    found = [name for name in _SCORE if name in names]
    found = found or [name for name in names if names_a_metric(name)]
    if len(found) > 1:
        raise InputError(
            f"{sheet} has the columns {' and '.join(found)}, and either could be meant. "
            "Remove or rename one."
        )
    others = {*names} - {"", *_SYSTEM, *found, *_DIVIDING}
    if others and not _column(names, _LINE):
        raise InputError(
            f"{sheet} has no column called line, only {', '.join(sorted(others))}. "
            "Give that name to the column that counts the segments from 1."
        )
    return found[0]


def _require_one_table(sheet: Sheet, rows: list[Row]) -> None:
    """A workbook's sheets are read together, so they must have the same columns."""
    for row in {row.sheet: row for row in rows}.values():
        if row.cells.keys() - {""} != rows[0].cells.keys() - {""}:
            raise InputError(
                f"{sheet}: the sheets {rows[0].sheet} and {row.sheet} have different columns. "
                "Give them the same ones, or remove a sheet."
            )


def _without_controls(sheet: Sheet, rows: list[Row]) -> list[Row]:
    """Drops the items with which Appraise trains and tests its raters, as WMT does.

    Its column of item types has TGT for a real translation, and BAD, REF or CHK for the others.
    """
    for column in rows[0].cells.keys() - (_KNOWN - {""}):
        types = {row.cells.get(column, "").lower() for row in rows}
        if re.fullmatch("item.?type", column) or types & {"tgt", "bad_ref"}:
            rows = [row for row in rows if row.cells.get(column, "").lower() in _REAL_ITEMS]
    for column in (*_SYSTEM, *_DOCUMENT):
        if rows and column in rows[0].cells:
            controls = {*filter(_CONTROL_NAME.search, {row.cells[column] for row in rows})}
            rows = [row for row in rows if row.cells[column] not in controls]
    if not rows:
        raise InputError(f"{sheet} has only control items, and no rating of the type TGT.")
    return rows


def _in_language(sheet: Sheet, rows: list[Row], language: str | None) -> list[Row]:
    offered = sorted({row.cells.get("trglang", "").lower() for row in rows})
    if len(offered) == 1:
        return rows
    if not (chosen := language and best_match(language, offered)):
        raise InputError(
            f"{sheet} mixes {', '.join(offered)} under 'trglang'. Choose one with --tgt-lang."
        )
    return [row for row in rows if row.cells["trglang"].lower() == chosen]


def _one_row_a_score(sheet: Sheet, rows: list[Row]) -> list[Row]:
    """Unfolds a table that has a column for each system. A column without numbers is no system."""
    known = [name for name in rows[0].cells if name and name in _KNOWN]
    systems = [
        name
        for name in rows[0].cells
        if name not in _KNOWN and any(_NUMERAL.fullmatch(row.cells[name]) for row in rows)
    ]
    if not systems:
        raise InputError(f"{sheet} has no column called system, and none with a system's scores.")
    unfolded = []
    for row in rows:
        shared = {name: row.cells[name] for name in known}
        for name in systems:
            score_in(row, name)  # A cell that is no number is refused under its own column's name.
            unfolded.append(row._replace(cells=shared | {"system": name, "score": row.cells[name]}))
    return unfolded


def _in_blocks(rows: list[Row], column: str) -> SegmentTable:
    """Each system's rows follow the order of the source, as in mt-metrics-eval."""
    system, spellings = _column(rows[0].cells, _SYSTEM), Spellings()
    table, lengths = SegmentTable({}), Counter[str]()
    for row in rows:
        name = spellings.system(row, row.cells[system])
        lengths[name] += 1
        scores = table.scores.setdefault(name, {})
        if (score := score_in(row, column)) is not None:
            scores[str(lengths[name])] = score
    table.lengths = dict(lengths)
    return table


def _by_line(rows: list[Row], column: str) -> SegmentTable:
    system, line, document, rater = (
        _column(rows[0].cells, names) for names in (_SYSTEM, _LINE, _DOCUMENT, _RATER)
    )
    table, given, spellings = SegmentTable({}), ItemMeans(), Spellings()
    sheets: dict[tuple[str, str, str], str] = {}
    for row in rows:
        number = str(_line_in(row, line))
        own = row.cells[document] if document else ""
        if own and table.documents.setdefault(number, own) != own:
            raise InputError(
                f"{row.place}: line {number} is in two documents. Count the lines through the "
                "whole test set, and not from 1 in each document."
            )
        if domain := row.cells.get("domain"):
            table.domains[number] = domain
        who = folded(row.cells[rater]) if rater else ""
        name = spellings.system(row, row.cells[system], number, who)
        table.scores[name], table.last_line = {}, max(table.last_line, int(number))
        if (score := score_in(row, column)) is None:
            continue
        if row.sheet and (other := sheets.setdefault((name, number, who), row.sheet)) != row.sheet:
            raise InputError(
                f"{row.place}: the sheet {other} scores this segment of {name} too. If they are "
                "two people's ratings, add a column called rater. Otherwise remove a sheet."
            )
        given.add(name, number, score, who)
    given.fill(table)
    return table


def _line_in(row: Row, column: str, first: int = 1) -> int:
    """Returns the line counted from 1, of a table that counts from `first`."""
    number = row.number(column)
    if number is None or number < first or not number.is_integer():
        remedy = " Add 1 to every line of this table." * (number == 0)
        raise InputError(
            f"{row.place}: {row.cells[column]!r} is no line, since lines count from {first}."
            + remedy
        )
    return int(number) + 1 - first


def human_scores(sheet: Sheet, systems: Sequence[str], pair: str | None = None) -> dict[str, float]:
    """Returns each system's score from a table that has one for each.

    Args:
        sheet: The table.
        systems: The names of the outputs, which are matched with the table's.
        pair: One of the language pairs in WMT's tables. By default, that with most of the systems.
    """
    by_pair: dict[str, list[Row]] = {}
    for row in _system_rows(sheet):
        by_pair.setdefault(row.cells.get("lp", ""), []).append(row)
    if pair is not None:
        if pair not in by_pair:
            raise InputError(
                f"{sheet}: {unknown_name('language pair', pair, filter(None, by_pair))}"
            )
        by_pair = {pair: by_pair[pair]}
    options = sorted((_matched(rows, systems) for rows in by_pair.values()), key=len, reverse=True)
    given = {name: _only_score(name, rows) for each in options[:1] for name, rows in each.items()}
    found = {name: score for name, score in given.items() if score is not None}
    if len(found) < LEAST_SYSTEMS:
        raise InputError(
            f"{sheet} scores {len(found)} of these systems, and a correlation needs "
            f"{LEAST_SYSTEMS}. Name each system as that table does, with NAME=PATH."
        )
    if len(options) > 1 and len(options[1]) == len(options[0]):
        raise InputError(f"{sheet} has these systems in several language pairs. Add --human-pair.")
    if unrated := [name for name in systems if name not in found]:
        message = f"{sheet} has no score for {', '.join(unrated)}."
        warn(*(ScoreWarning(message, name, metric=RATINGS) for name in unrated))
    return found


def _system_rows(sheet: Sheet) -> list[Row]:
    """Returns rows with the columns `system` and `score`, whatever the table calls them."""
    rows = sheet.rows(
        lambda names: bool(_column(names, _WHOLE_SYSTEM) and _column(names, _HUMAN_SCORE))
    )
    if rows is None and not (rows := _two_column_rows(sheet)):
        raise InputError(f"{sheet} needs the two columns system and score, or a header with them.")
    for row in rows:
        system, score = _column(row.cells, _WHOLE_SYSTEM), _column(row.cells, _HUMAN_SCORE)
        if score == "mqm" and (row.number(score) or 0) > 0:
            raise InputError(
                f"{row.place}: MQM above 0 may count errors. If it does, negate the column. "
                "If higher is better, call the column score."
            )
        row.cells.update(system=row.cells[system], score=row.cells[score])
    return rows


def _matched(rows: list[Row], systems: Sequence[str]) -> dict[str, list[Row]]:
    by_name, spellings = dict[str, list[Row]](), Spellings()
    for row in rows:
        by_name.setdefault(spellings.system(row, row.cells["system"]), []).append(row)
    listed = match_names(systems, by_name)
    return {system: by_name[listed[system]] for system in systems if system in listed}


def _only_score(system: str, rows: list[Row]) -> float | None:
    if len(rows) > 1:
        raise InputError(f"{rows[1].place}: a second score for '{system}'. Keep only one.")
    return rows[0].number("score")
