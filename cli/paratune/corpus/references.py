"""SYSTEM and REF: named texts, lined up with the segments of a test set."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import Self

from paratune.corpus.lines import Reading, length_hint
from paratune.corpus.segments import WHOLE_SET, Origin, Segment, select_subset, subsets_of
from paratune.corpus.texts import Text
from paratune.errors import InputError, unknown_name
from paratune.storage.locate import locate


def split_name(spec: str) -> tuple[str | None, str]:
    """`NAME=PATH` or `PATH`. A name has no slash, so ./a=b.txt is a path."""
    match = re.fullmatch(r"([^=/]+)=(.*)", spec, re.DOTALL)
    return (match[1], match[2]) if match else (None, spec)


@dataclass(frozen=True)
class System:
    name: str
    text: Text

    def align(self, origins: Sequence[Origin], counterpart: object) -> list[str]:
        """Its line for each segment of a test set."""
        segments = list(self.text.segments())
        if len(segments) != len(origins):
            raise InputError(
                f"{self.text} has {len(segments):,} lines but {counterpart} has {len(origins):,}."
                f"{length_hint([s.text for s in segments], len(origins))} "
                "Give one line per segment, empty ones too."
            )
        return in_order_of(origins, segments, self.text)


def unbundled(systems: Sequence[System]) -> list[System]:
    """A file of WMT's XML stands for every system in it."""
    found = []
    for system in systems:
        parts = system.text.parts("hyp")
        if len(parts) == 1 and not system.text.path.endswith(system.name):
            parts = dict.fromkeys([system.name], *parts.values())  # the user has named it
        found += [System(name, text) for name, text in parts.items()] or [system]
    _require_distinct([system.name for system in found])
    return found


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
    """The systems and the baseline's name. A baseline that is not among them is put first."""
    name, path = split_name(spec)
    named = [system for system in systems if system.name == spec]
    same = [s for s in systems if s.text.path == path and name in (None, s.name)]
    if found := named or same:
        return systems, found[0].name
    if name is None and any(s.text.is_bundle() for s in systems) and not locate(path).is_file():
        return systems, spec  # it is looked for once the file is read
    if name is None and not {"/", "."} & set(path) and not Path(path).exists():
        raise InputError(f"--baseline: {unknown_name('system', spec, (s.name for s in systems))}")
    label = name or with_names([spec, *(system.text.path for system in systems)])[0][0]
    _require_distinct([label, *(system.name for system in systems)])
    return (System(label, Text(path, reading, is_output=True)), *systems), label


@dataclass(frozen=True)
class Reference:
    """One or more reference translations that are scored together."""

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

    def each_text(self) -> list[Text]:
        """A file of WMT's XML stands for every reference in it."""
        for text in self.texts:
            if text.is_bundle() and not text.parts("ref"):
                raise InputError(f"{text} has no <doc> with a <ref>, so it is no reference.")
        return [part for text in self.texts for part in text.parts("ref").values() or [text]]

    def align(self, origins: Sequence[Origin], counterpart: object) -> "AlignedReference":
        """Line the texts up with a test set. They may hold the whole set or just the subset."""
        numbers = select_subset(origins, self.subset)
        streams = []
        for text in self.each_text():
            segments = list(text.segments())
            covered = numbers if len(segments) == len(numbers) else range(len(origins))
            if len(segments) != len(covered):
                raise self._mismatch(text, [s.text for s in segments], origins, counterpart)
            lines = in_order_of([origins[number] for number in covered], segments, text)
            streams.append(lines if covered is numbers else [lines[n] for n in numbers])
        return AlignedReference(self.name, self.subset, numbers, streams)

    def _mismatch(
        self, text: Text, lines: list[str], origins: Sequence[Origin], counterpart: object
    ) -> InputError:
        subsets, count = subsets_of(origins), len(lines)
        problem = f"{text} has {count:,} lines but {counterpart} has {len(origins):,}"
        if self.subset != WHOLE_SET:
            problem += f", {len(subsets[self.subset]):,} of them {self.subset}"
        fitting = [name for name, numbers in subsets.items() if len(numbers) == count]
        if fitting:
            specs = " or ".join(f"--ref {self.name}@{name}={text.path}" for name in fitting)
            return InputError(f"{problem}. If it covers only one subset, write {specs}")
        if hint := length_hint(lines, len(subsets[self.subset])):
            return InputError(f"{problem}.{hint}")
        return InputError(
            f"{problem}. Give one line per segment or, for a reference that covers only one "
            "original language, write NAME@orig-en=PATH and give --src as SGML."
        )


@dataclass(frozen=True)
class AlignedReference:
    name: str
    subset: str
    numbers: list[int]  # of the segments that it covers
    streams: list[list[str]]  # for each reference translation, a text per covered segment


def in_order_of(origins: Sequence[Origin], segments: Sequence[Segment], name: object) -> list[str]:
    """The texts of `segments`. SGML files may list the same documents in different orders."""
    wanted, given = [o.document for o in origins], [s.origin.document for s in segments]
    if wanted == given or None in wanted or None in given:
        return [segment.text for segment in segments]
    by_document: dict[str | None, list[str]] = {}
    for segment in reversed(segments):
        by_document.setdefault(segment.origin.document, []).append(segment.text)
    texts = []
    for document in wanted:
        if not by_document.get(document):
            raise InputError(
                f"{name} lacks segments of the document '{document}'. Is it of another test set?"
            )
        texts.append(by_document[document].pop())
    return texts


def with_names(specs: Sequence[str]) -> list[tuple[str, str]]:
    """An unnamed text is called by its file name or, where that is ambiguous, its path."""
    parts = [split_name(spec) for spec in specs]
    short = [name or PurePosixPath(path).name or path for name, path in parts]
    return [
        (name or (label if short.count(label) == 1 else path), path)
        for (name, path), label in zip(parts, short, strict=True)
    ]
