"""Swaps a span's codes for stand-ins, and puts the codes back.

A span is text that the model translates in one go. `<p>Hello {name}!</p><p>Bye</p>` has the spans
`Hello {name}!` and `Bye`, and the model sees the first as `Hello X1!`.
"""

import re
import unicodedata
from collections import Counter, deque
from collections.abc import Callable, Iterable, Sequence
from itertools import count, islice
from typing import NamedTuple

from paratune.text.markup import OBJECT, Code, Role, flat_codes, spelt_out
from paratune.text.syntax import Syntax
from paratune.text.words import unspaced_share

# Codes with no word between them share one stand-in, since a model loses fewer that way.
_RUN = re.compile(rf"({OBJECT}(?:(?:\s*|[^\w\s{OBJECT}]+){OBJECT})*)")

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
    """Text that is translated in one go, within a message of the given syntax."""

    def __init__(self, source: Marked, syntax: Syntax) -> None:
        self.source, self.syntax = source, syntax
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

    def as_written(self) -> str:
        """Returns the text with its real codes, for a model that can copy them."""
        return spelt_out(self.source.filled())

    def recognised(self, output: str) -> Marked | None:
        """Finds the codes in a translation of `as_written`. Returns None unless it is safe."""
        waiting: dict[str, deque[Code]] = {}
        for code in self.source.codes:
            waiting.setdefault(spelt_out(code.text), deque()).append(code)
        pattern = "|".join(map(re.escape, sorted(waiting, key=len, reverse=True))) or "(?!)"
        texts = re.findall(pattern, output)
        if OBJECT in output or Counter(texts) != {text: len(own) for text, own in waiting.items()}:
            return None
        skeleton = self.syntax.unescaped(re.sub(pattern, OBJECT, output.strip()))
        result = Marked(skeleton, tuple(waiting[text].popleft() for text in texts))
        return result if has_letters(skeleton) and self.accepts(result) else None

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
            self.syntax.unescaped("".join(map(str.__add__, texts, [*skeletons, ""])).strip()),
            tuple(code for run in runs for code in run.marked.codes),
        )
        return result if self.accepts(result) else None

    def _keeps_structure(self, result: Marked) -> bool:
        before, after = self.source.codes, result.codes
        pairs = partners(before)
        if pairs is None or any(code.role in (Role.FIXED, Role.BREAK) for code in before):
            return before == after
        return (
            partners(after) == pairs
            and _ordered(before) == _ordered(after)
            and _contents(self.source) == _contents(result)
        )

    def _adds_no_code(self, result: Marked) -> bool:
        """Rejects an invented code, and text that changes a real one: a word glued to a URL."""
        old, new = self.source.skeleton, result.skeleton
        if any(new.count(text) > old.count(text) for text in self.syntax.reserved):
            return False
        return self._code_texts(self.source) == self._code_texts(result)

    def _code_texts(self, marked: Marked) -> Counter[str]:
        """Ignores the signs that will be escaped, and what starts with % where that is harmless."""
        harmless = str.maketrans(dict.fromkeys(self.syntax.escapes, "·"))
        text = Marked(marked.skeleton.translate(harmless), marked.codes).filled()
        texts = Counter(
            found[0] for each in self.syntax.directives for found in each.finditer(text)
        )
        codes = (code.text for code in flat_codes(text))
        return texts + Counter(c for c in codes if "%" in self.syntax.reserved or c[0] != "%")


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
    return words + _gap(code, Role.CLOSING, run.before, text[len(words) :], words[-1:])


def _text_after(text: str, run: _Run) -> str:
    code, words = run.marked.codes[-1], text.lstrip()
    gap = text[: len(text) - len(words)]
    # The model may have made a compound with the stand-in, as in X1-Datei.
    if code.role == Role.OPENING and run.after.strip("- "):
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
