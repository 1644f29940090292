"""`human export`: a blind study of systems' translations, and the key that undoes the blinding."""

import random
import re
import unicodedata
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, ClassVar, Literal

from paratune.corpus.references import System, unbundled
from paratune.corpus.segments import WHOLE_SET, select_subset
from paratune.corpus.tables.sheets import write_sheet
from paratune.corpus.texts import Text
from paratune.errors import InputError
from paratune.human.handouts import shares
from paratune.human.key import KEY, Item, Study
from paratune.human.protocol import (
    ASPECTS,
    EMPTY_CELL,
    ITEM,
    JUDGEMENTS,
    RATER,
    SAVED,
    SOURCE,
    Aspect,
    Protocol,
)
from paratune.storage.output import Out, produce
from paratune.storage.result import Result
from paratune.storage.task import Task, digest
from paratune.storage.workspace import Workspace

if TYPE_CHECKING:
    from paratune.evaluation.report.direction import Writing

RaterFormat = Literal["html", "xlsx", "csv"]
Translations = dict[int, dict[str, str]]  # By line, and then by system.
_INVISIBLE = re.compile("[\xad\u2060\ufeff]")
_SPACES = re.compile(r"(?:[^\S\u3000]|[\x00-\x1f\x7f-\x9f])+")  # Chinese's wide space shows.


@dataclass(frozen=True)
class StudyTask(Task):
    command: ClassVar[str] = "human export"
    kind: ClassVar[str] = "study"
    editable: ClassVar[bool] = True
    revision: ClassVar[int] = 3

    systems: tuple[System, ...]
    source: Text
    subset: str = WHOLE_SET
    items: int = 1000
    raters: int = 1  # So many people share each judgement.
    format: RaterFormat = "html"
    seed: int = 1
    protocol: Protocol = "pairwise"
    overlap: int = 1  # So many of the raters get each item.
    source_language: str | None = None
    target_language: str | None = None

    def __post_init__(self) -> None:
        if self.protocol == "pairwise" and len(self.systems) != 2:
            raise InputError(
                f"People compare two systems, and {len(self.systems)} are given. "
                "For any other number, add --protocol esa."
            )
        if self.protocol == "esa" and self.format != "html":
            raise InputError("Errors can be marked only on a page. Leave out --format.")
        if self.overlap > self.raters:
            raise InputError(f"--overlap {self.overlap} needs --raters {self.overlap} or more.")


def export_study(task: StudyTask, out: Out) -> Result:
    """Writes each rater's page or sheet, and the key, into the folder `out`."""

    def work(workspace: Workspace) -> None:
        from paratune.evaluation.alignment import require_aligned
        from paratune.evaluation.compared import target_language
        from paratune.evaluation.report.direction import Writing

        segments = task.source.load("source", task.source_language)
        origins, generator = [segment.origin for segment in segments], random.Random(task.seed)
        systems = [system.for_target(task.target_language) for system in task.systems]
        systems = unbundled(systems) if task.protocol == "esa" else systems
        outputs = {system.name: system.align(origins, task.source) for system in systems}
        require_aligned(outputs, sources=[segment.text for segment in segments])
        usable = [n for n in select_subset(origins, task.subset) if _as_shown(segments[n].text)]
        sample = generator.sample(usable, min(task.items, len(usable)))
        sources = {n + 1: _as_shown(segments[n].text) for n in sample}
        translations = {n + 1: {s: _as_shown(outputs[s][n]) for s in outputs} for n in sample}
        study = _blinded(list(outputs), sources, translations, task.protocol, generator)
        study.lengths = dict.fromkeys(outputs, len(segments))
        study.texts = {s: {str(n + 1): lines[n] for n in sample} for s, lines in outputs.items()}
        study.documents = {str(n + 1): name for n in sample if (name := origins[n].document)}
        source = task.source_language or task.source.recorded_language("source")
        target = target_language(task.target_language, [each.text for each in systems], task.source)
        shown = (text for texts in study.shown.values() for text in texts)
        writings = Writing.of(sources.values(), source), Writing.of(shown, target)
        files = _RaterFiles(workspace.files, study, sources, *writings)
        for aspect in ASPECTS[task.protocol]:
            by_segment = _labels_by_segment(study, aspect)
            for name, share in shares(aspect, by_segment, task.raters, task.overlap).items():
                labels = [label for own in share for label in own]
                if task.format == "html":
                    files.write_page(name, aspect, labels)
                else:
                    files.write_sheet(name, task.format, aspect, labels)
        (workspace.files / KEY).write_text(study.to_json() + "\n")
        workspace.counts.update(
            items=len(study.items) // len(ASPECTS[task.protocol]),
            identical=sum(len({*each.values()}) == 1 < len(each) for each in translations.values()),
            raters=len(ASPECTS[task.protocol]) * task.raters,
        )

    return produce(task, out, work)


def _as_shown(text: str) -> str:
    """Removes what a rater cannot see, since in a file's source it could give a system away."""
    spaced = _SPACES.sub(" ", unicodedata.normalize("NFC", _INVISIBLE.sub("", text)))
    return spaced.strip(" \u3000\u200b")


def _blinded(
    systems: list[str],
    sources: dict[int, str],
    translations: Translations,
    protocol: Protocol,
    generator: random.Random,
) -> Study:
    draw = _single_items if protocol == "esa" else _paired_items
    drawn = [draw(aspect, translations, generator) for aspect in ASPECTS[protocol]]
    # The id covers who stands on which side, so no other study's key knows these labels.
    study = Study(systems, {}, digest([systems, drawn, sources, translations])[:8])
    for items in drawn:
        for number, item in enumerate(items, 1):
            label = f"{item.aspect[0]}{study.id}-{number}"
            visible = item.sides[:1] if protocol == "esa" else item.sides
            study.items[label] = item
            study.shown[label] = [translations[item.line][system] for system in visible]
    return study


def _paired_items(
    aspect: Aspect, translations: Translations, generator: random.Random
) -> list[Item]:
    """Each system is A for half of the items, since raters favour a side."""
    count = len(translations)
    steps = generator.sample([(-1) ** n for n in range(count)], count)
    return [
        Item(aspect, line, list(by_system)[::step])
        for (line, by_system), step in zip(translations.items(), steps, strict=True)
    ]


def _single_items(
    aspect: Aspect, translations: Translations, generator: random.Random
) -> list[Item]:
    """A text that several systems wrote is rated once, and all of them get its score."""
    items = []
    for line, by_system in translations.items():
        authors: dict[str, list[str]] = {}
        for system, text in by_system.items():
            authors.setdefault(text, []).append(system)
        shuffled = generator.sample(list(authors.values()), len(authors))
        items += [Item(aspect, line, systems) for systems in shuffled]
    return items


def _labels_by_segment(study: Study, aspect: Aspect) -> list[list[str]]:
    """One rater gets all the translations of a segment, so a strict one is strict with all."""
    labels: dict[int, list[str]] = {}
    for label, item in study.items.items():
        if item.aspect == aspect:
            labels.setdefault(item.line, []).append(label)
    return list(labels.values())


@dataclass
class _RaterFiles:
    """Writes the page or sheet that one rater gets."""

    folder: Path
    study: Study
    sources: dict[int, str]
    source_writing: "Writing"
    target_writing: "Writing"

    def write_page(self, share: str, aspect: Aspect, labels: list[str]) -> None:
        from paratune.evaluation.report.page import render_page

        judgement, name = JUDGEMENTS[aspect], f"{share}-{self.study.id}"
        columns = (ITEM, *judgement.answers, RATER)
        task = {
            "name": name,
            "study": self.study.id,
            "header": [*(column.name for column in columns), SAVED],
            "items": [self._page_item(label, aspect) for label in labels],
        }
        page = render_page(
            "esa.html" if aspect == "esa" else "pairwise.html",
            "paratune.human",
            task=task,
            aspect=aspect,
            judgement=judgement,
            source_lang=self.source_writing.lang,
            target_lang=self.target_writing.lang,
        )
        (self.folder / f"{name}.html").write_text(page, encoding="utf-8")

    def _page_item(self, label: str, aspect: Aspect) -> dict[str, object]:
        translations = self.study.shown[label]
        item: dict[str, object] = {"label": label, "translations": translations}
        item["direction"] = self.target_writing.direction(*translations)
        for source in self._source(label, aspect):
            item |= {"source": source, "sourceDirection": self.source_writing.direction(source)}
        return item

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

    def _source(self, label: str, aspect: Aspect) -> list[str]:
        """Returns no source for fluency, whose raters must not see it even in the page's code."""
        is_shown = SOURCE in JUDGEMENTS[aspect].shown
        return [self.sources[self.study.items[label].line]] * is_shown
