"""`decode` writes one translation, or one n-best list, for each input line."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any, ClassVar

from paratune import progress
from paratune.corpus.folders import NBEST, TRANSLATIONS, record_languages, write_origins
from paratune.corpus.lines import chunks, write_lines
from paratune.corpus.nbest.candidates import DECODER_SCORE, Candidate, Entry
from paratune.corpus.nbest.files import write_nbest
from paratune.corpus.segments import Segment
from paratune.corpus.shards import WHOLE, ShardedWork, Sharding, produce_sharded
from paratune.corpus.texts import Text
from paratune.engines.flaws import EMPTY, EMPTY_REPLY, FLAWS, REFUSED, Flaw, FlawTally, is_cut_off
from paratune.engines.loading import open_translator
from paratune.engines.models import Model
from paratune.engines.protocols import Hypothesis, Runtime, Search, Translator, window
from paratune.engines.wrappers.checks import OutputChecks
from paratune.errors import InputError
from paratune.storage.download import cache_folder
from paratune.storage.local import LocalPath
from paratune.storage.location import Location
from paratune.storage.output import Out
from paratune.storage.result import Result
from paratune.storage.task import Task
from paratune.storage.workspace import Workspace
from paratune.text.languages import Languages

_WINDOW = 4000  # Lines with this many hypotheses in all are sorted by length together.


@dataclass(frozen=True)
class DecodeTask(Task):
    command: ClassVar[str] = "decode"
    revision: ClassVar[int] = 3

    models: tuple[Model, ...]
    input: Text
    search: Search = field(default_factory=Search)
    as_nbest: bool = False
    also_moses: bool = False
    runtime: Runtime = field(default_factory=Runtime)
    languages: Languages | None = None  # For a model that does not record its own.

    def __post_init__(self) -> None:
        for model in self.models:
            model.check_options(self.search, self.runtime)

    def direction(self) -> Languages | None:
        return self.languages or self.models[0].known_languages()

    def main_files(self) -> list[str]:
        return [NBEST if self.as_nbest else TRANSLATIONS]

    def output_kind(self) -> str:
        return "nbest" if self.as_nbest else "translations"


def decode(task: DecodeTask, out: Out, sharding: Sharding = WHOLE) -> Result | None:
    require_splittable(task.search, task.runtime, sharding)
    return produce_sharded(task, out, _Decoding(task), sharding)


def require_splittable(search: Search, runtime: Runtime, sharding: Sharding) -> None:
    others = runtime.engine not in ("auto", "torch") or runtime.precision in ("int8", "float16")
    if search.sampling and sharding.count > 1 and others:
        raise InputError(
            "Only torch draws the same samples however the work is split. Use it with --shards."
        )


def decoded_entries(task: DecodeTask) -> Iterator[Entry]:
    """Yields each line's candidates, without an output folder.

    What a failed run must not lose, such as an LLM's replies, is kept in the cache until the end.
    """
    work, state = _Decoding(task), LocalPath(cache_folder() / "unfinished" / task.key()[:24])
    hypotheses = translate_lines(work.open(state), enumerate(work.items()), task.search)
    tally = FlawTally(task.models[0])
    yield from work.entries(hypotheses, tally)
    tally.report()
    if state.names():
        state.delete()


def translate_lines(
    translator: Translator, numbered: Iterable[tuple[int, str]], search: Search
) -> Iterator[list[Hypothesis]]:
    done = 0
    for lines in chunks(numbered, lines_at_once(translator, search)):
        yield from translator.translate(lines, search)
        done += len(lines)
        progress.report("translating lines", done)


def lines_at_once(translator: Translator, search: Search) -> int:
    return window(translator.use, _WINDOW) // search.width


def as_candidate(hypothesis: Hypothesis) -> Candidate:
    features = {DECODER_SCORE: hypothesis.score, "logprob": hypothesis.logprob}
    return Candidate(
        hypothesis.text,
        {name: value for name, value in features.items() if value is not None},
        sentence_ends=tuple(hypothesis.sentence_ends),
        cut_off=is_cut_off(hypothesis.flaws),
    )


def checked_flaws(checks: OutputChecks, source: str, hypothesis: Hypothesis) -> list[Flaw]:
    """Returns the flaws that the model reported, and those that show in its text."""
    found = checks.flaws(source, as_candidate(hypothesis))
    if any(name in (EMPTY_REPLY, REFUSED) for name, _ in hypothesis.flaws):
        found = [flaw for flaw in found if flaw.name != EMPTY]  # The reason is already known.
    return [*hypothesis.flaws, *found]


class _Decoding(ShardedWork[str]):
    def __init__(self, task: DecodeTask) -> None:
        self._task = task

    def items(self) -> Iterator[str]:
        return (segment.text for segment in self._segments())

    def open(self, state: Location) -> Translator:
        task = self._task
        return open_translator(
            task.models, task.runtime, task.languages, task.search.sampling, state
        )

    def compute(self, numbered: Iterator[tuple[int, str]], workspace: Workspace) -> Iterator[Any]:
        translator = self.open(workspace.state)
        workspace.engines.add(translator.use)
        return translate_lines(translator, numbered, self._task.search)

    def entries(self, records: Iterator[Any], tally: FlawTally) -> Iterator[Entry]:
        checks = OutputChecks.of(self._task.direction())
        for number, (segment, record) in enumerate(zip(self._segments(), records, strict=True), 1):
            hypotheses = [Hypothesis(*fields) for fields in record]  # A shard stores plain lists.
            tally.add(number, checked_flaws(checks, segment.text, hypotheses[0]))
            yield Entry(segment.text, list(map(as_candidate, hypotheses)), segment.origin)

    def write(self, records: Iterator[Any], workspace: Workspace) -> None:
        task = self._task
        tally = FlawTally(task.models[0], workspace.files / FLAWS)
        entries = self.entries(records, tally)
        if task.as_nbest:
            write_nbest(workspace, entries, task.also_moses)
            if not task.search.split:  # The features then score whole lines too.
                workspace.details["split"] = False
        else:
            texts = (entry.candidates[0].text for entry in entries)
            workspace.counts["segments"] = write_lines(workspace.files / TRANSLATIONS, texts)
            write_origins(workspace.files, (segment.origin for segment in self._segments()))
            workspace.details.update(task.models[0].kind().output_details(self.items()))
        workspace.counts.update(tally.report())
        if languages := task.direction():
            record_languages(workspace, languages)

    def _segments(self) -> Iterator[Segment]:
        languages = self._task.direction()
        return self._task.input.segments("source", languages.source if languages else None)
