"""Language codes."""

import re
from dataclasses import dataclass
from typing import Protocol

from paratune.errors import InputError


@dataclass(frozen=True)
class Languages:
    source: str
    target: str

    def __post_init__(self) -> None:
        for code in (self.source, self.target):
            if not re.fullmatch(r"[A-Za-z][A-Za-z0-9_-]*", code):
                raise InputError(f"'{code}' is not a language code. Use one like en or pt-BR.")
        if self.source.lower() == self.target.lower():
            raise InputError(f"The source and target languages are both '{self.source}'.")

    def __str__(self) -> str:
        return f"{self.source}-{self.target}"

    def languages(self) -> "Languages":
        return self

    def reversed(self) -> "Languages":
        return Languages(self.target, self.source)


class HasLanguages(Protocol):
    """A pair of languages, or a model that knows its own."""

    def languages(self) -> Languages: ...


def primary_language(code: str) -> str:
    return re.split("[-_]", code.lower())[0]


def is_variety_of(code: str, wanted: str) -> bool:
    """en-US is a variety of en and of en_us, but not of en-GB."""
    return f"{code}-".lower().replace("_", "-").startswith(f"{wanted}-".lower().replace("_", "-"))
