"""Where a stage works until its result is published, and what it records about the result."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple, NotRequired, TypedDict

from paratune.storage.location import Location
from paratune.storage.usage import Usage


class EngineUse(NamedTuple):
    engine: str
    precision: str
    device: str


class Details(TypedDict, total=False):
    """How to read a folder's files. They count in its fingerprint."""

    src_lang: str
    tgt_lang: str
    # Corpora, as text or encoded
    synthetic: bool  # `backtranslate` made it.
    layout: dict[str, Any]  # How the ids are stored.
    vocabulary: str | None  # A digest of the vocabulary that gave the ids.
    text: list[str]  # The fingerprints of the corpus that was encoded.
    # Models
    optimisation: dict[str, Any]  # Fine-tuning continues with these settings,
    steps: int  # from this step,
    learning_rate: float  # and at this rate.
    # N-best lists
    split: bool  # False if the decoder got whole paragraphs, as the features then do.
    subset: str  # The part of the test set that a pool holds.
    features: dict[str, str]  # Each feature's identity,
    feature_recipes: dict[str, dict[str, str]]  # and its kind. See `Provenance`.
    # A reranker's picks
    chosen_by: list[str]  # The metrics among its features.
    tuned_for: list[str]  # The metrics that it was tuned on.
    tuned_on: int  # How many of these segments it was tuned on.


class Step(TypedDict):
    """One of the commands that made an n-best list, as its manifest described it."""

    command: str
    key: str
    options: dict[str, Any]
    inputs: dict[str, str]
    details: Details
    folder: NotRequired[str]
    usage: NotRequired[Usage]
    engines: NotRequired[dict[str, "Step | None"]]  # Only a pool has them. See `Lineage`.


class Lineage(TypedDict, total=False):
    """What `rerank export` needs. Lists hand it on to the weights, so they may be deleted.

    It may hold paths, since it is in no fingerprint.
    """

    folder: str  # The command ran here, so its relative paths start here.
    steps: list[Step]  # The earlier commands, beginning with the one that made the candidates.
    # A pool's systems in their order, each with its `decode`, unless it was made otherwise.
    engines: dict[str, Step | None]
    sources: list[str]  # Weights keep some dev segments,
    picks: list[str]  # and their picks for them.


@dataclass
class Workspace:
    files: Path  # What is written here becomes the output folder, subfolders included.
    scratch: Path  # This is removed when the command ends.
    state: Location  # This outlives a failed run, and holds checkpoints and finished shards.
    counts: dict[str, Any] = field(default_factory=dict)
    details: Details = field(default_factory=Details)
    engines: set[EngineUse] = field(default_factory=set)  # These ran the models.
    # These files in `state` are quick to make again. If it holds no others, bad input removes it.
    preparations: set[str] = field(default_factory=set)
    lineage: Lineage = field(default_factory=Lineage)
    shareable: bool = False  # The folder is for other people, so its manifest names no path.

    def discard_preparations(self) -> None:
        """Saved state makes the folder refuse a corrected command, so only real work is kept."""
        if self.preparations.issuperset(self.state.names()):
            self.state.delete()
