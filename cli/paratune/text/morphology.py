"""Tells which dictionary words a word in a text may stand for, whole or in part.

simplemma's lemmas are exact, but only for the words that it knows. Snowball's stems cover any word,
but confuse `operator` with `operation`. So stems count only for unknown words, or if `is_lenient`.
"""

import re
import threading
import unicodedata
from collections.abc import Iterator
from functools import cache, cached_property, lru_cache
from typing import Any, NamedTuple

from paratune.text.languages import macrolanguage, primary_language

PADDING = "\u034f"  # This mark joins any token, and does not change it.
_CACHED_WORDS = 200_000
_LOADING = threading.Lock()
_DICTIONARY_CODES = {"no": "nb", "bs": "hbs", "hr": "hbs", "sr": "hbs", "sh": "hbs", "fil": "tl"}
_STEMMER_CODES = {"nn": "no", "bs": "sr", "hr": "sr", "sh": "sr", "ms": "id"}
# These languages write a compound as one word.
_COMPOUNDING = frozenset({"af", "da", "de", "et", "fi", "hu", "is", "lb", "nl", "nn", "no", "sv"})
_SHORTEST_PART, _LONGEST_COMPOUND = 3, 60
_DISTINCTIVE = 5  # A word with this many letters seldom occurs within another by chance.
# Arabic and Hebrew join "and", "the" and some prepositions to the next word.
_PROCLITICS = re.compile("[وف]?(?:[بك]?ال|لل|[بكل])?|ו?(?:כ?ש)?[בכלמ]?ה?")
_KOREAN_PARTICLES = re.compile(
    "들?(?:[이가을를은는의에와과도만로나]|으로|에서|에게|부터|까지|보다|처럼|마다|입니다|이다)*"
)
_KATAKANA = re.compile("[ァ-ヿｦ-ﾟ]+")
# A dictionary gives Japanese and Korean verbs an ending that their other forms lack.
_LIGHT_VERB = re.compile("(?<=..)(?:する|하다|되다)$")
_VERB_ENDING = re.compile("(?<=[一-鿿ぁ-ん])[うくぐすつぬぶむるい]$")
# A reflexive verb's pronoun moves and changes: se connecter, but connectez-vous.
_REFLEXIVE = re.compile("^(?:sich |zich |se |s['’](?=..))| (?:se|si|sa|się|sig|seg)$")
# Hyphens, the vowel signs that Arabic and Hebrew mostly leave out, and the last of ユーザー.
_OPTIONAL = re.compile(f"[-‐‑\xad\u200d{PADDING}\u0591-\u05c7\u0640\u064b-\u0652]|(?<=...)[ーｰ]$")
_SAME_LETTERS = str.maketrans("’ёأإآیک", "'еااايك")


class Reading(NamedTuple):
    """A word, or a part of one, with the keys under which a term may be listed."""

    start: int
    end: int
    keys: frozenset[str]


class Morphology:
    """Get one through `morphology_of`, since each remembers the words that it has seen.

    Args:
        language: One without a dictionary or stemmer has its words matched as they are written.
        is_lenient: A doubtful form counts. This suits looking for a word that is expected.
    """

    def __init__(self, language: str, is_lenient: bool) -> None:
        self.language, self._is_lenient = primary_language(language), is_lenient
        self.readings = lru_cache(_CACHED_WORDS)(self._readings)
        self._is_words = lru_cache(_CACHED_WORDS)(self._consists_of_words)

    def fold(self, word: str) -> str:
        """Removes the differences of case and spelling that never make another word."""
        if self.language in ("tr", "az"):
            word = word.replace("I", "ı").replace("İ", "i")
        if word.isascii():
            return word.lower().replace("-", "").replace("''", "'")
        word = unicodedata.normalize("NFKC", _OPTIONAL.sub("", word))
        return word.casefold().translate(_SAME_LETTERS)

    def fixed_part(self, phrase: str) -> str:
        """Removes what a dictionary's form of a verb has, and its other forms may lack."""
        stem = phrase if phrase.isascii() else _LIGHT_VERB.sub("", phrase)
        if not self._is_lenient or stem != phrase:
            return stem
        return _VERB_ENDING.sub("", _REFLEXIVE.sub("", phrase))

    def entry_keys(self, word: str) -> frozenset[str]:
        """Returns the keys of a term's word. A reading that has one of them is a form of it.

        English words need not agree with others, so `fixed` or `sales` is meant as it is written.
        """
        keys = {self.fold(word), self._stem(word)}
        return frozenset(keys if self.language == "en" else keys | {self.lemma(word)})

    def lemma(self, word: str) -> str:
        if not self._dictionary:
            return self.fold(word)
        spelling = self.fold(word) if word.isupper() else _OPTIONAL.sub("", word)
        return self.fold(_lemmatiser().get_lemma(spelling or word, self._dictionary) or word)

    def knows(self, word: str) -> bool:
        if not self._dictionary:
            return False
        spellings = word.lower(), word.capitalize()
        return any(_lemmatiser().is_dictionary_member(each, self._dictionary) for each in spellings)

    def _readings(self, word: str) -> list[Reading]:
        spans = dict.fromkeys([(0, len(word)), *self._parts(word)])
        return [Reading(start, end, self._keys(word[start:end])) for start, end in spans]

    def _keys(self, word: str) -> frozenset[str]:
        keys = {self.fold(word), self.lemma(word)}
        if self._is_lenient or not self.knows(word):
            keys |= set(map(self._stem, keys))
        return frozenset(keys)

    def _parts(self, word: str) -> Iterator[tuple[int, int]]:
        """Yields the start and end of each stretch of the word that may be a word itself."""
        size = len(word)
        if size > _LONGEST_COMPOUND or "." in word:  # A name such as Node.js has no parts.
            return
        if self.language == "ko" and not word.isascii():
            # A term of two syllables or more may stand in a compound, and before any ending.
            starts = [0, *range(2, size)]
            yield from ((start, end) for start in starts for end in range(start + 2, size + 1))
            yield from [(0, 1)] * bool(_KOREAN_PARTICLES.fullmatch(word, 1))
            return
        if _KATAKANA.fullmatch(word):  # ファイル is in ファイルシステム, but ログ not in カタログ.
            least = 2 if self._is_lenient else 4
            starts, ends = [0, *range(3, size)], [*range(size - 2), size]
            yield from ((start, end) for start in starts for end in ends if end - start >= least)
            return
        starts = [n for n in range(1, size - 2) if _PROCLITICS.fullmatch(word, 0, n)]
        if starts and (self._is_lenient or not self._is_base_form(word)):
            yield from ((start, size) for start in starts)
        if self.language in _COMPOUNDING:
            yield from self._compound_parts(word)
        if self._is_lenient and not self.knows(word):  # A name or a new word, with any ending.
            yield from ((0, end) for end in range(_DISTINCTIVE - 1, size))

    def _compound_parts(self, word: str) -> Iterator[tuple[int, int]]:
        """A part counts if the rest is words too: `art` in Dokumentart, but not in Start."""
        size = len(word)
        cuts = range(_SHORTEST_PART, size - _SHORTEST_PART + 1)
        starts = [0, *(cut for cut in cuts if self._is_words(word[:cut]))]
        ends = [size, *(cut for cut in cuts if self._is_words(word[cut:]))]
        ends += [end - 1 for end in ends[1:] if word[end - 1] == "s"]  # As in Zugriffs|recht.
        if self._is_lenient:
            yield from ((cut, size) for cut in cuts if size - cut >= _DISTINCTIVE)
        elif self.knows(word):  # So short a rest is mostly an affix: Vorteil is no kind of Teil.
            starts = [start for start in starts if start != _SHORTEST_PART]
            ends = [end for end in ends if end != size - _SHORTEST_PART]
        yield from ((a, b) for a in starts for b in ends if b - a >= _SHORTEST_PART)

    def _consists_of_words(self, text: str) -> bool:
        if self.knows(text) or (len(text) > 4 and text[-1] == "s" and self.knows(text[:-1])):
            return True
        cuts = range(_SHORTEST_PART + 1, len(text) - _SHORTEST_PART)
        return any(self.knows(text[cut:]) and self._is_words(text[:cut]) for cut in cuts)

    def _is_base_form(self, word: str) -> bool:
        return self.knows(word) and self.lemma(word) == self.fold(word)

    def _stem(self, word: str) -> str:
        """Marks the stem, so that it never equals another word."""
        folded = self.fold(word)
        return f"{self._stemmer.stemWord(folded)}-" if self._stemmer else folded

    @cached_property
    def _dictionary(self) -> str | None:
        from simplemma.strategies.dictionaries.dictionary_factory import SUPPORTED_LANGUAGES

        codes = (_DICTIONARY_CODES.get(code, code) for code in self._codes())
        if found := next((code for code in codes if code in SUPPORTED_LANGUAGES), None):
            with _LOADING:  # Each of an LLM's threads would otherwise load the dictionary itself.
                _lemmatiser().is_dictionary_member("a", found)
        return found

    @cached_property
    def _stemmer(self) -> Any:
        from Stemmer import Stemmer

        for code in self._codes():
            try:
                return Stemmer(_STEMMER_CODES.get(code, code), 0)
            except KeyError:
                continue
        return None

    def _codes(self) -> tuple[str, str]:
        return self.language, macrolanguage(self.language)


@cache
def morphology_of(language: str, is_lenient: bool) -> Morphology:
    return Morphology(language, is_lenient)


@cache
def _lemmatiser() -> Any:
    from simplemma.strategies import DefaultStrategy

    return DefaultStrategy(low_memory=True)  # Finnish or Polish would otherwise take 500 MB.
