"""Runs a learned metric's network over token ids, in batches that need no padding."""

from collections.abc import Callable, Iterator, Sequence
from itertools import groupby
from typing import Any

import numpy as np
import torch
from numpy import ndarray
from torch import Tensor, nn

from paratune.engines.batching import by_length
from paratune.engines.protocols import Runtime
from paratune.engines.torch.device import TorchDevice
from paratune.engines.torch.replicas import Replicas
from paratune.progress import track


class BatchRunner:
    """The network takes lists of ids and a device, and returns a vector for each list."""

    def __init__(self, network: nn.Module, runtime: Runtime) -> None:
        self.replicas = Replicas.place([network], runtime)
        self.use = self.replicas.use

    def encode(self, rows: Sequence[list[int]], limit: int) -> list[ndarray | None]:
        """A row of more than `limit` ids gets None."""
        short = [row for row in rows if len(row) <= limit]
        batches = list(by_length(list(map(len, short)), self.replicas.batch_tokens // 2))
        tracked = track(batches, "metric batches", len(batches))
        vectors = iter(self.replicas.map(_vectors, short, tracked))
        return [next(vectors) if len(row) <= limit else None for row in rows]


def _vectors(
    networks: Sequence[Any], placement: TorchDevice, rows: Sequence[list[int]]
) -> list[ndarray]:
    network: Callable[[Sequence[list[int]], TorchDevice], Tensor] = networks[0]
    # Each vector is copied, so that one which stays in the cache does not keep its whole batch.
    return [vector.copy() for vector in network(rows, placement).float().cpu().numpy()]


class Packed:
    """A batch as one run of tokens. Only attention and pooling look at its sequences."""

    def __init__(self, rows: Sequence[list[int]], placement: TorchDevice) -> None:
        lengths = [len(row) for row in rows]
        self.ids = placement.tensor(np.concatenate(rows))
        self.starts = placement.tensor(np.cumsum([0, *lengths[:-1]]))
        self.longest = max(lengths)
        self._shapes = [(len(list(equal)), length) for length, equal in groupby(lengths)]

    def blocks(self, values: Tensor) -> Iterator[Tensor]:
        """Views (tokens, ...) as (sequences, length, ...), once for each run of equal lengths."""
        parts = torch.split(values, [count * length for count, length in self._shapes])
        shaped = zip(parts, self._shapes, strict=True)
        return (torch.unflatten(part, 0, shape) for part, shape in shaped)

    def single_blocks(self, values: Tensor) -> Iterator[Tensor]:
        """Views (sequences, ...) as (sequences, 1, ...), once for each run of equal lengths."""
        parts = torch.split(values, [count for count, _ in self._shapes])
        return (part[:, None] for part in parts)

    def attend(
        self,
        queries: Iterator[Tensor],
        keys: Tensor,
        values: Tensor,
        bias: Tensor | None = None,
        scale: float | None = None,
    ) -> Tensor:
        """Attends within each sequence, and returns (queries, heads * width).

        Queries come in blocks, and keys and values as (tokens, heads, width). The bias is
        (1, heads, longest, longest).
        """
        found = []
        for block in zip(queries, self.blocks(keys), self.blocks(values), strict=True):
            query, key, value = (each.transpose(1, 2) for each in block)
            mask = None if bias is None else bias[..., : query.shape[2], : key.shape[2]]
            mixed = torch.nn.functional.scaled_dot_product_attention(
                query, key, value, mask, scale=scale
            )
            found.append(mixed.transpose(1, 2).flatten(0, 1))
        return torch.cat(found).flatten(1)
