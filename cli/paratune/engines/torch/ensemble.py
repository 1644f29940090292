"""Steps one or more models through a batch of sentences, with cached keys and values."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor

from paratune.engines.protocols import Search
from paratune.engines.torch.device import TorchDevice
from paratune.engines.torch.network import Network
from paratune.engines.vocabulary.codec import Codec


class Ensemble:
    def __init__(
        self,
        networks: Sequence[Network[Any]],
        sources: Sequence[list[int]],
        placement: TorchDevice,
        codec: Codec,
        search: Search,
    ) -> None:
        self.device, self.eos = placement.device, codec.eos
        self._networks, self._banned, self.placement = networks, codec.banned, placement
        source, real = placement.padded(sources)
        self._states = [network.encode(source, real) for network in networks]
        # An output layer is often also the float32 embeddings, so it is cast once for all steps.
        self._outputs = [[part.to(placement.dtype) for part in n.output_layer()] for n in networks]
        # Each sentence has its own limit, so its translation does not depend on its batch.
        most = codec.positions - len(codec.start)
        self.limits = [min(search.output_limit(len(ids)), most) for ids in sources]
        self._position = 0

    def step(self, previous: Tensor) -> Tensor:
        """Takes each hypothesis's last token, and returns the next one's mean log-probabilities."""
        positions = torch.full((1,), self._position, device=self.device)
        column = previous[:, None]
        members = zip(self._networks, self._states, self._outputs, strict=True)
        total, *others = (
            network.log_probabilities(network.decode(column, positions, state)[:, 0], output)
            for network, state, output in members
        )
        if others:
            for other in others:
                total += other
            total /= len(self._networks)
        for token in self._banned:
            total[:, token] = -torch.inf
        if self._position == 0:  # A line with text never gets an empty translation.
            total[:, self.eos] = -torch.inf
        self._position += 1
        if self._position >= min(self.limits):
            spent = self.placement.tensor(np.array(self.limits) <= self._position)[:, None, None]
            words = torch.arange(total.shape[1], device=self.device) != self.eos
            total.view(len(spent), -1, len(words)).masked_fill_(spent & words, -torch.inf)
        return total

    def is_watched(self) -> bool:
        """Tells whether the search should now check which sentences have ended."""
        at_the_end = self._position >= max(self.limits)
        return at_the_end or self._position % self.placement.steps_unwatched == 0

    def keep(self, hypotheses: Tensor, sentences: list[int] | None = None) -> None:
        """Keeps these hypotheses. `sentences` lists those that go on, if some may have ended."""
        rows = None
        if sentences is not None and len(sentences) < len(self.limits):
            rows = self.placement.tensor(np.array(sentences))
            self.limits = [self.limits[row] for row in sentences]
        for state in self._states:
            state.keep(hypotheses, rows)
