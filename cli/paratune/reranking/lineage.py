"""The commands that made an n-best list, traced back through their manifests."""

from dataclasses import asdict, dataclass
from itertools import islice
from typing import Any, Self

from paratune.corpus.nbest.candidates import Entry
from paratune.corpus.nbest.files import NBest
from paratune.errors import InputError
from paratune.reranking.features import FeaturesTask
from paratune.reranking.whereabouts import Whereabouts
from paratune.storage.locate import locate
from paratune.storage.result import Result, open_result

_SAMPLE = 50


@dataclass(frozen=True)
class ListStep:
    """What the manifest of one n-best list says."""

    command: str
    key: str
    options: dict[str, Any]
    inputs: dict[str, str]
    details: dict[str, Any]


@dataclass(frozen=True)
class Lineage:
    # The step that made the candidates comes first. There is none if the list was a file.
    steps: list[ListStep]
    sources: list[str]  # A sample of the list's segments.

    @classmethod
    def trace(cls, newest: Result, whereabouts: Whereabouts) -> Self:
        """Raises InputError if one of the earlier lists is gone or has been replaced."""
        results: list[Result | None] = [newest]
        while (last := results[-1]) and last.manifest.command == FeaturesTask.command:
            results.append(list_read_by(last, whereabouts))
        manifests = [result.manifest for result in reversed(results) if result and last]
        steps = [ListStep(m.command, m.key, m.options, m.inputs, m.details) for m in manifests]
        is_decoded = steps and steps[0].command == "decode"
        return cls(steps, [e.require_source() for e in sample_of(newest)] if is_decoded else [])

    @classmethod
    def from_record(cls, record: dict[str, Any]) -> Self:
        return cls([ListStep(**step) for step in record["steps"]], record["sources"])

    def record(self) -> dict[str, Any]:
        return asdict(self)


def list_read_by(result: Result, whereabouts: Whereabouts) -> Result | None:
    """Returns the folder that was this result's --nbest, or None if that was a file."""
    path = result.manifest.options["nbest"]
    recorded = result.manifest.inputs[path].split()[0]
    if not recorded.startswith("folder:"):
        return None

    def is_same(place: str) -> bool:
        return open_result(locate(place)).manifest.fingerprint() == recorded

    return open_result(locate(whereabouts.find(path, is_same, "an n-best list")))


def sample_of(nbest: Result) -> list[Entry]:
    """Returns a few entries from all over the list."""
    stride = max(1, nbest.manifest.counts["segments"] // _SAMPLE)
    return list(islice(NBest(str(nbest)).entries(), 0, stride * _SAMPLE, stride))


def lineage_record(nbest: NBest) -> dict[str, Any]:
    """Returns what weights keep, so that they can be exported when their lists are gone."""
    location = locate(nbest.path)
    try:
        return Lineage.trace(open_result(location), Whereabouts(location)).record()
    except InputError:  # Tuning needs no lineage, and `rerank export` explains what is missing.
        return {}
