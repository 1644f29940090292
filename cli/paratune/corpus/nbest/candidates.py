"""The entries and candidates of an n-best list, and their sentences paired with the source's."""

import math
import zlib
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import accumulate, pairwise

from paratune.corpus.pairs import Pair
from paratune.corpus.segments import Origin
from paratune.errors import InputError
from paratune.text.sentences import sentence_separator, split_sentences

DECODER_SCORE = "decoder"  # The feature by which the decoder itself ordered the candidates.
PICKED_SYSTEMS = "systems.txt"  # Beside the picks from a pool, this file says who wrote each.
_BATCH_CHARACTERS = 2_000_000

# How often so many source sentences become so many target sentences, after Gale and Church (1993).
_STEPS = {(1, 1): 0.89, (2, 1): 0.045, (1, 2): 0.045, (2, 2): 0.01, (3, 1): 0.005, (1, 3): 0.005}
_STEP_COSTS = {step: -math.log(share) for step, share in _STEPS.items()}
_UNPAIRED_COST = 12.0  # Lengths alone seldom prove that a sentence was left out or added.
_VARIANCE = 6.8  # The variance of a translation's length, for each character of its source.
_BAND = 25  # No pair lies more sentences than this from the diagonal.


@dataclass
class Candidate:
    text: str
    features: dict[str, float] = field(default_factory=dict)
    system: str | None = None  # In a pool, this is the system that wrote the text.
    sentence_ends: tuple[int, ...] = ()  # Where the decoder's sentences end in a paragraph.
    cut_off: bool = False  # The decoder's length limit ended the text, or one of its sentences.
    wrong_terms: int = 0  # So many of a glossary's terms are missing, or translated as it forbids.
    from_memory: bool = False  # It is an approved translation, and so has no flaws and no rivals.

    def sentences(self) -> list[str]:
        """Returns the sentences that the decoder joined, or none if that is not known."""
        if self.sentence_ends[-1:] != (len(self.text),):  # The text may have been edited since.
            return []
        return [self.text[start:end].strip() for start, end in pairwise([0, *self.sentence_ends])]


@dataclass
class Entry:
    """One segment and its candidates. The decoder's choice comes first."""

    source: str | None
    candidates: list[Candidate]
    origin: Origin = field(default_factory=Origin)
    sparse: frozenset[str] = frozenset()  # The features that Moses leaves out where they are 0.

    def mark(self) -> str:
        """Returns a short hash by which this segment can be recognised in another list."""
        return f"{zlib.crc32((self.source or self.candidates[0].text).strip().encode()):08x}"

    def authors(self) -> list[str]:
        """Names each candidate by its system, or by its rank if it has no system of its own."""
        names = dict[str, None]()
        for rank, candidate in enumerate(self.candidates, 1):
            own = candidate.system if candidate.system not in names else None
            names[own or f"candidate {rank}"] = None
        return list(names)

    def in_document(self, name: str | None) -> "Entry":
        return replace(self, origin=self.origin._replace(document=name))

    def require_source(self) -> str:
        if self.source is None:
            raise InputError("This n-best list has no source text. Add it with --src.")
        return self.source


def batches(entries: Iterable[Entry]) -> Iterator[list[Entry]]:
    """Groups whole entries so that a metric can score each group in little memory."""
    batch, size = list[Entry](), 0
    for entry in entries:
        batch.append(entry)
        size += sum(len(candidate.text) + 1 for candidate in entry.candidates)
        if size >= _BATCH_CHARACTERS:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch


def sentence_pairs(
    sources: Sequence[str], candidate: Candidate, language: str | None = None
) -> list[Pair]:
    """Cuts a candidate where the decoder joined its sentences, or else aligns them by length.

    Args:
        sources: The sentences of one source line.
        candidate: A translation of that line.
        language: The candidate's language, if it is known.
    """
    if len(sources) == 1:
        return [(sources[0], candidate.text)]
    if len(recorded := candidate.sentences()) == len(sources):
        return list(zip(sources, recorded, strict=True))
    targets = split_sentences(candidate.text, language)
    gaps = sentence_separator(sources), sentence_separator(targets, language)
    return [
        (gaps[0].join(sources[left]), gaps[1].join(targets[right]))
        for left, right in align([len(s) for s in sources], [len(t) for t in targets])
    ]


def align(sources: Sequence[int], targets: Sequence[int]) -> list[tuple[slice, slice]]:
    """Takes the sentences' lengths, and returns groups that hold each sentence once, in order."""
    # Both sides are scaled to the longer one, since a character holds more in some scripts.
    size = max(sum(sources), sum(targets))
    left, right = (
        [end * size / (sum(side) or 1) for end in accumulate(side, initial=0)]
        for side in (sources, targets)
    )
    slope = len(targets) / len(sources)
    best = {(0, 0): (0.0, 0, 0)}  # For so many sentences of each side: the cost, and the last step.
    for i in range(len(left)):
        first, last = int(i * slope) - _BAND, int((i + 1) * slope) + _BAND
        for j in range(max(first, int(i == 0)), min(last, len(targets)) + 1):
            best[i, j] = min(
                (
                    best[i - a, j - b][0]
                    + _cost(a, b, left[i] - left[i - a], right[j] - right[j - b]),
                    a,
                    b,
                )
                for a, b in (*_STEPS, (1, 0), (0, 1))
                if (i - a, j - b) in best
            )
    groups, i, j = [], len(sources), len(targets)
    while i or j:
        _, a, b = best[i, j]
        groups.append((slice(i - a, i), slice(j - b, j)))
        i, j = i - a, j - b
    return groups[::-1]


def _cost(sources: int, targets: int, source_length: float, target_length: float) -> float:
    if not (sources and targets):
        return _UNPAIRED_COST
    spread = _VARIANCE * (source_length + target_length + 1)
    return _STEP_COSTS[sources, targets] + (source_length - target_length) ** 2 / spread
