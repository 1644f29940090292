"""Fills the empty targets of XLIFF 1.2 and 2, and marks where they come from."""

import re
from collections import ChainMap, deque
from collections.abc import Iterator, Mapping
from copy import deepcopy
from functools import partial
from itertools import chain

from paratune.corpus.documents.document import Document, Gap, Status, declared_in, names_its_source
from paratune.corpus.documents.edited_xml import EditedXml
from paratune.corpus.formats.directions import Direction
from paratune.corpus.formats.inline_codes import CodedText
from paratune.corpus.formats.xliff import (
    CONFIRMED_IN_PHRASE,
    REVIEWED_STATES,
    STALE_STATES,
    Xliff,
    codes_in,
    context_of,
    declared_direction,
    is_po_header,
    is_untranslatable,
    marked_sentences,
    trados_markup,
)
from paratune.corpus.formats.xml_stream import (
    XML_LANG,
    XML_SPACE,
    Element,
    local_name,
    segment_text,
)
from paratune.errors import InputError
from paratune.limits import DOCUMENT_NODES
from paratune.text.languages import language_tag, same_language
from paratune.text.markup import MARKER, Role, find_codes

_MARKS_1 = {
    Status.MACHINE: {"state": "needs-review-translation", "state-qualifier": "mt-suggestion"},
    Status.OTHER_CONTEXT: {"state": "needs-review-translation", "state-qualifier": "leveraged-tm"},
    Status.MEMORY: {"state": "translated", "state-qualifier": "leveraged-tm"},
}
_MARKS_2 = {
    Status.MACHINE: {"state": "translated", "subState": "paratune:machine-translation"},
    Status.OTHER_CONTEXT: {"state": "initial", "subState": "paratune:translation-memory"},
    Status.MEMORY: {"state": "translated", "subState": "paratune:translation-memory"},
}
_MARKS_IN_TRADOS = {
    Status.MACHINE: {"conf": "Draft", "origin": "mt", "origin-system": "paratune"},
    Status.OTHER_CONTEXT: {"conf": "Draft", "origin": "tm", "origin-system": "paratune"},
    Status.MEMORY: {"conf": "Translated", "origin": "tm", "origin-system": "paratune"},
}
# Where a unit has one of these tools' own attributes, it gets the value for a machine or a memory.
_MARKS_OF_TOOLS = {
    "{MQXliff}status": ("MachineTranslated", "PreTranslated"),
    "{http://www.memsource.com/mxlf/2.0}trans-origin": ("mt", "tm"),
}
# A datatype that has one of these words declares this format, for its messages with arguments.
_FORMATS = {
    "java": "java-format",
    "properties": "java-format",
    "icu": "icu-message-format",
    "resx": "csharp-format",
    "csharp": "csharp-format",
}
_DATATYPE = re.compile(rf"\b({'|'.join(_FORMATS)})(?!script)")
_NOT_IN_XML = re.compile("[\0-\x08\v\f\x0e-\x1f\ufffe\uffff]")
_SIZE = "{urn:oasis:names:tc:xliff:sizerestriction:2.0}sizeRestriction"


class XliffDocument(Document):
    def __init__(self, reader: Xliff) -> None:
        super().__init__(reader)
        # Memory grows with the elements and attributes, so they are counted before any is parsed.
        signs = self.original.count
        if signs(b"<") - signs(b"</") + signs(b"=") > DOCUMENT_NODES:
            raise InputError(
                f"{self.file} has over {DOCUMENT_NODES:,} elements and attributes, which is the "
                "limit for a file that is written again. Split it."
            )
        deque(reader.units(), 0)  # The reader checks the limits, and explains a broken file.
        self._xml = EditedXml(self.original, self.file)
        self._templates: set[Element] = set()  # These name their source language as the target's.
        self._statuses: dict[Element, Status] = {}

    def written(self) -> bytes:
        return self._xml.written()

    def _sources(self, target: str | None) -> Iterator[tuple[str, list[Gap]]]:
        for file in self._xml.root.iter("{*}file"):
            markup = {tag.get("id"): trados_markup(tag) for tag in file.iter("{*}tag")}
            owner = file if declared_direction(file) else self._xml.root
            pair = declared_direction(owner) or (None, None)
            if owner in self._templates or (names_its_source(pair, target) and _has_copies(owner)):
                self._templates.add(owner)
                self.is_relabelled, pair = True, (pair[0], None)
            for unit in list(file.iter("{*}trans-unit", "{*}unit")):
                if not (is_untranslatable(unit) or is_po_header(unit)):
                    own = ChainMap(codes_in(unit), markup)
                    yield from self._sources_in(unit, own, pair, target, owner in self._templates)

    def _sources_in(
        self,
        unit: Element,
        markup: Mapping[str, str],
        pair: Direction,
        target: str | None,
        is_template: bool,
    ) -> Iterator[tuple[str, list[Gap]]]:
        if pair[1] is None and not is_template and (existing := unit.find("{*}target")) is not None:
            pair = pair[0], existing.get(XML_LANG)
        sentences = list(_sentences(unit, is_template))
        for source, is_open in sentences:
            if not is_open or _is_locked(unit):
                yield from ((text, []) for text in [segment_text(source, markup)] if text)
                continue
            coded = CodedText(source, markup, CONFIRMED_IN_PHRASE in unit.attrib)
            if coded.text.strip():
                flags, limit = declared_in(_flags(unit, coded.text))
                gap = Gap(
                    coded.text,
                    source.sourceline,
                    pair,
                    partial(self._fill, unit, source, coded, pair[1] or target),
                    context_of(unit),
                    (*_notes(unit), *coded.legend()),
                    flags,
                    limit if len(sentences) == 1 else None,  # It is the whole unit's.
                )
                yield coded.text, [gap]

    def _fill(
        self,
        unit: Element,
        source: Element,
        coded: CodedText,
        language: str | None,
        text: str,
        status: Status,
    ) -> bool:
        if _NOT_IN_XML.search(text):
            return False
        is_second = local_name(unit) == "unit"
        holder = source.getparent() if is_second else unit
        self._declare(unit, language, is_second)
        target = _target_of(holder, language)
        coded.write(text, _sentence_in(target, source) if local_name(source) == "mrk" else target)
        if (definition := _trados_definition(unit, source)) is not None:
            definition.attrib.update(_MARKS_IN_TRADOS[status])
        # The sentences of a paragraph share one target, which needs a review if any of them does.
        status = self._statuses[holder] = min(status, self._statuses.get(holder, status))
        (holder if is_second else target).attrib.update(
            (_MARKS_2 if is_second else _MARKS_1)[status]
        )
        for key in _MARKS_OF_TOOLS.keys() & unit.attrib.keys():
            unit.set(key, _MARKS_OF_TOOLS[key][status != Status.MACHINE])
        self._xml.changed(unit)
        return True

    def _declare(self, unit: Element, language: str | None, is_second: bool) -> None:
        """Adds the target language to a file that does not name one."""
        owner = next(unit.iterancestors("{*}xliff" if is_second else "{*}file"), self._xml.root)
        attribute = "trgLang" if is_second else "target-language"
        if owner.get(attribute) and owner not in self._templates:
            return
        if language:
            owner.set(attribute, language_tag(language))
            self._xml.changed(owner, content=False)
        elif is_second:
            raise InputError(
                f"{self.file} must name its target language. Give --src-lang and --tgt-lang."
            )


def _has_copies(file: Element) -> bool:
    """Tells whether all the targets are empty or copies of their sources."""
    holders = file.iter("{*}trans-unit", "{*}segment")
    pairs = ((each.find("{*}source"), each.find("{*}target")) for each in holders)
    return all(source is None or _is_open(source, target, True) for source, target in pairs)


def _notes(unit: Element) -> Iterator[str]:
    """Angular also writes where a message is used as a note, which does not help to translate."""
    for note in chain(unit.iterfind("{*}note"), unit.iterfind("{*}notes/{*}note")):
        if note.get("category") != "location" and (text := segment_text(note)):
            yield text


def _flags(unit: Element, text: str) -> list[str]:
    """Returns what the attributes of a unit and its groups declare, as the flags of a PO file."""

    def inherited(name: str) -> str:
        return next(filter(None, (each.get(name) for each in (unit, *unit.iterancestors()))), "")

    flags = [flag.strip() for flag in unit.get("weblate-flags", "").split(",")]
    datatype = inherited("datatype").lower().removeprefix("x-")
    if datatype.endswith("-format"):
        flags.append(datatype)
    # A program hands a message to its formatter only if it has arguments.
    elif (known := _DATATYPE.search(datatype)) and ("{" in text or _has_placeholder(text)):
        flags.append(_FORMATS[known[1]])
    # The standard's default unit is the pixel, but tools that name none mean characters.
    width = inherited("maxwidth") if inherited("size-unit") in ("", "char", "glyph") else ""
    return [*flags, f"max-length:{width or unit.get(_SIZE, '').rpartition(',')[2]}"]


def _has_placeholder(text: str) -> bool:
    lone = (code for code in find_codes(text) if code.role in (Role.LONE, Role.ORDERED))
    return any(MARKER.fullmatch(code.text) for code in lone)


def _sentences(unit: Element, is_template: bool) -> Iterator[tuple[Element, bool]]:
    """Yields each source, or marked sentence in one, and whether it waits for a translation."""
    for holder in unit.findall("{*}segment") if local_name(unit) == "unit" else [unit]:
        source, target = holder.find("{*}source"), holder.find("{*}target")
        state = holder.get("state") or (None if target is None else target.get("state"))
        if source is None:
            continue
        # Somebody meant a reviewed target to be empty.
        if state in REVIEWED_STATES or _is_locked(holder):
            yield source, False
            continue
        sources, targets = marked_sentences(holder.find("{*}seg-source")), marked_sentences(target)
        is_new = is_template or state in STALE_STATES
        is_open = _is_open(source, target, is_new)
        if not sources or not (targets or is_open):
            yield source, is_open
            continue
        for label, sentence in sources.items():
            definition = _trados_definition(unit, sentence)
            is_locked = definition is not None and _is_locked(definition)
            is_stale = is_new or _is_copy_in_trados(definition)
            yield sentence, not is_locked and _is_open(sentence, targets.get(label), is_stale)


def _is_open(source: Element, target: Element | None, is_new: bool) -> bool:
    """Tells whether a target is missing, empty, or a copy of its source that is marked as new."""
    if target is None:
        return True
    words, translated = (each.xpath("string()").split() for each in (source, target))
    if not (words or translated):  # The source has only inline codes.
        return not len(target)
    return not translated or (is_new and translated == words)


def _is_copy_in_trados(definition: Element | None) -> bool:
    settings = {} if definition is None else definition.attrib
    return settings.get("origin") == "source" and settings.get("conf", "Draft") == "Draft"


def _is_locked(element: Element) -> bool:
    """Trados, memoQ, Phrase and Wordfast each have an attribute of their own called locked."""
    return element.get("approved") == "yes" or any(
        key.rpartition("}")[2] == "locked" and value.lower() not in ("", "0", "false", "no")
        for key, value in element.items()
    )


def _trados_definition(unit: Element, sentence: Element) -> Element | None:
    label = sentence.get("mid", "").replace("_x0020_", " ")
    return next((s for s in unit.iterfind("{*}seg-defs/{*}seg") if s.get("id") == label), None)


def _target_of(holder: Element, language: str | None) -> Element:
    """Returns the target. A new one goes where the schema wants it, indented like the source."""
    if (target := holder.find("{*}target")) is not None:
        if language and not same_language(target.get(XML_LANG, language), language):
            target.set(XML_LANG, language_tag(language))
        return target
    *_, before = holder.iterchildren("{*}source", "{*}seg-source")
    target = holder.makeelement(holder.tag.removesuffix(local_name(holder)) + "target")
    if language and holder.find("{*}source").get(XML_LANG):
        target.set(XML_LANG, language_tag(language))
    if space := before.get(XML_SPACE):
        target.set(XML_SPACE, space)
    previous = before.getprevious()
    target.tail, before.tail = before.tail, holder.text if previous is None else previous.tail
    holder.insert(holder.index(before) + 1, target)
    return target


def _sentence_in(target: Element, sentence: Element) -> Element:
    """Returns the place in the target for one of the source's marked sentences."""
    if not marked_sentences(target):  # The target takes over all that lies around the sentences.
        frame = deepcopy(next(sentence.iterancestors("{*}seg-source")))
        for mark in marked_sentences(frame).values():
            mark.text, mark[:] = None, []
        target.text, target[:] = frame.text, list(frame)
    marks, label = marked_sentences(target), sentence.get("mid", "")
    if label not in marks:
        marks[label] = target.makeelement(sentence.tag, sentence.attrib)
        order = list(marked_sentences(next(sentence.iterancestors("{*}seg-source"))))
        earlier = [marks[other] for other in order[: order.index(label)] if other in marks]
        if earlier:
            earlier[-1].addnext(marks[label])
        else:
            target.insert(0, marks[label])
    return marks[label]
