"""`score` scores systems, on the whole test set and on each original language."""

import json
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property
from itertools import chain, repeat
from typing import TYPE_CHECKING, Any, ClassVar

from paratune.corpus.folders import HISTORY, WEIGHTS, open_kind
from paratune.corpus.references import Reference, System, unbundled, without_skipped
from paratune.corpus.segments import WHOLE_SET
from paratune.corpus.shards import WHOLE, ShardedWork, Sharding, produce_sharded
from paratune.corpus.tables.sheets import Sheet
from paratune.corpus.texts import Text
from paratune.engines.protocols import Runtime
from paratune.errors import InputError, unknown_name
from paratune.evaluation.compared import Compared
from paratune.evaluation.mistakes import check_references
from paratune.evaluation.ratings.rounds import require_same_documents
from paratune.evaluation.ratings.segment_files import human_scores
from paratune.evaluation.ratings.segment_scores import Matched, SegmentScores
from paratune.evaluation.report.table_formats import FORMATS
from paratune.evaluation.scores import RATINGS, Resampling, Scores
from paratune.metrics.table import MetricOptions, metric_class, metric_inputs
from paratune.storage.output import Out, produce
from paratune.storage.result import Result
from paratune.storage.task import Input, Task
from paratune.storage.workspace import Workspace
from paratune.warning import ScoreWarning, collect_warnings

if TYPE_CHECKING:
    from paratune.arrays import Floats
    from paratune.evaluation.evaluator import Evaluator
    from paratune.evaluation.measures import Measure

SCORES, TABLE, REPORT = "scores.json", "table.txt", "report.html"


@dataclass(frozen=True)
class StoredScores(Input):
    path: str

    def fingerprint(self) -> str:
        return self._result().file(SCORES).fingerprint()

    def load(self) -> Scores:
        return Scores.from_json(self._result().read(SCORES))

    def _result(self) -> Result:
        return open_kind(self.path, ("scores",), "scores")


@dataclass(frozen=True)
class Included(Input):
    """A model, a cleaned corpus or weights, which the report shows."""

    path: str

    def fingerprint(self) -> str:
        return self._result().fingerprint()

    def load(self) -> tuple[str, dict[str, Any]]:
        """Returns its kind, and what there is to show of it."""
        result = self._result()
        kind, counts = result.manifest.kind, result.manifest.counts
        if kind == "weights":
            return kind, json.loads(result.read(WEIGHTS))
        if kind == "model":
            return kind, {
                **counts,
                "history": list(map(json.loads, result.read(HISTORY).splitlines())),
            }
        return kind, counts

    def _result(self) -> Result:
        return open_kind(self.path, ("model", "corpus", "weights"), "a model, a corpus or weights")


@dataclass(frozen=True)
class ScoreTask(Task):
    command: ClassVar[str] = "score"
    kind: ClassVar[str] = "scores"
    revision: ClassVar[int] = 4

    systems: tuple[System, ...]
    references: tuple[Reference, ...]
    source: Text | None = None
    metrics: tuple[str, ...] = ("bleu",)
    metric_options: MetricOptions = field(default_factory=MetricOptions)
    baseline: str | None = None  # The name of one of the systems.
    resampling: Resampling = field(default_factory=Resampling)
    dev_scores: StoredScores | None = None
    human: Sheet | None = None  # People's score for each whole system.
    human_pair: str | None = None
    included: tuple[tuple[str, Included], ...] = ()  # The report shows each under its name.
    scores: tuple[tuple[str, SegmentScores], ...] = ()  # Other tools' scores, each with a name.
    ratings: SegmentScores | None = None
    lower_is_better: tuple[str, ...] = ()  # This names some of the `scores`, or the ratings.
    documents: Text | None = None  # It names the document of each segment.
    against_best: bool = False  # The best single system is the baseline.
    rated_only: bool = False
    runtime: Runtime = field(default_factory=Runtime)
    stages: bool = False  # Each system is built on the one before it.
    higher_is_better: tuple[str, ...] = ()  # Like `lower_is_better`, for a table in doubt.
    by_domain: bool = False
    subset: str = WHOLE_SET  # Only this domain or original language is scored.
    skip: tuple[str, ...] = ()  # It leaves out systems by a pattern, also within a file of several.

    def __post_init__(self) -> None:
        if not any(system.text.is_bundle() for system in self.systems):
            self.require_baseline([system.name for system in self.systems])
        self.directions()
        for name in () if self.references else self.metrics:
            # What a learned metric needs is known only once its model is open.
            if (row := metric_class(name)).needs_reference and not row.takes_model:
                raise InputError(f"The metric {name} needs a reference. Add --ref.")
        if self.against_best and self.baseline is not None:
            raise InputError("Give either --baseline or --against-best.")
        if self.ratings and self.human:
            raise InputError("Give people's scores either as --ratings or as --human.")
        if self.rated_only and not self.ratings:
            raise InputError("--rated-only needs --ratings.")

    def directions(self) -> dict[str, bool]:
        tables, stated = (
            [name for name, _ in self.scores],
            (self.lower_is_better, self.higher_is_better),
        )
        return stated_directions(self.metrics, tables, self.ratings is not None, *stated)

    def require_baseline(self, names: list[str]) -> None:
        if self.baseline is not None and self.baseline not in names:
            raise InputError(f"--baseline: {unknown_name('system', self.baseline, names)}")

    def implied_inputs(self) -> list[Input]:
        return metric_inputs(self.metrics)


def score(task: ScoreTask) -> Scores:
    """Reads the task's files and scores them, without writing anything."""
    scoring = _Scoring(task)
    return scoring.scores(scoring.evaluator.measures())


def write_scores(task: ScoreTask, out: Out) -> Result:
    """Writes `scores.json`, the tables and the report to `out`, unless they are up to date."""
    return produce(task, out, _Scoring(task).write_files)


def score_in_shards(task: ScoreTask, out: Out, sharding: Sharding) -> Result | None:
    """Returns the finished result, or None after computing a single shard."""
    if sharding == WHOLE:
        return write_scores(task, out)
    return produce_sharded(task, out, _Scoring(task), sharding)


class _Scoring(ShardedWork[int]):
    """A shard computes the metrics' statistics for its share of the segments."""

    def __init__(self, task: ScoreTask) -> None:
        self._task, self._human, self._dev = task, dict[str, float](), Scores()
        self._noticed: list[ScoreWarning] = []

    @cached_property
    def evaluator(self) -> "Evaluator":
        with collect_warnings(self._noticed):
            return self._read()

    def _read(self) -> "Evaluator":
        """Reads every input before it opens a model, so that a mistake is reported at once."""
        from paratune.evaluation.evaluator import Evaluator
        from paratune.evaluation.measures import ScoreTable

        task, language = self._task, self._task.metric_options.language
        given = unbundled([system.for_target(language) for system in task.systems])
        kept = without_skipped(given, task.skip)
        compared = Compared.read(kept, task.references, task.source, language, task.documents)
        outputs = compared.outputs
        task.require_baseline(list(outputs))
        check_references(compared.sources, outputs, compared.references)
        copies = compared.copies()
        if task.human:
            systems = [name for name in outputs if name not in dict(copies)]
            self._human = human_scores(task.human, systems, task.human_pair)
        if task.dev_scores:
            self._dev = task.dev_scores.load()
        tables = dict(task.scores) | ({RATINGS: task.ratings} if task.ratings else {})
        tables = {name: table.for_target(compared.language) for name, table in tables.items()}
        matched = {name: self._match(name, table, compared) for name, table in tables.items()}
        said = task.directions()
        ready = {
            name: ScoreTable(
                matched[name].values,
                "+".join(table.file_names()),
                table.higher_is_better(name, said.get(name)),
                name in said,
                matched[name].raters,
            )
            for name, table in tables.items()
        }
        if task.ratings:
            require_same_documents(
                (str(task.ratings), matched[RATINGS].documents),
                (str(task.documents or "the test set"), [o.document for o in compared.origins]),
            )
            compared.origins = matched[RATINGS].with_domains(compared.origins)
        documents = [str(o.document) for o in compared.origins] if task.documents else None
        source = task.metric_options.source_language or compared.source_language
        options = replace(task.metric_options, language=compared.language, source_language=source)
        return Evaluator(
            compared,
            options.build_all(task.metrics, task.runtime),
            task.resampling,
            task.baseline,
            ready,
            documents,
            rated_documents=matched[RATINGS].documents if task.ratings else (),
            picks={*compared.authors, *(name for each in matched.values() for name in each.picks)},
            copies=copies,
            against_best=task.against_best,
            rated_only=task.rated_only,
            noticed=self._noticed,
            by_domain=task.by_domain,
            subset=task.subset,
        )

    def _match(self, name: str, table: SegmentScores, compared: Compared) -> Matched:
        """A table's warnings concern its own column alone."""
        match = table.as_ratings if name == RATINGS else table.as_scores
        with collect_warnings(own := list[ScoreWarning]()):
            matched = match(compared.outputs, compared.authors)
        self._noticed += [replace(warning, metric=name) for warning in own]
        return matched

    def scores(self, measures: Sequence["Measure"]) -> Scores:
        from paratune.evaluation.agreement import by_system

        found = self.evaluator.scores(measures)
        found.dev_scores, found.scales = self._dev.scores, self._dev.scales | found.scales
        found.dev_cautions, found.stages = self._dev.cautions, self._task.stages
        if self._human:
            found.correlations = by_system(found, self._human)
        return found

    def items(self) -> Iterable[int]:
        return self.evaluator.runs.numbers

    def compute(self, numbered: Iterator[tuple[int, int]], workspace: Workspace) -> Iterator[Any]:
        workspace.engines.update(metric.use for metric in self.evaluator.metrics if metric.use)
        runs = self.evaluator.runs
        with collect_warnings(own := list[ScoreWarning]()):
            records = runs.records([number for _, number in numbered])
        # Another process may join the shards, so the metrics' warnings go with the first record.
        stored = chain([list(map(asdict, own))], repeat([]))
        return zip(records, stored, strict=False)

    def write(self, records: Iterator[Any], workspace: Workspace) -> None:
        runs = self.evaluator.runs
        statistics, warnings = zip(*records, strict=True)
        self._noticed += [ScoreWarning(**each) for each in chain(*warnings)]
        self.write_files(workspace, runs.from_records(statistics))

    def write_files(self, workspace: Workspace, statistics: "list[Floats] | None" = None) -> None:
        from paratune.evaluation.report.scores_page import render_report

        compared, measures = self.evaluator.compared, self.evaluator.measures(statistics)
        if statistics is None:
            workspace.engines.update(m.use for m in self.evaluator.metrics if m.use)
        scores = self.scores(measures)
        steps = [(name, *output.load()) for name, output in self._task.included]
        contents = {
            SCORES: scores.to_json(),
            **{f"table.{form.suffix}": form.render(scores) for form in FORMATS.values()},
            REPORT: render_report(scores, compared, measures, steps),
        }
        for name, content in contents.items():
            (workspace.files / name).write_text(content + "\n", encoding="utf-8")
        workspace.counts.update(systems=len(compared.outputs), references=len(compared.references))


def stated_directions(
    metrics: Sequence[str],
    tables: list[str],
    has_ratings: bool,
    lower: Collection[str],
    higher: Collection[str],
) -> dict[str, bool]:
    """Checks all the names, and returns whether higher is better where the user has said it."""
    if both := set(lower).intersection(higher):
        raise InputError(f"Give '{min(both)}' either --lower-is-better or --higher-is-better.")
    said = dict.fromkeys(lower, False) | dict.fromkeys(higher, True)
    if not (metrics or tables or has_ratings):
        raise InputError("There is nothing to score by. Add --ref, --scores or --ratings.")
    for name in metrics:
        metric_class(name)
    for name in tables:
        if name in (*metrics, RATINGS) or tables.count(name) > 1:
            raise InputError(f"--scores: the name '{name}' is taken. Give another, as NAME=TABLE.")
    known = [*tables, *[RATINGS] * has_ratings]
    for name, is_higher in said.items():
        if name not in known:
            flag = "--higher-is-better" if is_higher else "--lower-is-better"
            raise InputError(f"{flag}: {unknown_name('table', name, known)}")
    return said
