"""`decode` writes one translation, or one n-best list, for each input line."""

from abc import abstractmethod
from collections.abc import Generator, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from itertools import islice
from pathlib import Path
from typing import Any, ClassVar

from paratune import progress
from paratune.corpus.context import Line, with_neighbours
from paratune.corpus.folders import NBEST, TRANSLATIONS, record_languages, write_origins
from paratune.corpus.lines import chunks, one_line, read_own_lines, write_lines
from paratune.corpus.memory.memory import Memory
from paratune.corpus.nbest.candidates import DECODER_SCORE, Candidate, Entry
from paratune.corpus.nbest.files import json_line, moses_lines, write_nbest
from paratune.corpus.segments import Segment
from paratune.corpus.shards import WHOLE, ShardedWork, Sharding, produce_sharded
from paratune.corpus.texts import Text
from paratune.engines.flaws import (
    EMPTY,
    ENGINE_FAILED,
    FLAWS,
    MISSING,
    Flaw,
    FlawTally,
    count_wrong_terms,
    is_cut_off,
    is_missing,
)
from paratune.engines.guidance import Assets, Guidance
from paratune.engines.llm.replies import ReplyStore
from paratune.engines.loading import open_guidance, open_translator
from paratune.engines.models import Model
from paratune.engines.protocols import Hypothesis, Runtime, Search, Translator, window
from paratune.engines.wrappers.checks import OutputChecks
from paratune.errors import InputError, ParatuneError, QualityGateError
from paratune.storage.destination import Destination, current_result
from paratune.storage.local import LocalPath
from paratune.storage.locate import locate
from paratune.storage.location import File, Location
from paratune.storage.output import Out
from paratune.storage.privacy import private_cache
from paratune.storage.result import Result
from paratune.storage.task import INCIDENTAL, Task
from paratune.storage.workspace import EngineUse, Workspace
from paratune.text.languages import Languages

FROM_MEMORY = "from_memory"
_NO_FLAWS = ("segments", "candidates", "filled", FROM_MEMORY)  # All other counts are of flaws.
_REPLIES = "replies.jsonl"  # A result that lacks some replies holds the others here.
_WINDOW = 4000  # Lines with this many hypotheses in all are sorted by length together.


class MissingTranslations(ParatuneError):
    """Some lines got no usable translation. In Python, `result` has all the others."""

    result: Any = None


@dataclass(frozen=True)
class DecodeTask(Task):
    command: ClassVar[str] = "decode"
    revision: ClassVar[int] = 4

    models: tuple[Model, ...]
    input: Text
    search: Search = field(default_factory=Search)
    as_nbest: bool = False
    also_moses: bool = False
    runtime: Runtime = field(default_factory=Runtime)
    languages: Languages | None = None  # For a model that does not record its own.
    assets: Assets = field(default_factory=Assets)
    strict: bool = field(default=False, metadata=INCIDENTAL)  # A flaw is a failure.

    def __post_init__(self) -> None:
        if self.also_moses and not self.as_nbest:
            raise InputError("--moses is a format for n-best lists. Add --nbest N.")
        for model in self.models:
            model.check_options(self.search, self.runtime)

    def direction(self) -> Languages | None:
        return self.languages or self.models[0].known_languages()

    def main_files(self) -> list[str]:
        return [NBEST if self.as_nbest else TRANSLATIONS]

    def output_kind(self) -> str:
        return "nbest" if self.as_nbest else "translations"

    def accepts(self, counts: Mapping[str, Any]) -> bool:
        is_complete = not counts.get(MISSING) or self.runtime.allow_gaps
        return is_complete and not (self.strict and _flaws(counts))

    def work(self) -> "Decoding":
        return Decoding(self)


def decode(task: DecodeTask, out: Out, sharding: Sharding = WHOLE) -> Result | None:
    """Translates into an output folder. Returns None after computing a single shard.

    Args:
        task: The models, the text and the search.
        out: The output folder. A current result there is returned as it is.
        sharding: Into how many shards the lines are split, and which of them to compute.

    Raises:
        MissingTranslations: Some lines are empty in the result, and the task allows no gaps.
        QualityGateError: The task is strict, and a flaw remains in the result.
    """
    # A stored result with flaws is judged again, but not made again.
    if result := task.work().produce(replace(task, strict=False), out, sharding):
        require_good(task, result.manifest.counts)
    return result


def printed(task: DecodeTask) -> Iterator[bytes]:
    """Yields what `decode` prints. An LLM's replies stay in the cache until none is missing."""
    work, state = task.work(), unfinished_state(task)
    counts = yield from work.printed(state)
    if work.missing:
        ReplyStore(state).forget(work.missing)
    elif state.names():
        state.delete()
    require_good(task, counts)


def unfinished_state(task: Task) -> Location:
    """Returns where a command without an output folder keeps what it needs for resuming."""
    return LocalPath(private_cache("unfinished") / task.key()[:24])


def _flaws(counts: Mapping[str, Any]) -> str:
    return ", ".join(f"{name}: {n:,}" for name, n in counts.items() if name not in _NO_FLAWS)


def require_good(task: DecodeTask, counts: Mapping[str, Any]) -> None:
    """Call it once the result has been written."""
    if task.strict and (flaws := _flaws(counts)):
        raise QualityGateError(f"The result is written, but has flaws ({flaws}).")
    if not task.accepts(counts):
        remedy = "Run the same command again to ask for only those"
        raise MissingTranslations(
            f"{counts[MISSING]:,} line(s) got no usable translation, and are left empty. "
            f"{remedy if task.runtime.endpoint else 'Use another model'}, or accept the gaps with "
            "--allow-gaps."
        )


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


class GuidedTranslator:
    """Gives a model its lines with their contexts, and opens it only once a line needs it."""

    def __init__(
        self,
        models: Sequence[Model],
        runtime: Runtime,
        languages: Languages | None,
        guidance: Guidance,
        state: Location | None = None,
    ) -> None:
        self._open = partial(open_translator, models, runtime, languages, state=state)
        self.guidance, self.opened = guidance, dict[bool, Translator]()

    def model(self, search: Search) -> Translator:
        """Sampling may run on another engine than beam search, so each has its own translator."""
        if (sampling := search.sampling) not in self.opened:
            self.opened[sampling] = self._open(sampling=sampling, guidance=self.guidance)
        return self.opened[sampling]

    def translate(
        self, numbered: Iterable[tuple[int, Line]], search: Search
    ) -> Iterator[list[Hypothesis]]:
        """A line that has its approved translation gets that as its only candidate."""
        rest, done = iter(numbered), 0
        for first in rest:
            batch = [first]
            if first[1].approved is None:
                batch += islice(rest, max(0, lines_at_once(self.model(search), search) - 1))
            yield from self._translated(batch, search)
            progress.report("translating lines", done := done + len(batch))

    def _translated(self, batch: list[tuple[int, Line]], search: Search) -> list[list[Hypothesis]]:
        new = {number: line for number, line in batch if line.approved is None}
        self.guidance.contexts.clear()
        self.guidance.contexts.update({number: line.context for number, line in new.items()})
        texts = [(number, line.text) for number, line in new.items()]
        found = iter(self.model(search).translate(texts, search) if texts else ())
        return [
            next(found) if line.approved is None else [Hypothesis(line.approved, from_memory=True)]
            for _, line in batch
        ]


def with_matches(lines: Iterable[Line], memory: Memory | None) -> Iterable[Line]:
    if memory is None:
        return lines
    return (line._replace(approved=memory.translation(line.text)) for line in lines)


def as_candidate(hypothesis: Hypothesis) -> Candidate:
    features = {DECODER_SCORE: hypothesis.score, "logprob": hypothesis.logprob}
    return Candidate(
        hypothesis.text,
        {name: value for name, value in features.items() if value is not None},
        sentence_ends=tuple(hypothesis.sentence_ends),
        cut_off=is_cut_off(hypothesis.flaws),
        wrong_terms=count_wrong_terms(hypothesis.flaws),
        from_memory=hypothesis.from_memory,
    )


def as_hypotheses(record: Iterable[Any]) -> list[Hypothesis]:
    """A shard stores each candidate as a plain list."""
    return [Hypothesis(*fields) for fields in record]


def checked_flaws(checks: OutputChecks, source: str, hypothesis: Hypothesis) -> list[Flaw]:
    """Returns the flaws that the model reported, and those that show in its text."""
    if hypothesis.from_memory:
        return []
    found = checks.flaws(source, as_candidate(hypothesis))
    if is_missing(hypothesis.flaws):
        found = [flaw for flaw in found if flaw.name != EMPTY]  # The reason is already known.
    return [*hypothesis.flaws, *found]


class TranslationWork(ShardedWork[Line]):
    """The base of every stage that translates into an output folder."""

    def __init__(
        self, models: Sequence[Model], search: Search, runtime: Runtime, assets: Assets
    ) -> None:
        self.models, self.search, self.runtime, self._assets = models, search, runtime, assets
        self.missing: set[int] = set()  # The numbers of the items that the output leaves empty.
        self.reused = 0  # So many items have come from the memory.
        self._earlier_replies: File | None = None

    @abstractmethod
    def languages(self) -> Languages | None:
        """Returns the direction, where the user or the input gives one."""

    @cached_property
    def guidance(self) -> Guidance:
        return open_guidance(self._assets, self.models[0], self.languages())

    def produce(self, task: Task, out: Out, sharding: Sharding) -> Result | None:
        """A stored result that lacks some replies is made again, by asking for only those."""
        runtime = self.runtime
        is_torch = runtime.engine in ("auto", "torch")
        is_torch &= runtime.precision not in ("int8", "float16")
        if self.search.sampling and sharding.count > 1 and not is_torch:
            raise InputError(
                "Only torch draws the same samples however the work is split. Use it with --shards."
            )
        out = out if isinstance(out, Destination) else Destination(out)
        if runtime.endpoint and not out.recompute:
            earlier = current_result(locate(out.path), task.key())
            if earlier and _REPLIES in earlier.manifest.files:
                self._earlier_replies, out = earlier.file(_REPLIES), replace(out, recompute=True)
        return produce_sharded(task, out, self, sharding)

    def translate(
        self, numbered: Iterable[tuple[int, Line]], state: Location, engines: set[EngineUse]
    ) -> Iterator[list[Hypothesis]]:
        """Yields each line's candidates, and adds the model's engine to `engines`."""
        if self._earlier_replies:
            ReplyStore(state).restore(read_own_lines(self._earlier_replies))
            self._earlier_replies = None
        translator = GuidedTranslator(
            self.models, self.runtime, self.languages(), self.guidance, state
        )
        for found in translator.translate(numbered, self.search):
            engines.update(each.use for each in translator.opened.values())
            yield found

    def memory_counts(self) -> dict[str, int]:
        return {FROM_MEMORY: self.reused} if self.reused or self._assets.memory else {}

    def keep_replies(self, workspace: Workspace) -> None:
        """Call it last in `write`, since publishing the result deletes the saved state."""
        if (self.missing or ENGINE_FAILED in workspace.counts) and self.runtime.endpoint:
            store = ReplyStore(workspace.state)
            store.forget(self.missing)
            write_lines(workspace.files / _REPLIES, store.dump())


class Decoding(TranslationWork):
    def __init__(self, task: DecodeTask) -> None:
        super().__init__(task.models, task.search, task.runtime, task.assets)
        self._task = task

    def languages(self) -> Languages | None:
        return self._task.languages

    def items(self) -> Iterable[Line]:
        return with_matches(with_neighbours(self._segments()), self.guidance.memory)

    def compute(self, numbered: Iterator[tuple[int, Line]], workspace: Workspace) -> Iterator[Any]:
        return self.translate(numbered, workspace.state, workspace.engines)

    def printed(self, state: Location) -> Generator[bytes, None, dict[str, int]]:
        """Yields the output piece by piece, and returns its counts."""
        task, tally = self._task, FlawTally(self.models[0])
        found = self.translate(enumerate(self.items()), state, set())
        entries = self._entries(found, tally)
        lines: Iterable[str] = (one_line(entry.candidates[0].text) for entry in entries)
        if task.as_nbest:
            lines = moses_lines(entries) if task.also_moses else map(json_line, entries)
        yield from (line.encode() + b"\n" for line in lines)
        return tally.report()

    def _entries(self, records: Iterator[Any], tally: FlawTally) -> Iterator[Entry]:
        checks = OutputChecks.of(self._task.direction())
        for number, (segment, record) in enumerate(zip(self._segments(), records, strict=True)):
            hypotheses = as_hypotheses(record)
            tally.add(number + 1, checked_flaws(checks, segment.text, hypotheses[0]))
            if is_missing(hypotheses[0].flaws):
                self.missing.add(number)
            self.reused += hypotheses[0].from_memory
            yield Entry(segment.text, list(map(as_candidate, hypotheses)), segment.origin)

    def write(self, records: Iterator[Any], workspace: Workspace) -> None:
        task = self._task
        tally = FlawTally(task.models[0], workspace.files / FLAWS)
        entries = self._entries(records, tally)
        if task.as_nbest:
            write_nbest(workspace, entries, task.also_moses)
            if not task.search.split:  # The features then score whole lines too.
                workspace.details["split"] = False
        else:
            texts = (entry.candidates[0].text for entry in entries)
            workspace.counts["segments"] = write_lines(workspace.files / TRANSLATIONS, texts)
            write_origins(workspace.files, (segment.origin for segment in self._segments()))
            sources = (segment.text for segment in self._segments())
            workspace.details.update(task.models[0].kind().output_details(sources))
        workspace.lineage = {"folder": str(Path.cwd())}  # `export` finds the models from here.
        workspace.counts.update(self.memory_counts() | tally.report())
        if languages := task.direction():
            record_languages(workspace, languages)
        self.keep_replies(workspace)

    def _segments(self) -> Iterator[Segment]:
        languages = self._task.direction()
        return self._task.input.segments("source", languages.source if languages else None)
