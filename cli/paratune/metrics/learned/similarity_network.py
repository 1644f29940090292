"""Runs the modules that a sentence-transformers model lists in its modules.json.

The library could do this itself, but importing it doubles the time before the first score.
"""

from collections.abc import Callable, Sequence
from pathlib import PurePosixPath
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from paratune.arrays import Floats
from paratune.engines.huggingface.pretrained import Pretrained
from paratune.engines.model_path import HUGGING_FACE
from paratune.engines.models import Model
from paratune.engines.protocols import Runtime
from paratune.engines.torch.device import TorchDevice
from paratune.engines.torch.products import adopt_linears
from paratune.errors import InputError
from paratune.metrics.learned.base import Passage
from paratune.metrics.learned.checkpoint import ModelFiles
from paratune.metrics.learned.running import BatchRunner
from paratune.metrics.learned.weights import NamedTensors, activation

# These have a pooler of their own, which is not used and which some checkpoints leave out.
_WITH_POOLER = ("bert", "camembert", "mpnet", "roberta", "xlm-roberta")


def _weighted_mean(states: Tensor, weights: Tensor, power: float = 1) -> Tensor:
    return (states * weights).sum(1) / weights.sum(1).clamp(min=1e-9) ** power


def _places(mask: Tensor) -> Tensor:
    """Numbers the tokens from 1, and gives 0 to those that the mask leaves out."""
    return mask * torch.arange(1, mask.shape[1] + 1, device=mask.device)[:, None]


# Each takes states (texts, tokens, width) and a mask (texts, tokens, 1).
_POOLINGS: dict[str, Callable[[Tensor, Tensor], Tensor]] = {
    "cls": lambda states, mask: states.take_along_dim(mask.int().argmax(1, True), 1)[:, 0],
    "max": lambda states, mask: states.masked_fill(~mask, -torch.inf).amax(1),
    "mean": _weighted_mean,
    "mean_sqrt_len_tokens": lambda states, mask: _weighted_mean(states, mask, 0.5),
    "weightedmean": lambda states, mask: _weighted_mean(states, _places(mask)),
    "lasttoken": lambda states, mask: states.take_along_dim(_places(mask).argmax(1, True), 1)[:, 0],
}


class SimilarityNetwork:
    def __init__(self, files: ModelFiles, runtime: Runtime) -> None:
        (_, transformer), (_, pooling), *later = listed_modules(files)
        pretrained = Pretrained(Model(f"{HUGGING_FACE}{files.folder / transformer}"))
        settings = _settings(files, transformer, "sentence_bert_config.json")
        self._tokenizer, self._lowercase = pretrained.tokenizer(), settings.get("do_lower_case")
        encoder = _encoder(pretrained)
        stated = settings.get("max_seq_length") or self._tokenizer.model_max_length
        self._max_tokens: int = min(stated, _positions(encoder) or stated)

        overall = _settings(files, "", "config_sentence_transformers.json")
        self._prompt = overall.get("prompts", {}).get(overall.get("default_prompt_name")) or ""
        pooling_settings = files.json(f"{pooling}/config.json")
        skipped = 0 if pooling_settings.get("include_prompt", True) else self._prompt_length()
        layers = [_Dense(files, path) if kind == "Dense" else _Normalise() for kind, path in later]
        modes, width = _pooling_modes(pooling_settings), overall.get("truncate_dim")
        self._runner = BatchRunner(_Embedder(encoder, modes, skipped, layers, width), runtime)
        self.use = self._runner.use

    def encode(self, passages: Sequence[Passage]) -> list[np.ndarray | None]:
        rows = self._ids([text for (text,) in passages])
        # With some tokenisers an empty text has no token at all, which no network accepts.
        return self._runner.encode([row or [0] for row in rows], self._max_tokens)

    def combine(self, vectors: np.ndarray, rows: np.ndarray) -> Floats:
        cosines: Floats = np.einsum("nd,nd->n", vectors[rows[:, 0]], vectors[rows[:, 1]])
        return cosines.clip(-1, 1)

    def _ids(self, texts: list[str]) -> list[list[int]]:
        prompted = [self._prompt + text for text in texts]
        cased = [text.lower() for text in prompted] if self._lowercase else prompted
        return list(self._tokenizer(cased, verbose=False)["input_ids"])

    def _prompt_length(self) -> int:
        if not self._prompt:
            return 0
        (ids,) = self._ids([""])
        return len(ids) - (ids[-1] in self._tokenizer.all_special_ids)


class _Embedder(nn.Module):
    def __init__(
        self,
        encoder: nn.Module,
        modes: list[str],
        skipped: int,
        layers: Sequence[nn.Module],
        width: int | None,
    ) -> None:
        super().__init__()
        self.encoder, self.layers = encoder, nn.Sequential(*layers)
        self.modes, self.skipped, self.width = modes, skipped, width

    def forward(self, rows: Sequence[list[int]], placement: TorchDevice) -> Tensor:
        ids, real = placement.padded(rows)
        states = self.encoder(input_ids=ids, attention_mask=real)[0].float()
        mask = real[..., None].clone()
        mask[:, : self.skipped] = False
        pooled = torch.cat([_POOLINGS[mode](states, mask) for mode in self.modes], 1)
        return F.normalize(self.layers(pooled)[:, : self.width].float())


class _Dense(nn.Module):
    def __init__(self, files: ModelFiles, path: str) -> None:
        super().__init__()
        settings, weights = files.json(f"{path}/config.json"), NamedTensors.read(files, path)
        self.linear = weights.linear("linear", settings.get("bias", True))
        self.activation = activation(settings.get("activation_function", "Tanh"))
        self.residual: nn.Module | None = None
        if settings.get("use_residual"):
            resized = "residual.weight" in weights
            self.residual = weights.linear("residual", bias=False) if resized else nn.Identity()

    def forward(self, vectors: Tensor) -> Tensor:
        result: Tensor = self.activation(self.linear(vectors))
        return result if self.residual is None else result + self.residual(vectors)


class _Normalise(nn.Module):
    def forward(self, vectors: Tensor) -> Tensor:
        return F.normalize(vectors)


def listed_modules(files: ModelFiles) -> list[tuple[str, str]]:
    """Returns the class and the subfolder of each module."""
    listed = files.json("modules.json")
    kinds = [_class_name(module["type"]) for module in listed]
    if kinds[:2] != ["Transformer", "Pooling"] or not set(kinds[2:]) <= {"Dense", "Normalize"}:
        raise InputError(
            f"{files.name} consists of {', '.join(kinds)}. paratune runs only the library's own "
            "Transformer and Pooling, followed by any Dense and Normalize modules."
        )
    return [(kind, module["path"]) for kind, module in zip(kinds, listed, strict=True)]


def _class_name(name: str) -> str:
    """Shortens the name of a class that belongs to sentence-transformers, and no other."""
    return name.rpartition(".")[2] if name.startswith("sentence_transformers.") else name


def _settings(files: ModelFiles, subfolder: str, name: str) -> dict[str, Any]:
    path = str(PurePosixPath(subfolder, name))
    return dict(files.json(path)) if files.has(path) else {}


def _encoder(pretrained: Pretrained) -> Any:
    kind = pretrained.config.model_type
    loader = "AutoModelForTextEncoding" if kind.endswith("t5") else "AutoModel"
    options = {"add_pooling_layer": False} if kind in _WITH_POOLER else {}
    adopt_linears(encoder := pretrained.network(loader, **options))
    return encoder


def _positions(encoder: Any) -> int | None:
    """Returns how many tokens fit. RoBERTa and its kin number them from after the padding id."""
    table = getattr(getattr(encoder, "embeddings", None), "position_embeddings", None)
    if not isinstance(table, nn.Embedding):
        return getattr(encoder.config, "max_position_embeddings", None)
    return table.num_embeddings - (0 if table.padding_idx is None else table.padding_idx + 1)


def _pooling_modes(settings: dict[str, Any]) -> list[str]:
    if named := settings.get("pooling_mode"):
        modes = [named] if isinstance(named, str) else named
    else:  # Older models have a switch for each mode.
        switches = ("pooling_mode_{}", "pooling_mode_{}_token", "pooling_mode_{}_tokens")
        modes = [m for m in _POOLINGS if any(settings.get(s.format(m)) for s in switches)]
    if unknown := set(modes) - _POOLINGS.keys():
        raise InputError(f"The metric's model pools by {min(unknown)}, which paratune does not do.")
    return modes or ["mean"]
