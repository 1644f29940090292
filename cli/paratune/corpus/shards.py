"""Splits a stage's costly part over processes or pods, and merges their results by number.

Item i belongs to shard i mod N. A shard stores one JSON record per item in the output's saved
state. The merge takes one record from each shard in turn, which restores the order of the items.
"""

import gzip
import json
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import islice, zip_longest
from typing import Any, Generic, TypeVar

from paratune.corpus.lines import read_own_lines
from paratune.errors import InputError
from paratune.storage import usage
from paratune.storage.location import Location
from paratune.storage.output import Out, contribute, produce
from paratune.storage.result import Result
from paratune.storage.task import Task
from paratune.storage.workspace import EngineUse, Workspace

WorkItem = TypeVar("WorkItem")


@dataclass(frozen=True)
class Sharding:
    count: int = 1
    index: int | None = None  # Compute only this shard. None computes the missing ones and merges.

    def __post_init__(self) -> None:
        if self.index is not None and not 0 <= self.index < self.count:
            raise InputError(f"--shard counts from 0 and must be below --shards ({self.count}).")


WHOLE = Sharding()


class ShardedWork(ABC, Generic[WorkItem]):
    @abstractmethod
    def items(self) -> Iterable[WorkItem]:
        """Returns every item in order."""

    def share(
        self, index: int, shards: int, workspace: Workspace
    ) -> Iterator[tuple[int, WorkItem]]:
        """Returns one shard's items with their numbers. Override it if `items` is costly."""
        return islice(enumerate(self.items()), index, None, shards)

    @abstractmethod
    def compute(
        self, numbered: Iterator[tuple[int, WorkItem]], workspace: Workspace
    ) -> Iterator[Any]:
        """Yields a record for each item. JSON must hold it, and no other item may affect it."""

    @abstractmethod
    def write(self, records: Iterator[Any], workspace: Workspace) -> None:
        """Makes the output from every item's record."""


def produce_sharded(
    task: Task, out: Out, work: ShardedWork[WorkItem], sharding: Sharding
) -> Result | None:
    """Returns the finished result, or None after computing a single shard."""

    def stored_shard(index: int, workspace: Workspace) -> Location:
        stored = workspace.state / f"shard-{index}-of-{sharding.count}.jsonl.gz"
        engines = workspace.state / f"engines-{index}.json"
        if not stored.is_file():
            share = work.share(index, sharding.count, workspace)
            draft = workspace.scratch / stored.name
            with gzip.open(draft, "wt", compresslevel=1, encoding="ascii") as file:
                file.writelines(json.dumps(r) + "\n" for r in work.compute(share, workspace))
            engines.write(json.dumps(sorted(workspace.engines)).encode())
            if ledger := usage.current():
                ledger.save_shard(index)
            stored.take(draft)
        workspace.engines.update(
            EngineUse(*u) for u in json.loads(engines.read_if_present() or "[]")
        )
        return stored

    def merge(workspace: Workspace) -> None:
        if sharding.count == 1 and not workspace.state.names():
            work.write(work.compute(enumerate(work.items()), workspace), workspace)
            return
        shards = [read_own_lines(stored_shard(index, workspace)) for index in range(sharding.count)]
        lines = (line for turn in zip_longest(*shards) for line in turn if line is not None)
        work.write(map(json.loads, lines), workspace)

    if (index := sharding.index) is None:
        return produce(task, out, merge)
    contribute(task, out, str(index), lambda workspace: stored_shard(index, workspace))
    return None
