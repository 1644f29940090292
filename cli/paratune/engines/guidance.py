"""What guides a translation besides its source: the glossary, the memory and the context."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import combinations
from typing import TypeVar

from paratune.corpus.context import Context
from paratune.corpus.glossary.files import GlossaryFile
from paratune.corpus.glossary.terms import Glossary
from paratune.corpus.memory.memory import Memory
from paratune.corpus.memory.units import MemoryCorpus, Unit, normalised
from paratune.corpus.references import Reference
from paratune.corpus.texts import Text
from paratune.errors import InputError, OtherLanguages
from paratune.text.languages import Languages, same_language
from paratune.warning import warn_once

T = TypeVar("T")


@dataclass(frozen=True)
class Guidance:
    """It is shared by a translator and all its wrappers, which pass on only a line's number."""

    glossary: Glossary | None = None
    memory: Memory | None = None
    # It holds the contexts of the lines that are being translated.
    contexts: dict[int, Context] = field(default_factory=dict)

    def context(self, number: int) -> Context:
        return self.contexts.get(number, Context())


@dataclass(frozen=True)
class Assets:
    """A team's glossary and memory, as a task names them. Making one opens no file."""

    glossary: GlossaryFile | None = None
    memory: tuple[MemoryCorpus, ...] = ()  # Later ones are newer.
    references: tuple[Text, ...] = ()  # The memory must not give these answers of a test away.

    def over(self, carried: "Assets") -> "Assets":
        """The user's glossary replaces a tuned system's own, and their memory adds to its own."""
        glossary = self.glossary or carried.glossary
        return replace(self, glossary=glossary, memory=carried.memory + self.memory)

    def without(self, references: Iterable[Reference]) -> "Assets":
        return replace(self, references=tuple(text for each in references for text in each.texts))

    def open(self, languages: Languages | None) -> Guidance:
        return self.open_each([languages])[languages]

    def open_each(self, directions: Sequence[Languages | None]) -> dict[Languages | None, Guidance]:
        """Each file must serve at least one of the directions."""
        if not (self.glossary or self.memory):
            return {each: Guidance() for each in directions}
        if len(known := list(filter(None, directions))) < len(directions):
            raise InputError(
                "A glossary or memory is read by language. Give --src-lang and --tgt-lang."
            )
        glossaries = _served(self.glossary.open, known) if self.glossary else {}
        corpora = [_served(corpus.read, known) for corpus in self.memory]
        terms = {
            each: [term for term in glossary.terms if not term.is_kept]
            for each, glossary in glossaries.items()
        }
        _require_own_languages(self.glossary, terms)
        for corpus, served in zip(self.memory, corpora, strict=True):
            _require_own_languages(corpus.path, served)
        found: dict[Languages | None, Guidance] = {}
        for each in known:
            units = [unit for corpus in corpora for unit in corpus.get(each, ())]
            memory = Memory(self._without_references(units, each), each) if units else None
            found[each] = Guidance(glossaries.get(each), memory)
        return found

    def _without_references(self, units: list[Unit], languages: Languages) -> list[Unit]:
        if not self.references:
            return units
        texts = (text.lines("target", languages.target) for text in self.references)
        answers = {normalised(line) for lines in texts for line in lines}
        kept = [unit for unit in units if normalised(unit.target) not in answers]
        if hidden := len(units) - len(kept):
            warn_once(
                f"{hidden:,} unit(s) of the memory are references of {self.references[0]}. They "
                "would flatter the score, and are not used."
            )
        return kept


def _require_own_languages(file: object, served: Mapping[Languages, Sequence[object]]) -> None:
    """A file that names no language would give its German to a French file too."""
    for (first, own), (second, other) in combinations(served.items(), 2):
        if own and own == other and not same_language(first.target, second.target):
            raise InputError(
                f"{file} does not show whether it is for {first} or {second}. Name its languages "
                "in it, or run the command once for each language."
            )


def _served(read: Callable[[Languages], T], directions: list[Languages]) -> dict[Languages, T]:
    found, refusal = {}, None
    for each in directions:
        try:
            found[each] = read(each)
        except OtherLanguages as error:
            refusal = refusal or error
    if refusal and not found:
        raise refusal
    return found
