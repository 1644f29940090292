"""A task is a command's options and inputs. Its key says whether a result is still current."""

import dataclasses
import hashlib
import json
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from typing import Any, ClassVar

# Marks a dataclass field that changes how a result is computed, but not the result.
INCIDENTAL = {"incidental": True}


class Input(ABC):
    """Something that a task reads. Creating one opens no file, so a pipeline can be planned."""

    path: str

    @abstractmethod
    def fingerprint(self) -> str:
        """Identifies the content and how it is read. Raises InputError if the input is missing."""

    def paths(self) -> list[str]:
        """Returns every path that must exist before `fingerprint` can be called."""
        return [self.path]


class Task:
    """The base of the frozen dataclasses that the stage functions take."""

    command: ClassVar[str]
    kind: ClassVar[str]  # The manifest records this as the kind of the output folder.
    editable: ClassVar[bool] = False  # True if people are meant to fill in the output's files.
    revision: ClassVar[int] = 1  # Raise it whenever the same options would give another result.
    prepares_shards: ClassVar[bool] = False  # True if the command has --prepare-shards.

    def output_kind(self) -> str:
        return self.kind

    def main_files(self) -> list[str]:
        """Names files that the result will hold, so that a clash with an input is found early."""
        return []

    def accepts(self, counts: Mapping[str, Any]) -> bool:
        """Tells whether a stored result with these counts needs no further work."""
        return True

    def inputs(self) -> list[Input]:
        found: list[Input] = []
        _plain(self, found.append, lambda _field, _value: True)
        return found + self.implied_inputs()

    def implied_inputs(self) -> list[Input]:
        """Returns the inputs that an option names within its text, as comet:FOLDER does."""
        return []

    def options(self) -> dict[str, Any]:
        options: dict[str, Any] = _plain(self, lambda item: item.path, lambda _field, _value: True)
        return options

    def key(self) -> str:
        return self.key_at(self.revision, lambda item: item.fingerprint())

    def key_at(self, revision: int, fingerprint: Callable[[Input], str]) -> str:
        """Returns the key that the task has with this revision and these fingerprints."""
        identity = _plain(self, fingerprint, _identifies)
        implied = map(fingerprint, self.implied_inputs())
        # A first revision adds nothing, so that the keys of stored results stay valid.
        return digest([self.command, identity, *implied, *[revision] * (revision > 1)])


def digest(value: object) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()


def _identifies(field: "dataclasses.Field[Any]", value: object) -> bool:
    # Defaults are left out, so that a release with a new option doesn't outdate every result.
    # A changed default therefore needs a new revision, which tests/defaults.py checks.
    return not field.metadata.get("incidental") and value != field.default


def _plain(
    value: object,
    describe: Callable[[Input], object],
    wanted: Callable[["dataclasses.Field[Any]", object], bool],
) -> Any:
    """Turns the wanted fields into what JSON can hold, with each input's description."""
    if isinstance(value, Input):
        return describe(value)
    if dataclasses.is_dataclass(value):
        fields = ((field, getattr(value, field.name)) for field in dataclasses.fields(value))
        plain = {f.name: _plain(v, describe, wanted) for f, v in fields if wanted(f, v)}
        return {name: item for name, item in plain.items() if item != {}}
    if isinstance(value, list | tuple):
        return [_plain(item, describe, wanted) for item in value]
    if isinstance(value, Mapping):
        return {name: _plain(item, describe, wanted) for name, item in value.items()}
    return value
