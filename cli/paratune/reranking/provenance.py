"""What n-best lists and weights record of where their candidates and features came from."""

import re
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

from paratune.corpus.nbest.candidates import Candidate, Entry
from paratune.corpus.nbest.files import NBest
from paratune.storage.locate import locate
from paratune.storage.result import find_result
from paratune.storage.task import Input, digest
from paratune.storage.workspace import Details, Lineage, Step

_SAMPLE = 50
_LANGUAGES = " for "
_COMMIT, _REVISION = re.compile("@[0-9a-f]{40}"), re.compile(r"@\S+")


@dataclass
class Provenance:
    """Both mappings go by the feature's name. A feature from elsewhere is in neither."""

    # Two features with the same identity have the same values for the same candidates.
    identities: dict[str, str] = field(default_factory=dict)
    # A recipe has the feature's `kind`, the `metric` that it is the score of, if any, and the
    # fingerprint of the `table` that it was read from, if any.
    recipes: dict[str, dict[str, str]] = field(default_factory=dict)

    @classmethod
    def from_details(cls, details: Details) -> Self:
        return cls(dict(details.get("features", {})), dict(details.get("feature_recipes", {})))

    def details(self) -> Details:
        return {"features": self.identities, "feature_recipes": self.recipes}

    def metrics(self, names: Collection[str]) -> list[str]:
        """Returns the metrics whose scores these features are."""
        recipes = (recipe for name, recipe in self.recipes.items() if name in names)
        return list(dict.fromkeys(recipe["metric"] for recipe in recipes if "metric" in recipe))


def with_languages(identity: str, languages: str | None) -> str:
    return f"{identity}{_LANGUAGES}{languages}" if languages else identity


def identities_agree(first: str, second: str) -> bool:
    """Compares the languages only where both name them, since older lists recorded none."""
    shorter, longer = sorted(_comparable(first, second), key=len)
    return shorter in (longer, longer.rpartition(_LANGUAGES)[0])


def is_same_identity(first: str, second: str) -> bool:
    return len(set(_comparable(first, second))) == 1


def _comparable(first: str, second: str) -> list[str]:
    """Version 0.1.0 recorded no commit of a hub model, so any commit may be the one it used."""
    if bool(_COMMIT.search(first)) == bool(_COMMIT.search(second)):
        return [first, second]
    return [_REVISION.sub("", identity) for identity in (first, second)]


def list_lineage(nbest: NBest) -> Lineage:
    """Returns what a command records of the list that it reads: the list's steps, and its own."""
    lineage = Lineage(folder=str(Path.cwd()), steps=[])
    if result := find_result(locate(nbest.path)):
        lineage["steps"] = [*result.manifest.lineage.get("steps", ()), result.manifest.as_step()]
    return lineage


def tuning_lineage(
    nbest: NBest, entries: Sequence[Entry], pick: Callable[[Sequence[Entry]], list[Candidate]]
) -> Lineage:
    """Adds some dev segments and their picks, on which `rerank export` tries the system out."""
    lineage = list_lineage(nbest)
    if _is_decoded(lineage["steps"]):
        sample = entries[:: max(1, len(entries) // _SAMPLE)][:_SAMPLE]
        lineage["sources"] = [entry.require_source() for entry in sample]
        lineage["picks"] = [candidate.text for candidate in pick(sample)]
    return lineage


@dataclass(frozen=True)
class ListSteps(Input):
    """Puts the commands that made a list into the key of a task that records them.

    Other options of `decode` can give the same dev list, and still translate new text otherwise.
    """

    nbest: NBest
    path: str = "the list's steps"  # The manifest lists the fingerprint under this label.

    def fingerprint(self) -> str:
        steps = list_lineage(self.nbest)["steps"]
        return digest([step["key"] for step in steps if _is_decoded(steps)])

    def paths(self) -> list[str]:
        return self.nbest.paths()


def _is_decoded(steps: Sequence[Step]) -> bool:
    return bool(steps) and steps[0]["command"] == "decode"
