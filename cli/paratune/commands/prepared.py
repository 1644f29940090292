"""A command that has been read but not run, which is all that a pipeline's planner needs."""

from collections.abc import Callable
from dataclasses import dataclass

from paratune.storage.task import Task


@dataclass(frozen=True)
class Prepared:
    task: Task
    action: Callable[[], object]
