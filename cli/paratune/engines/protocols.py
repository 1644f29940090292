"""The settings that the stages give to a model, and the results that they get back."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple, Protocol

from paratune.engines.endpoint import Endpoint
from paratune.engines.flaws import Flaw
from paratune.engines.guidance import Guidance
from paratune.errors import InputError
from paratune.storage.location import Location
from paratune.storage.task import INCIDENTAL
from paratune.storage.workspace import EngineUse
from paratune.text.languages import Languages

Engine = Literal["auto", "torch", "marian", "ctranslate2"]
Precision = Literal["auto", "float32", "bfloat16", "float16", "int8"]


class Unavailable(InputError):
    """This engine cannot do the work, though another may."""


@dataclass(frozen=True)
class Runtime:
    """Where and how a model runs."""

    engine: Engine = "auto"
    precision: Precision = "auto"
    device: str = field(default="auto", metadata=INCIDENTAL)
    threads: int | None = field(default=None, metadata=INCIDENTAL)
    marian: str | None = field(default=None, metadata=INCIDENTAL)  # How Marian is started.
    endpoint: Endpoint | None = None  # The server of an openai: model.
    allow_gaps: bool = field(default=False, metadata=INCIDENTAL)  # A missing line is no failure.


@dataclass(frozen=True)
class Search:
    """How a model searches for the translations of a line."""

    beam: int = 4
    nbest: int = 1
    length_penalty: float = 1.0  # Candidates are ranked by log-probability / length ** this.
    sampling: bool = False
    temperature: float = 1.0
    top_k: int | None = None
    seed: int = 1
    max_length: int = 256  # A sentence with more subwords is translated in parts.
    max_length_factor: float = 2.0
    split: bool = True  # A model that was trained on sentences gets a line's sentences one by one.
    protect: bool = True  # Placeholders, tags and URLs come back exactly once each.
    protect_patterns: tuple[str, ...] = ()  # So does what these match. Any implies `protect`.

    def __post_init__(self) -> None:
        given = self.protect_patterns  # From Python or JSON it may be a list, or one string.
        patterns = (given,) if isinstance(given, str) else tuple(given)
        object.__setattr__(self, "protect_patterns", patterns)
        for pattern in patterns:
            try:
                re.compile(pattern)
            except re.error as error:
                raise InputError(
                    f"--protect-pattern {pattern} is no regular expression: {error}."
                ) from error
        if not math.isfinite(self.length_penalty + self.temperature + self.max_length_factor):
            raise InputError("--length-penalty, --temperature and --max-length-factor are numbers.")
        if self.temperature <= 0:
            raise InputError("--temperature must be above 0. Leave it out for the likeliest text.")

    def require_one_sample_or_beam(self) -> None:
        """Checks the options for a model whose n-best lists come from beam search."""
        if self.sampling and self.nbest > 1:
            raise InputError("Sampling gives one translation a line. Leave out --nbest.")
        if not self.sampling and (self.top_k or self.temperature != 1):
            raise InputError("--top-k and --temperature apply only with --sampling.")

    @property
    def width(self) -> int:
        return 1 if self.sampling else max(self.beam, self.nbest)

    def output_limit(self, source_length: int) -> int:
        return int(self.max_length_factor * source_length) + 10


@dataclass(frozen=True)
class TranslatorSetup:
    """What a kind of model is told when it opens a translator."""

    runtime: Runtime
    languages: Languages | None = None  # The direction, where the user or the corpus gave one.
    sampling: bool = False
    state: Location | None = None  # A folder of this task's own, which outlasts a failed run.
    guidance: Guidance = field(default_factory=Guidance)


class Hypothesis(NamedTuple):
    text: str
    logprob: float | None = None  # It is None where the model gives no probabilities.
    score: float | None = None  # The log-probability after the length penalty.
    flaws: tuple[Flaw, ...] = ()
    # Where each sentence ends in `text`, if the sentences were translated one by one.
    sentence_ends: tuple[int, ...] = ()
    from_memory: bool = False  # It is an exact match, and the line's only candidate.


class Likelihood(NamedTuple):
    logprob: float  # The natural logarithm, which includes the end of the sentence.
    tokens: int
    flaws: tuple[Flaw, ...] = ()


class Translator(Protocol):
    @property
    def use(self) -> EngineUse: ...

    def translate(
        self, numbered: Sequence[tuple[int, str]], search: Search
    ) -> list[list[Hypothesis]]:
        """Returns one or more distinct candidates for each line, with the best first.

        A line's number seeds its sampling, so that the result does not depend on the other lines.
        The sentences of one line all come with its number.
        """


class Scorer(Protocol):
    @property
    def use(self) -> EngineUse: ...

    def score(self, pairs: Sequence[tuple[str, str]]) -> list[Likelihood]:
        """Returns the likelihood of each target given its source, without dropout or smoothing."""


def window(use: EngineUse, usual: int) -> int:
    """Returns how many items to pass in one call.

    Marian gets more, since each call reloads it. So do several devices, such as "4 x cuda", which
    need a few batches each to stay busy.
    """
    count, _, kind = use.device.partition(" x ")
    return usual * (50 if use.engine == "marian" else 4 * int(count) if kind else 1)
