"""What `score` finds, as `scores.json` holds it."""

import json
from dataclasses import asdict, dataclass, field
from typing import NamedTuple, Self


class Column(NamedTuple):
    """One way to score every system."""

    reference: str
    subset: str
    metric: str


@dataclass(frozen=True)
class Score:
    system: str
    reference: str
    subset: str
    metric: str
    score: float
    signature: str
    segments: int
    interval: list[float] | None = None  # 95%, by bootstrap
    length_ratio: float | None = None  # BLEU's: the system's tokens over the reference's

    @property
    def column(self) -> Column:
        return Column(self.reference, self.subset, self.metric)


@dataclass(frozen=True)
class Comparison:
    system: str
    baseline: str
    reference: str
    subset: str
    metric: str
    delta: float
    p_value: float
    length_part: float | None = None  # of a difference in BLEU; the two parts add up to it
    ngram_part: float | None = None

    @property
    def column(self) -> Column:
        return Column(self.reference, self.subset, self.metric)


@dataclass(frozen=True)
class Correlation:
    """Between the systems' scores in one column and people's scores of them."""

    reference: str
    subset: str
    metric: str
    pearson: float | None  # None where all systems tie
    kendall: float | None
    systems: int


@dataclass
class Scores:
    scores: list[Score] = field(default_factory=list)
    comparisons: list[Comparison] = field(default_factory=list)
    dev_scores: list[Score] = field(default_factory=list)  # of the same systems on the dev set
    correlations: list[Correlation] = field(default_factory=list)

    def choices(self) -> list[Score]:
        """For each column of the dev set, its best system. A tie goes to the one listed first."""
        return list(best_by_column(self.dev_scores).values())

    def to_json(self) -> str:
        fields = {**asdict(self), "choices": list(map(asdict, self.choices()))}
        return json.dumps(fields, indent=2, ensure_ascii=False)

    @classmethod
    def from_json(cls, content: bytes) -> Self:
        fields = json.loads(content)
        return cls(
            [Score(**score) for score in fields["scores"]],
            [Comparison(**comparison) for comparison in fields["comparisons"]],
            [Score(**score) for score in fields["dev_scores"]],
            [Correlation(**correlation) for correlation in fields["correlations"]],
        )


def gain(metric: str, difference: float) -> float:
    """The difference, signed so that more is better."""
    return -difference if metric == "ter" else difference


def length_explains(delta: float, length_part: float | None) -> bool:
    """Whether a gain that shows in one decimal is more than half the brevity penalty's doing."""
    return length_part is not None and delta >= 0.05 and length_part > delta / 2


def best_by_column(scores: list[Score]) -> dict[Column, Score]:
    best: dict[Column, Score] = {}
    for score in scores:
        if gain(score.metric, score.score - best.setdefault(score.column, score).score) > 0:
            best[score.column] = score
    return best
