"""Chooses the glossary and memory that a tuned system carries, and puts them into its folder."""

import shutil
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from paratune.corpus.lines import format_of, is_compressed
from paratune.engines.guidance import Assets
from paratune.errors import InputError
from paratune.reranking.provenance import (
    glossary_paths,
    memory_paths,
    recorded_glossary,
    recorded_memory,
)
from paratune.storage.locate import locate
from paratune.storage.workspace import Step
from paratune.text.languages import Languages


@dataclass(frozen=True)
class Carried:
    """By default a system carries what its candidates were made with, which its picks need."""

    given: Assets = field(default_factory=Assets)
    no_glossary: bool = False
    no_memory: bool = False

    def __post_init__(self) -> None:
        if (self.given.glossary and self.no_glossary) or (self.given.memory and self.no_memory):
            option = "memory" if self.given.memory and self.no_memory else "glossary"
            raise InputError(f"--{option} contradicts --no-{option}. Leave out one of them.")

    def assets(self, decoded: Sequence[Step], steps: Sequence[Step]) -> Assets:
        """Besides each `decode`, any of the list's `steps` may have had a glossary."""
        glossary, memory = self.given.glossary, self.given.memory
        try:
            if not (glossary or self.no_glossary):
                glossary = recorded_glossary([*decoded, *filter(glossary_paths, steps)])
            if not (memory or self.no_memory):
                memory = recorded_memory(decoded)
        except InputError as error:
            raise InputError(f"{error} --no-glossary or --no-memory leaves it out.") from error
        return Assets(glossary, memory)


def are_as_tuned(assets: Assets, decoded: Sequence[Step]) -> bool:
    """Tells whether the system can be expected to repeat the picks of tuning."""
    now = [each.fingerprint() for each in filter(None, (assets.glossary, *assets.memory))]
    return all(
        now == [step["inputs"][path] for path in (*glossary_paths(step), *memory_paths(step))]
        for step in decoded
    )


def pack(assets: Assets, languages: Languages | None, folder: Path) -> dict[str, object]:
    """Returns the fields of system.json that name the copies. Reading the files checks them."""
    fields: dict[str, object] = {}
    if memory := assets.open(languages).memory:
        memory.save(folder)  # It holds only the approved units of this direction.
        fields["has_memory"] = True
    if glossary := assets.glossary:
        file = locate(glossary.path)
        name = f"glossary{format_of(file.name)}{Path(file.name).suffix * is_compressed(file.name)}"
        with file.open() as source, (folder / name).open("wb") as copy:
            shutil.copyfileobj(source, copy)
        fields |= {"glossary": name, "glossary_reading": glossary.reading}
    return fields
