"""Runs CTranslate2's own converter on a model that was loaded without running any of its code."""

from typing import Any

from ctranslate2.converters import TransformersConverter

from paratune.engines.huggingface.pretrained import Pretrained
from paratune.engines.model_path import ModelPath
from paratune.engines.vocabulary.codec import Codec

_IMPOSSIBLE = -1e4  # A logit this low has no probability, and float16 can still hold it.


def build_spec(model: ModelPath, codec: Codec) -> Any:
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
