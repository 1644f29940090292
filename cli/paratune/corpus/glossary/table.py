"""Glossaries in CSV, TSV or XLSX, with a column for each language."""

import re
from collections import defaultdict
from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

from paratune.corpus.formats.columns import is_telling, read_heading
from paratune.corpus.glossary.concepts import FORBIDDEN, KEPT, Concept, Section, Status
from paratune.corpus.tables.sheets import Row, Sheet
from paratune.errors import InputError
from paratune.text.languages import language_tag, same_language

# The kinds of column, by a word in their name. The rest of the name may be a language.
_KINDS = {
    "forbidden": FORBIDDEN,
    "kept": KEPT,
    "translatable": re.compile(r"\btranslat(?:able|e)\b"),
    "status": re.compile("status"),
    "note": re.compile("notes?|comments?|description|definition|context"),
    "terms": re.compile("preferred|allowed|admitted|approved|synonyms?|alternatives?|terms?|$"),
}
_YES = frozenset({"yes", "y", "true", "x", "1", "✓", "ja", "oui", "wahr"})
_NO = frozenset({"no", "n", "false", "0", "-", "nein", "non", "falsch"})
_ALTERNATIVES = re.compile("[|;；]| / ")
_SHORT_ITEMS = re.compile(r"[^\s,\d]+( [^\s,]+)?(, ?[^\s,\d]+( [^\s,]+)?)+")
_REMARK = re.compile(r"(?<=\S) +\(([^()]*)\)")  # As in "order (noun)".


class _Column(NamedTuple):
    name: str
    kind: str
    language: str | None
    is_doubtful: bool  # Names such as id, no and pos seldom mean the language that they spell.


def read_table(sheet: Sheet, wanted: Sequence[str]) -> list[Concept]:
    """`wanted` has the languages that are looked for, as far as they are known."""

    @cache
    def columns(names: tuple[str, ...]) -> list[_Column]:
        found = [column for column in map(_column, names) if column]
        if len(_languages([column for column in found if not column.is_doubtful])) < 2:
            return found
        is_wanted = [any(same_language(c.language or "", code) for code in wanted) for c in found]
        return [c for c, own in zip(found, is_wanted, strict=True) if own or not c.is_doubtful]

    rows = sheet.rows(lambda names: len(_languages(columns(tuple(names)))) > 1)
    if rows is None:
        raise InputError(
            f"The glossary {sheet} is empty, or has no header that names two languages. Give each "
            "language a column, under a code or name such as en or German."
        )
    return [_concept(row, columns(tuple(row.cells))) for row in rows]


def _concept(row: Row, columns: Sequence[_Column]) -> Concept:
    concept: Concept = defaultdict(Section)
    phrases = [row.cells[column.name] for column in columns if column.kind == "terms"]
    # "Auftrag, Bestellung" is a list, unless the term has a comma in every language.
    has_lists = not all("," in text for text in phrases if text)
    for name, kind, language, _ in columns:
        section = concept[language]
        if text := row.cells[name]:
            if has_lists and kind in ("terms", "forbidden") and _SHORT_ITEMS.fullmatch(text):
                text = text.replace(",", "|")
            _read_cell(section, kind, text, f"{row.place}, column '{name}'")
    filled = [code for code, section in concept.items() if section.terms]
    if len(filled) == 1 and not any(section.is_kept for section in concept.values()):
        empty = " or ".join(code for code in _languages(columns) if code not in filled)
        raise InputError(
            f"{row.place}: {concept[filled[0]].terms[0][0][:40]!r} has nothing under {empty}. Add "
            "it, or remove the row. A term that stays untranslated stands in both columns."
        )
    return dict(concept)


def _read_cell(section: Section, kind: str, text: str, place: str) -> None:
    answer = True if text.lower() in _YES else False if text.lower() in _NO else None
    if kind == "note":
        section.notes.append(text)
    elif kind == "status":
        section.status = Status.named(text)
        section.is_kept |= bool(KEPT.search(text))
    elif kind in ("kept", "translatable"):
        if answer is None:
            raise InputError(f"{place}: write yes or no, and not {text[:40]!r}.")
        section.is_kept |= answer == (kind == "kept")
    elif kind == "forbidden" and answer is not None:  # It is about the row's own translation.
        section.status = Status.FORBIDDEN if answer else section.status
    else:
        status = Status.FORBIDDEN if kind == "forbidden" else Status.ALLOWED
        section.notes += _REMARK.findall(text)
        texts = (each.strip() for each in _ALTERNATIVES.split(_REMARK.sub("", text)))
        section.terms += [(each, status) for each in texts if any(map(str.isalnum, each))]


def _languages(columns: Sequence[_Column]) -> list[str]:
    return list(dict.fromkeys(c.language for c in columns if c.kind == "terms" and c.language))


def _column(name: str) -> _Column | None:
    """Reads a column's name: `Forbidden (de)` has the kind "forbidden" and the language "de"."""
    kind = next(kind for kind, words in _KINDS.items() if words.search(name))
    rest = _KINDS[kind].sub("", name).strip(" _-:?").removesuffix("()").strip()
    heading = read_heading(rest[1:-1] if re.fullmatch(r"[(\[].*[)\]]", rest) else rest)
    if kind == "terms" and not heading.language:
        return None
    is_doubtful = bool(heading.language) and (heading.kind == "id" or not is_telling(heading))
    return _Column(name, kind, heading.language and language_tag(heading.language), is_doubtful)
