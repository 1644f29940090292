"""What can go wrong with a single line without stopping the command, and how the user is told."""

import logging
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

from paratune.corpus.lines import one_line, printable
from paratune.corpus.tables.sheets import inert

logger = logging.getLogger(__name__)

FLAWS = "flaws.tsv"
UNKNOWN_CHARACTERS = "unknown_characters"
CUT_OFF, EMPTY_REPLY, MANY_LINES, REFUSED = "cut_off", "empty_reply", "many_lines", "refused"
CHATTY = "chatty"
MISSING = "missing"  # The line is left empty. Another flaw beside this one names the cause.
EMPTY, COPIED, LOOPING = "empty", "copied", "looping"
TOO_SHORT, CHANGED_NUMBER = "too_short", "changed_number"
CODES_LOST, UNTRANSLATED = "codes_lost", "untranslated"
ENGINE_FAILED = "engine_failed"  # A pool served the line without the engine in the detail.
TOO_LONG = "too_long"  # A unit of XLIFF or PO may limit the length of its translation.
TERM_FLAWS = MISSING_TERM, FORBIDDEN_TERM = "missing_term", "forbidden_term"
# These flaws show in the output of any model. The gravest comes last.
CHECKS = (CHANGED_NUMBER, TOO_SHORT, CUT_OFF, LOOPING, COPIED, EMPTY)
OTHER_SAMPLE = "in a sample that was left out"  # The detail of a flaw in an LLM's dropped sample.
_WARNINGS = {
    UNKNOWN_CHARACTERS: "{model} cannot read or write some characters in {lines}",
    CUT_OFF: "{model} was cut off at the length limit (--max-length-factor) in {lines}",
    EMPTY_REPLY: "{model} gave an empty reply for {lines}",
    MANY_LINES: "{model} gave a reply of several lines for {lines}",
    REFUSED: "{model} refused to translate {lines}",
    CHATTY: "{model} added remarks or reasoning to the translation in {lines}",
    MISSING: "{model} gave no usable translation, so nothing is written, for {lines}",
    CODES_LOST: "{model} lost a placeholder or tag, which was put back by a fallback, in {lines}",
    UNTRANSLATED: "{model} left out the words, or invented a placeholder or tag, in {lines}",
    ENGINE_FAILED: "{model} got no translation from an engine, so the others served, for {lines}",
    EMPTY: "The translation is empty in {lines}",
    COPIED: "The source, or a sentence of it, is copied in {lines}",
    LOOPING: "The translation is looping in {lines}",
    TOO_SHORT: "The translation, or a sentence of it, is far too short in {lines}",
    TOO_LONG: "The translation is longer than its unit allows in {lines}",
    CHANGED_NUMBER: "A number has changed in {lines}",
    MISSING_TERM: "A term of the glossary is missing in {lines}",
    FORBIDDEN_TERM: "A translation that the glossary forbids is used in {lines}",
}
_LINES_NAMED = 20
_DETAILS_WIDTH = 60  # A warning takes no further details once they fill this many characters.


class Flaw(NamedTuple):
    name: str
    detail: str = ""  # For example, the character that was lost or the server's reason.


def damage(flaws: Iterable[Flaw]) -> str | None:
    """Returns the name of the first flaw that makes the translation unfit for training on."""
    harmless = UNKNOWN_CHARACTERS, ENGINE_FAILED, *TERM_FLAWS
    return next((name for name, _ in flaws if name not in harmless), None)


def is_missing(flaws: Iterable[Flaw]) -> bool:
    return any(name == MISSING for name, _ in flaws)


def is_cut_off(flaws: Iterable[Flaw]) -> bool:
    return any(name == CUT_OFF and detail != OTHER_SAMPLE for name, detail in flaws)


def count_wrong_terms(flaws: Iterable[Flaw]) -> int:
    return sum(name in TERM_FLAWS for name, _ in flaws)


class FlawTally:
    """Counts the lines that have each flaw, so that one warning can speak for all of them."""

    def __init__(self, model: object, listing: Path | None = None) -> None:
        """If a line has a flaw, a table of all such lines is written to `listing`."""
        self._model, self._listing = model, listing
        self._counts = Counter[str]()
        self._first_lines = defaultdict[str, list[tuple[int, str]]](list)
        self._details = defaultdict[str, list[str]](list)

    def add(self, line: int, flaws: Sequence[Flaw], file: str = "") -> None:
        """Lines count from 1. Add each only once, and name its file if there may be several."""
        for name in dict.fromkeys(name for name, _ in flaws):
            details = [detail for other, detail in flaws if other == name and detail]
            self._list(name, file, str(line), " ".join(details))
            self._counts[name] += 1
            if self._counts[name] <= _LINES_NAMED:
                self._first_lines[name].append((line, file))
            shown = self._details[name]
            for detail in details:
                if detail not in shown and len(" ".join(shown)) < _DETAILS_WIDTH:
                    shown.append(detail)

    def report(self) -> dict[str, int]:
        """Logs one warning for each flaw, and returns the counts for the manifest."""
        for name in self._counts:
            template = _WARNINGS.get(name, "{model} reported {name} for {lines}")
            warning = template.format(model=self._model, lines=self._lines(name), name=name)
            ending = f": {' '.join(self._details[name])}" if self._details[name] else "."
            logger.warning("%s", printable(warning + ending))
        return dict(self._counts)

    def _list(self, *cells: str) -> None:
        if self._listing:
            with self._listing.open("a", encoding="utf-8", newline="\n") as table:
                table.write("" if self._counts else "flaw\tfile\tline\tdetail\n")
                table.write("\t".join(inert(one_line(cell)) for cell in cells) + "\n")

    def _lines(self, name: str) -> str:
        """Returns words such as "lines 2, 7 of a.de, 1 of b.de and 30 more"."""
        by_file = defaultdict[str, list[str]](list)
        for line, file in self._first_lines[name]:
            by_file[file].append(str(line))
        named = ", ".join(
            ", ".join(lines) + (f" of {file}" if file else "") for file, lines in by_file.items()
        )
        if (more := self._counts[name] - _LINES_NAMED) > 0:
            named += f" and {more:,} more" + (f" (see {FLAWS})" if self._listing else "")
        return f"line {named}" if self._counts[name] == 1 else f"lines {named}"
