"""Builds CTranslate2's model from a Marian checkpoint.

CTranslate2's own converter computes the position encodings differently from Marian.
"""

from typing import Any

import numpy as np
from ctranslate2.specs import Activation, TransformerSpec

from paratune.engines.marian_format.checkpoint import Checkpoint
from paratune.engines.vocabulary.codec import Codec
from paratune.storage.location import File


def build_spec(weights: File, codec: Codec) -> Any:
    checkpoint = Checkpoint.load(weights, *codec.sizes)
    shape, arrays = checkpoint.architecture, checkpoint.arrays
    spec = TransformerSpec.from_config(
        (shape.encoder_layers, shape.decoder_layers),
        shape.heads,
        pre_norm=shape.pre_norm,
        activation=Activation[shape.activation.upper()],
    )
    spec.config.layer_norm_epsilon = 1e-6
    spec.decoder.start_from_zero_embedding = True
    source, target, output = (arrays[name] for name in shape.embedding_names())
    spec.encoder.embeddings[0].weight, spec.decoder.embeddings.weight = source, target
    spec.decoder.projection.weight = np.ascontiguousarray(output)
    spec.decoder.projection.bias = arrays["decoder_ff_logit_out_b"][0]

    half = shape.width // 2
    angles = np.arange(codec.positions)[:, None] * 10000.0 ** (-np.arange(half) / (half - 1))
    for side, stack in (("encoder", spec.encoder), ("decoder", spec.decoder)):
        stack.position_encodings.encodings = np.hstack([np.sin(angles), np.cos(angles)], dtype="f")
        if shape.pre_norm:
            stack.layer_norm.gamma = arrays[f"{side}_top_ln_scale"][0]
            stack.layer_norm.beta = arrays[f"{side}_top_ln_bias"][0]
        for depth, layer in enumerate(stack.layer, 1):
            name, attention = f"{side}_l{depth}", layer.self_attention
            _fill(checkpoint, f"{name}_self", attention, attention.linear, "qkv o", "Wo")
            if side == "decoder":
                attention = layer.attention
                _fill(checkpoint, f"{name}_context", attention, attention.linear, "q kv o", "Wo")
            linears = [layer.ffn.linear_0, layer.ffn.linear_1]
            _fill(checkpoint, f"{name}_ffn", layer.ffn, linears, "1 2", "ffn")
    return spec


def _fill(
    checkpoint: Checkpoint, prefix: str, sublayer: Any, linears: list[Any], groups: str, norm: str
) -> None:
    """Fills a sublayer. With the `groups` "q kv", one linear layer gets Wq, the next Wk and Wv."""
    arrays = checkpoint.arrays
    for linear, letters in zip(linears, groups.split(), strict=True):
        linear.weight = np.hstack([arrays[f"{prefix}_W{letter}"] for letter in letters]).T.copy()
        linear.bias = np.hstack([arrays[f"{prefix}_b{letter}"] for letter in letters])[0]
    scale, bias = checkpoint.architecture.norm_names(f"{prefix}_{norm}")
    sublayer.layer_norm.gamma, sublayer.layer_norm.beta = arrays[scale][0], arrays[bias][0]
