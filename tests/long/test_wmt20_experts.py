"""The paper's claim: the experts' verdict is recomputed from who wrote each held-out pick."""

import csv
import json
from pathlib import Path
from statistics import fmean

import pytest

from support import lines, paratune


def test_the_experts_prefer_tuning_on_ratings_to_tuning_on_bleu(data):
    paratune("run", "wmt20-experts", "--set", "seeds=[1]", "--out", "out")
    rows = csv.DictReader(lines(data / "rated/wmt20-en-de/ratings.csv"))
    ratings = {(row["system"], int(row["line"])): float(row["score"]) for row in rows}

    def mean_rating(goal):
        authors = lines(f"out/on-{goal.lower()}-1/systems.txt")
        return fmean(ratings[author, line] for line, author in enumerate(authors, 1))

    scores = json.loads(Path("out/results-1/scores.json").read_text())["scores"]
    reported = {row["system"]: row["score"] for row in scores if row["metric"] == "ratings"}
    for goal in ("BLEU", "BLEUP", "ratings"):
        assert reported[f"tuned on {goal}"] == pytest.approx(mean_rating(goal), abs=0.01)
    assert reported["tuned on ratings"] > reported["best system"] > reported["tuned on BLEU"]
