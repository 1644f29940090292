"""The kinds of filter. Each gives a reason and a score for every pair that it drops."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple, Self

from paratune.corpus.pairs import Pair
from paratune.engines.protocols import Runtime
from paratune.storage.task import Input
from paratune.storage.workspace import EngineUse, Workspace
from paratune.text.languages import Languages

if TYPE_CHECKING:
    from numpy.typing import NDArray


class Verdict(NamedTuple):
    reason: str | None = None  # Why the pair is dropped. None keeps it.
    score: float | None = None  # The figure behind the decision.


KEEP = Verdict()


Note = list[float]  # What a filter must remember of a pair until it has seen the whole corpus.


@dataclass(frozen=True)
class FilterContext:
    languages: Languages  # The languages of the pairs.
    runtime: Runtime
    workspace: Workspace
    translated_side: int = 1  # In a back-translated corpus the source, side 0, is the translation.


class Filter(ABC):
    """Creating a filter opens nothing. Once opened, it is pickled for the worker processes."""

    # How help spells what follows the name in `--filter NAME=ARGUMENT`, such as "=MIN,MAX".
    usage: ClassVar[str] = ""
    # Set this if the filter uses all cores itself, as a model does. No workers are then started.
    runs_in_main_process: ClassVar[bool] = False
    use: EngineUse | None = None  # The engine that runs the filter's model, once it is open.

    @classmethod
    def from_argument(cls, argument: str) -> Self:
        """Makes the filter that the user asked for. Raises ValueError for a bad argument."""
        return cls()

    def inputs(self) -> list[Input]:
        """Returns the files that the verdicts depend on, without opening them."""
        return []

    def open(self, context: FilterContext) -> None:  # noqa: B027
        """Loads whatever `judge` needs."""

    @abstractmethod
    def judge(self, pairs: Sequence[Pair]) -> Sequence[Verdict | Note]:
        """Returns a verdict for each pair, which must not depend on the other pairs.

        Only a `CorpusFilter` may return a note in place of a verdict.
        """


class Drops(NamedTuple):
    rows: "NDArray[Any]"  # The numbers of the notes whose pairs are dropped.
    scores: "NDArray[Any] | None" = None  # One for each of those rows.


class CorpusFilter(Filter):
    """A filter that can decide on some pairs only when it has seen the whole corpus.

    For these pairs `judge` returns notes, all of one length. The notes of all shards are merged,
    so the result does not depend on how the work was split.
    """

    reason: str  # Why the pairs that `decide` picks are dropped.
    typecode: ClassVar[str] = "f"  # How the notes are stored, as in the module `array`.

    @abstractmethod
    def decide(self, notes: "NDArray[Any]", total: int, languages: Languages) -> Drops:
        """Picks the pairs to drop. It may be called on a filter that was never opened.

        `total` pairs are still left, and `notes` has a row for each of them that has a note.
        The filter may change that array.
        """
