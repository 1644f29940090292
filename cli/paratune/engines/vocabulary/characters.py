"""Finds the characters that a model's vocabulary lacks, and the words that it would garble."""

import unicodedata
from collections.abc import Callable, Iterator

import regex

from paratune.engines.flaws import UNKNOWN_CHARACTERS, Flaw
from paratune.engines.vocabulary.codec import LANGUAGE_TAG, Codec
from paratune.text.languages import alphabet

# Each language has its own sentence punctuation, so the source's is never copied.
_PUNCTUATION = regex.compile(r"[\p{Z}\p{C}\p{Term}\p{QMark}\p{Dash}\p{Ps}\p{Pe}¿¡…]")
_WORD = regex.compile(
    r"""
      # A figure with its symbols, such as ₹1,500.50, 10⁶, km² or H₂O.
      (?: (?=[\p{N}\p{S}]) \X | (?<=\d) [.,] (?=\d)
        | \p{LC}{1,2} (?=\p{No}) | (?<=\p{No}) \p{LC}{1,2} (?!\p{LC}) )+
      # Letters with and without case are kept apart, since 的 may touch a name in Latin letters.
    | [\p{LC}\p{M}\\]+ | [\p{Lo}\p{Lm}\p{M}]+ | \S
    """,
    regex.VERBOSE,
)


class CharacterCheck:
    """Says what a model cannot read or write."""

    def __init__(self, codec: Codec) -> None:
        self._codec = codec
        self._source, self._target = _Alphabet(self._can_read), _Alphabet(self._can_write)
        self._kept = _Alphabet(self._survives)

    def flaws(self, source: str, target: str = "") -> tuple[Flaw, ...]:
        """Returns a flaw for each character that the model cannot read or could not write."""
        if tag := LANGUAGE_TAG.match(source):
            source = source[tag.end() :]
        lost = self._source.lost(source) | self._target.lost(target)
        return tuple(Flaw(UNKNOWN_CHARACTERS, character) for character in sorted(lost))

    def copied_words(self, text: str, language: str | None) -> Iterator[tuple[int, int]]:
        """Yields the start and end of each word that the model would garble, such as Győr or ₹500.

        Words of the source `language` are left to the model, even if it lacks one of their letters:
        German's Änderung, or Russian or Chinese in their own scripts.
        """
        if not (lost_here := self._kept.lost(text)):
            return
        own = alphabet(language) if language else frozenset()
        scripts = set(map(_script, own or set(text) - lost_here)) - {"LATIN", ""}
        for word in _WORD.finditer(text):
            lost = self._kept.lost(word[0])
            if (
                lost - own
                and scripts.isdisjoint(map(_script, word[0]))
                and not self._knows(word[0])
            ):
                yield word.span()

    def unwritable_letters(self, language: str) -> list[str]:
        """Returns the letters of the target language that the model cannot write."""
        return sorted(self._target.lost(" ".join(alphabet(language))))

    def _knows(self, word: str) -> bool:
        """A vocabulary of whole words knows a word, although it has none of its letters."""
        unknown = self._codec.source_unknown
        return word.isalpha() and unknown not in self._codec.source_words([word])[0]

    def _survives(self, character: str) -> bool:
        """A model can translate a letter that it cannot write, but must write a symbol as it is."""
        if _PUNCTUATION.match(character):
            return True
        if regex.match(r"[\p{S}\p{No}]", character):
            is_wide = unicodedata.east_asian_width(character) == "F"  # The ＋ of Chinese is a +.
            written = unicodedata.normalize("NFKC", character) if is_wide else character
            return self._can_read(character) and self._can_write(written)
        return self._can_read(character)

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


def _script(character: str) -> str:
    """Returns LATIN, CYRILLIC, CJK and so on for a letter, and nothing for any other character."""
    return unicodedata.name(character, "").partition(" ")[0] if character.isalpha() else ""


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
