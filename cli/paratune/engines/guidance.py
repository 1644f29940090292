"""What guides a translation besides its source: the glossary, the memory and the context."""

from dataclasses import dataclass, field
from typing import Any

from paratune.corpus.context import Context
from paratune.corpus.memory.memory import Memory, MemoryCorpus
from paratune.corpus.texts import Text
from paratune.errors import InputError
from paratune.text.languages import Languages


@dataclass(frozen=True)
class Guidance:
    """It is shared by a translator and all its wrappers."""

    glossary: Any = None
    memory: Memory | None = None
    # By line number. Whoever calls `translate` puts the contexts of that call's lines here.
    contexts: dict[int, Context] = field(default_factory=dict)

    def context(self, number: int) -> Context:
        return self.contexts.get(number, Context())


@dataclass(frozen=True)
class Assets:
    """A team's glossary and memory, as a task names them. Making one opens no file."""

    glossary: Text | None = None
    memory: tuple[MemoryCorpus, ...] = ()  # Later ones are newer.

    def over(self, carried: "Assets") -> "Assets":
        """The user's glossary replaces a tuned system's own, and their memory adds to its own."""
        return Assets(self.glossary or carried.glossary, carried.memory + self.memory)

    def open(self, languages: Languages | None) -> Guidance:
        if self == Assets():
            return Guidance()
        if languages is None:
            raise InputError(
                "A glossary or memory is read by language. Give --src-lang and --tgt-lang."
            )
        return Guidance(None, Memory(self.memory, languages) if self.memory else None)
