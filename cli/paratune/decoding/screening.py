"""Decides which lines of monolingual text are worth translating, once for all shards.

The decisions and each shard's lines are kept in the output's saved state. So a shard reads only its
own lines, and the screening can run beforehand on a machine without a GPU.
"""

import gzip
import json
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import dataclass
from functools import cached_property
from itertools import cycle
from typing import TYPE_CHECKING

from paratune import progress
from paratune.cleaning.filters.duplicate import DuplicateFilter
from paratune.cleaning.filters.held_out import HeldOutFilter
from paratune.cleaning.filters.length import LengthFilter
from paratune.cleaning.held_out import HeldOut
from paratune.corpus.lines import one_line, read_own_lines
from paratune.corpus.texts import Text
from paratune.engines.protocols import Runtime
from paratune.storage.workspace import Workspace
from paratune.text.languages import HasLanguages

if TYPE_CHECKING:
    from paratune.cleaning.chain import Decisions

NOT_SAMPLED = "not_sampled"
_DECISIONS = "screening.npz"


@dataclass
class Screening:
    mono: tuple[Text, ...]
    direction: HasLanguages
    max_words: int
    held_out: HeldOut
    sample: int | None
    seed: int
    runtime: Runtime

    def lines(self) -> Iterator[tuple[tuple[int, int], str]]:
        """Yields every line after its place, which is its input's number and its own, from 1."""
        language = self.direction.languages().source
        for number, text in enumerate(self.mono, 1):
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

        filters = LengthFilter(0, self.max_words), HeldOutFilter(self.held_out), DuplicateFilter()
        lines = progress.track(self.lines(), "screening lines", every=10_000)
        pairs = ((line, line) for _, line in lines)
        decisions = Chain(filters, self.direction.languages()).run(pairs, self.runtime)
        if self.sample:
            left = np.random.default_rng(self.seed).permutation(decisions.kept().nonzero()[0])
            decisions.drop(left[self.sample :], NOT_SAMPLED)
        return decisions


def _share_names(count: int) -> list[str]:
    return [f"lines-{index}-of-{count}.jsonl.gz" for index in range(count)]
