"""Marian's `model.npz`."""

import zipfile
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
import yaml
from numpy.typing import NDArray

from paratune.engines.architecture import Architecture
from paratune.errors import InputError
from paratune.storage.location import File

_OPTIONS = "special:model.yml"


@dataclass(frozen=True)
class Checkpoint:
    architecture: Architecture
    arrays: dict[str, NDArray[np.float32]]  # matrices are (in, out), vectors (1, n)

    @property
    def vocabulary_size(self) -> int:
        return len(self.arrays["Wemb"])

    @classmethod
    def load(cls, file: File) -> Self:
        try:
            with np.load(file.local(), allow_pickle=False) as stored:
                arrays = dict(stored)
            options = yaml.safe_load(arrays.pop(_OPTIONS).tobytes().rstrip(b"\0"))
            return cls(Architecture.from_marian_options(options, file), arrays)
        except (ValueError, KeyError, EOFError, zipfile.BadZipFile, yaml.YAMLError) as error:
            raise InputError(f"{file} is damaged or not a Marian model. Copy it again.") from error

    def save(self, path: Path) -> None:
        options = yaml.safe_dump(self.architecture.marian_options(self.vocabulary_size))
        description = np.frombuffer(options.encode() + b"\0", np.int8)
        with path.open("wb") as file:
            np.savez(file, allow_pickle=False, **self.arrays, **{_OPTIONS: description})
