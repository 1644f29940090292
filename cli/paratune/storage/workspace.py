"""Where a stage works until its result is published."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple, NotRequired, TypedDict

from paratune.storage.location import Location


class EngineUse(NamedTuple):
    engine: str
    precision: str
    device: str


class Step(TypedDict):
    """One of the commands that made an n-best list, as its manifest described it."""

    command: str
    key: str
    options: dict[str, Any]
    inputs: dict[str, str]
    details: dict[str, Any]
    folder: NotRequired[str]


class Lineage(TypedDict, total=False):
    """What `rerank export` needs. Lists hand it on to the weights, so they may be deleted.

    It may hold paths, since it is in no fingerprint.
    """

    folder: str  # The command ran here, so its relative paths start here.
    steps: list[Step]  # The earlier commands, beginning with the one that made the candidates.
    sources: list[str]  # Weights keep some dev segments,
    picks: list[str]  # and their picks for them.


@dataclass
class Workspace:
    files: Path  # What is written here becomes the output folder, subfolders included.
    scratch: Path  # This is removed when the command ends.
    state: Location  # This outlives a failed run, and holds checkpoints and finished shards.
    counts: dict[str, Any] = field(default_factory=dict)
    details: dict[str, Any] = field(default_factory=dict)  # These say how to read the files.
    engines: set[EngineUse] = field(default_factory=set)  # These ran the models.
    # These files in `state` are quick to make again. If it holds no others, bad input removes it.
    preparations: set[str] = field(default_factory=set)
    lineage: Lineage = field(default_factory=Lineage)
    shareable: bool = False  # The folder is for other people, so its manifest names no path.

    def discard_preparations(self) -> None:
        """Saved state makes the folder refuse a corrected command, so only real work is kept."""
        if self.preparations.issuperset(self.state.names()):
            self.state.delete()
