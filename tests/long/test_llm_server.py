"""`openai:NAME` through a real server and a small real model."""

import json
import os
import socket
import subprocess
import sys
from contextlib import suppress
from pathlib import Path
from urllib.request import ProxyHandler, build_opener

import pytest
import transformers

from support import EN_DE, lines, manifest, missing, paratune, records, wait_until, write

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
