"""A stretch is text that a model translates in one go, with stand-ins in place of its codes."""

import re
import unicodedata
from collections import Counter
from collections.abc import Sequence
from itertools import count, islice
from typing import NamedTuple

from paratune.text.markup import OBJECT, Code, Role, find_codes
from paratune.text.words import unspaced_share

# Codes with no word between them share one stand-in, since a model loses fewer that way.
_RUN = re.compile(rf"({OBJECT}(?:(?:\s*|[^\w\s{OBJECT}]+){OBJECT})*)")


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
    """A way to spell numbered stand-ins."""

    template: str
    pattern: re.Pattern[str]  # It also finds what models make of one, and captures the number.


class _Run(NamedTuple):
    marked: Marked
    before: str  # These are the source's characters on either side, if there are any.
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
    def __init__(self, source: Marked, reserved: frozenset[str]) -> None:
        """A translation must not have more of any `reserved` text than the source has."""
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
        """A model may invent a code, or write something that runs into one."""
        old, new = self.source.skeleton, result.skeleton
        if any(new.count(text) > old.count(text) for text in self.reserved):
            return False
        return self._code_texts(self.source) == self._code_texts(result)

    def _code_texts(self, marked: Marked) -> Counter[str]:
        """Unless the percent sign is reserved, the German 50%ig is only a word."""
        texts = (code.text for code in find_codes(marked.filled()))
        return Counter(text for text in texts if "%" in self.reserved or text[0] != "%")


def _ordered(codes: Sequence[Code]) -> list[Code]:
    return [code for code in codes if code.is_ordered()]


def _contents(marked: Marked) -> dict[Code, tuple[Code | None, bool]]:
    """Returns the pair of tags that each code lies in, and for a pair whether it holds words."""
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
