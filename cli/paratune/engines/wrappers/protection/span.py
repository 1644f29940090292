"""Splits a line into spans, swaps their codes for stand-ins, and puts the codes back.

A span is text that the model translates in one go. `<p>Hello {name}!</p><p>Bye</p>` has the spans
`Hello {name}!` and `Bye`, and the model sees the first as `Hello X1!`.
"""

import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from itertools import count, islice
from typing import NamedTuple

from paratune.text.markup import OBJECT, Code, Role, find_codes
from paratune.text.words import unspaced_share

# Codes with no word between them share one stand-in, since a model loses fewer that way.
_RUN = re.compile(rf"({OBJECT}(?:(?:\s*|[^\w\s{OBJECT}]+){OBJECT})*)")
# The model need not see the codes in "%s: not found" or in "Not found: %s".
_LEAD = re.compile(rf".*{OBJECT}\S*?[:：]\s+", re.DOTALL)
_TRAIL = re.compile(rf"(?:[:：]|(?<=[.!?])\s|(?<=[。！？]))(?=.*{OBJECT})", re.DOTALL)
_EMOJI = re.compile("[\u2600-\u27bf\U0001f000-\U0001faff]")  # At an edge, it is only decoration.
_SYNTAX = {"%": "%", "$": "$", "<": "<>&", "&": "<>&"}  # Special signs, by a code's first sign.
_DEEPEST = 20  # ICU arguments that are nested more deeply are copied whole.

# Finds the start and end of each word of a text that must be copied, like a code.
WordFinder = Callable[[str], Iterable[tuple[int, int]]]


class Marked(NamedTuple):
    """A text in which each code has been replaced by OBJECT, and those codes in order."""

    skeleton: str
    codes: tuple[Code, ...] = ()

    def between(self, start: int, end: int) -> "Marked":
        before, within = (self.skeleton.count(OBJECT, *span) for span in ((0, start), (start, end)))
        return Marked(self.skeleton[start:end], self.codes[before : before + within])

    def filled(self, codes: Sequence[str] | None = None) -> str:
        """Returns the text with its codes, or with the given ones in their place."""
        texts = iter([code.text for code in self.codes] if codes is None else codes)
        return re.sub(OBJECT, lambda _: next(texts), self.skeleton)


class StandIns(NamedTuple):
    """How the numbered stand-ins are spelt, such as X1 or (1)."""

    template: str
    pattern: re.Pattern[str]  # Finds one in the output, even as "X 1", and captures its number.


class _Run(NamedTuple):
    """Neighbouring codes that share one stand-in."""

    marked: Marked
    before: str  # The source's character on the left, or "" at the start.
    after: str


def joined(parts: Sequence[Marked]) -> Marked:
    codes = tuple(code for part in parts for code in part.codes)
    return Marked("".join(part.skeleton for part in parts), codes)


def has_letters(text: str) -> bool:
    return any(map(str.isalpha, text))


def partners(codes: Sequence[Code]) -> dict[Code, Code] | None:
    """Maps each opening tag to its closing one. Returns None unless all tags nest properly."""
    found, opened = {}, []
    for code in codes:
        if code.role == Role.OPENING:
            opened.append(code)
        elif code.role == Role.CLOSING:
            if not opened or opened[-1].name != code.name:
                return None
            found[opened.pop()] = code
    return None if opened else found


class Span:
    """Text that is translated in one go. Its translation must add none of the `reserved` texts."""

    def __init__(self, source: Marked, reserved: frozenset[str]) -> None:
        self.source, self.reserved = source, reserved
        parts, codes = _RUN.split(source.skeleton), iter(source.codes)
        self.texts = parts[::2]  # A run of codes lies between each two of them.
        self._runs = [
            _Run(Marked(run, tuple(islice(codes, run.count(OBJECT)))), before[-1:], after[:1])
            for before, run, after in zip(parts[::2], parts[1::2], parts[2::2], strict=False)
        ]

    def for_model(self, stand_ins: StandIns) -> str:
        """Returns the text with a stand-in for each run, set apart from the words around it."""
        line = self.texts[0]
        for number, run, text in zip(
            self._numbers(stand_ins), self._runs, self.texts[1:], strict=True
        ):
            left, right = _padding(run)
            line += left + stand_ins.template.format(number) + right + text
        return line

    def restored(self, output: str, stand_ins: StandIns) -> Marked | None:
        """Puts the codes back into a model's output. Returns None if that cannot be done safely."""
        runs = dict(zip(self._numbers(stand_ins), self._runs, strict=True))
        texts, numbers, position = [], [], 0
        for found in stand_ins.pattern.finditer(output) if runs else ():
            if (number := int(found[1])) not in self._taken(stand_ins):
                texts.append(output[position : found.start()])
                numbers.append(number)
                position = found.end()
        if sorted(numbers) != list(runs):
            return None
        return self._checked([*texts, output[position:]], [runs[number] for number in numbers])

    def from_pieces(self, texts: Sequence[str]) -> Marked | None:
        """Joins separate translations of `self.texts`, with the codes in the source's order."""
        padded = list(texts)
        for index, run in enumerate(self._runs):
            left, right = _padding(run)
            padded[index : index + 2] = padded[index] + left, right + padded[index + 1]
        return self._checked(padded, self._runs)

    def accepts(self, translation: Marked) -> bool:
        """Tells whether a translation that has all the codes is safe to use."""
        return self._keeps_structure(translation) and self._adds_no_code(translation)

    def _taken(self, stand_ins: StandIns) -> set[int]:
        """Returns the numbers of the source's own words that look like stand-ins."""
        return set(map(int, stand_ins.pattern.findall(self.source.skeleton)))

    def _numbers(self, stand_ins: StandIns) -> list[int]:
        taken = self._taken(stand_ins)
        return list(islice((n for n in count(1) if n not in taken), len(self._runs)))

    def _checked(self, texts: list[str], runs: Sequence[_Run]) -> Marked | None:
        if any(OBJECT in text for text in texts) or not has_letters("".join(texts)):
            return None
        for index, run in enumerate(runs):
            texts[index] = _text_before(texts[index], run)
            texts[index + 1] = _text_after(texts[index + 1], run)
        skeletons = [run.marked.skeleton for run in runs]
        result = Marked(
            "".join(map(str.__add__, texts, [*skeletons, ""])).strip(),
            tuple(code for run in runs for code in run.marked.codes),
        )
        return result if self.accepts(result) else None

    def _keeps_structure(self, result: Marked) -> bool:
        before, after = self.source.codes, result.codes
        pairs = partners(before)
        if pairs is None or any(code.role == Role.FIXED for code in before):
            return before == after
        return (
            partners(after) == pairs
            and _ordered(before) == _ordered(after)
            and _contents(self.source) == _contents(result)
        )

    def _adds_no_code(self, result: Marked) -> bool:
        """Rejects an invented code, and text that changes a real one: a word glued to a URL."""
        old, new = self.source.skeleton, result.skeleton
        if any(new.count(text) > old.count(text) for text in self.reserved):
            return False
        return self._code_texts(self.source) == self._code_texts(result)

    def _code_texts(self, marked: Marked) -> Counter[str]:
        """Ignores what starts with %, where that sign is harmless or will be escaped."""
        texts = (code.text for code in find_codes(marked.filled()))
        return Counter(text for text in texts if "%" in self.reserved or text[0] != "%")


def _ordered(codes: Sequence[Code]) -> list[Code]:
    return [code for code in codes if code.is_ordered()]


def _contents(marked: Marked) -> dict[Code, tuple[Code | None, bool]]:
    """Maps each code to its enclosing tag, and to whether it encloses any words itself."""
    found: dict[Code, tuple[Code | None, bool]] = {}
    opened: list[Code] = []
    for text, code in zip(marked.skeleton.split(OBJECT), marked.codes, strict=False):
        if any(map(str.isalnum, text)):
            found |= {outer: (found[outer][0], True) for outer in opened}
        if code.role == Role.CLOSING:
            opened.pop()
            continue
        found[code] = opened[-1] if opened else None, False
        if code.role == Role.OPENING:
            opened.append(code)
    return found


def _padding(run: _Run) -> tuple[str, str]:
    """Returns the spaces that a run's stand-in needs on its left and right to be a word."""
    first, last = run.marked.codes[0], run.marked.codes[-1]
    left, right = (
        " " if beside.strip() and (is_inside or unicodedata.category(beside)[0] in "LMN") else ""
        for beside, is_inside in (
            (run.before, first.role == Role.CLOSING),
            (run.after, last.role == Role.OPENING),
        )
    )
    return left, right


def _text_before(text: str, run: _Run) -> str:
    code, words = run.marked.codes[0], text.rstrip()
    gap = _gap(code, Role.CLOSING, run.before, text[len(words) :], words[-1:])
    # In ICU's messages, the apostrophe of the French l'{name} would make the placeholder text.
    if words.endswith("'") and not gap and code.text[0] in "{#" and run.before != "'":
        words = words[:-1] + "’"
    return words + gap


def _text_after(text: str, run: _Run) -> str:
    code, words = run.marked.codes[-1], text.lstrip()
    gap = text[: len(text) - len(words)]
    # The model may have made a compound with the stand-in, as in X1-Datei.
    if code.role == Role.OPENING and run.after != "-":
        words = words.removeprefix("-")
    return _gap(code, Role.OPENING, run.after, gap, words[:1]) + words


def _gap(code: Code, inward: Role, in_source: str, gap: str, in_output: str) -> str:
    """Returns the space that belongs between a code and the text on one of its sides.

    `in_source` and `in_output` are the neighbouring characters, and `gap` is what the model wrote.
    A tag whose role is `inward` has its content on this side.
    """
    if unspaced_share(in_output) and (code.name or not in_source.isspace()):
        return ""
    if not in_source.strip():
        return gap or (" " if _is_cased(in_output) and code.role != inward else "")
    # Korean or Chinese words touch a placeholder anyway, so that says nothing about the output.
    is_attached = _is_cased(in_source) or in_source.isdigit() or code.text.startswith("&")
    return "" if is_attached or code.role == inward else gap


def _is_cased(character: str) -> bool:
    return character.lower() != character.upper()


class _Syntax(NamedTuple):
    """The signs that are special in a line, such as % beside %s, or & beside <b>."""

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
            # If the source has the sign itself, it stays reserved: the count must not grow.
            if applies and escape not in texts and text.count(sign) == "".join(texts).count(sign)
        }
        return cls(frozenset({*texts, *signs} - escapes.keys()), str.maketrans(escapes))


class Message:
    """A line, or one branch of an ICU plural or select in it."""

    def __init__(
        self,
        text: str,
        patterns: Sequence[re.Pattern[str]],
        copied_words: WordFinder,
        is_plural: bool = False,
        syntax: _Syntax | None = None,
        depth: int = 0,
    ) -> None:
        codes = list(_with_words(text, _codes(text, patterns, is_plural, depth), copied_words))
        self._syntax = syntax = syntax or _Syntax.of(text, patterns)
        self._branches = {
            code: [
                Message(
                    branch, patterns, copied_words, is_plural or code.is_plural, syntax, depth + 1
                )
                for branch in _branch_texts(code)
            ]
            for code in codes
        }
        self._parts: list[Marked | Span] = []
        for marked in _between_breaks(text, codes):
            lead, core, trail = _trimmed(marked)
            self._parts += [lead, Span(core, syntax.reserved) if core.skeleton else core, trail]

    def spans(self) -> Iterator[Span]:
        yield from (part for part in self._parts if isinstance(part, Span))
        for branches in self._branches.values():
            for branch in branches:
                yield from branch.spans()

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


def _with_words(text: str, codes: list[Code], copied_words: WordFinder) -> Iterator[Code]:
    """Yields the codes and, between them, a code for each word that must be copied."""
    position = 0
    for code in [*codes, Code(len(text), "")]:
        between = text[position : code.start]
        yield from (Code(position + a, between[a:b]) for a, b in copied_words(between))
        yield from [code] if code.text else []
        position = code.end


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
