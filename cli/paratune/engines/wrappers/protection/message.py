"""Takes a line apart into the stretches that a model translates, and puts it together again."""

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from paratune.engines.wrappers.protection.span import Marked, Span, has_letters, partners
from paratune.text.markup import OBJECT, Code, Role, find_codes

# Codes that a colon or the end of a sentence sets apart need not pass through the model.
_LEAD = re.compile(rf".*{OBJECT}\S*?[:：]\s+", re.DOTALL)
_TRAIL = re.compile(rf"(?:[:：]|(?<=[.!?])\s|(?<=[。！？]))(?=.*{OBJECT})", re.DOTALL)
_SYNTAX = {"%": "%", "$": "$", "<": "<>&", "&": "<>&"}  # Such a code makes these signs special.
_DEEPEST = 20  # An ICU argument that lies within more of them is kept whole.


class _Syntax(NamedTuple):
    """What the program that reads a line would stumble over in a translation of it."""

    reserved: frozenset[str]  # A translation must not add any of these texts.
    escapes: dict[int, str]  # It may add these signs, which are then escaped.

    @classmethod
    def of(cls, text: str, patterns: Sequence[re.Pattern[str]]) -> "_Syntax":
        codes = list(_all_codes(text, patterns))
        signs = {sign for code in codes for sign in _SYNTAX.get(code.text[0], "")}
        signs |= {"#" for code in codes if code.is_plural}
        texts = [code.text for code in codes if not code.branches]
        is_printf = any(each[0] == "%" and each[-1].isalpha() for each in texts)
        escapes = {
            sign: escape
            for sign, escape, applies in (("%", "%%", is_printf), ("&", "&amp;", "&" in signs))
            # A source that has the sign, bare or escaped, is left to say how many there are.
            if applies and escape not in texts and text.count(sign) == "".join(texts).count(sign)
        }
        return cls(frozenset({*texts, *signs} - escapes.keys()), str.maketrans(escapes))


class Message:
    """A line, or one branch of an ICU plural or select in it."""

    def __init__(
        self,
        text: str,
        patterns: Sequence[re.Pattern[str]],
        is_plural: bool = False,
        syntax: _Syntax | None = None,
        depth: int = 0,
    ) -> None:
        codes = _codes(text, patterns, is_plural, depth)
        self._syntax = syntax = syntax or _Syntax.of(text, patterns)
        self._branches = {
            code: [
                Message(branch, patterns, is_plural or code.is_plural, syntax, depth + 1)
                for branch in _branch_texts(code)
            ]
            for code in codes
        }
        self._parts: list[Marked | Span] = []
        for marked in _between_breaks(text, codes):
            lead, core, trail = _trimmed(marked)
            self._parts += [lead, Span(core, syntax.reserved) if core.skeleton else core, trail]

    def stretches(self) -> Iterator[Span]:
        yield from (part for part in self._parts if isinstance(part, Span))
        for branches in self._branches.values():
            for branch in branches:
                yield from branch.stretches()

    def assembled(self, translations: Mapping[Span, Marked]) -> str:
        parts = (translations[part] if isinstance(part, Span) else part for part in self._parts)
        return "".join(
            Marked(skeleton.translate(self._syntax.escapes)).filled(
                [self._written(code, translations) for code in codes]
            )
            for skeleton, codes in parts
        )

    def _written(self, code: Code, translations: Mapping[Span, Marked]) -> str:
        text, position = "", 0
        for (start, end), branch in zip(code.branches, self._branches[code], strict=True):
            text += code.text[position:start] + branch.assembled(translations)
            position = end
        return text + code.text[position:]


def _codes(
    text: str, patterns: Sequence[re.Pattern[str]], is_plural: bool, depth: int
) -> list[Code]:
    codes = find_codes(text, patterns, is_plural)
    return codes if depth < _DEEPEST else [code._replace(branches=()) for code in codes]


def _all_codes(text: str, patterns: Sequence[re.Pattern[str]], depth: int = 0) -> Iterator[Code]:
    for code in _codes(text, patterns, False, depth):
        yield code
        for branch in _branch_texts(code):
            yield from _all_codes(branch, patterns, depth + 1)


def _branch_texts(code: Code) -> list[str]:
    return [code.text[start:end] for start, end in code.branches]


def _between_breaks(text: str, codes: Sequence[Code]) -> Iterator[Marked]:
    """Yields the text up to each break, then that break, and so on."""
    texts: list[str] = []
    held: list[Code] = []
    position = 0
    for code in codes:
        texts.append(text[position : code.start])
        position = code.end
        if code.role == Role.BREAK:
            yield from (Marked(OBJECT.join(texts), tuple(held)), Marked(OBJECT, (code,)))
            texts, held = [], []
        else:
            held.append(code)
    yield Marked(OBJECT.join([*texts, text[position:]]), tuple(held))


def _trimmed(marked: Marked) -> tuple[Marked, Marked, Marked]:
    """Returns the start and the end that stay as they are, and the core between them."""
    text = marked.skeleton
    if not has_letters(text):
        return marked, Marked(""), Marked("")
    letters = [position for position, character in enumerate(text) if character.isalpha()]
    lead, trail = _LEAD.match(text, 0, letters[0]), _TRAIL.search(text, letters[-1])
    start, end = lead.end() if lead else 0, trail.start() if trail else len(text)
    while True:
        core = marked.between(start, end)
        front, back = _outermost(core)
        if not (front or back):
            return marked.between(0, start), core, marked.between(end, len(text))
        start, end = start + front, end - back


def _outermost(core: Marked) -> tuple[int, int]:
    """Counts the characters at the front and the back that the model need not see."""
    text, codes = core
    if text != text.strip():
        return len(text) - len(text.lstrip()), len(text) - len(text.rstrip())
    front, back = text[0] == OBJECT, text[-1] == OBJECT
    pairs = partners(codes)
    if pairs is None or any(code.role == Role.FIXED for code in codes):
        # The codes keep their order anyway, so a tag at an edge may as well stay there.
        tags = Role.OPENING, Role.CLOSING, Role.FIXED
        return front and codes[0].role in tags, back and codes[-1].role in tags
    return (1, 1) if front and back and pairs.get(codes[0]) == codes[-1] else (0, 0)
