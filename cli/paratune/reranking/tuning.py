"""Tunes weights on a dev set that is held in memory, and gathers the content of `weights.json`."""

import logging
import math
from collections.abc import Collection, Sequence
from dataclasses import replace
from statistics import fmean
from typing import Any, NamedTuple

import numpy as np

from paratune.arrays import Integers
from paratune.corpus.nbest.candidates import Candidate, Entry
from paratune.corpus.references import AlignedReference
from paratune.errors import InputError
from paratune.evaluation.compared import is_reference
from paratune.evaluation.mistakes import check_references
from paratune.metrics.bleu import Bleu, length_part
from paratune.metrics.metric import Metric
from paratune.metrics.table import require_texts
from paratune.reranking.dev_set import DevSet
from paratune.reranking.engine_sets import EngineSets
from paratune.reranking.features import indicator_of
from paratune.reranking.objective import Objective, combined, metric_objective, ratings_objective
from paratune.reranking.pool import SystemScores, require_lengths
from paratune.reranking.reranker import Reranker
from paratune.reranking.search.matrix import FeatureMatrix
from paratune.reranking.settings import TuningSettings
from paratune.reranking.verdict import (
    ENOUGH_SEGMENTS,
    FIRST_BEST,
    Stored,
    Systems,
    Verdict,
    by_rank,
    cross_validate,
    feature_worth,
    preferred_rows,
)

logger = logging.getLogger(__name__)


def tune_on_references(
    entries: Sequence[Entry],
    references: Sequence[AlignedReference],
    metrics: Sequence[Metric],
    settings: TuningSettings | None = None,
    length_from: AlignedReference | None = None,
) -> Reranker:
    """Tunes on the mean score of the metrics, over the references.

    Args:
        entries: The dev set's candidates, with their features.
        references: They may cover only some entries. A reference-free metric needs none.
        metrics: Each counts in units of its spread among a segment's candidates.
        settings: The search and the verdict.
        length_from: The standard reference. BLEU and chrF reward length only up to its length.
    """
    settings = settings or TuningSettings()
    copies = _copies_of_references(entries, references)
    entries = settings.voting.without(entries, copies)
    _check_texts(entries, [*references, *filter(None, [length_from])], metrics)
    covered = sorted({n for r in references for n in r.numbers} or range(len(entries)))
    dev = DevSet.of(entries, {number: entries[number] for number in covered}, settings.checks)
    objectives = [metric_objective(m, entries, covered, references, length_from) for m in metrics]
    objective = combined(objectives, dev.matrix)
    report, held_out, rows = _tune(dev, objective, settings)

    names = ", ".join(reference.name for reference in references)
    report.update(
        metric=" + ".join(metric.name for metric in metrics),
        target=f"{objective.title} against {names}" if references else objective.title,
        references=[
            {"name": r.name, "subset": r.subset, "signature": metrics[0].signature(len(r.streams))}
            for r in references
        ],
        length_from=length_from and length_from.name,
        left_out=[*copies, *report.get("left_out", ())],
    )
    if len(metrics) > 1:
        report["dev_score_by_metric"] = {
            metric.name: dev.scores(own, rows)
            for metric, own in zip(metrics, objectives, strict=True)
        }
    elif isinstance(metrics[0], Bleu):
        after, before = (
            objective.statistics[own].sum(0).reshape(len(references), -1)
            for own in (rows, dev.matrix.offsets[:-1])
        )
        report["length_part"] = fmean(map(length_part, after, before))
    return replace(Reranker.from_report(report, held_out), checks=settings.checks)


def tune_on_ratings(
    entries: Sequence[Entry],
    ratings: SystemScores,
    settings: TuningSettings | None = None,
    name: str | None = None,
    higher_is_better: bool = True,
) -> Reranker:
    """Learns from the segments in which at least two candidates are rated.

    Args:
        entries: The dev set's candidates, with their features.
        ratings: For each of `Entry.authors`, a rating or None for each entry.
        settings: The search and the verdict.
        name: What the scores are, if they are not people's.
        higher_is_better: False if they count errors.
    """
    settings = settings or TuningSettings()
    require_lengths(ratings, len(entries), "ratings")
    judged, values = _rated(entries, ratings)
    if not judged:
        raise InputError(
            "No segment has two rated candidates, so the ratings cannot show which to prefer. "
            "Rate several systems on the same segments."
        )
    # The verdict says nothing of a system without ratings, which could be the worst of all.
    unrated = (
        [] if settings.keeps_weights else sorted(_systems(entries) - _systems(judged.values()))
    )
    if unrated:
        logger.info("Never picking %s, which has no ratings", ", ".join(unrated))
        entries = settings.voting.without(entries, unrated)
        judged, values = _rated(entries, ratings)
    dev = DevSet.of(entries, judged, settings.checks)
    objective = ratings_objective(values, name or "rating", higher_is_better)
    report, held_out, _ = _tune(dev, objective, settings)
    target = name or "ratings"
    report.update(metric=target, target=target, references=[], rated_candidates=len(values))
    report["left_out"] = [*unrated, *report.get("left_out", ())]
    return replace(Reranker.from_report(report, held_out), checks=settings.checks)


def _rated(entries: Sequence[Entry], ratings: SystemScores) -> tuple[dict[int, Entry], list[float]]:
    """Returns the entries with their rated candidates, if they have several, and those ratings."""
    judged, values = {}, list[float]()
    for number, entry in enumerate(entries):
        given = (ratings[a][number] if a in ratings else None for a in entry.authors())
        pairs = zip(entry.candidates, given, strict=True)
        rated = [(c, value) for c, value in pairs if value is not None and math.isfinite(value)]
        if len(rated) > 1:
            judged[number] = replace(entry, candidates=[candidate for candidate, _ in rated])
            values += [value for _, value in rated]
    return judged, values


class _Tuned(NamedTuple):
    report: dict[str, Any]  # The content of weights.json.
    held_out: list[Candidate]
    rows: Integers  # What the stored weights pick from the objective's rows.


def _tune(dev: DevSet, objective: Objective, settings: TuningSettings) -> _Tuned:
    """Tunes on all of the candidates, or on those of the cheapest engines within a margin."""
    if settings.costs is None:
        return _tune_weights(dev, objective, settings)
    sets = EngineSets(dev, objective, settings, settings.costs)
    if (kept := sets.within_margin()) is None:
        tuned = _tune_weights(dev, objective, settings)
        is_alone = tuned.report["stored"] == "best_system"
        called = [tuned.report["best_system"]] if is_alone else sets.engines
        return tuned._replace(report=tuned.report | {"costs": sets.figures(called)})
    others = [name for name in sets.engines if name not in kept.engines]
    dev, rows = dev.without(others, settings.voting)
    objective = replace(objective, statistics=objective.statistics[rows])
    if len(kept.engines) > 1:  # The margin takes the place of the verdict's rule.
        tuned = _tune_weights(dev, objective, replace(settings, keep_weights=True))
    else:
        tuned = _stored(dev, objective, settings, "best_system", {}, kept.engines)
    verdict = f"{sets.sentence(kept)} {tuned.report.get('verdict', '')}".strip()
    found = {"costs": sets.figures(kept.engines), "left_out": others, "verdict": verdict}
    return _Tuned(tuned.report | found, tuned.held_out, rows[tuned.rows])


def _tune_weights(dev: DevSet, objective: Objective, settings: TuningSettings) -> _Tuned:
    problem, judged = objective.problem(dev.matrix), list(dev.judged.values())
    weights, systems = settings.search(problem), Systems.of(judged, problem)
    ranking = systems.ranking() if systems else []
    findings: dict[str, Any] = {}
    winner: Stored = "best_system" if systems else "first_best"
    sentence = (
        f"There is too little data to tell whether the reranker beats the first-best: a verdict "
        f"needs {ENOUGH_SEGMENTS} segments, and it was tuned on {len(judged)}."
    )
    folds, picks, reached = None, [], problem.evaluate(weights)
    if settings.folds or (settings.verdict and len(judged) >= ENOUGH_SEGMENTS):
        folds = dev.folds(settings)
        held_out = cross_validate(problem, settings.for_folds().search, folds)
        verdict = Verdict(objective, problem, systems, folds, held_out.rows)
        findings["cross_validation"], winner = verdict.figures(), verdict.winner
        if len(judged) >= ENOUGH_SEGMENTS:
            sentence = verdict.sentence(dev.has_unjudged_candidates())
        picks = dev.held_out_picks(folds, held_out.weights, weights)
        reached = held_out.score if settings.folds else reached
    if settings.verdict:
        findings["verdict"] = f"{sentence} {_what_was_stored(winner, ranking, settings)}"
    if settings.ablate:
        asked = folds if settings.folds else None
        findings["feature_worth"] = feature_worth(problem, settings.search, asked, reached)

    stored = "weights" if settings.keeps_weights else winner
    tuned = _stored(dev, objective, settings, stored, weights, ranking)
    return _Tuned(tuned.report | findings, tuned.held_out or picks, tuned.rows)


def _stored(
    dev: DevSet,
    objective: Objective,
    settings: TuningSettings,
    stored: Stored,
    weights: dict[str, float],
    ranking: Sequence[str],
) -> _Tuned:
    """Describes the weights, or the baseline that is stored instead along with its picks."""
    judged, picks = list(dev.judged.values()), []
    findings: dict[str, Any] = {"best_system": ranking[0]} if ranking else {}
    if stored == "weights":
        rows, influence = dev.matrix.choose(weights), _influence(dev.matrix, weights)
    else:
        findings["tuned_weights"] = weights
        preferred = by_rank(ranking if stored == "best_system" else [])
        weights = dict.fromkeys(weights, 0.0) | {indicator_of(s): w for s, w in preferred.items()}
        rows, influence = preferred_rows(dev.matrix, judged, preferred), weights
        candidates = [candidate for entry in dev.entries for candidate in entry.candidates]
        picks = [candidates[row] for row in preferred_rows(dev.whole, dev.entries, preferred)]
    report = {
        "weights": weights,
        "stored": stored,
        "method": settings.method,
        "higher_is_better": objective.higher_is_better,
        "segments": len(judged),
        "dev_score": dev.scores(objective, rows),
        "influence": influence,
        "sparse": sorted(dev.whole.sparse),
        "allow_flawed": settings.checks is None,
        "segment_marks": " ".join(entry.mark() for entry in judged),
    }
    return _Tuned(report | findings, picks, rows)


def _what_was_stored(winner: Stored, ranking: Sequence[str], settings: TuningSettings) -> str:
    if winner == "weights":
        return "The weights were stored, since their gain exceeds its standard error."
    baseline = FIRST_BEST if winner == "first_best" else f"the system {ranking[0]}"
    if settings.keep_weights:
        return f"The weights were stored as asked, although {baseline} is the safer choice."
    return f"So {baseline} was stored instead of the weights, which --keep-weights would store."


def _influence(matrix: FeatureMatrix, weights: dict[str, float]) -> dict[str, float]:
    """Returns the weights in units of each feature's spread, in which they can be compared."""
    spreads = np.nan_to_num(matrix.standardised()[1], posinf=0)
    return matrix.named(np.array(list(weights.values())) * spreads)


def _check_texts(
    entries: Sequence[Entry], references: Sequence[AlignedReference], metrics: Sequence[Metric]
) -> None:
    if not entries:
        raise InputError("The list is empty, so there is nothing to tune on.")
    sources = [entry.source for entry in entries if entry.source is not None]
    has_source = len(sources) == len(entries)
    for metric in metrics:
        require_texts(metric, has_source, bool(references))
    # The last candidates show whether a pool's first system is shifted, and not the reference.
    outputs = {
        f"the list's {place} candidate": [entry.candidates[rank].text for entry in entries]
        for place, rank in (("first", 0), ("last", -1))
    }
    check_references(sources if has_source else None, outputs, references)


def _copies_of_references(
    entries: Sequence[Entry], references: Sequence[AlignedReference]
) -> list[str]:
    """Names the systems that are a reference, and so would win by being judged against it."""
    texts = [{c.system: c.text for c in entry.candidates} for entry in entries]
    copies = [
        system
        for system in sorted(_systems(entries))
        if any(
            is_reference([texts[n].get(system, "") for n in reference.numbers], stream)
            for reference in references
            for stream in reference.streams
        )
    ]
    if not copies:
        return []
    names = ", ".join(copies)
    if len(copies) == len(_systems(entries)):
        raise InputError(
            f"The system {names} is the reference itself, and cannot be judged against it. "
            "Pool other systems."
        )
    logger.info("Never picking %s, which is the reference itself", names)
    return copies


def _systems(entries: Collection[Entry]) -> set[str]:
    return {c.system for entry in entries for c in entry.candidates if c.system}
