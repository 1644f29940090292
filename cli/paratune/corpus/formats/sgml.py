"""WMT's SGML test sets. They are not XML, since they have bare `&` and repeated attributes."""

import re
from collections.abc import Iterator
from itertools import islice

from paratune.corpus.formats.directions import language_or_none
from paratune.corpus.formats.format import FileFormat, Wanted
from paratune.corpus.lines import joined, read_lines
from paratune.corpus.segments import Origin, Segment
from paratune.errors import InputError
from paratune.limits import SGML_CHARACTERS
from paratune.storage.location import File

_TAG = re.compile(r"""<(doc|seg|/seg)((?:\s(?:[^<>"']|"[^"<]*"|'[^'<]*')*+)?)>""", re.IGNORECASE)
_ATTRIBUTE = re.compile(r"""(?<![\w-])([\w-]++)\s*=\s*(?:"([^"]*)"|'([^']*)'|([^\s"']+))""")
_SET = re.compile(r"<(?:src|ref|tst)set\s[^<>]*", re.IGNORECASE)


class Sgml(FileFormat):
    suffixes = (".sgm", ".sgml")

    def segments(self, wanted: Wanted) -> Iterator[Segment]:
        return read_sgml(self.file, self.reading.encoding)

    def language(self, wanted: Wanted) -> str | None:
        found = _SET.search(" ".join(islice(self.file_lines(), 10)))
        key = "srclang" if wanted.role == "src" else "trglang"
        return language_or_none(_attributes(found[0]).get(key)) if found else None


def read_sgml(file: File, encoding: str) -> Iterator[Segment]:
    """Leaves entities as they stand, as sacreBLEU does, so that the scores agree."""
    refusal = f"{file} has over {SGML_CHARACTERS:,} characters. Use plain text."
    content = joined(read_lines(file, encoding), SGML_CHARACTERS, refusal)
    origlang = document = start = None
    origin, found = Origin(), False
    for tag in _TAG.finditer(content):
        name = tag[1].lower()
        if (start is not None) != (name == "/seg"):
            raise _unbalanced(file, content, tag.start() if start is None else start)
        if name == "doc":
            values = _attributes(tag[2])
            origlang, document = values.get("origlang", "").lower() or None, values.get("docid")
        elif start is not None:
            yield Segment(content[start : tag.start()].strip().replace("\n", " "), origin)
            start, found = None, True
        else:
            number = _attributes(tag[2].removesuffix("/")).get("id")
            origin = Origin(origlang, document, number)
            if tag[2].endswith("/"):
                yield Segment("", origin)
            else:
                start = tag.end()
    if start is not None:
        raise _unbalanced(file, content, start)
    if not found:
        raise InputError(f"{file} has no <seg> element. If it is plain text, rename it to .txt.")


def _attributes(tag: str) -> dict[str, str]:
    return {key.lower(): "".join(value) for key, *value in _ATTRIBUTE.findall(tag)}


def _unbalanced(file: File, content: str, position: int) -> InputError:
    line = content.count("\n", 0, position) + 1
    return InputError(f"{file}, line {line}: <seg> and </seg> don't pair up. Mend the tag.")
