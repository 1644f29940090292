"""Dev and test sentences, which must stay out of the training data."""

import html
import re
import unicodedata
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cache, partial
from itertools import chain
from typing import Any

from xxhash import xxh3_64_intdigest

from paratune.corpus.pairs import LeftOut, Pair
from paratune.corpus.parallel import Corpus
from paratune.corpus.texts import Text
from paratune.errors import InputError

_ASCII_NON_WORD = bytes(code for code in range(128) if not chr(code).isalnum())
_ESCAPED_AMPERSAND = re.compile("&(?:amp;)+")


@dataclass(frozen=True)
class HeldOut:
    corpora: tuple[Corpus, ...] = ()
    texts: tuple[Text, ...] = ()
    sentences: tuple[str, ...] = ()  # For callers that have the sentences in memory.

    def matcher(self) -> Callable[[str], bool]:
        """Returns a function that tells whether a sentence is among them.

        It ignores case, spacing, punctuation and XML escapes, which Moses' scripts all change.
        """
        return partial(_is_among, self._known())

    def hashes(self) -> list[int]:
        """Returns the `sentence_hash` of each, to find them in a corpus that has no text."""
        return [xxh3_64_intdigest(bare.encode()) for bare in self._known()]

    def _known(self) -> set[str]:
        known = set(map(_bare, self.sentences))
        for corpus in self.corpora:
            known |= _require_some(chain.from_iterable(map(_texts_of, corpus.pairs())), corpus.path)
        for text in self.texts:
            known |= _require_some(text.lines(), text.path)
        return known


def sentence_hash(sentence: str) -> int:
    """Encoded corpora store this, so a change in `_bare` needs a new revision of `encode`."""
    return xxh3_64_intdigest(_bare(sentence).encode())


def _texts_of(pair: Pair) -> Iterable[str]:
    """A row that its reader left out, such as a ragged one, still holds test sentences."""
    return "\t".join(pair.found).split("\t") if isinstance(pair, LeftOut) else pair


def _require_some(sentences: Iterable[str], path: str) -> set[str]:
    if not (found := set(map(_bare, sentences)) - {""}):
        raise InputError(f"{path} has no sentences, so it would exclude nothing. Check the file.")
    return found


def _is_among(known: set[str], sentence: str) -> bool:
    return bool(known) and _bare(sentence) in known


def _bare(sentence: str) -> str:
    """Returns the letters and digits, or for a sentence that has none, all but the spaces."""
    if "&" in sentence:
        # A tokeniser splits the escapes that were already in the text, and escapes them again.
        sentence = html.unescape(_ESCAPED_AMPERSAND.sub("&", "".join(sentence.lower().split())))
    # Deleting bytes is much quicker than the pattern, which then sees only lines beyond ASCII.
    bare = sentence.encode().translate(None, _ASCII_NON_WORD).decode()
    if not bare.isascii():
        bare = unicodedata.normalize("NFKC", bare if bare.isalnum() else _non_word().sub("", bare))
    return bare.casefold() or "".join(sentence.split())


@cache
def _non_word() -> Any:
    import regex

    return regex.compile(r"[^\p{L}\p{M}\p{N}]+")
