"""Reads the paraphrases from the sheets that come back. Texts are keyed by their line."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from paratune.corpus.tables.sheets import Row, Sheet
from paratune.errors import InputError
from paratune.human import changed_cells

Texts = Mapping[int, str]
LOST_LETTERS, REPLACED, OTHER_SENTENCE = "lost letters", "replaced", "other sentence"


class Finding(NamedTuple):
    line: int
    kind: str
    detail: str


class Damage(NamedTuple):
    """A paraphrase that came back, but cannot be used."""

    paraphrase: str
    kind: str


@dataclass
class Returned:
    paraphrases: dict[int, str] = field(default_factory=dict)
    damaged: dict[int, Damage] = field(default_factory=dict)
    findings: set[Finding] = field(default_factory=set)  # What a spreadsheet may have changed.


def collect(sheets: Sequence[Sheet], originals: Texts) -> Returned:
    """The rows may be in any order and in any of the sheets."""
    found = Returned()
    for sheet in sheets:
        _add_sheet(found, sheet, originals)
    if not found.paraphrases and not found.damaged:
        raise InputError("No paraphrase is filled in. Give the sheets that came back.")
    found.paraphrases = dict(sorted(found.paraphrases.items()))
    found.damaged = {n: t for n, t in sorted(found.damaged.items()) if n not in found.paraphrases}
    found.findings |= {
        Finding(line, "question mark", "the original has fewer, so it may stand for a lost letter")
        for line, text in found.paraphrases.items()
        if changed_cells.has_extra_question_marks(originals[line], text)
        or changed_cells.has_marks_for_letters(originals[line], text)
    }
    return found


def _add_sheet(found: Returned, sheet: Sheet, originals: Texts) -> None:
    rows = sheet.rows(lambda names: {"line", "sentence", "paraphrase"} <= {*names})
    if rows is None:
        raise InputError(f"{sheet} has no header with line, sentence and paraphrase.")
    filled = [(_line(row, originals), row) for row in rows if row.cells["paraphrase"]]
    strange = [(n, row) for n, row in filled if not _is_line(originals[n], row.cells["sentence"])]
    _refuse_moved(strange, len(filled), originals)
    has_lost = any(
        changed_cells.has_lost_characters(originals[n], row.cells["sentence"]) for n, row in filled
    )
    for line, row in filled:
        original, sentence, text = originals[line], row.cells["sentence"], row.cells["paraphrase"]
        if (line, row) in strange:
            found.damaged[line] = Damage(text, OTHER_SENTENCE)
            continue
        if changed_cells.letters(sentence) != changed_cells.letters(original):
            detail = f"the sheet has the sentence as {sentence}"
            found.findings.add(Finding(line, "changed", detail))
        # A sentence that has no other wording is copied, and its copy is changed in the same way.
        text = original if text == sentence else text
        if text != original and changed_cells.is_error_or_date(text):
            found.damaged[line] = Damage(text, REPLACED)
        elif _has_lost_letters(original, text, sheet, has_lost):
            found.damaged[line] = Damage(text, LOST_LETTERS)
        elif found.paraphrases.setdefault(line, text) != text:
            raise InputError(f"{row.place}: line {line} has two paraphrases. Keep one.")


def _line(row: Row, originals: Texts) -> int:
    line = row.number("line")
    if line is None or line not in originals:
        raise InputError(
            f"{row.place}: the reference has no line {row.cells['line']!r}. Were cells "
            "moved? Give the --ref and --subset that the sheet was exported from."
        )
    return int(line)


def _is_line(original: str, sentence: str) -> bool:
    """Tells whether a row's sentence is its line, allowing for what a spreadsheet changes."""
    return (
        changed_cells.letters(sentence) == changed_cells.letters(original)
        or changed_cells.became_value(original, sentence)
        or changed_cells.fits_code_page(original, sentence)
    )


def _refuse_moved(strange: list[tuple[int, Row]], filled: int, originals: Texts) -> None:
    """A few unknown sentences cost only their rows. Many, or another line's, cost the sheet."""
    known = {changed_cells.letters(text) for text in originals.values()} - {""} if strange else ()
    for line, row in strange:
        if 2 * len(strange) > filled or changed_cells.letters(row.cells["sentence"]) in known:
            raise InputError(
                f"{row.place}: its sentence is not line {line} of the reference. Were cells moved "
                "or edited? Give the --ref and --subset that the sheet was exported from."
            )


def _has_lost_letters(original: str, paraphrase: str, sheet: Sheet, sheet_has_lost: bool) -> bool:
    """Tells whether question marks stand for letters. A workbook itself never loses any."""
    if sheet_has_lost and changed_cells.has_extra_question_marks(original, paraphrase):
        return True
    could_lose = sheet_has_lost or not sheet.is_workbook()
    return could_lose and changed_cells.has_marks_for_letters(original, paraphrase)
