"""MetricX's network: mT5's encoder, one step of its decoder, and one logit of that step."""

import math
import re
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from sentencepiece import SentencePieceProcessor
from torch import Tensor, nn

from paratune.arrays import Floats
from paratune.engines.protocols import Runtime
from paratune.engines.torch.device import TorchDevice
from paratune.errors import InputError
from paratune.metrics.learned.base import Passage
from paratune.metrics.learned.checkpoint import MetricModel, ModelFiles
from paratune.metrics.learned.running import BatchRunner, Packed
from paratune.metrics.learned.weights import TOKENISER, NamedTensors, ids_of, read_tokeniser

_SCORE_TOKEN = 250089  # MetricX was trained to give its score as the logit of <extra_id_10>.
_SENTENCEPIECE = "spiece.model"
_SPECIAL_TOKEN = re.compile("(<pad>|</s>|<unk>)")


def require_mt5(files: ModelFiles) -> None:
    config = files.json("config.json")
    kind = config.get("model_type"), config.get("feed_forward_proj", "gated-gelu")
    if kind != ("mt5", "gated-gelu") or config.get("vocab_size", 0) <= _SCORE_TOKEN:
        raise InputError(f"{files.name} is not an mT5 model, as MetricX-23 and -24 are.")


class MetricXNetwork:
    def __init__(self, files: ModelFiles, max_tokens: int, runtime: Runtime) -> None:
        config = files.json("config.json")
        self._to_ids = _tokeniser(files)
        self._runner = BatchRunner(_Regressor(NamedTensors.read(files), config), runtime)
        self.use, self._max_tokens = self._runner.use, max_tokens

    def encode(self, passages: Sequence[Passage]) -> list[np.ndarray | None]:
        rows = self._to_ids([" ".join(passage) for passage in passages])
        # The limit counts the end token, which MetricX then drops.
        return self._runner.encode(rows, self._max_tokens - 1)

    def combine(self, vectors: np.ndarray, rows: np.ndarray) -> Floats:
        scores: Floats = vectors[rows[:, 0], 0].clip(0, 25)
        return scores


class _Regressor(nn.Module):
    def __init__(self, weights: NamedTensors, config: dict[str, Any]) -> None:
        super().__init__()
        encoder, decoder = weights.under("encoder"), weights.under("decoder")
        self.words = weights["shared.weight"]
        self.biases = encoder["block.0.layer.0.SelfAttention.relative_attention_bias.weight"]
        self.max_distance = config.get("relative_attention_max_distance", 128)
        depth = config["num_layers"]
        self.encoder = nn.ModuleList(
            _EncoderLayer(encoder.under(f"block.{n}.layer"), config) for n in range(depth)
        )
        self.decoder = nn.ModuleList(
            _DecoderLayer(decoder.under(f"block.{n}.layer"), config)
            for n in range(config.get("num_decoder_layers") or depth)
        )
        self.encoder_norm = _norm(encoder, "final_layer_norm", config)
        self.decoder_norm = _norm(decoder, "final_layer_norm", config)
        tied = "lm_head.weight" not in weights and config.get("tie_word_embeddings")
        output = (self.words if tied else weights["lm_head.weight"])[_SCORE_TOKEN]
        scale = config["d_model"] ** -0.5 if config.get("tie_word_embeddings") else 1
        self.output = nn.Parameter(output * scale, requires_grad=False)

    def forward(self, rows: Sequence[list[int]], placement: TorchDevice) -> Tensor:
        batch = Packed(rows, placement)
        buckets = _buckets(batch.longest, len(self.biases), self.max_distance)
        bias = self.biases.T[None, :, placement.tensor(buckets)].contiguous()
        states = self.words[batch.ids]
        for layer in self.encoder:
            states = layer(states, batch, bias)
        memory, step = self.encoder_norm(states), self.words[0].expand(len(rows), -1)
        for layer in self.decoder:
            step = layer(step, memory, batch)
        score: Tensor = (self.decoder_norm(step) * self.output).sum(1, keepdim=True)
        return score


class _Attention(nn.Module):
    def __init__(self, weights: NamedTensors, name: str, config: dict[str, Any]) -> None:
        super().__init__()
        self.heads, self.norm = config["num_heads"], _norm(weights, "layer_norm", config)
        self.query, self.key, self.value, self.merge = (
            weights.linear(f"{name}.{letter}", bias=False) for letter in "qkvo"
        )

    def split(self, projected: Tensor) -> Tensor:
        return projected.view(len(projected), self.heads, -1)


class _FeedForward(nn.Module):
    def __init__(self, weights: NamedTensors, config: dict[str, Any]) -> None:
        super().__init__()
        self.norm = _norm(weights, "layer_norm", config)
        self.gate, self.widen, self.narrow = (
            weights.linear(f"DenseReluDense.{name}", bias=False) for name in ("wi_0", "wi_1", "wo")
        )

    def forward(self, states: Tensor) -> Any:
        seen = self.norm(states)
        return states + self.narrow(F.gelu(self.gate(seen), approximate="tanh") * self.widen(seen))


class _EncoderLayer(nn.Module):
    def __init__(self, weights: NamedTensors, config: dict[str, Any]) -> None:
        super().__init__()
        self.attention = _Attention(weights.under("0"), "SelfAttention", config)
        self.feed_forward = _FeedForward(weights.under("1"), config)

    def forward(self, states: Tensor, batch: Packed, bias: Tensor) -> Any:
        own = self.attention
        seen = own.norm(states)
        queries, keys, values = (own.split(f(seen)) for f in (own.query, own.key, own.value))
        mixed = batch.attend(batch.blocks(queries), keys, values, bias, scale=1)
        return self.feed_forward(states + own.merge(mixed))


class _DecoderLayer(nn.Module):
    def __init__(self, weights: NamedTensors, config: dict[str, Any]) -> None:
        super().__init__()
        self.attention = _Attention(weights.under("0"), "SelfAttention", config)
        self.cross = _Attention(weights.under("1"), "EncDecAttention", config)
        self.feed_forward = _FeedForward(weights.under("2"), config)

    def forward(self, step: Tensor, memory: Tensor, batch: Packed) -> Any:
        own, cross = self.attention, self.cross
        step = step + own.merge(own.value(own.norm(step)))  # The first token sees only itself.
        # With one query for each sequence, it is cheaper to apply the key and value matrices to
        # the query and the result than to every token of the memory.
        by_head = cross.heads, -1, memory.shape[1]
        keys, values = cross.key.weight.view(by_head), cross.value.weight.view(by_head)
        queries = torch.einsum("shk,hkd->shd", cross.split(cross.query(cross.norm(step))), keys)
        blocks = zip(batch.single_blocks(queries), batch.blocks(memory), strict=True)
        gathered = torch.cat([(query[:, 0] @ m.mT).softmax(2) @ m for query, m in blocks])
        mixed = torch.einsum("shd,hkd->shk", gathered, values)
        return self.feed_forward(step + cross.merge(mixed.flatten(1)))


def _norm(weights: NamedTensors, name: str, config: dict[str, Any]) -> nn.RMSNorm:
    layer = nn.RMSNorm(config["d_model"], config.get("layer_norm_epsilon", 1e-6))
    layer.weight = weights[f"{name}.weight"]
    return layer


def _buckets(length: int, count: int, max_distance: int) -> np.ndarray:
    """Returns T5's class of each distance from a query to a key, as (length, length).

    Each direction has half of the classes. Short distances have one each, and longer ones share
    theirs on a logarithmic scale.
    """
    offsets = torch.arange(length) - torch.arange(length)[:, None]
    distances, half, exact = offsets.abs(), count // 2, count // 4
    scaled = (distances.clamp(min=exact) / exact).log() / math.log(max_distance / exact)
    far = (exact + (scaled * (half - exact)).long()).clamp(max=half - 1)
    return (torch.where(distances < exact, distances, far) + half * (offsets > 0)).numpy()


def _tokeniser(files: ModelFiles) -> Callable[[list[str]], list[list[int]]]:
    """The published models come without a tokeniser, and every size of mT5 has the same one."""
    if not files.has(TOKENISER) and not files.has(_SENTENCEPIECE):
        files = MetricModel("google/mt5-xl").fetch_settings()
    if files.has(TOKENISER):
        return partial(ids_of, read_tokeniser(files))
    path = files.file(_SENTENCEPIECE)
    try:
        return partial(_sentencepiece_ids, SentencePieceProcessor(str(path)))
    except (OSError, RuntimeError) as error:
        raise InputError(f"{files.name}/{_SENTENCEPIECE} cannot be read: {error}") from error


def _sentencepiece_ids(model: SentencePieceProcessor, texts: list[str]) -> list[list[int]]:
    """A special token that a text spells out stays one token, as it does in transformers."""

    def ids(part: str) -> Any:
        return [model.piece_to_id(part)] if _SPECIAL_TOKEN.fullmatch(part) else model.encode(part)

    return [[n for part in _SPECIAL_TOKEN.split(text) for n in ids(part)] for text in texts]
