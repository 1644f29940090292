"""Answers from the memory, and gives the model only the lines that have no exact match."""

from collections.abc import Sequence

from paratune.engines.guidance import Guidance
from paratune.engines.protocols import Hypothesis, Search, Translator


class MemoryTranslator:
    def __init__(self, translator: Translator, guidance: Guidance) -> None:
        self.use, self._translator, self._guidance = translator.use, translator, guidance

    def translate(
        self, numbered: Sequence[tuple[int, str]], search: Search
    ) -> list[list[Hypothesis]]:
        matches = [remembered(self._guidance, *line) for line in numbered]
        others = [line for line, match in zip(numbered, matches, strict=True) if not match]
        translated = iter(self._translator.translate(others, search) if others else ())
        return [match or next(translated) for match in matches]


def remembered(guidance: Guidance, number: int, line: str) -> list[Hypothesis]:
    """Returns the line's exact match as its only candidate, or else nothing."""
    text = guidance.memory.exact(line, guidance.context(number)) if guidance.memory else None
    return [] if text is None else [Hypothesis(text, from_memory=True)]
