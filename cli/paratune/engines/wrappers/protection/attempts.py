"""The ways to get a stretch through a model, from the one that reads best to the safest."""

import re
from collections.abc import Generator, Iterator, Sequence
from itertools import islice
from typing import NamedTuple, TypeVar

from paratune.engines.flaws import CODES_LOST, UNTRANSLATED, Flaw
from paratune.engines.joining import best_combinations
from paratune.engines.protocols import Hypothesis
from paratune.engines.wrappers.protection.projection import (
    phrases_in,
    with_inner,
    with_tags,
    without_tags,
)
from paratune.engines.wrappers.protection.span import Marked, Span, StandIns, has_letters, joined
from paratune.text.markup import OBJECT, find_codes

# Models copy what looks like a product's name, and even small vocabularies have these characters.
_STAND_INS = (
    StandIns("X{}", re.compile(r"X ?([0-9]{1,4})(?![0-9])")),
    StandIns("({})", re.compile(r"[(（] ?([0-9]{1,4}) ?[)）]")),
)
_SURE, _LIKELY = 0.7, 0.4  # Tags go around words that are this similar to their phrase.
_WORDS = re.compile(r"\w(?:.*(?:\w|(?<=\w)[.!?]))?", re.DOTALL)


class Rendering(NamedTuple):
    marked: Marked  # This is a translation with all of its codes.
    hypothesis: Hypothesis  # Only its scores and flaws count.


Request = TypeVar("Request")
Outcome = TypeVar("Outcome")
# It yields what the model must translate, and is sent the candidates for each of those.
Asking = Generator[list[Request], list[list[Hypothesis]], Outcome]
Attempts = Asking[str, list[Rendering]]


def renderings(stretch: Span, count: int) -> Attempts:
    """Returns up to `count` renderings, and always at least one."""
    projection = _Projection(stretch)
    if projection.phrases:
        projection.replies = yield projection.texts()
        if sure := projection.renderings(_SURE):
            return sure
    for stand_ins in _STAND_INS:
        (candidates,) = yield [stretch.for_model(stand_ins)]
        if sound := _restored(stretch, candidates, stand_ins):
            return sound
        if not stretch.source.codes:
            break
        if len(sentences := _sentences(stretch)) > 1:  # One failure need not spoil them all.
            return (yield from _by_sentence(sentences, count))
    if projection.phrases and (likely := projection.renderings(_LIKELY)):
        return [Rendering(marked, _flawed(each, CODES_LOST)) for marked, each in likely]
    if stretch.source.codes and (pieced := (yield from _in_pieces(stretch, count))):
        return pieced
    return [Rendering(stretch.source, _flawed(candidates[0], UNTRANSLATED))]


def together(each: Sequence[Asking[Request, Outcome]]) -> Asking[Request, list[Outcome]]:
    """Runs the generators side by side, so that the model gets their requests in one batch."""
    requests, outcomes = dict(enumerate(map(next, each))), {}
    while requests:
        replies = iter((yield [request for own in requests.values() for request in own]))
        for index, own in list(requests.items()):
            try:
                requests[index] = each[index].send(list(islice(replies, len(own))))
            except StopIteration as finished:
                outcomes[index] = finished.value
                del requests[index]
    return [outcomes[index] for index in range(len(each))]


def best_choices(
    parts: Sequence[Sequence[Rendering]], count: int
) -> Iterator[tuple[list[Marked], Hypothesis]]:
    """Yields the best ways to choose a rendering of each part, with their scores and flaws."""
    ranks = [[r.hypothesis._replace(text=str(rank)) for rank, r in enumerate(p)] for p in parts]
    for whole in best_combinations(ranks, " ", count):
        chosen = zip(parts, map(int, whole.text.split()), strict=True)
        yield [part[rank].marked for part, rank in chosen], whole._replace(sentence_ends=())


def _restored(stretch: Span, candidates: list[Hypothesis], stand_ins: StandIns) -> list[Rendering]:
    restored = ((stretch.restored(each.text, stand_ins), each) for each in candidates)
    return [Rendering(marked, each) for marked, each in restored if marked]


class _Projection:
    """Translates a stretch without its tags, and the phrase within each pair of them."""

    def __init__(self, stretch: Span) -> None:
        self._stretch, self.phrases = stretch, phrases_in(stretch.source)
        self.replies: list[list[Hypothesis]] = []
        sources = [without_tags(stretch.source), *(p.content for p in with_inner(self.phrases))]
        self._parts = [Span(source, stretch.reserved) for source in sources]

    def texts(self) -> list[str]:
        return [part.for_model(_STAND_INS[0]) for part in self._parts]

    def renderings(self, least: float) -> list[Rendering]:
        wholes, *contents = (
            _restored(part, candidates, _STAND_INS[0])
            for part, candidates in zip(self._parts, self.replies, strict=True)
        )
        clues = {
            # The source is a clue too, since a name often stays as it is.
            phrase.opening: [phrase.content.skeleton]
            + [_fitted(marked.skeleton, phrase.content.skeleton) for marked, _ in own[:3]]
            for phrase, own in zip(with_inner(self.phrases), contents, strict=True)
        }
        tagged = ((with_tags(marked, self.phrases, clues, least), each) for marked, each in wholes)
        return [Rendering(m, each) for m, each in tagged if m and self._stretch.accepts(m)]


def _sentences(stretch: Span) -> list[Span]:
    from paratune.text.sentences import split_sentences

    source, end, found = stretch.source, 0, []
    for sentence in split_sentences(source.skeleton):
        start = source.skeleton.index(sentence, end)
        found.append(Span(source.between(start, end := start + len(sentence)), stretch.reserved))
    return found


def _by_sentence(sentences: list[Span], count: int) -> Attempts:
    from paratune.text.sentences import sentence_separator

    parts = yield from together([renderings(sentence, count) for sentence in sentences])
    gap = Marked(sentence_separator([part[0].marked.skeleton for part in parts]))
    return [
        Rendering(joined([each for marked in chosen for each in (gap, marked)][1:]), whole)
        for chosen, whole in best_choices(parts, count)
    ]


def _in_pieces(stretch: Span, count: int) -> Attempts:
    """Translates the texts between the codes apart, so that the model never sees a code."""
    spans = {
        index: words.span()
        for index, text in enumerate(stretch.texts)
        if has_letters(text) and (words := _WORDS.search(text))
    }
    sources = [stretch.texts[index][start:end] for index, (start, end) in spans.items()]
    candidates = yield sources
    pieces = [
        [Rendering(Marked(_fitted(h.text, source)), h) for h in own if _is_plain(h.text)]
        or [Rendering(Marked(source), _flawed(own[0], UNTRANSLATED))]
        for source, own in zip(sources, candidates, strict=True)
    ]
    found = []
    for chosen, whole in best_choices(pieces, count):
        texts = list(stretch.texts)
        for (index, (start, end)), piece in zip(spans.items(), chosen, strict=True):
            texts[index] = texts[index][:start] + piece.skeleton + texts[index][end:]
        if texts != stretch.texts and (marked := stretch.from_pieces(texts)):
            found.append(Rendering(marked, _flawed(whole, CODES_LOST)))
    return found


def _is_plain(text: str) -> bool:
    return has_letters(text) and OBJECT not in text and not find_codes(text)


def _fitted(translation: str, source: str) -> str:
    """A model takes a piece for a sentence, and may end it with a full stop."""
    return translation.strip() if source[-1] in ".!?" else translation.strip().rstrip(".。")


def _flawed(hypothesis: Hypothesis, name: str) -> Hypothesis:
    return hypothesis._replace(flaws=(*hypothesis.flaws, Flaw(name)), sentence_ends=())
