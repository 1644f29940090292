"""Runs inference on several devices, each of which has its own copy of the models."""

import copy
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from queue import SimpleQueue
from typing import Any, Self, TypeVar

import torch
from torch import nn

from paratune.engines.devices.hardware import halving
from paratune.engines.protocols import Runtime
from paratune.engines.torch.device import TorchDevice, describe
from paratune.storage.workspace import EngineUse

T = TypeVar("T")
U = TypeVar("U")


@dataclass(frozen=True)
class Replicas:
    copies: list[tuple[Sequence[Any], TorchDevice]]

    @classmethod
    def place(cls, networks: Sequence[nn.Module], runtime: Runtime) -> Self:
        first, *others = TorchDevice.choose(runtime)
        copies = [([_prepared(copy.deepcopy(n), p) for n in networks], p) for p in others]
        return cls([([_prepared(n, first) for n in networks], first), *copies])

    @classmethod
    def snapshot(cls, network: nn.Module, placement: TorchDevice) -> Self:
        """Serves a network that is still being trained, and so must keep its float32 weights."""
        if placement.dtype != torch.float32:
            network = _prepared(copy.deepcopy(network), placement)
        return cls([([network], placement)])

    @property
    def use(self) -> EngineUse:
        return describe([placement for _, placement in self.copies])

    @property
    def batch_tokens(self) -> int:
        """A GPU is fastest with large batches, and a CPU with batches that fit in its cache."""
        return 4096 if self.copies[0][1].device.type == "cpu" else 32768

    def map(
        self,
        compute: Callable[[Sequence[Any], TorchDevice, Sequence[T]], list[U]],
        items: Sequence[T],
        batches: Iterable[list[int]],
    ) -> list[U]:
        """Returns a result for each item. Each batch of indices goes to the next free device."""
        idle: SimpleQueue[tuple[Sequence[Any], TorchDevice]] = SimpleQueue()
        for each in self.copies:
            idle.put(each)

        def run(batch: list[int]) -> Iterable[tuple[int, U]]:
            networks, placement = idle.get()
            try:
                with torch.inference_mode(), placement.autocast():
                    found = halving(
                        partial(compute, networks, placement), [items[i] for i in batch]
                    )
                return zip(batch, found, strict=True)
            finally:
                idle.put((networks, placement))

        with ThreadPoolExecutor(len(self.copies)) as pool:
            each_batch = (pool.map if len(self.copies) > 1 else map)(run, batches)
            results = dict(pair for pairs in each_batch for pair in pairs)
        return [results[index] for index in range(len(items))]


def _prepared(network: nn.Module, placement: TorchDevice) -> nn.Module:
    """Casts the linear layers' weights now. In inference mode, autocast would at every step.

    Embeddings and normalisations stay in float32, even where a linear layer shared their weights.
    """
    for module in network.modules():
        if isinstance(module, nn.Linear):
            for name, weights in list(module.named_parameters()):
                if weights.dtype != placement.dtype:
                    setattr(module, name, nn.Parameter(weights.detach().to(placement.dtype)))
    return network.to(placement.device).eval()
