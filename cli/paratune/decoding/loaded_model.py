"""A model that stays in memory, for programs that translate strings and want no output folder."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import TypeVar

from paratune.corpus.nbest.candidates import Entry
from paratune.corpus.texts import Text
from paratune.decoding.decode import (
    MissingTranslations,
    as_candidate,
    checked_flaws,
    translate_lines,
)
from paratune.decoding.documents import Filling
from paratune.engines.flaws import MISSING, FlawTally, is_missing
from paratune.engines.loading import open_translator
from paratune.engines.models import Model
from paratune.engines.protocols import Hypothesis, Runtime, Search, Translator
from paratune.engines.wrappers.checks import OutputChecks
from paratune.errors import InputError
from paratune.text.languages import Languages

T = TypeVar("T")


class LoadedModel:
    def __init__(
        self,
        models: Sequence[Model],
        runtime: Runtime | None = None,
        languages: Languages | None = None,
    ) -> None:
        """Opens the model at once. Several models form an ensemble."""
        self._models, self._runtime, self._languages = models, runtime or Runtime(), languages
        self._translators: dict[bool, Translator] = {}
        self._translator(Search())

    def translate(self, lines: Iterable[str], search: Search | None = None) -> list[str]:
        """Returns the best translation of each line."""
        found = self.hypotheses(lines, search)
        return self._complete([each[0].text for each in found], _count_missing(found))

    def entries(self, lines: Sequence[str], search: Search) -> list[Entry]:
        """Returns each line's n-best list, as `decode --nbest` would write it."""
        found = self.hypotheses(lines, search)
        lists = (list(map(as_candidate, each)) for each in found)
        return self._complete(list(map(Entry, lines, lists)), _count_missing(found))

    def document(self, file: Text, search: Search) -> bytes:
        """Returns a localisation file with its gaps filled, as `decode` would write it."""
        filling = Filling(file, self._languages or self._models[0].known_languages())
        search = replace(search, protect=True, nbest=1)
        sources = enumerate(gap.text for gap in filling.gaps)
        best = (each[0] for each in translate_lines(self._translator(search), sources, search))
        counts = filling.fill(best, FlawTally(self._models[0]), self._runtime)
        return self._complete(filling.document.written(), counts.get(MISSING, 0))

    def hypotheses(
        self, lines: Iterable[str], search: Search | None = None
    ) -> list[list[Hypothesis]]:
        """Returns each line's candidates with their flaws, and logs a warning about those."""
        if isinstance(lines, str):
            raise InputError("Give a list of lines to translate, not a single string.")
        sources, search = list(lines), search or Search()
        found = list(translate_lines(self._translator(search), enumerate(sources), search))
        tally = FlawTally(self._models[0])
        checks = OutputChecks.of(self._languages or self._models[0].known_languages())
        for number, (source, each) in enumerate(zip(sources, found, strict=True), 1):
            tally.add(number, checked_flaws(checks, source, each[0]))
        tally.report()
        return found

    def _complete(self, result: T, missing: int) -> T:
        if not missing or self._runtime.allows_gaps:
            return result
        error = MissingTranslations(
            f"{missing:,} line(s) got no usable reply. This error's `result` has the others, and "
            "load_model(..., allow_gaps=True) would return that."
        )
        error.result = result
        raise error

    def _translator(self, search: Search) -> Translator:
        """Sampling may run on another engine than beam search, so each has its own translator."""
        for model in self._models:
            model.check_options(search, self._runtime)
        if search.sampling not in self._translators:
            self._translators[search.sampling] = open_translator(
                self._models, self._runtime, self._languages, search.sampling
            )
        return self._translators[search.sampling]


def _count_missing(found: list[list[Hypothesis]]) -> int:
    return sum(is_missing(each[0].flaws) for each in found)
