"""A dev set in memory: its candidates, those of them that are judged, and their features."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from paratune.arrays import Integers
from paratune.corpus.nbest.candidates import Candidate, Entry
from paratune.engines.wrappers.checks import OutputChecks
from paratune.errors import InputError
from paratune.reranking.objective import Objective
from paratune.reranking.search.matrix import FeatureMatrix
from paratune.reranking.settings import TuningSettings
from paratune.reranking.verdict import Folds, deal_folds
from paratune.reranking.voting import Voting

_FOLDS = 5


@dataclass(frozen=True)
class DevSet:
    entries: Sequence[Entry]
    # By their numbers, the entries that have a reference, or else just their rated candidates.
    judged: Mapping[int, Entry]
    whole: FeatureMatrix  # The features of `entries`.
    matrix: FeatureMatrix  # The features of `judged`.
    checks: OutputChecks | None

    @classmethod
    def of(
        cls, entries: Sequence[Entry], judged: Mapping[int, Entry], checks: OutputChecks | None
    ) -> Self:
        def checked(matrix: FeatureMatrix, own: Sequence[Entry]) -> FeatureMatrix:
            return matrix.avoiding(a for e in own for a in checks.avoided(e)) if checks else matrix

        whole, part = FeatureMatrix.of(entries), list(judged.values())
        if not whole.names:
            raise InputError("The list has no features. Add some with `rerank features`.")
        whole = checked(whole, entries)
        if part == list(entries):
            return cls(entries, judged, whole, whole, checks)
        matrix = FeatureMatrix.of(part, whole.names, whole.sparse)
        return cls(entries, judged, whole, checked(matrix, part), checks)

    def without(self, systems: Collection[str], voting: Voting) -> tuple[Self, Integers]:
        """Leaves these systems out. Also returns the row that each judged candidate has here."""
        entries, judged, rows = voting.without(self.entries, systems), {}, list[int]()
        for (number, entry), start in zip(self.judged.items(), self.matrix.offsets, strict=False):
            known = {(c.system, c.text): row for row, c in enumerate(entry.candidates, start)}
            if own := [c for c in entries[number].candidates if (c.system, c.text) in known]:
                judged[number] = replace(entries[number], candidates=own)
                rows += [known[c.system, c.text] for c in own]
        return self.of(entries, judged, self.checks), np.array(rows)

    def only_judged(self) -> Self:
        entries = [self.entries[number] for number in self.judged]
        return self.of(entries, dict(enumerate(self.judged.values())), self.checks)

    def folds(self, settings: TuningSettings) -> Folds:
        documents = [entry.origin.document for entry in self.judged.values()]
        return deal_folds(documents, settings.folds or _FOLDS, settings.seed)

    def has_unjudged_candidates(self) -> bool:
        return any(e.candidates != self.entries[n].candidates for n, e in self.judged.items())

    def scores(self, objective: Objective, rows: Integers) -> dict[str, float]:
        """Scores the first candidates, flawed or not, and then the picks in `rows`."""
        totals = objective.statistics[np.stack([self.matrix.offsets[:-1], rows])].sum(1)
        return dict(zip(("before", "after"), objective.score(totals).tolist(), strict=True))

    def held_out_picks(
        self, folds: Folds, by_fold: Sequence[Mapping[str, float]], final: Mapping[str, float]
    ) -> list[Candidate]:
        """Picks from all of each entry's candidates, with weights that were not tuned on it."""
        entries, whole = self.entries, self.whole
        fold_of = dict(zip(self.judged, folds.numbers.tolist(), strict=True))
        if folds.by_document:
            known = {entries[number].origin.document: fold for number, fold in fold_of.items()}
            fold_of = {n: known.get(entry.origin.document, -1) for n, entry in enumerate(entries)}
        # An entry that lies in no fold was never tuned on, so the final weights pick for it.
        ranks = [whole.choose(weights) - whole.offsets[:-1] for weights in [*by_fold, final]]
        return [entry.candidates[ranks[fold_of.get(n, -1)][n]] for n, entry in enumerate(entries)]
