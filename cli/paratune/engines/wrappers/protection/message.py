"""Splits a message into the spans that a model translates, and assembles their translations."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence

from paratune.engines.wrappers.protection.span import (
    Marked,
    Span,
    WordFinder,
    has_letters,
    partners,
)
from paratune.text.markup import OBJECT, Code, Role, find_codes, find_names, flat_codes
from paratune.text.syntax import Syntax

# The model need not see the codes in "%s: not found" or in "Not found: %s".
_LEAD = re.compile(rf".*{OBJECT}\S*?[:：]\s+", re.DOTALL)
_TRAIL = re.compile(rf"(?:[:：]|(?<=[.!?])\s|(?<=[。！？]))(?=.*{OBJECT})", re.DOTALL)
_EMOJI = re.compile("[\u2600-\u27bf\U0001f000-\U0001faff]")  # At an edge, it is only decoration.
_LAYOUT = re.compile(r"[^\S ]|  ")  # Within a code, an LLM would not copy these spaces.


class Message:
    """A line as spans, and the parts between them that need no translation."""

    def __init__(
        self,
        parts: Iterable[Marked | Span],
        syntax: Syntax,
        branches: Mapping[Code, list["Message"]] = {},
    ) -> None:
        self._parts, self._syntax, self._branches = list(parts), syntax, branches

    @classmethod
    def in_spans(
        cls,
        text: str,
        syntax: Syntax,
        patterns: Sequence[re.Pattern[str]],
        copied_words: WordFinder,
        is_plural: bool = False,
        depth: int = 0,
    ) -> "Message":
        """Leaves the model as few codes as possible. Each branch of a plural is a message too."""
        found = find_codes(text, [*patterns, *syntax.directives], is_plural, depth)
        codes = list(_with_words(text, _for_model(text, found, syntax), copied_words))
        branches = {
            code: [
                cls.in_spans(
                    code.text[start:end],
                    syntax,
                    patterns,
                    copied_words,
                    is_plural or code.is_plural,
                    depth + 1,
                )
                for start, end in code.branches
            ]
            for code in codes
        }
        lines = _between(text, codes, syntax, lambda code: code.role == Role.BREAK)
        return cls(_parts(map(_trimmed, lines), syntax), syntax, branches)

    @classmethod
    def in_lines(cls, text: str, syntax: Syntax, patterns: Sequence[re.Pattern[str]]) -> "Message":
        """Leaves each line whole, with all of its codes, for a model that can copy them."""
        codes = _for_model(text, flat_codes(text, [*patterns, *syntax.directives]), syntax)
        lines = _between(text, codes, syntax, lambda code: bool(_LAYOUT.search(code.text)))
        return cls(_parts(map(_stripped, lines), syntax), syntax)

    def spans(self) -> Iterator[Span]:
        yield from (part for part in self._parts if isinstance(part, Span))
        for branches in self._branches.values():
            for branch in branches:
                yield from branch.spans()

    def assembled(self, translations: Mapping[Span, Marked]) -> str:
        pieces = []
        for part in self._parts:
            skeleton, codes = translations[part] if isinstance(part, Span) else part
            texts = [*(self._written(code, translations) for code in codes), ""]
            for words, text in zip(skeleton.split(OBJECT), texts, strict=True):
                pieces += [self._syntax.escaped(words, text), text]
        return "".join(pieces)

    def _written(self, code: Code, translations: Mapping[Span, Marked]) -> str:
        text, position = "", 0
        for (start, end), branch in zip(code.branches, self._branches.get(code, ()), strict=True):
            text += code.text[position:start] + branch.assembled(translations)
            position = end
        return text + code.text[position:]


def _for_model(text: str, codes: Iterable[Code], syntax: Syntax) -> list[Code]:
    """Adds the names. The %% of "50%%" or "%d %%" is no code, but an escaped percent sign."""
    kept: list[Code] = []
    for code in codes:
        before = text[max(0, code.start - 2) : code.start].removesuffix(" ")
        is_amount = before[-1:].isdigit() or (
            bool(kept) and code.start - kept[-1].end < 2 and kept[-1].role != Role.BREAK
        )
        if not (code.text == syntax.escapes.get("%") and is_amount):
            kept.append(code)
    taken = {position for code in kept for position in range(code.start, code.end)}
    names = (Code(a, text[a:b]) for a, b in find_names(text) if taken.isdisjoint(range(a, b)))
    return sorted([*kept, *names])


def _with_words(text: str, codes: list[Code], copied_words: WordFinder) -> Iterator[Code]:
    """Yields the codes and, between them, a code for each word that must be copied."""
    position = 0
    for code in [*codes, Code(len(text), "")]:
        between = text[position : code.start]
        yield from (Code(position + a, between[a:b]) for a, b in copied_words(between))
        yield from [code] if code.text else []
        position = code.end


def _between(
    text: str, codes: Sequence[Code], syntax: Syntax, is_break: Callable[[Code], bool]
) -> Iterator[Marked]:
    """Yields the unescaped text up to each break, then that break, and so on."""
    texts: list[str] = []
    held: list[Code] = []
    position = 0
    for code in codes:
        texts.append(syntax.unescaped(text[position : code.start]))
        position = code.end
        if is_break(code):
            yield from (Marked(OBJECT.join(texts), tuple(held)), Marked(OBJECT, (code,)))
            texts, held = [], []
        else:
            held.append(code)
    yield Marked(OBJECT.join([*texts, syntax.unescaped(text[position:])]), tuple(held))


def _parts(
    trimmed: Iterable[tuple[Marked, Marked, Marked]], syntax: Syntax
) -> Iterator[Marked | Span]:
    for lead, core, trail in trimmed:
        yield from (lead, Span(core, syntax) if has_letters(core.skeleton) else core, trail)


def _stripped(marked: Marked) -> tuple[Marked, Marked, Marked]:
    text = marked.skeleton
    end = len(text.rstrip())
    start = end - len(text.strip())
    return marked.between(0, start), marked.between(start, end), marked.between(end, len(text))


def _trimmed(marked: Marked) -> tuple[Marked, Marked, Marked]:
    """Splits off what needs no translation: `<b>`, `Save` and `</b> ` for `<b>Save</b> `."""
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
    emoji = front and bool(_EMOJI.match(codes[0].text)), back and bool(_EMOJI.match(codes[-1].text))
    if any(emoji):
        return emoji
    pairs = partners(codes)
    if pairs is None or any(code.role == Role.FIXED for code in codes):
        # The codes keep their order anyway, so a tag at an edge may as well stay there.
        tags = Role.OPENING, Role.CLOSING, Role.FIXED
        return front and codes[0].role in tags, back and codes[-1].role in tags
    return (1, 1) if front and back and pairs.get(codes[0]) == codes[-1] else (0, 0)
