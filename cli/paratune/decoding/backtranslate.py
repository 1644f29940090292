"""`backtranslate`: a synthetic corpus from monolingual text."""

from dataclasses import dataclass, field
from typing import ClassVar

from paratune.cleaning.held_out import HeldOut
from paratune.cleaning.langid import LanguageCheck
from paratune.corpus.languages import HasLanguages
from paratune.corpus.shards import WHOLE, Sharding, produce_sharded
from paratune.corpus.texts import Text
from paratune.decoding.decode import require_splittable
from paratune.engines.models import Model
from paratune.engines.protocols import Runtime, Search
from paratune.errors import InputError
from paratune.storage.output import Out
from paratune.storage.result import Result
from paratune.storage.task import Task


@dataclass(frozen=True)
class BacktranslateTask(Task):
    command: ClassVar[str] = "backtranslate"
    kind: ClassVar[str] = "corpus"

    model: Model
    mono: tuple[Text, ...]
    direction: HasLanguages  # the model's: the monolingual text is in its source language
    forward: bool = False  # the translations become the corpus's target side, not its source
    tag: str | None = None  # put before each source sentence
    sample: int | None = None
    max_words: int = 250
    min_ratio: float = 0.5  # source words / target words
    max_ratio: float = 1.5
    held_out: HeldOut = field(default_factory=HeldOut)
    language_check: LanguageCheck | None = field(default_factory=LanguageCheck)
    search: Search = field(default_factory=Search)
    runtime: Runtime = field(default_factory=Runtime)

    def __post_init__(self) -> None:
        if self.min_ratio > self.max_ratio:
            raise InputError("--min-ratio is above --max-ratio, so no pair could pass.")


def backtranslate(task: BacktranslateTask, out: Out, sharding: Sharding = WHOLE) -> Result | None:
    from paratune.decoding.synthesis import Synthesis

    require_splittable(task.search, task.runtime, sharding)
    return produce_sharded(task, out, Synthesis(task), sharding)
