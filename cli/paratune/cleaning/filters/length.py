"""Drops pairs with a side that is empty, too short, too long, or much longer than the other."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

from paratune.cleaning.filters.filter import KEEP, Filter, FilterContext, Verdict
from paratune.cleaning.lengths import usual_ratio
from paratune.corpus.pairs import Pair
from paratune.text.words import count_words


@dataclass
class LengthFilter(Filter):
    usage = "=MIN,MAX"

    min_words: int
    max_words: int
    max_ratio: float = math.inf
    _usual_ratio = 1.0

    @classmethod
    def from_argument(cls, argument: str) -> Self:
        fewest, most = map(int, argument.split(","))
        if fewest > most:
            raise ValueError(argument)
        return cls(fewest, most)

    def open(self, context: FilterContext) -> None:
        self._usual_ratio = usual_ratio(context.languages)

    def judge(self, pairs: Sequence[Pair]) -> list[Verdict]:
        return [self._verdict(count_words(source), count_words(target)) for source, target in pairs]

    def _verdict(self, source: float, target: float) -> Verdict:
        shorter, longer = (source, target) if source < target else (target, source)
        if not shorter:
            return Verdict("empty")
        if shorter < self.min_words:
            return Verdict("too_short", shorter)
        if longer > self.max_words:
            return Verdict("too_long", longer)
        target *= self._usual_ratio
        if source > self.max_ratio * target or target > self.max_ratio * source:
            return Verdict("ratio", max(source / target, target / source))
        return KEEP
