"""Refuses texts whose lines do not belong together: shifted, reordered or of another test set.

A line is in place if it resembles its partner more than it does the partner's neighbours. A run of
lines that are not is misaligned if they fit other lines instead, or if they are real text and yet
surely less related than independent translations are. Any other run may be a weak model's.
"""

import math
import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from heapq import nlargest
from typing import NamedTuple

import numpy as np

from paratune.corpus.references import AlignedReference
from paratune.errors import InputError
from paratune.warning import ScoreWarning, warn

_FEWEST = 4  # Fewer lines than this are misplaced by chance.
_SHIFTED = 6  # So many more lines fit at some offset than not: by chance, under 1 time in 10,000.
# How far a line prefers its partner to the neighbours, in standard deviations. Unrelated texts
# get 0. Independent captions of a picture get 0.35 across two languages, and over 1 within one.
_LOOSE_ACROSS, _LOOSE_WITHIN = 0.35, 0.6
_BLOCK, _SAMPLE, _LONGEST = 16, 30, 2000  # These count lines, lines and characters.
_CJK = r"\u3040-\u9fff\uac00-\ud7a3"
# The beginnings of longer words, numbers, and the characters of Chinese, Japanese and Korean.
_CLUES = re.compile(rf"[{_CJK}]|\b\w{{4}}|\d+")
# Every three characters in the scripts of South and South-East Asia, where \w misses the vowels.
_TRIGRAMS = re.compile(r"(?=([\u0900-\u109f\u1780-\u17ff]{3}))")
_WORDS = re.compile(rf"[{_CJK}]|[^\s{_CJK}]+")


class Run(NamedTuple):
    """Lines that are misaligned, counted from 0."""

    first: int
    last: int
    offset: int | None  # Line i belongs at i + offset. Without one, there is no such pattern.
    is_sure: bool = True  # If not, the lines are too few to rule out a loose translation.

    def length(self) -> int:
        return self.last - self.first + 1

    def affected(self) -> int:
        """A shift by three lines also costs three lines their partner."""
        return self.length() + min(abs(self.offset or 0), _FEWEST)

    def problem(self) -> str:
        if self.offset is None:
            return "seem to be in another order or of another test set"
        lines = "one line" if abs(self.offset) == 1 else f"{abs(self.offset):,} lines"
        return f"seem to come {lines} too {'early' if self.offset > 0 else 'late'}"


def require_aligned(
    outputs: Mapping[str, Sequence[str]],
    references: Sequence[AlignedReference] = (),
    sources: Sequence[str] | None = None,
) -> None:
    """Refuses a text of which a large part is misaligned, and warns of a small part.

    Args:
        outputs: Each system's name, and its line for every segment.
        references: They may cover only some of the segments.
        sources: The source of every segment, if it is known.
    """
    systems = [_Text(lines, name, system=name) for name, lines in outputs.items()]
    source = [_Text(sources, "the source", is_source=True)] if sources else []
    for reference in references:
        streams = [
            _Text(lines, f"the reference {reference.name}", reference=reference.name)
            for lines in reference.streams
        ]
        covered = [text.only(reference.numbers) for text in (*systems, *source)]
        for stream in streams:
            _check(stream, [*covered, *streams], reference.numbers)
    if not systems:
        return
    anchors = source
    if all(len(each.numbers) < len(systems[0].lines) for each in references):
        # An empty or repetitive output would show nothing about the others.
        anchors = [*source, max(systems, key=lambda t: len({*" ".join(t.lines[:200]).split()}))]
    for anchor in anchors:
        _check(anchor, [*systems, *source], range(len(anchor.lines)))


def misaligned_runs(lines: Sequence[str], anchors: Sequence[str]) -> list[Run]:
    """Returns even the shortest runs of `lines` that do not belong beside their `anchors`."""
    return [run for run in _Pair(_Text(lines), _Text(anchors)).runs(skim=False) if run.is_sure]


def resemblance(lines: Sequence[str], anchors: Sequence[str]) -> float:
    return sum(map(_overlap, map(_clues, lines), map(_clues, anchors)))


def is_large(affected: int, size: int) -> bool:
    """A large part is over a quarter of the lines or, in a long text, over a twentieth."""
    return affected > min(size / 2, max(_FEWEST - 1, size / 4), max(40, size / 20))


@dataclass(eq=False)
class _Text:
    lines: Sequence[str]
    name: str = ""
    system: str | None = None
    reference: str | None = None
    is_source: bool = False

    def __post_init__(self) -> None:
        self._clues: dict[int, set[str]] = {}

    def only(self, numbers: Sequence[int]) -> "_Text":
        is_whole = len(numbers) == len(self.lines)
        return self if is_whole else replace(self, lines=[self.lines[n] for n in numbers])

    def clues(self, line: int) -> set[str]:
        if line not in self._clues:
            self._clues[line] = _clues(self.lines[line])
        return self._clues[line]

    @cached_property
    def lengths(self) -> np.ndarray:
        """Logarithms around their mean, so that those of two languages compare."""
        counts = np.fromiter(map(len, self.lines), float, len(self.lines))
        logarithms = np.log(counts + 5)
        return np.asarray(logarithms - (logarithms[counts > 0].mean() if counts.any() else 0))

    @cached_property
    def _counts(self) -> Counter[str]:
        return Counter(self.lines)

    def is_telling(self, line: int) -> bool:
        """A blank line, or one that a weak model writes again and again, belongs nowhere."""
        return bool(self.lines[line].strip()) and self._counts[self.lines[line]] <= 2

    def is_varied(self, lines: list[int]) -> bool:
        """Lines that were only reordered stay distinct, while a weak model repeats itself."""
        written = [line for line in self.lines[lines[0] : lines[-1] + 1] if line.strip()]
        return len({*written}) > 0.75 * len(written)

    def is_real_text(self, lines: list[int]) -> bool:
        """People vary their lines, lengths and words, but repeat word pairs more than by chance."""
        sample = " ".join(self.lines[n][:_LONGEST] for n in _spread(lines, 200))
        words = _WORDS.findall(sample.lower())
        adjacent, *distant = (
            len(words) - gap - len({*zip(words, words[gap:], strict=False)}) for gap in (1, 5, 7, 9)
        )
        has_phrases = adjacent > 1.3 * (apart := sum(distant) / 3) + 2 * math.sqrt(apart + 4)
        has_sentences = np.median([len(self.clues(n)) for n in _spread(lines, 200)]) >= 2
        is_varied = self.is_varied(lines) and len({*words[:400]}) > 120
        return is_varied and has_phrases and has_sentences and self.lengths[lines].std() > 0.15


class _Pair:
    def __init__(self, text: _Text, anchor: _Text) -> None:
        self._text, self._anchor, self._size = text, anchor, len(text.lines)
        self._is_across = text.is_source or anchor.is_source  # They are in two languages.

    def runs(self, skim: bool) -> Iterator[Run]:
        lines = self._doubtful_by_length() if skim else range(self._size)
        # In a short text every line counts, and shared words can tell it from more neighbours.
        reach, last = 2 if skim or self._is_across else 5, -1
        for run in _losing_runs({line: self._vote(line, reach=reach) for line in lines}):
            if run[-1] > last and (found := self._explained(run)):
                last = found.last
                yield found

    def fits(self, lines: Sequence[int], offset: int = 0) -> int:
        """Returns how many more of the lines are in place than not, if moved by `offset`."""
        return sum(self._vote(line, offset) for line in lines)

    def _doubtful_by_length(self) -> list[int]:
        """Skips the blocks whose lines grow and shrink together, which saves reading most words."""
        own, other = (
            np.resize(np.diff(text.lengths), (math.ceil(self._size / _BLOCK), _BLOCK))
            for text in (self._text, self._anchor)
        )
        doubtful = (own * other).sum(1) <= 0.65 * np.sqrt((own**2).sum(1) * (other**2).sum(1))
        # A run may begin or end in the next block.
        widened = np.convolve(doubtful, np.ones(3), "same") > 0
        return [int(line) for line in np.flatnonzero(widened.repeat(_BLOCK)[: self._size])]

    def _vote(self, line: int, offset: int = 0, reach: int = 2) -> int:
        """Returns 1 if the line is in place, -1 if it is not, and 0 if it cannot tell."""
        at = line + offset
        if not (0 <= at < self._size and self._text.is_telling(line)):
            return 0
        lead = self._likeness(line, at) - max(self._rivals(line, at, reach), default=0)
        return (lead > 0) - (lead < 0) if self._anchor.is_telling(at) else 0

    def _rivals(self, line: int, at: int, reach: int = 2) -> list[float]:
        near = range(max(0, at - reach), min(self._size, at + reach + 1))
        return [self._likeness(line, other) for other in near if other != at]

    def _likeness(self, line: int, other: int) -> float:
        """Shared words decide within a language, and lengths between scripts."""
        gap: float = abs(self._text.lengths.item(line) - self._anchor.lengths.item(other))
        return _overlap(self._text.clues(line), self._anchor.clues(other)) - 0.15 * gap

    def _explained(self, run: list[int]) -> Run | None:
        """Returns None for lines that may just be badly translated."""
        reach = max(len(run), 20)
        around = range(max(0, run[0] - reach), min(self._size, run[-1] + reach + 1))
        sample = _spread(run, _SAMPLE)
        homes = {n: home for n in sample if (home := self._home(n, around)) not in (None, n)}
        offsets = Counter(home - line for line, home in homes.items() if home is not None)
        candidates = {*dict(offsets.most_common(1)), *range(-5, 6)} - {0}
        gain, offset = max((self.fits(_spread(run, 100), each), each) for each in candidates)
        has_moved = len({*homes.values()}) >= max(_FEWEST, len(sample) / 2)
        if gain < _SHIFTED and not (has_moved and self._text.is_varied(run)):
            return self._unrelated(run)
        if gain <= 0:
            return Run(run[0], run[-1], None)
        return Run(self._end(run[0], -1, offset), self._end(run[-1], 1, offset), offset)

    def _end(self, line: int, step: int, offset: int) -> int:
        """Follows a shift outwards, since lines that fit by chance cut its run short."""
        while 0 <= (n := line + step) < self._size and 0 <= n + offset < self._size:
            if self._likeness(n, n + offset) <= self._likeness(n, n):
                break
            line = n
        return line

    def _home(self, line: int, around: range) -> int | None:
        """Returns the one line of the anchor that has clearly the most of this line's words."""
        clues = self._text.clues(line)
        overlaps = ((_overlap(clues, self._anchor.clues(other)), other) for other in around)
        (best, home), (second, _) = nlargest(2, overlaps)
        return home if best > max(0.2, 1.5 * second) else None

    def _unrelated(self, run: list[int]) -> Run | None:
        """Returns the run if both are real text, and yet it fits no better than chance."""
        # Where two texts are loosely related throughout, some runs are this bad by chance.
        rest = _spread([*range(run[0]), *range(run[-1] + 1, self._size)], 100)
        if len(run) < 20 or (len(run) < self._size / 2 and self.fits(rest) < len(rest) / 2):
            return None
        if not (self._text.is_real_text(run) and self._anchor.is_real_text(run)):
            return None
        leads = [self._likeness(n, n) - np.mean(self._rivals(n, n)) for n in _spread(run, 400)]
        relation, margin = np.mean(leads) / np.std(leads), 3 / math.sqrt(len(leads))
        if relation > min(margin, _LOOSE_ACROSS):
            return None
        loose = _LOOSE_ACROSS if self._is_across else _LOOSE_WITHIN
        return Run(run[0], run[-1], None, is_sure=bool(relation + margin < loose))


def _check(anchor: _Text, texts: Sequence[_Text], numbers: Sequence[int]) -> None:
    """Compares each text with the anchor. `numbers` are their lines in the test set."""
    size, warned = len(numbers), set()
    for text in (text for text in texts if text is not anchor):
        if not (found := list(_Pair(text, anchor).runs(skim=size > _BLOCK**2))):
            continue
        run = max(found, key=Run.length)
        # Whichever of the two fits fewer of the other texts is at fault.
        lines = _spread(range(run.first, run.last + 1), 50)
        thirds = [third for third in texts if third not in (text, anchor)]
        with_text, with_anchor = (
            {third for third in thirds if _Pair(each, third).fits(lines) > 0}
            for each in (text, anchor)
        )
        if with_text & with_anchor:
            continue  # Both fit a third text, so they are only unlike each other.
        culprit, partner = text, anchor
        is_certain = len(with_text) != len(with_anchor)
        if len(with_anchor) < len(with_text) if is_certain else anchor.reference:
            culprit, partner = anchor, text
            run = run._replace(offset=run.offset and -run.offset)
        message = (
            f"Lines {numbers[run.first] + 1:,} to {numbers[run.last] + 1:,} of {culprit.name} "
            f"{run.problem()}, compared with {partner.name}. "
            f"Check {'it' if is_certain else 'both'}: each line must stand beside its own segment."
        )
        # A real system that translates whole documents can slip for a few lines, here and there.
        affected = [each.affected() for each in found if each.is_sure]
        if is_large(max(affected, default=0), size) or sum(affected) > size / 4:
            raise InputError(message)
        if culprit not in warned:  # A shifted reference is shifted against every system.
            warned.add(culprit)
            system = None if culprit.reference else (culprit if is_certain else text).system
            warn(ScoreWarning(message, system, anchor.reference))


def _losing_runs(votes: Mapping[int, int]) -> Iterator[list[int]]:
    """Yields each run in which the lines out of place clearly outnumber those in place."""
    run: list[int] = []
    balance = worst = end = 0
    previous = -1
    for line, vote in (*votes.items(), (-1, 0)):
        # A run ends at lines that were skipped, or once the lines are well in place again.
        if line != previous + 1 or balance <= max(0, worst - 10):
            if worst >= _FEWEST:
                yield run[:end]
            run, balance, worst = [], 0, 0
        previous = line
        if vote:
            run.append(line)
            balance -= vote
            if balance > worst:
                worst, end = balance, len(run)


def _spread(lines: Sequence[int], count: int) -> Sequence[int]:
    return lines[:: len(lines) // count + 1]


def _clues(line: str) -> set[str]:
    start = line[:_LONGEST].lower()
    return {*_CLUES.findall(start), *_TRIGRAMS.findall(start)}


def _overlap(first: set[str], second: set[str]) -> float:
    return 2 * len(first & second) / (len(first) + len(second) + 2)
