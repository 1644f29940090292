"""Combines several translations of each segment into one, with or without tuning."""

import sys
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from types import SimpleNamespace

from paratune.api.judging import GlossaryPath, Server, as_glossary, as_runtime
from paratune.corpus.arguments import (
    Lines,
    Ratings,
    ReferenceLines,
    SystemNumbers,
    as_languages,
    as_lines,
    as_names,
    as_rounds,
    as_streams,
)
from paratune.corpus.nbest.candidates import Entry
from paratune.corpus.references import AlignedReference
from paratune.corpus.segments import WHOLE_SET
from paratune.engines.wrappers.checks import OutputChecks
from paratune.errors import InputError, unknown_name
from paratune.metrics.table import MetricOptions, metric_class
from paratune.reranking.feature_kinds.kind import FeatureContext
from paratune.reranking.features import CONSENSUS, LENGTH, Feature, with_features
from paratune.reranking.pool import Candidates, as_entries, require_lengths
from paratune.reranking.prices import Costs
from paratune.reranking.reranker import Reranker
from paratune.reranking.settings import Method, TuningSettings
from paratune.reranking.tuning import tune_on_ratings, tune_on_references
from paratune.reranking.voting import Voting
from paratune.text.languages import Languages

# A pickle of version 0.1.0 names `Reranker` and `_Featurer` in this module, and then those two.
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
    endpoint: Server = None,
    glossary: GlossaryPath = None,
    allow_flawed: bool = False,
) -> list[str]:
    """Returns the candidate of each segment that agrees best with the others.

    Args:
        candidates: Each system's lines by its name, or the n-best lists of a loaded model.
        sources: The source lines, with which more flaws can be found. Some metrics need them.
        by: The metric that measures agreement.
        tgt_lang: The target language, which chooses the metric's tokeniser.
        device: Where a learned metric runs.
        endpoint: The URL of a judge's server.
        glossary: A file with the terms that a judge is told.
        allow_flawed: Also pick a candidate that fails an output check.
    """
    feature = Feature("agreement", "consensus", argument=by)
    reranker = Reranker(
        {feature.name: 1 if metric_class(by).higher_is_better else -1},
        None if allow_flawed else OutputChecks(None, tgt_lang),
        ((feature, _context(device, endpoint, glossary, None, tgt_lang)),),
    )
    return reranker.pick(candidates, sources=sources)


def tune(
    candidates: Candidates,
    references: ReferenceLines | None = None,
    *,
    ratings: Ratings | None = None,
    sources: Lines | None = None,
    metric: str | None = None,
    length_from: Lines | None = None,
    scores: Mapping[str, SystemNumbers] | None = None,
    features: str | Iterable[str] = (),
    by_system: bool = False,
    documents: Lines | None = None,
    method: Method = "smooth",
    seed: int = 1,
    src_lang: str | None = None,
    tgt_lang: str | None = None,
    device: str = "auto",
    endpoint: Server = None,
    glossary: GlossaryPath = None,
    allow_flawed: bool = False,
    keep_weights: bool = False,
    prices: Mapping[str, float] | None = None,
    margin: float | None = None,
) -> Reranker:
    """Learns to pick the candidates that score best by `ratings`, or else by `metric` (BLEU).

    Length is always a feature, and so are the consensus of systems or the scores of n-best lists.

    Args:
        candidates: Each system's lines by its name, or the n-best lists of a loaded model.
        references: A list of lines, or one such list for each reference translation.
        ratings: People's ratings by system, with None or NaN for an unrated segment.
            A list of such tables is merged, as rounds are.
        sources: The source lines, with which more flaws can be found. Some features need them.
        metric: What to tune on, if not `ratings`.
        length_from: The standard reference. BLEU and chrF then reward length up to its length and
            no further, and curing output that is shorter than it counts as a real gain.
        scores: Further features from other tools, as {name: {system: numbers}}.
        features: Further features to compute, spelt as in `rerank features --feature`.
        by_system: Also learn how far to trust each system.
        documents: The document of each segment, so that cross-validation keeps documents whole.
        method: How the weights are searched for.
        seed: Seeds the search and the folds.
        src_lang: The source language, for multilingual models and the output checks.
        tgt_lang: The target language, which also chooses the metric's tokeniser.
        device: Where models run.
        endpoint: The URL of a judge's server.
        glossary: A file with the terms that a judge is told.
        allow_flawed: Also pick a candidate that fails an output check.
        keep_weights: Keep the tuned weights, even if they do not beat the first-best or the best
            system on held-out segments. By default the reranker then picks that baseline.
        prices: Each system's price for a million source characters. `report["costs"]` then has the
            quality and cost of each system alone, and of the best sets of them.
        margin: Keep only the cheapest set that scores at most this much worse than the best.
    """
    if (ratings is None) == (references is None and metric is None):
        raise InputError("Tune either on ratings, or on references and a metric.")
    if ratings is not None and length_from is not None:
        raise InputError("length_from applies to a metric, and not to ratings.")
    if margin is not None and not prices:
        raise InputError("margin chooses the cheapest systems, so it needs their prices.")
    context = _context(device, endpoint, glossary, src_lang, tgt_lang)
    wanted = [LENGTH, *map(Feature.parse, as_names(features))]
    entries = as_entries(candidates, sources, scores, by_system)
    with_features(entries, wanted, context)
    if documents is not None:
        names = as_lines(documents, "the documents")
        require_lengths({"documents": names}, len(entries), "names")
        entries = list(map(Entry.in_document, entries, names))

    checks = None if allow_flawed else OutputChecks(src_lang, tgt_lang)
    votes = tuple(feature for feature in (CONSENSUS, *wanted) if feature.role == CONSENSUS.role)
    settings = TuningSettings(
        method,
        seed=seed,
        checks=checks,
        keep_weights=keep_weights,
        voting=Voting(votes, context),
        costs=Costs(dict(prices), margin=margin) if prices else None,
    )
    if ratings is not None:
        tuned = tune_on_ratings(entries, _of_known_systems(ratings, entries), settings)
    else:
        options = MetricOptions(
            language=tgt_lang, glossary=as_glossary(glossary), source_language=src_lang
        )
        judge = options.build(metric or "bleu", context.runtime)
        aligned = [] if references is None else [_aligned("ref", references, len(entries))]
        lengths = None if length_from is None else _aligned("standard", length_from, len(entries))
        tuned = tune_on_references(entries, aligned, [judge], settings, lengths)
    return replace(tuned, features=tuple((feature, context) for feature in wanted))


def _context(
    device: str, endpoint: Server, glossary: GlossaryPath, source: str | None, target: str | None
) -> FeatureContext:
    languages, file = as_languages(source, target), as_glossary(glossary)
    terms = file.open(languages, target) if file else None
    runtime = as_runtime(device, endpoint)
    return FeatureContext(runtime, languages, target_language=target, glossary=terms)


def _aligned(name: str, references: ReferenceLines, size: int) -> AlignedReference:
    return AlignedReference(name, WHOLE_SET, list(range(size)), as_streams(references, size))


def _of_known_systems(ratings: Ratings, entries: Sequence[Entry]) -> dict[str, list[float | None]]:
    """Refuses a misspelt name, whose ratings would otherwise be ignored."""
    known = dict.fromkeys(author for entry in entries for author in entry.authors())
    found = as_rounds(ratings)
    if unknown := [name for name in found if name not in known]:
        raise InputError(f"The ratings have an {unknown_name('system', unknown[0], known)}")
    return found
