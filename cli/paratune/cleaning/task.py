"""`clean`: filters a corpus into an output folder, or a list of pairs in memory."""

import logging
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, ClassVar

from paratune import progress
from paratune.cleaning.filters.cds import CdsFilter, Selection
from paratune.cleaning.filters.copied import CopiedFilter
from paratune.cleaning.filters.duplicate import DuplicateFilter
from paratune.cleaning.filters.encoding import EncodingFilter
from paratune.cleaning.filters.filter import Filter, Verdict
from paratune.cleaning.filters.held_out import HeldOutFilter
from paratune.cleaning.filters.language import LanguageFilter
from paratune.cleaning.filters.length import LengthFilter
from paratune.cleaning.filters.table import build_filter, filter_inputs
from paratune.cleaning.held_out import HeldOut
from paratune.cleaning.langid import LanguageCheck
from paratune.corpus.folders import CorpusWriter, corpus_files
from paratune.corpus.pairs import LeftOut, Pair
from paratune.corpus.parallel import Corpus
from paratune.corpus.shards import WHOLE, ShardedWork, Sharding, produce_sharded
from paratune.engines.protocols import Runtime
from paratune.errors import InputError
from paratune.storage.output import Out
from paratune.storage.result import Result
from paratune.storage.task import Input, Task
from paratune.storage.workspace import Workspace
from paratune.text.languages import Languages

if TYPE_CHECKING:
    from paratune.cleaning.chain import Chain

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Rules:
    """The options of the filters that need no model."""

    min_words: int = 1
    max_words: int = 250
    max_ratio: float = 3.0
    drop_copies: bool = True
    drop_duplicates: bool = True

    def __post_init__(self) -> None:
        if self.min_words > self.max_words:
            raise InputError("--min-words is above --max-words, so no pair could pass.")


@dataclass(frozen=True)
class CleanTask(Task):
    command: ClassVar[str] = "clean"
    kind: ClassVar[str] = "corpus"
    revision: ClassVar[int] = 3

    data: tuple[Corpus, ...]
    languages: Languages
    rules: Rules = field(default_factory=Rules)
    held_out: HeldOut = field(default_factory=HeldOut)
    language_check: LanguageCheck | None = field(default_factory=LanguageCheck)
    selection: Selection | None = None
    runtime: Runtime = field(default_factory=Runtime)
    filters: tuple[str, ...] = ()  # Further filters, each spelt NAME[=ARGUMENT].

    def main_files(self) -> list[str]:
        return corpus_files(self.languages)

    def implied_inputs(self) -> list[Input]:
        return filter_inputs(self.filters)


def clean(task: CleanTask, out: Out, sharding: Sharding = WHOLE) -> Result | None:
    """Writes the pairs that pass all filters, and lists the others in `dropped.tsv`.

    Args:
        task: The corpora, their languages and the filters' options.
        out: The output folder, on disk or in a bucket.
        sharding: How the work is split. After judging a single shard, this returns None.
    """
    return produce_sharded(task, out, _Cleaning(task), sharding)


def judge_pairs(pairs: Iterable[Pair], languages: Languages, **options: Any) -> list[Verdict]:
    """Returns the verdict that `clean` would give on each pair, and writes no output folder.

    The options are the fields of `CleanTask` from `rules` on.
    """
    task = CleanTask((), languages, **options)
    return list(_chain(task).run(pairs, task.runtime))


def _chain(task: CleanTask) -> "Chain":
    from paratune.cleaning.chain import Chain

    rules = task.rules
    filters: list[Filter] = [
        EncodingFilter(),
        LengthFilter(rules.min_words, rules.max_words, rules.max_ratio),
    ]
    if rules.drop_copies:
        filters.append(CopiedFilter())
    if task.held_out != HeldOut():
        filters.append(HeldOutFilter(task.held_out))
    if task.language_check:
        filters.append(LanguageFilter(task.language_check))
    if rules.drop_duplicates:
        filters.append(DuplicateFilter())
    filters += map(build_filter, task.filters)
    if task.selection:
        filters.append(CdsFilter(task.selection))
    return Chain(filters, task.languages)


class _Cleaning(ShardedWork[Pair]):
    def __init__(self, task: CleanTask) -> None:
        self._task = task

    def items(self) -> Iterator[Pair]:
        return (pair for corpus in self._task.data for pair in corpus.pairs())

    def compute(self, numbered: Iterator[tuple[int, Pair]], workspace: Workspace) -> Iterator[Any]:
        task, chain = self._task, _chain(self._task)
        chain.open(task.runtime, workspace)
        pairs = (pair for _, pair in numbered)
        return chain.judge_all(progress.track(pairs, "judging pairs", every=1000))

    def write(self, records: Iterator[Any], workspace: Workspace) -> None:
        task = self._task
        decisions = _chain(task).decide(records)
        verdicts = progress.track(decisions, "writing", len(decisions), 10_000)
        with CorpusWriter(workspace, task.languages) as writer:
            workspace.counts["inputs"] = [
                _write_input(corpus, number, verdicts, writer)
                for number, corpus in enumerate(task.data, 1)
            ]
        for corpus, counts in zip(task.data, workspace.counts["inputs"], strict=True):
            _check_languages(corpus, counts, task.languages)
        writer.require_some()
        if all(corpus.is_synthetic() for corpus in task.data):
            workspace.details["synthetic"] = True
        if task.language_check:
            task.language_check.save_if_trained(workspace)


def _check_languages(corpus: Corpus, counts: dict[str, Any], languages: Languages) -> None:
    """A crawl can be half noise, but an input with hardly a pair in its languages is a mistake."""
    share = counts["dropped"].get("language", 0) / max(counts["read"], 1)
    message = f"{share:.0%} of {corpus.path} is not {languages}. Are its source and target swapped?"
    if share > 0.9:
        raise InputError(f"{message} If the language check is wrong about it, add --no-langid.")
    if share > 0.5:
        logger.warning("%s", message)


def _write_input(
    corpus: Corpus, number: int, verdicts: Iterator[Verdict], writer: CorpusWriter
) -> dict[str, Any]:
    """Writes the pairs of one input as kept or dropped, and returns its counts."""
    line, dropped = 0, Counter[str]()
    for line, pair in enumerate(corpus.pairs(), 1):
        reason, score = next(verdicts)
        if not reason:
            writer.keep(*pair)
        elif isinstance(pair, LeftOut):
            # The filters saw only an empty target, but the reader knows the real reason.
            writer.leave_out(pair, (number, line))
            dropped[pair.reason] += 1
        else:
            writer.drop(pair, reason, score, (number, line))
            dropped[reason] += 1
    return {"read": line, "kept": line - dropped.total(), "dropped": dict(dropped)}
