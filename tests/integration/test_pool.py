"""Pooling, consensus, and what `rerank tune` says of its own result."""

import json
import random
from pathlib import Path

import pytest
import sacrebleu

from paratune.metrics.table import MetricOptions
from support import pairs, paratune, records, refusal, scores, write


def weights(folder):
    return json.loads(Path(folder, "weights.json").read_text())


@pytest.mark.parametrize("seed", range(10))
def test_consensus_is_sacrebleus_chrf_against_all_the_others(seed):
    generator = random.Random(seed)
    lists = [
        ["".join(generator.choices("aab ü語", k=generator.randrange(25))) for _ in range(size)]
        for size in (2, 7, 3)
    ]
    expected = [
        sacrebleu.corpus_chrf([text] * (len(texts) - 1), [texts[:n] + texts[n + 1 :]]).score
        for texts in lists
        for n, text in enumerate(texts)
    ]
    assert MetricOptions().build("chrf").agreement([["alone"], *lists]).tolist() == pytest.approx(
        [0, *expected]
    )


def test_a_pool_keeps_votes_drops_failures_and_can_put_the_consensus_first():
    systems = {"a": ["Ganz anders.", "", ""], "b": ["Ein Hund.", "Ja.", ""], "c": ["Ein Hund."] * 2}
    systems["c"].append("")
    named = [f"{name}={write(name, *texts)}" for name, texts in systems.items()]
    source = "--src", write("src", "A dog.", "Yes.", "")
    paratune("rerank", "pool", *named, *source, "--out", "plain")
    order = [[c["system"] for c in entry["candidates"]] for entry in records("plain/nbest.jsonl")]
    assert order == [["a", "b", "c"], ["b", "c"], ["a"]]

    paratune("rerank", "pool", *named, *source, "--consensus", "--out", "sorted")
    paratune("rerank", "features", "--nbest", "plain", "--consensus", "--out", "added")
    ordered, added = (
        records(f"{name}/nbest.jsonl")[0]["candidates"] for name in ("sorted", "added")
    )
    assert [c["system"] for c in ordered] == ["b", "c", "a"]
    assert ordered[2]["features"]["consensus"] == added[0]["features"]["consensus"] < 20
    assert "has 1 lines but src has 3" in refusal(
        "rerank", "pool", write("short", "x"), *source, "--out", "out"
    )


def test_a_subset_of_a_real_test_set(data):
    stem, subset = data / "wmt/sgm/newstest2018-ende", ("--subset", "orig-en")
    system = data / "systems/wmt18/newstest2018.KIT.5486.en-de"
    paratune(
        "rerank", "pool", f"kit={system}", "--src", f"{stem}-src.en.sgm", *subset, "--out", "p"
    )
    corpus = f"{stem}-src.en.sgm::{stem}-ref.de.sgm", "--src-lang", "en", "--tgt-lang", "de"
    paratune("select", "--data", *corpus, *subset, "--out", "half")
    assert [e["source"] for e in records("p/nbest.jsonl")] == [s for s, _ in pairs("half")]
    expected = json.loads((data / "expected.json").read_text())["wmt18"]["systems"]["KIT.5486"]
    (found,) = scores("p", "--ref", "half").values()
    assert found == pytest.approx(expected["bleu"]["orig-en"], abs=1e-3)
