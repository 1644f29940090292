"""Finds the codes in a text: the placeholders, tags and URLs that a translation must keep."""

import re
from collections.abc import Iterator, Sequence
from enum import IntEnum
from typing import NamedTuple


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
    branches: tuple[tuple[int, int], ...] = ()  # These spans of an ICU argument hold text.
    is_plural: bool = False  # In the branches of a plural, # stands for the number.

    @property
    def end(self) -> int:
        return self.start + len(self.text)

    def is_ordered(self) -> bool:
        """Tells whether it is filled from left to right, or holds such a code: <a href="%s">."""
        inner = _IN_TURN.findall(self.text)
        return self.role == Role.ORDERED or not all(map(_NUMBERED_PRINTF.fullmatch, inner))


OBJECT = "\ufffc"  # Unicode reserves this character to stand for an embedded object.
_FIRST_MARKER = 0x100000  # Unicode's last plane is for private use.
_ROLE_ROOM = 8
MARKER_NUMBERS = 0x10000 // _ROLE_ROOM
MARKER = re.compile("[\U00100000-\U0010ffff]")
ITEM = r"(?:[-*+•]|[0-9]{1,2}[.)])[ ]+"  # An item of a list starts so.

_BLOCKS = frozenset(
    re.findall(
        r"\w+",
        "address article aside blockquote body br caption dd div dl dt figcaption footer h1 h2 h3 "
        "h4 h5 h6 head header hr html li nav ol option p pre section table tbody td tfoot th thead "
        "title tr ul",
    )
)
_VOID = frozenset({"area", "col", "embed", "img", "input", "link", "meta", "source", "wbr"})
_ATTRIBUTES = r"""(?:\s(?:"[^"]*"|'[^']*'|[^<>])*+)?"""
_PRINTF = (
    r"%(?:\d+\$|\([^()\s]*\)|<[a-z_]+>(?=[-+#0-9.]*[a-z]))?(?:[-+#0'^_]|,(?=[\d.]*[df]\b))*"
    r"(?:\d+|\*(?:\d+\$)?)?"
    r"(?:\.(?:\d+|\*(?:\d+\$)?)?)?(?:<PRI\w+>|(?:hh|ll|I64|[hlLqjzZtEOI])?[A-Za-z@])"
)
# These three are prose that only looks like a code.
_PERCENTAGE = (  # 50%-off and 100%ig, but not 2%s or %1%2.
    r"(?:(?<=\d)(?<!%\d)|(?<=\d\s)(?=%-[^\W\d]{2}))%(?![sd@](?![A-Za-z])|\(\w+\)|\d+\$|\.\d)"
)
_CURRENCY = r"\$[A-Z]{1,2}\d|(?<=[A-Za-z])\$(?![A-Z_]{3})"  # $US970 and US$bn, but not v$VERSION.
_COMPARISON = r"(?<=\w)<\w+\s[^<>=]*+>\w"  # a<b and c>d
# Chinese or Thai may follow a URL without a space. Such letters belong to it only after / = # or _.
_UNSPACED = "\u0e00-\u109f\u1780-\u17ff\u3040-\ud7ff"
_URL_CHARACTER = rf'[^\s<>"|()«»“”„‘’{_UNSPACED}\u3000-\u303f\uff00-\uffff\U00100000-\U0010ffff]'
# The search for the end of an element stops at the next of its kind, which keeps it linear.
_CODE = re.compile(
    rf"""
      (?P<marker>{MARKER.pattern})
    | (?P<break>\r?\n|[\t\v\f\r|\x85\u2028\u2029]|\\[nrt](?![a-z]))
    | (?P<element><%[=@#-]?\s[^<>]*%>|<!--(?s:(?!<!--).)*?-->|<!\[CDATA\[(?s:(?!<!\[CDATA).)*?\]\]>
        | <[?!][A-Za-z][^<>]*>
        | <(?P<verbatim>(?i:code|kbd|samp|script|style)){_ATTRIBUTES}>
          (?s:(?!<(?P=verbatim)[\s>]).)*?</(?P=verbatim)>)
    | (?P<tag>(?!{_COMPARISON})
        <(?P<slash>/?)(?P<name>[A-Za-z_][\w:.-]*|\d+(?=/?>)){_ATTRIBUTES}/?>)
    | (?P<url>(?<![A-Za-z])(?:[A-Za-z][A-Za-z0-9+]{{1,15}}://|www\.|mailto:)
        (?:{_URL_CHARACTER}|\({_URL_CHARACTER}*\)|(?<=[/=\#_])[{_UNSPACED}]+)+(?<![.,;:!?'\]…]))
    | (?P<lone>(?!(?<=[A-Z])&[A-Z]+;)  # Not the end of "R&D;".
          &(?:[A-Za-z][A-Za-z0-9]*|\#[0-9]+|\#[xX][0-9A-Fa-f]+);
        | (?<![A-Za-z0-9._+-])[A-Za-z0-9._+-]+@[A-Za-z0-9-]+(?:\.[A-Za-z0-9-]+)+
        | (?!{_CURRENCY})\$[A-Za-z_][A-Za-z0-9_]*
        | (?<![A-Za-z])(?:``[^`'\n]+``|`[^`'\n]+`)  # Not the apostrophes of "don`t" and "can`t".
        | '[{{}}]+'|[\0-\x08\x0e-\x1f{OBJECT}])
    | (?P<brace>[$%]?\{{|\}})
    | (?P<printf>%%|(?!{_PERCENTAGE})
        (?: %\#@\w+@ | {_PRINTF}(?![A-Za-z_]) | %[A-Za-z_][A-Za-z0-9_]+%(?![A-Za-z%])
          | {_PRINTF}[a-z_]* | %L?[0-9]+ | (?<![0-9]\s)%[ ][0-9.]*[dif]\b ))
    | (?P<number>\#)
    """,
    re.VERBOSE,
)
# Every code has one of these. Looking for them first spares most prose the slow search.
_SIGNS = re.compile(
    rf"[\0-\x1f\x85\u2028\u2029<&@$%`{{}}|\\#{OBJECT}\U00100000-\U0010ffff]|:\S|www\."
)
_TWO_DIGITS, _NINTH = re.compile(r"%\d\d+"), re.compile(r"%9(?!\d)")
_NUMBERED_PRINTF = re.compile(r"%(?:%|L?\d+|\w+%|(?:\d+\$|\(|<[a-z]).*)")
_IN_TURN = re.compile(rf"%%|{_PRINTF}|\{{[}}:!]")
_BRACE = re.compile(r"'[{}]+'(?=\s|\w|$)|[{}]")
_ICU_START = re.compile(r"\{\s*[\w.]+\s*,\s*(plural|selectordinal|select)\s*,")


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
    text: str, patterns: Sequence[re.Pattern[str]] = (), is_plural: bool = False
) -> list[Code]:
    """Returns the codes in order: `<b>`, `%d` and `</b>` for `Found <b>%d</b> files`.

    Args:
        text: A line, or a message with line breaks.
        patterns: The user's own patterns, whose matches are codes too.
        is_plural: Whether the text is a branch of an ICU plural, where # is a code.
    """
    codes = list(_known_codes(text, is_plural)) if _SIGNS.search(text) else []
    matches = [found for each in patterns for found in each.finditer(text) if found[0]]
    return _united(text, codes, matches) if matches else codes


def without_codes(text: str, kept: str = "") -> str:
    """Replaces each character of a code by NUL, so that the words keep their positions.

    A code that has only `kept` characters stays.
    """
    masked = list(text)
    for code in find_codes(text):
        if code.text.strip(kept):
            masked[code.start : code.end] = (c if c in kept else "\0" for c in code.text)
    return "".join(masked)


def _known_codes(text: str, is_plural: bool) -> Iterator[Code]:
    position, closers = 0, _closing_braces(text)
    has_ninth = _NINTH.search(text)
    while found := _CODE.search(text, position):
        code = _braced(found, closers) if found["brace"] else _code(found)
        position = code.end
        if found["number"] and not is_plural:
            continue
        # %90 is a percentage in Turkish and Persian. A message that counts so far also has %9.
        if _TWO_DIGITS.fullmatch(code.text) and not has_ninth:
            continue
        # A marker inside another code, as in an attribute, may have its partner outside.
        is_opaque = not found["marker"] and not code.branches and MARKER.search(code.text)
        yield code._replace(role=Role.FIXED) if is_opaque and code.role != Role.BREAK else code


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
    if content.startswith(("%", "#", "/", "^")):  # Template languages write their blocks so.
        return Code(start, text, Role.FIXED)
    return Code(start, text, Role.ORDERED if content[:1] in ("", ":", "!") else Role.LONE)


def _united(text: str, codes: list[Code], matches: list[re.Match[str]]) -> list[Code]:
    """Adds the user's matches to the codes, and makes one code of any that overlap."""
    united: list[Code] = []
    extra = [Code(found.start(), found[0]) for found in matches]
    for code in sorted(codes + extra, key=lambda code: (code.start, -code.end)):
        if not united or code.start >= (last := united[-1]).end:
            united.append(code)
        elif code.end > last.end or (last.role == Role.LONE and code.role != Role.LONE):
            role = Role.LONE if last.role == code.role == Role.LONE else Role.FIXED
            united[-1] = Code(last.start, text[last.start : max(last.end, code.end)], role)
    return united
