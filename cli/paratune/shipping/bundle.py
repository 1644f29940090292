"""Copies a system's local models into its folder, once each, and pins those on the hub."""

import logging
import re
import shutil
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path, PurePosixPath

from paratune.engines.hub import pinned
from paratune.engines.kinds.kind import FolderKind
from paratune.engines.models import HUGGING_FACE, Model
from paratune.errors import InputError
from paratune.metrics.learned.checkpoint import MetricModel
from paratune.shipping.description import HERE
from paratune.shipping.privacy import remove_paths
from paratune.storage.locate import locate
from paratune.storage.location import File, Location
from paratune.storage.result import MANIFEST, readable_result
from paratune.storage.task import Input
from paratune.storage.workspace import Step

logger = logging.getLogger(__name__)
# No kind lists these among its files, but they say which of them to use, or on what terms.
_COMPANION = re.compile(r"(.*\.)?decoder\.yml|(README|LICEN[CS]E|NOTICE)(\.\w+)?", re.IGNORECASE)
InputsOf = Callable[[str], list[Input]]  # It gives the models that an argument names.


class Packer:
    """First `add` finds and checks every model, and only then does `copy` write anything."""

    def __init__(self, look_in: Sequence[str], out: Location) -> None:
        self._look_in, self._out = look_in, out
        self._found: dict[str, tuple[str, Input]] = {}  # By fingerprint, each with its new name.

    def add(self, argument: str, inputs_of: InputsOf, step: Step, role: str) -> str:
        """Returns the argument as the system spells it, such as comet:{system}/models/kiwi.

        Args:
            argument: What the user wrote, such as comet:downloads/kiwi.
            inputs_of: Returns the models that such an argument names.
            step: The command that the argument was given to.
            role: What the models are for, to be said in messages.
        """
        packed = argument
        for number, item in enumerate(inputs_of(argument)):
            name, fingerprint = _name(item), step["inputs"][item.path]

            def moved(path: str, name: str = name, number: int = number) -> Input:
                return inputs_of(_respelt(argument, name, path))[number]

            if _is_from_hub(item, fingerprint):
                packed = _respelt(packed, name, _pinned(name, fingerprint))
            elif isinstance(item, Model) and not item.paths():  # Such as openai:NAME.
                if item.fingerprint() != fingerprint:
                    raise InputError(f"{item} has changed since they were tuned. Tune again.")
            else:
                if fingerprint not in self._found:
                    path = self._find(name, fingerprint, moved, step, role)
                    self._found[fingerprint] = self._new_name(path, role), moved(path)
                packed = _respelt(packed, name, f"{HERE}/models/{self._found[fingerprint][0]}")
        return packed

    def copy(self, folder: Path) -> int:
        """Returns the number of models."""
        for name, item in self._found.values():
            for inner, file in _files(item).items():
                target = folder / "models" / name / inner
                target.parent.mkdir(parents=True, exist_ok=True)
                with file.open() as source, target.open("wb") as copy:
                    shutil.copyfileobj(source, copy, 1 << 20)
        remove_paths(folder / "models")
        return len(self._found)

    def _find(
        self, name: str, fingerprint: str, moved: Callable[[str], Input], step: Step, role: str
    ) -> str:
        """Returns the first place that has the very model. Its content decides, not its name."""
        # runs/a/model may have become FOLDER/runs/a/model, FOLDER/a/model or FOLDER/model.
        parts = PurePosixPath(name.rpartition("://")[2].lstrip("/")).parts
        places = [f"{f}/{'/'.join(parts[n:])}" for f in self._look_in for n in range(len(parts))]
        first = name if "://" in name else str(Path(step.get("folder", ""), name))
        problem = f"{name} is no longer there"
        # The recorded path comes last, so that a run that was downloaded needs no bucket.
        for path in dict.fromkeys([*places, name, first]):
            with suppress(InputError):
                if (location := locate(path)).is_file() or location.names():
                    problem = f"{name} has changed since" if path.endswith(name) else problem
                    if moved(path).fingerprint() == fingerprint:
                        return path
        raise InputError(
            f"The weights were tuned with {role}, and {problem}. If you have it elsewhere under "
            "the same name, give its parent folder as --look-in. Otherwise tune again."
        )

    def _new_name(self, path: str, role: str) -> str:
        place = locate(path).resolved()
        if self._out.resolved() in (place, *place.parents):
            raise InputError(f"{self._out} holds {role}. Choose another --out.")
        own = new = re.sub(r"^\W+", "", place.name) or "model"
        taken = {other.casefold() for other, _ in self._found.values()}
        for number in range(2, len(taken) + 2):
            new = f"{number}-{own}" if new.casefold() in taken else new
        return new


def _name(item: Input) -> str:
    return item.name if isinstance(item, Model) else item.path


def _respelt(argument: str, name: str, new: str) -> str:
    """Replaces the last occurrence, since a folder may be named like its prefix: comet:comet."""
    before, _, after = argument.rpartition(name)
    return before + new + after


def _is_from_hub(item: Input, fingerprint: str) -> bool:
    """Goes by the record, since a folder that is not in the current one looks like a hub's name."""
    may_be = isinstance(item, MetricModel) or item.path.startswith(HUGGING_FACE)
    repository = fingerprint.removeprefix(HUGGING_FACE).partition("@")[0]
    return may_be and repository == _name(item).partition("@")[0]


def _pinned(name: str, fingerprint: str) -> str:
    if commit := re.search("@[0-9a-f]{40}", fingerprint):
        return name.partition("@")[0] + commit[0]
    logger.warning("The revision of %s in tuning is not recorded, so today's is pinned.", name)
    return pinned(name)


def _files(item: Input) -> dict[str, File]:
    """Returns a model's files by their paths in its folder. A single file has an empty path."""
    location = locate(_name(item))
    if location.is_file():
        return {"": location}
    if result := readable_result(location):
        stored: dict[str, File] = {name: result.file(name) for name in result.manifest.files}
        return stored | {MANIFEST: location / MANIFEST}
    names = [name for name in location.names() if not name.startswith(".")]
    if isinstance(item, Model) and isinstance(kind := item.kind(), FolderKind):
        # A training folder also holds checkpoints and the optimiser's state, which stay behind.
        files = [*kind.files(), *(location / name for name in filter(_COMPANION.fullmatch, names))]
        return {str(file).removeprefix(f"{location}/"): file for file in files}
    return {name: location / name for name in location.walk() if not re.search(r"(^|/)\.", name)}
