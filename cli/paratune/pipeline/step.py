"""One step of a plan, and its command line."""

import shlex
from dataclasses import dataclass
from typing import Any

from paratune.errors import InputError
from paratune.pipeline.schema import StepFields

THREAD_VARIABLES = ("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS")


@dataclass(frozen=True)
class Step:
    name: str
    fields: StepFields
    out: str
    needs: tuple[str, ...]

    def arguments(self, shard: str | None = None) -> list[str]:
        """What follows `paratune`. With shards, the line without `shard` merges them."""
        fields = self.fields
        words = fields.command.split()
        for name, value in fields.options.items():
            if name in ("out", "force", "shards", "shard", "help"):
                raise InputError(f"a step cannot have the option '{name}'.")
            if value is True:
                words.append(f"--{name}")
            elif value is not False:
                words += [word for item in _items(value) for word in (f"--{name}", item)]
        if fields.shards > 1:
            words += ["--shards", str(fields.shards), *(["--shard", shard] if shard else [])]
        words += ["--out", self.out, "--force"]
        positional = _items(fields.arguments)
        return words + ["--"] * any(item.startswith("-") for item in positional) + positional

    def command_line(self) -> str:
        return shlex.join(["paratune", *self.arguments()])


def _items(value: Any) -> list[str]:
    """A list repeats an option, and a mapping repeats it as NAME=VALUE."""
    if isinstance(value, list):
        return [item for part in value for item in _items(part)]
    if isinstance(value, dict):
        return [f"{name}={item}" for name, part in value.items() for item in _items(part)]
    return [] if value is None else [str(value).lower() if isinstance(value, bool) else str(value)]
