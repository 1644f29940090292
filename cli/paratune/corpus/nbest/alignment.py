"""Pairs the sentences of a paragraph with those of its translation."""

import math
from collections.abc import Sequence
from itertools import accumulate

from paratune.corpus.nbest.candidates import Candidate
from paratune.corpus.pairs import Pair
from paratune.text.sentences import sentence_separator, split_sentences

# How often so many source sentences become so many target sentences, after Gale and Church (1993).
_STEPS = {(1, 1): 0.89, (2, 1): 0.045, (1, 2): 0.045, (2, 2): 0.01, (3, 1): 0.005, (1, 3): 0.005}
_STEP_COSTS = {step: -math.log(share) for step, share in _STEPS.items()}
_UNPAIRED_COST = 12.0  # Lengths alone seldom prove that a sentence was left out or added.
_VARIANCE = 6.8  # The variance of a translation's length, for each character of its source.
_BAND = 25  # No pair lies more sentences than this from the diagonal.


def sentence_pairs(
    sources: Sequence[str], candidate: Candidate, language: str | None = None
) -> list[Pair]:
    """`sources` are a line's sentences, and `language` is the candidate's.

    The decoder records where it joined sentences. Any other candidate is aligned by length.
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
