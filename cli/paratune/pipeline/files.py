"""Reads a pipeline file, lays it over the one that it extends, and applies `--set`."""

import copy
import posixpath
import re
from collections.abc import Iterator, Sequence
from itertools import takewhile
from pathlib import Path
from typing import Any

import yaml

from paratune.errors import InputError, unknown_name
from paratune.limits import YAML_BYTES, YAML_DEPTH
from paratune.pipeline.schema import PipelineFile
from paratune.storage.locate import locate

_BUNDLED = Path(__file__).parent.parent / "bundled"
_MAX_CHAIN = 10
# Every other unquoted word is text.
_WORDS = {
    "true": True, "True": True, "false": False, "False": False, "null": None, "~": None, "": None,
}  # fmt: skip


def bundled_names() -> list[str]:
    return sorted(path.stem for path in _BUNDLED.glob("*.yaml"))


def load_pipeline(name: str, settings: Sequence[str] = ()) -> PipelineFile:
    """`name` is a bundled pipeline or a path. Each setting is NAME=VALUE."""
    pipeline = _load(name, "", _MAX_CHAIN)
    parameters = copy.deepcopy(pipeline.parameters)
    for setting in settings:
        _apply(setting, parameters)
    return pipeline.model_copy(update={"parameters": parameters})


def _load(name: str, folder: str, links_left: int) -> PipelineFile:
    path = name if "://" in name else posixpath.join(folder, name)
    if name in bundled_names():
        path = str(_BUNDLED / f"{name}.yaml")
    elif not locate(path).is_file():
        raise InputError(
            f"{path}: no such file, and {unknown_name('pipeline', name, bundled_names())}"
        )
    with locate(path).open() as file:
        own = PipelineFile.parse(_parse_yaml(file.read(YAML_BYTES + 1), path), path)
    if own.extends is None:
        return own
    if not links_left:
        raise InputError(f"{path}: `extends` leads in a circle.")
    base = _load(own.extends, posixpath.dirname(path), links_left - 1)
    return PipelineFile(
        description=own.description or base.description,
        parameters=base.parameters | own.parameters,
        defaults=base.defaults | own.defaults,
        steps=base.steps | own.steps,
    )


def _apply(setting: str, parameters: dict[str, Any]) -> None:
    path, equals, text = setting.partition("=")
    if not equals:
        raise InputError(f"--set {setting}: write NAME=VALUE.")
    first, *keys = path.split(".")
    if first not in parameters:
        raise InputError(f"--set: {unknown_name('parameter', first, parameters)}")
    holder, name = parameters, first
    for key in keys:
        holder[name] = {} if holder.get(name) is None else _own_copy(holder[name], parameters)
        holder, name = holder[name], key
        if not isinstance(holder, dict):
            raise InputError(f"--set {path}: that parameter has no keys. Set it as a whole.")
    text = text.replace("$", "$$")  # A value on the command line is never a reference.
    structured = text.startswith(("[", "{")) or text in ("true", "false", "null")
    holder[name] = _parse_yaml(text, f"--set {path}") if structured else text


def _own_copy(value: Any, parameters: dict[str, Any]) -> Any:
    """Copies the parameter that `value` refers to, so that setting a key changes only the copy."""
    for _ in parameters:
        if isinstance(value, str) and value.startswith("${"):
            value = copy.deepcopy(parameters.get(value[2:-1], value))
    return value


def _parse_yaml(content: str | bytes, where: object) -> Any:
    if len(content) > YAML_BYTES:
        raise InputError(f"{where} has over {YAML_BYTES:,} bytes. Is it a pipeline file?")
    try:
        events = yaml.parse(content, yaml.BaseLoader)
        starts = (event for event in events if isinstance(event, yaml.DocumentStartEvent))
        documents = [_value(next(events), events) for _ in starts]
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        raise InputError(f"{where}, line {line}: {error.problem}.") from error
    except yaml.YAMLError as error:
        raise InputError(f"{where} is not YAML text: {error}. Save it as UTF-8.") from error
    if len(documents) > 1:
        raise InputError(f"{where} holds several YAML documents. Keep only one.")
    return documents[0] if documents else None


def _value(event: Any, events: Iterator[Any], path: tuple[str, ...] = ()) -> Any:
    """Reads the value that begins with `event`, under the keys in `path`.

    PyYAML's loaders guess types, but values end up on a command line, where `no` means Norwegian.
    """
    if isinstance(event, yaml.AliasEvent) or event.tag not in (None, "tag:yaml.org,2002:str"):
        raise _refusal("aliases and tags are not read: use a parameter or plain text", event)
    if len(path) >= YAML_DEPTH:
        raise _refusal(f"it is nested over {YAML_DEPTH} deep", event)
    if isinstance(event, yaml.ScalarEvent):
        # A program gets its arguments as they are spelled, even True and null.
        is_argument = len(path) == 4 and (path[0], path[2]) == ("steps", "run")
        text, is_unquoted = _text(event), event.implicit[0]
        return _WORDS.get(text, text) if is_unquoted and not is_argument else text
    parts = takewhile(lambda part: not isinstance(part, yaml.CollectionEndEvent), events)
    if isinstance(event, yaml.SequenceStartEvent):
        return [_value(item, events, (*path, "")) for item in parts]
    mapping = {}
    for key in parts:
        if not isinstance(key, yaml.ScalarEvent):
            raise _refusal("a key is not text: put quotes around ${...} inside [] or {}", key)
        if (name := _text(key)) in mapping:
            raise _refusal(f"'{name}' is given twice", key)
        mapping[name] = _value(next(events), events, (*path, name))
    return mapping


def _text(scalar: yaml.ScalarEvent) -> str:
    if re.search("[\0\ud800-\udfff]", scalar.value):
        raise _refusal("an escape spells no whole character: write the character itself", scalar)
    return scalar.value


def _refusal(problem: str, place: Any) -> yaml.YAMLError:
    return yaml.MarkedYAMLError(problem=problem, problem_mark=place.start_mark)
