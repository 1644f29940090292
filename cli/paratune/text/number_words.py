"""The words that stand for numbers or scale them, such as March, million and 万, from CLDR."""

import unicodedata
from collections import defaultdict
from collections.abc import Iterator, Sequence
from fractions import Fraction
from functools import cache, cached_property
from typing import TYPE_CHECKING

import regex

from paratune.text.languages import macrolanguage, primary_language

if TYPE_CHECKING:
    from babel import Locale

# A text of unknown language is read with the words of all of these.
_WIDESPREAD = "ar bn cs de en es fa fr he hi id it ko nl pl pt ru sv th tr uk vi"
_HAN_SCALES = {"十": 1, "百": 2, "千": 3, "万": 4, "萬": 4, "亿": 8, "億": 8, "兆": 12}
_HANGUL_HUNDRED = {"백": 2}  # CLDR has the other scales of Korean.
_HAN_NUMERAL = regex.compile("[〇零一二两兩三四五六七八九十百千万萬亿億]{1,30}")
_SPACE_OR_HYPHEN = r"(?:[\s-]|\s?[多余餘])?"  # Chinese puts "more than" before the scale.


class NumberWords:
    def __init__(self, locales: Sequence["Locale"], group_mark: str | None = None) -> None:
        self._locales = locales
        self.group_mark = group_mark  # It separates thousands, if the language is known.

    def scales_at(self, text: str, position: int) -> tuple[set[int], int]:
        """Returns the powers of ten that the words here may mean, and where those words end."""
        powers = {0}
        for _ in range(3):  # Scales multiply, as in 千万 or "mil millones".
            if not (word := self._scale_pattern.match(text, position)):
                break
            meant = self._scales.get(word[1].lower(), {0})
            powers, position = {a + b for a in powers for b in meant}, word.end()
        return powers, position

    def spelt_in(self, text: str) -> set[Fraction]:
        """Returns the values of the months and the Chinese numerals in the text."""
        months = (
            self._months.get(word, ()) for word in regex.findall(r"[\p{L}\p{M}]+", text.lower())
        )
        numbers = [month for found in months for month in found]
        return set(map(Fraction, [*numbers, *map(_han_value, _HAN_NUMERAL.findall(text))]))

    @cached_property
    def _scales(self) -> dict[str, set[int]]:
        scales = defaultdict(
            set, {word: {power} for word, power in (_HAN_SCALES | _HANGUL_HUNDRED).items()}
        )
        for locale in self._locales:
            for word, power in _scale_words(locale):
                scales[word].add(power)
        return dict(scales)

    @cached_property
    def _scale_pattern(self) -> regex.Pattern[str]:
        """A long word may have an ending, and a short one must not be the start of another."""
        words = (
            regex.escape(word)
            + r"(?![\p{Latin}\p{Cyrillic}])" * (len(word) < 5 and word < "\u0530")
            for word in sorted(self._scales, key=len, reverse=True)
        )
        return regex.compile(f"{_SPACE_OR_HYPHEN}({'|'.join(words)})", regex.IGNORECASE)

    @cached_property
    def _months(self) -> dict[str, set[int]]:
        months = defaultdict[str, set[int]](set)
        for locale in self._locales:
            for use, width in (
                ("format", "wide"),
                ("format", "abbreviated"),
                ("stand-alone", "wide"),
            ):
                for number, name in locale.months[use][width].items():
                    months[name.lower().rstrip(".")].add(number)
        return dict(months)


@cache
def number_words(language: str | None) -> NumberWords:
    from babel import Locale, localedata

    own = [primary_language(language), macrolanguage(language)] if language else []
    known = [code for code in own if code.isalpha() and localedata.exists(code)][:1]
    codes = known or _WIDESPREAD.split()
    # Only British English has the abbreviations "bn" and "tn".
    locales = [Locale.parse(code) for code in [*codes, *["en_GB"] * ("en" in codes)]]
    return NumberWords(locales, locales[0].number_symbols["latn"]["group"] if known else None)


def _scale_words(locale: "Locale") -> Iterator[tuple[str, int]]:
    if locale.language == "en":  # CLDR's English lacks the scales of India.
        yield from (("lakh", 5), ("lakhs", 5), ("crore", 7))
    for by_plural in locale.compact_decimal_formats.values():
        for patterns in by_plural.values():
            for magnitude, pattern in patterns.items():
                if found := regex.fullmatch(r"(0+)\s?(\p{L}[^0;]*?)(?:'\.')?", pattern.pattern):
                    yield found[2].lower(), len(magnitude) - len(found[1])


def _han_value(numeral: str) -> int:
    """Reads both 二〇一九 and 两千零一十九."""
    total = section = digits = 0
    for character in numeral:
        if (power := _HAN_SCALES.get(character)) is None:
            digits = digits * 10 + (
                2 if character in "两兩" else int(unicodedata.numeric(character))
            )
        elif power < 4:
            section, digits = section + (digits or 1) * 10**power, 0
        else:
            lower = total % 10**power + section + digits
            total, section, digits = total - total % 10**power + (lower or 1) * 10**power, 0, 0
    return total + section + digits
