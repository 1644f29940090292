"""Writes the page or sheet that one rater gets."""

from pathlib import Path
from typing import Literal

from paratune.corpus.tables.sheets import write_sheet
from paratune.human.key import Study
from paratune.human.protocol import ITEM, JUDGEMENTS, RATER, SAVED, SOURCE, Aspect

RaterFormat = Literal["html", "xlsx", "csv"]
EMPTY_CELL = "[empty translation]"  # A blank cell would look like a fault of the sheet.


class RaterFiles:
    def __init__(
        self,
        folder: Path,
        file_format: RaterFormat,
        study: Study,
        sources: dict[int, str],
        languages: tuple[str | None, str | None],
    ) -> None:
        from paratune.evaluation.report.direction import Writing

        self._folder, self._format = folder, file_format
        self._study, self._sources = study, sources
        self._source_writing = Writing.of(sources.values(), languages[0])
        translations = (text for texts in study.shown.values() for text in texts)
        self._target_writing = Writing.of(translations, languages[1])

    def write(self, name: str, aspect: Aspect, labels: list[str]) -> None:
        write = self._write_page if self._format == "html" else self._write_sheet
        write(name, aspect, labels)

    def _write_page(self, share: str, aspect: Aspect, labels: list[str]) -> None:
        from paratune.evaluation.report.page import render_page

        judgement, name = JUDGEMENTS[aspect], f"{share}-{self._study.id}"
        columns = (ITEM, *judgement.answers, RATER)
        task = {
            "name": name,
            "study": self._study.id,
            "header": [*(column.name for column in columns), SAVED],
            "items": [self._page_item(label, aspect) for label in labels],
        }
        page = render_page(
            "esa.html" if aspect == "esa" else "pairwise.html",
            "paratune.human",
            task=task,
            aspect=aspect,
            judgement=judgement,
            source_lang=self._source_writing.lang,
            target_lang=self._target_writing.lang,
        )
        (self._folder / f"{name}.html").write_text(page, encoding="utf-8")

    def _page_item(self, label: str, aspect: Aspect) -> dict[str, object]:
        translations = self._study.shown[label]
        item: dict[str, object] = {"label": label, "translations": translations}
        item["direction"] = self._target_writing.direction(*translations)
        for source in self._source(label, aspect):
            item |= {"source": source, "sourceDirection": self._source_writing.direction(source)}
        return item

    def _write_sheet(self, name: str, aspect: Aspect, labels: list[str]) -> None:
        judgement = JUDGEMENTS[aspect]
        writings = {SOURCE: self._source_writing}
        shown = [
            column._replace(direction=writings.get(column, self._target_writing).usual)
            for column in judgement.shown
        ]
        # Each sheet is meant for one person, so its name stands for the rater's.
        rows = [
            [
                label,
                *self._source(label, aspect),
                *(text or EMPTY_CELL for text in self._study.shown[label]),
                *[""] * len(judgement.answers),
                name,
            ]
            for label in labels
        ]
        columns = (ITEM, *shown, *judgement.answers, RATER)
        write_sheet(self._folder / f"{name}.{self._format}", judgement.instructions, columns, rows)

    def _source(self, label: str, aspect: Aspect) -> list[str]:
        """Returns no source for fluency, whose raters must not see it even in the page's code."""
        is_shown = SOURCE in JUDGEMENTS[aspect].shown
        return [self._sources[self._study.items[label].line]] * is_shown
