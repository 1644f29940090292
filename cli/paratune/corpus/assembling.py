"""`select` and `join`: corpora and test sets put together from others."""

import random
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import chain, islice
from typing import ClassVar, TypeVar

from paratune.corpus.folders import DROPPED, CorpusWriter, write_origins
from paratune.corpus.pairs import LeftOut
from paratune.corpus.parallel import Corpus
from paratune.corpus.segments import WHOLE_SET, Origin, select_subset
from paratune.storage.output import Out, produce
from paratune.storage.result import Result
from paratune.storage.task import Task
from paratune.storage.workspace import Workspace
from paratune.text.languages import Languages

T = TypeVar("T")
PairWithOrigin = tuple[str, str, Origin]


def sample(items: Iterable[T], size: int, seed: int) -> list[T]:
    """Draws a uniform sample in one pass, holding only `size` items. They keep their order."""
    generator = random.Random(seed)
    reservoir: list[tuple[int, T]] = []
    for number, item in enumerate(items):
        if number < size:
            reservoir.append((number, item))
        elif (slot := generator.randrange(number + 1)) < size:
            reservoir[slot] = number, item
    return [item for _, item in sorted(reservoir, key=lambda entry: entry[0])]


@dataclass(frozen=True)
class SelectTask(Task):
    command: ClassVar[str] = "select"
    kind: ClassVar[str] = "corpus"

    data: tuple[Corpus, ...]
    languages: Languages
    skip: int = 0
    take: int | None = None
    sample: int | None = None
    seed: int = 1
    subset: str = WHOLE_SET


def select(task: SelectTask, out: Out) -> Result:
    """Concatenates corpora, and keeps all their pairs, a slice, or a sample of that slice."""

    def work(workspace: Workspace) -> None:
        with CorpusWriter(workspace, task.languages) as writer:
            everything: Iterator[PairWithOrigin] = chain.from_iterable(
                _rows(corpus, number, writer) for number, corpus in enumerate(task.data, 1)
            )
            if task.subset != WHOLE_SET:
                everything = _in_subset(list(everything), task.subset)
            rows = islice(everything, task.skip, task.take and task.skip + task.take)
            _write(workspace, writer, sample(rows, task.sample, task.seed) if task.sample else rows)
            for _ in everything:  # Sides of unequal length show only at their end.
                pass
        _finish(workspace, writer)

    return produce(task, out, work)


@dataclass(frozen=True)
class JoinTask(Task):
    command: ClassVar[str] = "join"
    kind: ClassVar[str] = "corpus"

    forward: Corpus  # It was first written in the source language.
    reverse: Corpus  # It was first written in the target language, and is read in that direction.
    languages: Languages


def join(task: JoinTask, out: Out) -> Result:
    """Makes a joint test set: the forward set, then the reverse one with its sides swapped."""

    def work(workspace: Workspace) -> None:
        with CorpusWriter(workspace, task.languages) as writer:
            forward = _rows(task.forward, 1, writer, task.languages.source)
            reverse = _rows(task.reverse, 2, writer, task.languages.target)
            _write(workspace, writer, chain(forward, ((t, s, origin) for s, t, origin in reverse)))
        _finish(workspace, writer)

    return produce(task, out, work)


def _in_subset(rows: list[PairWithOrigin], subset: str) -> Iterator[PairWithOrigin]:
    return (rows[number] for number in select_subset([origin for *_, origin in rows], subset))


def _rows(
    corpus: Corpus, number: int, writer: CorpusWriter, origlang: str | None = None
) -> Iterator[PairWithOrigin]:
    """Yields the usable pairs of the input with this number, and lists the others as dropped."""
    for line, (pair, origin) in enumerate(corpus.pairs_with_origins(), 1):
        if isinstance(pair, LeftOut):
            writer.leave_out(pair, (number, line))
        elif origlang and not origin.origlang:
            yield *pair, origin._replace(origlang=origlang)
        else:
            yield *pair, origin


def _write(workspace: Workspace, writer: CorpusWriter, rows: Iterable[PairWithOrigin]) -> None:
    def origins() -> Iterator[Origin]:
        for source, target, origin in rows:
            writer.keep(source, target)
            yield origin

    write_origins(workspace.files, origins())


def _finish(workspace: Workspace, writer: CorpusWriter) -> None:
    writer.require_some()
    if not writer.dropped:
        (workspace.files / DROPPED).unlink()
