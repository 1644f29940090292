"""Keeps the record of every task's revision, defaults and presets.

A key leaves defaults and presets out, so changing one must raise the task's revision. After that,
or after adding an option, refresh the record with `python tests/defaults.py`.
"""

import dataclasses
import json
import sys
import typing
from collections.abc import Mapping
from pathlib import Path

from interfaces import command_interfaces
from paratune.storage.task import Task
from paratune.training import fitting
from paratune.training.settings import PRESETS

RECORD = Path(__file__).parent / "fixtures/defaults.json"
# These tasks also take values from tables that are no fields of theirs.
TABLES = {
    "train": {"presets": PRESETS},
    "finetune": {"unknown parent": fitting._UNKNOWN_PARENT, "warmup": fitting._FINETUNING_WARMUP},
}


def task_classes(base=Task):
    for each in base.__subclasses__():
        if "command" in vars(each) and each.__module__.startswith("paratune."):
            yield each
        yield from task_classes(each)


def flattened(name, value):
    """Yields each plain value inside `value`, with its dotted name."""
    if dataclasses.is_dataclass(value):
        value = {field.name: getattr(value, field.name) for field in _key_fields(value)}
    elif hasattr(value, "_asdict"):
        value = value._asdict()
    if isinstance(value, Mapping) and value:
        yield name, "..."  # So it shows when a default of None or {} gains fields.
        for key, item in value.items():
            yield from flattened(f"{name}.{key}", item)
    else:
        yield name, json.loads(json.dumps(value, default=repr))


def defaults_of(kind, prefix=""):
    """Yields the defaults of a dataclass, and of every dataclass that its fields can hold."""
    hints = typing.get_type_hints(kind)
    for field in _key_fields(kind):
        for inner in _dataclasses_in(hints[field.name]):
            if inner is not kind:  # An endpoint holds further endpoints.
                yield from defaults_of(inner, f"{prefix}{field.name}.")
        if field.default is not dataclasses.MISSING:
            yield from flattened(prefix + field.name, field.default)
        elif field.default_factory is not dataclasses.MISSING:
            yield from flattened(prefix + field.name, field.default_factory())


def _key_fields(kind):
    return [field for field in dataclasses.fields(kind) if not field.metadata.get("incidental")]


def _dataclasses_in(hint):
    if isinstance(hint, type) and dataclasses.is_dataclass(hint):
        yield hint
    for argument in typing.get_args(hint):
        yield from _dataclasses_in(argument)


def current():
    list(command_interfaces())  # This imports every command, and so every task.
    return {
        task.command: {
            "revision": task.revision,
            "defaults": dict(defaults_of(task))
            | {
                name: value
                for table in TABLES.get(task.command, {}).items()
                for name, value in flattened(*table)
            },
        }
        for task in task_classes()
    }


def unrevised_changes(recorded, now):
    """Lists the values that have changed without a new revision. New options are no change."""
    return [
        f"`{command}` has {name} = {value!r} instead of {then['defaults'][name]!r}. "
        f"Raise its revision above {then['revision']}."
        for command, then in recorded.items()
        if command in now and now[command]["revision"] <= then["revision"]
        for name, value in now[command]["defaults"].items()
        if then["defaults"].get(name, value) != value
    ]


if __name__ == "__main__":
    now = current()
    if changes := unrevised_changes(json.loads(RECORD.read_text()), now):
        sys.exit("\n".join(changes))
    RECORD.write_text(json.dumps(now, indent=1, sort_keys=True) + "\n")
