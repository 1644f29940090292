"""Splits a paragraph into sentences, and joins sentences as their script does.

sentencex proposes the cuts. A wrong cut harms a translation more than a missed one, so the
doubtful ones are then dropped.
"""

from bisect import bisect_left
from collections.abc import Iterator, Sequence
from functools import cache
from itertools import pairwise

import regex
from sentencex import get_sentence_boundaries

from paratune.text.languages import is_language, macrolanguage, primary_language

# sentencex never cuts within quotes or brackets, however long they are, so it is not shown them.
# It also crashes on some spaces that are not ASCII, and on half of a surrogate pair.
_HIDDEN = regex.compile(r'["“”„‘‚«»‹›()[\]（）「」『』《》\p{Cs}]|[^\S\0-\x7f]')
# These marks always end a sentence. sentencex lacks Khmer's, and overlooks the rest before a digit.
_SURE_END = regex.compile("[。！？។៕]")
_SHORT_QUOTE = regex.compile(
    r"""(?<!\w)"(?!\s)[^"]{1,80}"|[„“][^„“”]{1,80}[“”]|«[^«»]{1,80}»|»(?!\s)[^«»]{1,80}«"""
    r"|[(（][^()（）]{1,80}[)）]|\[[^][]{1,80}\]|[「『《][^「『《」』》]{1,30}[」』》]"
)
# What lies between a sentence's last mark and the next sentence. A no-break space is no such gap.
_SPACED_GAP = regex.compile(r"(?:\p{P}|\s[»›](?=\s))*+(?=[^\S\xa0\u202f])")
_UNSPACED_GAP = regex.compile(
    r"(?:(?<=[。！？｡។៕။።])|(?<=[\p{Han}\p{Hiragana}\p{Katakana}][!?]))"
    r'(?:[\p{Pe}\p{Pf}。！？!?]|"(?=\s))*+(?![，、]|(?<=[」』])[とっ])'
)
# These patterns are matched at a cut, and each finds a reason to doubt it.
_DOUBTFUL = regex.compile(
    r"""
      (?<= (?<![\w'’]) (?: \p{L} | \p{Lu}\p{Ll} | \p{Thai}{2,3} ) \. )  # An initial, or Ms.
    | (?<= (?: \b\p{L}{1,3} | \d ) \. | \.\. | … | ["\p{Pe}\p{Pi}\p{Pf}] ) \s* \p{Ll}
    | (?<= \b\p{Ll}{1,2} \. ) \s* \d
    """,
    regex.VERBOSE,
)
_ORDINAL = regex.compile(r"(?<=(?<![\w.,:])\d{1,3}\.)")
_DOTTED_ORDINALS = regex.compile("bs|cs|da|de|et|eu|fi|fo|hr|hu|is|lb|lv|nn|no|pl|sk|sl|sr|tr")
_LETTER = regex.compile(r"\p{L}")
_HAN_OR_KANA = regex.compile(r"[\p{Han}\p{Hiragana}\p{Katakana}]")


def split_sentences(paragraph: str, language: str | None = None) -> list[str]:
    """A text of one sentence comes back unchanged. Otherwise only the spaces at cuts are lost."""
    code = primary_language(language) if language else "en"
    cuts, letter = [0], _LETTER.search(paragraph)
    for cut in _likely_cuts(paragraph, code):
        # A piece without a letter, such as the number of a list item, is no sentence.
        if letter and letter.start() < cut and (letter := _LETTER.search(paragraph, cut)):
            cuts.append(cut)
    if len(cuts) == 1:
        return [paragraph]
    return [paragraph[start:end].strip() for start, end in pairwise([*cuts, len(paragraph)])]


def sentence_separator(sentences: Sequence[str], language: str | None = None) -> str:
    """Chinese and Japanese put nothing between sentences. Without a language, the text decides."""
    if language and (spaced := _spaces_sentences(language)) is not None:
        return " " * spaced
    text = "".join(sentences)
    return "" if len(_HAN_OR_KANA.findall(text)) > len(_LETTER.findall(text)) / 3 else " "


@cache
def _spaces_sentences(language: str) -> bool | None:
    return macrolanguage(language) not in ("zh", "ja") if is_language(language) else None


def _likely_cuts(paragraph: str, code: str) -> Iterator[int]:
    if not (ends := _proposed_ends(paragraph, code)):
        return
    quotes = [edge for quote in _SHORT_QUOTE.finditer(paragraph) for edge in quote.span()]
    for end in ends:
        gap = _UNSPACED_GAP.match(paragraph, end) or _SPACED_GAP.match(paragraph, end)
        if not gap or _DOUBTFUL.match(paragraph, cut := gap.end()):
            continue
        if _DOTTED_ORDINALS.fullmatch(code) and _ORDINAL.match(paragraph, cut):
            continue
        edge = bisect_left(quotes, cut)
        if edge % 2 == 0 or cut == quotes[edge]:
            yield cut
        elif cut + 1 == quotes[edge]:  # Only the closing quotation mark is left.
            yield cut + 1


def _proposed_ends(paragraph: str, code: str) -> list[int]:
    sentences = get_sentence_boundaries(code, _HIDDEN.sub(" ", paragraph))[:-1]
    ends = {sentence["start_index"] + len(sentence["text"].rstrip()) for sentence in sentences}
    return sorted(ends.union(mark.end() for mark in _SURE_END.finditer(paragraph)))
