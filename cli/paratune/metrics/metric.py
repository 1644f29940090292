"""What every metric offers: statistics for each segment, and a score of their sum."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, ClassVar, Literal, NamedTuple

from paratune.corpus.glossary.terms import Glossary
from paratune.engines.protocols import Runtime
from paratune.storage.task import Input
from paratune.storage.workspace import EngineUse

if TYPE_CHECKING:
    from paratune.arrays import Floats

Tokeniser = Literal["13a", "intl", "zh", "ja-mecab", "ko-mecab", "char", "none"]
Streams = Sequence[Sequence[str]]  # For each reference translation, a text for each segment.
_PAIRS_AT_ONCE = 20_000  # This keeps the memory for consensus linear in the length of a list.


@dataclass(frozen=True)
class MetricSettings:
    """All that the user has said about a metric. Each metric reads what applies to it."""

    name: str  # This is what the user wrote, such as bleu or comet:Unbabel/wmt22-comet-da.
    tokenise: Tokeniser | None = None
    lowercase: bool = False
    language: str | None = None  # The language of the translations.
    runtime: Runtime = field(default_factory=Runtime)
    glossary: Glossary | None = None  # It is for a metric that `reads_glossary`.
    source_language: str | None = None
    encoding: str = "utf-8"  # Of the files that the metric reads.

    @property
    def model(self) -> str:
        """The hub name or folder after the colon."""
        return self.name.partition(":")[2]


class ErrorSpan(NamedTuple):
    """An error that a metric has found in a translation."""

    span: str  # It is quoted from the translation, or for an omission from the source.
    category: str
    severity: str  # It is minor, major or critical, or empty if the metric did not say.


class Metric(ABC):
    title: ClassVar[str]  # The metric's name in tables.
    higher_is_better: ClassVar[bool] = True
    takes_model: ClassVar[bool] = False  # Whether it is spelt NAME:MODEL.
    argument_name: ClassVar[str] = "NAME"  # What help texts call that MODEL.
    loads_network: ClassVar[bool] = True  # Whether that MODEL runs here, and so needs torch.
    reads_glossary: ClassVar[bool] = False
    decimals: ClassVar[int] = 2  # The number of decimal places that tables show.
    # A learned metric sets these four when it has read its model's configuration.
    needs_source: bool = False
    needs_reference: bool = True
    reads_reference: bool = True  # A quality estimator ignores any reference that it is given.
    use: EngineUse | None = None

    def __init__(self, settings: MetricSettings) -> None:
        self.settings, self.name = settings, settings.name

    @classmethod
    def inputs(cls, model: str) -> list[Input]:
        """Returns the files that the scores depend on, without opening them."""
        return []

    @abstractmethod
    def statistics(
        self,
        hypotheses: Sequence[str],
        references: Streams,
        segments: Sequence[int] | None = None,
        sources: Sequence[str] | None = None,
    ) -> "Floats":
        """Returns a row for each hypothesis.

        `sources` and each stream of `references` have a text for each segment, and `references`
        is empty where there is none. `segments` says which segment each hypothesis translates.
        By default the first translates the first, and so on.
        """

    @abstractmethod
    def score(self, totals: "Floats") -> "Floats":
        """Turns statistics that were summed over segments into scores, along the last axis."""

    def score_each(self, rows: "Floats") -> "Floats":
        """Turns the statistics of single segments into their scores, along the last axis."""
        return self.score(rows)

    def errors(
        self,
        hypotheses: Sequence[str],
        references: Streams,
        segments: Sequence[int],
        sources: Sequence[str] | None,
    ) -> Sequence[tuple[ErrorSpan, ...] | None] | None:
        """Returns the errors of hypotheses that it has just scored, if the metric names any.

        A hypothesis that it could not judge has None, and `score` leaves its segment out.
        """
        return None

    def signature(self, references: int) -> str:
        """Names the settings that two scores must share to be comparable."""
        return f"{self.name}|nrefs:{references}"

    def agreement(
        self, lists: Sequence[Sequence[str]], sources: Sequence[str] | None = None
    ) -> "Floats":
        """Scores each text of each list with the other texts of that list as its references.

        There is one list for each segment. A text that is alone is compared with itself.
        """
        import numpy as np

        found = []
        for number, texts in enumerate(lists):
            size = len(texts)
            source = None if sources is None else [sources[number]] * size
            step = max(1, _PAIRS_AT_ONCE // size)
            for start in range(0, size, step):
                block = np.arange(start, min(start + step, size))
                own, other = np.nonzero((block[:, None] != np.arange(size)) | (size == 1))
                hypotheses = [texts[start + place] for place in own.tolist()]
                rows = self.statistics(hypotheses, [texts], other.tolist(), source)
                found.append(self.score(rows.reshape(len(block), -1, rows.shape[1]).sum(1)))
        return np.concatenate(found)


class MeanMetric(Metric):
    """A metric that scores each segment alone, and averages. Its statistics are [score, 1]."""

    @abstractmethod
    def segment_scores(
        self, hypotheses: Sequence[str], references: Streams, sources: Sequence[str] | None
    ) -> "Sequence[float] | Floats":
        """`sources` and each stream of `references` have one text for each hypothesis."""

    def statistics(
        self,
        hypotheses: Sequence[str],
        references: Streams,
        segments: Sequence[int] | None = None,
        sources: Sequence[str] | None = None,
    ) -> "Floats":
        import numpy as np

        numbers = range(len(hypotheses)) if segments is None else segments
        scores = self.segment_scores(
            hypotheses,
            [[stream[number] for number in numbers] for stream in references],
            None if sources is None else [sources[number] for number in numbers],
        )
        return np.column_stack([np.asarray(scores, float), np.ones(len(hypotheses))])

    def score(self, totals: "Floats") -> "Floats":
        mean: Floats = totals[..., 0] / totals[..., 1].clip(1e-300)
        return mean
