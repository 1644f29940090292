"""`reevaluate` decodes what is new, compares it with the baseline, and keeps the result."""

import logging
from collections.abc import Iterator, Sequence
from dataclasses import asdict, replace
from datetime import UTC, datetime
from pathlib import Path
from typing import NamedTuple

from paratune.corpus.references import System
from paratune.corpus.texts import Text
from paratune.decoding.decode import DecodeTask, decode
from paratune.errors import InputError, QualityGateError
from paratune.evaluation.compared import Compared
from paratune.evaluation.evaluator import Evaluator
from paratune.evaluation.mistakes import check_references, require_usable
from paratune.evaluation.report.page import Footnotes
from paratune.evaluation.scores import Resampling
from paratune.evaluation.statistics.significance import holm, least_p_value
from paratune.metrics.metric import Metric
from paratune.monitoring.history import (
    Baseline,
    Evaluation,
    History,
    Measurement,
    Settings,
    changed_settings,
)
from paratune.monitoring.task import ReevaluateTask, WatchedSet
from paratune.monitoring.trend import measurement_label, render_trend
from paratune.storage.locate import locate
from paratune.storage.output import current_result
from paratune.storage.task import digest
from paratune.warning import ScoreWarning, collect_warnings, warn

logger = logging.getLogger(__name__)


class _Trial(NamedTuple):
    """One test set, as the current model has translated it."""

    watched: WatchedSet
    source: str  # The digest of its source text.
    translations: str
    baseline: Baseline | None
    places: list[int | None] | None = None  # After an edit, each line's place in the baseline.

    def is_new(self) -> bool:
        return self.baseline is None or self.places is not None

    def is_baseline(self) -> bool:
        return self.baseline is not None and self.baseline.translations == self.translations


def reevaluate(
    task: ReevaluateTask, out: str | Path, accept: bool = False, recompute: bool = False
) -> Evaluation:
    """Judges the model against each test set's baseline, and adds any new result to the history.

    Args:
        task: The model, the test sets and the gate.
        out: The history's folder or bucket URL.
        accept: Makes the model the baseline. Without it, a model becomes that only for a new
            source text, and only if it has never failed.
        recompute: Decodes the test sets even if this model has translated them before.
    """
    key, history, now = task.key(), History(locate(out)), datetime.now(UTC)
    model, decoding = " + ".join(model.path for model in task.models), _decoding(task)
    fingerprint = digest([model.fingerprint() for model in task.models])[:12]
    sets = [watched.for_target(task.metric_options.language) for watched in task.sets]
    for watched in sets:
        _check_before_decoding(watched)
    trials = [_translate(task, watched, history, recompute) for watched in sets]
    judge = _Judge(task, history)
    if accept:
        promoted = [trial for trial in trials if not trial.is_baseline()]
    else:
        promoted = [trial for trial in trials if trial.is_new()]
        if promoted and (
            history.has_failed(fingerprint, decoding)
            or any(each.dropped for each in judge.measurements(trials))
        ):
            promoted = []
    baselines = {
        trial.source: Baseline(
            accepted=now,
            model=model,
            translations=trial.translations,
            fingerprint=fingerprint,
            by_accept=accept,
            decoding=decoding,
        )
        for trial in promoted
    }
    trials = [
        trial._replace(baseline=baselines[trial.source], places=None)
        if trial in promoted
        else trial
        for trial in trials
    ]
    evaluation = Evaluation(
        time=now,
        identity=digest([key, [each.baseline and each.baseline.translations for each in trials]]),
        model=model,
        fingerprint=fingerprint,
        measurements=judge.measurements(trials),
        decoding=decoding,
        without_baseline=[trial.watched.name for trial in trials if trial.is_new()],
    )
    # The baselines change only now, so that a run which is refused leaves them as they were.
    for trial in promoted:
        history.accept(trial.source, baselines[trial.source], replace=accept)
        logger.info("%s: this model is now the baseline", trial.watched.name)
    _record(history, evaluation)
    return evaluation


def require_no_drop(evaluation: Evaluation) -> None:
    """Raises the error with which the command exits 3, if the model has not passed."""
    if drops := evaluation.drops():
        listed = "; ".join(
            f"{measurement_label(each)}, from {each.shown_on().show(each.baseline)} "
            f"to {each.shown_on().show(each.score)}"
            for each in drops
        )
        problem = f"is significantly worse than the baseline ({listed})"
        before = drops[0].against.decoding if drops[0].against else {}
        if changes := changed_settings(before, evaluation.decoding):
            problem += f". Since the baseline was decoded, {' and '.join(changes)}"
    elif names := ", ".join(evaluation.without_baseline):
        problem = f"has failed before, and the text of {names} is new"
    else:
        return
    raise QualityGateError(
        f"{evaluation.model} {problem}. To make it the baseline, run this once with --accept."
    )


def _decoding(task: ReevaluateTask) -> Settings:
    runtime, endpoint = task.runtime, task.runtime.endpoint
    settings = asdict(task.search) | {"engine": runtime.engine, "precision": runtime.precision}
    if task.languages:
        settings |= {"src_lang": task.languages.source, "tgt_lang": task.languages.target}
    if endpoint:  # A prompt is long, and the fields may hold a secret.
        texts = {"prompt": endpoint.prompt, "request_fields": endpoint.request_fields}
        settings |= {"endpoint": endpoint.url} | {n: digest(t)[:8] for n, t in texts.items()}
    return {name.replace("_", "-"): str(value) for name, value in settings.items()}


def _check_before_decoding(watched: WatchedSet) -> None:
    origins = [segment.origin for segment in watched.source.load("source")]
    if not origins:
        raise InputError(f"{watched.source} is empty, so there is nothing to score.")
    for reference in watched.references:
        require_usable(reference.align(origins, watched.source))


def _translate(
    task: ReevaluateTask, watched: WatchedSet, history: History, recompute: bool
) -> _Trial:
    decoding = DecodeTask(
        task.models, watched.source, task.search, runtime=task.runtime, languages=task.languages
    )
    key = decoding.key()
    name = history.translations_for(key, fresh=recompute)
    is_known = current_result(locate(history.translations(name)), key)
    logger.info("%s: %s", watched.name, "already translated" if is_known else "decoding")
    decode(decoding, history.translations(name))  # It also asks again for any missing lines.
    lines = list(watched.source.lines("source"))
    source = history.keep_source(lines)
    baseline = history.accepted(source)
    if baseline is None and (edited := history.before_edit(lines)):
        return _Trial(watched, source, name, *edited)
    return _Trial(watched, source, name, baseline)


def _record(history: History, evaluation: Evaluation) -> None:
    def outcome(each: Evaluation) -> list[object]:
        shown = ((m.signature, m.shown_on().show(m.score), m.dropped) for m in each.measurements)
        return [each.identity, *shown]

    known = history.evaluations()
    if not known or outcome(known[-1]) != outcome(evaluation):
        history.add(evaluation)
        known.append(evaluation)
    history.report.write(render_trend(known).encode())


class _Judge:
    """Loads each metric once, and scores each pair of translations once."""

    def __init__(self, task: ReevaluateTask, history: History) -> None:
        self._task, self._history = task, history
        self._metrics: dict[str | None, list[Metric]] = {}
        self._measured: dict[tuple[str, datetime], list[Measurement]] = {}

    def measurements(self, trials: Sequence[_Trial]) -> list[Measurement]:
        """Applies the gate to all the tests together."""
        found = []
        for trial in trials:
            if baseline := trial.baseline:
                if (key := (trial.watched.name, baseline.accepted)) not in self._measured:
                    self._measured[key] = list(self._measure(trial, baseline))
                found += self._measured[key]
        gated, gate = [], self._task.gate
        for each, p in zip(found, holm([each.p_value for each in found]), strict=True):
            tolerance = gate.tolerance_of(each.metric)
            is_worse = each.shown_on().gain(each.score - each.baseline) < -tolerance
            verdict = {"p_value": p, "dropped": is_worse and p < gate.alpha}
            gated.append(
                each.model_copy(update=verdict | {"tolerance": tolerance, "alpha": gate.alpha})
            )
        return gated

    def _measure(self, trial: _Trial, baseline: Baseline) -> Iterator[Measurement]:
        with collect_warnings(noticed := list[ScoreWarning]()):
            compared = self._read(trial, baseline)
            check_references(compared.sources, compared.outputs, compared.references)
            metrics = self._metrics_for(compared.language)
        evaluator = Evaluator(
            compared, metrics, self._resampling(compared), "baseline", noticed=noticed
        )
        measures = evaluator.measures()
        found = evaluator.scores(measures)
        scores = {(each.system, each.column): each for each in found.scores}
        digests = {r.name: digest([r.numbers, r.streams])[:16] for r in compared.references}
        notes = Footnotes(found.cautions)
        # Each reference is tested as a whole. Testing its halves too would blunt every test.
        wholes = {measure.column for measure in measures}
        for change in (change for change in found.comparisons if change.column in wholes):
            concerned = notes.on_scores((system, change.column) for system in compared.outputs)
            yield Measurement(
                test_set=trial.watched.name,
                **change.column._asdict(),
                signature=scores["current", change.column].signature,
                score=scores["current", change.column].score,
                baseline=scores["baseline", change.column].score,
                p_value=change.uncorrected_p_value or change.p_value,
                dropped=False,
                scale=found.scale(change.metric),
                against=baseline,
                source_digest=trial.source,
                reference_digest=digests.get(change.reference),
                warnings=[note.message for note in concerned],
            )

    def _read(self, trial: _Trial, baseline: Baseline) -> Compared:
        old, new = (
            Text(self._history.translations(each.translations)) for each in (baseline, trial)
        )
        systems = System("baseline", old if trial.places is None else new), System("current", new)
        watched, language = trial.watched, self._task.metric_options.language
        compared = Compared.read(systems, watched.references, watched.source, language)
        if trial.places is not None:
            known, pairs = (
                list(old.lines()),
                zip(trial.places, compared.outputs["current"], strict=True),
            )
            compared.outputs["baseline"] = [own if n is None else known[n] for n, own in pairs]
            if added := trial.places.count(None):
                message = (
                    f"{added:,} new line(s) of {watched.name} count as ties with the baseline."
                )
                warn(ScoreWarning(message))
        return compared

    def _metrics_for(self, language: str | None) -> list[Metric]:
        if language not in self._metrics:
            options = replace(self._task.metric_options, language=language)
            # The engine and the precision are the translation model's. A metric has its own.
            runtime = replace(self._task.runtime, engine="auto", precision="auto")
            names = dict.fromkeys(self._task.metrics)
            self._metrics[language] = [options.build(name, runtime) for name in names]
        return self._metrics[language]

    def _resampling(self, compared: Compared) -> Resampling:
        """Takes segments where the documents are so few that no model could ever fail."""
        task, everything = self._task, range(len(compared.origins))
        tests = len(task.metrics) * sum(len(each.references) or 1 for each in task.sets)
        covered = [reference.numbers for reference in compared.references] or [list(everything)]
        documents = min(len({compared.origins[n].document for n in own}) for own in covered)
        can_fail = tests * least_p_value(documents, Resampling.trials) < task.gate.alpha
        return Resampling(bootstrap=0, by=None if can_fail else "segment")
