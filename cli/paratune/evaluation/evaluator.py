"""Scores texts that are in memory, by metrics, by other tools' scores and by people's ratings."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from paratune.arrays import Floats
from paratune.errors import InputError, unknown_name
from paratune.evaluation import agreement
from paratune.evaluation.compared import Compared
from paratune.evaluation.estimates import TableEstimates
from paratune.evaluation.measures import Measure, MetricRuns, ScoreTable, table_measure
from paratune.evaluation.report.layout import column_label
from paratune.evaluation.scores import (
    RATINGS,
    Column,
    Comparison,
    Resampling,
    Scores,
    length_explains,
)
from paratune.metrics.metric import Metric
from paratune.metrics.table import require_texts
from paratune.storage.workspace import Details
from paratune.warning import ScoreWarning, collect_warnings, warn

_OPPOSED = -0.3  # A correlation below this is more likely a wrong sign than a weak metric.
_SURELY_OPPOSED = 30  # With this many segments, such a correlation is no chance.


@dataclass
class Evaluator:
    """Making one checks all that can be checked before the metrics run."""

    compared: Compared
    metrics: Sequence[Metric]
    resampling: Resampling
    baseline: str | None = None
    tables: Mapping[str, ScoreTable] = field(default_factory=dict)  # The ratings are among them.
    documents: Sequence[str] | None = None  # By default the texts' own are taken.
    rated_documents: Sequence[str | None] = ()  # The ratings may name their lines' documents.
    picks: Collection[str] = ()  # These outputs were picked from among other systems' outputs.
    copies: Collection[tuple[str, str]] = ()  # Each is an output and the reference that it is.
    against_best: bool = False
    rated_only: bool = False
    noticed: list[ScoreWarning] = field(default_factory=list)  # About the inputs and the metrics.

    def __post_init__(self) -> None:
        compared, self._systems = self.compared, list(self.compared.outputs)
        if self.baseline is not None and self.baseline not in self._systems:
            raise InputError(f"--baseline: {unknown_name('system', self.baseline, self._systems)}")
        for metric in self.metrics:
            require_texts(metric, compared.sources is not None, bool(compared.references))
        numbers = list(range(len(compared.origins)))
        self._tables = {
            name: table_measure(name, table, self._systems, len(numbers))
            for name, table in self.tables.items()
        }
        if self.rated_only:
            numbers = self._rated_for_all()
            self._tables = {name: table.on(numbers) for name, table in self._tables.items()}
        self._documents = self._known_documents()
        if self.documents is not None:
            self.resampling = replace(self.resampling, by=self.resampling.by or "document")
        others = {*self.picks, *(output for output, _ in self.copies)}
        self._single = [name for name in self._systems if name not in others]
        self.runs = MetricRuns(compared, self.metrics, numbers)

    def measures(self, statistics: Sequence[Floats] | None = None) -> list[Measure]:
        """Runs the metrics, unless shards have already computed their `statistics`."""
        if statistics is None:
            with collect_warnings(self.noticed):
                statistics = self.runs.statistics(self.runs.numbers)
        found = [*self.runs.measures(statistics), *self._tables.values()]
        for measure in found:
            for output, reference in self.copies:
                if reference == measure.column.reference:
                    measure.present[self._systems.index(output)] = False
        return sorted(found, key=lambda measure: measure.column.metric != RATINGS)

    def scores(self, measures: Sequence[Measure]) -> Scores:
        parts = [part for each in measures for part in each.with_subsets(self.compared.origins)]
        by_metric: dict[str, list[Measure]] = {}
        for part in parts:
            by_metric.setdefault(part.column.metric, []).append(part)
        tables = [
            TableEstimates(columns, self._systems, self.resampling, self._documents)
            for columns in by_metric.values()
        ]
        found = Scores(
            [score for table in tables for score in table.scores],
            scales={each.column.metric: each.scale for each in measures},
            resampled_by="document" if any(table.by_document for table in tables) else "segment",
            rated_only=self.rated_only,
        )
        baseline = self._best_system(found, tables[0]) if self.against_best else self.baseline
        for table in tables:
            baselines = {} if baseline is None else {part.column: baseline for part in parts}
            tests = table.compare(baselines, picked=self.against_best)
            found.comparisons += tests
            found.leads += _leads(
                table, tests if self.against_best or len(self._systems) < 3 else []
            )
        if ratings := self._tables.get(RATINGS):
            self._add_agreement(found, parts, ratings)
        misleading = [
            *self._flattered(measures),
            *self._gaps(),
            *self._wrong_signs(found),
            *_gains_by_length(found),
            *(warning for table in tables for warning in table.warnings),
        ]
        warn(*misleading)
        found.cautions = list(dict.fromkeys([*self.noticed, *misleading]))
        return found

    def _rated_for_all(self) -> list[int]:
        ratings = self._tables[RATINGS]
        everywhere = ratings.present[ratings.present.any(1)].all(0)
        if not everywhere.any():
            raise InputError("No segment is rated for every system. Leave out --rated-only.")
        return list(np.array(ratings.numbers)[everywhere].tolist())

    def _known_documents(self) -> Sequence[str | None]:
        own = [origin.document for origin in self.compared.origins]
        if None in own and any(self.rated_documents):
            # A line that nobody rated counts as a document of its own.
            own = [name or f"line {n}" for n, name in enumerate(self.rated_documents)]
        names = own if self.documents is None else self.documents
        if len(names) != len(own):
            raise InputError(f"There are {len(own):,} segments, but {len(names):,} documents.")
        if None in names and self.resampling.by == "document":
            raise InputError("The segments' documents are not known. Add --documents.")
        return names

    def _best_system(self, found: Scores, table: TableEstimates) -> str:
        """The first column decides. It holds the ratings, if there are any."""
        column, ranked = next(iter(found.rankings(table.scores).items()))
        if problem := table.incomparable.get(column):
            raise InputError(f"--against-best finds no best system: {problem}")
        if not (single := [score.system for score in ranked if score.system in self._single]):
            raise InputError("--against-best needs a system that is not a reranker's picks.")
        return single[0]

    def _add_agreement(self, found: Scores, parts: Sequence[Measure], ratings: Measure) -> None:
        """Picks would count their systems' translations twice, and references are the judges."""
        means = {
            score.system: ratings.scale.gain(score.score)
            for score in found.scores
            if score.column == ratings.column and score.ranked and score.system in self._single
        }
        found.correlations = agreement.by_system(found, means)
        single = list(map(self._systems.index, self._single))
        judges = (part for part in parts if part.column.metric != RATINGS)
        correlations = (agreement.by_segment(part, ratings, single) for part in judges)
        found.segment_correlations = list(filter(None, correlations))

    def _flattered(self, measures: Sequence[Measure]) -> Iterator[ScoreWarning]:
        """Names the outputs that the test set or a judge has helped to choose."""
        size, details = len(self.compared.origins), self.compared.details
        for system, reference in self.copies:
            message = f"{system} is the reference {reference}, so it is not scored against that."
            yield ScoreWarning(message, system, reference)
        for system, own in details.items():
            if seen := own.get("tuned_on"):
                yield ScoreWarning(
                    f"{system} was tuned on {seen:,} of these {size:,} segments, "
                    "so its scores flatter it.",
                    system,
                )
        judges = {each.column.metric: each for each in measures if each.column.metric != RATINGS}
        for name, judge in judges.items():
            names = {name, self.tables[name].origin} if name in self.tables else {name}
            if chosen := [system for system, own in details.items() if _chose(judge, names, own)]:
                message = (
                    f"{judge.scale.title} also helped to choose the output of {_quoted(chosen)}, "
                    "so it overrates that output. Check with another metric, or best with ratings."
                )
                yield from (ScoreWarning(message, system, metric=name) for system in chosen)
            # A learned metric is spelt with a colon before its model.
            by_learned = [
                system
                for system, own in details.items()
                if system not in chosen and any(":" in each for each in own.get("chosen_by", ()))
            ]
            if by_learned and ":" in name:
                message = (
                    f"Another learned metric helped to choose the output of {_quoted(by_learned)}, "
                    f"and {judge.scale.title} tends to overrate such output. Check with ratings."
                )
                yield from (ScoreWarning(message, system, metric=name) for system in by_learned)

    def _gaps(self) -> Iterator[ScoreWarning]:
        """Says where a table lacks scores. People often rate only a sample, so that is no gap."""
        for name, table in self._tables.items():
            expected = len(table.numbers if name == RATINGS else self.runs.numbers)
            counts = zip(self._systems, table.present.sum(1).tolist(), strict=True)
            short = {s: n for s, n in counts if n < expected and (n or name != RATINGS)}
            some = ", ".join(f"{system} has {n:,}" for system, n in list(short.items())[:5])
            message = (
                f"{'The ratings' if name == RATINGS else name}: of {expected:,} scores, {some}"
                f"{', and so on' * (len(short) > 5)}. The means allow for that, and each "
                "difference is over the segments that both systems have."
            )
            yield from (ScoreWarning(message, system, metric=name) for system in short)

    def _wrong_signs(self, scores: Scores) -> Iterator[ScoreWarning]:
        """Notices a table that runs against people, or ratings that run against every metric."""
        for name, table in sorted(self.tables.items(), key=lambda item: item[0] == RATINGS):
            own = [each for each in scores.segment_correlations if name in (each.metric, RATINGS)]
            if own and not table.is_stated and all((c.pearson or 0) < _OPPOSED for c in own):
                other = "the metrics" if name == RATINGS else "the ratings"
                better, opposite = (
                    ("higher", "lower") if table.higher_is_better else ("lower", "higher")
                )
                message = (
                    f"If {better} is better in '{name}', it runs against {other}. "
                    f"If {opposite} is better, add --{opposite}-is-better {name}, and otherwise "
                    f"--{better}-is-better {name}."
                )
                if (own[0].segments or 0) >= _SURELY_OPPOSED:
                    raise InputError(message)
                yield ScoreWarning(message, metric=name)


def _leads(table: TableEstimates, tests: Sequence[Comparison]) -> list[Comparison]:
    """Tests each column's best system against the next, unless `tests` already has."""
    both_ways = (each for test in tests for each in (test, test.mirrored()))
    known = {(each.column, each.system, each.baseline): each for each in both_ways}
    wanted = [(column, best, second) for column, (best, second) in table.leaders.items()]
    if not known.keys() >= set(wanted):
        baselines = {column: best for column, best, _ in wanted}
        rivals = {column: second for column, _, second in wanted}
        for each in table.compare(baselines, picked=True, only=rivals):
            known.setdefault((each.column, each.baseline, each.system), each.mirrored())
    return [known[lead] for lead in wanted]


def _quoted(names: Sequence[str]) -> str:
    return ", ".join(f"'{name}'" for name in names)


def _chose(judge: Measure, names: Collection[str], details: Details) -> bool:
    choosers = details.get("chosen_by", [])
    # Tuning for an n-gram metric on a dev set and testing with it is the usual, sound practice.
    if judge.metric is None or judge.metric.takes_model:
        choosers = [*choosers, *details.get("tuned_for", ())]
    return not {*map(str.casefold, names)}.isdisjoint(map(str.casefold, choosers))


def _gains_by_length(scores: Scores) -> Iterator[ScoreWarning]:
    """Covers the gains over the baseline, and each column's lead over the next system."""
    by_pair: dict[tuple[str, str], dict[Column, Comparison]] = {}
    for each in (*scores.comparisons, *scores.leads):
        if length_explains(each.delta, each.length_part):
            by_pair.setdefault((each.system, each.baseline), {})[each.column] = each
    for (system, baseline), gains in by_pair.items():
        parts = "; ".join(
            f"{gain.length_part:+.2f} BLEU from length and {gain.ngram_part:+z.2f} from wording "
            f"on {column_label(column)}"
            for column, gain in gains.items()
        )
        how = "mostly" if any((gain.ngram_part or 0) > 0.005 for gain in gains.values()) else "only"
        message = f"{system} leads {baseline} {how} because it is longer: {parts}."
        yield from (ScoreWarning(message, system, *column) for column in gains)
