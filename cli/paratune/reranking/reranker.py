"""The `Reranker`, which adds features to candidates and picks the best weighted sum.

`rerank apply`, the Python API and a tuned system all pick with it, so they pick alike.
"""

import json
import logging
import math
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple, Self

from paratune.corpus.arguments import Lines, SystemNumbers
from paratune.corpus.folders import WEIGHTS, file_or_stored
from paratune.corpus.lines import read_lines
from paratune.corpus.nbest.candidates import Candidate, Entry
from paratune.engines.wrappers.checks import OutputChecks
from paratune.errors import InputError
from paratune.reranking.feature_kinds.kind import FeatureContext
from paratune.reranking.features import (
    Feature,
    indicator_of,
    is_indicator,
    system_of,
    with_features,
)
from paratune.reranking.pool import Candidates, as_entries
from paratune.reranking.provenance import Provenance
from paratune.reranking.voting import Voting
from paratune.storage.location import File
from paratune.storage.task import Input
from paratune.storage.workspace import Details

logger = logging.getLogger(__name__)


class Picks(NamedTuple):
    candidates: list[Candidate]
    avoided: int = 0  # In so many segments, the best score was a flawed candidate's.


@dataclass(frozen=True)
class Reranker:
    """If tuning did not beat its baseline, the `weights` are ones that pick that baseline."""

    weights: dict[str, float]  # If all are 0, the first candidate is picked.
    checks: OutputChecks | None = None  # A candidate that fails them is avoided.
    # The features to compute before picking. A stored list already has its own.
    features: tuple[tuple[Feature, FeatureContext], ...] = ()

    # The rest is what tuning found.
    sparse: frozenset[str] = frozenset()  # These features are 0 where they are left out.
    provenance: Provenance = field(default_factory=Provenance)  # Of the dev set's features.
    segment_marks: frozenset[str] = frozenset()  # They identify the dev set's segments.
    tuned_for: tuple[str, ...] = ()  # The metrics that were tuned on.
    best_system: str | None = None  # The single system that did best on the dev set.
    left_out: frozenset[str] = frozenset()  # These systems are neither picked nor let vote.
    is_baseline: bool = False  # The weights just pick the first-best, or rank the systems.
    report: Mapping[str, Any] = field(default_factory=dict)  # All of weights.json.
    # For each dev segment, the pick of weights that were not tuned on it, or the stored baseline's.
    held_out_picks: Sequence[Candidate] = ()

    def __repr__(self) -> str:
        return f"Reranker(weights={self.weights!r}, verdict={self.verdict!r})"

    @property
    def verdict(self) -> str | None:
        """Says whether the weights won on segments that they were not tuned on."""
        return self.report.get("verdict")

    @property
    def held_out(self) -> list[str] | None:
        return [candidate.text for candidate in self.held_out_picks] or None

    @classmethod
    def from_report(cls, report: Mapping[str, Any], held_out: Sequence[Candidate] = ()) -> Self:
        """Makes a reranker from the content of weights.json. Only `weights` is required."""
        if not all(map(math.isfinite, report["weights"].values())):
            raise ValueError("a weight is not a finite number")
        # Older weights name the best system only in their cross-validation.
        best = report.get("cross_validation", {}).get("best_system", {}).get("baseline")
        # Weights that were tuned before there were output checks keep the picks of their tuning.
        is_checked = not report.get("allow_flawed", "dev_score" in report)
        identities = {name: str(each) for name, each in report.get("models", {}).items()}
        return cls(
            weights=dict(report["weights"]),
            checks=OutputChecks.recorded_in(report) if is_checked else None,
            sparse=frozenset(report.get("sparse", ())),
            provenance=Provenance(identities, dict(report.get("feature_recipes") or {})),
            segment_marks=frozenset(report.get("segment_marks", "").split()),
            tuned_for=tuple(map(str, report.get("tuned_for", ()))),
            best_system=report.get("best_system", best),
            left_out=frozenset(report.get("left_out", ())),
            is_baseline=report.get("stored", "weights") != "weights",
            report=report,
            held_out_picks=held_out,
        )

    @classmethod
    def load(cls, file: File) -> Self:
        try:
            return cls.from_report(json.loads("\n".join(read_lines(file))))
        except (ValueError, KeyError, TypeError, AttributeError) as error:
            raise InputError(
                f'{file} holds no weights ({error}). Write {{"weights": {{"NAME": 0.5}}}}.'
            ) from error

    def save(self, folder: Path) -> None:
        """Writes weights.json into the folder."""
        report = {**self.report, "weights": self.weights}
        report["segment_marks"] = report.pop("segment_marks", "")  # This long line goes last.
        content = json.dumps(report, indent=2, ensure_ascii=False)
        (folder / WEIGHTS).write_text(content + "\n", encoding="utf-8")

    def __setstate__(self, state: dict[str, Any]) -> None:
        if old := state.get("_featurer"):  # Version 0.1.0 pickled other fields.
            features = tuple((feature, old.context) for feature in old.features)
            state = vars(Reranker(state["weights"], state["_checks"], features)) | {
                "report": {"verdict": state["verdict"]},
                "held_out_picks": list(map(Candidate, state["held_out"] or ())),
            }
        vars(self).update(state)

    def used(self) -> list[str]:
        """Names the features that can change a pick. No other is computed, required or shipped."""
        return [name for name, weight in self.weights.items() if weight]

    def pick(
        self,
        candidates: Candidates,
        *,
        sources: Lines | None = None,
        scores: Mapping[str, SystemNumbers] | None = None,
    ) -> list[str]:
        """Returns the best text of each segment. Give the same kinds of input as to `tune`."""
        entries = as_entries(candidates, sources, scores)
        return [candidate.text for candidate in self.choose(entries).candidates]

    def choose(self, entries: Sequence[Entry], lines: Sequence[int] = ()) -> Picks:
        """Adds the reranker's features to the candidates, and returns each segment's best.

        Args:
            entries: The segments with their candidates. A tie goes to the earlier candidate.
            lines: The entries' line numbers for messages, if they are a part of a longer text.
        """
        if not entries:
            return Picks([])
        entries = self._voting().without(entries, self.left_out)
        for feature, context in self.features:
            if feature.name in self.used():
                with_features(entries, [feature], replace(context, lines=lines))
        self._add_indicators(entries)
        self._require_features(entries)
        return self._by_weights(entries)

    def details(self, provenance: Provenance, seen: int = 0) -> Details:
        """Returns what `score` must know of the picks, to warn of a judge that flatters them."""
        details = Details(tuned_on=seen) if seen else Details()
        if metrics := provenance.metrics(self.used()):
            details["chosen_by"] = metrics
        if self.tuned_for:
            details["tuned_for"] = list(self.tuned_for)
        return details

    def count_seen(self, entries: Iterable[Entry]) -> int:
        """Returns how many of the segments the weights were tuned on, and warns of them."""
        found = Counter(entry.mark() in self.segment_marks for entry in entries)
        if found[True] <= found.total() / 20:  # Two test sets can share a few segments by chance.
            return 0
        logger.warning(
            "The weights were tuned on %d of these segments. Test on others.", found[True]
        )
        return found[True]

    def _voting(self) -> Voting:
        recipes = {n: each for n, each in self.provenance.recipes.items() if n in self.used()}
        return Voting.of(recipes, FeatureContext(target_language=self.report.get("tgt_lang")))

    def _by_weights(self, entries: Sequence[Entry]) -> Picks:
        from paratune.reranking.search.matrix import FeatureMatrix

        matrix = FeatureMatrix.of(entries, self.used(), self.sparse)
        ranks = best = matrix.choose(self.weights) - matrix.offsets[:-1]
        if checks := self.checks:
            # The other candidates need checking only where the best one is flawed.
            avoided = (
                [False] * len(entry.candidates)
                if checks.is_sound(entry.source, entry.candidates[rank])
                else checks.avoided(entry)
                for entry, rank in zip(entries, best, strict=True)
            )
            ranks = matrix.avoiding(chain(*avoided)).choose(self.weights) - matrix.offsets[:-1]
        chosen = [entry.candidates[rank] for entry, rank in zip(entries, ranks, strict=True)]
        return Picks(chosen, int((ranks != best).sum()))

    def _add_indicators(self, entries: Sequence[Entry]) -> None:
        if not (known := [system_of(name) for name in self.weights if is_indicator(name)]):
            return
        candidates = [c for entry in entries for c in entry.candidates if c.system]
        pooled = {str(candidate.system) for candidate in candidates}
        if self.is_baseline and self.best_system and self.best_system not in pooled:
            raise InputError(
                f"Tuning stored the system {self.best_system}, which this list lacks. Pool it "
                "under that name, or tune with --keep-weights."
            )
        if not self.is_baseline and (unknown := sorted(pooled - {*known, *self.left_out})):
            raise InputError(
                f"The weights say how far to trust each system, and do not know "
                f"{', '.join(unknown)}. They know {', '.join(known)}. Name the systems as they "
                "were named for tuning, leave a new one out, or tune again: with it, or on a pool "
                "made without --by-system."
            )
        for candidate in candidates:
            candidate.features |= {indicator_of(n): int(n == candidate.system) for n in known}

    def _require_features(self, entries: Sequence[Entry]) -> None:
        if all(entry.candidates[0].from_memory for entry in entries):
            return
        present = {name for entry in entries for c in entry.candidates for name in c.features}
        if missing := sorted(set(self.used()) - present - self.sparse):
            raise InputError(
                f"There are weights for {', '.join(missing)}, which the list lacks (it has: "
                f"{', '.join(sorted(present)) or 'no features'}). Add them with `rerank features`, "
                "or with --scores or --by-system in `rerank pool`."
            )


@dataclass(frozen=True)
class Weights(Input):
    """The output of `rerank tune`, or a JSON file like the one in it."""

    path: str

    def __str__(self) -> str:
        return self.path

    def fingerprint(self) -> str:
        return self._file().fingerprint()

    def load(self) -> Reranker:
        return Reranker.load(self._file())

    def _file(self) -> File:
        return file_or_stored(self.path, "weights", WEIGHTS, "weights")
