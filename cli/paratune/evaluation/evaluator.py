"""Scores texts that are in memory, by metrics, by other tools' scores and by people's ratings."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from paratune.arrays import Floats
from paratune.corpus.segments import WHOLE_SET, domains_of, select_subset, subsets_of
from paratune.errors import InputError, unknown_name
from paratune.evaluation.agreement import add_agreement
from paratune.evaluation.compared import Compared
from paratune.evaluation.estimates import TableEstimates
from paratune.evaluation.measures import Measure, MetricRuns, ScoreTable, table_measure
from paratune.evaluation.report.layout import column_label
from paratune.evaluation.scores import (
    DOMAIN_MEAN,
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
_FEW_SEGMENTS = 10  # A domain with fewer has a score that is mostly chance.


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
    by_domain: bool = False
    subset: str = WHOLE_SET  # Only these segments are scored.

    def __post_init__(self) -> None:
        compared, self._systems = self.compared, list(self.compared.outputs)
        if self.baseline is not None and self.baseline not in self._systems:
            raise InputError(f"--baseline: {unknown_name('system', self.baseline, self._systems)}")
        for metric in self.metrics:
            require_texts(metric, compared.sources is not None, bool(compared.references))
        numbers = select_subset(compared.origins, self.subset)
        self._tables = {
            name: table_measure(name, table, self._systems, len(compared.origins), compared.outputs)
            for name, table in self.tables.items()
        }
        if self.subset != WHOLE_SET:
            self._tables = {name: self._in_subset(each) for name, each in self._tables.items()}
            for reference in compared.references:
                if set(numbers).isdisjoint(reference.numbers):
                    raise InputError(f"{reference.name} covers no segment of '{self.subset}'.")
        self._domains = self._known_domains(set(numbers))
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
        if self.subset != WHOLE_SET:
            found = list(map(self._in_subset, found))
        for measure in found:
            for output, reference in self.copies:
                if reference == measure.column.reference:
                    measure.present[self._systems.index(output)] = False
        return sorted(found, key=lambda measure: measure.column.metric != RATINGS)

    def scores(self, measures: Sequence[Measure]) -> Scores:
        parts = [part for each in measures for part in each.with_subsets(self.compared.origins)]
        asked = self._domains if self.by_domain else {}
        domains = [part for each in measures for part in each.in_parts(asked)]
        # The domains are tables of their own, so that asking for them changes no other figure.
        tables = [
            TableEstimates(own, self._systems, self.resampling, self._documents, mean=mean)
            for metric in dict.fromkeys(each.column.metric for each in measures)
            for columns, mean in ((parts, False), (domains, True))
            if (own := [each for each in columns if each.column.metric == metric])
        ]
        found = Scores(
            scales={each.column.metric: each.scale for each in measures},
            resampled_by="document" if any(table.by_document for table in tables) else "segment",
            rated_only=self.rated_only,
            whole=self.subset,
            domains={name: len(numbers) for name, numbers in self._domains.items()},
        )
        baseline = self._best_system(found, tables[0]) if self.against_best else self.baseline
        for table in tables:
            if baseline is not None:
                baselines = {score.column: baseline for score in table.scores}
                found.comparisons += table.compare(baselines, picked=self.against_best)
            found.gaps += (gaps := table.rank())
            found.leads += (g.mirrored() for g in gaps if g.system == table.leaders[g.column][1])
            found.scores += table.scores
        if found.gaps and not asked and len(own := measures[0].in_parts(self._domains)) > 1:
            # The first page says who leads in each domain, even if no table shows them.
            table = TableEstimates(own, self._systems, self.resampling, self._documents, mean=True)
            found.domain_gaps = table.rank()
            found.domain_scores = table.scores
        if RATINGS in self._tables:
            # Picks would count their systems' translations twice, and references are the judges.
            rows = {name: self._systems.index(name) for name in self._single}
            add_agreement(found, [*parts, *domains], rows, tables[0].units, self.resampling)
        misleading = [
            *self._flattered(measures),
            *self._missing_scores(),
            *(self._thin_domains(measures, found) if self.by_domain else ()),
            *self._wrong_signs(found),
            *_gains_by_length(found),
            *(warning for table in tables for warning in table.warnings),
        ]
        warn(*misleading)
        found.cautions = list(dict.fromkeys([*self.noticed, *misleading]))
        return found

    def _in_subset(self, measure: Measure) -> Measure:
        part = measure.on(select_subset(self.compared.origins, self.subset), self.subset)
        if not part.numbers:
            raise InputError(f"'{measure.column.metric}' has no score in '{self.subset}'.")
        return part

    def _known_domains(self, scored: set[int]) -> dict[str, list[int]]:
        """Leaves out the domain that --subset has chosen, since its columns are the whole."""
        origins = self.compared.origins
        domains = {
            name: kept
            for name, numbers in domains_of(origins).items()
            if (kept := sorted(scored.intersection(numbers)))
        }
        if self.by_domain and not domains:
            raise InputError(
                "--by-domain finds no domains. Give --documents a file with DOMAIN<TAB>DOCUMENT in "
                "each line, or --src a test set with a domain field."
            )
        taken = domains.keys() & {*subsets_of(origins), DOMAIN_MEAN}
        if self.by_domain and taken:
            raise InputError(f"A domain cannot be called '{min(taken)}'. Rename it.")
        return {name: own for name, own in domains.items() if name not in {self.subset, *taken}}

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

    def _missing_scores(self) -> Iterator[ScoreWarning]:
        """Says where a table lacks scores. People often rate only a sample, so that is normal."""
        for name, table in self._tables.items():
            if table.chosen_by:  # A campaign means to rate some systems less.
                continue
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

    def _thin_domains(self, measures: Sequence[Measure], scores: Scores) -> Iterator[ScoreWarning]:
        """Says what the mean of domains lacks, and where a few segments sway it."""
        for measure in measures:
            covered, title = set(measure.numbers), measure.scale.title
            counts = {name: len(covered.intersection(own)) for name, own in self._domains.items()}
            mean, messages = measure.column._replace(subset=DOMAIN_MEAN), []
            if empty := [name for name, count in counts.items() if not count]:
                messages.append(
                    f"There is no {title} for {_quoted(empty)}, so no mean includes it."
                )
            if len(counts) - len(empty) > 1:
                messages += (
                    f"'{name}' has only {count} scored segment(s), yet it counts as much as any "
                    "other in the mean of domains."
                    for name, count in counts.items()
                    if 0 < count < _FEW_SEGMENTS
                )
                whole, averaged = (
                    [each.system for each in scores.scores if each.column == column]
                    for column in (measure.column, mean)
                )
                if lacking := [name for name in whole if name not in averaged]:
                    messages.append(
                        f"{_quoted(lacking)}: some domain has no {title}, so there is no mean of "
                        "domains."
                    )
            yield from (ScoreWarning(message, None, *mean) for message in messages)

    def _wrong_signs(self, scores: Scores) -> Iterator[ScoreWarning]:
        """Notices a table that runs against people, or ratings that run against every metric."""
        for name, table in sorted(self.tables.items(), key=lambda item: item[0] == RATINGS):
            own = [
                each
                for each in scores.segment_correlations
                if name in (each.metric, RATINGS) and each.subset not in scores.domains
            ]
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
