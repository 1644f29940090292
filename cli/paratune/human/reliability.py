"""How far raters agree on the items that several of them rated."""

from collections import Counter
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from itertools import combinations
from statistics import fmean, pvariance

from paratune.human.answers import Answer, Rater
from paratune.human.attention import checks_passed, is_careless
from paratune.human.key import Study
from paratune.human.protocol import JUDGEMENTS, Aspect


@dataclass(frozen=True)
class Agreement:
    """The shares and the distance are means over all pairs of answers to one item."""

    measure: str
    items: int
    alpha: float | None  # Krippendorff's. It is None if every answer is the same.
    same: float  # The share of equal answers.
    distance: float | None = None  # The difference between two scores of one translation.
    span_f1: float | None = None  # The overlap of the characters that two raters marked.


@dataclass(frozen=True)
class RaterSummary:
    name: str
    measure: str
    items: int
    mean: float | None  # The mean score shows who is strict. Fluency has none.
    same: float | None  # This and the distance compare the rater with the others on shared items.
    distance: float | None
    files: list[str]
    saved: str | None  # The time of the latest file, in ISO 8601.
    checks: int = 0  # The attention checks that count, which no other figure includes.
    checks_passed: int = 0
    careless: bool = False


def agreements(study: Study, raters: Sequence[Rater]) -> list[Agreement]:
    found = []
    for aspect in reversed(JUDGEMENTS):
        if shared := _shared_answers(study, raters, aspect):
            pairs = [pair for answers in shared for pair in combinations(answers, 2)]
            found.append(
                Agreement(
                    aspect,
                    len(shared),
                    _alpha(aspect, shared),
                    *_closeness(aspect, pairs),
                    _span_f1(study, pairs),
                )
            )
    return found


def summaries(study: Study, raters: Sequence[Rater]) -> list[RaterSummary]:
    found = []
    for aspect in reversed(JUDGEMENTS):
        for rater in raters:
            own = [
                rater.answers[label] for label in _labels(study, aspect) if label in rater.answers
            ]
            if not own:
                continue
            others = [other.answers for other in raters if other is not rater]
            pairs = [(a, other[a.label]) for a in own for other in others if a.label in other]
            mean = None if aspect == "fluency" else fmean(s for a in own for s in a.scores)
            same, distance = _closeness(aspect, pairs) if pairs else (None, None)
            saved = time.isoformat(timespec="seconds") if (time := rater.saved()) else None
            passed = checks_passed(study, rater) if aspect == "esa" else []
            found.append(
                RaterSummary(
                    *(rater.name, aspect, len(own), mean, same, distance, rater.files, saved),
                    *(len(passed), sum(passed), is_careless(passed)),
                )
            )
    return found


def nominal_alpha(units: Sequence[Sequence[Hashable]]) -> float | None:
    """Returns Krippendorff's alpha for categories. Each unit has two values or more."""

    def disagreement(values: Sequence[Hashable]) -> float:
        return (len(values) ** 2 - sum(n**2 for n in Counter(values).values())) / (len(values) - 1)

    expected = disagreement([value for unit in units for value in unit])
    return 1 - sum(map(disagreement, units)) / expected if expected else None


def interval_alpha(units: Sequence[Sequence[float]]) -> float | None:
    """Returns Krippendorff's alpha for scores, where a disagreement is a squared difference."""

    def disagreement(values: Sequence[float]) -> float:
        return len(values) ** 2 * pvariance(values) / (len(values) - 1)

    expected = disagreement([value for unit in units for value in unit])
    return 1 - sum(map(disagreement, units)) / expected if expected else None


def _labels(study: Study, aspect: Aspect) -> list[str]:
    return [label for label, item in study.items.items() if item.aspect == aspect and item.sides]


def _shared_answers(study: Study, raters: Sequence[Rater], aspect: Aspect) -> list[list[Answer]]:
    labels = _labels(study, aspect)
    answers = ([r.answers[label] for r in raters if label in r.answers] for label in labels)
    return [each for each in answers if len(each) > 1]


def _alpha(aspect: Aspect, shared: list[list[Answer]]) -> float | None:
    if aspect != "fluency":
        sides = (zip(*(answer.scores for answer in answers), strict=True) for answers in shared)
        return interval_alpha([scores for each in sides for scores in each])
    # The categories are A, B and tie as the raters saw them, since the sides were drawn at random.
    return nominal_alpha([[answer.scores for answer in answers] for answers in shared])


def _closeness(aspect: Aspect, pairs: list[tuple[Answer, Answer]]) -> tuple[float, float | None]:
    """Returns the share of equal answers and, for scores, their mean distance."""
    if aspect == "fluency":
        return fmean(first.scores == second.scores for first, second in pairs), None
    distances = [abs(a - b) for x, y in pairs for a, b in zip(x.scores, y.scores, strict=True)]
    return distances.count(0) / len(distances), fmean(distances)


def _span_f1(study: Study, pairs: list[tuple[Answer, Answer]]) -> float | None:
    def marked(answer: Answer) -> set[int]:
        return {n for span in answer.errors for n in span.positions(study.shown[answer.label][0])}

    sets = [(marked(first), marked(second)) for first, second in pairs]
    total = sum(len(first) + len(second) for first, second in sets)
    return 2 * sum(len(first & second) for first, second in sets) / total if total else None
