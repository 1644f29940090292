"""Decides which way a text runs on a page.

A browser that is left to decide goes by the first letter. It would then lay out Arabic or Hebrew
from left to right wherever a sentence begins with a Latin name or a tag.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal, Self

import regex

from paratune.text.languages import is_language, primary_language
from paratune.text.markup import find_codes

Direction = Literal["ltr", "rtl"]
_RIGHT_TO_LEFT_SCRIPTS = {"Adlm", "Arab", "Aran", "Hebr", "Mand", "Nkoo", "Rohg", "Syrc", "Thaa"}
_RIGHT_TO_LEFT_WORD = regex.compile(r"(?V1)[\p{L}&&[\p{bc=R}\p{bc=AL}]][\p{bc=R}\p{bc=AL}\p{M}]*")
_LEFT_TO_RIGHT_WORD = regex.compile(r"(?V1)[\p{L}&&\p{bc=L}][\p{bc=L}\p{M}]*")


@dataclass(frozen=True)
class Writing:
    """How one side of a test set is written: its sources, or all of its translations."""

    lang: str  # This is the value of HTML's `lang`, and is empty where the language is not known.
    usual: Direction

    @classmethod
    def of(cls, texts: Iterable[str], language: str | None = None) -> Self:
        """The language decides. Without one, most of the words of all the texts do."""
        if language and is_language(language):
            from langcodes import Language, tag_is_valid

            tag = Language.get(language if tag_is_valid(language) else primary_language(language))
            script = tag.maximize().script
            return cls(tag.to_tag(), "rtl" if script in _RIGHT_TO_LEFT_SCRIPTS else "ltr")
        right_to_left, left_to_right = _word_counts(texts)
        return cls("", "rtl" if right_to_left > left_to_right else "ltr")

    def direction(self, *texts: str) -> Direction:
        """Returns one direction for texts that are shown together, such as two translations.

        A test set of no known language may mix several, so there a text can differ from the rest.
        """
        if self.lang:
            return self.usual
        right_to_left, left_to_right = _word_counts(texts)
        if right_to_left > left_to_right:
            return "rtl"
        return self.usual if right_to_left or not left_to_right else "ltr"


def codes_to_isolate(texts: Iterable[str]) -> list[str]:
    """Lists the tags and placeholders of a page with right-to-left text, for `isolateCodes`.

    Left alone, such text shows `%(name)s` as `name)s)%`, and `&amp;` as `;amp&`.
    """
    distinct = set(texts)
    if not any(not text.isascii() and _RIGHT_TO_LEFT_WORD.search(text) for text in distinct):
        return []
    return sorted(
        {code.text for text in distinct for code in find_codes(text) if code.text.strip()}
    )


def _word_counts(texts: Iterable[str]) -> tuple[int, int]:
    """Counts the words that run from right to left, and those that run from left to right."""
    prose = "\n".join(map(_without_codes, texts))
    return len(_RIGHT_TO_LEFT_WORD.findall(prose)), len(_LEFT_TO_RIGHT_WORD.findall(prose))


def _without_codes(text: str) -> str:
    """Codes are written in Latin letters in every language. An ICU plural holds prose, though."""
    for code in reversed(find_codes(text)):
        if not code.branches:
            text = f"{text[: code.start]} {text[code.end :]}"
    return text
