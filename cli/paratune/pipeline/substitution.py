"""Replaces `${parameter}`, `${steps.NAME}` and `${env.PARATUNE_NAME}`. `$$` is a dollar sign."""

import os
import re
from collections.abc import Mapping
from fnmatch import fnmatchcase
from typing import Any

from paratune.errors import InputError, unknown_name

# A reference may hold others, one level deep, as in ${steps.${model}}.
_REFERENCE = re.compile(r"\$\$|\$\{((?:[^${}]|\$\{[^${}]*\})*)\}|\$\{")
_ENVIRONMENT_PREFIX = "PARATUNE_"  # so that no key or token can end up in a log or a manifest
_MAX_CHARACTERS = 2_000_000  # a few parameters that double each other would fill any memory


class Substitution:
    """For one step. It notes the steps and variables that were referred to."""

    def __init__(
        self, parameters: Mapping[str, Any], loop: Mapping[str, Any], outputs: Mapping[str, str]
    ) -> None:
        self._parameters, self._loop, self._outputs = parameters, loop, outputs
        self._expanding: list[str] = []
        self._spent = 0
        self.steps: dict[str, None] = {}
        self.environment: dict[str, str] = {}

    def expand(self, value: Any) -> Any:
        self._spent += 10 + (len(value) if isinstance(value, str) else 0)
        if self._spent > _MAX_CHARACTERS:
            raise InputError(f"its parameters expand to over {_MAX_CHARACTERS:,} characters.")
        if isinstance(value, dict):
            return {self.text(key): self.expand(item) for key, item in value.items()}
        if isinstance(value, list):
            items = map(self.expand, value)
            return [part for item in items for part in (item if isinstance(item, list) else [item])]
        if not isinstance(value, str):
            return value
        whole = _REFERENCE.fullmatch(value)
        return self._look_up(whole[1]) if whole and whole[1] else self.text(value)

    def text(self, template: str) -> str:
        def replace(match: re.Match[str]) -> str:
            if match[0] == "$$":
                return "$"
            if not match[1]:
                raise InputError(f"'{template}' has an empty or open ${{. For a dollar, write $$.")
            if not isinstance(value := self._look_up(match[1]), str):
                raise InputError(f"{match[0]} is not text, so it cannot be part of '{template}'.")
            return value

        return _REFERENCE.sub(replace, template)

    def _look_up(self, reference: str) -> Any:
        name, _, rest = self.text(reference).partition(".")
        if name == "steps":
            return self._output(rest)
        if name == "env":
            return self._variable(rest)
        value = self._loop[name] if name in self._loop else self._parameter(name)
        for key in filter(None, rest.split(".")):
            if not isinstance(value, dict) or key not in value:
                known = value if isinstance(value, dict) else ()
                raise InputError(f"${{{reference}}}: {unknown_name('key', key, known)}")
            value = value[key]
        return value

    def _parameter(self, name: str) -> Any:
        if name not in self._parameters:
            raise InputError(unknown_name("parameter", name, [*self._parameters, *self._loop]))
        if name in self._expanding:
            raise InputError(f"parameters form a cycle: {' -> '.join([*self._expanding, name])}.")
        if self._parameters[name] is None:
            raise InputError(f"the parameter '{name}' has no value. Add --set {name}=VALUE.")
        self._expanding.append(name)
        value = self.expand(self._parameters[name])
        self._expanding.pop()
        return value

    def _output(self, pattern: str) -> str | list[str]:
        names = [name for name in self._outputs if fnmatchcase(name, pattern)]
        if not names and "*" not in pattern:
            raise InputError(unknown_name("step", pattern, self._outputs))
        self.steps.update(dict.fromkeys(names))
        return [self._outputs[n] for n in names] if "*" in pattern else self._outputs[names[0]]

    def _variable(self, name: str) -> str:
        if not name.startswith(_ENVIRONMENT_PREFIX):
            raise InputError(
                f"only variables named {_ENVIRONMENT_PREFIX}* can be read, not {name}."
            )
        if not os.environ.get(name):
            instead = f", or add --set {self._expanding[-1]}=VALUE" if self._expanding else ""
            raise InputError(f"the variable {name} is not set. Set it{instead}.")
        self.environment[name] = os.environ[name]
        return self.environment[name]
