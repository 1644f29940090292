"""Term bases in TBX, versions 2 and 3."""

import re
from collections.abc import Iterator

from paratune.corpus.formats.directions import match_both
from paratune.corpus.formats.xml_stream import (
    XML_LANG,
    Element,
    local_name,
    segment_text,
    xml_elements,
)
from paratune.corpus.glossary.concepts import KEPT, Concept, Status
from paratune.errors import InputError
from paratune.storage.location import File
from paratune.text.languages import Languages, best_match

_ENTRIES = {"termEntry", "conceptEntry"}
_STATUS = re.compile("status|authori[sz]ation", re.IGNORECASE)
_NOTE = re.compile("definition|note|usageNote|explanation")


class TermBase:
    def __init__(self, file: File) -> None:
        self._file = file

    def codes(self) -> list[str]:
        """Lists the languages in the order in which they first occur."""
        entries = self._entries()
        return list(dict.fromkeys(code for entry in entries for code, _ in self._sections(entry)))

    def concepts(self, languages: Languages) -> Iterator[Concept]:
        codes = match_both(languages, self.codes())
        for entry in self._entries():
            sections = list(self._sections(entry))
            # An entry without de-AT may have plain de.
            sources, targets = (
                [section for own, section in sections if own == _serving(code, sections)]
                for code in codes
            )
            shared = [child for child in entry if child.get(XML_LANG, child.get("lang")) is None]
            notes = _values([*shared, *sources, *targets], _NOTE)
            yield Concept(
                [text for section in sources for text, _ in _terms(section)],
                [term for section in targets for term in _terms(section)],
                " ".join(dict.fromkeys(notes)),
                any(map(KEPT.search, _values([*shared, *sources], _STATUS))),
            )

    def _entries(self) -> Iterator[Element]:
        return (each for event, _, each in xml_elements(self._file, _ENTRIES) if event == "end")

    def _sections(self, entry: Element) -> Iterator[tuple[str, Element]]:
        for section in entry.iter("{*}langSet", "{*}langSec"):
            if not (code := section.get(XML_LANG, section.get("lang"))):
                raise InputError(
                    f"{self._file}, line {section.sourceline}: this {local_name(section)} has no "
                    "language. Add xml:lang."
                )
            yield code, section


def _serving(code: str | None, sections: list[tuple[str, Element]]) -> str | None:
    offered = [own for own, _ in sections if own.lower() in _spellings(code or "")]
    return best_match(code, offered) if code else None


def _spellings(code: str) -> tuple[str, str]:
    return code.lower(), re.split("[-_]", code.lower())[0]


def _terms(section: Element) -> Iterator[tuple[str, Status]]:
    for term in section.iter("{*}term"):
        if text := segment_text(term).strip():
            statuses = set(map(Status.named, _values([term.getparent()], _STATUS)))
            yield text, max(statuses - {Status.ALLOWED}, default=Status.ALLOWED)


def _values(elements: list[Element], category: re.Pattern[str]) -> Iterator[str]:
    """TBX names a category either in a `type` attribute, or by an element of its own."""
    for element in (inner for each in elements for inner in each.iter("{*}*")):
        name = element.get("type") or local_name(element)
        if category.search(name) and (text := segment_text(element).strip()):
            yield text
