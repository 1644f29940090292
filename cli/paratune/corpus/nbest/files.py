"""Reads and writes n-best lists: in an output folder, in JSON Lines or in Moses' format."""

import json
import math
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import lru_cache
from itertools import chain
from typing import Any

from paratune.corpus import folders
from paratune.corpus.lines import (
    Reading,
    format_of,
    in_step,
    one_line,
    open_for_writing,
    read_lines,
    read_own_lines,
)
from paratune.corpus.nbest.candidates import DECODER_SCORE, Candidate, Entry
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
_MALFORMED = ValueError, KeyError, TypeError, AttributeError, RecursionError, OverflowError
_BARS, _ESCAPED_BAR = "|||", "&#124;"
_NAME = re.compile(r"\s(?=[^\s:=]*+[:=])(\S+?)[:=](?=\s|$|[-+.\d][\d.eE+-]*+(?:\s|$))")
# Between the text and the features, Marian may write word scores, and a hard or soft alignment.
_MARIAN_EXTRA = re.compile(r"\s*+(WordScores=.*|(?:[-+\d.,e\s]|nan)*+)")
# After each phrase, Moses may write its source span: |0-2|, or |0-2,wa=0-0 1-1 ,total=-3|.
_SOURCE_SPAN = re.compile(r"(?<!\S)\|\d++-\d++(,[^|]*+)?\|(\s++|$)")
_FACTORED_WORD = re.compile(r"[^|]++(\|[^|]++)++")  # Moses may write Haus|NN for Haus.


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
        rest = self._parse()
        if (first := next(rest, None)) is None:
            raise InputError(f"{self} is empty. An n-best list needs at least one candidate.")
        entries = chain([first], rest)
        if source is None:
            yield from entries
            return
        for entry, segment in in_step(entries, source.segments("source"), self, source):
            origin = segment.origin if segment.origin.is_known() else entry.origin
            yield replace(entry, source=join_subwords(segment.text), origin=origin)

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
        "wrong_terms": candidate.wrong_terms,
        "from_memory": candidate.from_memory,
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
        except _MALFORMED as error:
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
    if type(wrong_terms := fields.get("wrong_terms") or 0) is not int or wrong_terms < 0:
        raise ValueError("wrong_terms is not a count")
    features, system = fields.get("features", {}), fields.get("system")
    from_memory = fields.get("from_memory") is True
    return Candidate(text, features, system, ends, cut_off, wrong_terms, from_memory)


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


def read_moses(lines: Iterable[str], name: object) -> Iterator[Entry]:
    segment, candidates, sparse = 0, list[Candidate](), set[str]()
    factored = True  # Moses writes factors in every line or in none, and any text may hold a bar.
    for line_number, line in enumerate(lines, 1):
        if not line.strip():
            continue
        try:
            number, text, features, own_sparse = _parse(line)
        except ValueError as error:
            raise InputError(
                f"{name}, line {line_number}: {error}. "
                "Write each line as NUMBER ||| TEXT ||| NAME= VALUE... ||| SCORE."
            ) from error
        if candidates and number == segment + 1:
            yield Entry(None, candidates, sparse=frozenset(sparse))
            segment, candidates, sparse = number, [], set()
        if number != segment:
            raise InputError(
                f"{name}, line {line_number}: segment {number} is out of order. Number the "
                "segments from 0, in order, and give each at least one candidate."
            )
        if factored := factored and _is_factored(text):
            text = " ".join(word.partition("|")[0] for word in text.split())
        candidates.append(Candidate(join_subwords(text.replace(_ESCAPED_BAR, "|")), features))
        sparse.update(own_sparse)
        if len(candidates) > CANDIDATES:
            raise InputError(
                f"{name}, line {line_number}: over {CANDIDATES:,} candidates a segment."
            )
    if candidates:
        yield Entry(None, candidates, sparse=frozenset(sparse))


def moses_lines(entries: Iterable[Entry]) -> Iterator[str]:
    for number, entry in enumerate(entries):
        for candidate in entry.candidates:
            text = one_line(candidate.text)
            if _BARS in text or _SOURCE_SPAN.search(text) or _is_factored(text):
                text = text.replace("|", _ESCAPED_BAR)
            # A system's name may hold spaces, which would end the name of its feature.
            values = " ".join(
                f"{'_'.join(n.split())}= {v!r}" for n, v in candidate.features.items()
            )
            total = candidate.features.get(DECODER_SCORE, 0.0)
            yield f"{number} ||| {text} ||| {values} ||| {total!r}"


def join_subwords(text: str) -> str:
    """Undoes BPE's `@@ ` and SentencePiece's `▁`, since metrics and other models need words."""
    if text.startswith("▁"):
        return text.replace(" ", "").replace("▁", " ").strip()
    return re.sub("@@( |$)", "", text) if "@@" in text else text


def _parse(line: str) -> tuple[int, str, dict[str, float], list[str]]:
    """Returns the segment's number, the text, its features, and the names of the sparse ones."""
    if "\r" in line and re.search(r"\r\d+ \|\|\|", line):
        raise ValueError("its lines end in lone CRs, and only LF ends a line")
    number, *fields = line.split(_BARS)
    # The score is sought from the right, since the text may hold ||| and alignments may follow.
    last = next((i for i in range(len(fields) - 1, 1, -1) if _is_number(fields[i])), None)
    if last is None or not number.strip().isdecimal():
        raise ValueError("this is not a line of an n-best list")
    text = fields[: last - 1]
    while len(text) > 1 and _MARIAN_EXTRA.fullmatch(text[-1]):
        text.pop()
    features, sparse = _features(fields[last - 1])
    features.setdefault(DECODER_SCORE, _finite([fields[last]])[0])
    if "|" in (joined := _BARS.join(text)):
        joined = _SOURCE_SPAN.sub("", joined)
    return int(number), joined.strip(), features, sparse


def _is_factored(text: str) -> bool:
    """Tells whether all words have the same number of factors, which holds for an empty text."""
    words = text.split()
    return all(map(_FACTORED_WORD.fullmatch, words)) and len({w.count("|") for w in words}) < 2


def _features(field: str) -> tuple[dict[str, float], list[str]]:
    """Also names the sparse features, which Moses marks by an underscore in the name."""
    unnamed, *parts = _NAME.split(f" {field}")
    groups = {"feature": unnamed.split()}
    for name, values in zip(parts[::2], parts[1::2], strict=True):
        groups.setdefault(name, []).extend(values.split())
    names, sparse = _layout(tuple(groups), tuple(map(len, groups.values())))
    return dict(zip(names, _finite(chain(*groups.values())), strict=True)), sparse


@lru_cache(maxsize=1000)
def _layout(groups: tuple[str, ...], sizes: tuple[int, ...]) -> tuple[list[str], list[str]]:
    """Returns a name for each value, and the sparse names. Most lines of a list share them."""
    sized = list(zip(groups, sizes, strict=True))
    names = [name if size == 1 else f"{name}_{n}" for name, size in sized for n in range(size)]
    return names, [name for name, size in sized if "_" in name and size == 1]


def _is_number(text: str) -> bool:
    try:
        float(text)
    except ValueError:
        return False
    return True


def _finite(texts: Iterable[str]) -> list[float]:
    with suppress(ValueError):
        if all(map(math.isfinite, values := list(map(float, texts)))):
            return values
    raise ValueError("a feature or score is not a finite number")
