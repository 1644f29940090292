"""What search, scoring and training need of a model. B is the batch size, S and T lengths."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Generic, Protocol, TypeVar

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from paratune.engines.torch.products import linear, linear_gradients


class _OutputLoss(torch.autograd.Function):
    """The (tokens, V) matrix dominates memory, so it is turned into its gradient in place."""

    @staticmethod
    def forward(
        ctx: Any, states: Tensor, weight: Tensor, bias: Tensor, targets: Tensor, smoothing: float
    ) -> Tensor:
        logits = linear(states, weight, bias)
        logprobs = logits.log_softmax(1, dtype=torch.float32)
        rows = torch.arange(len(targets), device=targets.device)
        loss = -(1 - smoothing) * logprobs[rows, targets].sum() - smoothing * logprobs.mean(1).sum()
        gradient = logprobs.exp_().sub_(smoothing / len(weight))
        gradient[rows, targets] -= 1 - smoothing
        ctx.save_for_backward(states, weight, logits.copy_(gradient), gradient.sum(0))
        return loss

    @staticmethod
    def backward(ctx: Any, *outer: Tensor) -> tuple[Tensor | None, ...]:
        states, weight, gradient, bias_gradient = ctx.saved_tensors
        (scale,) = outer
        to_states, to_weight = linear_gradients(gradient, states, weight)
        return to_states * scale, to_weight * scale, bias_gradient * scale, None, None


def output_loss(
    states: Tensor, weight: Tensor, bias: Tensor, targets: Tensor, smoothing: float
) -> Tensor:
    """Returns the loss summed over the (tokens, D) `states`, and multiplies in their precision."""
    weight, bias = weight.to(states.dtype), bias.to(states.dtype)
    loss: Tensor = _OutputLoss.apply(states, weight, bias, targets, smoothing)  # type: ignore[no-untyped-call]
    return loss


class DecoderState(Protocol):
    def keep(self, hypotheses: Tensor, sentences: Tensor | None = None) -> None:
        """Keeps these hypotheses. `sentences` lists those that go on, if some have ended."""


S = TypeVar("S", bound=DecoderState)


class Network(nn.Module, ABC, Generic[S]):
    @abstractmethod
    def encode(self, source: Tensor, real: Tensor) -> S:
        """`source` is (B, S) ids, and `real` marks those that are not padding."""

    @abstractmethod
    def decode(
        self, previous: Tensor, positions: Tensor, state: S, mask: Tensor | None = None
    ) -> Tensor:
        """Returns (B, T, D) states that predict the token at each position from the one before it.

        With a `mask` of which tokens each may see, a row can hold a tree of prefixes.
        """

    @abstractmethod
    def output_layer(self) -> tuple[Tensor, Tensor]:
        """Returns the layer's (V, D) weight and its bias."""

    def log_probabilities(self, states: Tensor, layer: Sequence[Tensor] = ()) -> Tensor:
        """`layer` is the output layer, for a caller that has already cast it."""
        weight, bias = layer or self.output_layer()
        return F.log_softmax(linear(states, weight, bias), -1, dtype=torch.float32)

    def loss(self, states: Tensor, targets: Tensor, smoothing: float) -> Tensor:
        """Returns the cross-entropy, summed over the tokens."""
        return output_loss(states, *self.output_layer(), targets, smoothing)

    @abstractmethod
    def save(self, folder: Path) -> None: ...
