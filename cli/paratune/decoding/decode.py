"""`decode`: one translation, or one n-best list, for each input line."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any, ClassVar

from paratune import progress
from paratune.corpus.candidates import DECODER_SCORE, Candidate, Entry
from paratune.corpus.folders import TRANSLATIONS, record_languages, write_origins
from paratune.corpus.languages import Languages
from paratune.corpus.lines import chunks, write_lines
from paratune.corpus.nbest import write_nbest
from paratune.corpus.segments import Segment
from paratune.corpus.shards import WHOLE, ShardedWork, Sharding, produce_sharded
from paratune.corpus.texts import Text
from paratune.engines.models import Model
from paratune.engines.protocols import Hypothesis, Runtime, Search, Translator, window
from paratune.errors import InputError
from paratune.storage.output import Out
from paratune.storage.result import Result
from paratune.storage.task import Task
from paratune.storage.workspace import Workspace

_WINDOW = 4000  # hypotheses' worth of lines that are sorted by length together


@dataclass(frozen=True)
class DecodeTask(Task):
    command: ClassVar[str] = "decode"

    models: tuple[Model, ...]
    input: Text
    search: Search = field(default_factory=Search)
    as_nbest: bool = False
    also_moses: bool = False
    runtime: Runtime = field(default_factory=Runtime)
    languages: Languages | None = None  # for a model that does not record its own

    def direction(self) -> Languages | None:
        return self.languages or self.models[0].known_languages()

    def output_kind(self) -> str:
        return "nbest" if self.as_nbest else "translations"


def decode(task: DecodeTask, out: Out, sharding: Sharding = WHOLE) -> Result | None:
    require_splittable(task.search, task.runtime, sharding)
    return produce_sharded(task, out, _Decoding(task), sharding)


def require_splittable(search: Search, runtime: Runtime, sharding: Sharding) -> None:
    others = runtime.engine not in ("auto", "torch") or runtime.precision in ("int8", "float16")
    if search.sampling and sharding.count > 1 and others:
        raise InputError(
            "Only torch samples alike however the work is split. Use it with --shards."
        )


def decoded_entries(task: DecodeTask) -> Iterator[Entry]:
    """Each line's candidates, without an output folder."""
    work = _Decoding(task)
    return work.entries(work.compute(enumerate(work.items())))


def translate_lines(
    translator: Translator, numbered: Iterable[tuple[int, str]], search: Search
) -> Iterator[list[Hypothesis]]:
    done = 0
    for lines in chunks(numbered, window(translator.use, _WINDOW) // search.width):
        yield from translator.translate(lines, search)
        done += len(lines)
        progress.report("translating lines", done)


class _Decoding(ShardedWork[str]):
    def __init__(self, task: DecodeTask) -> None:
        self._task = task

    def items(self) -> Iterator[str]:
        return (segment.text for segment in self._segments())

    def compute(
        self, numbered: Iterator[tuple[int, str]], workspace: Workspace | None = None
    ) -> Iterator[Any]:
        from paratune.engines.loading import open_translator

        task = self._task
        translator = open_translator(
            task.models, task.runtime, task.languages, task.search.sampling
        )
        if workspace:
            workspace.engines.add(translator.use)
        return translate_lines(translator, numbered, task.search)

    def entries(self, records: Iterator[Any]) -> Iterator[Entry]:
        for segment, hypotheses in zip(self._segments(), records, strict=True):
            candidates = [
                Candidate(text, {DECODER_SCORE: score, "logprob": logprob})
                for text, logprob, score in hypotheses
            ]
            yield Entry(segment.text, candidates, segment.origin)

    def write(self, records: Iterator[Any], workspace: Workspace) -> None:
        task = self._task
        if task.as_nbest:
            write_nbest(workspace, self.entries(records), task.also_moses)
        else:
            texts = (entry.candidates[0].text for entry in self.entries(records))
            workspace.counts["segments"] = write_lines(workspace.files / TRANSLATIONS, texts)
            write_origins(workspace.files, (segment.origin for segment in self._segments()))
        if languages := task.direction():
            record_languages(workspace, languages)

    def _segments(self) -> Iterator[Segment]:
        languages = self._task.direction()
        return self._task.input.segments("source", languages.source if languages else None)
