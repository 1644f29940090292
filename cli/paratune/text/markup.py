"""Finds the codes in a text: the placeholders, tags and URLs that a translation must keep."""

import re
from collections import deque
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
    branches: tuple[tuple[int, int], ...] = ()  # These spans of it hold text, as in ICU's plurals.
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
_EDGE = rf"(?<![^\W{_UNSPACED}])"  # No word of a script with spaces ends here.
_INTERVAL = r"(?:\{\d+\}|[][][-\w*]+,[ ]?[-+\w*]+[][])"  # Laravel's plurals: {0} none|[1,*] some
_OPTIONS = r"(?:-\w\b|--\w)\S*(?:[ ][-A-Z<\[]\S*)*+"  # A row of --help: "-o, --output FILE"
# The search for the end of an element stops at the next of its kind, which keeps it linear.
_CODE = re.compile(
    rf"""
      (?P<marker>{MARKER.pattern})
    | (?P<substitution>(?<![^\s(])\|\w[\w-]*\|(?![^\s.,;:!?)]))  # reST's |name|
    | (?P<break>\r?\n(?:[ \t]*{ITEM})? | \A[ \t]*{ITEM}(?=.*\n.) | (?m:^)\#{{2,6}}[ ]
        | (?m:^)(?:[ ]*{_OPTIONS}[ ]{{2,}}|[ ]+{_OPTIONS}(?m:$))
        | \|{_INTERVAL} | \A{_INTERVAL}(?=[^|]*\|{_INTERVAL})
        | [\t\v\f\r|\x85\u2028\u2029] | \\[nrt](?![a-z]))
    | (?P<statement><%(?![-=]\s*\w|[sd]>)(?s:(?!<%).)*?%>|<\?php\s(?s:(?!<\?).)*?\?>)
    | (?P<element><%[-=](?s:(?!<%).)*?%>|<\?=(?s:(?!<\?).)*?\?>
        | <!--(?s:(?!<!--).)*?-->|<!\[CDATA\[(?s:(?!<!\[CDATA).)*?\]\]> | <[?!][A-Za-z][^<>]*>
        | <(?P<verbatim>(?i:code|kbd|samp|script|style|xliff:g)){_ATTRIBUTES}>
          (?s:(?!<(?P=verbatim)[\s>]).)*?</(?P=verbatim)>
        | \[(?P<quoted>code|img|url)\][^][]*\[/(?P=quoted)\])
    | (?P<tag>(?!{_COMPARISON})
        <(?P<slash>/?)(?P<name>[A-Za-z_][\w:.-]*|\d+(?=/?>)){_ATTRIBUTES}/?>)
    | (?P<url>(?<![A-Za-z])(?:[A-Za-z][A-Za-z0-9+]{{1,15}}://|www\.|mailto:)
        (?:{_URL_CHARACTER}|\({_URL_CHARACTER}*\)|(?<=[/=\#_])[{_UNSPACED}]+)+(?<![.,;:!?'\]…]))
    | (?P<lone>(?!(?<=[A-Z])&[A-Z]+;)  # Not the end of "R&D;".
          &(?:[A-Za-z][A-Za-z0-9]*|\#[0-9]+|\#[xX][0-9A-Fa-f]+);
        | (?<![A-Za-z0-9._+-])[A-Za-z0-9._+-]+@[A-Za-z0-9-]+(?:\.[A-Za-z0-9-]+)+
        | && | \\u[0-9A-Fa-f]{{4}} | __[A-Z][A-Z_0-9]*__
        | \$t?\([A-Za-z"'](?:[^()\n]|\([^()\n]*\))*+\)  # The shell's $(date), i18next's $t(key)
        | (?!{_CURRENCY})\$[A-Za-z_][A-Za-z0-9_]*(?:\$(?![\w{{(]))?
        # Laravel's :name and Drupal's !name, but not "Note:this" or "(sic):this".
        | {_EDGE}(?<![]):!?.,;”»])(?<!\w")
          (?::[a-z]|(?<![{_UNSPACED}])(?::[A-Z](?=[a-z])|![a-z]))[A-Za-z0-9_]++
          (?!:\w*:?`|[^\W{_UNSPACED}])(?::(?!\w))?
        # A shortcode or a wiki link, but not "[sic]" or "[the minister]".
        | \[\[[^][|\n]+\]\] | \[\^\w+\] | \[\d+\]_
        | \[(?:[a-z]*_\w+|[a-z]+(?:-[a-z\d]+)+(?<![a-z]ed)(?<!ing))\]
        | \[[A-Za-z][\w-]*(?:(?:[ ]+[\w-]+)*+=(?:"[^"]*"|[^][\n])*+|[ ]?/)\]
        | (?::[\w:.+-]{{1,30}}:|(?<![A-Za-z]))  # Not the apostrophes of "don`t" and "can`t".
          (?:``(?!\s)(?:(?!'')[^`\n])+(?<!\s)``|`[^`'\n]+`|`(?![^`']*'\W)[^`\n]+(?<!\s)`(?![\w`]))_{{0,2}}
        | '[{{}}]+'|[\0-\x08\x0e-\x1f{OBJECT}])
    | (?P<brace>[$%#]?\{{|\}})
    | (?P<printf>%%(?:[A-Za-z]\w*(?:%%)?)?|(?!{_PERCENTAGE})
        (?: %(?:\d+\$)?\#@\w+@ | {_PRINTF}(?![A-Za-z_])
          | %[A-Za-z_]\w+(?:[.-]\w+)*%(?![A-Za-z%])
          | %[A-Za-z][a-z_][A-Za-z0-9_]*  # Drupal's %folder
          | {_PRINTF} | %L?[0-9]+ | (?<![0-9]\s)%[ ][0-9.]*[dif]\b ))
    | (?P<number>\#)
    """,
    re.VERBOSE,
)
_END = rf"(?![^\W{_UNSPACED}])"
_TARGET = r"""(?:[^\s()]|\([^\s()]*\))++(?:[ ]"[^"]*"|(?<=:)[ ]\w+)?"""
# Light markup around words. The first group opens a pair, and the second closes it.
_PAIRS = [
    re.compile(pattern)
    for pattern in (
        rf"{_EDGE}(?<![*\\])(\*{{1,3}})(?![\s*])(?=[^\n]{{1,500}}?(?<![\s*])(\1){_END}(?!\*))",
        rf"{_EDGE}(?<![_\\])(__?)(?![\s_]|[A-Z_0-9]+__)(?=[^\n_]{{1,500}}(?<!\s)(\1){_END})",
        r"(~~)(?![\s~])(?=[^\n~]{1,500}(?<!\s)(~~))",
        # [text](url) and [text][1], but not a remark in brackets before one in parentheses.
        rf"([!^]?\[)(?!\d+\]\[)(?=[^][\n]{{1,500}}(\](?:\({_TARGET}\)|\[[\w-]*\](?![][]))))",
        r"(\[\[[^][|\n]+\|)(?=[^][\n]{1,500}(\]\]))",
        r"((?::[\w:.+-]{1,30}:)?(?<![\w`])`)(?=[^`<\n]{1,500}?(\s<[^<>`\n]+>`(?:__?|(?<=`))))",
        r"""(\[([A-Za-z][\w-]*)(?:[ =](?:"[^"]*"|[^][\n])*+)?\])(?=(?s:.){0,2000}?(\[/\2\]))""",
    )
]
TAG = re.compile(rf"<(?P<slash>/?)(?P<name>[A-Za-z][\w:.-]*){_ATTRIBUTES}>")
_NOT_TRANSLATED = re.compile(
    r"""\stranslate\s*=\s*\\?["']?no\b|\sclass\s*=\s*\\?(?:["'][^"']*)?\bnotranslate\b""", re.I
)
_TRANSLATED = re.compile(r"""\stranslate\s*=\s*\\?["']?yes\b""", re.I)
# Prose has these too, but never wants them translated: @name, snake_case, --option, and $1.
_NAME = re.compile(
    rf"{_EDGE}(?<![-@])(?a:@[A-Za-z_]\w*(?:/\w+)?|[A-Za-z][^\W_]*+_\w*[^\W_]|--[a-z][\w-]*(?:=\w+)?"
    rf"|\$[1-9](?![.,]?\d|\s?[a-z]+illion)){_END}"
)
# Every code has one of these. Looking for them first spares most prose the slow search.
_SIGNS = re.compile(
    rf"[\0-\x1f\x85\u2028\u2029<&@$%`{{}}|\\#*_[~{OBJECT}\U00100000-\U0010ffff]"
    r"|:\S|![a-z]|www\.|\A *-"
)
_TWO_DIGITS, _NINTH = re.compile(r"%\d\d+"), re.compile(r"%9(?!\d)")
_NUMBERED_PRINTF = re.compile(r"%(?:%.*|L?\d+|[\w.-]+%|(?:\d+\$|\(|<[a-z]).*)")
_IN_TURN = re.compile(rf"%%|{_PRINTF}|\{{[}}:!]")
_BRACE = re.compile(r"'[{}]+'(?=\s|\w|$)|[{}]")
_ICU_START = re.compile(r"\{\s*[\w.]+\s*,\s*(plural|selectordinal|select)\s*,")
_CHOICE_START = re.compile(r"\{\s*\d+\s*,\s*choice\s*,")  # Java's {0,choice,0#none|1#one}
_CHOICE = re.compile(r"[^#<≤|]*[#<≤]((?:[^|{}]|\{[^{}]*\})*+)\|?")
_SELECTOR_START = re.compile(r"\{[^{}\n]*->[ ]*\n")  # Fluent's, with a line for each [variant].
_VARIANT = re.compile(r"(?m)^\s*\*?\[[\w .-]+\][ ]*(.+)")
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
    codes = list(_known_codes(text, is_plural)) if _SIGNS.search(text) else []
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
    names = list(_NAME.finditer(text)) if re.search("[@_$]|--", text) else []
    has_first = any(name[0] == "$1" for name in names)  # Without it, $5 is a price.
    return [name.span() for name in names if has_first or name[0][0] != "$"]


def without_codes(text: str) -> str:
    """Replaces each character of a code by NUL, except for the spaces and line ends of a break."""
    masked = list(text)
    for code in find_codes(text):
        is_break = code.role == Role.BREAK
        masked[code.start : code.end] = (c if is_break and c.isspace() else "\0" for c in code.text)
    return "".join(masked)


def is_not_translated(tag: str) -> bool:
    """Tells whether an HTML tag says that its content must stay as it is."""
    return bool(_NOT_TRANSLATED.search(tag))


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
    position, found = 0, _CODE.search(text)
    while found or paired:
        if found and found.start() < position:
            found = _CODE.search(text, position)
        elif paired and (not found or paired[0].start <= found.start()):
            code = paired.popleft()
            is_outdone = found and found.start() == code.start and found["quoted"]
            is_orphan = code.role == Role.CLOSING and code.name not in opened
            if code.start >= position and not (is_outdone or is_orphan):
                opened.add(code.name)
                position = code.end
                yield code
        elif found:
            code = _braced(found, closers) if found["brace"] else _code(found)
            position = code.end
            yield code


def _light_markup(text: str) -> Iterator[Code]:
    """Yields the pairs of Markdown, reST, wikis and BBCode. Each has its start as its name."""
    for pattern in _PAIRS:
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
            elif _TRANSLATED.search(first[0]):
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
    for opening, branch in ((_CHOICE_START, _CHOICE), (_SELECTOR_START, _VARIANT)):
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
