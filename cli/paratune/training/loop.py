"""The training loop: update, validate on the dev set, save, and stop."""

import logging
import math
import signal
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass, field, replace
from itertools import pairwise
from pathlib import Path
from typing import Any

from paratune import progress
from paratune.corpus.pairs import explain_counts, usable
from paratune.corpus.parallel import Corpus
from paratune.corpus.references import AlignedReference, Reference
from paratune.corpus.segments import WHOLE_SET
from paratune.engines.learning import Interrupted, Learner, Loss, Team, Update
from paratune.engines.protocols import Runtime, Scorer, Search, Translator
from paratune.errors import InputError, ParatuneError, Stopped
from paratune.evaluation.mistakes import check_references
from paratune.metrics.metric import Metric
from paratune.metrics.table import MetricOptions
from paratune.stopping import deferred_stop, stop_requested
from paratune.storage.workspace import Workspace
from paratune.training.dataset import Cursor, PlannedUpdate, Updates, ahead, target_tokens
from paratune.training.settings import LOSS, Duration

logger = logging.getLogger(__name__)

_TRIAL_SEGMENTS = 20


class Validator:
    def __init__(
        self, dev: Corpus, reference: Reference | None, criterion: str, runtime: Runtime
    ) -> None:
        sources, aligned = _with_reference(dev, reference) if reference else _with_targets(dev)
        self._sources = [sources[number] for number in aligned.numbers]
        self._references = aligned.streams
        self._metric, self._metric_key = None, f"dev_{criterion.partition(':')[0]}"
        if criterion != LOSS:
            # The engine and the precision were chosen for the translation model, not the metric's.
            hardware = replace(runtime, engine="auto", precision="auto")
            languages = dev.direction.languages()
            options = MetricOptions(language=languages.target, source_language=languages.source)
            self._metric = options.build(criterion, hardware)
            # A metric that cannot run should fail now, and not after hours of training.
            self._score(self._metric, self._references[0][:_TRIAL_SEGMENTS])

    def measure(self, scorer: Scorer, translator: Translator) -> dict[str, float]:
        pairs = [p for lines in self._references for p in zip(self._sources, lines, strict=True)]
        found = scorer.score(pairs)
        measures = {"dev_loss": -sum(f.logprob for f in found) / sum(f.tokens for f in found)}
        if self._metric:
            best = translator.translate(list(enumerate(self._sources)), Search())
            measures[self._metric_key] = self._score(self._metric, [h[0].text for h in best])
        return measures

    def merit(self, measures: dict[str, float]) -> list[float]:
        """Higher is better. The loss breaks ties, since BLEU, for one, stays at 0 early on."""
        score = 0.0
        if self._metric:
            score = measures[self._metric_key] * (1 if self._metric.higher_is_better else -1)
        return [score, -measures["dev_loss"]]

    def _score(self, metric: Metric, translations: list[str]) -> float:
        """Scores the translations of the dev set, or of its first segments."""
        segments = range(len(translations))
        statistics = metric.statistics(translations, self._references, segments, self._sources)
        return float(metric.score(statistics.sum(0)))


def _with_targets(dev: Corpus) -> tuple[list[str], AlignedReference]:
    left_out: dict[str, int] = {}
    pairs = list(usable(dev.pairs(), left_out))
    _require_some(dev, len(pairs))
    if left_out:
        reasons = explain_counts(left_out)
        logger.warning("Some pairs of the dev set %s are left out: %s.", dev.path, reasons)
    sources, targets = map(list, zip(*pairs, strict=True))
    aligned = AlignedReference(dev.path, WHOLE_SET, list(range(len(pairs))), [targets])
    # There is no translation yet, but the source shares enough names and numbers to show a shift.
    check_references(sources, {}, [aligned])
    return sources, aligned


def _with_reference(dev: Corpus, reference: Reference) -> tuple[list[str], AlignedReference]:
    segments = list(dev.segment_pairs())
    _require_some(dev, len(segments))
    sources, targets = ([pair[side].text for pair in segments] for side in (0, 1))
    aligned = reference.align([source.origin for source, _ in segments], dev.path)
    # Either side of the dev set can show that the reference is shifted. Its targets may be blank.
    check_references(
        sources, {dev.path: targets} if any(map(str.strip, targets)) else {}, [aligned]
    )
    return sources, aligned


def _require_some(dev: Corpus, pairs: int) -> None:
    if not pairs:
        raise InputError(f"{dev.path} is empty. Give --dev some sentence pairs.")


_STATE = "training.state"
_MOST_SKIPPED = 0.1  # Training has diverged if it skips more than this share of its updates.
_CURVE_POINTS = 20  # The most points of the training loss between two validations.


@dataclass
class Position:
    """All that the loop itself must remember in order to resume."""

    step: int = 0
    epoch: int = 0
    part: int = 0
    batch: int = 0  # The number of the next batch within the epoch's part.
    pairs: int = 0
    target_tokens: int = 0
    best_step: int = 0
    best_merit: list[float] | None = None
    stalled: int = 0  # The validations since the best one.
    skipped: int = 0  # The updates whose gradient was not finite, and which changed no weight.
    history: list[dict[str, Any]] = field(default_factory=list)


@dataclass
class Loop:
    """Every process of the team runs it, but only the leader validates and saves."""

    learner: Learner
    team: Team
    updates: Updates
    validator: Validator | None
    duration: Duration
    workspace: Workspace
    position: Position = field(default_factory=Position)

    def run(self, saved: Path | None, is_warm_start: bool) -> None:
        """With a warm start and a dev set, the starting model competes with the checkpoints."""
        if saved:
            self.position = Position(**self.learner.restore_state(saved))
            self.workspace.counts["resumed_at_step"] = self.position.step
            logger.info("Resuming after step %d", self.position.step)
        self.team.begin(self.position.step)
        total = min(filter(None, [self.duration.max_steps, self.updates.expected()]), default=None)
        self.learner.on_step = lambda step: progress.report("training step", step, total)
        with deferred_stop():
            with suppress(Interrupted):
                if is_warm_start and self.validator and not self.position.step:
                    self._validate()
                self._train()
            if stopping := self.team.any(stop_requested()):
                self._save()
                logger.info("Saved after step %d", self.position.step)
                self.team.wait()  # torchrun would end the leader if another process left now.
        if stopping:  # Another process got the signal.
            raise Stopped(signal.SIGTERM)

    def _train(self) -> None:
        at = self.position
        self.learner.finish_interrupted()
        self._validate_if_due()
        last_save = time.monotonic()
        plans = self.updates.starting_at(Cursor(at.epoch, at.part, at.batch))
        for planned, update in ahead(self._prepare, plans):
            if self.team.any(stop_requested() or self._is_done()):
                break
            at.step, (at.epoch, at.part, at.batch) = at.step + 1, planned.after
            at.pairs += sum(map(len, planned.batches))
            at.target_tokens += update.tokens
            self.learner.update(update, at.step)
            self._validate_if_due()
            if time.monotonic() - last_save >= self.duration.save_every:
                self._save()
                last_save = time.monotonic()
        if not self.team.any(stop_requested()):
            self._validate()

    def _prepare(self, planned: PlannedUpdate) -> Update:
        own = [self.updates.dataset.read(places) for places in planned.share(self.team)]
        return self.learner.prepare(Update(own, sum(map(target_tokens, planned.batches))))

    def _is_done(self) -> bool:
        at, limit = self.position, self.duration
        return at.step == limit.max_steps or 0 < limit.patience <= at.stalled

    def _validate_if_due(self) -> None:
        if self.position.step and self.position.step % self.duration.validate_every == 0:
            self._validate()

    def _validate(self) -> None:
        at = self.position
        losses = self.learner.take_losses()
        if not self.team.leads or (at.history and at.history[-1]["step"] == at.step):
            return
        if skipped := sum(not math.isfinite(loss.total) for loss in losses):
            if skipped > _MOST_SKIPPED * len(losses) and skipped > 1:
                raise _diverged(at.step)
            losses = [loss for loss in losses if math.isfinite(loss.total)]
            at.skipped += skipped
        measures = {"train_loss": _mean(losses)} if losses else {}
        merit = [float(at.step)]  # Without a dev set, the latest checkpoint is saved.
        if self.validator:
            measures |= self.validator.measure(*self.learner.averaged())
            merit = self.validator.merit(measures)
        if at.skipped == at.step > 0 or not all(map(math.isfinite, merit)):
            raise _diverged(at.step)
        at.stalled += 1
        if at.best_merit is None or merit > at.best_merit:
            at.best_merit, at.best_step, at.stalled = merit, at.step, 0
            self.learner.mark_best()
        curve = _curve(losses, at.history[-1]["step"] if at.history else 0, at.step)
        at.history.append({"step": at.step, "pairs": at.pairs, **measures, "train_curve": curve})
        shown = ", ".join(f"{name} {value:.3f}" for name, value in measures.items())
        is_best = self.validator and at.step and not at.stalled
        logger.info("Step %d: %s%s", at.step, shown, " (best)" if is_best else "")

    def _save(self) -> None:
        if self.team.leads:
            draft = self.workspace.scratch / _STATE
            self.learner.save_state(draft, asdict(self.position))
            (self.workspace.state / _STATE).take(draft)


def saved_state(workspace: Workspace) -> Path | None:
    saved = workspace.state / _STATE
    return saved.local() if saved.is_file() else None


def _diverged(step: int) -> ParatuneError:
    return ParatuneError(f"Training diverged by step {step}. Lower --learning-rate.")


def _mean(losses: Sequence[Loss]) -> float:
    return sum(loss.total for loss in losses) / max(1, sum(loss.tokens for loss in losses))


def _curve(losses: Sequence[Loss], first_step: int, last_step: int) -> list[list[float]]:
    """Averages runs of updates into [step, loss] points. Marian may make a few more or fewer."""
    count, steps = len(losses), last_step - first_step
    points = min(count, steps, _CURVE_POINTS)
    ends = [count * point // points for point in range(1, points + 1)]
    return [
        [first_step + steps * end // count, round(_mean(losses[start:end]), 4)]
        for start, end in pairwise([0, *ends])
    ]
