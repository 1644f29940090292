"""Turns the commands that made an n-best list into a system that repeats them on new text."""

from collections.abc import Iterator
from typing import Any

from paratune.decoding.decode import DecodeTask
from paratune.engines.models import Model
from paratune.errors import InputError
from paratune.reranking.features import CONSENSUS, LENGTH, Feature
from paratune.reranking.lineage import Lineage, ListStep
from paratune.shipping.bundle import Packer
from paratune.shipping.description import Decoder, Description, Llm, SystemFeature, kind_version
from paratune.storage.task import Input
from paratune.text.languages import Languages

_REMEDY = "Only weights that were tuned on the folder of `decode --nbest` can be shipped."


class Unshippable(InputError):
    """No model wrote the candidates, so nothing that the user could fetch or move would help."""


def describe(lineage: Lineage, packer: Packer) -> Description:
    """Raises InputError with the reason if new text cannot get the same treatment."""
    if not lineage.steps:
        raise Unshippable(
            "Their n-best list was read from a file, which does not say what model wrote it. "
            + _REMEDY
        )
    first, *later = lineage.steps
    if first.command != DecodeTask.command:
        raise Unshippable(
            f"Their candidates come from `{first.command}`, which reads finished translations, so "
            f"there is no model to translate new text with. {_REMEDY} Use `rerank apply` instead."
        )
    decoder, features = _decoder(first, packer), dict[str, SystemFeature]()
    for step in later:
        for feature in _features_asked(step):
            if feature.name not in features:  # A later step leaves a list's feature as it is.
                features[feature.name] = _feature(feature, step, packer)
    languages = _languages(lineage.steps[-1].details)
    return Description(decoder=decoder, features=list(features.values()), languages=languages)


def _decoder(step: ListStep, packer: Packer) -> Decoder:
    options, server = step.options, step.options["runtime"].get("endpoint")
    models = [
        packer.add(path, lambda path: [Model(path)], step.inputs, "a model to decode with")
        for path in options["models"]
    ]
    return Decoder(
        models=models,
        search=options["search"],
        llm=Llm(**{name: server[name] for name in Llm.model_fields}) if server else None,
        languages=options.get("languages"),
        **_compute(step),
    )


def _features_asked(step: ListStep) -> Iterator[Feature]:
    for each in step.options["features"]:
        yield Feature(
            each["name"], each["role"], argument=each["model"] or each.get("argument", "")
        )
    if step.options.get("consensus"):
        yield CONSENSUS
    yield LENGTH


def _feature(feature: Feature, step: ListStep, packer: Packer) -> SystemFeature:
    def inputs_of(argument: str) -> list[Input]:
        return Feature(feature.name, feature.role, argument=argument).kind().inputs()

    role = f"a model for the feature '{feature.name}'"
    of_models = [step.inputs[item.path] for item in inputs_of(feature.argument)]
    return SystemFeature(
        name=feature.name,
        kind=feature.role,
        argument=packer.add(feature.argument, inputs_of, step.inputs, role),
        languages=_languages(step.details),
        target_language=step.details.get("tgt_lang"),
        split=step.details.get("split", True),
        version=kind_version(step.inputs.get(f"feature {feature.name}", ""), of_models),
        **_compute(step),
    )


def _compute(step: ListStep) -> dict[str, Any]:
    return {name: step.options["runtime"][name] for name in ("engine", "precision")}


def _languages(details: dict[str, Any]) -> Languages | None:
    known = "src_lang" in details and "tgt_lang" in details
    return Languages(details["src_lang"], details["tgt_lang"]) if known else None
