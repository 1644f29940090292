"""Describes the system that repeats a dev list's steps, and gathers its models.

A local model is copied into the system's folder, once, and one on the hub is pinned.
"""

import logging
import re
import shutil
from collections.abc import Callable, Iterator, Sequence
from itertools import chain, count
from pathlib import Path
from typing import Any

from paratune.corpus.folders import recorded_languages
from paratune.engines.endpoint import Endpoint
from paratune.engines.hub import pinned
from paratune.engines.kinds.kind import FolderKind
from paratune.engines.model_path import HUGGING_FACE
from paratune.engines.models import Model
from paratune.errors import InputError
from paratune.metrics.learned.checkpoint import MetricModel
from paratune.reranking.features import CONSENSUS, LENGTH, Feature, indicator_of, is_indicator
from paratune.reranking.provenance import find_again, kept_engines
from paratune.reranking.reranker import Reranker
from paratune.shipping.description import (
    HERE,
    Decoder,
    Description,
    Llm,
    Pool,
    SystemFeature,
    endpoint_names,
    is_judge,
    kind_version,
)
from paratune.shipping.privacy import remove_paths
from paratune.storage.locate import locate
from paratune.storage.location import File, Location
from paratune.storage.result import MANIFEST, Result, readable_result
from paratune.storage.task import Input
from paratune.storage.workspace import Step

logger = logging.getLogger(__name__)
# No kind lists these among its files, but they say which of them to use, or on what terms.
_COMPANION = re.compile(r"(.*\.)?decoder\.yml|(README|LICEN[CS]E|NOTICE)(\.\w+)?", re.IGNORECASE)
InputsOf = Callable[[str], list[Input]]  # It gives the models that an argument names.


class Packer:
    """First `add` finds and checks every model, and only then does `copy` write anything."""

    def __init__(self, weights: Result, look_in: Sequence[str], out: Location) -> None:
        self._weights, self._look_in, self._out = weights, look_in, out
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
                new = _pinned(name, fingerprint)
            elif isinstance(item, Model) and not item.paths():  # Such as openai:NAME.
                if item.fingerprint() != fingerprint:
                    raise InputError(f"{item} has changed since they were tuned. Tune again.")
                new = name
            else:
                new = self._add_local(name, fingerprint, moved, step, role)
            packed = _respelt(packed, name, new)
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

    def _add_local(
        self, name: str, fingerprint: str, moved: Callable[[str], Input], step: Step, role: str
    ) -> str:
        """Finds the very model, and returns the path that its copy will have."""

        def is_same(path: str) -> bool:
            return moved(path).fingerprint() == fingerprint

        if fingerprint not in self._found:
            path = find_again(name, is_same, role, step, self._weights, self._look_in)
            place = locate(path).resolved()
            if self._out.resolved() in (place, *place.parents):
                raise InputError(f"{self._out} holds {role}. Choose another --out.")
            own = re.sub(r"^\W+", "", place.name) or "model"
            taken = {other.casefold() for other, _ in self._found.values()}
            names = chain([own], (f"{number}-{own}" for number in count(2)))
            free = next(each for each in names if each.casefold() not in taken)
            self._found[fingerprint] = free, moved(path)
        return f"{HERE}/models/{self._found[fingerprint][0]}"


def describe(steps: list[Step], reranker: Reranker, packer: Packer) -> Description:
    """Returns a system that treats new text as the steps treated the dev set."""
    first, features = steps[0], dict[str, SystemFeature]()
    pool = _pool(first, reranker, packer) if first.get("engines") else None
    decoder = None if pool else _decoder(first, packer, "a model to decode with")
    for step in steps[1:]:
        for feature in _features_asked(step):
            # A later step leaves a list's feature as it is.
            if feature.name in reranker.used() and feature.name not in features:
                features[feature.name] = _feature(feature, step, packer)
    return Description(
        decoder=decoder,
        pool=pool,
        features=list(features.values()),
        languages=recorded_languages(steps[-1]["details"]),
    )


def _pool(step: Step, reranker: Reranker, packer: Packer) -> Pool:
    engines = {
        name: _decoder(own, packer, f"the engine {name}")
        for name, own in kept_engines(step, reranker.left_out).items()
        if own
    }
    trust = {name: reranker.weights.get(indicator_of(name), 0) for name in engines}
    ranking = sorted(engines, key=lambda name: -trust[name])
    consensus = step["options"]["consensus"]
    # Between engines that are trusted alike, the pool's order decides, and so may the consensus.
    has_ties = consensus and len(set(trust.values())) < len(engines)
    is_ranking = all(map(is_indicator, reranker.used())) and not has_ties
    best = reranker.best_system if reranker.best_system in engines else ranking[0]
    return Pool(engines=engines, best=best, consensus=consensus, ranking=ranking * is_ranking)


def _decoder(step: Step, packer: Packer, role: str) -> Decoder:
    options = step["options"]
    return Decoder(
        models=[packer.add(path, lambda p: [Model(p)], step, role) for path in options["models"]],
        search=options["search"],
        llm=_llm(step, options["models"][0]),
        languages=options.get("languages"),
        **_compute(step),
    )


def _llm(step: Step, spelling: str) -> Llm | None:
    """Returns how the step asked this LLM, without its server and its secrets."""
    if not (server := step["options"]["runtime"].get("endpoint")):
        return None
    named = {each["name"]: each for each in server.get("named", ())}
    names = endpoint_names(spelling)
    own = next((named[name] for name in names if name in named), server)
    # An endpoint hides the secrets in its request fields, which older lists recorded in full.
    hidden = Endpoint(own["url"], own["prompt"], own["request_fields"])
    inner = [] if is_judge(spelling) else sorted(named.keys() - names)
    return Llm(prompt=hidden.prompt, request_fields=str(hidden.request_fields), inner_names=inner)


def _features_asked(step: Step) -> Iterator[Feature]:
    for each in step["options"]["features"]:
        argument = each.get("model") or each.get("argument", "")
        yield Feature(each["name"], each["role"], argument)
    if step["options"].get("consensus"):  # Version 0.1.0 kept this and `model` apart.
        yield CONSENSUS
    yield LENGTH


def _feature(feature: Feature, step: Step, packer: Packer) -> SystemFeature:
    def inputs_of(argument: str) -> list[Input]:
        return Feature(feature.name, feature.role, argument).kind().inputs()

    role, recorded = f"a model for the feature '{feature.name}'", step["inputs"]
    of_models = [recorded[item.path] for item in inputs_of(feature.argument)]
    return SystemFeature(
        name=feature.name,
        kind=feature.role,
        argument=packer.add(feature.argument, inputs_of, step, role),
        languages=recorded_languages(step["details"]),
        target_language=step["details"].get("tgt_lang"),
        split=step["details"].get("split", True),
        llm=_llm(step, feature.argument) if is_judge(feature.argument) else None,
        version=kind_version(recorded.get(f"feature {feature.name}", ""), of_models),
        **_compute(step),
    )


def _compute(step: Step) -> dict[str, Any]:
    return {name: step["options"]["runtime"][name] for name in ("engine", "precision")}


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
