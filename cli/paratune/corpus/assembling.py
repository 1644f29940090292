"""`select` and `join`: corpora and test sets put together from others."""

import random
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import islice, starmap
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

    def chosen(writer: CorpusWriter) -> Iterator[PairWithOrigin]:
        everything = (
            row
            for number, corpus in enumerate(task.data, 1)
            for row in _rows(corpus, number, writer)
        )
        if task.subset != WHOLE_SET:
            held = list(everything)
            everything = (held[n] for n in select_subset([row[2] for row in held], task.subset))
        rows = islice(everything, task.skip, task.take and task.skip + task.take)
        yield from sample(rows, task.sample, task.seed) if task.sample else rows
        for _ in everything:  # Sides of unequal length show only at their end.
            pass

    return produce(task, out, partial(_write, task.languages, chosen))


@dataclass(frozen=True)
class JoinTask(Task):
    command: ClassVar[str] = "join"
    kind: ClassVar[str] = "corpus"

    forward: Corpus  # It was first written in the source language.
    reverse: Corpus  # It was first written in the target language, and is read in that direction.
    languages: Languages


def join(task: JoinTask, out: Out) -> Result:
    """Makes a joint test set: the forward set, then the reverse one with its sides swapped."""

    def joined(writer: CorpusWriter) -> Iterator[PairWithOrigin]:
        yield from _rows(task.forward, 1, writer, task.languages.source)
        for target, source, origin in _rows(task.reverse, 2, writer, task.languages.target):
            yield source, target, origin

    return produce(task, out, partial(_write, task.languages, joined))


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


def _write(
    languages: Languages,
    rows: Callable[[CorpusWriter], Iterable[PairWithOrigin]],
    workspace: Workspace,
) -> None:
    def keep(source: str, target: str, origin: Origin) -> Origin:
        writer.keep(source, target)
        return origin

    with CorpusWriter(workspace, languages) as writer:
        write_origins(workspace.files, starmap(keep, rows(writer)))
    writer.require_some()
    if not writer.dropped:
        (workspace.files / DROPPED).unlink()
