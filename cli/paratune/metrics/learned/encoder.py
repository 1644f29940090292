"""The encoders under COMET: XLM-R, XLM-R XL and MiniLM, on sequences without padding."""

from collections.abc import Iterator
from typing import Any

import torch
from torch import Tensor, nn

from paratune.metrics.learned.running import Packed
from paratune.metrics.learned.weights import NamedTensors, activation


class TextEncoder(nn.Module):
    def __init__(
        self,
        weights: NamedTensors,
        config: dict[str, Any],
        norm_first: bool,
        padding_id: int | None,
    ) -> None:
        """RoBERTa numbers its positions from after `padding_id`. BERT has None, and starts at 0."""
        super().__init__()
        epsilon, embeddings = config.get("layer_norm_eps", 1e-12), weights.under("embeddings")
        self.words = embeddings["word_embeddings.weight"]
        self.positions = embeddings["position_embeddings.weight"]
        self.token_types = embeddings["token_type_embeddings.weight"]
        self.norm_first, self.padding_id = norm_first, padding_id
        # XLM-R XL normalises the last layer's output, and the others normalise the embeddings.
        outer_norm = "encoder.LayerNorm" if norm_first else "embeddings.LayerNorm"
        self.norm = weights.layer_norm(outer_norm, epsilon)
        self.layers = nn.ModuleList(
            _Layer(weights.under(f"encoder.layer.{number}"), config, epsilon, norm_first)
            for number in range(config["num_hidden_layers"])
        )

    def forward(self, batch: Packed, depth: int, first_only: bool) -> Iterator[Tensor]:
        """Yields the embeddings and then the outputs of `depth` layers, as (tokens, width).

        With `first_only` it yields the first token of each sequence, and the last of those layers
        computes no other.
        """
        states = self.words[batch.ids] + self.token_types[0] + self.positions[self._places(batch)]
        states = states if self.norm_first else self.norm(states)
        for number, layer in enumerate(self.layers[:depth], 1):
            yield states[batch.starts] if first_only else states
            states = layer(states, batch, first_only and number == depth)
        if first_only and not depth:
            states = states[batch.starts]
        yield self.norm(states) if self.norm_first and depth == len(self.layers) else states

    def _places(self, batch: Packed) -> Tensor:
        # The padding token has no position of its own, even where a text spells it out.
        counted = batch.ids != (-1 if self.padding_id is None else self.padding_id)
        places = torch.cat([block.cumsum(1).flatten() for block in batch.blocks(counted)])
        return places - 1 if self.padding_id is None else places * counted + self.padding_id


class _Layer(nn.Module):
    def __init__(
        self, weights: NamedTensors, config: dict[str, Any], epsilon: float, norm_first: bool
    ) -> None:
        super().__init__()
        self.heads, self.norm_first = config["num_attention_heads"], norm_first
        self.query = weights.linear("attention.self.query")
        self.key = weights.linear("attention.self.key")
        self.value = weights.linear("attention.self.value")
        self.merge = weights.linear("attention.output.dense")
        self.widen = weights.linear("intermediate.dense")
        self.activation = activation(config.get("hidden_act", "gelu"))
        self.narrow = weights.linear("output.dense")
        names = (
            ("attention.self_attn_layer_norm", "LayerNorm")
            if norm_first
            else ("attention.output.LayerNorm", "output.LayerNorm")
        )
        self.attention_norm, self.output_norm = (weights.layer_norm(n, epsilon) for n in names)

    def forward(self, states: Tensor, batch: Packed, first_only: bool) -> Tensor:
        seen = self.attention_norm(states) if self.norm_first else states
        keys, values = self._split(self.key(seen)), self._split(self.value(seen))
        if first_only:
            states = states[batch.starts]
            queries = batch.single_blocks(self._split(self.query(seen[batch.starts])))
        else:
            queries = batch.blocks(self._split(self.query(seen)))
        states = states + self.merge(batch.attend(queries, keys, values))
        if self.norm_first:
            return torch.add(states, self._feed_forward(self.output_norm(states)))
        states = self.attention_norm(states)
        result: Tensor = self.output_norm(states + self._feed_forward(states))
        return result

    def _split(self, projected: Tensor) -> Tensor:
        return projected.view(len(projected), self.heads, -1)

    def _feed_forward(self, states: Tensor) -> Tensor:
        result: Tensor = self.narrow(self.activation(self.widen(states)))
        return result
