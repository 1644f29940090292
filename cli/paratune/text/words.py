"""Counts and splits words, and finds repeated ones, in scripts with and without spaces."""

import re
from collections.abc import Iterator
from typing import NamedTuple

_HAN = re.compile("[\u3400-\u9fff\uf900-\ufaff\U00020000-\U0003134f]")
_KANA = re.compile("[\u3040-\u30ff\uff66-\uff9f]")
_HAN_SHARE = 0.6
# These scripts are written without spaces. Each has the rough share of a word in one character.
_UNSPACED = (
    (_HAN, _HAN_SHARE),
    (_KANA, 0.3),
    (re.compile("[\u0e00-\u109f\u1780-\u17ff]"), 0.2),  # Thai, Lao, Tibetan, Myanmar, Khmer
    # Tai Le, New Tai Lue, Tai Tham, Balinese, Javanese, Tai Viet
    (re.compile("[\u1950-\u19df\u1a20-\u1aaf\u1b00-\u1b7f\ua980-\ua9df\uaa80-\uaadf]"), 0.2),
    (re.compile("[\ua000-\ua48f]"), 0.6),  # Yi
)
_ANY_UNSPACED = re.compile(f"[{''.join(script.pattern[1:-1] for script, _ in _UNSPACED)}]")
_ETHIOPIC_WORDSPACE = "\u1361"
_LONGEST_PERIOD = 600  # In bytes. A longer phrase that repeats is not found.


def count_words(text: str) -> float:
    """Estimates the words of an unspaced script from its characters: 0.6 each for Chinese."""
    text = text.replace(_ETHIOPIC_WORDSPACE, " ")
    if text.isascii() or not _ANY_UNSPACED.search(text):
        return len(text.split())
    unspaced = sum(len(script.findall(text)) * share for script, share in _UNSPACED)
    spaced = sum(any(map(str.isalnum, word)) for word in _ANY_UNSPACED.sub(" ", text).split())
    return max(1.0, unspaced + spaced)


def unspaced_share(text: str) -> float:
    """Returns the share of the letters that are in scripts written without spaces."""
    if text.isascii():
        return 0.0
    letters = "".join(filter(str.isalpha, text))
    return len(_ANY_UNSPACED.findall(letters)) / max(1, len(letters))


def is_han_without_kana(text: str, fewest: int) -> bool:
    """Tells whether Han characters make up most of the words, and number at least `fewest`."""
    if _KANA.search(text):
        return False
    han = len(_HAN.findall(text))
    return han >= fewest and han * _HAN_SHARE > count_words(text) / 2


def split_tokens(text: str) -> list[str]:
    """Returns the words and punctuation marks. In unspaced scripts each character is a token."""
    import regex

    return regex.findall(r"[\p{L}\p{M}\p{N}]+|[^\s\0]", _ANY_UNSPACED.sub(r" \g<0> ", text))


class Repetition(NamedTuple):
    """Text that repeats back to back. Lengths are in UTF-8, which suits Chinese and English."""

    repeated: int  # The number of bytes after the first occurrence.
    unit: bytes

    def times(self) -> float:
        return self.repeated / len(self.unit) + 1

    def weight(self) -> float:
        return self.repeated * self.times()


def worst_repetition(text: str, step: int) -> Repetition | None:
    """Returns the heaviest repetition. One of under `2 * step` bytes may be overlooked."""
    data = text.casefold().encode(errors="replace") + b" "  # The last unit lacks its space.
    return max(_repetitions(data, step), key=Repetition.weight, default=None)


def _repetitions(data: bytes, step: int) -> Iterator[Repetition]:
    """Searches for the next copy of each `step` bytes, and extends the match in both directions."""
    position = 0
    while position + step < len(data):
        probe, following = data[position : position + step], position + step
        again = data.find(probe, position + 1, following + _LONGEST_PERIOD)
        if again > 0:
            period, start, end = again - position, position, following
            while start and data[start - 1] == data[start - 1 + period]:
                start -= 1
            while end + period < len(data) and data[end] == data[end + period]:
                end += 1
            if end - start >= period - 2:  # The last copy may end in other punctuation.
                yield Repetition(end - start, data[start : start + period])
                following = end
        position = following
