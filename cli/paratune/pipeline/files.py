"""Reads a pipeline file, lays it over the one that it extends, and applies `--set`."""

import copy
import posixpath
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any, ClassVar

import yaml

from paratune.errors import InputError, unknown_name
from paratune.limits import YAML_BYTES, YAML_DEPTH
from paratune.pipeline.schema import PipelineFile
from paratune.storage.locate import locate

_BUNDLED = Path(__file__).parent.parent / "bundled"
_MAX_CHAIN = 10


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
        own = PipelineFile.parse(parse_yaml(file.read(YAML_BYTES + 1), path), path)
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
        holder[name] = _own_copy(holder.get(name, {}), parameters)
        holder, name = holder[name], key
        if not isinstance(holder, dict):
            raise InputError(f"--set {path}: that parameter has no keys. Set it as a whole.")
    text = text.replace("$", "$$")  # A value on the command line is never a reference.
    structured = text.startswith(("[", "{")) or text in ("true", "false", "null")
    holder[name] = parse_yaml(text, f"--set {path}") if structured else text


def _own_copy(value: Any, parameters: dict[str, Any]) -> Any:
    """Copies the parameter that `value` refers to, so that setting a key changes only the copy."""
    for _ in parameters:
        if isinstance(value, str) and value.startswith("${"):
            value = copy.deepcopy(parameters.get(value[2:-1], value))
    return value


_TEXT = "tag:yaml.org,2002:str"


class _Loader(yaml.SafeLoader):
    """Reads values as text, since they end up on a command line, where `no` means Norwegian."""

    yaml_implicit_resolvers: ClassVar[dict[Any, Any]] = {}  # type: ignore[misc]
    depth = 0

    def compose_node(self, parent: Any, index: Any) -> Any:
        if self.check_event(yaml.AliasEvent):
            alias = self.peek_event()  # type: ignore[no-untyped-call]
            raise _refusal("aliases are not read: use a parameter", alias)
        self.depth += 1
        if self.depth > YAML_DEPTH:
            raise _refusal(f"it is nested over {YAML_DEPTH} deep", self.peek_event())  # type: ignore[no-untyped-call]
        node = super().compose_node(parent, index)
        self.depth -= 1
        return node

    def construct_document(self, node: Any) -> Any:
        # A program gets its arguments as they are spelled, even True and null.
        for steps in _values(node, "steps"):
            for run in (run for step in _values(steps) for run in _values(step, "run")):
                for word in run.value if isinstance(run, yaml.SequenceNode) else ():
                    if isinstance(word, yaml.ScalarNode):
                        word.tag = _TEXT
        return super().construct_document(node)

    def construct_object(self, node: Any, deep: bool = False) -> Any:
        if isinstance(node.value, str) and re.search("[\0\ud800-\udfff]", node.value):
            raise _refusal("an escape spells no whole character: write the character itself", node)
        try:
            return super().construct_object(node, deep)
        except (ValueError, LookupError, AttributeError):
            raise _refusal("the value does not fit its tag", node) from None

    def construct_mapping(self, node: Any, deep: bool = False) -> Any:
        names = set()
        for key, _ in node.value:
            if not isinstance(key.value, str):
                raise _refusal("a key is not text: put quotes around ${...} inside [] or {}", key)
            if key.value in names:
                raise _refusal(f"'{key.value}' is given twice", key)
            names.add(key.value)
            key.tag = _TEXT
        return super().construct_mapping(node, deep)


_Loader.add_implicit_resolver(
    "tag:yaml.org,2002:bool", re.compile("^(true|false|True|False)$"), None
)
_Loader.add_implicit_resolver("tag:yaml.org,2002:null", re.compile("^(null|~|)$"), None)


def _values(node: Any, name: str | None = None) -> list[Any]:
    """Returns the values of a mapping's node, or only the one with this name."""
    pairs = node.value if isinstance(node, yaml.MappingNode) else ()
    return [value for key, value in pairs if name in (None, key.value)]


def _refusal(problem: str, place: Any) -> yaml.YAMLError:
    return yaml.MarkedYAMLError(problem=problem, problem_mark=place.start_mark)


def parse_yaml(content: str | bytes, where: object) -> Any:
    if len(content) > YAML_BYTES:
        raise InputError(f"{where} has over {YAML_BYTES:,} bytes. Is it a pipeline file?")
    try:
        return yaml.load(content, _Loader)
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        raise InputError(f"{where}, line {line}: {error.problem}.") from error
    except yaml.YAMLError as error:
        raise InputError(f"{where} is not YAML text: {error}. Save it as UTF-8.") from error
