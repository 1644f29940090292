"""Combines several translations of each segment into one, with or without tuning."""

import copy
import sys
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from types import SimpleNamespace
from typing import Any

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
from paratune.reranking import reranker as stage
from paratune.reranking.dev_set import tune_on_ratings, tune_on_references
from paratune.reranking.feature_kinds.kind import FeatureContext
from paratune.reranking.features import CONSENSUS, LENGTH, Feature, with_features
from paratune.reranking.pool import pool_outputs, require_lengths
from paratune.reranking.settings import Method, TuningSettings
from paratune.text.languages import Languages

# These are systems' outputs by name, or the n-best lists of `load_model(...).candidates`.
Candidates = Mapping[str, Lines] | Sequence[Entry]


@dataclass(frozen=True)
class Reranker:
    """What `tune` returns: the reranker of the commands, made to take and give strings."""

    _reranker: stage.Reranker
    verdict: str  # It says whether the reranker won on segments that it was not tuned on.
    # For each segment that was tuned on, this is the pick of weights that had not seen it.
    held_out: list[str] | None

    def __repr__(self) -> str:
        return f"Reranker(weights={self.weights!r}, verdict={self.verdict!r})"

    @property
    def weights(self) -> dict[str, float]:
        """Each feature's weight. If tuning did not beat its baseline, they pick that baseline."""
        return self._reranker.weights

    def pick(
        self,
        candidates: Candidates,
        *,
        sources: Lines | None = None,
        scores: Mapping[str, SystemNumbers] | None = None,
    ) -> list[str]:
        """Returns the best candidate of each segment. Give the same kinds of input as to `tune`."""
        entries = _entries(candidates, sources, scores)
        return [candidate.text for candidate in self._reranker.pick(entries).candidates]

    def __setstate__(self, state: dict[str, Any]) -> None:
        if old := state.pop("_featurer", None):  # Version 0.1.0 pickled this.
            features = tuple((feature, old.context) for feature in old.features)
            state["_reranker"] = stage.Reranker(
                state.pop("weights"), state.pop("_checks"), features
            )
        vars(self).update(state)


# A pickle of version 0.1.0 names this class and these modules, after it has imported this one.
_Featurer = SimpleNamespace
sys.modules["paratune.engines.checks"] = sys.modules[OutputChecks.__module__]
sys.modules["paratune.corpus.languages"] = sys.modules[Languages.__module__]


def combine(
    candidates: Candidates,
    *,
    sources: Lines | None = None,
    by: str = "chrf",
    tgt_lang: str | None = None,
    device: str = "auto",
    allow_flawed: bool = False,
) -> list[str]:
    """Returns the candidate of each segment that agrees best with the others.

    Args:
        candidates: Each system's lines by its name, or the n-best lists of a loaded model.
        sources: The source lines, with which more flaws can be found. Some metrics need them.
        by: The metric that measures agreement.
        tgt_lang: The target language, which chooses the metric's tokeniser.
        device: Where a learned metric runs.
        allow_flawed: Also pick a candidate that fails an output check.
    """
    feature = Feature("agreement", "consensus", argument=by)
    reranker = stage.Reranker(
        {feature.name: 1 if metric_class(by).higher_is_better else -1},
        None if allow_flawed else OutputChecks(None, tgt_lang),
        ((feature, FeatureContext(Runtime(device=device), target_language=tgt_lang)),),
    )
    return [candidate.text for candidate in reranker.pick(_entries(candidates, sources)).candidates]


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
    keep_weights: bool = False,
) -> Reranker:
    """Learns to pick the candidates that score best by `ratings`, or else by `metric` (BLEU).

    Length is always a feature, and so are the consensus of systems or the scores of n-best lists.

    Args:
        candidates: Each system's lines by its name, or the n-best lists of a loaded model.
        references: A list of lines, or one such list for each reference translation.
        ratings: People's ratings by system, with None or NaN for an unrated segment.
        sources: The source lines, with which more flaws can be found. Some features need them.
        metric: What to tune on, if not `ratings`.
        scores: Further features from other tools, as {name: {system: numbers}}.
        features: Further features to compute, spelt as in `rerank features --feature`.
        by_system: Also learn how far to trust each system.
        documents: The document of each segment, so that cross-validation keeps documents whole.
        method: How the weights are searched for.
        seed: Seeds the search and the folds.
        src_lang: The source language, for multilingual models and the output checks.
        tgt_lang: The target language, which also chooses the metric's tokeniser.
        device: Where models run.
        allow_flawed: Also pick a candidate that fails an output check.
        keep_weights: Keep the tuned weights, even if they do not beat the first-best or the best
            system on held-out segments. By default the reranker then picks that baseline.
    """
    if (ratings is None) == (references is None and metric is None):
        raise InputError("Tune either on ratings, or on references and a metric.")
    runtime = Runtime(device=device)
    context = FeatureContext(runtime, as_languages(src_lang, tgt_lang), target_language=tgt_lang)
    wanted = [LENGTH, *map(Feature.parse, as_names(features))]
    entries = _entries(candidates, sources, scores, by_system)
    with_features(entries, wanted, context)
    if documents is not None:
        names = as_lines(documents, "the documents")
        require_lengths({"documents": names}, len(entries), "names")
        for entry, name in zip(entries, names, strict=True):
            entry.origin = Origin(document=name)

    checks = None if allow_flawed else OutputChecks(src_lang, tgt_lang)
    settings = TuningSettings(method, seed=seed, checks=checks, keep_weights=keep_weights)
    if ratings is not None:
        tuned = tune_on_ratings(entries, _of_known_systems(ratings, entries), settings)
    else:
        judge = MetricOptions(language=tgt_lang).build(metric or "bleu", runtime)
        votes = [f.name for f in (CONSENSUS, *wanted) if f.role == CONSENSUS.role]
        aligned = _aligned(references, len(entries))
        tuned = tune_on_references(entries, aligned, [judge], settings, consensus=votes)
    held_out = [candidate.text for candidate in tuned.held_out] if tuned.held_out else None
    report = {**tuned.report, "src_lang": src_lang, "tgt_lang": tgt_lang}
    found = replace(
        stage.Reranker.from_report(report), features=tuple((f, context) for f in wanted)
    )
    return Reranker(found, str(tuned.verdict), held_out)


def _entries(
    candidates: Candidates,
    sources: Lines | None,
    scores: Mapping[str, SystemNumbers] | None = None,
    by_system: bool = False,
) -> list[Entry]:
    if isinstance(candidates, Sequence) and all(isinstance(c, Entry) for c in candidates):
        if scores or by_system or sources is not None:
            raise InputError("sources, scores and by_system apply to systems' outputs only.")
        return copy.deepcopy(list(candidates))
    outputs = as_outputs(candidates)  # type: ignore[arg-type]
    blank = [""] * len(next(iter(outputs.values()), ()))
    segments = list(map(Segment, blank if sources is None else as_lines(sources, "the sources")))
    entries = pool_outputs(
        segments, outputs, consensus=True, scores=as_tables(scores), by_system=by_system
    )
    return entries if sources is not None else [replace(e, source=None) for e in entries]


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
