"""Forced scoring. Each source is encoded once, and its targets are scored as a prefix tree."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
import torch

from paratune.engines.batching import by_length
from paratune.engines.models import Model
from paratune.engines.prefix_tree import PrefixTree
from paratune.engines.protocols import Likelihood, Runtime
from paratune.engines.subwords import Subwords
from paratune.engines.torch.conversion import load_network
from paratune.engines.torch.device import Placement
from paratune.engines.torch.transformer import Transformer

_TREE_TOKENS = 2048  # attention is quadratic in a tree's size, so a larger list is split


class _Group(NamedTuple):
    source: list[int]
    targets: list[list[int]]
    tree: PrefixTree
    pairs: list[tuple[str, str]]


@dataclass(frozen=True)
class TorchScorer:
    network: Transformer
    subwords: Subwords
    placement: Placement

    @classmethod
    def load(cls, model: Model, runtime: Runtime) -> Self:
        placement = Placement.choose(runtime)
        network, subwords = load_network(model)
        return cls(network.to(placement.device), subwords, placement)

    @torch.inference_mode()
    def score(self, pairs: Sequence[tuple[str, str]]) -> list[Likelihood]:
        groups = list(self._groups(pairs))
        sizes = [max(len(group.source), len(group.tree)) for group in groups]
        found: dict[tuple[str, str], Likelihood] = {}
        with self.placement.autocast():
            for batch in by_length(sizes, self.placement.batch_tokens // 4):
                chosen = [groups[index] for index in batch]
                keys = (pair for group in chosen for pair in group.pairs)
                found.update(zip(keys, self._score_batch(chosen), strict=True))
        return [found[pair] for pair in pairs]

    def _groups(self, pairs: Sequence[tuple[str, str]]) -> Iterator[_Group]:
        by_source: dict[str, list[str]] = {}
        for source, target in sorted(set(pairs)):
            by_source.setdefault(source, []).append(target)
        texts = list({text for pair in pairs for text in pair})
        ids = dict(zip(texts, self.subwords.encode(texts), strict=True))
        for source, targets in by_source.items():
            size = max(1, _TREE_TOKENS // max(len(ids[target]) for target in targets))
            for start in range(0, len(targets), size):
                part = targets[start : start + size]
                encoded = [ids[target] for target in part]
                yield _Group(ids[source], encoded, PrefixTree(encoded), [(source, t) for t in part])

    def _score_batch(self, groups: list[_Group]) -> Iterator[Likelihood]:
        place = self.placement
        state = self.network.encode(*place.padded([group.source for group in groups]))
        previous, real = place.padded([group.tree.previous for group in groups])  # (B, nodes)
        depths, _ = place.padded([group.tree.depths for group in groups])
        mask = None
        if any(len(group.targets) > 1 for group in groups):
            last, _ = place.padded([group.tree.last_descendants for group in groups])
            nodes = torch.arange(last.shape[1], device=place.device)
            last = torch.maximum(last, nodes)  # padding sees itself, so no row is all masked
            mask = ((nodes <= nodes[:, None]) & (nodes[:, None] <= last[:, None, :]))[:, None]
        states = self.network.decode(previous, depths, state, mask)[real]
        logprobs = self.network.log_probabilities(states)  # (all nodes, V)

        starts = np.cumsum([0, *(len(group.tree) for group in groups)])
        rows = [np.add(p, s) for g, s in zip(groups, starts, strict=False) for p in g.tree.paths]
        tokens, real = place.padded([target for group in groups for target in group.targets])
        picked = logprobs[place.padded(rows)[0], tokens].masked_fill(~real, 0)
        return map(Likelihood, picked.sum(1, dtype=torch.float64).tolist(), map(len, rows))
