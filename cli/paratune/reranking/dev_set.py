"""The entries that weights are tuned on, and the part of them that can be judged."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Self

from paratune.corpus.nbest.candidates import Candidate, Entry
from paratune.engines.wrappers.checks import OutputChecks
from paratune.errors import InputError
from paratune.reranking.diagnosis import Folds
from paratune.reranking.search.matrix import FeatureMatrix


@dataclass(frozen=True)
class DevSet:
    entries: Sequence[Entry]
    # By their numbers, the entries that have a reference, or else just their rated candidates.
    judged: Mapping[int, Entry]
    whole: FeatureMatrix  # The features of `entries`.
    matrix: FeatureMatrix  # The features of `judged`.

    @classmethod
    def of(
        cls, entries: Sequence[Entry], judged: Mapping[int, Entry], checks: OutputChecks | None
    ) -> Self:
        whole, part = FeatureMatrix.of(entries), list(judged.values())
        if not whole.names:
            raise InputError("The list has no features. Add some with `rerank features`.")
        whole = _checked(whole, entries, checks)
        if part == list(entries):
            return cls(entries, judged, whole, whole)
        matrix = FeatureMatrix.of(part, whole.names, whole.sparse)
        return cls(entries, judged, whole, _checked(matrix, part, checks))

    def has_unjudged_candidates(self) -> bool:
        return any(e.candidates != self.entries[n].candidates for n, e in self.judged.items())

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


def _checked(
    matrix: FeatureMatrix, entries: Sequence[Entry], checks: OutputChecks | None
) -> FeatureMatrix:
    if checks is None:
        return matrix
    return matrix.avoiding(avoided for entry in entries for avoided in checks.avoided(entry))
