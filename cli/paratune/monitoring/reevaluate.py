"""`reevaluate` decodes what is new, compares it with the baseline, and keeps the result."""

import logging
from collections.abc import Callable, Iterator
from dataclasses import replace
from datetime import UTC, datetime
from functools import cache
from pathlib import Path

from paratune.corpus.references import System
from paratune.corpus.texts import Text
from paratune.decoding.decode import DecodeTask, decode
from paratune.errors import InputError, QualityGateError
from paratune.evaluation.compared import Compared
from paratune.evaluation.evaluator import Evaluator
from paratune.evaluation.mistakes import check_references, require_usable
from paratune.evaluation.report.footnotes import Footnotes
from paratune.evaluation.statistics.resampling import Resampling
from paratune.metrics.metric import Metric
from paratune.monitoring.history import Baseline, Evaluation, History, Measurement
from paratune.monitoring.task import ReevaluateTask, WatchedSet
from paratune.monitoring.trend import measurement_label, render_trend
from paratune.storage.locate import locate
from paratune.storage.output import current_result
from paratune.storage.task import digest
from paratune.warning import ScoreWarning, collect_warnings

logger = logging.getLogger(__name__)
_MetricsFor = Callable[[str | None], list[Metric]]  # It takes the target language.


def reevaluate(
    task: ReevaluateTask, out: str | Path, accept: bool = False, recompute: bool = False
) -> Evaluation:
    """With `accept`, the model becomes the baseline. An unchanged result adds no entry.

    With `recompute`, the test sets are decoded even if this model has translated them before.
    """
    key, history, now = task.key(), History(locate(out)), datetime.now(UTC)
    model = " + ".join(model.path for model in task.models)
    fingerprint = digest([model.fingerprint() for model in task.models])[:12]
    sets = [watched.for_target(task.metric_options.language) for watched in task.sets]
    for watched in sets:
        _check_before_decoding(watched)
    measurements, baselines, metrics_for = list[Measurement](), [], _metric_cache(task)
    promoted: dict[str, tuple[str, Baseline]] = {}
    for watched in sets:
        current = _translations(task, watched, history, recompute)
        source = digest(_source_text(watched))[:16]
        baseline = history.accepted(source)
        if baseline is None or (accept and baseline.translations != current):
            baseline = Baseline(
                accepted=now,
                model=model,
                translations=current,
                fingerprint=fingerprint,
                by_accept=baseline is not None,
            )
            promoted[watched.name] = source, baseline
        baselines.append(baseline.translations)
        folders = history.translations(baseline.translations), history.translations(current)
        measurements += (
            each.model_copy(update={"against": baseline, "source_digest": source})
            for each in _measure(task, watched, metrics_for, *folders)
        )
    # The baselines change only now, so that a run which is refused leaves them as they were.
    for name, (source, baseline) in promoted.items():
        history.accept(source, baseline, replace=accept)
        logger.info("%s: this model is now the baseline", name)
    evaluation = Evaluation(
        time=now,
        identity=digest([key, baselines]),
        model=model,
        fingerprint=fingerprint,
        measurements=measurements,
    )
    _record(history, evaluation)
    return evaluation


def require_no_drop(evaluation: Evaluation) -> None:
    if drops := evaluation.drops():
        listed = "; ".join(
            f"{measurement_label(each)}, from {each.shown_on().show(each.baseline)} "
            f"to {each.shown_on().show(each.score)}"
            for each in drops
        )
        raise QualityGateError(
            f"{evaluation.model} is significantly worse than the baseline ({listed}). "
            "If that is intended, run this once with --accept."
        )


def _check_before_decoding(watched: WatchedSet) -> None:
    origins = [segment.origin for segment in watched.source.load("source")]
    if not origins:
        raise InputError(f"{watched.source} is empty, so there is nothing to score.")
    for reference in watched.references:
        require_usable(reference.align(origins, watched.source))


def _metric_cache(task: ReevaluateTask) -> _MetricsFor:
    """Test sets of one language share their metrics, so that a learned one is loaded once."""

    @cache
    def metrics_for(language: str | None) -> list[Metric]:
        options = replace(task.metric_options, language=language)
        # The engine and the precision are the translation model's. A metric has its own.
        runtime = replace(task.runtime, engine="auto", precision="auto")
        return [options.build(name, runtime) for name in dict.fromkeys(task.metrics)]

    return metrics_for


def _record(history: History, evaluation: Evaluation) -> None:
    def outcome(each: Evaluation) -> list[object]:
        shown = ((m.signature, m.shown_on().show(m.score)) for m in each.measurements)
        return [each.identity, *shown]

    known = history.evaluations()
    if not known or outcome(known[-1]) != outcome(evaluation):
        history.add(evaluation)
        known.append(evaluation)
    history.report.write(render_trend(known).encode())


def _source_text(watched: WatchedSet) -> list[str]:
    """A baseline belongs to the text itself, so that it survives a move of the file."""
    return list(watched.source.lines("source"))


def _translations(
    task: ReevaluateTask, watched: WatchedSet, history: History, recompute: bool
) -> str:
    decoding = DecodeTask(
        task.models, watched.source, task.search, runtime=task.runtime, languages=task.languages
    )
    key = decoding.key()
    name = history.translations_for(key, fresh=recompute)
    if current_result(locate(history.translations(name)), key):
        logger.info("%s: already translated by this model", watched.name)
    else:
        logger.info("%s: decoding", watched.name)
        decode(decoding, history.translations(name))
    return name


def _measure(
    task: ReevaluateTask, watched: WatchedSet, metrics_for: _MetricsFor, baseline: str, current: str
) -> Iterator[Measurement]:
    # The baseline comes first, because the checks compare the references with the first output.
    systems = System("baseline", Text(baseline)), System("current", Text(current))
    language = task.metric_options.language
    with collect_warnings(noticed := list[ScoreWarning]()):
        compared = Compared.read(systems, watched.references, watched.source, language)
        check_references(compared.sources, compared.outputs, compared.references)
        metrics = metrics_for(compared.language)
    evaluator = Evaluator(compared, metrics, Resampling(bootstrap=0), "baseline", noticed=noticed)
    measures = evaluator.measures()
    found = evaluator.scores(measures)
    scores = {(each.system, each.column): each for each in found.scores}
    digests = {each.name: digest([each.numbers, each.streams])[:16] for each in compared.references}
    notes = Footnotes(found.cautions)
    # Each reference is tested as a whole. Testing its halves too would raise more false alarms.
    wholes = {measure.column for measure in measures}
    for change in (change for change in found.comparisons if change.column in wholes):
        scale = found.scale(change.metric)
        worse = scale.gain(change.delta) < -task.gate.tolerance_of(change.metric)
        concerned = notes.on_scores((system, change.column) for system in compared.outputs)
        yield Measurement(
            test_set=watched.name,
            **change.column._asdict(),
            signature=scores["current", change.column].signature,
            score=scores["current", change.column].score,
            baseline=scores["baseline", change.column].score,
            p_value=change.p_value,
            dropped=worse and change.p_value < task.gate.alpha,
            scale=scale,
            reference_digest=digests.get(change.reference),
            warnings=[note.message for note in concerned],
        )
