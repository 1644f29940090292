"""A metric is statistics per segment, and a score of their sum."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal, Protocol

if TYPE_CHECKING:
    from paratune.arrays import Floats

MetricName = Literal["bleu", "chrf", "ter"]
Tokeniser = Literal["13a", "intl", "zh", "ja-mecab", "ko-mecab", "char", "none"]
Streams = Sequence[Sequence[str]]  # for each reference translation, a text per segment


class Metric(Protocol):
    name: MetricName

    def statistics(
        self, hypotheses: Sequence[str], references: Streams, segments: Sequence[int] | None = None
    ) -> "Floats":
        """A row per hypothesis. `segments` says which each translates, if not one each in order."""

    def score(self, totals: "Floats") -> "Floats":
        """Summed statistics along the last axis give a score, for any number of sums at once."""

    def signature(self, references: int) -> str: ...


@dataclass(frozen=True)
class MetricOptions:
    tokenise: Tokeniser | None = None  # for BLEU; by default sacreBLEU's choice for the language
    lowercase: bool = False
    language: str | None = None

    def build(self, name: MetricName) -> Metric:
        from paratune.evaluation.bleu import Bleu
        from paratune.evaluation.chrf import Chrf
        from paratune.evaluation.ter import Ter

        if name == "bleu":
            return Bleu(self.tokenise, self.lowercase, self.language)
        return Chrf(self.lowercase) if name == "chrf" else Ter()


def signature_of(metric: Any, references: int) -> str:
    """The signature of a sacreBLEU metric, which otherwise learns `num_refs` only by scoring."""
    metric.num_refs = references
    return str(metric.get_signature())
