"""Compares the quality and cost of a pool's engines, alone and in sets, and chooses a set."""

from collections.abc import Collection, Mapping
from dataclasses import asdict, dataclass, replace
from functools import cache
from typing import Any

import numpy as np

from paratune import progress
from paratune.arrays import Booleans, Integers
from paratune.errors import InputError
from paratune.evaluation.statistics.intervals import difference
from paratune.reranking.dev_set import DevSet
from paratune.reranking.objective import Objective
from paratune.reranking.prices import COST_UNIT, Costs
from paratune.reranking.settings import TuningSettings
from paratune.reranking.verdict import ENOUGH_SEGMENTS, cross_validate

Names = frozenset[str]
_WIDTH = 4  # Of each size, at most so many sets are grown further.


@dataclass(frozen=True)
class EngineSet:
    engines: list[str]
    cost: float
    score: float  # It is cross-validated, and in the objective's own units.
    interval: tuple[float, float] | None  # Of its difference from the best set.
    frontier: bool  # No other set is both as cheap and better.


class EngineSets:
    """The sets that are worth showing: each engine alone, the best for each cost, and all engines.

    Trying every set would take too long, so sets grow by one engine at a time. Those that grow are
    the ones that no other of their size beats at the same cost or less.
    """

    def __init__(
        self, dev: DevSet, objective: Objective, settings: TuningSettings, costs: Costs
    ) -> None:
        authors = (c.system for entry in dev.judged.values() for c in entry.candidates)
        self.engines = engines = sorted(filter(None, set(authors)))
        if len(engines) < 2 or len(dev.judged) < ENOUGH_SEGMENTS:
            raise InputError(
                f"Prices compare a pool's engines, which needs two of them and {ENOUGH_SEGMENTS} "
                f"judged segments. There are {len(engines)} and {len(dev.judged)}."
            )
        if unpriced := [name for name in engines if name not in costs.engines]:
            raise InputError(
                f"There is no price for {', '.join(unpriced)}. Give each engine one, with 0 for "
                "an engine that is free."
            )
        self._dev, self._objective, self._settings = dev.only_judged(), objective, settings
        self._folds, self._costs, self._all = dev.folds(settings), costs, frozenset(engines)
        self._rows = cache(self._held_out)
        self._scores = {self._all: self._score(self._rows(self._all))}
        level = [frozenset([name]) for name in engines]
        while level:
            judged = [n for n in level if (self._rows(n) >= 0).sum() >= ENOUGH_SEGMENTS]
            self._scores |= {names: self._score(self._rows(names)) for names in judged}
            progress.report("comparing sets of engines", len(self._scores))
            grown = (n | {other} for n in self._frontier(judged)[-_WIDTH:] for other in engines)
            level = [names for names in dict.fromkeys(grown) if names not in self._scores]
            level = [names for names in level if len(names) > 1]
        frontier = self._frontier(self._scores)
        self.sets = [
            EngineSet(
                [name for name in engines if name in names],
                costs.of_set(names),
                self._scores[names],
                self._interval(names, frontier[-1]),
                names in frontier,
            )
            for names in sorted(self._scores, key=self._cheapest_first)
            if names in frontier or len(names) in (1, len(engines))
        ]
        self._best = [each for each in self.sets if each.frontier][-1]

    def within_margin(self) -> EngineSet | None:
        """Returns the cheapest set that is at most the margin behind the best, if there is one."""
        if self._costs.margin is None:
            return None
        chosen = self._choice(self._scores)
        return next(each for each in self.sets if set(each.engines) == chosen)

    def figures(self, kept: Collection[str]) -> dict[str, Any]:
        """Returns what weights.json holds under `costs`."""
        sets = [asdict(each) | {"kept": set(each.engines) == set(kept)} for each in self.sets]
        shown = {"title": self._objective.title, "decimals": self._objective.decimals}
        return {"unit": COST_UNIT, "margin": self._costs.margin, **shown, "sets": sets}

    def sentence(self, kept: EngineSet) -> str:
        names, best, decimals = " + ".join(kept.engines), self._best, self._objective.decimals
        words = (
            f"Within the margin, the cheapest choice is {names}, at {kept.cost:,.2f} {COST_UNIT}"
        )
        if kept is best:
            words += ". It also scores best"
        else:
            behind = self._objective.sign * (best.score - kept.score)
            words += (
                f". It is {behind:.{decimals}f} behind {' + '.join(best.engines)}, "
                f"which costs {best.cost:,.2f}"
            )
            if kept.interval:
                worst = max(-self._objective.sign * end for end in kept.interval)
                words += f", and could be as much as {worst:.{decimals}f} behind"
        return (
            f"{words}. Being chosen among {len(self._scores)} sets may flatter it: with the set "
            f"chosen anew in each fold, the score is {self._score_of_choosing():.{decimals}f}."
        )

    def _choice(self, scores: Mapping[Names, float]) -> Names:
        """Returns the cheapest set within the margin, and of equally cheap ones the best."""
        gains = {names: self._objective.sign * score for names, score in scores.items()}
        least = max(gains.values()) - (self._costs.margin or 0) - 1e-9
        near = (names for names in sorted(scores, key=len) if gains[names] >= least)
        return min(near, key=lambda names: (self._costs.of_set(names), -round(gains[names], 9)))

    def _score_of_choosing(self) -> float:
        """Scores each fold with the set that the other folds would choose."""

        def rows_for(fold: Booleans) -> Integers:
            elsewhere = {n: self._score(np.where(fold, -1, self._rows(n))) for n in self._scores}
            return self._rows(self._choice(elsewhere))

        folds = self._folds.each()
        return self._score(np.select(folds, list(map(rows_for, folds))))

    def _held_out(self, names: Names) -> Integers:
        """Returns the row of each segment's cross-validated pick, or -1 if none is judged."""
        whole, objective = self._dev, self._objective
        dev, rows = whole.without(self._all - names, self._settings.voting)
        segments, picks = list(dev.judged), dev.matrix.offsets[:-1]
        if len(names) > 1:
            problem = replace(objective, statistics=objective.statistics[rows]).problem(dev.matrix)
            folds = self._folds._replace(numbers=self._folds.numbers[segments])
            picks = cross_validate(problem, self._settings.for_folds().search, folds).rows
        found = np.full(len(whole.judged), -1)
        found[segments] = rows[picks]
        # A line that the set left empty counts as the worst translation that there is of it.
        is_empty = [all(c.system not in names for c in e.candidates) for e in whole.entries]
        any_row = replace(whole.matrix, avoided=None)
        return np.where(
            is_empty, any_row.best_rows(-objective.problem(any_row).advantages()), found
        )

    def _score(self, own: Integers) -> float:
        """A set may be judged on fewer segments, so it is measured against all engines on those."""
        whole = self._rows(self._all)
        shared = (own >= 0) & (whole >= 0)
        picks = whole[whole >= 0], own[shared], whole[shared]
        totals = np.stack([self._objective.statistics[rows].sum(0) for rows in picks])
        overall, found, against = self._objective.score(totals).tolist()
        return float(overall + (found - against))

    def _interval(self, names: Names, best: Names) -> tuple[float, float] | None:
        own, other = self._rows(names), self._rows(best)
        shared, statistics = (own >= 0) & (other >= 0), self._objective.statistics
        if shared.sum() < ENOUGH_SEGMENTS:
            return None
        pair = statistics[own[shared]], statistics[other[shared]]
        return difference(self._objective.score, *pair, self._folds.groups[shared]).interval

    def _cheapest_first(self, names: Names) -> tuple[float, float, int]:
        gain = round(self._objective.sign * self._scores[names], 9)
        return self._costs.of_set(names), -gain, len(names)

    def _frontier(self, among: Collection[Names]) -> list[Names]:
        """Returns the sets that beat every cheaper one, from the cheapest to the best."""
        found: list[Names] = []
        for names in sorted(among, key=self._cheapest_first):
            lead = self._scores[names] - self._scores[found[-1]] if found else None
            if lead is None or self._objective.sign * lead > 1e-9:
                found.append(names)
        return found
