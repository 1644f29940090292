"""Translates lines of any length, with an engine that searches over ids."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Protocol

from paratune.engines.codec import Codec
from paratune.engines.protocols import Hypothesis, Search
from paratune.storage.workspace import EngineUse

logger = logging.getLogger(__name__)


class Finished(NamedTuple):
    ids: list[int]  # without EOS
    logprob: float

    def score(self, length_penalty: float) -> float:
        return float(self.logprob / (len(self.ids) + 1) ** length_penalty)


class Searcher(Protocol):
    @property
    def use(self) -> EngineUse: ...

    def search(
        self, sources: list[list[int]], seeds: list[list[int]], search: Search
    ) -> list[list[Finished]]: ...


@dataclass(frozen=True)
class LineTranslator:
    codec: Codec
    searcher: Searcher

    @property
    def use(self) -> EngineUse:
        return self.searcher.use

    def translate(
        self, numbered: Sequence[tuple[int, str]], search: Search
    ) -> list[list[Hypothesis]]:
        parts: list[list[int]] = []
        seeds: list[list[int]] = []
        spans = []
        encoded = self.codec.source_words([line for _, line in numbered])
        for (number, line), ids in zip(numbered, encoded, strict=True):
            pieces = self.codec.source_parts(ids, search.max_length) if line.strip() and ids else []
            if len(pieces) > 1:
                logger.warning(
                    "Line %d has %d subwords, so it is translated in %d parts (--max-length).",
                    *(number + 1, len(ids), len(pieces)),
                )
            spans.append(slice(len(parts), len(parts) + len(pieces)))
            parts += pieces
            seeds += [[search.seed, number, index] for index in range(len(pieces))]
        found = self.searcher.search(parts, seeds, search) if parts else []
        ranked = [sorted(each, key=lambda f: -f.score(search.length_penalty)) for each in found]
        return [self._hypotheses(ranked[span], search) for span in spans]

    def _hypotheses(self, parts: list[list[Finished]], search: Search) -> list[Hypothesis]:
        """A long line's k-th candidate joins the k-th candidates of its parts."""
        distinct: dict[str, Hypothesis] = {}
        for rank in range(max(map(len, parts), default=1)):
            chosen = [part[min(rank, len(part) - 1)] for part in parts]
            whole = Finished([i for f in chosen for i in f.ids], sum(f.logprob for f in chosen))
            text = self.codec.decode(whole.ids)
            score = whole.score(search.length_penalty)
            distinct.setdefault(text, Hypothesis(text, float(whole.logprob), score))
            if len(distinct) == search.nbest:
                break
        return sorted(distinct.values(), key=lambda hypothesis: -hypothesis.score)
