"""Finds text that repeats itself back to back, as a decoder's output does when it is stuck.

It works on UTF-8, in which a Chinese character counts for about as much as it says.
"""

from collections.abc import Iterator
from typing import NamedTuple

_LONGEST_PERIOD = 600


class Repetition(NamedTuple):
    repeated: int  # The number of bytes after the first occurrence.
    unit: bytes

    def times(self) -> float:
        return self.repeated / len(self.unit) + 1

    def weight(self) -> float:
        return self.repeated * self.times()


def worst_repetition(text: str, step: int) -> Repetition | None:
    """Looks for every `step` bytes again, and so finds all that repeat twice as many or more."""
    data = text.casefold().encode(errors="replace") + b" "  # The last unit lacks its space.
    return max(_repetitions(data, step), key=Repetition.weight, default=None)


def _repetitions(data: bytes, step: int) -> Iterator[Repetition]:
    position = 0
    while position + step < len(data):
        probe, following = data[position : position + step], position + step
        again = data.find(probe, position + 1, following + _LONGEST_PERIOD)
        if again > 0:
            period, start, end = again - position, position, following
            while start and data[start - 1] == data[start - 1 + period]:
                start -= 1
            while end + period < len(data) and data[end] == data[end + period]:
                end += 1
            if end - start >= period - 2:  # The last one may end in another mark.
                yield Repetition(end - start, data[start : start + period])
                following = end
        position = following
