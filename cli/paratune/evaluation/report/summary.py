"""The few sentences that open the report, and that the terminal prints under the tables.

A system that the tests cannot tell from the best is never called equal to it. It is always named
with how much worse it could be.
"""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from paratune.corpus.segments import WHOLE_SET
from paratune.evaluation.report.agreement import against_best, by_merit, misleading
from paratune.evaluation.report.layout import given_order, is_by_domain, listed, measure_label
from paratune.evaluation.scores import (
    DOMAIN_MEAN,
    RATINGS,
    Column,
    Comparison,
    Correlation,
    Level,
    Scale,
    Score,
    Scores,
)

_MOST_NAMED = 6  # A sentence counts the rest of a longer list.
_ROUNDING = 1e-9
_CHOICES = {"system": "systems", "segment": "between translations of one segment"}


class Finding(NamedTuple):
    topic: str
    text: str


class Standing(NamedTuple):
    """The best system of a column, and the others against it."""

    best: Score
    scale: Scale
    gaps: list[Comparison]
    tied: list[str]  # These have the same score.

    @property
    def beaten(self) -> list[Comparison]:
        return [gap for gap in self.gaps if gap.is_significant and self.behind(gap) > 0]

    @property
    def rivals(self) -> list[Comparison]:
        """These cannot be told from the best."""
        return [gap for gap in self.gaps if not self.beats(gap.system)]

    @property
    def is_certain(self) -> bool:
        return bool(self.gaps) and not self.rivals

    def beats(self, system: str) -> bool:
        return any(gap.system == system for gap in self.beaten)

    def behind(self, gap: Comparison) -> float:
        return -self.scale.gain(gap.delta)

    def bounds(self, gap: Comparison) -> list[float] | None:
        """The least and the most that it could be behind. Scores without spread bound nothing."""
        ends = sorted(-self.scale.gain(end) for end in gap.interval or ())
        return ends if ends and ends[1] - ends[0] > _ROUNDING else None


def standings(scores: Scores) -> dict[Column, Standing]:
    """Leaves out the columns in which no system can be called best."""
    found, ranked = {}, [s for s in (*scores.scores, *scores.domain_scores) if s.ranked]
    for column, (best, *others) in scores.rankings(ranked).items():
        gaps = [gap for gap in (*scores.gaps, *scores.domain_gaps) if gap.column == column]
        tied = [each.system for each in others if abs(each.score - best.score) < _ROUNDING]
        found[column] = Standing(best, scores.scale(column.metric), gaps, tied)
    return found


def deciding_column(scores: Scores) -> Column:
    """It holds the ratings if there are any, and is otherwise the first that does not mislead."""
    overall = [score.column for score in scores.scores if not is_by_domain(scores, score.column)]
    ignored = misleading(scores)
    return min(overall, key=lambda column: (column.metric != RATINGS, column in ignored))


def domain_columns(scores: Scores) -> dict[str, Column]:
    """Returns the deciding column's counterpart in each domain that has one."""
    main = deciding_column(scores)
    columns = {score.column for score in (*scores.scores, *scores.domain_scores)}
    found = {domain: main._replace(subset=domain) for domain in scores.domains}
    return {domain: column for domain, column in found.items() if column in columns - {main}}


def summary(scores: Scores) -> list[str]:
    return [finding.text for finding in findings(scores)]


def findings(scores: Scores, name: Callable[[str], str] = str) -> list[Finding]:
    """`name` spells a system's name. A single system has no findings."""
    if not scores.gaps and all(score.ranked for score in scores.scores):
        return []
    writer = _Writer(scores, name)
    topics = {
        "Headline": writer.headline(),
        "Score": writer.score(),
        "Too close to call": writer.rivals(),
        "Clearly worse": writer.beaten(),
        "Domains": writer.domains(),
        "What metrics say" if writer.is_rated else "Other measures": writer.other_measures(),
        "Metric for systems": writer.best_metric("system"),
        "Metric for segments": writer.best_metric("segment"),
    }
    texts = {topic: " ".join(sentences) for topic, sentences in topics.items()}
    return [Finding(topic, text) for topic, text in texts.items() if text]


class _Writer:
    """Each public method yields the sentences of one finding, or none if it has nothing to say."""

    def __init__(self, scores: Scores, name: Callable[[str], str]) -> None:
        self._scores, self._name, self._column = scores, name, deciding_column(scores)
        self.is_rated = self._column.metric == RATINGS
        self._standings, self._misleading = standings(scores), misleading(scores)
        self._main = None if self._column in self._misleading else self._standings.get(self._column)
        self._others = {
            column: standing
            for column, standing in self._standings.items()
            if column not in (self._column, *self._misleading) and not is_by_domain(scores, column)
        }

    def headline(self) -> Iterator[str]:
        measure = self._label(self._column)
        if not (main := self._main) or not main.gaps:
            yield f"No system can be called best by {measure}."
            return
        best = self._name(main.best.system)
        where = "" if self._column.subset == WHOLE_SET else f" in {self._column.subset}"
        doubt = "" if main.is_certain else ", but its lead is not certain"
        if main.tied:
            names = _some([self._name(system) for system in (main.best.system, *main.tied)])
            yield f"{names} share the best score by {measure}."
        elif self.is_rated:
            claim = f"rate {best} highest" if doubt else f"prefer {best}"
            yield f"People {claim}{where}{doubt}."
        elif any(other.beats(main.best.system) for other in self._others.values()):
            yield f"The measures disagree about the best system. By {measure} it is {best}{doubt}."
        else:
            yield f"{best} scores best by {measure}{doubt}."

    def score(self) -> Iterator[str]:
        if (main := self._main) and main.gaps:
            whose, scale = "Their" if main.tied else "Its", main.scale
            yield (
                f"{whose} {scale.title if self.is_rated else 'score'} is "
                f"{scale.show(main.best.score)}{scale.hint()}, "
                f"over {counted(main.best.segments, 'segment')}."
            )
            if self.is_rated and main.rivals and not main.tied:
                yield "It is the best bet for now, and more ratings could change that."
        scored = {score.system for score in self._scores.scores if score.column == self._column}
        if absent := [self._name(name) for name in given_order(self._scores) if name not in scored]:
            lacking = "ratings" if self.is_rated else "a score"
            yield f"This leaves out {_some(absent)}, for lack of {lacking}."
        if not self.is_rated:
            yield "This is what the metrics show, and people may prefer another system."

    def rivals(self) -> Iterator[str]:
        if not (main := self._main) or not (rivals := main.rivals):
            return
        evidence = "These ratings" if self.is_rated else "This test set"
        whom = f"{len(rivals)} other systems" if rivals[1:] else self._name(rivals[0].system)
        best = self._name(main.best.system) if main.tied else "it"
        yield f"{evidence} cannot tell {best} from {whom}, which does not show that they are equal."
        most = {gap.system: max(ends[1], 0) for gap in rivals if (ends := main.bounds(gap))}
        named = [(self._name(system), bound) for system, bound in most.items()]
        if rest := named[_MOST_NAMED - 1 :] * (len(named) > _MOST_NAMED):
            named[-len(rest) :] = [(f"the other {len(rest)}", max(bound for _, bound in rest))]
        if named:
            (first, bound), *others = ((who, main.scale.show(bound)) for who, bound in named)
            parts = [f"{first} could be up to {bound} points worse"]
            yield listed(parts + [f"{who} up to {bound}" for who, bound in others]) + "."
        if unknown := [self._name(gap.system) for gap in rivals if gap.system not in most]:
            yield f"How much worse {_some(unknown)} could be is not known."

    def beaten(self) -> Iterator[str]:
        if not (main := self._main) or not (found := main.beaten):
            return
        name, points = self._name(found[0].system), main.scale.show(main.behind(found[0]))
        whom = f"{len(found)} other systems" if main.rivals else "every other system"
        judge = "People rate" if self.is_rated else f"{self._label(self._column)} puts"
        behind = "clearly worse" if self.is_rated else "clearly behind"
        if found[1:]:
            yield f"{judge} {whom} {behind}. The nearest, {name}, is {points} points behind."
        else:
            yield f"{judge} {name} {behind}, by {points} points."
        baselines = {each.baseline for each in self._scores.comparisons}
        for gap in (gap for gap in found[1:] if gap.system in baselines):
            points = main.scale.show(main.behind(gap))
            yield f"The baseline, {self._name(gap.system)}, is {points} behind."

    def domains(self) -> Iterator[str]:
        scores, columns = self._scores, domain_columns(self._scores)
        if not self._main or len(columns) < 2 or self._column.subset != WHOLE_SET:
            return
        found = {name: self._standings[c] for name, c in columns.items() if c in self._standings}
        if found:
            yield f"By domain, {self._leaders(found, 'in')}."
            certain = [domain for domain, standing in found.items() if standing.is_certain]
            if len(certain) == len(found):
                yield "Each of these leads is certain."
            elif certain:
                yield f"The lead is certain only in {_some(certain)}."
            else:
                yield "None of these leads is certain."
            yield from self._beaten_by(found, "in")
        mean = self._standings.get(self._column._replace(subset=DOMAIN_MEAN))
        if mean and mean.best.system != self._main.best.system:
            yield f"If every domain counts equally, {self._name(mean.best.system)} leads."
        if lacking := [domain for domain in scores.domains if domain not in found]:
            yield f"No system can be called best in {_some(lacking)}."

    def other_measures(self) -> Iterator[str]:
        if found := {self._label(column): each for column, each in self._others.items()}:
            yield self._leaders(found, "by") + "."
            yield from self._beaten_by(found, "by")
        overall = (column for column in self._misleading if not is_by_domain(self._scores, column))
        if ignored := list(map(self._label, overall)):
            verb, its = ("do", "their winners") if ignored[1:] else ("does", "its winner")
            yield f"{_some(ignored)} {verb} worse than guessing, so ignore {its}."

    def best_metric(self, level: Level) -> Iterator[str]:
        scores, choice = self._scores, f"For choosing {_CHOICES[level]}"
        found = by_merit(scores, level, scores.whole)
        if not found or found[0].accuracy is None:
            return
        if found[0].wmt_accuracy is None:
            yield self._untested_metric(found[0], choice)
            return
        good = [each for each in found if each.wmt_accuracy and each.wmt_accuracy.beats_guessing]
        if not good or not (accuracy := good[0].wmt_accuracy):
            yield f"{choice}, no metric is clearly better than guessing."
            return
        yield (
            f"{choice}, {self._label(good[0].column)} follows people{' best' * bool(found[1:])}: "
            f"its accuracy is {accuracy.value:.1%}, where guessing gets {accuracy.guessing:.1%}."
        )
        tests = against_best(scores, level, good[0].column)
        if close := [self._label(column) for column, t in tests.items() if not t.is_significant]:
            yield f"Its lead over {_some(close)} is not certain."

    def _untested_metric(self, best: Correlation, choice: str) -> str:
        """People's scores for whole systems allow no test."""
        if (best.accuracy or 0) <= 0.5:
            return f"{choice}, no metric is better than guessing."
        return (
            f"{choice}, {self._label(best.column)} comes closest to people: it orders "
            f"{best.accuracy:.1%} of the pairs as they do, where guessing gets 50%. "
            "That is not tested."
        )

    def _leaders(self, found: dict[str, Standing], preposition: str) -> str:
        """Gives `A leads in news and speech; B leads in social`."""
        won: dict[str, list[str]] = {}
        for label, standing in found.items():
            leaders = [self._name(name) for name in (standing.best.system, *standing.tied)]
            won.setdefault(f"{_some(leaders)} {'tie' if standing.tied else 'leads'}", []).append(
                label
            )
        parts = (f"{who} {preposition} {_some(labels)}" for who, labels in won.items())
        return "; ".join(parts)

    def _beaten_by(self, found: dict[str, Standing], preposition: str) -> Iterator[str]:
        best = self._main.best.system if self._main else ""
        if lost := [label for label, standing in found.items() if standing.beats(best)]:
            yield f"{self._name(best)} is clearly behind {preposition} {_some(lost)}."

    def _label(self, column: Column) -> str:
        return measure_label(column, self._scores.scale(column.metric))


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"


def _some(items: Sequence[str]) -> str:
    if len(items) > _MOST_NAMED:
        items = [*items[: _MOST_NAMED - 1], f"{len(items) - _MOST_NAMED + 1} more"]
    return listed(items)
