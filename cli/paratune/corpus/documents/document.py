"""What a file format provides so that `decode` can translate its files in place."""

import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

from paratune.corpus.formats.directions import Direction
from paratune.corpus.formats.format import FileFormat
from paratune.corpus.formats.table import PLAIN, format_name
from paratune.corpus.lines import format_of, is_compressed, open_decompressed
from paratune.errors import InputError
from paratune.limits import DOCUMENT_BYTES
from paratune.text.markup import find_codes

# Translating such a file line by line would also translate its keys, commands or code blocks.
# Suffixes that are also the codes of languages, such as .ts and .arb, are left out.
_STRUCTURED = {
    "Markdown": ".md .markdown .mdx .rmd .qmd",
    "a document with markup": ".rst .adoc .asciidoc .tex .org .typ .html .htm .xhtml .dita .svg",
    "a file of keys and values": ".json .json5 .yaml .yml .toml .ini .cfg .conf .properties "
    ".strings .stringsdict .xcstrings .resx .resw .plist .ftl .ipynb",
    "a subtitle file": ".srt .vtt .ass .ssa .sbv .ttml",
    "source code": ".py .js .jsx .tsx .vue .php .java",
}


class Gap(NamedTuple):
    """A source whose target is empty."""

    text: str  # Each of the file's own inline codes is one character in it, from `markup.marker`.
    line: int  # The source is on this line of the file.
    direction: Direction
    fill: Callable[[str], None]  # It takes a translation that has all of the source's codes.

    def fitted(self, translation: str) -> str:
        """Returns what may be written for the source, which is nothing if the translation is unfit.

        Protection has seen to a source with codes. Any other keeps the spaces around it, and must
        gain no code. One without words stays as it is.
        """
        if find_codes(self.text):
            return translation
        if not any(map(str.isalpha, self.text)):
            return self.text
        if not translation.strip() or find_codes(translation):
            return ""
        return self.text.replace(self.text.strip(), translation.strip())


class Document(ABC):
    """A whole file in memory."""

    def __init__(self, reader: FileFormat) -> None:
        self.file = reader.file
        with open_decompressed(self.file) as binary:
            self.original = binary.read(DOCUMENT_BYTES + 1)
        if len(self.original) > DOCUMENT_BYTES:
            raise InputError(
                f"{self.file} has over {DOCUMENT_BYTES:,} bytes, which is the limit for a file "
                "that is written again. Split it, or translate its text with --lines."
            )

    @classmethod
    def output_name(cls, name: str) -> str:
        """The translated file has the name of the original, but is not compressed."""
        return name.rpartition(".")[0] if is_compressed(name) else name

    @abstractmethod
    def gaps(self, target: str | None) -> Iterator[Gap]:
        """`target` is the language of the translations, for a file that names none."""

    @abstractmethod
    def written(self) -> bytes:
        """Returns the file with the gaps that have been filled, and all else as it was."""


def line_end_of(text: str) -> str:
    return "\r\n" if re.match(r"[^\n]*\r\n", text) else "\n"


def spliced(text: str, edits: Iterable[tuple[int, int, str]]) -> str:
    """Replaces the span of each edit by its new text. Edits at one place keep their order."""
    parts, position = list[str](), 0
    for start, end, new in sorted(edits, key=lambda edit: edit[0]):
        parts += text[position:start], new
        position = end
    return "".join([*parts, text[position:]])


def require_plain_text(path: str) -> None:
    """Refuses a file whose suffix shows a structure that `decode` would not keep."""
    suffix = format_of(path)
    for kind, suffixes in _STRUCTURED.items():
        if suffix in suffixes.split() and format_name(path) == PLAIN:
            raise InputError(
                f"{path} is {kind}, whose structure would be translated along with its text. "
                "Convert it to XLIFF or PO, or give --lines to translate every line as it stands."
            )
