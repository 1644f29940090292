"""SYSTEM and REF: named texts, lined up with the segments of a test set."""

import logging
import os
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from pathlib import Path, PurePosixPath
from typing import Self

from paratune.corpus.lines import Reading
from paratune.corpus.segments import (
    NO_TEXT,
    WHOLE_SET,
    Origin,
    Segment,
    first_missing,
    in_order_of,
    select_subset,
)
from paratune.corpus.texts import Side, Text
from paratune.errors import InputError, unknown_name
from paratune.storage.locate import locate

logger = logging.getLogger(__name__)
# A text that is too long is read on for this many lines, so that the message can give its length.
_SPARE_LINES = 10_000


def split_name(spec: str) -> tuple[str | None, str]:
    """Splits NAME=PATH, where the name is optional and may have slashes: org/model=out.de.

    A URL and ./a=b.txt are paths. So is runs/lr=3/out.de, if runs/lr=3 exists.
    """
    match = re.fullmatch(r"([^=]+)=(([^/#]*).*)", spec, re.DOTALL)
    is_path = not match or (
        "/" in match[1]
        and (re.match(r"(\.\.?|~)?/|.*:", match[1]) or os.path.lexists(spec[: match.end(3)]))
    )
    return (match[1], match[2]) if match and not is_path else (None, spec)


@dataclass(frozen=True)
class System:
    """A system's output, under the name that tables and reports give it."""

    name: str
    text: Text

    def for_target(self, language: str | None) -> Self:
        return replace(self, text=self.text.for_target(language))

    def align(self, origins: Sequence[Origin], counterpart: object) -> list[str]:
        """Returns the system's line for each segment of a test set.

        Args:
            origins: One for each of the test set's segments.
            counterpart: The text that gave them, which a refusal names.
        """
        segments = _load(self.text, len(origins), counterpart)
        if len(segments) != len(origins):
            raise InputError(
                f"{self.text} has {len(segments):,} lines but {counterpart} has {len(origins):,}. "
                + _cause(origins, segments, "Give one line per segment, empty ones too.")
            )
        return in_order_of(origins, segments, self.text)


def unbundled(systems: Sequence[System]) -> list[System]:
    """Replaces each file that holds several systems, as WMT's XML may, with those systems."""
    found = []
    for system in systems:
        parts = system.text.parts("hyp")
        if len(parts) == 1 and ("" in parts or not system.text.path.endswith(system.name)):
            parts = dict.fromkeys([system.name], *parts.values())  # The user's name for it wins.
        found += [System(name, text) for name, text in parts.items()] or [system]
    _require_distinct([system.name for system in found])
    return found


def without_skipped(systems: Sequence[System], patterns: Sequence[str]) -> list[System]:
    """Leaves out the systems whose names fit a pattern. One with a slash may also fit the path."""

    def fits(system: System, pattern: str) -> bool:
        other = system.text.path if "/" in pattern else PurePosixPath(system.name).name
        return fnmatchcase(system.name, pattern) or fnmatchcase(other, pattern)

    skipped = [system.name for system in systems if any(fits(system, each) for each in patterns)]
    if skipped and len(skipped) == len(systems):
        raise InputError("--skip leaves out every system.")
    if skipped:
        logger.info("Skipping %s", ", ".join(skipped))
    return [system for system in systems if system.name not in skipped]


def _require_distinct(names: list[str]) -> None:
    if repeated := [name for name in names if names.count(name) > 1]:
        raise InputError(f"Two systems are called '{repeated[0]}'. Name each, as in NAME=PATH.")


def parse_systems(specs: Sequence[str], reading: Reading) -> tuple[System, ...]:
    named = with_names(specs)
    _require_distinct([name for name, _ in named])
    return tuple(System(name, Text(path, reading, is_output=True)) for name, path in named)


def with_baseline(
    systems: tuple[System, ...], spec: str, reading: Reading
) -> tuple[tuple[System, ...], str]:
    """Returns the systems and the baseline's name. A baseline not among them is put first."""
    name, path = split_name(spec)
    named = [system for system in systems if system.name == spec]
    same = [s for s in systems if s.text.path == path and name in (None, s.name)]
    if found := named or same:
        return systems, found[0].name
    if name is None and any(s.text.is_bundle() for s in systems) and not locate(path).is_file():
        return systems, spec  # It is looked for once the file is read.
    if name is None and not {"/", "."} & set(path) and not Path(path).exists():
        raise InputError(f"--baseline: {unknown_name('system', spec, (s.name for s in systems))}")
    label = name or with_names([spec, *(system.text.path for system in systems)])[0][0]
    _require_distinct([label, *(system.name for system in systems)])
    return (System(label, Text(path, reading, is_output=True)), *systems), label


@dataclass(frozen=True)
class Reference:
    """One or more reference translations that are scored together.

    Args:
        name: Tables and reports call it so.
        texts: The translations. A file that holds several stands for all of them.
        subset: It covers only these segments, such as "orig-en".
    """

    name: str
    texts: tuple[Text, ...]
    subset: str = WHOLE_SET

    @classmethod
    def parse_all(cls, specs: Sequence[str], reading: Reading) -> tuple[Self, ...]:
        grouped: dict[str, Self] = {}
        for (label, path), spec in zip(with_names(specs), specs, strict=True):
            name, _, subset = label.partition("@") if split_name(spec)[0] else (label, "", "")
            earlier = grouped.get(name, cls(name, (), subset or WHOLE_SET))
            if earlier.subset != (subset or WHOLE_SET):
                raise InputError(f"The reference '{name}' is given two subsets. Use two names.")
            grouped[name] = cls(name, (*earlier.texts, Text(path, reading)), earlier.subset)
        return tuple(grouped.values())

    def for_target(self, language: str | None) -> Self:
        return replace(self, texts=tuple(text.for_target(language) for text in self.texts))

    def each_text(self) -> list[Text]:
        """Returns the single references. A file that holds several stands for all of them."""
        return [part for text in self.texts for part in text.parts("ref").values() or [text]]

    def align(self, origins: Sequence[Origin], counterpart: object) -> "AlignedReference":
        """Lines the texts up with a test set. They may hold the whole set or just the subset."""
        numbers = select_subset(origins, self.subset)
        streams = []
        for text in self.each_text():
            segments = _load(text, len(origins), counterpart)
            covered = numbers if len(segments) == len(numbers) else range(len(origins))
            if len(segments) != len(covered):
                raise self._mismatch(text, segments, origins, counterpart)
            lines = in_order_of([origins[number] for number in covered], segments, text)
            streams.append(lines if covered is numbers else [lines[n] for n in numbers])
        return self._translated(numbers, streams)

    def _translated(self, numbers: list[int], streams: list[list[str]]) -> "AlignedReference":
        """Leaves out the segments that have no finished translation, such as fuzzy PO entries."""
        if not any(text is NO_TEXT for stream in streams for text in stream):
            return AlignedReference(self.name, self.subset, numbers, streams)
        rows = ([t for t in texts if t is not NO_TEXT] for texts in zip(*streams, strict=True))
        kept = {number: texts for number, texts in zip(numbers, rows, strict=True) if texts}
        if not kept:
            raise InputError(
                f"Every target in {self.texts[0]} is missing, fuzzy or unreviewed machine "
                "translation, so it is no reference. Give a file that people have translated."
            )
        # Repeating one of a segment's references changes neither BLEU nor chrF.
        streams = [[texts[n % len(texts)] for texts in kept.values()] for n in range(len(streams))]
        return AlignedReference(self.name, self.subset, list(kept), streams)

    def _mismatch(
        self, text: Text, segments: list[Segment], origins: Sequence[Origin], counterpart: object
    ) -> InputError:
        covered = [origins[number] for number in select_subset(origins, self.subset)]
        part = "" if self.subset == WHOLE_SET else f", {len(covered):,} of them {self.subset}"
        advice = (
            "Give one line per segment. If it covers only one original language, say which, as in "
            f"--ref {self.name}@orig-en={text.path}, and give --src as SGML."
        )
        return InputError(
            f"{text} has {len(segments):,} lines but {counterpart} has {len(origins):,}{part}. "
            + _cause(covered, segments, advice)
        )


@dataclass(frozen=True)
class AlignedReference:
    name: str
    subset: str
    numbers: list[int]  # It covers these segments, counted from 0.
    streams: list[list[str]]  # Each translation has a text for each of those segments.


def load_first(text: Text, side: Side, references: Sequence[Reference]) -> list[Segment]:
    """Reads the text that sets a test set's length, but not far past a short reference's end."""
    segments = text.load(side, at_most=_SPARE_LINES + 1)
    if len(segments) <= _SPARE_LINES:
        return segments
    whole = (t for each in references if each.subset == WHOLE_SET for t in each.each_text())
    if reference := next(whole, None):
        expected = len(reference.load(at_most=_SPARE_LINES + 1))
        if expected <= _SPARE_LINES:
            return _load_about(text, side, expected, reference)
    return text.load(side)


def _load_about(text: Text, side: Side, expected: int, counterpart: object) -> list[Segment]:
    """Reads a text that should have `expected` lines, and gives up early on a far longer one."""
    enough = 2 * expected + _SPARE_LINES
    segments = text.load(side, at_most=enough + 1)
    if len(segments) > enough:
        raise InputError(
            f"{text} has over {enough:,} lines but {counterpart} has {expected:,}. Check the paths."
        )
    return segments


def _load(text: Text, expected: int, counterpart: object) -> list[Segment]:
    """Reads a system's output or a reference, and refuses a table that is named as plain text."""
    segments = _load_about(text, "target", expected, counterpart)
    filled = [segment.text.strip() for segment in segments if segment.text.strip()]
    if sum("\t" in line for line in filled) > len(filled) / 2 and text.is_plain():
        raise InputError(
            f"Most lines of {text} have tabs, so it seems to be a table. Give it the suffix .tsv "
            "and choose a column, as in FILE.tsv#2, or replace the tabs."
        )
    return segments


def _cause(origins: Sequence[Origin], segments: Sequence[Segment], otherwise: str) -> str:
    """Says why a text has the wrong number of lines, where an editor would not show it."""
    if segments[len(origins) :] and not any(s.text.strip() for s in segments[len(origins) :]):
        return "Its extra lines at the end are empty."
    if len(segments) < len(origins) and any("\r" in segment.text for segment in segments):
        return "It has lone CRs, and only LF ends a line."
    missing = first_missing(origins, segments)
    return f"It lacks {missing}." if missing else otherwise


def with_names(specs: Sequence[str]) -> list[tuple[str, str]]:
    """Names each unnamed text after its file or, where that is ambiguous, its whole path."""
    parts = [split_name(spec) for spec in specs]
    short = [name or PurePosixPath(path).name or path for name, path in parts]
    return [
        (name or (label if short.count(label) == 1 else path), path)
        for (name, path), label in zip(parts, short, strict=True)
    ]
