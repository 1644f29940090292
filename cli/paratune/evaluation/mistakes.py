"""Warns of inputs that can be scored, but whose score would mislead."""

import logging
import re
from collections.abc import Iterator, Sequence
from unicodedata import is_normalized

from paratune.corpus.references import AlignedReference, System
from paratune.evaluation.shift import find_shift

logger = logging.getLogger(__name__)
_SUBWORDS = re.compile(r"@@ |▁|￭")
_ENOUGH = 10  # lines, below which a share says little


def warn_of_mistakes(
    sources: list[str] | None, outputs: dict[str, list[str]], references: Sequence[AlignedReference]
) -> None:
    texts = [*outputs.items(), *((r.name, lines) for r in references for lines in r.streams)]
    for warning in (
        *_decomposed(texts),
        *_tokenised(texts),
        *_misplaced(sources, outputs, references),
    ):
        logger.warning("%s", warning)


def warn_if_tuned_here(system: System, segments: int) -> None:
    if seen := system.text.details().get("tuned_on"):
        logger.warning(
            "%s was tuned on %s of these %s segments, so its scores flatter it.",
            *(system.name, f"{seen:,}", f"{segments:,}"),
        )


def _decomposed(texts: list[tuple[str, list[str]]]) -> Iterator[str]:
    """Scores must equal sacreBLEU's, which takes a composed and a decomposed ä for two letters."""
    whole = [(name, " ".join(lines)) for name, lines in texts]
    names = [
        n for n, text in whole if is_normalized("NFD", text) and not is_normalized("NFC", text)
    ]
    if 0 < len(names) < len(texts):
        yield (
            f"{names[0]} has decomposed accents (NFD), unlike the rest, which lowers the scores. "
            "Save it as NFC."
        )


def _tokenised(texts: list[tuple[str, list[str]]]) -> Iterator[str]:
    for name, lines in texts:
        sample = lines[:200]
        if sum(bool(_SUBWORDS.search(line)) for line in sample) > len(sample) / 4:
            yield f"{name} is split into subwords, which lowers the scores. Join them."
        elif sum(line.endswith(" .") for line in sample) > len(sample) / 2:
            yield f"{name} looks tokenised. Detokenise it, or its scores compare with nobody's."


def _misplaced(
    sources: list[str] | None, outputs: dict[str, list[str]], references: Sequence[AlignedReference]
) -> Iterator[str]:
    name, output = next(iter(outputs.items()))
    for reference in (r for r in references if len(r.numbers) >= _ENOUGH):
        lines = [output[number] for number in reference.numbers]
        for stream in reference.streams:
            if sources and _share(lines, [sources[n] for n in reference.numbers]) > 2 * _share(
                lines, stream
            ):
                yield (
                    f"{name} resembles the source more than the reference {reference.name}. "
                    "Are --src and --ref swapped?"
                )
            elif shift := find_shift(stream, lines):
                yield (
                    f"Lines {shift.first + 1:,} to {shift.last + 1:,} of the reference "
                    f"{reference.name} seem to come {shift.direction()} for {name}. "
                    "Check that the two are aligned."
                )


def _share(first: list[str], second: list[str]) -> int:
    """The words that a sample of lines have in common with their partners."""
    return sum(len({*a.split()} & {*b.split()}) for a, b in zip(first[:200], second, strict=False))
