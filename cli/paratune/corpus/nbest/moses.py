"""Reads and writes the `|||` n-best format of Moses and Marian."""

import math
import re
from collections.abc import Iterable, Iterator
from functools import lru_cache
from itertools import chain

from paratune.corpus.lines import one_line
from paratune.corpus.nbest.candidates import DECODER_SCORE, Candidate, Entry
from paratune.errors import InputError
from paratune.limits import CANDIDATES

_BARS, _ESCAPED_BAR = "|||", "&#124;"
_NAME = re.compile(r"\s(?=[^\s:=]*+[:=])(\S+?)[:=](?=\s|$|[-+.\d][\d.eE+-]*+(?:\s|$))")
# Between the text and the features, Marian may write word scores, and a hard or soft alignment.
_MARIAN_EXTRA = re.compile(r"\s*+(WordScores=.*|(?:[-+\d.,e\s]|nan)*+)")
# After each phrase, Moses may write its source span: |0-2|, or |0-2,wa=0-0 1-1 ,total=-3|.
_SOURCE_SPAN = re.compile(r"(?<!\S)\|\d++-\d++(,[^|]*+)?\|(\s++|$)")
_FACTORED_WORD = re.compile(r"[^|]++(\|[^|]++)++")  # Moses may write Haus|NN for Haus.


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
            values = " ".join(f"{_label(n)}= {value!r}" for n, value in candidate.features.items())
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
    features.setdefault(DECODER_SCORE, _finite(fields[last]))
    if "|" in (joined := _BARS.join(text)):
        joined = _SOURCE_SPAN.sub("", joined)
    return int(number), joined.strip(), features, sparse


def _is_factored(text: str) -> bool:
    """Tells whether all words have the same number of factors, which holds for an empty text."""
    words = text.split()
    return all(map(_FACTORED_WORD.fullmatch, words)) and len({w.count("|") for w in words}) < 2


def _label(name: str) -> str:
    """A system's name may hold spaces, which would end the name of its feature."""
    return "_".join(name.split())


def _features(field: str) -> tuple[dict[str, float], list[str]]:
    """Also names the sparse features, which Moses marks by an underscore in the name."""
    unnamed, *parts = _NAME.split(f" {field}")
    groups = {"feature": unnamed.split()}
    for name, values in zip(parts[::2], parts[1::2], strict=True):
        groups.setdefault(name, []).extend(values.split())
    names, sparse = _layout(tuple(groups), tuple(map(len, groups.values())))
    return dict(zip(names, _all_finite(list(chain(*groups.values()))), strict=True)), sparse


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


def _all_finite(texts: list[str]) -> list[float]:
    try:
        if math.isfinite(sum(values := list(map(float, texts)))):
            return values
    except ValueError:
        pass
    return list(map(_finite, texts))  # This slower way names the bad value.


def _finite(text: str) -> float:
    if not _is_number(text) or not math.isfinite(float(text)):
        raise ValueError(f"'{text.strip()[:40]}' is not a finite number")
    return float(text)
