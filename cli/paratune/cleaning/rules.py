"""The checks that look at one pair alone."""

from dataclasses import dataclass
from typing import NamedTuple

from paratune.corpus.lines import UNDECODABLE
from paratune.corpus.words import count_words
from paratune.errors import InputError


class Verdict(NamedTuple):
    reason: str | None = None  # None keeps the pair
    score: float | None = None  # the figure behind the decision


KEEP = Verdict()


@dataclass(frozen=True)
class Rules:
    min_words: int = 1
    max_words: int = 250
    max_ratio: float = 3.0
    drop_copies: bool = True
    drop_duplicates: bool = True

    def __post_init__(self) -> None:
        if self.min_words > self.max_words:
            raise InputError("--min-words is above --max-words, so no pair could pass.")

    def judge(self, source: str, target: str) -> Verdict:
        if UNDECODABLE in source or UNDECODABLE in target:
            return Verdict("encoding")
        shorter, longer = sorted((count_words(source), count_words(target)))
        if not shorter:
            return Verdict("empty")
        if shorter < self.min_words:
            return Verdict("too_short", shorter)
        if longer > self.max_words:
            return Verdict("too_long", longer)
        if longer > self.max_ratio * shorter:
            return Verdict("ratio", longer / shorter)
        if (
            self.drop_copies
            and shorter == longer
            and source.casefold().split() == target.casefold().split()
        ):
            return Verdict("copied")
        return KEEP
