"""Writes an XLIFF file again, so that all but its changed units stays byte for byte."""

import codecs
import re
from itertools import count

from lxml import etree

from paratune.corpus.documents.document import line_end_of, spliced
from paratune.corpus.formats.xml_stream import Element, local_name
from paratune.errors import InputError

_CHANGEABLE = {"xliff", "file", "trans-unit", "unit"}
_MARKUP = re.compile(
    r"""<!--.*?-->|<!\[CDATA\[.*?]]>|<\?.*?\?>|<(?:"[^"]*"|'[^']*'|[^<>"']++)*+>""", re.DOTALL
)


class EditedXml:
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
