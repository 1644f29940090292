"""`score`: systems against references, on the whole test set and each original language."""

import logging
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from itertools import chain
from typing import ClassVar
from unicodedata import is_normalized

from paratune.corpus.folders import require_kind
from paratune.corpus.lines import length_hint
from paratune.corpus.references import AlignedReference, Reference, System, in_order_of
from paratune.corpus.segments import WHOLE_SET, Origin, subsets_of
from paratune.corpus.texts import Text
from paratune.errors import InputError, unknown_name
from paratune.evaluation.metric import Metric, MetricName, MetricOptions
from paratune.evaluation.scores import Comparison, Score, Scores
from paratune.storage.locate import locate
from paratune.storage.output import Out, produce
from paratune.storage.result import Result, open_result
from paratune.storage.task import Input, Task
from paratune.storage.workspace import Workspace

logger = logging.getLogger(__name__)
SCORES, TABLE, REPORT = "scores.json", "table.txt", "report.html"


@dataclass(frozen=True)
class StoredScores(Input):
    path: str

    def fingerprint(self) -> str:
        return self._result().file(SCORES).fingerprint()

    def load(self) -> Scores:
        return Scores.from_json(self._result().read(SCORES))

    def _result(self) -> Result:
        result = open_result(locate(self.path))
        require_kind(result, ("scores",), "scores")
        return result


@dataclass(frozen=True)
class Resampling:
    trials: int = 10_000  # of approximate randomisation
    bootstrap: int = 1000  # samples for the intervals; 0 leaves them out
    seed: int = 12345


@dataclass(frozen=True)
class ScoreTask(Task):
    command: ClassVar[str] = "score"
    kind: ClassVar[str] = "scores"

    systems: tuple[System, ...]
    references: tuple[Reference, ...]
    source: Text | None = None
    metrics: tuple[MetricName, ...] = ("bleu",)
    metric_options: MetricOptions = field(default_factory=MetricOptions)
    baseline: str | None = None  # the name of one of the systems
    resampling: Resampling = field(default_factory=Resampling)
    dev_scores: StoredScores | None = None

    def __post_init__(self) -> None:
        names = [system.name for system in self.systems]
        if self.baseline is not None and self.baseline not in names:
            raise InputError(f"--baseline: {unknown_name('system', self.baseline, names)}")


def score(task: ScoreTask) -> Scores:
    origins, anchor = _test_set(task)
    outputs = [_output(system, origins, anchor) for system in task.systems]
    references = [reference.align(origins, anchor) for reference in task.references]
    texts = [(system.name, output) for system, output in zip(task.systems, outputs, strict=True)]
    _warn_of_decomposed([*texts, *((r.name, lines) for r in references for lines in r.streams)])
    found = Scores(dev_scores=task.dev_scores.load().scores if task.dev_scores else [])
    recorded = (system.text.recorded_language() for system in task.systems)
    language = task.metric_options.language or next(filter(None, recorded), None)
    for name in dict.fromkeys(task.metrics):
        metric = replace(task.metric_options, language=language).build(name)
        for reference in references:
            for row in _measure(task, metric, reference, outputs, origins):
                if isinstance(row, Score):
                    found.scores.append(row)
                else:
                    found.comparisons.append(row)
    return found


def write_scores(task: ScoreTask, out: Out) -> Result:
    def work(workspace: Workspace) -> None:
        from paratune.evaluation.report import render_report
        from paratune.evaluation.table import render_text

        scores = score(task)
        contents = {
            SCORES: scores.to_json(),
            TABLE: render_text(scores),
            REPORT: render_report(scores),
        }
        for name, content in contents.items():
            (workspace.files / name).write_text(content + "\n", encoding="utf-8")
        workspace.counts.update(systems=len(task.systems), references=len(task.references))

    return produce(task, out, work)


def _test_set(task: ScoreTask) -> tuple[list[Origin], Text]:
    """Each segment's origin, from the first text that knows it, and the text that sets the size."""
    anchor = task.source or task.systems[0].text
    size = sum(1 for _ in anchor.segments("source" if task.source else "target"))
    if not size:
        raise InputError(f"{anchor} is empty, so there is nothing to score.")
    references = (text for reference in task.references for text in reference.texts)
    for text in chain([task.source] if task.source else [], references, [task.systems[0].text]):
        origins = [segment.origin for segment in text.segments()]
        if len(origins) == size and any(origin != Origin() for origin in origins):
            return origins, anchor
    return [Origin()] * size, anchor


def _output(system: System, origins: list[Origin], anchor: Text) -> list[str]:
    segments = list(system.text.segments())
    if len(segments) != len(origins):
        raise InputError(
            f"{system.text} has {len(segments):,} lines but {anchor} has {len(origins):,}."
            f"{length_hint([s.text for s in segments], len(origins))} "
            "Give one line per segment, empty ones too."
        )
    return in_order_of(origins, segments, system.text)


def _warn_of_decomposed(texts: list[tuple[str, list[str]]]) -> None:
    """Scores must equal sacreBLEU's, which takes a composed and a decomposed ä for two letters."""
    whole = [(name, " ".join(lines)) for name, lines in texts]
    names = [
        n for n, text in whole if not is_normalized("NFC", text) and is_normalized("NFD", text)
    ]
    if 0 < len(names) < len(texts):
        logger.warning(
            "%s has decomposed accents (NFD), unlike the rest, which lowers the scores. "
            "Save it as NFC.",
            names[0],
        )


def _measure(
    task: ScoreTask,
    metric: Metric,
    reference: AlignedReference,
    outputs: list[list[str]],
    origins: list[Origin],
) -> Iterator[Score | Comparison]:
    from paratune.evaluation.significance import bootstrap_intervals, randomisation_p_values

    names, size = [system.name for system in task.systems], len(reference.numbers)
    hypotheses = [output[number] for output in outputs for number in reference.numbers]
    rows = metric.statistics(hypotheses, reference.streams, list(range(size)) * len(outputs))
    signature, resampling = metric.signature(len(reference.streams)), task.resampling
    for subset, positions in _subsets(reference, origins).items():
        statistics = rows.reshape(len(outputs), size, -1)[:, positions]
        column = reference.name, subset, metric.name
        values = metric.score(statistics.sum(1)).tolist()
        intervals = [None] * len(names)
        if resampling.bootstrap:
            ends = bootstrap_intervals(metric, statistics, resampling.bootstrap, resampling.seed)
            intervals = ends.tolist()
        for name, value, interval in zip(names, values, intervals, strict=True):
            yield Score(name, *column, value, signature, len(positions), interval)
        if task.baseline is not None:
            base = names.index(task.baseline)
            p = randomisation_p_values(metric, statistics, base, resampling.trials, resampling.seed)
            for name, value, p_value in zip(names, values, p.tolist(), strict=True):
                if name != task.baseline:
                    yield Comparison(name, task.baseline, *column, value - values[base], p_value)


def _subsets(reference: AlignedReference, origins: list[Origin]) -> dict[str, list[int]]:
    """Positions within the reference. A subset that is the whole set is not repeated."""
    size = len(reference.numbers)
    if reference.subset != WHOLE_SET:
        return {reference.subset: list(range(size))}
    subsets = subsets_of(origins).items()
    return {name: part for name, part in subsets if name == WHOLE_SET or len(part) < size}
