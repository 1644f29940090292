"""Combines several translations of each segment into one, with or without tuning."""

import copy
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace

from paratune.api.arguments import (
    Lines,
    ReferenceLines,
    SystemNumbers,
    as_languages,
    as_lines,
    as_names,
    as_numbers,
    as_outputs,
    as_streams,
    as_tables,
)
from paratune.corpus.nbest.candidates import Entry
from paratune.corpus.references import AlignedReference
from paratune.corpus.segments import WHOLE_SET, Origin, Segment
from paratune.engines.protocols import Runtime
from paratune.engines.wrappers.checks import OutputChecks
from paratune.errors import InputError, unknown_name
from paratune.metrics.table import MetricOptions, metric_class
from paratune.reranking.feature_kinds.kind import FeatureContext
from paratune.reranking.features import LENGTH, Feature, with_features
from paratune.reranking.picking import pick
from paratune.reranking.pool import pool_outputs, require_lengths
from paratune.reranking.settings import Method, TuningSettings
from paratune.reranking.tuning import tune_on_ratings, tune_on_references

# These are systems' outputs by name, or the n-best lists of `load_model(...).candidates`.
Candidates = Mapping[str, Lines] | Sequence[Entry]


@dataclass(frozen=True)
class _Featurer:
    """Gives the same features to the candidates that are tuned on and to those picked from."""

    features: tuple[Feature, ...]
    context: FeatureContext
    by_system: bool = False

    def entries(
        self,
        candidates: Candidates,
        sources: Lines | None,
        scores: Mapping[str, SystemNumbers] | None = None,
    ) -> list[Entry]:
        if isinstance(candidates, Sequence) and all(isinstance(c, Entry) for c in candidates):
            if scores or self.by_system or sources is not None:
                raise InputError("sources, scores and by_system apply to systems' outputs only.")
            entries = copy.deepcopy(list(candidates))
        else:
            entries = self._pooled(as_outputs(candidates), sources, scores)  # type: ignore[arg-type]
        with_features(entries, self.features, self.context)
        return entries

    def _pooled(
        self,
        outputs: dict[str, list[str]],
        sources: Lines | None,
        scores: Mapping[str, SystemNumbers] | None,
    ) -> list[Entry]:
        blank = [""] * len(next(iter(outputs.values()), ()))
        segments = map(Segment, blank if sources is None else as_lines(sources, "the sources"))
        entries = pool_outputs(
            list(segments),
            outputs,
            consensus=True,
            scores=as_tables(scores),
            by_system=self.by_system,
        )
        return entries if sources is not None else [replace(e, source=None) for e in entries]


@dataclass(frozen=True)
class Reranker:
    weights: dict[str, float]
    verdict: str  # It says whether the reranker won on segments that it was not tuned on.
    # For each segment that was tuned on, this is the pick of weights that had not seen it.
    held_out: list[str] | None = field(repr=False)
    _featurer: _Featurer = field(repr=False)
    _checks: OutputChecks | None = field(repr=False)

    def pick(
        self,
        candidates: Candidates,
        *,
        sources: Lines | None = None,
        scores: Mapping[str, SystemNumbers] | None = None,
    ) -> list[str]:
        """Returns the best candidate of each segment. Give the same kinds of input as to `tune`."""
        entries = self._featurer.entries(candidates, sources, scores)
        return [candidate.text for candidate in pick(entries, self.weights, self._checks)]


def combine(
    candidates: Candidates,
    *,
    sources: Lines | None = None,
    by: str = "chrf",
    tgt_lang: str | None = None,
    device: str = "auto",
    allow_flawed: bool = False,
) -> list[str]:
    """Returns the candidate of each segment that agrees best with the others, by that metric."""
    feature = Feature("agreement", "consensus", argument=by)
    context = FeatureContext(Runtime(device=device), target_language=tgt_lang)
    entries = _Featurer((feature,), context).entries(candidates, sources)
    weight = 1 if metric_class(by).higher_is_better else -1
    checks = None if allow_flawed else OutputChecks(None, tgt_lang)
    return [candidate.text for candidate in pick(entries, {feature.name: weight}, checks)]


def tune(
    candidates: Candidates,
    references: ReferenceLines | None = None,
    *,
    ratings: SystemNumbers | None = None,
    sources: Lines | None = None,
    metric: str | None = None,
    scores: Mapping[str, SystemNumbers] | None = None,
    features: str | Iterable[str] = (),
    by_system: bool = False,
    documents: Lines | None = None,
    method: Method = "smooth",
    seed: int = 1,
    src_lang: str | None = None,
    tgt_lang: str | None = None,
    device: str = "auto",
    allow_flawed: bool = False,
) -> Reranker:
    """Learns to pick the candidates that score best by `ratings`, or else by `metric` (BLEU).

    The features are length, the consensus of systems' outputs or the scores of an n-best list, each
    table of `scores`, and each of `features`, which are spelt as in `rerank features --feature`.
    """
    if (ratings is None) == (references is None and metric is None):
        raise InputError("Tune either on ratings, or on references and a metric.")
    runtime = Runtime(device=device)
    context = FeatureContext(runtime, as_languages(src_lang, tgt_lang), target_language=tgt_lang)
    featurer = _Featurer((LENGTH, *map(Feature.parse, as_names(features))), context, by_system)
    entries = featurer.entries(candidates, sources, scores)
    if documents is not None:
        names = as_lines(documents, "the documents")
        require_lengths({"documents": names}, len(entries), "names")
        for entry, name in zip(entries, names, strict=True):
            entry.origin = Origin(document=name)

    checks = None if allow_flawed else OutputChecks(src_lang, tgt_lang)
    settings = TuningSettings(method, seed=seed, checks=checks)
    if ratings is not None:
        tuned = tune_on_ratings(entries, _of_known_systems(ratings, entries), settings)
    else:
        judge = MetricOptions(language=tgt_lang).build(metric or "bleu", runtime)
        tuned = tune_on_references(entries, _aligned(references, len(entries)), [judge], settings)
    held_out = [candidate.text for candidate in tuned.held_out] if tuned.held_out else None
    return Reranker(tuned.weights, str(tuned.verdict), held_out, featurer, checks)


def _aligned(references: ReferenceLines | None, size: int) -> list[AlignedReference]:
    if references is None:
        return []
    return [AlignedReference("ref", WHOLE_SET, list(range(size)), as_streams(references, size))]


def _of_known_systems(
    ratings: SystemNumbers, entries: Sequence[Entry]
) -> dict[str, list[float | None]]:
    """Refuses a misspelt name, whose ratings would otherwise be ignored."""
    known = dict.fromkeys(author for entry in entries for author in entry.authors())
    found = as_numbers(ratings, "the ratings")
    if unknown := [name for name in found if name not in known]:
        raise InputError(f"The ratings have an {unknown_name('system', unknown[0], known)}")
    return found
