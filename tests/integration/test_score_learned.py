"""Learned metrics in `score`. Their models are tiny and random."""

import json
import random
import re
from pathlib import Path

import numpy as np
import pytest

from learned_models import tiny_comet, tiny_kiwi, tiny_metricx
from paratune.metrics.table import MetricOptions
from support import attempt, lines, manifest, paratune, refusal, write


@pytest.fixture(autouse=True)
def _texts(_own_folder):
    generator, words = random.Random(1), ["the", "a", "cat", "dog", "sees", "house", "small", "old"]
    for name in ("a", "b", "ref", "other", "src"):
        write(name, *(" ".join(generator.choices(words, k=6)) for _ in range(9)))


def alone(name, system, *references):
    metric = MetricOptions().build(name)
    return metric.segment_scores(lines(system), list(map(lines, references)), lines("src"))


def test_each_metric_gets_the_texts_that_it_reads():
    comet, kiwi = tiny_comet("comet"), tiny_kiwi("kiwi")
    both = "--metric", comet, "--metric", kiwi, "--ref", "ref", "--ref", "other", "--src", "src"
    found = json.loads(paratune("score", "a", *both, "--json"))
    expected = [alone(comet, "a", "ref"), alone(comet, "a", "other"), alone(kiwi, "a")]
    assert [s["reference"] for s in found["scores"]] == ["ref", "other", ""]
    assert [s["score"] for s in found["scores"]] == pytest.approx(np.mean(expected, 1), abs=1e-5)
    assert len({scale["title"] for scale in found["scales"].values()}) == 2

    printed = paratune("score", "a", "b", "--src", "src", "--metric", kiwi, "--baseline", "a")
    assert re.search(r"b +-?\d\.\d{4} ±0\.\d{4} \([-+]\d\.\d{4}, p=", printed)
    assert "Add --src" in refusal("score", "a", "--metric", kiwi)
    assert "needs a reference" in refusal("score", "a", "--src", "src", "--metric", comet)


def test_shards_give_the_whole_result_and_a_new_model_a_new_one():
    write("src.sgm", *(
        f'<doc docid="{n}" origlang="{"en" if n < 2 else "de"}"><seg id="1">{line}</seg></doc>'
        for n, line in enumerate(lines("src"))
    ))  # fmt: skip
    metrics = "--metric", tiny_comet("comet"), "--metric", "chrf"
    references = "--ref", "ref", "--ref", "half@orig-en=other"
    command = "score", "a", "b", "--src", "src.sgm", *references, *metrics, "--json"
    whole = json.loads(paratune(*command, "--out", "whole"))["scores"]
    assert not paratune(*command, "--shards", 4, "--shard", 3, "--out", "parts")
    parts = json.loads(paratune(*command, "--shards", 4, "--out", "parts"))["scores"]
    assert len(whole) == 16
    for ours, expected in zip(parts, whole, strict=True):
        assert ours["score"] == pytest.approx(expected["score"], abs=1e-5)
        assert ours["interval"] == pytest.approx(expected["interval"], abs=1e-5)
    assert manifest("parts")["key"] == manifest("whole")["key"]
    tiny_comet("comet", seed=1)
    assert attempt(*command, "--out", "whole").code == 2


def test_metricx_prefers_the_lower_score_everywhere(page):
    metricx = tiny_metricx(".")
    errors = {name: alone(metricx, name, "ref") for name in "ab"}
    best, worst = sorted(errors, key=lambda name: errors[name].mean())
    command = "score", worst, best, "--src", "src", "--ref", "ref", "--metric", metricx
    paratune(*command, "--against-best", "--out", "out")
    assert f"| {best} | **" in Path("out/table.md").read_text()
    assert f"differs from {best}" in Path("out/table.txt").read_text()
    chosen = json.loads(paratune("score", "a", "--ref", "ref", "--dev-scores", "out", "--json"))
    assert [choice["system"] for choice in chosen["choices"]] == [best]

    page.goto(Path("out/report.html").absolute().as_uri())
    assert page.inner_text("tr:has(.best) bdi") == best == page.inner_text(".gap.winner bdi")
    assert "lower is better" in page.inner_text("#decision .lede")
    page.wait_for_selector(".segment")
    page.select_option("#order", "left")
    clearest = np.argmin(errors[best] - errors[worst]) + 1
    assert page.locator(".segment small").first.inner_text() == f"#{clearest}"
