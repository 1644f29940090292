"""Plans a campaign's next round from the ratings so far, by successive halving.

With k systems there are ceil(log2 k) rounds of equal cost (Karnin, Koren & Somekh, 2013). Each
rates the remaining systems on the same new segments, and then the worse half is dropped. Nothing
is remembered between rounds: what has been spent says which round is next.
"""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from paratune.arrays import Booleans, Floats, Integers
from paratune.evaluation.statistics.selection import Disagreement

_FEWEST_SEGMENTS = 5  # A small budget gets fewer rounds, so that none has fewer than this.
_NOT_WORTH_A_ROUND = 0.02  # Raters are not called back for less than this share of the budget.
_AFTER_THE_FINAL = 1.5  # By then, two systems have so many times the ratings of any other.
_MANY_SHARED = 0.25  # A share of the texts on which a system has to catch up.


class Round(NamedTuple):
    number: int  # From 1. A round after the final is beyond `of`.
    of: int
    systems: Integers  # Those that are still in.
    asked: Booleans  # (systems, segments). It is all False once the campaign is over.
    cost: int  # In judgements. A text that several systems wrote counts once.


@dataclass(frozen=True)
class Planner:
    """Chooses systems and segments.

    Args:
        disagreement: How far the outputs differ. Only its `numbers` are rated.
        domains: The number of each segment's domain.
        budget: The judgements of all rounds together.
        overlap: So many raters judge each text.
    """

    disagreement: Disagreement
    domains: Integers
    budget: int
    overlap: int = 1
    seed: int = 1

    @cached_property
    def texts(self) -> Integers:
        """Names each text by the first system that wrote it, as (systems, segments)."""
        return np.asarray((self.disagreement.distances == 0).argmax(0))

    @cached_property
    def originals(self) -> Integers:
        """For each system, the first one whose whole output is the same."""
        distances = self.disagreement.distances[..., self.disagreement.numbers]
        return np.asarray((distances == 0).all(2).argmax(0))

    @cached_property
    def sizes(self) -> list[int]:
        """The number of different systems in each round."""
        count = len(set(self.originals))
        affordable = self.budget // (_FEWEST_SEGMENTS * count * self.overlap)
        rounds = max(min(math.ceil(math.log2(count)), affordable), 1)
        return [math.ceil(count / 2**done) for done in range(rounds)]

    def cost(self, judgements: Integers | Booleans) -> Integers:
        """Adds up each segment's judgements, given by system. A shared text counts once."""
        return np.asarray(self._by_text(judgements).sum(0))

    def plan(self, ratings: Floats, spent: int, beaten: Booleans | None = None) -> Round:
        """Returns the next round.

        Args:
            ratings: As (systems, segments). Higher is better, and NaN is unrated.
            spent: The judgements that those ratings took.
            beaten: The systems that are significantly behind the leader. What is left of the
                budget after the final goes to the others, since only that can settle the result.
        """
        rated, rounds = np.isfinite(ratings), len(self.sizes)
        done = min(round(spent * rounds / self.budget), rounds - 1)  # Half a round counts as one.
        systems, number = self.best(ratings, self.sizes[done]), done + 1
        if beaten is not None and len(set(self.originals[~beaten])) > 1:
            counts = np.sort(rated.sum(1)[np.unique(self.originals)])[::-1]
            had_final = len(counts) > 2 and counts[1] > _AFTER_THE_FINAL * counts[2]
            if had_final or not self.unrated(ratings, systems).any():
                systems, number = np.flatnonzero(~beaten), rounds + 1

        wanted = self.unrated(ratings, systems)
        costs = self.overlap * self.cost(wanted)
        order = self._order(systems, rated[systems].sum(0) > 0, costs > 0, spent)
        allowed = self.budget * (done + 1) // rounds - spent
        is_used_up = self.budget - spent < max(_NOT_WORTH_A_ROUND * self.budget, costs.max())
        if is_used_up or self.sizes[0] == 1:
            allowed = 0
        chosen = order[costs[order].cumsum() <= allowed]
        asked = wanted & np.isin(np.arange(len(costs)), chosen)
        return Round(number, rounds, systems, asked, int(costs[chosen].sum()))

    def unrated(self, ratings: Floats, systems: Integers) -> Booleans:
        """Marks these systems' texts that can be asked for, which nobody has rated under any name.

        A system that comes back may share many texts with dropped ones. The rest of its texts on
        their segments would be no fair sample of it, so then only new segments are left.
        """
        rated, wanted = np.isfinite(ratings), np.zeros(ratings.shape, bool)
        wanted[np.ix_(systems, self.disagreement.numbers)] = True
        known, missing = self._known(rated), wanted & ~rated & rated.any(0)
        shared = missing & known & ~self._known(rated & wanted)
        if (shared.sum(1) > _MANY_SHARED * missing.sum(1)).any():
            wanted &= ~rated.any(0)
        return np.asarray(wanted & ~known)

    def best(self, ratings: Floats, count: int) -> Integers:
        """Returns the `count` systems that the fewest others are ahead of, and those that tie.

        Two systems are compared only on the segments that both have, so a dropped one stays
        behind those that it lost to. One that was hardly rated is behind none, and gets its turn.
        """
        rated = np.isfinite(ratings).astype(float)
        sums = np.nan_to_num(ratings) @ rated.T
        first_round = self.budget / len(self.sizes) / (self.sizes[0] * self.overlap)
        enough = min(first_round / 2, _FEWEST_SEGMENTS)
        is_ahead = (sums - sums.T > 1e-9) & (rated @ rated.T >= enough)
        distinct = np.unique(self.originals)
        behind = is_ahead[distinct].sum(0)
        return np.flatnonzero(behind[self.originals] <= np.sort(behind[distinct])[count - 1])

    def _known(self, rated: Booleans) -> Booleans:
        return np.take_along_axis(self._by_text(rated) > 0, self.texts, 0)

    def _by_text(self, judgements: Integers | Booleans) -> Integers:
        found = np.zeros_like(self.texts)
        systems, segments = np.nonzero(judgements)
        np.maximum.at(found, (self.texts[systems, segments], segments), judgements[judgements > 0])
        return found

    def _order(self, systems: Integers, begun: Booleans, open_: Booleans, spent: int) -> Integers:
        """Draws segments in proportion to the disagreement, with each domain in its share.

        Every domain is in the first few. Segments that some of the systems have come before the
        new ones, since there a comparison costs least.
        """
        weights = self.disagreement.among(systems)
        draws = np.random.default_rng([self.seed, spent]).exponential(size=len(weights)) / weights
        turns = np.zeros(len(weights))
        for domain in np.unique(self.domains[open_]):
            for part in (begun, ~begun):
                own = np.flatnonzero(open_ & part & (self.domains == domain))
                turns[own[draws[own].argsort()]] = np.arange(len(own)) / weights[own].sum()
        order = np.lexsort((draws, turns, ~begun))
        return np.asarray(order[open_[order]])
