"""`human export`: a blind study of systems' translations, and the key that undoes the blinding."""

import csv
import json
import random
import re
import unicodedata
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import ClassVar, Literal

from paratune.corpus.references import System, unbundled
from paratune.corpus.segments import CANARY, WHOLE_SET, Segment, select_subset
from paratune.corpus.tables.sheets import inert
from paratune.corpus.texts import Text
from paratune.errors import InputError
from paratune.evaluation.compared import Compared, in_documents, target_language
from paratune.evaluation.ratings.segment_scores import SegmentScores
from paratune.evaluation.scores import Resampling
from paratune.human.attention import spoilt
from paratune.human.handouts import shares
from paratune.human.key import KEY, Item, Study
from paratune.human.protocol import ASPECTS, Aspect, Protocol
from paratune.storage.output import Out, produce
from paratune.storage.result import Result
from paratune.storage.task import Task, digest
from paratune.storage.workspace import Workspace

ITEMS, CAMPAIGN = "items.csv", "campaign.json"
RaterFormat = Literal["html", "xlsx", "csv"]
Translations = dict[int, dict[str, str]]  # By line, and then by system.
Drawn = list[tuple[Item, list[str]]]  # Each item comes with the translations that it shows.
_INVISIBLE = re.compile("[\xad\u2060\ufeff]")
_SPACES = re.compile(r"(?:[^\S\u3000]|[\x00-\x1f\x7f-\x9f])+")  # Chinese's wide space shows.


@dataclass(frozen=True)
class StudyTask(Task):
    command: ClassVar[str] = "human export"
    kind: ClassVar[str] = "study"
    editable: ClassVar[bool] = True
    revision: ClassVar[int] = 4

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
    documents: Text | None = None  # It names each line's document and domain.
    budget: int | None = None  # The judgements of all rounds. With it, this is one round.
    ratings: SegmentScores | None = None  # Those of the rounds so far.
    higher_is_better: bool | None = None  # The user may say this of the ratings.
    attention_checks: int = 0  # So many for each rater.

    def __post_init__(self) -> None:
        if self.protocol != "esa" and (self.budget or self.attention_checks):
            raise InputError("--budget and --attention-checks need --protocol esa.")
        if self.ratings and not self.budget:
            raise InputError("--ratings are the rounds of a campaign. Add its --budget.")
        if self.budget and self.items != StudyTask.items:
            raise InputError("Give either --budget, which chooses the segments, or --items.")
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
        compared, generator = _read(task), random.Random(task.seed)
        shown = {system: list(map(_as_shown, lines)) for system, lines in compared.outputs.items()}
        usable = [
            n
            for n in select_subset(compared.origins, task.subset)
            if _as_shown((compared.sources or [])[n]) and compared.origins[n].domain != CANARY
        ]
        if not usable:
            raise InputError(f"{task.source} has no text to rate.")
        if task.budget:
            asked = _next_round(task, compared, shown, usable, workspace.files)
            sample = generator.sample(list(asked), len(asked))
        else:
            sample = generator.sample(usable, min(task.items, len(usable)))
            asked = {n: list(shown) for n in sample}
        translations = {n + 1: {system: shown[system][n] for system in asked[n]} for n in sample}
        if task.protocol == "esa":
            _write_items(workspace.files / ITEMS, translations, task.overlap)
        if translations:
            study = _hand_out(task, workspace, compared, translations, generator)
            # The unrated segments show how a campaign's differ from the whole set.
            _record(study, compared, usable if task.budget else sample)
            (workspace.files / KEY).write_text(study.to_json() + "\n")

    return produce(task, out, work)


def _hand_out(
    task: StudyTask,
    workspace: Workspace,
    compared: Compared,
    translations: Translations,
    generator: random.Random,
) -> Study:
    """Blinds the translations, and divides them among the raters."""
    texts = zip(compared.sources or (), compared.origins, strict=True)
    sources = [Segment(_as_shown(text), origin) for text, origin in texts]
    # A small round may not have a segment for everybody.
    raters = min(task.raters, len(translations) * task.overlap) if task.budget else task.raters
    aspects = ASPECTS[task.protocol]
    lines = {each: shares(each, list(translations), raters, task.overlap) for each in aspects}
    draw = _single_items if task.protocol == "esa" else _paired_items
    drawn = [each for aspect in aspects for each in draw(aspect, translations, generator)]
    workspace.counts.update(
        items=len(drawn) // len(aspects),
        identical=sum(len({*each.values()}) == 1 < len(each) for each in translations.values()),
        raters=len(aspects) * raters,
    )
    for share in lines["esa"].values() if task.attention_checks else ():
        _add_checks(drawn, share, task.attention_checks, compared.outputs, generator)
    study = _blinded(list(compared.outputs), sources, drawn)
    _write_rater_files(task, workspace.files, study, compared, sources, lines)
    return study


def _read(task: StudyTask) -> Compared:
    from paratune.evaluation.alignment import require_aligned

    segments = task.source.load("source", task.source_language)
    origins, sources = [each.origin for each in segments], [each.text for each in segments]
    systems = [system.for_target(task.target_language) for system in task.systems]
    systems = unbundled(systems) if task.protocol == "esa" else systems
    outputs = {system.name: system.align(origins, task.source) for system in systems}
    require_aligned(outputs, sources=sources)
    return Compared(
        *(in_documents(origins, task.documents, task.source), sources, outputs, []),
        language=target_language(task.target_language, [s.text for s in systems], task.source),
        source_language=task.source_language or task.source.recorded_language("source"),
    )


def _next_round(
    task: StudyTask,
    compared: Compared,
    shown: Mapping[str, list[str]],
    usable: list[int],
    folder: Path,
) -> dict[int, list[str]]:
    """Records where the campaign stands, and returns the systems to rate on each segment."""
    import numpy as np

    from paratune.evaluation.statistics.selection import Disagreement
    from paratune.human.campaign import Campaign
    from paratune.human.planning import Planner

    if len(shown) < 2:
        raise InputError("--budget chooses among systems, so give two or more.")
    disagreement = Disagreement.of(list(shown.values())).on(usable)
    domains = np.unique([each.domain or "" for each in compared.origins], return_inverse=True)[1]
    planner = Planner(disagreement, domains, task.budget or 0, task.overlap, task.seed)
    resampling = Resampling(by="document" if task.documents else None)
    ratings = task.ratings and task.ratings.for_target(compared.language)
    campaign = Campaign(compared, planner, ratings, task.higher_is_better, resampling, task.subset)
    progress = json.dumps(asdict(campaign.progress()), indent=2, ensure_ascii=False)
    (folder / CAMPAIGN).write_text(progress + "\n", encoding="utf-8")
    names, asked = np.array(list(shown)), campaign.next.asked
    return {n: names[asked[:, n]].tolist() for n in np.flatnonzero(asked.any(0)).tolist()}


def _as_shown(text: str) -> str:
    """Removes what a rater cannot see, since in a file's source it could give a system away."""
    spaced = _SPACES.sub(" ", unicodedata.normalize("NFC", _INVISIBLE.sub("", text)))
    return spaced.strip(" \u3000\u200b")


def _paired_items(aspect: Aspect, translations: Translations, generator: random.Random) -> Drawn:
    """Each system is A for half of the items, since raters favour a side."""
    count = len(translations)
    steps = generator.sample([(-1) ** n for n in range(count)], count)
    return [
        (Item(aspect, line, list(by_system)[::step]), list(by_system.values())[::step])
        for (line, by_system), step in zip(translations.items(), steps, strict=True)
    ]


def _single_items(aspect: Aspect, translations: Translations, generator: random.Random) -> Drawn:
    """A text that several systems wrote is rated once, and all of them get its score."""
    items: Drawn = []
    for line, by_system in translations.items():
        authors: dict[str, list[str]] = {}
        for system, text in by_system.items():
            authors.setdefault(text, []).append(system)
        shuffled = generator.sample(list(authors), len(authors))
        items += [(Item(aspect, line, authors[text]), [text]) for text in shuffled]
    return items


def _add_checks(
    drawn: Drawn,
    share: list[int],
    count: int,
    outputs: Mapping[str, list[str]],
    generator: random.Random,
) -> None:
    """Hides spoilt copies among the items of a rater's lines, until `count` of them have one."""
    checked = {item.line for item, _ in drawn if item.spoils}.intersection(share)
    for line in generator.sample(share, len(share)):
        if len(checked) < count and line not in checked:
            places = [place for place, (item, _) in enumerate(drawn) if item.line == line]
            item, (text,) = drawn[generator.choice(places)]
            others = map(_as_shown, generator.choices(outputs[item.sides[0]], k=10))
            copy = spoilt(text, [other for other in others if other != text], generator)
            if text and all([copy] != drawn[place][1] for place in places):
                place = generator.randint(places[0], places[-1] + 1)
                drawn.insert(place, (Item("esa", line, [], spoils=text), [copy]))
                checked.add(line)


def _blinded(systems: list[str], sources: Sequence[Segment], drawn: Drawn) -> Study:
    # The id covers who stands on which side, so no other study's key knows these labels.
    identity = digest([systems, drawn, [sources[item.line - 1].text for item, _ in drawn]])[:8]
    study, counts = Study(systems, {}, identity), Counter[Aspect]()
    for item, texts in drawn:
        counts[item.aspect] += 1
        label = f"{item.aspect[0]}{identity}-{counts[item.aspect]}"
        study.items[label], study.shown[label] = item, texts
    return study


def _record(study: Study, compared: Compared, numbers: list[int]) -> None:
    outputs, origins = compared.outputs, compared.origins
    study.lengths = dict.fromkeys(outputs, len(origins))
    study.texts = {s: {str(n + 1): lines[n] for n in numbers} for s, lines in outputs.items()}
    study.documents = {str(n + 1): name for n in numbers if (name := origins[n].document)}
    study.domains = {str(n + 1): name for n in numbers if (name := origins[n].domain)}


def _write_rater_files(
    task: StudyTask,
    folder: Path,
    study: Study,
    compared: Compared,
    sources: Sequence[Segment],
    lines: Mapping[Aspect, Mapping[str, list[int]]],
) -> None:
    """One rater gets all the translations of a segment, so a strict one is strict with all."""
    from paratune.evaluation.report.direction import Writing
    from paratune.human.rater_files import RaterFiles

    labels: dict[tuple[Aspect, int], list[str]] = {}
    for label, item in study.items.items():
        labels.setdefault((item.aspect, item.line), []).append(label)
    files = RaterFiles(
        *(folder, study, sources),
        Writing.of((sources[line - 1].text for _, line in labels), compared.source_language),
        Writing.of((text for own in study.shown.values() for text in own), compared.language),
    )
    for aspect, by_rater in lines.items():
        for name, share in by_rater.items():
            own = [label for line in share for label in labels[aspect, line]]
            if task.format == "html":
                files.write_page(name, aspect, own)
            else:
                files.write_sheet(name, task.format, aspect, own)


def _write_items(path: Path, translations: Translations, overlap: int) -> None:
    """Lists every rating that will come back, for tools that collect them otherwise."""
    rows = [(inert(system), line) for line in sorted(translations) for system in translations[line]]
    with path.open("w", encoding="utf-8", newline="") as file:
        repeated = (row for row in rows for _ in range(overlap))
        csv.writer(file, lineterminator="\n").writerows([("system", "line"), *repeated])
