"""Glossaries in CSV, TSV or XLSX, with a column for each language."""

import re
from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

from paratune.corpus.formats.columns import is_telling, read_heading
from paratune.corpus.formats.directions import match_both
from paratune.corpus.glossary.concepts import FORBIDDEN, KEPT, Concept, Status
from paratune.corpus.tables.sheets import Row, Sheet
from paratune.errors import InputError
from paratune.text.languages import Languages, best_match, primary_language
from paratune.warning import warn_once

_TERMS = "terms"
# The other kinds of column, by a word in their name. The rest of the name may be a language.
_KINDS = {
    "forbidden": FORBIDDEN,
    "kept": KEPT,
    "translatable": re.compile(r"\btranslat(?:able|e)\b"),
    "status": re.compile("status"),
    "note": re.compile("notes?|comments?|description|definition|context"),
    _TERMS: re.compile("preferred|allowed|admitted|approved|synonyms?|alternatives?|terms?|^"),
}
_YES, _NO = {"yes", "y", "true", "x", "1", "✓", "ja", "oui", "wahr"}, {"no", "n", "false", "0", "-"}
_ALTERNATIVES = re.compile("[|;；]")


class _Column(NamedTuple):
    kind: str = ""
    language: str | None = None  # Without one, a column that describes terms concerns the target.


class TermTable:
    def __init__(self, sheet: Sheet) -> None:
        self._sheet = sheet
        rows = sheet.rows(lambda names: len(_codes(names)) > 1)
        if rows is None:
            raise InputError(
                f"{sheet} is empty, or has no header that names two languages. A glossary has a "
                "column for each language, under a code or name such as en or German."
            )
        self._rows = rows

    def codes(self) -> list[str]:
        """Lists the languages from left to right."""
        headers = dict.fromkeys(tuple(row.cells) for row in self._rows)
        return list(dict.fromkeys(code for names in headers for code in _codes(names)))

    def concepts(self, languages: Languages) -> Iterator[Concept]:
        (source, target), gaps = match_both(languages, self.codes()), []
        for row in self._rows:
            concept = _concept(row, source, target)
            if concept.sources and (concept.targets or concept.is_kept):
                yield concept
            elif _filled_languages(row) < 2 and (concept.sources or concept.targets):
                raise InputError(
                    f"{row.place}: there is no term in {target if concept.sources else source}. "
                    "Add one, or remove the row. A term that stays untranslated goes in both "
                    "columns."
                )
            elif concept.sources and target in _codes(tuple(row.cells)):
                gaps.append(concept.sources[0])
        if gaps:
            warn_once(f"{self._sheet} has no {target} for {len(gaps):,} term(s), as for {gaps[0]}.")


def _concept(row: Row, source: str | None, target: str | None) -> Concept:
    def cells(kind: str, *languages: str | None) -> list[str]:
        wanted = [_Column(kind, language) for language in languages]
        return [text for name, text in row.cells.items() if text and _column(name) in wanted]

    def terms(language: str | None) -> list[str]:
        # A column for de-AT need only have what differs from the one for de.
        bare = language and best_match(primary_language(language), _codes(tuple(row.cells)))
        is_base = bare and bare not in (source, target) and not re.search(r"[-_(]", bare)
        return _split(cells(_TERMS, language) or (cells(_TERMS, bare) if is_base else []))

    # Such a column either lists forbidden words, or says whether the row's own term is one.
    forbidden = [text for text in cells("forbidden", target, None) if text.lower() not in _NO]
    listed = [text for text in forbidden if text.lower() not in _YES]
    label = " ".join(cells("status", target, None))
    status = Status.FORBIDDEN if listed != forbidden else Status.named(label)
    return Concept(
        terms(source),
        [(text, status) for text in terms(target)]
        + [(text, Status.FORBIDDEN) for text in _split(listed)],
        " ".join(cells("note", source, target, None)),
        bool(KEPT.search(label))
        or any(_is_yes(text, row) for text in cells("kept", source, target, None))
        or not all(_is_yes(text, row) for text in cells("translatable", source, target, None)),
    )


def _is_yes(text: str, row: Row) -> bool:
    if text.lower() not in _YES | _NO:
        raise InputError(f"{row.place}: {text[:40]!r} is neither yes nor no.")
    return text.lower() in _YES


def _split(cells: list[str]) -> list[str]:
    return [text.strip() for cell in cells for text in _ALTERNATIVES.split(cell) if text.strip()]


def _filled_languages(row: Row) -> int:
    return sum(bool(text) and _column(name).kind == _TERMS for name, text in row.cells.items())


def _codes(names: "list[str] | tuple[str, ...]") -> list[str]:
    columns = map(_column, names)
    return list(dict.fromkeys(c.language for c in columns if c.kind == _TERMS and c.language))


@lru_cache(maxsize=4096)
def _column(name: str) -> _Column:
    """Reads a column's name: `Forbidden (de)` is ("forbidden", "de")."""
    for kind, words in _KINDS.items():
        if words.search(name):
            rest = words.sub("", name).strip(" _-:?")
            heading = read_heading(rest[1:-1] if re.fullmatch(r"[(\[].*[)\]]", rest) else rest)
            language = heading.language if is_telling(heading) else None
            return _Column(kind, language) if language or kind != _TERMS else _Column()
    return _Column()
