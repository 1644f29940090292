"""Checks the arguments that programs pass, where a mistake would otherwise give a wrong result."""

import math
from collections.abc import Iterable, Mapping, Sequence, Set
from typing import Any

from paratune.errors import InputError
from paratune.text.languages import Languages

Lines = Iterable[str]
# References are one list of lines, or several such lists, as in sacreBLEU.
ReferenceLines = Lines | Iterable[Lines]
# These are numbers by system, one for each segment. None or NaN marks a missing one.
SystemNumbers = Mapping[str, Iterable[float | None]]
Ratings = SystemNumbers | Sequence[SystemNumbers]  # One table, or one for each round.


def as_lines(lines: Lines, noun: str) -> list[str]:
    """Drops the line end that reading a file leaves on each line."""
    found = _as_list(lines, noun)
    for number, line in enumerate(found, 1):
        if not isinstance(line, str):
            raise InputError(f"Item {number:,} of {noun} is a {type(line).__name__}, not a string.")
    return [str(line).rstrip("\r\n") for line in found]


def as_outputs(outputs: Mapping[str, Lines]) -> dict[str, list[str]]:
    if not hasattr(outputs, "items"):
        raise InputError('Give the outputs by system, as in {"old": lines, "new": lines}.')
    return {str(name): as_lines(lines, f"the output '{name}'") for name, lines in outputs.items()}


def as_streams(references: ReferenceLines, size: int) -> list[list[str]]:
    """Returns a list of `size` lines for each reference translation."""
    items = _as_list(references, "the references")
    nested = items and not any(isinstance(item, str | float | None) for item in items)
    streams = [as_lines(each, "the reference") for each in (items if nested else [items])]
    for stream in streams:
        if len(stream) != size:
            hint = " Give a list for each reference, not for each segment." * bool(nested)
            raise InputError(
                f"There are {size:,} segments, but a reference has {len(stream):,}.{hint}"
            )
    return streams


def as_numbers(table: SystemNumbers, noun: str) -> dict[str, list[float | None]]:
    try:
        return {
            str(system): [None if v is None or math.isnan(v) else float(v) for v in values]
            for system, values in table.items()
        }
    except (AttributeError, TypeError) as error:
        raise InputError(
            f'Give {noun} as numbers by system, as in {{"old": [0.5, None]}}: {error}.'
        ) from error


def as_rounds(
    ratings: Ratings,
) -> dict[str, list[float | None]]:
    """Merges rounds of ratings. A translation gets the mean of its distinct ratings."""
    tables = ratings if isinstance(ratings, Sequence) else [ratings]
    by_system: dict[str, list[list[float | None]]] = {}
    for table in tables:
        for system, values in as_numbers(table, "the ratings").items():
            by_system.setdefault(system, []).append(values)
    for system, rounds in by_system.items():
        if len({*map(len, rounds)}) > 1:
            raise InputError(
                f"The rounds have different numbers of ratings for {system}. Give one for every "
                "segment, with None where it is not rated."
            )

    def mean(given: tuple[float | None, ...]) -> float | None:
        distinct = {value for value in given if value is not None}
        return sum(distinct) / len(distinct) if distinct else None

    return {s: list(map(mean, zip(*rounds, strict=True))) for s, rounds in by_system.items()}


def as_tables(
    scores: Mapping[str, SystemNumbers] | None,
) -> dict[str, dict[str, list[float | None]]]:
    return {name: as_numbers(t, f"the scores '{name}'") for name, t in (scores or {}).items()}


def as_names(names: str | Iterable[str]) -> list[str]:
    return [names] if isinstance(names, str) else list(names)


def as_languages(source: str | None, target: str | None) -> Languages | None:
    return Languages(source, target) if source and target else None


def _as_list(items: Iterable[object], noun: str) -> list[Any]:
    # Iterating over these would give characters, keys, or items in no particular order.
    if isinstance(items, str | bytes | Mapping | Set) or not isinstance(items, Iterable):
        raise InputError(f"Give {noun} as a list of strings, not as a {type(items).__name__}.")
    return list(items)
