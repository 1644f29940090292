"""Finds the characters of a text that a model's vocabulary loses."""

import unicodedata
from collections.abc import Callable, Sequence

from paratune.engines.flaws import UNKNOWN_CHARACTERS, Flaw
from paratune.engines.protocols import Likelihood, Scorer
from paratune.engines.vocabulary.codec import LANGUAGE_TAG, Codec


class CharacterCheck:
    def __init__(self, codec: Codec) -> None:
        self._codec = codec
        self._source, self._target = _Alphabet(self._can_read), _Alphabet(self._can_write)

    def flaws(self, source: str, target: str = "") -> tuple[Flaw, ...]:
        """Returns a flaw for each character that the model cannot read or could not write."""
        if tag := LANGUAGE_TAG.match(source):
            source = source[tag.end() :]
        lost = self._source.lost(source) | self._target.lost(target)
        return tuple(Flaw(UNKNOWN_CHARACTERS, character) for character in sorted(lost))

    def _can_read(self, character: str) -> bool:
        plain = unicodedata.normalize("NFKC", character)
        ids, plain_ids = self._codec.source_words([character, plain])
        # Most vocabularies read a character as its plain form. That does a ligature no harm, but
        # it changes what a superscript or a fraction means, as when 10⁶ becomes 106.
        is_special_number = unicodedata.category(character) == "No" and plain != character
        is_known = self._codec.source_unknown not in ids
        return is_known and not (is_special_number and ids == plain_ids)

    def _can_write(self, character: str) -> bool:
        (ids,) = self._codec.target_words([character])
        return character.isspace() or self._codec.decode(ids) == character


class CheckedScorer:
    """Adds the lost characters of each pair to another scorer's results."""

    def __init__(self, scorer: Scorer, codec: Codec) -> None:
        self._scorer, self._check, self.use = scorer, CharacterCheck(codec), scorer.use

    def score(self, pairs: Sequence[tuple[str, str]]) -> list[Likelihood]:
        return [
            Likelihood(found.logprob, found.tokens, self._check.flaws(*pair))
            for pair, found in zip(pairs, self._scorer.score(pairs), strict=True)
        ]


class _Alphabet:
    """Tries each distinct character once, so that checking a large corpus costs little."""

    def __init__(self, is_kept: Callable[[str], bool]) -> None:
        self._is_kept, self._kept, self._lost = is_kept, set[str](), set[str]()

    def lost(self, text: str) -> set[str]:
        if self._kept.issuperset(text):
            return set()
        # An accent that the vocabulary lacks may be part of a letter that it has.
        characters = set(unicodedata.normalize("NFC", text))
        for character in characters - self._kept - self._lost:
            (self._kept if self._is_kept(character) else self._lost).add(character)
        return characters & self._lost
