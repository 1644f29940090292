"""Glossaries in CSV, TSV or XLSX, with a column for each language."""

import html
import re
from collections import defaultdict
from collections.abc import Callable, Collection, Sequence
from functools import lru_cache

from paratune.corpus.formats.columns import Columns
from paratune.corpus.formats.directions import Direction
from paratune.corpus.formats.tabular import Cells, direction_reader
from paratune.corpus.glossary.columns import Column, is_pair, read_columns, term_languages
from paratune.corpus.glossary.concepts import KEPT, Concept, Section, Status
from paratune.corpus.lines import format_of, one_line
from paratune.corpus.tables.sheets import Row, Sheet
from paratune.errors import InputError
from paratune.text.languages import is_language

_DEEPL_COLUMNS = ["source", "target", "source language", "target language"]
_YES = ("yes", "y", "true", "x", "1", "✓", "ja", "oui", "wahr")
_NO = ("no", "n", "false", "0", "-", "nein", "non", "falsch")
_ANSWERS = dict.fromkeys(_YES, True) | dict.fromkeys(_NO, False)
# A cell that says this stands for the row's term itself.
_AS_IT_IS = re.compile(r"(?i)\W*(?:(?:do not|don['’]?t) translate|dnt|keep in english)\W*")
_ALTERNATIVES = re.compile("[|;；؛\n]| / ")
# These divide only a list of short items, and not "1,000 units" or "km/h".
_LIST_SIGNS = re.compile(r"[,，、،／]|(?<=\w{3})/(?=\w{3})|(?<=[ぁ-힣])/")
_SHORT_ITEM = re.compile(r" ?[^\s\d]+(?: \S+)?")
_REMARK = re.compile(r"(?<=\S)(?: +\(| *（)([^()（）]*)[)）]")  # As in "order (noun)".
_PLURAL_ENDING = re.compile(r"(?<=\w{3})\((?:e?[ns]|e)\)")  # As in "file(s)".


def read_table(sheet: Sheet, wanted: Direction) -> list[Concept]:
    """`wanted` has the languages that are looked for, as far as they are known."""
    rows = sheet.rows(lambda names: len(term_languages(read_columns(tuple(names), wanted))) > 1)
    if not rows or (_ends_in_codes(rows[0].cells) and _ends_in_codes(rows[0].cells.values())):
        rows = _rows_without_header(sheet)
    return [_concept(row, _columns_of(row, wanted)) for row in rows]


def _ends_in_codes(cells: Collection[str]) -> bool:
    """DeepL's rows, such as `order,Auftrag,EN,DE`, all look like a header."""
    codes = list(cells)[2:]
    return len(codes) == 2 and all(len(code) <= 5 and is_language(code) for code in codes)


def _rows_without_header(sheet: Sheet) -> list[Row]:
    """Each has a source and a target, and perhaps their two languages."""
    is_table = sheet.is_workbook() or format_of(sheet.path) in (".csv", ".tsv", ".tab", ".txt")
    rows = sheet.rows_without_header(_DEEPL_COLUMNS, lambda _: True) if is_table else []
    if not (rows and is_pair(rows[0].cells["source"], rows[0].cells["target"])):
        raise InputError(
            f"The glossary {sheet} is empty, or has no header that names two languages. Save it "
            "as CSV, TSV or XLSX, with each column under a code or name such as en or German."
        )
    for row in rows:
        if any((cells := list(row.cells.values()))[2:]) and not _ends_in_codes(cells):
            raise InputError(
                f"{row.place}: it has more than a source and a target. Put a cell that holds a "
                "separator in quotes, or add a header that names the languages."
            )
    return rows


def _columns_of(row: Row, wanted: Direction) -> list[Column]:
    """A row that names its own languages has those, whichever are wanted."""
    names = tuple(row.cells)
    direction_of = _direction_reader(names)
    source, target = direction_of(list(row.cells.values())) if direction_of else wanted
    return read_columns(names, (source or wanted[0], target or wanted[1]))


@lru_cache
def _direction_reader(names: tuple[str, ...]) -> Callable[[Cells], Direction] | None:
    """Beside a term and its translation, a column `language` has the translation's."""
    renamed = ["target language" if n in ("language", "lang", "locale") else n for n in names]
    return direction_reader(Columns("", renamed))


def _concept(row: Row, columns: Sequence[Column]) -> Concept:
    concept: Concept = defaultdict(Section)
    phrases = [row.cells[column.name] for column in columns if column.kind == "terms"]
    # "Auftrag, Bestellung" is a list, unless the term has such a sign in every language.
    has_lists = not all("/" in text or _LIST_SIGNS.search(text) for text in phrases if text)
    for column in columns:
        section, text = concept[column.language], row.cells[column.name]
        if column.kind == "terms" and _AS_IT_IS.fullmatch(text):
            text = next((each for each in phrases if each not in ("", text)), "")
        if text and text.lower() != "n/a":
            _read_cell(section, column, text, has_lists, row.place)
    filled = [code for code, section in concept.items() if section.terms]
    if len(filled) == 1 and not any(section.is_kept for section in concept.values()):
        empty = " or ".join(code for code in term_languages(columns) if code not in filled)
        raise InputError(
            f"{row.place}: {concept[filled[0]].terms[0][0][:40]!r} has nothing under {empty}. Add "
            "it, or remove the row. A term that stays untranslated stands in both columns."
        )
    return concept


def _read_cell(section: Section, column: Column, text: str, has_lists: bool, place: str) -> None:
    kind, answer = column.kind, _ANSWERS.get(text.lower())
    if kind == "terms" or (kind in ("synonyms", "forbidden") and answer is None):
        status = Status.FORBIDDEN if kind == "forbidden" else Status.ALLOWED
        section.notes += _REMARK.findall(text)
        section.terms += [(term, status) for term in _terms_in(text, has_lists)]
    elif kind in ("synonyms", "forbidden") and answer == (kind == "forbidden"):
        section.status = Status.FORBIDDEN  # A yes or no is about the row's own translation.
    elif kind == "note":
        section.notes.append(one_line(text))
    elif kind == "status":
        section.status = Status.named(text)
        section.is_kept |= bool(KEPT.search(text))
    elif kind in ("kept", "translatable"):
        if answer is None:
            raise InputError(
                f"{place}, column '{column.name}': write yes or no, and not {text[:40]!r}."
            )
        section.is_kept |= answer == (kind == "kept")


def _terms_in(text: str, has_lists: bool) -> list[str]:
    if text.replace(" ", "").isalpha():  # Most cells need no more.
        return [text]
    text = _PLURAL_ENDING.sub("", _REMARK.sub("", html.unescape(text) if ";" in text else text))
    items = _LIST_SIGNS.split(text)
    is_list = has_lists and all(map(_SHORT_ITEM.fullmatch, items))
    terms = _ALTERNATIVES.split("|".join(items) if is_list else text)
    return [" ".join(term.split()) for term in terms if any(map(str.isalnum, term))]
