"""Checks for texts that can be scored or tuned on, but whose result would mislead."""

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple
from unicodedata import is_normalized

from paratune.corpus.references import AlignedReference
from paratune.errors import InputError
from paratune.evaluation.shift import Shift, find_shift, resemblance
from paratune.warning import ScoreWarning, warn

_SUBWORDS = re.compile(r"@@ |▁|￭")
_ENOUGH = 10  # With fewer lines than this, a share of them says little.
_SAMPLE, _LONGEST = 200, 2000  # Most checks look at this many lines, and characters of each.
_TAIL = 60  # A lost line shifts all that follow it, so these last lines of an output show it.
_GRAVE_SHARE, _GRAVE_LINES = 0.1, 20  # A fault must affect more than both, or most of the lines.
Outputs = Mapping[str, Sequence[str]]


class _Finding(NamedTuple):
    message: str
    grave: bool = False  # Whether it would spoil a decision that is based on the reference.
    system: str | None = None  # These two name the text at fault.
    reference: str | None = None


class _Text(NamedTuple):
    name: str
    lines: Sequence[str]
    is_reference: bool

    def finding(self, message: str) -> _Finding:
        if self.is_reference:
            return _Finding(message, reference=self.name)
        return _Finding(message, system=self.name)


def check_references(
    sources: Sequence[str] | None,
    outputs: Outputs,
    references: Sequence[AlignedReference],
    *,
    decides: bool = True,
) -> None:
    """Warns of likely mistakes, and refuses a reference that is all blank.

    `sources` and each of the `outputs` have a text for every segment of the test set. A command
    that `decides` by the scores, as tuning does, also refuses a reference of which a large part
    is shifted or blank.
    """
    texts = [_Text(name, lines, False) for name, lines in outputs.items()]
    texts += [_Text(r.name, lines, True) for r in references for lines in r.streams]
    findings = [*_decomposed(texts), *_tokenised(texts)]
    for reference in references:
        covered = {name: [lines[n] for n in reference.numbers] for name, lines in outputs.items()}
        source = [sources[n] for n in reference.numbers] if sources else None
        findings += _blank(reference, source or next(iter(covered.values()), None))
        for stream in reference.streams if outputs else ():
            findings += _misplaced(source, covered, reference.name, stream)
    if decides and (grave := [finding for finding in findings if finding.grave]):
        raise InputError(grave[0].message)
    warn(*(ScoreWarning(each.message, each.system, each.reference) for each in findings))


def require_usable(reference: AlignedReference) -> None:
    if not all(any(map(str.strip, stream)) for stream in reference.streams):
        raise InputError(f"The reference {reference.name} has only blank lines. Check its file.")


def _decomposed(texts: Sequence[_Text]) -> Iterator[_Finding]:
    """Scores must equal sacreBLEU's, which takes a composed and a decomposed ä for two letters."""
    wholes = (" ".join(line[:_LONGEST] for line in text.lines) for text in texts)
    found = [
        text
        for text, whole in zip(texts, wholes, strict=True)
        if is_normalized("NFD", whole) and not is_normalized("NFC", whole)
    ]
    for text in found if len(found) < len(texts) else ():
        yield text.finding(
            f"{text.name} has decomposed accents (NFD), unlike the rest, which lowers the scores. "
            "Save it as NFC."
        )


def _tokenised(texts: Sequence[_Text]) -> Iterator[_Finding]:
    for text in texts:
        name, sample = text.name, text.lines[:_SAMPLE]
        if sum(bool(_SUBWORDS.search(line[:_LONGEST])) for line in sample) > len(sample) / 4:
            yield text.finding(
                f"{name} is split into subwords, which lowers the scores. Join them."
            )
        elif sum(line.endswith(" .") for line in sample) > len(sample) / 2:
            yield text.finding(
                f"{name} looks tokenised. Detokenise it, or its scores compare with nobody's."
            )


def _blank(reference: AlignedReference, partner: Sequence[str] | None) -> Iterator[_Finding]:
    """A blank line is no mistake where `partner`, the source or an output, is blank too."""
    require_usable(reference)
    rows = zip(reference.numbers, partner or (), *reference.streams, strict=False)
    if blank := [n for n, own, *texts in rows if own.strip() and not any(map(str.strip, texts))]:
        yield _Finding(
            f"The reference {reference.name} is blank in {len(blank):,} of its "
            f"{len(reference.numbers):,} segments, first in line {blank[0] + 1:,}. "
            "Fill them in, or take them out of the test set.",
            _is_grave(len(blank), len(reference.numbers)),
            reference=reference.name,
        )


def _misplaced(
    source: Sequence[str] | None, outputs: Outputs, reference: str, stream: Sequence[str]
) -> Iterator[_Finding]:
    (name, first), *others = outputs.items()
    # A shift comes first, since an output also resembles its source more than a shifted reference.
    if shift := find_shift(stream, first):
        # An output that fits the reference shows that the first output is the one at fault.
        fits_none = all(find_shift(stream, lines) for _, lines in others[:2])
        grave = fits_none and _is_grave(shift.last - shift.first + 1, len(stream))
        message = _shift_message(shift, reference, name)
        yield _Finding(message, grave, None if fits_none else name, reference)
        return
    if source and len(stream) >= _ENOUGH and _swapped(source, stream, first):
        yield _Finding(
            f"{name} resembles the source more than the reference {reference}. "
            "Are --src and --ref swapped?",
            reference=reference,
        )
        return
    if len(stream) >= 3 * _ENOUGH and all(_unrelated(stream, lines) for lines in outputs.values()):
        yield _Finding(
            f"The lines of the reference {reference} resemble those of {name} no more than any "
            "other lines do. Check that the two are of one test set, and in one order.",
            reference=reference,
        )
    for name, lines in others:
        if find_shift(stream[-_TAIL:], lines[-_TAIL:]) and (shift := find_shift(stream, lines)):
            yield _Finding(_shift_message(shift, reference, name), False, name, reference)


def _shift_message(shift: Shift, reference: str, system: str) -> str:
    return (
        f"Lines {shift.first + 1:,} to {shift.last + 1:,} of the reference {reference} seem to "
        f"come {shift.direction()} for {system}. Check that the two are aligned."
    )


def _is_grave(affected: int, size: int) -> bool:
    return affected > min(size / 2, max(_GRAVE_SHARE * size, _GRAVE_LINES))


def _unrelated(reference: Sequence[str], output: Sequence[str]) -> bool:
    own, known = list(output[:_SAMPLE]), reference[:_SAMPLE]
    distant = own[len(own) // 2 :] + own[: len(own) // 2]
    return len(set(known)) > len(known) / 2 and resemblance(known, own) < 1.3 * resemblance(
        known, distant
    )


def _swapped(source: Sequence[str], reference: Sequence[str], output: Sequence[str]) -> bool:
    sample = output[:_SAMPLE]
    return resemblance(sample, source) > 2 * resemblance(sample, reference)
