"""What `score` finds, as `scores.json` holds it, and how it is resampled."""

import json
from dataclasses import dataclass, field, replace
from operator import attrgetter
from typing import Literal, NamedTuple, Self

from paratune.corpus.segments import WHOLE_SET
from paratune.errors import InputError
from paratune.metrics.metric import Metric
from paratune.metrics.table import metric_class
from paratune.warning import ScoreWarning

RATINGS = "ratings"  # People's ratings stand among the metrics under this name.
NO_REFERENCE = ""  # This is the reference's name in a column that reads none.
DOMAIN_MEAN = "mean of domains"  # The subset of a column in which every domain counts equally.
Unit = Literal["segment", "document"]
Level = Literal["system", "segment"]
SIGNIFICANCE = 0.05


@dataclass(frozen=True)
class Resampling:
    trials: int = 10_000  # The trials of approximate randomisation.
    bootstrap: int = 1000  # The samples for the intervals. With 0 there are no intervals.
    seed: int = 12345
    by: Unit | None = None  # By default it is the document, if five or more are known.

    def __post_init__(self) -> None:
        if self.trials < 1 or self.bootstrap < 0:
            raise InputError("There must be at least 1 trial, and at least 0 bootstrap samples.")


class Column(NamedTuple):
    """One way to score every system."""

    reference: str
    subset: str
    metric: str


@dataclass(frozen=True)
class Scale:
    """How a metric's scores are read and shown."""

    title: str
    higher_is_better: bool = True
    decimals: int = 2

    @classmethod
    def of(cls, metric: Metric | type[Metric]) -> Self:
        return cls(metric.title, metric.higher_is_better, metric.decimals)

    def gain(self, difference: float) -> float:
        """Signs the difference so that more is better."""
        return difference if self.higher_is_better else -difference

    def show(self, value: float, sign: str = "") -> str:
        return f"{value:{sign}z.{self.decimals}f}"

    def hint(self) -> str:
        return "" if self.higher_is_better else " (lower is better)"


@dataclass(frozen=True)
class Score:
    system: str
    reference: str
    subset: str
    metric: str
    score: float
    signature: str
    segments: int
    interval: list[float] | None = None  # The ends of the 95% interval.
    length_ratio: float | None = None  # For BLEU, the system's tokens over the reference's.
    # The plain mean, where `score` is adjusted for the segments and raters that the system got.
    unadjusted: float | None = None
    ranked: bool = True  # It is False for a score that cannot be called the best, however high.
    # The rest is None throughout a column that has no best.
    rank: list[int] | None = None  # The best and the worst rank that the tests leave open.
    cluster: int | None = None  # From 1. Each system beats all those of the later clusters.
    p_values: dict[str, float] | None = None  # Against each other system. They decide the ranks.

    @property
    def column(self) -> Column:
        return Column(self.reference, self.subset, self.metric)


@dataclass(frozen=True)
class Comparison:
    """A system against the baseline, on the segments where both have a score."""

    system: str
    baseline: str
    reference: str
    subset: str
    metric: str
    delta: float
    p_value: float  # It is corrected for the other tests of its table.
    length_part: float | None = None  # These two parts add up to a difference in BLEU.
    ngram_part: float | None = None
    interval: list[float] | None = None  # The ends of the difference's 95% interval.
    segments: int | None = None
    uncorrected_p_value: float | None = None

    @property
    def column(self) -> Column:
        return Column(self.reference, self.subset, self.metric)

    @property
    def is_significant(self) -> bool:
        return self.p_value < SIGNIFICANCE

    def mirrored(self) -> Self:
        """Returns the baseline against the system. The test is symmetric."""
        return replace(
            self,
            system=self.baseline,
            baseline=self.system,
            delta=-self.delta,
            length_part=self.length_part and -self.length_part,
            ngram_part=self.ngram_part and -self.ngram_part,
            interval=self.interval and [-end for end in reversed(self.interval)],
        )


@dataclass(frozen=True)
class Accuracy:
    """A share between 0 and 1, beside what a constant or random metric would get."""

    value: float
    guessing: float
    interval: list[float] | None = None  # The ends of the 95% interval.
    p_value: float = 1.0  # For the lead over guessing, or 1 if there is none.

    @property
    def beats_guessing(self) -> bool:
        return self.p_value < SIGNIFICANCE


@dataclass(frozen=True)
class Correlation:
    """How well one column agrees with people. A figure is None where all scores tie."""

    reference: str
    subset: str
    metric: str
    pearson: float | None
    kendall: float | None
    systems: int
    accuracy: float | None = None  # The share of pairs that it ranks as people do.
    segments: int | None = None  # This is given for agreement by segment.
    # WMT's measures, which need ratings of segments. The first is by system, the second by segment.
    soft_accuracy: Accuracy | None = None
    tie_calibrated_accuracy: Accuracy | None = None

    @property
    def column(self) -> Column:
        return Column(self.reference, self.subset, self.metric)

    @property
    def wmt_accuracy(self) -> Accuracy | None:
        return self.soft_accuracy or self.tie_calibrated_accuracy


@dataclass(frozen=True)
class MetricComparison:
    """Two metrics' accuracies against each other. The one that follows people better is first."""

    level: Level
    subset: str
    metric: str
    reference: str
    other_metric: str
    other_reference: str
    delta: float
    interval: list[float] | None
    p_value: float

    @property
    def columns(self) -> tuple[Column, Column]:
        other = Column(self.other_reference, self.subset, self.other_metric)
        return Column(self.reference, self.subset, self.metric), other

    @property
    def is_significant(self) -> bool:
        return self.p_value < SIGNIFICANCE


@dataclass
class Scores:
    scores: list[Score] = field(default_factory=list)
    comparisons: list[Comparison] = field(default_factory=list)
    dev_scores: list[Score] = field(default_factory=list)  # The same systems on the dev set.
    correlations: list[Correlation] = field(default_factory=list)  # Agreement by system.
    segment_correlations: list[Correlation] = field(default_factory=list)
    scales: dict[str, Scale] = field(default_factory=dict)  # By the metric's name.
    resampled_by: Unit = "segment"
    rated_only: bool = False  # Whether every column is on the rated segments alone.
    leads: list[Comparison] = field(default_factory=list)  # Each column's best against the next.
    # The warnings, with the scores that they concern. These two names are keys of `scores.json`.
    cautions: list[ScoreWarning] = field(default_factory=list)
    dev_cautions: list[ScoreWarning] = field(default_factory=list)
    # Each other system against its column's best, which stands as the baseline. The best are first.
    gaps: list[Comparison] = field(default_factory=list)
    metric_comparisons: list[MetricComparison] = field(default_factory=list)  # Every pair.
    whole: str = WHOLE_SET  # The subset that holds all the scored segments. --subset changes it.
    # The number of segments in each domain that is known, whether or not it has columns.
    domains: dict[str, int] = field(default_factory=dict)
    # If the domains have no columns, these stand in for the first column's `scores` and `gaps`.
    domain_scores: list[Score] = field(default_factory=list)
    domain_gaps: list[Comparison] = field(default_factory=list)
    stages: bool = False  # Each system is built on the one before it, so their order matters.

    @property
    def warnings(self) -> list[str]:
        return list(dict.fromkeys(each.message for each in self.cautions))

    def scale(self, metric: str) -> Scale:
        return self.scales.get(metric) or usual_scale(metric)

    def rankings(self, among: list[Score]) -> dict[Column, list[Score]]:
        """Sorts each column from the best down. A tie goes to the system that is listed first."""
        columns: dict[Column, list[Score]] = {}
        for score in among:
            columns.setdefault(score.column, []).append(score)
        for column, found in columns.items():
            found.sort(key=attrgetter("score"), reverse=self.scale(column.metric).higher_is_better)
        return columns

    def best_by_column(self, among: list[Score]) -> dict[Column, Score]:
        rankings = self.rankings([score for score in among if score.ranked])
        return {column: ranked[0] for column, ranked in rankings.items()}

    def choices(self) -> list[Score]:
        """Returns the best system of each column of the dev set."""
        return list(self.best_by_column(self.dev_scores).values())

    def to_json(self) -> str:
        fields = {**vars(self), "warnings": self.warnings, "choices": self.choices()}
        return json.dumps(fields, indent=2, ensure_ascii=False, default=vars)

    @classmethod
    def from_json(cls, content: bytes) -> Self:
        from pydantic import TypeAdapter

        return TypeAdapter(cls).validate_python(json.loads(content))


def usual_scale(metric: str) -> Scale:
    """Asks the table of metrics, for a result that was stored without its scales."""
    return Scale.of(metric_class(metric))


def length_explains(delta: float, length_part: float | None) -> bool:
    """Tells whether the brevity penalty makes over half of a gain that shows in one decimal."""
    return length_part is not None and delta >= 0.05 and length_part > delta / 2
