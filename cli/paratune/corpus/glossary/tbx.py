"""Term bases in TBX, versions 2 and 3."""

import re
from collections.abc import Iterable, Iterator

from paratune.corpus.formats.xml_stream import (
    XML_LANG,
    Element,
    local_name,
    segment_text,
    xml_elements,
)
from paratune.corpus.glossary.concepts import KEPT, Concept, Section, Status
from paratune.errors import InputError
from paratune.storage.location import File

_STATUS = re.compile("status|authori[sz]ation", re.IGNORECASE)
_NOTE = re.compile("definition|explanation|^note$|usageNote")


def read_tbx(file: File) -> list[Concept]:
    events = xml_elements(file, {"termEntry", "conceptEntry"})
    return [_concept(file, entry) for event, _, entry in events if event == "end"]


def _concept(file: File, entry: Element) -> Concept:
    languages = entry.findall("{*}langSet") + entry.findall("{*}langSec")
    concept: Concept = {None: Section()}
    _describe(concept[None], [child for child in entry if child not in languages])
    for language in languages:
        if not (code := language.get(XML_LANG, language.get("lang"))):
            raise InputError(
                f"{file}, line {language.sourceline}: this {local_name(language)} has no "
                "language. Add xml:lang."
            )
        section = concept.setdefault(code, Section())
        section.terms += _terms(language)
        _describe(section, [language])
    return concept


def _describe(section: Section, elements: list[Element]) -> None:
    section.notes += _values(elements, _NOTE)
    section.is_kept |= any(map(KEPT.search, _values(elements, _STATUS)))


def _terms(language: Element) -> Iterator[tuple[str, Status]]:
    for term in language.iter("{*}term"):
        if text := segment_text(term).strip():
            statuses = set(map(Status.named, _values([term.getparent()], _STATUS)))
            yield text, max(statuses - {Status.ALLOWED}, default=Status.ALLOWED)


def _values(elements: Iterable[Element], category: re.Pattern[str]) -> Iterator[str]:
    """TBX names a category either in a `type` attribute, or by an element of its own."""
    for element in (inner for each in elements for inner in each.iter("{*}*")):
        name = element.get("type") or local_name(element)
        if category.search(name) and (text := segment_text(element).strip()):
            yield text
