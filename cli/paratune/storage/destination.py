"""Where a result goes, and the rules for what it may replace there."""

import logging
import re
from collections.abc import Collection, Hashable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from itertools import chain
from pathlib import Path, PurePosixPath
from typing import NoReturn

from paratune.errors import InputError
from paratune.storage import unfinished
from paratune.storage.locate import locate
from paratune.storage.location import Location
from paratune.storage.result import MANIFEST, Result, readable_result
from paratune.storage.task import Input, Task

logger = logging.getLogger(__name__)
_CONTENT = re.compile(r"\b(?:sha256|etag|folder):\S+")  # A fingerprint's other words name a reader.
_KIND_PREFIX = re.compile(r"^\w+:(?!//)")  # Matches the hf: of a model, but no URL.


@dataclass(frozen=True)
class Destination:
    path: str | Path
    force: bool = False  # Replace whatever is in the way, except an input.
    update: bool = False  # Replace an earlier result, unless someone has edited it.
    recompute: bool = False  # Compute the result again although it is stored.


class Guard:
    """Refuses to write an output folder where that would destroy someone's work."""

    def __init__(self, task: Task, key: str, destination: Destination) -> None:
        self._task, self._key, self._destination = task, key, destination
        self._out = locate(destination.path)

    def check_folder(self, thorough: bool = True) -> None:
        """Runs before the work begins. `thorough` compares every stored file with its checksum."""
        foreign = unfinished.other_names(self._out)
        if unfinished.is_committing(self._out):
            return  # A rival is moving its files into place, so the folder is neither old nor new.
        result = readable_result(self._out)
        stored = [MANIFEST, *result.manifest.files] if result else []
        self._spare_inputs([*stored, *self._task.main_files()])
        if self._destination.force:
            return
        if result:
            self._spare_edits(result, thorough)
            self._spare_other_result(result)
        elif MANIFEST in foreign:
            self._refuse(f"holds a {MANIFEST} that is damaged or not from this paratune")
        elif foreign:
            self._refuse(f"holds other files, such as {foreign[0]}")
        others = unfinished.saved_keys(self._out) - {unfinished.short_key(self._key)}
        if others and not self._destination.update:
            self._refuse("holds the unfinished work of another command or version")

    def check_files(self, names: Collection[str]) -> None:
        """Runs just before the commit, when the names of the new files are known."""
        result = readable_result(self._out)
        replaced = result.manifest.files if result else {}
        self._spare_inputs([MANIFEST, *names, *replaced])
        if result and not self._destination.force:
            self._spare_edits(result, thorough=True)  # Someone may have edited it meanwhile.
        elif result and (edited := result.edited_files(thorough=True)):
            logger.warning("%s: --force discards the edits to %s.", self._out, ", ".join(edited))
        for name in names:
            self._require_room(name, replaced)

    def _spare_inputs(self, names: Iterable[str]) -> None:
        for name in names:
            file = self._out / name
            if file.is_file() and (found := self._inputs.get(file.identity())):
                raise InputError(
                    f"Writing {self._out} would replace {found}, which is an input of this "
                    "command. Choose another --out."
                )

    def _spare_edits(self, result: Result, thorough: bool) -> None:
        if edited := result.edited_files(thorough):
            self._refuse(
                f"may hold someone's work: {', '.join(edited)} changed after "
                f"`{result.manifest.command}` wrote the folder",
                remedy="Move what was edited out of the folder",
            )

    def _require_room(self, name: str, replaced: Collection[str]) -> None:
        """Checks that no file or folder of the user's stands where the new file must go."""
        file = self._out / name
        parents = map(str, PurePosixPath(name).parents[:-1])
        blocking = [parent for parent in parents if (self._out / parent).is_file()]
        blocking += [f"{name}/{inner}" for inner in file.walk()]
        if foreign := [other for other in blocking if other not in replaced]:
            raise InputError(
                f"{file} cannot be written, because {self._out / foreign[0]} is in the way. "
                "Move it, or choose another --out."
            )
        # A rival's commit may be placing these files, and then ours will not replace them.
        if name not in replaced and not self._destination.force and file.is_file():
            placed = unfinished.is_committing(self._out) or (
                (result := readable_result(self._out)) and name in result.manifest.files
            )
            if not placed:
                self._refuse(f"holds a file {name} that paratune did not write")

    def _spare_other_result(self, result: Result) -> None:
        if self._destination.update or result.is_from(self._task, self._key):
            return
        held = f"holds the result of `{result.manifest.command}`"
        if not self._differs_only_in_method(result):
            self._refuse(f"{held} with other options or inputs")
        if not self._destination.recompute:
            raise InputError(
                f"{self._out} {held} from another version of paratune, and the method has changed "
                "since. Add --recompute to compute it again, or choose another --out."
            )

    def _differs_only_in_method(self, result: Result) -> bool:
        """The method is the task's revision, together with the way in which its inputs are read."""
        manifest = result.manifest

        def as_recorded(item: Input) -> str:
            now, then = item.fingerprint(), manifest.inputs.get(item.path, "")
            return then if then and _CONTENT.findall(then) == _CONTENT.findall(now) else now

        return manifest.key != self._key and any(
            self._task.key_at(manifest.revision or 1, fingerprint) == manifest.key
            for fingerprint in (lambda item: item.fingerprint(), as_recorded)
        )

    def _refuse(self, obstacle: str, remedy: str = "Move it away") -> NoReturn:
        """Never suggests --force for a folder that holds an input."""
        if held := self._held_input():
            raise InputError(
                f"{self._out} {obstacle}. It also holds {held}, an input of this command. "
                "Choose another --out."
            )
        if self._destination.update:  # This is how a pipeline runs its steps.
            raise InputError(f"{self._out} {obstacle}. {remedy}, and run this again.")
        raise InputError(
            f"{self._out} {obstacle}. Choose another --out, or add --force to replace it."
        )

    @cached_property
    def _inputs(self) -> dict[Hashable, Location]:
        """The task's input files by identity, which recognises them under any name or link."""
        return {found: file for file in input_files(self._task) if (found := file.identity())}

    def _held_input(self) -> Location | None:
        """Returns an input that lies anywhere in the folder, or that a link in it points to."""
        root = self._out.resolved()
        inside = (file for file in self._inputs.values() if root in file.resolved().parents)
        linked = (self._inputs.get((self._out / name).identity()) for name in self._out.names())
        return next(filter(None, chain(inside, linked)), None)


def current_result(location: Location, key: str, task: Task | None = None) -> Result | None:
    """Returns the result at `location`, if the task with this key made it and needs no more."""
    result = readable_result(location)
    if not result or result.manifest.key != key:
        return None
    if task and not (result.is_from(task, key) and task.accepts(result.manifest.counts)):
        return None
    return result if result.is_whole() else None


def named_paths(item: Input) -> list[str]:
    """Returns each path that the input may mean, given SOURCE::TARGET, FILE#NAME and hf:FOLDER."""
    sides = [side for path in item.paths() for side in path.split("::")]
    readings = (
        reading
        for side in sides
        for reading in (side, side.rpartition("#")[0], _KIND_PREFIX.sub("", side))
    )
    return [path for path in dict.fromkeys(readings) if path]


def input_files(task: Task, local_only: bool = False) -> Iterator[Location]:
    for path in dict.fromkeys(path for item in task.inputs() for path in named_paths(item)):
        if not (local_only and "://" in path):
            with suppress(InputError):  # Not every reading of an argument is a valid path.
                yield from _files_at(locate(path))


def _files_at(location: Location) -> Iterator[Location]:
    """Yields the file itself, or else the files of a folder and those of a corpus's prefix."""
    if location.is_file():
        yield location
        return
    if result := readable_result(location):
        yield from (location / name for name in result.manifest.files)
    yield from (location / name for name in location.names())
    parent, start = location.parent, f"{location.name}."
    yield from (parent / name for name in parent.names() if name.startswith(start))
