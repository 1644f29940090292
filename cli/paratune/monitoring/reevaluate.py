"""`reevaluate`: decode what is new, compare it with the accepted baseline, and keep the result."""

import logging
from collections.abc import Iterator
from datetime import UTC, datetime
from pathlib import Path

from paratune.corpus.references import System
from paratune.corpus.texts import Text
from paratune.decoding.decode import DecodeTask, decode
from paratune.errors import QualityGateError
from paratune.evaluation.scores import gain
from paratune.evaluation.scoring import Resampling, ScoreTask, score
from paratune.monitoring.history import Baseline, Evaluation, History, Measurement
from paratune.monitoring.task import ReevaluateTask, WatchedSet
from paratune.monitoring.trend import render_trend
from paratune.storage.locate import locate
from paratune.storage.output import current_result
from paratune.storage.task import digest

logger = logging.getLogger(__name__)


def reevaluate(task: ReevaluateTask, out: str | Path, accept: bool = False) -> Evaluation:
    """With `accept`, the model becomes the baseline. An unchanged result adds no entry."""
    key, history, now = task.key(), History(locate(out)), datetime.now(UTC)
    model = " + ".join(model.path for model in task.models)
    for watched in task.sets:  # before anything is decoded or accepted
        origins = [segment.origin for segment in watched.source.segments("source")]
        for reference in watched.references:
            reference.align(origins, watched.source)
    measurements, baselines = list[Measurement](), []
    for watched in task.sets:
        current = _translations(task, watched, history)
        candidate = Baseline(accepted=now, model=model, translations=current)
        baseline = history.baseline(digest(_source_text(watched))[:16], candidate, accept)
        if baseline == candidate:
            logger.info("%s: this model is now the baseline", watched.name)
        baselines.append(baseline.translations)
        folders = history.translations(baseline.translations), history.translations(current)
        measurements += _measure(task, watched, *folders)
    evaluation = Evaluation(
        time=now,
        identity=digest([key, baselines]),
        model=model,
        fingerprint=digest([model.fingerprint() for model in task.models])[:12],
        measurements=measurements,
    )
    known = history.evaluations()
    if not known or known[-1].identity != evaluation.identity:
        history.add(evaluation)
        known.append(evaluation)
    history.report.write(render_trend(known).encode())
    return evaluation


def require_no_drop(evaluation: Evaluation) -> None:
    if drops := evaluation.drops():
        listed = "; ".join(
            f"{d.test_set}, {d.reference}: {d.metric} {d.baseline:.2f} -> {d.score:.2f}"
            for d in drops
        )
        raise QualityGateError(
            f"{evaluation.model} is significantly worse than the baseline ({listed}). "
            "If that is intended, run this once with --accept."
        )


def _source_text(watched: WatchedSet) -> list[str]:
    """The text itself, so that a file that is moved or uploaded again keeps its baseline."""
    return list(watched.source.lines("source"))


def _translations(task: ReevaluateTask, watched: WatchedSet, history: History) -> str:
    decoding = DecodeTask(
        task.models, watched.source, task.search, runtime=task.runtime, languages=task.languages
    )
    name = decoding.key()[:16]
    if current_result(locate(history.translations(name)), decoding.key()):
        logger.info("%s: already translated by this model", watched.name)
    else:
        logger.info("%s: decoding", watched.name)
        decode(decoding, history.translations(name))
    return name


def _measure(
    task: ReevaluateTask, watched: WatchedSet, baseline: str, current: str
) -> Iterator[Measurement]:
    found = score(
        ScoreTask(
            systems=(System("baseline", Text(baseline)), System("current", Text(current))),
            references=watched.references,
            source=watched.source,
            metrics=task.metrics,
            metric_options=task.metric_options,
            baseline="baseline",
            resampling=Resampling(bootstrap=0),
        )
    )
    scores = {(each.system, each.column): each for each in found.scores}
    # One test a reference: testing its halves too would only raise more false alarms.
    covered = {reference.name: reference.subset for reference in watched.references}
    for change in found.comparisons:
        if change.subset == covered[change.reference]:
            worse = gain(change.metric, change.delta) < -task.gate.tolerance
            yield Measurement(
                test_set=watched.name,
                **change.column._asdict(),
                signature=scores["current", change.column].signature,
                score=scores["current", change.column].score,
                baseline=scores["baseline", change.column].score,
                p_value=change.p_value,
                dropped=worse and change.p_value < task.gate.alpha,
            )
