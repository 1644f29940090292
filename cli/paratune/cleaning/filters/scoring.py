"""The base of the filters that give each pair a score, and keep the best."""

import math
from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Self

from paratune.cleaning.filters.filter import KEEP, CorpusFilter, Drops, Note, Verdict
from paratune.corpus.pairs import Pair
from paratune.text.languages import Languages

if TYPE_CHECKING:
    from numpy.typing import NDArray


@dataclass(frozen=True)
class Cut:
    value: float
    is_share: bool  # Otherwise the value is the worst score that is kept.

    @classmethod
    def parse(cls, text: str) -> Self:
        """Reads a threshold such as 0.5, or a share such as 70%."""
        value = float(text.removesuffix("%"))
        if text.endswith("%") and 0 < value <= 100:
            return cls(value / 100, True)
        if text.endswith("%") or not math.isfinite(value):
            raise ValueError(text)
        return cls(value, False)


class ScoringFilter(CorpusFilter):
    """Scores each pair, and cuts at a threshold or keeps the best share."""

    cut: Cut
    higher_is_better = True

    @abstractmethod
    def scores(self, pairs: Sequence[Pair]) -> list[float]: ...

    def judge(self, pairs: Sequence[Pair]) -> Sequence[Verdict | Note]:
        scores = self.scores(pairs)
        if self.cut.is_share:
            return [[score] for score in scores]
        worst = self._sign * self.cut.value
        return [KEEP if self._sign * s >= worst else Verdict(self.reason, s) for s in scores]

    def decide(self, notes: "NDArray[Any]", total: int, languages: Languages) -> Drops:
        best_first = (-self._sign * notes[:, 0]).argsort(kind="stable")
        rest = best_first[round(self.cut.value * total) :]
        return Drops(rest, notes[rest, 0])

    @property
    def _sign(self) -> int:
        return 1 if self.higher_is_better else -1
