"""Reads XML one unit at a time and within limits. A file that declares entities is refused."""

import re
from collections.abc import Iterator
from typing import Any, BinaryIO

from paratune.corpus.lines import open_decompressed
from paratune.errors import InputError
from paratune.limits import XML_DEPTH, XML_EMBEDDED_BYTES, XML_UNIT_BYTES
from paratune.storage.location import File

Element = Any  # lxml has no type annotations for its elements.
XML_LANG = "{http://www.w3.org/XML/1998/namespace}lang"
XML_SPACE = "{http://www.w3.org/XML/1998/namespace}space"
# The parser's own limits would refuse a large embedded file, so ours take their place.
_SETTINGS = {
    "resolve_entities": False,
    "remove_comments": True,
    "remove_pis": True,
    "huge_tree": True,
}
_TOO_DEEP = f"it is nested over {XML_DEPTH} deep."
_EMBEDDED = "internal-file"  # Trados keeps the whole original document in this element.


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

    A unit is dropped from memory once it has been handed over.
    """
    from lxml import etree  # Python's own parser misreads encoding='utf8', which WMT's files have.

    with open_decompressed(file) as binary:
        source, depth = _LimitedReader(file, binary), 0
        parser = etree.iterparse(source, ("start", "end"), **_SETTINGS)
        try:
            for event, element in parser:
                name = local_name(element)
                depth += 1 if event == "start" else -1
                source.is_embedded = name == _EMBEDDED and event == "start"
                if event == "start":
                    if depth == 1 or depth > XML_DEPTH:
                        _check(file, element, depth)
                    yield event, name, element
                elif depth and (name in units or name == _EMBEDDED):
                    if name in units:
                        yield event, name, element
                    _forget(element)
                    source.spent = 0
        except etree.ParseError as error:
            # The exception may name only a consequence, but the parser's log has the first fault.
            first = next(iter(parser.error_log.filter_from_errors()), None)
            line, message = (first.line, first.message) if first else (error.lineno, error.msg)
            raise InputError(f"{file}, line {line or 1}: {_cause(file, message)}") from error


def _check(file: File, element: Element, depth: int) -> None:
    if depth > XML_DEPTH:
        raise InputError(f"{file}, line {element.sourceline}: {_TOO_DEEP}")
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


def _cause(file: File, message: str) -> str:
    """Rewords the parser's message where that would hide a common cause."""
    message = message.strip()
    with open_decompressed(file) as binary:
        start = binary.read(200)
    # A declaration that can be read as ASCII is not in UTF-16, whatever it says.
    found = re.search(rb"""<\?xml[^>]*encoding=["']([\w.-]+)""", start)
    declared = found[1].decode() if found else ""
    if re.fullmatch(r"(?i)utf-?(16|32).*|ucs.*|unicode", declared) or "encoding" in message.lower():
        claim = f"it declares the encoding {declared}" if declared else "it declares no encoding"
        return (
            f"{claim}, but its bytes are not {declared or 'UTF-8'}. Save it as UTF-8, with "
            'encoding="UTF-8" in its first line.'
        )
    if character := re.search(r"(?i)char value (\d+)|Char (0x\w+)", message):
        code = int(character[1] or character[2], 0)
        return f"XML does not allow the control character U+{code:04X} (&#x{code:X};). Remove it."
    if "depth" in message:  # The parser reads ahead, and may reach its own limit before ours.
        return _TOO_DEEP
    if "entity" in message.lower():
        return f"an & starts no entity that XML knows ({message}). Write &amp; or the character."
    return f"it is not well-formed XML ({message}). Mend the line, or export the file again."


def local_name(element: Element) -> str:
    return str(element.tag).rpartition("}")[2]
