"""Translates and scores lines of any length with an engine, which takes only so many ids."""

import heapq
import logging
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import NamedTuple, Protocol

from paratune.engines.flaws import CUT_OFF, Flaw, is_missing
from paratune.engines.protocols import Hypothesis, Likelihood, Scorer, Search
from paratune.engines.vocabulary.characters import CharacterCheck
from paratune.engines.vocabulary.codec import LANGUAGE_TAG, Codec
from paratune.storage.workspace import EngineUse
from paratune.text.sentences import sentence_separator

logger = logging.getLogger(__name__)


class Finished(NamedTuple):
    ids: list[int]  # They do not include the end of the sentence.
    logprob: float
    cut_off: bool = False  # The length limit ended it, and not the model.

    def score(self, length_penalty: float) -> float:
        return float(self.logprob / (len(self.ids) + 1) ** length_penalty)


class Searcher(Protocol):
    @property
    def use(self) -> EngineUse: ...

    def search(
        self, sources: list[list[int]], seeds: list[list[int]], search: Search
    ) -> list[list[Finished]]: ...


class LineTranslator:
    """Encodes lines, cuts the over-long ones into parts, and decodes what the searcher finds."""

    def __init__(self, codec: Codec, searcher: Searcher) -> None:
        self.use, self._codec, self._searcher = searcher.use, codec, searcher
        self.characters = CharacterCheck(codec)

    def translate(
        self, numbered: Sequence[tuple[int, str]], search: Search
    ) -> list[list[Hypothesis]]:
        search.require_one_sample_or_beam()
        parts: list[list[int]] = []
        seeds: list[list[int]] = []
        spans, taken = [], Counter[int]()
        encoded = self._codec.source_words([line for _, line in numbered])
        for (number, line), ids in zip(numbered, encoded, strict=True):
            pieces = (
                self._codec.source_parts(ids, search.max_length) if line.strip() and ids else []
            )
            if len(pieces) > 1:
                logger.warning(
                    "Line %d has %d subwords in a row, which are translated in %d parts "
                    "(--max-length).",
                    *(number + 1, len(ids), len(pieces)),
                )
            spans.append(slice(len(parts), len(parts) + len(pieces)))
            parts += pieces
            seeds += [[search.seed, number, taken[number] + i] for i in range(len(pieces))]
            taken[number] += len(pieces)
        found = self._searcher.search(parts, seeds, search) if parts else []
        return [
            self._line(found[span], search, self.characters.flaws(line))
            for span, (_, line) in zip(spans, numbered, strict=True)
        ]

    def _line(
        self, parts: list[list[Finished]], search: Search, flaws: tuple[Flaw, ...]
    ) -> list[Hypothesis]:
        lists = [self._hypotheses(part, search, flaws) for part in parts or [[Finished([], 0.0)]]]
        if len(lists) == 1:
            return lists[0]
        separator = sentence_separator([each[0].text for each in lists])
        joined = best_combinations(lists, separator, search.nbest)
        return [whole._replace(sentence_ends=()) for whole in joined]  # A part is no sentence.

    def _hypotheses(
        self, found: list[Finished], search: Search, flaws: tuple[Flaw, ...]
    ) -> list[Hypothesis]:
        """Different subwords can spell the same text, which is then kept once."""
        distinct: dict[str, Hypothesis] = {}
        for each in sorted(found, key=lambda f: -f.score(search.length_penalty)):
            text, score = self._codec.decode(each.ids), each.score(search.length_penalty)
            own = (*flaws, Flaw(CUT_OFF)) if each.cut_off else flaws
            distinct.setdefault(text, Hypothesis(text, float(each.logprob), score, own))
            if len(distinct) == search.nbest:
                break
        return list(distinct.values())


class LineScorer:
    """Scores all of each pair, and reports the characters that the vocabulary lacks.

    A pair that is too long for the model is halved until it fits, and the scores are summed.
    """

    def __init__(self, codec: Codec, scorer: Scorer) -> None:
        self.use, self._codec, self._scorer = scorer.use, codec, scorer
        self._characters = CharacterCheck(codec)

    def score(self, pairs: Sequence[tuple[str, str]]) -> list[Likelihood]:
        parts = [list(self._parts(*pair)) for pair in pairs]
        scored, found = iter(self._scorer.score([part for own in parts for part in own])), []
        for pair, own in zip(pairs, parts, strict=True):
            logprobs, tokens, _ = zip(*islice(scored, len(own)), strict=True)
            found.append(Likelihood(sum(logprobs), sum(tokens), self._characters.flaws(*pair)))
        return found

    def _parts(self, source: str, target: str) -> Iterator[tuple[str, str]]:
        if self._codec.fits(source, target):
            yield source, target
            return
        tag = found[0] if (found := LANGUAGE_TAG.match(source)) else ""
        sources = (f"{tag} {half}".strip() for half in _halves(source.removeprefix(tag)))
        for half in zip(sources, _halves(target), strict=True):
            yield from self._parts(*half)


def _halves(text: str) -> tuple[str, str]:
    """Cuts at the last space before the middle, or at the middle if that has none before it."""
    middle = len(text) // 2
    cut = space if (space := text.rfind(" ", 1, middle + 1)) > 0 else middle
    return text[:cut].strip(), text[cut:].strip()


class _Ranked(NamedTuple):
    cost: float  # The lowest is best. It adds up over the parts.
    hypothesis: Hypothesis


def best_combinations(
    parts: Sequence[Sequence[Hypothesis]], separator: str, count: int
) -> list[Hypothesis]:
    """Returns the `count` distinct texts whose parts' scores have the highest sum, best first.

    Each part's candidates must come best first. Where they have no scores, their ranks count. If a
    part is missing, so is the whole.
    """
    if failed := next((part for part in parts if is_missing(part[0].flaws)), None):
        return list(failed)
    scored = all(hypothesis.score is not None for part in parts for hypothesis in part)
    ranked = [
        [
            _Ranked(-(h.score or 0) if scored else rank, h._replace(sentence_ends=(len(h.text),)))
            for rank, h in enumerate(part)
        ]
        for part in parts
    ]
    return [hypothesis for _, hypothesis in _combined(ranked, separator, count)]


def _combined(parts: Sequence[list[_Ranked]], separator: str, count: int) -> list[_Ranked]:
    """Divides and conquers: finds the best of each half, then merges the two lists with a heap."""
    if len(parts) == 1:
        return parts[0][:count]
    middle = len(parts) // 2
    left, right = (_combined(half, separator, count) for half in (parts[:middle], parts[middle:]))
    frontier = [(first.cost + right[0].cost, i, 0) for i, first in enumerate(left)]
    heapq.heapify(frontier)
    distinct: dict[str, _Ranked] = {}
    while frontier and len(distinct) < count:
        cost, i, j = heapq.heappop(frontier)
        whole = _joined(left[i].hypothesis, right[j].hypothesis, separator)
        distinct.setdefault(whole.text, _Ranked(cost, whole))
        if j + 1 < len(right):
            heapq.heappush(frontier, (left[i].cost + right[j + 1].cost, i, j + 1))
    return list(distinct.values())


def _joined(first: Hypothesis, second: Hypothesis, separator: str) -> Hypothesis:
    text = separator.join(filter(None, [first.text, second.text]))
    start = len(text) - len(second.text)
    return Hypothesis(
        text,
        _sum(first.logprob, second.logprob),
        _sum(first.score, second.score),
        tuple(dict.fromkeys([*first.flaws, *second.flaws])),
        (*first.sentence_ends, *(start + end for end in second.sentence_ends)),
    )


def _sum(first: float | None, second: float | None) -> float | None:
    return None if first is None or second is None else first + second
