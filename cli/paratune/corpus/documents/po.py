"""Fills the empty translations of a PO file. Only the lines that change are written anew."""

import codecs
import io
import re
from collections import deque
from collections.abc import Iterable, Iterator
from functools import partial
from itertools import islice

from paratune.corpus.documents.document import Document, Gap, line_end_of, spliced
from paratune.corpus.formats.po import (
    ESCAPES,
    FUZZY,
    PLURAL_FORMS,
    Po,
    PoEntry,
    header_direction,
    plural_forms,
    plural_rule,
)
from paratune.errors import InputError
from paratune.text.languages import language_tag
from paratune.text.markup import find_codes

_NOTE = "# Machine translation by paratune"
_ESCAPED = str.maketrans(
    {character: f"\\{letter}" for letter, character in ESCAPES.items()} | {"\\": r"\\", '"': r"\""}
)
_CHARSET = re.compile(r"^Content-Type:.*charset=([\w-]+)", re.M)
_TOOL_COMMENT = re.compile(r"^[ \t]*#[.:,|]", re.M)
_FLAGS_OR_PREVIOUS = re.compile(r"^[ \t]*#[,|]", re.M)
_TEMPLATE_CHARSETS = ("CHARSET", "ASCII", "US-ASCII")


class PoDocument(Document):
    def __init__(self, reader: Po) -> None:
        super().__init__(reader)
        self._reader, self._encoding = reader, reader.reading.encoding
        self._header = next(filter(PoEntry.is_header, reader.entries()), None)
        self._fields = self._header.strings.get("msgstr", "") if self._header else ""
        self._direction = header_direction(self._fields)
        self._language = self._direction[1]
        self._has_open_plurals = False
        self._filled: dict[int, tuple[PoEntry, dict[str, str]]] = {}  # By the entry's first line.

    @classmethod
    def output_name(cls, name: str) -> str:
        """A template that has been filled is a PO file."""
        return re.sub(r"(?i)\.pot$", ".po", super().output_name(name))

    def gaps(self, target: str | None) -> Iterator[Gap]:
        self._language = self._direction[1] or target
        for entry in self._reader.entries():
            for source, keywords in self._empty_forms(entry).items():
                fill = partial(self._fill, entry, keywords)
                yield Gap(source, entry.lines["msgid"][0] + 1, self._direction, fill)

    def written(self) -> bytes:
        if not self._filled:
            return self.original
        changes = list(self._filled.values())
        fields = self._new_fields()
        if self._header and fields != self._fields:
            changes.append((self._header, {"msgstr": fields}))
        text = self.original.decode(self._encoding)
        mark = "\ufeff" * text.startswith("\ufeff")
        editor = _Editor(text.removeprefix(mark), [entry for entry, _ in changes])
        for entry, strings in changes:
            if entry is not self._header:
                editor.mark_as_machine_translation(entry)
            editor.replace_translations(entry, strings)
        header = [] if self._header else ['msgid ""', *_spelt("msgstr", fields), "", ""]
        text = mark + editor.line_end.join(header) + editor.edited()
        try:
            return text.encode(self._charset())
        except UnicodeEncodeError as error:
            raise InputError(
                f"{self.file} is in {self._charset()}, which lacks the translation's "
                f"{text[error.start]!r}. Convert the file with `msgconv --to-code=UTF-8`."
            ) from error

    def _fill(self, entry: PoEntry, keywords: list[str], translation: str) -> None:
        # A form without a translation stays empty, and one that the language lacks is dropped.
        empty = {key: "" for own in self._empty_forms(entry).values() for key in own}
        _, strings = self._filled.setdefault(entry.start, (entry, empty))
        strings.update(dict.fromkeys(keywords, translation))

    def _empty_forms(self, entry: PoEntry) -> dict[str, list[str]]:
        """Returns each source that has to be translated, and the keywords that it is for."""
        strings = entry.strings
        forms: dict[str, list[str]] = {}
        if not strings["msgid"]:
            return {}
        if "msgid_plural" not in strings:
            return {} if strings.get("msgstr") else {strings["msgid"]: ["msgstr"]}
        written = [text for keyword, text in strings.items() if keyword.startswith("msgstr")]
        if all(written):
            return {}
        self._has_open_plurals, rule = True, plural_rule(self._fields, self._language)
        by_number = plural_forms(rule, str(self.file))
        for form in range(rule[0] if rule else 0):
            if not strings.get(keyword := f"msgstr[{form}]"):
                forms.setdefault(_source_for(entry, form, by_number), []).append(keyword)
        return forms

    def _charset(self) -> str:
        """A file of plain ASCII can be read in any charset, but must be written in its own."""
        declared = _CHARSET.search(self._fields)
        if declared and declared[1].upper() not in _TEMPLATE_CHARSETS and self.original.isascii():
            try:
                return codecs.lookup(declared[1]).name
            except LookupError as error:
                raise InputError(f"{self.file} names the unknown charset {declared[1]}.") from error
        return self._encoding

    def _new_fields(self) -> str:
        """Returns the header with the fields that a template leaves open."""
        fields, charset = self._fields, _CHARSET.search(self._fields)
        if not self._direction[1] and self._language:
            fields = _with_field(fields, "Language", language_tag(self._language).replace("-", "_"))
        if not charset or charset[1].upper() in _TEMPLATE_CHARSETS:
            name = codecs.lookup(self._encoding).name.upper().replace("ISO8859", "ISO-8859")
            fields = _with_field(fields, "Content-Type", f"text/plain; charset={name}")
        needs_rule = self._has_open_plurals or "Plural-Forms:" in fields
        rule = plural_rule(fields, self._language)
        if rule and needs_rule and not PLURAL_FORMS.search(fields):
            fields = _with_field(fields, "Plural-Forms", f"nplurals={rule[0]}; plural={rule[1]};")
        return fields


def _source_for(entry: PoEntry, form: int, by_number: list[int]) -> str:
    """Returns the singular for the form that serves 1, and the plural for the others.

    Russian's form for 1 also serves 21, so it cannot take a singular like "One file".
    """
    singular, plural = entry.strings["msgid"], entry.strings["msgid_plural"]
    has_number = len(find_codes(singular)) == len(find_codes(plural))
    is_singular = by_number[1] == form != by_number[2] and (
        has_number or by_number.count(form) == 1
    )
    return singular if is_singular else plural


def _with_field(fields: str, name: str, value: str) -> str:
    changed, count = re.subn(rf"(?m)^{name}:.*", lambda _: f"{name}: {value}", fields)
    lines = fields.removesuffix("\n").split("\n") if fields else []
    return changed if count else "\n".join([*lines, f"{name}: {value}", ""])


class _Editor:
    """Edits some entries of a file's text. It stores nothing for each line, which may be blank."""

    def __init__(self, text: str, entries: Iterable[PoEntry]) -> None:
        self._text, self._edits = text, list[tuple[int, int, str]]()
        self.line_end = line_end_of(text)
        wanted = set()
        for entry in entries:
            wanted.add(entry.start)
            wanted.update(n for own in entry.lines.values() for n in (own[0], own[-1] + 1))
        lines, previous = io.StringIO(text), 0
        self._offsets: dict[int, int] = {}  # Where each of the wanted lines starts.
        for number in sorted(wanted):
            deque(islice(lines, number - previous), 0)
            self._offsets[number], previous = lines.tell(), number

    def mark_as_machine_translation(self, entry: PoEntry) -> None:
        """Adds the note and the flag, each where gettext's order of comments has it."""
        start = self._offsets[entry.start]
        end = self._offsets[min(own[0] for own in entry.lines.values())]
        if _NOTE not in self._text[start:end]:
            later = _TOOL_COMMENT.search(self._text, start, end)
            self._insert(later.start() if later else end, _NOTE + self.line_end)
        if entry.is_fuzzy:
            return
        flags = _FLAGS_OR_PREVIOUS.search(self._text, start, end)
        if flags and flags[0].endswith(","):
            self._insert(flags.end(), f" {FUZZY},")
        else:
            self._insert(flags.start() if flags else end, f"#, {FUZZY}{self.line_end}")

    def replace_translations(self, entry: PoEntry, strings: dict[str, str]) -> None:
        """`strings` has the new ones by keyword. The other translations keep their lines."""
        old = {key: self._span(own) for key, own in entry.lines.items() if key.startswith("msgstr")}
        new = {key: self._text[slice(*old[key])] for key in old if entry.strings[key]}
        new |= {key: self.line_end.join(_spelt(key, text)) for key, text in strings.items()}
        lines = self.line_end.join(new[key] for key in sorted(new))
        self._edits.append((min(old.values())[0], max(old.values())[1], lines))

    def edited(self) -> str:
        return spliced(self._text, self._edits)

    def _insert(self, position: int, text: str) -> None:
        self._edits.append((position, position, text))

    def _span(self, lines: list[int]) -> tuple[int, int]:
        """Returns where a string's lines start, and where its last quotation mark ends."""
        start, end = self._offsets[lines[0]], self._offsets[lines[-1] + 1]
        return start, self._text.rindex('"', start, end) + 1


def _spelt(keyword: str, text: str) -> list[str]:
    """As gettext does, a text with line breaks gets one line of the file for each of its own."""
    lines = [f'"{line.translate(_ESCAPED)}"' for line in re.findall(r"[^\n]*\n|[^\n]+", text)]
    return [f'{keyword} ""', *lines] if len(lines) != 1 else [f"{keyword} {lines[0]}"]
