"""Wraps any translator, so that each of a line's codes comes back exactly once.

A span may need several tries. Each try is written as a generator that yields the texts to
translate and is sent their candidates, so that the model gets the tries of all lines in one batch.
"""

import re
from collections.abc import Callable, Generator, Iterator, Sequence
from dataclasses import replace
from itertools import islice
from typing import NamedTuple, TypeVar

from paratune.engines.flaws import CHATTY, CODES_LOST, MISSING, UNTRANSLATED, Flaw, is_missing
from paratune.engines.protocols import Hypothesis, Search, Translator
from paratune.engines.translating import best_combinations
from paratune.engines.vocabulary.codec import LANGUAGE_TAG
from paratune.engines.wrappers.protection.message import Message
from paratune.engines.wrappers.protection.projection import (
    phrases_in,
    with_inner,
    with_tags,
    without_tags,
)
from paratune.engines.wrappers.protection.span import (
    Marked,
    Span,
    StandIns,
    WordFinder,
    has_letters,
    joined,
)
from paratune.text.markup import OBJECT, find_codes, find_names
from paratune.text.sentences import sentence_separator, split_sentences
from paratune.text.syntax import Syntax

# Models copy what looks like a product's name, and even small vocabularies have these characters.
_STAND_INS = (
    StandIns("X{}", re.compile(r"X ?([0-9]{1,4})(?![0-9])")),
    StandIns("({})", re.compile(r"[(（] ?([0-9]{1,4}) ?[)）]")),
)
_SURE, _LIKELY = 0.7, 0.4  # Tags go around words that are this similar to their phrase.
_WORDS = re.compile(r"\w(?:.*(?:\w|(?<=\w)[.!?]))?", re.DOTALL)


class Rendering(NamedTuple):
    """A span's translation with all of its codes."""

    marked: Marked
    hypothesis: Hypothesis  # Only its scores and flaws count.


Request = TypeVar("Request")
Outcome = TypeVar("Outcome")
# Yields a list of requests, is sent the candidates for each, and in the end returns its outcome.
Asking = Generator[list[Request], list[list[Hypothesis]], Outcome]
Attempts = Asking[str, list[Rendering]]


class ProtectedTranslator:
    """Keeps codes safe from a translator. A line without any passes through untouched.

    Args:
        translator: The model.
        copied_words: Finds the words that this model would garble. They are treated as codes.
        flags: Returns the formats that a line's file declares for it, by its number.
        reads_codes: Whether the model first gets a try with the real codes, as an LLM does.
    """

    def __init__(
        self,
        translator: Translator,
        copied_words: WordFinder = lambda _: (),
        flags: Callable[[int], Sequence[str]] = lambda _: (),
        reads_codes: bool = False,
    ) -> None:
        self.use, self._translator, self._copied_words = translator.use, translator, copied_words
        self._flags, self._reads_codes = flags, reads_codes

    def translate(
        self, numbered: Sequence[tuple[int, str]], search: Search
    ) -> list[list[Hypothesis]]:
        if not (numbered and (search.protect or search.protect_patterns)):
            return self._translator.translate(numbered, search)
        patterns = list(map(re.compile, search.protect_patterns))
        lines = _together([self._line(*line, patterns, search.nbest) for line in numbered])
        search = replace(search, protect=False, protect_patterns=())
        requests = next(lines)
        while True:
            replies = self._translator.translate(requests, search)
            try:
                requests = lines.send(replies)
            except StopIteration as finished:
                return list(finished.value)

    def _line(
        self, number: int, line: str, patterns: Sequence[re.Pattern[str]], count: int
    ) -> Asking[tuple[int, str], list[Hypothesis]]:
        tag = LANGUAGE_TAG.match(line)  # Every span needs it, since it picks the target language.
        prefix, text = (f"{tag[0]} ", line[tag.end() :].lstrip()) if tag else ("", line)
        flags = self._flags(number)
        is_prose = not (flags or find_codes(text, patterns) or any(self._copied_words(text)))
        if is_prose:
            (candidates,) = yield [(number, line)]
            names = [text[start:end] for start, end in find_names(text)]
            kept = [each for each in candidates if all(name in each.text for name in names)]
            if kept or is_missing(candidates[0].flaws):
                return kept or candidates
        attempts = self._attempts(text, Syntax.of(text, flags, patterns), patterns, count, is_prose)
        # A reply that changes a leading tag looks like a remark, and stand-ins may still work.
        texts, excused = next(attempts), CHATTY if self._reads_codes and not is_prose else ""
        while True:
            replies = yield [(number, each and prefix + each) for each in texts]
            # A line is whole or empty. A fallback would only hide that a request has failed.
            if failed := next((each for each in replies if _has_failed(each[0], excused)), None):
                return failed
            excused = ""
            try:
                texts = attempts.send(replies)
            except StopIteration as finished:
                empty = replies[0][0]._replace(text="")  # It keeps its scores, as features.
                return list(finished.value) or [_flawed(_flawed(empty, UNTRANSLATED), MISSING)]

    def _attempts(
        self,
        text: str,
        syntax: Syntax,
        patterns: Sequence[re.Pattern[str]],
        count: int,
        has_tried: bool,
    ) -> Asking[str, list[Hypothesis]]:
        """Returns the candidates of a line with codes, or none if every try fails."""
        message = Message.in_spans(text, syntax, patterns, self._copied_words)
        if not (spans := list(message.spans())):
            # A line without words gets the scores of an empty line, so that no feature is missing.
            (blank,) = yield [""]
            return [blank[0]._replace(text=message.assembled({}))]
        if self._reads_codes and not has_tried:
            whole = Message.in_lines(text, syntax, patterns)
            parts = yield from _together([_with_real_codes(span) for span in whole.spans()])
            if parts and all(parts):
                return _assembled(whole, parts, count)
        parts = yield from _together([_renderings(span, count) for span in spans])
        return _assembled(message, parts, count) if all(parts) else []


def _has_failed(reply: Hypothesis, excused: str) -> bool:
    return is_missing(reply.flaws) and all(flaw.name != excused for flaw in reply.flaws)


def _with_real_codes(span: Span) -> Attempts:
    (candidates,) = yield [span.as_written()]
    recognised = ((span.recognised(each.text), each) for each in candidates)
    return [Rendering(marked, each) for marked, each in recognised if marked]


def _assembled(message: Message, parts: list[list[Rendering]], count: int) -> list[Hypothesis]:
    """Returns the line's best distinct candidates, given the renderings of each of its spans."""
    spans, distinct = list(message.spans()), dict[str, Hypothesis]()
    for chosen, whole in _best_choices(parts, count):
        text = message.assembled(dict(zip(spans, chosen, strict=True)))
        distinct.setdefault(text, whole._replace(text=text))
    return list(distinct.values())


def _renderings(span: Span, count: int) -> Attempts:
    """Tries each strategy in turn, from the most fluent to the safest, until one keeps the codes.

    Returns up to `count` renderings, or none if every strategy fails.
    """
    projection = _Projection(span)
    if projection.phrases:
        projection.replies = yield projection.texts()
        if sure := projection.renderings(_SURE):
            return sure
    for stand_ins in _STAND_INS:
        (candidates,) = yield [span.for_model(stand_ins)]
        if sound := _restored(span, candidates, stand_ins):
            return sound
        if not span.source.codes:
            break
        if len(sentences := _sentences(span)) > 1:  # One failure need not spoil them all.
            return (yield from _by_sentence(sentences, count))
    if projection.phrases and (likely := projection.renderings(_LIKELY)):
        return [Rendering(marked, _flawed(each, CODES_LOST)) for marked, each in likely]
    return (yield from _in_pieces(span, count)) if span.source.codes else []


def _together(each: Sequence[Asking[Request, Outcome]]) -> Asking[Request, list[Outcome]]:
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


def _best_choices(
    parts: Sequence[Sequence[Rendering]], count: int
) -> Iterator[tuple[list[Marked], Hypothesis]]:
    """Yields the best ways to choose a rendering of each part, with their scores and flaws."""
    ranks = [[r.hypothesis._replace(text=str(rank)) for rank, r in enumerate(p)] for p in parts]
    for whole in best_combinations(ranks, " ", count):
        chosen = zip(parts, map(int, whole.text.split()), strict=True)
        yield [part[rank].marked for part, rank in chosen], whole._replace(sentence_ends=())


def _restored(span: Span, candidates: list[Hypothesis], stand_ins: StandIns) -> list[Rendering]:
    restored = ((span.restored(each.text, stand_ins), each) for each in candidates)
    return [Rendering(marked, each) for marked, each in restored if marked]


class _Projection:
    """Translates a span without its tags, and the phrase within each pair of them."""

    def __init__(self, span: Span) -> None:
        self._span, self.phrases = span, phrases_in(span.source)
        self.replies: list[list[Hypothesis]] = []
        sources = [without_tags(span.source), *(p.content for p in with_inner(self.phrases))]
        self._parts = [Span(source, span.syntax) for source in sources]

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
        return [Rendering(m, each) for m, each in tagged if m and self._span.accepts(m)]


def _sentences(span: Span) -> list[Span]:
    source, end, found = span.source, 0, []
    for sentence in split_sentences(source.skeleton):
        start = source.skeleton.index(sentence, end)
        found.append(Span(source.between(start, end := start + len(sentence)), span.syntax))
    return found


def _by_sentence(sentences: list[Span], count: int) -> Attempts:
    parts = yield from _together([_renderings(sentence, count) for sentence in sentences])
    if not all(parts):
        return []
    gap = Marked(sentence_separator([part[0].marked.skeleton for part in parts]))
    return [
        Rendering(joined([each for marked in chosen for each in (gap, marked)][1:]), whole)
        for chosen, whole in _best_choices(parts, count)
    ]


def _in_pieces(span: Span, count: int) -> Attempts:
    """Translates the texts between the codes apart, so that the model never sees a code."""
    places = {
        index: words.span()
        for index, text in enumerate(span.texts)
        if has_letters(text) and (words := _WORDS.search(text))
    }
    sources = [span.texts[index][start:end] for index, (start, end) in places.items()]
    candidates = yield sources
    pieces = [
        [Rendering(Marked(_fitted(h.text, source)), h) for h in own if _is_plain(h.text)]
        for source, own in zip(sources, candidates, strict=True)
    ]
    if not all(pieces):
        return []
    found = []
    for chosen, whole in _best_choices(pieces, count):
        texts = list(span.texts)
        for (index, (start, end)), piece in zip(places.items(), chosen, strict=True):
            texts[index] = texts[index][:start] + piece.skeleton + texts[index][end:]
        if texts != span.texts and (marked := span.from_pieces(texts)):
            found.append(Rendering(marked, _flawed(whole, CODES_LOST)))
    return found


def _is_plain(text: str) -> bool:
    return has_letters(text) and OBJECT not in text and not find_codes(text)


def _fitted(translation: str, source: str) -> str:
    """Removes the full stop that a model adds when it takes a few words for a sentence."""
    return translation.strip() if source[-1] in ".!?" else translation.strip().rstrip(".。")


def _flawed(hypothesis: Hypothesis, name: str) -> Hypothesis:
    return hypothesis._replace(flaws=(*hypothesis.flaws, Flaw(name)), sentence_ends=())
