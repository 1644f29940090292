"""Reads XML one unit at a time and within limits, and turns inline markup into plain text."""

import html
import re
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import lru_cache
from typing import Any, BinaryIO

from paratune.corpus.lines import open_decompressed, unwrapped
from paratune.errors import InputError
from paratune.limits import XML_DEPTH, XML_EMBEDDED_BYTES, XML_UNIT_BYTES
from paratune.storage.location import File

Element = Any  # lxml has no type annotations for its elements.
XML_LANG = "{http://www.w3.org/XML/1998/namespace}lang"
XML_SPACE = "{http://www.w3.org/XML/1998/namespace}space"
_SETTINGS = {"resolve_entities": False, "remove_comments": True, "remove_pis": True}
_TOO_DEEP = f"it is nested over {XML_DEPTH} deep."
_EMBEDDED = "internal-file"  # Trados keeps the whole original document in this element.

_PLACEHOLDERS = {"ph", "x"}
OPENERS, CLOSERS = {"bpt", "bx", "sc", "sm"}, {"ept", "ex", "ec", "em"}
_CODES = {"it", "ut", *_PLACEHOLDERS, *OPENERS, *CLOSERS}
_STYLES = "b|i|u|s|em|strong|span|a|font|sub|sup|cf|csf|bold|italic|underlined?"
_BLOCKS = "br|p|div|li|tr|td|th|hr|h[1-6]|tab|cr|lb|line-?break|paragraph"
_BREAK_CODE = re.compile(
    rf"\s+|(\\[nrt])+|.*(</?(\w+:)?({_BLOCKS})[\s/>]|\\(line|par|tab)\b).*", re.I | re.S
)
_STYLE_CODE = re.compile(rf"(</?({_STYLES})(\s[^<>]*)?>)+|\{{?\\[a-z]+\d*\b[^<>]*|\}}", re.I)
_BREAK_TYPE = re.compile(rf"(^|[\s:-])(pb|cb|newline|break|{_BLOCKS})(\s|$)")
_STYLE_TYPE = re.compile(rf"(^|[\s:-])({_STYLES})(\s|$)")
# Trados writes x-sdl-deleted, memoQ has tctype="del", and other tools use similar words.
DELETION_TYPE = re.compile(r"(^|[\s:_-])(del|deleted?|deletion|removed)([\s_-]|$)")
_MEMOQ_VALUE = re.compile(r'<mq:[\w-]+\s[^>]*?\bval="([^"]*)"')
# Phrase writes its codes into the text: {1>formatted<1}, a lone {2}, and {j} between two segments.
PHRASE_CODE = re.compile(r"\{(?:\d+|[biu^_]+)>|<(?:\d+|[biu^_]+)\}|\{(\d+|j)\}")


class _LimitedReader:
    """Limits a unit's size, as lxml cannot: it holds all that it has not yet handed over."""

    def __init__(self, file: File, binary: BinaryIO) -> None:
        self._file, self._binary = file, binary
        self.spent, self.is_embedded = 0, False

    def read(self, size: int) -> bytes:
        self.spent += len(block := self._binary.read(size))
        if self.spent > (limit := XML_EMBEDDED_BYTES if self.is_embedded else XML_UNIT_BYTES):
            raise InputError(
                f"{self._file} goes on for over {limit:,} bytes without a segment or document "
                "that ends. Split that part, or check the file's format."
            )
        return block


def xml_elements(file: File, units: set[str]) -> Iterator[tuple[str, str, Element]]:
    """Yields ("start", name, element) for every element, and ("end", name, element) for a unit.

    A unit is dropped from memory once it has been handed over. A file that declares entities is
    refused.
    """
    depth = 0
    # The parser's own limits would refuse a large embedded file, so ours take their place.
    with _parsing(file, events=("start", "end"), huge_tree=True) as (source, parser):
        for event, element in parser:
            name = local_name(element)
            depth += 1 if event == "start" else -1
            source.is_embedded = name == _EMBEDDED and event == "start"
            if event == "start":
                if depth == 1:
                    _refuse_entities(file, element)
                elif depth > XML_DEPTH:
                    raise InputError(f"{file}, line {element.sourceline}: {_TOO_DEEP}")
                yield event, name, element
            elif depth and (name in units or name == _EMBEDDED):
                if name in units:
                    yield event, name, element
                _forget(element)
                source.spent = 0


def xml_units(file: File, name: str) -> Iterator[Element]:
    """Yields only the finished units, three times as fast. The parser itself limits the depth."""
    with _parsing(file, tag=f"{{*}}{name}") as (source, parser):
        for number, (_, unit) in enumerate(parser):
            if not number:
                _refuse_entities(file, unit)
            yield unit
            if source.spent:  # The parser has read on, which it does every few dozen units.
                _forget(unit)
                source.spent = 0


@contextmanager
def _parsing(file: File, **settings: Any) -> Iterator[tuple[_LimitedReader, Any]]:
    from lxml import etree  # Python's own parser misreads encoding='utf8', which WMT's files have.

    with open_decompressed(file) as binary:
        source = _LimitedReader(file, binary)
        parser = etree.iterparse(source, **_SETTINGS, **settings)
        try:
            yield source, parser
        except etree.ParseError as error:
            # The exception may name only a consequence, but the parser's log has the first fault.
            first = next(iter(parser.error_log.filter_from_errors()), None)
            line, message = (first.line, first.message) if first else (error.lineno, error.msg)
            if "depth" in message:  # The parser reads ahead, and may reach its own limit first.
                raise InputError(f"{file}, line {line}: {_TOO_DEEP}") from error
            raise InputError(
                f"{file}, line {line or 1}: it is not well-formed XML ({message.strip()}). "
                "Look for an & in place of &amp;, a control character, or an encoding other than "
                "the one that the first line declares."
            ) from error


def _refuse_entities(file: File, element: Element) -> None:
    declarations = element.getroottree().docinfo.internalDTD
    if declarations is not None and declarations.entities():
        raise InputError(f"{file} declares XML entities. Save it without them.")


def _forget(unit: Element) -> None:
    """Drops the unit's content and all that precedes it, such as the groups around earlier ones."""
    unit.clear()
    while (parent := unit.getparent()) is not None:
        while unit.getprevious() is not None:
            del parent[0]
        unit = parent


def local_name(element: Element) -> str:
    return _without_namespace(element.tag)


@lru_cache(maxsize=256)
def _without_namespace(tag: object) -> str:
    return str(tag).rpartition("}")[2]


def segment_text(segment: Element | None, codes: Mapping[str, str] = {}) -> str:
    """`codes` has the original markup by id, where a file keeps it outside the segment."""
    if segment is None:
        return ""
    if not len(segment):
        return unwrapped(segment.text or "")
    return re.sub("  +", " ", unwrapped("".join(_pieces(segment, codes))))


def without_phrase_codes(text: str, codes: Mapping[str, str]) -> str:
    def stand_in(code: re.Match[str]) -> str:
        if code[1] == "j" or _BREAK_CODE.fullmatch(codes.get(code[1], "")):
            return "\n"
        return code[0] if code[1] else ""

    return unwrapped(PHRASE_CODE.sub(stand_in, text))


def _pieces(element: Element, codes: Mapping[str, str]) -> Iterator[str]:
    yield element.text or ""
    deleted_until = None  # A deletion may also lie between an opening and a closing marker.
    for child in element:
        name, types = local_name(child), code_types(child)
        if deleted_until is not None:
            if name not in CLOSERS or pair_id(child) != deleted_until:
                continue
            deleted_until = None
        elif name == "del" or DELETION_TYPE.search(types):
            if name in OPENERS:
                deleted_until = pair_id(child)
                continue
        elif name in _CODES:
            yield _stand_in(child, types, codes)
        elif name == "cp":
            yield _character(child.get("hex", ""))
        elif not isinstance(child.tag, str):  # An entity such as &nbsp; passes if a DTD is named.
            yield html.unescape(child.text)
        elif name == "br":
            yield "\n"
        else:
            edge = "\n" if _BREAK_TYPE.search(types) else ""
            yield from (edge, *_pieces(child, codes), edge)
        yield child.tail or ""


def _stand_in(element: Element, types: str, codes: Mapping[str, str]) -> str:
    """Returns what takes the place of an inline code in the text."""
    shown, kept = original_markup(element, codes)
    if is_break(types, shown or kept):
        return "\n"
    is_style = _STYLE_TYPE.search(types) or _STYLE_CODE.fullmatch(shown or kept)
    if is_style or local_name(element) not in _PLACEHOLDERS:
        return ""
    label = element.get("id") or element.get("x") or ""
    return shown or (kept if kept and not kept.startswith("<") else f"{{{label}}}")


def original_markup(element: Element, codes: Mapping[str, str]) -> tuple[str, str]:
    """Returns what an inline code says that it stands for, and what the file keeps for it."""
    own = "".join([element.text or "", *(child.tail or "" for child in element)])
    if value := _MEMOQ_VALUE.match(own):
        own = html.unescape(value[1])
    shown = element.get("equiv-text") or element.get("equiv") or own or element.get("disp", "")
    return shown, codes.get(element.get("dataRef") or element.get("id"), "")


@lru_cache(maxsize=1024)
def is_break(types: str, markup: str) -> bool:
    return bool(_BREAK_TYPE.search(types) or _BREAK_CODE.fullmatch(markup))


def code_types(element: Element) -> str:
    """Joins the values of type, ctype, mtype, subType and the tools' own such attributes."""
    return " ".join([v for key, v in element.items() if key.lower().endswith("type")]).lower()


def pair_id(marker: Element) -> str:
    return next(filter(None, map(marker.get, ("startRef", "rid", "i", "id"))), "")


def _character(digits: str) -> str:
    """XLIFF 2 spells out the characters that XML cannot hold. All but the spaces are dropped."""
    code = int(digits, 16) if re.fullmatch("[0-9A-Fa-f]{1,6}", digits) else 0
    return " " if code <= sys.maxunicode and chr(code).isspace() else ""
