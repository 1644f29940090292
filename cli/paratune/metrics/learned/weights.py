"""Reads a checkpoint's tensors and tokeniser without running its code, and makes layers."""

import zipfile
from collections import OrderedDict
from collections.abc import Mapping
from pathlib import Path, PurePosixPath
from typing import Any

import torch
from safetensors.torch import load_file
from tokenizers import Tokenizer
from torch import Tensor, nn

from paratune.engines.torch.products import Linear
from paratune.errors import InputError
from paratune.metrics.learned.checkpoint import ModelFiles

_ACTIVATIONS = (
    *(nn.Identity, nn.Tanh, nn.Sigmoid, nn.Softplus, nn.Softsign),
    *(nn.ReLU, nn.LeakyReLU, nn.ELU, nn.GELU, nn.SiLU, nn.Mish),
)


class NamedTensors:
    """A checkpoint's tensors. Asking for one that is absent raises KeyError."""

    def __init__(self, tensors: Mapping[str, Tensor], prefix: str = "") -> None:
        self._tensors, self._prefix = tensors, prefix

    @classmethod
    def read(cls, files: ModelFiles, subfolder: str = "") -> "NamedTensors":
        """Reads a transformers checkpoint, which may be split over several files."""
        for usual in ("model.safetensors", "pytorch_model.bin"):
            name = str(PurePosixPath(subfolder, usual))
            if files.has(name):
                return cls(read_tensors(files, name))
            if files.has(index := f"{name}.index.json"):
                parts = sorted(set(files.json(index)["weight_map"].values()))
                return cls({k: v for p in parts for k, v in read_tensors(files, p).items()})
        raise KeyError(str(PurePosixPath(subfolder, "model.safetensors")))

    def __contains__(self, name: str) -> bool:
        return self._prefix + name in self._tensors

    def __getitem__(self, name: str) -> nn.Parameter:
        return nn.Parameter(self._tensors[self._prefix + name].float(), requires_grad=False)

    def under(self, name: str) -> "NamedTensors":
        return NamedTensors(self._tensors, f"{self._prefix}{name}.")

    def linear(self, name: str, bias: bool = True) -> nn.Linear:
        return linear_layer(self[f"{name}.weight"], self[f"{name}.bias"] if bias else None)

    def layer_norm(self, name: str, epsilon: float) -> nn.LayerNorm:
        layer = nn.LayerNorm(len(self[f"{name}.weight"]), epsilon)
        layer.weight, layer.bias = self[f"{name}.weight"], self[f"{name}.bias"]
        return layer


def linear_layer(weight: Tensor, bias: Tensor | None = None) -> nn.Linear:
    layer = Linear(1, 1, bias is not None)  # Its size follows from the weight that it gets.
    layer.weight = nn.Parameter(weight.contiguous(), requires_grad=False)
    if bias is not None:
        layer.bias = nn.Parameter(bias, requires_grad=False)
    return layer


def activation(name: str) -> nn.Module:
    for kind in _ACTIVATIONS:
        if name.rpartition(".")[2].lower() == kind.__name__.lower():
            return kind()
    raise InputError(f"The metric's model uses the activation {name}, which paratune does not run.")


def read_tensors(files: ModelFiles, name: str) -> Any:
    path = files.file(name)
    try:
        return load_file(path) if name.endswith(".safetensors") else _unpickle(path)
    except MemoryError:
        raise
    except Exception as error:  # A damaged pickle can raise almost any error.
        raise InputError(
            f"{files.name}/{name} cannot be read. It is incomplete, or it holds code, which "
            "paratune never runs. Download it again, with Git LFS if you cloned it."
        ) from error


class _Ignored:
    """Stands in for any class or function that a pickle names, such as a Lightning callback."""

    def __new__(cls, *_arguments: object) -> Any:
        return OrderedDict()  # It accepts both the items and the attributes that a pickle sets.


def _unpickle(path: Path) -> Any:
    archive = zipfile.is_zipfile(path)  # The format from before torch 1.6 cannot be mapped.
    named = torch.serialization.get_unsafe_globals_in_checkpoint(path) if archive else []
    with torch.serialization.safe_globals([(_Ignored, name) for name in named]):
        return torch.load(path, map_location="cpu", weights_only=True, mmap=archive)


TOKENISER = "tokenizer.json"


def read_tokeniser(files: ModelFiles) -> Tokenizer:
    path = files.file(TOKENISER)
    try:
        tokeniser = Tokenizer.from_file(str(path))
    except Exception as error:  # The library raises nothing more specific.
        raise InputError(f"{files.name}/{TOKENISER} cannot be read: {error}.") from error
    tokeniser.no_padding()
    tokeniser.no_truncation()
    return tokeniser


def ids_of(tokeniser: Tokenizer, texts: list[str]) -> list[list[int]]:
    """Returns each text's ids, without the special tokens around them."""
    return [each.ids for each in tokeniser.encode_batch_fast(texts, add_special_tokens=False)]
