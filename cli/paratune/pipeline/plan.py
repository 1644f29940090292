"""Turns a pipeline file into steps in order, and finds its mistakes before anything starts."""

import itertools
import math
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from datetime import datetime
from fnmatch import fnmatchcase
from graphlib import CycleError, TopologicalSorter
from typing import Any, NamedTuple, Self

from paratune.engines.endpoint import literal_secrets
from paratune.errors import InputError, unknown_name
from paratune.pipeline.models import listed_models
from paratune.pipeline.record import Record
from paratune.pipeline.schema import PROGRAM, PipelineFile, StepFields
from paratune.pipeline.step import Step, StepFolders
from paratune.pipeline.substitution import VALUE_CHARACTERS, Budget, Substitution
from paratune.storage import unfinished
from paratune.storage.destination import current_result
from paratune.storage.locate import locate
from paratune.storage.location import Location
from paratune.storage.result import readable_result
from paratune.storage.task import Task

LOGS = "logs"
TaskReader = Callable[[Sequence[str]], Task]  # The commands supply this parser of command lines.
_MAX_STEPS = 5000
_STEP_NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9_-]{0,249}")  # NAME.log must be a valid file name.
_SHARED_KEYS = ("resources", "kubernetes")
_PLANNING_KEYS = ("for", "if", "unless", "as")  # They say which steps there are.
_REMEDY = "Move it away, choose another --out, or add --force."


@dataclass(frozen=True)
class Plan:
    description: str
    out: str
    steps: dict[str, Step]  # Each step comes after all that it needs.
    tasks: dict[str, Task]
    environment: dict[str, str]  # These are the variables that the file refers to.
    read_by_path: frozenset[str] = frozenset()  # An input names these steps' folders by a path.

    def check_inputs(self) -> None:
        """Requires every input that no earlier step makes to be there now."""
        folders, checked = StepFolders(self.steps), set[str]()
        for name, task in self.tasks.items():
            needs = set(self.steps[name].needs)
            with blaming(name):
                for item in task.inputs():
                    if "-" in item.paths():
                        raise InputError("a step cannot read standard input. Name a file.")
                    if repr(item) not in checked and needs.isdisjoint(folders.holding(item)):
                        item.fingerprint()
                        checked.add(repr(item))

    def recomputing(self, patterns: Sequence[str], before: datetime | None = None) -> Self:
        """Returns a plan in which the matching steps run even if they are up to date.

        With `before`, results that were begun since then count as computed again already.
        """
        steps = dict(self.steps)
        for pattern in patterns:
            if not (names := [name for name in steps if fnmatchcase(name, pattern)]):
                raise InputError(f"--recompute-step: {unknown_name('step', pattern, steps)}")
            due = (name for name in names if not (before and self._begun_since(name, before)))
            steps |= {name: replace(steps[name], recompute=True) for name in due}
        return replace(self, steps=steps)

    def _begun_since(self, name: str, time: datetime) -> bool:
        result = readable_result(locate(self.steps[name].out))
        return bool(result and datetime.fromisoformat(result.manifest.timings.started) >= time)

    def key(self, name: str) -> str:
        """A step's key is known only once the steps that it needs are done."""
        with blaming(name):
            return self.tasks[name].key()

    def is_current(self, name: str) -> bool:
        folder = locate(self.steps[name].out)
        return current_result(folder, self.key(name), self.tasks[name]) is not None

    def must_run(self, name: str) -> bool:
        """Sheets that people have begun to fill in count as done, though their files differ."""
        step, task = self.steps[name], self.tasks[name]
        result = readable_result(locate(step.out))
        if not result or not result.is_from(task, self.key(name)):
            return True
        if task.editable and result.edited_files(thorough=step.recompute):
            return False
        return step.recompute or not (result.is_whole() and task.accepts(result.manifest.counts))

    def stale_steps(self) -> set[str]:
        """Returns the steps that may run. One whose inputs turn out unchanged is skipped later."""
        stale: set[str] = set()
        for name, step in self.steps.items():
            if not stale.isdisjoint(step.needs) or self.must_run(name):
                stale.add(name)
        return stale


@contextmanager
def blaming(step: str) -> Iterator[None]:
    """Adds the step's name to the message of an InputError."""
    try:
        yield
    except InputError as error:
        raise InputError(f"Step {step}: {error}") from error


def make_plan(pipeline: PipelineFile, out: str, read_task: TaskReader) -> Plan:
    """Expands and orders the steps, without opening their inputs.

    Args:
        pipeline: The file, with `--set` applied.
        out: The folder or bucket URL in which each step gets a folder.
        read_task: Parses a step's command line, and refuses a wrong one.
    """
    out = str(locate(out))
    steps, environment = _expanded_steps(pipeline, out)
    tasks, read_by_path, folders = {}, set[str](), StepFolders(steps)
    for name, step in steps.items():
        with blaming(name):
            tasks[name] = read_task(step.arguments())
            _refuse_spelled_out_secrets(step)
            if step.fields.resources.nodes > 1:  # Not every engine can span nodes.
                read_task(step.node_arguments("0", "127.0.0.1"))
            # A step that names another's folder by its path must wait for that step too.
            read = {other for item in tasks[name].inputs() for other in folders.holding(item)}
        by_path = read.difference(step.needs)
        read_by_path |= by_path
        needs = (*step.needs, *sorted(by_path - {name}))
        steps[name] = replace(step, needs=needs, prepares_shards=tasks[name].prepares_shards)
    try:
        order = list(TopologicalSorter({n: s.needs for n, s in steps.items()}).static_order())
    except CycleError as error:
        raise InputError(f"Steps form a cycle: {' -> '.join(error.args[1])}.") from error
    steps = {name: steps[name] for name in order}
    description = pipeline.description.strip()
    return Plan(description, out, steps, tasks, environment, frozenset(read_by_path))


def _refuse_spelled_out_secrets(step: Step) -> None:
    for word, following in itertools.pairwise([*step.words(), ""]):
        option, _, attached = word.partition("=")
        is_request = option == "--request-fields" and step.fields.command != PROGRAM
        if is_request and (names := literal_secrets(attached or following)):
            raise InputError(
                f"the request field '{names[0]}' may hold a secret, which would be written into "
                'logs and Jobs. Write "$NAME" there, and put the text into the variable NAME.'
            )


def _expanded_steps(pipeline: PipelineFile, out: str) -> tuple[dict[str, Step], dict[str, str]]:
    """Returns the steps and the environment variables that they use, within the size limits."""
    expansions, command_lines = Budget(), Budget()
    templates = _templates(pipeline, expansions)
    # ./ keeps a folder such as runs/lr=3, which may not exist yet, from being read as NAME=PATH.
    here = "./" if "=" in out and not out.startswith("/") and "://" not in out else ""
    outputs = {name: here + str(locate(out) / name) for name in templates}
    labels = {name: each.label for name, each in templates.items()}
    steps, environment = {}, dict[str, str]()
    for name, (template, loop, _) in templates.items():
        with blaming(name):
            substitution = Substitution(pipeline.parameters, loop, outputs, expansions, labels)
            _require_declared_inputs(template, substitution)
            defaults, own = substitution.expand(pipeline.defaults), substitution.expand(template)
        fields = StepFields.parse(_merged(defaults, own), f"Step {name}")
        steps[name] = Step(name, fields, outputs[name], tuple(substitution.steps))
        # A line can be far longer than its values, since a list repeats its option's name.
        command_lines.start_step()
        with blaming(name):
            for word in steps[name].words():
                command_lines.spend(len(word))
        environment |= substitution.environment
    return steps, environment


def _require_declared_inputs(template: dict[str, Any], substitution: Substitution) -> None:
    """A program's arguments are only text, so a folder named there would not be in its key."""
    substitution.expand(template.get("run"))
    if substitution.steps:
        raise InputError(
            f"`run` names the folder of the step {next(iter(substitution.steps))}. List it under "
            "`inputs`, and use the name that it gets there."
        )


class _Template(NamedTuple):
    fields: dict[str, Any]  # They are not expanded yet.
    loop: dict[str, Any]
    label: str  # The step's `as`, if it has one.


def _templates(pipeline: PipelineFile, budget: Budget) -> dict[str, _Template]:
    found: dict[str, _Template] = {}
    for pattern, template in pipeline.steps.items():
        if template is None:  # This removes a step of the extended pipeline.
            continue
        fields = {key: value for key, value in template.items() if key not in _PLANNING_KEYS}
        with blaming(pattern):
            for loop in _loops(template.get("for"), pipeline.parameters, budget):
                values = Substitution(pipeline.parameters, loop, {}, budget)
                if not values.expand(template.get("if", True)) or values.expand(
                    template.get("unless")
                ):
                    continue
                name = values.text(pattern)
                budget.spend(VALUE_CHARACTERS * len(loop))  # Each step keeps its own variables.
                if not _STEP_NAME.fullmatch(name) or name == LOGS:
                    raise InputError(
                        f"a name holds up to 250 letters, digits, - and _, and is not '{LOGS}'."
                    )
                if name in found:
                    raise InputError(f"two steps are called '{name}'. Use each `for` variable.")
                if len(found) == _MAX_STEPS:
                    raise InputError(f"it gives the pipeline more than {_MAX_STEPS:,} steps.")
                found[name] = _Template(fields, loop, values.text(str(template.get("as", ""))))
    if not found:
        raise InputError("The pipeline has no steps.")
    return found


def _loops(lists: Any, parameters: dict[str, Any], budget: Budget) -> Iterator[dict[str, Any]]:
    lists = Substitution(parameters, {}, {}, budget).expand(lists or {})
    for name, value in lists.items() if isinstance(lists, dict) else ():
        if isinstance(value, dict) and list(value) == ["models"]:
            lists[name] = listed_models(value["models"])
    if not isinstance(lists, dict) or not all(isinstance(v, list) for v in lists.values()):
        raise InputError("`for` names lists, as in `for: {seed: [1, 2]}`.")
    if math.prod(map(len, lists.values())) > _MAX_STEPS:
        raise InputError(f"`for` makes more than {_MAX_STEPS:,} steps.")
    return (dict(zip(lists, row, strict=True)) for row in itertools.product(*lists.values()))


def _merged(defaults: dict[str, Any], own: dict[str, Any]) -> dict[str, Any]:
    if unknown := [key for key in defaults if key not in _SHARED_KEYS]:
        raise InputError(f"defaults: {unknown_name('key', unknown[0], _SHARED_KEYS)}")
    merged = {
        key: _overlaid([defaults.get(key), own.get(key)]) for key in ("options", *_SHARED_KEYS)
    }
    return own | merged


def _overlaid(layers: Any) -> Any:
    """Merges a list of mappings, so that later keys win. The schema refuses anything else."""
    if not isinstance(layers, list):
        return layers or {}
    mappings = [_overlaid(layer) for layer in layers]
    if not all(isinstance(mapping, dict) for mapping in mappings):
        return layers
    return {key: value for mapping in mappings for key, value in mapping.items()}


def own_keys(out: Location) -> dict[str, list[str]]:
    """Returns the short keys of what earlier runs have begun or finished, by step."""
    if not (record := Record.find(out)):
        return {}
    if record.keys is None:  # Version 0.1.0 recorded only the steps' names.
        return {name: sorted(_stored_keys(out / name)) for name in record.steps}
    return record.keys


def claim_folders(plan: Plan, force: bool) -> Plan:
    """Refuses a plan that would write over what someone else has put into its folder.

    With `force`, it returns a plan whose steps may do so. Edited results stay protected.
    """
    out = locate(plan.out)
    keys, present = own_keys(out), set(out.names())
    if not keys and not force:
        logs = {f"{name}.log" for name in plan.steps}.intersection((out / LOGS).names())
        if logs and not Record.find(out):
            raise InputError(f"{out / LOGS / min(logs)} is not from this pipeline. {_REMEDY}")
    foreign = [
        name for name in plan.steps if name in present and _is_foreign(out / name, keys.get(name))
    ]
    if foreign and keys:  # A step that is up to date writes nothing.
        stale = plan.stale_steps()
        foreign = [name for name in foreign if name in stale]
    steps = dict(plan.steps)
    for name in foreign:
        if (out / name).is_file() or name in plan.read_by_path:
            raise InputError(
                f"Step {name} would write over {out / name}, which is "
                f"{'an input of the pipeline' if name in plan.read_by_path else 'a file'}. "
                "Rename the step, or choose another --out."
            )
        if not force:
            raise InputError(
                f"Step {name} would write into {out / name}, which this pipeline did not make. "
                f"{_REMEDY}"
            )
        # Every step may replace an unedited result, so only other files need --force.
        steps[name] = replace(steps[name], force=not readable_result(out / name))
    return replace(plan, steps=steps)


def _is_foreign(folder: Location, own: list[str] | None) -> bool:
    if folder.is_file() or not _stored_keys(folder).issubset(own or ()):
        return True
    others = unfinished.other_names(folder)
    return bool(others) and not unfinished.is_committing(folder) and not readable_result(folder)


def _stored_keys(folder: Location) -> set[str]:
    result = readable_result(folder)
    finished = {unfinished.short_key(result.manifest.key)} if result else set()
    return finished | unfinished.saved_keys(folder)
