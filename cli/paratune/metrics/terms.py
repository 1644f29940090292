"""terms:GLOSSARY is the percentage of the source's terms that a translation has right."""

from collections import defaultdict
from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

from paratune.corpus.glossary.files import GlossaryFile
from paratune.corpus.glossary.terms import Glossary, Term
from paratune.corpus.lines import Reading
from paratune.metrics.metric import Metric, MetricSettings, Streams
from paratune.storage.task import Input
from paratune.warning import warn_once

if TYPE_CHECKING:
    from paratune.arrays import Floats


class TermCount(NamedTuple):
    term: str
    wanted: str
    lines: tuple[int, ...]  # The segments whose source has the term. They count from 0.
    missed: tuple[int, ...]  # Those of them that lack its translation, or have a forbidden one.


class Terms(Metric):
    """Its statistics are [terms that are right, all terms]. A term counts once in a segment."""

    title = "Terms"
    takes_model, argument_name, loads_network = True, "GLOSSARY", False
    needs_source, needs_reference, reads_reference = True, False, False

    def __init__(self, settings: MetricSettings) -> None:
        super().__init__(settings)
        self._file = GlossaryFile(settings.model, Reading(settings.encoding))
        self._opened: Glossary | None = None
        self._open(())  # A faulty one is refused before any work.

    @classmethod
    def inputs(cls, model: str) -> list[Input]:
        return [GlossaryFile(model)]

    def statistics(
        self,
        hypotheses: Sequence[str],
        references: Streams,
        segments: Sequence[int] | None = None,
        sources: Sequence[str] | None = None,
    ) -> "Floats":
        import numpy as np

        assert sources is not None
        glossary, rows = self._glossary(sources), np.zeros((len(hypotheses), 2))
        numbers = range(len(hypotheses)) if segments is None else segments
        for row, text, number in zip(rows, hypotheses, numbers, strict=True):
            terms = len(glossary.find(sources[number]))
            row[:] = terms - len(glossary.failures(sources[number], text)), terms
        return rows

    def score(self, totals: "Floats") -> "Floats":
        """Without terms, none is wrong."""
        wrong: Floats = (totals[..., 1] - totals[..., 0]) / totals[..., 1].clip(1e-300)
        return 100 * (1 - wrong)

    def signature(self, references: int) -> str:
        return self.name

    def by_term(self, hypotheses: Sequence[str], sources: Sequence[str]) -> list[TermCount]:
        """Returns each term that occurs, with the most often missed first."""
        glossary = self._glossary(sources)
        lines, missed = defaultdict[Term, list[int]](list), defaultdict[Term, list[int]](list)
        for number, (text, source) in enumerate(zip(hypotheses, sources, strict=True)):
            for term in glossary.find(source):
                lines[term].append(number)
            for failure in glossary.failures(source, text):
                missed[failure.term].append(number)
        counts = (TermCount(t.source, _wanted(t), tuple(lines[t]), tuple(missed[t])) for t in lines)
        return sorted(counts, key=lambda count: (-len(count.missed), count.term))

    def _glossary(self, sources: Sequence[str]) -> Glossary:
        """Where nothing names the source language, the first sources choose among the file's."""
        if self._opened is None:
            self._opened = self._open(sources)
            if not any(map(self._opened.find, sources)):
                warn_once(f"The sources have none of the terms of {self._file}, so all get 100.")
        return self._opened

    def _open(self, sources: Sequence[str]) -> Glossary:
        settings = self.settings
        return self._file.open(None, settings.language, sources, settings.source_language)


def _wanted(term: Term) -> str:
    return ", ".join([*term.allowed, *(f"not {text}" for text in term.forbidden)])
