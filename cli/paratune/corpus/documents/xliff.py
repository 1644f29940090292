"""Fills the empty targets of XLIFF 1.2 and 2, and marks them as machine translation."""

import codecs
import re
from collections import ChainMap, deque
from collections.abc import Iterator, MutableMapping
from copy import deepcopy
from functools import partial
from itertools import count

from lxml import etree

from paratune.corpus.documents.document import Document, Gap, line_end_of, spliced
from paratune.corpus.documents.xliff_codes import CodedText
from paratune.corpus.formats.directions import Direction
from paratune.corpus.formats.xliff import (
    CONFIRMED_IN_PHRASE,
    REVIEWED_STATES,
    STALE_STATES,
    Xliff,
    codes_in,
    declared_direction,
    is_po_header,
    is_untranslatable,
    marked_sentences,
    trados_markup,
)
from paratune.corpus.formats.xml_stream import XML_LANG, XML_SPACE, Element, local_name
from paratune.errors import InputError
from paratune.limits import DOCUMENT_NODES
from paratune.text.languages import language_tag

_MARKS_1 = {"state": "needs-review-translation", "state-qualifier": "mt-suggestion"}
_MARKS_2 = {"state": "translated", "subState": "paratune:machine-translation"}
_MARKS_IN_TRADOS = {"conf": "Draft", "origin": "mt", "origin-system": "paratune"}
# Where a unit has one of these tools' own attributes, it gets this value.
_MARKS_OF_TOOLS = {
    "{MQXliff}status": "MachineTranslated",
    "{http://www.memsource.com/mxlf/2.0}trans-origin": "mt",
}
_CHANGEABLE = {"xliff", "file", "trans-unit", "unit"}
_MARKUP = re.compile(
    r"""<!--.*?-->|<!\[CDATA\[.*?]]>|<\?.*?\?>|<(?:"[^"]*"|'[^']*'|[^<>"']++)*+>""", re.DOTALL
)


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
        self._xml = _EditedXml(self.original, self.file)

    def gaps(self, target: str | None) -> Iterator[Gap]:
        for file in self._xml.root.iter("{*}file"):
            markup = {tag.get("id"): trados_markup(tag) for tag in file.iter("{*}tag")}
            direction = declared_direction(file) or declared_direction(self._xml.root)
            for unit in list(file.iter("{*}trans-unit", "{*}unit")):
                if not (is_untranslatable(unit) or _is_locked(unit) or is_po_header(unit)):
                    yield from self._gaps_in(unit, markup, direction or (None, None), target)

    def written(self) -> bytes:
        return self._xml.written()

    def _gaps_in(
        self, unit: Element, markup: MutableMapping[str, str], pair: Direction, target: str | None
    ) -> Iterator[Gap]:
        markup, is_phrase = ChainMap(codes_in(unit), markup), CONFIRMED_IN_PHRASE in unit.attrib
        if pair[1] is None and (existing := unit.find("{*}target")) is not None:
            pair = pair[0], existing.get(XML_LANG)
        for source in _open_sources(unit):
            if (coded := CodedText(source, markup, is_phrase)).text.strip():
                fill = partial(self._fill, unit, source, coded, pair[1] or target)
                yield Gap(coded.text, source.sourceline, pair, fill)

    def _fill(
        self, unit: Element, source: Element, coded: CodedText, language: str | None, text: str
    ) -> None:
        is_second = local_name(unit) == "unit"
        holder = source.getparent() if is_second else unit
        self._declare(unit, language, is_second)
        target = _target_of(holder, language)
        coded.write(text, _sentence_in(target, source) if local_name(source) == "mrk" else target)
        (holder if is_second else target).attrib.update(_MARKS_2 if is_second else _MARKS_1)
        unit.attrib.update({key: new for key, new in _MARKS_OF_TOOLS.items() if key in unit.attrib})
        if (definition := _trados_definition(unit, source)) is not None:
            definition.attrib.update(_MARKS_IN_TRADOS)
        self._xml.changed(unit)

    def _declare(self, unit: Element, language: str | None, is_second: bool) -> None:
        """Adds the target language to a file that does not name one."""
        owner = next(unit.iterancestors("{*}xliff" if is_second else "{*}file"), self._xml.root)
        attribute = "trgLang" if is_second else "target-language"
        if owner.get(attribute):
            return
        if language:
            owner.set(attribute, language_tag(language))
            self._xml.changed(owner, content=False)
        elif is_second:
            raise InputError(
                f"{self.file} must name its target language. Give --src-lang and --tgt-lang."
            )


def _open_sources(unit: Element) -> Iterator[Element]:
    """Yields each source, or marked sentence in one, that waits for a translation."""
    for holder in unit.findall("{*}segment") if local_name(unit) == "unit" else [unit]:
        source, target = holder.find("{*}source"), holder.find("{*}target")
        state = holder.get("state") or (None if target is None else target.get("state"))
        # Somebody meant a reviewed target to be empty.
        if source is None or state in REVIEWED_STATES or _is_locked(holder):
            continue
        sources, targets = marked_sentences(holder.find("{*}seg-source")), marked_sentences(target)
        is_new = state in STALE_STATES
        is_open = _is_open(source, target, is_new)
        if not sources or not (targets or is_open):
            yield from [source] * is_open
            continue
        for label, sentence in sources.items():
            definition = _trados_definition(unit, sentence)
            if definition is not None and _is_locked(definition):
                continue
            if _is_open(sentence, targets.get(label), is_new or _is_copy_in_trados(definition)):
                yield sentence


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


class _EditedXml:
    """An XML tree of which only the changed elements are written anew.

    A parser forgets how a file was spelt: its quotes, entities, line ends and the spaces in its
    tags. Writing the whole tree would therefore change lines that nobody has touched.
    """

    def __init__(self, original: bytes, name: object) -> None:
        """The file must have passed the checks of `xml_elements`."""
        parser = etree.XMLParser(resolve_entities=False, strip_cdata=False, huge_tree=True)
        self._original, self._name = original, name
        self.root = etree.fromstring(original, parser)
        self._original_places = self._places()
        self._changed: dict[Element, bool] = {}

    def changed(self, element: Element, content: bool = True) -> None:
        """Notes a change. Without `content`, only the element's attributes have changed."""
        self._changed[element] = content

    def written(self) -> bytes:
        if not self._changed:
            return self._original
        encoding = self._encoding()
        old, new = self._original.decode(encoding), etree.tostring(self.root, encoding="unicode")
        old_spans = self._spans(old, self._original_places)
        new_spans = self._spans(new, self._places())
        line_end = line_end_of(old)
        edits = (
            (start, end, new[slice(*new_spans[element])].replace("\n", line_end))
            for element, (start, end) in old_spans.items()
        )
        return spliced(old, edits).encode(encoding, "xmlcharrefreplace")

    def _places(self) -> dict[int, Element]:
        """Returns the elements that may change, by their number among all in document order."""
        numbered = enumerate(self.root.iter(etree.Element))
        return {n: each for n, each in numbered if not n or local_name(each) in _CHANGEABLE}

    def _encoding(self) -> str:
        """Returns a codec that keeps the byte order and its mark, which plain utf-16 does not."""
        for name in ("utf-32-le", "utf-32-be", "utf-16-le", "utf-16-be"):
            if self._original.startswith(("\ufeff".encode(name), "<".encode(name))):
                return name
        if self._original.startswith(codecs.BOM_UTF8):
            return "utf-8"
        declared: str = self.root.getroottree().docinfo.encoding
        try:
            return codecs.lookup(declared).name
        except LookupError as error:
            raise InputError(
                f"{self._name} cannot be written in {declared}. Save it as UTF-8."
            ) from error

    def _spans(self, text: str, places: dict[int, Element]) -> dict[Element, tuple[int, int]]:
        """Returns the start and end in `text` of each changed element. lxml knows only lines."""
        spans, opened, numbers = {}, [], count()
        for tag in _MARKUP.finditer(text):
            if (kind := text[tag.start() + 1]) in "!?":
                continue
            if kind != "/":
                opened.append((places.get(next(numbers)), tag))
            if kind == "/" or tag[0].endswith("/>"):
                element, first = opened.pop()
                if element in self._changed:
                    spans[element] = first.start(), (tag if self._changed[element] else first).end()
        return spans
