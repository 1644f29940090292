"""What the learned metrics share: each distinct input goes through the network only once."""

import importlib.util
import math
from abc import abstractmethod
from collections import OrderedDict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import chain, compress
from statistics import fmean
from typing import TYPE_CHECKING, ClassVar, NamedTuple, Protocol, TypeVar

from paratune.engines.protocols import Runtime
from paratune.errors import InputError
from paratune.metrics.learned.checkpoint import MetricModel, ModelFiles
from paratune.metrics.learned.halving import halves
from paratune.metrics.metric import MeanMetric, MetricSettings, Streams
from paratune.metrics.table import require_texts
from paratune.storage.task import Input
from paratune.storage.workspace import EngineUse

if TYPE_CHECKING:
    from numpy import ndarray

    from paratune.arrays import Floats

T = TypeVar("T")
Passage = tuple[str, ...]  # The texts that a network reads together, as one sequence.
_COMPARISONS_AT_ONCE = 16_384
_CHARACTERS_AT_ONCE = 1_000_000  # A tokeniser needs about a hundred bytes for each.
_PASSAGES_KEPT = 65_536  # Their vectors take 270 MB where each has 1,024 numbers.


class SegmentTexts(NamedTuple):
    """One comparison: a translation with its source and at most one of its references."""

    hypothesis: str
    source: str | None
    reference: str | None

    def size(self) -> int:
        return sum(len(text or "") for text in self)

    def halved(self) -> "list[SegmentTexts]":
        given = {name: text for name, text in self._asdict().items() if text}
        parts = halves(list(given.values()))
        return [self._replace(**dict(zip(given, part, strict=True))) for part in parts]


class MetricNetwork(Protocol):
    use: EngineUse

    def encode(self, passages: Sequence[Passage]) -> "list[ndarray | None]":
        """Returns a vector for each passage, or None for one that is too long for the network."""

    def combine(self, vectors: "ndarray", rows: "ndarray") -> "Sequence[float] | Floats":
        """Returns a score for each row, which lists the vectors of one comparison's passages."""


class LearnedMetric(MeanMetric):
    takes_model = True
    decimals = 4
    packages: ClassVar[tuple[str, ...]] = ("torch", "huggingface_hub", "safetensors", "tokenizers")

    def __init__(self, settings: MetricSettings) -> None:
        super().__init__(settings)
        if absent := [name for name in self.packages if not importlib.util.find_spec(name)]:
            raise InputError(
                f"The metric {self.name} needs {', '.join(absent)}. "
                "Install paratune with the extra `hf`."
            )
        runtime = settings.runtime
        if runtime.precision == "auto":  # Scores should not depend on the kind of device.
            runtime = replace(runtime, precision="float32")
        files = MetricModel(settings.model).fetch(self._check)
        try:
            self._network = self._load(files, runtime)
        except KeyError as error:
            raise InputError(
                f"{files.name} has no {error}. Is it a model for {self.title}?"
            ) from error
        self.use, self._revision = self._network.use, files.revision
        self._recent = OrderedDict[Passage, "ndarray | None"]()

    @abstractmethod
    def _check(self, settings: ModelFiles) -> None:
        """Refuses a model that paratune cannot run, before its weights are downloaded."""

    @abstractmethod
    def _load(self, files: ModelFiles, runtime: Runtime) -> MetricNetwork:
        """Loads the network, and records which texts it needs."""

    @abstractmethod
    def _passages(self, comparison: SegmentTexts) -> list[Passage]:
        """Returns what the network has to encode for this comparison."""

    @classmethod
    def inputs(cls, model: str) -> list[Input]:
        return [MetricModel(model)]

    def signature(self, references: int) -> str:
        counted = super().signature(references if self.reads_reference else 0)
        return f"{counted}|revision:{self._revision}|precision:{self._network.use.precision}"

    def segment_scores(
        self, hypotheses: Sequence[str], references: Streams, sources: Sequence[str] | None
    ) -> "Floats":
        """Gives each hypothesis the mean of its scores against each of its references."""
        require_texts(self, sources is not None, bool(references))
        streams = references if self.reads_reference else []

        def comparisons(number: int) -> list[SegmentTexts]:
            texts = [stream[number] for stream in streams]
            # A blank line in one of several references means that the segment lacks that one.
            usable: Sequence[str | None] = [t for t in texts if t.strip()] or texts[:1] or [None]
            source = None if sources is None else sources[number]
            return [SegmentTexts(hypotheses[number], source, text) for text in usable]

        return self._mean_scores(map(comparisons, range(len(hypotheses))))

    def agreement(
        self, lists: Sequence[Sequence[str]], sources: Sequence[str] | None = None
    ) -> "Floats":
        if not self.reads_reference:
            raise InputError(
                f"The metric {self.name} reads no reference, so it cannot compare candidates with "
                "each other. Use it with --quality."
            )
        require_texts(self, sources is not None, has_reference=True)

        def comparisons(number: int) -> Iterable[list[SegmentTexts]]:
            texts, source = lists[number], None if sources is None else sources[number]
            for own, text in enumerate(texts):
                others = [*texts[:own], *texts[own + 1 :]] or [text]
                yield [SegmentTexts(text, source, other) for other in others]

        return self._mean_scores(group for n in range(len(lists)) for group in comparisons(n))

    def _mean_scores(self, every_group: Iterable[list[SegmentTexts]]) -> "Floats":
        """There is a group of comparisons for each hypothesis. Returns each group's mean score."""
        import numpy as np

        means = []
        for groups in _runs(every_group, len, _COMPARISONS_AT_ONCE):
            scores = self._scores(list(dict.fromkeys(c for g in groups for c in g)))
            # An exact sum keeps equal candidates tied, whatever the order of their comparisons.
            means += [math.fsum(scores[c] for c in group) / len(group) for group in groups]
        if not all(map(math.isfinite, means)):
            raise InputError(
                f"{self.name} gave a score that is not a number. Is the model damaged?"
            )
        return np.array(means, float)

    def _scores(self, comparisons: list[SegmentTexts]) -> dict[SegmentTexts, float]:
        """A comparison that is too long gets the mean score of its halves, weighted by length."""
        import numpy as np

        numbers: dict[Passage, int] = {}
        rows = np.array(
            [[numbers.setdefault(p, len(numbers)) for p in self._passages(c)] for c in comparisons]
        )
        vectors, scores = self._encoded(list(numbers)), dict[SegmentTexts, float]()
        is_encoded = np.array([vector is not None for vector in vectors])
        if (fits := is_encoded[rows].all(1)).any():
            stacked = np.stack([vector for vector in vectors if vector is not None])
            found = self._network.combine(stacked, (is_encoded.cumsum() - 1)[rows[fits]])
            scores.update(zip(compress(comparisons, fits), found, strict=True))
        if long := {whole: self._halved(whole) for whole in compress(comparisons, ~fits)}:
            parts = self._scores(list(dict.fromkeys(chain.from_iterable(long.values()))))
            for whole, both in long.items():
                scores[whole] = fmean([parts[half] for half in both], [h.size() + 1 for h in both])
        return scores

    def _halved(self, comparison: SegmentTexts) -> list[SegmentTexts]:
        if comparison.size() <= len(comparison):
            raise InputError(f"{self.name} has no room for any text. Check its length limit.")
        return comparison.halved()

    def _encoded(self, passages: list[Passage]) -> "list[ndarray | None]":
        """Encodes the passages, except those that an earlier call has encoded recently."""
        recent = self._recent
        unknown = (passage for passage in passages if passage not in recent)
        for new in _runs(unknown, lambda texts: sum(map(len, texts)), _CHARACTERS_AT_ONCE):
            recent.update(zip(new, self._network.encode(new), strict=True))
        found = [recent[passage] for passage in passages]
        for passage in passages:
            recent.move_to_end(passage)
        while len(recent) > _PASSAGES_KEPT:
            recent.popitem(last=False)
        return found


def _runs(items: Iterable[T], size: Callable[[T], int], limit: int) -> Iterator[list[T]]:
    """Cuts the items into lists, each of which ends as soon as its sizes add up to `limit`."""
    run, total = [], 0
    for item in items:
        run.append(item)
        total += size(item)
        if total >= limit:
            yield run
            run, total = [], 0
    if run:
        yield run
