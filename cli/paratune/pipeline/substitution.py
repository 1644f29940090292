"""Replaces `${parameter}`, `${steps.NAME}` and `${env.PARATUNE_NAME}`. `$$` is a dollar sign."""

import fnmatch
import os
import re
from collections.abc import Mapping
from typing import Any

from paratune.errors import InputError, unknown_name

STEP_CHARACTERS = 2_000_000
PIPELINE_CHARACTERS = 50_000_000
VALUE_CHARACTERS = 50  # Even an empty value takes time and memory, so each counts this much more.
# A reference may hold others, one level deep, as in ${steps.${model}}.
_REFERENCE = re.compile(r"\$\$|\$\{((?:[^${}]|\$\{[^${}]*\})*)\}|\$\{")
ENVIRONMENT_PREFIX = "PARATUNE_"
_SHORTEST_SECRET = 6  # A shorter value is a setting, such as pt-BR, 50000 or true.
_MAX_DEPTH = 100  # This bounds how deep values and the references in them may nest together.


class Budget:
    """Bounds the text that a pipeline expands to, since a small file can repeat a value often."""

    def __init__(self) -> None:
        self._step = self._pipeline = 0

    def start_step(self) -> None:
        self._step = 0

    def spend(self, characters: int) -> None:
        """Accounts for one value of this length."""
        self._step += VALUE_CHARACTERS + characters
        self._pipeline += VALUE_CHARACTERS + characters
        if self._step > STEP_CHARACTERS:
            raise InputError(f"its parameters expand to over {STEP_CHARACTERS:,} characters.")
        if self._pipeline > PIPELINE_CHARACTERS:
            raise InputError(
                f"with this step, the pipeline's parameters expand to over {PIPELINE_CHARACTERS:,} "
                "characters. Repeat fewer or shorter values, or split the pipeline."
            )


class Substitution:
    """Expands the values of one step, and notes the steps and variables that they refer to."""

    def __init__(
        self,
        parameters: Mapping[str, Any],
        loop: Mapping[str, Any],
        outputs: Mapping[str, str],
        budget: Budget,
        labels: Mapping[str, str] | None = None,
    ) -> None:
        """`labels` has the `as` of each step that has one, which a pattern lists as AS=FOLDER."""
        self._parameters, self._loop, self._outputs = parameters, loop, outputs
        self._budget, self._labels = budget, labels or {}
        self._budget.start_step()
        self._expanding: list[str] = []
        self._depth = 0
        self.steps: dict[str, None] = {}
        self.environment: dict[str, str] = {}

    def expand(self, value: Any) -> Any:
        self._depth += 1
        if self._depth > _MAX_DEPTH:
            raise InputError(f"its parameters refer to each other over {_MAX_DEPTH} levels deep.")
        expanded = self._expanded(value)
        self._depth -= 1
        return expanded

    def _expanded(self, value: Any) -> Any:
        if isinstance(value, str):
            whole = _REFERENCE.fullmatch(value)
            return self._look_up(whole[1]) if whole and whole[1] else self.text(value)
        self._budget.spend(0)
        if isinstance(value, dict):
            return {self.text(key): self.expand(item) for key, item in value.items()}
        if isinstance(value, list):
            items = map(self.expand, value)
            return [part for item in items for part in (item if isinstance(item, list) else [item])]
        return value

    def text(self, template: str) -> str:
        def replace(match: re.Match[str]) -> str:
            if match[0] == "$$":
                self._budget.spend(0)
                return "$"
            if not match[1]:
                raise InputError(f"'{template}' has an empty or open ${{. For a dollar, write $$.")
            if not isinstance(value := self._look_up(match[1]), str):
                raise InputError(f"{match[0]} is not text, so it cannot be part of '{template}'.")
            return value

        self._budget.spend(len(template))
        return _REFERENCE.sub(replace, template)

    def _look_up(self, reference: str) -> Any:
        name, _, rest = self.text(reference).partition(".")
        if name == "steps":
            return self._counted(self._output(rest))
        if name == "env":
            return self._counted(self._variable(rest))
        keys = list(filter(None, rest.split(".")))
        if name in self._loop:
            return self._counted(_part(self._loop[name], keys, reference))
        return self._parameter(name, keys, reference)

    def _counted(self, value: Any) -> Any:
        """Accounts for another use of a value that needs no expanding."""
        self._budget.spend(len(value) if isinstance(value, str) else 0)
        if isinstance(value, dict | list):
            for part in [*value, *value.values()] if isinstance(value, dict) else value:
                self._counted(part)
        return value

    def _parameter(self, name: str, keys: list[str], reference: str) -> Any:
        if name not in self._parameters:
            raise InputError(unknown_name("parameter", name, [*self._parameters, *self._loop]))
        if name in self._expanding:
            raise InputError(f"parameters form a cycle: {' -> '.join([*self._expanding, name])}.")
        if (value := self._parameters[name]) is None:
            raise InputError(f"the parameter '{name}' has no value. Add --set {name}=VALUE.")
        # Only the wanted entry is expanded, so that many steps can look into one large table.
        while keys and isinstance(value, dict) and keys[0] in value:
            value, keys = value[keys[0]], keys[1:]
        self._expanding.append(name)
        value = self.expand(value)
        self._expanding.pop()
        return _part(value, keys, reference)

    def _output(self, pattern: str) -> str | list[str]:
        # A|B is the first of these steps that exists.
        pattern = next((name for name in pattern.split("|") if name in self._outputs), pattern)
        names = [pattern]
        if pattern not in self._outputs:
            self._budget.spend(len(self._outputs))
            names = fnmatch.filter(self._outputs, pattern)
        if not names and "*" not in pattern:
            raise InputError(unknown_name("step", pattern, self._outputs))
        self.steps.update(dict.fromkeys(names))
        if "*" not in pattern:
            return self._outputs[names[0]]
        return ["=".join(filter(None, (self._labels.get(n), self._outputs[n]))) for n in names]

    def _variable(self, name: str) -> str:
        if not name.startswith(ENVIRONMENT_PREFIX):
            raise InputError(f"only variables named {ENVIRONMENT_PREFIX}* can be read, not {name}.")
        if not os.environ.get(name):
            instead = f", or add --set {self._expanding[-1]}=VALUE" if self._expanding else ""
            raise InputError(f"the variable {name} is not set. Set it{instead}.")
        if may_be_secret(os.environ[name]):
            raise InputError(
                f"the variable {name} may hold a secret, since it is neither an existing path nor "
                "a URL without a password or query. Give a setting with --set. Let a step read a "
                f'secret itself: by --key-variable, as "${name}" in --request-fields, or in your '
                "program."
            )
        self.environment[name] = os.environ[name]
        return self.environment[name]


def may_be_secret(value: str) -> bool:
    """A value may be a secret unless it names a place, or is too short to be one.

    A place is a URL without a password or query, or a path whose first folder exists.
    """
    if "://" in value:
        return not re.fullmatch(r"\w+://[^@?]*", value)
    first = re.match("/*[^/]*", value)
    return len(value) >= _SHORTEST_SECRET and not (first and os.path.lexists(first[0]))


def _part(value: Any, keys: list[str], reference: str) -> Any:
    for key in keys:
        if not isinstance(value, dict) or key not in value:
            known = value if isinstance(value, dict) else ()
            raise InputError(f"${{{reference}}}: {unknown_name('key', key, known)}")
        value = value[key]
    return value
