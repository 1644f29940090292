"""Says in plain sentences which system leads, what people prefer, and where references disagree."""

from itertools import combinations
from typing import Literal, NamedTuple

from paratune.corpus.segments import WHOLE_SET
from paratune.evaluation.report.layout import (
    column_label,
    comparable_columns,
    listed,
)
from paratune.evaluation.scores import (
    RATINGS,
    Column,
    Comparison,
    Scale,
    Score,
    Scores,
    length_explains,
)

Standing = Literal["alone", "tie", "significant", "not significant", "unranked"]


class Leader(NamedTuple):
    """The best system of one column, and how it stands against the next."""

    ranked: list[Score]
    scale: Scale
    lead: Comparison | None

    @property
    def standing(self) -> Standing:
        if len(self.ranked) == 1:
            return "alone"
        if self.lead is None:
            return "unranked"
        if not round(self.lead.delta, self.scale.decimals) and not self.lead.is_significant:
            return "tie"
        return "significant" if self.lead.is_significant else "not significant"


def leaders(scores: Scores) -> dict[Column, Leader]:
    leads = {lead.column: lead for lead in scores.leads}
    return {
        column: Leader(ranked, scores.scale(column.metric), leads.get(column))
        for column, ranked in scores.rankings(scores.scores).items()
    }


def rating_verdicts(scores: Scores) -> list[str]:
    """Says which systems people rate above the baseline, which below, and which cannot be told."""
    rated = [c for c in scores.comparisons if (c.metric, c.subset) == (RATINGS, WHOLE_SET)]
    if not rated:
        return []
    scale, baseline = scores.scale(RATINGS), rated[0].baseline
    clear = [each for each in rated if each.is_significant]
    sentences = {
        "People rate {} significantly better than '{}'.": [
            c for c in clear if scale.gain(c.delta) > 0
        ],
        "People's ratings of {} do not differ significantly from those of '{}'.": [
            c for c in rated if c not in clear
        ],
        "People rate {} significantly worse than '{}'.": [
            c for c in clear if scale.gain(c.delta) < 0
        ],
    }
    return [
        sentence.format(
            listed([f"'{c.system}' ({scale.show(c.delta, '+')})" for c in found]), baseline
        )
        for sentence, found in sentences.items()
        if found
    ]


def disagreements(scores: Scores) -> list[str]:
    """Says where references disagree about a system and the baseline, or about the best system."""
    verdicts = []
    for columns in comparable_columns(scores.scores):
        scale, by_system = scores.scale(columns[0].metric), dict[str, list[Comparison]]()
        for each in (c for c in scores.comparisons if c.column in columns):
            leads = by_system.setdefault(each.system, [])
            if round(each.delta, scale.decimals):  # A difference that prints as zero is a tie.
                leads.append(each)
        verdicts += [_against_baseline(each, scale) for each in by_system.values() if _split(each)]
        if not by_system:
            verdicts += _about_the_best(scores, columns)
    return verdicts


def _split(comparisons: list[Comparison]) -> bool:
    return any(a.delta * b.delta < 0 for a, b in combinations(comparisons, 2))


def _against_baseline(comparisons: list[Comparison], scale: Scale) -> str:
    system, baseline = comparisons[0].system, comparisons[0].baseline
    sides = {
        system: [c for c in comparisons if scale.gain(c.delta) > 0],
        baseline: [c for c in comparisons if scale.gain(c.delta) < 0],
    }
    preferences = [
        f"{name} is better on "
        + listed([f"{column_label(c.column)} by {scale.show(abs(c.delta))}" for c in found])
        for name, found in sides.items()
    ]
    return " ".join(
        [
            f"By {scale.title}, {', but '.join(preferences)}.",
            *_which_hold(sides),
            *_which_are_length(sides),
        ]
    )


def _which_hold(sides: dict[str, list[Comparison]]) -> list[str]:
    """Each reference has a test of its own, so each is named on the side where it belongs."""
    every = [each for found in sides.values() for each in found]
    firm = [each.column for each in every if each.is_significant]
    loose = [each.column for each in every if not each.is_significant]
    if not firm:
        return [f"{'Neither lead' if len(loose) == 2 else 'None of these leads'} is significant."]
    if loose:
        claim = f"The lead is significant on {_labels(firm)}"
    else:
        claim = f"{'Both' if len(firm) == 2 else 'All these'} leads are significant"
    decides = all(any(each.is_significant for each in found) for found in sides.values())
    sentences = [claim + ", so the choice of reference decides" * decides + "."]
    return sentences + ([f"It is not significant on {_labels(loose)}."] if loose else [])


def _which_are_length(sides: dict[str, list[Comparison]]) -> list[str]:
    sentences = []
    for name, found in sides.items():
        leads = (each if each.system == name else each.mirrored() for each in found)
        if on := [lead.column for lead in leads if length_explains(lead.delta, lead.length_part)]:
            sentences.append(f"On {_labels(on)}, {name} leads mostly because it is longer.")
    return sentences


def _about_the_best(scores: Scores, columns: list[Column]) -> list[str]:
    found, supporters = leaders(scores), dict[str, list[Column]]()
    clear = [column for column in columns if found[column].standing != "tie"]
    for column in clear:
        supporters.setdefault(found[column].ranked[0].system, []).append(column)
    if len(supporters) < 2:
        return []
    claims = ", but ".join(f"{name} is best on {_labels(on)}" for name, on in supporters.items())
    outcomes = [
        f"{standing} on {_labels(on)}"
        for standing in ("significant", "not significant")
        if (on := [column for column in clear if found[column].standing == standing])
    ]
    tests = f" The lead over the next system is {', and '.join(outcomes)}." if outcomes else ""
    return [f"By {scores.scale(columns[0].metric).title}, {claims}.{tests}"]


def _labels(columns: list[Column]) -> str:
    return listed(list(map(column_label, columns)))
