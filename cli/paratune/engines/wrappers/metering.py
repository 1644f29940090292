"""Counts the characters that a model is given and that it writes."""

from collections.abc import Sequence

from paratune.engines.protocols import Hypothesis, Search, Translator
from paratune.storage import usage


class MeteredTranslator:
    """It is the innermost wrapper, so a second try counts and a match from the memory does not."""

    def __init__(self, translator: Translator, model: str) -> None:
        self.use, self._translator, self._model = translator.use, translator, model

    def translate(
        self, numbered: Sequence[tuple[int, str]], search: Search
    ) -> list[list[Hypothesis]]:
        found = self._translator.translate(numbered, search)
        usage.record(
            self._model,
            source_characters=sum(len(line) for _, line in numbered),
            output_characters=sum(len(each.text) for candidates in found for each in candidates),
        )
        return found
