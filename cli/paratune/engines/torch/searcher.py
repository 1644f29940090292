"""Batches sentences for beam search or sampling with one model or an ensemble."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

from paratune.engines.batching import by_length
from paratune.engines.protocols import Runtime, Search
from paratune.engines.torch.device import TorchDevice
from paratune.engines.torch.ensemble import Ensemble
from paratune.engines.torch.network import Network
from paratune.engines.torch.replicas import Replicas
from paratune.engines.torch.search import beam_search, sample
from paratune.engines.translating import Finished
from paratune.engines.vocabulary.codec import Codec
from paratune.storage.workspace import EngineUse


@dataclass(frozen=True)
class TorchSearcher:
    replicas: Replicas
    codec: Codec

    @classmethod
    def place(cls, networks: Sequence[Network[Any]], codec: Codec, runtime: Runtime) -> Self:
        return cls(Replicas.place(networks, runtime), codec)

    @property
    def use(self) -> EngineUse:
        return self.replicas.use

    def search(
        self, sources: list[list[int]], seeds: list[list[int]], search: Search
    ) -> list[list[Finished]]:
        def run(
            networks: Sequence[Network[Any]], placement: TorchDevice, batch: Sequence[int]
        ) -> list[list[Finished]]:
            ensemble = Ensemble(
                networks, [sources[i] for i in batch], placement, self.codec, search
            )
            limits = ensemble.limits  # They count the end of the sentence, which is forced there.
            if search.sampling:
                found = sample(ensemble, [seeds[i] for i in batch], search)
            else:
                found = beam_search(ensemble, len(batch), search)
            return [
                [each._replace(cut_off=len(each.ids) + 1 >= limit) for each in own]
                for own, limit in zip(found, limits, strict=True)
            ]

        sizes = [len(ids) * search.width for ids in sources]
        batches = by_length(sizes, self.replicas.batch_tokens)
        return self.replicas.map(run, range(len(sources)), batches)
