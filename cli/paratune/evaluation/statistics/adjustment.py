"""Compares systems that were rated on different segments, or by different raters.

A rating is taken as the sum of a system's quality, a segment's ease and a rater's leniency, and
the three are fitted by least squares. This is the analysis of an incomplete block design (Yates,
1936). Its errors come from leaving out each unit (MacKinnon, Nielsen & Webb, 2023).
"""

from collections import Counter
from collections.abc import Mapping, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from paratune.arrays import Booleans, Floats, Integers
from paratune.evaluation.statistics.intervals import Estimates
from paratune.evaluation.statistics.selection import gap_weights, level_weights

_NEGLIGIBLE = 1e-7
_STRONGEST_PRIOR = 100  # In ratings. It holds where the raters seem not to differ at all.


class _Figure(NamedTuple):
    factors: Floats  # What each single rating is multiplied by.
    deviations: Floats  # How far each unit moves the figure. They add up to 0.


class RatingModel:
    """Every figure is a weighted sum of the single ratings, in which ease and leniency cancel.

    Args:
        ratings: For each segment and system, the score of each of its raters.
        units: Each segment's unit, numbered from 0 without gaps.
        relative: If the segments were chosen for disagreement, `Disagreement.relative` of them.
            The figures are then those of the whole test set.

    Attributes:
        groups: Each system's group. Two groups cannot be compared, since they have no segment in
            common, or no rater.
        leniency: What each rater adds to a rating. It says nothing across groups.
    """

    def __init__(
        self,
        ratings: Sequence[Sequence[Mapping[str, float]]],
        units: Integers,
        relative: Floats | None = None,
    ) -> None:
        order = np.argsort(units, kind="stable")
        self._relative = None if relative is None else relative[..., order]
        self._size = size = len(ratings[0])
        given = Counter(rater for systems in ratings for cell in systems for rater in cell)
        # One rating does not tell a rater's leniency from noise, so such raters count as one.
        columns = {rater: size + 1 + n for n, rater in enumerate(r for r in given if given[r] > 1)}
        rows = [
            (units[segment], place, system, columns.get(rater, size), score, 1 / len(cell))
            for place, segment in enumerate(order.tolist())
            for system, cell in enumerate(ratings[segment])
            for rater, score in cell.items()
        ]
        table = np.array(rows).T
        self._unit, self._segment, self._system, self._rater = table[:4].astype(int)
        self._scores, self._weights = table[4:]  # A translation's ratings weigh 1 together.
        self._segment_weights = np.bincount(self._segment, self._weights)
        self._columns = size + 1 + len(columns)

        unknown = self._fit(information := self._information())[:size]
        self.groups: Integers = (abs(unknown[:, None] - unknown) < 1e-6).all(-1).argmax(1)
        if relative is not None:
            self._fit(information + self._prior(information))
        self.leniency = {r: float(self._effects[columns.get(r, size)]) for r in given}
        self._leave_units_out()

    def scores(self) -> Estimates:
        """Returns the mean that each system would have on all the segments of its group."""
        if self._relative is None:
            return self._estimates([self._level(system) for system in range(self._size)])
        # The others' ratings may all be of hard segments, so they follow the most rated system.
        counts, figures = np.bincount(self._system, self._weights).round(6), []
        for system, group in enumerate(self.groups):
            anchor = int((counts * (self.groups == group)).argmax())
            figures.append(self._level(anchor))
            if system != anchor:
                figures[-1] = _Figure(*map(np.add, figures[-1], self._gap(system, anchor)))
        return self._estimates(figures)

    def differences(self, pairs: Sequence[tuple[int, int]]) -> Estimates:
        """Compares two systems on the segments that both have, or else by way of other systems.

        Shared segments come first, since gaps between systems tend to grow on harder segments.
        """
        return self._estimates([self._gap(first, second) for first, second in pairs])

    def _level(self, system: int) -> _Figure:
        shares = self._shares(system)
        # The system's mean is its group's, plus its lead over the systems in that mean.
        lead = np.eye(self._size)[system] - np.bincount(self._system, shares, self._size)
        factors = self._unbiased(np.zeros_like(shares), lead)
        value = (shares + factors) @ self._scores
        as_its_own = self._scores - self._effects[self._system] + self._effects[system]
        change = self._by_unit(shares * (as_its_own - value))
        change /= (1 - self._by_unit(shares)).clip(_NEGLIGIBLE)
        change += self._by_unit(factors * self._residuals)
        return self._figure(shares + factors, change * (1 - self._unit_weights(shares + factors)))

    def _gap(self, first: int, second: int) -> _Figure:
        lead = np.eye(self._size)[first] - np.eye(self._size)[second]
        signs = lead[self._system] * self._weights
        shared = np.bincount(self._segment, abs(signs)) > 1.5
        weights, scale = shared.astype(float), 1.0
        if self._relative is not None and shared.any():
            own = signs * (self._scores - self._effects[self._rater])
            gaps = np.asarray(np.bincount(self._segment, own), float)
            weights[shared] = gap_weights(self._disagreement(self._relative, shared), gaps[shared])
            scale = weights[shared].mean()
        factors = signs * weights[self._segment] / max(shared.sum(), 1)
        factors = self._unbiased(factors, scale * lead)
        expected = self._unit_weights(factors) * (self._qualities_without @ (scale * lead))
        return self._figure(factors, self._by_unit(factors * self._residuals) + expected)

    def _shares(self, system: int) -> Floats:
        """Returns each rating's part in the mean from which this system's is found."""
        if self._relative is None:
            shares = self._weights * (self.groups[self._system] == self.groups[system])
            shares /= np.bincount(self._segment, shares).clip(_NEGLIGIBLE)[self._segment]
            return np.asarray(shares / shares.sum())
        shares = self._weights * (self._system == system)
        weights = (own := np.bincount(self._segment, shares) > 0).astype(float)
        weights[own] = level_weights(self._disagreement(self._relative, own))
        return np.asarray(shares * weights[self._segment] / weights.sum())

    def _disagreement(self, relative: Floats, segments: Booleans) -> Floats:
        """Mixes the disagreement of each round's systems, since any round could draw a segment."""
        rated = np.zeros((self._size, len(segments)))
        rated[self._system, self._segment] = segments[self._segment]
        pairs = (rated / (rated.sum(0) ** 2 - rated.sum(0)).clip(1)) @ rated.T
        np.fill_diagonal(pairs, _NEGLIGIBLE)  # A system that was rated alone gets even weights.
        return np.tensordot(pairs / pairs.sum(), relative)[segments]

    def _figure(self, factors: Floats, parts: Floats) -> _Figure:
        return _Figure(factors, parts - self._unit_weights(factors) * parts.sum())

    def _estimates(self, figures: Sequence[_Figure]) -> Estimates:
        factors, deviations = map(np.array, zip(*figures, strict=True))
        weights = np.array([self._unit_weights(each) for each in factors])
        return Estimates.of(np.round(factors @ self._scores, 10), deviations, weights)

    def _unbiased(self, factors: Floats, lead: Floats) -> Floats:
        """Corrects the factors, so that they measure this mix of the systems and no leniency."""
        missing = np.pad(lead, (0, self._columns - self._size)) - self._totals(factors)
        correction = self._within(self._predicted(self._inverse @ missing))
        return np.asarray(factors + self._weights * correction)

    def _fit(self, information: Floats) -> Floats:
        """Solves the normal equations, and returns the directions that they leave open."""
        values, vectors = np.linalg.eigh(information)
        known = values > _NEGLIGIBLE
        self._inverse = (vectors[:, known] / values[known]) @ vectors[:, known].T
        self._effects = self._inverse @ self._totals(self._weights * self._within(self._scores))
        return np.asarray(vectors[:, ~known])

    def _prior(self, information: Floats) -> Floats:
        """Draws the leniencies towards 0, as far as they look like noise (Henderson, 1953).

        A campaign may have only a few ratings of each rater, too few to take at face value.
        """
        size, leniency = self._size, self._effects[self._size :]
        shared, systems = information[size:, :size], information[:size, :size]
        raters = information[size:, size:] - shared @ np.linalg.pinv(systems, 1e-9) @ shared.T
        fitted, of_raters = (np.linalg.matrix_rank(m, _NEGLIGIBLE) for m in (information, raters))
        if not of_raters or (free := len(self._scores) - len(self._segment_weights) - fitted) < 1:
            return np.zeros_like(information)
        residuals = self._within(self._scores - self._predicted(self._effects))
        noise = self._weights @ residuals**2 / free
        spread = (leniency @ raters @ leniency - of_raters * noise) / raters.trace()
        strength = noise / max(spread, noise / _STRONGEST_PRIOR, _NEGLIGIBLE)
        return np.diag(strength * (np.arange(self._columns) >= size))

    def _information(self) -> Floats:
        """The normal equations of the systems and raters, with the segments eliminated."""
        rows, ones = np.arange(len(self._scores)), np.ones(2 * len(self._scores))
        places = np.tile(rows, 2), np.concatenate([self._system, self._rater])
        design = csr_array((ones, places), (len(rows), self._columns))
        sums = csr_array((self._weights, (self._segment, rows))) @ design
        whole = design.T @ (design * self._weights[:, None])
        return np.asarray((whole - sums.T @ (sums / self._segment_weights[:, None])).toarray())

    def _leave_units_out(self) -> None:
        """Finds the systems' qualities without each unit, and what that fit misses in the unit."""
        self._residuals = self._within(self._scores - self._predicted(self._effects))
        qualities = []
        for start, end in pairwise(np.searchsorted(self._unit, range(self._unit[-1] + 2))):
            own, weights = slice(start, end), self._weights[start:end, None]
            used = np.union1d(self._system[own], self._rater[own])
            design = 1.0 * (self._system[own, None] == used) + (self._rater[own, None] == used)
            _, firsts, segments = np.unique(self._segment[own], True, True)
            means = np.add.reduceat(design * weights, firsts) / np.add.reduceat(weights, firsts)
            design -= means[segments]
            # Woodbury's identity. The margin keeps it solvable if a rater has no other unit.
            leverage = (design * weights).T @ design @ self._inverse[np.ix_(used, used)]
            pull = (design * weights).T @ self._residuals[own]
            pull = np.linalg.solve((1 + _NEGLIGIBLE) * np.eye(len(used)) - leverage, pull)
            change = self._inverse[:, used] @ pull
            self._residuals[own] += design @ change[used]
            qualities.append((self._effects - change)[: self._size])
        self._qualities_without = np.array(qualities)

    def _unit_weights(self, factors: Floats) -> Floats:
        variances = self._by_unit(factors**2 / self._weights)
        return np.asarray(variances / variances.sum())

    def _predicted(self, effects: Floats) -> Floats:
        return np.asarray(effects[self._system] + effects[self._rater])

    def _within(self, values: Floats) -> Floats:
        """Subtracts each segment's mean."""
        means = np.bincount(self._segment, self._weights * values) / self._segment_weights
        return np.asarray(values - means[self._segment])

    def _totals(self, values: Floats) -> Floats:
        """Sums the values of each system, and then of each rater."""
        by_system = np.bincount(self._system, values, self._columns)
        return np.asarray(by_system + np.bincount(self._rater, values, self._columns), float)

    def _by_unit(self, values: Floats) -> Floats:
        return np.asarray(np.bincount(self._unit, values), float)
