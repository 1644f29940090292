"""Reads the files that raters send back, and keeps each rater's latest answer to each item."""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import NamedTuple

from paratune.corpus.tables.sheets import Row, Sheet
from paratune.errors import InputError
from paratune.human.handouts import has_more_question_marks, letters
from paratune.human.key import Study, translations_in
from paratune.human.protocol import EMPTY_CELL, ITEM, JUDGEMENTS, RATER, SAVED, SEVERITIES, Aspect

_TIES = ("tie", "=", "equal", "same")
_SPAN = re.compile(rf"(?:(\d{{1,9}})-(\d{{1,9}})|missing) ({'|'.join(SEVERITIES)})")


class ErrorSpan(NamedTuple):
    """The ends count code points, as a Python slice does. Missing content has neither."""

    start: int | None
    end: int | None
    severity: str

    def positions(self, translation: str) -> set[int]:
        """Returns the characters that are marked. Missing content counts as one more at the end."""
        if self.start is None or self.end is None:
            return {len(translation)}
        return set(range(self.start, self.end))

    def text(self, translation: str) -> str | None:
        return None if self.start is None else translation[self.start : self.end]


class Answer(NamedTuple):
    label: str
    scores: tuple[float, ...]  # There is one for each translation that the item shows.
    errors: tuple[ErrorSpan, ...]
    saved: datetime | None
    file: str
    place: str

    def says(self) -> object:
        return self.scores, self.errors


@dataclass
class Rater:
    name: str
    is_named: bool  # A file that names nobody counts as one rater, who is called after it.
    answers: dict[str, Answer] = field(default_factory=dict)  # The latest ones, by label.
    files: list[str] = field(default_factory=list)
    repeated: int = 0  # So many items are answered in several of the files.
    corrected: int = 0  # So many of those got another answer in a later file.

    def saved(self) -> datetime | None:
        return max(filter(None, (answer.saved for answer in self.answers.values())), default=None)


def aspect_of(columns: Iterable[str]) -> Aspect | None:
    """Returns the judgement whose answers a header has columns for."""
    for aspect, judgement in JUDGEMENTS.items():
        if {column.name.lower() for column in (ITEM, *judgement.answers)} <= {*columns}:
            return aspect
    return None


def read_raters(files: Sequence[tuple[Sheet, list[Row]]], study: Study, key: str) -> list[Rater]:
    raters: dict[str, Rater] = {}
    given: dict[tuple[str, str], list[Answer]] = {}
    check = _RowCheck(study, key)
    for sheet, rows in files:
        names = {row.cells.get(RATER.name, "") for row in rows} - {""}
        saved = sheet.saved()
        for row in rows:
            if answer := _answer(row, str(sheet), saved, check):
                name = _rater_in(row, names)
                identity = _identity(name) or f"\0{sheet}"
                rater = raters.setdefault(identity, Rater(name or str(sheet), bool(name)))
                rater.files = list(dict.fromkeys([*rater.files, answer.file]))
                given.setdefault((identity, answer.label), []).append(answer)
    for (identity, label), answers in given.items():
        rater = raters[identity]
        rater.answers[label] = _latest(answers, rater.name)
        rater.repeated += len({answer.file for answer in answers}) > 1
        rater.corrected += len({answer.says() for answer in answers}) > 1
    return list(raters.values())


def _rater_in(row: Row, names: set[str]) -> str:
    """A name that is written once holds for the whole file."""
    if not row.cells.get(RATER.name) and len(names) > 1:
        raise InputError(f"{row.place}: the file has several raters, and this row names none.")
    return row.cells.get(RATER.name) or min(names, default="")


def _identity(name: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", name).lower().split())


def _latest(answers: list[Answer], rater: str) -> Answer:
    latest = max(answers, key=lambda each: each.saved or datetime.min.replace(tzinfo=UTC))
    for other in (each for each in answers if each.says() != latest.says()):
        if other.saved in (None, latest.saved):
            raise InputError(
                f"{latest.place} and {other.place} give different answers of {rater} to one item, "
                "and do not say which is later. Give only the later one. If they are two "
                f"people's, write their names under '{RATER.name}'."
            )
    return latest


class _RowCheck:
    """Makes sure that a row belongs to the study, and to the item that its label names."""

    def __init__(self, study: Study, key: str) -> None:
        self.study, self._key = study, key
        self._texts = {label: self._letters(texts) for label, texts in study.shown.items()}
        self._known = {texts[::step] for texts in self._texts.values() for step in (1, -1)}

    def label(self, row: Row) -> str:
        label = row.cells[ITEM.name].lower()
        if label not in self.study.items or aspect_of(row.cells) != self.study.items[label].aspect:
            own = f", and its study is {self.study.id}" * bool(self.study.id)
            raise InputError(
                f"{row.place}: {self._key} has no item {label[:40]!r}{own}. Is it another study's? "
                "Give --key for each round."
            )
        # A text that is no item's was changed by the spreadsheet or the rater, which does no harm.
        texts = self._letters(shown := translations_in(row))
        is_other = any(texts) and texts in self._known and texts != self._texts.get(label, texts)
        if is_other and not any(map(has_more_question_marks, self.study.shown[label], shown)):
            raise InputError(
                f"{row.place}: {self._key} has other translations as A and B of {label}. "
                "Is the sheet another study's, or were only some of its columns sorted?"
            )
        return label

    @staticmethod
    def _letters(texts: list[str]) -> tuple[str, ...]:
        return tuple(letters(text or EMPTY_CELL) for text in texts)


def _answer(row: Row, file: str, saved: datetime | None, check: _RowCheck) -> Answer | None:
    """Returns None for an item that is unrated, or only half rated."""
    if not (scores := _scores(row)):
        return None
    label = check.label(row)
    errors: tuple[ErrorSpan, ...] = ()
    if check.study.items[label].aspect == "esa":
        errors = _spans(row.cells["errors"], check.study.shown[label][0], row.place)
    return Answer(label, scores, errors, _saved(row, saved), file, row.place)


def _scores(row: Row) -> tuple[float, ...]:
    """In fluency the preferred side gets 1, and any other 0."""
    if (aspect := aspect_of(row.cells)) == "fluency":
        if (answer := row.cells["better"].lower()) not in ("", "a", "b", *_TIES):
            raise InputError(f"{row.place}: {answer[:40]!r} is not A, B or tie.")
        return (float(answer == "a"), float(answer == "b")) if answer else ()
    columns = ["score"] if aspect == "esa" else ["score a", "score b"]
    scores = tuple(score for name in columns if (score := row.number(name)) is not None)
    top = JUDGEMENTS[aspect or "quality"].top_score()
    if not all(0 <= score <= top for score in scores):
        raise InputError(f"{row.place}: a score runs from 0 to {top}.")
    return scores if len(scores) == len(columns) else ()


def _saved(row: Row, file_saved: datetime | None) -> datetime | None:
    """The time that a page wrote comes first, since its file may have been converted later.

    If a spreadsheet has rewritten that time in a local form, it cannot be trusted, and is None.
    """
    try:
        saved = datetime.fromisoformat(row.cells[SAVED]) if SAVED in row.cells else file_saved
    except ValueError:
        return None
    return saved.astimezone(UTC) if saved and saved.tzinfo else None


def _spans(cell: str, translation: str, place: str) -> tuple[ErrorSpan, ...]:
    """Reads the errors as a page writes them: "4-9 minor; missing major"."""
    spans = []
    for part in filter(None, map(str.strip, cell.lower().split(";"))):
        match = _SPAN.fullmatch(part)
        if not match or (match[1] and not int(match[1]) < int(match[2]) <= len(translation)):
            raise InputError(
                f"{place}: {part[:40]!r} marks no part of the translation. "
                "Give the file as the page saved it."
            )
        start, end = (int(match[1]), int(match[2])) if match[1] else (None, None)
        spans.append(ErrorSpan(start, end, match[3]))
    return tuple(spans)
