"""Finds the steps whose folders an input lies in, however its path is spelled."""

from collections.abc import Mapping
from contextlib import suppress
from functools import cache

from paratune.errors import InputError
from paratune.pipeline.step import Step
from paratune.storage.destination import named_paths
from paratune.storage.local import LocalPath
from paratune.storage.locate import locate
from paratune.storage.task import Input


class StepFolders:
    def __init__(self, steps: Mapping[str, Step]) -> None:
        self._names = {locate(step.out).resolved(): name for name, step in steps.items()}
        self._holding, self._links = cache(self._steps_around), cache(_links_in)

    def holding(self, item: Input) -> list[str]:
        return [name for path in named_paths(item) for name in self._holding(path)]

    def _steps_around(self, path: str) -> list[str]:
        with suppress(InputError):  # The check of the inputs explains a bad path.
            places = [location := locate(path)]
            if isinstance(location, LocalPath):  # The files of a corpus's prefix may be links.
                links = self._links(str(location.path.parent))
                places += [link for link in links if link.name.startswith(f"{location.name}.")]
            resolved = [place.resolved() for place in places]
            folders = (folder for full in resolved for folder in (full, *full.parents))
            return [self._names[folder] for folder in folders if folder in self._names]
        return []


def _links_in(path: str) -> list[LocalPath]:
    with suppress(InputError):  # A folder may let its files be read, but not listed.
        entries = (LocalPath(path) / name for name in LocalPath(path).names())
        return [entry for entry in entries if entry.path.is_symlink()]
    return []
