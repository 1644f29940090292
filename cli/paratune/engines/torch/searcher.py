"""Translates lines of any length with one model or an ensemble."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import torch

from paratune.engines.batching import by_length
from paratune.engines.models import Model
from paratune.engines.protocols import Hypothesis, Runtime, Search
from paratune.engines.subwords import Subwords
from paratune.engines.torch.conversion import load_network
from paratune.engines.torch.device import Placement
from paratune.engines.torch.ensemble import Ensemble
from paratune.engines.torch.search import Finished, beam_search, sample
from paratune.engines.torch.transformer import Transformer
from paratune.errors import InputError

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class TorchTranslator:
    networks: Sequence[Transformer]
    subwords: Subwords
    placement: Placement

    @classmethod
    def load(cls, models: Sequence[Model], runtime: Runtime) -> Self:
        placement = Placement.choose(runtime)
        networks, vocabularies = zip(*map(load_network, models), strict=True)
        for model, subwords in zip(models[1:], vocabularies[1:], strict=True):
            if subwords.entries() != vocabularies[0].entries():
                raise InputError(
                    f"{models[0]} and {model} have different vocabularies, so they cannot form an "
                    "ensemble. Train them with one --vocab, or combine them with `rerank features`."
                )
        return cls([n.to(placement.device) for n in networks], vocabularies[0], placement)

    def translate(
        self, numbered: Sequence[tuple[int, str]], search: Search
    ) -> list[list[Hypothesis]]:
        parts: list[list[int]] = []
        seeds: list[list[int]] = []
        spans = []
        encoded = self.subwords.encode([line for _, line in numbered])
        for (number, line), ids in zip(numbered, encoded, strict=True):
            pieces = self.subwords.split_long(ids, search.max_length) if line.strip() else []
            if len(pieces) > 1:
                logger.warning(
                    "Line %d has %d subwords, so it is translated in %d parts (--max-length).",
                    *(number + 1, len(ids) - 1, len(pieces)),
                )
            spans.append(slice(len(parts), len(parts) + len(pieces)))
            parts += pieces
            seeds += [[search.seed, number, index] for index in range(len(pieces))]
        found = self._search(parts, seeds, search)
        return [self._hypotheses(found[span], search) for span in spans]

    @torch.inference_mode()
    def _search(
        self, sources: list[list[int]], seeds: list[list[int]], search: Search
    ) -> list[list[Finished]]:
        width = 1 if search.sampling else max(search.beam, search.nbest)
        found: list[list[Finished]] = [[] for _ in sources]
        with self.placement.autocast():
            for batch in by_length([len(s) * width for s in sources], self.placement.batch_tokens):
                ensemble = Ensemble(self.networks, [sources[i] for i in batch], self.placement)
                if search.sampling:
                    results = sample(ensemble, [seeds[i] for i in batch], search)
                else:
                    results = beam_search(ensemble, len(batch), search)
                for index, result in zip(batch, results, strict=True):
                    found[index] = sorted(result, key=lambda f: -f.score(search.length_penalty))
        return found

    def _hypotheses(self, parts: list[list[Finished]], search: Search) -> list[Hypothesis]:
        """A long line's k-th candidate joins the k-th candidates of its parts."""
        distinct: dict[str, Hypothesis] = {}
        for rank in range(max(map(len, parts), default=1)):
            chosen = [part[min(rank, len(part) - 1)] for part in parts]
            whole = Finished([i for f in chosen for i in f.ids], sum(f.logprob for f in chosen))
            text = self.subwords.decode(whole.ids)
            score = whole.score(search.length_penalty)
            distinct.setdefault(text, Hypothesis(text, float(whole.logprob), score))
            if len(distinct) == search.nbest:
                break
        return sorted(distinct.values(), key=lambda hypothesis: -hypothesis.score)
