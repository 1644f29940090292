"""Gives a model that was trained on sentences one sentence at a time."""

from collections.abc import Sequence
from itertools import islice

from paratune.corpus.nbest.candidates import Candidate, Entry
from paratune.engines.flaws import is_cut_off
from paratune.engines.protocols import Hypothesis, Search, Translator
from paratune.engines.translating import best_combinations
from paratune.engines.vocabulary.codec import LANGUAGE_TAG
from paratune.engines.wrappers.checks import OutputChecks
from paratune.text.languages import Languages
from paratune.text.sentences import sentence_separator, split_sentences


class SentenceTranslator:
    def __init__(self, translator: Translator, languages: Languages | None) -> None:
        self.use, self._translator = translator.use, translator
        self._source = languages.source if languages else None
        self._target = languages.target if languages else None
        self._checks = OutputChecks.of(languages)

    def translate(
        self, numbered: Sequence[tuple[int, str]], search: Search
    ) -> list[list[Hypothesis]]:
        if not search.split:
            return self._translator.translate(numbered, search)
        lines = [(n, each_tagged(split_sentences(line, self._source))) for n, line in numbered]
        sentences = [(number, sentence) for number, line in lines for sentence in line]
        found = iter(self._translator.translate(sentences, search))
        return [self._whole(line, list(islice(found, len(line))), search) for _, line in lines]

    def _whole(
        self, sentences: list[str], parts: list[list[Hypothesis]], search: Search
    ) -> list[Hypothesis]:
        """Joins the sentences' candidates into the paragraph's n-best list.

        The best combinations differ in only a few words, so all may share one flawed sentence.
        Half of the list is therefore reserved for combinations without a flaw.
        """
        if len(parts) == 1:
            return parts[0]
        separator = sentence_separator([part[0].text for part in parts], self._target)
        best = best_combinations(parts, separator, search.nbest)
        if len(best) == 1:
            return best
        sound_parts = list(map(self._least_flawed, sentences, parts))
        sound = {h.text: h for h in best_combinations(sound_parts, separator, search.nbest // 2)}
        others = [h.text for h in best if h.text not in sound][: search.nbest - len(sound)]
        wanted = {*sound, *others}
        return list(({h.text: h for h in best if h.text in wanted} | sound).values())

    def _least_flawed(self, sentence: str, hypotheses: list[Hypothesis]) -> list[Hypothesis]:
        candidates = [Candidate(h.text, cut_off=is_cut_off(h.flaws)) for h in hypotheses]
        avoided = self._checks.avoided(Entry(sentence, candidates))
        return [h for h, is_avoided in zip(hypotheses, avoided, strict=True) if not is_avoided]


def each_tagged(sentences: Sequence[str]) -> list[str]:
    """Repeats a leading tag such as >>deu<<, since it chooses the language of one input only."""
    first, *others = sentences
    tag = LANGUAGE_TAG.match(first)
    return [first, *(f"{tag[0]} {sentence}" if tag else sentence for sentence in others)]
