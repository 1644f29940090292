"""Finds lines that belong to a neighbouring segment."""

import re
from collections.abc import Sequence
from typing import NamedTuple

_OFFSETS = (1, -1, 2, -2)
_EVIDENCE = 4  # lines in a run that must fit the neighbour better; one or two do so by chance


class Shift(NamedTuple):
    first: int  # counted from 0
    last: int
    offset: int  # text i resembles anchor i + offset

    def direction(self) -> str:
        lines = "one line" if abs(self.offset) == 1 else f"{abs(self.offset)} lines"
        return f"{lines} too {'early' if self.offset > 0 else 'late'}"


def find_shift(texts: Sequence[str], anchors: Sequence[str]) -> Shift | None:
    """The run of `texts` that most clearly resembles its neighbours in `anchors`, not its own."""
    own, known = list(map(_marks, texts)), list(map(_marks, anchors))
    in_place = list(map(_overlap, own, known))
    best, found = _EVIDENCE - 1, None
    for offset in _OFFSETS:
        evidence = first = 0
        for line in range(max(0, -offset), len(own) - max(0, offset)):
            if not evidence:
                first = line
            if in_place[line] < 0.4:
                lead = _overlap(own[line], known[line + offset]) - in_place[line]
                evidence = max(0, evidence + (lead > 0.1) - 2 * (lead < -0.05))
            else:
                evidence = max(0, evidence - 2)
            if evidence > best:
                best, found = evidence, Shift(first, line, offset)
    return found


def _marks(text: str) -> set[str]:
    """The beginnings of longer words, and single characters of scripts without spaces."""
    return set(re.findall(r"[\u3040-\u9fff]|\b\w{4}|\d+", text.lower()))


def _overlap(first: set[str], second: set[str]) -> float:
    return 2 * len(first & second) / (len(first) + len(second) + 2)
