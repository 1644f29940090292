"""Scores given translations. Each source is encoded once, and its targets form a prefix tree."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Any, NamedTuple, Self

import numpy as np
import torch

from paratune.corpus.lines import chunks
from paratune.engines.batching import PrefixTree, by_length
from paratune.engines.protocols import Likelihood, Runtime
from paratune.engines.torch.device import TorchDevice
from paratune.engines.torch.network import Network
from paratune.engines.torch.replicas import Replicas
from paratune.engines.vocabulary.codec import Codec
from paratune.storage.workspace import EngineUse

_TREE_TOKENS = 2048  # Attention is quadratic in a tree's size, so a larger list is split.


class _Group(NamedTuple):
    source: list[int]
    targets: list[list[int]]
    tree: PrefixTree
    pairs: list[tuple[str, str]]


@dataclass(frozen=True)
class TorchScorer:
    replicas: Replicas
    codec: Codec

    @classmethod
    def place(cls, network: Network[Any], codec: Codec, runtime: Runtime) -> Self:
        return cls(Replicas.place([network], runtime), codec)

    @property
    def use(self) -> EngineUse:
        return self.replicas.use

    def score(self, pairs: Sequence[tuple[str, str]]) -> list[Likelihood]:
        groups = list(self._groups(pairs))
        sizes = [max(len(group.source), len(group.tree)) for group in groups]
        batches = by_length(sizes, self.replicas.batch_tokens // 4)
        found: dict[tuple[str, str], Likelihood] = {}
        for group, each in zip(groups, self.replicas.map(_score, groups, batches), strict=True):
            found.update(zip(group.pairs, each, strict=True))
        return [found[pair] for pair in pairs]

    def _groups(self, pairs: Sequence[tuple[str, str]]) -> Iterator[_Group]:
        by_source: dict[str, list[str]] = {}
        for source, target in sorted(set(pairs)):
            by_source.setdefault(source, []).append(target)
        texts = list({target for _, target in pairs})
        ids = dict(zip(texts, self.codec.targets(texts), strict=True))
        sources = self.codec.sources(list(by_source))
        for source_ids, (source, targets) in zip(sources, by_source.items(), strict=True):
            size = max(1, _TREE_TOKENS // max(len(ids[target]) for target in targets))
            for part in chunks(targets, size):
                encoded = [ids[target] for target in part]
                yield _Group(source_ids, encoded, PrefixTree(encoded), [(source, t) for t in part])


def _score(
    networks: Sequence[Network[Any]], place: TorchDevice, groups: Sequence[_Group]
) -> list[list[Likelihood]]:
    (network,) = networks
    state = network.encode(*place.padded([group.source for group in groups]))
    prefixes = [group.tree.previous for group in groups]
    previous, _ = place.padded(prefixes)  # (B, nodes)
    depths, _ = place.padded([group.tree.depths for group in groups])
    mask = None
    if any(len(group.targets) > 1 for group in groups):
        last, _ = place.padded([group.tree.last_descendants for group in groups])
        nodes = torch.arange(last.shape[1], device=place.device)
        last = torch.maximum(last, nodes)  # Padding attends to itself, so no row is fully masked.
        mask = ((nodes <= nodes[:, None]) & (nodes[:, None] <= last[:, None, :]))[:, None]
    states = place.unpadded(network.decode(previous, depths, state, mask), prefixes)
    logprobs = network.log_probabilities(states)  # (all nodes, V)

    starts = np.cumsum([0, *(len(group.tree) for group in groups)])
    rows = [np.add(p, s) for g, s in zip(groups, starts, strict=False) for p in g.tree.paths]
    tokens, real = place.padded([target for group in groups for target in group.targets])
    picked = logprobs[place.padded(rows)[0], tokens].masked_fill(~real, 0)
    found = map(Likelihood, picked.sum(1, dtype=torch.float64).tolist(), map(len, rows))
    return [list(islice(found, len(group.targets))) for group in groups]
