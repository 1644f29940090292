"""Wraps any translator, so that each of a line's codes comes back exactly once."""

import re
from collections.abc import Sequence
from dataclasses import replace

from paratune.engines.protocols import Hypothesis, Search, Translator
from paratune.engines.vocabulary.codec import LANGUAGE_TAG
from paratune.engines.wrappers.protection.attempts import Asking, best_choices, renderings, together
from paratune.engines.wrappers.protection.message import Message


class ProtectedTranslator:
    def __init__(self, translator: Translator) -> None:
        self.use, self._translator = translator.use, translator

    def translate(
        self, numbered: Sequence[tuple[int, str]], search: Search
    ) -> list[list[Hypothesis]]:
        if not (numbered and (search.protect or search.protect_patterns)):
            return self._translator.translate(numbered, search)
        patterns = list(map(re.compile, search.protect_patterns))
        search = replace(search, protect=False, protect_patterns=())
        lines = together([_line(*line, patterns, search.nbest) for line in numbered])
        requests = next(lines)
        while True:
            replies = self._translator.translate(requests, search)
            try:
                requests = lines.send(replies)
            except StopIteration as finished:
                return list(finished.value)


def _line(
    number: int, line: str, patterns: Sequence[re.Pattern[str]], count: int
) -> Asking[tuple[int, str], list[Hypothesis]]:
    tag = LANGUAGE_TAG.match(line)  # It is an order to the model, which every part needs.
    message = Message(line[tag.end() :].lstrip() if tag else line, patterns)
    if not (stretches := list(message.stretches())):
        # A line without words gets the scores of an empty line, so that no feature is missing.
        (blank,) = yield [(number, "")]
        return [blank[0]._replace(text=message.assembled({}))]
    attempts = together([renderings(stretch, count) for stretch in stretches])
    try:
        texts = next(attempts)
        while True:
            texts = attempts.send((yield [(number, f"{tag[0]} {t}" if tag else t) for t in texts]))
    except StopIteration as finished:
        parts = finished.value
    # A candidate that has come through unchanged keeps the ends of its sentences.
    unchanged = {each.text: each.sentence_ends for _, each in parts[0]}
    distinct: dict[str, Hypothesis] = {}
    for chosen, whole in best_choices(parts, count):
        text = message.assembled(dict(zip(stretches, chosen, strict=True)))
        distinct.setdefault(text, whole._replace(text=text, sentence_ends=unchanged.get(text, ())))
    return list(distinct.values())
