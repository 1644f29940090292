"""Dev and test sentences, which must stay out of the training data."""

import unicodedata
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from itertools import chain

from paratune.corpus.parallel import Corpus
from paratune.corpus.texts import Text


@dataclass(frozen=True)
class HeldOut:
    corpora: tuple[Corpus, ...] = ()
    texts: tuple[Text, ...] = ()

    def matcher(self) -> Callable[[str], bool]:
        """Tells if a sentence is among them, whatever its case and spacing."""
        sides = (side for corpus in self.corpora for pair in corpus.pairs() for side in pair)
        known = set(map(_bare, chain(sides, *(text.lines() for text in self.texts))))
        return partial(_is_among, known)


def _is_among(known: set[str], sentence: str) -> bool:
    return bool(known) and _bare(sentence) in known


def _bare(sentence: str) -> str:
    return "".join(unicodedata.normalize("NFC", sentence).casefold().split())
