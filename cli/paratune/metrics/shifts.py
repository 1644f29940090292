"""TER's greedy search for phrases to move (Snover et al., 2006), within sacreBLEU's bounds."""

import math
from bisect import bisect_left, bisect_right
from collections import deque
from collections.abc import Iterator
from itertools import groupby, islice
from typing import NamedTuple

import numpy as np

from paratune.arrays import Integers
from paratune.corpus.lines import chunks

_HALF_WIDTH = 25
_UNREACHABLE = 1 << 40


class Alignment(NamedTuple):
    distance: int
    wrong: list[bool]  # For each word of the hypothesis, whether it is replaced or deleted.
    missed: list[bool]  # For each word of the reference, whether it is replaced or inserted.
    places: list[int]  # For each word of the reference, how many hypothesis words lead up to it.


def distances(hypotheses: Integers, reference: Integers) -> Integers:
    """`hypotheses` is (texts, words). Returns the distance of each text from the reference."""
    ((_, last),) = deque(_rows(hypotheses, reference), maxlen=1)
    return np.asarray(last[-1])


def align(hypothesis: Integers, reference: Integers) -> Alignment:
    """Among equally cheap edits it prefers a replacement, then a deletion, as Tercom does."""
    rows = [(first, costs[:, 0]) for first, costs in _rows(hypothesis[None], reference)]

    def cost(row: int, column: int) -> int:
        first, costs = rows[row]
        return int(costs[column - first]) if 0 <= column - first < len(costs) else _UNREACHABLE

    row, column = len(hypothesis), len(reference)
    found = Alignment(cost(row, column), [True] * row, [True] * column, [0] * column)
    while row and column:
        here, differs = cost(row, column), bool(hypothesis[row - 1] != reference[column - 1])
        found.places[column - 1] = row
        if here == cost(row - 1, column - 1) + differs:
            row, column = row - 1, column - 1
            found.wrong[row] = found.missed[column] = differs
        elif here == cost(row - 1, column) + 1:
            row -= 1
        else:
            column -= 1
    found.places[:column] = [0] * column
    return found


def _rows(hypotheses: Integers, reference: Integers) -> Iterator[tuple[int, Integers]]:
    """Yields each row of the table: its first column, and the costs as (columns, texts)."""
    (texts, length), end = hypotheses.shape, len(reference) + 1
    slope = len(reference) / length if length else 1
    reach = math.ceil(slope / 2 + _HALF_WIDTH) if slope / 2 > _HALF_WIDTH else _HALF_WIDTH
    columns, words = np.arange(end)[:, None], np.append(-1, reference)[:, None]
    earlier, costs = 0, np.broadcast_to(columns, (end, texts))
    yield earlier, costs
    for row, word in enumerate(hypotheses.T, 1):
        middle = math.floor(row * slope)
        first, stop = max(0, middle - reach), end if row == length else min(end, middle + reach)
        # This holds the row above, from one column left of the band to the band's end.
        above = np.full((stop - first + 1, texts), _UNREACHABLE)
        start = max(earlier, first - 1)
        known = costs[start - earlier : stop - earlier]
        above[start - first + 1 :][: len(known)] = known
        costs = np.minimum(above[:-1] + (words[first:stop] != word), above[1:] + 1)
        # An insertion costs one for each column, so a running minimum applies all of them at once.
        costs = np.minimum.accumulate(costs - columns[first:stop]) + columns[first:stop]
        yield (earlier := first), costs


_LONGEST_PHRASE, _FARTHEST, _MOST_TRIED = 10, 50, 1000
_TRIED_AT_ONCE = 250


class _Shift(NamedTuple):
    start: int
    length: int
    target: int

    def applied(self, words: Integers) -> Integers:
        end = self.start + self.length
        rest = np.concatenate([words[: self.start], words[end:]])
        place = self.target - self.length if self.target > end else self.target
        return np.concatenate([rest[:place], words[self.start : end], rest[place:]])


def count_edits(hypothesis: Integers, reference: Integers) -> int:
    """Moves the most helpful phrase until none helps. Each move counts as one edit."""
    moves, budget = 0, _MOST_TRIED
    while True:
        alignment = align(hypothesis, reference)
        shifts = list(islice(_shifts(hypothesis.tolist(), reference.tolist(), alignment), budget))
        if not 0 < len(shifts) < budget:
            return moves + alignment.distance
        distance, best = _best(hypothesis, reference, shifts)
        if distance >= alignment.distance:
            return moves + alignment.distance
        hypothesis, moves, budget = best.applied(hypothesis), moves + 1, budget - len(shifts)


def _best(hypothesis: Integers, reference: Integers, shifts: list[_Shift]) -> tuple[int, _Shift]:
    """A tie goes to the longest phrase, then to the earliest, and then to the earliest target."""
    ranked = sorted(set(shifts), key=lambda shift: (-shift.length, shift.start, shift.target))
    found = np.concatenate(
        [
            distances(np.stack([shift.applied(hypothesis) for shift in some]), reference)
            for some in chunks(ranked, _TRIED_AT_ONCE)
        ]
    )
    return int(found.min()), ranked[found.argmin()]


def _shifts(hypothesis: list[int], reference: list[int], alignment: Alignment) -> Iterator[_Shift]:
    """Yields the moves of a phrase with a wrong word to a place where the reference misses it."""
    _, wrong, missed, places = alignment
    for start, partner, length in _shared_phrases(hypothesis, reference, wrong):
        is_in_place = start < places[partner] <= start + length
        if any(missed[partner : partner + length]) and not is_in_place:
            targets = [places[partner - 1] if partner else 0, *places[partner : partner + length]]
            yield from (_Shift(start, length, target) for target, _ in groupby(targets))


def _shared_phrases(
    hypothesis: list[int], reference: list[int], wrong: list[bool]
) -> Iterator[tuple[int, int, int]]:
    """For each shared phrase with a wrong word, yields its start in each text and its length."""
    positions: dict[int, list[int]] = {}
    for position, word in enumerate(reference):
        positions.setdefault(word, []).append(position)
    for start, word in enumerate(hypothesis):
        if True not in (ahead := wrong[start : start + _LONGEST_PHRASE]):
            continue
        shortest, same = ahead.index(True) + 1, positions.get(word, [])
        near = same[bisect_left(same, start - _FARTHEST) : bisect_right(same, start + _FARTHEST)]
        for partner in near:
            for length in range(shortest, len(ahead) + 1):
                if hypothesis[start : start + length] != reference[partner : partner + length]:
                    break
                yield start, partner, length
