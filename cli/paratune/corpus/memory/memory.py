"""Finds the approved translations of a line, and of lines like it."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from paratune.corpus.context import Context
from paratune.corpus.lines import Reading
from paratune.corpus.pairs import usable
from paratune.corpus.parallel import Corpus
from paratune.storage.locate import locate
from paratune.storage.result import fingerprint_of
from paratune.storage.task import Input
from paratune.text.languages import Languages


@dataclass(frozen=True)
class MemoryCorpus(Input):
    """A corpus whose direction is that of whatever is being translated."""

    path: str
    reading: Reading = field(default_factory=Reading)

    def fingerprint(self) -> str:
        return fingerprint_of(locate(self.path))


class NearMatch(NamedTuple):
    source: str
    target: str
    similarity: float  # It runs from 0 to 1.


class Memory:
    def __init__(self, corpora: Sequence[MemoryCorpus], languages: Languages) -> None:
        pairs = (Corpus(each.path, languages, each.reading).pairs() for each in corpora)
        self._targets = {source: target for own in pairs for source, target in usable(own, {})}

    def exact(self, text: str, context: Context) -> str | None:
        return self._targets.get(text)

    def near(self, text: str, count: int = 3) -> list[NearMatch]:
        """Returns the units that are most like the text, the closest first. Threads may share it."""
        from rapidfuzz import fuzz, process

        found = process.extract(
            text, list(self._targets), scorer=fuzz.ratio, limit=count, score_cutoff=50
        )
        return [NearMatch(source, self._targets[source], score / 100) for source, score, _ in found]
