"""A campaign: what its next round asks for and, at the end, who won and how sure that is."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from statistics import NormalDist, fmean

import numpy as np

from paratune.arrays import Floats, Integers
from paratune.errors import InputError
from paratune.evaluation.compared import Compared
from paratune.evaluation.estimates import TableEstimates
from paratune.evaluation.measures import Measure, ScoreTable, table_measure
from paratune.evaluation.ratings.segment_scores import Matched, SegmentScores
from paratune.evaluation.report.layout import listed
from paratune.evaluation.report.summary import Standing, counted, standings, summary
from paratune.evaluation.scores import RATINGS, SIGNIFICANCE, Comparison, Resampling, Scores
from paratune.evaluation.statistics.adjustment import RatingModel
from paratune.human.planning import Planner, Round
from paratune.warning import ScoreWarning, collect_warnings, warn

_POWER = 0.8  # The judgements that would settle a campaign do so with this chance.


@dataclass
class Progress:
    """What `campaign.json` holds."""

    budget: int
    spent: int  # By the rounds so far.
    judgements: int  # This round's. With none, the campaign is over.
    round: int
    rounds: int
    still_in: list[str]
    dropped: list[str]
    # The rest is known only at the end.
    winner: str | None = None
    certain: bool | None = None  # Whether it is significantly ahead of every other system.
    rivals: list[Comparison] = field(default_factory=list)  # These cannot be told from it.
    needed: int | None = None  # About so many more judgements would settle it.
    summary: list[str] = field(default_factory=list)  # The sentences that the command prints.


class Campaign:
    """Reads the ratings so far, and plans from them.

    Args:
        compared: The test set and each system's output.
        planner: It knows the same systems, in the same order.
        ratings: Those of all earlier rounds, from any tool.
        higher_is_better: Their direction, if the user has stated it.
        subset: The name of the planner's segments.

    Attributes:
        next: The round to hand out.
    """

    def __init__(
        self,
        compared: Compared,
        planner: Planner,
        ratings: SegmentScores | None,
        higher_is_better: bool | None,
        resampling: Resampling,
        subset: str,
    ) -> None:
        self._subset = subset
        self._names, self._planner, self._scores = list(compared.outputs), planner, Scores()
        self._gains = np.full(planner.texts.shape, np.nan)
        self._spent, self._warnings = 0, list[ScoreWarning]()
        if ratings:
            self._read(compared, ratings, higher_is_better, resampling)
        self._standing = next(iter(standings(self._scores).values()), None)
        beaten = [bool(self._standing and self._standing.beats(name)) for name in self._names]
        self.next: Round = planner.plan(self._gains, self._spent, np.array(beaten))
        has_ratings = np.isin(planner.originals, planner.originals[np.isfinite(self._gains).any(1)])
        if not (self.next.cost or has_ratings.all()) and planner.originals.any():
            unrated = [self._names[number] for number in np.flatnonzero(~has_ratings)]
            raise InputError(
                f"--budget {planner.budget}, of which {self._spent:,} are spent, does not pay for "
                f"a first round with {listed(unrated)}. One segment takes up to "
                f"{len(self._names) * planner.overlap} judgements."
            )

    def progress(self) -> Progress:
        coming, standing, budget = self.next, self._standing, self._planner.budget
        still_in = [self._names[number] for number in coming.systems]
        found = Progress(budget, self._spent, coming.cost, coming.number, coming.of, still_in, [])
        if standing and not coming.cost:
            found.winner, found.rivals = standing.best.system, standing.rivals
            found.certain, found.needed = standing.is_certain, self._needed(standing)
            found.still_in = [found.winner, *(gap.system for gap in standing.rivals)]
        elif not coming.cost:  # The systems are all the same, or the ratings contradict each other.
            ranked = next(iter(self._scores.rankings(self._scores.scores).values()), [])
            found.winner, found.certain = ranked[0].system if ranked else self._names[0], False
        warn(*self._warnings * (not coming.cost))  # Early rounds are bound to show little.
        found.dropped = [name for name in self._names if name not in found.still_in]
        found.summary = list(self._round(found) if coming.cost else self._result(found))
        return found

    def _read(
        self, compared: Compared, ratings: SegmentScores, said: bool | None, resampling: Resampling
    ) -> None:
        """The scores are computed as `score` does, so that both commands name the same winner."""
        matched, origins = _matched(ratings, compared.outputs), compared.origins
        direction = ratings.higher_is_better(RATINGS, said)
        table = ScoreTable(matched.values, str(ratings), direction, raters=matched.raters)
        measure = table_measure(RATINGS, table, self._names, len(origins), compared.outputs)
        measure = measure.on(self._planner.disagreement.numbers.tolist(), self._subset)
        if not measure.numbers:
            raise InputError(f"{ratings} rates no segment of this --subset.")
        estimates = TableEstimates(
            [measure], self._names, resampling, [o.document for o in origins]
        )
        gaps = estimates.rank()
        self._scores = Scores(estimates.scores, gaps=gaps, scales={RATINGS: measure.scale})
        self._warnings = estimates.warnings
        self._gains[:, measure.numbers] = self._without_leniency(measure) * (1 if direction else -1)
        # A table that names no raters gives one mean for all of a text's judgements.
        judgements = np.isfinite(self._gains) * self._planner.overlap
        for name, cells in matched.raters.items():
            row = judgements[self._names.index(name)]
            row[:] = [len(raters) or count for raters, count in zip(cells, row, strict=True)]
        self._spent = int(self._planner.cost(judgements).sum())

    def _without_leniency(self, measure: Measure) -> Floats:
        """No system may be dropped for having had a stricter rater."""
        if measure.raters is None or not (cells := measure.uneven_ratings()):
            return measure.each_score()
        rows = np.flatnonzero(measure.present.any(1))
        relative = self._planner.disagreement.relative(rows, measure.numbers)
        leniency = RatingModel(cells, np.zeros(len(cells), int), relative).leniency
        kindness = [
            [fmean(map(leniency.__getitem__, c)) if c else 0 for c in r] for r in measure.raters
        ]
        return np.asarray(measure.each_score() - kindness)

    def _needed(self, standing: Standing) -> int | None:
        """An error shrinks with the root of the segments. The gaps are taken to be as they seem."""
        rivals, quantile = self._distinct_rivals(standing), NormalDist().inv_cdf
        if not rivals:
            return None
        pairs = math.comb(len(rivals) + 1, 2)
        wanted = quantile(1 - SIGNIFICANCE / 2 / pairs) + quantile(_POWER)
        found = [quantile(1 - (gap.uncorrected_p_value or 1) / 2) for gap in rivals]
        if min(found) <= 0:
            return None
        segments = max(
            (gap.segments or 0) * (wanted / z) ** 2 for gap, z in zip(rivals, found, strict=True)
        )
        rated = np.isfinite(self._gains[self._contenders(standing)]).sum(1)
        needed = max(self._planner.overlap * (segments - rated).clip(0).sum(), self._spent / 10, 10)
        return int(float(f"{needed:.2g}"))

    def _distinct_rivals(self, standing: Standing) -> list[Comparison]:
        original = dict(zip(self._names, self._planner.originals, strict=True))
        return [g for g in standing.rivals if original[g.system] != original[g.baseline]]

    def _contenders(self, standing: Standing) -> Integers:
        names = [standing.best.system, *(gap.system for gap in self._distinct_rivals(standing))]
        return np.array([self._names.index(name) for name in names])

    def _round(self, found: Progress) -> Iterator[str]:
        segments = counted(int(self.next.asked.any(0).sum()), "segment")
        name = f"Round {found.round} of {found.rounds}"
        yield (
            f"{name if found.round <= found.rounds else 'An extra round'} asks for "
            f"{counted(found.judgements, 'judgement')} on {segments}."
        )
        yield f"Still in: {listed(found.still_in)}."
        if found.dropped:
            yield f"Dropped: {listed(found.dropped)}."
        yield (
            f"Of the budget of {found.budget:,}, {found.spent:,} are spent, and "
            f"{found.budget - found.spent - found.judgements:,} will be left after this round."
        )
        yield from self._twins()
        yield "Then run this command again, with --ratings for each round and another --out."

    def _result(self, found: Progress) -> Iterator[str]:
        if self._standing or not self._scores.scores:
            yield f"The winner is {found.winner}."
        else:
            yield f"{found.winner} has the best mean rating."
        yield from summary(self._scores)
        yield from self._twins()
        yield f"Nothing is left to rate, with {found.spent:,} of {found.budget:,} judgements spent."
        if not (self._standing and self._distinct_rivals(self._standing)):
            return
        open_texts = self._planner.unrated(self._gains, self._contenders(self._standing))
        possible = self._planner.overlap * int(self._planner.cost(open_texts).sum())
        if found.needed is None:
            yield "The ratings so far do not show how many more judgements would settle it."
        elif found.needed <= possible:
            yield (
                f"About {found.needed:,} more judgements would settle it, if the gaps are as they "
                f"seem. For that, go on with --budget {found.spent + found.needed}."
            )
        else:
            yield (
                f"About {found.needed:,} more judgements would settle it, but this text leaves "
                f"{possible:,} to ask for. Translate more text, or choose by something else, such "
                "as the price."
            )

    def _twins(self) -> Iterator[str]:
        originals = self._planner.originals
        for original in np.flatnonzero(np.bincount(originals) > 1):
            names = [self._names[number] for number in np.flatnonzero(originals == original)]
            yield f"{listed(names)} wrote the same on every line, so they count as one system."


def _matched(ratings: SegmentScores, outputs: Mapping[str, Sequence[str]]) -> Matched:
    """`score` leaves out ratings that do not fit. Here they would be paid for a second time."""
    with collect_warnings(noticed := list[ScoreWarning]()):
        matched = ratings.as_ratings(outputs, {})
    if matched.others:
        raise InputError(
            f"{ratings} rates {listed(matched.others)}, but the systems here are "
            f"{listed(list(outputs))}. Give every system in every round, even a dropped one, and "
            "name each as the table does, with NAME=PATH."
        )
    if changed := [w.system for w in noticed if w.system in matched.values.keys() - matched.picks]:
        raise InputError(
            f"{ratings} rates other texts than those of {changed[0]}. Give the output that was "
            "rated. A changed one can join the campaign under a name of its own."
        )
    return matched
