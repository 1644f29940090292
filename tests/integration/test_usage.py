"""What manifests record of the tokens and characters that were used."""

import json
import threading
from pathlib import Path

import pytest

from llm_mock import Answer, completion, failure, llm_server, shout
from support import EN_DE, attempt, lines, manifest, paratune, spawn, wait_until, write

SOURCES = ["one", "twö", "three", "four"]


def billed(answer):
    """Three of the seven output tokens are reasoning, which only the total includes."""
    usage = {"prompt_tokens": 10, "completion_tokens": 4, "total_tokens": 17}
    return Answer(200, answer.body | {"usage": usage})


def bill(requests):
    tokens = {"input_tokens": 10 * requests, "output_tokens": 7 * requests}
    return {"requests": requests, **tokens, "source_characters": 15, "output_characters": 15}


@pytest.fixture
def server(monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "dummy")
    with llm_server(lambda request: billed(shout(request))) as running:
        running.decode = "decode", "--model", "openai:a", "--endpoint", running.url, *EN_DE
        running.decode += "--input", write("in", *SOURCES), "--out", "out", "--concurrency", 1
        yield running


@pytest.mark.parametrize("shards", [1, 3])
@pytest.mark.parametrize("fault", [failure(503), billed(completion("Sure!\nHere."))])
def test_every_answer_counts_once_over_retries_runs_and_shards(server, shards, fault):
    sound, decode = server.answer, (*server.decode, "--shards", shards, "--retries", 0)
    server.answer = lambda request: fault if request.line == "three" else sound(request)
    assert attempt(*decode).code == 1
    server.answer = sound
    paratune(*decode)
    assert manifest("out")["usage"] == {"openai:a": bill(4 if fault.status == 503 else 6)}
    paratune(*decode, "--recompute")
    assert manifest("out")["usage"] == {"openai:a": bill(4)}


def test_tokens_that_the_server_does_not_report_are_not_called_zero(server):
    server.answer = shout
    paratune(*server.decode)
    used = manifest("out")["usage"]["openai:a"]
    assert used["requests_without_tokens"] == 4 and "input_tokens" not in used


@pytest.mark.long
def test_a_killed_run_keeps_its_count(server):
    sound, killed = server.answer, threading.Event()
    server.answer = lambda r: sound(r) if r.line != "three" or killed.wait(60) else None

    def counted():
        files = Path("out").glob(".partial/*/usage/*.json")
        return [json.loads(file.read_text())["openai:a"]["requests"] for file in files] == [2]

    process = spawn(*server.decode)
    wait_until(lambda: len(server.requests) == 3 and counted())
    process.kill()
    process.wait()
    killed.set()
    paratune(*server.decode)
    assert manifest("out")["usage"] == {"openai:a": bill(4)}


@pytest.mark.long
def test_a_local_model_has_characters(toy):
    decode = "decode", "--model", toy.base, "--input", write("in", *SOURCES), "--no-protect"
    for shard in (0, 1):
        paratune(*decode, "--shards", 2, "--shard", shard, "--out", "out")
    paratune(*decode, "--shards", 2, "--out", "out")
    written = sum(map(len, lines("out/translations.txt")))
    (used,) = manifest("out")["usage"].values()
    assert used == {"source_characters": 15, "output_characters": written}
