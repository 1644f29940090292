"""Joins the lines of a hard-wrapped sentence for the model, and wraps its translation again."""

import re
import textwrap
from typing import NamedTuple

from paratune.text.code_patterns import ITEM
from paratune.text.markup import without_codes

_WIDE = 50  # A line of this many characters has probably ended for want of room.
_ENDED = re.compile(r"""[.!?:;…。！？]["'”»)]*$""")
# An item of a list, an option, a "y - yes", a "Name: value", or a row of columns.
_OWN_LINE = re.compile(rf"\s*(?:{ITEM}|\[?--?\w|\S - |(?:\S+ )?\S+:\s+\S)|.*[^\s.](?:\t|  +)\S")
_HANGING = re.compile(rf".*[^\s.](?:\t|  +)|\s*(?:{ITEM})?")


class Wrap(NamedTuple):
    width: int
    indent: str  # Every line but the first starts with it.

    def applied(self, line: str) -> str:
        """Lines break only at spaces, and never within a code."""
        glued = "".join(
            "\0" if own == " " != masked else own
            for own, masked in zip(line, without_codes(line), strict=True)
        )
        lines = textwrap.wrap(
            glued,
            self.width,
            subsequent_indent=self.indent,
            expand_tabs=False,
            replace_whitespace=False,
            break_long_words=False,
            break_on_hyphens=False,
        )
        return "\n".join(lines).replace("\0", " ")


def unwrapped_sentences(text: str) -> tuple[str, dict[int, Wrap]]:
    """Returns the text with its real line breaks only, and the wrap of each line that is joined."""
    if "\n" not in text or "\r" in text:
        return text, {}
    lines = text.split("\n")
    width, masked = max(map(len, lines)), without_codes(text)
    groups, end = [[lines[0]]], len(lines[0])
    for line in lines[1:]:
        # A line break within a code, such as <code>…</code>, is not ours to change.
        is_free, end = masked[end] == "\n", end + 1 + len(line)
        if is_free and line.strip() and _continues(groups[-1], line, width):
            groups[-1].append(line)
        else:
            groups.append([line])
    wraps = {
        number: Wrap(max(map(len, group)), _indent(group[1]))
        for number, group in enumerate(groups)
        if len(group) > 1
    }
    joined = (
        _indent(group[0]) + " ".join(map(str.strip, group)) if len(group) > 1 else group[0]
        for group in groups
    )
    return "\n".join(joined), wraps


def rewrapped(text: str, wraps: dict[int, Wrap]) -> str:
    lines = enumerate(text.split("\n"))
    return "\n".join(
        wraps[number].applied(line) if number in wraps else line for number, line in lines
    )


def _continues(group: list[str], line: str, width: int) -> bool:
    """Tells whether a sentence runs on: its line is unfinished, and the next starts nothing new."""
    last, words = group[-1].rstrip(), line.split()
    if _ENDED.search(last) or _OWN_LINE.match(line) or len(group[0].split()) < 2:
        return False
    hanging = _HANGING.match(group[0])
    column, start = hanging.end() if hanging else 0, len(_indent(line))
    if start <= len(_indent(group[0])) < column:  # The item or the row has ended.
        return False
    room = len(last) + 1 + len(words[0])
    if words[0].lstrip("\"'“(")[:1].islower():
        # Short lines that neither start nor end like a sentence are a list.
        is_sentence = not group[0].lstrip()[0].islower() or bool(_ENDED.search(line.rstrip()))
        is_greeting = room < 0.6 * width and (last.endswith(",") or len(last.split()) < 3)
        return not is_greeting and (is_sentence or start > 0 or len(last) >= _WIDE)
    # A capital may start a name, but also the text below a heading.
    is_open = len(group) > 1 or len(last) >= _WIDE or bool(re.search(r"(,| [a-z]{1,3})$", last))
    return is_open and room > 0.8 * width


def _indent(line: str) -> str:
    return line[: len(line) - len(line.lstrip())]
