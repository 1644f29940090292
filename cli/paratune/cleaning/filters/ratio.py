"""Drops pairs whose source length, divided by their target length, is out of bounds."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

from paratune.cleaning.filters.filter import KEEP, Filter, FilterContext, Verdict
from paratune.cleaning.filters.length import usual_ratio
from paratune.corpus.pairs import Pair
from paratune.text.words import count_words


@dataclass
class RatioFilter(Filter):
    usage = "=MIN,MAX"

    lowest: float
    highest: float

    @classmethod
    def from_argument(cls, argument: str) -> Self:
        lowest, highest = map(float, argument.split(","))
        if not lowest <= highest:
            raise ValueError(argument)
        return cls(lowest, highest)

    def open(self, context: FilterContext) -> None:
        self._usual_ratio = usual_ratio(context.languages)

    def judge(self, pairs: Sequence[Pair]) -> list[Verdict]:
        return [self._verdict(count_words(source), count_words(target)) for source, target in pairs]

    def _verdict(self, source: float, target: float) -> Verdict:
        if not (source and target):
            return Verdict("empty")
        ratio = source / target / self._usual_ratio
        return KEEP if self.lowest <= ratio <= self.highest else Verdict("ratio", ratio)
