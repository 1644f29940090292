"""Between the torch module and Marian's checkpoint."""

from collections.abc import Iterator

import torch
from torch import Tensor, nn

from paratune.engines.checkpoint import Checkpoint
from paratune.engines.models import VOCABULARY, WEIGHTS, Model
from paratune.engines.subwords import Subwords
from paratune.engines.torch.layers import DecoderLayer, Residual
from paratune.engines.torch.transformer import Transformer
from paratune.errors import InputError


def to_checkpoint(network: Transformer) -> Checkpoint:
    arrays = {
        name: view.detach().to("cpu", copy=True).contiguous().numpy()
        for name, view in _marian_views(network)
    }
    return Checkpoint(network.shape, arrays)


def load_network(model: Model, dropout: float = 0.0) -> tuple[Transformer, Subwords]:
    checkpoint, subwords = Checkpoint.load(model.file(WEIGHTS)), Subwords(model.file(VOCABULARY))
    network = Transformer(checkpoint.architecture, len(subwords), dropout)
    with torch.no_grad():
        for name, view in _marian_views(network):
            array = checkpoint.arrays.get(name)
            if array is None or array.shape != view.shape:
                raise InputError(
                    f"{model}: {WEIGHTS} has no {name} of shape {tuple(view.shape)}. "
                    f"Does {VOCABULARY} belong to this model?"
                )
            view.copy_(torch.from_numpy(array))
    return network.eval(), subwords


def _marian_views(network: Transformer) -> Iterator[tuple[str, Tensor]]:
    """Each of Marian's arrays, as a view of the parameter that holds it."""
    yield "Wemb", network.embedding
    yield "decoder_ff_logit_out_b", network.output_bias[None]
    for side, stack in (("encoder", network.encoder), ("decoder", network.decoder)):
        for depth, layer in enumerate(stack, 1):
            name = f"{side}_l{depth}"
            yield from _linear(f"{name}_self", "qkv", layer.attention.qkv)
            yield from _residual(f"{name}_self", "o", "Wo", layer.attention.residual)
            if isinstance(layer, DecoderLayer):
                yield from _linear(f"{name}_context", "q", layer.source_attention.q)
                yield from _linear(f"{name}_context", "kv", layer.source_attention.kv)
                yield from _residual(f"{name}_context", "o", "Wo", layer.source_attention.residual)
            yield from _linear(f"{name}_ffn", "1", layer.feed_forward.expand)
            yield from _residual(f"{name}_ffn", "2", "ffn", layer.feed_forward.residual)


def _linear(prefix: str, letters: str, linear: nn.Linear) -> Iterator[tuple[str, Tensor]]:
    size = linear.out_features // len(letters)
    for index, letter in enumerate(letters):
        rows = slice(index * size, (index + 1) * size)
        yield f"{prefix}_W{letter}", linear.weight[rows].T
        yield f"{prefix}_b{letter}", linear.bias[rows][None]


def _residual(
    prefix: str, letter: str, norm: str, residual: Residual
) -> Iterator[tuple[str, Tensor]]:
    yield from _linear(prefix, letter, residual.projection)
    yield f"{prefix}_{norm}_ln_scale", residual.norm.weight[None]
    yield f"{prefix}_{norm}_ln_bias", residual.norm.bias[None]
