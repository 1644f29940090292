"""The encoder and decoder, as Marian computes and stores them."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from paratune.engines.marian_format.architecture import Architecture
from paratune.engines.marian_format.checkpoint import Checkpoint
from paratune.engines.marian_format.folder import WEIGHTS
from paratune.engines.torch.layers import (
    NORM_EPSILON,
    DecoderLayer,
    Dropout,
    EncoderLayer,
    KeysValues,
    Residual,
)
from paratune.engines.torch.network import Network
from paratune.errors import InputError
from paratune.storage.location import File

# Each tensor is a view of a parameter, so it serves both to read the array and to fill it.
NamedViews = Iterator[tuple[str, Tensor]]


def layer_views(name: str, layer: EncoderLayer, shape: Architecture) -> NamedViews:
    def residual(prefix: str, letter: str, norm: str, part: Residual) -> NamedViews:
        yield from _linear_views(prefix, letter, part.projection)
        yield from norm_views(shape.norm_names(f"{prefix}_{norm}"), part.norm)

    yield from _linear_views(f"{name}_self", "qkv", layer.attention.qkv)
    yield from residual(f"{name}_self", "o", "Wo", layer.attention.residual)
    if isinstance(layer, DecoderLayer):
        yield from _linear_views(f"{name}_context", "q", layer.source_attention.q)
        yield from _linear_views(f"{name}_context", "kv", layer.source_attention.kv)
        yield from residual(f"{name}_context", "o", "Wo", layer.source_attention.residual)
    yield from _linear_views(f"{name}_ffn", "1", layer.feed_forward.expand)
    yield from residual(f"{name}_ffn", "2", "ffn", layer.feed_forward.residual)


def norm_views(names: tuple[str, str], norm: nn.LayerNorm) -> NamedViews:
    return zip(names, (norm.weight[None], norm.bias[None]), strict=True)


def _linear_views(prefix: str, letters: str, linear: nn.Linear) -> NamedViews:
    """One linear layer stacks several of Marian's matrices, one for each letter."""
    size = linear.out_features // len(letters)
    for index, letter in enumerate(letters):
        rows = slice(index * size, (index + 1) * size)
        yield f"{prefix}_W{letter}", linear.weight[rows].T
        yield f"{prefix}_b{letter}", linear.bias[rows][None]


@dataclass
class TransformerState:
    """What the decoder keeps between steps. The lists have an entry for each layer."""

    source_mask: Tensor  # (sentences, 1, 1, S)
    source: list[KeysValues]  # These have a row for each sentence.
    past: list[KeysValues | None]  # These have a row for each hypothesis.

    def keep(self, hypotheses: Tensor, sentences: Tensor | None = None) -> None:
        self.past = [past and past.select(hypotheses) for past in self.past]
        if sentences is not None:
            self.source_mask = self.source_mask[sentences]
            self.source = [memory.select(sentences) for memory in self.source]


class Transformer(Network[TransformerState]):
    frequencies: Tensor

    def __init__(self, shape: Architecture, sizes: tuple[int, int], dropout: float = 0.0) -> None:
        """`sizes` are those of the source's and the target's vocabulary."""
        super().__init__()
        self.shape = shape
        names = shape.embedding_names()
        matrices = {
            name: nn.Parameter(torch.empty(size, shape.width))
            for name, size in zip(names, (*sizes, sizes[1]), strict=True)
        }
        self.source_embedding, self.embedding, self.output = (matrices[name] for name in names)
        self.output_bias = nn.Parameter(torch.zeros(sizes[1]))
        self.encoder_top, self.decoder_top = (
            nn.LayerNorm(shape.width, NORM_EPSILON) if shape.pre_norm else nn.Identity()
            for _ in range(2)
        )
        self.dropout = Dropout(dropout)
        self.encoder = [EncoderLayer(shape, dropout) for _ in range(shape.encoder_layers)]
        self.decoder = [DecoderLayer(shape, dropout) for _ in range(shape.decoder_layers)]
        self.layers = nn.ModuleList([*self.encoder, *self.decoder])
        half = shape.width // 2
        frequencies = torch.exp(torch.arange(half) * (-math.log(10000) / (half - 1)))
        self.register_buffer("frequencies", frequencies, persistent=False)

    @classmethod
    def load(cls, weights: File, sizes: tuple[int, int], dropout: float = 0.0) -> Self:
        checkpoint = Checkpoint.load(weights, *sizes)
        network = cls(checkpoint.architecture, sizes, dropout)
        with torch.no_grad():
            for name, view in network._marian_views():
                array = checkpoint.arrays.get(name)
                if array is None or array.shape != view.shape:
                    raise InputError(f"{weights} has no {name} of shape {tuple(view.shape)}.")
                view.copy_(torch.from_numpy(array))
        return network

    @classmethod
    def initialised(cls, shape: Architecture, sizes: tuple[int, int], dropout: float = 0.0) -> Self:
        """Returns a network with random weights, ready to be trained."""
        network = cls(shape, sizes, dropout)
        nn.init.normal_(network.embedding, std=shape.width**-0.5)
        for stack in (network.encoder, network.decoder):
            for depth, layer in enumerate(stack, 1):
                for linear in (part for part in layer.modules() if isinstance(part, nn.Linear)):
                    # Smaller weights in deeper layers keep post-norm stable after a short warm-up.
                    nn.init.xavier_uniform_(linear.weight, gain=(depth + 1) ** -0.5)
                    nn.init.zeros_(linear.bias)
        return network

    def encode(self, source: Tensor, real: Tensor) -> TransformerState:
        mask = real[:, None, None, :]
        positions = torch.arange(source.shape[1], device=source.device)
        x = self.with_positions(F.embedding(source, self.source_embedding), positions)
        for layer in self.encoder:
            x = layer.feed_forward(layer.attention(x, mask)[0])
        x = self.encoder_top(x)
        memories = [layer.source_attention.remember(x) for layer in self.decoder]
        return TransformerState(mask, memories, [None] * len(memories))

    def decode(
        self,
        previous: Tensor,
        positions: Tensor,
        state: TransformerState,
        mask: Tensor | None = None,
    ) -> Tensor:
        # Marian has no start token: position 0 reads a zero vector.
        embedded = F.embedding(previous, self.embedding) * (positions > 0)[..., None]
        x = self.with_positions(embedded, positions)
        for index, layer in enumerate(self.decoder):
            x, state.past[index] = layer.attention(x, mask, state.past[index])
            x = layer.source_attention(x, state.source[index], state.source_mask)
            x = layer.feed_forward(x)
        states: Tensor = self.decoder_top(x)
        return states

    def output_layer(self) -> tuple[Tensor, Tensor]:
        return self.output, self.output_bias

    def save(self, folder: Path) -> None:
        arrays = {
            name: view.detach().to("cpu", copy=True).contiguous().numpy()
            for name, view in self._marian_views()
        }
        Checkpoint(self.shape, arrays).save(folder / WEIGHTS)

    def _marian_views(self) -> NamedViews:
        matrices = self.source_embedding, self.embedding, self.output
        yield from dict(zip(self.shape.embedding_names(), matrices, strict=True)).items()
        yield "decoder_ff_logit_out_b", self.output_bias[None]
        for side, top in (("encoder", self.encoder_top), ("decoder", self.decoder_top)):
            if isinstance(top, nn.LayerNorm):
                yield from norm_views((f"{side}_top_ln_scale", f"{side}_top_ln_bias"), top)
        for side, stack in (("encoder", self.encoder), ("decoder", self.decoder)):
            for depth, layer in enumerate(stack, 1):
                yield from layer_views(f"{side}_l{depth}", layer, self.shape)

    def with_positions(self, embedded: Tensor, positions: Tensor) -> Tensor:
        angles = positions[..., None] * self.frequencies
        signal = torch.cat([angles.sin(), angles.cos()], -1)
        x: Tensor = self.dropout(embedded * math.sqrt(self.shape.width) + signal)
        return x
