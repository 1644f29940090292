"""Measures a model on the dev set during training."""

import logging

from paratune.corpus.pairs import usable
from paratune.corpus.parallel import Corpus
from paratune.corpus.references import AlignedReference, Reference
from paratune.corpus.segments import WHOLE_SET
from paratune.engines.protocols import Runtime, Scorer, Search, Translator
from paratune.errors import InputError
from paratune.evaluation.mistakes import check_references
from paratune.metrics.metric import Metric
from paratune.metrics.table import MetricOptions
from paratune.training.settings import LOSS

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
            hardware = Runtime(device=runtime.device, threads=runtime.threads)
            options = MetricOptions(language=dev.direction.languages().target)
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
        reasons = ", ".join(f"{reason} {count:,}" for reason, count in left_out.items())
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
