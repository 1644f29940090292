"""Attention checks: spoilt copies of translations, which a careful rater scores lower."""

import random
import re
from collections.abc import Iterator, Sequence

from paratune.human.answers import Rater
from paratune.human.key import Study

_MARGIN = 10  # A spoilt copy must lose so many of the 100 points.
_MOST_FAILED = 1 / 3  # Scores that are given at random fail more than half of the checks.
_PIECE = re.compile(r"[\u3000-\u9fff]|[\u0e00-\u109f\u1780-\u17ff]{1,4}|\S+\s*")


def spoilt(text: str, others: Sequence[str], generator: random.Random) -> str:
    """Replaces the middle half by words from other segments, so the length gives nothing away."""
    pieces = _PIECE.findall(text)
    foreign = [piece for other in others for piece in _PIECE.findall(f"{other} ")]
    count = min(max(len(pieces) // 2, 1), len(foreign))
    start, taken = (len(pieces) - count + 1) // 2, generator.randint(0, len(foreign) - count)
    pieces[start : start + count] = foreign[taken : taken + count]
    return "".join(pieces).strip()


def checks_passed(study: Study, rater: Rater) -> list[bool]:
    """A check says nothing if its original is unrated, or was scored too low to lose much."""
    scores = {label: answer.scores[0] for label, answer in rater.answers.items()}
    return [
        scores[copy] <= scores[original] - _MARGIN
        for copy, original in study.checks.items()
        if copy in scores and scores.get(original, 0) >= 2 * _MARGIN
    ]


def is_careless(passed: Sequence[bool]) -> bool:
    return passed.count(False) > _MOST_FAILED * len(passed)


def careless_warnings(study: Study, raters: Sequence[Rater]) -> Iterator[str]:
    for rater in raters:
        if is_careless(passed := checks_passed(study, rater)):
            yield (
                f"{rater.name} may be careless: in {passed.count(False)} of {len(passed)} "
                "attention checks, a spoilt copy got about the original's score or more. "
                f"To do without these ratings, leave out {', '.join(rater.files)}."
            )
