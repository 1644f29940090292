"""Turns the content of a segment of XLIFF or TMX into a text with markers, and back."""

import re
from collections.abc import Hashable, Iterator, Mapping
from copy import deepcopy
from functools import lru_cache
from typing import NamedTuple

from paratune.corpus.formats.xml_stream import (
    CLOSERS,
    DELETION_TYPE,
    OPENERS,
    PHRASE_CODE,
    XML_SPACE,
    Element,
    code_types,
    is_break,
    local_name,
    original_markup,
    pair_id,
    segment_text,
)
from paratune.corpus.pairs import Pair
from paratune.errors import InputError
from paratune.text.markup import (
    MARKER,
    MARKER_NUMBERS,
    TAG,
    Role,
    find_codes,
    is_not_translated,
    marker,
    spelt_out,
)

_CONTAINERS = {"g", "pc", "mrk"}
_WRAPPED = re.compile(r"[ \t]*\n[ \t]+")  # A line break before indentation is only layout.
_ALIEN = marker(MARKER_NUMBERS - 1, Role.BREAK)
_MARKERS = re.compile(f"({MARKER.pattern})")
_PHRASE_OR_MARKER = re.compile(f"{PHRASE_CODE.pattern}|{MARKER.pattern}")
_SLOT, _MOST_TEMPLATES = "\ufdd0", 50_000  # Unicode keeps this character for a program's own use.
_NOT_SIMPLE, _SPACES = re.compile(f"\n|{MARKER.pattern}"), re.compile("  +")
_codes_in = lru_cache(maxsize=1024)(find_codes)  # A large memory repeats the same few tags.


class _Inline(NamedTuple):
    """What a marker stands for: a whole element or literal text, or one end of a container."""

    whole: Element | str | None = None
    opens: Element | None = None

    def label(self) -> tuple[str, str]:
        """Returns what a code of a source has in common with the same code of its target."""
        element = self.opens if self.whole is None else self.whole
        if element is None or isinstance(element, str):
            return "", element or ""
        # TMX matches codes by x, and its i counts within one text.
        ids = map(element.get, ("x", "id", "mid", "startRef", "i"))
        return local_name(element), next(filter(None, ids), element.text or "")


class CodedText:
    """A source as `text`, in which each inline code is one character from `markup.marker`."""

    def __init__(self, source: Element, markup: Mapping[str, str], is_phrase: bool = False) -> None:
        """`markup` has the original codes by id. Phrase writes its codes into the text."""
        self._source, self._markup = source, markup
        self._literal = _PHRASE_OR_MARKER if is_phrase else MARKER
        self._inlines: dict[str, _Inline] = {}
        self._open_pairs: dict[tuple[str, str], int] = {}
        self._protected_until: str | None = None
        self._protecting_tags: list[str] = []  # HTML's, from one that says translate="no" inwards.
        spaces = (each.get(XML_SPACE) for each in (source, *source.iterancestors()))
        self._keeps_spaces = next(filter(None, spaces), None) == "preserve"
        self.text = "".join(self._content(source))

    def legend(self) -> Iterator[str]:
        """Says what the placeholders stand for, where the file tells: `<x1/> is {{name}}`."""
        for character, (whole, _) in self._inlines.items():
            if not isinstance(whole, str | None) and local_name(whole) in ("x", "ph"):
                shown, kept = original_markup(whole, self._markup)
                if meaning := (shown or kept).strip():
                    yield f"{spelt_out(character)} is {meaning}"

    def numbered_like(self, source: "CodedText") -> str:
        """Returns a target's text with its source's markers. A code that those lack stays alien."""
        free: dict[tuple[str, str], list[str]] = {}
        for character, label in source._labels():
            free.setdefault(label, []).append(character)
        same = {
            ord(character): free[label].pop(0) if free.get(label) else _ALIEN
            for character, label in self._labels()
        }
        return self.text.translate(same)

    def _labels(self) -> Iterator[tuple[str, tuple[str, str]]]:
        """A closing marker goes by the label of its opening one."""
        opened: dict[str, tuple[str, str]] = {}
        for character, inline in self._inlines.items():
            code, label = _codes_in(character)[0], inline.label()
            if code.role == Role.OPENING:
                opened[code.name] = label
            elif code.role == Role.CLOSING:
                label = "/", " ".join(opened.get(code.name, label))
            yield character, label

    def write(self, translation: str, target: Element) -> None:
        """Replaces the content of `target`."""
        target.text, target[:] = None, []
        for piece in filter(None, _MARKERS.split(translation)):
            whole, opens = self._inlines.get(piece, _Inline(piece))
            if isinstance(whole, str):
                _append_text(target, whole)
            elif whole is not None:
                target.append(deepcopy(whole))
                target[-1].tail = None
            elif opens is not None:
                target.append(opens.makeelement(opens.tag, opens.attrib, opens.nsmap))
                target = target[-1]
            else:
                target = target.getparent()

    def _content(self, element: Element) -> Iterator[str]:
        yield self._text(element.text)
        for child in element:
            is_filled = len(child) or child.text
            start = self._markup.get(child.get("dataRefStart"), "")
            is_kept = _is_protected(child) or is_not_translated(start)
            if local_name(child) in _CONTAINERS and is_filled and not is_kept:
                number = len(self._inlines)
                yield self._marker(_Inline(opens=child), Role.OPENING)
                yield self._pin(start)
                yield from self._content(child)
                yield self._marker(_Inline(), Role.CLOSING, number)
                if child.get("canReorder", "yes") != "yes":
                    yield self._marker(_Inline(""), Role.FIXED)
            else:
                yield self._code(child)
            yield self._text(child.tail)

    def _text(self, text: str | None) -> str:
        if text and (self._protected_until is not None or self._protecting_tags):
            return self._marker(_Inline(text), Role.LONE)
        text = text or ""
        if "\n" in text and not self._keeps_spaces:
            text = _WRAPPED.sub(" ", text)
        return self._literal.sub(self._literal_code, text)

    def _literal_code(self, code: re.Match[str]) -> str:
        label = code[0].strip("{}<>")
        if code[0].endswith(">") or code[0].startswith("<"):
            return self._paired(_Inline(code[0]), ("", label), code[0].endswith(">"))
        return self._marker(_Inline(code[0]), _role("", self._markup.get(label, "")))

    def _code(self, element: Element) -> str:
        name, inline = local_name(element), _Inline(element)
        if not isinstance(element.tag, str) or name in _CONTAINERS:
            return self._marker(inline, Role.LONE)
        if name == "sm" and _is_protected(element):
            self._protected_until = self._protected_until or pair_id(element)
        elif name == "em" and pair_id(element) == self._protected_until:
            self._protected_until = None
        if name == "it" or element.get("canReorder", "yes") != "yes":
            return self._marker(inline, Role.FIXED)
        shown, kept = original_markup(element, self._markup)
        self._follow_html(shown or kept)
        if name in OPENERS | CLOSERS:
            end = self._paired(inline, (name[1:], pair_id(element)), name in OPENERS)
            return end + self._pin(shown or kept)
        # Angular writes each tag as a lone code, and only its id may say so.
        if re.match("(START|CLOSE)_", element.get("id", "")):
            return self._marker(inline, Role.FIXED)
        return self._marker(inline, _role(code_types(element), shown or kept))

    def _follow_html(self, markup: str) -> None:
        for tag in TAG.finditer(markup):
            name, opened = tag["name"].lower(), self._protecting_tags
            if tag["slash"] and name in opened:
                opened.pop()
            elif not (tag["slash"] or tag[0].endswith("/>")):
                opened += [name] * (name in opened if opened else is_not_translated(tag[0]))

    def _pin(self, markup: str) -> str:
        """Returns an invisible code that keeps a tag like <a href="%s"> in order with other %s."""
        is_ordered = any(code.is_ordered() for code in _codes_in(markup))
        return self._marker(_Inline(""), Role.ORDERED) if is_ordered else ""

    def _paired(self, inline: _Inline, key: tuple[str, str], is_opening: bool) -> str:
        if not is_opening:
            return self._marker(inline, Role.CLOSING, self._open_pairs.pop(key, None))
        self._open_pairs[key] = len(self._inlines)
        return self._marker(inline, Role.OPENING)

    def _marker(self, inline: _Inline, role: Role, number: int | None = None) -> str:
        if len(self._inlines) >= MARKER_NUMBERS:
            raise InputError(
                f"The source on line {self._source.sourceline} has over {MARKER_NUMBERS:,} inline "
                'codes. Split it, or mark it translate="no".'
            )
        character = marker(len(self._inlines) if number is None else number, role)
        self._inlines[character] = inline
        return character


def exact_pair(
    source: Element | None,
    target: Element | None,
    markup: Mapping[str, str] = {},
    is_phrase: bool = False,
) -> Pair | None:
    """Returns two segments as a memory keeps them, or None if they are plain lines anyway."""
    if source is None or target is None:
        return None
    if not (is_phrase or len(source) or len(target) or "\n" in f"{source.text}{target.text}"):
        return None
    try:
        first, second = (CodedText(each, markup, is_phrase) for each in (source, target))
    except InputError:  # A source with so many codes is never looked up.
        return None
    return first.text.strip(), second.numbered_like(first).strip()


class TextReader:
    """Gives TMX's units as plain text and as `exact_pair`, and works out the same codes only once.

    Reading codes takes ten times as long as reading text, and a large memory repeats them.
    """

    def __init__(self) -> None:
        self._templates: dict[Hashable, list[str] | None] = {}

    def read(self, source: Element, target: Element) -> tuple[str, str, Pair | None]:
        if not (len(source) or len(target)):
            own, other = source.text or "", target.text or ""
            if "\n" not in own and "\n" not in other:
                return own.strip(), other.strip(), None
        texts = [
            [each.text or "", *(code.tail or "" for code in each)] for each in (source, target)
        ]
        is_simple = not _NOT_SIMPLE.search("".join(texts[0] + texts[1]))
        if not (is_simple and (templates := self._templates_for(source, target))):
            return segment_text(source), segment_text(target), exact_pair(source, target)
        filled = [t.format(*own).strip() for t, own in zip(templates, texts * 2, strict=True)]
        return _SPACES.sub(" ", filled[0]), _SPACES.sub(" ", filled[1]), (filled[2], filled[3])

    def _templates_for(self, *segments: Element) -> list[str] | None:
        """Reads the two segments with a slot in place of each text between their codes."""
        codes = [code for segment in segments for code in segment]
        if any(map(len, codes)):
            return None
        key = len(segments[0]), *((code.tag, code.text, *code.items()) for code in codes)
        if key not in self._templates and len(self._templates) < _MOST_TEMPLATES:
            copies = list(map(deepcopy, segments))
            for copy in copies:
                copy.text = _SLOT
                for code in copy:
                    code.tail = _SLOT
            found = [*map(segment_text, copies), *(exact_pair(*copies) or ("", ""))]
            # A code may delete or protect the text after it, which then has no slot.
            is_whole = [t.count(_SLOT) for t in found] == [len(each) + 1 for each in copies] * 2
            escaped = (text.replace("{", "{{").replace("}", "}}") for text in found)
            self._templates[key] = [t.replace(_SLOT, "{}") for t in escaped] if is_whole else None
        return self._templates.get(key)


def _role(types: str, markup: str) -> Role:
    """A lone code moves as freely as the markup that it stands for."""
    if is_break(types, markup):
        return Role.BREAK
    codes = _codes_in(markup)
    if any(code.role not in (Role.LONE, Role.ORDERED) for code in codes):
        return Role.FIXED
    return Role.ORDERED if any(code.is_ordered() for code in codes) else Role.LONE


def _is_protected(element: Element) -> bool:
    types = code_types(element)
    return (
        element.get("translate") == "no"
        or "protected" in types
        or "locked" in types
        or bool(DELETION_TYPE.search(types))
    )


def _append_text(element: Element, text: str) -> None:
    if len(element):
        element[-1].tail = (element[-1].tail or "") + text
    else:
        element.text = (element.text or "") + text
