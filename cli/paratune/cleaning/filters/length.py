"""Drops pairs with a side that is empty, too short, too long, or much longer than the other."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

from paratune.cleaning.filters.filter import KEEP, Filter, FilterContext, Verdict
from paratune.corpus.pairs import Pair
from paratune.text.languages import Languages, primary_language
from paratune.text.words import count_words

# How many words a language uses for one English word, as `count_words` counts them. Each figure
# is the median over the 1,997 sentences of NTREX-128. Those from 0.84 to 1.2 are left out.
_WORDS_PER_ENGLISH_WORD = {
    "am": 0.77, "ba": 0.80, "bo": 1.40, "dv": 0.82, "et": 0.78, "fi": 0.73, "fj": 1.38, "he": 0.83,
    "hi": 1.23, "hmn": 1.63, "ka": 0.79, "kk": 0.82, "km": 1.28, "kn": 0.77, "ko": 0.74,
    "ky": 0.80, "lt": 0.83, "mi": 1.36, "ml": 0.74, "my": 1.37, "nd": 0.78, "nso": 1.30,
    "om": 0.79, "ps": 1.29, "sm": 1.39, "ss": 0.73, "ta": 0.80, "te": 0.76, "tn": 1.55,
    "to": 1.48, "tr": 0.82, "tt": 0.81, "ty": 1.68, "ur": 1.28, "ve": 1.26, "vi": 1.42,
    "xh": 0.72, "yo": 1.21, "zu": 0.70,
}  # fmt: skip


def usual_ratio(languages: Languages) -> float:
    """Returns the source's words divided by the target's, for a typical translation."""
    source, target = (
        _WORDS_PER_ENGLISH_WORD.get(primary_language(code), 1.0)
        for code in (languages.source, languages.target)
    )
    return source / target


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
