"""Scores texts that are in memory, by metrics, by other tools' scores and by people's ratings."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from paratune.arrays import Floats, Integers
from paratune.errors import InputError, unknown_name
from paratune.evaluation import agreement, cautions
from paratune.evaluation.compared import Compared
from paratune.evaluation.estimates import Resampler
from paratune.evaluation.measures import Measure, MetricRuns, SystemValues, table_measure
from paratune.evaluation.scores import RATINGS, Comparison, Scores
from paratune.evaluation.statistics.resampling import Resampling
from paratune.metrics.metric import Metric
from paratune.metrics.table import require_texts
from paratune.warning import ScoreWarning, collect_warnings, warn

_ENOUGH_DOCUMENTS = 10  # With fewer, a test by document can hardly find any difference.


@dataclass
class Evaluator:
    """Making one checks all that can be checked before the metrics run."""

    compared: Compared
    metrics: Sequence[Metric]
    resampling: Resampling
    baseline: str | None = None
    tables: Mapping[str, SystemValues] = field(default_factory=dict)  # The ratings are among them.
    lower_is_better: Collection[str] = ()  # This names some of the tables.
    documents: Sequence[str] | None = None  # By default the texts' own are taken.
    rated_documents: Sequence[str | None] = ()  # The ratings may name their lines' documents.
    files: Mapping[str, str] = field(default_factory=dict)  # Each table's file name.
    picks: Collection[str] = ()  # These outputs were picked from among other systems' outputs.
    against_best: bool = False
    rated_only: bool = False
    noticed: list[ScoreWarning] = field(
        default_factory=list
    )  # The inputs' and the metrics' warnings.

    def __post_init__(self) -> None:
        compared, self._systems = self.compared, list(self.compared.outputs)
        if self.baseline is not None and self.baseline not in self._systems:
            raise InputError(f"--baseline: {unknown_name('system', self.baseline, self._systems)}")
        for metric in self.metrics:
            require_texts(metric, compared.sources is not None, bool(compared.references))
        self._tables = {
            name: table_measure(
                name, values, compared, self.files.get(name, name), name not in self.lower_is_better
            )
            for name, values in self.tables.items()
        }
        numbers = list(range(len(compared.origins)))
        if self.rated_only:
            numbers = self._rated_for_all()
            self._tables = {name: table.on(numbers) for name, table in self._tables.items()}
        self._estimator = Resampler(self._systems, self.resampling, self._document_numbers())
        self.runs = MetricRuns(compared, self.metrics, numbers)

    def measures(self, statistics: Sequence[Floats] | None = None) -> list[Measure]:
        """Runs the metrics, unless shards have already computed their `statistics`."""
        if statistics is None:
            with collect_warnings(self.noticed):
                statistics = self.runs.statistics(self.runs.numbers)
        found = [*self.runs.measures(statistics), *self._tables.values()]
        return sorted(found, key=lambda measure: measure.column.metric != RATINGS)

    def scores(self, measures: Sequence[Measure]) -> Scores:
        parts = [part for each in measures for part in each.with_subsets(self.compared.origins)]
        found = Scores(
            [score for part in parts for score in self._estimator.scores(part)],
            scales={each.column.metric: each.scale for each in measures},
            resampled_by="segment" if self._estimator.documents is None else "document",
            rated_only=self.rated_only,
        )
        baseline = self._best_system(found) if self.against_best else self.baseline
        if baseline is not None:
            for part in parts:
                found.comparisons += self._estimator.comparisons(part, baseline)
        found.leads = list(self._leads(found, parts))
        if ratings := self._tables.get(RATINGS):
            self._add_agreement(found, parts, ratings)
        tables = list(self._tables.values())
        misleading = list(cautions.flattered(self.compared, measures, self.files))
        for table in tables:
            misleading += cautions.gaps(table, self._systems, len(self.runs.numbers))
        misleading += [*cautions.wrong_signs(tables, found), *cautions.gains_by_length(found)]
        warn(*misleading)
        found.cautions = list(dict.fromkeys([*self.noticed, *misleading]))
        return found

    def _leads(self, found: Scores, parts: Sequence[Measure]) -> Iterator[Comparison]:
        """Tests each column's best system against the next, unless one is the baseline."""
        both_ways = (each for c in found.comparisons for each in (c, c.mirrored()))
        tested = {(c.column, c.system, c.baseline): [c] for c in both_ways}
        rankings = found.rankings(found.scores)
        for part in parts:
            if len(ranked := rankings.get(part.column, [])) > 1:
                best, second = ranked[0].system, ranked[1].system
                known = tested.get((part.column, best, second))
                yield from known or self._estimator.pair(part, best, second)

    def _rated_for_all(self) -> list[int]:
        ratings = self._tables[RATINGS]
        everywhere = ratings.present[ratings.present.any(1)].all(0)
        if not everywhere.any():
            raise InputError("No segment is rated for every system. Leave out --rated-only.")
        return list(np.array(ratings.numbers)[everywhere].tolist())

    def _document_numbers(self) -> Integers | None:
        """Returns None where segments are resampled, which is what sacreBLEU does."""
        own = [origin.document for origin in self.compared.origins]
        if None in own and any(self.rated_documents):
            # A line that nobody rated counts as a document of its own.
            own = [name or f"line {n}" for n, name in enumerate(self.rated_documents)]
        names, unit = own if self.documents is None else list(self.documents), self.resampling.by
        if len(names) != len(own):
            raise InputError(f"There are {len(own):,} segments, but {len(names):,} documents.")
        if None in names and unit == "document":
            raise InputError("The segments' documents are not known. Add --documents.")
        if None in names or unit == "segment":
            return None
        numbers: Integers = np.unique(np.array(names, str), return_inverse=True)[1]
        if unit == "document" or self.documents is not None:
            return numbers
        # One person often rates a whole document, so its ratings are not independent.
        rated = self._tables[RATINGS].numbers if RATINGS in self._tables else []
        return numbers if len(set(numbers[rated])) >= _ENOUGH_DOCUMENTS else None

    def _best_system(self, found: Scores) -> str:
        """The first column decides. It holds the ratings, if there are any."""
        single = [score for score in found.scores if score.system not in self.picks]
        if not single:
            raise InputError("--against-best needs a system that is not a reranker's picks.")
        return next(iter(found.best_by_column(single).values())).system

    def _add_agreement(self, found: Scores, parts: Sequence[Measure], ratings: Measure) -> None:
        """Picks are left out, since they would count their systems' translations twice."""
        single = [n for n, name in enumerate(self._systems) if name not in self.picks]
        means = {
            score.system: ratings.scale.gain(score.score)
            for score in found.scores
            if score.column == ratings.column and score.system not in self.picks
        }
        found.correlations = agreement.by_system(found, means)
        judges = (part for part in parts if part.column.metric != RATINGS)
        correlations = (agreement.by_segment(part, ratings, single) for part in judges)
        found.segment_correlations = list(filter(None, correlations))
