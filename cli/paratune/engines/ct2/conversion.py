"""Converts a model once, and keeps the result in the cache.

The converters import torch, so they are imported only when a model must be converted.
"""

import logging
import tempfile
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import ctranslate2
import numpy as np

from paratune.engines.huggingface.pretrained import Pretrained
from paratune.engines.marian_format.checkpoint import Checkpoint
from paratune.engines.model_path import ModelPath
from paratune.engines.vocabulary.codec import Codec
from paratune.storage.location import File
from paratune.storage.privacy import private_cache
from paratune.storage.task import digest

logger = logging.getLogger(__name__)
_LAYOUT = 2  # Raise it when the conversion changes, so that cached models are converted again.
_IMPOSSIBLE = -1e4  # A logit this low has no probability, and float16 can still hold it.


def converted(model: ModelPath, codec: Codec, build_spec: Callable[[], Any]) -> Path:
    """Returns the converted model's folder. Its tokens are the codec's ids, written as numbers."""
    identity = [_LAYOUT, ctranslate2.__version__, model.fingerprint()]
    folder = private_cache("ctranslate2") / digest(identity)[:24]
    if folder.exists():
        return folder
    logger.info("Converting %s for CTranslate2", model)
    with tempfile.TemporaryDirectory(dir=folder.parent) as drafts:
        draft = Path(drafts, "model")
        _save(build_spec(), codec, draft)
        with suppress(OSError):  # Another process may have finished the same conversion.
            draft.rename(folder)
    return folder


def _save(spec: Any, codec: Codec, folder: Path) -> None:
    (source,), target = spec.get_source_vocabulary_size(), spec.get_target_vocabulary_size()
    # The converter's own vocabularies are replaced, since M2M100's lacks the language codes.
    spec._vocabularies = {"source": [], "target": []}
    spec.register_source_vocabulary(list(map(str, range(source))))
    spec.register_target_vocabulary(list(map(str, range(target))))
    config = spec.config
    config.bos_token = config.eos_token = str(codec.eos)
    config.unk_token = str(codec.unknown)
    config.decoder_start_token = str(codec.start[0])
    config.add_source_bos = config.add_source_eos = False
    spec.validate()
    spec.optimize()
    folder.mkdir()
    spec.save(str(folder))


def spec_from_marian(weights: File, codec: Codec) -> Any:
    """CTranslate2's own converter computes the position encodings differently from Marian."""
    from ctranslate2.specs import Activation, TransformerSpec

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


def spec_from_huggingface(model: ModelPath, codec: Codec) -> Any:
    """Runs CTranslate2's converter on a model that was loaded without running any of its code."""
    from ctranslate2.converters import TransformersConverter

    pretrained = Pretrained(model)
    network = pretrained.translation_network()
    if network.config.model_type == "mbart":
        network.config.normalize_before = True  # Newer configurations no longer say so.

    class Converter(TransformersConverter):  # type: ignore[misc]
        def load_model(self, *_arguments: Any, **_options: Any) -> Any:
            return network

        def load_tokenizer(self, *_arguments: Any, **_options: Any) -> Any:
            return pretrained.tokenizer()

    spec = Converter(str(pretrained.folder))._load()
    if network.config.model_type == "marian":
        _restore_start_embedding(spec, network, codec)
    return spec


def _restore_start_embedding(spec: Any, network: Any, codec: Codec) -> None:
    """The converter drops the last token, as if it were <pad> with an embedding of zeros.

    That is the decoder's first input, and fine-tuning with transformers moves it.
    """
    spec.decoder.start_from_zero_embedding = False
    spec.encoder.embeddings[0].weight = network.get_encoder().embed_tokens.weight
    spec.decoder.embeddings.weight = network.get_decoder().embed_tokens.weight
    bias = network.final_logits_bias[0].clone()
    bias[codec.outputs :] = _IMPOSSIBLE
    spec.decoder.projection.weight, spec.decoder.projection.bias = network.lm_head.weight, bias
