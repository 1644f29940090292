"""What a file format provides so that `decode` can translate its files in place."""

import re
from abc import ABC, abstractmethod
from collections import Counter, deque
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from enum import IntEnum
from itertools import chain

from paratune.corpus.context import NEIGHBOURS
from paratune.corpus.documents.shortcuts import without_shortcut
from paratune.corpus.documents.wrapping import rewrapped, unwrapped_sentences
from paratune.corpus.formats.directions import Direction
from paratune.corpus.formats.format import FileFormat
from paratune.corpus.formats.po import FORM_SEPARATOR
from paratune.corpus.formats.table import PLAIN, format_name
from paratune.corpus.lines import format_of, is_compressed, open_decompressed, unwrapped
from paratune.errors import InputError
from paratune.limits import DOCUMENT_BYTES
from paratune.text.languages import language_tag, primary_language, same_language
from paratune.text.markup import MARKER, Role, find_codes, flat_codes, spelt_out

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
_MAX_LENGTH = re.compile(r"max-length: ?([0-9]{1,9})")
# These ask for something other than a translation: GNOME's and KDE's for the translators' names,
# and GTK's, Qt's and WordPress's for a setting, such as the direction of writing.
_NO_TEXT = re.compile(
    r"(?i:translators?[-_ ]credits)$|(_: )?[A-Z]+[ _](OF|FOR)[ _]TRANSLATORS\b"
    r"|(default|calendar):[\w:]+$|QT_LAYOUT_DIRECTION$|ltr$|(html_lang|number_format)_\w+$"
)


class Status(IntEnum):
    """Says where a target comes from. The lower ones need a review."""

    MACHINE = 0
    OTHER_CONTEXT = 1  # The memory has it, but for another use of the same words.
    MEMORY = 2


@dataclass
class Gap:
    """A source whose target is empty. The model gets `text`, and the memory is asked for `keys`."""

    source: str  # Each of the file's own inline codes is one character in it, from `markup.marker`.
    line: int  # The source is on this line of the file.
    direction: Direction
    write: Callable[[str, Status], bool]  # It tells whether the file could take the target.
    context: str = ""
    notes: tuple[str, ...] = ()
    flags: tuple[str, ...] = ()  # They declare its format as gettext does, such as c-format.
    max_length: int | None = None
    plural_key: str = ""  # A memory has all the forms of a plural entry under this key.
    before: tuple[str, ...] = ()
    after: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        text, self._wraps = unwrapped_sentences(self.source)
        self.text, self._shortcut = without_shortcut(text, self.direction[0] or "en")
        self.keys = tuple(filter(None, [self.plural_key, self.source.strip()]))

    def fitted(self, translation: str) -> str:
        """Returns what may be written for the source, which is nothing if the translation is unfit.

        Protection has seen to a source with codes or flags. Any other must gain no code, and one
        without words stays as it is.
        """
        if not any(map(str.isalpha, self.text)):
            return self.source
        is_protected = self.flags or find_codes(self.text)
        if not translation.strip() or (not is_protected and find_codes(translation)):
            return ""
        text = self._shortcut.placed_in(translation) if self._shortcut else translation
        return rewrapped(with_edges(self.source, text), self._wraps)

    def fill(self, text: str) -> None:
        """Writes what `fitted` has returned, and marks it as machine translation."""
        self.write(text, Status.MACHINE)

    def reuse(self, target: str, context: str = "") -> bool:
        """Writes a match from the memory, which has this context there, if it fits the source."""
        if Counter(MARKER.findall(target)) != Counter(MARKER.findall(self.source)):
            return False
        if not all(forms := target.split(FORM_SEPARATOR)):
            return False
        # A plural's form may spell its number out.
        if len(forms) == 1 and self._arguments(target) != self._arguments(self.source):
            return False
        differs = context and self.context and context != self.context
        status = Status.OTHER_CONTEXT if differs else Status.MEMORY
        return self.write(with_edges(self.source, target), status)

    def _arguments(self, text: str) -> set[str]:
        """Returns the placeholders that a declared format will fill: %s for %s and for %2$s."""
        if all(flag.startswith("no-") for flag in self.flags):
            return set()
        codes = (code for code in flat_codes(text) if code.role in (Role.LONE, Role.ORDERED))
        return {re.sub(r"\d+\$", "", c.text) for c in codes if re.match("%[^%]|{[^{]", c.text)}


class Document(ABC):
    """A whole file in memory."""

    is_relabelled = False  # `gaps` has taken it for a template, though it names a target language.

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

    def gaps(self, target: str | None) -> Iterator[Gap]:
        """`target` is the language of the translations, for a file that names none."""
        before = deque[str](maxlen=NEIGHBOURS)
        waiting = deque[tuple[str, list[Gap]]]()
        readable = ((unwrapped(spelt_out(text)), own) for text, own in self._sources(target))
        for unit in chain(readable, [("", list[Gap]())] * NEIGHBOURS):
            waiting.append(unit)
            if len(waiting) > NEIGHBOURS:
                text, own = waiting.popleft()
                for gap in own:
                    gap.before, gap.after = tuple(before), tuple(t for t, _ in waiting if t)
                    if not (_NO_TEXT.match(gap.source) or _NO_TEXT.match(gap.context)):
                        yield gap
                before.append(text)

    @abstractmethod
    def _sources(self, target: str | None) -> Iterator[tuple[str, list[Gap]]]:
        """Yields every source in order, with its gaps. One that is translated has none."""

    @abstractmethod
    def written(self) -> bytes:
        """Returns the file with the gaps that have been filled, and all else as it was."""


def names_its_source(direction: Direction, wanted: str | None) -> bool:
    """Tells whether a file's target language is only its source's, as in many templates."""
    source, named = direction[0] or "en", direction[1]
    if not (named and wanted) or same_language(named, wanted):
        return False
    usual = ["en-US"] if source == "en" else []
    return language_tag(named) in (language_tag(source), primary_language(source), *usual)


def declared_in(flags: list[str]) -> tuple[tuple[str, ...], int | None]:
    """Returns the formats and the length limit among the flags of gettext or Weblate."""
    limits = (int(found[1]) for flag in flags if (found := _MAX_LENGTH.fullmatch(flag)))
    return tuple(flag for flag in flags if flag.endswith("-format")), min(limits, default=None)


def with_edges(source: str, text: str) -> str:
    """Gives the text the spaces and line breaks that its source starts and ends with."""
    return (
        source[: len(source) - len(source.lstrip())] + text.strip() + source[len(source.rstrip()) :]
    )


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
