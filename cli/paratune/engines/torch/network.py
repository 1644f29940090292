"""What search, scoring and training need of a model. B is the batch, S and T lengths."""

from abc import ABC, abstractmethod
from pathlib import Path
from typing import Generic, Protocol, TypeVar

from torch import Tensor, nn


class State(Protocol):
    def keep(self, hypotheses: Tensor, sentences: Tensor | None = None) -> None:
        """Go on with these rows. `sentences` names those that are left, if some have ended."""


S = TypeVar("S", bound=State)


class Network(nn.Module, ABC, Generic[S]):
    takes_trees = False  # whether `decode` heeds any mask and positions

    @abstractmethod
    def encode(self, source: Tensor, real: Tensor) -> S:
        """`source` is (B, S) ids, and `real` marks those that are not padding."""

    @abstractmethod
    def decode(
        self, previous: Tensor, positions: Tensor, state: S, mask: Tensor | None = None
    ) -> Tensor:
        """(B, T, ...) states that predict the token at each position from the one before it."""

    @abstractmethod
    def log_probabilities(self, states: Tensor) -> Tensor: ...

    @abstractmethod
    def loss(self, states: Tensor, targets: Tensor, smoothing: float) -> Tensor:
        """Summed over the tokens."""

    @abstractmethod
    def save(self, folder: Path) -> None: ...
