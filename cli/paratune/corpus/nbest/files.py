"""Reads and writes n-best lists: in an output folder, in JSON Lines or in Moses' format."""

import json
import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from typing import Any

from paratune.corpus import folders
from paratune.corpus.lines import (
    Reading,
    format_of,
    in_step,
    open_for_writing,
    read_lines,
    read_own_lines,
)
from paratune.corpus.nbest.candidates import Candidate, Entry
from paratune.corpus.nbest.moses import join_subwords, moses_lines, read_moses
from paratune.corpus.segments import origin_fields, origin_from
from paratune.corpus.texts import Text
from paratune.errors import InputError
from paratune.limits import CANDIDATES
from paratune.storage.local import LocalPath
from paratune.storage.locate import locate
from paratune.storage.result import find_result
from paratune.storage.task import Input
from paratune.storage.workspace import Details, Workspace

NBEST, MOSES_NBEST = folders.NBEST, "nbest.moses"
_JSON_LINE_CHARACTERS = 5_000 * CANDIDATES  # One line holds all of a segment's candidates.


@dataclass(frozen=True)
class NBest(Input):
    path: str
    reading: Reading = field(default_factory=Reading)

    def __str__(self) -> str:
        return str(locate(self.path))

    def fingerprint(self) -> str:
        return Text(self.path, self.reading).fingerprint()

    def details(self) -> Details:
        result = find_result(locate(self.path))
        return result.manifest.details if result else {}

    def entries(self, source: Text | None = None) -> Iterator[Entry]:
        """`source` supplies the source text and origins, which Moses' format lacks."""
        if source is None:
            yield from self._read()
            return
        for entry, segment in in_step(self._read(), source.segments("source"), self, source):
            origin = segment.origin if segment.origin.is_known() else entry.origin
            yield replace(entry, source=join_subwords(segment.text), origin=origin)

    def _read(self) -> Iterator[Entry]:
        entries = self._parse()
        if (first := next(entries, None)) is None:
            raise InputError(f"{self} is empty. An n-best list needs at least one candidate.")
        yield first
        yield from entries

    def _parse(self) -> Iterator[Entry]:
        location = locate(self.path)
        if not location.is_file():
            result = folders.open_kind(
                self.path, ("nbest",), "an n-best list (decode with --nbest)"
            )
            return _read_json(read_own_lines(result.file(NBEST)), result)
        if format_of(location.name) != ".jsonl":
            return read_moses(read_lines(location, self.reading.encoding), location)
        lines = read_lines(location, self.reading.encoding, limit=_JSON_LINE_CHARACTERS)
        return _read_json(lines, location)


def json_line(entry: Entry) -> str:
    origin = {key: value for key, value in origin_fields(entry.origin).items() if value is not None}
    candidates = list(map(_candidate_fields, entry.candidates))
    sparse = {"sparse": sorted(entry.sparse)} if entry.sparse else {}
    fields = {"source": entry.source, **origin, "candidates": candidates, **sparse}
    line = json.dumps(fields, ensure_ascii=False)
    # JSON lets these stand unescaped, but some readers end a line at them.
    return line.translate({0x85: "\\u0085", 0x2028: "\\u2028", 0x2029: "\\u2029"})


def _candidate_fields(candidate: Candidate) -> dict[str, Any]:
    optional = {
        "system": candidate.system,
        "sentence_ends": candidate.sentence_ends,
        "cut_off": candidate.cut_off,
    }
    known = {key: value for key, value in optional.items() if value}
    return {"text": candidate.text, **known, "features": candidate.features}


def write_nbest(workspace: Workspace, entries: Iterable[Entry], also_moses: bool = False) -> None:
    path = workspace.files / NBEST
    segments = candidates = 0
    with open_for_writing(path) as file:
        for entry in entries:
            file.write(json_line(entry) + "\n")
            segments, candidates = segments + 1, candidates + len(entry.candidates)
    workspace.counts.update(segments=segments, candidates=candidates)
    if also_moses:
        written = _read_json(read_own_lines(LocalPath(path)), path)
        with open_for_writing(workspace.files / MOSES_NBEST) as file:
            file.writelines(line + "\n" for line in moses_lines(written))


def _read_json(lines: Iterable[str], name: object) -> Iterator[Entry]:
    for number, line in enumerate(lines, 1):
        if not line.strip():
            continue
        try:
            entry = _entry(json.loads(line))
        except (
            ValueError,
            KeyError,
            TypeError,
            AttributeError,
            RecursionError,
            OverflowError,
        ) as error:
            cause = f"it lacks {error}" if isinstance(error, KeyError) else error
            raise InputError(
                f"{name}, line {number}: not an n-best entry ({cause}). Write each line as "
                '{"source": "...", "candidates": [{"text": "...", "features": {"name": 1.5}}]}.'
            ) from error
        yield entry


def _candidate(fields: Any) -> Candidate:
    text, ends = fields["text"], tuple(fields.get("sentence_ends") or ())
    if ends and not (all(type(end) is int for end in ends) and list(ends) == sorted(ends)):
        raise ValueError("sentence_ends are not whole numbers in rising order")
    if not isinstance(cut_off := fields.get("cut_off") or False, bool):
        raise TypeError("cut_off is neither true nor false")
    return Candidate(text, fields.get("features", {}), fields.get("system"), ends, cut_off)


def _entry(fields: Any) -> Entry:
    candidates = list(map(_candidate, fields["candidates"]))
    if not 0 < len(candidates) <= CANDIDATES:
        raise ValueError(f"it has no candidate, or over {CANDIDATES:,}")
    source, origin = fields.get("source"), origin_from(fields)
    sparse = frozenset(fields.get("sparse", ()))
    optional = [source, *origin_fields(origin).values(), *sparse, *(c.system for c in candidates)]
    texts = [*(c.text for c in candidates), *(t for t in optional if t is not None)]
    if not all(isinstance(text, str) for text in texts):
        raise TypeError("a text is not a string")
    "".join(texts).encode()  # JSON can spell half a character, which no file can hold.
    if not all(math.isfinite(value) for c in candidates for value in c.features.values()):
        raise ValueError("a feature is not a finite number")
    return Entry(source, candidates, origin, sparse)
