"""What the stages ask of an engine."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple, Protocol

from paratune.errors import InputError
from paratune.storage.task import INCIDENTAL

Engine = Literal["torch"]
Precision = Literal["auto", "float32", "bfloat16"]


@dataclass(frozen=True)
class Runtime:
    engine: Engine = "torch"
    precision: Precision = "auto"  # bfloat16 on a GPU that has it, otherwise float32
    device: str = field(default="auto", metadata=INCIDENTAL)
    threads: int | None = field(default=None, metadata=INCIDENTAL)


@dataclass(frozen=True)
class Search:
    beam: int = 4
    nbest: int = 1
    length_penalty: float = 1.0  # candidates are ranked by log-probability / length ** this
    sampling: bool = False
    temperature: float = 1.0
    top_k: int | None = None
    seed: int = 1
    max_length: int = 256  # in subwords; a longer line is translated in parts

    def __post_init__(self) -> None:
        if self.sampling and self.nbest > 1:
            raise InputError("Sampling gives one translation a line. Leave out --nbest.")
        if not self.sampling and (self.top_k or self.temperature != 1):
            raise InputError("--top-k and --temperature apply only with --sampling.")
        if self.temperature <= 0:
            raise InputError("--temperature must be above 0.")


class Hypothesis(NamedTuple):
    text: str
    logprob: float
    score: float  # the log-probability after the length penalty


class Likelihood(NamedTuple):
    logprob: float  # natural logarithm, with the end of the sentence
    tokens: int


class Translator(Protocol):
    def translate(
        self, numbered: Sequence[tuple[int, str]], search: Search
    ) -> list[list[Hypothesis]]:
        """Distinct candidates for each line, best first. A line's number seeds its sampling."""


class Scorer(Protocol):
    def score(self, pairs: Sequence[tuple[str, str]]) -> list[Likelihood]:
        """The likelihood of each target given its source, without dropout or smoothing."""
