"""Tunes weights on entries that are held in memory, and gathers the content of `weights.json`."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from functools import partial
from statistics import fmean
from typing import Any

import numpy as np

from paratune.corpus.nbest.candidates import Candidate, Entry
from paratune.corpus.references import AlignedReference
from paratune.errors import InputError
from paratune.evaluation.mistakes import check_references
from paratune.metrics.bleu import Bleu, length_part
from paratune.metrics.metric import Metric
from paratune.metrics.table import require_texts
from paratune.reranking.dev_set import DevSet
from paratune.reranking.diagnosis import (
    CrossValidated,
    Folds,
    cross_validate,
    deal_folds,
    feature_worth,
)
from paratune.reranking.objective import Objective, combined, metric_objective, ratings_objective
from paratune.reranking.pool import SystemScores, require_lengths
from paratune.reranking.search.matrix import FeatureMatrix
from paratune.reranking.search.methods import search_weights
from paratune.reranking.settings import TuningSettings
from paratune.reranking.verdict import contrasts, verdict_sentence

_FOLDS = 5
_ENOUGH_SEGMENTS = 30  # Below this, a bootstrap interval cannot be trusted.


@dataclass(frozen=True)
class Tuned:
    report: dict[str, Any]  # The content of weights.json.
    # For each entry, the pick of weights that were not tuned on it, if they were cross-validated.
    held_out: list[Candidate] | None = None

    @property
    def weights(self) -> dict[str, float]:
        return dict(self.report["weights"])

    @property
    def verdict(self) -> str | None:
        return self.report.get("verdict")


def tune_on_references(
    entries: Sequence[Entry],
    references: Sequence[AlignedReference],
    metrics: Sequence[Metric],
    settings: TuningSettings | None = None,
    length_from: AlignedReference | None = None,
) -> Tuned:
    """Tunes on the mean over the references, which a reference-free metric can do without."""
    _check_texts(entries, [*references, *filter(None, [length_from])], metrics)
    covered = sorted({n for r in references for n in r.numbers} or range(len(entries)))
    settings = settings or TuningSettings()
    dev = DevSet.of(entries, {number: entries[number] for number in covered}, settings.checks)
    objectives = [
        metric_objective(m, entries, covered, references, length_from if _is_bleu(m) else None)
        for m in metrics
    ]
    objective = combined(objectives, dev.matrix)
    tuned = _tune(dev, objective, settings)

    names = ", ".join(reference.name for reference in references)
    tuned.report.update(
        metric=" + ".join(metric.name for metric in metrics),
        target=f"{objective.title} against {names}" if references else objective.title,
        references=[
            {"name": r.name, "subset": r.subset, "signature": metrics[0].signature(len(r.streams))}
            for r in references
        ],
        length_from=length_from and length_from.name,
    )
    if len(metrics) > 1:
        tuned.report["dev_score_by_metric"] = {
            metric.name: _dev_score(own, dev.matrix, tuned.weights)
            for metric, own in zip(metrics, objectives, strict=True)
        }
    elif _is_bleu(metrics[0]):
        problem = objective.problem(dev.matrix)
        totals = problem.totals(tuned.weights), problem.first_totals()
        after, before = (each.reshape(len(references), -1) for each in totals)
        tuned.report["length_part"] = fmean(map(length_part, after, before))
    return tuned


def tune_on_ratings(
    entries: Sequence[Entry],
    ratings: SystemScores,
    settings: TuningSettings | None = None,
    name: str | None = None,
    higher_is_better: bool = True,
) -> Tuned:
    """Learns from the segments in which at least two candidates are rated.

    `ratings` goes by `Entry.authors`. `name` says what the scores are, if they are not people's.
    """
    require_lengths(ratings, len(entries), "ratings")
    judged, values = {}, list[float]()
    for number, entry in enumerate(entries):
        given = (ratings[a][number] if a in ratings else None for a in entry.authors())
        pairs = zip(entry.candidates, given, strict=True)
        rated = [(c, value) for c, value in pairs if value is not None and math.isfinite(value)]
        if len(rated) > 1:
            judged[number] = replace(entry, candidates=[candidate for candidate, _ in rated])
            values += [value for _, value in rated]
    if not judged:
        raise InputError(
            "No segment has two rated candidates, so the ratings cannot show which to prefer. "
            "Rate several systems on the same segments."
        )
    objective = ratings_objective(values, name or "rating", higher_is_better)
    settings = settings or TuningSettings()
    tuned = _tune(DevSet.of(entries, judged, settings.checks), objective, settings)
    target = name or "ratings"
    tuned.report.update(metric=target, target=target, references=[], rated_candidates=len(values))
    return tuned


def _is_bleu(metric: Metric) -> bool:
    return isinstance(metric, Bleu)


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


def _tune(dev: DevSet, objective: Objective, settings: TuningSettings) -> Tuned:
    problem, size = objective.problem(dev.matrix), len(dev.judged)
    weights = search_weights(settings, problem)
    report = {
        "weights": weights,
        "method": settings.method,
        "higher_is_better": objective.higher_is_better,
        "segments": size,
        "dev_score": _dev_score(objective, dev.matrix, weights),
        "influence": _influence(dev.matrix, weights),
        "sparse": sorted(dev.whole.sparse),
        "allow_flawed": settings.checks is None,
        "segment_marks": " ".join(entry.mark() for entry in dev.judged.values()),
    }
    folds, picks, reached = None, None, problem.evaluate(weights)
    if settings.folds or (settings.verdict and size >= _ENOUGH_SEGMENTS):
        documents = [entry.origin.document for entry in dev.judged.values()]
        folds = deal_folds(documents, settings.folds or _FOLDS, settings.seed)
        held_out = cross_validate(problem, partial(search_weights, settings.for_folds()), folds)
        report |= _findings(dev, objective, folds, held_out, settings)
        picks = dev.held_out_picks(folds, held_out.weights, weights)
        reached = held_out.score if settings.folds else reached
    if settings.verdict and size < _ENOUGH_SEGMENTS:
        report["verdict"] = (
            f"There is too little data to tell whether the reranker beats the first-best: a "
            f"verdict needs {_ENOUGH_SEGMENTS} segments, and it was tuned on {size}."
        )
    if settings.ablate:
        search = partial(search_weights, settings)
        asked = folds if settings.folds else None
        report["feature_worth"] = feature_worth(problem, search, asked, reached)
    return Tuned(report, picks)


def _findings(
    dev: DevSet,
    objective: Objective,
    folds: Folds,
    held_out: CrossValidated,
    settings: TuningSettings,
) -> dict[str, Any]:
    score = objective.sign * held_out.score
    found = contrasts(objective, list(dev.judged.values()), held_out.rows, folds, settings.seed)
    findings: dict[str, Any] = {
        "cross_validation": {
            "folds": len(held_out.weights),
            "by_document": folds.by_document,
            "score": score,
            "gain": objective.sign * found["first_best"].difference,
            **{name: asdict(contrast) for name, contrast in found.items()},
        }
    }
    if settings.verdict:
        scope = " and choosing among the rated candidates" * dev.has_unjudged_candidates()
        findings["verdict"] = verdict_sentence(objective, score, found, folds, scope)
    return findings


def _dev_score(
    objective: Objective, matrix: FeatureMatrix, weights: Mapping[str, float]
) -> dict[str, float]:
    problem = objective.problem(matrix)
    before, after = float(problem.objective(problem.first_totals())), problem.evaluate(weights)
    return {"before": objective.sign * before, "after": objective.sign * after}


def _influence(matrix: FeatureMatrix, weights: dict[str, float]) -> dict[str, float]:
    """Returns the weights in units of each feature's spread, in which they can be compared."""
    spreads = np.nan_to_num(matrix.standardised()[1], posinf=0)
    return matrix.named(np.array(list(weights.values())) * spreads)
