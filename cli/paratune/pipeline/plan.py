"""Turns a pipeline file into steps in order, and finds its mistakes before anything starts."""

import itertools
import math
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from graphlib import CycleError, TopologicalSorter
from typing import Any

from paratune.errors import InputError, unknown_name
from paratune.pipeline.schema import PipelineFile, StepFields
from paratune.pipeline.step import Step
from paratune.pipeline.substitution import Substitution
from paratune.storage.locate import locate
from paratune.storage.output import current_result
from paratune.storage.task import Task

LOGS = "logs"
TaskReader = Callable[[Sequence[str]], Task]  # from a command line; the commands supply it
_MAX_STEPS = 5000
_SHARED_KEYS = ("resources", "kubernetes")


@dataclass(frozen=True)
class Plan:
    description: str
    out: str
    steps: dict[str, Step]  # each after all that it needs
    tasks: dict[str, Task]
    environment: dict[str, str]  # the variables that the file refers to

    def check_inputs(self) -> None:
        """Those that no step makes must be there now."""
        for name, task in self.tasks.items():
            made = [self.steps[need].out for need in self.steps[name].needs]
            with blaming(name):
                for item in task.inputs():
                    if "-" in item.paths():
                        raise InputError("a step cannot read standard input. Name a file.")
                    if not any(out in path for out in made for path in item.paths()):
                        item.fingerprint()

    def key(self, name: str) -> str:
        """Known only once the steps that it needs are done."""
        with blaming(name):
            return self.tasks[name].key()

    def is_current(self, name: str) -> bool:
        return current_result(locate(self.steps[name].out), self.key(name)) is not None


@contextmanager
def blaming(step: str) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(f"Step {step}: {error}") from error


def make_plan(pipeline: PipelineFile, out: str, read_task: TaskReader) -> Plan:
    out = str(locate(out))
    templates = _templates(pipeline)
    outputs = {name: str(locate(out) / name) for name in templates}
    steps, tasks, environment = {}, {}, dict[str, str]()
    for name, (template, loop) in templates.items():
        with blaming(name):
            substitution = Substitution(pipeline.parameters, loop, outputs)
            defaults, own = substitution.expand(pipeline.defaults), substitution.expand(template)
        fields = StepFields.parse(_merged(defaults, own), f"Step {name}")
        with blaming(name):
            steps[name] = Step(name, fields, outputs[name], tuple(substitution.steps))
            tasks[name] = read_task(steps[name].arguments())
        environment |= substitution.environment
    try:
        order = list(TopologicalSorter({n: s.needs for n, s in steps.items()}).static_order())
    except CycleError as error:
        raise InputError(f"Steps form a cycle: {' -> '.join(error.args[1])}.") from error
    return Plan(
        pipeline.description.strip(), out, {name: steps[name] for name in order}, tasks, environment
    )


def _templates(pipeline: PipelineFile) -> dict[str, tuple[dict[str, Any], dict[str, Any]]]:
    """Each step's unexpanded fields and its loop variables, by its name."""
    found = {}
    for pattern, template in pipeline.steps.items():
        if template is None:  # takes a step of the extended pipeline away
            continue
        with blaming(pattern):
            for loop in _loops(template.get("for"), pipeline.parameters):
                name = Substitution(pipeline.parameters, loop, {}).text(pattern)
                if not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9_-]*", name) or name == LOGS:
                    raise InputError(f"a name holds letters, digits, - and _, and is not '{LOGS}'.")
                if name in found:
                    raise InputError(f"two steps are called '{name}'. Use each `for` variable.")
                found[name] = {key: v for key, v in template.items() if key != "for"}, loop
    if not 0 < len(found) <= _MAX_STEPS:
        raise InputError(f"A pipeline has 1 to {_MAX_STEPS:,} steps, and this has {len(found):,}.")
    return found


def _loops(lists: Any, parameters: dict[str, Any]) -> list[dict[str, Any]]:
    lists = Substitution(parameters, {}, {}).expand(lists or {})
    if not isinstance(lists, dict) or not all(isinstance(v, list) for v in lists.values()):
        raise InputError("`for` names lists, as in `for: {seed: [1, 2]}`.")
    if math.prod(map(len, lists.values())) > _MAX_STEPS:
        raise InputError(f"`for` makes more than {_MAX_STEPS:,} steps.")
    return [dict(zip(lists, row, strict=True)) for row in itertools.product(*lists.values())]


def _merged(defaults: dict[str, Any], own: dict[str, Any]) -> dict[str, Any]:
    if unknown := [key for key in defaults if key not in _SHARED_KEYS]:
        raise InputError(f"defaults: {unknown_name('key', unknown[0], _SHARED_KEYS)}")
    merged = {
        key: _overlaid([defaults.get(key), own.get(key)]) for key in ("options", *_SHARED_KEYS)
    }
    return own | merged


def _overlaid(layers: Any) -> Any:
    """Mappings in a list are laid over each other. The schema refuses anything else."""
    if not isinstance(layers, list):
        return layers or {}
    mappings = [_overlaid(layer) for layer in layers]
    if not all(isinstance(mapping, dict) for mapping in mappings):
        return layers
    return {key: value for mapping in mappings for key, value in mapping.items()}
