"""COMET's networks: an encoder, a weighted sum of its layers, and a feed-forward head."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from paratune.arrays import Floats
from paratune.engines.protocols import Runtime
from paratune.engines.torch.device import TorchDevice
from paratune.engines.torch.replicas import Replicas
from paratune.errors import InputError
from paratune.metrics.learned.base import Passage
from paratune.metrics.learned.checkpoint import MetricModel, ModelFiles
from paratune.metrics.learned.encoder import TextEncoder
from paratune.metrics.learned.running import BatchRunner, Packed
from paratune.metrics.learned.weights import (
    TOKENISER,
    NamedTensors,
    activation,
    ids_of,
    linear_layer,
    read_tokeniser,
)

_POOLINGS = ("avg", "max", "cls", "default")
_START, _PADDING, _END = 0, 1, 2  # Every encoder that paratune runs has XLM-R's vocabulary.


class _Network:
    def __init__(
        self,
        files: ModelFiles,
        settings: dict[str, Any],
        weights: NamedTensors,
        layer: Any,
        pool: str,
    ) -> None:
        kind = settings.get("encoder_model", "XLM-RoBERTa")
        _require(files, "pool", pool, _POOLINGS)
        config = _encoder_files(files, settings["pretrained_model"]).json("config.json")
        positions = config.get("position_embedding_type", "absolute")
        _require(files, "position_embedding_type", positions, ["absolute"])
        vocabulary = "xlm-roberta-base" if kind == "MiniLM" else settings["pretrained_model"]
        self._tokeniser = read_tokeniser(_encoder_files(files, vocabulary))
        marks = " ".join(str(self._tokeniser.id_to_token(n)) for n in (_START, _PADDING, _END))
        _require(files, "special tokens", marks, ["<s> <pad> </s>"])
        self._positions: int = config["max_position_embeddings"] - 2
        encoder = TextEncoder(
            weights.under("encoder.model"),
            config,
            norm_first=kind == "XLM-RoBERTa-XL",
            padding_id=None if kind == "MiniLM" else _PADDING,
        )
        surplus = f"encoder.model.encoder.layer.{len(encoder.layers)}.output.dense.weight"
        if surplus in weights or self._tokeniser.get_vocab_size() > len(encoder.words):
            raise InputError(
                f"The weights of {files.name} do not fit the configuration or the tokeniser of "
                "its encoder. Check `pretrained_model` in its hparams.yaml."
            )
        if pool == "default":
            layer, pool = len(encoder.layers), "cls"
        shares = _layer_shares(weights, settings, layer, len(encoder.layers))
        normalised = layer == "mix" and settings.get("layer_norm", True)
        self._embedder = _Embedder(encoder, shares, normalised, pool)


class SeparateNetwork(_Network):
    """Encodes each text by itself, as wmt22-comet-da does. Only its head compares them."""

    def __init__(
        self,
        files: ModelFiles,
        settings: dict[str, Any],
        weights: NamedTensors,
        runtime: Runtime,
        with_reference: bool,
    ) -> None:
        layer, pool = settings.get("layer", "mix"), settings.get("pool", "avg")
        super().__init__(files, settings, weights, layer, pool)
        self._runner = BatchRunner(self._embedder, runtime)
        head = _Head(_feed_forward(weights, settings), with_reference)
        self._heads = Replicas.place([head], runtime)
        self.use = self._runner.use

    def encode(self, passages: Sequence[Passage]) -> list[np.ndarray | None]:
        rows = ids_of(self._tokeniser, [text for (text,) in passages])
        return self._runner.encode([[_START, *row, _END] for row in rows], self._positions - 2)

    def combine(self, vectors: np.ndarray, rows: np.ndarray) -> list[float]:
        def scores(heads: Sequence[Any], device: TorchDevice, part: Sequence[Any]) -> list[float]:
            used, numbers = np.unique(np.array(part), return_inverse=True)
            return list(heads[0](device.tensor(vectors[used]), numbers, device).tolist())

        # In this order, two comparisons of the same two candidates fall into the same batch.
        order = np.lexsort(np.sort(rows[:, [0, -1]]).T[::-1]).tolist()
        size = self._heads.batch_tokens // 2
        batches = (order[start : start + size] for start in range(0, len(order), size))
        return self._heads.map(scores, list(rows), batches)


class JointNetwork(_Network):
    """Encodes a translation and its source or reference as one sequence, as CometKiwi does."""

    def __init__(
        self, files: ModelFiles, settings: dict[str, Any], weights: NamedTensors, runtime: Runtime
    ) -> None:
        # These models take the first token, whatever their `pool` says.
        super().__init__(files, settings, weights, settings.get("sent_layer", "mix"), "cls")
        self._embedder.head = _feed_forward(weights, settings)
        self._runner = BatchRunner(self._embedder, runtime)
        self.use = self._runner.use

    def encode(self, passages: Sequence[Passage]) -> list[np.ndarray | None]:
        texts = list(dict.fromkeys(text for passage in passages for text in passage))
        subwords, rows = dict(zip(texts, ids_of(self._tokeniser, texts), strict=True)), []
        for passage in passages:
            joined = [n for text in passage for n in (_END, *subwords[text], _END) if n != _PADDING]
            rows.append([_START, *joined[1:]])
        return self._runner.encode(rows, self._positions)

    def combine(self, vectors: np.ndarray, rows: np.ndarray) -> Floats:
        means: Floats = vectors[rows, 0].mean(1)
        return means


class _Embedder(nn.Module):
    def __init__(
        self, encoder: TextEncoder, shares: list[float], normalised: bool, pool: str
    ) -> None:
        super().__init__()
        self.encoder, self.shares, self.normalised, self.pool = encoder, shares, normalised, pool
        self.head: nn.Module = nn.Identity()

    def forward(self, rows: Sequence[list[int]], placement: TorchDevice) -> Any:
        batch = Packed(rows, placement)
        first_only = self.pool == "cls" and not self.normalised
        # The layers above the last one that has a share need not run.
        depth = max((number for number, share in enumerate(self.shares) if share), default=0)
        mixed = torch.zeros((), device=placement.device)
        for share, states in zip(self.shares, self.encoder(batch, depth, first_only), strict=False):
            if share:
                layer = _standardised(states, batch) if self.normalised else states
                mixed = torch.add(mixed, layer.float(), alpha=share)
        return self.head(mixed if first_only else self._pooled(mixed, batch))

    def _pooled(self, states: Tensor, batch: Packed) -> Tensor:
        if self.pool == "cls":
            return states[batch.starts]
        # Where a text spells out the padding token, COMET ignores its state but counts it.
        padding = (batch.ids == _PADDING)[:, None]
        if self.pool == "max":
            blocks = batch.blocks(states.masked_fill(padding, -torch.inf))
            return torch.cat([block.amax(1) for block in blocks])
        return torch.cat([block.mean(1) for block in batch.blocks(states.masked_fill(padding, 0))])


class _Head(nn.Module):
    """The first layer is a sum of parts, and each is computed once for the texts that it reads.

    With a reference it reads [mt, ref, mt * ref, |mt - ref|, mt * src, |mt - src|], and without
    one [mt, src, mt * src, |mt - src|].
    """

    def __init__(self, layers: nn.Sequential, with_reference: bool) -> None:
        super().__init__()
        first: Any = layers[0]
        width = first.weight.shape[1] // (6 if with_reference else 4)
        own, other, *pairs = first.weight.split(
            [width, width, *[2 * width] * (1 + with_reference)], 1
        )
        self.own, self.other = linear_layer(own, first.bias), linear_layer(other)
        self.pairs, self.later = nn.ModuleList(map(linear_layer, pairs)), layers[1:]

    def forward(self, vectors: Tensor, rows: np.ndarray, placement: TorchDevice) -> Tensor:
        """Each row numbers the vectors of a translation, its source and perhaps its reference."""
        total = None
        for layer, columns in zip(
            (self.own, self.other, *self.pairs), ([0], [-1], [0, -1], [0, 1]), strict=False
        ):
            # A product and an absolute difference are symmetric, so a pair's order is dropped.
            distinct, inverse = np.unique(np.sort(rows[:, columns]), axis=0, return_inverse=True)
            one, *two = vectors[placement.tensor(distinct)].unbind(1)
            features = torch.cat([one * two[0], (one - two[0]).abs()], 1) if two else one
            part = layer(features).float().index_select(0, placement.tensor(inverse))
            total = part if total is None else total.add_(part)
        scores: Tensor = self.later(total)
        return scores.view(len(rows))


def _require(files: ModelFiles, setting: str, value: object, known: Sequence[str]) -> None:
    if value not in known:
        raise InputError(
            f"{files.name} has the {setting} {value}, and paratune runs only {', '.join(known)}."
        )


def _encoder_files(files: ModelFiles, pretrained: str) -> ModelFiles:
    """A published model has no configuration or tokeniser, and uses those of its encoder."""
    is_complete = files.has("config.json") and files.has(TOKENISER)
    return files if is_complete else MetricModel(pretrained).fetch_settings()


def _layer_shares(
    weights: NamedTensors, settings: dict[str, Any], layer: Any, depth: int
) -> list[float]:
    """Returns the weight of the embeddings and of each layer in a token's state."""
    if layer != "mix":
        if layer not in range(depth + 1):
            raise InputError(f"The COMET model reads layer {layer}, and its encoder has {depth}.")
        return [float(number == layer) for number in range(depth + 1)]
    mixer = weights.under("layerwise_attention")
    logits = torch.cat([mixer[f"scalar_parameters.{number}"] for number in range(depth + 1)])
    # In COMET every other value means softmax.
    sparse = settings.get("layer_transformation") == "sparsemax"
    return ((_sparsemax(logits) if sparse else logits.softmax(0)) * mixer["gamma"]).tolist()


def _sparsemax(logits: Tensor) -> Tensor:
    """Lowers all values by the same amount, so that those which stay positive sum to 1."""
    excess = logits.sort(descending=True).values.cumsum(0) - 1
    return (logits - (excess / torch.arange(1, len(logits) + 1)).max()).clamp(min=0)


def _standardised(states: Tensor, batch: Packed) -> Tensor:
    """Gives each sequence a mean of 0 and a variance of 1 over all its tokens and dimensions."""
    blocks = batch.blocks(states.float())
    return torch.cat([torch.layer_norm(b, b.shape[1:], eps=1e-12).flatten(0, 1) for b in blocks])


def _feed_forward(weights: NamedTensors, settings: dict[str, Any]) -> nn.Sequential:
    layers: list[nn.Module] = [weights.linear("estimator.ff.0")]
    number = 3  # The checkpoint also numbers the activation and the dropout after each layer.
    while f"estimator.ff.{number}.weight" in weights:
        layers.append(activation(settings.get("activations", "Tanh")))
        layers.append(weights.linear(f"estimator.ff.{number}"))
        number += 3
    return nn.Sequential(*layers, activation(settings.get("final_activation") or "Identity"))
