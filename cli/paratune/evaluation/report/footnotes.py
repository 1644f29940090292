"""Numbers the warnings, and finds the ones that belong beside a name, a heading or a score."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from paratune.evaluation.scores import Column
from paratune.warning import ScoreWarning


class Footnote(NamedTuple):
    number: int
    message: str


class Footnotes:
    def __init__(self, cautions: Sequence[ScoreWarning], first_number: int = 1) -> None:
        messages = dict.fromkeys(caution.message for caution in cautions)
        self._cautions = cautions
        self._notes = {text: Footnote(n, text) for n, text in enumerate(messages, first_number)}

    def __len__(self) -> int:
        return len(self._notes)

    def on_system(self, system: str) -> list[Footnote]:
        return self._of(c for c in self._cautions if c.system == system and not _has_column(c))

    def on_column(self, column: Column) -> list[Footnote]:
        return self.on_cell(None, column)

    def on_cell(self, system: str | None, column: Column) -> list[Footnote]:
        own = (c for c in self._cautions if c.system == system and _has_column(c))
        return self._of(caution for caution in own if _covers(caution, column))

    def on_score(self, system: str, column: Column) -> list[Footnote]:
        """Serves a score that stands outside a table, where it has no row to mark."""
        return sorted({*self.on_system(system), *self.on_cell(system, column)})

    def on_metric(self, metric: str) -> list[Footnote]:
        return self._of(caution for caution in self._cautions if caution.metric == metric)

    def on_scores(self, scores: Iterable[tuple[str, Column]]) -> list[Footnote]:
        """Returns all that concern any of the scores, be it by row, by column or by cell."""
        wanted = list(scores)
        return self._of(
            caution
            for caution in self._cautions
            if any(caution.system in (None, name) and _covers(caution, on) for name, on in wanted)
        )

    def _of(self, cautions: Iterable[ScoreWarning]) -> list[Footnote]:
        return sorted({self._notes[caution.message] for caution in cautions})


def _has_column(caution: ScoreWarning) -> bool:
    return (caution.reference, caution.subset, caution.metric) != (None, None, None)


def _covers(caution: ScoreWarning, column: Column) -> bool:
    wanted = caution.reference, caution.subset, caution.metric
    return all(part in (None, own) for part, own in zip(wanted, column, strict=True))
