"""Runs the steps that need more than the bucket: an LLM's key, and a learned metric's image."""

import json
import os
import shutil
from pathlib import Path
from urllib.parse import urlsplit

import pytest

from learned_models import tiny_comet
from llm_mock import completion, llm_server
from support import lines, paratune, records, run_steps_here, write

KEY = "dummy-llm-key"


def test_an_llm_gets_its_key_from_a_secret_and_comet_scores_its_output(cluster):
    cluster.kubectl("create", "secret", "generic", "llm", f"--from-literal=OPENAI_API_KEY={KEY}")
    source, reference, model = (cluster.bucket / name for name in ("in.en", "in.de", "comet"))
    source.write(b"A dog runs.\nIt rains.\n")
    reference.write(b"Ein Hund rennt.\nEs regnet.\n")
    tiny_comet("comet")
    cluster.upload("comet", "comet")
    scoring = {"src": str(source), "ref": str(reference), "metric": f"comet:{model}"}

    # The pods reach this machine at the address of its S3 server.
    with llm_server(host=urlsplit(os.environ["AWS_ENDPOINT_URL"]).hostname) as server:
        decoding = {"model": "openai:any", "endpoint": server.url, "input": str(source)}
        steps = {
            "llm": {
                "command": "decode",
                "options": decoding | {"src-lang": "en", "tgt-lang": "de"},
                "resources": {"cpus": 0.1},
                "kubernetes": {"secrets": ["llm"]},
            },
            "scores": {
                "command": "score",
                "arguments": "${steps.llm}",
                "options": scoring | {"device": "cpu"},  # The node's GPUs are pretend ones.
                "resources": {"cpus": 0.1, "gpus": 1},
            },
        }
        code, log = cluster.outcome(cluster.launch("run", steps))

    assert code == 0, log
    assert {request.headers["authorization"] for request in server.requests} == {f"Bearer {KEY}"}
    assert cluster.read("run/llm/translations.txt") == "A DOG RUNS.\nIT RAINS.\n"
    stored = cluster.read("run/llm/manifest.json"), cluster.read("run/logs/llm.log")
    assert KEY not in json.dumps([log, *stored, cluster.get("job"), cluster.get("config_map")])

    assert cluster.has_run("rerank")
    options = (f"--{name}={value}" for name, value in scoring.items())
    here = paratune("score", write("llm", "A DOG RUNS.", "IT RAINS."), *options, "--json")
    (local,), (remote,) = (
        json.loads(text)["scores"] for text in (here, cluster.read("run/scores/scores.json"))
    )
    assert remote["score"] == pytest.approx(local["score"], abs=1e-5)


def test_the_decode_image_runs_a_tuned_system_from_a_bucket_when_its_run_is_gone(cluster, toy):
    shutil.copytree(toy.tuned, "mine/model"), shutil.copytree(toy.reverse, "mine/reverse")
    paratune("lm", "--text", toy.data / "mono.de", "--order", 3, "--out", "mine/lm")
    for name in ("dev-ende.en", "dev-paraphrased.de", "test-ende.en", "test-paraphrased.de"):
        write(name, *lines(toy.data / name)[:40])
    settings = {
        "model": "mine/model",
        "dev": "dev-ende.en",
        "tune_on": "p=dev-paraphrased.de",
        "test_sets": "[{name: test, src: test-ende.en, ref: p=test-paraphrased.de}]",
        "nbest": 6,
        "backward": "mine/reverse",
        "lm": "mine/lm",
        "consensus": "true",
        "tuning.keep-weights": "true",  # Forty lines may be too few to prove a gain.
    }
    run_steps_here("tune", *(f"--set={k}={v}" for k, v in settings.items()), "--out", "run")
    picks = lines("run/test-translations/translations.txt")
    assert picks != [e["candidates"][0]["text"] for e in records("run/test-nbest/nbest.jsonl")]
    cluster.upload("run/system", "system")
    shutil.rmtree("run"), shutil.rmtree("mine")
    (source := cluster.bucket / "new.en").write(Path("test-ende.en").read_bytes())

    options = {"model": str(cluster.bucket / "system"), "input": str(source)}
    step = {"command": "decode", "options": options, "shards": 2, "resources": {"cpus": 0.1}}
    code, log = cluster.outcome(cluster.launch("new", {"picks": step}))

    assert code == 0 and cluster.has_run("decode"), log
    assert cluster.read("new/picks/translations.txt").splitlines() == picks


def test_combine_runs_as_jobs_and_the_decode_image_runs_its_pool_when_the_run_is_gone(cluster, toy):
    cluster.kubectl("create", "secret", "generic", "llm", f"--from-literal=LLM_KEY={KEY}")
    cluster.upload(toy.base, "mine/base"), cluster.upload(toy.tuned, "mine/tuned")
    texts = {side: lines(toy.data / f"dev-ende.{side}")[:40] for side in ("en", "de")}
    for side, own in texts.items():
        (cluster.bucket / f"dev.{side}").write(Path(write(f"dev.{side}", *own)).read_bytes())
    known, source = dict(zip(*texts.values(), strict=True)), str(cluster.bucket / "dev.en")
    small, host = {"cpus": 0.1}, urlsplit(os.environ["AWS_ENDPOINT_URL"]).hostname

    def answer(request):
        """It is right about every other line, so that no engine is the best everywhere."""
        return completion(known[request.line] if len(request.line) % 2 else "Weiß nicht.")

    with llm_server(answer, host) as server:
        llm = {"model": "openai:any", "endpoint": server.url, "key-variable": "LLM_KEY"}
        engines = {name: str(cluster.bucket / "mine" / name) for name in ("base", "tuned")}
        parameters = {
            "engines": engines | {"org/llm-1.5": llm | {"secrets": ["llm"]}},
            "dev": source,
            "tune_on": str(cluster.bucket / "dev.de"),
            "languages": {"src-lang": "en", "tgt-lang": "de"},
            "tuning": {"keep-weights": True},  # Forty lines may be too few to prove a gain.
            "resources": {"local": small, "server": small},
        }
        own = {"extends": "combine", "parameters": parameters, "defaults": {"resources": small}}
        code, log = cluster.outcome(cluster.launch("run", {}, **own))
        assert code == 0, log

        run = cluster.bucket / "run"
        picks = paratune("rerank", "apply", "--nbest", run / "pool", "--weights", run / "weights")
        for name in (run / "system").walk():
            (cluster.bucket / "moved" / name).write((run / "system" / name).read_if_present())
        run.delete(), (cluster.bucket / "mine").delete()
        options = {"model": str(cluster.bucket / "moved"), "input": source}
        options |= {"endpoint": {"org/llm-1.5": server.url}, "key-variable": "org/llm-1.5=LLM_KEY"}
        step = {"command": "decode", "options": options, "shards": 2, "resources": small}
        step["kubernetes"] = {"secrets": ["llm"]}
        code, log = cluster.outcome(cluster.launch("new", {"picks": step}))

    assert code == 0 and cluster.has_run("decode"), log
    assert cluster.read("new/picks/translations.txt") == picks
    assert "engine_failed" not in json.loads(cluster.read("new/picks/manifest.json"))["counts"]
    assert {request.headers["authorization"] for request in server.requests} == {f"Bearer {KEY}"}
