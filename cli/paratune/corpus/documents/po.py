"""Fills the empty translations of a PO file. Only the lines that change are written anew."""

import codecs
import gettext
import re
from collections.abc import Iterator
from functools import partial

from paratune.corpus.documents.document import Document, Gap
from paratune.corpus.formats.po import ESCAPES, FUZZY, Po, PoEntry, header_direction
from paratune.errors import InputError
from paratune.text.languages import language_tag
from paratune.text.markup import find_codes

_NOTE = "# Machine translation by paratune"
_ESCAPED = str.maketrans(
    {character: f"\\{letter}" for letter, character in ESCAPES.items()} | {"\\": r"\\", '"': r"\""}
)
_PLURAL_RULE = re.compile(r"^Plural-Forms: *nplurals *= *([1-9]) *; *plural *=([^;\n]+)", re.M)
_CHARSET = re.compile(r"^Content-Type:.*charset=([\w-]+)", re.M)
_TEMPLATE_CHARSETS = ("CHARSET", "ASCII", "US-ASCII")


class PoDocument(Document):
    def __init__(self, reader: Po) -> None:
        super().__init__(reader)
        self._encoding, self._entries = reader.reading.encoding, list(reader.entries())
        self._header = next((entry for entry in self._entries if entry.is_header()), None)
        self._fields = self._header.strings.get("msgstr", "") if self._header else ""
        self._direction = header_direction(self._fields)
        self._language = self._direction[1]
        self._numbers: list[list[int]] = []  # These numbers take each of the plural forms.
        self._filled: dict[int, dict[str, str]] = {}  # These are the new strings of each entry.

    @classmethod
    def output_name(cls, name: str) -> str:
        """A template that has been filled is a PO file."""
        return re.sub(r"(?i)\.pot$", ".po", super().output_name(name))

    def gaps(self, target: str | None) -> Iterator[Gap]:
        self._language = self._direction[1] or target
        self._numbers = []
        for index, entry in enumerate(self._entries):
            for source, keywords in self._empty_forms(entry).items():
                fill = partial(self._fill, index, keywords)
                yield Gap(source, entry.lines["msgid"][0] + 1, self._direction, fill)

    def written(self) -> bytes:
        if not self._filled:
            return self.original
        text = self.original.decode(self._encoding)
        mark = "\ufeff" * text.startswith("\ufeff")
        lines = text.removeprefix(mark).split("\n")
        line_end = "\r" * lines[0].endswith("\r")
        edited = [[line.removesuffix(line_end)] for line in lines]
        for index, strings in self._filled.items():
            entry = self._entries[index]
            # A form without a translation stays empty, and one that the language lacks is dropped.
            empty = {key: "" for keywords in self._empty_forms(entry).values() for key in keywords}
            _mark(edited, entry)
            _replace(edited, entry, empty | strings)
        if not self._header:
            edited[0][:0] = ['msgid ""', *_spelt("msgstr", self._new_fields()), ""]
        elif (fields := self._new_fields()) != self._fields:
            _replace(edited, self._header, {"msgstr": fields})
        text = mark + f"{line_end}\n".join(line for own in edited for line in own)
        try:
            return text.encode(self._charset())
        except UnicodeEncodeError as error:
            raise InputError(
                f"{self.file} is in {self._charset()}, which lacks the translation's "
                f"{text[error.start]!r}. Convert the file with `msgconv --to-code=UTF-8`."
            ) from error

    def _fill(self, index: int, keywords: list[str], translation: str) -> None:
        self._filled.setdefault(index, {}).update(dict.fromkeys(keywords, translation))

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
        self._numbers = self._numbers or self._numbers_by_form()
        for form, numbers in enumerate(self._numbers):
            if not strings.get(keyword := f"msgstr[{form}]"):
                forms.setdefault(_source_for(entry, numbers), []).append(keyword)
        return forms

    def _plural_rule(self) -> re.Match[str] | None:
        """The file's own rule comes first, and then the one that Unicode has for the language."""
        from babel import UnknownLocaleError
        from babel.messages.plurals import get_plural

        if (own := _PLURAL_RULE.search(self._fields)) or not self._language:
            return own
        try:
            rule = get_plural(language_tag(self._language).replace("-", "_")).plural_forms
        except (UnknownLocaleError, ValueError):
            return None
        return _PLURAL_RULE.search(f"Plural-Forms: {rule}")

    def _numbers_by_form(self) -> list[list[int]]:
        """Returns the numbers below 1,000 that take each plural form."""
        if not (rule := self._plural_rule()):
            raise InputError(
                f"{self.file} has plurals, but no Plural-Forms in its header. Add them, or give "
                "--src-lang and --tgt-lang."
            )
        try:
            forms = list(map(gettext.c2py(rule[2]), range(1000)))
        except (ValueError, ZeroDivisionError) as error:
            raise InputError(f"{self.file}: its Plural-Forms are wrong ({error}).") from error
        return [[n for n, own in enumerate(forms) if own == form] for form in range(int(rule[1]))]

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
        needs_rule = self._numbers or "Plural-Forms:" in fields
        if needs_rule and not _PLURAL_RULE.search(fields) and (rule := self._plural_rule()):
            fields = _with_field(fields, "Plural-Forms", f"nplurals={rule[1]}; plural={rule[2]};")
        return fields


def _source_for(entry: PoEntry, numbers: list[int]) -> str:
    """The form for 1 takes the singular, unless that lacks the number which 21 would need."""
    singular, plural = entry.strings["msgid"], entry.strings["msgid_plural"]
    has_number = len(find_codes(singular)) == len(find_codes(plural))
    is_singular = 1 in numbers and 2 not in numbers and (numbers == [1] or has_number)
    return singular if is_singular else plural


def _with_field(fields: str, name: str, value: str) -> str:
    changed, count = re.subn(rf"(?m)^{name}:.*", lambda _: f"{name}: {value}", fields)
    lines = fields.removesuffix("\n").split("\n") if fields else []
    return changed if count else "\n".join([*lines, f"{name}: {value}", ""])


def _mark(edited: list[list[str]], entry: PoEntry) -> None:
    """Adds the note and the flag, each where gettext's order of comments has it."""
    first = min(own[0] for own in entry.lines.values())
    comments = {number: edited[number][-1].lstrip() for number in range(entry.start, first)}

    def place(*prefixes: str) -> int:
        return next((n for n, line in comments.items() if line.startswith(prefixes)), first)

    flags = place("#,", "#|")
    if not entry.is_fuzzy and comments.get(flags, "").startswith("#,"):
        edited[flags] = [f"#, {FUZZY},{comments[flags][2:]}"]
    elif not entry.is_fuzzy:
        edited[flags].insert(0, f"#, {FUZZY}")
    if _NOTE not in comments.values():
        edited[place("#.", "#:", "#,", "#|")].insert(0, _NOTE)


def _replace(edited: list[list[str]], entry: PoEntry, strings: dict[str, str]) -> None:
    """Writes the entry's translations again. Those that it had keep their lines."""
    old = {key: numbers for key, numbers in entry.lines.items() if key.startswith("msgstr")}
    new = {key: [edited[n][0] for n in old[key]] for key in old if entry.strings[key]}
    new |= {keyword: _spelt(keyword, text) for keyword, text in strings.items()}
    numbers = sorted(number for own in old.values() for number in own)
    for number in numbers:
        edited[number] = []
    edited[numbers[0]] = [line for keyword in sorted(new) for line in new[keyword]]


def _spelt(keyword: str, text: str) -> list[str]:
    """As gettext does, a text with line breaks gets one line of the file for each of its own."""
    lines = [f'"{line.translate(_ESCAPED)}"' for line in re.findall(r"[^\n]*\n|[^\n]+", text)]
    return [f'{keyword} ""', *lines] if len(lines) != 1 else [f"{keyword} {lines[0]}"]
