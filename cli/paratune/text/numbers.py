"""Finds the numbers that a translation has changed, whatever digits and formats each side uses.

A number has every value that it can be read as. In English, 1,500 is 1500. In German it is 1.5, or
else 1500 left as it was. It is kept if the other side has one of these values, or another form of
it, such as 15 for 3 pm.
"""

import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property

import regex

from paratune.text.number_words import number_words
from paratune.text.units import is_about, metric_values

_NUMBER = regex.compile(r"\d{1,30}(?:[.,٫٬'’·:．]\d{1,30}|(?<!\d{4})\s\d{3}(?!\d)){0,12}")
_DIGITS = regex.compile(r"\d+")
_WHOLE = regex.compile(r"\d+|[1-9]\d{0,2}(?:[^\d:]\d{2,3})*[^\d:]\d{3}")  # India groups by twos.
_FRACTION = regex.compile(r"([^:]+)([.,٫·．])(\d+)")
_CLOCK = regex.compile(
    r"\d\d?(?:[:.]\d\d(?![.,]?\d)|\s?(?:[ap]\.?\s?m|h|uhr|heures?|horas?)(?!\p{L})|\s?[点點時时시])",
    regex.IGNORECASE,
)
_WORDLIKE = regex.compile(r"(?<=[A-Za-z]-?)\d\d?(?!\d)|(?:19|20)\d0['’]?[a-z]")  # COVID-19, 1930s
_IN_WORD = regex.compile(r"(?<=[a-z_])(?<!\d[hx])")  # As in mp3, but not 15h30 or 2x4.
_BUDDHIST_ERA = 543  # Thai counts years from so much earlier.
_LONGEST_RUN = 6
_LARGEST_SPELT = 20  # Above this, only round numbers are often written as words.

Form = frozenset[Fraction]  # Together, these values say the same as one number.


@dataclass
class _Number:
    written: str
    values: set[Fraction]
    forms: list[Form]
    may_vanish: bool  # A translator might well write it as a word, or leave it out.
    powers: set[int]  # The powers of ten that the words after it may mean.
    metric: list[float]  # What an imperial measure is in metric units.


class Numbers:
    """The numbers of one text."""

    def __init__(self, text: str, language: str | None = None) -> None:
        self._text, self._language = text, language
        self._found = self._read()
        self._values = {value for number in self._found for value in number.values}

    def change_in(self, translation: "Numbers") -> str | None:
        """Returns words such as "12 became 21", or None if the numbers agree."""
        if not (self._found or translation._found):
            return None
        lost, new = self._absent_from(translation), translation._absent_from(self)
        if lost and new:
            return f"{lost[0].written} became {new[0].written}"
        if missed := [number for number in lost if not number.may_vanish]:
            return f"{missed[0].written} is missing"
        # The source may have had any short number in words.
        if added := [n for n in new if not n.may_vanish and len(_significant(n.written)) > 2]:
            return f"{added[0].written} was added"
        return None

    def _absent_from(self, other: "Numbers") -> list[_Number]:
        if all(number.forms[0] <= other._values for number in self._found):
            return []
        kept = (form for number in other._found for form in number.forms if form <= self._values)
        present = other._values.union(*kept)
        absent = [n for n in self._found if not any(form <= present for form in n.forms)]
        if not absent:
            return []
        present |= other._spelt
        absent = [n for n in absent if not any(form <= present for form in n.forms)]
        measures = [number for number in other._found if number.metric]
        return [
            number
            for number in absent
            if not any(_is_converted(measure, number) for measure in measures)
            and not (number.metric and any(_is_converted(number, each) for each in other._found))
        ]

    @cached_property
    def _spelt(self) -> set[Fraction]:
        return number_words(self._language).spelt_in(self._text)

    def _read(self) -> list[_Number]:
        numbers, run, end = list[_Number](), list[_Number](), 0
        for match in _NUMBER.finditer(self._text):
            if _IN_WORD.match(self._text, match.start()):
                continue
            is_adjacent = not self._text[end : match.start()].strip()
            words = number_words(self._language)
            powers, end = words.scales_at(self._text, match.end())
            number = _number(match, powers, end, words.group_mark)
            if is_adjacent and 0 < len(run) < _LONGEST_RUN and min(run[-1].powers):
                _add_up(run, number)
            else:
                run = []
            run.append(number)
            numbers.append(number)
        scales = {10**power for number in numbers for power in number.powers if power}
        for number in (n for n in numbers if n.powers == {0}):
            # In "2 or 3 million", the scale is meant for both.
            number.forms += [frozenset([v * scale]) for v in number.values for scale in scales]
        return numbers


def _is_converted(imperial: _Number, other: _Number) -> bool:
    return any(is_about(each, float(value)) for each in imperial.metric for value in other.values)


def _add_up(run: list[_Number], last: _Number) -> None:
    """Neighbours may be one number, as in 1億2000万. In 3千5百万, the 万 scales the 3千 as well."""
    myriad = 10 ** (max(last.powers) // 4 * 4)
    highs = {high + high % myriad * (myriad - 1) for high in run[-1].values} | run[-1].values
    sums = {high + low for high in highs for low in last.values}
    for number in (*run, last):
        number.forms += [frozenset([total]) for total in sums]
    last.values |= sums


def _number(match: regex.Match[str], powers: set[int], end: int, group_mark: str | None) -> _Number:
    text, digits = match.string, _DIGITS.sub(_in_ascii, match[0])
    plain = set(_readings(digits, group_mark))
    values = {value * 10**power for value in plain for power in powers}
    groups = list(map(Fraction, _DIGITS.findall(digits)))
    # The other side may have a word for the scale that is not known, or a date in another order.
    forms = [*(frozenset([value]) for value in values | plain), frozenset(groups)]
    if _CLOCK.match(text, match.start()) and groups[0] <= 24:
        hour, minutes = groups[0], list(filter(None, groups[1:]))
        forms += [frozenset([each, *minutes]) for each in (hour, hour + 12, hour - 12, hour % 12)]
        values |= {hour, *minutes}
    elif not values:
        values = set(groups)
    for year in (group for group in groups if 1900 <= group < 2100):
        forms += [frozenset(groups) - {year} | {y} for y in (year % 100, year + _BUDDHIST_ERA)]
    is_simple = len(_significant(digits)) < 2 or groups[0] <= _LARGEST_SPELT
    may_vanish = (is_simple and not any(groups[1:])) or _WORDLIKE.match(text, match.start())
    metric = [each for value in values for each in metric_values(float(value), text, end)]
    return _Number(text[match.start() : end], values, forms, bool(may_vanish), powers, metric)


def _readings(digits: str, group_mark: str | None) -> Iterator[Fraction]:
    if _WHOLE.fullmatch(digits):
        yield Fraction("".join(_DIGITS.findall(digits)))
        if group_mark and group_mark in digits:
            return
    if parts := _FRACTION.fullmatch(digits):
        whole, mark, fraction = parts.groups()
        if mark not in whole and _WHOLE.fullmatch(whole):
            yield Fraction(f"{''.join(_DIGITS.findall(whole))}.{fraction}")


def _in_ascii(digits: regex.Match[str]) -> str:
    return "".join(str(unicodedata.digit(digit, 0)) for digit in digits[0])


def _significant(written: str) -> str:
    return "".join(map(_in_ascii, _DIGITS.finditer(written))).strip("0")
