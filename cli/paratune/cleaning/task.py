"""`clean`."""

from dataclasses import dataclass, field
from typing import ClassVar

from paratune.cleaning.cds import Selection
from paratune.cleaning.held_out import HeldOut
from paratune.cleaning.langid import LanguageCheck
from paratune.cleaning.rules import Rules
from paratune.corpus.languages import Languages
from paratune.corpus.parallel import Corpus
from paratune.corpus.shards import WHOLE, Sharding, produce_sharded
from paratune.engines.protocols import Runtime
from paratune.storage.output import Out
from paratune.storage.result import Result
from paratune.storage.task import Task


@dataclass(frozen=True)
class CleanTask(Task):
    command: ClassVar[str] = "clean"
    kind: ClassVar[str] = "corpus"

    data: tuple[Corpus, ...]
    languages: Languages
    rules: Rules = field(default_factory=Rules)
    held_out: HeldOut = field(default_factory=HeldOut)
    language_check: LanguageCheck | None = field(default_factory=LanguageCheck)
    selection: Selection | None = None
    runtime: Runtime = field(default_factory=Runtime)


def clean(task: CleanTask, out: Out, sharding: Sharding = WHOLE) -> Result | None:
    from paratune.cleaning.filtering import Filtering

    return produce_sharded(task, out, Filtering(task), sharding)
