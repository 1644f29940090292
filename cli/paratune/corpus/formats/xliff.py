"""XLIFF 1.2 and 2, and the dialects of Trados, memoQ, Wordfast and Phrase."""

import re
from collections import ChainMap
from collections.abc import Iterator, MutableMapping

from paratune.corpus.formats.directions import (
    Bilingual,
    Direction,
    TranslationUnit,
    language_or_none,
    timestamp,
)
from paratune.corpus.formats.inline_codes import exact_pair
from paratune.corpus.formats.xml_stream import (
    XML_LANG,
    Element,
    local_name,
    segment_text,
    without_phrase_codes,
    xml_elements,
)
from paratune.corpus.lines import unwrapped
from paratune.corpus.pairs import UNTRANSLATED
from paratune.corpus.segments import Origin
from paratune.errors import InputError

_UNITS = {"trans-unit", "unit", "tag", "cxt-def"}  # The last two fill the header in Trados.
# A target in one of these states is a copy of the source or another sentence's translation.
STALE_STATES = {"new", "initial", "needs-translation", "needs-adaptation", "needs-l10n"}
_STALE_IN_MEMOQ = {"NotStarted", "Rejected", "MachineTranslated"}
REVIEWED_STATES = {"reviewed", "signed-off", "final"}
# Tools say so in state, state-qualifier or subState: mt-suggestion, leveraged-mt, acme:machine.
_BY_MACHINE = re.compile(r"(?<![a-z])(n?mt(?![a-z])|machine)", re.IGNORECASE)
_CONFIRMED_IN_TRADOS = {"Translated", "ApprovedTranslation", "ApprovedSignOff"}
_SAVED_IN_WORDFAST = "{http://www.gs4tr.org/schema/xliff-ext}seginfo"
CONFIRMED_IN_PHRASE = "{http://www.memsource.com/mxlf/2.0}confirmed"


class Xliff(Bilingual):
    suffixes = (".xlf", ".xliff", ".sdlxliff", ".mqxliff", ".mxliff", ".txlf")
    revision = 2
    document = "paratune.corpus.documents.xliff:XliffDocument"

    def units(self) -> Iterator[TranslationUnit]:
        direction: Direction = None, None
        codes: dict[str, str] = {}
        document, date, found = None, None, False
        for event, name, element in xml_elements(self.file, _UNITS):
            if name in ("xliff", "file"):
                direction = declared_direction(element) or direction
                document, codes, found = element.get("original", element.get("id")), {}, True
                date = timestamp(element.get("date"))
            elif event == "end" and name == "tag":  # Trados keeps inline codes in the header.
                codes[element.get("id")] = trados_markup(element)
            elif event == "end" and name != "cxt-def":
                yield from _units_in(element, direction, document, date, codes)
        if not found:
            raise InputError(f"{self.file} has no <xliff> element. Check its suffix.")


def declared_direction(element: Element) -> Direction | None:
    """XLIFF 1.2 names the languages on each <file>, and XLIFF 2 on <xliff>."""
    source = element.get("source-language", element.get("srcLang"))
    target = element.get("target-language", element.get("trgLang"))
    return (language_or_none(source), language_or_none(target)) if source or target else None


def trados_markup(tag: Element) -> str:
    return str(tag.findtext("{*}ph") or tag.findtext("{*}st", ""))


def is_untranslatable(unit: Element) -> bool:
    settings = (each.get("translate") for each in (unit, *unit.iterancestors()))
    return next(filter(None, settings), "yes") == "no"


def _units_in(
    unit: Element,
    direction: Direction,
    document: str | None,
    date: float | None,
    codes: MutableMapping[str, str],
) -> Iterator[TranslationUnit]:
    """Yields a `TranslationUnit` for each sentence of an XLIFF unit."""
    codes = ChainMap(codes_in(unit), codes)
    if direction[1] is None and (target := unit.find("{*}target")) is not None:
        direction = direction[0], target.get(XML_LANG)
    is_locked, is_phrase = is_untranslatable(unit), CONFIRMED_IN_PHRASE in unit.attrib
    for label, source, target, is_stale in _segments(unit):
        text, translation = segment_text(source, codes), segment_text(target, codes)
        if is_phrase:
            text, translation = (without_phrase_codes(t, codes) for t in (text, translation))
        # A unit that has only inline codes holds the document's structure, and is no sentence.
        if text and "".join(source.itertext()).strip() and not is_po_header(unit):
            origin = Origin(None, document, "/".join(filter(None, [unit.get("id"), label])) or None)
            yield TranslationUnit(
                text,
                translation,
                direction,
                origin,
                UNTRANSLATED if is_stale or is_locked or not translation else "",
                context_of(unit),
                date,
                not _awaits_review(unit),
                exact_pair(source, target, codes, is_phrase),
            )


def context_of(unit: Element) -> str:
    """Returns what tells a unit from others with its source: its name, and its stated contexts.

    An id serves as a name if it is a key like menu.open, but not if a tool has numbered it.
    """
    key = unit.get("id", "")
    is_key = len(key) > 3 and not any(map(str.isdigit, key))
    names = (each.get("resname") or each.get("name") for each in (unit, *unit.iterancestors()))
    stated = (
        each.text
        for each in unit.iterfind("{*}context-group/{*}context")
        if each.get("context-type") not in ("sourcefile", "linenumber")
    )
    parts = next(names) or (key if is_key else next(filter(None, names), None)), *stated
    return "; ".join(unwrapped(part) for part in parts if part)


def _state_of(target: Element | None) -> tuple[str, str]:
    attributes = {} if target is None else target.attrib
    return attributes.get("state", ""), attributes.get("state-qualifier", "")


def _awaits_review(unit: Element) -> bool:
    state, qualifier = _state_of(unit.find("{*}target"))
    is_marked = state.startswith("needs-review") or (qualifier == "fuzzy-match" and not state)
    return bool(unit.get("approved", "no" if is_marked else "yes") == "no")


def codes_in(unit: Element) -> dict[str, str]:
    """Returns the original markup by id, as XLIFF 2, Phrase and Angular keep it in the unit."""
    codes: dict[str, str] = {}
    for each in unit.iter("{*}data", "{*}mark", "{*}x"):
        if markup := each.get("equiv-text") or each.findtext("{*}content") or each.text:
            codes.setdefault(each.get("id"), markup)
    return codes


def _segments(unit: Element) -> Iterator[tuple[str | None, Element, Element, bool]]:
    """Yields each sentence's id within the unit, its source and target, and if it is stale."""
    if local_name(unit) == "unit":
        for segment in unit.findall("{*}segment"):
            is_stale = segment.get("state") in STALE_STATES or _is_raw_machine_output(segment)
            yield segment.get("id"), segment.find("{*}source"), segment.find("{*}target"), is_stale
        return
    target = unit.find("{*}target")
    is_stale = _is_stale(unit, target)
    drafts = {
        segment.get("id")
        for segment in unit.findall("{*}seg-defs/{*}seg")
        if segment.get("conf") not in _CONFIRMED_IN_TRADOS
    }
    sources, targets = marked_sentences(unit.find("{*}seg-source")), marked_sentences(target)
    if not (sources and targets):
        yield None, unit.find("{*}source"), target, is_stale or bool(drafts)
        return
    for label, source in sources.items():
        # Trados names the halves of a split segment "3 a" and "3 b", and escapes the space.
        is_draft = label.replace("_x0020_", " ") in drafts
        yield label, source, targets.get(label), is_stale or is_draft


def marked_sentences(text: Element | None) -> dict[str, Element]:
    """Returns the sentences that a tool has marked within a paragraph, by their ids."""
    marks = [] if text is None else text.iterfind(".//{*}mrk[@mtype='seg']")
    return {mark.get("mid", ""): mark for mark in marks}


def _is_stale(unit: Element, target: Element | None) -> bool:
    state, qualifier = _state_of(target)
    return (
        state in STALE_STATES
        or (state.startswith("needs-review") and qualifier == "fuzzy-match")
        or (target is not None and unit.get("approved") != "yes" and _is_raw_machine_output(target))
        or unit.get("{MQXliff}status") in _STALE_IN_MEMOQ
        or unit.get(CONFIRMED_IN_PHRASE) in ("0", "false")
    )


def _is_raw_machine_output(element: Element) -> bool:
    """Tells whether a target or segment is marked as a machine's, and nobody has reviewed it."""
    state, *details = (element.get(key, "") for key in ("state", "state-qualifier", "subState"))
    # The qualifier of a suggestion may stay after a translator has confirmed it.
    is_confirmed = state == "translated" or element.get(_SAVED_IN_WORDFAST) is not None
    is_reviewed = state in REVIEWED_STATES or (is_confirmed and "mt-suggestion" in details)
    return not is_reviewed and any(map(_BY_MACHINE.search, [state, *details]))


def is_po_header(unit: Element) -> bool:
    return bool(unit.get("restype") == "x-gettext-domain-header")
