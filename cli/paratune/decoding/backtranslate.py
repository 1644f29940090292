"""`backtranslate`: makes a synthetic corpus from monolingual text.

The lines are screened, those that are left are translated, and the pairs are then filtered.
"""

import gzip
import json
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass, field
from functools import cached_property
from itertools import count, cycle, tee
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

from paratune import progress
from paratune.cleaning.filters.duplicate import DuplicateFilter
from paratune.cleaning.filters.encoding import EncodingFilter
from paratune.cleaning.filters.filter import Filter
from paratune.cleaning.filters.held_out import HeldOutFilter
from paratune.cleaning.filters.language import LanguageFilter
from paratune.cleaning.filters.length import LengthFilter
from paratune.cleaning.filters.ratio import RatioFilter
from paratune.cleaning.filters.table import build_filter, filter_inputs
from paratune.cleaning.held_out import HeldOut
from paratune.cleaning.langid import LanguageCheck
from paratune.corpus.context import Line
from paratune.corpus.folders import CorpusWriter, corpus_files
from paratune.corpus.lines import chunks, one_line, open_for_writing, read_own_lines
from paratune.corpus.nbest.candidates import Candidate, Entry
from paratune.corpus.pairs import Pair
from paratune.corpus.shards import WHOLE, Sharding
from paratune.corpus.texts import Text
from paratune.decoding.decode import TranslationWork, with_matches
from paratune.engines.flaws import FLAWS, LOOPING, FlawTally, damage, is_missing
from paratune.engines.guidance import Assets
from paratune.engines.models import Model
from paratune.engines.protocols import Runtime, Search
from paratune.engines.wrappers.checks import OutputChecks
from paratune.errors import InputError
from paratune.storage.output import Out, contribute
from paratune.storage.result import Result
from paratune.storage.task import Input, Task
from paratune.storage.workspace import Workspace
from paratune.text.languages import HasLanguages, Languages

if TYPE_CHECKING:
    from paratune.cleaning.chain import Chain, Decisions

NOT_SAMPLED = "not_sampled"
_DECISIONS = "screening.npz"


@dataclass(frozen=True)
class BacktranslateTask(Task):
    command: ClassVar[str] = "backtranslate"
    kind: ClassVar[str] = "corpus"
    revision: ClassVar[int] = 4
    prepares_shards: ClassVar[bool] = True

    model: Model
    mono: tuple[Text, ...]
    direction: HasLanguages  # The model's direction. The text is in its source language.
    forward: bool = False  # Makes the translations the corpus's target side, not its source.
    tag: str | None = None  # This is put before each source sentence.
    sample: int | None = None
    max_words: int = 250
    min_ratio: float = 0.5  # The ratio is the source's length divided by the target's.
    max_ratio: float = 1.5
    held_out: HeldOut = field(default_factory=HeldOut)
    language_check: LanguageCheck | None = field(default_factory=LanguageCheck)
    search: Search = field(default_factory=Search)
    runtime: Runtime = field(default_factory=Runtime)
    filters: tuple[str, ...] = ()  # Further filters, each spelt NAME[=ARGUMENT].
    assets: Assets = field(default_factory=Assets)  # They are read in the model's direction.

    def __post_init__(self) -> None:
        if self.min_ratio > self.max_ratio:
            raise InputError("--min-ratio is above --max-ratio, so no pair could pass.")
        self.model.check_options(self.search, self.model_runtime())

    def model_runtime(self) -> Runtime:
        has_judge = any("=judge:" in spelling for spelling in self.filters)
        return self.model.beside_judge(self.runtime) if has_judge else self.runtime

    def main_files(self) -> list[str]:
        return corpus_files(self.direction.languages())

    def implied_inputs(self) -> list[Input]:
        return filter_inputs(self.filters)


def backtranslate(task: BacktranslateTask, out: Out, sharding: Sharding = WHOLE) -> Result | None:
    """Writes the corpus into an output folder. Returns None after computing a single shard."""
    return _Synthesis(task).produce(task, out, sharding)


def prepare_shards(task: BacktranslateTask, out: Out, shards: int) -> None:
    """Screens the text and stores each shard's lines. It loads no model."""
    contribute(task, out, "screening", lambda space: _Screening(task).prepare(shards, space))


class _Screening:
    """Decides which lines are worth translating, once for all shards.

    The decisions and each shard's lines are kept in the output's saved state. So a shard reads only
    its own lines, and the screening can run beforehand on a machine without a GPU.
    """

    def __init__(self, task: BacktranslateTask) -> None:
        self._task = task

    def lines(self) -> Iterator[tuple[tuple[int, int], str]]:
        """Yields every line after its place, which is its input's number and its own, from 1."""
        language = self._task.direction.languages().source
        for number, text in enumerate(self._task.mono, 1):
            for line_number, line in enumerate(text.lines(language=language), 1):
                yield (number, line_number), one_line(line)

    def kept_lines(self) -> Iterator[str]:
        screened = zip(self.lines(), self._fresh_decisions, strict=True)
        return (line for (_, line), verdict in screened if not verdict.reason)

    def decisions(self, workspace: Workspace) -> "Decisions":
        from paratune.cleaning.chain import Decisions

        stored = workspace.state / _DECISIONS
        return Decisions.load(stored.local()) if stored.is_file() else self._fresh_decisions

    def share(self, index: int, count: int, workspace: Workspace) -> Iterator[str]:
        """Returns every `count`-th kept line, beginning with the one at `index`."""
        self.prepare(count, workspace)
        return map(json.loads, read_own_lines(workspace.state / _share_names(count)[index]))

    def prepare(self, count: int, workspace: Workspace) -> None:
        """Stores the decisions and the lines of `count` shards, unless that has been done."""
        names = _share_names(count)
        workspace.preparations.update([_DECISIONS, *names])
        if (workspace.state / names[-1]).is_file():  # This file is stored last.
            return
        self._fresh_decisions.save(workspace.scratch / _DECISIONS)
        with ExitStack() as stack:
            files = [stack.enter_context(gzip.open(workspace.scratch / n, "wb", 1)) for n in names]
            for line, file in zip(self.kept_lines(), cycle(files)):
                file.write(json.dumps(line).encode() + b"\n")
        for name in (_DECISIONS, *names):
            (workspace.state / name).take(workspace.scratch / name)

    @cached_property
    def _fresh_decisions(self) -> "Decisions":
        """The filters take pairs, so each line is judged as both sides of one."""
        import numpy as np

        from paratune.cleaning.chain import Chain

        task = self._task
        filters: list[Filter] = [LengthFilter(0, task.max_words), EncodingFilter()]
        filters += HeldOutFilter(task.held_out), DuplicateFilter()
        lines = progress.track(self.lines(), "screening lines", every=10_000)
        pairs = ((line, line) for _, line in lines)
        decisions = Chain(filters, task.direction.languages()).run(pairs, task.runtime)
        if task.sample:
            left = np.random.default_rng(task.search.seed).permutation(
                decisions.kept().nonzero()[0]
            )
            decisions.drop(left[task.sample :], NOT_SAMPLED)
        return decisions


def _share_names(count: int) -> list[str]:
    return [f"lines-{index}-of-{count}.jsonl.gz" for index in range(count)]


class _Synthesis(TranslationWork):
    def __init__(self, task: BacktranslateTask) -> None:
        super().__init__([task.model], task.search, task.model_runtime(), task.assets)
        self._task, self._translated_side = task, int(task.forward)
        self._screening = _Screening(task)

    def languages(self) -> Languages:
        return self._task.direction.languages()

    def items(self) -> Iterable[Line]:
        return with_matches(map(Line, self._screening.kept_lines()), self.guidance.memory)

    def share(self, index: int, shards: int, workspace: Workspace) -> Iterator[tuple[int, Line]]:
        lines = map(Line, self._screening.share(index, shards, workspace))
        return zip(count(index, shards), with_matches(lines, self.guidance.memory), strict=False)

    def compute(self, numbered: Iterator[tuple[int, Line]], workspace: Workspace) -> Iterator[Any]:
        task, languages = self._task, self.languages()
        task.model.require_direction(languages, "the model for these languages")
        chain, checks = self._chain(), OutputChecks.of(languages)
        chain.open(task.runtime, workspace, self._translated_side)
        originals, to_translate = tee(numbered)
        found = self.translate(to_translate, workspace.state, workspace.engines)
        best = (each[0] for each in found)
        for batch in chunks(zip(originals, best, strict=True), chain.batch_size):
            pairs = [self._pair(line.text, hypothesis.text) for (_, line), hypothesis in batch]
            for ((_, line), hypothesis), judgement in zip(batch, chain.judge(pairs), strict=True):
                # Of the other checks, the filters have their own for lengths and copies.
                entry = Entry(
                    line.text, [Candidate(hypothesis.text, from_memory=hypothesis.from_memory)]
                )
                flaws = [*hypothesis.flaws, *checks.each(entry, [LOOPING])[0]]
                damaged = damage(flaws)
                verdict = (damaged, None) if damaged else judgement
                yield hypothesis.text, verdict, flaws, hypothesis.from_memory

    def write(self, records: Iterator[Any], workspace: Workspace) -> None:
        task, spool = self._task, workspace.scratch / "translations.jsonl"
        verdicts = iter(self._chain().decide(_spooling(records, spool)))
        not_sampled, tally = 0, FlawTally(task.model, workspace.files / FLAWS)
        screened = zip(self._screening.lines(), self._screening.decisions(workspace), strict=True)
        with CorpusWriter(workspace, self._corpus_languages()) as writer, spool.open() as file:
            spooled = enumerate(map(json.loads, file))
            for (place, line), screening in screened:
                if screening.reason == NOT_SAMPLED:
                    not_sampled += 1
                elif screening.reason:
                    writer.drop(self._pair(line, ""), screening.reason, None, place)
                else:
                    number, (translation, flaws, from_memory) = next(spooled)
                    self.reused += from_memory
                    if is_missing(flaws):
                        self.missing.add(number)
                    source, target = self._pair(line, translation)
                    reason, score = next(verdicts)
                    tally.add(place[1], flaws, task.mono[place[0] - 1].path)
                    if reason:
                        writer.drop((source, target), reason, score, place)
                    else:
                        writer.keep(f"{task.tag} {source}" if task.tag else source, target)
        workspace.counts.update(self.memory_counts() | tally.report())
        writer.require_some()
        workspace.counts[NOT_SAMPLED] = not_sampled
        workspace.details["synthetic"] = True
        if task.language_check:
            task.language_check.save_if_trained(workspace)
        self.keep_replies(workspace)

    def _chain(self) -> "Chain":
        from paratune.cleaning.chain import Chain

        task = self._task
        filters: list[Filter] = [RatioFilter(task.min_ratio, task.max_ratio)]
        if task.language_check:
            filters.append(LanguageFilter(task.language_check, (self._translated_side,)))
        return Chain([*filters, *map(build_filter, task.filters)], self._corpus_languages())

    def _corpus_languages(self) -> Languages:
        languages = self._task.direction.languages()
        return languages if self._task.forward else languages.reversed()

    def _pair(self, original: str, translation: str) -> Pair:
        return (original, translation) if self._task.forward else (translation, original)


def _spooling(records: Iterator[Any], spool: Path) -> Iterator[Any]:
    """Yields each record's judgement, and saves its translation until all have been decided."""
    with open_for_writing(spool) as file:
        for translation, judgement, *others in records:
            file.write(json.dumps([translation, *others]) + "\n")
            yield judgement
