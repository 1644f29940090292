"""Joins the lines of a hard-wrapped sentence for the model, and wraps its translation again."""

import re
import textwrap
from typing import NamedTuple

from paratune.text.code_patterns import ITEM
from paratune.text.markup import without_codes

_WIDE = 50  # A line of this many characters has probably ended for want of room.
_ENDED = re.compile(r"""(?<!\b(?:e\.g|i\.e))(?<!\b[DM]r)(?<!\bMrs)[.!?:…。！？]["'”»)]*$""")
# No English sentence or heading ends with one of these words.
_DANGLING = re.compile(
    r"(?:^|\s)(?:an?|the|my|your|our|their|its|and|or|but|because|if|than|whether|of|from|into|at"
    r"|is|are|was|were|has|be|will|[Pp]lease|e\.g\.|i\.e\.|[DM]r\.|Mrs\.)$"
)
# An item of a list, an option, a "y - yes", a "Name: value", or a row of columns.
_OWN_LINE = re.compile(rf"\s*(?:{ITEM}|\[?--?\w|\S - |(?:\S+ )?\S+:\s+\S)|.*[^\s.](?:\t|  +)\S")
_HANGING = re.compile(rf".*[^\s.](?:\t|  +)|\s*(?:{ITEM})?")


class Wrap(NamedTuple):
    width: int
    indent: str  # Every line but the first starts with it.
    line_end: str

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
        return self.line_end.join(lines).replace("\0", " ")


def unwrapped_sentences(text: str) -> tuple[str, dict[int, Wrap]]:
    """Returns the text with its real line breaks only, and the wrap of each line that is joined."""
    if "\n" not in text:
        return text, {}
    line_end = _line_end(text)
    lines = text.split(line_end)
    width, masked = max(map(len, lines)), without_codes(text)
    groups, end = [[lines[0]]], len(lines[0])
    for line in lines[1:]:
        # A line break within a code, such as <code>…</code>, is not ours to change.
        is_free, end = masked[end] != "\0", end + len(line_end) + len(line)
        if is_free and line.strip() and _continues(groups[-1], line, width):
            groups[-1].append(line)
        else:
            groups.append([line])
    wraps = {
        number: Wrap(max(map(len, group)), _indent(group[1]), line_end)
        for number, group in enumerate(groups)
        if len(group) > 1
    }
    joined = (
        _indent(group[0]) + " ".join(map(str.strip, group)) if len(group) > 1 else group[0]
        for group in groups
    )
    return line_end.join(joined), wraps


def rewrapped(text: str, wraps: dict[int, Wrap]) -> str:
    lines = enumerate(text.split(_line_end(text)))
    return _line_end(text).join(
        wraps[number].applied(line) if number in wraps else line for number, line in lines
    )


def _continues(group: list[str], line: str, width: int) -> bool:
    """Tells whether a sentence runs on: its line is unfinished, and the next starts nothing new."""
    last, first = group[-1].rstrip(), line.split()[0].lstrip("\"'“„«(")
    if not last or _OWN_LINE.match(line) or _ENDED.search(last):
        return False
    hanging = _HANGING.match(group[0])
    column, start = hanging.end() if hanging else 0, len(_indent(line))
    if start <= len(_indent(group[0])) < column:  # The item or the row has ended.
        return False
    fullness = (len(last) + 1 + len(line.split()[0])) / width
    is_dangling, ends = bool(_DANGLING.search(last)), bool(_ENDED.search(line.rstrip()))
    if first[:1].islower():
        if is_dangling:
            return True
        is_greeting = fullness < 0.6 and (last.endswith(",") or len(last.split()) < 3)
        # Short lines that neither start nor end like a sentence are a list.
        is_sentence = ends or not group[0].lstrip()[0].islower()
        is_prose = is_sentence or start > 0 or len(last) >= _WIDE
        return is_prose and not is_greeting and len(group[0].split()) > 1
    if not any(map(str.isalpha, without_codes(line))):  # A file's name or a cause stands alone.
        return False
    # Anything else may also start the text below a heading.
    is_open = len(group) > 1 or len(last) >= _WIDE or bool(re.search("(,| [a-z]{1,3})$", last))
    return is_dangling or (fullness > 0.8 and (is_open or (ends and _cannot_start(first, last))))


def _cannot_start(word: str, last: str) -> bool:
    """After a line of some length, a number, a code or a name like `Berlin` starts no sentence."""
    from simplemma import is_known, lemmatize

    if len(last.split()) < 5:
        return False
    word = word.rstrip(".,;:!?")
    if not word.istitle() or not word[0].isalpha():
        return True
    return is_known(word, "en") and lemmatize(word, "en").istitle()


def _line_end(text: str) -> str:
    return "\r\n" if "\r\n" in text else "\n"


def _indent(line: str) -> str:
    return line[: len(line) - len(line.lstrip())]
