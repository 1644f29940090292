"""Compares the numbers of a source and its translation by their digits, in any script or format.

Zeros and separators are ignored, so 1,500 equals 1.500, and 20.4 million equals 2040万.
"""

import re
import unicodedata

_NUMBER = re.compile(r"\d+(?:[.,٫٬'’·．]\d+|\s\d{3}(?!\d))*")
_DIGITS = re.compile(r"\d+")
_LARGEST_SPELT = 24  # Smaller numbers often become words, months or hours of another clock.


def garbled_number(source: str, translation: str) -> tuple[str, str] | None:
    """Returns a number and its miscopy: the same digits in another order, or with one changed.

    For example 45 and 54, or 2019 and 2018. A change of one digit counts from three digits on.
    Converted units and times do not look like this, so it is nearly always a mistake.
    """
    if not (lost := _absent(source, translation)):
        return None
    new = {_significant(number): number for number in _absent(translation, source)}
    for number in lost:
        digits = _significant(number)
        for other in (other for other in new if len(other) == len(digits)):
            changes = sum(a != b for a, b in zip(digits, other, strict=True))
            if sorted(digits) == sorted(other) or (changes == 1 and len(digits) > 2):
                return number, new[other]
    return None


def missing_number(source: str, translation: str) -> str | None:
    """Returns a number above 24, and not a round one, whose digits the translation lacks.

    The translator may have been right to convert it or spell it out.
    """
    for number in _absent(source, translation):
        digits = _digits(number)
        if len(digits.strip("0")) > 1 and (len(digits) > 2 or int(digits) > _LARGEST_SPELT):
            return number
    return None


def _absent(text: str, other: str) -> list[str]:
    """Looks for each group of digits by itself, since a date may change its order."""
    if not (numbers := _NUMBER.findall(text)):
        return []
    present = _digits(other).replace("0", "")
    return [
        number
        for number in dict.fromkeys(numbers)
        if any(_digits(group).replace("0", "") not in present for group in _DIGITS.findall(number))
    ]


def _digits(text: str) -> str:
    digits = "".join(_DIGITS.findall(text))
    return digits if digits.isascii() else "".join(str(unicodedata.digit(d)) for d in digits)


def _significant(number: str) -> str:
    return _digits(number).strip("0")
