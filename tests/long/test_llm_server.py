"""`openai:NAME` through a real server and a small real model."""

import json
import os
import shutil
import socket
import subprocess
import sys
from contextlib import suppress
from pathlib import Path
from urllib.request import ProxyHandler, build_opener

import pytest
import transformers

from support import (
    EN_DE,
    lines,
    manifest,
    missing,
    paratune,
    records,
    run_steps_here,
    wait_until,
    write,
)

NAME = "HuggingFaceTB/SmolLM2-135M-Instruct"
PROMPT = "Translate to {target_language}: {text}"


@pytest.fixture
def model():
    try:
        transformers.AutoTokenizer.from_pretrained(NAME)  # The server runs offline, from the cache.
        return transformers.AutoModelForCausalLM.from_pretrained(NAME, dtype="float32")
    except OSError:
        missing("the Hugging Face hub cannot be reached")


@pytest.fixture
def endpoint(model):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    command = [Path(sys.executable).with_name("transformers"), "serve", NAME, "--device", "cpu"]
    command += ["--dtype", "float32", "--host", "127.0.0.1", "--port", str(port)]

    def is_ready():
        assert server.poll() is None, "the server has ended"
        with suppress(OSError), build_opener(ProxyHandler({})).open(f"{url}/health"):
            return True

    url = f"http://127.0.0.1:{port}"
    with subprocess.Popen(command, env=os.environ | {"HF_HUB_OFFLINE": "1"}) as server:
        try:
            wait_until(is_ready, 600, 0.5)
            yield f"{url}/v1"
        finally:
            server.kill()


def test_it_gives_the_models_own_greedy_reply_and_varied_samples(model, endpoint, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "dummy")
    command = "decode", "--model", f"openai:{NAME}", "--endpoint", endpoint, *EN_DE
    command += "--prompt", PROMPT, "--allow-gaps", "--request-fields"
    sources = write("in", "Thank you.", "", "The dog is big.")
    paratune(*command, '{"max_tokens": 24}', "--input", sources, "--out", "best")
    # This server ignores `n`, and samples only when its own field says so.
    fields = json.dumps({"max_tokens": 24, "generation_config": '{"do_sample": true}'})
    paratune(*command, fields, "--input", write("one", "Thank you."), "--nbest", 3, "--out", "list")

    tokenizer = transformers.AutoTokenizer.from_pretrained(NAME)

    def greedy_reply(text):
        chat = [{"role": "user", "content": PROMPT.format(target_language="German", text=text)}]
        batch = tokenizer.apply_chat_template(chat, add_generation_prompt=True, return_tensors="pt")
        reply = model.generate(**batch, max_new_tokens=24)[0, batch["input_ids"].shape[1] :]
        return " ".join(tokenizer.decode(reply, skip_special_tokens=True).split())

    expected = [greedy_reply("Thank you."), "", greedy_reply("The dog is big.")]
    assert lines("best/translations.txt") == expected and expected[0] != expected[2]
    # So small a model often rambles, and such samples are left out of the list.
    candidates, counts = records("list/nbest.jsonl")[0]["candidates"], manifest("list")["counts"]
    left_out = {"cut_off", "many_lines", "chatty"} & set(counts)
    assert candidates[0]["text"] and len(candidates) + len(left_out) > 1, counts


def test_a_pool_with_local_models_gives_the_same_picks_when_its_run_is_gone(endpoint, toy):
    shutil.copytree(toy.base, "mine/base"), shutil.copytree(toy.tuned, "mine/tuned")
    # So small a model seldom translates, but it can repeat a short text.
    llm = {"model": f"openai:{NAME}", "endpoint": endpoint, "prompt": "Repeat in capitals: {text}"}
    llm |= {"request-fields": '{"max_tokens": 24}', "concurrency": 1}
    engines = {"base": "mine/base", "tuned": {"model": "mine/tuned", "beam": 2}, NAME: llm}
    source = write("dev.en", "Thank you.", *sorted(lines(toy.data / "dev-ende.en"), key=len)[:5])
    settings = {
        "engines": json.dumps(engines),
        "dev": source,
        "tune_on": write("dev.de", "Danke schön.", *translations_of(lines(source)[1:], toy)),
        "languages": "{src-lang: en, tgt-lang: de}",
        "tuning": "{keep-weights: true, folds: 2}",
    }
    run_steps_here("combine", *(f"--set={k}={v}" for k, v in settings.items()), "--out", "run")
    picks = paratune("rerank", "apply", "--nbest", "run/pool", "--weights", "run/weights")
    pooled = {c["system"] for entry in records("run/pool/nbest.jsonl") for c in entry["candidates"]}
    assert pooled == set(engines)

    Path("run/system").rename("moved")
    shutil.rmtree("run"), shutil.rmtree("mine")
    options = "--endpoint", f"{NAME}={endpoint}", "--concurrency", 1, "--out", "again"
    paratune("decode", "--model", "moved", "--input", source, *options)
    assert lines("again/translations.txt") == picks.splitlines()
    assert set(manifest("again")["usage"]) == set(engines)


def translations_of(sources, toy):
    known = zip(lines(toy.data / "dev-ende.en"), lines(toy.data / "dev-ende.de"), strict=True)
    return list(map(dict(known).get, sources))
