"""Drops pairs with garbled text: bytes that could not be decoded, or mojibake such as `fÃ¤hrt`."""

import re
from collections.abc import Sequence

from paratune.cleaning.filters.filter import KEEP, Filter, Verdict
from paratune.corpus.lines import UNDECODABLE
from paratune.corpus.pairs import Pair

_MISTAKEN_FOR_UTF8 = ("latin-1", "cp1252", "cp1250", "cp1251", "mac-roman", "cp437")
# In `«IRMÃ»` and `café…»` the last letter and the marks after it happen to be valid UTF-8.
_CLOSING_MARKS = r"(?<=\p{Lu}\p{Lu}|\p{L}\p{Ll})[\p{Pi}\p{Pf}\p{Pd}…®™\xa0]+(?![\w\P{ASCII}])"


def _misread_character() -> re.Pattern[str]:
    """Matches one UTF-8 character as it looks in one of those encodings."""

    def span(first: int, last: int, encoding: str) -> str:
        # Programs read the bytes that an encoding leaves undefined as in Latin-1.
        found = (bytes([b]).decode(encoding, "ignore") or chr(b) for b in range(first, last + 1))
        return "".join(found)

    tails, endings = "", []
    for encoding in _MISTAKEN_FOR_UTF8:
        tails += (tail := span(0x80, 0xBF, encoding))
        endings.append(f"(?<=[{span(0xC2, 0xDF, encoding)}][{tail}])")
        endings.append(f"(?<=[{span(0xE0, 0xF4, encoding)}][{tail}]{{2}})")
    # The later bytes are rarer in sound text than the first, so the search begins with them.
    return re.compile(f"[{tails}](?<=[^\0-\x7f].)(?:{'|'.join(endings)})")


_MISREAD = _misread_character()


class EncodingFilter(Filter):
    def judge(self, pairs: Sequence[Pair]) -> list[Verdict]:
        return [
            Verdict("encoding") if _is_garbled(source) or _is_garbled(target) else KEEP
            for source, target in pairs
        ]


def _is_garbled(text: str) -> bool:
    if text.isascii():
        return False
    if UNDECODABLE in text or "\ufffd" in text:
        return True
    # ftfy tells mojibake from sound text, but is too slow to see every line.
    if not _MISREAD.search(text):
        return False
    import ftfy
    import regex

    text = regex.sub(_CLOSING_MARKS, ".", text)
    return bool(_MISREAD.search(text)) and ftfy.fix_encoding(text, fix_c1_controls=False) != text
