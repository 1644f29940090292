"""The PO files of gettext. They are read entry by entry, so a large one needs little memory."""

import gettext
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from functools import lru_cache

from paratune.corpus.formats.directions import Bilingual, Direction, TranslationUnit, timestamp
from paratune.corpus.lines import unwrapped
from paratune.corpus.pairs import UNTRANSLATED
from paratune.corpus.segments import Origin
from paratune.errors import InputError
from paratune.limits import LINE_CHARACTERS
from paratune.text.languages import language_tag

_LINE = re.compile(r'(msgctxt|msgid|msgid_plural|msgstr(?:\[\d\])?)?\s*"((?:[^"\\]++|\\.)*+)"')
_ESCAPE = re.compile(r"((?:\\[0-3][0-7]{2}|\\x[0-9A-Fa-f]{2})+)|\\(.)")
ESCAPES = {"n": "\n", "r": "\r", "t": "\t", "f": "\f", "v": "\v", "a": "\a", "b": "\b"}
_AS_TEXT = str.maketrans("\r\t\f\v", "\n   ", "\a\b")
PLURAL_FORMS = re.compile(r"(?im)^Plural-Forms: *nplurals *= *([1-9]) *; *plural *=([^;\n]+)")
FUZZY = "fuzzy"  # This flag marks a translation that a tool has guessed.
FORM_SEPARATOR = "\0"  # As in gettext's compiled files, it joins the forms of a plural entry.
_MOST_COMMENTS = 50  # An entry keeps no more flags, or lines of comments, in memory.
_NO_LANGUAGES = ("C", "LANGUAGE", "ll_CC", "LL", "templates")  # Templates have these.
_DATE = re.compile(r"^PO-Revision-Date:(.*)", re.MULTILINE)


@dataclass
class PoEntry:
    """One message. Its lines count from 0, and its comments begin at `start`."""

    start: int
    strings: dict[str, str] = field(default_factory=dict)  # They are unescaped, by keyword.
    lines: dict[str, list[int]] = field(default_factory=dict)  # Each string is on these lines.
    flags: list[str] = field(default_factory=list)
    comments: list[str] = field(default_factory=list)  # The translators' and the programmers'.

    @property
    def is_fuzzy(self) -> bool:
        return FUZZY in self.flags

    def add_comment(self, line: str) -> None:
        if line[1] in ",=":
            self.flags = [*self.flags, *map(str.strip, line[2:].split(","))][-_MOST_COMMENTS:]
        elif len(self.comments) < _MOST_COMMENTS:
            self.comments.append(line[2:].strip())

    def sources(self) -> list[str]:
        return [text for keyword, text in self.strings.items() if keyword.startswith("msgid")]

    def translations(self) -> list[str]:
        return [self.strings[key] for key in sorted(self.strings) if key.startswith("msgstr")]

    def is_header(self) -> bool:
        return not self.strings["msgid"] and "msgctxt" not in self.strings


class Po(Bilingual):
    suffixes = (".po", ".pot")
    surveyed = 1  # The header names the language of the whole file.
    revision = 3
    document = "paratune.corpus.documents.po:PoDocument"

    def units(self) -> Iterator[TranslationUnit]:
        header, direction, date = "", header_direction(""), None
        for entry in self.entries():
            if entry.is_header():
                header = entry.strings.get("msgstr", "")
                direction = header_direction(header)
                date = timestamp("".join(_DATE.findall(header)))
            if not entry.strings["msgid"]:
                continue
            strings = {keyword: text.translate(_AS_TEXT) for keyword, text in entry.strings.items()}
            context = entry.strings.get("msgctxt", "")
            exact = joined_forms(entry.sources()), joined_forms(entry.translations())
            for source, target in self._forms(strings, header):
                pair = unwrapped(source), unwrapped(target)
                label = "|".join(filter(None, [strings.get("msgctxt"), pair[0]]))
                yield TranslationUnit(
                    *pair,
                    direction,
                    Origin(None, None, label),
                    UNTRANSLATED if entry.is_fuzzy or not pair[1] else "",
                    context,
                    date,
                    exact=None if exact == pair else exact,
                )

    def _forms(self, entry: dict[str, str], header: str) -> list[tuple[str, str]]:
        """Pairs the singular with the form for 1, and the plural with the form for a few."""
        if "msgid_plural" not in entry:
            return [(entry["msgid"], entry.get("msgstr", ""))]
        written = [text for keyword, text in entry.items() if keyword.startswith("msgstr")]
        if not any(written):
            return [(entry["msgid"], written[0]), (entry["msgid_plural"], written[0])]
        rule = plural_rule(header, header_direction(header)[1])
        if not rule and len(written) <= 2:
            rule = (2, "n != 1") if len(written) == 2 else (1, "0")
        forms = plural_forms(rule, str(self.file))
        # Arabic and Slovene have a dual for 2, so the plural is the first other form from 3 on.
        several = next((forms[n] for n in (*range(3, 100), 2) if forms[n] != forms[1]), forms[1])
        singular, plural = (entry.get(f"msgstr[{form}]", "") for form in (forms[1], several))
        return [(entry["msgid"], singular), (entry["msgid_plural"], plural)]

    def entries(self) -> Iterator[PoEntry]:
        parts: dict[str, list[str]] = {}
        entry, keyword, size, number = PoEntry(0), "", 0, 0
        for number, line in enumerate(map(str.strip, self.file_lines()), 1):
            if "\rmsgid" in line:
                raise InputError(f"{self.file} ends its lines with lone CRs. Save it with LF.")
            if keyword.startswith("msgstr") and line.startswith(("#", "msgctxt", "msgid")):
                yield self._finished(entry, parts, number - 1)
                entry, parts, keyword, size = PoEntry(number - 1), {}, "", 0
            if line.startswith("#~") and not keyword:
                entry = PoEntry(number)  # The comments so far were an obsolete entry's.
            elif line.startswith(("#,", "#=", "#. ", "# ")):
                entry.add_comment(line)
            elif line and not line.startswith("#"):
                found = _LINE.fullmatch(line)
                if not found or found[1] in parts or not (keyword := found[1] or keyword):
                    raise self._broken(number, "it is not the next keyword or string of an entry")
                if (size := size + len(line)) > LINE_CHARACTERS:
                    raise self._broken(number, f"its entry has over {LINE_CHARACTERS:,} characters")
                parts.setdefault(keyword, []).append(found[2])
                entry.lines.setdefault(keyword, []).append(number - 1)
        if keyword:
            yield self._finished(entry, parts, number)

    def _finished(self, entry: PoEntry, parts: dict[str, list[str]], number: int) -> PoEntry:
        if "msgid" not in parts or not {"msgstr", "msgstr[0]"} & parts.keys():
            raise self._broken(number, "the entry that ends here lacks its msgid or msgstr")
        for keyword, own in parts.items():
            entry.strings[keyword] = _ESCAPE.sub(self._unescaped, "".join(own))
        return entry

    def _unescaped(self, escape: re.Match[str]) -> str:
        if escape[2]:
            return ESCAPES.get(escape[2], escape[2])
        # With --escape, gettext's tools spell each byte beyond ASCII as a number.
        codes = escape[1].split("\\")[1:]
        spelt = bytes(int(code[1:], 16) if "x" in code else int(code, 8) for code in codes)
        try:
            return spelt.decode(self.reading.encoding)
        except UnicodeError as error:
            raise InputError(
                f"{self.file}: {escape[1][:40]} is not {self.reading.encoding} text. "
                "Name the file's encoding with --encoding."
            ) from error

    def _broken(self, number: int, cause: str) -> InputError:
        return InputError(f"{self.file}, line {number}: {cause}. Check it with gettext's msgfmt.")


def joined_forms(forms: list[str]) -> str:
    return FORM_SEPARATOR.join(map(str.strip, forms))


def header_direction(header: str) -> Direction:
    return _field(header, "X-Source-Language"), _field(header, "Language")


def _field(header: str, name: str) -> str | None:
    found = re.search(rf"^{name}: *([A-Za-z][\w.@-]*)", header, re.MULTILINE)
    return found[1] if found and found[1] not in _NO_LANGUAGES else None


@lru_cache(maxsize=16)
def plural_rule(header: str, language: str | None) -> tuple[int, str] | None:
    """Returns the number of forms and their formula: the header's own, or else the language's."""
    from babel import UnknownLocaleError
    from babel.messages.plurals import get_plural

    if own := PLURAL_FORMS.search(header):
        return int(own[1]), own[2]
    if language:
        with suppress(UnknownLocaleError, ValueError):
            rule = get_plural(language_tag(language).replace("-", "_"))
            return rule.num_plurals, rule.plural_expr
    return None


@lru_cache(maxsize=16)
def plural_forms(rule: tuple[int, str] | None, file: str) -> list[int]:
    """Returns the form that each number below 1,000 takes."""
    if not rule:
        raise InputError(
            f"{file} has plurals, but no Plural-Forms in its header. Add them or, to translate a "
            "template, give --src-lang and --tgt-lang."
        )
    try:
        return list(map(gettext.c2py(rule[1]), range(1000)))
    except (ValueError, ZeroDivisionError) as error:
        raise InputError(f"{file}: its Plural-Forms are wrong ({error}).") from error
