"""Reads people's ratings: the files that came back from a study, or other tools' tables."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from paratune.corpus.tables.sheets import Row, Sheet
from paratune.errors import InputError
from paratune.evaluation.ratings.direction import higher_is_better
from paratune.evaluation.ratings.rounds import Round, merged
from paratune.evaluation.ratings.segment_files import read_segment_table
from paratune.evaluation.ratings.segment_table import (
    ItemMeans,
    ItemScores,
    SegmentTable,
    is_mqm_header,
    read_mqm,
)
from paratune.evaluation.scores import RATINGS
from paratune.human.answers import ErrorSpan, Rater, aspect_of, read_raters
from paratune.human.attention import careless_warnings
from paratune.human.key import Key, Study
from paratune.human.protocol import JUDGEMENTS, RATER, Aspect

Files = list[tuple[Sheet, list[Row]]]


class Rating(NamedTuple):
    """What one rater gave one system's translation of a segment."""

    aspect: Aspect
    system: str
    line: int
    rater: str
    score: float
    translation: str  # This is the text as the rater saw it, where the study recorded it.
    errors: tuple[ErrorSpan, ...]


@dataclass
class Ratings:
    """An item that several people rated has the mean of their ratings."""

    systems: list[str]
    measures: dict[str, ItemScores]  # The keys are quality and fluency, or esa, mqm or ratings.
    by_segment: SegmentTable  # This holds the first of the measures.
    unrated: dict[str, int] = field(default_factory=dict)
    study: Study | None = None
    raters: list[Rater] = field(default_factory=list)
    single: list[Rating] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)


def read_ratings(sheets: Sequence[Sheet], key: Key | None, language: str | None = None) -> Ratings:
    """Reads the files as one set of ratings.

    Args:
        sheets: What the raters of a study sent back, or MQM files, or tables of scores.
        key: The study's key. Only its own sheets need it.
        language: It picks the rows of an export that has several target languages.
    """
    found = [
        (s, s.rows(lambda names: is_mqm_header(names) or bool(aspect_of(names)))) for s in sheets
    ]
    files = [(sheet, rows) for sheet, rows in found if rows is not None]
    from_study = {bool(aspect_of(rows[0].cells)) for _, rows in files if rows}
    if len(from_study) > 1:
        raise InputError("Give either a study's sheets or MQM files, not both.")
    if not files:
        ratings = _tables(sheets, key, language)
    elif other := next((sheet for sheet, rows in found if rows is None), None):
        raise InputError(
            f"{other} has neither the header of a file from `human export` (item, and then better, "
            "or score A and score B, or score and errors) nor that of an MQM file. To merge "
            "different kinds of ratings, give each to `paratune score` as --ratings."
        )
    else:
        ratings = _study(files, key) if any(from_study) else _mqm(files)
    if not ratings.measures:
        raise InputError("Nothing is rated. Give the files that came back from the raters.")
    return ratings


def _study(files: Files, key: Key | None) -> Ratings:
    if key is None:
        raise InputError("These sheets are blind. Add --key, the output of `human export`.")
    # Two raters may well send the same answers, so only the same path is a copy.
    _refuse_copies([(str(sheet), sheet) for sheet, _ in files])
    study = key.study()
    raters = read_raters(files, study, str(key))
    single, given = list(_single_ratings(study, raters)), defaultdict[str, ItemMeans](ItemMeans)
    for rating in single:
        given[rating.aspect].add(rating.system, str(rating.line), rating.score, rating.rater)
    measures: dict[str, ItemScores] = {
        aspect: given[aspect].means() for aspect in reversed(JUDGEMENTS) if aspect in given
    }
    given[next(iter(measures), "")].fill(by_segment := _described(SegmentTable({}), study))
    unrated: dict[str, int] = dict.fromkeys((item.aspect for item in study.items.values()), 0)
    for label, item in study.items.items():
        unrated[item.aspect] += not (item.spoils or any(label in each.answers for each in raters))
    warnings = [*_warnings(files, study, raters), *careless_warnings(study, raters)]
    return Ratings(study.systems, measures, by_segment, unrated, study, raters, single, warnings)


def _described(table: SegmentTable, study: Study) -> SegmentTable:
    documents, domains = study.documents or table.documents, study.domains or table.domains
    return replace(
        table, lengths=study.lengths, texts=study.texts, documents=documents, domains=domains
    )


def _single_ratings(study: Study, raters: list[Rater]) -> Iterator[Rating]:
    for rater in raters:
        for label, answer in rater.answers.items():
            aspect, line, systems, _ = study.items[label]
            for position, system in enumerate(systems):
                side = 0 if aspect == "esa" else position
                text = study.shown[label][side] if label in study.shown else ""
                score = answer.scores[side]
                yield Rating(aspect, system, line, rater.name, score, text, answer.errors)


def _warnings(files: Files, study: Study, raters: list[Rater]) -> Iterator[str]:
    used = {file for rater in raters for file in rater.files}
    if blank := [str(sheet) for sheet, _ in files if str(sheet) not in used]:
        yield f"Nothing is rated in {', '.join(blank)}."
    times_rated = Counter(label for rater in raters for label in rater.answers)
    sharing = (rater for rater in raters if any(times_rated[label] > 1 for label in rater.answers))
    if unnamed := [rater.name for rater in sharing if not rater.is_named]:
        yield (
            f"No rater is named in {', '.join(unnamed)}, so each file counts as another person's, "
            "and answers to the same item are averaged. Give only the latest file of each "
            f"person, and write the name in a column called '{RATER.name}'."
        )
    if not study.id:
        yield (
            "This study is from paratune 0.1.0, which gave the same item labels to a study of the "
            "same systems in the other order. If you exported both, check that this is their key."
        )


def _mqm(files: Files) -> Ratings:
    _refuse_copies([(sheet.fingerprint(), sheet) for sheet, _ in files])
    table = read_mqm(row for _, rows in files for row in rows)
    return Ratings(list(table.scores), {"mqm": table.scores} if table.scores else {}, table)


def _tables(sheets: Sequence[Sheet], key: Key | None, language: str | None) -> Ratings:
    """Merges tables of system, line and score, such as Appraise's export."""
    rounds = [_as_round(sheet, language) for sheet in sheets]
    table = replace(merged(rounds, 0), lengths={})
    for each in rounds:
        table.documents |= each.table.documents
        table.domains |= each.table.domains
    found = Ratings(list(table.scores), {RATINGS: table.scores} if table.scores else {}, table)
    if key is None:
        counts = [len(scores) for scores in table.scores.values()]
        if len(counts) == 2 or len(set(counts)) > 1:  # A campaign leaves ratings of this shape.
            found.warnings.append(
                "If a campaign chose these segments, the means are too low. Then add --key, the "
                "folder of its first round."
            )
        return found
    study = key.study()
    for name, scores in table.scores.items():
        if not scores.keys() <= study.texts.get(name, {}).keys():
            raise InputError(f"{key} lacks rated lines of {name}. Is it another study's?")
    return replace(found, by_segment=_described(table, study), study=study)


def _as_round(sheet: Sheet, language: str | None) -> Round:
    table = read_segment_table(sheet, language)
    with suppress(InputError):  # `score` has the options that settle a doubt about the direction.
        if higher_is_better([RATINGS, table.measure], table.values(), table.higher_is_better):
            places = {(name, n): (name, n) for name, own in table.scores.items() for n in own}
            return Round(str(sheet), table, places, [], [])
    raise InputError(f"Lower may be better in {sheet}. Give it to `paratune score` as --ratings.")


def _refuse_copies(identities: list[tuple[str, Sheet]]) -> None:
    seen: dict[str, Sheet] = {}
    for identity, sheet in identities:
        if identity in seen:
            raise InputError(
                f"{sheet} is a copy of {seen[identity]}, and would count twice. Give one."
            )
        seen[identity] = sheet
