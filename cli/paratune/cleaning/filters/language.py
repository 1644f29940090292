"""Drops pairs with a side in the wrong language."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Self

from paratune.cleaning.filters.filter import KEEP, CorpusFilter, Drops, FilterContext, Note, Verdict
from paratune.cleaning.langid import LangidModel, LanguageCheck
from paratune.cleaning.language_rule import TOP, LanguageRule
from paratune.corpus.pairs import Pair
from paratune.storage.task import Input
from paratune.text.languages import Languages

if TYPE_CHECKING:
    from numpy.typing import NDArray


@dataclass
class LanguageFilter(CorpusFilter):
    """A doubtful pair's note is the evidence on each checked side, one after the other."""

    usage = "[=FASTTEXT_FILE]"

    check: LanguageCheck
    sides: tuple[int, ...] = (0, 1)
    reason: str = "language"

    @classmethod
    def from_argument(cls, argument: str) -> Self:
        return cls(LanguageCheck(LangidModel(argument) if argument else None))

    def inputs(self) -> list[Input]:
        return [self.check.model] if self.check.model else []

    def open(self, context: FilterContext) -> None:
        self._identifier, self._languages = self.check.open(context.workspace), context.languages
        for side in self.sides:
            self._identifier.require((self._languages.source, self._languages.target)[side])

    def judge(self, pairs: Sequence[Pair]) -> list[Verdict | Note]:
        rules = self._rules(self._languages)
        results: list[Verdict | Note] = [KEEP] * len(pairs)
        doubts: dict[int, dict[int, Note]] = {}  # For each doubtful pair, the evidence by side.
        for side, rule in rules.items():
            left = [index for index, result in enumerate(results) if result is KEEP]
            doubtful, evidence = self._identifier.doubts([pairs[i][side] for i in left], rule)
            chances = rule.could_pass(evidence).tolist()
            for number, row, could_pass in zip(doubtful, evidence.tolist(), chances, strict=True):
                if could_pass:
                    doubts.setdefault(left[number], {})[side] = row
                else:
                    results[left[number]] = Verdict(self.reason, row[TOP])
        for index, rows in doubts.items():
            if results[index] is KEEP:
                results[index] = [x for side in rules for x in rows.get(side, rules[side].plain)]
        return results

    def decide(self, notes: "NDArray[Any]", total: int, languages: Languages) -> Drops:
        import numpy as np

        scores = np.full(len(notes), np.nan, np.float32)
        for rule in self._rules(languages).values():
            evidence, notes = notes[:, : rule.width], notes[:, rule.width :]
            fails = ~rule.passes(evidence, total) & np.isnan(scores)
            scores[fails] = evidence[fails, TOP]
        rows = np.flatnonzero(~np.isnan(scores))
        return Drops(rows, scores[rows])

    def _rules(self, languages: Languages) -> dict[int, LanguageRule]:
        codes, threshold = (languages.source, languages.target), self.check.threshold
        return {side: LanguageRule(codes[side], codes[1 - side], threshold) for side in self.sides}
