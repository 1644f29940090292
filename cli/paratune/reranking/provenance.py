"""What n-best lists and weights record of where their candidates and features came from."""

import re
from collections import Counter
from collections.abc import Callable, Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath
from typing import Self, TypeVar

from paratune.corpus.glossary.files import GlossaryFile
from paratune.corpus.memory.units import MemoryCorpus
from paratune.corpus.nbest.files import NBest
from paratune.errors import InputError
from paratune.storage.local import LocalPath
from paratune.storage.locate import locate
from paratune.storage.result import Result, find_result, open_result
from paratune.storage.task import Input
from paratune.storage.workspace import Details, Lineage, Step

Asset = TypeVar("Asset", bound=Input)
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
    """Compares a hub model's commit and the languages only where both identities name them."""
    if bool(_COMMIT.search(first)) != bool(_COMMIT.search(second)):
        first, second = _REVISION.sub("", first), _REVISION.sub("", second)
    shorter, longer = sorted((first, second), key=len)
    return shorter in (longer, longer.rpartition(_LANGUAGES)[0])


@dataclass(frozen=True)
class ListSteps(Input):
    """Puts the commands that made a list into the key of a task that records them.

    Other options of `decode` can give the same dev list, and still translate new text otherwise.
    """

    nbest: NBest
    path: str = "the list's steps"  # The manifest lists the fingerprint under this label.

    def fingerprint(self) -> str:
        result = find_result(locate(self.nbest.path))
        return result.manifest.key if result else ""

    def paths(self) -> list[str]:
        return self.nbest.paths()


def list_lineage(nbest: NBest) -> Lineage:
    """Returns what a command records of the list that it reads: the steps that made it."""
    lineage = Lineage(folder=str(Path.cwd()), steps=[])
    if result := find_result(locate(nbest.path)):
        lineage["steps"] = recorded_steps(result)
        with suppress(InputError):  # Only `rerank export` needs all steps, and it looks again.
            lineage["steps"] = all_steps(result)
    return lineage


def engine_usage(nbest: NBest) -> dict[str, Counter[str]]:
    """Returns what each engine of a pool used, such as input_tokens, where `decode` recorded it."""
    steps = list_lineage(nbest)["steps"]
    engines = steps[0].get("engines", {}) if steps else {}
    return {
        name: sum(map(Counter, usage.values()), Counter[str]())
        for name, step in engines.items()
        if step and (usage := step.get("usage"))
    }


def kept_engines(pool: Step, left_out: Collection[str]) -> dict[str, Step | None]:
    return {name: step for name, step in pool.get("engines", {}).items() if name not in left_out}


def recorded_steps(result: Result) -> list[Step]:
    """Returns the commands that led to a result, as far as it names them, and last its own."""
    return [*result.manifest.lineage.get("steps", ()), result.manifest.as_step()]


def all_steps(result: Result, look_in: Sequence[str] = ()) -> list[Step]:
    """Version 0.1.0 recorded no steps in a list, so there the earlier list's folder is sought."""
    steps = recorded_steps(result)
    name = steps[0]["options"].get("nbest")
    recorded = steps[0]["inputs"][name].split()[0] if name else ""
    if not recorded.startswith("folder:") or result.manifest.lineage.get("steps") == []:
        return steps

    def is_same(path: str) -> bool:
        return open_result(locate(path)).manifest.fingerprint() == recorded

    path = find_again(str(name), is_same, "an n-best list", steps[0], result, look_in)
    return [*all_steps(open_result(locate(path)), look_in), *steps]


def glossary_paths(step: Step) -> list[str]:
    options = step["options"]  # `decode` keeps it among its assets, and later steps by itself.
    return list(filter(None, [options.get("assets", options).get("glossary")]))


def memory_paths(step: Step) -> list[str]:
    return list(step["options"].get("assets", {}).get("memory", ()))


def recorded_glossary(steps: Sequence[Step]) -> GlossaryFile | None:
    return next(iter(_recorded(steps, glossary_paths, GlossaryFile, "glossary")), None)


def latest_glossary(steps: Sequence[Step]) -> GlossaryFile | None:
    """Returns the glossary that a list's last command with one had, or else its engines."""
    engines = filter(None, steps[0].get("engines", {}).values() if steps else ())
    own, of_engines = (list(filter(glossary_paths, each)) for each in (steps, engines))
    return recorded_glossary(own[-1:] or of_engines)


def recorded_memory(steps: Sequence[Step]) -> tuple[MemoryCorpus, ...]:
    return tuple(_recorded(steps, memory_paths, MemoryCorpus, "memory"))


def _recorded(
    steps: Sequence[Step],
    paths_of: Callable[[Step], list[str]],
    kind: Callable[[str], Asset],
    option: str,
) -> list[Asset]:
    """Returns the files that all these commands were given as the option, if they are unchanged."""
    contents = {tuple(step["inputs"][path] for path in paths_of(step)) for step in steps}
    if len(contents) > 1:
        raise InputError(
            f"The candidates were not all made with the same {option}. Choose one with --{option}."
        )

    def unchanged(path: str, step: Step) -> Asset:
        sides = (
            s if "://" in s else str(Path(step.get("folder", ""), s)) for s in path.split("::")
        )
        for found in (kind(path), kind("::".join(sides))):
            with suppress(InputError):
                if found.fingerprint() == step["inputs"][path]:
                    return found
        raise InputError(
            f"The candidates were made with the {option} {path}, which has moved or changed "
            f"since. Name the one to use with --{option}."
        )

    return [unchanged(path, step) for step in steps[:1] for path in paths_of(step)]


def find_again(
    name: str,
    is_same: Callable[[str], bool],
    role: str,
    step: Step,
    near: Result,
    look_in: Sequence[str],
) -> str:
    """Returns where an earlier command's input is now. Its content decides, not its name.

    Args:
        name: The path that the command was given.
        is_same: Tells whether a path has the recorded content.
        role: What the input is, to be said in messages.
        step: The command.
        near: A later result. The folders above it are searched, since a run may have moved.
        look_in: Further folders to search.
    """
    location = near.location
    folder = LocalPath(location.path.resolve()) if isinstance(location, LocalPath) else location
    above = []
    while str(folder := folder.parent) not in above:
        above.append(str(folder))
    # runs/a/model may have become FOLDER/runs/a/model, FOLDER/a/model or FOLDER/model.
    parts = PurePosixPath(name.rpartition("://")[2].lstrip("/")).parts
    endings = ["/".join(parts[start:]) for start in range(len(parts))]
    places = [f"{f.rstrip('/')}/{end}" for f in (*look_in, *above) for end in endings]
    first = name if "://" in name else str(Path(step.get("folder", ""), name))
    problem = f"{name} is no longer there"
    # The recorded path comes last, so that a run that was downloaded needs no bucket.
    for path in dict.fromkeys([*places, name, first]):
        with suppress(InputError):
            if (location := locate(path)).is_file() or location.names():
                problem = f"{name} has changed since" if path.endswith(name) else problem
                if is_same(path):
                    return path
    raise InputError(
        f"The weights were tuned with {role}, and {problem}. If you have it elsewhere under "
        "the same name, give its parent folder as --look-in. Otherwise tune again."
    )
