"""`judge:NAME` against a loopback server, in every place where a metric works."""

import base64
import gzip
import json
import pickle
import re
from collections import Counter
from pathlib import Path

import pytest

import paratune as api
from llm_mock import Answer, completion, failure, llm_server, shout
from support import EN_DE, attempt, dropped, lines, manifest, paratune, records, refusal, write

JUDGE = "judge:org/model:7b"
SOURCES = ["The cat sleeps.", "The order is late.", "A bird sings."]
GOOD = ["Die Katze schläft.", "Die Bestellung ist spät.", "Ein Vogel singt."]
POOR = ["Die Katze schläft.", "Der Murks ist spät.", "Ein Murks singt Murks."]


def judged(request):
    return json.loads(request.line.partition(": ")[2])


def review(request):
    """Each "Murks" is a major error, and costs 30 points."""
    count = judged(request).count("Murks")
    errors = [{"span": "Murks", "category": "mistranslation", "severity": "major"}] * count
    body = completion(json.dumps({"errors": errors, "score": 90 - 30 * count})).body
    return Answer(200, body | {"usage": {"prompt_tokens": 300, "completion_tokens": 20}})


@pytest.fixture
def server(monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "dummy")
    write("src", *SOURCES), write("good", *GOOD), write("poor", *POOR)
    write("terms.tsv", "en\tde", "order\tBestellung")
    with llm_server(review) as running:
        running.score = "score", "good", "poor", "--metric", JUDGE, "--endpoint", running.url
        yield running


def means(*arguments):
    found = json.loads(paratune(*arguments, "--json", "--bootstrap", 0))["scores"]
    return {each["system"]: each["score"] for each in found if each["metric"] == JUDGE}


def test_each_distinct_text_is_paid_for_once_and_the_cache_is_private(server):
    for _ in range(2):
        assert means(*server.score, "--src", "src") == {"good": 90, "poor": 60}
    assert Counter(map(judged, server.requests)) == Counter({*GOOD, *POOR})
    assert {request.body["model"] for request in server.requests} == {"org/model:7b"}
    (cache,) = Path("cache").glob("judge-*")
    assert cache.stat().st_mode & 0o777 == 0o700
    means(*server.score, "--src", "src", "--request-fields", '{"top_p": 0.5}')
    assert len(server.requests) == 10


def test_it_is_shown_the_reference_and_the_terms_of_its_line(server):
    for options, shown in (
        (("--ref", write("ref", "R1", "R2", "R3")), '"R2"'),
        (("--src", "src", "--glossary", "terms.tsv"), '"order": write "Bestellung"'),
        (("--src", "src", "--metric", "terms:terms.tsv", "--tgt-lang", "de"), '"Bestellung"'),
    ):
        server.requests.clear()
        means(*server.score, *options)
        assert {judged(r) for r in server.requests if shown in r.prompt} == {GOOD[1], POOR[1]}


def test_what_it_lacks_is_named_before_any_request(server):
    assert "needs --endpoint" in refusal(*server.score[:-2], "--src", "src", "--out", "out")
    assert "Add --src" in refusal(*server.score)
    assert "Add --src" in refusal(*server.score, "--ref", "good", "--glossary", "terms.tsv")
    assert "terms:terms.tsv" in refusal("score", "poor", "--ref", "good", "--glossary", "terms.tsv")
    assert "Write judge:NAME" in refusal("score", "poor", "--src", "src", "--metric", "judge")
    assert not server.requests


def test_an_unreadable_reply_is_asked_for_again_and_then_stops_the_command(server):
    server.answer = lambda r: completion("Hm.") if judged(r) == POOR[1] else review(r)
    outcome = attempt(*server.score, "--src", "src", "--out", "out", "--bootstrap", 0)
    assert outcome.code == 1 and POOR[1] in outcome.err and "Hm." in outcome.err
    assert not Path("out/scores.json").exists()
    tries = [request.body["temperature"] for request in server.requests if POOR[1] in request.line]
    assert tries == [0, 0, 1, 1]

    server.answer = lambda r: review(r) if "A program" in r.prompt else completion("Hm.")
    assert means(*server.score, "--src", "src", "--out", "out") == {"good": 90, "poor": 60}
    assert len(server.requests) == 10
    used = manifest("out")["usage"][JUDGE]
    assert (used["requests"], used["requests_without_tokens"]) == (10, 5)
    assert (used["input_tokens"], used["output_tokens"]) == (1500, 100)


def test_it_is_told_both_languages(server):
    means(*server.score, "--src", "src", *EN_DE)
    assert all("from English into German" in request.prompt for request in server.requests)


@pytest.mark.parametrize("shards", [1, 2])
def test_an_allowed_gap_takes_its_segment_out_for_every_system(server, shards):
    server.answer = lambda r: failure(400, "Filtered.") if judged(r) == POOR[2] else review(r)
    score = *server.score, "--src", "src", "--out", "out", "--shards", shards
    assert "--allow-gaps" in attempt(*score, "--bootstrap", 0).err
    assert means(*score, "--allow-gaps") == {"good": 90, "poor": 75}
    assert POOR[2] in Path("out/table.txt").read_text()
    assert manifest("out")["usage"][JUDGE]["without_verdict"] == 1


def test_allowing_gaps_gives_no_score_to_a_judge_that_never_answers(server):
    server.answer = lambda _: completion("Hm.")
    outcome = attempt(*server.score, "--src", "src", "--allow-gaps")
    assert outcome.code == 1 and "No segment has a verdict" in outcome.err and not outcome.out


def test_as_a_feature_a_gap_is_a_tie_and_a_glossary_makes_it_another_feature(server):
    server.answer = lambda r: completion("Hm.") if judged(r) == POOR[2] else review(r)
    paratune("rerank", "pool", "poor", "good", "--src", "src", *EN_DE, "--out", "pool")
    adding = "rerank", "features", "--nbest", "pool", "--quality", f"j={JUDGE}", "--allow-gaps"
    paratune(*adding, "--endpoint", server.url, "--out", "plain")
    found = [[c["features"]["j"] for c in e["candidates"]] for e in records("plain/nbest.jsonl")]
    assert found == [[90, 90], [60, 90], [90, 90]]
    assert all("from English into German" in request.prompt for request in server.requests)
    paratune(*adding, "--endpoint", server.url, "--glossary", "terms.tsv", "--out", "told")
    paratune(
        "rerank",
        "tune",
        "--nbest",
        "told",
        "--ref",
        "good",
        "--metric=chrf",
        "--no-verdict",
        "--out",
        "w",
    )
    assert "'j'" in refusal("rerank", "apply", "--nbest", "plain", "--weights", "w")


@pytest.mark.long
def test_a_failed_run_resumes_and_errors_reach_the_report_from_any_shard(server, monkeypatch):
    score = *server.score, "--src", "src", "--out", "out", "--shards", 2, "--retries", 0
    server.answer = lambda r: failure(503) if judged(r) == POOR[2] else review(r)
    assert attempt(*score, "--shard", 0, "--concurrency", 1).code == 1
    server.answer = review
    paratune(*score, "--shard", 0), paratune(*score, "--shard", 1)
    monkeypatch.setenv("PARATUNE_CACHE", "another pod")
    paratune(*score)
    assert len(server.requests) == 6 and manifest("out")["usage"][JUDGE]["requests"] == 5
    packed = re.search('data-segments="(.*?)"', Path("out/report.html").read_text())[1]
    segments = json.loads(gzip.decompress(base64.b64decode(packed)))
    error = ["Murks", "mistranslation", "major"]
    assert [row["errors"]["0"] for row in segments] == [[[], [error] * n] for n in range(3)]


@pytest.mark.long
def test_ratings_say_how_far_it_can_be_trusted(server):
    rows = [
        f"{s},{n + 1},{r}"
        for s, own in (("good", "999"), ("poor", "941"))
        for n, r in enumerate(own)
    ]
    ratings = "--ratings", write("ratings.csv", "system,line,score", *rows)
    found = json.loads(paratune(*server.score, "--src", "src", *ratings, "--json"))
    (agreement,) = found["segment_correlations"]
    assert agreement["metric"] == JUDGE and agreement["pearson"] > 0.95


@pytest.mark.long
def test_it_is_a_feature_and_an_objective(server):
    paratune("rerank", "pool", "poor", "good", "--src", "src", *EN_DE, "--out", "pool")
    llm = "--endpoint", f"judge={server.url}", "--glossary", "terms.tsv"
    features = "--quality", JUDGE, "--consensus-by", JUDGE
    paratune("rerank", "features", "--nbest", "pool", *features, *llm, "--out", "list")
    for entry in records("list/nbest.jsonl"):
        for each in entry["candidates"]:
            values = {each["features"][name] for name in ("quality-judge", "consensus-judge")}
            assert values == {90 - 30 * each["text"].count("Murks")}
    assert len(server.requests) == 10 and "authorization" not in server.requests[0].headers
    tune = "rerank", "tune", "--nbest", "list", "--metric", JUDGE, "--no-verdict"
    paratune(*tune, *llm, "--out", "weights")
    assert (
        paratune("rerank", "apply", "--nbest", "list", "--weights", "weights").split("\n")[:-1]
        == GOOD
    )
    assert len(server.requests) == 10


@pytest.mark.long
def test_it_selects_a_checkpoint(server, toy):
    data = write("data.tsv", *map("\t".join, zip(SOURCES, GOOD, strict=True)))
    tuning = "finetune", "--model", toy.base, "--data", toy.data / "trusted", "--max-steps", 1
    paratune(*tuning, "--dev", data, "--select-by", JUDGE, "--endpoint", server.url, "--out", "out")
    assert records("out/history.jsonl")[-1]["dev_judge"] == 90


def test_it_is_a_filter(server):
    data = write("data.tsv", *map("\t".join, zip(SOURCES, POOR, strict=True)))
    quality = "--filter", f"quality={JUDGE},50", "--endpoint", server.url
    paratune("clean", "--data", data, *EN_DE, "--no-langid", *quality, "--out", "out")
    assert lines("out/corpus.de") == POOR[:2]
    assert [row["reason"] for row in dropped("out")] == ["judge"]


@pytest.mark.long
def test_it_judges_a_local_model_whose_baseline_outlives_the_judges_address(server, toy):
    watch = "reevaluate", "--model", toy.base, "--src", "src", "--metric", JUDGE, "--out", "history"
    assert "90.00" in paratune(*watch, "--glossary", "terms.tsv", "--endpoint", server.url)
    assert any('"order": write' in request.prompt for request in server.requests)
    with llm_server(review) as moved:
        outcome = attempt(*watch, "--glossary", "terms.tsv", "--endpoint", moved.url)
    assert outcome.code == 0 and "already translated" in outcome.err
    quality = "--filter", f"quality={JUDGE},50", "--endpoint", server.url, "--no-langid"
    paratune("backtranslate", "--model", toy.base, "--mono", "src", *quality, "--out", "out")
    assert manifest("out")["usage"].keys() == {JUDGE, str(toy.base)}


@pytest.mark.long
def test_it_watches_a_model_on_another_server(server):
    with llm_server(shout) as engine:
        watch = "reevaluate", "--model", "openai:a", *EN_DE, "--src", "src", "--metric", JUDGE
        endpoints = "--endpoint", engine.url, "--endpoint", f"judge={server.url}"
        assert "90.00" in paratune(*watch, *endpoints, "--out", "history")
        misspelt = "--endpoint", engine.url, "--endpoint", f"jugde={server.url}"
        assert "jugde" in refusal(
            "decode", "--model", "openai:a", *EN_DE, "--input", "src", *misspelt
        )
    assert {judged(request) for request in server.requests} == set(map(str.upper, SOURCES))


@pytest.mark.long
def test_python_takes_an_endpoint(server):
    given = {"sources": SOURCES, "endpoint": server.url}
    assert api.score(POOR, metric=JUDGE, glossary="terms.tsv", **given).score == 60
    assert any('"Bestellung"' in request.prompt for request in server.requests)
    systems = {"poor": POOR, "good": GOOD}
    assert api.combine(systems, by=JUDGE, **given) == GOOD
    tuned = api.tune(
        systems, GOOD, features=f"quality:{JUDGE}", glossary="terms.tsv", keep_weights=True, **given
    )
    assert pickle.loads(pickle.dumps(tuned)).pick(systems, sources=SOURCES) == GOOD
    pairs, quality = zip(SOURCES, POOR, strict=True), f"quality={JUDGE},50"
    cleaned = api.clean(pairs, "en", "de", langid=False, filters=quality, endpoint=server.url)
    assert [pair.target for pair in cleaned.dropped] == POOR[2:]
