"""Where a stage works until its result is published."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from paratune.storage.location import Location


class EngineUse(NamedTuple):
    engine: str
    precision: str
    device: str


@dataclass
class Workspace:
    files: Path  # what is written here becomes the output folder
    scratch: Path  # removed when the command ends
    state: Location  # outlives a failed run: checkpoints and finished shards
    counts: dict[str, Any] = field(default_factory=dict)
    details: dict[str, Any] = field(default_factory=dict)  # what a reader of the files must know
    engines: set[EngineUse] = field(default_factory=set)  # that ran the models
