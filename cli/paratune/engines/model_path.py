"""What a MODEL argument points to. The engines read a model's files through this class."""

import re
from abc import abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from fnmatch import fnmatchcase

from paratune.engines import hub
from paratune.engines.marian_format.folder import MarianFiles, find_files
from paratune.errors import InputError
from paratune.storage.locate import locate
from paratune.storage.location import File
from paratune.storage.result import MANIFEST, PARTIAL, Result, find_result, open_result
from paratune.storage.task import Input

HUGGING_FACE, HUGGING_FACE_CONFIG = "hf:", "config.json"
SETTINGS = ("*.json", "*.model", "*.spm", "*.txt")  # The configuration and the tokeniser.
SAFETENSORS, PICKLED_WEIGHTS = "model*.safetensors", "pytorch_model*.bin"
_HUB_NAME = re.compile(r"(\w[\w.-]*/)?\w[\w.-]*(@[\w./-]+)?")


@dataclass(frozen=True)
class ModelPath(Input):
    """The base of `Model`, which adds all that depends on the table of model kinds."""

    path: str

    def __str__(self) -> str:
        return self.path

    @property
    @abstractmethod
    def name(self) -> str:
        """The path without the prefix that names its kind, such as hf:."""

    @property
    def folder(self) -> str:
        return self.name

    def hub_name(self) -> str | None:
        """Returns the NAME or NAME@REVISION after hf:, unless a folder of that name exists."""
        named = self.path.startswith(HUGGING_FACE) and _HUB_NAME.fullmatch(self.name)
        return self.name if named and not locate(self.folder).names() else None

    def pinned(self) -> str:
        """Returns the path, which for a model on the hub becomes hf:NAME@COMMIT."""
        name = self.hub_name()
        return HUGGING_FACE + hub.pinned(name) if name else self.path

    def result(self) -> Result | None:
        """Returns the model's folder as an output folder, if paratune wrote it."""
        return None if self.hub_name() else find_result(locate(self.folder))

    def contents(self) -> tuple[list[str], Callable[[str], File]]:
        """Returns the names of the folder's files, and a function that finds a file by its name."""
        location = locate(self.folder)
        names = location.names()
        if result := self.result() or (PARTIAL in names and open_result(location)):
            return list(result.manifest.files), result.file
        return names, location.__truediv__

    def marian_files(self) -> MarianFiles:
        return find_files(self.path, *self.contents())

    def huggingface_files(self) -> list[File]:
        """Returns the weights, configuration and tokeniser, and none of the model's code."""
        names, file = self.contents()
        if HUGGING_FACE_CONFIG not in names:
            raise InputError(f"{self.folder}/{HUGGING_FACE_CONFIG}: no such file. Check the path.")
        is_pickled = _matching(names, PICKLED_WEIGHTS) and not _matching(names, SAFETENSORS)
        weights = PICKLED_WEIGHTS if is_pickled else "*.safetensors"
        if not _matching(names, weights):
            raise InputError(
                f"{self.folder} has neither model.safetensors nor pytorch_model.bin. "
                "Copy the model's weights there too."
            )
        return [file(name) for name in _matching(names, *SETTINGS, weights) if name != MANIFEST]


def _matching(names: list[str], *patterns: str) -> list[str]:
    return [name for name in names if any(fnmatchcase(name, pattern) for pattern in patterns)]
