"""Converts imperial measures, as a good translation from English often does."""

import regex

# For each unit, what one of it is in the metric units that usually replace it.
_FACTORS = {
    "inch(?:es)?": (2.54, 25.4),
    "foot|feet|ft": (0.3048, 30.48),
    "yards?|yds?": (0.9144,),
    "miles?|mph": (1.609, 1609),
    "ounces?|oz": (28.35,),
    "pounds?|lbs?": (0.4536, 453.6),
    "gallons?": (3.785, 4.546),
    "acres?": (0.4047, 4047),
    "(?:square|sq).? ?(?:foot|feet|ft)": (0.0929,),
    "(?:square|sq).? ?miles?": (2.59,),
}
_UNIT = regex.compile(rf"[\s-]?(?:{'|'.join(f'({unit})' for unit in _FACTORS)})\b", regex.I)
_FAHRENHEIT = regex.compile(r"\s?(?:°|degrees)?\s?(?:F|Fahrenheit)\b")
_TOLERANCE = 0.12  # A translator rounds.


def metric_values(value: float, text: str, position: int) -> list[float]:
    """Returns nothing unless an imperial unit stands at this position."""
    if _FAHRENHEIT.match(text, position):
        return [abs(value - 32) / 1.8]  # Numbers are read without their sign.
    if not (unit := _UNIT.match(text, position)):
        return []
    return [value * factor for factor in list(_FACTORS.values())[(unit.lastindex or 1) - 1]]


def is_about(first: float, second: float) -> bool:
    return abs(first - second) <= _TOLERANCE * first
