"""Pooling, consensus, and picking from a pool."""

import json
import random

import pytest
import sacrebleu

import paratune as api
from paratune.metrics.table import MetricOptions
from support import attempt, lines, pairs, paratune, records, refusal, scores, write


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


@pytest.fixture
def rated(data):
    """Returns 150 real sources, and three systems' translations of them."""
    folder = data / "rated/wmt20-en-de"
    files = sorted((folder / "systems").iterdir())[-3:]
    outputs = {name: lines(file)[:150] for name, file in zip("abc", files, strict=True)}
    return lines(folder / "source.txt")[:150], outputs


def pooling(sources, outputs):
    systems = [write(name, *texts) for name, texts in outputs.items()]
    return "rerank", "pool", *systems, "--src", write("src", *sources), "--out", "pool"


@pytest.mark.parametrize(
    "misalign",
    [lambda t: [*t[1:], t[0]], lambda t: [*t[:70], "", *t[70:-1]], lambda t: t[::-1]],
    ids=["shifted", "half shifted", "reordered"],
)
def test_a_misaligned_system_is_refused_wherever_systems_are_pooled(rated, misalign):
    sources, outputs = rated
    reranker = api.tune(outputs, ratings={name: [n] * 150 for n, name in enumerate(outputs)})
    outputs = {"a": outputs["a"], "faulty": misalign(outputs["b"]), "c": outputs["c"]}
    assert "faulty" in refusal(*pooling(sources, outputs))
    for call in (api.combine, reranker.pick, lambda given: api.tune(given, outputs["a"])):
        with pytest.raises(api.InputError, match="faulty"):
            call(outputs)


def test_a_weak_system_is_not_taken_for_a_misaligned_one(rated):
    sources, outputs = rated
    generator = random.Random(1)
    words = " ".join(outputs["a"]).split()
    outputs["b"] = [
        " ".join(w if generator.random() < 0.3 else generator.choice(words) for w in line.split())
        for line in outputs["b"]
    ]
    paratune(*pooling(sources, outputs))
    assert sum(map(str.__eq__, api.combine(outputs), outputs["b"])) < 5


def test_a_list_is_refused_with_a_shifted_source(rated):
    sources, outputs = rated
    nbest = write(
        "list", *(f"{n} ||| {text} ||| x= 1 ||| 1" for n, text in enumerate(outputs["a"]))
    )
    features = "rerank", "features", "--nbest", nbest, "--out", "out", "--src"
    assert "one line too late" in refusal(*features, write("shifted", *sources[1:], sources[0]))
    paratune(*features, write("src", *sources))


def test_a_stored_best_system_is_picked_without_features_and_the_next_fills_its_gaps():
    ranking = {"words": 0, "system:b": 1, "system:c": 0.5, "system:a": 0.25}
    stored = {"weights": ranking, "stored": "best_system", "best_system": "b", "left_out": ["ref"]}
    apply = "rerank", "apply", "--nbest", "pool", "--weights", write("w.json", json.dumps(stored))
    outputs = {name: [f"{name} eins", f"{name} zwei", ""] for name in ("ref", "new", "a", "b", "c")}
    outputs["b"][1], outputs["ref"][2], outputs["new"][2] = "", "ref drei", "new drei"
    paratune(*pooling(["one", "two", "three"], outputs))
    outcome = attempt(*apply)
    assert outcome.out.splitlines() == ["b eins", "c zwei", "new drei"] and not outcome.err
    del outputs["b"]
    paratune(*pooling(["one", "two", "three"], outputs), "--force")
    assert "stored the system b, which this list lacks" in refusal(*apply)
