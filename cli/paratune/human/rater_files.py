"""The page or sheet that one rater gets."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from paratune.corpus.segments import Segment
from paratune.corpus.tables.sheets import write_sheet
from paratune.evaluation.report.direction import Writing, codes_to_isolate
from paratune.evaluation.report.page import render_page
from paratune.human.key import Study
from paratune.human.protocol import EMPTY_CELL, ITEM, JUDGEMENTS, RATER, SAVED, SOURCE, Aspect

_CONTEXT = 20  # A rater can scroll through so many segments of the document on each side.


@dataclass
class RaterFiles:
    folder: Path
    study: Study
    sources: Sequence[Segment]  # The whole test set, as raters see it.
    source_writing: Writing
    target_writing: Writing

    def write_page(self, share: str, aspect: Aspect, labels: list[str]) -> None:
        judgement, name = JUDGEMENTS[aspect], f"{share}-{self.study.id}"
        columns = (ITEM, *judgement.answers, RATER)
        lines = dict.fromkeys(self.study.items[label].line for label in labels if aspect == "esa")
        contexts = {line: self._context(line) for line in lines}
        task = {
            "name": name,
            "study": self.study.id,
            "header": [*(column.name for column in columns), SAVED],
            "items": [self._page_item(label, aspect) for label in labels],
            "contexts": contexts,
        }
        texts = [t for n in labels for t in (*self._source(n, aspect), *self.study.shown[n])]
        page = render_page(
            "esa.html" if aspect == "esa" else "pairwise.html",
            "paratune.human",
            task=task,
            aspect=aspect,
            judgement=judgement,
            source_lang=self.source_writing.lang,
            target_lang=self.target_writing.lang,
            codes=codes_to_isolate([*texts, *(t for own in contexts.values() for t in own)]),
        )
        (self.folder / f"{name}.html").write_text(page, encoding="utf-8")

    def write_sheet(self, name: str, form: str, aspect: Aspect, labels: list[str]) -> None:
        judgement = JUDGEMENTS[aspect]
        writings = {SOURCE: self.source_writing}
        shown = [
            column._replace(direction=writings.get(column, self.target_writing).usual)
            for column in judgement.shown
        ]
        # Each sheet is meant for one person, so its name stands for the rater's.
        rows = [
            [
                label,
                *self._source(label, aspect),
                *(text or EMPTY_CELL for text in self.study.shown[label]),
                *[""] * len(judgement.answers),
                name,
            ]
            for label in labels
        ]
        columns = (ITEM, *shown, *judgement.answers, RATER)
        write_sheet(self.folder / f"{name}.{form}", judgement.instructions, columns, rows)

    def _page_item(self, label: str, aspect: Aspect) -> dict[str, object]:
        translations = self.study.shown[label]
        item: dict[str, object] = {"label": label, "translations": translations}
        item["direction"] = self.target_writing.direction(*translations)
        for source in self._source(label, aspect):
            item |= {"source": source, "sourceDirection": self.source_writing.direction(source)}
            item["line"] = self.study.items[label].line
        return item

    def _source(self, label: str, aspect: Aspect) -> list[str]:
        """Returns no source for fluency, whose raters must not see it even in the page's code."""
        is_shown = SOURCE in JUDGEMENTS[aspect].shown
        return [self.sources[self.study.items[label].line - 1].text] * is_shown

    def _context(self, line: int) -> list[str]:
        """Returns the source before and after a line. Translations would give a system away."""
        numbers = self._documents.get(self.sources[line - 1].origin.document, [])
        before, after = [n for n in numbers if n < line - 1], [n for n in numbers if n >= line]
        sides = before[-_CONTEXT:], after[:_CONTEXT]
        return ["\n".join(self.sources[number].text for number in side) for side in sides]

    @cached_property
    def _documents(self) -> dict[str | None, list[int]]:
        found: dict[str | None, list[int]] = {}
        for number, segment in enumerate(self.sources):
            if segment.origin.document and segment.text:
                found.setdefault(segment.origin.document, []).append(number)
        return found
