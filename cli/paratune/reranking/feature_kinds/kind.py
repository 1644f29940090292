"""What every kind of feature offers: a value for each candidate, and a fingerprint."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar, TypeVar

from paratune import progress
from paratune.corpus.glossary.terms import Glossary
from paratune.corpus.lines import chunks
from paratune.corpus.nbest.candidates import Entry
from paratune.engines.protocols import Runtime
from paratune.storage.task import Input
from paratune.storage.workspace import EngineUse
from paratune.text.languages import Languages, language_name

T = TypeVar("T")
U = TypeVar("U")


@dataclass(frozen=True)
class FeatureContext:
    """What a feature may use besides the candidates."""

    runtime: Runtime = field(default_factory=Runtime)
    languages: Languages | None = None  # The languages of the list, where they are known.
    engines: set[EngineUse] = field(default_factory=set)  # Add each engine that runs a model.
    target_language: str | None = None  # Some lists know only this one of the two.
    lines: Sequence[int] = ()  # In a shard, these are the entries' lines, for use in messages.
    split: bool = True  # A model that was trained on sentences scores a paragraph's one by one.
    # Where features are computed batch after batch, this keeps their models in memory.
    kept: dict[Hashable, Any] | None = None
    glossary: Glossary | None = None  # A judge is told its terms.

    def loaded(self, key: Hashable, load: Callable[[], T]) -> T:
        """Returns what `load` opens. If models are kept, each key is loaded only once."""
        if self.kept is None:
            return load()
        if key not in self.kept:
            self.kept[key] = load()
        found: T = self.kept[key]
        return found

    def sentences(self, text: str, language: str | None) -> list[str]:
        from paratune.text.sentences import split_sentences

        return split_sentences(text, language) if self.split else [text]

    def source(self) -> str | None:
        return self.languages.source if self.languages else None

    def target(self) -> str | None:
        return self.languages.target if self.languages else self.target_language


class FeatureKind(ABC):
    # What help texts call the argument in KIND:ARGUMENT. None means that the kind takes none.
    argument_name: ClassVar[str | None] = None

    def __init__(self, argument: str = "") -> None:
        """Opens no file, so that a pipeline can be planned before its models exist."""
        self.argument = argument

    @abstractmethod
    def values(self, entries: Sequence[Entry], context: FeatureContext) -> Sequence[float]:
        """Returns a number for each candidate of each entry, in order.

        An entry's values must not depend on the other entries, since a list may be split.
        """

    def check(self, context: FeatureContext) -> None:  # noqa: B027
        """May raise InputError. Every feature is checked before the first one is computed."""

    def inputs(self) -> list[Input]:
        """Returns the files that the values depend on, without opening them."""
        return []

    def fingerprint(self) -> str:
        """Identifies all that the values depend on, apart from the candidates and languages."""
        return " ".join(item.fingerprint() for item in self.inputs()) or self.argument

    def language_fingerprint(self, context: FeatureContext) -> str | None:
        """Identifies the languages. Return None if the values do not depend on them."""
        if (pair := context.languages) is None:
            return None
        return f"{language_name(pair.source)} to {language_name(pair.target)}"

    def metric(self) -> str | None:
        """Names the metric whose scores the values are, if there is one."""
        return None


def candidate_texts(entries: Sequence[Entry]) -> list[str]:
    return [candidate.text for entry in entries for candidate in entry.candidates]


def score_groups(
    groups: Iterable[Sequence[T]], score: Callable[[list[T]], Sequence[U]], size: int, by: str
) -> list[list[U]]:
    """Scores the sentences of each candidate, `size` at a time, and reports the progress.

    Each distinct sentence is scored once, since a paragraph's candidates share most of theirs.
    """
    listed, values = list(groups), dict[T, U]()
    distinct = list(dict.fromkeys(item for group in listed for item in group))
    for chunk in chunks(distinct, size):
        values.update(zip(chunk, score(chunk), strict=True))
        progress.report(f"scoring with {by}", len(values), len(distinct))
    return [[values[item] for item in group] for group in listed]
