"""Finds the codes in a text: the placeholders, tags and URLs that a translation must keep."""

import re
from collections import deque
from collections.abc import Iterator, Sequence
from enum import IntEnum
from typing import NamedTuple

from paratune.text.code_patterns import MARKER as MARKER
from paratune.text.code_patterns import (
    NAME_SIGNS,
    NOT_TRANSLATED,
    PRINTF,
    SHORTCODE,
    SIGNS,
    TRANSLATED,
    code_pattern,
    name_pattern,
    pair_patterns,
)
from paratune.text.code_patterns import OBJECT as OBJECT
from paratune.text.code_patterns import TAG as TAG
from paratune.text.morphology import morphology_of


class Role(IntEnum):
    """Says how far a translation may move a code."""

    LONE = 0  # Like {name} or a URL, it may go anywhere.
    OPENING = 1
    CLOSING = 2
    FIXED = 3  # Like {% if x %}: all the codes of its line must keep their order.
    ORDERED = 4  # Like %s: a program fills them from left to right, so they cannot swap.
    BREAK = 5  # The texts on its two sides are translated apart.


class Code(NamedTuple):
    start: int
    text: str
    role: Role = Role.LONE
    name: str = ""  # A tag has one, and shares it with its partner.
    branches: tuple[tuple[int, int], ...] = ()  # These spans of it hold text, as in ICU's plurals.
    is_plural: bool = False  # In the branches of a plural, # stands for the number.

    @property
    def end(self) -> int:
        return self.start + len(self.text)

    def is_ordered(self) -> bool:
        """Tells whether it is filled from left to right, or holds such a code: <a href="%s">."""
        inner = _IN_TURN.findall(self.text)
        return self.role == Role.ORDERED or not all(map(_NUMBERED_PRINTF.fullmatch, inner))


_FIRST_MARKER = 0x100000
_ROLE_ROOM = 8
MARKER_NUMBERS = 0x10000 // _ROLE_ROOM

_BLOCKS = frozenset(
    re.findall(
        r"\w+",
        "address article aside blockquote body br caption dd div dl dt figcaption footer h1 h2 h3 "
        "h4 h5 h6 head header hr html li nav ol option p pre section table tbody td tfoot th thead "
        "title tr ul",
    )
)
_VOID = frozenset({"area", "col", "embed", "img", "input", "link", "meta", "source", "wbr"})
_TWO_DIGITS, _NINTH = re.compile(r"%\d\d+"), re.compile(r"%9(?!\d)")
_NUMBERED_PRINTF = re.compile(r"%(?:%.*|L?\d+|[\w.-]+%|(?:\d+\$|\(|<[a-z]).*)")
_IN_TURN = re.compile(rf"%%|{PRINTF}|\{{[}}:!]")
_BRACE = re.compile(r"'[{}]+'(?=\s|\w|$)|[{}]")
_ICU_START = re.compile(r"\{\s*[\w.]+\s*,\s*(plural|selectordinal|select)\s*,")
_UP_TO_BAR = r"((?:[^|{}]|\{[^{}]*\})*+)"
# Besides ICU's, these have branches. One pattern matches the start, and the other finds a branch.
_BRANCHED = [
    (re.compile(start), re.compile(branch))
    for start, branch in (
        (r"\{\s*\d+\s*,\s*choice\s*(?=,)", rf"[,|][^#<≤|,]*[#<≤]{_UP_TO_BAR}"),  # Java
        (r"\{\{(?:PLURAL|GENDER):", rf"\|(?:\d+=)?{_UP_TO_BAR}"),  # MediaWiki
        (r"\{[^{}\n]*->[ ]*\n", r"(?m)^[ \t]*\*?\[[\w .-]+\][ ]*(.+)"),  # Fluent
    )
]
_DEEPEST = 20  # Branches that are nested more deeply are copied whole.


def marker(number: int, role: Role) -> str:
    """Returns the character that stands for one of a file's own inline codes within a text.

    An opening and a closing marker with the same number form a pair.
    """
    return chr(_FIRST_MARKER + _ROLE_ROOM * number + role)


def spelt_out(text: str) -> str:
    """Writes each marker as a tag that people and LLMs can read: <g1>, </g1> or <x2/>."""

    def tag(found: re.Match[str]) -> str:
        number, role = divmod(ord(found[0]) - _FIRST_MARKER, _ROLE_ROOM)
        forms: dict[int, str] = {Role.OPENING: "<g{}>", Role.CLOSING: "</g{}>"}
        return forms.get(role, "<x{}/>").format(number + 1)

    return MARKER.sub(tag, text)


def find_codes(
    text: str, patterns: Sequence[re.Pattern[str]] = (), is_plural: bool = False, depth: int = 0
) -> list[Code]:
    """Returns the codes in order: `<b>`, `%d` and `</b>` for `Found <b>%d</b> files`.

    Args:
        text: A line, or a message with line breaks.
        patterns: Their matches are codes too. Those of a group named `ordered` cannot swap.
        is_plural: Whether the text is a branch of an ICU plural, where # is a code.
        depth: How many branches lie around the text.
    """
    codes = list(_known_codes(text, is_plural)) if SIGNS.search(text) else []
    if depth >= _DEEPEST:
        codes = [code._replace(branches=()) for code in codes]
    matches = [found for each in patterns for found in each.finditer(text) if found[0]]
    return _united(text, codes, matches) if matches else codes


def flat_codes(
    text: str, patterns: Sequence[re.Pattern[str]] = (), is_plural: bool = False, depth: int = 0
) -> Iterator[Code]:
    """Yields the codes within branches too. Each part of a code around its branches is one."""
    for code in find_codes(text, patterns, is_plural, depth):
        position, role = 0, Role.FIXED if code.branches else code.role
        for start, end in (*code.branches, (len(code.text),) * 2):
            if part := code.text[position:start]:
                yield code._replace(start=code.start + position, text=part, role=role, branches=())
            branch, position = code.text[start:end], end
            for inner in (
                flat_codes(branch, patterns, is_plural or code.is_plural, depth + 1)
                if branch
                else ()
            ):
                yield inner._replace(start=code.start + start + inner.start)


def find_names(text: str) -> list[tuple[int, int]]:
    """Finds what may be a code or a word of prose, but must be copied either way, like @anna."""
    if not NAME_SIGNS.search(text):
        return []
    has_first, has_shortcodes = "$1" in text, bool(SHORTCODE.search(text))

    def is_prose(name: str) -> bool:
        if name[0] == "[" and name.islower():  # An editor adds [he] or [ex-wife], not [my-form].
            is_word = "-" not in name or morphology_of("en", False).knows(name[1:-1])
            return is_word and not has_shortcodes
        return name[0] == "$" and not has_first  # Without a $1, a $5 is a price.

    return [name.span() for name in name_pattern().finditer(text) if not is_prose(name[0])]


def without_codes(text: str) -> str:
    """Replaces each character of a code by NUL, except for the spaces and line ends of a break."""
    masked = list(text)
    for code in find_codes(text):
        is_break = code.role == Role.BREAK
        masked[code.start : code.end] = (c if is_break and c.isspace() else "\0" for c in code.text)
    return "".join(masked)


def is_not_translated(tag: str) -> bool:
    """Tells whether an HTML tag says that its content must stay as it is."""
    return bool(NOT_TRANSLATED.search(tag))


def _known_codes(text: str, is_plural: bool) -> Iterator[Code]:
    has_ninth = _NINTH.search(text)
    for code in _scanned(text):
        if code.text == "#" and not is_plural:
            continue
        # %90 is a percentage in Turkish and Persian. A message that counts so far also has %9.
        if _TWO_DIGITS.fullmatch(code.text) and not has_ninth:
            continue
        # A marker inside another code, as in an attribute, may have its partner outside.
        is_opaque = len(code.text) > 1 and not code.branches and MARKER.search(code.text)
        yield code._replace(role=Role.FIXED) if is_opaque and code.role != Role.BREAK else code


def _scanned(text: str) -> Iterator[Code]:
    """Takes whichever code starts next. All that starts within it is a part of it."""
    paired = deque(sorted([*_untranslated(text), *_light_markup(text)]))
    closers, opened = _closing_braces(text), set()
    position, found = 0, code_pattern().search(text)
    while found or paired:
        if found and found.start() < position:
            found = code_pattern().search(text, position)
        elif paired and (not found or paired[0].start <= found.start()):
            code = paired.popleft()
            is_orphan = code.role == Role.CLOSING and code.name not in opened
            if code.start >= position and not is_orphan:
                opened.add(code.name)
                position = code.end
                yield code
        elif found:
            code = _braced(found, closers) if found["brace"] else _code(found)
            position = code.end
            yield code


def _light_markup(text: str) -> Iterator[Code]:
    """Yields the pairs of Markdown, reST, wikis and BBCode. Each has its start as its name."""
    for pattern in pair_patterns():
        for found in pattern.finditer(text):
            name, last = str(found.start()), pattern.groups
            yield Code(found.start(), found[1], Role.OPENING, name)
            yield Code(found.start(last), found[last], Role.CLOSING, name)


def _untranslated(text: str) -> Iterator[Code]:
    """Yields each element that says translate="no". One within it that says yes is a branch."""
    opened: dict[str, list[re.Match[str]]] = {}
    branches: list[tuple[int, int]] = []
    for tag in TAG.finditer(text) if re.search("(?i)translate", text) else ():
        own = opened.setdefault(tag["name"].lower(), [])
        if not tag["slash"]:
            own += [] if tag[0].endswith("/>") else [tag]
        elif own:
            first = own.pop()
            start = first.start()
            if is_not_translated(first[0]):
                inner = tuple((a - start, b - start) for a, b in branches if a > start)
                yield Code(start, text[start : tag.end()], Role.LONE, "", inner)
            elif TRANSLATED.search(first[0]):
                branches = [*(b for b in branches if b[0] < start), (first.end(), tag.start())]


def _code(found: re.Match[str]) -> Code:
    start, text = found.start(), found[0]
    if found["marker"]:
        number, role = divmod(ord(text) - _FIRST_MARKER, _ROLE_ROOM)
        return Code(start, text, Role(role) if role < len(Role) else Role.LONE, f"#{number}")
    if found["tag"]:
        name = found["name"].lower()
        if name in _BLOCKS:
            return Code(start, text, Role.BREAK)
        if name in _VOID or text.endswith("/>"):
            return Code(start, text, Role.LONE, name)
        return Code(start, text, Role.CLOSING if found["slash"] else Role.OPENING, name)
    if found["statement"]:
        return Code(start, text, Role.FIXED)
    if found["printf"] and not _NUMBERED_PRINTF.fullmatch(text):
        return Code(start, text, Role.ORDERED)
    return Code(start, text, Role.BREAK if found["break"] else Role.LONE)


def _closing_braces(text: str) -> dict[int, int]:
    """Maps the position of each opening brace to that of its partner."""
    closers, opened = {}, []
    for brace in _BRACE.finditer(text):
        if brace[0] == "{":
            opened.append(brace.start())
        elif brace[0] == "}" and opened:
            closers[opened.pop()] = brace.start()
    return closers


def _braced(found: re.Match[str], closers: dict[int, int]) -> Code:
    start, brace = found.start(), found.end() - 1
    if brace not in closers:
        return Code(start, found[0], Role.FIXED)
    line, end = found.string, closers[brace]
    text, content = line[start : end + 1], line[brace + 1 : end].strip("{ ")
    if icu := _ICU_START.match(line, brace):
        branches, position = [], icu.end()
        while (position := line.find("{", position, end)) in closers:
            branches.append((position + 1 - start, closers[position] - start))
            position = closers[position]
        return Code(start, text, Role.ORDERED, "", tuple(branches), icu[1] != "select")
    for opening, branch in _BRANCHED:
        if head := opening.match(line, brace):
            spans = (each.span(1) for each in branch.finditer(line, head.end(), end))
            return Code(start, text, Role.LONE, "", tuple((a - start, b - start) for a, b in spans))
    if content.startswith(("%", "#", "/", "^")):  # Template languages write their blocks so.
        return Code(start, text, Role.FIXED)
    return Code(start, text, Role.ORDERED if content[:1] in ("", ":", "!") else Role.LONE)


def _united(text: str, codes: list[Code], matches: list[re.Match[str]]) -> list[Code]:
    """Adds the matches to the codes, and makes one code of any that overlap."""
    united: list[Code] = []
    extra = [
        Code(found.start(), found[0], Role.ORDERED if found.lastgroup == "ordered" else Role.LONE)
        for found in matches
    ]
    for code in sorted(codes + extra, key=lambda code: (code.start, -code.end)):
        if not united or code.start >= (last := united[-1]).end:
            united.append(code)
        elif code.end > last.end or (last.role == Role.LONE != code.role and not last.branches):
            role = Role.LONE if last.role == code.role == Role.LONE else Role.FIXED
            united[-1] = Code(last.start, text[last.start : max(last.end, code.end)], role)
    return united
