"""Soft pairwise and tie-calibrated accuracy. Apart from WMT23's, the ratings are made up."""

import itertools
import json
from statistics import fmean

import numpy as np
import pytest

from paratune import compare
from paratune.evaluation.scores import Resampling
from support import paratune

NAMES = list("abcd")


def judged(people, **metrics):
    return compare(
        dict.fromkeys(NAMES, ["x"] * people.shape[1]),
        ratings=dict(zip(NAMES, people, strict=True)),
        scores={name: dict(zip(NAMES, own, strict=True)) for name, own in metrics.items()},
        higher_is_better=["ratings", *metrics],
        resampling=Resampling(99, 300),
    )


def made_up(size, seed=0, spread=0.3):
    generator = np.random.default_rng(seed)
    quality = generator.normal(size=(4, size)) + spread * np.arange(4)[:, None]
    return generator, quality, (quality + generator.normal(size=quality.shape) / 2).round()


@pytest.mark.parametrize("in_rounds", [False, True])
def test_both_accuracies_equal_their_definitions(in_rounds):
    generator, quality, people = made_up(60, spread=0.15)
    metric = (quality + generator.normal(size=quality.shape)).round(1)
    if in_rounds:
        people[:2, 30:] = people[2, 50:] = np.nan
    found, pairs = judged(people, m=metric), list(itertools.combinations(range(4), 2))
    signs = generator.choice([-1, 1], (20_000, 60))

    def p_value(scores, a, b):
        gaps = np.nan_to_num(scores[a] - scores[b] + 0 * (people[a] - people[b]))
        shuffled = signs @ gaps - gaps.sum()
        return np.mean(shuffled > 1e-9) + np.mean(abs(shuffled) <= 1e-9) / 2

    soft = found.correlations[0].soft_accuracy
    for figure, own in ((soft.value, metric), (soft.guessing, 0 * metric)):
        distance = fmean(abs(p_value(own, *two) - p_value(people, *two)) for two in pairs)
        assert figure == pytest.approx(1 - distance, abs=0.01)

    def accuracy(threshold):
        by_segment = [
            [
                np.sign(own[a] - own[b]) * (abs(own[a] - own[b]) > threshold)
                == np.sign(theirs[a] - theirs[b])
                for a, b in pairs
                if np.isfinite(theirs[a] + theirs[b])
            ]
            for own, theirs in zip(metric.T, people.T, strict=True)
        ]
        return fmean(map(fmean, filter(None, by_segment)))

    calibrated = found.segment_correlations[0].tie_calibrated_accuracy
    thresholds = {0, *(abs(gap) for a, b in pairs for gap in metric[a] - metric[b])}
    assert calibrated.value == pytest.approx(max(map(accuracy, thresholds)))
    ties = accuracy(np.inf)
    assert calibrated.guessing == pytest.approx(max(ties, (1 - ties) / 2))
    assert calibrated.interval[0] < calibrated.value < calibrated.interval[1]


def test_only_a_metric_that_follows_people_beats_guessing():
    generator, quality, people = made_up(200)
    noise = generator.normal(size=quality.shape)
    metrics = {"good": quality, "same": 2 * quality, "noise": noise, "flat": 0 * noise}
    found = judged(people, **metrics, backwards=-quality)
    for level in (found.correlations, found.segment_correlations):
        assert [c.metric for c in level if c.wmt_accuracy.beats_guessing] == ["good", "same"]
    for level in ("system", "segment"):
        tests = {
            (c.metric, c.other_metric): c for c in found.metric_comparisons if c.level == level
        }
        assert len(tests) == 10 and all(each.delta >= 0 for each in tests.values())
        assert tests["good", "same"].p_value == 1
        assert tests["good", "flat"].is_significant and tests["good", "flat"].interval[0] > 0


def test_too_few_segments_show_nothing():
    _, quality, people = made_up(4, spread=3)
    found = judged(people, m=quality)
    for each in (*found.correlations, *found.segment_correlations):
        assert each.wmt_accuracy.interval is None and not each.wmt_accuracy.beats_guessing


def test_wmt23_has_the_figures_of_the_metrics_task(data):
    """The expected figures were computed by mt-metrics-eval, without the reference's ratings."""
    folder = data / "wmt23"
    tables = (
        f"--scores={name}={folder}/metric-scores/en-de/{name}-refA.seg.score"
        for name in ("COMET", "MetricX-23")
    )
    found = json.loads(
        paratune(
            *("score", *(folder / "system-outputs/en-de").iterdir(), "--skip", "ref*", *tables),
            *("--ratings", folder / "human-scores/en-de.mqm.seg.score", "--json"),
        )
    )
    soft = [each["soft_accuracy"]["value"] for each in found["correlations"]]
    calibrated = [e["tie_calibrated_accuracy"]["value"] for e in found["segment_correlations"]]
    assert soft == pytest.approx([0.9603, 0.9281], abs=0.003)
    assert calibrated == pytest.approx([0.574012, 0.602602], abs=1e-6)
    test = found["metric_comparisons"][-1]
    assert (test["level"], test["metric"]) == ("segment", "MetricX-23") and test["p_value"] < 0.01
