"""Reads a parameter that lists models, for `for: {engine: {models: "${engines}"}}`."""

import re
from pathlib import PurePosixPath
from typing import Any

from paratune.corpus.references import split_name
from paratune.errors import InputError
from paratune.storage.task import digest

_PREFIXED = re.compile(r"[\w.-]+:(\w.*)")  # It finds org/model in hf:org/model.
_EXAMPLE = '{local: my-model, gpt-4.1: {model: "openai:gpt-4.1", endpoint: URL}}'


def listed_models(given: Any) -> list[dict[str, Any]]:
    """Returns the loop's value for each model.

    Each has a `name`, an `id` that may be part of a step's name, the `model`, its other `options`,
    the Secrets for `kubernetes`, and its `place`, which is `local` or `server`.

    Args:
        given: A list of models, or a mapping from their names to them. A model is written as
            [NAME=]MODEL, or as a mapping of `model` and options, with `name` and `secrets`.
    """
    if isinstance(given, dict) and "model" not in given:
        models = [_model(spec, name) for name, spec in given.items()]
    else:
        models = [_model(spec, None) for spec in (given if isinstance(given, list) else [given])]
    names, ids = ([model[key] for model in models] for key in ("name", "id"))
    for model in models:
        if names.count(model["name"]) > 1:
            raise InputError(f"two models are called '{model['name']}'. Name each: {_EXAMPLE}.")
        if ids.count(model["id"]) > 1 or not model["id"]:
            model["id"] += digest(model["name"])[:6]
    return models


def _model(spec: Any, name: str | None) -> dict[str, Any]:
    if isinstance(spec, str):
        name, path = (name, spec) if name else split_name(spec)
        spec = {"model": path}
    if not (isinstance(spec, dict) and spec.get("model")):
        raise InputError(f"{name or 'an entry'} has no model. Write them all at once: {_EXAMPLE}.")
    options = {key.replace("_", "-"): value for key, value in spec.items()}
    model, secrets = options.pop("model"), options.pop("secrets", [])
    name = str(options.pop("name", name) or _usual_name(str(model)))
    if split_name(f"{name}=FOLDER")[0] != name:
        raise InputError(f"the name '{name}' would be taken for a path. Choose another.")
    if "endpoint" in options:  # OPENAI_API_KEY belongs to one server, and there may be several.
        options.setdefault("key-variable", "")
    return {
        "name": name,
        "id": re.sub("[^a-z0-9]+", "-", name.lower()).strip("-"),
        "model": model,
        "options": options,
        "kubernetes": {"secrets": [secrets] if isinstance(secrets, str) else secrets}
        if secrets
        else {},
        "place": "server" if "endpoint" in options else "local",
    }


def _usual_name(model: str) -> str:
    prefixed = _PREFIXED.fullmatch(model)
    return prefixed[1] if prefixed else PurePosixPath(model).name
