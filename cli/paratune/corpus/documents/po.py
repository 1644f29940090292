"""Fills the empty translations of a PO file. Only the lines that change are written anew."""

import codecs
import io
import logging
import re
from collections import deque
from collections.abc import Container, Iterable, Iterator
from functools import partial
from itertools import islice

from paratune.corpus.documents.document import (
    Document,
    Gap,
    Status,
    declared_in,
    line_end_of,
    names_its_source,
    spliced,
    with_edges,
)
from paratune.corpus.formats.po import (
    ESCAPES,
    FORM_SEPARATOR,
    FUZZY,
    PLURAL_FORMS,
    Po,
    PoEntry,
    header_direction,
    joined_forms,
    plural_forms,
    plural_rule,
)
from paratune.corpus.lines import format_of
from paratune.errors import InputError
from paratune.text.languages import posix_locale, same_language
from paratune.text.markup import find_codes
from paratune.text.syntax import as_java_reads

logger = logging.getLogger(__name__)
_NOTES = {
    Status.MACHINE: "Machine translation by paratune",
    Status.OTHER_CONTEXT: "From the translation memory, where it has another context",
    Status.MEMORY: "From the translation memory",
}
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
        # By its first line: an entry, and its new translations by keyword.
        self._filled: dict[int, tuple[PoEntry, dict[str, tuple[str, Status]]]] = {}

    @classmethod
    def output_name(cls, name: str) -> str:
        """A template that has been filled is a PO file."""
        return re.sub(r"(?i)\.pot$", ".po", super().output_name(name))

    def _sources(self, target: str | None) -> Iterator[tuple[str, list[Gap]]]:
        if self._is_template_for(target):
            self.is_relabelled, self._direction = True, (self._direction[0], None)
            self._fields = re.sub(r"(?m)^(Language|Plural-Forms):.*", r"\1: ", self._fields)
        self._language = self._direction[1] or target
        for entry in self._reader.entries():
            if entry.strings["msgid"]:
                forms = self._empty_forms(entry).items()
                yield entry.strings["msgid"], [self._gap(entry, *form) for form in forms]

    def _is_template_for(self, target: str | None) -> bool:
        """A .pot is a template whatever other language it names, unless it has translations."""
        named = self._direction[1]
        is_other = bool(named and target and not same_language(named, target))
        is_pot = is_other and format_of(self.file.name) == ".pot"
        is_marked = is_pot or names_its_source(self._direction, target)
        return is_marked and all(map(_is_copy, self._reader.entries()))

    def _gap(self, entry: PoEntry, source: str, keywords: list[str]) -> Gap:
        notes = " ".join(each for each in entry.comments if each not in _NOTES.values())
        gap = Gap(
            source,
            entry.lines["msgid"][0] + 1,
            self._direction,
            partial(self._fill, entry, source, keywords),
            entry.strings.get("msgctxt", ""),
            (notes,) if notes else (),
            *declared_in(entry.flags),
            joined_forms(entry.sources()) if "msgid_plural" in entry.strings else "",
        )
        # msgfmt wants the translation to fill just the placeholders that its source fills.
        if "java-format" in entry.flags and (text := as_java_reads(gap.text)) != gap.text:
            gap.text = text
            logger.warning(
                "%s, line %d: Java hides a lone ' and fills no placeholder after it. Write ''.",
                *(self.file, gap.line),
            )
        return gap

    def written(self) -> bytes:
        # msgfmt refuses an entry that has only some of its forms.
        changes = [
            (entry, new)
            for entry, new in self._filled.values()
            if len(new) == sum(map(len, self._empty_forms(entry).values()))
        ]
        if not changes:
            return self.original
        text, fields = self.original.decode(self._encoding), self._new_fields()
        mark = "\ufeff" * text.startswith("\ufeff")
        entries = [*(entry for entry, _ in changes), *filter(None, [self._header])]
        editor = _Editor(text.removeprefix(mark), entries)
        if self._header and fields != self._header.strings.get("msgstr"):
            editor.replace_translations(self._header, {"msgstr": fields})
        for entry, new in changes:
            editor.mark(entry, min(status for _, status in new.values()))
            kept = [] if self.is_relabelled else [key for key in entry.lines if entry.strings[key]]
            editor.replace_translations(entry, {key: new[key][0] for key in new}, kept)
        header = [] if self._header else ['msgid ""', *_spelt("msgstr", fields), "", ""]
        text = mark + editor.line_end.join(header) + editor.edited()
        try:
            return text.encode(self._charset())
        except UnicodeEncodeError as error:
            raise InputError(
                f"{self.file} is in {self._charset()}, which lacks the translation's "
                f"{text[error.start]!r}. Convert the file with `msgconv --to-code=UTF-8`."
            ) from error

    def _fill(
        self, entry: PoEntry, source: str, keywords: list[str], text: str, status: Status
    ) -> bool:
        """A match from the memory may have all of a plural's forms."""
        new = dict.fromkeys(keywords, text)
        if len(forms := text.split(FORM_SEPARATOR)) > 1:
            rule = plural_rule(self._fields, self._language)
            if not rule or len(forms) != rule[0]:
                return False
            new = {key: with_edges(source, forms[int(key[-2])]) for key in keywords}
        elif len(keywords) > 1 and status != Status.MACHINE:
            return False  # One approved wording does not serve both 2 and 5 in Russian.
        _, strings = self._filled.setdefault(entry.start, (entry, {}))
        strings.update({key: (each, status) for key, each in new.items()})
        return True

    def _empty_forms(self, entry: PoEntry) -> dict[str, list[str]]:
        """Returns each source that has to be translated, and the keywords that it is for."""
        strings = {} if self.is_relabelled else entry.strings  # A template's copies do not count.
        forms: dict[str, list[str]] = {}
        if "msgid_plural" not in entry.strings:
            return {} if strings.get("msgstr") else {entry.strings["msgid"]: ["msgstr"]}
        if strings and all(entry.translations()):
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
            fields = _with_field(fields, "Language", posix_locale(self._language))
        if not charset or charset[1].upper() in _TEMPLATE_CHARSETS:
            name = codecs.lookup(self._encoding).name.upper().replace("ISO8859", "ISO-8859")
            fields = _with_field(fields, "Content-Type", f"text/plain; charset={name}")
        needs_rule = self._has_open_plurals or "Plural-Forms:" in fields
        rule = plural_rule(fields, self._language)
        if rule and needs_rule and not PLURAL_FORMS.search(fields):
            fields = _with_field(fields, "Plural-Forms", f"nplurals={rule[0]}; plural={rule[1]};")
        return fields


def _is_copy(entry: PoEntry) -> bool:
    """Tells whether an entry has no translation but its source, as msginit writes for English."""
    return entry.is_header() or set(entry.translations()) <= {"", *entry.sources()}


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

    def mark(self, entry: PoEntry, status: Status) -> None:
        """Adds the note and the flag, each where gettext's order of comments has it."""
        start = self._offsets[entry.start]
        end = self._offsets[min(own[0] for own in entry.lines.values())]
        if _NOTES[status] not in entry.comments:
            later = _TOOL_COMMENT.search(self._text, start, end)
            self._insert(later.start() if later else end, f"# {_NOTES[status]}{self.line_end}")
        if entry.is_fuzzy or status == Status.MEMORY:
            return
        flags = _FLAGS_OR_PREVIOUS.search(self._text, start, end)
        if flags and flags[0].endswith(","):
            self._insert(flags.end(), f" {FUZZY},")
        else:
            self._insert(flags.start() if flags else end, f"#, {FUZZY}{self.line_end}")

    def replace_translations(
        self, entry: PoEntry, strings: dict[str, str], kept: Container[str] = ()
    ) -> None:
        """`strings` has the new ones by keyword. Of the others, only the `kept` ones stay."""
        old = {key: self._span(own) for key, own in entry.lines.items() if key.startswith("msgstr")}
        new = {key: self._text[slice(*old[key])] for key in old if key in kept}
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
