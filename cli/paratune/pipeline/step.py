"""One step of a plan: its command line, its exit code and its folder."""

import shlex
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from typing import Any

from paratune.errors import InputError, ParatuneError, QualityGateError
from paratune.pipeline.schema import StepFields
from paratune.storage.destination import named_paths
from paratune.storage.local import LocalPath
from paratune.storage.locate import locate
from paratune.storage.task import Input

THREAD_VARIABLES = ("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS")
PREPARE = "--prepare-shards"
_RUNNER_OPTIONS = (
    *("out", "force", "update", "recompute", "stage", "help"),
    *("shards", "shard", "prepare-shards", "nodes", "node-rank", "node-address"),
)


@dataclass(frozen=True)
class Step:
    name: str
    fields: StepFields
    out: str
    needs: tuple[str, ...]
    force: bool = False  # The step may write among files that are not the pipeline's.
    recompute: bool = False
    prepares_shards: bool = False  # One more process then runs before the shards.

    def arguments(self, shard: str | None = None, extra: Sequence[str] = ()) -> list[str]:
        """Returns what follows `paratune`. With shards, the line without `shard` merges them."""
        return list(self.words(shard, extra))

    def node_arguments(self, rank: str, address: str) -> list[str]:
        """Returns the arguments for one node of a training that spans several."""
        nodes = "--nodes", str(self.fields.resources.nodes)
        return self.arguments(extra=[*nodes, "--node-rank", rank, "--node-address", address])

    def rounds(self) -> list[list[list[str]]]:
        """Returns the arguments of a local run's processes. Each round waits for the one before."""
        if self.fields.shards == 1:
            return [[self.arguments()]]
        first = [[self.arguments(extra=[PREPARE])]] if self.prepares_shards else []
        shards = [self.arguments(str(shard)) for shard in range(self.fields.shards)]
        return [*first, shards, [self.arguments()]]

    def words(self, shard: str | None = None, extra: Sequence[str] = ()) -> Iterator[str]:
        """Yields the arguments one by one, so that the planner can stop an overlong line."""
        fields = self.fields
        yield from fields.command.split()
        for name, value in fields.options.items():
            if name.partition("=")[0] in _RUNNER_OPTIONS:
                raise InputError(f"a step cannot have the option '{name}'.")
            if value is True:
                yield f"--{name}"
            elif value is not False:
                yield from (word for item in _items(value) for word in (f"--{name}", item))
        if fields.shards > 1:
            yield from ["--shards", str(fields.shards), *(["--shard", shard] if shard else [])]
        yield from [*extra, "--out", self.out, "--force" if self.force else "--update"]
        if self.recompute:
            yield "--recompute"
        if any(item.startswith("-") for item in self.positional()):
            yield "--"
        yield from self.positional()

    def positional(self) -> Iterator[str]:
        return _items(self.fields.arguments)

    def command_line(self) -> str:
        return shlex.join(["paratune", *self.words()])


def _items(value: Any) -> Iterator[str]:
    """A list repeats an option, and a mapping repeats it as NAME=VALUE."""
    if isinstance(value, list):
        yield from (item for part in value for item in _items(part))
    elif isinstance(value, dict):
        yield from (f"{name}={item}" for name, part in value.items() for item in _items(part))
    elif value is not None:
        yield str(value).lower() if isinstance(value, bool) else str(value)


def error_for_exit_code(code: int) -> type[ParatuneError]:
    """Passes an exit code on, so that bad input and a failed quality gate are not retried."""
    return {2: InputError, 3: QualityGateError}.get(code, ParatuneError)


class StepFolders:
    """Finds the steps whose folders an input lies in, however its path is spelled."""

    def __init__(self, steps: Mapping[str, Step]) -> None:
        self._names = {locate(step.out).resolved(): name for name, step in steps.items()}
        self._holding, self._links = cache(self._steps_around), cache(_links_in)

    def holding(self, item: Input) -> list[str]:
        return [name for path in named_paths(item) for name in self._holding(path)]

    def _steps_around(self, path: str) -> list[str]:
        with suppress(InputError):  # The check of the inputs explains a bad path.
            places = [location := locate(path)]
            if isinstance(location, LocalPath):  # The files of a corpus's prefix may be links.
                links = self._links(str(location.path.parent))
                places += [link for link in links if link.name.startswith(f"{location.name}.")]
            resolved = [place.resolved() for place in places]
            folders = (folder for full in resolved for folder in (full, *full.parents))
            return [self._names[folder] for folder in folders if folder in self._names]
        return []


def _links_in(path: str) -> list[LocalPath]:
    with suppress(InputError):  # A folder may let its files be read, but not listed.
        entries = (LocalPath(path) / name for name in LocalPath(path).names())
        return [entry for entry in entries if entry.path.is_symlink()]
    return []
