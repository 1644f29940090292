"""Reads and checks the paraphrases that come back. Texts are keyed by their line."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from paratune.corpus.tables.sheets import Row, Sheet
from paratune.errors import InputError
from paratune.evaluation.alignment import misaligned_runs
from paratune.evaluation.report.table_formats import aligned
from paratune.human.handouts import has_more_question_marks, letters
from paratune.metrics.bleu import length_ratio
from paratune.metrics.table import MetricOptions
from paratune.text.words import count_words

Texts = Mapping[int, str]
LOST_LETTERS, REPLACED, OTHER_SENTENCE = "lost letters", "replaced", "other sentence"
# These are the BLEU and length ratio of Google's 2019 references against the standard German one.
YARDSTICKS = {"a good paraphrase (WMT.p)": (16.4, 1.051), "another translation (AR)": (30.7, 1.0)}
_CLOSE_CHRF, _SHORT_WORDS = 85, 5  # A shorter line often has no other wording.
_LINE_RATIO, _DRIFT = 1.6, 0.1
_STANDS_IN = "the original stands in"
# A formula that failed leaves an error such as #NAME?, and a workbook's date is read in this form.
_ERROR_OR_DATE = re.compile(r"#[A-ZА-Я¿¡/0]+[?!]|#N/A|Err:\d{3}|#{3,}|\d{4}-\d\d-\d\d 00:00:00")
_MARKS_FOR_LETTERS = re.compile(r"\?+\w|(?<!\S)\?\?")
_DAMAGES = {
    LOST_LETTERS: "seem to have ? for letters that were lost in saving. Have the sheet saved as "
    "XLSX, which keeps every letter",
    REPLACED: "were replaced by a date or an error. Have them typed again, after an apostrophe",
    OTHER_SENTENCE: "stand beside a sentence that is not their line of the reference. If they "
    "are right, put that line back under 'sentence'",
}


class Finding(NamedTuple):
    line: int
    kind: str
    detail: str


@dataclass
class Returned:
    paraphrases: dict[int, str] = field(default_factory=dict)
    # These came back but cannot be used. The detail of each is the paraphrase.
    damaged: dict[int, Finding] = field(default_factory=dict)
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
    return found


def _add_sheet(found: Returned, sheet: Sheet, originals: Texts) -> None:
    rows = sheet.rows(lambda names: {"line", "sentence", "paraphrase"} <= {*names})
    if rows is None:
        raise InputError(f"{sheet} has no header with line, sentence and paraphrase.")
    filled = [(_line(row, originals), row) for row in rows if row.cells["paraphrase"]]
    changed = [
        (n, row) for n, row in filled if letters(row.cells["sentence"]) != letters(originals[n])
    ]
    _refuse_moved(changed, len(filled), originals)
    has_lost = any(
        has_more_question_marks(originals[n], row.cells["sentence"]) for n, row in filled
    )
    for line, row in filled:
        original, sentence, text = originals[line], row.cells["sentence"], row.cells["paraphrase"]
        if letters(sentence) != letters(original):
            if not _is_spreadsheets_work(original, sentence):
                found.damaged[line] = Finding(line, OTHER_SENTENCE, text)
                continue
            detail = f"the sheet has the sentence as {sentence}"
            found.findings.add(Finding(line, "changed", detail))
        # A sentence that has no other wording is copied, and its copy is changed in the same way.
        text = original if text == sentence else text
        has_marks = has_more_question_marks(original, text)
        if text != original and _ERROR_OR_DATE.fullmatch(text):
            found.damaged[line] = Finding(line, REPLACED, text)
        elif has_marks and (
            has_lost or (_MARKS_FOR_LETTERS.search(text) and not sheet.is_workbook())
        ):
            found.damaged[line] = Finding(line, LOST_LETTERS, text)
        elif found.paraphrases.setdefault(line, text) != text:
            raise InputError(f"{row.place}: line {line} has two paraphrases. Keep one.")
        elif has_marks:
            found.findings.add(Finding(line, "question mark", "it may stand for a lost letter"))


def _line(row: Row, originals: Texts) -> int:
    line = row.number("line")
    if line is None or line not in originals:
        raise InputError(
            f"{row.place}: the reference has no line {row.cells['line']!r}. Were cells "
            "moved? Give the --ref and --subset that the sheet was exported from."
        )
    return int(line)


def _is_spreadsheets_work(original: str, cell: str) -> bool:
    """A spreadsheet leaves ? for a letter, an error, or a value such as 0.5, 3-Sep or TRUE."""
    is_value = re.fullmatch(r"[\W\d]*([a-zA-Z]{1,3}|[A-Z]{4,6})?[\W\d]*", cell) is not None
    is_error = bool(_ERROR_OR_DATE.fullmatch(cell))
    return is_value or is_error or has_more_question_marks(original, cell)


def _refuse_moved(changed: list[tuple[int, Row]], filled: int, originals: Texts) -> None:
    """A few unknown sentences cost only their rows. Many, or another line's, cost the sheet."""
    known = {letters(text) for text in originals.values()} - {""} if changed else ()
    unknown = [
        (n, row)
        for n, row in changed
        if not _is_spreadsheets_work(originals[n], row.cells["sentence"])
    ]
    for line, row in unknown:
        if 2 * len(unknown) > filled or letters(row.cells["sentence"]) in known:
            raise InputError(
                f"{row.place}: its sentence is not line {line} of the reference. Were cells moved "
                "or edited? Give the --ref and --subset that the sheet was exported from."
            )


def require_whole(returned: Returned, keep_missing: bool) -> None:
    if not returned.damaged or (keep_missing and returned.paraphrases):
        return
    messages = []
    for kind, explanation in _DAMAGES.items():
        if lines := [line for line, damage in returned.damaged.items() if damage.kind == kind]:
            example = returned.damaged[lines[0]].detail[:80]
            messages.append(
                f"{len(lines):,} paraphrase(s), such as {example!r}, {explanation}. "
                f"See line {_some(lines)}."
            )
    remedy = " With --keep-missing, the originals stand in for those lines."
    raise InputError(" ".join(messages) + remedy * bool(returned.paraphrases))


def require_all(written: Texts, originals: Texts) -> None:
    if missing := _missing(written, originals):
        raise InputError(
            f"{len(missing):,} line(s) have no paraphrase: {_some(missing)}. Add the other sheets, "
            "or let the originals stand in with --keep-missing."
        )


def require_in_place(written: Texts, originals: Texts) -> None:
    lines = list(originals)
    for shift in misaligned_runs(
        [written.get(line, "") for line in lines], list(originals.values())
    ):
        raise InputError(
            f"The paraphrases of lines {lines[shift.first]} to {lines[shift.last]} "
            f"{shift.problem()}. Move them or, if they are right, add --allow-shift."
        )


def findings(returned: Returned, originals: Texts, options: MetricOptions) -> list[Finding]:
    chrf, written = options.build("chrf"), returned.paraphrases
    statistics = chrf.statistics(list(written.values()), [[originals[line] for line in written]])
    found = [
        Finding(
            line, returned.damaged[line].kind if line in returned.damaged else "missing", _STANDS_IN
        )
        for line in _missing(written, originals)
    ]
    found += returned.findings
    for (line, text), likeness in zip(written.items(), chrf.score(statistics), strict=True):
        found += (Finding(line, *each) for each in _doubts(originals[line], text, likeness))
    return sorted(found)


def summary(written: Texts, originals: Texts, options: MetricOptions) -> dict[str, float]:
    bleu = options.build("bleu")
    totals = bleu.statistics(list(written.values()), [[originals[n] for n in written]]).sum(0)
    return {"bleu": float(bleu.score(totals)), "length_ratio": length_ratio(totals)}


def warnings(returned: Returned, measured: Mapping[str, float]) -> Iterator[str]:
    if lines := sorted({*returned.damaged, *(finding.line for finding in returned.findings)}):
        yield (
            f"A spreadsheet program may have changed {len(lines):,} line(s): {_some(lines)}. "
            "Check them in findings.csv."
        )
    if measured["bleu"] > max(bleu for bleu, _ in YARDSTICKS.values()):
        yield "These paraphrases are closer to the reference than another translation would be."
    if abs(measured["length_ratio"] - 1) > _DRIFT:
        yield (
            f"The paraphrases are {measured['length_ratio']:.2f} times as long as the reference. "
            "Tune on them with --length-from, or the reranker learns their length."
        )


def render_summary(measured: Mapping[str, float]) -> str:
    rows = {"these paraphrases": (measured["bleu"], measured["length_ratio"]), **YARDSTICKS}
    cells = [[name, f"{bleu:.1f}", f"{length:.2f}"] for name, (bleu, length) in rows.items()]
    table = aligned([["against the original", "BLEU", "length"], *cells])
    return f"{table}\nThe yardsticks are Google's references for English-German newstest2019."


def _doubts(original: str, paraphrase: str, likeness: float) -> Iterator[tuple[str, str]]:
    if count_words(original) >= _SHORT_WORDS:
        if likeness >= _CLOSE_CHRF:
            yield "close", f"chrF {likeness:.0f} against the original"
        if not 1 / _LINE_RATIO <= (ratio := len(paraphrase) / len(original)) <= _LINE_RATIO:
            yield "length", f"{ratio:.1f} times as long"
    if (before := _numbers(original)) != (after := _numbers(paraphrase)):
        lost, added = (
            " ".join(sorted(a - b)) or "none" for a, b in ((before, after), (after, before))
        )
        yield "numbers", f"lost {lost}; added {added}"


def _numbers(text: str) -> set[str]:
    """Returns the numbers in a text, taking 1,000 and 1.000 and 1 000 for the same one."""
    return set(re.findall(r"\d+", re.sub(r"(?<=\d)[.,'\s](?=\d{3}\b)", "", text)))


def _missing(written: Texts, originals: Texts) -> list[int]:
    return [line for line, text in originals.items() if text and line not in written]


def _some(lines: Sequence[int]) -> str:
    return ", ".join(map(str, lines[:10])) + ", ..." * (len(lines) > 10)
