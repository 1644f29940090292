"""Finds the line and the text of the test set to which each of a table's scores belongs."""

import math
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from difflib import get_close_matches
from statistics import fmean
from typing import TypeVar
from unicodedata import normalize

from paratune.evaluation.ratings.segment_table import SegmentTable
from paratune.text.words import split_tokens

T = TypeVar("T")
Outputs = Mapping[str, Sequence[str]]  # Each system's text for every segment.
Values = list[float | None]  # One for each segment. None means that it has no score.
Writers = dict[int, list[str]]  # By line, the systems whose scores count for an output's text.
ENOUGH_KNOWN = 0.9  # An output with more unknown texts than this allows is a system of its own.
_MOST_EDITED = 0.05  # Raters type into at most this share of a system's texts.


class Scored:
    """A table's scores by line of the test set, with the texts that are known to have got them."""

    def __init__(
        self, table: SegmentTable, lines: Mapping[str, int], outputs: Outputs, names: dict[str, str]
    ) -> None:
        self.table, self.lines, self._size = table, lines, len(next(iter(outputs.values())))
        self._scores, self._texts = _by_line(table.scores, lines), _by_line(table.texts, lines)
        self._raters, self._edited = _by_line(table.raters, lines), _by_line(table.edited, lines)
        self._given = {listed: outputs[name] for name, listed in names.items()}
        self.rated = {line for scores in self._scores.values() for line in scores}

    def own(self, system: str, output: Sequence[str]) -> Writers:
        return {
            line: [system]
            for line in self._scores[system]
            if not self._texts or self._is_rated_text(system, line, output[line], output[line])
        }

    def writers(self, output: Sequence[str], authors: Sequence[str | None]) -> Writers:
        """Returns, for each rated line, its author or else all systems that wrote its text."""
        found: Writers = {}
        for line in self.rated:
            author, text = authors[line], output[line]
            if author and self._is_rated_text(author, line, text, text):
                found[line] = [author]
                continue
            for system in self._scores:
                given = self._given[system][line] if system in self._given else None
                if self._is_rated_text(system, line, text, given):
                    found.setdefault(line, []).append(system)
        return found

    def knows(self, output: Sequence[str]) -> bool:
        """Tells whether the table's systems wrote nearly all of this output's rated lines."""
        return len(self.writers(output, [None] * self._size)) > ENOUGH_KNOWN * len(self.rated)

    def of_each_line(self, by_segment: Mapping[str, str]) -> list[str | None]:
        by_line = {line: by_segment.get(segment) for segment, line in self.lines.items()}
        return [by_line.get(line) for line in range(self._size)]

    def values(self, writers: Writers) -> Values:
        found: Values = [None] * self._size
        for line, names in writers.items():
            if given := [self._scores[name][line] for name in names if line in self._scores[name]]:
                found[line] = fmean(given)
        return found

    def raters(self, writers: Writers) -> list[dict[str, float]]:
        found: list[dict[str, float]] = [{} for _ in range(self._size)]
        for line, names in writers.items() if self._raters else ():
            each = [self._raters.get(name, {}).get(line, {}) for name in names]
            found[line] = each[0] if len(each) == 1 else _mean_by_rater(each)
        return found

    def _is_rated_text(self, system: str, line: int, text: str, assumed: str | None) -> bool:
        """`assumed` stands for the system's text where the table does not record it."""
        rated = self._texts.get(system, {}).get(line, assumed)
        # An edited text counts only for the system's own output, as another may have written it.
        edited = self._edited.get(system, {}).get(line, ()) if text == assumed else ()
        return rated is not None and (
            rated == text or _plain(text) in map(_plain, [rated, *edited])
        )


def _mean_by_rater(ratings: Sequence[Mapping[str, float]]) -> dict[str, float]:
    return {r: fmean(own[r] for own in ratings if r in own) for each in ratings for r in each}


def _by_line(
    by_id: Mapping[str, Mapping[str, T]], lines: Mapping[str, int]
) -> dict[str, dict[int, T]]:
    return {
        system: {lines[segment]: value for segment, value in values.items() if segment in lines}
        for system, values in by_id.items()
    }


def with_unedited_texts(
    table: SegmentTable, outputs: Outputs, names: Mapping[str, str]
) -> SegmentTable:
    """Finds the texts that an MQM file has only as a rater has edited them.

    An output that has nearly all of a system's rated texts is that system. So each of the few
    others is an edit of the most similar line that is left, if one is similar.
    """
    edited = {system: dict(versions) for system, versions in table.edited.items()}
    for name, system in names.items():
        own, versions = {*map(_plain, outputs[name])}, edited.setdefault(system, {})
        rated = {
            segment: {*map(_plain, [text, *versions.get(segment, ())])}
            for segment, text in table.texts[system].items()
        }
        lost = [segment for segment, texts in rated.items() if own.isdisjoint(texts)]
        left = own.difference(*rated.values())
        if 0 < min(len(lost), len(left)) <= math.ceil(_MOST_EDITED * (len(rated) - len(lost))):
            by_words = {tuple(split_tokens(text)): text for text in sorted(left)}
            for segment in lost:
                words = tuple(split_tokens(table.texts[system][segment]))
                similar = [by_words[tuple(each)] for each in get_close_matches(words, by_words, 1)]
                versions[segment] = [*versions.get(segment, ()), *similar]
    return replace(table, edited=edited)


def placed_by_text(
    table: SegmentTable, outputs: Outputs, names: Mapping[str, str]
) -> dict[str, int]:
    """An MQM file's ids often count segments that the test set at hand does not have."""
    votes = defaultdict[str, Counter[int]](Counter)
    for name in names or outputs:
        lines_of = defaultdict[str, list[int]](list)
        for line, text in enumerate(outputs[name]):
            lines_of[_plain(text)].append(line)
        for system in [names[name]] if names else table.texts:
            for segment, text in table.texts.get(system, {}).items():
                versions = text, *table.edited.get(system, {}).get(segment, ())
                for version in {*map(_plain, versions)}:
                    votes[segment].update(lines_of.get(version, ()))
    # A text that occurs twice goes to the line with its own number, or else to the first free one.
    numbers = {s: int(n) - 1 if (n := s.partition(" ")[0]).isdecimal() else -1 for s in votes}
    placed, taken = {}, set[int]()
    for segment in sorted(votes, key=numbers.__getitem__):
        ranked = [(n, line == numbers[segment], -line) for line, n in votes[segment].items()]
        if free := [each for each in ranked if -each[2] not in taken]:
            placed[segment] = -max(free)[2]
            taken.add(placed[segment])
    return placed


def _plain(text: str) -> str:
    """Removes what tools change in a text on its way to a rater or into an n-best list."""
    return " ".join(normalize("NFC", text).split())
