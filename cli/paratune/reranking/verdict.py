"""Tests tuned weights on segments that they have not seen, and decides what tuning stores."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, dataclass
from typing import Any, Literal, NamedTuple, Self

import numpy as np

from paratune import progress
from paratune.arrays import Booleans, Floats, Integers
from paratune.corpus.nbest.candidates import Entry
from paratune.errors import InputError
from paratune.evaluation.statistics.intervals import ENOUGH_DOCUMENTS, difference
from paratune.reranking.objective import Objective
from paratune.reranking.search.matrix import FeatureMatrix, Problem

Stored = Literal["weights", "first_best", "best_system"]
WeightSearch = Callable[[Problem], dict[str, float]]
FIRST_BEST = "the first-best"
_BEATS, _IS_WORSE = "beats", "is worse than"
_ROUNDING = 1e-9
ENOUGH_SEGMENTS = 30  # With fewer, a standard error cannot be trusted.
_PRIOR_SEGMENTS = 10  # Each system starts as average on so many, lest it win on a few by luck.


class Folds(NamedTuple):
    numbers: Integers  # The fold of each segment.
    groups: Integers  # The document of each segment, or else a number of its own.
    by_document: bool

    def each(self) -> list[Booleans]:
        return [self.numbers == fold for fold in range(self.numbers.max() + 1)]


class CrossValidated(NamedTuple):
    weights: list[dict[str, float]]  # For each fold, the weights that the other folds gave.
    rows: Integers  # For each segment, the row of the candidate that those weights pick.
    score: float


def deal_folds(documents: Sequence[str | None], count: int, seed: int) -> Folds:
    """Keeps documents whole, since their segments are alike, unless they are few or one is most."""
    if len(documents) < count:
        raise InputError(f"--folds {count} needs as many segments, and has {len(documents)}.")
    sizes = Counter(documents)
    is_enough = None not in sizes and len(sizes) >= max(count, ENOUGH_DOCUMENTS)
    by_document = is_enough and max(sizes.values()) <= len(documents) / 2
    groups = np.arange(len(documents))
    if by_document:
        groups = np.unique(np.array(documents), return_inverse=True)[1]
    dealt = np.random.default_rng(seed).permutation(groups.max() + 1) % count
    return Folds(dealt[groups], groups, by_document)


def cross_validate(problem: Problem, search: WeightSearch, folds: Folds) -> CrossValidated:
    """Reranks each fold with weights that were tuned on the others."""
    rows, found, each = np.zeros_like(folds.numbers), [], folds.each()
    for inside in progress.track(each, "fold", len(each)):
        found.append(search(problem.counted((~inside).astype(np.int64))))
        rows[inside] = problem.matrix.choose(found[-1])[inside]
    return CrossValidated(found, rows, float(problem.objective(problem.statistics[rows].sum(0))))


def feature_worth(
    problem: Problem, search: WeightSearch, folds: Folds | None, with_all: float
) -> dict[str, float]:
    """Returns how far the score falls when the weights are tuned without each feature."""
    found, names = {}, problem.matrix.names
    for name in progress.track(names, "leaving out feature", len(names)):
        part = problem.without(name)
        score = cross_validate(part, search, folds).score if folds else part.evaluate(search(part))
        found[name] = with_all - score
    return found


def by_rank(ranking: Sequence[str]) -> dict[str, float]:
    """Weighs the systems so that the next one serves where the best is empty or flawed."""
    return {system: 1 / place for place, system in enumerate(ranking, 1)}


def preferred_rows(
    matrix: FeatureMatrix, entries: Sequence[Entry], weights: Mapping[str, float]
) -> Integers:
    """Picks by the weights of the candidates' systems alone. With none, it picks the first-best."""
    scores = [weights.get(c.system or "", 0.0) for entry in entries for c in entry.candidates]
    return matrix.best_rows(np.array(scores))


@dataclass(frozen=True)
class Systems:
    """Who wrote each candidate of a problem."""

    entries: Sequence[Entry]
    problem: Problem
    names: list[str]
    rows: Integers  # (segments, systems): each system's first candidate, or -1 if it has none.

    @classmethod
    def of(cls, entries: Sequence[Entry], problem: Problem) -> Self | None:
        """Returns None unless the entries are a pool of several systems."""
        authors = [candidate.system for entry in entries for candidate in entry.candidates]
        columns = {name: n for n, name in enumerate(filter(None, dict.fromkeys(authors)))}
        if len(columns) < 2:
            return None
        rows, segments = np.full((len(entries), len(columns)), -1), problem.matrix.segments()
        for row, author in reversed(list(enumerate(authors))):
            if author:
                rows[segments[row], columns[author]] = row
        return cls(entries, problem, list(columns), rows)

    def ranking(self, segments: Booleans | None = None) -> list[str]:
        """Names the systems from the best down, by these segments or else by all.

        Two systems are compared only where both were judged, so that easy segments help neither.
        Least squares then gives each the strength that fits those differences best.
        """
        rows = self.rows if segments is None else self.rows[segments]
        judged = (rows >= 0).astype(float)
        own = self.problem.statistics[rows] * judged[..., None]
        scores = self.problem.objective(np.tensordot(judged, own, (0, 0)))  # (against, system)
        shared = judged.T @ (judged / judged.sum(1, keepdims=True).clip(1))
        leads = (shared * (scores - scores.T)).sum(0)
        links = np.diag(shared.sum(0) + _PRIOR_SEGMENTS) - shared
        strengths = np.linalg.solve(links, leads).round(9)
        return [self.names[n] for n in np.argsort(-strengths, kind="stable")]

    def rows_of(self, name: str) -> Integers:
        return self.rows[:, self.names.index(name)]


@dataclass(frozen=True)
class Gain:
    """A difference in the metric's own units and direction."""

    difference: float
    standard_error: float
    interval: tuple[float, float]  # It holds the true difference with 95% confidence.


@dataclass(frozen=True)
class Lead(Gain):
    """Held-out picks against one baseline, on the segments in which both were judged."""

    baseline: str
    baseline_score: float
    segments: int
    wording: Gain | None  # The gain without the metric's reward for length, if it has one.

    def gains(self) -> list[Gain]:
        return [self, self.wording] if self.wording else [self]


class Verdict:
    """Judges the held-out picks in `rows`.

    The baseline is a pool's best system, unless the first-best beats it. The weights win if their
    gain on it exceeds its standard error, and they are not worse than the first-best. They must
    also be ahead of the baseline as it would be stored: chosen on all folds, and avoiding flaws.
    """

    def __init__(
        self,
        objective: Objective,
        problem: Problem,
        systems: Systems | None,
        folds: Folds,
        rows: Integers,
    ) -> None:
        self._objective, self._folds = objective, folds
        self._score = float(objective.score(objective.statistics[rows].sum(0)))
        firsts, instead = problem.matrix.offsets[:-1], problem.matrix.choose({})
        self._leads = {"first_best": self._lead(rows, firsts, FIRST_BEST)}
        self._names = {"first_best": FIRST_BEST}
        self.winner: Stored = "first_best"
        if systems:
            ranking, each = systems.ranking(), folds.each()
            best, by_fold = ranking[0], [systems.ranking(~inside)[0] for inside in each]
            best_rows = np.select(each, list(map(systems.rows_of, by_fold)))
            self._leads["best_system"] = self._lead(rows, best_rows, best)
            self._names["best_system"] = f"the best single system, {best}"
            if others := dict.fromkeys(name for name in by_fold if name != best):
                self._names["best_system"] += f" or in some folds {' or '.join(others)}"
                self._leads["best_overall"] = self._lead(rows, systems.rows_of(best), best)
                self._names["best_overall"] = f"{best} alone"
            if self._outcome(self._lead(firsts, best_rows, best)) != _BEATS:
                self.winner = "best_system"
                instead = preferred_rows(problem.matrix, systems.entries, by_rank(ranking))
                instead[systems.rows_of(best) < 0] = -1
        own, other = (problem.statistics[r[instead >= 0]].sum(0) for r in (rows, instead))
        is_ahead = problem.objective(own) > problem.objective(other) + _ROUNDING
        gains = self._exceeds_its_error(self._leads[self.winner])
        self._is_overtaken = gains and not is_ahead
        if gains and is_ahead and self._outcome(self._leads["first_best"]) != _IS_WORSE:
            self.winner = "weights"

    def figures(self) -> dict[str, Any]:
        """Returns what weights.json holds under `cross_validation`."""
        first = self._leads["first_best"]
        return {
            "folds": len(self._folds.each()),
            "by_document": self._folds.by_document,
            "score": self._score,
            **({"gain": self._objective.sign * first.difference} if first else {}),
            **{kind: asdict(lead) for kind, lead in self._leads.items() if lead},
        }

    def sentence(self, among_rated: bool) -> str:
        objective = self._objective
        clauses = [self._clause(lead, self._names[kind]) for kind, lead in self._leads.items()]
        return (
            f"Cross-validated by {'document' if self._folds.by_document else 'segment'}"
            f"{' and choosing among the rated candidates' * among_rated}, the reranker's "
            f"{objective.title} is {self._score:.{objective.decimals}f}"
            f"{'' if objective.higher_is_better else ' (lower is better)'}: "
            f"it {', and it '.join(clauses)}."
            + " But it is not ahead of the baseline once that avoids flaws too."
            * self._is_overtaken
        )

    def _lead(self, rows: Integers, baseline: Integers, name: str) -> Lead | None:
        """Returns None if the two share too few segments, or hardly more than one document."""
        objective, shared = self._objective, baseline >= 0
        rows, baseline, groups = rows[shared], baseline[shared], self._folds.groups[shared]
        if len(groups) < ENOUGH_SEGMENTS:
            return None

        own, other = objective.statistics[rows], objective.statistics[baseline]

        def gain(score: Callable[[Floats], Floats]) -> Gain | None:
            found = difference(score, own, other, groups)
            return found.interval and Gain(found.value, found.error, found.interval)

        if (whole := gain(objective.score)) is None:
            return None
        return Lead(
            **asdict(whole),
            baseline=name,
            baseline_score=float(objective.score(other.sum(0))),
            segments=len(groups),
            wording=None if objective.wording is None else gain(objective.wording),
        )

    def _exceeds_its_error(self, lead: Lead | None) -> bool:
        return lead is not None and all(
            self._objective.sign * gain.difference > gain.standard_error + _ROUNDING
            for gain in lead.gains()
        )

    def _outcome(self, lead: Lead | None) -> str:
        sign = self._objective.sign
        if lead is None:
            return "has too few judged segments in common with"
        if all(sign * end < -_ROUNDING for end in lead.interval):
            return _IS_WORSE
        if all(sign * end > _ROUNDING for gain in lead.gains() for end in gain.interval):
            return _BEATS
        is_ahead = all(sign * gain.difference > _ROUNDING for gain in lead.gains())
        return "does not clearly beat" if is_ahead else "does not beat"

    def _clause(self, lead: Lead | None, baseline: str) -> str:
        outcome, decimals = self._outcome(lead), self._objective.decimals
        if lead is None:
            return f"{outcome} {baseline}"

        def shown(gain: Gain) -> str:
            numbers = (f"{n:+z.{decimals}f}" for n in (gain.difference, *gain.interval))
            return "{}, 95% interval {} to {}".format(*numbers)

        figures = shown(lead)
        wording = lead.wording
        if wording and lead.difference > max(wording.difference, 0) and outcome != _BEATS:
            cause = "that is all length, and " * (wording.difference <= _ROUNDING)
            figures += f"; {cause}the wording alone makes {shown(wording)}"
        return f"{outcome} {baseline} ({figures})"
