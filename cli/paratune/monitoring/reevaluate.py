"""`reevaluate` decodes what is new, compares it with the baseline, and keeps the result."""

import logging
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import asdict, replace
from datetime import UTC, datetime
from pathlib import Path
from typing import NamedTuple

from paratune.corpus.references import System
from paratune.corpus.texts import Text
from paratune.decoding.decode import DecodeTask, decode
from paratune.engines.flaws import ENGINE_FAILED
from paratune.engines.models import Model
from paratune.errors import InputError, ParatuneError, QualityGateError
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
from paratune.storage.destination import current_result
from paratune.storage.locate import locate
from paratune.storage.task import digest
from paratune.warning import ScoreWarning, collect_warnings, warn

logger = logging.getLogger(__name__)


class _Trial(NamedTuple):
    """The current model's translations of one test set, and what they are judged against."""

    watched: WatchedSet
    source: str  # The digest of its source text.
    translations: str
    baseline: Baseline | None
    # For the baseline of the text before an edit: each line's place in it, or None for a new line.
    places: list[int | None] | None = None


def reevaluate(
    task: ReevaluateTask, out: str | Path, accept: bool = False, recompute: bool = False
) -> Evaluation:
    """Judges the model against each test set's baseline, and adds any new result to the history.

    Args:
        task: The model, the test sets and the gate.
        out: The history's folder or bucket URL.
        accept: Makes the model the baseline. Without it, only the first model becomes that.
        recompute: Decodes the test sets even if this model has translated them before.
    """
    return _Run(task, History(locate(out)), accept, recompute).evaluate()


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
        problem = (
            f"cannot be judged on the new text of {names}, which the accepted model has not "
            "translated. Run this once with that model and its settings"
        )
    else:
        return
    raise QualityGateError(
        f"{evaluation.model} {problem}. With --accept, this model becomes the baseline."
    )


def _fingerprint(models: Sequence[Model]) -> str:
    return digest([model.fingerprint() for model in models])[:12]


def _decoding(task: ReevaluateTask) -> Settings:
    runtime, endpoint = task.runtime, task.model_runtime().endpoint
    settings = asdict(task.search) | {"engine": runtime.engine, "precision": runtime.precision}
    if task.languages:
        settings |= {"src_lang": task.languages.source, "tgt_lang": task.languages.target}
    if endpoint:  # A prompt is long, and the fields may hold a secret.
        texts = {"prompt": endpoint.prompt, "request_fields": endpoint.request_fields}
        urls = [endpoint.url, *(f"{each.name}={each.url}" for each in endpoint.named)]
        settings["endpoint"] = " ".join(filter(None, urls))
        settings |= {name: digest(text)[:8] for name, text in texts.items()}
    for name, files in (("glossary", [task.assets.glossary]), ("memory", task.assets.memory)):
        contents = [file.fingerprint() for file in files if file]
        settings[name] = digest(contents)[:8] if contents else "none"
    return {name.replace("_", "-"): str(value) for name, value in settings.items()}


def _check_before_decoding(watched: WatchedSet) -> None:
    origins = [segment.origin for segment in watched.source.load("source")]
    if not origins:
        raise InputError(f"{watched.source} is empty, so there is nothing to score.")
    for reference in watched.references:
        require_usable(reference.align(origins, watched.source))


def _record(history: History, evaluation: Evaluation) -> None:
    def outcome(each: Evaluation) -> list[object]:
        shown = ((m.signature, m.shown_on().show(m.score), m.dropped) for m in each.measurements)
        return [each.identity, *shown]

    known = history.evaluations()
    if not known or outcome(known[-1]) != outcome(evaluation):
        history.add(evaluation)
        known.append(evaluation)
    history.report.write(render_trend(known).encode())


class _Run:
    """One evaluation of one model."""

    def __init__(self, task: ReevaluateTask, history: History, accept: bool, fresh: bool) -> None:
        self._task, self._history, self._accept, self._fresh = task, history, accept, fresh
        self._metrics: dict[str | None, list[Metric]] = {}
        self._current = Baseline(
            accepted=datetime.now(UTC),
            model=" + ".join(model.path for model in task.models),
            translations="none",  # Each test set has its own.
            fingerprint=_fingerprint(task.models),
            by_accept=accept,
            decoding=_decoding(task),
        )

    def evaluate(self) -> Evaluation:
        task, history, current = self._task, self._history, self._current
        key = task.key()
        sets = [watched.for_target(task.metric_options.language) for watched in task.sets]
        for watched in sets:
            _check_before_decoding(watched)
        trials = list(map(self._trial, sets))
        baselines = [trial.baseline and trial.baseline.translations for trial in trials]
        evaluation = Evaluation(
            time=current.accepted,
            identity=digest([key, baselines]),
            model=current.model,
            fingerprint=current.fingerprint or "",
            measurements=self._gated([each for trial in trials for each in self._measure(trial)]),
            decoding=current.decoding,
            without_baseline=[trial.watched.name for trial in trials if not trial.baseline],
        )
        # The baselines change only now, so that a run which is refused leaves them as they were.
        for watched, source, _, baseline, places in trials:
            if baseline and places is None and baseline != history.accepted(source):
                history.accept(source, baseline, replace=self._accept)
                logger.info("%s: %s is now the baseline", watched.name, baseline.model)
        _record(history, evaluation)
        return evaluation

    def _trial(self, watched: WatchedSet) -> _Trial:
        """A new text gets its baseline from the accepted model, and from no other."""
        history, name = self._history, self._translate(self._task.models, watched, self._fresh)
        lines = list(watched.source.lines("source"))
        source = history.keep_source(lines)
        stored, latest = history.accepted(source), history.latest()
        if stored and (not self._accept or stored.translations == name):
            baseline = stored
        elif self._accept or latest is None:
            baseline = self._current.model_copy(update={"translations": name})
        elif models := self._at_hand(latest):
            own = name if models == self._task.models else self._translate(models, watched, False)
            baseline = latest.model_copy(update={"translations": own})
        else:
            return _Trial(watched, source, name, *history.before_edit(lines) or (None, None))
        return _Trial(watched, source, name, baseline)

    def _at_hand(self, accepted: Baseline) -> tuple[Model, ...] | None:
        """Returns the accepted model, if this run can decode with it as it was accepted."""
        task = self._task
        if changed_settings(accepted.decoding, self._current.decoding):
            return None
        if accepted.fingerprint == self._current.fingerprint:
            # With --recompute the user says that an endpoint's model may have changed.
            return None if task.model_runtime().endpoint and self._fresh else task.models
        models = tuple(map(Model, accepted.model.split(" + ")))
        with suppress(InputError):  # It may have been deleted.
            if not task.model_runtime().endpoint and _fingerprint(models) == accepted.fingerprint:
                return models
        return None

    def _translate(self, models: tuple[Model, ...], watched: WatchedSet, fresh: bool) -> str:
        """Returns the name of the translations in the history."""
        task, history = self._task, self._history
        assets = task.assets
        if assets.over(models[0].kind().assets()).memory:
            assets = assets.without(watched.references)
        decoding = DecodeTask(
            models,
            watched.source,
            task.search,
            runtime=task.model_runtime(),
            languages=task.languages,
            assets=assets,
        )
        key = decoding.key()
        name = history.translations_for(key, fresh)
        is_known = current_result(locate(history.translations(name)), key)
        logger.info("%s: %s", watched.name, "already translated" if is_known else "decoding")
        result = decode(decoding, history.translations(name))  # It asks again for missing lines.
        lacking = result.manifest.counts.get(ENGINE_FAILED) if result else 0
        if lacking and not task.runtime.allow_gaps:  # An outage is no baseline, and no drop.
            raise ParatuneError(
                f"{lacking:,} line(s) of {watched.name} did without an engine, so the system was "
                "not judged. Run the same command again to ask for only those, or judge it as it "
                "is with --allow-gaps."
            )
        return name

    def _gated(self, found: list[Measurement]) -> list[Measurement]:
        """Applies the gate to all the tests together."""
        gate = self._task.gate
        for each, p in zip(found, holm([each.p_value for each in found]), strict=True):
            each.p_value, each.alpha, each.tolerance = p, gate.alpha, gate.tolerance_of(each.metric)
            is_worse = each.shown_on().gain(each.score - each.baseline) < -each.tolerance
            each.dropped = is_worse and p < gate.alpha
        return found

    def _measure(self, trial: _Trial) -> Iterator[Measurement]:
        if not (baseline := trial.baseline):
            return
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
            known = list(old.lines())
            pairs = zip(trial.places, compared.outputs["current"], strict=True)
            compared.outputs["baseline"] = [own if n is None else known[n] for n, own in pairs]
            if added := trial.places.count(None):
                warn(ScoreWarning(f"{added:,} new line(s) of {watched.name} count as ties."))
        return compared

    def _metrics_for(self, language: str | None) -> list[Metric]:
        if language not in self._metrics:
            task = self._task
            glossary = task.assets.over(task.models[0].kind().assets()).glossary
            told = glossary if task.has_judge() else None
            options = replace(task.metric_options, language=language, glossary=told)
            if direction := task.languages or task.models[0].known_languages():
                options = replace(options, source_language=direction.source)
            # The engine and the precision are the translation model's. A metric has its own.
            runtime = replace(task.runtime, engine="auto", precision="auto")
            self._metrics[language] = options.build_all(task.metrics, runtime)
        return self._metrics[language]

    def _resampling(self, compared: Compared) -> Resampling:
        """Takes segments where the documents are so few that no model could ever fail."""
        task, everything = self._task, range(len(compared.origins))
        tests = len(task.metrics) * sum(len(each.references) or 1 for each in task.sets)
        covered = [reference.numbers for reference in compared.references] or [list(everything)]
        documents = min(len({compared.origins[n].document for n in own}) for own in covered)
        can_fail = tests * least_p_value(documents, Resampling.trials) < task.gate.alpha
        return Resampling(bootstrap=0, by=None if can_fail else "segment")
