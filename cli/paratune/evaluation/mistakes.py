"""Checks for texts that can be scored or tuned on, but whose result would mislead."""

import re
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple
from unicodedata import is_normalized

from paratune.corpus.references import AlignedReference
from paratune.errors import InputError
from paratune.evaluation.alignment import is_large, require_aligned, resemblance
from paratune.warning import ScoreWarning, warn

_SUBWORDS = re.compile(r"@@ |▁|￭")
_SAMPLE, _LONGEST = 200, 2000  # The checks look at this many lines, and characters of each.


class _Text(NamedTuple):
    name: str
    lines: Sequence[str]
    is_reference: bool

    def lines_with(self, test: Callable[[str], object]) -> int:
        return sum(bool(test(line[:_LONGEST])) for line in self.lines[:_SAMPLE])

    def warn(self, problem: str) -> None:
        system, reference = (None, self.name) if self.is_reference else (self.name, None)
        warn(ScoreWarning(f"{self.name} {problem}", system, reference))


def check_references(
    sources: Sequence[str] | None,
    outputs: Mapping[str, Sequence[str]],
    references: Sequence[AlignedReference],
) -> None:
    """Refuses texts whose scores would be wrong, and warns where that is only possible.

    Args:
        sources: The source of every segment, if it is known.
        outputs: Each system's name, and its line for every segment.
        references: They may cover only some of the segments.
    """
    for reference in references:
        _check_blanks(reference, sources or next(iter(outputs.values()), None))
    require_aligned(outputs, references, sources)
    texts = [_Text(name, lines, False) for name, lines in outputs.items()]
    texts += [_Text(each.name, lines, True) for each in references for lines in each.streams]
    _check_accents(texts)
    _check_tokens(texts)
    for reference in references if sources and outputs else ():
        _check_sides(sources or [], *next(iter(outputs.items())), reference)


def require_usable(reference: AlignedReference) -> None:
    if not all(any(map(str.strip, stream)) for stream in reference.streams):
        raise InputError(f"The reference {reference.name} has only blank lines. Check its file.")


def _check_blanks(reference: AlignedReference, partner: Sequence[str] | None) -> None:
    """A blank line is no mistake where `partner`, the source or an output, is blank too."""
    require_usable(reference)
    rows = zip(reference.numbers, *reference.streams, strict=True)
    blank = [n for n, *own in rows if not "".join(own).strip() and partner and partner[n].strip()]
    if not blank:
        return
    message = (
        f"The reference {reference.name} is blank in {len(blank):,} of its "
        f"{len(reference.numbers):,} segments, first in line {blank[0] + 1:,}. "
        "Fill them in, or take them out of the test set."
    )
    if is_large(len(blank), len(reference.numbers)):
        raise InputError(message)
    warn(ScoreWarning(message, reference=reference.name))


def _check_accents(texts: Sequence[_Text]) -> None:
    """Scores must equal sacreBLEU's, which takes a composed and a decomposed ä for two letters."""
    decomposed = (t for t in texts if all(is_normalized("NFD", line) for line in t.lines))
    found = [text for text in decomposed if text.lines_with(lambda s: not is_normalized("NFC", s))]
    if found and any(not is_normalized("NFD", line) for text in texts for line in text.lines):
        raise InputError(
            f"{found[0].name} has decomposed accents (NFD), unlike the rest, so equal words would "
            "not match. Save it as NFC."
        )


def _check_tokens(texts: Sequence[_Text]) -> None:
    split = [t for t in texts if t.lines_with(_SUBWORDS.search) > min(len(t.lines), _SAMPLE) / 4]
    if 0 < len(split) < len(texts):
        raise InputError(
            f"{split[0].name} is split into subwords, unlike the rest, so equal words would not "
            "match. Join them."
        )
    for text in texts:
        half = min(len(text.lines), _SAMPLE) / 2
        if split or sum(line.endswith(" .") for line in text.lines[:_SAMPLE]) > half:
            text.warn("looks tokenised. Detokenise it, or its scores compare with nobody's.")


def _check_sides(
    sources: Sequence[str], system: str, output: Sequence[str], reference: AlignedReference
) -> None:
    """This only warns, since a weak model that copies its source looks the same."""
    numbers = reference.numbers[:_SAMPLE]
    sample, source = ([text[n] for n in numbers] for text in (output, sources))
    if len(sample) >= 10 and resemblance(sample, source) > 2 * resemblance(
        sample, reference.streams[0]
    ):
        message = (
            f"{system} resembles the source more than the reference {reference.name}. "
            "Are --src and --ref swapped?"
        )
        warn(ScoreWarning(message, reference=reference.name))
