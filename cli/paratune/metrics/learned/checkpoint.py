"""Finds a learned metric's files on the Hugging Face Hub, in a folder or in a bucket."""

import json
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from fnmatch import fnmatch
from functools import cache
from pathlib import Path, PurePosixPath
from typing import Any

from paratune.engines import hub
from paratune.engines.model_path import HUGGING_FACE
from paratune.engines.models import Model
from paratune.errors import InputError
from paratune.storage.locate import locate
from paratune.storage.location import Location, temporary_path
from paratune.storage.task import Input, digest
from paratune.warning import ScoreWarning, warn

SETTINGS = ("*.json", "hparams.yaml", "*.model", "vocab.txt", "merges.txt")
_WEIGHTS = ("*.safetensors", "*.ckpt")
_OLDER_WEIGHTS = ("*pytorch_model*.bin",)  # These are used only where there are no others.
_LICENCES = ("README.md", "LICENSE")
_NON_COMMERCIAL = re.compile(
    r"^license:\W*(cc-by-nc[\w.-]*)|(Attribution-NonCommercial[\w -]*(?:\d\.\d)?)", re.M
)


@dataclass(frozen=True)
class ModelFiles:
    """A model's settings and weights, in a folder on this machine."""

    name: str  # This is the name that the user wrote.
    folder: Path
    revision: str  # This is the hub's commit, or a hash of the files.

    def has(self, name: str) -> bool:
        return (self.folder / name).is_file()

    def file(self, name: str) -> Path:
        if not self.has(name):
            raise InputError(f"{self.name} has no {name}. Is it the right kind of model?")
        return self.folder / name

    def json(self, name: str) -> Any:
        try:
            return json.loads(self.file(name).read_bytes())
        except ValueError as error:
            raise InputError(f"{self.name}/{name} is not valid JSON: {error}.") from error


@dataclass(frozen=True)
class MetricModel(Input):
    """The NAME in comet:NAME. A folder of that name comes before a model on the hub."""

    path: str

    def hub_name(self) -> str | None:
        return Model(HUGGING_FACE + self.path).hub_name()

    def paths(self) -> list[str]:
        return [] if self.hub_name() else [self.path]

    def fingerprint(self) -> str:
        if self.hub_name():
            return hub.pinned(self.path)
        return digest({name: file.fingerprint() for name, file in self._model_files().items()})

    def fetch(self, check: Callable[[ModelFiles], None]) -> ModelFiles:
        """`check` sees the settings first, so that it can spare a download of many gigabytes."""
        if not self.hub_name():
            self._model_files()  # A wrong path has the clearest message here.
        check(self.fetch_settings())
        files = self._from_hub() if self.hub_name() else self._from_folder()
        for name in filter(files.has, _LICENCES):
            if found := _NON_COMMERCIAL.search(files.file(name).read_text("utf-8", "replace")):
                _announce_licence(self.path, found[1] or found[2].strip())
                break
        return files

    def fetch_settings(self) -> ModelFiles:
        """Fetches the configuration and the tokeniser, and leaves the weights where they are."""
        if self.hub_name():
            folder = hub.download(self.path, SETTINGS)
            return ModelFiles(self.path, folder, folder.name)
        return self._linked(self._matching(SETTINGS))

    def _from_hub(self) -> ModelFiles:
        folder = hub.download(self.path, (*SETTINGS, *_LICENCES, *_WEIGHTS))
        if not any(any(folder.rglob(pattern)) for pattern in _WEIGHTS):
            folder = hub.download(self.path, (*SETTINGS, *_LICENCES, *_OLDER_WEIGHTS))
        return ModelFiles(self.path, folder, folder.name)

    def _from_folder(self) -> ModelFiles:
        files = self._linked(self._model_files())
        for name in _LICENCES:  # These are added last, since they are no part of the revision.
            if text := (locate(self.path) / name).read_if_present():
                (files.folder / name).write_bytes(text)
        return files

    def _model_files(self) -> dict[str, Location]:
        weights = self._matching(_WEIGHTS) or self._matching(_OLDER_WEIGHTS)
        if not weights:
            raise InputError(
                f"{self.path} is not a folder with a model's weights. Name the folder that holds "
                "its hparams.yaml, config.json or modules.json."
            )
        return self._matching(SETTINGS) | weights

    def _matching(self, patterns: Sequence[str]) -> dict[str, Location]:
        """Returns the matching files of the folder and its direct subfolders, by relative path."""
        folder = locate(self.path)
        found = {name: folder / name for name in folder.names() if not name.startswith(".")}
        for name, entry in list(found.items()):
            found |= {f"{name}/{inner}": entry / inner for inner in entry.names()}
        return {
            name: file
            for name, file in found.items()
            if any(fnmatch(PurePosixPath(name).name, pattern) for pattern in patterns)
        }

    def _linked(self, files: dict[str, Location]) -> ModelFiles:
        """Downloads any files that are in a bucket, and links to them all from a new folder."""
        folder = temporary_path("metric")
        for name, file in files.items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).symlink_to(file.local().absolute())
        content = digest({name: locate(folder / name).fingerprint() for name in files})
        return ModelFiles(self.path, folder, f"sha256-{content[:16]}")


@cache
def _announce_licence(model: str, licence: str) -> None:
    warn(ScoreWarning(f"The licence of {model}, {licence}, allows no commercial use."))
