"""Writes Serbian in Latin letters where the language asks for them, whichever a model has used."""

import re
from collections.abc import Sequence

from paratune.engines.protocols import Hypothesis, Search, Translator
from paratune.text.markup import flat_codes

_LATIN = "a b v g d đ e ž z i j k l lj m n nj o p r s t ć u f h c č dž š"
_SERBIAN = {
    ord(case(cyrillic)): case(latin)
    for cyrillic, latin in zip("абвгдђежзијклљмнњопрстћуфхцчџш", _LATIN.split(), strict=True)
    for case in (str.lower, str.title)
}


class LatinSerbianTranslator:
    def __init__(self, translator: Translator) -> None:
        self.use, self._translator = translator.use, translator

    def translate(
        self, numbered: Sequence[tuple[int, str]], search: Search
    ) -> list[list[Hypothesis]]:
        found = self._translator.translate(numbered, search)
        return [list(map(_transliterated, candidates)) for candidates in found]


def _transliterated(hypothesis: Hypothesis) -> Hypothesis:
    """A code keeps its letters. Since љ becomes lj, the sentences' ends move."""
    text = hypothesis.text
    letters = [character.translate(_SERBIAN) for character in text]
    for start, end in (word.span() for word in re.finditer(r"\w{2,}", text) if word[0].isupper()):
        letters[start:end] = map(str.upper, letters[start:end])  # LJUBAV, and not LjUBAV.
    for code in flat_codes(text):
        letters[code.start : code.end] = code.text
    ends = tuple(sum(map(len, letters[:end])) for end in hypothesis.sentence_ends)
    return hypothesis._replace(text="".join(letters), sentence_ends=ends)
