"""Takes systems out of a pool, so that it is as though they had never been in it."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Self

from paratune.corpus.nbest.candidates import Candidate, Entry
from paratune.reranking.feature_kinds.kind import FeatureContext
from paratune.reranking.features import CONSENSUS, Feature, with_features


@dataclass(frozen=True)
class Voting:
    """The consensus features, whose values depend on a segment's other candidates."""

    features: tuple[Feature, ...] = (CONSENSUS,)
    context: FeatureContext = field(default_factory=FeatureContext)

    @classmethod
    def of(cls, recipes: Mapping[str, Mapping[str, str]], context: FeatureContext) -> Self:
        """Finds them in a list's recipes. A pool that is made in Python has none, but votes too."""
        features = [
            Feature(name, recipe["kind"], recipe["metric"])
            for name, recipe in recipes.items()
            if recipe["kind"] == CONSENSUS.role
        ]
        unrecorded = [] if CONSENSUS.name in recipes else [CONSENSUS]
        return cls((*features, *unrecorded), replace(context, kept={}))

    def without(self, entries: Sequence[Entry], systems: Collection[str]) -> Sequence[Entry]:
        """Leaves out these systems' candidates, except in a segment that has no others."""
        if not any(c.system in systems for entry in entries for c in entry.candidates):
            return entries
        cast = [f for f in self.features if f.name in entries[0].candidates[0].features]
        stale, found = {feature.name for feature in cast}, []
        for entry in entries:
            kept = [c for c in entry.candidates if c.system not in systems] or entry.candidates
            found.append(replace(entry, candidates=[_without_features(c, stale) for c in kept]))
        with_features(found, cast, self.context)
        # `rerank pool --consensus` orders the candidates, and the order breaks ties.
        if CONSENSUS in cast and all(
            entry.candidates == sorted(entry.candidates, key=by_consensus) for entry in entries
        ):
            for entry in found:
                entry.candidates.sort(key=by_consensus)
        return found


def by_consensus(candidate: Candidate) -> tuple[float, str]:
    return -candidate.features[CONSENSUS.name], candidate.text


def _without_features(candidate: Candidate, names: Collection[str]) -> Candidate:
    kept = {name: value for name, value in candidate.features.items() if name not in names}
    return replace(candidate, features=kept)
